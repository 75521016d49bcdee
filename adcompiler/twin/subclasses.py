"""What NumPy's compiled code does for subclasses of `ndarray`, with their Python kept in sight.

The numbers are computed on plain views. The result then gets the class that NumPy would give it.
"""

from __future__ import annotations

import functools
import types
import warnings
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import origins
from adcompiler.python.protocols import find
from adcompiler.runtime.levels import Level
from adcompiler.trees.subclasses import bare_view, is_subclassed, plain_view

# Overriding these changes no number that NumPy computes.
_HARMLESS = frozenset(dir(object)) - {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}
_HARMLESS |= {"__array_finalize__", "__array_priority__", "__setstate__", "__module__"}


def is_quiet(cls: type) -> bool:
    """Whether the class only adds to `ndarray`, so that NumPy computes as for a plain array."""
    added = cls.__mro__[: cls.__mro__.index(ndarray)]
    return not any(hasattr(ndarray, name) for c in added for name in vars(c).keys() - _HARMLESS)


def viewed(level: Level, array: Any, cls: type, parent: Any) -> Any:
    """A view of this class, which `__array_finalize__` has set up from the parent."""
    array = array if type(array) is ndarray else level.call(np.asarray, array)
    if cls is ndarray:
        return array[...]
    finalize = find(cls, "__array_finalize__")[1]
    view = bare_view(array, cls)
    if isinstance(finalize, types.FunctionType):
        if origins.is_stock(finalize.__code__.co_filename):  # NumPy's own only set masks and shapes
            finalize(view, parent)
        else:
            level.call(finalize, view, parent)
    return view


def _swapped(value: Any, change: Any) -> Any:
    """The arguments of a call, with each array changed."""
    if isinstance(value, ndarray):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)([_swapped(item, change) for item in value])
    if type(value) is dict:
        return {key: _swapped(item, change) for key, item in value.items()}
    return value


class _Probe(ndarray):
    """Stands in for an instance of a subclass, to show what NumPy would make of that."""

    stands_for: type
    parent: Any
    is_wrapped = False

    def __array_finalize__(self, source: Any) -> None:
        self.parent = getattr(source, "parent", None)

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        result: Any = super().__array_wrap__(array, context, scalar)
        result.is_wrapped = context is None
        return result


@functools.lru_cache(maxsize=256)
def _probe_class(cls: type, priority: float) -> type:
    return type("Probe", (_Probe,), {"stands_for": cls, "__array_priority__": priority})


def _probe(array: Any, copy: bool) -> Any:
    plain = np.array(array, copy=copy)
    if type(array) is ndarray:
        return plain
    probe: Any = plain.view(_probe_class(array.__class__, array.__array_priority__))
    probe.parent = array
    return probe


def on_plain_views(level: Level, f: Any, native: Any, args: Any, kwargs: Any, writes: bool) -> Any:
    """Call `f` on plain views. `native` is NumPy's form of it, which shows the result's class."""
    originals: dict[int, Any] = {}

    def plain(array: Any) -> Any:
        view = plain_view(array) if is_subclassed(array) else array
        originals[id(view)] = array
        return view

    given, options = _swapped((args, kwargs), plain)
    probes, probe_options = _swapped((args, kwargs), functools.partial(_probe, copy=writes))
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        shown = native(*probes, **probe_options)
    return _classed(level, level.call(f, *given, **options), shown, originals)


def _classed(level: Level, result: Any, shown: Any, originals: dict[int, Any]) -> Any:
    if isinstance(shown, _Probe):
        if id(result) in originals:
            return originals[id(result)]
        if shown.is_wrapped:
            return wrapped_by(level, shown.parent, result, None)
        return viewed(level, result, shown.stands_for, shown.parent)
    if isinstance(shown, list | tuple) and any(isinstance(part, _Probe) for part in shown):
        parts = [_classed(level, *pair, originals) for pair in zip(result, shown, strict=True)]
        return parts if isinstance(result, list) else tuple.__new__(type(result), parts)
    return result


def wrapped(level: Level, result: Any, operands: Any, context: Any) -> Any:
    """A ufunc's result, after the `__array_wrap__` of the operand that has the highest priority."""
    leader, highest = None, -np.inf
    for operand in operands:
        if type(operand) is ndarray:
            leader, highest = (None, 0.0) if highest < 0 else (leader, highest)
        elif not isinstance(operand, np.generic) and hasattr(type(operand), "__array_wrap__"):
            priority = getattr(operand, "__array_priority__", 0.0)
            if priority > highest or (leader is None and priority == highest):
                leader, highest = operand, priority
    return result if leader is None else wrapped_by(level, leader, result, context)


def wrapped_by(level: Level, leader: Any, result: Any, context: Any) -> Any:
    wrap = leader.__array_wrap__
    array = result if isinstance(result, ndarray) else level.call(np.asarray, result)
    given = array, context, result is not array
    code = getattr(wrap, "__code__", None)
    if code and code.co_argcount < 4 and "args" not in code.co_varnames:  # as before NumPy 2
        return level.call(wrap, *given[: code.co_argcount - 1])
    return level.call(wrap, *given)
