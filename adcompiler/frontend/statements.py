"""Lowering statements."""

import functools
import importlib
import operator

import gast

from adcompiler.errors import Unsupported
from adcompiler.frontend import arrays, iteration, operators, patterns, speculation
from adcompiler.frontend.expressions import (
    assign,
    bind,
    closure,
    condition,
    evaluate,
    evaluate_all,
    evaluate_maybe,
    locate,
    variable,
)
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Array,
    External,
    Flag,
    Maybe,
    Value,
    evaluate_now,
    is_numeric,
)
from adcompiler.ir.shapes import is_basic
from adcompiler.python import scopes
from adcompiler.python.definitions import FunctionNode
from adcompiler.python.protocols import OPERATORS


def run_function(ctx: Lowering, node: FunctionNode) -> Value:
    end = gast.copy_location(gast.Return(None), node)
    run(ctx, [*scopes.body_of(node), end])
    result = ctx.heap[ctx.frame.result]
    return result.value if isinstance(result, Maybe) and result.absent is UNSET else result


def run(ctx: Lowering, statements: list[gast.stmt]) -> None:
    for at, node in enumerate(statements):
        locate(ctx, node)
        if isinstance(node, gast.If):
            exits = [scopes.always_exits(arm) for arm in (node.body, node.orelse)]
            if any(exits):  # fold what follows into the other arm
                arms = zip((node.body, node.orelse), exits, strict=True)
                _choose(
                    ctx, node, *(arm if out else arm + statements[at + 1 :] for arm, out in arms)
                )
                return
        _execute(ctx, node)
        if ctx.heap[ctx.frame.running] is not True:
            _if_running(ctx, statements[at + 1 :])
            return


def _execute(ctx: Lowering, node: gast.stmt) -> None:
    match node:
        case gast.Return():
            _leave(ctx, evaluate_maybe(ctx, node.value) if node.value else None)
        case gast.Assign():
            value = evaluate_maybe(ctx, node.value)
            for target in node.targets:
                assign(ctx, target, value)
        case gast.AnnAssign():
            if node.value:
                assign(ctx, node.target, evaluate_maybe(ctx, node.value))
        case gast.AugAssign():
            _update(ctx, node)
        case gast.If():
            _choose(ctx, node, node.body, node.orelse)
        case gast.Expr():
            _expression(ctx, node)
        case gast.For():
            _for(ctx, node)
        case gast.While():
            _while(ctx, node)
        case gast.Continue():
            ctx.heap[ctx.frame.running] = False
        case gast.Break():
            ctx.heap[ctx.frame.running] = ctx.heap[ctx.frame.unbroken[-1]] = False
        case gast.Raise():
            _raise(ctx, node)
        case gast.Assert():
            _assert(ctx, node)
        case gast.FunctionDef():
            decorators, function = evaluate_all(ctx, node.decorator_list), closure(ctx, node)
            for decorator in reversed(decorators):
                function = ctx.call(decorator, function)
            bind(ctx, node.name, function)
        case gast.Import():
            for alias in node.names:
                module = evaluate_now(importlib.import_module, alias.name)
                top = alias.name.partition(".")[0]
                bind(
                    ctx,
                    alias.asname or top,
                    module if alias.asname else importlib.import_module(top),
                )
        case gast.ImportFrom():
            names, namespace = [alias.name for alias in node.names], ctx.frame.namespace
            module = evaluate_now(__import__, node.module or "", namespace, None, names, node.level)
            for alias in node.names:
                bind(ctx, alias.asname or alias.name, ctx.attribute(module, alias.name))
        case gast.Delete():
            for target in node.targets:
                if not isinstance(target, gast.Name):
                    raise Unsupported("this form of `del` is not compiled")
                variable(ctx, target.id)
                bind(ctx, target.id, UNSET)
        case gast.Try():
            speculation.lower_try(ctx, node, run)
        case gast.With():
            speculation.lower_with(ctx, node, run)
        case gast.Match():
            patterns.lower_match(ctx, node, run)
        case _ if not isinstance(node, gast.Pass | gast.Global | gast.Nonlocal):
            raise Unsupported(f"a `{type(node).__name__.lower()}` statement is not compiled")


def _if_running(ctx: Lowering, rest: list[gast.stmt]) -> None:
    def resume() -> None:
        ctx.heap[ctx.frame.running], ctx.heap[ctx.frame.returned] = True, False
        run(ctx, rest)

    if rest:
        ctx.branch(ctx.heap[ctx.frame.running], resume, lambda: None)


def _choose(ctx: Lowering, node: gast.If, then: list[gast.stmt], orelse: list[gast.stmt]) -> None:
    arms = (functools.partial(speculation.lower_arm, ctx, arm, run) for arm in (then, orelse))
    ctx.branch(condition(ctx, node.test), *arms)


def _expression(ctx: Lowering, node: gast.Expr) -> None:
    consumer, value = ctx.frame.consumer, node.value
    if not consumer or not isinstance(value, gast.Yield | gast.YieldFrom):
        evaluate_maybe(ctx, value)
        return
    item, going = evaluate(ctx, value.value) if value.value else None, consumer.going or Flag()
    ctx.heap[going] = True
    if isinstance(value, gast.Yield):
        consumer.take(item)
    else:
        iteration.repeat(ctx, iteration.iterate(ctx, item), consumer.take, going)
    ctx.branch(ctx.heap[going], lambda: None, lambda: _leave(ctx, None))


def _leave(ctx: Lowering, result: Value) -> None:
    frame = ctx.frame
    ctx.heap[frame.result] = result
    ctx.heap[frame.running], ctx.heap[frame.returned] = False, True
    for unbroken in frame.unbroken:
        ctx.heap[unbroken] = False


def _raise(ctx: Lowering, node: gast.Raise) -> None:
    call = node.exc if isinstance(node.exc, gast.Call) and not node.exc.keywords else None
    cls = node.exc and evaluate(ctx, call.func if call else node.exc)
    if node.cause or not (isinstance(cls, type) and issubclass(cls, Exception)):
        raise Unsupported("this form of `raise` is not compiled")
    args = evaluate_all(ctx, call.args) if call else []
    locate(ctx, node)
    ctx.throw(cls, *map(ctx.operand, args))


def _assert(ctx: Lowering, node: gast.Assert) -> None:
    def fail() -> None:
        message = [ctx.operand(evaluate(ctx, node.msg))] if node.msg else []
        ctx.throw(AssertionError, *message)

    if __debug__:
        ctx.branch(condition(ctx, node.test), lambda: None, fail)


def _update(ctx: Lowering, node: gast.AugAssign) -> None:
    op, target = OPERATORS[type(node.op)], node.target

    def combined(current: Value, value: Value) -> Value:
        locate(ctx, node)
        return operators.augmented(ctx, op, current, value)

    if not isinstance(target, gast.Attribute | gast.Subscript):
        bind(ctx, target.id, combined(variable(ctx, target.id), evaluate(ctx, node.value)))
        return
    owner = evaluate(ctx, target.value)
    if isinstance(target, gast.Attribute):
        current = ctx.sure(ctx.attribute(owner, target.attr))
        result = combined(current, evaluate(ctx, node.value))
        is_set_here = not isinstance(owner, External) or ctx.outside.field(owner, target.attr)
        if result is not current or is_set_here:
            ctx.kind(owner).set_attribute(target.attr, result)
        else:
            _require_plain_attribute(ctx, owner, target.attr)
        return
    key = evaluate(ctx, target.slice)
    locate(ctx, target)
    current = ctx.sure(ctx.kind(owner).item(key))
    buffer = owner.buffer if isinstance(owner, Array) else None
    version = ctx.heap[buffer] if buffer else None
    value = evaluate(ctx, node.value)
    if isinstance(owner, Array) and not isinstance(current, Array):
        if (
            ctx.heap[owner.buffer] is version
            and arrays.is_additive(ctx, op, owner)
            and is_numeric(value)
            and is_basic(arrays.as_index(ctx, key))
        ):
            locate(ctx, node)
            arrays.add_to(ctx, op, owner, key, value)
            return
    result = combined(current, value)
    # Storing an array back where it came from changes nothing.
    in_place = result is current and isinstance(current, Array)
    viewed = in_place and isinstance(current, Array) and current.buffer is buffer
    is_held = in_place and ctx.class_of(owner) in (list, dict)
    if not viewed and not (is_held and ctx.kind(owner).item(key) is current):
        ctx.kind(owner).set_item(key, result)


def _require_plain_attribute(ctx: Lowering, owner: Value, name: str) -> None:
    """`owner.name` was updated in place, so a plain store of it again can be skipped."""
    plain = isinstance(owner, External) and name in getattr(owner.live, "__dict__", ())
    if not plain or ctx.kind(owner).special("__setattr__") is not None:
        raise Unsupported(f"it sets the attribute {name} of an object from outside")


def _for(ctx: Lowering, node: gast.For) -> None:
    walk, unbroken = iteration.iterate(ctx, evaluate(ctx, node.iter)), Flag(True, "going")
    locate(ctx, node)

    def body(item: Value) -> None:
        locate(ctx, node)
        assign(ctx, node.target, item)
        _pass(ctx, node, unbroken)

    iteration.repeat(ctx, walk, body, unbroken, brief=ctx.frame.hidden and not ctx.frame.consumer)
    _after_loop(ctx, node, unbroken)


def _while(ctx: Lowering, node: gast.While) -> None:
    unbroken, going = Flag(True, "unbroken"), Flag(condition(ctx, node.test), "going")
    endless = isinstance(node.test, gast.Constant) and going.initial is True

    def body(_: None) -> None:
        _pass(ctx, node, unbroken)
        locate(ctx, node)
        test = functools.partial(condition, ctx, node.test)
        ctx.heap[going] = ctx.truth(ctx.branch(ctx.heap[unbroken], test, lambda: False))

    if going.initial is not False:
        locate(ctx, node)
        ctx.loop((), body, going)
    _after_loop(ctx, node, unbroken)
    if endless and not any(isinstance(jump, gast.Break) for jump in scopes.jumps(node.body)):
        ctx.heap[ctx.frame.running], ctx.heap[ctx.frame.returned] = False, True


def _pass(ctx: Lowering, node: gast.For | gast.While, unbroken: Flag) -> None:
    """One pass through a loop's body, which starts only if no exit was taken."""
    frame, heap = ctx.frame, ctx.heap
    for cell in (*frame.unbroken, unbroken):
        heap[cell] = True
    heap[frame.returned] = False
    frame.unbroken.append(unbroken)
    try:
        run(ctx, node.body)
    finally:
        frame.unbroken.pop()
    heap[frame.running] = True


def _after_loop(ctx: Lowering, node: gast.For | gast.While, unbroken: Flag) -> None:
    frame = ctx.frame
    locate(ctx, node)
    ctx.heap[frame.running] = ctx.apply(operator.not_, ctx.heap[frame.returned])
    if node.orelse:

        def orelse() -> None:
            ctx.heap[frame.running], ctx.heap[frame.returned] = True, False
            run(ctx, node.orelse)

        ctx.branch(ctx.heap[unbroken], orelse, lambda: None)
