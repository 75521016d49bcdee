"""Small pieces that the rules for products, linear algebra and transforms share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.support import unbroadcast
from adcompiler.table import general, linear, portable, restate, type_query


def epsilon(x: Any, /) -> float:
    return float(np.finfo(np.result_type(x, 1.0)).eps)


def real_dtype(x: Any, /) -> Any:
    return np.finfo(np.result_type(x, 1.0)).dtype


type_query(epsilon, real_dtype)


def without_overwriting(f: Callable[..., Any]) -> None:
    """Leave unused the permission to destroy an argument, which the derivative still needs."""

    @restate(f)
    def call(*args: Any, **options: Any) -> Any:
        kept = {name: value for name, value in options.items() if name[:10] != "overwrite_"}
        return NotImplemented if len(kept) == len(options) else f(*args, **kept)


def as_tuple(items: Any) -> Any:
    return tuple(items) if isinstance(items, (list, tuple, range)) else (items,)


def one_like(a: Any) -> Any:
    """A single one of the same dtype and rank, which fits any other such operand."""
    return np.ones((1,) * np.ndim(a), np.result_type(a))


def inexact(a: Any) -> Any:
    a = np.asarray(a)
    return a if np.issubdtype(a.dtype, np.inexact) else a.astype(float)


def beside(a: Any, other: Any) -> Any:
    """`a` in the precision that it has when it meets `other`, for use before they meet."""
    if type(a) in (int, float):
        return a
    a, other = np.asarray(a), other if type(other) in (int, float) else np.real(other)
    return np.asarray(a, np.result_type(a, other, 1.0))


def flipped(a: Any) -> Any:
    return a.T if a.ndim == 2 else np.swapaxes(a, -1, -2)


def conjugated(x: Any) -> Any:
    return np.conjugate(x) if np.iscomplexobj(x) else x


def real_part(x: Any) -> Any:
    return np.real(x) if np.iscomplexobj(x) else x


def adjoint(a: Any) -> Any:
    return flipped(conjugated(a))


def diagonal(a: Any) -> Any:
    return np.diag(a) if a.ndim == 2 else np.einsum("...ii->...i", a)


def identity_like(a: Any) -> Any:
    return np.eye(a.shape[-1], dtype=real_dtype(a))


def per_matrix(x: Any) -> Any:
    """One number for each matrix of a batch, ready to broadcast against the batch."""
    return x if np.ndim(x) == 0 else x[..., None, None]


def per_column(x: Any) -> Any:
    return x if x.ndim == 1 else x[..., None, :]


def unbatched(g: Any, a: Any) -> Any:
    """`g` summed over the batch axes along which `a` was broadcast."""
    return g if g.ndim <= 2 and g.ndim == a.ndim else unbroadcast(g, np.shape(a))


def triangle(a: Any, lower: bool) -> Any:
    return np.tril(a) if lower else np.triu(a)


def half_triangle(a: Any, lower: bool) -> Any:
    """One triangle, with half of the diagonal."""
    part = np.tril(1.0 * a) if lower else np.triu(1.0 * a)
    diagonal = np.arange(min(part.shape[-2:]))
    part[..., diagonal, diagonal] *= 0.5
    return part


linear(
    half_triangle, {"a": lambda g, a, lower: half_triangle(g, lower)}, jointly=True, shape="same"
)


def solved_by_halves(a: Any, b: Any, lower: bool) -> Any:
    """The solution for one triangle of `a`. NumPy has no routine for it, and `solve` is slower."""
    half = a.shape[-1] // 2
    if half < 24 or not isinstance(a, np.ndarray):  # on a device, launches cost more than work
        return np.linalg.inv(np.tril(a) if lower else np.triu(a)) @ b
    one, other = (np.s_[:half], np.s_[half:])[:: 1 if lower else -1]
    first = solved_by_halves(a[..., one, one], b[..., one, :], lower)
    rest = b[..., other, :] - a[..., other, one] @ first
    second = solved_by_halves(a[..., other, other], rest, lower)
    return np.concatenate([first, second] if lower else [second, first], axis=-2)


def undo_halves(g: Any, a: Any, lower: bool) -> Any:
    return solved_by_halves(flipped(a), g, not lower)


general(
    solved_by_halves,
    {
        "a": (
            lambda g, y, a, b, lower: unbatched(
                -triangle(undo_halves(g, a, lower) @ flipped(y), lower), a
            ),
            lambda t, y, a, b, lower: -solved_by_halves(a, triangle(t, lower) @ y, lower),
        ),
        "b": (
            lambda g, y, a, b, lower: unbatched(undo_halves(g, a, lower), b),
            lambda t, y, a, b, lower: solved_by_halves(a, t, lower),
        ),
    },
    typed_as=lambda a, b, lower: np.linalg.solve(one_like(a), one_like(b)),
)


def mirrored(a: Any, lower: bool) -> Any:
    """The Hermitian matrix that a routine sees when it reads one triangle of `a`."""
    part = half_triangle(a, lower)
    return part + adjoint(part)


def folded(g: Any, lower: bool) -> Any:
    """The adjoint of `mirrored`."""
    return half_triangle(g + adjoint(g), lower)


def resized(x: Any, length: int, axis: int) -> Any:
    """`x` cut short, or padded with zeros, at the end of one axis."""
    if x.shape[axis] == length:
        return x
    shape = list(x.shape)
    shape[axis] = length
    common = tuple(map(slice, np.minimum(shape, x.shape)))
    result = np.zeros(shape, x.dtype, like=x)
    result[common] = x[common]
    return result


linear(
    resized,
    {"x": lambda g, x, length, axis: resized(g, x.shape[axis], axis)},
    jointly=True,
    typed_as=lambda x, length, axis: x,
)
portable(half_triangle, resized, solved_by_halves)
