"""Applying the rule of one operation, with the unbroadcasting, casts and conjugation around it."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import support, table
from adcompiler.devices.transfers import to_device, to_host
from adcompiler.errors import RULE_ADVICE, DifferentiationError, Unsupported
from adcompiler.frontend.lowering import inline
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    Op,
    Operand,
    Statement,
    Var,
    map_leaves,
    operations,
    type_of,
    variables,
)
from adcompiler.ir.types import FLOAT, Form, Type, list_of
from adcompiler.table import Kind, Rule

_SYMMETRIC = (operator.mul, operator.matmul, np.dot)  # in x * x, both partials are the same


def derivative_type(t: Type) -> Type:
    if t.item:
        return list_of(derivative_type(t.item))
    form = Form.SCALAR if t.is_scalar else Form.ARRAY if t.device else t.form
    return Type(form, t.dtype if t.is_inexact else FLOAT.dtype, t.dims, device=t.device)


def name_after(derivative: Operand, primal: Var, firmly: bool = True) -> None:
    if isinstance(derivative, Var) and (derivative.op is None or derivative.op.derived):
        if firmly and primal.name and not derivative.name:
            derivative.name = f"d_{primal.name}"
        if derivative.hint in (None, "d_t"):
            derivative.hint = f"d_{primal.name or primal.hint or 't'}"


def conform(b: Builder, value: Operand, like: Operand) -> Operand:
    """A derivative that already has the shape of `like`, given its form and dtype too."""
    have, want = type_of(value), derivative_type(type_of(like))
    if want.item:
        return b.apply(p.make_list, value) if isinstance(value, list) else value
    if have.is_complex and not want.is_complex:
        value = b.apply(np.real, value)
    if have.device and not want.device:
        if want.is_scalar and b.defers:
            return b.apply(support.unbroadcast, value, ())
        return conform(b, b.apply(to_host, value), like)
    if want.device:
        value = b.apply(to_device, value)
    if want.is_scalar:
        if have.form is Form.ARRAY and have.rank == 0:
            return b.apply(operator.getitem, value, ())
        return value if have.is_scalar else b.apply(support.unbroadcast, value, ())
    if want.rank is not None and have.rank != want.rank:
        value = b.apply(support.spread, value, b.shape(like))
    if type_of(value).dtype != want.dtype:
        value = b.apply(p.cast, value, want.dtype)
    if want.form is Form.ARRAY and want.rank == 0 and type_of(value).form is not Form.ARRAY:
        return b.apply(np.array, value)
    mine = isinstance(value, Var) and value.op and value.op.derived and value.block is b.block
    if mine and value.type.is_array and value.type.rank == want.rank:
        value.type = replace(value.type, dims=want.dims)
    return value


def added(b: Builder, total: Operand, more: Operand, like: Var) -> Operand:
    """The sum of two derivatives of `like`. The first may be None, for zero."""
    if total is None:
        return more
    if like.type.rank == 0 and (like.type.is_array or type_of(total).device) and not like.type.item:
        return conform(b, b.apply(operator.add, total, more), like)
    return b.apply(operator.iadd, total, more)


def _active_arguments(op: Op, active: set[Var]) -> tuple[Rule, dict[Any, Operand]]:
    """The rule, and the arguments that carry a derivative. One without a partial is refused."""
    rule = table.lookup(op.fn) or Rule(op.fn, Kind.REFUSED)
    found = {}
    for key, value in rule.bind(op.args, op.kwargs).items():
        if key in rule.steps or not any(var in active for var in variables(value)):
            continue
        if key not in rule.vjps:
            which = key + 1 if isinstance(key, int) else key
            reason = f"no derivative is known for {rule.name}, argument {which}"
            raise DifferentiationError(
                reason + (rule.reason and f": {rule.reason}"), op.location, RULE_ADVICE
            )
        found[key] = value
    return rule, found


def refusals(
    statements: list[Statement], inputs: list[Var], output: Operand
) -> Iterator[DifferentiationError]:
    """An error for each operation that needs a rule and has none."""
    active = analysis.active(statements, inputs, output)
    for op in operations(statements):
        if op.fn is not p.pop and active.intersection(op.results):
            try:
                _active_arguments(op, active)
            except DifferentiationError as error:
                yield error


def _inline(
    b: Builder, op: Op, fn: Callable[..., Any], /, *args: Operand, **kwargs: Operand
) -> Operand:
    try:
        return inline(b, fn, *args, **kwargs)
    except Unsupported as error:
        reason = f"the rule for {table.name_of(op.fn)} does not cover this call: {error.reason}"
        raise DifferentiationError(reason, op.location, RULE_ADVICE) from None


@functools.cache
def _wanted_by(partial: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(partial).parameters)


def _partial(b: Builder, op: Op, partial: Callable[..., Any], g: Operand) -> Operand:
    known = {"g": g, "y": op.value, "x": op.args[0], **dict(zip("abcd", op.args, strict=False))}
    return _inline(b, op, partial, *(known[name] for name in _wanted_by(partial)))


def _conjugate(b: Builder, value: Operand) -> Operand:
    def conjugate(leaf: Operand) -> Operand:
        if type_of(leaf).item and type_of(leaf).is_complex:
            return inline(b, _conjugate_items, leaf)
        return b.apply(np.conjugate, leaf) if type_of(leaf).is_complex else leaf

    return map_leaves(conjugate, value)


def _conjugate_items(items: list[Any]) -> list[Any]:
    return [np.conjugate(item) for item in items]


def _matched(argument: Operand, derivative: Operand, b: Builder) -> Iterator[tuple[Var, Operand]]:
    """Each variable in an argument, beside its part of the argument's derivative."""
    if isinstance(argument, Var):
        yield argument, derivative
    elif isinstance(argument, tuple | list):
        for at, part in enumerate(argument):
            whole = isinstance(derivative, Var)
            item = b.apply(operator.getitem, derivative, at) if whole else derivative[at]
            yield from _matched(part, item, b)


def pull_back(b: Builder, op: Op, g: Operand, active: set[Var]) -> list[tuple[Var, Operand]]:
    """What the cotangent of an operation's result contributes to each active operand."""
    rule, arguments = _active_arguments(op, active)
    if type_of(g).device and not op.on_device:  # only numbers can meet it as it is
        if any(var.type.is_mutable for var in variables(op.args)):
            g = b.apply(operator.getitem, b.apply(to_host, g), ())
    # Moving values about commutes with conjugation; only a complex factor calls for it.
    mixes = rule.holomorphic and not rule.jointly and any(r.type.is_complex for r in op.results)
    g = _conjugate(b, g) if mixes else g
    if (
        op.fn in _SYMMETRIC
        and op.args[0] is op.args[1]
        and (type_of(op.args[0]).rank == 1 or op.fn is operator.mul)
    ):
        g, arguments = b.apply(operator.mul, 2, g), dict([next(iter(arguments.items()))])
    found = []
    # An update reads the cotangent for its value before clearing that part for its array.
    for key in reversed(arguments) if op.fn in p.UPDATES else arguments:
        if rule.kind is Kind.ELEMENTWISE:
            result = _partial(b, op, rule.vjps[key], g)
            result = b.apply(support.unbroadcast, result, b.shape(arguments[key]))
        else:
            leading = (g,) if rule.kind is Kind.LINEAR else (g, op.value)
            result = _inline(b, op, rule.vjps[key], *leading, *op.args, **op.kwargs)
        for var, part in _matched(arguments[key], _conjugate(b, result) if mixes else result, b):
            if var in active:
                found.append((var, conform(b, part, var)))
    return found


def push_forward(
    b: Builder, op: Op, tangent: Callable[[Operand], Operand], active: set[Var]
) -> Any:
    """The tangents of an operation's results, given a way to get those of its operands."""
    rule, arguments = _active_arguments(op, active)

    def on_tangents(keys: Any) -> Operand:
        assert rule.signature
        call = rule.signature.bind(*op.args, **op.kwargs)
        call.arguments |= {key: map_leaves(tangent, call.arguments[key]) for key in keys}
        names = list(call.arguments)
        args = [call.arguments[name] for name in names[: len(op.args)]]
        kwargs = {name: call.arguments[name] for name in op.kwargs}
        return b.apply(op.fn, *args, **kwargs)

    if rule.jointly:
        terms = [on_tangents(rule.vjps.keys() & rule.bind(op.args, op.kwargs).keys())]
    elif rule.kind is Kind.LINEAR:
        terms = [on_tangents([key]) for key in arguments]
    elif rule.kind is Kind.ELEMENTWISE:
        terms = [_partial(b, op, rule.vjps[key], tangent(x)) for key, x in arguments.items()]
    else:
        terms = [
            _inline(b, op, rule.jvps[key], map_leaves(tangent, x), op.value, *op.args, **op.kwargs)
            for key, x in arguments.items()
        ]
    found: list[Operand] = []
    for at, result in enumerate(op.results):
        if result not in active:
            found.append(None)
            continue
        parts = [term[at] if op.packing else term for term in terms]
        total = functools.reduce(functools.partial(b.apply, operator.add), parts)
        if rule.kind is Kind.ELEMENTWISE:
            total = b.apply(support.spread, total, b.shape(result))
        found.append(conform(b, total, result))
    return found
