"""Versions of built-in functions that keep the Python code behind them in sight of the levels."""

from __future__ import annotations

import collections
import collections.abc
import functools
import itertools
import operator
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adcompiler import devices, origins, support
from adcompiler.python import protocols
from adcompiler.python.protocols import MISSING
from adcompiler.runtime.by_value import identical, identified
from adcompiler.runtime.levels import catching
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.sites import MISS
from adcompiler.twin import evaluation
from adcompiler.twin.attributes import (
    attribute,
    attribute_or,
    delete_attribute,
    plain_attribute,
    set_attribute,
    set_plainly,
)
from adcompiler.twin.callbacks import hashed
from adcompiler.twin.dispatch import call, iterable, run_twin, special
from adcompiler.twin.hooks import iterate, routed
from adcompiler.twin.keys import check_key, new_cache
from adcompiler.twin.operators import (
    PLAIN_OF,
    augmented,
    binary,
    compare,
    contains,
    delete_item,
    is_plain,
    item,
    set_item,
    truth,
    unary,
)


def _iter(value: Any, sentinel: Any = MISSING) -> Iterator[Any]:
    return iter(iterable(value)) if sentinel is MISSING else iter(routed(value), sentinel)


def _next(iterator: Any, *default: Any) -> Any:
    method = special(iterator, "__next__")
    if not method:
        return next(iterable(iterator) if hasattr(iterator, "__next__") else iterator, *default)
    try:
        with catching():
            return call(method, iterator)
    except StopIteration:
        if not default:
            raise
        return default[0]


def _reversed(value: Any) -> Any:
    if method := special(value, "__reversed__"):
        return call(method, value)
    if devices.is_array(value) or special(value, "__getitem__"):
        return map(functools.partial(item, value), reversed(range(len(value))))
    return reversed(value)


def _set_in_list(items: list[Any], index: Any, value: Any) -> None:
    list.__setitem__(items, index, iterable(value) if type(index) is slice else value)


def _filling(fill: Any, at: int) -> Callable[..., Any]:
    """For what fills a dict from its argument at this position, which may be pairs."""

    def handler(*args: Any, **kwargs: Any) -> Any:
        if len(args) > at and not isinstance(source := args[at], dict):
            pairs = (
                iterate(source, (None, None)) if not hasattr(source, "keys") else _pairs_of(source)
            )
            args = (*args[:at], ((hashed(key), value) for key, value in pairs), *args[at + 1 :])
        return fill(*args, **kwargs)

    return handler


def _pairs_of(mapping: Any) -> list[tuple[Any, Any]]:
    return [(key, item(mapping, key)) for key in iterable(call(mapping.keys))]


def _keyed(method: Any) -> Callable[..., Any]:
    def handler(mapping: Any, index: Any, *rest: Any) -> Any:
        check_key(mapping, index)
        return method(mapping, index, *rest)

    return handler


def _missing(mapping: Any, index: Any) -> Any:
    if mapping.default_factory is None:
        raise KeyError(index)
    return mapping.setdefault(index, call(mapping.default_factory))


def _send(generator: Any, value: Any) -> Any:
    if not origins.is_twin(generator.gi_code) and reaches_active(generator, value):
        raise refusal("an active value is sent to a generator that was started before the call")
    return generator.send(value)


def _get_items(getter: Any, value: Any) -> Any:
    found = tuple(item(value, index) for index in getter.__reduce__()[1])
    return found[0] if len(found) == 1 else found


def _get_attributes(getter: Any, value: Any) -> Any:
    found = tuple(
        functools.reduce(attribute, name.split("."), value) for name in getter.__reduce__()[1]
    )
    return found[0] if len(found) == 1 else found


def _call_by_name(caller: Any, value: Any) -> Any:
    maker, args = caller.__reduce__()
    name, *rest = getattr(maker, "args", ()) + args
    return call(attribute(value, name), *rest, **getattr(maker, "keywords", {}))


def _lru_cache(maxsize: Any = 128, typed: bool = False) -> Any:
    if callable(maxsize):
        return _cached(128, typed, maxsize)
    return functools.partial(_cached, maxsize, typed)


def _cached(maxsize: int | None, typed: bool, f: Any) -> Any:
    return new_cache(maxsize, typed, f, routed(f))


def _reference(target: Any, callback: Any = None) -> Any:
    return weakref.ref(target, callback and routed(callback))


def _finalize(target: Any, f: Any, /, *args: Any, **kwargs: Any) -> Any:
    return weakref.finalize(target, routed(f), *args, **kwargs)


STAND_INS: dict[Any, Callable[..., Any]] = {
    getattr: attribute_or,
    hasattr: lambda owner, name: (
        hasattr(owner, name) if is_plain(owner) else attribute_or(owner, name, MISS) is not MISS
    ),
    setattr: set_attribute,
    delattr: delete_attribute,
    operator.delitem: delete_item,
    id: lambda value: id(identified(value)),
    operator.is_: identical,
    operator.is_not: lambda a, b: not identical(a, b),
    operator.contains: lambda collection, item: contains(item, collection),
    bool: truth,
    operator.truth: truth,
    operator.not_: lambda value: not truth(value),
    object.__getattribute__: plain_attribute,
    object.__setattr__: set_plainly,
    iter: _iter,
    next: _next,
    reversed: _reversed,
    functools.lru_cache: _lru_cache,
    functools.cache: functools.partial(_cached, None, False),
    _cached: _cached,
    weakref.ref: _reference,
    weakref.finalize: _finalize,
    eval: evaluation.evaluate,
    exec: evaluation.execute,
    dict: _filling(dict, 0),
    **{
        fill: _filling(fill, 1)
        for cls in (dict, collections.OrderedDict)
        for fill in (cls.__init__, cls.update, cls.__ior__)
    },
    list.__setitem__: _set_in_list,
    dict.get: _keyed(dict.get),
    dict.pop: _keyed(dict.pop),
    dict.setdefault: _keyed(dict.setdefault),
    collections.OrderedDict: _filling(collections.OrderedDict, 0),
    collections.defaultdict: _filling(collections.defaultdict, 1),
    collections.defaultdict.__missing__: _missing,
    types.GeneratorType.send: _send,
    itertools.starmap: lambda f, rows: (call(f, *iterable(row)) for row in iterable(rows)),
    itertools.chain.from_iterable: lambda rows: itertools.chain.from_iterable(
        map(iterable, iterable(rows))
    ),
    operator.itemgetter.__call__: _get_items,
    operator.attrgetter.__call__: _get_attributes,
    operator.methodcaller.__call__: _call_by_name,
    type(functools.cmp_to_key(operator.sub)).__call__: operator.call,
    support.add_items: lambda *lists: run_twin(support.add_items, lists, {}),
    support.copied: lambda x: run_twin(support.copied, (x,), {}),
    support.finite: support.finite,
    support.noted: support.noted,
    operator.call: call,
    np.ufunc.__call__: call,
    operator.getitem: item,
    operator.setitem: set_item,
    **{op: functools.partial(unary, op) for op in protocols.UNARY if op is not operator.not_},
    **{
        op: functools.partial(compare if op in protocols.COMPARISONS else binary, op)
        for op in protocols.BINARY
    },
    **{op: functools.partial(augmented, op) for op in PLAIN_OF},
}
