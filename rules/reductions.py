"""Sums, means and extremes along axes."""

from typing import Any

import numpy as np

from adcompiler.support import spread
from adcompiler.table import METHODS, general, linear


def with_axes(reduced: Any, axis: Any, keepdims: bool) -> Any:
    """The result of a reduction, in a shape that broadcasts against its input."""
    if keepdims or axis is None or axis == 0:
        return reduced
    return (
        reduced[..., None]
        if axis == -1
        else reduced[:, None]
        if axis == 1
        else np.expand_dims(reduced, axis)
    )


def count(a: Any, axis: Any) -> Any:
    """How many elements go into each result of a reduction."""
    if axis is None:
        return np.size(a)
    total = 1
    for one in axis if isinstance(axis, tuple) else (axis,):
        total = total * np.shape(a)[one]
    return total


def undo_sum(g: Any, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return spread(with_axes(g, axis, keepdims), np.shape(a))


def undo_mean(
    g: Any, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Any:
    return undo_sum(g / count(a, axis), a, axis, keepdims=keepdims)


linear(np.sum, {"a": undo_sum}, jointly=True, shape="reduced")
linear(np.mean, {"a": undo_mean}, jointly=True, shape="reduced")


def extreme_vjp(g: Any, y: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    tied = a == with_axes(y, axis, keepdims)
    return with_axes(g / np.sum(tied, axis=axis, keepdims=keepdims), axis, keepdims) * tied


def extreme_jvp(t: Any, y: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    tied = a == with_axes(y, axis, keepdims)
    return np.sum(t * tied, axis=axis, keepdims=keepdims) / np.sum(
        tied, axis=axis, keepdims=keepdims
    )


general((np.max, np.amax, np.min, np.amin), {"a": (extreme_vjp, extreme_jvp)}, shape="reduced")

METHODS.update(sum=np.sum, mean=np.mean, max=np.max, min=np.min)
