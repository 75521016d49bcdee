"""Reductions that skip NaNs. Those that sort or compare share the rules of the plain ones."""

from typing import Any

import numpy as np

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


def among_numbers(fn: Any) -> Any:
    def skipping(a: Any, *args: Any, where: Any = None, **options: Any) -> Any:
        a = np.asarray(a)
        return fn(
            a, *args, where=~np.isnan(a) if where is None else ~np.isnan(a) & where, **options
        )

    return skipping


restate(np.nanmean)(among_numbers(np.mean))
restate(np.nanvar)(among_numbers(np.var))
restate(np.nanstd)(among_numbers(np.std))
