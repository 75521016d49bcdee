"""Convolution, correlation and linear interpolation of sampled signals."""

from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.rules.shared.matrices import conjugated
from adcompiler.table import general, linear, portable, restate


def centred(x: Any, shape: Any) -> Any:
    """The middle of `x`, or `x` amid zeros, in this shape. A spare element goes at the end."""
    if x.shape == shape:
        return x
    result = np.zeros(shape, x.dtype, like=x)
    common = np.minimum(shape, x.shape)
    there, here = ((np.array(whole) - common) // 2 for whole in (shape, x.shape))
    result[tuple(map(slice, there, there + common))] = x[tuple(map(slice, here, here + common))]
    return result


linear(
    centred,
    {"x": lambda g, x, shape: centred(g, np.shape(x))},
    jointly=True,
    typed_as=lambda x, shape: x,
)


def deconvolved(g: Any, mine: Any, other: Any, mode: Any) -> Any:
    """The cotangent of one operand of a convolution."""
    full = g if mode == "full" else centred(g, (len(mine) + len(other) - 1,))
    return np.convolve(full, other[::-1], "valid")


linear(
    np.convolve,
    {
        "a": lambda g, a, v, mode="full": deconvolved(g, a, v, mode),
        "v": lambda g, a, v, mode="full": deconvolved(g, v, a, mode),
    },
)


@restate(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    if np.ndim(a) > 0 and np.ndim(v) > 0:
        return NotImplemented
    return np.convolve(np.atleast_1d(a), np.atleast_1d(v), mode)


@restate(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = np.asarray(a), conjugated(np.asarray(v))
    # NumPy puts the longer one first, which decides the side from which "same" trims more.
    if mode in ("same", 1) and len(a) < len(v):
        return np.convolve(a[::-1], v, mode)[::-1]
    return np.convolve(a, v[::-1], mode)


def bracket(x: Any, xp: Any) -> Any:
    """The knots on either side, and the distance between them. It is infinite beyond the ends."""
    after = np.searchsorted(xp, x, "right") - (x == xp[-1])
    low, high = np.maximum(after - 1, 0), np.minimum(after, len(xp) - 1)
    width = xp[high] - xp[low]
    return low, high, np.where(width > 0, width, np.inf)


def weighted(x: Any, xp: Any) -> Any:
    """The knots on either side, and the share of the lower one."""
    low, high, width = bracket(x, xp)
    return low, high, (xp[high] - x) / width


def slope(x: Any, xp: Any, fp: Any) -> Any:
    low, high, width = bracket(x, xp)
    return (fp[high] - fp[low]) / width


def onto_knots(g: Any, x: Any, xp: Any) -> Any:
    low, high, share = weighted(x, xp)
    part = g * share
    return p.add_item(
        p.add_item(np.zeros(len(xp), np.result_type(part)), low, part), high, g - part
    )


def from_knots(t: Any, x: Any, xp: Any) -> Any:
    low, high, share = weighted(x, xp)
    return share * t[low] + (1 - share) * t[high]


def at_knots(y: Any, x: Any, xp: Any, fp: Any) -> Any:
    xp = np.asarray(xp)
    gap = x - xp[np.minimum(np.searchsorted(xp, x), len(xp) - 1)]
    return [(gap, gap == 0)]


general(
    np.interp,
    {
        "x": (lambda g, y, x, xp, fp: g * slope(x, xp, fp),) * 2,
        "xp": (
            lambda g, y, x, xp, fp: onto_knots(-g * slope(x, xp, fp), x, xp),
            lambda t, y, x, xp, fp: -slope(x, xp, fp) * from_knots(t, x, xp),
        ),
        "fp": (
            lambda g, y, x, xp, fp: onto_knots(g, x, xp),
            lambda t, y, x, xp, fp: from_knots(t, x, xp),
        ),
    },
    shape="same",
    kinks=at_knots,
)


@restate(np.interp)
def interp(x: Any, xp: Any, fp: Any, *more: Any, **options: Any) -> Any:
    return extended(x, xp, fp, *more, **options) if more or options else NotImplemented


def extended(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = np.asarray(x), np.asarray(xp), np.asarray(fp)
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        period = abs(period)
        order = np.argsort(xp % period)
        xp, fp = xp[order] % period, fp[order]
        knots = np.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        return np.interp(x % period, knots, np.concatenate([fp[-1:], fp, fp[:1]]))
    y = np.interp(x, xp, fp)
    y = y if left is None else np.where(x < xp[0], left, y)
    y = y if right is None else np.where(x > xp[-1], right, y)
    return y[()] if x.ndim == 0 else y


portable(centred)
