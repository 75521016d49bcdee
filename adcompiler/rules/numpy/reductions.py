"""Sums, means, products and extremes along axes."""

from typing import Any

import numpy as np

from adcompiler.rules.numpy.cumulative import products_before
from adcompiler.rules.shared.axes import (
    backwards,
    count,
    flat,
    masked,
    shaped_like,
    summed,
    with_axes,
)
from adcompiler.support import spread
from adcompiler.table import METHODS, general, linear, restate


# fmt: off
def undo_sum(
    g: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None,
    keepdims: bool = False, initial: Any = None, where: Any = None,
) -> Any:
    return spread(masked(with_axes(g, axis, keepdims), where), np.shape(a))


def undo_mean(
    g: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None,
    keepdims: bool = False, where: Any = None,
) -> Any:
    return undo_sum(g / count(a, axis, keepdims, where), a, axis, keepdims=keepdims, where=where)


def product_vjp(
    g: Any, y: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None,
    keepdims: bool = False, initial: Any = 1, where: Any = None,
) -> Any:
    others = product_of_others(masked(a, where, 1.0), axis)
    return masked(with_axes(g * initial, axis, keepdims) * others, where)


def product_jvp(
    t: Any, y: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None,
    keepdims: bool = False, initial: Any = 1, where: Any = None,
) -> Any:
    others = product_of_others(masked(a, where, 1.0), axis)
    return initial * summed(masked(t * others, where), axis, keepdims)


def without_initial(
    y: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None,
    keepdims: bool = False, initial: Any = 1, where: Any = None,
) -> Any:
    return np.prod(masked(a, where, 1.0), axis=axis, keepdims=keepdims)


def extreme_vjp(
    g: Any, y: Any, a: Any, axis: Any = None, out: None = None,
    keepdims: bool = False, initial: Any = None, where: Any = None,
) -> Any:
    tied, ties = winners(y, a, axis, keepdims, initial, where)
    return with_axes(g / ties, axis, keepdims) * tied


def extreme_jvp(
    t: Any, y: Any, a: Any, axis: Any = None, out: None = None,
    keepdims: bool = False, initial: Any = None, where: Any = None,
) -> Any:
    tied, ties = winners(y, a, axis, keepdims, initial, where)
    return summed(t * tied, axis, keepdims) / ties


def at_ties(
    y: Any, a: Any, axis: Any = None, out: None = None,
    keepdims: bool = False, initial: Any = None, where: Any = None,
) -> Any:
    tied, ties = winners(y, a, axis, keepdims, initial, where)
    return [(a, tied & with_axes(ties > 1, axis, keepdims))]


def initial_share(
    y: Any, a: Any, axis: Any = None, out: None = None,
    keepdims: bool = False, initial: Any = None, where: Any = None,
) -> Any:
    return (y == initial) / winners(y, a, axis, keepdims, initial, where)[1]
# fmt: on


def product_of_others(a: Any, axis: Any) -> Any:
    """The product without each element in turn. Nothing is divided, so zeros need no care."""
    if axis is None:
        return shaped_like(product_of_others(flat(a), 0), a)
    if not isinstance(axis, tuple):
        after = backwards(products_before(backwards(a, axis), axis), axis)
        return products_before(a, axis) * after
    if len(axis) == 0:
        return np.ones_like(a)
    rest = np.prod(a, axis=axis[0], keepdims=True)
    return product_of_others(a, axis[0]) * product_of_others(rest, axis[1:])


def winners(y: Any, a: Any, axis: Any, keepdims: bool, initial: Any, where: Any) -> Any:
    """Which elements equal the extreme, and how many values do."""
    tied = a == with_axes(y, axis, keepdims)
    tied = tied if where is None else tied & where
    ties = summed(tied, axis, keepdims)
    return tied, ties if initial is None else ties + (y == initial)


linear(
    np.sum,
    {"a": undo_sum, "initial": lambda g, *args, **options: np.sum(g)},
    jointly=True,
    shape="reduced",
)
linear(np.mean, {"a": undo_mean}, jointly=True, shape="reduced")
general(
    np.prod,
    {
        "a": (product_vjp, product_jvp),
        "initial": (
            lambda g, *args, **options: np.sum(g * without_initial(*args, **options)),
            lambda t, *args, **options: t * without_initial(*args, **options),
        ),
    },
    shape="reduced",
)
general(
    (np.max, np.amax, np.min, np.amin, np.nanmax, np.nanmin),
    {
        "a": (extreme_vjp, extreme_jvp),
        "initial": (
            lambda g, *args, **options: np.sum(g * initial_share(*args, **options)),
            lambda t, *args, **options: t * initial_share(*args, **options),
        ),
    },
    shape="reduced",
    kinks=at_ties,
)


@restate(np.ptp)
def peak_to_peak(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis=axis, keepdims=keepdims) - np.min(a, axis=axis, keepdims=keepdims)


METHODS.update(sum=np.sum, mean=np.mean, prod=np.prod, max=np.max, min=np.min)
