"""The arrays inside a Series or a DataFrame. They are active like any others, by their memory.

Each rule lets pandas make the result, with its labels, options and errors. The same numbers are
then computed in sight of the levels, and written over those of the result.
"""

import functools
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from adcompiler import table
from adcompiler.python.protocols import find
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import is_active, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.array_likes import is_boxed
from adcompiler.twin.dispatch import call, run_twin

TABLES = (pd.Series, pd.DataFrame)
Handler = Callable[..., Any]  # takes pandas' own function, and then the call's arguments


def members(owners: Any, names: str) -> list[Any]:
    """The functions behind these methods and properties, as far as this release has them."""
    found = []
    for owner in owners if isinstance(owners, tuple) else (owners,):
        for name in names.split():
            is_module = isinstance(owner, types.ModuleType)
            member = getattr(owner, name, None) if is_module else find(owner, name)[1]
            member = getattr(member, "fget", getattr(member, "__func__", member))
            if callable(member) and member not in found:
                found.append(member)
    return found


def handle(owners: Any, names: str, handler: Handler) -> None:
    """A call that the handler does not take, by NotImplemented, is compiled through pandas."""
    signature = inspect.signature(handler)

    def stand_in(f: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not any(map(holds_active, (*args, *kwargs.values()))):
            return f(*args, **kwargs)
        result = NotImplemented
        if not (kwargs or len(args) > 2) or _binds(signature, f, *args, **kwargs):
            result = handler(f, *args, **kwargs)
        if result is not NotImplemented:
            return result
        if isinstance(f, types.FunctionType):
            return run_twin(f, args, kwargs)
        raise unhandled(f)

    for f in members(owners, names):
        table.outside_regions(f)
        table.stand_ins({f: functools.partial(stand_in, f)})


def _binds(signature: inspect.Signature, /, *args: Any, **kwargs: Any) -> bool:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def unhandled(f: Any) -> Exception:
    return refusal(
        f"no derivative is known for this call of pandas' {f.__name__}",
        "Take the numbers out with .to_numpy(), and compute with those.",
    )


def holds_active(value: Any) -> bool:
    """As `reaches_active`, but pandas' machinery, which leads to other objects, is not searched."""
    if not isinstance(value, TABLES):
        return not isinstance(value, pd.Index) and reaches_active(value)
    if type(value) is pd.Series:
        return (column := memory(value)) is not None and reaches_active(column)
    return reaches_active(value)


def memory(series: pd.Series) -> Any:
    """The array itself, if it is of a kind that can hold an active value."""
    is_fit = isinstance(series.dtype, np.dtype) and series.dtype.kind in "fcO"
    return series.to_numpy() if is_fit else None


def each_column(data: Any) -> list[pd.Series]:
    return [data] if isinstance(data, pd.Series) else [column for _, column in data.items()]


def block(frame: pd.DataFrame) -> Any:
    """All of a frame's floats as one array, if that is how it keeps them."""
    if frame.empty or (first := memory(frame.iloc[:, 0])) is None or first.dtype == object:
        return None
    if any(dtype != first.dtype for dtype in frame.dtypes):
        return None
    whole = frame.to_numpy()
    return whole if np.may_share_memory(whole, first) else None


def numbers(data: Any) -> Any:
    """An operand as a plain number or array, in which a missing value is NaN."""
    if isinstance(data, pd.DataFrame):
        if (whole := block(data)) is not None:
            return whole
        columns = [
            call(np.asarray, numbers(column), _inexact(column)) for column in each_column(data)
        ]
        return call(np.stack, columns, 1) if columns else np.zeros(data.shape)
    if isinstance(data, pd.Series | pd.Index):
        if not isinstance(data.dtype, np.dtype):
            return data.to_numpy(float, na_value=np.nan)
        data = data.to_numpy()
    if isinstance(data, list | tuple | range) or is_boxed(data):
        return call(np.asarray, data, float)
    return data


def _inexact(column: pd.Series) -> type:
    return complex if column.dtype.kind == "c" else float


def overwrite(array: Any, values: Any) -> None:
    """Give pandas' numbers the derivatives of these, which are the same but for rounding."""
    target = array.view()
    target.flags.writeable = True
    kept = None if array.dtype == object else array.copy()
    call(operator.setitem, target, ..., values)
    if kept is not None:
        target[...] = kept


def put_columns(data: Any, columns: dict[int, Any]) -> None:
    """Overwrite these columns. Each gets memory of its own, or its neighbours would seem active."""
    found = each_column(data)
    for at, values in columns.items():
        array = memory(found[at])
        if data.ndim == 2 and array.dtype != object and not is_active(array):
            own = pd.Series(array.copy(), data.index, copy=False)
            data.isetitem(at, own)
            array = memory(data.iloc[:, at])
        overwrite(array, values)


def agree(found: Any, values: Any) -> bool:
    """Whether these are pandas' numbers, wherever it has one."""
    if found.shape != np.shape(values):
        return False
    if found.dtype == object:
        found = found.astype(np.result_type(values))
    if found.tobytes() == np.asarray(values).tobytes():
        return True
    known = np.isfinite(found)
    tolerance = np.finfo(found.dtype).eps ** 0.4 * np.max(np.abs(found[known]), initial=0.0)
    return bool(np.all(np.abs(found[known] - values[known]) <= tolerance + 1e-7))


def filled(f: Any, result: Any, values: Any) -> Any:
    """The result that pandas gave for `f`, with the derivatives of the same values."""
    if not is_active(values):
        return result
    if not isinstance(result, (*TABLES, np.ndarray)):
        if result != result:
            return result
        if not agree(np.atleast_1d(result), np.atleast_1d(values)):
            raise unhandled(f)
        return call(type(result), values) if isinstance(result, float | np.inexact) else values
    result = result.copy()  # it may share its memory with an operand
    if isinstance(result, np.ndarray):
        whole = result
    else:
        whole = memory(result) if result.ndim == 1 else block(result)
    if whole is not None and agree(whole, values):
        overwrite(whole, values)
        return result
    if whole is not None or result.ndim == 1 or result.shape != values.shape:
        raise unhandled(f)
    return with_columns(f, result, {at: values[:, at] for at in range(result.shape[1])})


def with_columns(f: Any, result: Any, columns: dict[int, Any]) -> Any:
    """As `filled`, for some of the columns of a new result."""
    found = each_column(result)
    columns = {at: x for at, x in columns.items() if found[at].dtype.kind not in "biu"}
    for at, values in columns.items():
        if (array := memory(found[at])) is None or not agree(array, values):
            raise unhandled(f)
    del found
    put_columns(result, columns)
    return result


def quietly(kernel: Any, *args: Any, **kwargs: Any) -> Any:
    """pandas has already warned of what it sees fit to."""
    assert state.level
    with np.errstate(all="ignore"):
        return call(kernel, *args, **kwargs)
