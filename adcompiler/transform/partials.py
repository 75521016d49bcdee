"""Applying the rule of one operation, with the unbroadcasting, casts and conjugation around it."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, cast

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
from adcompiler.ir.types import FLOAT, INT, Form, Type, list_of
from adcompiler.table import Kind, Rule
from adcompiler.transform import kinks

_SYMMETRIC = (operator.mul, operator.matmul, np.dot)  # in x * x, both partials are the same
# Their partials only multiply or divide a float by an operand, which is safe for any int or bool.
_ONLY_SCALE = (operator.mul, operator.imul, np.multiply, operator.truediv, np.divide)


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
            value = b.apply(operator.getitem, value, ())
        elif not have.is_scalar:
            value = b.apply(support.unbroadcast, value, ())
        # A Python float that is added to a single-precision part would be rounded to it.
        is_narrow = have.is_inexact and _widened_dtype(type_of(value), want.dtype)
        return b.apply(p.cast, value, is_narrow) if is_narrow else value
    if want.rank is not None and have.rank != want.rank:
        value = b.apply(support.spread, value, b.shape(like))
    if type_of(value).dtype != want.dtype:
        value = b.apply(p.cast, value, want.dtype)
    if want.form is Form.ARRAY and want.rank == 0 and type_of(value).form is not Form.ARRAY:
        return b.apply(np.array, value)
    if isinstance(value, Var) and value.op and value.op.derived and value.block is b.block:
        if value.type.is_array and value.type.rank == want.rank:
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


def _matched(argument: Operand, derivative: Any, b: Builder) -> Iterator[tuple[Var, Operand]]:
    """Each variable in an argument, beside its part of the argument's derivative."""
    if isinstance(argument, Var):
        yield argument, derivative
    elif isinstance(argument, tuple | list):
        for at, part in enumerate(argument):
            whole = isinstance(derivative, Var)
            item = b.apply(operator.getitem, derivative, at) if whole else derivative[at]
            yield from _matched(part, item, b)


def _widened_dtype(t: Type, result: np.dtype[Any]) -> np.dtype[Any] | None:
    """The dtype in which such a value has the precision of this result, unless it has already."""
    if not t.is_numeric or t.form is Form.PYTHON or t.unset:
        return None
    real = np.finfo(result).dtype
    wide: np.dtype[Any] = np.promote_types(t.dtype, real) if t.is_inexact else real
    return None if wide == t.dtype else wide


def _widened(b: Builder, op: Op, rule: Rule) -> Op:
    """The operation as its rule sees it: numbers in the result's precision, and counts signed.

    NumPy widens an operand only as it meets the others. A rule also computes with it alone, or
    with a Python float, where it would wrap around, underflow or lose digits.
    """
    precise = [r.type.dtype for r in op.results if r.type.is_numeric and r.type.is_inexact]
    if not precise or op.fn is operator.getitem or op.fn in p.UPDATES:
        return op

    def widen(key: Any, x: Operand) -> Operand:
        t, wide = type_of(x), None
        is_whole = t.is_numeric and not t.is_inexact
        if key in rule.vjps:
            if not (rule.jointly or (is_whole and op.fn in _ONLY_SCALE)):
                wide = _widened_dtype(t, np.result_type(*precise))
        elif is_whole and (t.dtype.kind == "u" or (t.dtype.kind == "i" and t.dtype.itemsize < 4)):
            if not isinstance(x, Var):
                return int(x)  # type: ignore[arg-type]
            wide = INT.dtype
        elif t.is_inexact and key not in rule.steps and not rule.jointly:
            wide = _widened_dtype(t, np.result_type(*precise))
        if wide is None:
            return x
        return b.apply(p.cast, x, wide) if isinstance(x, Var) else wide.type(x)

    keys = {
        at: key
        for key, given in rule.bind(tuple(range(len(op.args))), {k: k for k in op.kwargs}).items()
        for at in (given if isinstance(given, tuple | dict) else (given,))
    }
    wide = {
        at: map_leaves(functools.partial(widen, keys[at]), x)
        for at, x in (*enumerate(op.args), *op.kwargs.items())
    }
    args = tuple(wide[at] for at in range(len(op.args)))
    return replace(op, args=args, kwargs={name: wide[name] for name in op.kwargs})


def pull_back(b: Builder, op: Op, g: Operand, active: set[Var]) -> list[tuple[Var, Operand]]:
    """What the cotangent of an operation's result contributes to each active operand."""
    if not kinks.is_watched():
        return _pull_back(b, op, g, active)
    start = len(b.block.statements)
    if (smooth := kinks.smoothed(b, op, active)) is not None:
        return _back_through(b, b.block.statements[start:], smooth, g, active)
    gaps, place = kinks.gaps(b, op, active, _pull_back), kinks.described(op.location)
    built, found = b.block.statements[start:], _pull_back(b, op, g, active)
    for gap, mask, opaque in gaps:
        zeros = inline(b, kinks.marker, gap, mask, place, opaque)
        found += _back_through(b, built, gap, zeros, active)
    return found


def _back_through(
    b: Builder, built: list[Statement], value: Operand, g: Operand, active: set[Var]
) -> list[tuple[Var, Operand]]:
    """Pull a cotangent back through straight code that has just been built from active values."""
    live = analysis.active(built, active, value)
    adjoints = {var: conform(b, g, var) for var in live if var is value}
    for op in reversed(list(operations(built))):
        if op.results[0] in adjoints:
            for var, part in _pull_back(b, op, adjoints.pop(op.results[0]), live):
                adjoints[var] = added(b, adjoints.get(var), part, var)
    return list(adjoints.items())


def _pull_back(b: Builder, op: Op, g: Operand, active: set[Var]) -> list[tuple[Var, Operand]]:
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
    found, op = [], _widened(b, op, rule)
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
    if not kinks.is_watched():
        return _push_forward(b, op, tangent, active)
    start = len(b.block.statements)
    if (smooth := kinks.smoothed(b, op, active)) is not None:
        change = _forward_through(b, b.block.statements[start:], smooth, tangent, active)
        return [conform(b, change, op.value)]
    gaps, place = kinks.gaps(b, op, active, _pull_back), kinks.described(op.location)
    built, found = b.block.statements[start:], _push_forward(b, op, tangent, active)
    for gap, mask, opaque in gaps:
        change = _forward_through(b, built, gap, tangent, active)
        zero = inline(b, kinks.tangent_marker, gap, change, mask, place, opaque)
        found = [
            None if t is None else conform(b, b.apply(operator.add, t, zero), result)
            for t, result in zip(found, op.results, strict=True)
        ]
    return found


def _forward_through(
    b: Builder,
    built: list[Statement],
    value: Operand,
    tangent: Callable[[Operand], Operand],
    active: set[Var],
) -> Operand:
    """The tangent of straight code that has just been built from active values."""
    live = analysis.active(built, active, value)
    made: dict[Var, Operand] = {}

    def known(x: Operand) -> Operand:
        return made[x] if isinstance(x, Var) and x in made else tangent(x)

    for op in operations(built):
        if op.results[0] in live:
            made[op.results[0]] = _push_forward(b, op, known, live)[0]
    return known(value)


def _push_forward(
    b: Builder, op: Op, tangent: Callable[[Operand], Operand], active: set[Var]
) -> Any:
    rule, arguments = _active_arguments(op, active)
    given, op = rule.bind(op.args, op.kwargs), _widened(b, op, rule)

    def on_tangents(keys: Any) -> Operand:
        assert rule.signature
        call = rule.signature.bind(*op.args, **op.kwargs)
        call.arguments |= {key: map_leaves(tangent, given[key]) for key in keys}
        names = list(call.arguments)
        args = [call.arguments[name] for name in names[: len(op.args)]]
        kwargs = {name: call.arguments[name] for name in op.kwargs}
        return b.apply(op.fn, *args, **kwargs)

    if rule.jointly:
        terms = [on_tangents(rule.vjps.keys() & given.keys())]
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
        parts = [cast(Any, term)[at] if op.packing else term for term in terms]
        total = functools.reduce(functools.partial(b.apply, operator.add), parts)
        if rule.kind is Kind.ELEMENTWISE:
            total = b.apply(support.spread, total, b.shape(result))
        found.append(conform(b, total, result))
    return found
