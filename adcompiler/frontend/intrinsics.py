"""Built-in functions that the front end evaluates itself, on what it knows of the arguments."""

from __future__ import annotations

import dataclasses
import functools
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.errors import Unsupported
from adcompiler.frontend.calls import Calls
from adcompiler.frontend.values import (
    UNSET,
    Bound,
    Builtin,
    Container,
    OneShot,
    Super,
    Value,
    Walk,
    is_constant,
    is_numeric,
)
from adcompiler.ir import primitives as p
from adcompiler.ir.inference import answer
from adcompiler.ir.nodes import Var, type_of
from adcompiler.python import protocols


def _length(ctx: Calls, value: Value) -> Value:
    if isinstance(value, Walk):
        return ctx.count(ctx.walk(value))
    if ctx.is_sequence(value) or ctx.is_dict(value):
        return ctx.length(value)
    if is_numeric(value) and type_of(ctx.operand(value)).rank != 0:
        return ctx.operate(len, value)
    return ctx.on_constants(len, (value,), {})


def _shows_device(ctx: Calls, value: Value) -> bool:
    """Rules take a device array for one of NumPy's. An author's code sees what it is."""
    return is_numeric(value) and not ctx.frame.hidden and ctx.on_device(value)


def _is_instance(ctx: Calls, value: Value, classes: Value) -> bool:
    if not is_constant(classes) or isinstance(value, Bound | Builtin | OneShot | Walk):
        raise Unsupported("this isinstance test is not compiled")
    if _shows_device(ctx, value):
        return issubclass(_type(ctx, value), classes)
    if is_numeric(value):
        query = table.Rule(isinstance, table.Kind.TYPE_QUERY)
        return bool(answer(query, (ctx.operand(value), classes), {}, ctx.builder.derived))
    return bool(ctx.evaluate_now(issubclass, ctx.class_of(value), classes))


def _type(ctx: Calls, value: Value) -> Any:
    cls = ctx.class_of(value)
    if not ctx.frame.hidden:
        ctx.require_one_kind(value)
    if cls is np.number or isinstance(value, Bound | Builtin | OneShot | Walk):
        raise Unsupported("the exact type is not known in advance")
    if _shows_device(ctx, value):
        if not devices.cupy():
            raise Unsupported("the class of a device array is not known without CuPy")
        return devices.cupy().ndarray
    return cls


def _dict(ctx: Calls, source: Value = (), /, **more: Value) -> Value:
    if ctx.is_dict(source):
        return Container(dict, ctx.entries(source) | more)
    pairs = (ctx.unpacked(pair, 2) for pair in ctx.listed(source))
    return Container(dict, {ctx.key(key): value for key, value in pairs} | more)


def _get_attribute(ctx: Calls, value: Value, name: Value, default: Value = UNSET) -> Value:
    found = ctx.find_attribute(value, ctx.key(name))
    if found is UNSET and default is UNSET:
        return ctx.attribute(value, name)
    return default if found is UNSET else found


def _has_attribute(ctx: Calls, value: Value, name: Value) -> bool:
    if _shows_device(ctx, value):
        return hasattr(_type(ctx, value), ctx.key(name))
    if is_numeric(value):
        query = table.Rule(hasattr, table.Kind.TYPE_QUERY)
        return bool(answer(query, (ctx.operand(value), ctx.key(name)), {}, ctx.builder.derived))
    return ctx.find_attribute(value, ctx.key(name)) is not UNSET


def _replace_fields(ctx: Calls, value: Value, /, **changes: Value) -> Value:
    cls = ctx.class_of(value)
    names = [f.name for f in ctx.evaluate_now(dataclasses.fields, cls) if f.init]
    return ctx.call(cls, **{name: ctx.attribute(value, name) for name in names} | changes)


def _new_instance(ctx: Calls, cls: Value) -> Value:
    is_plain = isinstance(cls, type) and not hasattr(cls, "__del__")
    if not is_plain or type(ctx.evaluate_now(object.__new__, cls)) is not cls:
        raise Unsupported(f"making a {getattr(cls, '__name__', 'new object')} is not compiled")
    return Container(cls, {})


def _callable(ctx: Calls, value: Value) -> bool:
    return any("__call__" in vars(base) for base in ctx.class_of(value).__mro__)


def _dimensions(ctx: Calls, value: Value) -> Value:
    operand = ctx.operand(ctx.as_array(value))
    rank = type_of(operand).rank
    return ctx.apply(len, ctx.apply(np.shape, operand)) if rank is None else rank


def _operator(method: Callable[..., Value], op: Any) -> Callable[..., Value]:
    return lambda ctx, *operands: method(ctx, op, *operands)


BUILTINS: dict[Any, Callable[..., Value]] = {
    len: _length,
    range: Calls.ranged,
    reversed: Calls.backwards,
    list: lambda ctx, items=(): ctx.collect(items),
    tuple: lambda ctx, items=(): items if isinstance(items, Var) else tuple(ctx.listed(items)),
    dict: _dict,
    slice: lambda ctx, *bounds: slice(*bounds),
    bool: lambda ctx, value=False: ctx.as_bool(ctx.truth(value)),
    isinstance: _is_instance,
    type: _type,
    callable: _callable,
    getattr: _get_attribute,
    hasattr: _has_attribute,
    setattr: lambda ctx, value, name, item: ctx.set_attribute(value, ctx.key(name), item),
    object.__setattr__: lambda ctx, value, name, item: ctx.set_attribute(value, name, item, True),
    object.__new__: _new_instance,
    super: lambda ctx, cls, receiver: Super(cls, receiver),
    functools.partial: lambda ctx, fn, /, *args, **kwargs: Bound(fn, args, kwargs),
    types.MethodType: lambda ctx, fn, receiver: Bound(fn, (receiver,)),
    dataclasses.replace: _replace_fields,
    np.ndim: _dimensions,
    p.static: Calls.fixed,
    devices.is_device: Calls.on_device,
    np.shape: lambda ctx, a: ctx.operate(np.shape, ctx.as_array(a)),
    operator.call: lambda ctx, fn, /, *args, **kwargs: ctx.call(fn, *args, **kwargs),
    operator.getitem: Calls.item,
    operator.setitem: Calls.set_item,
    **{op: _operator(Calls.unary, op) for op in protocols.UNARY},
    **{op: _operator(Calls.binary, op) for op in protocols.BINARY},
    **{iop: _operator(Calls.augmented, op) for op, iop in protocols.IN_PLACE.items()},
}
