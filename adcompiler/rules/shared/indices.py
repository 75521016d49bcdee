"""What the rules that move elements about have in common. It has no entries of its own."""

from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.ir import primitives as p
from adcompiler.rules.shared.axes import shaped_like


def along(a: Any, axis: int, index: Any) -> Any:
    """The index into `a` that applies this one to an axis."""
    if not -a.ndim <= axis < a.ndim:
        raise np.exceptions.AxisError(axis, a.ndim)
    return index if axis % a.ndim == 0 else (*(slice(None),) * (axis % a.ndim), index)


def positions(a: Any) -> Any:
    """The flat position of each element.

    Given these in place of `a`, a function that only moves elements says where each came from.
    """
    return shaped_like(np.arange(np.size(a)), a)


def in_range(indices: Any, length: Any, mode: Any) -> Any:
    """The positions that these indices mean under a `mode` of `take`, which CuPy's lacks."""
    places = np.arange(length)
    if not is_device(places) or mode not in ("raise", "wrap", "clip"):
        return np.take(places, indices, mode=mode)
    indices = np.asarray(indices)
    return np.clip(indices, 0, length - 1) if mode == "clip" else indices % length


def sent_back(g: Any, a: Any, sources: Any) -> Any:
    """The cotangent of `a`, when `sources` has the flat position of each element of the result."""
    return shaped_like(p.add_item(np.zeros(np.size(a), np.result_type(g)), sources, g), a)


def claimed(g: Any, a: Any, sources: Any) -> Any:
    """As `sent_back`, where a source of -1 marks an element that came from elsewhere."""
    return in_shape_of(p.add_item(np.zeros(np.size(a) + 1, g.dtype), sources, g)[:-1], a)


def in_shape_of(g: Any, a: Any) -> Any:
    return np.reshape(g, np.shape(a))


def holds_floats(a: Any) -> bool:
    return np.asarray(a).dtype.kind in "fc"


def tiny(a: Any, rank: int | None = None) -> Any:
    """For `typed_as`: an array of this dtype and rank whose lengths are one, and so fit any."""
    return np.zeros((1,) * (np.ndim(a) if rank is None else rank), np.asarray(a).dtype)


def tiny_shape(shape: Any) -> tuple[int, ...]:
    """For `typed_as`: as many ones as the shape has lengths."""
    return (1,) * np.size(shape)


def as_shape(shape: Any) -> Any:
    """A shape as an int or a sequence of ints. Only code outside a region can count an array."""
    if isinstance(shape, np.ndarray):
        return tuple(int(length) for length in np.ravel(shape))
    return tuple(shape) if isinstance(shape, list) else shape
