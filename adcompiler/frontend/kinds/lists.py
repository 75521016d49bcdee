"""Lists, and tuples from outside that are too long to take apart."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from adcompiler.errors import Unsupported
from adcompiler.frontend import sequences
from adcompiler.frontend.columns import load_columns
from adcompiler.frontend.kind import Kind, owned
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Builtin,
    Columns,
    Container,
    Contents,
    External,
    Value,
    Walk,
    evaluate_now,
    fold,
    is_number,
    is_sequence,
)
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, Var


@dataclass
class List(Kind):
    ctx: Lowering
    value: Container | External

    def attribute(self, name: str) -> Value:
        if not hasattr(self.cls, name):
            return UNSET
        if name == "append":
            return Builtin(self._append)
        if name == "extend":
            return Builtin(self._extend)
        if name == "copy":
            return Builtin(lambda: Container(list, self.elements()))
        if name in ("insert", "pop", "reverse"):
            return Builtin(functools.partial(self._method, name))
        return sequences.search_method(self.ctx, self.value, name)

    def item(self, key: Value) -> Value:
        ctx, value = self.ctx, self.value
        if isinstance(value, External):
            if (found := self._outside_item(value, key)) is not UNSET:
                return found
            if isinstance(key, int):
                evaluate_now(operator.getitem, value.live, key)
                return ctx.inputs.child(value, key)
            if isinstance(key, Var) and not ctx.in_loop():
                raise Unsupported("one item of a list is not worth a guard on all of them")
        if is_number(key) and (columns := self.columns()):
            return sequences.row_at(ctx, columns, key)
        if isinstance(key, slice) and self.cls is list and (columns := self.columns()):
            parts = (ctx.kind(ctx.kind(ctx.wrap(column)).item(key)) for column in columns)
            return Container(
                list, type(columns)(sequences.packed(ctx, x.elements()) for x in parts)
            )
        return sequences.item(ctx, value, key)

    def _outside_item(self, holder: External, key: Value) -> Value:
        """An item that the guard reads, unless the region has changed it; or UNSET."""
        ctx = self.ctx
        if (tail := ctx.outside.tail(holder)) and type(key) is int and key == -1:
            last, newest = (
                ctx.inputs.fetch(holder, key),
                functools.partial(List(ctx, tail).item, key),
            )
            if last is UNSET:
                ctx.inputs.require_keys(holder)
                return newest()
            return ctx.branch(ctx.truth(tail), newest, lambda: last)
        if self.cls is list and not (type(key) is int and key >= -1):
            ctx.outside.note_reading(holder)
        return ctx.inputs.fetch(holder, key)

    def set_item(self, key: Value, item: Value) -> None:
        ctx, container = self.ctx, owned(self.value)
        content = ctx.heap[container]
        if isinstance(key, slice):
            raise Unsupported("it assigns to a slice of a list")
        if isinstance(content, Var) or isinstance(key, Var):
            items, new = sequences.packed(ctx, self.elements()), sequences.enlisted(ctx, item)
            ctx.change(container, ctx.apply(p.set_item, items, ctx.operand(key), new))
        else:
            self._edit(operator.setitem, key, item)

    def truth(self) -> Operand:
        return self.ctx.truth(self.length())

    def length(self) -> Operand:
        ctx, value = self.ctx, self.value
        if isinstance(value, External):
            tail, before = ctx.outside.tail(value), ctx.inputs.length(value)
            return ctx.apply(operator.add, before, List(ctx, tail).length()) if tail else before
        return sequences.length(ctx, columns[0] if (columns := self.columns()) else self.elements())

    def walk(self) -> Walk:
        ctx, value = self.ctx, self.value
        if columns := self.columns():
            walk = Walk((0, self.length(), 1), functools.partial(sequences.row_at, ctx, columns))
        else:
            walk = sequences.walk(ctx, self.elements())
        if isinstance(value, Container):
            walk.check = functools.partial(self._require_unchanged, value, ctx.heap[value])
        return walk

    def _require_unchanged(self, container: Container, content: Contents) -> None:
        if self.ctx.heap.peek(container) is not content:
            raise Unsupported("a list or dict changes while it is iterated over")

    def elements(self) -> list[Value] | Var:
        ctx, value = self.ctx, self.value
        if isinstance(value, External):
            ctx.outside.note_reading(value)
            whole = value.path and ctx.inputs.whole_list(value.live, value.path)
            return whole or ctx.inputs.items(value)
        if not isinstance(content := ctx.heap[value], list | Var):
            raise Unsupported("this use of a list of rows, of unknown length, is not compiled")
        return content

    def columns(self) -> Columns | None:
        ctx, value = self.ctx, self.value
        if isinstance(value, Container):
            return content if isinstance(content := ctx.heap[value], Columns) else None
        if not value.path:
            return None
        ctx.outside.note_reading(value)
        return load_columns(ctx.inputs, value.live, value.path) or None

    def _append(self, item: Value) -> None:
        ctx, value = self.ctx, self.value
        own = ctx.outside.open_tail(value) if isinstance(value, External) else value
        sequences.append(ctx, own, item)

    def _extend(self, more: Value, /) -> None:
        """A sequence may be the list itself. A generator sees the list grow, item by item."""
        items = self.ctx.call(list, more) if is_sequence(more) else more
        self.ctx.call(External(_append_each, None), self.value, items)

    def _method(self, name: str, /, *args: Value, **kwargs: Value) -> Value:
        args = (self.ctx.key(args[0]), *args[1:]) if args else ()
        return self._edit(functools.partial(getattr(list, name), **kwargs), *args)

    def _edit(self, method: Callable[..., Value], *args: Value) -> Value:
        """Let Python's own method work on a copy of the content."""
        container, content = owned(self.value), self.ctx.static_items(self.value).copy()
        result = fold(method, content, *args)
        self.ctx.change(container, content)
        return result


def _append_each(items: list[Any], more: Any) -> None:
    for item in more:
        items.append(item)
