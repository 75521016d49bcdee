"""`groupby` and `resample`: reductions, running totals and shifts within groups of rows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, Resampler, SeriesGroupBy

from adcompiler.rules.pandas import reductions
from adcompiler.rules.pandas.columns import (
    TABLES,
    filled,
    handle,
    holds_active,
    numbers,
    quietly,
    unhandled,
    with_columns,
)
from adcompiler.rules.pandas.moving import moved
from adcompiler.twin.dispatch import call

GROUPED = (SeriesGroupBy, DataFrameGroupBy, Resampler)
_REDUCING = ("sum", "mean", "var", "std", "sem", "prod", "min", "max", "median", "first", "last")
_SHIFTING = ("shift", "ffill", "bfill")


def holder(f: Any, data: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For what makes an object that holds the data as `obj`, such as `groupby` or `rolling`."""
    result = f(data, *args, **kwargs)
    if result.obj is not data and holds_active(data):  # it has made a copy, perhaps to sort it

        def held(given: Any) -> Any:
            return (result if given is data else f(given, *args, **kwargs)).obj

        held.__name__ = f.__name__
        moved(held, data)
    return result


def group_by(f: Any, data: Any, by: Any = None, *args: Any, **kwargs: Any) -> Any:
    """The keys become labels, which cannot have a derivative."""
    for key in by if isinstance(by, list) else [by]:
        is_column = data.ndim == 2 and pd.api.types.is_hashable(key) and key in data.columns
        if holds_active(data[key] if is_column else key):
            raise unhandled(f)
    return holder(f, data, by, *args, **kwargs)


def owners_of(groups: Any) -> tuple[Any, int]:
    """The number of each row's group, which is -1 if it has none, and how many there are."""
    sizes = groups.size()
    sizes = (sizes if sizes.ndim == 1 else sizes["size"]).to_numpy()
    if isinstance(groups, Resampler):
        return np.repeat(np.arange(len(sizes)), sizes), len(sizes)
    owners = groups.ngroup().fillna(-1).to_numpy(int)
    if not np.array_equal(np.bincount(owners[owners >= 0], minlength=len(sizes)), sizes):
        owners = np.append(np.flatnonzero(sizes), -1)[owners]  # empty groups have no number
    return owners, len(sizes)


def by_column(f: Any, data: Any, result: Any, compute: Callable[[Any], Any]) -> Any:
    """The result, with `compute(numbers)` for each of its columns that comes from an active one."""
    if result.ndim == 1:
        source = data if data.ndim == 1 else data[result.name]
        return filled(f, result, compute(numbers(source))) if holds_active(source) else result
    if data.ndim == 1:  # its keys are columns too
        return with_columns(f, result.copy(), {result.shape[1] - 1: compute(numbers(data))})
    if not (data.columns.is_unique and result.columns.isin(data.columns).any()):
        raise unhandled(f)
    sources = {at: data[name] for at, name in enumerate(result.columns) if name in data.columns}
    columns = {at: compute(numbers(x)) for at, x in sources.items() if holds_active(x)}
    return with_columns(f, result.copy(), columns)


def _sums(values: Any, owners: Any, count: int) -> Any:
    totals = np.zeros(count, values.dtype)
    np.add.at(totals, owners, values)
    return totals


def _means(values: Any, owners: Any, count: int) -> Any:
    return _sums(values, owners, count) / np.maximum(np.bincount(owners, minlength=count), 1)


def _taken(values: Any, places: Any) -> Any:
    return np.where(places >= 0, values[places], np.nan)


def _rows(owners: Any, count: int) -> list[Any]:
    order = np.argsort(owners, kind="stable")
    return np.split(order, np.searchsorted(owners[order], np.arange(count)))[1:]


def reduced(name: str, values: Any, owners: Any, count: int, **options: Any) -> Any:
    known = np.flatnonzero((owners >= 0) & (values == values))
    values, owners = call(np.take, values, known), owners[known]
    if name in ("sum", "mean"):
        return quietly(_sums if name == "sum" else _means, values, owners, count)
    groups = _rows(owners, count)
    if name in ("first", "last"):
        ends = [rows[0 if name == "first" else -1] if len(rows) else -1 for rows in groups]
        return call(_taken, values, np.array(ends))
    parts = [
        reductions.along(name, call(np.take, values, rows), 0, **options) if len(rows) else 1.0
        for rows in groups
    ]
    return call(np.array, parts)


def _passed_on(options: dict[str, Any]) -> dict[str, Any]:
    """The other options choose columns, or make results missing, as pandas' own result shows."""
    return {key: x for key, x in options.items() if key == "ddof"}


def reduction(name: str, f: Any, groups: Any, **options: Any) -> Any:
    result, (owners, count) = f(groups, **options), owners_of(groups)
    return by_column(
        f, groups.obj, result, lambda x: reduced(name, x, owners, count, **_passed_on(options))
    )


def running(name: str, f: Any, groups: Any, **options: Any) -> Any:
    result, (owners, count) = f(groups, **options), owners_of(groups)
    members = [rows for rows in _rows(owners, count) if len(rows)]
    places = np.full(len(owners), -1)
    places[np.concatenate(members)] = np.arange(sum(map(len, members)))

    def compute(values: Any) -> Any:
        parts = [reductions.along(name, call(np.take, values, rows), 0) for rows in members]
        return call(_taken, call(np.concatenate, parts), places)

    return by_column(f, groups.obj, result, compute)


def _shifted(name: str, values: Any, owners: Any, *args: Any, **options: Any) -> Any:
    places = pd.Series(np.where(values == values, np.arange(len(values)), np.nan))
    found = getattr(places.groupby(np.where(owners >= 0, owners, np.nan)), name)(*args, **options)
    return call(_taken, values, found.fillna(-1).to_numpy(int))


def shifting(name: str, f: Any, groups: Any, *args: Any, **options: Any) -> Any:
    fill = options.get("fill_value")
    rest = {key: x for key, x in options.items() if key != "fill_value"}
    if "freq" in options or holds_active(fill) or len(args) > 1:
        return NotImplemented
    result, (owners, _) = f(groups, *args, **options), owners_of(groups)

    def compute(values: Any) -> Any:
        found = _shifted(name, values, owners, *args, **rest)
        return found if fill is None else call(np.where, np.isnan(found), fill, found)

    return by_column(f, groups.obj, result, compute)


def difference(f: Any, groups: Any, periods: int = 1) -> Any:
    result, (owners, _) = f(groups, periods), owners_of(groups)
    return by_column(
        f,
        groups.obj,
        result,
        lambda x: quietly(np.subtract, x, _shifted("shift", x, owners, periods)),
    )


def transform(f: Any, groups: Any, func: Any, **options: Any) -> Any:
    owners, count = owners_of(groups)
    if isinstance(func, str) and func in _REDUCING:
        kept = _passed_on(options)
        return by_column(
            f,
            groups.obj,
            f(groups, func, **options),
            lambda x: call(_taken, reduced(func, x, owners, count, **kept), owners),
        )
    if isinstance(func, str):
        return call(getattr(groups, func), **options)
    if not isinstance(groups, SeriesGroupBy):
        return NotImplemented
    values = np.full(len(owners), np.nan)
    for rows, (_, part) in zip(_members(groups), call(iter, groups), strict=True):
        call(values.__setitem__, rows, numbers(call(func, part, **options)))
    return call(pd.Series, values, groups.obj.index, name=groups.obj.name)


def _members(groups: Any) -> list[Any]:
    return [rows for rows in _rows(*owners_of(groups)) if len(rows)]


def iterated(f: Any, groups: Any) -> Any:
    found = [(key, part) for key, part in f(groups) if len(part)]
    return iter(
        [
            (key, by_column(f, groups.obj, part, lambda x, rows=rows: call(np.take, x, rows)))  # type: ignore[misc]
            for (key, part), rows in zip(found, _members(groups), strict=True)
        ]
    )


def aggregate(f: Any, groups: Any, func: Any = None, **named: Any) -> Any:
    if isinstance(func, str):
        return call(getattr(groups, func), **named)
    if callable(func):
        return (
            applied(f, groups, func, **named)
            if isinstance(groups, SeriesGroupBy)
            else NotImplemented
        )
    data = groups.obj
    if data.ndim == 1:
        wanted = [(data, name) for name in (func or named.values())]
    elif isinstance(func, dict):
        lists = {key: x if isinstance(x, list) else [x] for key, x in func.items()}
        wanted = [(data[key], name) for key, names in lists.items() for name in names]
    elif func is None:
        wanted = [(data[key], name) for key, name in named.values()]
    else:
        return NotImplemented
    is_known = (
        isinstance(x, str) and (x in _REDUCING or x in ("count", "size")) for _, x in wanted
    )
    if not all(is_known):
        return NotImplemented
    result, (owners, count) = f(groups, func, **named), owners_of(groups)
    columns = {
        at: reduced(name, numbers(source), owners, count)
        for at, (source, name) in enumerate(wanted, result.shape[1] - len(wanted))
        if name in _REDUCING and holds_active(source)
    }
    return with_columns(f, result.copy(), columns)


def applied(f: Any, groups: Any, func: Any, *args: Any, **options: Any) -> Any:
    """The function runs once for each group, and pandas then joins its results."""
    if not callable(func) or isinstance(groups, Resampler):
        return NotImplemented
    options.pop("include_groups", None)
    shown: list[Any] = []
    f(groups, lambda part: shown.append(part) or 0.0)  # type: ignore[func-returns-value]
    parts = (
        by_column(f, groups.obj, part, lambda x, rows=rows: call(np.take, x, rows))  # type: ignore[misc]
        for part, rows in zip(shown, _members(groups), strict=True)
    )
    results = []
    for original, part in zip(shown, parts, strict=True):
        object.__setattr__(part, "name", getattr(original, "name", None))
        results.append(call(func, part, *args, **options))

    def apply(results: list[Any]) -> Any:
        waiting = iter(results)
        return f(groups, lambda part: next(waiting))

    return moved(apply, results)


handle(TABLES, "groupby", group_by)
handle(TABLES, "resample", holder)
for _name in _REDUCING:
    handle(GROUPED, _name, functools.partial(reduction, _name))
for _name in ("cumsum", "cumprod", "cummax", "cummin"):
    handle(GROUPED[:2], _name, functools.partial(running, _name))
for _name in _SHIFTING:
    handle(GROUPED[:2], _name, functools.partial(shifting, _name))
handle(GROUPED[:2], "diff", difference)
handle(GROUPED[:2], "transform", transform)
handle(GROUPED[:2], "__iter__", iterated)
handle(GROUPED[:2], "aggregate agg", aggregate)
handle(GROUPED[:2], "apply", applied)
