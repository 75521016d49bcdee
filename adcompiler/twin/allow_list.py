"""Compiled functions that only move references about or look at them, and so need no rule.

This is a list of what is allowed. Any other compiled function that is given an active value is
refused, since many that seem harmless do arithmetic or make new floats.
"""

import bisect
import collections
import copyreg
import dataclasses
import dis
import functools
import heapq
import inspect
import itertools
import logging
import operator
import types
import typing
import warnings
from dataclasses import dataclass
from typing import Any

from adcompiler.ir import primitives as p
from adcompiler.trees import structure, subclasses


@dataclass(frozen=True)
class Allowed:
    iterates: slice = dataclasses.field(default_factory=lambda: slice(0))  # these arguments
    calls: int | None = None  # this argument, and passes on the results
    calls_methods: bool = False  # it compares, hashes or prints objects, and may take a `key=`
    compares: bool = False  # it looks for its arguments, or their items, among other objects


_PLAIN, _FIRST, _ALL, _LOOKING = (
    Allowed(),
    Allowed(slice(1)),
    Allowed(slice(None)),
    Allowed(calls_methods=True),
)
_SEARCHING = Allowed(calls_methods=True, compares=True)

ALLOWED: dict[Any, Allowed] = {
    **dict.fromkeys(
        (
            type, isinstance, issubclass, callable, range,
            slice, super, vars, dir, property, staticmethod, classmethod, operator.index,
            types.FunctionType.__get__, functools.cmp_to_key,
            operator.itemgetter, operator.attrgetter, operator.methodcaller, object.__new__,
            object.__init__, object.__reduce_ex__, copyreg.__newobj__,  # type: ignore[attr-defined]
            functools.partial, functools.wraps, functools.update_wrapper, types.SimpleNamespace,
            types.MethodType, typing.cast, dataclasses.fields, dataclasses.is_dataclass,
            inspect.signature, inspect.Signature.bind, inspect.BoundArguments.apply_defaults,
            inspect.getattr_static, inspect.getfullargspec, inspect.getmodule, itertools.repeat,
            type.__subclasses__, p.make_list, p.append_item, p.drop_last,
            structure.children, structure.rebuild, structure.refill, structure.leaves,
            structure.has_leaves, structure.is_leaf, structure.keeps_its_class,
            subclasses.plain_view, subclasses.undressed, subclasses.dressed_like,
        ),
        _PLAIN,
    ),
    **dict.fromkeys(
        (
            repr, str, ascii, format, warnings.warn,
            heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop,
            bisect.bisect_left, bisect.bisect_right, bisect.insort_left, bisect.insort_right,
            logging.debug, logging.info, logging.warning, logging.error, logging.Logger.log,
            logging.Logger.exception,
        ),
        _LOOKING,
    ),
    **dict.fromkeys(
        (
            list, tuple, enumerate, collections.deque, itertools.islice,
            itertools.cycle, itertools.tee, itertools.pairwise, itertools.combinations,
            itertools.combinations_with_replacement, itertools.permutations,
        ),
        _FIRST,
    ),
    **dict.fromkeys(
        (filter, itertools.filterfalse, itertools.takewhile, itertools.dropwhile),
        Allowed(slice(1, 2), calls=0),
    ),
    **dict.fromkeys((set, frozenset), Allowed(slice(1), calls_methods=True, compares=True)),
    sorted: Allowed(slice(1), calls_methods=True),
    hash: _SEARCHING,
    **dict.fromkeys(
        (heapq.nlargest, heapq.nsmallest), Allowed(slice(1, 2), calls=2, calls_methods=True)
    ),
    itertools.groupby: Allowed(slice(1), calls=1),
    tuple.__new__: Allowed(slice(1, 2)),
    **dict.fromkeys(
        (zip, itertools.chain, itertools.zip_longest, itertools.product, itertools.compress), _ALL
    ),
    map: Allowed(slice(1, None), calls=0),
}  # fmt: skip

CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)
DICT_VIEWS: tuple[type, ...] = (type({}.items()), type({}.values()), type({}.keys()))
# Every method of these is allowed.
OWNERS: tuple[type, ...] = (
    *CONTAINERS, str, BaseException, types.GeneratorType, types.MappingProxyType,
    *DICT_VIEWS, types.SimpleNamespace,
)  # fmt: skip
_ITERATING_METHODS = {"extend", "extendleft", "__iadd__", "join", "__init__"}
_SEARCHING_METHODS = {"index", "count", "remove", "add", "discard", "__contains__"}


def allowed_method(receiver: Any, name: str) -> Allowed | None:
    """For a method written in C; its arguments count from the one after the receiver."""
    if name == "fromkeys" and isinstance(receiver, type) and issubclass(receiver, dict):
        return ALLOWED[set]
    if not isinstance(receiver, OWNERS):
        return None
    if name in ("sort", "format"):
        return _LOOKING
    if name in _SEARCHING_METHODS:
        return _SEARCHING
    if isinstance(receiver, set | frozenset) and not name.startswith("_"):
        return Allowed(slice(None), calls_methods=True, compares=True)
    sequence = isinstance(receiver, list | set | str | collections.deque)
    return _FIRST if sequence and name in _ITERATING_METHODS else _PLAIN


_SHUFFLES = (
    "RESUME", "LOAD_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "STORE_FAST", "BUILD_TUPLE",
    "BUILD_LIST", "RETURN_VALUE", "RETURN_CONST",
)  # fmt: skip


def only_repacks(code: types.CodeType) -> bool:
    """Whether Python code does no more than hand back its arguments, and so needs no source."""
    return all(step.opname.startswith(_SHUFFLES) for step in dis.get_instructions(code))
