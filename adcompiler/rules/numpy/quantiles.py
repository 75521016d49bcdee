"""Medians and quantiles, which lie between two neighbours among the sorted values."""

import math
from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.rules.shared.axes import flat, shaped_like
from adcompiler.rules.shared.singular import at_equal_values
from adcompiler.table import constant, general, portable


def neighbours(a: Any, q: Any, axis: Any, method: Any, skips_nan: bool) -> Any:
    """The flat places of the two values that each quantile lies between.

    Also `offset` and `slope`, such that it lies `offset + slope * q` of the way between them.
    """
    axes = tuple(range(a.ndim) if axis is None else (np.atleast_1d(axis) % a.ndim).tolist())
    places = np.arange(a.size, like=a).reshape(a.shape)
    places = np.moveaxis(places, axes, tuple(range(-len(axes), 0)))
    kept = places.shape[: a.ndim - len(axes)]
    places = places.reshape(math.prod(kept), -1)
    values = a.ravel()[places]
    places = np.take_along_axis(places, np.argsort(values), -1)
    n = np.maximum(np.sum(~(np.isnan(values) & skips_nan), -1), 1)
    shape, levels, q = np.shape(q) + kept, np.ravel(q), np.asarray(q, like=a).reshape(-1, 1)
    # The two constants by which Hyndman and Fan define each of the continuous methods.
    continuous = {
        "interpolated_inverted_cdf": (0, 1),
        "hazen": (1 / 2, 1 / 2),
        "weibull": (0, 0),
        "linear": (1, 1),
        "median_unbiased": (1 / 3, 1 / 3),
        "normal_unbiased": (3 / 8, 3 / 8),
    }
    if method in continuous:
        alpha, beta = continuous[method]
        slope = n + 1.0 - alpha - beta
        free = slope * q + (alpha - 1)
        rank = np.clip(free, 0, n - 1)
        slope = slope * (rank == free)
    else:
        rank = slope = np.zeros((len(q), len(n)), like=a)
        for length in np.unique(n).tolist() if skips_nan else [places.shape[-1]]:
            found = np.quantile(np.arange(length, like=a), levels, method=method)
            rank = np.where(n == length, found[:, None], rank)
    below = np.minimum(rank.astype(int), np.maximum(n - 2, 0))
    rows = np.arange(len(n))
    lower, upper = places[rows, below], places[rows, np.minimum(below + 1, n - 1)]
    return tuple(x.reshape(shape) for x in (lower, upper, rank - below - slope * q, slope))


constant(neighbours)


def against_results(q: Any, results: Any) -> Any:
    """`q`, in a shape that broadcasts against the quantiles."""
    return q if np.ndim(q) == 0 else q[(...,) + (None,) * (np.ndim(results) - np.ndim(q))]


def quantile_partials(whole: int, skips_nan: bool) -> Any:
    """The rules for quantiles whose `q` runs from 0 to `whole`."""

    def located(
        a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
    ) -> Any:
        lower, upper, offset, slope = neighbours(np.asarray(a), q / whole, axis, method, skips_nan)
        return lower, upper, offset + slope * against_results(q / whole, slope), slope / whole

    def values_vjp(
        g: Any,
        y: Any,
        a: Any,
        q: Any,
        axis: Any = None,
        *,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        lower, upper, share, _ = located(a, q, axis, method=method)
        g = np.reshape(g, np.shape(share)) if keepdims else g
        found = p.add_item(np.zeros(np.size(a), np.result_type(g)), lower, g * (1 - share))
        return shaped_like(p.add_item(found, upper, g * share), a)

    def values_jvp(t: Any, y: Any, *args: Any, **options: Any) -> Any:
        lower, upper, share, _ = located(*args, **options)
        return np.reshape(flat(t)[lower] * (1 - share) + flat(t)[upper] * share, np.shape(y))

    def steepness(y: Any, a: Any, *args: Any, **options: Any) -> Any:
        lower, upper, _, slope = located(a, *args, **options)
        return np.reshape(slope * (flat(a)[upper] - flat(a)[lower]), np.shape(y))

    def levels_vjp(g: Any, y: Any, a: Any, q: Any, *args: Any, **options: Any) -> Any:
        terms = g * steepness(y, a, q, *args, **options)
        return np.sum(terms, axis=tuple(range(np.ndim(q), np.ndim(y))))

    def levels_jvp(t: Any, y: Any, *args: Any, **options: Any) -> Any:
        return against_results(t, y) * steepness(y, *args, **options)

    return {"a": (values_vjp, values_jvp), "q": (levels_vjp, levels_jvp)}


quantile_vjp, quantile_jvp = quantile_partials(1, True)["a"]


def median_vjp(g: Any, y: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile_vjp(g, y, a, 0.5, axis, keepdims=keepdims)


def median_jvp(t: Any, y: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile_jvp(t, y, a, 0.5, axis, keepdims=keepdims)


def quantile_like(a: Any, q: Any, *args: Any, **options: Any) -> Any:
    return np.quantile(a, 0 * q, *args, **options)


def at_ties(y: Any, a: Any, q: Any, axis: Any = None, **options: Any) -> Any:
    return at_equal_values(a, axis)


general(np.quantile, quantile_partials(1, False), typed_as=quantile_like, kinks=at_ties)
general(np.nanquantile, quantile_partials(1, True), typed_as=quantile_like, kinks=at_ties)
general(np.percentile, quantile_partials(100, False), kinks=at_ties)
general(np.nanpercentile, quantile_partials(100, True), kinks=at_ties)
general(
    (np.median, np.nanmedian),
    {"a": (median_vjp, median_jvp)},
    shape="reduced",
    kinks=lambda y, a, axis=None, keepdims=False: at_equal_values(a, axis),
)
portable(neighbours)
