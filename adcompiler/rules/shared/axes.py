"""Ways to address the axes of an array, shared by the rules that work along one."""

from typing import Any

import numpy as np


def along(axis: int, index: Any) -> Any:
    """An index that applies `index` to one axis."""
    if axis == 0:
        return index
    if axis < 0:
        return (..., index) + (slice(None),) * (-1 - axis)
    return (slice(None),) * axis + (index,)


def backwards(a: Any, axis: int) -> Any:
    return a[along(axis, slice(None, None, -1))]


def as_line(values: Any, axis: int, rank: int) -> Any:
    """A vector, in a shape that broadcasts along one axis of an array of this rank."""
    trailing = -1 - axis if axis < 0 else rank - 1 - axis
    return values if trailing == 0 else values[(slice(None),) + (None,) * trailing]


def flat(a: Any) -> Any:
    return a if np.ndim(a) == 1 else np.reshape(a, -1)


def shaped_like(values: Any, a: Any) -> Any:
    """The inverse of `flat`."""
    return values if np.ndim(a) == 1 else np.reshape(values, np.shape(a))


def with_axes(reduced: Any, axis: Any, keepdims: bool) -> Any:
    """The result of a reduction, in a shape that broadcasts against its input."""
    if keepdims or axis is None or axis == 0:
        return reduced
    if axis == -1:
        return reduced[..., None]
    return reduced[:, None] if axis == 1 else np.expand_dims(reduced, axis)


def summed(a: Any, axis: Any, keepdims: bool = False) -> Any:
    """`np.sum`, with no default argument spelt out in the generated source."""
    if keepdims:
        return np.sum(a, axis=axis, keepdims=True)
    return np.sum(a) if axis is None else np.sum(a, axis=axis)


def tensor_sum(c: Any, places: Any, weights: Any) -> Any:
    """For each point, a weighted sum over a block of `c`. Each axis has a row for each point."""
    count = len(places)
    index = [at[(slice(None), *[None] * k, ...)] for k, at in enumerate(places)]
    values = c[tuple([at[(..., *[None] * (count - 1 - k))] for k, at in enumerate(index)])]
    for row in weights:
        values = np.sum(values * row[(..., *[None] * (values.ndim - 2))], axis=1)
    return values


def masked(values: Any, where: Any, fill: Any = 0.0) -> Any:
    return values if where is None else np.where(where, values, fill)


def count(a: Any, axis: Any, keepdims: bool = False, where: Any = None) -> Any:
    """How many elements go into each result of a reduction."""
    if where is not None:
        return summed(np.broadcast_to(where, np.shape(a)), axis, keepdims)
    if axis is None:
        return np.size(a)
    total = 1
    for one in axis if isinstance(axis, tuple) else (axis,):
        total = total * np.shape(a)[one]
    return total
