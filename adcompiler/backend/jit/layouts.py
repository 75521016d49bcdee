"""What making, reshaping, turning and joining arrays become in a kernel."""

from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.jit import arrays, indexing, scalars, words
from adcompiler.backend.jit.call import Call, axes_of, constant, listed, translates
from adcompiler.backend.jit.code import Code, Declined, Index, Shape, Value, packed
from adcompiler.backend.jit.scalars import BOOL, FLOAT64, INT64
from adcompiler.ir.nodes import Operand, type_of
from adcompiler.ir.types import Form


@translates(np.zeros, np.ones, np.empty, np.zeros_like, np.ones_like, np.empty_like)
def allocate(call: Call, shape: Operand, dtype: Any = None) -> Value:
    maker, like, _ = call.fn.__name__.partition("_like")
    lengths = call.of.value(shape).shape if like else call.of.shape(shape)
    if not lengths:
        return Value(call.dtype, (), scalars.constant(call.code, maker == "ones", call.dtype))
    fill = {"zeros": 0, "ones": 1}.get(maker)
    return arrays.allocated(call.code, lengths, call.dtype, call.wish, fill)


@translates(np.full)
def full(call: Call, shape: Operand, fill_value: Operand, dtype: Any = None) -> Value:
    return arrays.viewed_as(call.code, spread(call, fill_value, shape), call.dtype)


@translates(support.spread, np.broadcast_to)
def spread(call: Call, x: Operand, shape: Operand) -> Value:
    return arrays.broadcast(call.code, call.of.value(x), call.of.shape(shape))


@translates(np.eye, np.identity)
def eye(call: Call, n: Operand, m: Operand = None, k: Any = 0, *, dtype: Any = None) -> Value:
    shape, offset = call.of.shape((n, n if m is None else m)), call.of.integer(k)
    ones = Value(BOOL, shape, lambda index: f"({index[1]} - ({index[0]}) == {offset})")
    return arrays.viewed_as(call.code, ones, call.dtype)


@translates(np.arange)
def arange(call: Call, first: Operand, stop: Operand = None, *, dtype: Any = None) -> Value:
    def whole_number(x: Operand) -> str:
        return call.of.integer(int(x) if type(x) is float and x.is_integer() else x)

    code = call.code
    start, end = map(whole_number, (0, first) if stop is None else (first, stop))
    code.check(f"{start} <= {end}")
    count = end if start == "0" else code.invariant(f"{end} - {start}")
    numbers = Value(INT64, (count,), lambda index: f"({indexing.stepped(index[0], start, 1)})")
    return arrays.viewed_as(code, numbers, call.dtype)


@translates(np.linspace)
def linspace(call: Call, start: Operand, stop: Operand, num: Operand = 50) -> Value:
    code, ends, (n,) = call.code, [call.of.value(x) for x in (start, stop)], call.of.shape(num)
    if call.dtype != FLOAT64 or call.rank != 1:
        raise Declined("its ends are not doubles")
    first, last = (code.whole(arrays.conformed(code, end, FLOAT64)) for end in ends)
    code.check(f"{n} > 1")
    step = code.define("step", f"({last} - {first}) / ({n} - 1)")

    def element(index: Index) -> str:
        return code.call(
            words.where, f"{index[0]} == {n} - 1", last, f"{index[0]} * {step} + {first}"
        )

    return Value(FLOAT64, (n,), element)


@translates(np.array)
def array(call: Call, x: Operand, dtype: Any = None) -> Value:
    code, item = call.code, type_of(x).item
    if isinstance(x, list | tuple) and call.dtype.kind in "fc":
        return stack(call, x)
    if item and item.is_scalar:
        name = code.define(call.wish, f"{code.np}.array({call.of.held(x).name})")
        return arrays.conformed(code, code.measured(name, item.dtype, 1, object()), call.dtype)
    if item:
        return stack(call, x)
    return code.copy(arrays.viewed_as(code, call.of.value(x), call.dtype), call.wish)


@translates(np.transpose)
def transpose(call: Call, a: Operand, axes: Any = None) -> Value:
    rank = len((value := call.of.value(a)).shape)
    return arrays.transposed(value, [*range(rank)][::-1] if axes is None else axes_of(axes, rank))


@translates(np.swapaxes)
def swapaxes(call: Call, a: Operand, axis1: Any, axis2: Any) -> Value:
    order, (first, second) = list(range(call.rank)), axes_of((axis1, axis2), call.rank)
    order[first], order[second] = second, first
    return arrays.transposed(call.of.value(a), order)


@translates(np.moveaxis)
def moveaxis(call: Call, a: Operand, source: Any, destination: Any) -> Value:
    moved = dict(zip(axes_of(destination, call.rank), axes_of(source, call.rank), strict=True))
    others = (axis for axis in range(call.rank) if axis not in moved.values())
    order = [moved[axis] if axis in moved else next(others) for axis in range(call.rank)]
    return arrays.transposed(call.of.value(a), order)


@translates(np.flip, np.flipud, np.fliplr)
def flip(call: Call, m: Operand, axis: Any = None) -> Value:
    value, code = call.of.value(m), call.code
    axes = axes_of({np.flipud: 0, np.fliplr: 1}.get(call.fn, axis), call.rank)
    lasts = {axis: code.invariant(f"{code.length(value.shape[axis])} - 1") for axis in axes}

    def locate(index: Index) -> Index:
        return tuple(
            indexing.stepped(i, lasts[at], -1) if at in lasts else i for at, i in enumerate(index)
        )

    return value.view(value.shape, locate)


@translates(np.expand_dims)
def expand_dims(call: Call, a: Operand, axis: Any) -> Value:
    return arrays.with_unit_axes(call.of.value(a), set(axes_of(axis, call.rank)))


@translates(np.squeeze)
def squeeze(call: Call, a: Operand, axis: Any = None) -> Value:
    code, value = call.code, call.of.value(a)
    gone = axes_of(axis, len(value.shape))
    gone = [at for at in gone if axis is not None or code.example(value.shape[at]) == 1]
    if axis is None:
        for n in (n for at, n in enumerate(value.shape) if at not in gone):
            code.assume(f"{code.length(n)} != 1")
    for at in gone:
        code.equate(value.shape[at], "1")
    return _without_unit_axes(
        code, value, tuple(n for at, n in enumerate(value.shape) if at not in gone)
    )


@translates(np.reshape, np.ravel, np.ndarray.flatten)
def reshape(call: Call, a: Operand, shape: Operand = -1) -> Value:
    code, value = call.code, call.of.value(a)
    if type_of(shape).form is Form.SHAPE:
        return reshaped(code, value, call.of.shape(shape), call.wish)
    given = listed(shape)
    known = call.of.shape([n for n in given if not (type(n) is int and n == -1)])
    if len(known) < len(given):
        code.assume(f"{code.count(known)} > 0")
        size, part = code.count(value.shape), code.count(known)
        rest = size if part == "1" else code.invariant(f"{size} // max({part}, 1)")
        known = (*known[: (at := given.index(-1))], rest, *known[at:])
    return reshaped(code, value, known, call.wish)


def reshaped(code: Code, value: Value, shape: Shape, wish: str) -> Value:
    """A view, if only axes of length 1 come and go on the call being compiled."""
    have, want = (
        [n for n in code.lengths(x) if code.example(n) != 1] for x in (value.shape, shape)
    )
    sizes = [[code.example(n) or n for n in lengths] for lengths in (have, want)]
    if sizes[0] == sizes[1] or not (have and want) or len(have) == len(want) == 1:
        if len(have) != len(want):
            raise Declined("it reshapes a scalar, or to one")
        for n in {*code.lengths((*value.shape, *shape))} - {*have, *want}:
            code.equate(n, "1")
        for pair in zip(have, want, strict=True):
            code.equate(*pair)
        return _without_unit_axes(code, value, shape)
    whole, lengths = code.contiguous(value) or code.whole(value), code.lengths(shape)
    name = code.define(wish, code.call(words.reshaped, whole, packed(lengths)))
    return code.array(name, value.dtype, lengths, code.arrays[whole.partition("[")[0]].memory)


def _without_unit_axes(code: Code, value: Value, shape: Shape) -> Value:
    """A view with a shape that differs only in axes of length 1."""
    others = (axis for axis, n in enumerate(code.lengths(shape)) if n != "1")
    axes = [None if n == "1" else next(others) for n in code.lengths(value.shape)]
    view = arrays.rearranged(value, shape, axes)
    return view if shape else code.copy(view)


@translates(np.diag)
def diag(call: Call, v: Operand, k: Any = 0) -> Value:
    code, value = call.code, call.of.value(v)
    if len(value.shape) == 2:
        return diagonal(call, v, k)
    if constant(k) != 0:
        raise Declined("it is not the main diagonal")
    matrix = arrays.allocated(code, value.shape * 2, call.dtype, call.wish, 0)
    arrays.write(code, arrays.rearranged(matrix, value.shape, [0, 0]), value)
    return matrix


@translates(np.diagonal, np.trace)
def diagonal(call: Call, a: Operand, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Value:
    code, value = call.code, call.of.value(a)
    if constant(offset) != 0:
        raise Declined("it is not the main diagonal")
    pair = axes_of((axis1, axis2), len(value.shape))
    others = [axis for axis in range(len(value.shape)) if axis not in pair]
    rows, columns = code.lengths(value.shape[axis] for axis in pair)
    n = rows if rows == columns else code.invariant(f"min({rows}, {columns})")
    axes = [others.index(at) if at in others else len(others) for at in range(len(value.shape))]
    view = arrays.rearranged(value, (*(value.shape[at] for at in others), n), list(axes))
    if call.fn is np.trace:
        return arrays.reduced(code, "sum", view, {len(others)}, call.dtype, call.wish)
    return view


@translates(np.tril, np.triu)
def triangle(call: Call, m: Operand, k: Operand = 0) -> Value:
    code, value, offset = call.code, call.of.value(m), call.of.integer(k)
    if len(value.shape) < 2:
        raise Declined("its operand is a vector")
    sign, zero = "<=" if call.fn is np.tril else ">=", scalars.constant(code, 0, call.dtype)

    def element(index: Index) -> str:
        test = f"{index[-1]} - {index[-2]} {sign} {offset}"
        return code.call(words.where, test, value.at(index), zero)

    return Value(call.dtype, value.shape, element)


@translates(np.tril_indices, np.triu_indices)
def triangle_indices(call: Call, n: Operand, k: Operand = 0, m: Operand = None) -> list[Value]:
    shape, offset = call.of.shape((n, n if m is None else m)), call.of.integer(k)
    sign = "<=" if call.fn is np.tril_indices else ">="
    mask = Value(BOOL, shape, lambda index: f"{index[1]} - {index[0]} {sign} {offset}")
    return indexing.positions(call.code, mask)


@translates(np.roll)
def roll(call: Call, a: Operand, shift: Operand, axis: Any = None) -> Value:
    code, value = call.code, call.of.value(a)
    if axis is None and len(value.shape) != 1:
        raise Declined("it rolls the flattened array")
    axes, shifts = axes_of(axis, call.rank), listed(shift)
    if len(axes) != len(shifts):
        raise Declined("it has not one shift for each axis")
    for at, by in zip(axes, shifts, strict=True):
        value = _rolled(code, value, at, call.of.integer(by), call.wish)
    return value


def _rolled(code: Code, value: Value, axis: int, shift: str, wish: str) -> Value:
    """Along the last axis, two plain copies are quicker than one loop that wraps round."""
    code.assume(f"{(n := code.length(value.shape[axis]))} > 0")
    by = code.invariant(f"{shift} % max({n}, 1)", "shift")
    if axis == len(value.shape) - 1 and (code.example(n) or 0) > 16:
        rest = code.invariant(f"{n} - {by}")
        result = arrays.allocated(code, value.shape, value.dtype, wish)
        for start, place, count in ((rest, "0", by), ("0", by, rest)):
            target = indexing.window(result, axis, place, count)
            arrays.write(code, target, indexing.window(value, axis, start, count))
        return result

    def locate(index: Index) -> Index:
        i = index[axis]
        return *index[:axis], f"{i} - {by} + {n} * ({i} < {by})", *index[axis + 1 :]

    return code.copy(value.view(value.shape, locate), wish)


@translates(np.stack)
def stack(call: Call, items: Operand, axis: Any = 0) -> Value:
    (at,) = axes_of(axis, call.rank)
    if (item := type_of(items).item) and item.rank and at == 0:
        name = call.of.held(items).name
        return indexing.stacked(call.code, name, item.dtype, item.rank, call.wish)
    blocks = [arrays.with_unit_axes(value, {at}) for value in call.values(items)]
    return indexing.joined(call.code, blocks, at, call.dtype, call.wish)


@translates(np.concatenate)
def concatenate(call: Call, items: Operand, axis: Any = 0) -> Value:
    (at,) = axes_of(constant(axis), call.rank)
    return indexing.joined(call.code, call.values(items), at, call.dtype, call.wish)


@translates(np.hstack, np.vstack, np.column_stack)
def stack_along(call: Call, items: Operand) -> Value:
    def padded(value: Value) -> Value:
        missing = range(call.rank - len(value.shape))
        is_last = call.fn is np.column_stack
        return arrays.with_unit_axes(value, {at + is_last * len(value.shape) for at in missing})

    axis = 0 if call.fn is np.vstack else min(1, call.rank - 1)
    blocks = [padded(value) for value in call.values(items)]
    return indexing.joined(call.code, blocks, axis, call.dtype, call.wish)


@translates(np.repeat)
def repeat(call: Call, a: Operand, repeats: Operand, axis: Any = None) -> Value:
    code, value, (count,) = call.code, call.of.value(a), call.of.shape((repeats,))
    at, *more = axes_of(axis, len(value.shape))
    if more:
        raise Declined("it repeats the flattened array")
    before, n, after = value.shape[:at], value.shape[at], value.shape[at + 1 :]
    copies = arrays.broadcast(
        code, arrays.with_unit_axes(value, {at + 1}), (*before, n, count, *after)
    )
    return reshaped(code, code.copy(copies), (*before, code.count((n, count)), *after), call.wish)


@translates(np.tile)
def tile(call: Call, a: Operand, reps: Operand) -> Value:
    code, value, counts = call.code, call.of.value(a), call.of.shape(reps)
    value = arrays.with_unit_axes(value, set(range(call.rank - len(value.shape))))
    pairs = list(zip(("1",) * (call.rank - len(counts)) + counts, value.shape, strict=True))
    copies = arrays.rearranged(value, sum(pairs, ()), list(range(1, 2 * call.rank, 2)))
    return reshaped(code, code.copy(copies), tuple(map(code.count, pairs)), call.wish)


@translates(np.pad)
def pad(call: Call, a: Operand, pad_width: Any, mode: Any = "constant") -> Value:
    code, value = call.code, call.of.value(a)
    if mode != "constant" or not call.rank:
        raise Declined("it pads with something other than zeros")
    pairs = pad_width if isinstance(listed(pad_width)[0], tuple | list) else [pad_width]
    widths = [call.of.shape((listed(pair) * 2)[:2]) for pair in list(pairs) * call.rank][
        : call.rank
    ]
    sides = zip(widths, code.lengths(value.shape), strict=True)
    shape = tuple(code.invariant(f"{before} + {n} + {after}") for (before, after), n in sides)
    inside = result = arrays.allocated(code, shape, call.dtype, call.wish, 0)
    for axis, (before, _) in enumerate(widths):
        inside = indexing.window(inside, axis, before, value.shape[axis])
    arrays.write(code, inside, value)
    return result
