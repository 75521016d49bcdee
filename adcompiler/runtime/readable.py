"""What code could read, going by the names that it mentions.

`reach` has to be sure, and so follows every reference. This is sharper: it passes over an attribute
or a method of the user's that no code mentions, so that a mere second reference causes no refusal.
"""

import dis
import functools
import types
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from adcompiler import origins
from adcompiler.runtime.reach import BY_COMPUTED_NAME, reachable, referents
from adcompiler.trees import structure

_OF_THE_CLASS = ("__init__", "__post_init__", "__new__", "__dict__", "__weakref__")
_INERT = (structure.PLAIN | {float}) - {type, types.ModuleType}
_IMPORT = "import"  # stands among the names for that statement


def readable(roots: list[Any]) -> Iterator[Any]:
    pending, names = list(roots), set[str]()
    seen: dict[int, Any] = {}
    waiting: dict[str, list[Any]] = defaultdict(list)
    while pending:
        value = pending.pop()
        if type(value) in _INERT or id(value) in seen:
            continue
        members = _members(value)
        yield seen.setdefault(id(value), value)
        if type(value) is types.FunctionType and not origins.is_library(value.__code__.co_filename):
            read, attributes = _mentions(value.__code__)
            if _IMPORT in read or not BY_COMPUTED_NAME.isdisjoint(read | attributes):
                yield from reachable([*roots, value])
                return
            pending += [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
            pending += map(value.__globals__.get, read)
            names |= attributes
            pending += [member for name in attributes for member in waiting.pop(name, ())]
        elif members is None:
            pending += referents(value)
        for name, member in members or ():
            is_implicit = name.startswith("__") and type(value) is not types.ModuleType
            (pending if is_implicit or name in names else waiting[name]).append(member)


def _members(value: Any) -> Iterable[tuple[str, Any]] | None:
    """The attributes of one of the user's classes or its instances, or of a module; else None."""
    if type(value) is types.ModuleType:
        return list(vars(value).items()) if origins.is_users_module(value) else ()
    cls = value if isinstance(value, type) else type(value)
    bases = [base for base in cls.__mro__ if base.__module__ not in ("abc", "typing")][:-1]
    if not bases or any(map(origins.is_library_class, bases)):
        return None
    members = [member for base in bases for member in vars(base).items()]
    if cls is value:
        return members
    return [*structure.children(value).items(), *(m for m in members if m[0] not in _OF_THE_CLASS)]


@functools.lru_cache(maxsize=4096)
def _mentions(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that code reads, and the attributes that it may."""
    read, attributes = set(), set()
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME"):
            read.add(_IMPORT if step.opname == "IMPORT_NAME" else step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            attributes.add(step.argval)
        elif isinstance(step.argval, types.CodeType):
            inner = _mentions(step.argval)
            read, attributes = read | inner[0], attributes | inner[1]
    return frozenset(read), frozenset(attributes)
