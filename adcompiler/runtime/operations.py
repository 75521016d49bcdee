"""Python's operators, attributes and protocols as twins use them."""

from __future__ import annotations

import collections
import collections.abc
import functools
import itertools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import support, table
from adcompiler.frontend import protocols, syntax, twin
from adcompiler.frontend.protocols import MISSING, find, method_names
from adcompiler.runtime import movers
from adcompiler.runtime.dispatch import (
    HANDLERS,
    NUMERIC,
    call,
    iterable,
    operate,
    run_twin,
    special,
)
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import is_active, reaches, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.sites import MISS, Site

__all__ = ["call"]  # twins reach it through this module

key = np.s_  # gives back what it is indexed with
_OPERATORS = vars(operator)
_PLAIN_OF = {in_place: op for op, in_place in protocols.IN_PLACE.items()}
# These describe an array or are views of it, and views are tracked by their memory.
_HARMLESS_ATTRIBUTES = frozenset(
    {"shape", "ndim", "size", "dtype", "strides", "flags", "itemsize", "nbytes", "base", "device"}
    | {"T", "mT", "__class__", "__doc__", "__array_priority__"}
)


def region(site: Site, variables: dict[str, Any]) -> dict[str, Any] | None:
    result = site.attempt(state.level, variables) if state.level else MISS
    return None if result is MISS else result  # type: ignore[no-any-return]


def routed(f: Any) -> Callable[..., Any]:
    return functools.partial(call, f)


def _is_plain(value: Any) -> bool:
    """Whether it is a number or an array with no behaviour of a subclass."""
    return type(value) in (float, ndarray, int, bool, complex) or isinstance(value, np.generic)


def _operate(op: Any, *operands: Any) -> Any:
    return operate(state.level, op, operands, {})  # type: ignore[arg-type]


def unary(name: str, a: Any) -> Any:
    op = _OPERATORS[name]
    if method := special(a, method_names(op)[0]):
        return call(method, a)
    return _operate(op, a) if is_active(a) else op(a)


def binary(name: str, a: Any, b: Any) -> Any:
    op = _OPERATORS[name]
    if _is_plain(a) and _is_plain(b):
        return _operate(op, a, b) if is_active(a) or is_active(b) else op(a, b)
    result = _overloaded(op, a, b)
    if result is not MISSING:
        return result
    arrays = [x for x in (a, b) if isinstance(x, ndarray | np.inexact)]
    if not arrays or isinstance(a, str) or not reaches_active(a, b):
        return op(a, b)
    return _operate(
        op, *(call(np.array, x) if isinstance(x, list | tuple | range) else x for x in (a, b))
    )


def compare(name: str, a: Any, b: Any) -> Any:
    op = _OPERATORS[name]
    result = MISSING if _is_plain(a) and _is_plain(b) else _overloaded(op, a, b)
    return op(a, b) if result is MISSING else result


def _overloaded(op: Any, a: Any, b: Any) -> Any:
    """The result of a method written in Python, or MISSING if none gives one."""
    forward, reflected = method_names(op)
    tries = [(special(a, forward), a, b)]
    if _yields_to(a, b) or op in protocols.COMPARISONS:
        tries.append((special(b, reflected), b, a))
    if (
        type(a) is not type(b)
        and isinstance(b, type(a))
        and special(b, reflected) is not special(a, reflected)
    ):
        tries.reverse()
    for method, receiver, other in tries:
        if method and method.__code__.co_filename != "<string>":  # a dataclass's comparisons
            if (result := call(method, receiver, other)) is not NotImplemented:
                return result
    return MISSING


def _yields_to(a: Any, b: Any) -> bool:
    """Whether `a`'s operator leaves the work to `b`'s reflected one."""
    if isinstance(a, ndarray | np.generic):
        hook = getattr(type(b), "__array_ufunc__", MISSING)
        ranks_higher = hook is MISSING and getattr(b, "__array_priority__", -1e9) > 0
        is_sequence = hasattr(b, "__len__") or hasattr(b, "__array__")
        return (
            hook is None
            or ranks_higher
            or isinstance(b, ndarray)
            or (isinstance(a, np.generic) and not is_sequence)
        )
    return type(a) is not type(b)


def augmented(name: str, a: Any, b: Any) -> Any:
    op = _OPERATORS[name]
    plain = _PLAIN_OF[op]
    if method := special(a, f"__{name}__"):
        if (result := call(method, a, b)) is not NotImplemented:
            return result
    elif isinstance(a, ndarray):
        if not reaches_active(a, b):
            return op(a, b)
        if _is_plain(b) or isinstance(b, list | tuple) or not _yields_to(a, b):
            _operate(op, a, _apart(b, a))
            return a
    elif isinstance(a, list | collections.deque) and op is operator.iadd:
        return op(a, iterable(b))
    elif hasattr(type(a), f"__{name}__"):
        return call(getattr(a, f"__{name}__"), b)
    return binary(plain.__name__, a, b)


def _apart(value: Any, target: ndarray) -> Any:
    """The value in memory that a write to the target cannot reach."""
    overlaps = isinstance(value, ndarray) and np.may_share_memory(value, target)
    return call(np.array, value) if overlaps or isinstance(value, list | tuple) else value


def _is_view(array: ndarray, index: Any) -> bool:
    parts = index if type(index) is tuple else (index,)
    ints = sum(type(part) is int or isinstance(part, np.integer) for part in parts)
    others = sum(part is None or part is ... or type(part) is slice for part in parts)
    return ints + others == len(parts) and (others > 0 or ints < array.ndim)


def _index(index: Any, target: ndarray) -> Any:
    """Lists as arrays, so that compiled code does not depend on their lengths."""
    if isinstance(index, tuple):
        return tuple(
            _index(list(part) if isinstance(part, tuple) else part, target) for part in index
        )
    if isinstance(index, list | range):
        return np.array(index) if len(index) else np.zeros(0, int)
    return (
        index.copy() if isinstance(index, ndarray) and np.may_share_memory(index, target) else index
    )


def item(owner: Any, index: Any) -> Any:
    if type(owner) in (list, tuple):
        return owner[index]
    if _is_plain(owner):
        if not is_active(owner) or (type(owner) is ndarray and _is_view(owner, index)):
            return owner[index]
        return _operate(operator.getitem, owner, _index(index, owner))
    if method := special(owner, "__getitem__"):
        return call(method, owner, index)
    if isinstance(owner, dict):
        _check_key(owner, index)
        if index not in owner and hasattr(owner, "__missing__"):
            return call(owner.__missing__, index)
    elif not isinstance(owner, (*movers.OWNERS, type)):
        return call(owner.__getitem__, index) if hasattr(owner, "__getitem__") else owner[index]
    return owner[index]


def set_item(owner: Any, index: Any, value: Any) -> None:
    if type(owner) is ndarray:
        if not (is_active(owner) or reaches_active(value)):
            owner[index] = value
        elif not _is_same_view(owner, index, value):
            _operate(operator.setitem, owner, _index(index, owner), _apart(value, owner))
    elif method := special(owner, "__setitem__"):
        call(method, owner, index, value)
    elif isinstance(owner, movers.CONTAINERS) or not hasattr(owner, "__setitem__"):
        _check_key(owner, index)
        owner[index] = iterable(value) if type(index) is slice else value  # type: ignore[index]
    else:
        call(owner.__setitem__, index, value)


def _is_same_view(owner: ndarray, index: Any, value: Any) -> bool:
    """Whether this is the store that ends `owner[index] += ...`, which has nothing left to do."""
    if type(value) is not ndarray or value.base is None or not _is_view(owner, index):
        return False
    return bool(owner[index].__array_interface__ == value.__array_interface__)


def _check_key(mapping: Any, index: Any) -> None:
    level = state.level
    if level and type(index) not in (str, int) and id(mapping) not in level.local_keys:
        if isinstance(mapping, dict) and reaches_active(index):
            if reaches([outer.roots for outer in level.chain], lambda value: value is mapping):
                raise refusal(
                    "an active value is the key of a dict that outlives the call",
                    "A later call would find results without their derivatives. Make the dict "
                    "inside the function, or pass the key through adcompiler.stop_gradient.",
                )
            level.local_keys[id(mapping)] = mapping


def attribute(owner: Any, name: str, default: Any = MISSING) -> Any:
    if default is not MISSING:
        try:
            with Context():
                return attribute(owner, name)
        except AttributeError:
            return default
    if isinstance(owner, types.ModuleType | type):
        return getattr(owner, name)
    if _is_plain(owner):
        return _numeric_attribute(owner, name)
    if type(owner) is super:
        receiver = owner.__self__  # type: ignore[attr-defined]
        member = (
            find(type(receiver), name, owner.__thisclass__)[1]
            if not isinstance(receiver, type)
            else None
        )  # type: ignore[attr-defined]
        if name == "__init__" and isinstance(member, types.FunctionType):
            base = find(type(receiver), name, owner.__thisclass__)[0]  # type: ignore[attr-defined]
            return types.MethodType(syntax.initialiser(base), receiver)  # type: ignore[arg-type]
        return call(member.fget, receiver) if isinstance(member, property) else getattr(owner, name)
    try:
        getter = special(owner, "__getattribute__")
        return call(getter, owner, name) if getter else _plain_attribute(owner, name)
    except AttributeError:
        if not (fallback := special(owner, "__getattr__")):
            raise
    return call(fallback, owner, name)


def _plain_attribute(owner: Any, name: str) -> Any:
    member = find(type(owner), name)[1]
    if isinstance(member, property) and member.fget and not special(member, "__get__"):
        return call(member.fget, owner)
    if getter := special(member, "__get__"):
        if hasattr(member, "__set__") or name not in getattr(owner, "__dict__", ()):
            return call(getter, member, owner, type(owner))
    return (
        type(owner).__getattribute__(owner, name)
        if not special(owner, "__getattribute__")
        else object.__getattribute__(owner, name)
    )


def _numeric_attribute(owner: Any, name: str) -> Any:
    value = getattr(owner, name)
    is_view = name in ("real", "imag") and type(owner) is ndarray
    if name in _HARMLESS_ATTRIBUTES or is_view or callable(value) or not is_active(owner):
        return value
    if name in table.ATTRIBUTES:
        return call(table.ATTRIBUTES[name], owner)
    raise refusal(f"no derivative is known for the attribute {name} of an active value")


def set_attribute(owner: Any, name: str, value: Any) -> None:
    if method := special(owner, "__setattr__"):
        if method.__code__.co_filename != "<string>":  # a frozen dataclass's, which only raises
            call(method, owner, name, value)
            return
    _set_plainly(owner, name, value, setattr)


def _set_plainly(owner: Any, name: str, value: Any, setter: Any = object.__setattr__) -> None:
    member = find(type(owner), name)[1]
    if isinstance(owner, ndarray) and name in ("real", "imag"):
        set_item(getattr(owner, name), ..., value)
    elif isinstance(owner, ndarray) and name != "shape" and reaches_active(owner, value):
        raise refusal(f"no derivative is known for setting the attribute {name} of an array")
    elif isinstance(member, property) and member.fset:
        call(member.fset, owner, value)
    elif method := special(member, "__set__"):
        call(method, member, owner, value)
    else:
        setter(owner, name, value)


class Target:
    """Stands in for the owner of an item or an attribute, so that Python's order of events holds."""

    __slots__ = ("_ad_owner",)

    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "_ad_owner", owner)

    def __getitem__(self, index: Any) -> Any:
        return item(self._ad_owner, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        set_item(self._ad_owner, index, value)

    def __setattr__(self, name: str, value: Any) -> None:
        set_attribute(self._ad_owner, name, value)


def iterate(value: Any, pattern: Any = None) -> Any:
    items = iterable(value)
    return items if pattern is None else map(unpack, items, itertools.repeat(pattern))


def unpack(value: Any, pattern: Any) -> Any:
    """Something that unpacks as `value` does, to the depth of the pattern."""
    if not isinstance(pattern, tuple):
        return value
    items = iterable(value)
    if not any(isinstance(part, tuple) for part in pattern):
        return items
    items = list(items if "*" in pattern else itertools.islice(items, len(pattern) + 1))
    star = pattern.index("*") if "*" in pattern else len(pattern)
    spare = max(len(items) - len(pattern) + ("*" in pattern), 0)
    return list(map(unpack, items, (*pattern[:star], *[None] * spare, *pattern[star + 1 :])))


class Context:
    """A `with` block, or without a manager a `try` block. Either may catch an exception."""

    def __init__(self, manager: Any = MISSING, pattern: Any = None) -> None:
        self.manager, self.pattern = manager, pattern

    def __enter__(self) -> Any:
        value = None
        if self.manager is not MISSING:
            if not hasattr(self.manager, "__exit__"):
                raise TypeError(f"{type(self.manager).__name__!r} object is not a context manager")
            value = unpack(call(self.manager.__enter__), self.pattern)
        state.catching += 1
        return value

    def __exit__(self, *error: Any) -> Any:
        state.catching -= 1
        return self.manager is not MISSING and call(self.manager.__exit__, *error)


def subject(value: Any, names: tuple[str, ...]) -> Any:
    """Python reads attributes for a class pattern itself, so none of them may compute."""

    def computes(part: Any) -> bool:
        read = (*names, *getattr(type(part), "__match_args__", ()))
        members = [find(type(part), name)[1] for name in read]
        dynamic = any(isinstance(m, property) or special(m, "__get__") for m in members)
        sequence = isinstance(part, collections.abc.Sequence | collections.abc.Mapping)
        unseen = (
            dynamic
            or (sequence and special(part, "__getitem__"))
            or (isinstance(part, NUMERIC) and {"real", "imag"} & {*names})
        )
        return bool(unseen) and reaches_active(part)

    if reaches([value], computes):
        raise refusal("a pattern would read a computed attribute", "Read it before the `match`.")
    return value


def _iter(value: Any, sentinel: Any = MISSING) -> Iterator[Any]:
    return iter(iterable(value)) if sentinel is MISSING else iter(routed(value), sentinel)


def _next(iterator: Any, *default: Any) -> Any:
    method = special(iterator, "__next__")
    if not method:
        return next(iterable(iterator) if hasattr(iterator, "__next__") else iterator, *default)
    try:
        with Context():
            return call(method, iterator)
    except StopIteration:
        if not default:
            raise
        return default[0]


def _reversed(value: Any) -> Any:
    if method := special(value, "__reversed__"):
        return call(method, value)
    if isinstance(value, ndarray) or special(value, "__getitem__"):
        return map(functools.partial(item, value), reversed(range(len(value))))
    return reversed(value)


def _filling(fill: Any, at: int) -> Callable[..., Any]:
    """For what fills a dict from its argument at this position, which may be pairs."""

    def handler(*args: Any, **kwargs: Any) -> Any:
        if len(args) > at and not isinstance(source := args[at], dict):
            is_mapping = hasattr(source, "keys")
            pairs = (
                [(k, item(source, k)) for k in source.keys()]
                if is_mapping
                else iterate(source, (None, None))
            )  # noqa: SIM118
            args = (*args[:at], pairs, *args[at + 1 :])
        return fill(*args, **kwargs)

    return handler


def _keyed(method: Any) -> Callable[..., Any]:
    def handler(mapping: Any, index: Any, *rest: Any) -> Any:
        _check_key(mapping, index)
        return method(mapping, index, *rest)

    return handler


def _missing(mapping: Any, index: Any) -> Any:
    if mapping.default_factory is None:
        raise KeyError(index)
    return mapping.setdefault(index, call(mapping.default_factory))


def _send(generator: Any, value: Any) -> Any:
    if not twin.is_twin(generator.gi_code) and reaches_active(generator, value):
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


def _evaluate(*args: Any, **kwargs: Any) -> Any:
    raise refusal("eval and exec hide their code from the compiler", "Write it as a function.")


HANDLERS |= {
    getattr: attribute,
    hasattr: lambda owner, name: (
        hasattr(owner, name) if _is_plain(owner) else attribute(owner, name, MISS) is not MISS
    ),
    setattr: set_attribute,
    object.__getattribute__: _plain_attribute,
    object.__setattr__: _set_plainly,
    iter: _iter,
    next: _next,
    reversed: _reversed,
    eval: _evaluate,
    exec: _evaluate,
    dict: _filling(dict, 0),
    dict.update: _filling(dict.update, 1),
    dict.get: _keyed(dict.get),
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
    support.add_items: lambda *lists: run_twin(support.add_items, lists, {}),
    support.copied: lambda x: run_twin(support.copied, (x,), {}),
    support.finite: support.finite,
    support.noted: support.noted,
    operator.call: call,
    operator.getitem: item,
    operator.setitem: set_item,
    **{
        op: functools.partial(unary, op.__name__)
        for op in protocols.UNARY
        if op is not operator.not_
    },
    **{
        op: functools.partial(compare if op in protocols.COMPARISONS else binary, op.__name__)
        for op in protocols.BINARY
    },
    **{op: functools.partial(augmented, op.__name__) for op in _PLAIN_OF},
}
