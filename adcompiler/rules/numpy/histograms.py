"""Sums of weights by bin. Which bin a value falls in is a step, but the edges can move."""

from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.ir import primitives as p
from adcompiler.rules.numpy.reductions import extreme_jvp, extreme_vjp
from adcompiler.support import bins_of
from adcompiler.table import constant, general, linear, portable, restate


def undo_bincount(g: Any, x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    return g[np.asarray(x)]


linear(
    np.bincount,
    {"weights": undo_bincount},
    jointly=True,
    typed_as=lambda x, weights=None, minlength=0: np.zeros(2, int if weights is None else float),
)


@restate(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """Finding the length waits for a device, so there it is done apart from the weights."""
    if not is_device(weights):
        return NotImplemented
    if weights.shape != x.shape:
        raise ValueError("The weights and list don't have the same length.")
    return p.add_item(np.zeros(len(np.bincount(x, minlength=minlength))), x, weights)


def end_shares(edges: Any) -> Any:
    """How far each of some evenly spaced edges moves with the first, and with the last."""
    rising = np.arange(len(edges)) / (len(edges) - 1)
    return 1 - rising, rising


def data_vjp(g: Any, y: Any, a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if range is not None or not np.isscalar(bins):
        return np.zeros_like(a)
    low, high = end_shares(y)
    return extreme_vjp(g @ low, np.min(a), a) + extreme_vjp(g @ high, np.max(a), a)


def data_jvp(t: Any, y: Any, a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if range is not None or not np.isscalar(bins):
        return np.zeros_like(y)
    low, high = end_shares(y)
    return low * extreme_jvp(t, np.min(a), a) + high * extreme_jvp(t, np.max(a), a)


def range_vjp(g: Any, y: Any, a: Any, bins: Any = 10, range: Any = None) -> Any:
    return np.stack(end_shares(y)) @ g if np.isscalar(bins) else np.zeros(2)


def range_jvp(t: Any, y: Any, a: Any, bins: Any = 10, range: Any = None) -> Any:
    return t @ np.stack(end_shares(y)) if np.isscalar(bins) else np.zeros_like(y)


def unchanged(g: Any, *args: Any, **options: Any) -> Any:
    return g


general(
    np.histogram_bin_edges,
    {"a": (data_vjp, data_jvp), "range": (range_vjp, range_jvp), "bins": (unchanged, unchanged)},
)


constant(bins_of)
portable(bins_of)


def tally(coordinates: Any, edges: Any, weights: Any, dtype: Any, density: Any) -> Any:
    """A histogram with one axis for each array of coordinates."""
    places = tuple(bins_of(coordinates[at], edges[at]) for at in range(len(edges)))
    totals = np.zeros(tuple(len(one) for one in edges), dtype)
    totals = p.add_item(totals, places, 1 if weights is None else weights)
    totals = totals[(slice(-1),) * len(edges)]
    if not density:
        return totals
    shares = totals / np.sum(totals)
    for at in range(len(edges)):
        shares = shares / np.diff(edges[at])[(slice(None),) + (None,) * (len(edges) - 1 - at)]
    return shares


@restate(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a, weights = np.asarray(a), None if weights is None else np.asarray(weights)
    if weights is not None and weights.shape != a.shape:
        raise ValueError("weights should have the same shape as a.")
    edges = np.histogram_bin_edges(a, bins, range)
    return tally([a], [edges], weights, int if weights is None else weights.dtype, density), edges


def by_name(x: Any, rest: Any) -> Any:
    """The last two arguments of a joint histogram, which CuPy takes in another order."""
    names = ("weights", "density") if is_device(x) else ("density", "weights")
    return {names[at]: rest[at] for at in range(len(rest))}


@restate(np.histogramdd)
def histogramdd(sample: Any, bins: Any = 10, range: Any = None, *rest: Any, **options: Any) -> Any:
    first = sample[0] if isinstance(sample, (list, tuple)) else sample
    return joint_histogram(sample, bins, range, **by_name(first, rest), **options)


def joint_histogram(
    sample: Any, bins: Any, range: Any, density: Any = None, weights: Any = None
) -> Any:
    if isinstance(sample, np.ndarray):
        columns = [sample] if sample.ndim == 1 else list(sample.T)
    else:
        columns = [np.asarray(sample)] if np.ndim(sample) == 1 else [np.asarray(x) for x in sample]
    edges = [
        np.histogram_bin_edges(
            column, bins if np.isscalar(bins) else bins[at], None if range is None else range[at]
        )
        for at, column in enumerate(columns)
    ]
    weights = None if weights is None else np.asarray(weights)
    return tally(columns, edges, weights, float, density), edges


@restate(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, *rest: Any, **options: Any
) -> Any:
    shared = not np.isscalar(bins) and len(bins) != 2
    totals, edges = np.histogramdd(
        [x, y], [bins, bins] if shared else bins, range, *rest, **options
    )
    return totals, edges[0], edges[1]
