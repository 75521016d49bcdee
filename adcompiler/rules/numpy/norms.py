"""Norms of vectors and matrices, and condition numbers. Every norm has slope 0 at 0."""

from typing import Any

import numpy as np

from adcompiler.ir.primitives import static
from adcompiler.rules.numpy.linalg import inverse_or_nan
from adcompiler.rules.shared.axes import with_axes
from adcompiler.rules.shared.matrices import as_tuple, conjugated, inexact, real_dtype, real_part
from adcompiler.table import general, restate


def length_vjp(
    g: Any, y: Any, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Any:
    return with_axes(g / y, axis, keepdims) * x


def length_jvp(
    t: Any, y: Any, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Any:
    return np.sum(real_part(conjugated(x) * t), axis=axis, keepdims=keepdims) / y


def at_origin(y: Any, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    return [(x, with_axes(y == 0, axis, keepdims))]


def squared_length(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    return np.sum(real_part(conjugated(x) * x), axis=axis, keepdims=keepdims)


general(
    np.linalg.norm,
    {"x": (length_vjp, length_jvp)},
    holomorphic=False,
    shape="reduced",
    kinks=at_origin,
    square=squared_length,
)


def of_vectors(x: Any, ord: Any, axis: Any, keepdims: bool) -> Any:
    # A float order could be active, so it takes the general formula.
    if not isinstance(ord, float):
        if ord == 2 and not isinstance(axis, tuple):
            return np.linalg.norm(x, axis=axis, keepdims=keepdims)
        if ord == 1:
            return np.sum(np.abs(x), axis=axis, keepdims=keepdims)
    if ord == np.inf:
        return np.max(np.abs(x), axis=axis, keepdims=keepdims)
    if ord == -np.inf:
        return np.min(np.abs(x), axis=axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axis=axis, dtype=real_dtype(x), keepdims=keepdims)
    return np.sum(np.abs(x) ** ord, axis=axis, keepdims=keepdims) ** (1 / ord)


def of_matrices(x: Any, ord: Any) -> Any:
    """Over the last two axes."""
    if isinstance(ord, str):
        if ord != "nuc":
            raise ValueError("Invalid norm order for matrices.")
        return np.sum(np.abs(np.linalg.svdvals(x)), axis=-1)
    if abs(ord) == 2:
        sizes = np.abs(np.linalg.svdvals(x))
    elif abs(ord) == 1:
        sizes = np.sum(np.abs(x), axis=-2)
    elif abs(ord) == np.inf:
        sizes = np.sum(np.abs(x), axis=-1)
    else:
        raise ValueError("Invalid norm order for matrices.")
    return np.max(sizes, axis=-1) if ord > 0 else np.min(sizes, axis=-1)


@restate(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """Leaves only the square root of a sum of squares to the rule."""
    if ord is None or (isinstance(ord, str) and ord in ("fro", "f")):
        return NotImplemented
    x = inexact(x)
    axes = tuple(range(x.ndim)) if axis is None else as_tuple(static(axis))
    if len(axes) == 1:
        if isinstance(ord, str):
            raise ValueError(f"Invalid norm order '{ord}' for vectors")
        return of_vectors(x, ord, axis, keepdims)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    result = of_matrices(x if axis is None else np.moveaxis(x, axes, (-2, -1)), ord)
    return np.expand_dims(result, axes) if keepdims else result


@restate(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


@restate(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    return of_vectors(inexact(x), ord, axis, keepdims)


@restate(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    x = inexact(x)
    if p is None or p == 2 or p == -2:
        s = np.linalg.svdvals(x)
        return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    result = np.linalg.norm(x, p, (-2, -1)) * np.linalg.norm(inverse_or_nan(x), p, (-2, -1))
    return np.where(np.isnan(result) & np.all(np.isfinite(x), axis=(-2, -1)), np.inf, result)[()]
