"""Lowering operators, whose meaning depends on the kinds of both operands."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend import arrays, members
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    Array,
    Container,
    External,
    Maybe,
    Value,
    evaluate_now,
    fold,
    is_constant,
    is_dict,
    is_instance,
    is_numeric,
    is_sequence,
)
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.ir.types import BOOL, TEXT, Form
from adcompiler.python import protocols
from adcompiler.python.protocols import method_names


def unary(ctx: Lowering, op: Callable[..., Any], value: Value) -> Value:
    if op is operator.not_:
        return ctx.apply(op, ctx.truth(value))
    if is_instance(value):
        return members.call_special(ctx, value, method_names(op)[0])
    return arrays.operate(ctx, op, value)


def binary(ctx: Lowering, op: Callable[..., Any], a: Value, b: Value) -> Value:
    if is_instance(a) or is_instance(b) or hasattr(a, "_fields") or hasattr(b, "_fields"):
        found: Value = protocols.overloaded(members.World(ctx), op, a, b)
        if found is not NotImplemented:
            return found
    if is_numeric(a) and is_numeric(b):
        return arrays.operate(ctx, op, a, b)
    if is_constant(a) and is_constant(b):
        return fold(op, a, b)
    if op in (operator.eq, operator.ne) and ctx.class_of(a) is ctx.class_of(b) is str:
        return ctx.builder.typed(op, BOOL, ctx.operand(a), ctx.operand(b))
    if isinstance(a, str) and op is operator.mod:
        return ctx.builder.typed(op, TEXT, a, ctx.operand(b))
    if any(isinstance(x, Array) for x in (a, b)):
        if all(is_numeric(x) or is_sequence(x) for x in (a, b)):
            return arrays.operate(ctx, op, arrays.as_array(ctx, a), arrays.as_array(ctx, b))
    elif is_sequence(a) or is_sequence(b):
        return _sequence_operator(ctx, op, a, b)
    elif op is operator.or_ and is_dict(a) and is_dict(b):
        classes = (x.cls for x in (a, b) if isinstance(x, Container | External))
        cls = next((cls for cls in classes if cls is not dict), dict)
        return Container(cls, ctx.kind(a).entries() | ctx.kind(b).entries())
    elif op in (operator.eq, operator.ne) and any(x is None or type(x) is str for x in (a, b)):
        if is_numeric(a) or is_numeric(b):
            return op is operator.ne
    names = (ctx.class_of(x).__name__ for x in (a, b))
    raise Unsupported(f"{op.__name__} of a {' and a '.join(names)} is not compiled")


def _sequence_operator(ctx: Lowering, op: Callable[..., Any], a: Value, b: Value) -> Value:
    if op is operator.mul:
        items, count = (a, b) if is_sequence(a) else (b, a)
        if ctx.class_of(items) is list and isinstance(count, Var) and count.type.is_int:
            return ctx.call(External(_repeated, None), items, count)
        joined = evaluate_now(operator.mul, ctx.static_items(items), ctx.fixed(count))
        return Container(list, joined) if ctx.class_of(items) is list else tuple(joined)
    lists = [ctx.class_of(x) is list for x in (a, b)]
    alike = is_sequence(a) and is_sequence(b) and lists[0] == lists[1]
    if alike and op is operator.add:
        if lists[0]:
            return ctx.call(External(_joined, None), a, b)
        return (*ctx.static_items(a), *ctx.static_items(b))
    if op in (operator.eq, operator.ne):
        if not alike and not (is_instance(a) or is_instance(b)):
            if any(type_of(x).form in (Form.NUMPY, Form.SCALAR) for x in (a, b)):
                raise Unsupported("a NumPy scalar is compared with a sequence")
            return op is operator.ne
        pair = [tuple(ctx.static_items(x)) for x in (a, b)] if alike else []
        if pair:
            same = len(pair[0]) == len(pair[1]) and ctx.call(External(_equal, None), *pair)
            return same if op is operator.eq else unary(ctx, operator.not_, same)
    raise Unsupported(f"{op.__name__} of a list or a tuple is not compiled")


def augmented(ctx: Lowering, op: Callable[..., Any], target: Value, value: Value) -> Value:
    """What `target op= value` binds."""
    target = ctx.sure(target)
    if isinstance(target, Array) and (is_numeric(value) or is_sequence(value)):
        return arrays.update_in_place(ctx, op, target, value)
    if (method := ctx.kind(target).special("__i" + method_names(op)[0][2:])) is not None:
        if (result := ctx.call(method, value)) is not NotImplemented:
            return result
    elif ctx.class_of(target) is list and isinstance(value, Array):
        pass  # the array gets its turn first, and gives a new array
    elif (
        ctx.class_of(target) is list
        and op is operator.add
        and protocols.extends(members.World(ctx), value)
    ):
        ctx.call(ctx.attribute(target, "extend"), value)
        return target
    elif isinstance(target, Array) or ctx.class_of(target) is list or is_dict(target):
        raise Unsupported(f"this in-place {op.__name__} is not compiled")
    return binary(ctx, op, target, value)


def identical(ctx: Lowering, a: Value, b: Value) -> Operand:
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Maybe) and other is None:
            return ctx.apply(operator.not_, one.is_there)
    a, b = ctx.sure(a), ctx.sure(b)
    if is_constant(a) and is_constant(b) or a is b:
        return a is b
    for one, other in ((a, b), (b, a)):
        singleton = is_constant(one) and not is_numeric(one) and not isinstance(one, tuple | str)
        if singleton or (type(one) is bool and ctx.class_of(other) not in (bool, np.number)):
            return False
        if isinstance(one, External) and one.path is None and is_numeric(other):
            return False
        if isinstance(one, Container) and _is_made_here(one):
            if not (isinstance(other, Container) and one.overlaps(other)):
                return False
    raise Unsupported("whether two objects are the same one is not known in advance")


def contains(ctx: Lowering, collection: Value, item: Value) -> Value:
    if (found := ctx.kind(collection).contains(item)) is not None:
        return found
    if is_constant(collection) and is_constant(item):
        return fold(operator.contains, collection, item)
    if isinstance(collection, Array | str):
        raise Unsupported("this use of `in` is not compiled")
    return ctx.call(External(_among, None), item, collection)


def _is_made_here(value: Container) -> bool:
    """Whether it is a new object, which only the cells that it is linked with may also be."""
    cells = value, *value.aliases
    return all(isinstance(c, Container) and not (c.listed or c.is_argument) for c in cells)


def _repeated(items: list[Any], count: int) -> list[Any]:
    return [item for _ in range(count) for item in items]


def _joined(a: list[Any], b: list[Any]) -> list[Any]:
    both = a.copy()
    both.extend(b)
    return both


def _equal(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    same = True
    for x, y in zip(a, b, strict=True):
        same = same and bool(x == y)
    return same


def _among(item: Any, collection: Any) -> bool:
    return any(other == item for other in collection)
