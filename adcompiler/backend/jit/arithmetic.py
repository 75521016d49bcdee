"""What arithmetic, conversions and counts become in a kernel."""

import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.jit import arrays, scalars, words
from adcompiler.backend.jit.call import Call, translates
from adcompiler.backend.jit.code import Buffer, Declined, Value
from adcompiler.backend.jit.scalars import FLOAT64, INT64
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, type_of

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
def copy(call: Call, x: Operand, dtype: Any = None) -> Any:
    if type_of(x).item and call.type.item:
        return call.of.items(call.wish, f"{call.of.held(x).name}.copy()")
    return call.code.copy(scalars_of(call, call.of.value(x)), call.wish)


@translates(np.float32, np.float64, np.complex64, np.complex128, np.int64)
def convert(call: Call, x: Operand) -> Any:
    return copy(call, x)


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


@translates(support.bins_of)
def bins_of(call: Call, values: Operand, edges: Operand) -> Value:
    code, value = call.code, arrays.viewed_as(call.code, call.of.value(values), FLOAT64)
    table = call.of.value(edges)
    if "f" not in (type_of(values).dtype.kind, table.dtype.kind):
        raise Declined("it sorts ints into bins")
    code.assume(f"{code.length(table.shape[0])} > 1")
    name = code.whole(arrays.conformed(code, table, FLOAT64))
    return arrays.formula(code, INT64, lambda x: code.call(words.bin_of, x, name), value)
