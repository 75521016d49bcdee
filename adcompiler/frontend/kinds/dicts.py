"""Dicts, whose keys are constants."""

import functools
from collections import defaultdict
from dataclasses import dataclass

from adcompiler.errors import Unsupported
from adcompiler.frontend import sequences
from adcompiler.frontend.kind import Kind, owned
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Builtin,
    Container,
    Defaulting,
    Entries,
    External,
    Value,
    Walk,
    fold,
    is_constant,
    is_dict,
)
from adcompiler.ir.nodes import Operand


@dataclass
class Dict(Kind):
    ctx: Lowering
    value: Container | External

    @property
    def cls(self) -> type:
        return defaultdict if issubclass(self.value.cls, Defaulting) else self.value.cls

    def attribute(self, name: str) -> Value:
        if self.cls is dict and not hasattr(dict, name):
            return UNSET
        if name in ("keys", "values", "items"):
            return Builtin(lambda: self.walk(name))
        if name == "copy":
            return Builtin(lambda: Container(self.value.cls, self.entries()))
        if name == "get":
            return Builtin(self._get)
        if name in ("pop", "setdefault", "update"):
            return Builtin(functools.partial(self._method, name))
        raise Unsupported(f"{self.cls.__name__}.{name} is not compiled")

    def item(self, key: Value) -> Value:
        ctx, value = self.ctx, self.value
        if isinstance(value, External):
            cell = None
            if self.cls is dict and is_constant(key):
                cell = ctx.outside.field(value, key)
            elif self.cls is dict:
                ctx.outside.note_reading(value)
            if (found := ctx.heap[cell] if cell else ctx.inputs.fetch(value, key)) is not UNSET:
                return found
        if not self._has(key := ctx.key(key)):
            if not issubclass(value.cls, Defaulting):
                raise Unsupported(f"the dict has no key {key!r}")
            self.set_item(key, ctx.call(value.cls.factory))
        return self._entry(key)

    def set_item(self, key: Value, item: Value) -> None:
        ctx, value = self.ctx, self.value
        is_plain = self.cls is dict and is_constant(key)
        if isinstance(value, External) and is_plain and self._has(key):  # its keys stay as they are
            load = functools.partial(ctx.inputs.child, value, key)
            ctx.heap[ctx.outside.open_field(value, key, load)] = item
        else:
            ctx.change(owned(value), self.entries() | {ctx.key(key): item})

    def truth(self) -> Operand:
        return bool(self.entries())

    def length(self) -> Operand:
        return len(self.entries())

    def contains(self, item: Value) -> Operand:
        found = self.ctx.inputs.looks_up(self.value, item)
        return self._has(self.ctx.key(item)) if found is None else found

    def walk(self, view: str = "keys") -> Walk:
        """A view shows the values that the dict has when each is reached."""
        keys = list(self.entries())

        def item(index: Operand) -> Value:
            check()
            return sequences.walk(self.ctx, list(getattr(self.entries(), view)())).item(index)

        def check() -> None:
            if list(self.entries()) != keys:
                raise Unsupported("the keys of a dict change while it is iterated over")

        return Walk((0, len(keys), 1), item, unroll=True, check=check)

    def entries(self) -> Entries:
        if isinstance(self.value, Container):
            return self.ctx.heap.entries(self.value)
        self.ctx.inputs.require_keys(self.value)
        return {key: self._entry(key) for key in self.value.live}

    def _entry(self, key: Value) -> Value:
        if isinstance(self.value, Container):
            return self.entries()[key]
        cell = self.ctx.outside.field(self.value, key)
        return self.ctx.heap[cell] if cell else self.ctx.inputs.child(self.value, key)

    def _has(self, key: Value) -> bool:
        if isinstance(self.value, Container):
            return key in self.entries()
        return self.ctx.inputs.holds(self.value, self.ctx.inputs.constant(key), key)

    def _get(self, key: Value, default: Value = None, /) -> Value:
        return self._entry(key) if self._has(key := self.ctx.key(key)) else default

    def _method(self, name: str, /, *args: Value, **kwargs: Value) -> Value:
        """Let Python's own method work on a copy of the content."""
        if name == "update":
            if not all(map(is_dict, args)):
                raise Unsupported("dict.update is given something other than a dict")
            args = tuple(self.ctx.kind(other).entries() for other in args)
        elif args:
            args = (self.ctx.key(args[0]), *args[1:])
        container, content = owned(self.value), self.entries().copy()
        result = fold(getattr(dict, name), content, *args, **kwargs)
        self.ctx.change(container, content)
        return result
