"""Inlining a function that is written in Python."""

import functools
from typing import Any

import gast

from adcompiler import origins
from adcompiler.errors import Unsupported
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.statements import run_function
from adcompiler.frontend.values import (
    UNSET,
    Args,
    Cell,
    Closure,
    Consumer,
    Container,
    External,
    Frame,
    Keywords,
    OneShot,
    Stream,
    Value,
)
from adcompiler.python import scopes
from adcompiler.python.definitions import FunctionNode

DEEPEST_CALL = 40


def inline(
    ctx: Lowering, function: Closure | External, node: FunctionNode, args: Args, kwargs: Keywords
) -> Value:
    arguments = _bind(ctx, function, node, args, kwargs)
    run = functools.partial(_run, ctx, function, node, arguments, args[0] if args else UNSET)
    return OneShot(Stream(run)) if _is_generator(node) else run(None)


def _run(
    ctx: Lowering,
    function: Closure | External,
    node: FunctionNode,
    arguments: Keywords,
    receiver: Value,
    consumer: Consumer | None,
) -> Value:
    depth = len(ctx.builder.open)
    repeats = [at for other, at in ctx.active_calls if other is node]
    if isinstance(function, Closure):
        outer = function.frame
        filename, namespace, hidden = outer.filename, outer.namespace, outer.hidden
    else:
        filename, namespace = function.live.__code__.co_filename, function.live.__globals__
        hidden = origins.is_hidden(function.live)
    if len(ctx.active_calls) > DEEPEST_CALL or (repeats and repeats[0] < depth and not hidden):
        raise Unsupported("the depth of this recursion is not known in advance")
    local, nonlocal_global = _scope(node)
    cells = {name: Cell(name=name) for name in local}
    frame = Frame(
        getattr(node, "name", "<lambda>"),
        filename,
        namespace,
        cells,
        function.frame if isinstance(function, Closure) else function,
        ctx.builder.location,
        nonlocal_global,
        receiver,
        hidden,
        consumer,
    )
    for name, value in arguments.items():
        cells[name].initial = value
        if not hidden:
            ctx.label(value, name, firmly=False)
    calls = *ctx.active_calls, (node, depth)
    with ctx.entered(frame, calls), ctx.builder.placing(ctx.builder.device and hidden):
        return run_function(ctx, node)


def _bind(
    ctx: Lowering, function: Closure | External, node: FunctionNode, args: Args, kwargs: Keywords
) -> Any:
    spec, title = node.args, getattr(node, "name", "the lambda")
    positional = [parameter.id for parameter in (*spec.posonlyargs, *spec.args)]
    keyword_only = [parameter.id for parameter in spec.kwonlyargs]
    bound = dict(zip(positional, args, strict=False))
    if len(args) > len(positional) and not spec.vararg:
        raise Unsupported(f"{title} takes no argument at position {len(positional) + 1}")
    extra = {}
    for name, value in kwargs.items():
        if name in (*positional[len(spec.posonlyargs) :], *keyword_only) and name not in bound:
            bound[name] = value
        elif spec.kwarg and name not in positional[len(spec.posonlyargs) :]:
            extra[name] = value
        else:
            raise Unsupported(f"{title} does not take the argument {name}=")
    for name in (*positional, *keyword_only):
        if name not in bound:
            bound[name] = _default(ctx, function, name)
            if bound[name] is UNSET:
                raise Unsupported(f"{title} is called without its argument {name}")
    if spec.vararg:
        bound[spec.vararg.id] = tuple(args[len(positional) :])
    if spec.kwarg:
        bound[spec.kwarg.id] = Container(dict, extra)
    return bound


def _default(ctx: Lowering, function: Closure | External, name: str) -> Value:
    if isinstance(function, Closure):
        return function.defaults.get(name, UNSET)
    return ctx.inputs.default(function, name)


@functools.lru_cache(maxsize=4096)
def _scope(node: FunctionNode) -> tuple[list[str], set[str]]:
    """A function's local names, and those that it declares global."""
    body = scopes.body_of(node)
    outside = scopes.declared(body, gast.Global)
    local = scopes.assigned(body) - outside - scopes.declared(body, gast.Nonlocal)
    return sorted({*scopes.parameters(node), *local}), outside


@functools.lru_cache(maxsize=4096)
def _is_generator(node: FunctionNode) -> bool:
    return scopes.contains(scopes.body_of(node), gast.Yield, gast.YieldFrom)
