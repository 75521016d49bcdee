"""What only moves numbers about: selecting, assigning, aligning, joining and reshaping.

Such a call runs twice: as it is, and on copies in which each active number is replaced by a code.
The second result shows where each number of the first has come from.
"""

import inspect
import operator
import types
import warnings
from typing import Any

import numpy as np
import pandas as pd

from adcompiler.rules.pandas.columns import (
    TABLES,
    block,
    each_column,
    handle,
    holds_active,
    memory,
    overwrite,
    put_columns,
    unhandled,
)
from adcompiler.runtime.reach import is_active, reaches_active
from adcompiler.twin.dispatch import call

_SAMPLE = pd.Series([0.0])
INDEXERS = tuple(type(getattr(_SAMPLE, name)) for name in ("loc", "iloc", "at", "iat"))
_FLOATS = (float, complex, np.inexact)


class _Unfollowed(Exception):
    """The two runs differ in more than their codes."""


def _joined(parts: list[Any]) -> Any:
    return np.concatenate([np.ravel(part) for part in parts])


def _gathered(sources: Any, places: Any, is_code: Any, others: Any) -> Any:
    return np.where(is_code, sources[places], others)


class Codes:
    """The active numbers of one call, and their codes. With `ordered`, those sort as they do."""

    def __init__(self, arguments: Any, ordered: bool) -> None:
        parts: list[Any] = []
        _replaced(arguments, lambda x: parts.append(x) or x)  # type: ignore[func-returns-value]
        if not parts:
            raise _Unfollowed
        self.sources = values = call(_joined, parts)
        self.order = np.argsort(values, kind="stable") if ordered else np.arange(len(values))
        self.first = 1_000_003.0
        codes = np.argsort(self.order) if ordered else self.order
        while np.any(codes + self.first == values):  # a number that stays as it is has no code
            self.first += 1
        self.codes = np.where(np.isfinite(values), codes + self.first, values)
        self.used = 0
        self.arguments = _replaced(arguments, self._next)

    def _next(self, part: Any) -> Any:
        start, self.used = self.used, self.used + np.size(part)
        codes = self.codes[start : self.used].reshape(np.shape(part))
        codes = codes if np.iscomplexobj(part) else codes.real
        return codes.copy() if isinstance(part, np.ndarray) else codes.item()

    def places(self, found: Any, coded: Any) -> tuple[Any, Any]:
        """Where each number has come from, and a mask of those that are not constants."""
        if found.shape != coded.shape or coded.dtype.kind not in "fc":
            raise _Unfollowed
        is_code = (found != coded) & (found == found)
        steps = np.where(is_code, coded.real - self.first, 0)
        if not np.all((steps >= 0) & (steps < len(self.order)) & (steps % 1 == 0)):
            raise _Unfollowed
        places = self.order[steps.astype(np.intp)]
        known = self.sources[places] if np.iscomplexobj(found) else self.sources.real[places]
        if np.any(is_code & (known.astype(found.dtype) != found)):
            raise _Unfollowed
        return places, is_code

    def followed(self, found: Any, coded: Any) -> Any:
        """What to write over an array of the result, or None if it is right as it is."""
        if found.dtype == object:
            items = [self.restored(*pair) for pair in zip(found.flat, coded.flat, strict=True)]
            boxed = np.fromiter(items, object, found.size).reshape(found.shape)
            return boxed if reaches_active(boxed) else None
        places, is_code = self.places(found, coded)
        if not (is_code.any() or is_active(found)):
            return None
        sources = self.sources if np.iscomplexobj(found) else self.sources.real
        return call(_gathered, sources, places, is_code, found.copy())

    def restored(self, found: Any, coded: Any, is_changed: bool = False) -> Any:
        """The result with its derivatives. Unless it `is_changed`, what is active is a view."""
        if isinstance(found, TABLES):
            self._restore_table(found, coded, is_changed)
        elif isinstance(found, np.ndarray) and found.dtype.kind in "fcO":
            if not is_active(found) and (values := self.followed(found, coded)) is not None:
                overwrite(found, values)
        elif isinstance(found, _FLOATS):
            if not is_active(found):
                place, is_code = self.places(np.array(found), np.array(coded))
                if is_code:
                    number = call(operator.getitem, self.sources, int(place))
                    return call(
                        type(found), number if np.iscomplexobj(found) else call(np.real, number)
                    )
        elif isinstance(found, list | tuple) and len(found) == len(coded):
            items = [self.restored(*pair) for pair in zip(found, coded, strict=True)]
            return items if isinstance(found, list) else tuple.__new__(type(found), items)
        elif isinstance(found, dict) and [*found] == [*coded]:
            found.update({key: self.restored(x, coded[key]) for key, x in found.items()})
        elif found is not coded and not _are_equal(found, coded):
            raise _Unfollowed
        return found

    def _restore_table(self, found: Any, coded: Any, is_changed: bool) -> None:
        if not all(a.equals(b) for a, b in zip(found.axes, coded.axes, strict=True)):
            raise _Unfollowed
        if found.ndim == 2 and found.shape[1] > 8 and (whole := block(found)) is not None:
            if is_changed or not is_active(whole):
                if (values := self.followed(whole, coded.to_numpy(whole.dtype))) is not None:
                    overwrite(whole, values)
            return
        columns = {}
        for at, (ours, theirs) in enumerate(
            zip(each_column(found), each_column(coded), strict=True)
        ):
            if (array := memory(ours)) is None:
                if not ours.equals(theirs):
                    raise _Unfollowed
            elif is_changed or not is_active(array):
                if (values := self.followed(array, theirs.to_numpy())) is not None:
                    columns[at] = values
        if columns:
            put_columns(found, columns)


def _are_equal(a: Any, b: Any) -> bool:
    return bool(a.equals(b) if hasattr(a, "equals") else np.array_equal(a, b))


def _replaced(value: Any, change: Any) -> Any:
    """The value with each active number and array changed. Tables are always copies."""
    if isinstance(value, INDEXERS):
        return getattr(_replaced(value.obj, change), value.name)
    if isinstance(value, pd.Series):
        if (array := memory(value)) is None or (new := _replaced(array, change)) is array:
            return value.copy(deep=False)
        return pd.Series(new, value.index, new.dtype, value.name, copy=False)
    if isinstance(value, pd.DataFrame):
        return _replaced_frame(value, change)
    if type(value) in (list, tuple):
        return type(value)([_replaced(item, change) for item in value])
    if isinstance(value, dict):
        return {key: _replaced(item, change) for key, item in value.items()}
    if not holds_active(value):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        items = [_replaced(item, change) for item in value.flat]
        return np.fromiter(items, object, value.size).reshape(value.shape)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return tuple.__new__(type(value), _replaced(tuple(value), change))
    if not is_active(value) or isinstance(value, np.ma.MaskedArray):
        raise _Unfollowed
    return change(np.asarray(value) if isinstance(value, np.ndarray) else value)


def _replaced_frame(frame: pd.DataFrame, change: Any) -> pd.DataFrame:
    if (whole := block(frame)) is not None and is_active(whole):
        return pd.DataFrame(change(whole), frame.index, frame.columns, copy=False)
    new = frame.copy(deep=False)
    for at, column in enumerate(each_column(frame)):
        if holds_active(column):
            new.isetitem(at, _replaced(column, change))
    return new


def moved(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _run(f, args, kwargs, is_changed=bool(kwargs.get("inplace")))


def _run(f: Any, args: Any, kwargs: Any, is_changed: bool = False, ordered: bool = False) -> Any:
    """With `is_changed`, the call changes its first argument."""
    if any(map(_is_function, (*args, *kwargs.values()))):  # which must not be called twice
        return NotImplemented
    args = tuple(
        call(list, x) if inspect.isgenerator(x) or type(x) in (zip, map) else x for x in args
    )
    if not any(map(_holds_active, (*args, *kwargs.values()))):
        return f(*args, **kwargs)
    try:
        codes = Codes((args, kwargs), ordered)
        given, options = codes.arguments
        if is_changed:
            given = (_deep_copy(given[0]), *given[1:])
        result = f(*args, **kwargs)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                coded = f(*given, **options)
        except (LookupError, ValueError, TypeError):  # an active number is used as a label
            raise _Unfollowed from None
        if not is_changed:
            return codes.restored(result, coded)
        codes.restored(_table(args[0]), _table(given[0]), is_changed=True)
        return result if result is None or result is args[0] else codes.restored(result, coded)
    except _Unfollowed:
        raise unhandled(f) from None


def _is_function(value: Any) -> bool:
    return isinstance(value, types.FunctionType | types.MethodType)


def _table(value: Any) -> Any:
    return value.obj if isinstance(value, INDEXERS) else value


def _holds_active(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return any(map(_holds_active, value.values() if type(value) is dict else value))
    value = _table(value)
    return (
        any(map(holds_active, each_column(value)))
        if isinstance(value, TABLES)
        else holds_active(value)
    )


def _deep_copy(value: Any) -> Any:
    return getattr(value.obj.copy(), value.name) if isinstance(value, INDEXERS) else value.copy()


def selected(f: Any, data: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A view needs no second run, and so neither does a column."""
    if isinstance(data, pd.DataFrame) and args and type(args[0]) is str and data.columns.is_unique:
        if data.columns.nlevels == 1 and args[0] in data.columns and f.__name__[:5] == "__get":
            return f(data, *args, **kwargs)
    if isinstance(_table(data), pd.Series) and not any(map(callable, args)):
        result = f(data, *args, **kwargs)
        if is_active(memory(result) if isinstance(result, pd.Series) else result):
            return result
    return moved(f, data, *args, **kwargs)


def assigned(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _run(f, args, kwargs, is_changed=True)


def by_size(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _run(f, args, kwargs, bool(kwargs.get("inplace")), ordered=True)


def iterated(f: Any, data: Any, /, *args: Any, **kwargs: Any) -> Any:
    def listed(data: Any) -> list[Any]:
        return list(f(data, *args, **kwargs))

    listed.__name__ = f.__name__
    return iter(moved(listed, data))


def as_type(f: Any, data: Any, dtype: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Whole numbers and text are steps."""
    is_step = not isinstance(dtype, dict) and pd.api.types.pandas_dtype(dtype).kind in "biuU"
    return f(data, dtype, *args, **kwargs) if is_step else moved(f, data, dtype, *args, **kwargs)


def set_attribute(f: Any, data: Any, name: str, value: Any) -> Any:
    if name.startswith("_"):  # pandas is putting an object together
        return NotImplemented
    if name == "name" or (name in ("index", "columns") and not reaches_active(value)):
        return f(data, name, value)
    return assigned(f, data, name, value)


def get_attribute(f: Any, data: Any, name: str) -> Any:
    return NotImplemented if name.startswith("_") else selected(f, data, name)


handle(pd, "Series DataFrame concat merge melt pivot to_numeric", moved)
handle(
    TABLES,
    """
    T add_prefix add_suffix align asfreq at_time backfill between_time bfill combine_first copy
    __copy__ __deepcopy__ drop droplevel dropna explode ffill fillna filter infer_objects item join
    mask melt merge pivot reindex reindex_like rename rename_axis reorder_levels repeat replace
    reset_index select_dtypes set_axis set_index shift sort_index squeeze stack swaplevel take
    to_dict to_frame to_list to_period to_timestamp tolist transpose truncate tz_convert
    tz_localize unstack where xs get _pad_or_backfill
    """,
    moved,
)
handle(TABLES, "__getitem__ __array__ head tail to_numpy values", selected)
handle(INDEXERS, "__getitem__", selected)
handle(TABLES, "__setitem__ __delitem__ insert isetitem pop update", assigned)
handle(INDEXERS, "__setitem__", assigned)
handle(TABLES, "sort_values nlargest nsmallest", by_size)
handle(pd.Series, "__iter__ items", iterated)
handle(pd.DataFrame, "iterrows itertuples", iterated)
handle(TABLES, "astype", as_type)
handle(TABLES, "__setattr__", set_attribute)
handle(TABLES, "__getattr__", get_attribute)
