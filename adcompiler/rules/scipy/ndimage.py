"""The three compiled kernels behind the linear filters of `scipy.ndimage`, whose rest is Python."""

from typing import Any

import numpy as np

from adcompiler.rules.shared.scipy_private import private, restate_in
from adcompiler.table import linear, portable

kernels = private("scipy.ndimage._nd_image")
# NumPy's names for the ways to extend an array, by the kernels' codes for them.
PADDING: Any = ("edge", "wrap", "symmetric", "reflect", "constant", "wrap", "constant")


def sliding_sums(x: Any, weights: Any) -> Any:
    """The correlation, at each position where the weights lie wholly inside `x`."""
    windows = np.lib.stride_tricks.sliding_window_view(x, weights.shape)
    outer, inner = list(range(x.ndim)), list(range(x.ndim, 2 * x.ndim))
    return np.einsum(windows, outer + inner, weights, inner, outer)


def undo_sums(g: Any, x: Any, weights: Any) -> Any:
    margins = tuple((weights.shape[axis] - 1,) * 2 for axis in range(g.ndim))
    return sliding_sums(np.pad(g, margins), np.flip(weights))


linear(sliding_sums, {"x": undo_sums, "weights": lambda g, x, weights: sliding_sums(x, g)})
portable(sliding_sums)


def correlation(x: Any, weights: Any, padding: Any, cval: Any, origins: Any) -> Any:
    before = [weights.shape[axis] // 2 + origins[axis] for axis in range(x.ndim)]
    margins = tuple((before[at], weights.shape[at] - 1 - before[at]) for at in range(x.ndim))
    padded = np.pad(x, margins, padding)
    if padding == "constant":
        padded = np.where(np.pad(np.ones(x.shape, bool), margins), padded, cval)
    return sliding_sums(padded, weights)


@restate_in(kernels, "correlate")
def correlate(x: Any, weights: Any, out: Any, mode: int, cval: Any, origins: Any, /) -> None:
    if x.size:
        out[...] = correlation(x, weights, PADDING[mode], cval, origins)


@restate_in(kernels, "correlate1d")
def correlate1d(x: Any, weights: Any, axis: int, out: Any, mode: int, /, *edge: Any) -> None:
    cval, origin = edge
    shape = tuple(-1 if at == axis else 1 for at in range(x.ndim))
    origins = [origin if at == axis else 0 for at in range(x.ndim)]
    correlate(x, weights.reshape(shape), out, mode, cval, origins)


@restate_in(kernels, "uniform_filter1d")
def uniform_filter1d(x: Any, size: int, /, *rest: Any) -> None:
    correlate1d(x, np.full(size, 1 / size), *rest)
