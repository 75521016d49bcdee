"""All that the code of a twin calls: these helpers for statements, and what is imported here."""

from __future__ import annotations

import builtins
import collections
import collections.abc
import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

from adcompiler.frontend.values import UNSET
from adcompiler.origins import RUNTIME
from adcompiler.python.protocols import BUILT_IN, COMPARISONS, MISSING, find
from adcompiler.runtime.by_value import identical
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import reaches, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.attributes import attribute, delete_attribute, set_attribute
from adcompiler.twin.callbacks import hashed, watched
from adcompiler.twin.dispatch import call, iterable, special
from adcompiler.twin.operations import NUMERIC
from adcompiler.twin.operators import (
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

__all__ = [
    "UNSET", "attribute", "augmented", "binary", "call", "compare", "contains", "hashed",
    "identical", "item", "operator", "slice", "state", "unary",
]  # fmt: skip
slice, NameError = builtins.slice, builtins.NameError  # the user may have rebound these names

_OF_TUPLES: tuple[type, ...] = (zip, enumerate, type({}.items()))
_FRAME_READERS = (locals, globals, vars, breakpoint)


def present(variables: dict[str, Any], names: list[str]) -> tuple[Any, ...]:
    return tuple([variables.get(name, UNSET) for name in names])


def routed(f: Any) -> Callable[..., Any]:
    return functools.partial(call, f)


def unrouted(f: Any) -> Callable[..., Any]:
    """What reads its caller's frame has to be called by the twin itself."""
    home = str(getattr(f, "__module__", "")).partition(".")[0]
    is_debugger = home in ("pdb", "ipdb", "pudb", "IPython", "_pytest")
    return f if is_debugger or any(f is x for x in _FRAME_READERS) else routed(f)


def without_ours(found: Any) -> Any:
    """The result of `locals()`, less the variables that the twin has added."""
    if type(found) is dict and RUNTIME in found:
        return {name: value for name, value in found.items() if not name.startswith("_ad_")}
    return found


def store_item(value: Any, owner: Any, index: Any) -> None:
    """`set_item`, with the arguments in the order in which an assignment evaluates them."""
    set_item(owner, index, value)


def store_attribute(value: Any, owner: Any, name: str) -> None:
    set_attribute(owner, name, value)


class Target:
    """Stands in for the owner of an item or an attribute, so that Python keeps the order."""

    __slots__ = ("_ad_owner",)
    _ad_owner: Any

    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "_ad_owner", owner)

    def __setitem__(self, index: Any, value: Any) -> None:
        set_item(self._ad_owner, index, value)

    def __setattr__(self, name: str, value: Any) -> None:
        set_attribute(self._ad_owner, name, value)

    def __delitem__(self, index: Any) -> None:
        delete_item(self._ad_owner, index)

    def __delattr__(self, name: str) -> None:
        delete_attribute(self._ad_owner, name)


class _Tested:
    """Stands in for an object of which Python is about to ask whether it is true."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __bool__(self) -> bool:
        return truth(self.value)


def tested(value: Any) -> Any:
    if type(value) in BUILT_IN:
        return value
    computes = not is_plain(value) and (special(value, "__bool__") or special(value, "__len__"))
    return _Tested(value) if computes else value


def untested(value: Any) -> Any:
    return value.value if type(value) is _Tested else value


class Link:
    """Stands in for an operand in a chain of comparisons, so that Python decides where it stops."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def compare(self, op: Any, other: Link) -> Any:
        return tested(compare(op, self.value, other.value))


for _op in COMPARISONS:
    setattr(Link, f"__{_op.__name__}__", functools.partialmethod(Link.compare, _op))


def text(value: Any, conversion: str, spec: str = "") -> Any:
    """One field of an f-string."""
    return watched(f"{{0{conversion}:{{1}}}}".format, value, spec)


def mapping(value: Any) -> Any:
    """What `**` unpacks."""
    is_foreign = hasattr(value, "keys") and not isinstance(value, dict)
    return call(dict, value) if is_foreign else value


def iterate(value: Any, pattern: Any = None) -> Any:
    items = iterable(value)
    gives_pairs = type(value) in _OF_TUPLES and tuple not in map(type, pattern or ())
    return (
        items if pattern is None or gives_pairs else map(unpack, items, itertools.repeat(pattern))
    )


def unpack(value: Any, pattern: Any) -> Any:
    """Something that unpacks as `value` does, to the depth of the pattern."""
    if not isinstance(pattern, tuple):
        return value
    items = iterable(value)
    if tuple not in map(type, pattern):
        return items
    items = list(items if "*" in pattern else itertools.islice(items, len(pattern) + 1))
    star = pattern.index("*") if "*" in pattern else len(pattern)
    spare = max(len(items) - len(pattern) + ("*" in pattern), 0)
    return list(map(unpack, items, (*pattern[:star], *[None] * spare, *pattern[star + 1 :])))


class Context:
    """A `with` block, which may catch an exception."""

    def __init__(self, manager: Any, pattern: Any) -> None:
        self.manager, self.pattern = manager, pattern

    def __enter__(self) -> Any:
        if not hasattr(self.manager, "__exit__"):
            raise TypeError(f"{type(self.manager).__name__!r} object is not a context manager")
        value = unpack(call(self.manager.__enter__), self.pattern)
        state.catching += 1
        return value

    def __exit__(self, *error: Any) -> Any:
        state.catching = max(state.catching - 1, 0)
        return call(self.manager.__exit__, *error)


def subject(value: Any, names: tuple[str, ...]) -> Any:
    """Python reads attributes for a class pattern itself, so none of them may compute."""

    def computes(part: Any) -> bool:
        read = (*names, *getattr(type(part), "__match_args__", ()))
        members = [find(type(part), name)[1] for name in read]
        dynamic = any(isinstance(m, property) or special(m, "__get__") for m in members)
        sequence = isinstance(part, collections.abc.Sequence | collections.abc.Mapping)
        unseen = (
            dynamic
            or (special(part, "__getattr__") and MISSING in members)
            or (sequence and special(part, "__getitem__"))
            or (isinstance(part, NUMERIC) and {"real", "imag"} & {*names})
        )
        return bool(unseen) and reaches_active(part)

    if type(value) not in (int, str) and reaches([value], computes):
        raise refusal("a pattern would read a computed attribute", "Read it before the `match`.")
    return value
