"""Whether code could get at a value. Only code that can reach no active one runs natively."""

import contextvars
import functools
import gc
import inspect
import math
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from adcompiler import devices, origins, table
from adcompiler.origins import is_twin
from adcompiler.python.protocols import BUILT_IN, NUMBERS
from adcompiler.runtime.levels import Level, state
from adcompiler.trees.validation import behind

_INERT = frozenset({int, bool, str, bytes, type(None), range, types.CodeType, types.FrameType})
_FLAT = _INERT | NUMBERS
# Code that names one of these can make an iterator.
_ITERATORS = frozenset({"enumerate", "zip", "map", "filter", "iter", "reversed"})
# Code that names one of these can read a global, or a module's attribute, without naming that.
_ANY_GLOBAL = frozenset({"globals", "eval", "exec"})
BY_COMPUTED_NAME = _ANY_GLOBAL | {"getattr", "vars", "__dict__", "attrgetter"}
_TOO_MANY = object()
LONG = 32  # items
# By id: long lists that a level has seen to hold only inactive numbers, each with that level and
# its length. Twins forget a list here when they call its methods or set its items.
CLEARED: dict[int, tuple[Sequence[Any], Level, int]] = {}
_NUMBERS = (float, complex, np.generic)


def is_active(value: Any) -> bool:
    level = state.level
    while level:
        if id(value) in level.scalars or (type(value) not in NUMBERS and level.is_active(value)):
            return True
        level = level.outer
    return False


def reaches_active(*roots: Any, budget: float = math.inf) -> bool:
    deeper = []
    for value in roots:
        if (kind := type(value)) in _INERT:
            continue
        if is_active(value):
            return True
        if kind not in NUMBERS and (kind is not np.ndarray or value.dtype.hasobject):
            deeper.append(value)
    return bool(deeper) and reaches(deeper, _may_be_active, budget, _is_plain_data)


def is_idle(level: Level, f: Any, args: Any, kwargs: Any, budget: int, ahead: bool) -> bool:
    """Whether a call is sure to meet no active value; with `ahead`, even in what it leaves behind.

    An object that once led to one is taken to do so still, which at worst costs a twin.
    """
    holders, deeper = level.holders, []
    for value in (*args, *kwargs.values(), f):
        if (kind := type(value)) in _INERT:
            continue
        if id(value) in holders or is_active(value):
            return False
        if kind not in NUMBERS and (kind is not np.ndarray or value.dtype.hasobject):
            deeper.append(value)
    test = _may_meet_active if ahead else _may_be_active
    for value in deeper:
        if reaches((value,), test, budget, _is_plain_data):
            if type(value) not in BUILT_IN:  # whose ids are soon used again
                holders.add(id(value))
            return False
    return True


def _is_plain_data(items: Sequence[Any]) -> bool:
    """Whether they are all inactive numbers or text, without a look at each in Python."""
    if not _FLAT.issuperset(map(type, items)):
        return False
    chain = state.level.chain if state.level else ()
    return all(level.scalars.keys().isdisjoint(map(id, items)) for level in chain)


def captures_active(level: Level, roots: Iterable[Any]) -> bool:
    """For code that is called again and again. Its tables of numbers are searched only once."""

    def is_cleared(items: Sequence[Any]) -> bool:
        if CLEARED.get(id(items), ())[1:] != (level, len(items)):
            if not _is_plain_data(items):
                return False
            CLEARED[id(items)] = items, level, len(items)
            level.cleanups.append(functools.partial(forget, items))
        return True

    return reaches(roots, level.is_active, skip=is_cleared)


def forget(*containers: Any) -> None:
    for container in containers:
        CLEARED.pop(id(container), None)


def _may_meet_active(value: Any) -> bool:
    is_function = type(value) is types.FunctionType
    return _looks_ahead(value.__code__) if is_function else _may_be_active(value)


@functools.lru_cache(maxsize=4096)
def _looks_ahead(code: types.CodeType) -> bool:
    if origins.is_library(code.co_filename):
        return False
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    is_lazy = code.co_flags & inspect.CO_GENERATOR or _ITERATORS.intersection(code.co_names)
    return bool(is_lazy) or any(map(_looks_ahead, inner))


def _may_be_active(value: Any) -> bool:
    if type(value) is types.GeneratorType:
        return is_twin(value.gi_code)  # it may yet make active values
    return is_active(value)


def reaches(
    roots: Iterable[Any],
    test: Callable[[Any], bool],
    budget: float = math.inf,
    skip: Callable[[Sequence[Any]], bool] | None = None,
) -> bool:
    """Whether something that passes the test is reachable. True also if the budget runs out."""
    for value in reachable(roots, budget, skip):  # noqa: SIM110 - it is twice as quick as `any`
        if value is _TOO_MANY or test(value):
            return True
    return False


def reachable(
    roots: Iterable[Any],
    budget: float = math.inf,
    skip: Callable[[Sequence[Any]], bool] | None = None,
) -> Iterator[Any]:
    """`skip` is asked of each long list or tuple, whether its items can be passed over."""
    pending = list(roots)
    seen: dict[int, Any] = {}
    while pending:
        value = pending.pop()
        if type(value) not in _INERT and id(value) not in seen:
            if type(value) in weakref.ProxyTypes:
                pending.append(behind(value))
                continue
            yield _TOO_MANY if len(seen) + len(pending) > budget else value
            if not isinstance(value, _NUMBERS):
                seen[id(value)] = value
                is_long = skip and type(value) in (list, tuple) and len(value) > LONG
                if not (is_long and skip and skip(value)):
                    pending += referents(value)


def referents(value: Any) -> Iterable[Any]:
    if type(value) is list or type(value) is tuple:
        return value
    if isinstance(value, np.ndarray):
        extra = vars(value).values() if hasattr(value, "__dict__") else ()
        return [*extra, *(value.flat if value.dtype == object else ())]
    if devices.is_device(value):
        return []
    if isinstance(value, np.flatiter):
        return [value.base]
    if isinstance(value, np.broadcast):
        return value.iters
    if isinstance(value, weakref.ref):
        return [behind(value)]
    if isinstance(value, contextvars.ContextVar):
        return [value.get(None)]
    if isinstance(value, types.ModuleType):
        return (
            list(vars(value).values())
            if origins.is_users_module(value)
            else _numbers_in(vars(value))
        )
    if isinstance(value, types.FunctionType):
        own = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return [*own, *named_by(value.__code__, value.__globals__)]
    if isinstance(value, type):
        if origins.is_library_class(value):
            return []
        return [*vars(value).values(), *value.__bases__, *type.__subclasses__(value)]
    if isinstance(value, (Level, *table.INERT)):
        return []
    if type(value) is dict and "__builtins__" in value:
        return _numbers_in(value)
    found = gc.get_referents(value)
    if isinstance(value, dict):  # since Python 3.13, an instance's dict may not report its values
        found += dict.values(value)
    if isinstance(value, types.GeneratorType) and value.gi_frame:
        found += named_by(value.gi_code, value.gi_frame.f_globals)
    return (
        [*found, type(value)]
        if hasattr(value, "__dict__") or hasattr(value, "__slots__")
        else found
    )


def _numbers_in(namespace: dict[str, Any]) -> list[Any]:
    """An installed package is too large to search, but its global numbers and arrays are not."""
    filename = namespace.get("__file__") or ""
    if not origins.is_library(filename) or origins.is_stock(filename):
        return []
    return [value for value in namespace.values() if type(value) in (float, np.float64, np.ndarray)]


def named_by(code: types.CodeType, namespace: dict[str, Any]) -> list[Any]:
    """The globals that code mentions, and what it mentions of the user's other modules."""
    if origins.is_library(code.co_filename):
        return [] if origins.is_stock(code.co_filename) else [namespace]
    names = _names(code)
    found = [namespace[name] if name in namespace else sys.modules.get(name) for name in names]
    package = namespace.get("__package__")
    while package:  # for relative imports
        found += [sys.modules.get(f"{package}.{name}") for name in names]
        found.append(sys.modules.get(package))
        package = package.rpartition(".")[0]
    by_any_name = not names.isdisjoint(BY_COMPUTED_NAME)
    if not names.isdisjoint(_ANY_GLOBAL) or {"sys", "modules"} <= names:
        found += namespace.values()
    modules: set[types.ModuleType] = set()
    for value in found:
        if isinstance(value, types.ModuleType) and value not in modules:
            modules.add(value)
            if origins.is_users_module(value, origins.is_stock):
                found += [vars(value).get(name) for name in names]
                found += (
                    vars(value).values() if by_any_name and origins.is_users_module(value) else ()
                )
    return [value for value in found if not isinstance(value, types.ModuleType)]


@functools.lru_cache(maxsize=4096)
def _names(code: types.CodeType) -> frozenset[str]:
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names |= _names(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            names.add(constant)  # for getattr
    return frozenset(names)
