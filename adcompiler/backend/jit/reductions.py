"""What sums, extremes, norms and their kin become in a kernel."""

from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.fusible import REDUCTIONS
from adcompiler.backend.jit import arrays, scalars
from adcompiler.backend.jit.call import Call, axes_of, constant, translates
from adcompiler.backend.jit.code import Declined, Index, Value, indented
from adcompiler.backend.jit.scalars import BOOL, INT64
from adcompiler.ir.nodes import Operand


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
def variance(call: Call, a: Operand, axis: Any = None, ddof: Any = 0, keepdims: Any = 0) -> Value:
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
