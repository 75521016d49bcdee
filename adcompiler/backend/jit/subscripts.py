"""What reading and writing the items of arrays and lists become in a kernel."""

import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.jit import arrays, indexing, scalars, words
from adcompiler.backend.jit.call import Call, axes_of, constant, translates
from adcompiler.backend.jit.code import Buffer, Declined, Value
from adcompiler.backend.jit.scalars import INT64
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, type_of
from adcompiler.ir.types import Form


@translates(operator.getitem)
def get_item(call: Call, a: Operand, index: Operand) -> Value:
    code = call.code
    if type_of(a).form is Form.SHAPE:
        return Value(INT64, (), code.length(call.of.held(a)[constant(index)]))
    if type_of(a).item:
        name = code.define(call.wish, _list_item(call, a, index))
        return code.measured(name, call.dtype, call.rank, call.memory)
    return _taken(call, call.of.value(a), call.of.parts(index))


@translates(np.take)
def take(call: Call, a: Operand, indices: Operand, axis: Any = None) -> Value:
    along, *more = axes_of(axis, len((value := call.of.value(a)).shape))
    if more:
        raise Declined("it takes from the flattened array")
    return _taken(call, value, [*[slice(None)] * along, call.of.value(indices)])


def _taken(call: Call, array: Value, parts: indexing.Parts) -> Value:
    if indexing.is_fancy(parts):
        return indexing.gathered(call.code, array, parts, call.wish)
    view = indexing.viewed(call.code, array, parts)
    return view if view.shape else call.code.copy(view, call.wish)


@translates(p.set_item, p.add_item)
def update(call: Call, a: Operand, index: Operand, value: Operand) -> Any:
    code, sign = call.code, "+" if call.fn is p.add_item else ""
    if item := call.type.item:
        call.of.stored(a, call.type)
        slot = _list_item(call, a, index)
        if sign and item.rank:
            old = code.measured(code.define("t", slot), item.dtype, item.rank, call.memory)
            total = arrays.combined(code, "+", item.dtype, old, call.of.value(value))
            code.add(f"{slot} = {code.whole(total)}")
        else:
            code.add(f"{slot} {sign}= {call.of.stored(value, item)}")
        return call.of.held(a)
    array, parts, new = call.of.value(a), call.of.parts(index), call.of.value(value)
    if not isinstance(array.source, Buffer):
        if array.shape or new.shape or any(part is not Ellipsis for part in parts):
            raise Declined("it writes to an array of rank 0")
        total = arrays.combined(code, "+", call.dtype, array, new) if sign else new
        return code.copy(arrays.viewed_as(code, total, call.dtype), call.wish)
    if indexing.is_fancy(parts):
        counts = type(value) is int and abs(value) == 1  # which cannot overflow
        indexing.scatter(code, array, parts, new, sign, counts)
    else:
        arrays.write(code, indexing.viewed(code, array, parts), new, sign)
    return array


@translates(support.last_writes)
def last_writes(call: Call, shape: Operand, index: Operand) -> Value:
    parts = call.of.parts(index)
    return indexing.last_writes(call.code, call.of.shape(shape), parts, call.dtype, call.wish)


def _list_item(call: Call, items: Operand, index: Operand) -> str:
    name, at = call.of.held(items).name, call.of.integer(index)
    call.code.add(call.code.call(words.require_index, at, f"len({name})"))
    return f"{name}[{at}]"


@translates(p.make_list)
def make_list(call: Call, items: list[Operand]) -> Any:
    code, item = call.code, call.type.item
    assert item and item.rank is not None
    if items:
        return call.of.items(call.wish, f"[{', '.join(call.of.stored(x, item) for x in items)}]")
    zero = scalars.constant(code, 0, item.dtype)
    sample = code.allocation(("0",) * item.rank, item.dtype) if item.rank else zero
    return call.of.items(call.wish, f"[{sample}][:0]")  # which tells Numba the type


@translates(p.append_item, p.drop_last)
def resize(call: Call, items: Operand, *more: Operand) -> Any:
    assert call.type.item
    name = call.of.stored(items, call.type)
    added = [call.of.stored(x, call.type.item) for x in more]
    call.code.add(f"{name}.append({added[0]})" if more else f"{name}.pop()")
    return call.of.held(items)


@translates(support.zeros_like_items)
def zeros_like_items(call: Call, items: Operand) -> Any:
    code, item, each = call.code, call.type.item, call.code.name("each")
    assert item
    zeros = f"{code.np}.zeros({each}.shape, {code.type_name(item.dtype)})"
    zero = zeros if item.rank else scalars.constant(code, 0, item.dtype)
    return call.of.items(call.wish, f"[{zero} for {each} in {call.of.held(items).name}]")
