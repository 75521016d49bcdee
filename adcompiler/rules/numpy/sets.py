"""Distinct values, and operations on sets of them."""

from typing import Any

import numpy as np

from adcompiler.rules.shared.axes import along, flat
from adcompiler.rules.shared.indices import holds_floats, sent_back
from adcompiler.table import constant, general, portable, restate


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
    return sent_back(g, ar, first_places(ar, y))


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


# These give back what they are given, so only on ints and bools are they constant.
constant(np.setdiff1d, np.union1d, np.setxor1d)
constant(np.intersect1d, static={"return_indices"})


@restate(np.setdiff1d)
def difference(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    if not holds_floats(ar1):
        return NotImplemented
    values = np.ravel(ar1) if assume_unique else np.unique(ar1)
    return values[np.isin(values, ar2, invert=True)]


@restate(np.union1d)
def union(ar1: Any, ar2: Any) -> Any:
    if not (holds_floats(ar1) or holds_floats(ar2)):
        return NotImplemented
    return np.unique(np.append(ar1, ar2))


@restate(np.setxor1d)
def symmetric_difference(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    if not (holds_floats(ar1) or holds_floats(ar2)):
        return NotImplemented
    values = union(ar1, ar2)
    return values[np.isin(values, ar1) != np.isin(values, ar2)]


@restate(np.intersect1d)
def intersection(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """Each value is taken from the first array."""
    if not (holds_floats(ar1) or holds_floats(ar2)):
        return NotImplemented
    first, second = common_positions(ar1, ar2, assume_unique)
    values = np.asarray(np.take(ar1, first), np.result_type(np.asarray(ar1), np.asarray(ar2)))
    return (values, first, second) if return_indices else values


def common_positions(a: Any, b: Any, assume_unique: bool) -> Any:
    return np.intersect1d(a, b, assume_unique, return_indices=True)[1:]


constant(common_positions)
portable(occurrences, first_places, common_positions)
