"""The methods of ufuncs: `outer`, `accumulate`, `reduce`, `reduceat` and `at`."""

import inspect
from typing import Any

import numpy as np

from adcompiler.devices.device_support import device_extremes
from adcompiler.ir import primitives as p
from adcompiler.rules.numpy import (
    arithmetic,  # noqa: F401 - for their partials
    elementary,  # noqa: F401 - for their partials
    floats,  # noqa: F401 - for their partials
)
from adcompiler.rules.numpy.cumulative import delayed, recurrence, undo_recurrence
from adcompiler.rules.numpy.differences import EARLIER, LATER, as_edge
from adcompiler.rules.shared.axes import along, flat, masked, summed, with_axes
from adcompiler.rules.shared.indices import positions
from adcompiler.table import RULES, constant, general, linear, portable, restate

# Those of two operands that have a partial for each.
FOLDS: tuple[Any, ...] = (
    np.add, np.subtract, np.multiply, np.divide, np.power, np.remainder, np.fmod, np.maximum,
    np.minimum, np.fmax, np.fmin, np.logaddexp, np.logaddexp2, np.hypot, np.arctan2,
)  # fmt: skip
EXTREMES: Any = {np.maximum: np.max, np.minimum: np.min, np.fmax: np.nanmax, np.fmin: np.nanmin}
REDUCTIONS: Any = {np.add: np.sum, np.multiply: np.prod, **EXTREMES}
ACCUMULATIONS: Any = {np.add: np.cumsum, np.multiply: np.cumprod}
STEPS = (
    np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal,
    np.logical_and, np.logical_or, np.logical_xor, np.bitwise_and, np.bitwise_or, np.bitwise_xor,
)  # fmt: skip

constant(*(getattr(f, name) for f in STEPS for name in ("outer", "accumulate", "reduce")))
constant(np.floor_divide.outer)  # its other methods pass their first operand through


def outer(ufunc: Any) -> Any:
    def every_pair(a: Any, b: Any, /) -> Any:
        a, b = np.asarray(a), np.asarray(b)
        return ufunc(a[(...,) + (None,) * b.ndim], b)

    return every_pair


def running_shares(y: Any, array: Any, axis: int) -> Any:
    """The slopes of a running extreme, which all the values that have equalled it share evenly."""
    one = np.ones_like(y)
    stays, ties = one * (y == delayed(y, axis, np.nan)), one * (array == y)
    fresh = ties / np.maximum(recurrence(stays, ties, axis), 1)
    return stays * (1 - fresh), fresh


def at_running_ties(y: Any, array: Any, axis: int = 0, dtype: Any = None) -> Any:
    later, before = array[along(axis, LATER)], y[along(axis, EARLIER)]
    is_tied = np.any(later == before, axis=axis, keepdims=True)
    return [(array, is_tied & (array == y))]


def accumulate(ufunc: Any) -> Any:
    """Each result depends on the one before, so their derivatives obey a linear recurrence."""
    partials = tuple(
        (partial, tuple(inspect.signature(partial).parameters))
        for partial in RULES[ufunc].vjps.values()
    )

    def by_partials(y: Any, array: Any, axis: int) -> Any:
        later, one = along(axis, LATER), np.ones_like(y)
        known = {"g": one[later], "a": y[along(axis, EARLIER)], "b": array[later], "y": y[later]}
        return [
            p.set_item(one, later, partial(*[known[name] for name in names]))
            for partial, names in partials
        ]

    slopes = running_shares if ufunc in EXTREMES else by_partials

    def vjp(g: Any, y: Any, array: Any, axis: int = 0, dtype: Any = None) -> Any:
        carried, fresh = slopes(y, array, axis)
        return undo_recurrence(g, carried, axis) * fresh

    def jvp(t: Any, y: Any, array: Any, axis: int = 0, dtype: Any = None) -> Any:
        carried, fresh = slopes(y, array, axis)
        return recurrence(carried, t * fresh, axis)

    return {"array": (vjp, jvp)}


def along_first_axis(fn: Any) -> Any:
    """A function such as `np.sum`, with the default axis of a ufunc's method."""

    def method(array: Any, axis: Any = 0, dtype: Any = None, **options: Any) -> Any:
        return fn(array if dtype is None else np.asarray(array, dtype), axis, **options)

    return method


def reduce(ufunc: Any) -> Any:
    identity, running = ufunc.identity, ufunc.accumulate

    def last(array: Any, axis: Any, *, keepdims: bool = False, initial: Any = identity) -> Any:
        array = np.asarray(array)
        if axis is None or isinstance(axis, tuple):
            axes = tuple(range(array.ndim)) if axis is None else axis
            for at in range(len(axes)):
                array = last(array, axes[at], keepdims=True, initial=initial if at == 0 else None)
            kept = [one not in axes and one - array.ndim not in axes for one in range(array.ndim)]
            return array if keepdims else array[tuple(slice(None) if k else 0 for k in kept)]
        if initial is not None:
            array = np.concatenate([as_edge(initial, array, axis).astype(array.dtype), array], axis)
        return running(array, axis)[along(axis, slice(-1, None) if keepdims else -1)]

    return along_first_axis(last)


def softmax(y: Any, array: Any, axis: Any = 0, *, keepdims: bool = False, where: Any = None) -> Any:
    # Normalised again, since the rounding of `y` grows with the values.
    weights = masked(np.exp(array - with_axes(y, axis, keepdims)), where)
    return weights / summed(weights, axis, True)


def logsumexp_vjp(
    g: Any, y: Any, array: Any, axis: Any = 0, *, keepdims: bool = False, where: Any = None
) -> Any:
    return with_axes(g, axis, keepdims) * softmax(y, array, axis, keepdims=keepdims, where=where)


def logsumexp_jvp(
    t: Any, y: Any, array: Any, axis: Any = 0, *, keepdims: bool = False, where: Any = None
) -> Any:
    return summed(t * softmax(y, array, axis, keepdims=keepdims, where=where), axis, keepdims)


general(np.logaddexp.reduce, {"array": (logsumexp_vjp, logsumexp_jvp)})


@restate(np.logaddexp.reduce)
def logsumexp(array: Any, axis: Any = 0, *, initial: Any = None, **options: Any) -> Any:
    if initial is None:
        return NotImplemented
    return np.logaddexp(initial, np.logaddexp.reduce(array, axis, **options))


def members(length: int, indices: Any) -> Any:
    """Each position that `reduceat` reads, the result that it goes into, and where each starts."""
    starts = (indices if hasattr(indices, "astype") else np.array(indices)).astype(int)
    sizes = np.maximum(np.append(starts[1:], length) - starts, 1)
    ends = np.cumsum(sizes)
    steps = np.arange(int(np.sum(sizes)), like=starts)
    owners, firsts = np.searchsorted(ends, steps, "right"), ends - sizes
    return steps + (starts - firsts)[owners], owners, firsts


def undo_segment_sums(g: Any, array: Any, indices: Any, axis: int = 0, dtype: Any = None) -> Any:
    sources, owners, _ = members(array.shape[axis], indices)
    return p.add_item(np.zeros(array.shape, g.dtype), along(axis, sources), g[along(axis, owners)])


def segment_shares(y: Any, array: Any, indices: Any, axis: int) -> Any:
    sources, owners, firsts = members(array.shape[axis], indices)
    sources, owners = along(axis, sources), along(axis, owners)
    tied = 1.0 * (array[sources] == y[owners])
    return sources, owners, firsts, tied / np.add.reduceat(tied, firsts, axis)[owners]


def segment_extremes_vjp(g: Any, y: Any, array: Any, indices: Any, axis: int = 0) -> Any:
    sources, owners, _, shares = segment_shares(y, array, indices, axis)
    return p.add_item(np.zeros_like(array), sources, g[owners] * shares)


def segment_extremes_jvp(t: Any, y: Any, array: Any, indices: Any, axis: int = 0) -> Any:
    sources, _, firsts, shares = segment_shares(y, array, indices, axis)
    return np.add.reduceat(t[sources] * shares, firsts, axis)


def at_segment_ties(y: Any, array: Any, indices: Any, axis: int = 0) -> Any:
    sources, _, _, shares = segment_shares(y, array, indices, axis)
    return [(array[sources], (shares > 0) & (shares < 1))]


def segments_like(array: Any, indices: Any, axis: int = 0, dtype: Any = None) -> Any:
    return np.cumsum(array, axis, dtype)


constant(members)
portable(members)
linear(np.add.reduceat, {"array": undo_segment_sums}, jointly=True, typed_as=segments_like)
general(
    (np.maximum.reduceat, np.minimum.reduceat),
    {"array": (segment_extremes_vjp, segment_extremes_jvp)},
    typed_as=lambda array, indices, axis=0: array.copy(),
    kinks=at_segment_ties,
)


@restate(np.add.at)
def add_at(a: Any, indices: Any, b: Any, /) -> None:
    a[...] = p.add_item(a, indices, np.asarray(b))


@restate(np.subtract.at)
def subtract_at(a: Any, indices: Any, b: Any, /) -> Any:
    if not np.issubdtype(a.dtype, np.inexact):
        return NotImplemented
    return add_at(a, indices, -1.0 * np.asarray(b))


def rounds(places: Any) -> Any:
    """An order for these places, and bounds that cut it into runs in which none repeats."""
    by_place = np.argsort(places, kind="stable")
    earlier = np.arange(len(places)) - np.searchsorted(places[by_place], places[by_place])
    return by_place[np.argsort(earlier)], np.append(0, np.cumsum(np.bincount(earlier)))


constant(rounds)


def with_extremes(a: Any, places: Any, b: Any, largest: bool) -> Any:
    """The vector `a` after `np.maximum.at` or `np.minimum.at`."""
    if not isinstance(a, np.ndarray):
        return device_extremes(a, places, b, largest)
    result = a.copy()
    (np.maximum if largest else np.minimum).at(result, places, b)
    return result


def ties_at(y: Any, a: Any, places: Any, b: Any) -> Any:
    """How many of the values that meet in each element equal its extreme."""
    return p.add_item(1.0 * (a == y), places, 1.0 * (b == y[places]))


def kept_share(g: Any, y: Any, a: Any, places: Any, b: Any, largest: bool) -> Any:
    return g * (a == y) / ties_at(y, a, places, b)


def brought_vjp(g: Any, y: Any, a: Any, places: Any, b: Any, largest: bool) -> Any:
    return (g / ties_at(y, a, places, b))[places] * (b == y[places])


def brought_jvp(t: Any, y: Any, a: Any, places: Any, b: Any, largest: bool) -> Any:
    return p.add_item(np.zeros_like(y), places, t * (b == y[places])) / ties_at(y, a, places, b)


def at_meetings(y: Any, a: Any, places: Any, b: Any, largest: bool) -> Any:
    """The gaps are to one of the tied values, so that a value that meets itself makes no kink."""
    is_tied, wins = ties_at(y, a, places, b) > 1, b == y[places]
    winner = p.set_item(np.concatenate([a, a[:1]]), np.where(wins, places, len(a)), b)[: len(a)]
    return [(a - winner, is_tied & (a == y)), (b - winner[places], is_tied[places] & wins)]


general(
    with_extremes,
    {"a": (kept_share, kept_share), "b": (brought_vjp, brought_jvp)},
    shape="same",
    typed_as=lambda a, places, b, largest: a.copy(),
    kinks=at_meetings,
)
portable(with_extremes)


def extremes_at(largest: bool) -> Any:
    def update(a: Any, indices: Any, b: Any, /) -> Any:
        if not np.issubdtype(a.dtype, np.inexact):
            return NotImplemented
        places = positions(a)[indices]
        b = np.broadcast_to(np.asarray(b, a.dtype), np.shape(places))
        a[...] = np.reshape(with_extremes(flat(a), flat(places), flat(b), largest), a.shape)
        return None

    return update


def at(ufunc: Any) -> Any:
    def update(a: Any, indices: Any, /, *b: Any) -> Any:
        if not np.issubdtype(a.dtype, np.inexact):
            return NotImplemented
        places = positions(a)[indices]
        operands = [flat(np.broadcast_to(x, np.shape(places))) for x in b]
        places, values = flat(places), flat(a).copy()
        order, bounds = rounds(places)
        for k in range(len(bounds) - 1):
            turn = order[bounds[k] : bounds[k + 1]]
            values[places[turn]] = ufunc(values[places[turn]], *[x[turn] for x in operands])
        a[...] = np.reshape(values, a.shape)
        return None

    return update


for ufunc in (np.float_power, np.copysign, np.heaviside, np.ldexp, *FOLDS):
    restate(ufunc.outer)(outer(ufunc))
for ufunc in (np.negative, np.absolute, np.square, np.sqrt, np.exp, np.log, *FOLDS):
    if ufunc in (np.maximum, np.minimum):
        restate(ufunc.at)(extremes_at(ufunc is np.maximum))
    elif ufunc not in (np.add, np.subtract):
        restate(ufunc.at)(at(ufunc))
for ufunc in FOLDS:
    if ufunc in ACCUMULATIONS:
        restate(ufunc.accumulate)(along_first_axis(ACCUMULATIONS[ufunc]))
    else:
        kinks = at_running_ties if ufunc in EXTREMES else None
        general(ufunc.accumulate, accumulate(ufunc), shape="same", kinks=kinks)
    if ufunc in REDUCTIONS:
        restate(ufunc.reduce)(along_first_axis(REDUCTIONS[ufunc]))
    elif ufunc is not np.logaddexp:
        restate(ufunc.reduce)(reduce(ufunc))
