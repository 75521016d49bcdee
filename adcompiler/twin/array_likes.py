"""Turning objects into plain arrays and numbers as NumPy does, with their Python kept in sight."""

from __future__ import annotations

import collections.abc
import types
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler.python.protocols import BUILT_IN, acts_as_array
from adcompiler.runtime.levels import Level
from adcompiler.trees.subclasses import plain_view, undressed


def defines(value: Any, name: str) -> bool:
    """Whether its class has this method, written in Python."""
    return isinstance(getattr(type(value), name, None), types.FunctionType)


def is_boxed(value: Any) -> bool:
    """Whether it is an array of objects."""
    return isinstance(value, ndarray) and value.dtype == object


def _is_own_sequence(value: Any) -> bool:
    return defines(value, "__getitem__") and isinstance(value, collections.abc.Sequence)


def is_unusual(value: Any) -> bool:
    """Whether NumPy would ask Python code for its numbers, or for those of an item."""
    cls = type(value)
    if cls is ndarray:
        return bool(value.dtype == object)
    if cls is list or cls is tuple:
        return any(map(is_unusual, value))
    if cls in BUILT_IN:
        return False
    return acts_as_array(cls) or _is_own_sequence(value) or is_number_like(value)


def is_number_like(value: Any) -> bool:
    return defines(value, "__float__") or defines(value, "__complex__")


def converted(level: Level, value: Any, dtype: Any = None, keep: bool = False) -> Any:
    """Plain arrays and numbers, nested as the value is. With `keep`, subclasses stay as they are.

    An object stands for a number only where a dtype says so.
    """
    if type(value) in (list, tuple):
        if not is_unusual(value):
            return value
        return type(value)([converted(level, item, dtype, keep) for item in value])
    is_numeric = dtype is not None and np.dtype(dtype).kind in "fc"
    if isinstance(value, ndarray):
        if is_numeric and is_boxed(value):
            return _unboxed(level, plain_view(value), np.dtype(dtype))
        return value if keep else undressed(value)
    if defines(value, "__array__"):
        given = () if dtype is None else (np.dtype(dtype),)
        return converted(level, level.call(value.__array__, *given), dtype, keep)
    if _is_own_sequence(value):
        return converted(level, level.call(list, value), dtype, keep)
    if is_numeric and is_number_like(value):
        return _number(level, value, np.dtype(dtype))
    return value


def _number(level: Level, value: Any, dtype: np.dtype[Any]) -> Any:
    is_complex = dtype.kind == "c" and not (
        is_number_like(value) and not defines(value, "__complex__")
    )
    return np.nan if value is None else level.call(complex if is_complex else float, value)


def _unboxed(level: Level, array: ndarray, dtype: np.dtype[Any]) -> Any:
    numbers = [_number(level, item, dtype) for item in array.flat]
    return level.call(
        np.array, level.call(np.reshape, level.call(np.array, numbers), array.shape), dtype
    )
