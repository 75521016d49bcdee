"""What pandas does without computing a float, and its ways of calling the user's functions."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import Expanding, ExponentialMovingWindow, Rolling

from adcompiler import table
from adcompiler.rules.pandas.columns import TABLES, handle, holds_active, members
from adcompiler.rules.pandas.groups import GROUPED
from adcompiler.rules.pandas.moving import moved
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

_LOOKING = """
    __bool__ __contains__ __eq__ __ge__ __gt__ __le__ __len__ __lt__ __ne__ __repr__ __floordiv__
    __rfloordiv__ all any argmax argmin argsort at axes between count dtype dtypes duplicated empty
    eq equals first_valid_index ge gt hasnans iat idxmax idxmin iloc info is_monotonic_decreasing
    is_monotonic_increasing is_unique isin isna isnull keys last_valid_index le loc lt name ndim ne
    notna notnull nunique rank searchsorted shape size to_string
"""
_TESTS = " ".join(name for name in dir(pd.api.types) if name.startswith("is_"))

table.native(
    *members(TABLES, _LOOKING),
    *members(pd.DataFrame, "__iter__ items"),
    *members(pd.Series, "round __round__"),
    *members(pd, "isna notna"),
    *members(pd.api.types, f"{_TESTS} infer_dtype"),
    *members(GROUPED, "__getitem__ __getattr__ __len__ count cumcount ngroup ngroups size"),
    *members((Rolling, Expanding, ExponentialMovingWindow), "__getitem__ __getattr__ count"),
)


# An active number never becomes a label. The last class links arrays that share their memory.
table.INERT += [pd.Index, pd.Flags, *members(getattr(pd._libs, "internals", pd), "BlockValuesRefs")]


def labelled(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    raise refusal("an active number is made a label of pandas", "Keep it in a column instead.")


def binned(f: Any, x: Any, bins: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Which bin a number is in is a step, but edges that are computed from the numbers are not."""
    has_fixed_edges = f is pd.cut and np.ndim(bins) and not holds_active(bins)
    shows_edges = args or kwargs.get("retbins") or kwargs.get("labels") is None
    return f(x, bins, *args, **kwargs) if has_fixed_edges or not shows_edges else NotImplemented


handle(pd.Index, "__new__ _simple_new", labelled)
handle(pd, "cut qcut", binned)


def cached(descriptor: Any, owner: Any, cls: type) -> Any:
    """pandas' cached property is compiled code that calls Python. Other packages borrow it."""
    if not hasattr(owner, "_cache"):
        owner._cache = {}
    if descriptor.name not in owner._cache:
        owner._cache[descriptor.name] = call(descriptor.fget, owner)
    return owner._cache[descriptor.name]


table.stand_ins({pd.util.cache_readonly.__get__: cached})


def _replayed(f: Any, data: Any, results: list[Any], **options: Any) -> Any:
    """Let pandas join results that are already at hand."""

    def apply(results: list[Any]) -> Any:
        waiting = iter(results)
        return f(data, lambda _: next(waiting), **options)

    return moved(apply, results)


def mapped(f: Any, series: Any, func: Any, args: Any = ()) -> Any:
    if isinstance(func, str):
        return call(getattr(series, func), *args)
    if not callable(func):
        return NotImplemented if holds_active(series) else moved(f, series, func)
    if isinstance(func, np.ufunc):
        return call(func, series)
    return _replayed(f, series, [call(func, x, *args) for x in call(list, series)])


def applied(f: Any, frame: Any, func: Any, axis: Any = 0, *, args: Any = ()) -> Any:
    if isinstance(func, str):
        return call(getattr(frame, func), *args, axis=axis)
    if not callable(func):
        return NotImplemented
    if isinstance(func, np.ufunc):
        return call(func, frame)
    parts = call(frame.iterrows) if axis in (1, "columns") else frame.items()
    return _replayed(f, frame, [call(func, part, *args) for _, part in parts], axis=axis)


handle(pd.Series, "map apply", mapped)
handle(pd.DataFrame, "apply", applied)
