"""Lowering a call of a live object: by the table, or else by inlining it."""

import contextlib
import functools
import types
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.devices import buffers
from adcompiler.devices.transfers import in_device_call, to_device
from adcompiler.errors import Unsupported
from adcompiler.frontend import array_likes, arrays, inlining, iteration, members
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Args,
    Array,
    Consumer,
    Container,
    External,
    Keywords,
    Manager,
    Stream,
    Value,
    evaluate_now,
    is_constant,
    is_instance,
    is_numeric,
)
from adcompiler.ir.nodes import Operand, type_of
from adcompiler.python import definitions, protocols

_MANAGER_MAKER = contextlib.contextmanager(iter).__code__
_PURE_ON_CONSTANTS = (str, repr, ord, chr, frozenset, issubclass, np.dtype, hash)


def call(
    ctx: Lowering,
    function: Value,
    args: Args,
    kwargs: Keywords,
    otherwise: Callable[[Args, Keywords], Value] | None = None,
) -> Value:
    live: Any = function.live if isinstance(function, External) else function
    require_no_user_rule(live)
    if original := devices.original(live):
        return _call_cupy(ctx, original, args, kwargs)
    if live is getattr(devices.cupy(), "get_array_module", UNSET):
        return devices.cupy() if on_device(ctx, args) else np
    if args and live in protocols.DELEGATED:
        name = protocols.DELEGATED[live]
        if is_instance(args[0]) or ctx.kind(args[0]).special(name) is not None:
            return members.call_special(ctx, args[0], name, *args[1:])
    if (entry := table.entry(live)) or table.lookup(live):
        args = tuple(map(ctx.sure, args))
        kwargs = {name: ctx.sure(value) for name, value in kwargs.items()}
    if entry and entry.lowering:
        return checked(entry.lowering, ctx, *args, **kwargs)
    if entry and entry.ends_region:
        raise Unsupported(f"{live.__qualname__} runs outside regions")
    if rule := table.lookup(live) or (isinstance(live, np.ufunc) and _ruleless(live)):
        if not ctx.builder.device and on_device(ctx, (*args, *kwargs.values())):
            if devices.is_from_library(live) and rule.kind is not table.Kind.TYPE_QUERY:
                return _call_on_device(ctx, rule, args, kwargs)
        result = _call_rule(ctx, rule, args, kwargs)
        return _placed(ctx, live, result) if in_device_call() else result
    if isinstance(live, types.FunctionType):
        outside = function if isinstance(function, External) else External(live, None)
        if live.__code__ is _MANAGER_MAKER:
            return _manager(ctx, ctx.call(ctx.inputs.captured(outside, "func"), *args, **kwargs))
        return inlining.inline(ctx, outside, definitions.definition(live), args, kwargs)
    if live in _PURE_ON_CONSTANTS or isinstance(getattr(live, "__self__", None), str):
        result = on_constants(ctx, live, *args, **kwargs)
        return Container(list, result) if isinstance(result, list) else result
    if otherwise:
        return otherwise(args, kwargs)
    raise Unsupported(f"{table.name_of(live)} is compiled code without a rule")


def require_no_user_rule(live: object) -> None:
    if table.user_rule(live):
        raise Unsupported(f"{table.name_of(live)} has a rule of its own")


def checked(fn: Callable[..., Value], /, *args: object, **kwargs: Value) -> Value:
    try:
        return fn(*args, **kwargs)
    except TypeError as error:
        traceback = error.__traceback__
        if traceback and traceback.tb_next:
            raise
        raise Unsupported("this form of call is not compiled") from None


def on_constants(
    ctx: Lowering, fn: Callable[..., object], /, *args: Value, **kwargs: Value
) -> Operand:
    operands = [ctx.operand(arg) for arg in args]
    options = {name: ctx.operand(value) for name, value in kwargs.items()}
    flat = tuple(tuple(x) if isinstance(x, list) else x for x in (*operands, *options.values()))
    if not is_constant(flat):
        raise Unsupported(f"{table.name_of(fn)} is compiled only for constants")
    result: Operand = evaluate_now(fn, *operands, **options)
    return result


def _manager(ctx: Lowering, generator: Value) -> Manager:
    """What `@contextmanager` makes of a generator. The body takes the place of its `yield`."""

    def around(inside: Callable[[Value], None]) -> None:
        depths: list[int] = []
        depth, resume = len(ctx.builder.open), ctx.in_this_frame(inside)

        def take(value: Value) -> None:
            depths.append(len(ctx.builder.open))
            resume(value)

        if isinstance(stream := iteration.iterate(ctx, generator), Stream):
            stream.feed(Consumer(take, None))
        if depths != [depth]:
            raise Unsupported("a context manager may not yield exactly once")

    return Manager(around)


def _call_cupy(ctx: Lowering, original: Any, args: Args, kwargs: Keywords) -> Value:
    """A function of CuPy's is the host's, with its result on the device."""
    result: Value = NotImplemented
    if form := devices.compiled_as(original):
        with ctx.builder.placing(True):
            result = ctx.call(ctx.inputs.load(form, None), *args, **kwargs)
    if result is NotImplemented:
        raise Unsupported(f"no rule covers this call of CuPy's {table.name_of(original)}")
    return result if original in devices.ANSWERED_ON_HOST else _uploaded(ctx, result)


def _call_on_device(ctx: Lowering, rule: table.Rule, args: Args, kwargs: Keywords) -> Value:
    is_looking = rule.kind is table.Kind.EFFECT or ctx.frame.hidden
    if not is_looking and (reason := devices.lack(rule.target, kwargs)):
        raise Unsupported(reason)
    with ctx.builder.placing(bool(rule.restatement)):
        return _call_rule(ctx, rule, args, kwargs)


def _placed(ctx: Lowering, maker: Any, value: Value) -> Value:
    """A new array that may be filled in after the region has ended starts on the device."""
    if maker.__name__ in buffers.MAKERS and isinstance(value, Array) and not ctx.frame.hidden:
        array = ctx.read(value)
        if array.type.is_inexact and buffers.is_filled_in(maker, ctx.builder.location):
            return ctx.wrap(ctx.builder.placed(array, replace(array.type, device=True)))
    return value


def _uploaded(ctx: Lowering, value: Value) -> Value:
    if isinstance(value, tuple) and all(isinstance(part, Array) for part in value):
        return tuple.__new__(type(value), map(functools.partial(_uploaded, ctx), value))
    on_host = is_numeric(value) and not on_device(ctx, value)
    return arrays.operate(ctx, to_device, value) if on_host else value


def on_device(ctx: Lowering, value: Value) -> bool:
    """Whether it is an array on the device, or a sequence that holds one."""
    if isinstance(value, External):
        return devices.any_device([value.live])
    if isinstance(value, Array | Container):
        value = ctx.heap.peek(value.buffer if isinstance(value, Array) else value)
    if isinstance(value, tuple | list):
        return any(map(functools.partial(on_device, ctx), value))
    return type_of(value).on_device


def _call_rule(ctx: Lowering, rule: table.Rule, args: Args, kwargs: Keywords) -> Value:
    array_likes.require_none(ctx, rule, (*args, *kwargs.values()))
    if split := protocols.without_output(rule, args, kwargs):
        target = ctx.inputs.load(rule.target, None)
        return ctx.call(External(protocols.call_into, None), target, *split[0], **split[1])
    if rule.restatement:
        code = rule.restatement.__code__
        names = [*code.co_varnames[: code.co_argcount], *[""] * len(args)]
        args = tuple(_if_static(ctx, *pair) for pair in zip(names, args, strict=False))
        kwargs = {name: _if_static(ctx, name, value) for name, value in kwargs.items()}
        result = ctx.call(External(rule.restatement, None), *args, **kwargs)
        if result is not NotImplemented:
            return result
    return arrays.primitive(ctx, rule, args, kwargs)


def _if_static(ctx: Lowering, name: str, value: Value) -> Value:
    return ctx.fixed(value) if name in table.STATIC_ARGUMENTS else value


def _ruleless(ufunc: np.ufunc) -> table.Rule:
    """Every ufunc is pure, so it may at least compute with constants."""
    if all("O" in signature for signature in ufunc.types):
        raise Unsupported("a ufunc on objects runs Python code")
    return table.Rule(ufunc, table.Kind.REFUSED)
