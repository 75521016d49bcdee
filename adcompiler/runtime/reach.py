"""Whether code could get at a value. Only code that can reach no active one runs natively."""

import gc
import math
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler.frontend import syntax
from adcompiler.frontend.twin import is_twin
from adcompiler.runtime.levels import Level, state

_INERT = frozenset(
    {int, bool, str, bytes, type(None), range, np.ufunc, types.CodeType, types.FrameType}
)
_TOO_MANY = object()
_NUMBERS = (float, complex, np.generic)


def is_active(value: Any) -> bool:
    level = state.level
    while level:
        if level.is_active(value):
            return True
        level = level.outer
    return False


def reaches_active(*roots: Any, budget: float = math.inf) -> bool:
    return reaches(roots, _may_be_active, budget)


def _may_be_active(value: Any) -> bool:
    if type(value) is types.GeneratorType:
        return is_twin(value.gi_code)  # it may yet make active values
    return is_active(value)


def reaches(roots: Iterable[Any], test: Callable[[Any], bool], budget: float = math.inf) -> bool:
    """Whether something that passes the test is reachable. True also if the budget runs out."""
    return any(value is _TOO_MANY or test(value) for value in reachable(roots, budget))


def reachable(roots: Iterable[Any], budget: float = math.inf) -> Iterator[Any]:
    pending = list(roots)
    seen: dict[int, Any] = {}
    while pending:
        value = pending.pop()
        if type(value) not in _INERT and id(value) not in seen:
            yield _TOO_MANY if len(seen) + len(pending) > budget else value
            if not isinstance(value, _NUMBERS):
                seen[id(value)] = value
                pending += _referents(value)


def _referents(value: Any) -> Iterable[Any]:
    if isinstance(value, np.ndarray):
        extra = vars(value).values() if hasattr(value, "__dict__") else ()
        return [*extra, *(value.flat if value.dtype == object else ())]
    if isinstance(value, np.flatiter):
        return [value.base]
    if isinstance(value, types.FunctionType):
        own = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return [*own, *_named_by(value.__code__, value.__globals__)]
    if isinstance(value, type):
        return [] if syntax.is_library_class(value) else [*vars(value).values(), *value.__bases__]
    if isinstance(value, types.ModuleType | Level) or (
        type(value) is dict and "__builtins__" in value
    ):
        return []
    found = gc.get_referents(value)
    if isinstance(value, types.GeneratorType) and value.gi_frame:
        found += _named_by(value.gi_code, value.gi_frame.f_globals)
    return (
        [*found, type(value)]
        if hasattr(value, "__dict__") or hasattr(value, "__slots__")
        else found
    )


def _named_by(code: types.CodeType, namespace: dict[str, Any]) -> list[Any]:
    """The globals that code mentions, and what it mentions of the user's other modules."""
    if syntax.is_library(code.co_filename):
        return []
    names = set(_names(code))
    found = [namespace[name] if name in namespace else sys.modules.get(name) for name in names]
    modules: set[types.ModuleType] = set()
    for value in found:
        if isinstance(value, types.ModuleType) and value not in modules:
            modules.add(value)
            if not syntax.is_library(getattr(value, "__file__", None) or "<frozen >"):
                found += [vars(value).get(name) for name in names]
    return found


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            yield constant  # for getattr
