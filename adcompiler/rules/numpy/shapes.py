"""Rearranging the elements of an array, mostly as views."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adcompiler.ir import primitives as p
from adcompiler.rules.shared.indices import as_shape, in_shape_of, positions, sent_back, tiny_shape
from adcompiler.support import unbroadcast
from adcompiler.table import ATTRIBUTES, METHODS, linear, restate


def undo_reshape(g: Any, a: Any, shape: Any, order: Any = "C") -> Any:
    return in_shape_of(g, a) if order == "C" else np.reshape(g, np.shape(a), order=order)


linear(np.reshape, {"a": undo_reshape}, jointly=True)


def fixed_order(a: Any, order: Any) -> Any:
    """What an order means for this array. Its derivative may be laid out differently."""
    order = "C" if order is None else order.upper()
    if order == "A":
        return "F" if np.isfortran(np.asarray(a)) else "C"
    return order


@restate(np.reshape)
def reshape(
    a: Any, shape: Any = None, order: Any = "C", *, newshape: Any = None, copy: Any = None
) -> Any:
    if order in ("C", "F") and newshape is None and copy is None:
        if not isinstance(shape, np.ndarray):
            return NotImplemented
    shape = as_shape(newshape if shape is None else shape)
    result = np.reshape(a, shape, order=fixed_order(a, order))
    if copy is False and result.size and not np.may_share_memory(result, a):
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return np.array(result) if copy else result


def reshape_method(a: Any, *shape: Any, **options: Any) -> Any:
    return np.reshape(a, shape[0] if len(shape) == 1 else shape, **options)


linear(
    (np.ravel, np.ndarray.flatten), {"a": lambda g, a, order="C": in_shape_of(g, a)}, jointly=True
)


def read_in_order(a: Any, order: Any) -> Any:
    """A view whose elements in C order are those of `a` in this order."""
    order = fixed_order(a, order)
    if order == "K":
        return np.transpose(a, axes_by_stride(a))
    if order not in ("C", "F"):
        raise ValueError("order must be one of 'C', 'F', 'A', or 'K'")
    return np.transpose(a) if order == "F" else a


def axes_by_stride(a: Any) -> tuple[int, ...]:
    """The axes from the slowest in memory to the fastest, as NumPy's iterator would sort them."""
    strides = [abs(step) if n > 1 else 0 for step, n in zip(a.strides, a.shape, strict=True)]
    axes: list[int] = []
    for axis in reversed(range(a.ndim)):
        place = 0
        for at, other in enumerate(axes):
            if strides[axis] and strides[other]:  # an axis that does not move decides nothing
                if strides[other] <= strides[axis]:
                    break
                place = at + 1
        axes.insert(place, axis)
    return tuple(axes)


@restate(np.ravel)
def ravel(a: Any, order: Any = "C") -> Any:
    return NotImplemented if order == "C" else np.ravel(read_in_order(np.asarray(a), order))


@restate(np.ndarray.flatten)
def flatten(a: Any, order: Any = "C") -> Any:
    if order == "C" and isinstance(a, np.ndarray):
        return NotImplemented
    return np.ndarray.flatten(read_in_order(np.asarray(a), order))


linear(np.expand_dims, {"a": lambda g, a, axis: in_shape_of(g, a)}, jointly=True)
linear(np.squeeze, {"a": lambda g, a, axis=None: in_shape_of(g, a)}, jointly=True)


@restate(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    if axis is not None:
        return NotImplemented
    return np.squeeze(a, tuple(at for at, length in enumerate(np.shape(a)) if length == 1))


def with_rank(a: Any, indices: tuple[Any, ...]) -> Any:
    """The array under the index for its rank, if there is one."""
    a = np.asanyarray(a)
    return a[indices[a.ndim]] if a.ndim < len(indices) else a


def _at_least(*indices: Any) -> Any:
    return lambda *arys: (
        with_rank(arys[0], indices)
        if len(arys) == 1
        else tuple(with_rank(a, indices) for a in arys)
    )


restate(np.atleast_1d)(_at_least(None))
restate(np.atleast_2d)(_at_least((None, None), None))
restate(np.atleast_3d)(_at_least((None, None, None), (None, ..., None), (..., None)))


def untranspose(g: Any, a: Any, axes: Any = None) -> Any:
    if axes is None:
        return np.transpose(g)
    order = [axis % len(axes) for axis in axes]
    return np.transpose(g, tuple(order.index(at) for at in range(len(axes))))


linear(np.transpose, {"a": untranspose}, jointly=True)


@restate(np.transpose)
def transpose_by_array(a: Any, axes: Any = None) -> Any:
    return np.transpose(a, as_shape(axes)) if isinstance(axes, np.ndarray) else NotImplemented


def transpose_method(a: Any, *axes: Any) -> Any:
    if len(axes) == 0:
        return np.transpose(a)
    return np.transpose(a, axes[0] if len(axes) == 1 and not np.isscalar(axes[0]) else axes)


linear(np.swapaxes, {"a": lambda g, a, axis1, axis2: np.swapaxes(g, axis1, axis2)}, jointly=True)
linear(
    np.moveaxis,
    {"a": lambda g, a, source, destination: np.moveaxis(g, destination, source)},
    jointly=True,
)


@restate(np.moveaxis)
def move_axes(a: Any, source: Any, destination: Any) -> Any:
    """Axes in an array decide the result's shape too, so they become constants."""
    if not isinstance(source, np.ndarray) and not isinstance(destination, np.ndarray):
        return NotImplemented
    return np.moveaxis(a, np.asarray(source).tolist(), np.asarray(destination).tolist())


@restate(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    return np.asanyarray(x).T if np.ndim(x) == 2 else np.swapaxes(x, -1, -2)


@restate(np.rollaxis)
def roll_axis(a: Any, axis: int, start: int = 0) -> Any:
    start = start + a.ndim if start < 0 else start
    if axis % a.ndim < start:
        return np.moveaxis(a, axis, start - 1)
    return np.moveaxis(a, axis, start)


linear(np.flip, {"m": lambda g, m, axis=None: np.flip(g, axis)}, jointly=True, shape="same")
linear(np.flipud, {"m": lambda g, m: g[::-1]}, jointly=True, shape="same")
linear(np.fliplr, {"m": lambda g, m: g[:, ::-1]}, jointly=True, shape="same")
linear(np.rot90, {"m": lambda g, m, k=1, axes=(0, 1): np.rot90(g, -k, axes)}, jointly=True)


def roll_back(g: Any, a: Any, shift: Any, axis: Any = None) -> Any:
    back = tuple(-int(n) for n in shift) if isinstance(shift, list | tuple) else -signed(shift)
    return np.roll(g, back) if axis is None else np.roll(g, back, axis)


def signed(n: Any) -> Any:
    return n if np.result_type(n).kind == "i" else np.int64(n)


linear(np.roll, {"a": roll_back}, jointly=True, shape="same")
linear(
    np.broadcast_to,
    {"array": lambda g, array, shape, subok=False: unbroadcast(g, np.shape(array))},
    jointly=True,
    typed_as=lambda array, shape, subok=False: np.broadcast_to(
        np.ravel(array)[0:1].reshape(()), tiny_shape(shape)
    ),
)


@restate(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> Any:
    arrays = [np.asanyarray(a) if subok else np.asarray(a) for a in args]
    shape = np.broadcast_shapes(*[a.shape for a in arrays])
    # One that has the shape already stays writable.
    return tuple(a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays)


def undo_diagonal(g: Any, a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Any:
    steps = np.arange(g.shape[-1])
    index = steps + max(-offset, 0), steps + max(offset, 0)
    if a.ndim == 2:
        return p.add_item(np.zeros_like(a), index if axis1 % 2 == 0 else index[::-1], g)
    if (axis1 % a.ndim, axis2 % a.ndim) == (a.ndim - 2, a.ndim - 1):
        return p.add_item(np.zeros_like(a), (..., *index), g)
    last = np.moveaxis(np.zeros_like(a), (axis1, axis2), (-2, -1))
    return np.moveaxis(p.add_item(last, (..., *index), g), (-2, -1), (axis1, axis2))


# A far diagonal of a small sample is empty, and would not be seen to be a view.
linear(
    np.diagonal,
    {"a": undo_diagonal},
    jointly=True,
    typed_as=lambda a, offset=0, axis1=0, axis2=1: np.diagonal(a, 0, axis1, axis2),
)
linear(
    np.diag,
    {"v": lambda g, v, k=0: np.diag(g, k) if v.ndim == 1 else undo_diagonal(g, v, k)},
    jointly=True,
    typed_as=lambda v, k=0: np.diag(v),
)


@restate(np.linalg.diagonal)
def last_diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


@restate(np.diagflat)
def diagflat(v: Any, k: Any = 0) -> Any:
    return np.diag(np.ravel(v), k)


def _triangle_transpose(triangle: Any) -> Any:
    """A vector stands for a square of equal rows."""
    return lambda g, m, k=0: np.sum(triangle(g, k), axis=0) if m.ndim == 1 else triangle(g, k)


linear(np.tril, {"m": _triangle_transpose(np.tril)}, jointly=True, shape="same")
linear(np.triu, {"m": _triangle_transpose(np.triu)}, jointly=True, shape="same")


def undo_windows(g: Any, x: Any, window_shape: Any, axis: Any = None) -> Any:
    return sent_back(g, x, sliding_window_view(positions(x), window_shape, axis))


linear(
    sliding_window_view,
    {"x": undo_windows},
    jointly=True,
    typed_as=lambda x, window_shape, axis=None: sliding_window_view(
        x, tiny_shape(window_shape), axis
    ),
)

METHODS.update(
    reshape=reshape_method,
    ravel=np.ravel,
    flatten=np.ndarray.flatten,
    squeeze=np.squeeze,
    transpose=transpose_method,
    swapaxes=np.swapaxes,
    diagonal=np.diagonal,
)
ATTRIBUTES.update(
    shape=np.shape, ndim=np.ndim, size=np.size, T=np.transpose, mT=np.matrix_transpose
)
