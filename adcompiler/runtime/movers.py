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

from adcompiler import structure
from adcompiler.ir import primitives as p


@dataclass(frozen=True)
class Mover:
    iterates: slice = dataclasses.field(default_factory=lambda: slice(0))  # these arguments
    calls: int | None = None  # this argument, and passes on the results


_PLAIN, _FIRST, _SECOND, _ALL = Mover(), Mover(slice(1)), Mover(slice(1, 2)), Mover(slice(None))

MOVERS: dict[Any, Mover] = {
    **dict.fromkeys(
        (
            type, isinstance, issubclass, id, hash, repr, str, ascii, format, callable, bool, range,
            slice, super, vars, dir, delattr, property, staticmethod, classmethod, operator.index,
            operator.is_, operator.is_not, operator.not_, operator.truth, operator.contains,
            operator.itemgetter, operator.attrgetter, operator.delitem, object.__new__,
            object.__init__, object.__reduce_ex__, copyreg.__newobj__,  # type: ignore[attr-defined]
            functools.partial, functools.wraps, functools.update_wrapper, types.SimpleNamespace,
            types.MethodType, typing.cast, dataclasses.fields, dataclasses.is_dataclass,
            inspect.signature, inspect.Signature.bind, inspect.BoundArguments.apply_defaults,
            heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop,
            bisect.bisect_left, bisect.bisect_right, bisect.insort_left, bisect.insort_right,
            itertools.repeat, logging.debug, logging.info, logging.warning, logging.error,
            logging.Logger.log, logging.Logger.exception, warnings.warn,
            p.make_list, p.append_item, p.drop_last, structure.children, structure.rebuild, structure.refill, structure.leaves,
            structure.has_leaves, structure.is_leaf, structure.keeps_its_class,
        ),
        _PLAIN,
    ),
    **dict.fromkeys(
        (
            list, tuple, set, frozenset, sorted, enumerate, collections.deque, itertools.islice,
            itertools.cycle, itertools.tee, itertools.pairwise, itertools.combinations,
            itertools.combinations_with_replacement, itertools.permutations, itertools.groupby,
        ),
        _FIRST,
    ),
    **dict.fromkeys(
        (
            tuple.__new__, filter, itertools.filterfalse, itertools.takewhile, itertools.dropwhile,
            heapq.nlargest, heapq.nsmallest,
        ),
        _SECOND,
    ),
    **dict.fromkeys(
        (zip, itertools.chain, itertools.zip_longest, itertools.product, itertools.compress), _ALL
    ),
    map: Mover(slice(1, None), calls=0),
}  # fmt: skip

CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)
# Every method of these is a mover.
OWNERS = (
    *CONTAINERS, str, BaseException, types.GeneratorType, types.MappingProxyType,
    type({}.items()), type({}.values()), type({}.keys()), types.SimpleNamespace,
)  # fmt: skip
_ITERATING_METHODS = {"extend", "extendleft", "__iadd__", "join", "__init__"}


def method_mover(receiver: Any, name: str) -> Mover | None:
    """For a method written in C; its arguments count from the one after the receiver."""
    if not isinstance(receiver, OWNERS):
        return None
    sequence = isinstance(receiver, list | set | str | collections.deque)
    return _FIRST if sequence and (name in _ITERATING_METHODS or name == "update") else _PLAIN


_SHUFFLES = (
    "RESUME", "LOAD_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "STORE_FAST", "BUILD_TUPLE",
    "BUILD_LIST", "RETURN_VALUE", "RETURN_CONST",
)  # fmt: skip


def only_repacks(code: types.CodeType) -> bool:
    """Whether Python code does no more than hand back its arguments, and so needs no source."""
    return all(step.opname.startswith(_SHUFFLES) for step in dis.get_instructions(code))
