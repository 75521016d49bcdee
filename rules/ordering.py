"""Sorting, and the statistics that are read off sorted values."""

import math
from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.rules.axes import along, flat, shaped_like
from adcompiler.table import METHODS, constant, general, portable, restate


def reordered(values: Any, like: Any, into: Any, axis: Any) -> Any:
    """`values`, moved along an axis in the way that turns the array `like` into `into`."""
    order = np.take_along_axis(values, np.argsort(like, axis, kind="stable"), axis)
    result = np.empty_like(order)
    np.put_along_axis(result, np.argsort(into, axis, kind="stable"), order, axis)
    return result


def undo_reordering(g: Any, y: Any, a: Any, axis: Any) -> Any:
    if axis is None:
        return shaped_like(reordered(g, y, flat(a), 0), a)
    return reordered(g, y, a, axis)


def redo_reordering(t: Any, y: Any, a: Any, axis: Any) -> Any:
    return reordered(flat(t), flat(a), y, 0) if axis is None else reordered(t, a, y, axis)


def sort_vjp(
    g: Any, y: Any, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None
) -> Any:
    return undo_reordering(g, y, a, axis)


general(
    reordered,
    {
        "values": (
            lambda g, y, values, like, into, axis: reordered(g, into, like, axis),
            lambda t, y, values, like, into, axis: reordered(t, like, into, axis),
        )
    },
    shape="same",
    steps=frozenset({"like", "into"}),
)
general(
    np.sort,
    {
        "a": (
            sort_vjp,
            lambda t, y, a, axis=-1, kind=None, stable=None: redo_reordering(t, y, a, axis),
        )
    },
)
general(
    np.partition,
    {
        "a": (
            lambda g, y, a, kth, axis=-1, kind=None: undo_reordering(g, y, a, axis),
            lambda t, y, a, kth, axis=-1, kind=None: redo_reordering(t, y, a, axis),
        )
    },
    typed_as=lambda a, kth, axis=-1, kind=None: np.sort(a, axis),
)


@restate(np.sort_complex)
def sort_complex(a: Any) -> Any:
    ordered = np.sort(a)
    return ordered if np.iscomplexobj(ordered) else ordered.astype(complex)


def sort_in_place(a: Any, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = np.sort(a, axis)


def partition_in_place(a: Any, kth: Any, axis: int = -1, kind: str = "introselect") -> None:
    a[...] = np.partition(a, kth, axis)


METHODS.update(sort=sort_in_place, partition=partition_in_place)


def occurrences(ar: Any, axis: Any, equal_nan: bool) -> Any:
    """The index, inverse and counts of `np.unique`."""
    return np.unique(ar, True, True, True, axis, equal_nan=equal_nan)[1:]


constant(occurrences, static=("equal_nan",))


def first_places(ar: Any, values: Any) -> Any:
    """Where each of these values first occurs. Unlike `np.unique`, it never waits for a device."""
    order = np.argsort(np.ravel(ar), kind="stable")
    return order[np.searchsorted(np.ravel(ar)[order], values)]


constant(first_places, typed_as=lambda ar, values: np.argsort(values))


def unique_vjp(
    g: Any,
    y: Any,
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
) -> Any:
    g, y = (g[0], y[0]) if isinstance(y, tuple) else (g, y)
    return shaped_like(p.add_item(np.zeros(np.size(ar), g.dtype), first_places(ar, y), g), ar)


def unique_jvp(t: Any, y: Any, ar: Any, *args: Any, **options: Any) -> Any:
    found = flat(t)[first_places(ar, y[0] if isinstance(y, tuple) else y)]
    return (found, None, None, None) if isinstance(y, tuple) else found


@restate(np.unique)
def unique_slices(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """NumPy's own result is a view of an array of records, which cannot hold a derivative."""
    if axis is None:
        return NotImplemented
    ar = np.asarray(ar)
    places, inverse, counts = occurrences(ar, axis, equal_nan)
    found: Any = (ar[along(axis, places)],)
    found = (*found, places) if return_index else found
    found = (*found, inverse) if return_inverse else found
    found = (*found, counts) if return_counts else found
    return found if len(found) > 1 else found[0]


general(
    np.unique,
    {"ar": (unique_vjp, unique_jvp)},
    static=("return_index", "return_inverse", "return_counts"),
)
general(
    (np.unique_all, np.unique_counts, np.unique_inverse),
    {"x": (lambda g, y, x: unique_vjp(g, y, x), unique_jvp)},
)


@restate(np.unique_values)
def unique_values(x: Any) -> Any:
    return np.unique(x, equal_nan=False)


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


general(np.quantile, quantile_partials(1, False), typed_as=quantile_like)
general(np.nanquantile, quantile_partials(1, True), typed_as=quantile_like)
general(np.percentile, quantile_partials(100, False))
general(np.nanpercentile, quantile_partials(100, True))
general((np.median, np.nanmedian), {"a": (median_vjp, median_jvp)}, shape="reduced")
portable(reordered, occurrences, first_places, neighbours)
