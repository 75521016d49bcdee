"""Products of vectors and matrices."""

import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from adcompiler.rules.shared.axes import flat, shaped_like
from adcompiler.rules.shared.matrices import (
    as_tuple,
    conjugated,
    flipped,
    one_like,
    per_matrix,
    resized,
)
from adcompiler.support import spread, unbroadcast
from adcompiler.table import METHODS, linear, restate


def matmul_left(g: Any, a: Any, b: Any, /) -> Any:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else np.outer(g, b) if a.ndim == 2 else g[..., None] * b
    if a.ndim == 1:
        return b @ g if b.ndim == 2 else unbroadcast((b @ g[..., None])[..., 0], np.shape(a))
    if a.ndim == 2 < b.ndim:
        return np.tensordot(g, b, (other_axes(b, (b.ndim - 2,)),) * 2)
    return g @ b.T if b.ndim == 2 else unbroadcast(g @ flipped(b), np.shape(a))


def matmul_right(g: Any, a: Any, b: Any, /) -> Any:
    if a.ndim == 1 and b.ndim > 2:
        return a[:, None] * g[..., None, :]
    if a.ndim == 1:
        return g * a if b.ndim == 1 else np.outer(a, g)
    if b.ndim <= 2 < a.ndim:  # the batch is summed inside one product, and never laid out
        return np.tensordot(a, g, (tuple(range(a.ndim - 1)),) * 2)
    if b.ndim == 1:
        return g @ a
    return a.T @ g if a.ndim == 2 else unbroadcast(flipped(a) @ g, np.shape(b))


linear(
    (operator.matmul, np.matmul, np.dot, support.contract), {"a": matmul_left, "b": matmul_right}
)


@restate(np.dot)
def dot(a: Any, b: Any) -> Any:
    """Only for vectors and matrices is it the matrix product."""
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    if np.ndim(b) <= 2:
        return NotImplemented
    return np.tensordot(a, b, (-1, -2))


linear(
    np.outer,
    {
        "a": lambda g, a, b: shaped_like(g @ flat(b), a),
        "b": lambda g, a, b: shaped_like(flat(a) @ g, b),
    },
)


linear(
    np.vdot,
    {
        "a": lambda g, a, b: np.reshape(conjugated(g) * b, np.shape(a)),
        "b": lambda g, a, b: np.reshape(g * a, np.shape(b)),
    },
    holomorphic=False,
)


def paired_axes(a: Any, b: Any, axes: Any) -> Any:
    """The axes of each operand that a tensor product sums over."""
    if isinstance(axes, (list, tuple)):
        left, right = p.static((as_tuple(axes[0]), as_tuple(axes[1])))
        return tuple(at % np.ndim(a) for at in left), tuple(at % np.ndim(b) for at in right)
    return tuple(range(np.ndim(a) - axes, np.ndim(a))), tuple(range(axes))


def other_axes(a: Any, axes: Any) -> Any:
    return tuple(at for at in range(np.ndim(a)) if at not in axes)


def in_order(x: Any, axes: Any) -> Any:
    """`x`, whose axes stand for these, transposed so that they ascend."""
    ascending = tuple(range(len(axes)))
    return x if axes == ascending else np.transpose(x, tuple(axes.index(at) for at in ascending))


def partners(mine: Any, theirs: Any, other: Any) -> Any:
    """My summed axes, in the order in which the other operand holds theirs."""
    return tuple(mine[theirs.index(at)] for at in range(np.ndim(other)) if at in theirs)


def tensordot_left(g: Any, a: Any, b: Any, axes: Any = 2) -> Any:
    left, right = paired_axes(a, b, axes)
    kept = other_axes(a, left)
    product = np.tensordot(g, b, (tuple(range(len(kept), np.ndim(g))), other_axes(b, right)))
    return in_order(product, kept + partners(left, right, b))


def tensordot_right(g: Any, a: Any, b: Any, axes: Any = 2) -> Any:
    left, right = paired_axes(a, b, axes)
    kept = other_axes(a, left)
    product = np.tensordot(a, g, (kept, tuple(range(len(kept)))))
    return in_order(product, partners(right, left, a) + other_axes(b, right))


def tensordot_type(a: Any, b: Any, axes: Any = 2) -> Any:
    return np.tensordot(one_like(a), one_like(b), axes)


linear(np.tensordot, {"a": tensordot_left, "b": tensordot_right}, typed_as=tensordot_type)


@restate(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return np.tensordot(a, b, (-1, -1)) if b.ndim > 2 else np.dot(a, b.T)


@restate(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1, keepdims: bool = False) -> Any:
    a, b = np.asarray(x1), np.asarray(x2)
    if a.shape[axis] != b.shape[axis]:
        raise ValueError("vecdot: the operands have a mismatch in their core dimension")
    if axis != -1:
        a, b = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)
    product = np.einsum("...i,...i->...", conjugated(a), b)
    return np.expand_dims(product, axis) if keepdims else product


def matvec(x1: Any, x2: Any, /) -> Any:
    return (np.asarray(x1) @ np.asarray(x2)[..., None])[..., 0]


def vecmat(x1: Any, x2: Any, /) -> Any:
    return (conjugated(np.asarray(x1))[..., None, :] @ np.asarray(x2))[..., 0, :]


if hasattr(np, "matvec"):  # since NumPy 2.2
    restate(np.matvec)(matvec)
    restate(np.vecmat)(vecmat)


@restate(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    rank = max(a.ndim, b.ndim)
    a, b = a[(None,) * (rank - a.ndim)], b[(None,) * (rank - b.ndim)]
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return np.reshape(blocks, tuple(a.shape[at] * b.shape[at] for at in range(rank)))


linear(
    np.linalg.cross,
    {
        "x1": lambda g, x1, x2, /, *, axis=-1: unbroadcast(np.linalg.cross(x2, g), np.shape(x1)),
        "x2": lambda g, x1, x2, /, *, axis=-1: unbroadcast(np.linalg.cross(g, x1), np.shape(x2)),
    },
    typed_as=lambda x1, x2, axis=-1: x1 * x2,
    shape="broadcast",
)


@restate(np.linalg.cross)
def cross_along(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    if p.static(axis) == -1:
        return NotImplemented
    product = np.linalg.cross(np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1))
    return np.moveaxis(product, -1, axis)


@restate(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Any:
    axisa, axisb, axisc = p.static((axisa, axisb, axisc) if axis is None else (axis,) * 3)
    a = np.asarray(a) if axisa == -1 else np.moveaxis(a, axisa, -1)
    b = np.asarray(b) if axisb == -1 else np.moveaxis(b, axisb, -1)
    if p.static(a.shape[-1]) == 2 and p.static(b.shape[-1]) == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    product = np.linalg.cross(in_space(a), in_space(b))
    return product if axisc == -1 else np.moveaxis(product, -1, axisc)


def in_space(a: Any) -> Any:
    return resized(a, 3, -1) if p.static(a.shape[-1]) == 2 else a


def undo_trace(
    g: Any, a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None
) -> Any:
    ones = np.eye(a.shape[axis1], a.shape[axis2], offset)
    if a.ndim == 2:
        return g * (ones if axis1 % 2 == 0 else ones.T)
    pair = axis1 % a.ndim, axis2 % a.ndim
    return in_order(per_matrix(g) * ones, other_axes(a, pair) + pair)


linear(np.trace, {"a": undo_trace}, jointly=True)


@restate(np.linalg.trace)
def batched_trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return np.trace(x, offset, -2, -1, dtype)


@restate(np.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Any:
    return np.matmul(x1, x2)


@restate(np.linalg.outer)
def outer_of_vectors(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return np.outer(x1, x2)


@restate(np.linalg.tensordot)
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return np.tensordot(x1, x2, axes)


@restate(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    """Multiplies from the narrower end, which is the best order for most chains."""
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    first, last = np.asarray(arrays[0]), np.asarray(arrays[-1])
    if last.ndim == 1 or (first.ndim == 2 and last.shape[1] < first.shape[0]):
        for at in range(len(arrays) - 2, 0, -1):
            last = np.dot(arrays[at], last)
    else:
        for at in range(1, len(arrays) - 1):
            first = np.dot(first, arrays[at])
    return np.dot(first, last)


@restate(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a = np.asarray(a)
    if not isinstance(n, (int, np.integer)):
        raise TypeError("exponent must be an integer")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if n == 0:
        return np.array(spread(np.eye(a.shape[-1], dtype=a.dtype), np.shape(a)))
    if n == 2:
        return a @ a
    square = np.linalg.inv(a) if n < 0 else a
    result, remaining = square, abs(n) - 1
    while remaining > 0:
        if remaining % 2 == 1:
            result = result @ square
        remaining = remaining // 2
        if remaining > 0:
            square = square @ square
    return result


METHODS.update(dot=np.dot, trace=np.trace)
