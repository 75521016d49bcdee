"""Lowering arrays: views, writes, and calls to the functions of the table."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.errors import Unsupported
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    TRANSPOSED,
    Args,
    Array,
    Buffer,
    External,
    Keywords,
    Marker,
    Stale,
    Step,
    Value,
    as_var,
    is_numeric,
    is_sequence,
)
from adcompiler.ir import lengths
from adcompiler.ir import primitives as p
from adcompiler.ir.inference import may_truncate
from adcompiler.ir.nodes import Operand, Var, type_of, variables
from adcompiler.ir.shapes import index_parts, is_basic
from adcompiler.ir.types import Form

DEPENDS_ON_THE_PATH = "the dtype of a value here depends on the path that was taken"


def operate(ctx: Lowering, fn: Callable[..., Any], /, *args: Value, **kwargs: Value) -> Value:
    """Apply a primitive. A result that may be a view is linked to what it may be a view of."""
    seen: dict[Var, list[Buffer]] = {}
    operands = tuple(ctx.operand(arg, seen) for arg in args)
    options = {name: ctx.operand(value, seen) for name, value in kwargs.items()}
    if not ctx.builder.derived and (rule := table.lookup(fn)) and rule.vjps:
        if may_truncate(rule, operands, options):
            raise Unsupported(DEPENDS_ON_THE_PATH)
    if not ctx.builder.derived and _makes_an_array_of_lists(fn):
        for var in variables((operands, options)):
            if var.type.item:
                ctx.require_items(var)

    def adopt(result: Operand) -> Value:
        value = ctx.wrap(result)
        if fn not in p.UPDATES and isinstance(value, Array) and isinstance(result, Var):
            sources = (result,) if result in seen else result.op.shares if result.op else ()
            for source in sources:
                value.buffer.listed |= bool(source.type.item)
                for buffer in seen.get(source, ()):
                    value.buffer.link(buffer)
        return value

    return _each_part(adopt, ctx.apply(fn, *operands, **options))


def _each_part(adopt: Callable[[Operand], Value], result: Operand) -> Value:
    if not isinstance(result, tuple | list):
        return adopt(result)
    make: Callable[[list[Value]], Value] = getattr(result, "_make", type(result))
    return make([_each_part(adopt, part) for part in result])


def primitive(ctx: Lowering, rule: table.Rule, args: Args, kwargs: Keywords) -> Value:
    if not rule.pure:
        raise Unsupported(f"{rule.name} cannot be compiled" + (rule.reason and f": {rule.reason}"))
    try:
        keys = list(rule.bind(tuple(range(len(args))), dict.fromkeys(kwargs)))
        names = list(rule.signature.parameters) if rule.signature else keys
    except TypeError as error:
        raise Unsupported(f"the rule for {rule.name} does not handle this call: {error}") from None
    if rule.kind is table.Kind.ELEMENTWISE and kwargs:
        raise Unsupported(f"the rule for {rule.name} does not handle {', '.join(kwargs)}=")

    def prepared(name: Any, value: Value) -> Value:
        if name in rule.static:
            value = ctx.fixed(ctx.operand(value))
        if name in rule.static or rule.target in p.UPDATES or rule.kind is table.Kind.EFFECT:
            return value
        if name in rule.vjps and not rule.sequence:
            return as_array(ctx, value)
        return _rows_as_arrays(ctx, value)

    if rule.target in (p.set_item, p.add_item):
        args = (args[0], as_index(ctx, args[1]), args[2])
    names += [None] * len(args)
    positional = [prepared(name, value) for name, value in zip(names, args, strict=False)]
    return operate(ctx, rule.target, *positional, **{k: prepared(k, v) for k, v in kwargs.items()})


def _rows_as_arrays(ctx: Lowering, value: Value) -> Value:
    """A list of rows as a list of arrays, which NumPy's functions take to mean the same."""
    columns = ctx.kind(value).columns()
    if columns and columns.row is np.ndarray:
        return ctx.wrap(columns[0])
    return ctx.call(External(_each_as_array, None), value) if columns else value


def as_array(ctx: Lowering, value: Value) -> Value:
    """A list or tuple as the array that NumPy would make of it; anything else as it is."""
    listed = is_sequence(value) and type_of(value).form is not Form.SHAPE
    return ctx.call(np.array, value) if listed else value


def as_index(ctx: Lowering, value: Value) -> Operand:
    """An index in which lists that hold variables have become arrays."""

    def part(item: Value) -> Operand:
        found = ctx.operand(item)
        listed = isinstance(found, list | tuple) and any(True for _ in variables(found))
        return ctx.operand(as_array(ctx, item)) if listed or type_of(found).item else found

    if type_of(value).form is Form.SHAPE:
        value = tuple(ctx.static_items(value))
    return tuple(map(part, value)) if isinstance(value, tuple) else part(value)


def compose(ctx: Lowering, array: Array, index: Operand) -> tuple[Array, Operand]:
    """`a[i][j]` as `a[i, j]`, and `a.T[j]` as `a[:, j]`, so that no step touches more."""
    if not array.steps or not is_basic(index):
        return array, index
    base, last, parts = (
        Array(array.buffer, array.steps[:-1]),
        array.steps[-1],
        index_parts(index),
    )
    if isinstance(last, Marker):
        rank = ctx.read(base).type.rank or 0
        is_plain = not any(part is None or part is ... for part in parts)
        if is_plain and rank - 1 <= sum(type_of(x).is_int for x in parts) <= len(parts) <= rank:
            return compose(ctx, base, (*parts, *[slice(None)] * (rank - len(parts)))[::-1])
        return array, index
    earlier = index_parts(last)
    if all(type_of(part).is_int for part in earlier):
        return base, earlier + parts
    is_open = [isinstance(part, slice) and part == slice(None) for part in earlier]
    is_simple = all(free or type_of(x).is_int for free, x in zip(is_open, earlier, strict=True))
    if not is_simple or any(part is None or part is ... for part in parts):
        return array, index
    rest = iter(parts)
    filled = [next(rest, x) if free else x for free, x in zip(is_open, earlier, strict=True)]
    return base, (*filled, *rest)


def store(ctx: Lowering, target: Array, key: Value, value: Value, add: bool = False) -> None:
    array, index = compose(ctx, target, as_index(ctx, key))
    stored = as_array(ctx, ctx.sure(value))
    if not is_numeric(stored):
        raise Unsupported(f"a {ctx.class_of(stored).__name__} is written to an array")
    operand = ctx.operand(stored)
    place = ctx.apply(operator.getitem, ctx.read(array), index)  # refuses a wrong index
    lengths.align(type_of(place).dims, type_of(operand).dims)
    update(ctx, array, lambda a: ctx.apply(p.add_item if add else p.set_item, a, index, operand))


def update(ctx: Lowering, array: Array, change: Callable[[Var], Operand]) -> None:
    """Replace the contents of an array, or of a view and so of its base."""

    def through(value: Var, steps: tuple[Step, ...]) -> Operand:
        if not steps:
            return change(value)
        inner = through(ctx.view(value, steps[0]), steps[1:])
        if isinstance(steps[0], Marker):
            return ctx.apply(np.transpose, inner)
        return ctx.apply(p.set_item, value, steps[0], inner)

    require_one_kind(ctx, Array(array.buffer))
    version = as_var(through(ctx.heap[array.buffer], array.steps))
    ctx.name_variable(version, array.buffer.name)
    ctx.overwrite(array.buffer, version)


def require_one_kind(ctx: Lowering, value: Value) -> None:
    """For where it matters whether a value is an int, a float or a complex number."""
    if ctx.builder.derived:
        return
    if is_numeric(value) and type_of(ctx.operand(value)).narrowest is not None:
        raise Unsupported(DEPENDS_ON_THE_PATH)


def update_in_place(ctx: Lowering, op: Callable[..., Any], array: Array, value: Value) -> Value:
    """`array op= value`."""
    before, other = ctx.read(array), ctx.operand(as_array(ctx, value))
    after = as_var(ctx.apply(op, before, other))
    if before.type.form is Form.ANY:
        # A scalar is rebound and an array overwritten, so only the result stays known.
        if not after.type.is_array:
            raise Unsupported("it updates what may be a scalar or a zero-dimensional array")
        ctx.overwrite(
            array.buffer,
            Stale(f"whether {array.buffer.name or 'a value'} was changed in place is not known"),
        )
        return ctx.wrap(after)
    if not np.can_cast(after.type.dtype, before.type.dtype, "same_kind"):
        raise Unsupported("the result cannot be cast to the dtype of the array")
    if None not in (before.type.rank, after.type.rank) and before.type.rank != after.type.rank:
        raise Unsupported("the result does not have the rank of the array")
    last = array.steps[-1] if array.steps else TRANSPOSED
    if not isinstance(last, Marker) and is_additive(ctx, op, array):
        add_to(ctx, op, Array(array.buffer, array.steps[:-1]), last, value)
    elif op in p.AUGMENTED_FORM and after.type.dtype == before.type.dtype and before.type.rank != 0:
        update(ctx, array, lambda a: ctx.apply(p.AUGMENTED_FORM[op], a, other))
    else:
        update(ctx, array, lambda a: ctx.apply(p.set_item, a, ..., after))
    return array


def is_additive(ctx: Lowering, op: Callable[..., Any], array: Array) -> bool:
    return op in (operator.add, operator.sub) and ctx.heap[array.buffer].type.is_inexact


def add_to(ctx: Lowering, op: Callable[..., Any], array: Array, index: Value, value: Value) -> None:
    """`array[index] += value` or `-= value` as one operation, whose adjoint is just a read."""
    value = as_array(ctx, value)
    if op is operator.sub:
        if not type_of(ctx.operand(value)).is_inexact:
            value = operate(ctx, operator.mul, value, 1.0)
        value = operate(ctx, operator.neg, value)
    store(ctx, array, index, value, add=True)


def _makes_an_array_of_lists(fn: Callable[..., Any]) -> bool:
    """The functions that join a list of arrays raise if it is empty."""
    rule = table.lookup(fn)
    if fn in p.UPDATES or fn in (len, p.same, p.detached, operator.getitem) or not rule:
        return False
    return fn is np.array or not (rule.sequence or rule.kind is table.Kind.EFFECT)


def _each_as_array(rows: list[Any]) -> list[Any]:
    return [np.array(row) for row in rows]
