"""`np.pad`."""

from typing import Any

import numpy as np

from adcompiler.rules.shared.indices import along, claimed, positions, sent_back
from adcompiler.table import linear, restate

_STATISTICS: dict[str, Any] = {
    "mean": np.mean,
    "median": np.median,
    "maximum": np.max,
    "minimum": np.min,
}


def sides(value: Any, axis: int, rank: int) -> tuple[Any, Any]:
    """What an argument such as `pad_width` gives for before and after one axis."""
    if isinstance(value, np.ndarray):
        value = np.broadcast_to(value, (rank, 2))[axis]
    elif not isinstance(value, list | tuple):
        return value, value
    elif np.ndim(value[0]):
        value = value[axis if len(value) > 1 else 0]
    return value[0], value[-1]


def undo_pad(
    g: Any, array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Any:
    if mode not in ("constant", "empty"):
        return sent_back(g, array, np.pad(positions(array), pad_width, mode))
    starts = [sides(pad_width, axis, g.ndim)[0] for axis in range(g.ndim)]
    return g[tuple(slice(start, start + n) for start, n in zip(starts, array.shape, strict=True))]


def undo_border(
    g: Any, array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Any:
    inside, border = np.full(np.shape(array), -1), positions(constant_values)
    return claimed(g, constant_values, np.pad(inside, pad_width, constant_values=border))


linear(np.pad, {"array": undo_pad, "constant_values": undo_border}, jointly=True)


@restate(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    """The modes that compute the border, rather than copy it. Each pads one axis after another."""
    if callable(mode):
        return padded_by(mode, np.asarray(array), pad_width, options)
    if mode != "linear_ramp" and mode not in _STATISTICS:
        return NotImplemented
    name = "end_values" if mode == "linear_ramp" else "stat_length"
    if len(options) > (name in options):
        raise ValueError(f"the only keyword argument for the mode {mode!r} is {name}")
    border = ramp if mode == "linear_ramp" else statistic
    array = np.asarray(array)
    for axis in tuple(range(array.ndim)):
        widths, given = (
            sides(pad_width, axis, array.ndim),
            sides(options.get(name), axis, array.ndim),
        )
        before = border(array, axis, widths[0], given[0], mode)
        after = border(np.flip(array, axis), axis, widths[1], given[1], mode)
        array = np.concatenate([before, array, np.flip(after, axis)], axis=axis)
    return array


def ramp(a: Any, axis: int, width: Any, end: Any, mode: str) -> Any:
    edge = a[along(a, axis, 0)]
    return np.linspace(0 if end is None else end, edge, width, False, dtype=a.dtype, axis=axis)


def statistic(a: Any, axis: int, width: Any, length: Any, mode: str) -> Any:
    value = _STATISTICS[mode](a[along(a, axis, slice(length))], axis=axis, keepdims=True)
    if a.dtype.kind in "iu":
        value = np.rint(value)
    return np.repeat(np.asarray(value, a.dtype), width, axis)


def padded_by(function: Any, array: Any, pad_width: Any, options: Any) -> Any:
    padded = np.pad(array, pad_width)
    for axis in range(padded.ndim):
        lines = np.moveaxis(padded, axis, -1)
        for index in np.ndindex(lines.shape[:-1]):
            function(lines[index], sides(pad_width, axis, padded.ndim), axis, options)
    return padded
