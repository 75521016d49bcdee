"""Lowering `try` and `with` on the guess that nothing is raised.

Only the usual path is compiled. Should it raise after all, the region has changed nothing that
shows, and the code runs again as Python, where the handlers are.
"""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import gast
import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend import members
from adcompiler.frontend.expressions import Runner, assign, evaluate, locate
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import Manager, Value
from adcompiler.python import scopes


@contextlib.contextmanager
def _watching(ctx: Lowering) -> Iterator[None]:
    before, ctx.builder.watching = ctx.builder.watching, True
    try:
        yield
    finally:
        ctx.builder.watching = before


def lower_arm(ctx: Lowering, statements: list[gast.stmt], run: Runner) -> None:
    """One arm of an `if`. If it ends in `raise` and does not compile, Python is left to run it."""

    def leave() -> None:
        ctx.bet(False, "it raises an exception that only Python can make")

    if ctx.inputs.leeway.may_speculate and statements and isinstance(statements[-1], gast.Raise):
        ctx.either(functools.partial(run, ctx, statements), leave)
    else:
        run(ctx, statements)


def lower_try(ctx: Lowering, node: gast.Try, run: Runner) -> None:
    ctx.speculate("a `try` statement whose handler is needed is not compiled")
    consumer = ctx.frame.consumer
    if consumer and consumer.going and scopes.contains([node], gast.Yield, gast.YieldFrom):
        raise Unsupported("a generator that may be closed inside `try` is not compiled")
    if node.handlers and (ctx.in_loop() or scopes.contains([node], *scopes.LOOPS)):
        # Loops may compute with Python's floats, which NumPy's settings do not reach.
        ctx.inputs.require(f"{ctx.inputs.constant(_arithmetic_raises)}() is {_arithmetic_raises()}")
        if _arithmetic_raises():
            raise Unsupported("a handler may catch NumPy's floating-point errors")
    with _watching(ctx):
        run(ctx, [*node.body, *node.orelse])
    if node.finalbody:
        if scopes.contains(node.finalbody, gast.Return) or any(scopes.jumps(node.finalbody)):
            raise Unsupported("a `finally` block that leaves is not compiled")
        frame = ctx.frame
        flags = {cell: ctx.heap[cell] for cell in (frame.running, frame.returned, *frame.unbroken)}
        ctx.heap[frame.running], ctx.heap[frame.returned] = True, False
        run(ctx, node.finalbody)
        for cell, value in flags.items():
            ctx.heap[cell] = value


def _arithmetic_raises() -> bool:
    is_error = (f[0] == "error" and issubclass(RuntimeWarning, f[2]) for f in warnings.filters)
    return "raise" in np.geterr().values() or any(is_error)


def lower_with(ctx: Lowering, node: gast.With, run: Runner, at: int = 0) -> None:
    if at == len(node.items):
        with _watching(ctx):
            run(ctx, node.body)
        return
    ctx.speculate("a `with` statement that meets an exception is not compiled")
    if scopes.contains(node.body, gast.Yield, gast.YieldFrom):
        consumer = ctx.frame.consumer
        if not consumer or consumer.going:
            raise Unsupported("a generator that may be closed inside `with` is not compiled")
    item = node.items[at]

    def inside(value: Value) -> None:
        if item.optional_vars:
            assign(ctx, item.optional_vars, value)
        lower_with(ctx, node, run, at + 1)

    manager = evaluate(ctx, item.context_expr)
    locate(ctx, item.context_expr)
    if isinstance(manager, Manager):
        manager.around(inside)
        return
    leave = ctx.kind(manager).special("__exit__")
    if leave is None:
        raise Unsupported(f"a {ctx.class_of(manager).__name__} is not compiled as a manager")
    inside(members.call_special(ctx, manager, "__enter__"))
    ctx.call(leave, None, None, None)


def _error_state(ctx: Lowering, /, **settings: Value) -> Manager:
    """Without a floating-point error the settings make no difference, so the region allows none."""
    known = {"all", "divide", "over", "under", "invalid"}
    if settings.keys() - known or any(value != "ignore" for value in settings.values()):
        raise Unsupported("only `np.errstate` that ignores errors is compiled")

    def around(inside: Callable[[Value], None]) -> None:
        ctx.inputs.is_strict = True
        inside(None)

    return Manager(around)


MANAGERS: dict[Any, Callable[..., Value]] = {
    np.errstate: _error_state,
    contextlib.suppress: lambda ctx, *classes: Manager(lambda inside: inside(None)),
    contextlib.nullcontext: lambda ctx, value=None: Manager(lambda inside: inside(value)),
}
