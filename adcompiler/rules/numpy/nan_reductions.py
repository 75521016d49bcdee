"""Reductions that skip NaNs. Those that sort or compare share the rules of the plain ones."""

from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.rules.shared.axes import count
from adcompiler.rules.shared.matrices import conjugated, real_dtype, real_part
from adcompiler.table import restate


def filled(fn: Any, neutral: int) -> Any:
    def skipping(a: Any, *args: Any, **options: Any) -> Any:
        a = np.asarray(a)
        return fn(np.where(np.isnan(a), neutral, a), *args, **options)

    return skipping


restate(np.nansum)(filled(np.sum, 0))
restate(np.nanprod)(filled(np.prod, 1))
restate(np.nancumsum)(filled(np.cumsum, 0))
restate(np.nancumprod)(filled(np.cumprod, 1))


def mean_on_device(
    a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False
) -> Any:
    return divided(np.nansum(a, axis, dtype, keepdims=keepdims), a, axis, keepdims, 0)


def variance_on_device(
    a: Any, axis: Any = None, dtype: Any = None, out: None = None, ddof: Any = 0,
    keepdims: bool = False,
) -> Any:  # fmt: skip
    gaps = np.where(np.isnan(a), 0, a - mean_on_device(a, axis, dtype, keepdims=True))
    squares = np.sum(real_part(gaps * conjugated(gaps)), axis, dtype, keepdims=keepdims)
    return divided(squares, a, axis, keepdims, ddof)


def divided(total: Any, a: Any, axis: Any, keepdims: bool, ddof: Any) -> Any:
    freedom = count(a, axis, keepdims, ~np.isnan(a)) - ddof
    return total / np.where(freedom > 0, freedom, np.nan).astype(real_dtype(total))


def among_numbers(fn: Any, on_device: Any) -> Any:
    def skipping(a: Any, *args: Any, where: Any = None, **options: Any) -> Any:
        a = np.asarray(a)
        if is_device(a):  # CuPy's reductions take no `where`
            return on_device(a, *args, **options)
        return fn(
            a, *args, where=~np.isnan(a) if where is None else ~np.isnan(a) & where, **options
        )

    return skipping


restate(np.nanmean)(among_numbers(np.mean, mean_on_device))
restate(np.nanvar)(among_numbers(np.var, variance_on_device))
restate(np.nanstd)(
    among_numbers(np.std, lambda *args, **options: np.sqrt(variance_on_device(*args, **options)))
)
