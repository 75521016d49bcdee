"""Where values live. An operation with an operand on the device runs there, and stays there."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import devices, support
from adcompiler.devices import device_support
from adcompiler.devices.transfers import each_to_device, to_device, to_host
from adcompiler.errors import Unsupported
from adcompiler.ir import primitives as p
from adcompiler.ir.inference import Inferred
from adcompiler.ir.nodes import Nest, Operand, Var, map_leaves, type_of, variables
from adcompiler.ir.shapes import index_parts, is_basic
from adcompiler.ir.simplify import made_by
from adcompiler.ir.types import Form, Type
from adcompiler.ir.uploads import is_host_array
from adcompiler.table import Kind, Rule

Call = tuple[tuple[Operand, ...], dict[str, Operand]]
# Their results are typed from those of their operands, or do not depend on where those live.
_INDIFFERENT = frozenset(
    {len, np.shape, np.size, support.copied, support.zeros_like_items, support.add_items}
    | {p.same, p.detached, p.renew, p.make_list, p.append_item, p.drop_last}
    | {to_device, each_to_device, to_host}
)
# Parameters that have a derivative, and for which CuPy takes a number of the host.
_TAKE_NUMBERS = frozenset(
    {"fill_value", "start", "stop", "step", "initial", "value", "constant_values"}
)
_INDEXING = (operator.getitem, p.set_item, p.add_item)


def involves_device(operands: Nest) -> bool:
    return any(var.type.on_device for var in variables(operands))


def deferred(cotangent: Type) -> Type:
    """The type of a cotangent that is handed on. A number's may have stayed on the device."""
    return replace(cotangent, form=Form.ANY, device=True) if cotangent.is_scalar else cotangent


def _is_untouched(fn: Any, args: tuple[Operand, ...]) -> bool:
    on_list = (fn is operator.getitem or fn in p.UPDATES) and bool(type_of(args[0]).item)
    return fn in _INDIFFERENT or on_list


def require_device_form(rule: Rule, kwargs: dict[str, Operand]) -> None:
    fn, module = rule.target, getattr(rule.target, "__module__", None) or ""
    if rule.kind is Kind.EFFECT or rule.portable or fn in devices.HELPERS:
        return
    if module in (p.__name__, to_host.__module__):
        return
    if module.startswith("adcompiler"):
        raise Unsupported(f"{fn.__name__} has no form for CuPy")
    if devices.is_from_library(fn) and (reason := devices.lack(fn, kwargs)):
        raise Unsupported(reason)


def without_uploads(rule: Rule, args: tuple[Operand, ...]) -> tuple[Operand, ...]:
    """Numbers in place of their copies on the device, since arithmetic takes either."""
    if rule.kind is not Kind.ELEMENTWISE and rule.target is not support.spread:
        return args
    sources = (made_by(arg, to_device) for arg in args)
    return tuple(
        source[0] if source and type_of(source[0]).is_scalar else arg
        for arg, source in zip(args, sources, strict=True)
    )


def packed_numbers(x: Operand) -> tuple[Operand, ...]:
    """The operands of `np.array`, if it made `x` of numbers, whose cotangents need no fetching."""
    if not isinstance(x, Var) or not x.op:
        return ()
    args = made_by(x, np.array)
    numbers = list(variables(args))
    is_packed = numbers and all(var.type.is_scalar for var in numbers) and not x.op.kwargs
    return args if is_packed and x.type.is_inexact and not x.type.device else ()


def _mask_rank(part: Operand) -> int:
    t = type_of(part)
    return t.rank or 0 if t.is_array and t.dtype == bool else 0


def without_masks(
    fn: Any, args: tuple[Operand, ...], apply: Callable[..., Operand]
) -> tuple[Operand, ...]:
    """Index arrays in place of masks, so that a derivative can use them without waiting again."""
    if fn not in _INDEXING or type_of(args[0]).item:
        return args
    array, parts = args[0], index_parts(args[1])
    if not any(map(_mask_rank, parts)):
        return args
    widths = [_mask_rank(part) or int(part is not None and part is not ...) for part in parts]
    index: list[Operand] = []
    for at, part in enumerate(parts):
        axis = -sum(widths[at:]) if ... in parts[:at] else sum(widths[:at])
        if _mask_rank(part):
            places = apply(device_support.device_places, part, apply(np.shape, array), axis)
            index += index_parts(places)
        else:
            index.append(part)
    return array, tuple(index) if len(index) > 1 else index[0], *args[2:]


def operands(rule: Rule, call: Call, upload: Callable[[Operand], Operand]) -> Call:
    """The operands as CuPy takes them. Arrays of the host go to the device."""
    fn, (args, kwargs) = rule.target, call

    def if_array(x: Operand) -> Operand:
        return upload(x) if is_host_array(x) else x

    if fn in (p.make_list, p.append_item, p.set_item) and _is_untouched(fn, args):
        return map_leaves(if_array, args), kwargs  # the items of a list live in one place
    if rule.kind is Kind.EFFECT or _is_untouched(fn, args):
        return call
    is_function = rule.portable or devices.is_from_library(fn)
    takes_numbers = not is_function or rule.kind is Kind.ELEMENTWISE or isinstance(fn, np.ufunc)

    def placed(name: Any, value: Operand) -> Operand:
        if name in devices.READ_ON_HOST:
            return value
        if name is None:  # an index, in which numbers stay on the host
            return map_leaves(if_array, value)
        is_array = name in rule.vjps and not takes_numbers and name not in _TAKE_NUMBERS
        is_array |= fn is np.where and name == 0

        def leaf(x: Operand) -> Operand:
            t = type_of(x)
            may_be_number = t.is_scalar and is_array or t.form is Form.ANY and is_function
            return upload(x) if may_be_number else if_array(x)

        return map_leaves(leaf, value)

    names = [*(rule.signature.parameters if rule.signature else ()), *range(len(args))]
    index = 1 if fn in (*_INDEXING, support.last_writes) else None
    return (
        tuple(placed(None if at == index else names[at], x) for at, x in enumerate(args)),
        {name: placed(name, x) for name, x in kwargs.items()},
    )


def results(rule: Rule, args: tuple[Operand, ...], inferred: Inferred) -> Inferred:
    """The types on the device, where all that NumPy gives as a scalar is an array of rank 0."""
    fn = rule.target
    if rule.kind is Kind.EFFECT or _is_untouched(fn, args):
        return inferred
    is_function = devices.is_from_library(fn) or fn in devices.MAKERS
    # A value that may still be a number gives another, unless it meets an array.
    is_sure = is_function or any(
        v.type.device and v.type.form is Form.ARRAY for v in variables(args)
    )
    types = [
        replace(t, form=Form.ARRAY if is_sure else Form.ANY, device=True)
        if t.is_numeric and (is_function or t.form is not Form.PYTHON)
        else t
        for t in inferred.types
    ]
    is_view = fn is support.unbroadcast or (fn is operator.getitem and is_basic(args[1]))
    shares = (args[0],) if is_view and isinstance(args[0], Var) else inferred.shares
    return Inferred(types, shares, inferred.packing)
