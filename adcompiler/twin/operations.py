"""Calls of the functions that have a rule in the table. With an active operand each is a region."""

from __future__ import annotations

import collections
import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.errors import DifferentiationError, Unsupported
from adcompiler.frontend.inputs import MOST_SEPARATE_INPUTS
from adcompiler.python import protocols
from adcompiler.runtime.levels import Level, state
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import advise_on_tables, refusal
from adcompiler.runtime.sites import MISS, Operation, Site
from adcompiler.table import Kind, Rule
from adcompiler.trees import structure
from adcompiler.twin import array_methods, array_protocols
from adcompiler.twin.callbacks import watched
from adcompiler.twin.functions import run_twin, site_for

NUMERIC = (float, int, complex, np.ndarray, np.generic)
Route = Callable[[Level, Any, Any, Any], Any]  # takes a level, and `f, args, kwargs`
_signature = functools.cache(inspect.signature)


def _looks_only(rule: Rule) -> bool:
    is_quiet_effect = rule.kind is Kind.EFFECT and not rule.reason
    return rule.kind in (Kind.CONSTANT, Kind.TYPE_QUERY) or is_quiet_effect


def route_for(rule: Rule) -> Route:
    """`call_rule`, behind a shortcut for the calls that most such functions get."""
    most = getattr(rule.target, "nin", float("inf"))  # a ufunc takes its output by position too

    def look(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
        return call_rule(level, rule, args, kwargs) if kwargs or len(args) > most else f(*args)

    def compute(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
        if not reaches_active(*args, *kwargs.values()):
            return f(*args, **kwargs)
        site = _site(rule, args)
        if site.entries and (result := site.enter(f, args, kwargs)) is not MISS:
            return result
        return call_rule(level, rule, args, kwargs)

    if not _looks_only(rule):
        return compute
    if rule.kind is Kind.EFFECT or rule.restatement:
        return lambda level, f, args, kwargs: call_rule(level, rule, args, kwargs)
    return look


def _site(rule: Rule, args: Any) -> Any:
    f, is_primitive = rule.target, not rule.restatement
    key = f, *map(type, args)
    return site_for(key, f.__name__, Operation if is_primitive else Site, is_primitive)


def call_rule(level: Level, rule: Rule, args: Any, kwargs: Any) -> Any:
    f, looks_only = rule.target, _looks_only(rule)
    split = protocols.without_output(rule, args, kwargs)
    if looks_only and not split and reaches_active(out := kwargs.get("out")):
        level.call(operator.setitem, out, ..., f(*args, **kwargs | {"out": np.empty_like(out)}))
        return out
    if looks_only and not split and not rule.restatement:
        return watched(f, *args, **kwargs) if rule.kind is Kind.EFFECT else f(*args, **kwargs)
    if not reaches_active(*args, *kwargs.values()):
        return f(*args, **kwargs)
    if getattr(f, "__objclass__", None) is np.ndarray and array_methods.applies(
        f.__name__, args, kwargs
    ):
        return array_methods.call_method(level, f.__name__, args[0], args[1:], kwargs)
    if not looks_only and array_protocols.applies(f, args, kwargs):
        if (result := array_protocols.route(level, f, args, kwargs)) is not MISS:
            return result
    if any(map(_is_unusual_list, args)) and rule.name.startswith(("numpy.", "scipy.")):
        args = tuple(_usual(level, x) if _is_unusual_list(x) else x for x in args)
    if split:
        return run_twin(protocols.call_into, (f, *split[0]), split[1])
    if rule.restatement:
        site = _site(rule, args)
        if (result := site.enter(f, args, kwargs)) is not MISS:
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
        args = tuple(_uniform(level, arg) for arg in args)
    return operate(level, f, args, kwargs, primitive=True)


def _is_unusual_list(value: Any) -> bool:
    """NumPy reads these as it reads a list, which is the form that a region takes."""
    return isinstance(value, list | tuple | collections.deque) and type(value) not in (list, tuple)


def _usual(level: Level, items: Any) -> Any:
    return level.call(tuple if isinstance(items, tuple) else list, items)


def _uniform(level: Level, value: Any) -> Any:
    """A long list with items of one type, which is how a region takes it whole."""
    if not isinstance(value, list | tuple) or not reaches_active(value):
        return value
    flat = len({(type(item), getattr(item, "dtype", None)) for item in value}) == 1
    numeric = isinstance(value[0], NUMERIC) or devices.is_device(value[0])
    if flat and numeric and len(value) > MOST_SEPARATE_INPUTS:
        return list(value)
    if len(value) <= MOST_SEPARATE_INPUTS and sum(1 for _ in structure.leaves(value)) <= 64:
        return value
    items = [level.call(np.asarray, item) for item in value]
    dtype = functools.reduce(np.promote_types, (item.dtype for item in items))
    return [level.call(np.asarray, item, dtype) for item in items]


def operate(level: Level, f: Any, args: Any, kwargs: Any, primitive: bool = False) -> Any:
    """Run one operation on active values."""
    site = site_for((f, *map(type, args)), f.__name__, Operation, primitive)
    if site.entries and (result := site.enter(f, args, kwargs)) is not MISS:
        return result
    if site.has_failed:  # code that expects an exception meets it again and again
        _raise_as_python_would(f, args, kwargs)
        site.has_failed = False
    try:
        return site.insist(level, f, args, kwargs)
    except DifferentiationError as error:
        return refuse(error, f, args, kwargs)
    except Unsupported as error:
        reason = error.reason
    site.has_failed = True
    _raise_as_python_would(f, args, kwargs)
    return refuse(refusal(reason), f, args, kwargs)


def _raise_as_python_would(f: Any, args: Any, kwargs: Any) -> None:
    """If the call is simply wrong, the user should get Python's own exception."""
    rule = table.lookup(f)
    if (not rule or rule.kind is not Kind.EFFECT) and not devices.mode.in_rule:
        f(
            *(x.copy() if devices.is_array(x) else x for x in args),
            **structure.tree_map(np.copy, kwargs),
        )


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
