"""Calls made by twins. Each runs natively, as a region or as a twin, or else it is refused."""

from __future__ import annotations

import builtins
import collections
import contextlib
import functools
import inspect
import itertools
import operator
import sys
import types
import weakref
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from adcompiler import devices, origins, table
from adcompiler.caches import Recent
from adcompiler.driver.variants import COMPILING
from adcompiler.errors import DifferentiationError, Unsupported
from adcompiler.frontend.inner_region import lower_call
from adcompiler.frontend.inputs import MOST_SEPARATE_INPUTS
from adcompiler.python import protocols
from adcompiler.python.dataclass_init import initialiser
from adcompiler.python.protocols import find
from adcompiler.runtime.by_value import compared
from adcompiler.runtime.levels import Level, state
from adcompiler.runtime.reach import may_meet_active, reaches_active
from adcompiler.runtime.reports import advise_on_tables, refusal
from adcompiler.runtime.sites import MISS, Operation, Site
from adcompiler.table import Kind
from adcompiler.trees import structure
from adcompiler.twin import allow_list, device_calls, rewrite
from adcompiler.twin.callbacks import watched

NUMERIC = (float, int, complex, np.ndarray, np.generic)
QUICK_LOOK = 64  # objects to look through, in the hope of running the user's code natively
LONG_LOOK = 2000  # the same for a library, whose twin is seldom needed
RUNTIME = types.CellType()  # twins find the module `hooks` here
_LOCALS = types.CellType(builtins.locals)
_CALL = "f, args, kwargs"
_C_METHODS = (types.BuiltinFunctionType, types.MethodWrapperType)
_C_DESCRIPTORS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_UNSEEN_ITERABLES = (
    np.flatiter,
    np.nditer,
    np.ndenumerate,
    np.broadcast,
    memoryview,
    itertools.accumulate,
)
_MANAGER: type[Any] = type(contextlib.contextmanager(iter)(()))
_sites: Recent[Any, Site] = Recent()
_signature = functools.cache(inspect.signature)
_twins: Recent[tuple[int, int], Any] = Recent()


def call(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    level = state.level
    if level is None:
        return f(*args, **kwargs)
    if type(f) is weakref.ref:  # hashing it would hash its target
        return f(*args, **kwargs)
    if "cupy" in sys.modules and (result := ON_DEVICE.route(f, args, kwargs)) is not MISS:
        return result
    if type(f) is types.MethodType and not table.user_rule(f):
        f, args = f.__func__, (f.__self__, *args)
    if custom := table.user_rule(f):
        return custom.apply(level, args, kwargs)
    if type(f).__hash__ is not None and not special(f, "__hash__"):
        if (
            args
            and f in protocols.DELEGATED
            and (method := special(args[0], protocols.DELEGATED[f]))
        ):
            return call(method, *args)
        if handler := table.stand_in_for(f):
            return handler(*args, **kwargs)
        if allowed := allow_list.ALLOWED.get(f):
            return move(allowed, f, args, kwargs)
        if rule := table.lookup(f):
            return _call_rule(level, rule, args, kwargs)
    if type(f) is types.FunctionType:
        return _call_python(level, f, args, kwargs)
    if isinstance(f, functools.partial):
        return call(f.func, *f.args, *args, **f.keywords | kwargs)
    if method := special(f, "__call__"):
        return call(method, f, *args, **kwargs)
    if isinstance(f, type):
        return _construct(level, f, args, kwargs)
    if isinstance(f, _C_DESCRIPTORS) and args:
        return _call_method(f.__get__(args[0]), args[1:], kwargs)
    if isinstance(f, _C_METHODS):
        return _call_method(f, args, kwargs)
    if handler := table.stand_in_for(getattr(type(f), "__call__", None)):  # noqa: B004
        return handler(f, *args, **kwargs)
    return _call_opaque(f, args, kwargs)


def special(value: Any, name: str) -> Any:
    """A method of the value's class, if it is written in Python."""
    method = getattr(type(value), name, None)
    return method if type(method) is types.FunctionType else None


def move(allowed: allow_list.Allowed, f: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    routed = list(args)
    routed[allowed.iterates] = map(iterable, args[allowed.iterates])
    if "iterable" in kwargs:
        kwargs = kwargs | {"iterable": iterable(kwargs["iterable"])}
    if allowed.calls is not None and len(args) > allowed.calls and callable(args[allowed.calls]):
        routed[allowed.calls] = functools.partial(call, args[allowed.calls])
    if (allowed.calls_methods or allowed.calls) and callable(kwargs.get("key")):
        kwargs = kwargs | {"key": functools.partial(call, kwargs["key"])}
    if not allowed.calls_methods:
        return f(*routed, **kwargs)
    routed[allowed.iterates] = map(list, routed[allowed.iterates])  # being watched is slow
    if allowed.compares:
        compared(*routed)
    return watched(f, *routed, **kwargs)


def iterable(value: Any) -> Any:
    """Something with the same items, all of which are made in sight of the levels."""
    if type(value) in allow_list.CONTAINERS:
        return value
    if devices.is_array(value):
        return (
            _by_index(value, range(len(value)))
            if value.dtype.kind in "fcV" and value.ndim
            else value
        )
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
    if unseen and reaches_active(value):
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


def site_for(key: Any, name: str, kind: type[Site] = Site, primitive: bool = False) -> Any:
    if not (site := _sites.get((key, kind, primitive))):
        lower = functools.partial(lower_call, primitive=primitive)
        site = _sites[key, kind, primitive] = kind(name, _CALL, lower)
    return site


def twin_of(f: types.FunctionType) -> Any:
    """The twin's code, and the cells that connect it to the runtime."""
    held = f.__code__, f.__globals__  # so that their ids stay theirs
    if not (entry := _twins.get(key := (id(f.__code__), id(f.__globals__)))):
        with COMPILING:
            made = rewrite.make_twin(f)
            sites = [
                Site(f"{f.__name__}_line_{s.node.lineno}", "variables", s.lower)
                for s in made.stretches
            ]
            cells = {
                origins.RUNTIME: RUNTIME,
                rewrite.SITES: types.CellType(sites),
                rewrite.LOCALS: _LOCALS,
            }
            entry = _twins[key] = made, cells, held
    return entry[:2]


def _call_python(level: Level, f: types.FunctionType, args: Any, kwargs: Any) -> Any:
    code = f.__code__
    generator = code.co_flags & inspect.CO_GENERATOR
    stock = origins.is_stock(code.co_filename)
    if stock and not generator and not reaches_active(f, args, kwargs, budget=LONG_LOOK):
        return _in_sight(f(*args, **kwargs))
    site = site_for(code, code.co_name)
    if (
        site.is_open
        and not generator
        and (result := site.attempt(level, f, args, kwargs)) is not MISS
    ):
        return result
    budget = LONG_LOOK if origins.is_library(code.co_filename) else QUICK_LOOK
    if not stock and not generator and not may_meet_active(f, args, kwargs, budget=budget):
        return _in_sight(f(*args, **kwargs))
    return run_twin(f, args, kwargs)


def _in_sight(result: Any) -> Any:
    """Give a new `@contextmanager` a twin to run, since its exit may meet active values."""
    is_new = type(result) is _MANAGER and hasattr(result, "func")  # entering deletes this
    if is_new and inspect.isgenerator(result.gen):
        code = result.gen.gi_code
        if code is getattr(result.func, "__code__", None) and not origins.is_stock(
            code.co_filename
        ):
            result.gen = call(result.func, *result.args, **result.kwds)
    return result


def run_twin(f: Any, args: Any, kwargs: Any) -> Any:
    if state.level:
        state.level.is_pure = False
    try:
        made, cells = twin_of(f)
    except Unsupported as error:
        makes_tuple = f.__name__ == "__new__" and hasattr(args[0], "_fields")
        if (
            makes_tuple
            or allow_list.only_repacks(f.__code__)
            or not reaches_active(f, args, kwargs)
        ):
            return f(*args, **kwargs)
        raise refusal(error.reason, advice="") from None  # each reason ends with its way out
    return made.bind(f, cells)(*args, **kwargs)


def _call_rule(level: Level, rule: table.Rule, args: Any, kwargs: Any) -> Any:
    f = rule.target
    looks_only = rule.kind in (Kind.CONSTANT, Kind.TYPE_QUERY) or (
        rule.kind is Kind.EFFECT and not rule.reason
    )
    split = protocols.without_output(rule, args, kwargs)
    if looks_only and not split and reaches_active(out := kwargs.get("out")):
        call(operator.setitem, out, ..., f(*args, **kwargs | {"out": np.empty_like(out)}))
        return out
    if looks_only and not split and not rule.restatement:
        return watched(f, *args, **kwargs) if rule.kind is Kind.EFFECT else f(*args, **kwargs)
    if not reaches_active(*args, *kwargs.values()):
        return f(*args, **kwargs)
    if table.name_of(f).startswith(("numpy.", "scipy.")):
        args = tuple(list(iterable(x)) if _is_unusual_list(x) else x for x in args)
    if split:
        return run_twin(protocols.call_into, (f, *split[0]), split[1])
    if rule.restatement:
        site = site_for((f, *map(type, args)), f.__name__)
        if site.is_open and (result := site.attempt(level, f, args, kwargs)) is not MISS:
            return result
        try:
            _signature(rule.restatement).bind(*args, **kwargs)
        except TypeError as error:
            raise refusal(f"the rule for {rule.name} does not handle this call: {error}") from None
        if (result := run_twin(rule.restatement, args, kwargs)) is not NotImplemented:
            return result
    if looks_only:
        return f(*args, **kwargs)
    if not rule.pure:
        return refuse(no_derivative(f, args, kwargs, rule.reason), f, args, kwargs)
    if any(isinstance(arg, list | tuple) for arg in args):
        args = _uniform(rule, args)
    return operate(level, f, args, kwargs, primitive=True)


def _is_unusual_list(value: Any) -> bool:
    """NumPy reads these as it reads a list, which is the form that a region takes."""
    return isinstance(value, list | collections.deque) and type(value) is not list


def _uniform(rule: table.Rule, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Long lists with items of one type, which is how a region takes them whole."""

    def uniform(value: Any) -> Any:
        if not isinstance(value, list | tuple) or not reaches_active(value):
            return value
        flat = len({(type(item), getattr(item, "dtype", None)) for item in value}) == 1
        numeric = isinstance(value[0], NUMERIC) or devices.is_device(value[0])
        if flat and numeric and len(value) > MOST_SEPARATE_INPUTS:
            return list(value)
        if len(value) <= MOST_SEPARATE_INPUTS and sum(1 for _ in structure.leaves(value)) <= 64:
            return value
        items = [call(np.asarray, item) for item in value]
        dtype = functools.reduce(np.promote_types, (item.dtype for item in items))
        return [call(np.asarray, item, dtype) for item in items]

    return tuple(map(uniform, args))


def operate(level: Level, f: Any, args: Any, kwargs: Any, primitive: bool = False) -> Any:
    """Run one operation on active values."""
    if np.memmap in map(type, args):  # it computes as a plain array does
        args = tuple(allow_list.plain_view(x) if type(x) is np.memmap else x for x in args)
    site = site_for((f, *map(type, args)), f.__name__, Operation, primitive)
    try:
        return site.insist(level, f, args, kwargs)
    except DifferentiationError as error:
        return refuse(error, f, args, kwargs)
    except Unsupported as error:
        reason = error.reason
    # If the call is simply wrong, the user should get Python's own exception.
    rule = table.lookup(f)
    if (not rule or rule.kind is not Kind.EFFECT) and not devices.mode.in_rule:
        f(
            *(x.copy() if devices.is_array(x) else x for x in args),
            **structure.tree_map(np.copy, kwargs),
        )
    return refuse(refusal(reason), f, args, kwargs)


def refuse(error: DifferentiationError, f: Any, args: Any, kwargs: Any) -> Any:
    """Raise the error. Only `explain` goes on, so that it can list the refusals that follow."""
    advise_on_tables(error, args)
    if not state.observer or not state.level:
        raise error
    state.observer.refusals.append(error)
    result = f(*args, **kwargs)
    for leaf in structure.leaves(result):
        state.level.activate(leaf)
    return result


def no_derivative(f: Any, args: Any, kwargs: Any, reason: str = "") -> DifferentiationError:
    named = (*((at + 1, x) for at, x in enumerate(args)), *kwargs.items())
    which = next((f", argument {key}" for key, value in named if reaches_active(value)), "")
    return refusal(
        f"no derivative is known for {table.name_of(f)}{which}" + (reason and f": {reason}")
    )


def _call_method(f: Any, args: Any, kwargs: Any) -> Any:
    receiver, name = f.__self__, f.__name__
    if isinstance(receiver, NUMERIC) and name in table.METHODS:
        if reaches_active(receiver, args, kwargs):
            return call(table.METHODS[name], receiver, *args, **kwargs)
    elif handler := table.stand_in_for(
        unbound := getattr(getattr(f, "__objclass__", type(receiver)), name, None)
    ):
        return handler(receiver, *args, **kwargs)
    elif table.lookup(unbound) or table.user_rule(unbound):
        return call(unbound, receiver, *args, **kwargs)
    elif allowed := allow_list.ALLOWED.get(unbound) or allow_list.allowed_method(receiver, name):
        if not isinstance(receiver, NUMERIC):
            return move(allowed, f, args, kwargs)
    elif name == "__new__" and issubclass(receiver, allow_list.OWNERS):
        return f(*args, **kwargs)
    return _call_opaque(f, args, kwargs)


def _call_opaque(f: Any, args: Any, kwargs: Any) -> Any:
    is_local_cache = state.level and id(getattr(f, "__self__", f)) in state.level.local_keys
    if not is_local_cache and reaches_active(f, *args, *kwargs.values()):
        cached = hasattr(f, "cache_info")
        reason = "its cache would outlive the call" if cached else ""
        return refuse(no_derivative(f, args, kwargs, reason), f, args, kwargs)
    return f(*args, **kwargs)


def _construct(level: Level, cls: type, args: Any, kwargs: Any) -> Any:
    library = origins.is_library_class(cls)
    if library and not reaches_active(*args, *kwargs.values()):
        return cls(*args, **kwargs)
    site = site_for(cls, cls.__name__)
    if (
        not library
        and site.is_open
        and (result := site.attempt(level, cls, args, kwargs)) is not MISS
    ):
        return result
    maker, new = find(cls, "__new__")
    if (
        maker is not object
        and not isinstance(new, staticmethod)
        and not issubclass(cls, allow_list.OWNERS)
    ):
        return _call_opaque(cls, args, kwargs)
    instance = object.__new__(cls) if maker is object else call(cls.__new__, cls, *args, **kwargs)
    init = initialiser(type(instance))
    if isinstance(instance, cls) and (
        init is not object.__init__ or (maker is object and (args or kwargs))
    ):
        call(init, instance, *args, **kwargs)
    return instance


ON_DEVICE = device_calls.Router(
    call, lambda *given: _call_rule(cast(Level, state.level), *given), run_twin
)
