"""What each operation of the IR becomes in a kernel."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.fusible import REDUCTIONS
from adcompiler.backend.jit import arrays, indexing, scalars
from adcompiler.backend.jit.code import Buffer, Declined, Index, Value, packed, raising
from adcompiler.backend.jit.operands import Items, Operands
from adcompiler.backend.jit.scalars import BOOL, INT64
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Operand, type_of
from adcompiler.ir.types import Form


class Call:
    """One operation that is being translated. The methods take its arguments as NumPy does."""

    def __init__(self, operands: Operands, op: Op, memory: object) -> None:
        self.code, self.op, self.memory, self.of = operands.code, op, memory, operands
        result = op.results[0]
        self.type, self.dtype = result.type, result.type.dtype
        self.wish = result.name or result.hint or "t"

    def elementwise(self, *args: Operand) -> Value:
        code, values = self.code, [self.of.value(x) for x in args]
        scalars.assignment(code, self.op, values, "", ["x"] * len(values))  # declines early
        is_update = self.op.fn in p.AUGMENTED and self.type.is_array
        shape = values[0].shape if is_update else arrays.common_shape(code, values)
        return code.compute(
            self.wish,
            self.dtype,
            shape,
            [arrays.broadcast(code, value, shape) for value in values],
            lambda name, texts: scalars.assignment(code, self.op, values, name, texts),
        )

    def in_place(self, a: Operand, b: Operand) -> Value:
        """An augmented assignment, which needs no write if the array is yet to be stored."""
        target, sign = self.of.value(a), _SIGNS[self.op.fn]
        source, exact = target.source, self.dtype.kind == "f" and type_of(b).dtype == self.dtype
        if isinstance(source, str) or (source.nest and source.nest is self.code.nest) or not exact:
            return self.elementwise(a, b)
        arrays.write(self.code, target, self.of.value(b), sign)
        return target

    def same(self, x: Operand, dtype: Any = None) -> Any:
        if type_of(x).item:
            return self.of.held(x)
        return arrays.conformed(self.code, self.of.value(x), self.dtype)

    def copy(self, x: Operand, dtype: Any = None) -> Any:
        if type_of(x).item and self.type.item:
            return Items(self.code.define(self.wish, f"{self.of.held(x).name}.copy()"))
        return arrays.cast(self.code, self.of.value(x), self.dtype, self.wish)

    def array(self, x: Operand, dtype: Any = None) -> Value:
        if isinstance(x, list | tuple) and self.dtype.kind == "f":
            return self.stack(x)
        item = type_of(x).item
        if item and item.is_scalar:
            self.code.close()
            name = self.code.define(self.wish, f"{self.code.np}.array({self.of.held(x).name})")
            value = self.code.measured(name, item.dtype, 1, object())
            return arrays.conformed(self.code, value, self.dtype)
        return arrays.cast(self.code, self.of.value(x), self.dtype, self.wish)

    def measure(self, x: Operand) -> Any:
        if type_of(x).item and self.op.fn is len:
            return Value(INT64, (), self.code.define(self.wish, f"len({self.of.held(x).name})"))
        shape = () if type_of(x).is_scalar else self.code.lengths(self.of.value(x).shape)
        if self.op.fn is np.shape:
            return shape
        lengths = shape[:1] if self.op.fn is len else shape or ("1",)
        size = self.code.invariant(" * ".join(lengths)) if len(lengths) > 1 else lengths[0]
        return Value(INT64, (), size)

    def count(self, *args: Operand) -> Value:
        listed = ", ".join(map(self.of.integer, args))
        text = f"len(range({listed}))" if self.op.fn is p.trip_count else f"min({listed})"
        return Value(INT64, (), self.code.define(self.wish, text) if args[1:] else listed)

    def allocate(self, shape: Operand, dtype: Any = None) -> Value:
        maker, like, _ = self.op.fn.__name__.partition("_like")
        lengths = self.of.value(shape).shape if like else self.of.shape(shape)
        if not lengths:
            return Value(self.dtype, (), scalars.constant(self.code, maker == "ones", self.dtype))
        fill = {"zeros": 0, "ones": 1}.get(maker)
        return arrays.allocated(self.code, lengths, self.dtype, self.wish, fill)

    def eye(self, n: Operand, *, dtype: Any = None) -> Value:
        def element(index: Index) -> str:
            return scalars.converted(self.code, f"{index[0]} == {index[1]}", BOOL, self.dtype)

        return self.code.generate(self.wish, self.dtype, self.of.shape((n, n)), element)

    def arange(self, first: Operand, stop: Operand = None, *, dtype: Any = None) -> Value:
        def whole_number(x: Operand) -> str:
            return self.of.integer(int(x) if type(x) is float and x.is_integer() else x)

        code = self.code
        start, end = map(whole_number, (0, first) if stop is None else (first, stop))
        code.check(f"{start} <= {end}", "ValueError")
        count = end if start == "0" else code.invariant(f"{end} - {start}")
        return code.generate(
            self.wish,
            self.dtype,
            (count,),
            lambda index: scalars.converted(code, f"{start} + {index[0]}", INT64, self.dtype),
        )

    def cumsum(self, a: Operand, axis: Any = None) -> Value:
        if type_of(a).rank != 1 or type_of(a).dtype.kind != "f":
            raise Declined("its operand is not a vector of floats")
        return arrays.accumulated(self.code, self.of.value(a), self.wish)

    def full(self, shape: Operand, fill_value: Operand, dtype: Any = None) -> Value:
        return arrays.cast(self.code, self.spread(fill_value, shape), self.dtype, self.wish)

    def spread(self, x: Operand, shape: Operand) -> Value:
        return arrays.broadcast(self.code, self.of.value(x), self.of.shape(shape))

    def unbroadcast(self, g: Operand, shape: Operand) -> Value:
        return arrays.unbroadcast(self.code, self.of.value(g), self.of.shape(shape), self.wish)

    def reduce(self, a: Operand, axis: Any = None, *, keepdims: Any = False) -> Value:
        value = self.of.value(a)
        axes = set(range(len(value.shape)) if axis is None else _axes(axis, len(value.shape)))
        how, keeps = REDUCTIONS[self.op.fn], _constant(keepdims)
        result = arrays.reduced(self.code, how, value, axes, self.dtype, self.wish)
        return arrays.with_unit_axes(result, axes if keeps else set())

    def product(self, a: Operand, b: Operand) -> Value:
        return arrays.product(self.code, self.of.value(a), self.of.value(b), self.dtype, self.wish)

    def vdot(self, a: Operand, b: Operand) -> Value:
        left, right = self.of.value(a), self.of.value(b)
        if len(left.shape) != len(right.shape) or not left.shape:
            raise Declined("its operands differ in rank")
        for pair in zip(left.shape, right.shape, strict=True):
            self.code.equate(*pair)
        terms = arrays.combined(self.code, "*", left, right, self.dtype)
        axes = set(range(len(left.shape)))
        return arrays.reduced(self.code, "sum", terms, axes, self.dtype, self.wish)

    def outer(self, a: Operand, b: Operand) -> Value:
        if not type_of(a).rank == type_of(b).rank == 1:
            raise Declined("its operands are not vectors")
        column = arrays.with_unit_axes(self.of.value(a), {1})
        return arrays.combined(self.code, "*", column, self.of.value(b), self.dtype)

    def transpose(self, a: Operand, axes: Any = None) -> Value:
        rank = len((value := self.of.value(a)).shape)
        return arrays.transposed(value, [*range(rank)][::-1] if axes is None else _axes(axes, rank))

    def swapaxes(self, a: Operand, axis1: Any, axis2: Any) -> Value:
        order = list(range(len(self.of.value(a).shape)))
        first, second = _axes((axis1, axis2), len(order))
        order[first], order[second] = second, first
        return arrays.transposed(self.of.value(a), order)

    def expand_dims(self, a: Operand, axis: Any) -> Value:
        return arrays.with_unit_axes(self.of.value(a), set(_axes(axis, self.type.rank or 0)))

    def reshape(self, a: Operand, shape: Operand) -> Value:
        code, value = self.code, self.of.value(a)
        if not (value.shape and self.type.rank):
            raise Declined("it reshapes a scalar, or to one")
        is_exact = type_of(shape).form is Form.SHAPE
        lengths = self.of.shape(shape) if is_exact else map(self.of.integer, _listed(shape))
        wanted = tuple(lengths)
        for n in wanted:
            code.check(f"{n} >= -1", "ValueError")
        name = code.define(self.wish, f"{code.whole(value)}.reshape({packed(wanted)})")
        result = code.measured(name, self.dtype, len(wanted), self.memory)
        for found, n in zip(result.shape, wanted, strict=True):
            if is_exact or n.isdigit():
                code.equate(found, n)
        return result

    def diag(self, v: Operand, k: Any = 0) -> Value:
        code, value = self.code, self.of.value(v)
        if _constant(k) != 0:
            raise Declined("it is not the main diagonal")
        if len(value.shape) == 2:
            return arrays.rearranged(value, (code.equate(*value.shape),), [0, 0])
        matrix = arrays.allocated(code, value.shape * 2, self.dtype, self.wish, 0)
        arrays.write(code, arrays.rearranged(matrix, value.shape, [0, 0]), value)
        return matrix

    def roll(self, a: Operand, shift: Operand, axis: Any = None) -> Value:
        code, value = self.code, self.of.value(a)
        if isinstance(axis, tuple) or (axis is None and len(value.shape) != 1):
            raise Declined("it rolls along several axes")
        (at,) = _axes(axis or 0, len(value.shape))
        code.assume(f"{(n := code.length(value.shape[at]))} > 0")
        by = code.define("shift", f"{self.of.integer(shift)} % {n}")

        def locate(index: tuple[str, ...]) -> tuple[str, ...]:
            return *index[:at], f"{index[at]} - {by} + {n} * ({index[at]} < {by})", *index[at + 1 :]

        return code.copy(value.view(value.shape, locate), self.wish)

    def stack(self, items: Operand, axis: Any = 0) -> Value:
        (at,) = _axes(axis, self.type.rank or 0)
        blocks = [arrays.with_unit_axes(value, {at}) for value in self._values(items)]
        return indexing.joined(self.code, blocks, at, self.dtype, self.wish)

    def concatenate(self, items: Operand, axis: Any = 0) -> Value:
        (at,) = _axes(axis, self.type.rank or 0)
        return indexing.joined(self.code, self._values(items), at, self.dtype, self.wish)

    def _values(self, items: Operand) -> list[Value]:
        if not isinstance(items, list | tuple) or not items:
            raise Declined("the number of its parts is not known")
        return [self.of.value(x) for x in items]

    def get_item(self, a: Operand, index: Operand) -> Value:
        code = self.code
        if type_of(a).form is Form.SHAPE:
            return Value(INT64, (), code.length(self.of.held(a)[_constant(index)]))
        if type_of(a).item:
            name = code.define(self.wish, self._list_item(a, index))
            return code.measured(name, self.dtype, self.type.rank or 0, self.memory)
        array, parts = self.of.value(a), self.of.parts(index)
        if indexing.is_fancy(parts):
            return indexing.gathered(code, array, parts, self.wish)
        view = indexing.viewed(code, array, parts)
        return view if view.shape else code.copy(view, self.wish)

    def update(self, a: Operand, index: Operand, value: Operand) -> Any:
        code, sign = self.code, "+" if self.op.fn is p.add_item else ""
        if item := self.type.item:
            self.of.stored(a, self.type)
            slot = self._list_item(a, index)
            if sign and item.rank:
                old = code.measured(code.define("t", slot), item.dtype, item.rank, self.memory)
                total = arrays.combined(code, "+", old, self.of.value(value), item.dtype)
                code.add(f"{slot} = {code.whole(total)}")
            else:
                code.add(f"{slot} {sign}= {self.of.stored(value, item)}")
            return self.of.held(a)
        array, parts, new = self.of.value(a), self.of.parts(index), self.of.value(value)
        if not isinstance(array.source, Buffer):
            if array.shape or new.shape or any(part is not Ellipsis for part in parts):
                raise Declined("it writes to an array of rank 0")
            total = arrays.combined(code, "+", array, new, self.dtype) if sign else new
            return arrays.cast(code, total, self.dtype, self.wish)
        if indexing.is_fancy(parts):
            indexing.scatter(code, array, parts, new, sign)
        else:
            arrays.write(code, indexing.viewed(code, array, parts), new, sign)
        return array

    def last_writes(self, shape: Operand, index: Operand) -> Value:
        parts = self.of.parts(index)
        return indexing.last_writes(self.code, self.of.shape(shape), parts, self.dtype, self.wish)

    def _list_item(self, items: Operand, index: Operand) -> str:
        name, at = self.of.held(items).name, self.of.integer(index)
        self.code.add(*raising(f"-len({name}) <= {at} < len({name})", "IndexError"))
        return f"{name}[{at}]"

    def make_list(self, items: list[Operand]) -> Items:
        code, item = self.code, self.type.item
        assert item and item.rank is not None
        if items:
            listed = ", ".join(self.of.stored(x, item) for x in items)
            return Items(code.define(self.wish, f"[{listed}]"))
        zero = scalars.constant(code, 0, item.dtype)
        sample = code.allocation(("0",) * item.rank, item.dtype) if item.rank else zero
        return Items(code.define(self.wish, f"[{sample}][:0]"))  # which tells Numba the type

    def resize(self, items: Operand, *more: Operand) -> Any:
        assert self.type.item
        name, added = (
            self.of.stored(items, self.type),
            [self.of.stored(x, self.type.item) for x in more],
        )
        self.code.add(f"{name}.append({added[0]})" if more else f"{name}.pop()")
        return self.of.held(items)

    def zeros_like_items(self, items: Operand) -> Items:
        code, item, each = self.code, self.type.item, self.code.name("each")
        assert item
        zero = scalars.constant(code, 0, item.dtype)
        zeros = f"{code.np}.zeros({each}.shape, {code.type_name(item.dtype)})"
        text = f"[{zeros if item.rank else zero} for {each} in {self.of.held(items).name}]"
        return Items(code.define(self.wish, text))


def _constant(x: Operand) -> int:
    if not isinstance(x, int | np.integer):
        raise Declined("an option is not a constant int")
    return int(x)


def _listed(x: Operand) -> list[Operand]:
    return list(x) if isinstance(x, tuple | list) else [x]


def _axes(axis: Operand, rank: int) -> list[int]:
    if not rank:
        raise Declined("it names an axis of a scalar")
    return [_constant(one) % rank for one in _listed(axis)]


_SIGNS = {operator.iadd: "+", operator.isub: "-", operator.imul: "*", operator.itruediv: "/"}
TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((p.same, p.detached, np.asarray, np.real), Call.same),
    **dict.fromkeys((support.copied, np.ndarray.copy, np.copy, p.cast), Call.copy),
    **dict.fromkeys((np.shape, np.size, len), Call.measure),
    **dict.fromkeys((p.trip_count, p.least), Call.count),
    **dict.fromkeys((np.zeros, np.ones, np.empty), Call.allocate),
    **dict.fromkeys((np.zeros_like, np.ones_like, np.empty_like), Call.allocate),
    **dict.fromkeys((support.spread, np.broadcast_to), Call.spread),
    **dict.fromkeys((operator.matmul, np.matmul, np.dot), Call.product),
    **dict.fromkeys((p.set_item, p.add_item), Call.update),
    **dict.fromkeys((p.append_item, p.drop_last), Call.resize),
    **dict.fromkeys(REDUCTIONS, Call.reduce),
    operator.getitem: Call.get_item,
    p.make_list: Call.make_list,
    support.last_writes: Call.last_writes,
    support.unbroadcast: Call.unbroadcast,
    support.zeros_like_items: Call.zeros_like_items,
    **dict.fromkeys((np.eye, np.identity), Call.eye),
    np.arange: Call.arange,
    np.array: Call.array,
    np.cumsum: Call.cumsum,
    np.concatenate: Call.concatenate,
    np.diag: Call.diag,
    np.expand_dims: Call.expand_dims,
    np.full: Call.full,
    np.outer: Call.outer,
    np.reshape: Call.reshape,
    np.roll: Call.roll,
    np.stack: Call.stack,
    np.swapaxes: Call.swapaxes,
    np.transpose: Call.transpose,
    np.vdot: Call.vdot,
}
