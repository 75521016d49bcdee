"""Running sums and products."""

from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.rules.shared.axes import along, backwards, flat, shaped_like
from adcompiler.table import METHODS, general, linear, portable, restate


def undo_cumsum(g: Any, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    if axis is None:
        return shaped_like(np.cumsum(g[::-1])[::-1], a)
    return backwards(np.cumsum(backwards(g, axis), axis), axis)


linear(np.cumsum, {"a": undo_cumsum}, jointly=True)


def delayed(a: Any, axis: int, first: float) -> Any:
    """`a` moved one place along an axis, with `first` in the gap."""
    gap = np.full(np.shape(a), first, a.dtype)
    return p.set_item(gap, along(axis, slice(1, None)), a[along(axis, slice(-1))])


def products_before(a: Any, axis: int) -> Any:
    return np.cumprod(delayed(a, axis, 1.0), axis)


def recurrence(a: Any, b: Any, axis: int) -> Any:
    """`y[0] = b[0]` and `y[i] = a[i] * y[i - 1] + b[i]` along an axis, two steps at a time."""

    def times(u: Any, v: Any) -> Any:
        return np.where((u == 0) | (v == 0), 0, u * v)

    a, b = np.swapaxes(a, 0, axis), np.swapaxes(b, 0, axis)
    y = b.astype(np.result_type(a, b))
    if len(y) > 1:
        with np.errstate(all="ignore"):
            y[1::2] = recurrence(times(a[1::2], a[:-1:2]), times(a[1::2], y[:-1:2]) + y[1::2], 0)
            y[2::2] += times(a[2::2], y[1:-1:2])
    return np.swapaxes(y, 0, axis)


def undo_recurrence(g: Any, a: Any, axis: int) -> Any:
    factors = delayed(backwards(a, axis), axis, 0.0)
    return backwards(recurrence(factors, backwards(g, axis), axis), axis)


general(
    recurrence,
    {
        "a": (
            lambda g, y, a, b, axis: undo_recurrence(g, a, axis) * delayed(y, axis, 0.0),
            lambda t, y, a, b, axis: recurrence(a, t * delayed(y, axis, 0.0), axis),
        ),
        "b": (
            lambda g, y, a, b, axis: undo_recurrence(g, a, axis),
            lambda t, y, a, b, axis: recurrence(a, t, axis),
        ),
    },
    shape="same",
)


# Nothing is divided by `a`, so derivatives of every order are right where it holds zeros.
def cumprod_vjp(g: Any, y: Any, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    if axis is None:
        return shaped_like(cumprod_vjp(g, y, flat(a), 0), a)
    return undo_recurrence(g, a, axis) * delayed(y, axis, 1.0)


def cumprod_jvp(t: Any, y: Any, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    if axis is None:
        return cumprod_jvp(flat(t), y, flat(a), 0)
    return recurrence(a, t * delayed(y, axis, 1.0), axis)


general(np.cumprod, {"a": (cumprod_vjp, cumprod_jvp)})
METHODS.update(cumsum=np.cumsum, cumprod=np.cumprod)


def cumulative(fn: Any, identity: int, x: Any, axis: Any, dtype: Any, include_initial: bool) -> Any:
    if axis is None and np.ndim(x) > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` is required.")
    y, axis = fn(x, axis, dtype), 0 if axis is None else axis
    if not include_initial:
        return y
    shape = tuple(1 if at == axis % y.ndim else y.shape[at] for at in range(y.ndim))
    return np.concatenate([np.full(shape, identity, y.dtype), y], axis)


if hasattr(np, "cumulative_sum"):  # new in NumPy 2.1

    @restate(np.cumulative_sum)
    def cumulative_sum(
        x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
    ) -> Any:
        return cumulative(np.cumsum, 0, x, axis, dtype, include_initial)

    @restate(np.cumulative_prod)
    def cumulative_prod(
        x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
    ) -> Any:
        return cumulative(np.cumprod, 1, x, axis, dtype, include_initial)


portable(recurrence)
