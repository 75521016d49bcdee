"""Repeating, inserting and deleting the elements of an array."""

from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.rules.shared.indices import (
    claimed,
    holds_floats,
    in_shape_of,
    positions,
    sent_back,
    tiny,
    tiny_shape,
)
from adcompiler.table import METHODS, linear, restate


def undo_tile(g: Any, A: Any, reps: Any) -> Any:
    if isinstance(reps, np.ndarray):
        return sent_back(np.ravel(g), A, np.ravel(np.tile(positions(A), reps)))
    counts = (reps,) if np.isscalar(reps) else tuple(reps)
    counts = (1,) * (g.ndim - len(counts)) + counts
    lengths = (1,) * (g.ndim - np.ndim(A)) + tuple(np.shape(A))
    paired = tuple(n for pair in zip(counts, lengths, strict=True) for n in pair)
    copies = np.sum(np.reshape(g, paired), axis=tuple(range(0, 2 * g.ndim, 2)))
    return copies if g.ndim == np.ndim(A) else in_shape_of(copies, A)


linear(
    np.tile, {"A": undo_tile}, jointly=True, typed_as=lambda A, reps: np.tile(A, tiny_shape(reps))
)


def undo_repeat(g: Any, a: Any, repeats: Any, axis: Any = None) -> Any:
    if np.ndim(repeats) or np.ndim(a) == 0:
        return sent_back(g, a, np.repeat(positions(a), repeats, axis))
    after = a.ndim if axis is None else axis % a.ndim + 1
    return np.sum(np.reshape(g, (*a.shape[:after], repeats, *a.shape[after:])), axis=after)


def undo_delete(g: Any, arr: Any, obj: Any, axis: Any = None) -> Any:
    return sent_back(g, arr, np.delete(positions(arr), obj, axis))


@restate(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    """Finding what is left waits for a device, so there it is done once for both passes."""
    if not (is_device(arr) and holds_floats(arr)):
        return NotImplemented
    return np.take(
        arr, np.delete(np.arange(arr.size if axis is None else arr.shape[axis]), obj), axis
    )


def typed_along(a: Any, axis: Any) -> Any:
    return tiny(a, 1 if axis is None else max(np.ndim(a), 1))


linear(
    np.repeat,
    {"a": undo_repeat},
    jointly=True,
    typed_as=lambda a, repeats, axis=None: typed_along(a, axis),
)
linear(
    np.delete,
    {"arr": undo_delete},
    jointly=True,
    typed_as=lambda arr, obj, axis=None: typed_along(arr, axis),
)
linear(
    np.resize,
    {"a": lambda g, a, new_shape: sent_back(g, a, np.resize(positions(a), new_shape))},
    jointly=True,
    typed_as=lambda a, new_shape: tiny(a, len(tiny_shape(new_shape))),
)


linear(
    np.insert,
    {
        "arr": lambda g, arr, obj, values, axis=None: claimed(
            g, arr, np.insert(positions(arr), obj, np.full(np.shape(values), -1), axis)
        ),
        "values": lambda g, arr, obj, values, axis=None: claimed(
            g, values, np.insert(np.full(np.shape(arr), -1), obj, positions(values), axis)
        ),
    },
    jointly=True,
    typed_as=lambda arr, obj, values, axis=None: typed_along(arr, axis),
)

METHODS.update(repeat=np.repeat)
