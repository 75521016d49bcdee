"""What lists and tuples share, and lists whose length is known only at run time."""

import operator
from typing import Any

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend import merging
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    Array,
    Builtin,
    Columns,
    Container,
    External,
    Stale,
    Value,
    Walk,
    as_int,
    as_var,
    evaluate_now,
    fold,
    is_constant,
    is_numeric,
)
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, Var


def item(ctx: Lowering, value: Value, key: Value) -> Value:
    items = ctx.kind(value).elements()
    if isinstance(key, slice):
        if isinstance(items, Var):
            return ctx.call(External(_sliced, None), value, key.start, key.stop, key.step)
        part = evaluate_now(operator.getitem, items, ctx.fixed(key))
        return Container(list, part) if ctx.class_of(value) is list else tuple(part)
    if isinstance(key, Var) and not isinstance(items, Var):
        if not ctx.in_loop() or not all(map(is_numeric, items)):
            key = ctx.fixed(key)
    if isinstance(items, Var) or isinstance(key, Var):
        return packed_item(ctx, packed(ctx, items), ctx.operand(key))
    return fold(operator.getitem, items, key)


def length(ctx: Lowering, items: list[Value] | Var) -> Operand:
    return ctx.apply(len, items) if isinstance(items, Var) else len(items)


def walk(ctx: Lowering, items: list[Value] | Var) -> Walk:
    def at(index: Operand) -> Value:
        if isinstance(items, list) and not isinstance(index, Var):
            return items[as_int(index)]
        return packed_item(ctx, packed(ctx, items), index)

    return Walk((0, length(ctx, items), 1), at, unroll=isinstance(items, list))


def search_method(ctx: Lowering, value: Value, name: str) -> Builtin:
    if name in ("index", "count") and is_constant(items := tuple(ctx.static_items(value))):
        return Builtin(lambda item: evaluate_now(getattr(items, name), ctx.key(item)))
    raise Unsupported(f"{ctx.class_of(value).__name__}.{name} is not compiled")


def append(ctx: Lowering, value: Container, item: Value) -> None:
    content = ctx.heap[value]
    if isinstance(content, Columns):
        _append_row(ctx, value, content, item)
    elif isinstance(content, Var):
        ctx.change(value, ctx.apply(p.append_item, content, enlisted(ctx, item)))
    else:
        ctx.change(value, [*content, item])


def packed(ctx: Lowering, items: list[Value] | Var) -> Var:
    """The items as one variable."""
    if isinstance(items, Var):
        return items
    return as_var(ctx.apply(p.make_list, [enlisted(ctx, item) for item in items]))


def enlisted(ctx: Lowering, item: Value) -> Operand:
    if not is_numeric(item := ctx.sure(item)):
        raise Unsupported("a list whose length or index varies may hold only numbers or arrays")
    if isinstance(item, Array):
        item.buffer.listed = True
        return ctx.read(item)
    return item


def packed_item(ctx: Lowering, items: Var, index: Operand) -> Value:
    item = ctx.wrap(ctx.apply(operator.getitem, items, index))
    if isinstance(item, Array):
        item.buffer.listed = True
    return item


def row_at(ctx: Lowering, columns: Columns, index: Operand) -> Value:
    if columns.row is np.ndarray:
        raise Unsupported("a list of lists, all of unknown length, is read")
    fields = [packed_item(ctx, column, index) for column in columns]
    if issubclass(columns.row, tuple):
        return tuple.__new__(columns.row, fields)
    unread = Stale("an attribute of many objects does not hold like numbers or arrays")
    named = {name: fields.pop(0) if kept else unread for name, kept in columns.attributes}
    row = Container(columns.row, named or fields)
    row.listed = True
    return row


def _append_row(ctx: Lowering, value: Container, columns: Columns, item: Value) -> None:
    kind, fields = merging.fields_of(row := merging.describe(item, ctx))
    if kind != (type(columns), len(columns)):
        raise Unsupported("a list whose length varies holds rows that are not alike")
    merging.enlist(row, *fields)
    pairs = zip(columns, fields, strict=True)
    longer = (ctx.apply(p.append_item, c, ctx.as_field(field.atom)) for c, field in pairs)
    ctx.change(value, type(columns)(map(as_var, longer)))


def _sliced(items: list[Any], start: Any, stop: Any, step: Any) -> list[Any]:
    if step is not None:
        return [items[i] for i in range(*slice(start, stop, step).indices(len(items)))]
    n = len(items)
    first = 0 if start is None else max(start + n, 0) if start < 0 else start
    end = n if stop is None else stop + n if stop < 0 else min(stop, n)
    return [items[i] for i in range(first, end)]
