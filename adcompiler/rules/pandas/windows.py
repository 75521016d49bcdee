"""Rolling, expanding and exponentially weighted windows."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import Expanding, ExponentialMovingWindow, Rolling

from adcompiler.rules.pandas import reductions
from adcompiler.rules.pandas.columns import TABLES, filled, handle, numbers, quietly
from adcompiler.rules.pandas.groups import by_column, holder
from adcompiler.twin.dispatch import call


def _bounds(window: Any) -> tuple[Any, Any]:
    """Where each window starts and ends, as the same window over the rows' positions shows."""
    data = window.obj
    index = data.index if window.on is None else pd.Index(data[window.on])
    places = pd.Series(np.arange(len(data), dtype=float), index)
    if type(window) is Expanding:
        same = places.expanding()
    else:
        how = {name: getattr(window, name) for name in ("center", "closed", "step")}
        is_empty = isinstance(window.window, int) and not window.window
        same = places.rolling(window.window, min_periods=int(not is_empty), **how)
    return same.min().fillna(0).to_numpy(int), same.max().fillna(-1).to_numpy(int) + 1


def _sums(values: Any, starts: Any, ends: Any) -> Any:
    """From runs whose lengths are powers of two. Differences of a running sum would lose digits."""
    runs, lengths = np.where(np.isfinite(values), values, 0.0), ends - starts
    totals, size = np.zeros(len(starts)), 1
    while size <= np.max(lengths, initial=0):
        takes = lengths // size % 2
        totals = totals + np.where(takes > 0, runs[starts * takes], 0.0)
        runs, starts, size = runs[:-size] + runs[size:], starts + size * takes, 2 * size
    return totals


def _means(values: Any, starts: Any, ends: Any) -> Any:
    return _sums(values, starts, ends) / np.maximum(
        _sums(1.0 * np.isfinite(values), starts, ends), 1
    )


def _laid_out(values: Any, places: Any, is_inside: Any) -> Any:
    return np.where(is_inside, values[places], np.nan)


def reduction(name: str, f: Any, window: Any, **options: Any) -> Any:
    if type(window) not in (Rolling, Expanding) or isinstance(window.on, pd.Index):
        return NotImplemented
    result, (starts, ends) = f(window, **options), _bounds(window)

    def compute(values: Any) -> Any:
        if name in ("sum", "mean"):
            return quietly(_sums if name == "sum" else _means, values, starts, ends)
        places = starts[:, None] + np.arange(np.max(ends - starts, initial=1))
        is_inside = places < ends[:, None]
        rows = call(_laid_out, values, places * is_inside, is_inside)
        return reductions.along(name, rows, 1, **{k: x for k, x in options.items() if k == "ddof"})

    return by_column(f, window.obj, result, compute)


def _smoothed(values: Any, alpha: Any, adjust: bool, skips_gaps: bool) -> Any:
    means, mean, weight = np.zeros_like(values), 0.0, 0.0
    for at in range(len(values)):
        is_known = values[at] == values[at]
        if is_known or not skips_gaps:
            weight = weight * (1 - alpha)
        if is_known:
            new = 1.0 if adjust else alpha
            mean = (weight * mean + new * values[at]) / (weight + new)
            weight = weight + new if adjust else 1.0
        means[at] = mean
    return means


def _alpha(com: Any, span: Any, halflife: Any, alpha: Any) -> Any:
    if halflife is not None:
        return -np.expm1(-np.log(2.0) / halflife)
    return 1 / (1 + com) if com is not None else 2 / (span + 1) if span is not None else alpha


def weighted_mean(f: Any, window: Any) -> Any:
    if type(window) is not ExponentialMovingWindow or window.times is not None:
        return NotImplemented
    alpha = call(_alpha, window.com, window.span, window.halflife, window.alpha)
    result = f(window)
    data = (
        window.obj
        if window.obj.ndim == 1
        else call(window.obj.__getitem__, result.name if result.ndim == 1 else list(result.columns))
    )
    values = call(np.asarray, numbers(data), float)
    how = alpha, bool(window.adjust), bool(window.ignore_na)
    if result.ndim == 1:
        return filled(f, result, quietly(_smoothed, values, *how))
    return filled(f, result, call(np.stack, [quietly(_smoothed, x, *how) for x in values.T], 1))


handle(TABLES, "rolling expanding ewm", holder)
for _name in ("sum", "mean", "var", "std", "min", "max", "median"):
    handle((Rolling, Expanding), _name, functools.partial(reduction, _name))
handle(ExponentialMovingWindow, "mean", weighted_mean)
