"""What arithmetic, reductions, subscripts and lists become in a kernel."""

import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.fusible import REDUCTIONS
from adcompiler.backend.jit import arrays, indexing, scalars, words
from adcompiler.backend.jit.call import Call, axes_of, constant, translates
from adcompiler.backend.jit.code import Buffer, Declined, Index, Value, indented
from adcompiler.backend.jit.scalars import BOOL, FLOAT64, INT64
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, type_of
from adcompiler.ir.types import Form

_SIGNS = {operator.iadd: "+", operator.isub: "-", operator.imul: "*", operator.itruediv: "/"}


def elementwise(call: Call, *args: Operand) -> Value:
    code, values = call.code, [call.of.value(x) for x in args]
    scalars.assignment(code, call.op, values, "", ["x"] * len(values))  # declines early
    is_update = call.fn in p.AUGMENTED and call.type.is_array
    shape = values[0].shape if is_update else arrays.common_shape(code, values)
    return code.compute(
        call.wish,
        call.dtype,
        shape,
        [arrays.broadcast(code, value, shape) for value in values],
        lambda name, texts: scalars.assignment(code, call.op, values, name, texts),
    )


def in_place(call: Call, a: Operand, b: Operand) -> Value:
    """An augmented assignment."""
    target, is_exact = call.of.value(a), call.dtype.kind in "fc" and type_of(b).dtype == call.dtype
    if not (isinstance(target.source, Buffer) and is_exact):
        return elementwise(call, a, b)
    arrays.write(call.code, target, call.of.value(b), _SIGNS[call.fn])
    return target


@translates(p.same, p.detached, np.asarray)
def same(call: Call, x: Operand, dtype: Any = None) -> Any:
    if type_of(x).item:
        return call.of.held(x)
    return arrays.viewed_as(call.code, call.of.value(x), call.dtype)


@translates(np.real, np.imag)
def part(call: Call, x: Operand) -> Value:
    value, name = call.of.value(x), call.fn.__name__
    if value.dtype.kind == "c":
        return arrays.formula(call.code, call.dtype, lambda z: f"{z}.{name}", value)
    zero = scalars.constant(call.code, 0, call.dtype)
    return Value(call.dtype, value.shape, zero) if name == "imag" else same(call, x)


@translates(support.copied, np.ndarray.copy, np.copy, p.cast)
@translates(np.float32, np.float64, np.complex64, np.complex128, np.int64)
def copy(call: Call, x: Operand, dtype: Any = None) -> Any:
    if type_of(x).item and call.type.item:
        return call.of.items(call.wish, f"{call.of.held(x).name}.copy()")
    return call.code.copy(scalars_of(call, call.of.value(x)), call.wish)


def scalars_of(call: Call, value: Value) -> Value:
    """Its elements as the result holds them. A float that no int can hold fails a check."""
    code = call.code
    if value.dtype.kind == "f" and call.dtype == INT64:
        code.add(*code.nest(value.shape, lambda at: [scalars.within_range(code, value.at(at))]))
        return arrays.formula(code, INT64, lambda x: f"{code.type_name(INT64)}({x})", value)
    return arrays.viewed_as(code, value, call.dtype)


@translates(np.shape, np.size, len)
def measure(call: Call, x: Operand) -> Any:
    code = call.code
    if type_of(x).item and call.fn is len:
        return Value(INT64, (), code.define(call.wish, f"len({call.of.held(x).name})"))
    read = call.of.held if type_of(x).unset and call.op.derived else call.of.value
    shape = () if type_of(x).is_scalar else code.lengths(read(x).shape)
    if call.fn is np.shape:
        return shape
    return Value(INT64, (), code.count(shape[:1] if call.fn is len else shape))


@translates(p.trip_count, p.least)
def count(call: Call, *args: Operand) -> Value:
    listed = ", ".join(map(call.of.integer, args))
    text = f"len(range({listed}))" if call.fn is p.trip_count else f"min({listed})"
    return Value(INT64, (), call.code.define(call.wish, text) if args[1:] else listed)


@translates(*REDUCTIONS, np.prod, np.count_nonzero)
def reduce(call: Call, a: Operand, axis: Any = None, *, keepdims: Any = False) -> Value:
    code, value = call.code, call.of.value(a)
    axes, how = set(axes_of(axis, len(value.shape))), REDUCTIONS.get(call.fn, call.fn.__name__)
    if how == "count_nonzero":
        how, value = "sum", arrays.viewed_as(code, value, BOOL)
    if how == "mean":
        result = _mean(call, value, axes, 0)
    else:
        result = arrays.reduced(code, how, value, axes, call.dtype, call.wish)
    return arrays.with_unit_axes(result, axes if constant(keepdims) else set())


def _mean(call: Call, value: Value, axes: set[int], ddof: int) -> Value:
    code, dtype = call.code, call.dtype
    count = code.count(value.shape[axis] for axis in axes)
    count = scalars.converted(code, f"max({count} - {ddof}, 0)" if ddof else count, INT64, dtype)
    total = arrays.reduced(code, "sum", value, axes, dtype)
    return code.copy(arrays.formula(code, dtype, lambda x: f"{x} / {count}", total), call.wish)


def _root(call: Call, squares: Value, axes: set[int], keepdims: Any) -> Value:
    roots = arrays.formula(call.code, call.dtype, lambda x: f"{call.code.np}.sqrt({x})", squares)
    return arrays.with_unit_axes(roots, axes if constant(keepdims) else set())


@translates(np.var, np.std)
def spread_of(call: Call, a: Operand, axis: Any = None, ddof: Any = 0, keepdims: Any = 0) -> Value:
    code, value = call.code, call.of.value(a)
    if value.dtype.kind != "f" or call.op.args[2:]:
        raise Declined("it has options that are not translated")
    axes = set(axes_of(axis, len(value.shape)))
    centre = arrays.with_unit_axes(_mean(call, value, axes, 0), axes)
    gaps = arrays.combined(code, "-", call.dtype, value, centre)
    result = _mean(call, arrays.combined(code, "*", call.dtype, gaps, gaps), axes, constant(ddof))
    if call.fn is np.std:
        return _root(call, result, axes, keepdims)
    return arrays.with_unit_axes(result, axes if constant(keepdims) else set())


@translates(np.linalg.norm)
def norm(call: Call, x: Operand, ord: Any = None, axis: Any = None, keepdims: Any = 0) -> Value:
    code, value = call.code, call.of.value(x)
    if ord not in (None, "fro") or value.dtype.kind != "f":
        raise Declined("it is not the length of real vectors")
    axes = set(axes_of(axis, len(value.shape)))
    squares = arrays.combined(code, "*", call.dtype, value, value)
    total = arrays.reduced(code, "sum", squares, axes, call.dtype, order=value.order)
    return _root(call, total, axes, keepdims)


@translates(np.argmax, np.argmin)
def position_of_extreme(call: Call, a: Operand, axis: Any = None) -> Value:
    code, value = call.code, call.of.value(a)
    along, *more = axes_of(axis, len(value.shape))
    if more or value.dtype.kind != "f":
        raise Declined("it searches more than one axis of floats")
    rows = arrays.transposed(value, [*(n for n in range(len(value.shape)) if n != along), along])
    code.assume(f"{code.length(rows.shape[-1])} > 0")
    result = arrays.allocated(code, (*rows.shape[:-1], "1"), INT64, call.wish)

    def search(first: Index) -> list[str]:
        def step(last: Index) -> list[str]:  # the first NaN wins
            x, sign = rows.at(first + last), "<=" if call.fn is np.argmax else ">="
            test = f"({best} == {best}) & (not {x} {sign} {best})"
            return [f"if {test}:", *indented([f"{best} = {x}", f"{found} = {last[0]}"])]

        best, found = code.name("best"), code.name("found")
        lines = [f"{best} = {rows.at((*first, '0'))}", f"{found} = 0"]
        return [*lines, *code.nest(rows.shape[-1:], step), f"{result.at((*first, '0'))} = {found}"]

    code.add(*code.nest(rows.shape[:-1], search))
    return code.copy(result.view(rows.shape[:-1], lambda index: (*index, "0")), call.wish)


@translates(np.cumsum)
def cumsum(call: Call, a: Operand, axis: Any = None) -> Value:
    along, *more = axes_of(axis, len((value := call.of.value(a)).shape))
    if more or value.dtype.kind not in "fc":
        raise Declined("it does not run along one axis of floats")
    return arrays.accumulated(call.code, value, along, call.wish)


@translates(support.unbroadcast, support.fitted)
def unbroadcast(call: Call, g: Operand, shape: Operand) -> Value:
    code, value, lengths = call.code, call.of.value(g), call.of.shape(shape)
    if call.fn is support.fitted:
        for pair in zip(value.shape, lengths, strict=True):
            code.meet(*pair)
        sizes = zip(code.lengths(value.shape), lengths, strict=True)
        value = arrays.broadcast(code, value, tuple(m if n == "1" else n for n, m in sizes))
    return arrays.unbroadcast(code, value, lengths, call.wish)


@translates(support.bins_of)
def bins_of(call: Call, values: Operand, edges: Operand) -> Value:
    code, value = call.code, arrays.viewed_as(call.code, call.of.value(values), FLOAT64)
    table = call.of.value(edges)
    if "f" not in (type_of(values).dtype.kind, table.dtype.kind):
        raise Declined("it sorts ints into bins")
    code.assume(f"{code.length(table.shape[0])} > 1")
    name = code.whole(arrays.conformed(code, table, FLOAT64))
    return arrays.formula(code, INT64, lambda x: code.call(words.bin_of, x, name), value)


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
