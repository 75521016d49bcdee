"""Lowering expressions, and the targets of assignments."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gast

from adcompiler import origins
from adcompiler.errors import Location, Unsupported
from adcompiler.frontend import iteration, operators, sequences
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Cell,
    Closure,
    Consumer,
    Container,
    Entries,
    External,
    Frame,
    Keywords,
    Maybe,
    OneShot,
    Stream,
    Super,
    Value,
    Walk,
    fold,
    is_constant,
    is_number,
)
from adcompiler.ir.nodes import Operand, type_of
from adcompiler.ir.types import TEXT, Form
from adcompiler.python import scopes
from adcompiler.python.definitions import FunctionNode
from adcompiler.python.protocols import OPERATORS

MOST_STEPS = 400_000
_UNBOUND = {
    UnboundLocalError: "cannot access local variable {!r} where it is not associated with a value",
    NameError: "cannot access free variable {!r} where it is not associated with a value",
}
Runner = Callable[[Lowering, list[gast.stmt]], None]  # lowers the statements that others hold
Comprehension = gast.ListComp | gast.DictComp | gast.GeneratorExp


def locate(ctx: Lowering, node: gast.expr | gast.stmt | gast.pattern) -> None:
    frame = ctx.frame
    if not frame.hidden:
        if isinstance(node, gast.stmt):
            header = getattr(node, "test", None) or getattr(node, "iter", node)
            last = node.lineno if isinstance(node, gast.FunctionDef) else header.end_lineno
            frame.statement = range(node.lineno, (last or node.lineno) + 1)
        end = node.end_lineno == node.lineno and node.end_col_offset or 10_000
        place = frame.filename, node.lineno, frame.function, (node.col_offset, end)
        ctx.builder.location = Location(*place, frame.caller, frame.statement)


def evaluate(ctx: Lowering, node: gast.expr) -> Value:
    return ctx.sure(evaluate_maybe(ctx, node))


def evaluate_maybe(ctx: Lowering, node: gast.expr) -> Value:
    """For a value that is only moved or tested, and so may be None on some paths."""
    ctx.steps += 1
    if ctx.steps > MOST_STEPS:
        raise Unsupported("the code is too large to compile as one region")
    return ctx.narrowed(_value_of(ctx, node))


def _value_of(ctx: Lowering, node: gast.expr) -> Value:
    match node:
        case gast.Name():
            try:
                return variable(ctx, node.id)
            except Unsupported:
                locate(ctx, node)
                raise
        case gast.Constant():
            return node.value
        case gast.Call():
            return _call(ctx, node)
        case gast.Attribute():
            value = evaluate(ctx, node.value)
            locate(ctx, node)
            return ctx.attribute(value, node.attr)
        case gast.BinOp():
            a, b = evaluate(ctx, node.left), evaluate(ctx, node.right)
            locate(ctx, node)
            return operators.binary(ctx, OPERATORS[type(node.op)], a, b)
        case gast.Subscript():
            value, key = evaluate(ctx, node.value), evaluate(ctx, node.slice)
            locate(ctx, node)
            return ctx.kind(value).item(key)
        case gast.Slice():
            return slice(*(x and evaluate(ctx, x) for x in (node.lower, node.upper, node.step)))
        case gast.UnaryOp():
            value = evaluate_maybe(ctx, node.operand)
            value = value if isinstance(node.op, gast.Not) else ctx.sure(value)
            locate(ctx, node)
            return operators.unary(ctx, OPERATORS[type(node.op)], value)
        case gast.Compare():
            return _compare(ctx, node)
        case gast.BoolOp():
            steps = [functools.partial(evaluate_maybe, ctx, part) for part in node.values]
            return _short_circuit(ctx, isinstance(node.op, gast.And), steps)
        case gast.IfExp():
            arms = (functools.partial(evaluate_maybe, ctx, x) for x in (node.body, node.orelse))
            return ctx.branch(condition(ctx, node.test), *arms)
        case gast.Tuple():
            return tuple(evaluate_all(ctx, node.elts))
        case gast.List():
            return Container(list, evaluate_all(ctx, node.elts))
        case gast.Dict():
            return _dict(ctx, node)
        case gast.ListComp():
            items = Container(list, [])
            append = functools.partial(sequences.append, ctx, items)
            _comprehension(ctx, node, [node.elt])(Consumer(append, None))
            return items
        case gast.DictComp():
            mapping = ctx.kind(Container(dict, {}))
            consumer = Consumer(lambda entry: mapping.set_item(*ctx.static_items(entry)), None)
            _comprehension(ctx, node, [node.key, node.value])(consumer)
            return mapping.value
        case gast.GeneratorExp():
            return OneShot(Stream(_comprehension(ctx, node, [node.elt])))
        case gast.NamedExpr():
            assign(ctx, node.target, value := evaluate_maybe(ctx, node.value))
            return value
        case gast.Lambda():
            return closure(ctx, node)
        case gast.JoinedStr():
            return _formatted(ctx, node)
    locate(ctx, node)
    raise Unsupported(f"a {type(node).__name__} expression is not compiled")


def evaluate_all(ctx: Lowering, nodes: list[gast.expr]) -> list[Value]:
    values = []
    for node in nodes:
        if isinstance(node, gast.Starred):
            values += iteration.listed(ctx, evaluate(ctx, node.value))
        else:
            values.append(evaluate_maybe(ctx, node))
    return values


def home_of(ctx: Lowering, name: str) -> Cell | External | None:
    """Where a variable lives: in a cell, in the closure of a live function, or in a module."""
    scope: Frame | External | None = ctx.frame
    while isinstance(scope, Frame):
        if name in scope.globals:
            return None
        if name in scope.cells:
            return scope.cells[name]
        scope = scope.outer
    return scope if scope and name in scope.live.__code__.co_freevars else None


def variable(ctx: Lowering, name: str) -> Value:
    home = home_of(ctx, name)
    if isinstance(home, Cell):
        value = ctx.heap[home]
    elif home:
        value = ctx.inputs.captured(home, name)
    else:
        trusted = ctx.frame.hidden or origins.is_stock(ctx.frame.filename)
        value = ctx.inputs.global_value(ctx.frame.namespace, name, trusted)
    if isinstance(value, Maybe) and value.absent is UNSET:
        if not ctx.frame.hidden:
            error = UnboundLocalError if name in ctx.frame.cells else NameError
            missing = ctx.apply(operator.not_, value.is_there)
            ctx.raise_if(missing, error, _UNBOUND[error].format(name))
        value = value.value
    if value is UNSET:
        raise Unsupported(f"{name} has no value here")
    return value


def bind(ctx: Lowering, name: str, value: Value) -> None:
    cell = home_of(ctx, name)
    if not isinstance(cell, Cell):
        raise Unsupported(f"it assigns to {name}, which lives outside the region")
    ctx.label(value, name.removeprefix("_ad_"))  # a twin has variables of its own
    ctx.heap[cell] = value


def assign(ctx: Lowering, target: gast.expr, value: Value) -> None:
    if isinstance(target, gast.Name):
        bind(ctx, target.id, value)
    elif isinstance(target, gast.Attribute):
        owner = evaluate(ctx, target.value)
        locate(ctx, target)
        ctx.kind(owner).set_attribute(target.attr, value)
    elif isinstance(target, gast.Subscript):
        owner, key = evaluate(ctx, target.value), evaluate(ctx, target.slice)
        locate(ctx, target)
        ctx.kind(owner).set_item(key, value)
    else:
        assert isinstance(target, gast.Tuple | gast.List)
        locate(ctx, target)
        for part, item in zip(target.elts, _spread_over(ctx, target.elts, value), strict=True):
            assign(ctx, part.value if isinstance(part, gast.Starred) else part, item)


def _spread_over(ctx: Lowering, targets: list[gast.expr], value: Value) -> list[Value]:
    value = ctx.sure(value)
    stars = [at for at, part in enumerate(targets) if isinstance(part, gast.Starred)]
    if not stars:
        return iteration.unpacked(ctx, value, len(targets))
    before, after = stars[0], len(targets) - stars[0] - 1
    whole = iteration.collect(ctx, value)
    short = ctx.apply(operator.lt, ctx.kind(whole).length(), before + after)
    ctx.raise_if(short, ValueError, "not enough values to unpack")
    keys = [*range(before), slice(before, -after or None), *range(-after, 0)]
    return [ctx.kind(whole).item(key) for key in keys]


def _dict(ctx: Lowering, node: gast.Dict) -> Value:
    entries: Entries = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            entries |= ctx.kind(evaluate(ctx, value)).entries()
        else:
            name = ctx.key(evaluate(ctx, key))
            entries[name] = evaluate_maybe(ctx, value)
    return Container(dict, entries)


def condition(ctx: Lowering, node: gast.expr) -> Operand:
    """Evaluate for truth alone, so that `a and b` need not give `a` and `b` one type."""
    if isinstance(node, gast.BoolOp):
        steps = [functools.partial(condition, ctx, value) for value in node.values]
        return ctx.truth(_short_circuit(ctx, isinstance(node.op, gast.And), steps, True))
    value = (
        _compare(ctx, node, True) if isinstance(node, gast.Compare) else evaluate_maybe(ctx, node)
    )
    locate(ctx, node)
    return ctx.truth(value)


def _short_circuit(
    ctx: Lowering, is_and: bool, steps: Sequence[Callable[[], Value]], is_test: bool = False
) -> Value:
    first = steps[0]()
    if len(steps) == 1:
        return first
    is_bool = is_number(first) and type_of(first).dtype == bool
    is_known = is_bool and (is_test or type_of(first).form is Form.PYTHON)
    arms = [
        lambda: _short_circuit(ctx, is_and, steps[1:], is_test),
        lambda: not is_and if is_known else first if is_and else _if_there(first),
    ]
    return ctx.branch(ctx.truth(first), *(arms if is_and else arms[::-1]))


def _compare(ctx: Lowering, node: gast.Compare, is_test: bool = False) -> Value:
    operands = [evaluate_maybe(ctx, node.left)]

    def compare(at: int) -> Value:
        op, right = node.ops[at], node.comparators[at]
        if isinstance(op, gast.In | gast.NotIn) and isinstance(right, gast.Set):
            operands[at + 1 :] = [_choices(ctx, right)]
        else:
            operands[at + 1 :] = [evaluate(ctx, right)]
        a, b = operands[at:]
        locate(ctx, node)
        if isinstance(op, gast.Is | gast.IsNot):
            same = operators.identical(ctx, a, b)
            return same if isinstance(op, gast.Is) else ctx.apply(operator.not_, same)
        a = ctx.sure(a)
        if isinstance(op, gast.In | gast.NotIn):
            found = operators.contains(ctx, b, a)
            return found if isinstance(op, gast.In) else operators.unary(ctx, operator.not_, found)
        return operators.binary(ctx, OPERATORS[type(op)], a, b)

    return _short_circuit(
        ctx, True, [functools.partial(compare, at) for at in range(len(node.ops))], is_test
    )


def _choices(ctx: Lowering, node: gast.Set) -> frozenset[Any]:
    """A set that is made only to be searched."""
    return frozenset(map(ctx.key, evaluate_all(ctx, node.elts)))


def closure(ctx: Lowering, node: FunctionNode) -> Value:
    spec = node.args
    positional = [*spec.posonlyargs, *spec.args]
    pairs = [
        *zip(positional[len(positional) - len(spec.defaults) :], spec.defaults, strict=True),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    return Closure(node, ctx.frame, {p.id: evaluate(ctx, value) for p, value in pairs if value})


def _call(ctx: Lowering, node: gast.Call) -> Value:
    function = evaluate(ctx, node.func)
    if function is super and not node.args:
        return Super(variable(ctx, "__class__"), ctx.frame.receiver)
    args = evaluate_all(ctx, node.args)
    kwargs: Keywords = {}
    for keyword in node.keywords:
        more = (
            {keyword.arg: evaluate_maybe(ctx, keyword.value)}
            if keyword.arg
            else ctx.kind(evaluate(ctx, keyword.value)).entries()
        )
        if any(name in kwargs or not isinstance(name, str) for name in more):
            raise Unsupported("a keyword is repeated, or is not a string")
        kwargs |= more
    locate(ctx, node)
    return ctx.call(function, *args, **kwargs)


def _formatted(ctx: Lowering, node: gast.JoinedStr) -> Value:
    template, fields = "", []
    for part in node.values:
        if not isinstance(part, gast.FormattedValue):
            template += str(evaluate(ctx, part)).replace("{", "{{").replace("}", "}}")
            continue
        fields.append(ctx.operand(evaluate(ctx, part.value)))
        spec = evaluate(ctx, part.format_spec) if part.format_spec else ""
        if not isinstance(spec, str):
            raise Unsupported("the format is known only at run time")
        template += "{" + (f"!{chr(part.conversion)}" if part.conversion > 0 else "")
        template += (spec and f":{spec}") + "}"
    if is_constant(tuple(fields)):
        return fold(template.format, *fields)
    return ctx.builder.typed(str.format, TEXT, template, *fields)


def _comprehension(
    ctx: Lowering, node: Comprehension, parts: list[gast.expr]
) -> Callable[[Consumer], None]:
    """Start on the outermost iterable now, as Python does, and leave the rest for later."""

    def clause(at: int, items: Walk | Stream, consumer: Consumer) -> None:
        generator = node.generators[at]

        def filtered(tests: list[gast.expr]) -> None:
            if tests:
                ctx.branch(condition(ctx, tests[0]), lambda: filtered(tests[1:]), lambda: None)
            elif at + 1 < len(node.generators):
                clause(at + 1, start(node.generators[at + 1]), consumer)
            else:
                values = tuple(map(functools.partial(evaluate, ctx), parts))
                consumer.take(values if len(values) > 1 else values[0])

        def body(item: Value) -> None:
            assign(ctx, generator.target, item)
            filtered(generator.ifs)

        locate(ctx, generator.iter)
        iteration.repeat(ctx, items, body, consumer.going, brief=True)

    def start(generator: gast.comprehension) -> Walk | Stream:
        iterable = evaluate(ctx, generator.iter)
        locate(ctx, generator.iter)
        return iteration.iterate(ctx, iterable)

    def feed(consumer: Consumer) -> None:
        names = scopes.assigned(generator.target for generator in node.generators)
        cells = {name: Cell(name=name) for name in sorted(names)}
        frame = replace(outer, cells=cells, outer=outer, globals=set())
        with ctx.entered(frame, ctx.active_calls):
            clause(0, outermost, consumer)

    outermost, outer = start(node.generators[0]), ctx.frame
    return ctx.in_this_frame(feed)


def _if_there(value: Value) -> Value:
    """A value that has proved true, and so is not None."""
    return value.value if isinstance(value, Maybe) else value
