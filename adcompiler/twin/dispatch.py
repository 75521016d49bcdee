"""Calls made by twins. Each runs natively, as a region or as a twin, or else it is refused."""

from __future__ import annotations

import functools
import itertools
import operator
import sys
import types
import weakref
from collections.abc import Iterator
from sys import modules
from typing import Any

import numpy as np

from adcompiler import devices, origins, table
from adcompiler.python import protocols
from adcompiler.python.dataclass_init import initialiser
from adcompiler.python.protocols import BUILT_IN, find
from adcompiler.runtime.by_value import compared
from adcompiler.runtime.levels import Level, state
from adcompiler.runtime.reach import CLEARED, forget, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.sites import MISS
from adcompiler.twin import allow_list, array_methods, device_calls, finalisers, keys
from adcompiler.twin.allow_list import ALLOWED, Allowed
from adcompiler.twin.callbacks import watched
from adcompiler.twin.functions import RUNTIME, call_python, run_twin, site_for
from adcompiler.twin.operations import NUMERIC, Route, call_rule, no_derivative, refuse, route_for

__all__ = ["ON_DEVICE", "RUNNING", "RUNTIME", "call", "iterable", "run_twin", "site_for", "special"]

_C_METHODS = (types.BuiltinFunctionType, types.MethodWrapperType)
_C_DESCRIPTORS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_COMPILED = frozenset({*_C_METHODS, *_C_DESCRIPTORS})
_UNSEEN_ITERABLES = (
    np.flatiter, np.nditer, np.ndenumerate, np.broadcast, memoryview, itertools.accumulate,
)  # fmt: skip
_CACHE = type(functools.cache(iter))
_SEEN_ITERABLES = frozenset(
    {*allow_list.CONTAINERS, *allow_list.DICT_VIEWS, range, str, zip, enumerate}
)
# Instances of these are compared by identity, and hashing one runs no code of the user's.
_NAMED = frozenset({types.BuiltinFunctionType, np.ufunc, type(np.sum), type})


class _Routes(dict[Any, Route]):
    """How each function of the table, and each method of a built-in class, is called."""

    modules_seen = version = -1

    def refresh(self) -> None:
        """A library that has been imported since brings its rules, and so may the user."""
        table.load()
        self.clear()
        self.modules_seen, self.version = len(modules), table.version


_routes = _Routes()


def call(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    level = state.level
    if level is None:
        return f(*args, **kwargs)
    if _routes.modules_seen != len(modules) or _routes.version != table.version:
        _routes.refresh()
    kind = type(f)
    if CLEARED and kind in _COMPILED:
        forget(getattr(f, "__self__", None), *args)
    if kind is weakref.ref:  # hashing it would hash its target
        return f(*args, **kwargs)
    if "cupy" in modules and (result := ON_DEVICE.route(f, args, kwargs)) is not MISS:
        return result
    if table.version and (custom := table.user_rule(f)):
        return custom.apply(level, args, kwargs)
    if kind is types.MethodType:
        f, args = f.__func__, (f.__self__, *args)
        if (kind := type(f)) is not types.FunctionType or (table.version and table.user_rule(f)):
            return call(f, *args, **kwargs)
    if kind is types.FunctionType:
        if f not in table.RULES and f not in ALLOWED:
            return call_python(level, f, args, kwargs)
    elif kind is types.BuiltinFunctionType and type(receiver := f.__self__) in BUILT_IN:
        key = type(receiver), f.__name__
        route = _routes.get(key) or _routes.setdefault(key, _method_route(f))
        return f(*args, **kwargs) if route is _call_natively else route(level, f, args, kwargs)
    elif kind is _CACHE and (cache := level.local_keys.get(id(f))):
        return keys.call_cache(cache, f, args, kwargs)
    elif kind not in _NAMED:
        return (_known_route(f) or _call_object)(level, f, args, kwargs)
    if (found := _routes.get(f)) is None:
        if (found := _known_route(f)) is None:
            return _call_object(level, f, args, kwargs)
        _routes[f] = found
    return found(level, f, args, kwargs)


def special(value: Any, name: str) -> Any:
    """A method of the value's class, if it is written in Python."""
    if type(value) in BUILT_IN:
        return None
    method = getattr(type(value), name, None)
    return method if type(method) is types.FunctionType else None


def _known_route(f: Any) -> Route | None:
    if type(f).__hash__ is None or special(f, "__hash__"):
        return None
    route: Route | None = None
    if stand_in := table.stand_in_for(f):
        route = lambda level, f, args, kwargs: stand_in(*args, **kwargs)  # noqa: E731
    elif allowed := ALLOWED.get(f):
        route = _moving(allowed)
    elif rule := table.lookup(f):
        route = route_for(rule)
    if f in protocols.DELEGATED:
        return functools.partial(_delegate, protocols.DELEGATED[f], route or _call_object)
    return route or (call_python if type(f) is types.FunctionType else None)


def _delegate(name: str, route: Route, level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    if args and type(args[0]) not in BUILT_IN and (method := special(args[0], name)):
        return call(method, *args)
    return route(level, f, args, kwargs)


def _call_object(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    if isinstance(f, functools.partial):
        return call(f.func, *protocols.partial_arguments(f.args, args), **f.keywords | kwargs)
    if type(f) is not type and (method := special(f, "__call__")):
        return call(method, f, *args, **kwargs)
    if isinstance(f, type):
        return _construct(level, f, args, kwargs)
    if isinstance(f, _C_DESCRIPTORS) and args:
        f, args = f.__get__(args[0]), args[1:]
    if isinstance(f, _C_METHODS):
        return _method_route(f)(level, f, args, kwargs)
    stand_in = table.stand_in_for(getattr(type(f), "__call__", None))  # noqa: B004
    if stand_in and stand_in is not call:
        return stand_in(f, *args, **kwargs)
    return _call_opaque(level, f, args, kwargs)


def _method_route(method: Any) -> Route:
    """For a method written in C. The route serves that method of any instance of the class."""
    receiver, name = method.__self__, method.__name__
    unbound = getattr(getattr(method, "__objclass__", type(receiver)), name, None)
    route: Route = _call_opaque

    def on_numbers(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
        if not reaches_active(f.__self__, *args, *kwargs.values()):
            return f(*args, **kwargs)
        if array_methods.applies(name, (f.__self__, *args), kwargs):
            return array_methods.call_method(level, name, f.__self__, args, kwargs)
        return call(table.METHODS[name], f.__self__, *args, **kwargs)

    def on_buffer(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
        if reaches_active(*args[1:], *kwargs.values()):
            return array_methods.from_buffer(level, *args, **kwargs)
        return f(*args, **kwargs)

    def by_class(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
        return call(unbound, f.__self__, *args, **kwargs)

    if isinstance(receiver, NUMERIC) and name in table.METHODS:
        return on_numbers
    if receiver is np.ndarray and name == "__new__":
        return on_buffer
    if table.stand_in_for(unbound) or table.lookup(unbound) or table.user_rule(unbound):
        return by_class
    if allowed := ALLOWED.get(unbound) or allow_list.allowed_method(receiver, name):
        route = route if isinstance(receiver, NUMERIC) else _moving(allowed)
    elif name == "__new__" and issubclass(receiver, allow_list.OWNERS):
        route = _call_natively
    return route


def _call_natively(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    return f(*args, **kwargs)


def _moving(allowed: Allowed) -> Route:
    if allowed == Allowed():
        return _call_natively
    return _look if allowed == Allowed(calls_methods=True) else functools.partial(_move, allowed)


def _look(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    return (
        _move(Allowed(calls_methods=True), level, f, args, kwargs) if kwargs else watched(f, *args)
    )


def _move(allowed: Allowed, level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    routed = list(args)
    if iterates := args[allowed.iterates]:
        routed[allowed.iterates] = map(iterable, iterates)
    if "iterable" in kwargs:
        kwargs = kwargs | {"iterable": iterable(kwargs["iterable"])}
    if allowed.calls is not None and len(args) > allowed.calls and callable(args[allowed.calls]):
        routed[allowed.calls] = functools.partial(call, args[allowed.calls])
    if kwargs and (allowed.calls_methods or allowed.calls) and callable(kwargs.get("key")):
        kwargs = kwargs | {"key": functools.partial(call, kwargs["key"])}
    if not allowed.calls_methods:
        return f(*routed, **kwargs)
    if iterates:
        routed[allowed.iterates] = map(list, routed[allowed.iterates])  # being watched is slow
    if allowed.compares:
        compared(*routed)
    return watched(f, *routed, **kwargs)


def iterable(value: Any) -> Any:
    """Something with the same items, all of which are made in sight of the levels."""
    if type(value) in _SEEN_ITERABLES:
        return value
    if devices.is_array(value) and not special(value, "__iter__"):
        holds_floats = value.dtype.kind in "fcV" and value.ndim
        return _by_index(value, range(len(value))) if holds_floats else value
    if method := special(value, "__iter__"):
        value = call(method, value)
    elif not hasattr(value, "__iter__") and special(value, "__getitem__"):
        return _by_index(value, range(sys.maxsize), IndexError)
    if special(value, "__next__"):
        return _by_next(value)
    unseen = isinstance(value, _UNSEEN_ITERABLES) or (
        type(value) is types.GeneratorType
        and not origins.is_twin(value.gi_code)
        and not origins.is_own(value.gi_code.co_filename)
    )
    is_of_objects = type(value) is np.flatiter and value.base.dtype == object
    if unseen and not is_of_objects and reaches_active(value):
        raise refusal(
            f"active values are drawn from a {type(value).__name__} that cannot be followed"
        )
    return value


def _by_index(value: Any, indices: range, end: Any = ()) -> Iterator[Any]:
    for index in indices:
        try:
            item = call(operator.getitem, value, index)
        except end:
            return
        yield item


def _by_next(iterator: Any) -> Iterator[Any]:
    while (item := call(next, iterator, MISS)) is not MISS:
        yield item


def _call_opaque(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    is_of_a_local_cache = id(getattr(f, "__self__", None)) in level.local_keys
    code = getattr(f, "__wrapped__", f) if type(f) is _CACHE else f  # its results are only moved
    if not is_of_a_local_cache and reaches_active(*args, *kwargs.values(), code):
        cached = hasattr(f, "cache_info")
        reason = "its cache would outlive the call" if cached else ""
        return refuse(no_derivative(f, args, kwargs, reason), f, args, kwargs)
    return f(*args, **kwargs)


def _construct(level: Level, cls: type, args: Any, kwargs: Any) -> Any:
    is_library = origins.is_library_class(cls)
    if is_library and not reaches_active(*args, *kwargs.values()):
        return cls(*args, **kwargs)
    if protocols.is_plain_named_tuple(cls):
        return cls(*args, **kwargs)
    if not origins.is_library_class(cls, origins.is_stock):
        site = site_for(cls, cls.__name__)
        if (result := site.enter(cls, args, kwargs)) is not MISS:
            return result
        finalisers.follow(level, cls)
    maker, new = find(cls, "__new__")
    is_compiled = maker is not object and not isinstance(new, staticmethod)
    if is_compiled and not issubclass(cls, allow_list.OWNERS):
        return _call_opaque(level, cls, args, kwargs)
    return protocols.construct(RUNNING, cls, args, kwargs)


class _Running:
    """Python's data model on live objects, as `protocols` asks for it."""

    call = staticmethod(call)
    class_of = type
    attribute = staticmethod(getattr)
    initialiser = staticmethod(initialiser)

    @staticmethod
    def special(value: Any, name: str) -> Any:
        method = special(value, name)
        is_generated = method and method.__code__.co_filename == "<string>"  # as by `dataclass`
        return types.MethodType(method, value) if method and not is_generated else None

    @staticmethod
    def priority(value: Any) -> Any:
        return getattr(value, "__array_priority__", None)


RUNNING = _Running()
ON_DEVICE = device_calls.Router(call, lambda *given: call_rule(_level(), *given), run_twin)


def _level() -> Level:
    assert state.level
    return state.level
