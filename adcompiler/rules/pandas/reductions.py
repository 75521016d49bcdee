"""Reductions and running totals along an axis. They skip missing values."""

import functools
import warnings
from typing import Any

import numpy as np
import pandas as pd

from adcompiler.rules.pandas.columns import TABLES, filled, handle, numbers, quietly
from adcompiler.rules.pandas.moving import moved
from adcompiler.twin.dispatch import call


def _sem(values: Any, axis: Any, ddof: int) -> Any:
    return np.nanstd(values, axis, ddof=ddof) / np.sqrt(np.sum(values == values, axis))


def _running_max(values: Any, axis: int) -> Any:
    return np.fmax.accumulate(values, axis)


def _running_min(values: Any, axis: int) -> Any:
    return np.fmin.accumulate(values, axis)


# Each takes an array and an axis. The first of a pair is for one that has no missing values.
KERNELS: dict[str, tuple[Any, Any]] = {
    "sum": (np.sum, np.nansum), "mean": (np.mean, np.nanmean), "prod": (np.prod, np.nanprod),
    "min": (np.min, np.nanmin), "max": (np.max, np.nanmax), "median": (np.median, np.nanmedian),
    "var": (np.var, np.nanvar), "std": (np.std, np.nanstd), "sem": (_sem, _sem),
    "cumsum": (np.cumsum, np.nancumsum), "cumprod": (np.cumprod, np.nancumprod),
    "cummax": (_running_max, _running_max), "cummin": (_running_min, _running_min),
    "quantile": (np.quantile, np.nanquantile),
}  # fmt: skip
SPREADS = ("var", "std", "sem")


def along(name: str, values: Any, axis: Any, **options: Any) -> Any:
    options = {"ddof": 1} | options if name in SPREADS else options
    whole, gappy = KERNELS[name]
    if len(values) > 1 and not np.isnan(values).any():
        return quietly(whole, values, axis=axis, **options)
    with warnings.catch_warnings():  # of a slice with too few values, where pandas has NaN
        warnings.simplefilter("ignore", RuntimeWarning)
        return quietly(gappy, values, axis=axis, **options)


def _axis(data: Any, axis: Any) -> int | None:
    return 0 if data.ndim == 1 else {"index": 0, "rows": 0, "columns": 1}.get(axis, axis)


def reduction(name: str, f: Any, data: Any, axis: Any = 0, **options: Any) -> Any:
    result = f(data, axis=axis, **options)
    if options.get("numeric_only") and data.ndim == 2:
        data = call(data.select_dtypes, ["number", "bool"])
    axis = 0 if axis is None and np.ndim(result) else _axis(data, axis)
    kept = {key: x for key, x in options.items() if key == "ddof"}
    return filled(f, result, along(name, numbers(data), axis, **kept))


def quantile(f: Any, data: Any, q: Any = 0.5) -> Any:
    return filled(f, f(data, q), along("quantile", numbers(data), 0, q=numbers(q)))


def difference(f: Any, data: Any, periods: int = 1, axis: Any = 0) -> Any:
    options = {"axis": axis} if data.ndim == 2 else {}
    before = moved(type(data).shift, data, periods, **options)
    values = quietly(np.subtract, numbers(data), numbers(before))
    return filled(f, f(data, periods, **options), values)


def _bridged(places: Any, values: Any) -> Any:
    known = values == values
    return np.where(known, values, np.interp(places, places[known], values[known]))


def interpolate(f: Any, data: Any, method: str = "linear", **options: Any) -> Any:
    is_along_rows = options.keys() <= {"limit", "limit_direction", "limit_area"}
    if not is_along_rows or method not in ("linear", "time", "index", "values"):
        return NotImplemented
    result, values = f(data, method, **options), numbers(data)
    places = np.arange(len(data)) if method == "linear" else data.index.to_numpy()
    places = (places - places[0]).astype(float)
    if np.any(np.diff(places) <= 0):
        return NotImplemented
    if data.ndim == 1:
        return filled(f, result, quietly(_bridged, places, values))
    return filled(f, result, call(np.stack, [quietly(_bridged, places, x) for x in values.T], 1))


def _paired(kernel: Any, a: Any, b: Any) -> Any:
    known = (a == a) & (b == b)
    return kernel(a[known], b[known])[0, 1]


def pairwise(kernel: Any, f: Any, data: Any, other: Any = None) -> Any:
    if data.ndim == 1:
        a, b = call(data.align, other, join="inner")
        return filled(f, f(data, other), quietly(_paired, kernel, numbers(a), numbers(b)))
    if other is not None or np.isnan(values := numbers(data)).any():
        return NotImplemented
    return filled(f, f(data), call(np.atleast_2d, quietly(kernel, values.T)))


for _name in KERNELS.keys() - {"quantile"}:
    handle(TABLES, _name, functools.partial(reduction, _name))
handle(TABLES, "quantile", quantile)
handle(TABLES, "diff", difference)
handle(TABLES, "interpolate", interpolate)
handle((pd.Series, pd.DataFrame), "cov", functools.partial(pairwise, np.cov))
handle((pd.Series, pd.DataFrame), "corr", functools.partial(pairwise, np.corrcoef))
