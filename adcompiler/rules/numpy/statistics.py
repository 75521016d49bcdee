"""Variances, weighted averages and covariances."""

from typing import Any

import numpy as np

from adcompiler.rules.numpy.arithmetic import bounded
from adcompiler.rules.shared.axes import count, masked, summed, with_axes
from adcompiler.rules.shared.matrices import beside, conjugated
from adcompiler.support import unbroadcast
from adcompiler.table import METHODS, general, restate


# fmt: off
def variance_vjp(
    g: Any, y: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0,
    keepdims: bool = False, *, where: Any = None, mean: Any = None, correction: Any = None,
) -> Any:
    freedom = count(a, axis, keepdims, where) - (ddof if correction is None else correction)
    return with_axes(2 * g / freedom, axis, keepdims) * deviations(a, axis, where, mean)


def variance_jvp(
    t: Any, y: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0,
    keepdims: bool = False, *, where: Any = None, mean: Any = None, correction: Any = None,
) -> Any:
    freedom = count(a, axis, keepdims, where) - (ddof if correction is None else correction)
    terms = t * conjugated(deviations(a, axis, where, mean))
    return 2 * summed(np.real(terms) if np.iscomplexobj(terms) else terms, axis, keepdims) / freedom


def deviation_vjp(
    g: Any, y: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0,
    keepdims: bool = False, *, where: Any = None, mean: Any = None, correction: Any = None,
) -> Any:
    ddof = ddof if correction is None else correction
    return variance_vjp(
        0.5 * g / y, y, a, axis, ddof=ddof, keepdims=keepdims, where=where, mean=mean
    )


def at_no_spread(
    y: Any, a: Any, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0,
    keepdims: bool = False, *, where: Any = None, mean: Any = None, correction: Any = None,
) -> Any:
    return [(deviations(a, axis, where, mean), with_axes(y == 0, axis, keepdims))]
# fmt: on


def deviation_jvp(t: Any, y: Any, *args: Any, **options: Any) -> Any:
    return 0.5 * variance_jvp(t, y, *args, **options) / y


def deviations(a: Any, axis: Any, where: Any, mean: Any) -> Any:
    if mean is not None:
        return masked(a - mean, where)
    if where is not None:
        return masked(a - np.mean(a, axis=axis, keepdims=True, where=where), where)
    return a - (np.mean(a) if axis is None else np.mean(a, axis=axis, keepdims=True))


def with_given_mean(vjp: Any, jvp: Any) -> Any:
    """The partials of a function of `a - mean`, from those for `a`."""

    def mean_vjp(*args: Any, **options: Any) -> Any:
        return -unbroadcast(vjp(*args, **options), np.shape(options["mean"]))

    def mean_jvp(t: Any, *args: Any, **options: Any) -> Any:
        return -jvp(t, *args, **options)

    return {"a": (vjp, jvp), "mean": (mean_vjp, mean_jvp)}


general(np.var, with_given_mean(variance_vjp, variance_jvp), holomorphic=False, shape="reduced")
general(
    np.std,
    with_given_mean(deviation_vjp, deviation_jvp),
    holomorphic=False,
    shape="reduced",
    kinks=at_no_spread,
    square=lambda *args, **options: np.var(*args, **options),
)
METHODS.update(var=np.var, std=np.std)


@restate(np.average)
def average(
    a: Any,
    axis: Any = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    a = np.asarray(a)
    if weights is None:
        mean, total = np.mean(a, axis=axis, keepdims=keepdims), count(a, axis)
    else:
        weights = aligned(np.asarray(beside(weights, a)), a, axis)
        total = summed(weights, axis, keepdims)
        if np.any(total == 0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        mean = summed(a * weights, axis, keepdims) / total
    return (mean, total * np.ones_like(mean)[()]) if returned else mean


def aligned(weights: Any, a: Any, axis: Any) -> Any:
    """Weights for the given axes alone, in a shape that broadcasts against `a`."""
    if weights.ndim == a.ndim:
        if weights.shape != a.shape:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = [one % a.ndim for one in (axis if isinstance(axis, tuple) else (axis,))]
    if weights.shape != tuple(a.shape[one] for one in axes):
        raise ValueError(
            "Shape of weights must be consistent with shape of a along specified axis."
        )
    if len(axes) > 1:
        order = tuple(axes.index(at) for at in range(a.ndim) if at in axes)
        weights = np.transpose(weights, order)
    return weights[tuple(slice(None) if at in axes else None for at in range(a.ndim))]


def as_rows(m: Any, rowvar: bool, dtype: Any) -> Any:
    """One variable to a row."""
    m = np.asarray(m, dtype)
    if m.ndim > 2:
        raise ValueError("m has more than 2 dimensions")
    return np.reshape(m, (1, -1)) if m.ndim < 2 else m if rowvar else m.T


@restate(np.cov)
def covariance(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    m, y = np.asarray(m), None if y is None else np.asarray(y)
    if dtype is None:
        dtype = np.result_type(m, m if y is None else y, np.float64)
    rows = as_rows(m, rowvar, dtype)
    if y is not None:
        rows = np.concatenate([rows, as_rows(y, rowvar, dtype)])
    lost = (0 if bias else 1) if ddof is None else ddof
    if fweights is None and aweights is None:
        rows = rows - np.mean(rows, axis=1, keepdims=True)
        c = rows @ conjugated(rows).T * (1 / np.maximum(rows.shape[1] - lost, 0.0))
    else:
        importance = 1.0 if aweights is None else np.asarray(aweights, float)
        weights = importance if fweights is None else np.asarray(fweights, float) * importance
        if np.any(weights < 0):
            raise ValueError("weights cannot be negative")
        total = np.sum(weights)
        rows = rows - np.sum(rows * weights, axis=1, keepdims=True) / total
        freedom = total - lost * np.sum(weights * importance) / total
        c = rows @ conjugated(rows * weights).T * (1 / np.maximum(freedom, 0.0))
    c = np.asarray(c, dtype)
    if y is None and (m.ndim < 2 or len(c) == 1):
        return np.reshape(c, ())
    return c


@restate(np.corrcoef)
def correlation(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c = np.cov(x, y, rowvar, dtype=dtype)
    if c.ndim == 0:
        return c / c
    scale = np.sqrt(np.real(np.diag(c)))
    c = c / scale[:, None] / scale
    return c if np.iscomplexobj(c) else bounded(c, -1, 1)
