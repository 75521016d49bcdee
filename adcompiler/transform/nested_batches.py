"""Calls of `vmap` and `jacobian` inside a region. They are batched on the spot."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.errors import Unsupported
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import Array, Cell, Stale, Value, clock
from adcompiler.ir import lengths
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.ir.types import Form, Type
from adcompiler.transform import kinks
from adcompiler.transform.batching.batch import Batch
from adcompiler.transform.batching.jacobians import directions, edges_of, linearised
from adcompiler.transform.batching.sweep import Marked, rank_of
from adcompiler.transform.nested import differentiated, mapped, refusing_later
from adcompiler.transform.ranks import settle_ranks


def _called(
    ctx: Lowering, since: int, call: Callable[[], Value]
) -> tuple[Value, list[Operand], int]:
    """A result, its numbers and arrays, and where its statements start. They will be rebuilt."""
    outputs: list[Operand] = []
    written: dict[Cell, Value] = {}
    start = len(ctx.builder.block.statements)

    def collect(leaf: Value) -> Value:
        outputs.append(ctx.operand(leaf))
        return leaf

    with ctx.heap.layer(written):
        result = mapped(ctx, collect, call())
    for cell, content in written.items():
        if cell.born < since and not isinstance(content, Stale):
            raise Unsupported("a function that is batched changes something outside itself")
        if cell.born < since:
            ctx.heap[cell] = content
    settle_ranks(ctx.builder, start)
    return result, outputs, start


def _new_array(ctx: Lowering, value: Any) -> Value:
    """As an object of its own, which may be written to."""
    op = value.op if isinstance(value, Var) else None
    is_new = not type_of(value).is_array or (op and not op.shares)
    return ctx.wrap(value if is_new else ctx.apply(support.copied, value))


def vmap(ctx: Lowering, mapping: Value, /, *args: Value, **kwargs: Value) -> Value:
    """A call of what `vmap` gave."""
    b, since = ctx.builder, next(clock)
    in_axes, out_axes = (ctx.fixed(ctx.attribute(mapping, n)) for n in ("in_axes", "out_axes"))
    axes = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(args)
    if len(axes) != len(args):
        raise Unsupported("in_axes does not have one entry for each argument")
    seeds: dict[Var, Marked] = {}

    def item(value: Value, axis: int) -> Value:
        if not isinstance(value, Array):
            return value
        whole: Any = ctx.operand(value)
        rank = rank_of(whole)
        if not -rank <= axis < rank or whole.type.form is not Form.ARRAY or whole.type.device:
            raise Unsupported("the axis to map over is not one of an array on the host")
        if axis % rank:
            others = (at for at in range(rank) if at != axis % rank)
            whole = b.apply(np.transpose, whole, (axis % rank, *others))
        kind = Type(Form.ARRAY if rank > 1 else Form.NUMPY, whole.type.dtype, whole.type.dims[1:])
        var = Var(kind.or_only(whole.type.least_dtype), b.block)
        seeds[var] = Marked(whole, var.type)
        return ctx.wrap(var)

    arguments = list(args)
    for at, axis in enumerate(axes):
        if axis is not None:
            before = len(seeds)
            arguments[at] = mapped(ctx, lambda x, axis=axis: item(x, axis), args[at])
            if len(seeds) == before:
                raise Unsupported("an argument that is mapped holds no array")
    count = _common_length(ctx, [seed.var for seed in seeds.values()])
    function = ctx.attribute(mapping, "function")
    result, outputs, start = _called(ctx, since, lambda: ctx.call(function, *arguments, **kwargs))
    s = Batch(b, start)
    s.count = count
    batches = iter(s.somehow(seeds, outputs))

    def stacked(_: Value) -> Value:
        rank = rank_of(batch := next(batches))
        if not -rank <= out_axes < rank:
            raise Unsupported("out_axes is not an axis of a result")
        moved = b.apply(np.moveaxis, batch, 0, out_axes) if out_axes % rank else batch
        return _new_array(ctx, moved)

    return mapped(ctx, stacked, result)


def _common_length(ctx: Lowering, arrays: list[Any]) -> Operand:
    if not arrays:
        raise Unsupported("no argument is mapped")
    count = ctx.apply(len, arrays[0])
    ctx.raise_if(ctx.apply(operator.eq, count, 0), ValueError, "vmap got a batch of no items")
    for other in arrays[1:]:
        if not lengths.equate(arrays[0].type.dims[0], other.type.dims[0]):
            differs = ctx.apply(operator.ne, count, ctx.apply(len, other))
            ctx.raise_if(differs, ValueError, "vmap got batches of different lengths")
    return count


def jacobian(ctx: Lowering, derivative: Value, /, *args: Value, **kwargs: Value) -> Value:
    """A call of what `jacobian` gave."""
    b, since = ctx.builder, next(clock)
    argnums, mode, sparse = (
        ctx.fixed(ctx.attribute(derivative, name)) for name in ("argnums", "mode", "sparse")
    )
    if sparse:
        raise Unsupported("a sparse Jacobian is made outside regions")
    arguments, inputs, trees = differentiated(ctx, argnums, args)
    function = ctx.attribute(derivative, "function")
    with kinks.followed():
        result, numbers, start = _called(
            ctx, since, lambda: ctx.call(function, *arguments, **kwargs)
        )
    outputs = [x for x in numbers if type_of(x).is_inexact]
    columns, rows = (_total_size(part) for part in (inputs, outputs))
    is_forward = mode == "forward" or (mode == "auto" and not 0 < rows < columns)
    linear = refusing_later(linearised, b, start, inputs, outputs, is_forward)
    batches = directions(b, linear, [])
    with b.deriving():
        edges = edges_of(b, linear.sources)
        blocks = [
            [_block(ctx, batch, edges, at, x, is_forward) for at, x in enumerate(linear.sources)]
            for batch in batches
        ]
    by_output, kinds = iter(blocks if is_forward else zip(*blocks, strict=True)), iter(numbers)

    def row(_: Value) -> Value:
        if not type_of(next(kinds)).is_inexact:
            return None
        parts = iter(next(by_output))
        found = tuple(mapped(ctx, lambda _: next(parts), tree, other=None) for tree in trees)
        return found if isinstance(argnums, tuple) else found[0]

    return mapped(ctx, row, result, other=None)


def _total_size(values: list[Any]) -> int:
    """On the call that is being compiled; zero if that is not known."""
    sizes = [lengths.size_of(type_of(value).dims) or 0 for value in values]
    return sum(sizes) if all(sizes) else 0


def _block(
    ctx: Lowering, batch: Any, edges: list[Any], at: int, source: Operand, is_forward: bool
) -> Value:
    b, own, inner = ctx.builder, rank_of(source), rank_of(batch) - 1
    if not own:
        return _new_array(ctx, b.apply(operator.getitem, batch, edges[at]))
    if len(edges) > 2:
        batch = b.apply(operator.getitem, batch, slice(*edges[at : at + 2]))
    if own > 1:
        axes = [(source, axis) for axis in range(own)] + [
            (batch, 1 + axis) for axis in range(inner)
        ]
        shape = tuple(b.apply(operator.getitem, b.shape(x), axis) for x, axis in axes)
        batch = b.apply(np.reshape, batch, shape)
    if is_forward and inner:
        batch = b.apply(np.transpose, batch, (*range(own, own + inner), *range(own)))
    return _new_array(ctx, batch)
