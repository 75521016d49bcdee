"""Derivatives taken inside a region. They are transformed on the spot, and become part of it."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.errors import DifferentiationError, Unsupported
from adcompiler.frontend import arrays, iteration
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    Array,
    Cell,
    Container,
    External,
    Value,
    is_constant,
    is_dict,
    is_numeric,
    is_sequence,
)
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.transform import kinks
from adcompiler.transform.forward import forward
from adcompiler.transform.partials import conform
from adcompiler.transform.ranks import settle_ranks
from adcompiler.transform.reverse import reverse
from adcompiler.trees import structure


def parts_of(ctx: Lowering, value: Value) -> dict[Any, Value]:
    if is_dict(value):
        return ctx.kind(value).entries()
    if is_sequence(value):
        return dict(enumerate(ctx.static_items(value)))
    if isinstance(value, Container):
        return dict(ctx.heap.entries(value))
    raise Unsupported(f"an inner derivative of a {ctx.class_of(value).__name__} is not compiled")


def mapped(
    ctx: Lowering,
    leaf: Callable[..., Value],
    tree: Value,
    *others: Value,
    other: Any = ...,
    linked: bool = False,
) -> Value:
    """The tree with `leaf` applied to its numbers and arrays. `other` replaces its other leaves."""
    if is_numeric(tree):
        return leaf(tree, *others)
    if is_constant(tree) and not isinstance(tree, tuple):
        return tree if other is ... else other
    cls, theirs = ctx.class_of(tree), [{} if x is None else parts_of(ctx, x) for x in others]
    ours = parts_of(ctx, tree)
    if any(x and x.keys() != ours.keys() for x in theirs):
        raise Unsupported("the tangent does not have the structure of the argument")
    parts = {
        key: mapped(ctx, leaf, part, *(x.get(key) for x in theirs), other=other, linked=linked)
        for key, part in ours.items()
    }
    if issubclass(cls, tuple):
        return tuple.__new__(cls, parts.values())
    plain = is_dict(tree) or cls is list or hasattr(cls, "__dataclass_fields__")
    cls = getattr(tree, "cls", cls) if plain or other is ... else structure.Tangent
    made = Container(cls, list(parts.values()) if cls is list else parts)
    if linked:  # so that a change to the copy or to the original is noticed
        original = tree if isinstance(tree, Container) else Cell()
        if isinstance(tree, External):
            original.path = tree.path
        made.link(original)
    return made


def by_value(ctx: Lowering, value: Value, as_float: bool) -> Value:
    """A variable of its own. It stays linked to the original, so a write to either is noticed."""
    if as_float and not type_of(ctx.operand(value)).is_inexact:
        value = (
            arrays.operate(ctx, p.cast, value, np.dtype(float))
            if isinstance(value, Array)
            else ctx.call(float, value)
        )
    return arrays.operate(ctx, p.same, value)


def refusing_later(transform: Callable[..., Any], *args: Any) -> Any:
    """An operation without a rule may be on a path that is never taken."""
    try:
        with kinks.watched_if_followed():
            return transform(*args)
    except DifferentiationError as error:
        raise Unsupported(error.reason, error.location) from None


def _split(ctx: Lowering, result: Value, has_aux: bool) -> tuple[Value, Value]:
    if not has_aux:
        return result, None
    value, aux = iteration.unpacked(ctx, result, 2)
    return value, aux


def differentiated(
    ctx: Lowering, argnums: Any, args: tuple[Value, ...]
) -> tuple[list[Value], list[Any], list[Value]]:
    """The arguments with those named passed by value, their leaves, and their trees as they are."""
    positions = argnums if isinstance(argnums, tuple) else (argnums,)
    if not all(0 <= at < len(args) for at in positions):
        raise Unsupported("argnums names no argument")
    arguments, shapes = list(args), []
    leaves: list[Any] = []

    def own(value: Value, as_float: bool) -> Value:
        copy = by_value(ctx, value, as_float)
        leaves.append(ctx.operand(copy))
        return copy

    for at in positions:
        before, as_float = len(leaves), is_numeric(args[at])
        shapes.append(mapped(ctx, lambda x: x, args[at]))
        arguments[at] = mapped(ctx, lambda x, f=as_float: own(x, f), args[at], linked=True)
        if not all(var.type.is_inexact for var in leaves[before:]) or len(leaves) == before:
            raise Unsupported("an inner derivative is taken with respect to ints")
    return arguments, leaves, shapes


def gradient(ctx: Lowering, derivative: Value, /, *args: Value, **kwargs: Value) -> Value:
    """A call of what `grad` or `value_and_grad` gave."""
    argnums, has_aux, with_value = (
        ctx.fixed(ctx.attribute(derivative, name)) for name in ("argnums", "has_aux", "with_value")
    )
    ctx.inputs.wants_kernels |= bool(ctx.fixed(ctx.attribute(derivative, "jit")))
    arguments, leaves, shapes = differentiated(ctx, argnums, args)
    start = len(ctx.builder.block.statements)
    with kinks.followed():
        result = ctx.call(ctx.attribute(derivative, "function"), *arguments, **kwargs)
    settle_ranks(ctx.builder, start)
    value, _ = pair = _split(ctx, result, has_aux)
    output = ctx.operand(value) if is_numeric(value) else None
    if type_of(output).rank or type_of(output).is_complex or not type_of(output).is_numeric:
        raise Unsupported("the result of the inner function is not a real scalar")
    found = iter(refusing_later(reverse, ctx.builder, start, leaves, [(output, 1.0)])[0])
    trees = tuple(mapped(ctx, lambda _: ctx.wrap(next(found)), tree, other=None) for tree in shapes)
    result = trees if isinstance(argnums, tuple) else trees[0]
    if with_value:
        return pair if has_aux else value, result
    return (result, pair[1]) if has_aux else result


def tangent(
    ctx: Lowering,
    f: Value,
    primals: Value,
    tangents: Value,
    *,
    has_aux: Value = False,
    jit: Value = False,
) -> Value:
    """A call of `jvp`."""
    b = ctx.builder
    seeds: dict[Var, Operand] = {}

    def own(value: Value, given: Value) -> Value:
        if given is None:
            return value
        if not is_numeric(given):
            raise Unsupported("the tangent of an array is not an array")
        copy, seed = (
            by_value(ctx, value, type_of(ctx.operand(given)).is_inexact),
            ctx.operand(given),
        )
        var: Any = ctx.operand(copy)
        if var.type.is_inexact:
            if (
                type_of(seed).rank != var.type.rank
                or type_of(seed).is_complex > var.type.is_complex
            ):
                raise Unsupported("the tangent does not have the type of its argument")
            if var.type.is_array and type_of(seed).dims != var.type.dims:
                differs = b.apply(operator.ne, b.shape(seed), b.shape(var))
                ctx.raise_if(
                    differs, ValueError, "a tangent does not have the shape of its argument"
                )
            with b.deriving():
                seed = (
                    b.apply(p.same, seed)
                    if type_of(seed).is_inexact
                    else b.apply(p.cast, seed, var.type.dtype)
                )
                seeds[var] = conform(b, seed, var)
        return copy

    pairs = list(zip(iteration.listed(ctx, primals), iteration.listed(ctx, tangents), strict=False))
    if len(pairs) != ctx.kind(primals).length() or len(pairs) != ctx.kind(tangents).length():
        raise Unsupported("there is not one tangent for each argument")
    arguments = [x if t is None else mapped(ctx, own, x, t, linked=True) for x, t in pairs]
    start = len(b.block.statements)
    has_aux = ctx.fixed(has_aux)
    with kinks.followed():
        value, aux = _split(ctx, ctx.call(f, *arguments), has_aux)
    outputs: list[Operand] = []
    mapped(ctx, lambda leaf: outputs.append(ctx.operand(leaf)), value)
    found = zip(outputs, refusing_later(forward, b, start, seeds, outputs), strict=True)

    def take(_: Value) -> Value:
        output, derivative = next(found)
        return ctx.wrap(derivative) if type_of(output).is_inexact else None

    result = value, mapped(ctx, take, value, other=None)
    return (*result, aux) if has_aux else result


def stopped(ctx: Lowering, x: Value) -> Value:
    """A call of `stop_gradient`."""

    def stop(value: Value) -> Value:
        operand = ctx.operand(value)
        return ctx.wrap(ctx.apply(p.detached, operand)) if isinstance(operand, Var) else value

    return mapped(ctx, stop, x)
