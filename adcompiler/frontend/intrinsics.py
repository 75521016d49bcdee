"""Built-in functions that the front end evaluates itself, on what it knows of the arguments."""

from __future__ import annotations

import collections
import dataclasses
import functools
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.errors import Unsupported
from adcompiler.frontend import arrays, calls, iteration, operators
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    DEFAULTING,
    UNSET,
    Bound,
    Builtin,
    Container,
    OneShot,
    Super,
    Value,
    Walk,
    evaluate_now,
    is_constant,
    is_dict,
    is_numeric,
)
from adcompiler.ir import primitives as p
from adcompiler.ir.inference import answer
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.python import protocols


def _shows_device(ctx: Lowering, value: Value) -> bool:
    """Rules take a device array for one of NumPy's. An author's code sees what it is."""
    return is_numeric(value) and not ctx.frame.hidden and calls.on_device(ctx, value)


def _ask(ctx: Lowering, query: Callable[..., bool], value: Value, about: Operand) -> bool:
    """Rules, like derivatives, take a number for the widest type that it may have."""
    rule, widest = table.Rule(query, table.Kind.TYPE_QUERY), ctx.builder.derived or ctx.frame.hidden
    return bool(answer(rule, (ctx.operand(value), about), {}, widest))


def _is_instance(ctx: Lowering, value: Value, classes: Value) -> bool:
    if not is_constant(classes) or isinstance(value, Bound | Builtin | OneShot | Walk):
        raise Unsupported("this isinstance test is not compiled")
    if _shows_device(ctx, value):
        return bool(evaluate_now(issubclass, _type(ctx, value), classes))
    if is_numeric(value):
        return _ask(ctx, isinstance, value, classes)
    return bool(evaluate_now(issubclass, ctx.class_of(value), classes))


def _type(ctx: Lowering, value: Value) -> Any:
    cls = ctx.class_of(value)
    if not ctx.frame.hidden:
        arrays.require_one_kind(ctx, value)
    if cls is np.number or isinstance(value, Bound | Builtin | OneShot | Walk):
        raise Unsupported("the exact type is not known in advance")
    if _shows_device(ctx, value):
        if not devices.cupy():
            raise Unsupported("the class of a device array is not known without CuPy")
        return devices.cupy().ndarray
    return cls


def _dict(ctx: Lowering, source: Value = (), /, **more: Value) -> Value:
    if is_dict(source):
        return Container(dict, ctx.kind(source).entries() | more)
    pairs = (iteration.unpacked(ctx, pair, 2) for pair in iteration.listed(ctx, source))
    return Container(dict, {ctx.key(key): value for key, value in pairs} | more)


def _default_dict(ctx: Lowering, factory: Value, /) -> Value:
    if not isinstance(factory, type) or factory not in DEFAULTING:
        raise Unsupported("a defaultdict is compiled only for float, int and list")
    return Container(DEFAULTING[factory], {})


def _get_attribute(ctx: Lowering, value: Value, name: Value, default: Value = UNSET) -> Value:
    found = ctx.find_attribute(value, ctx.key(name))
    if found is UNSET and default is UNSET:
        return ctx.attribute(value, ctx.key(name))
    return default if found is UNSET else found


def _has_attribute(ctx: Lowering, value: Value, name: Value) -> bool:
    if _shows_device(ctx, value):
        return hasattr(_type(ctx, value), ctx.key(name))
    if is_numeric(value):
        return _ask(ctx, hasattr, value, ctx.key(name))
    return ctx.find_attribute(value, ctx.key(name)) is not UNSET


def _replace_fields(ctx: Lowering, value: Value, /, **changes: Value) -> Value:
    cls = ctx.class_of(value)
    names = [f.name for f in evaluate_now(dataclasses.fields, cls) if f.init]
    return ctx.call(cls, **{name: ctx.attribute(value, name) for name in names} | changes)


def _new_instance(ctx: Lowering, cls: Value) -> Value:
    is_plain = isinstance(cls, type) and not hasattr(cls, "__del__")
    if not is_plain or type(evaluate_now(object.__new__, cls)) is not cls:
        raise Unsupported(f"making a {getattr(cls, '__name__', 'new object')} is not compiled")
    return Container(cls, {})


def _callable(ctx: Lowering, value: Value) -> bool:
    return any("__call__" in vars(base) for base in ctx.class_of(value).__mro__)


def _dimensions(ctx: Lowering, value: Value) -> Value:
    operand = ctx.operand(arrays.as_array(ctx, value))
    rank = type_of(operand).rank
    return ctx.apply(len, ctx.apply(np.shape, operand)) if rank is None else rank


def _operator(method: Callable[..., Value], op: Any) -> Callable[..., Value]:
    return lambda ctx, *operands: method(ctx, op, *operands)


BUILTINS: dict[Any, Callable[..., Value]] = {
    len: lambda ctx, value: ctx.kind(value).length(),
    range: iteration.ranged,
    reversed: iteration.backwards,
    list: lambda ctx, items=(): iteration.collect(ctx, items),
    tuple: lambda ctx, items=(): (
        items if isinstance(items, Var) else tuple(iteration.listed(ctx, items))
    ),
    dict: _dict,
    collections.defaultdict: _default_dict,
    slice: lambda ctx, *bounds: slice(*bounds),
    bool: lambda ctx, value=False: ctx.as_bool(ctx.truth(value)),
    isinstance: _is_instance,
    type: _type,
    callable: _callable,
    getattr: _get_attribute,
    hasattr: _has_attribute,
    setattr: lambda ctx, value, name, item: ctx.kind(value).set_attribute(ctx.key(name), item),
    object.__setattr__: lambda ctx, value, name, item: ctx.kind(value).set_attribute(
        ctx.key(name), item, True
    ),
    object.__new__: _new_instance,
    super: lambda ctx, cls, receiver: Super(cls, receiver),
    functools.partial: lambda ctx, fn, /, *args, **kwargs: Bound(fn, args, kwargs),
    types.MethodType: lambda ctx, fn, receiver: Bound(fn, (receiver,)),
    dataclasses.replace: _replace_fields,
    np.ndim: _dimensions,
    p.static: Lowering.fixed,
    devices.is_device: calls.on_device,
    np.shape: lambda ctx, a: arrays.operate(ctx, np.shape, arrays.as_array(ctx, a)),
    operator.call: lambda ctx, fn, /, *args, **kwargs: ctx.call(fn, *args, **kwargs),
    operator.getitem: lambda ctx, value, key: ctx.kind(value).item(key),
    operator.setitem: lambda ctx, value, key, item: ctx.kind(value).set_item(key, item),
    **{op: _operator(operators.unary, op) for op in protocols.UNARY},
    **{op: _operator(operators.binary, op) for op in protocols.BINARY},
    **{iop: _operator(operators.augmented, op) for op, iop in protocols.IN_PLACE.items()},
}
