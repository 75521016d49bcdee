"""Functions that generated source calls.

An exported module carries copies of those that it uses, so they may rely only on NumPy, the
standard library and each other.
"""

import cmath
import contextvars
import copy
import linecache
import math
import operator
import sys
import warnings
from typing import Any

import numpy as np

# A copy of this runs a call with NumPy's warnings off, for a fraction of what `np.errstate` costs.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")
ORIGIN: contextvars.ContextVar[Any] = contextvars.ContextVar("origin", default=None)
FEW_PRODUCTS = 2000  # below which BLAS is not worth arranging them for


def quietly(function: Any, arguments: Any) -> Any:
    return QUIET.copy().run(function, *arguments)


def unbroadcast(g: Any, shape: Any) -> Any:
    """Sum `g` over the axes along which an array of this shape was broadcast."""
    if getattr(g, "shape", ()) == shape:
        return g
    if not shape:
        return g.sum()
    extra = np.ndim(g) - len(shape)
    stretched = (extra + i for i, n in enumerate(shape) if n == 1 and extra + i >= 0)
    return np.reshape(np.sum(g, axis=(*range(extra), *stretched)), shape)


def spread(x: Any, shape: Any) -> Any:
    """`x` broadcast to this shape, to be read only."""
    if getattr(x, "shape", ()) == shape:
        return x
    if np.ndim(x) > len(shape):
        x = np.reshape(x, np.shape(x)[np.ndim(x) - len(shape) :])
    return np.broadcast_to(x, shape)


def fitted(x: Any, shape: Any) -> Any:
    """`x` summed along the axes where `shape` has length one, and repeated where `x` has."""
    if x.shape == shape:
        return x
    ones = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return np.broadcast_to(x.sum(ones, keepdims=True), shape).copy()


def bins_of(values: Any, edges: Any) -> Any:
    """The bin of each value. Those outside the edges get one more bin, after the last."""

    def searched(x: Any) -> Any:
        found = np.where(x == edges[-1], last, np.searchsorted(edges, x, "right") - 1)
        return np.where(found < 0, last + 1, found)

    last = len(edges) - 2
    if not isinstance(values, np.ndarray) or values.size < 1000 or last < 0:
        return searched(values)
    with np.errstate(all="ignore"):  # the guess is right if the edges are evenly spaced
        guess = (values - float(edges[0])) * np.divide(last + 1, float(edges[-1]) - float(edges[0]))
        found = guess.astype(np.intp).clip(0, last)
    is_wrong = ~((edges[found] <= values) & (values < edges[1:][found]))
    found[is_wrong] = searched(values[is_wrong])
    return found


def copied(x: Any) -> Any:
    """A copy of what may be an array, a scalar or a tuple of them."""
    if isinstance(x, tuple):
        return tuple(map(copied, x))
    return x.copy() if isinstance(x, np.ndarray | list) else x


def from_lists(rows: Any, shape: Any) -> Any:
    return np.array(rows, float).reshape(shape)


def in_numpy(operation: Any, a: Any, b: Any) -> Any:
    """On NumPy scalars, which give an infinity or a NaN where Python's floats raise."""
    return operation(np.float64(a), b)


def mean_of(x: Any) -> Any:
    """The same number as `np.mean(x)`, which takes microseconds to get started."""
    return x.sum() / x.size if x.size else np.mean(x)


def block_length(x: Any, elements: int) -> int:
    """How many rows hold about that many elements. All of them, if `x` is stored by columns."""
    by_rows = abs(x.strides[0]) >= abs(x.strides[-1])
    return max(1, elements * len(x) // max(x.size, 1) if by_rows else len(x))


def sum_of_rows(matrix: Any) -> Any:
    return np.ones(len(matrix), matrix.dtype) @ matrix


def sum_of_outers(pairs: Any) -> Any:
    """The sum of the outer products of pairs of vectors, as one matrix product."""
    return np.array([a for a, _ in pairs]).T @ np.array([b for _, b in pairs]) if pairs else 0.0


def shape_of_product(a: Any, b: Any) -> Any:
    return np.broadcast(a, b).shape


def sum_of_product(a: Any, b: Any, axes: Any) -> Any:
    """`np.sum(a * b, axes)`, as one product of matrices if it is one."""
    shape = shape_of_product(a, b)
    a, b = a[(None,) * (len(shape) - a.ndim)], b[(None,) * (len(shape) - b.ndim)]
    rows = [at for at in range(len(shape)) if at not in axes and b.shape[at] == 1]
    columns = [at for at in range(len(shape)) if at not in axes and b.shape[at] != 1]
    size, inner = math.prod(shape), math.prod([shape[at] for at in axes])
    if size < FEW_PRODUCTS or a.size * b.size != size * inner:
        return (a * b).sum(axes)
    # The result lies in memory as NumPy's would, since that decides whether a reshape is a view.
    steps = [[step for step, n in zip(x.strides, x.shape, strict=True) if n > 1] for x in (a, b)]
    by_rows = all(found == sorted(found, reverse=True) and found[-1:] > [0] for found in steps)
    if not by_rows or any(a.shape[at] != b.shape[at] for at in axes):
        return (a * b).sum(axes)
    left = a.transpose(*columns, *rows, *axes).reshape(-1, inner)
    product = left @ b.transpose(*rows, *axes, *columns).reshape(inner, -1)
    kept = rows + columns
    product = product.reshape([shape[at] for at in kept])
    return np.asarray(product.transpose([kept.index(at) for at in sorted(kept)]), order="C")


def unbroadcast_product(a: Any, b: Any, whole: Any, shape: Any) -> Any:
    """`unbroadcast(a * b, shape)`, with the product first spread to a `whole` shape if given."""
    own = shape_of_product(a, b)
    if whole not in (None, own):
        return unbroadcast(spread(a * b, whole), shape).copy()
    padded = (1,) * (len(own) - len(shape)) + shape
    axes = tuple(at for at, n in enumerate(own) if padded[at] == 1 != n)
    return sum_of_product(a, b, axes).reshape(shape)


def add_at(array: Any, index: Any, values: Any) -> None:
    """`np.add.at`, which is many times as quick on flat arrays as on others."""
    if np.size(values) < 100 + array.size // 32 or not array.flags.c_contiguous:
        np.add.at(array, index, values)
        return
    places = np.arange(array.size).reshape(array.shape)[index]
    np.add.at(array.reshape(-1), places.ravel(), np.broadcast_to(values, places.shape).ravel())


def add_to_windows(grid: Any, x: Any, *corners: Any) -> None:
    """Add `x` to each part of `grid` that has its shape and starts at one of these corners."""
    if not grid.flags.c_contiguous or 2 * x.size <= grid.size or grid.shape[-1] > 4000:
        for corner in corners:
            grid[tuple(slice(at, at + n) for at, n in zip(corner, x.shape, strict=True))] += x
        return
    # NumPy is slow on the short rows of a window, and quick on a shift of the flattened grid.
    padded = np.zeros(grid.shape, x.dtype)
    padded[tuple(map(slice, x.shape))] = x
    flat, terms = grid.reshape(-1), padded.reshape(-1)
    for corner in corners:
        shift = sum(map(operator.mul, corner, grid.strides)) // grid.itemsize
        flat[shift:] += terms[: len(flat) - shift]


def last_writes(shape: Any, index: Any) -> Any:
    """Which of the values in `a[index] = values` stay, when the index repeats an element."""
    writer = np.empty(shape, int)
    places = writer[index]
    order = np.arange(places.size).reshape(places.shape)
    writer[index] = order
    return writer[index] == order


def zeros_like_items(items: Any) -> Any:
    return [
        type(x * 0.0)()
        if isinstance(x, (float, int))
        else np.zeros(np.shape(x), np.result_type(x, 0.0))[()]
        for x in items
    ]


def add_items(a: Any, b: Any) -> Any:
    return [x + y for x, y in zip(a, b, strict=True)]


def with_fields(template: Any, /, **fields: Any) -> Any:
    """An instance of the same class with these fields, made without running `__init__`."""
    result = copy.copy(template)
    for name, value in fields.items():
        object.__setattr__(result, name, value)
    return result


def finite(*values: Any) -> bool:
    for x in values:
        if isinstance(x, np.ndarray):
            # A sum is the quickest test. It can overflow, so a failure is checked.
            total = sum(x.tolist()) if x.ndim == 1 and len(x) < 32 else np.vdot(x, x)
            if not (cmath.isfinite(total) or np.isfinite(x).all()):
                return False
        elif not (finite(*x) if isinstance(x, list) else x is None or cmath.isfinite(x)):
            return False
    return True


# These run with NumPy's warnings off, as all derivative code does.


def times(a: Any, b: Any) -> Any:
    """`a * b`, where zero wins over an infinity or a NaN."""
    product = a * b
    if isinstance(product, float):
        return product if product - product == 0 else 0.0 if a == 0 or b == 0 else noted(product)
    return product if finite(product) else noted(np.where((a == 0) | (b == 0), 0, product)[()])


def over(a: Any, b: Any) -> Any:
    """`a / b`, where zero wins over an infinity or a NaN."""
    try:
        quotient = a / b
    except ZeroDivisionError:
        quotient = np.divide(a, b).item()
    if quotient - quotient == 0 if isinstance(quotient, float) else finite(quotient):
        return quotient
    return noted(np.where((a == 0) | np.isinf(b), 0, quotient)[()])


def power(a: Any, b: Any) -> Any:
    """`a ** b`, which gives an infinity or a NaN where Python would raise or go complex."""
    try:
        result = a**b
    except ArithmeticError:
        return np.power(1.0 * a, b).item()
    return cmath.nan if type(result) is complex and not np.iscomplexobj(a + b) else result


def contract(a: Any, b: Any) -> Any:
    """`a @ b`, where zero wins in every term."""
    result = a @ b
    if finite(result):
        return result
    bad_a, bad_b = ~np.isfinite(a), ~np.isfinite(b)
    spoilt = (bad_a @ (b != 0)) | ((a != 0) @ bad_b)
    clean = np.where(bad_a, 0, a) @ np.where(bad_b, 0, b)
    return noted(np.where(spoilt, result, clean)[()])


def multilinear(product: Any, *factors: Any) -> Any:
    """`product(*factors)`, which is a sum of products, where zero wins in every term."""
    result = product(*factors)
    return result if finite(result) else noted(where_zero_wins(result, product, factors)[()])


def where_zero_wins(result: Any, product: Any, factors: Any) -> Any:
    """The result, without the terms in which a zero meets an infinity or a NaN."""
    bad, live = [~np.isfinite(x) for x in factors], [1.0 * (x != 0) for x in factors]
    met = sum(abs(product(*live[:at], 1.0 * x, *live[at + 1 :])) for at, x in enumerate(bad))
    clean = product(*(np.where(x, 0, factor) for x, factor in zip(bad, factors, strict=True)))
    return np.where(met > 1e-9, result, clean)


def noted(x: Any) -> Any:
    """Remember the first line of generated source whose product is not finite."""
    if ORIGIN.get() is None and not finite(x):
        ORIGIN.set((sys._getframe(2).f_code.co_filename, sys._getframe(2).f_lineno))
    return x


def warn_unless_finite(value: Any, *derivatives: Any) -> None:
    """Warn of a derivative that is not finite while the value is, and name the line to blame."""
    filename, line = ORIGIN.get() or ("", 0)
    ORIGIN.set(None)
    if finite(value) and not finite(*derivatives):
        above = (text.strip() for text in reversed(linecache.getlines(filename)[:line]))
        place = next((f"; it began at {text[2:]}" for text in above if text[:2] == "# "), "")
        warnings.warn(f"the derivative is not finite{place}", RuntimeWarning, stacklevel=2)


def wrapped(n: int) -> int:
    """An int as a signed machine word, which is what Numba keeps of it."""
    return (n + 2**63) % 2**64 - 2**63
