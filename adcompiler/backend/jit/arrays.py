"""Broadcasts, reductions and writes, as loops over elements."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.backend.jit import words
from adcompiler.backend.jit.code import TINY, Buffer, Code, Declined, Index, Shape, Value
from adcompiler.backend.jit.scalars import BOOL, FLOAT32, INT64, constant, converted

# What each reduction starts from, and how it takes in one more element.
_REDUCTIONS: dict[str, tuple[Any, Any]] = {
    "sum": (0, "+"),
    "prod": (1, "*"),
    "max": (-math.inf, words.highest),
    "min": (math.inf, words.lowest),
    "any": (False, "|"),
    "all": (True, "&"),
}


def common_shape(code: Code, values: list[Value]) -> Shape:
    """The shape of a broadcast, assuming that only lengths known to be 1 are stretched."""
    shape = ["1"] * max(len(value.shape) for value in values)
    for value in values:
        for axis, n in enumerate(value.shape, len(shape) - len(value.shape)):
            code.meet(n, shape[axis])
            code.meet(shape[axis], n)
            if code.length(n) != "1":
                shape[axis] = n if code.length(shape[axis]) == "1" else code.equate(shape[axis], n)
    return tuple(shape)


def broadcast(code: Code, value: Value, shape: Shape) -> Value:
    """A view with this shape. As in an assignment, leading axes of length 1 may be dropped."""
    extra = len(shape) - len(value.shape)
    axes: list[int | None] = []
    for axis, n in enumerate(value.shape, extra):
        code.meet(n, shape[axis] if axis >= 0 else "1")
        stretched = code.length(n) == "1" and (axis < 0 or code.length(shape[axis]) != "1")
        if not stretched:
            code.equate(n, shape[axis] if axis >= 0 else "1")
        axes.append(None if stretched or axis < 0 else axis)
    return rearranged(value, shape, axes)


def rearranged(value: Value, shape: Shape, axes: list[int | None]) -> Value:
    """A view in which each of the value's axes is the one named, or else held at zero."""
    if axes == list(range(len(shape))):
        return value
    return value.view(shape, lambda index: tuple("0" if a is None else index[a] for a in axes))


def transposed(value: Value, order: list[int]) -> Value:
    order = [axis % len(order) for axis in order]
    shape = tuple(value.shape[axis] for axis in order)
    return rearranged(value, shape, [order.index(axis) for axis in range(len(order))])


def with_unit_axes(value: Value, units: set[int]) -> Value:
    """A view with new axes of length 1 at these positions."""
    kept = [axis for axis in range(len(value.shape) + len(units)) if axis not in units]
    lengths = dict(zip(kept, value.shape, strict=True))
    shape = tuple(lengths.get(axis, "1") for axis in range(len(kept) + len(units)))
    return rearranged(value, shape, list(kept))


def formula(code: Code, dtype: np.dtype[Any], text: Callable[..., str], *values: Value) -> Value:
    """An expression in the elements of some values, which have to be of this dtype."""
    shape = common_shape(code, list(values))
    parts = [broadcast(code, value, shape) for value in values]
    return Value(dtype, shape, lambda index: text(*(part.at(index) for part in parts)))


def viewed_as(code: Code, value: Value, dtype: np.dtype[Any]) -> Value:
    converted(code, "", value.dtype, dtype)  # declines before anything is added
    if value.dtype == dtype:
        return value
    return formula(code, dtype, lambda x: converted(code, x, value.dtype, dtype), value)


def conformed(code: Code, value: Value, dtype: np.dtype[Any]) -> Value:
    return value if value.dtype == dtype else code.copy(viewed_as(code, value, dtype))


def combined(code: Code, sign: str, dtype: np.dtype[Any], *values: Value) -> Value:
    """The formula for the sum, the difference or the product of some arrays."""
    if dtype.kind not in "fc":
        raise Declined(f"it multiplies arrays of {dtype.name} values")
    operands = [viewed_as(code, value, dtype) for value in values]
    return formula(code, dtype, lambda *parts: f"({f' {sign} '.join(parts)})", *operands)


def allocated(code: Code, shape: Shape, dtype: np.dtype[Any], wish: str, fill: Any = None) -> Value:
    if fill is None:
        return code.allocate(code.name(wish), shape, dtype)
    return code.copy(Value(dtype, code.lengths(shape), constant(code, fill, dtype)), wish)


def overlap(a: Value, b: Value) -> bool:
    one, other = a.source, b.source
    if not (isinstance(one, Buffer) and isinstance(other, Buffer)):
        return callable(one)
    later = max(one, other, key=lambda buffer: buffer.serial)
    return one is other or (one.memory is other.memory and not later.is_new)


def write(code: Code, target: Value, value: Value, sign: str = "") -> None:
    """`target[...] = value`, or the augmented assignment with this sign."""
    converted(code, "", value.dtype, target.dtype)
    if sign and target.dtype.kind not in "fc":
        raise Declined(f"it adds to an array of {target.dtype.name} values")
    if overlap(value, target):
        value = code.copy(value)  # NumPy reads all of it before it writes any
    value = broadcast(code, viewed_as(code, value, target.dtype), target.shape)
    target, value = (transposed(x, target.order) for x in (target, value))
    code.add(*code.nest(target.shape, lambda at: [f"{target.at(at)} {sign}= {value.at(at)}"]))


def reduced(
    code: Code,
    how: str,
    value: Value,
    axes: set[int],
    dtype: np.dtype[Any],
    wish: str = "t",
    order: list[int] | None = None,
) -> Value:
    """A reduction over these axes, which are dropped. `order` is that of the loops."""
    counts = how == "sum" and value.dtype == BOOL and dtype == INT64
    is_ordered = dtype.kind == "f" or (dtype.kind == "c" and how in ("sum", "prod"))
    if not (is_ordered or counts or how in ("any", "all")):
        raise Declined(f"it takes the {how} of {value.dtype.name} values")
    (start, step), shape = _REDUCTIONS[how], code.lengths(value.shape)
    if how in ("max", "min"):
        code.assume(f"{code.count(shape[axis] for axis in axes)} > 0")
    # The innermost loops that reduce do so into a scalar, and the others into the result.
    order = [axis for axis in order or value.order if shape[axis] != "1"]
    split = max((at + 1 for at, axis in enumerate(order) if axis not in axes), default=0)
    outer, inner = order[:split], order[split:]
    is_revisited = not axes.isdisjoint(outer)
    if is_revisited and how == "sum" and dtype.char in "fF":  # so that a long sum keeps its digits
        wide = np.promote_types(dtype, float)
        return conformed(
            code, reduced(code, how, viewed_as(code, value, dtype), axes, wide, wish, order), dtype
        )
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    if kept:
        lengths = tuple(shape[axis] for axis in kept)
        result = allocated(code, lengths, dtype, wish, start if is_revisited else None)
    else:
        result = Value(dtype, (), code.name(wish))
    terms = viewed_as(code, value, dtype)
    # NumPy sums along a row in pairs, and double precision makes up for that.
    is_sum = how == "sum" and not counts
    working = np.promote_types(dtype, float) if is_sum and inner else dtype
    is_narrow = how == "sum" and (counts or dtype == FLOAT32) and bool(inner)
    is_narrow = (
        is_narrow and TINY * counts < (code.size([shape[inner[-1]]]) or 0) <= words.SHORT_ROW // 4
    )

    def taking(total: str, term: str, reorders: bool) -> str:
        if reorders or callable(step):
            return f"{total} = {code.call(words.plus if reorders else step, total, term)}"
        return f"{total} {step}= {term}" if "[" in total else f"{total} = {total} {step} {term}"

    def index(loops: Index) -> Index:
        known = dict(zip(order, loops, strict=False))
        return tuple(known.get(axis, "0") for axis in range(len(shape)))

    def narrowly(loops: Index, total: str | None) -> tuple[list[str], str]:
        """The last axis alone is summed in single precision, with twice as many lanes."""
        n, part = shape[inner[-1]], code.name("total")
        term = viewed_as(code, value, FLOAT32)
        lines = [f"{part} = {code.call(words.short_sum, n)}"]
        lines += code.nest((n,), lambda last: [taking(part, term.at(index(loops + last)), True)])
        if total:
            lines.append(taking(total, f"{code.type_name(working)}({part})", False))
        return lines, part

    def row(first: Index) -> list[str]:
        slot, lengths = (
            result.at(tuple(index(first)[at] for at in kept)),
            [shape[at] for at in inner],
        )

        def take(last: Index) -> list[str]:
            if is_narrow:
                return narrowly(first + last, total)[0]
            term = converted(code, terms.at(index(first + last)), dtype, working)
            return [taking(total, term, is_sum)]

        if not inner:
            lines, total = list[str](), terms.at(index(first))
        elif is_narrow and not inner[1:]:
            lines, total = narrowly(first, None)
        else:
            lines = [f"{(total := code.name('total'))} = {constant(code, start, working)}"]
            lines += code.nest(tuple(lengths[:-1] if is_narrow else lengths), take)
        total = f"{code.type_name(dtype)}({total})" if is_narrow or working != dtype else total
        return [*lines, taking(slot, total, False) if is_revisited else f"{slot} = {total}"]

    code.add(*code.nest(tuple(shape[axis] for axis in outer), row))
    return result


def accumulated(code: Code, value: Value, axis: int, wish: str) -> Value:
    """The running sum along an axis."""
    result = allocated(code, value.shape, value.dtype, wish)
    order = [*(other for other in range(len(value.shape)) if other != axis), axis]
    target, terms = transposed(result, order), transposed(value, order)

    def row(first: Index) -> list[str]:
        def step(last: Index) -> list[str]:
            return [f"{total} += {terms.at(first + last)}", f"{target.at(first + last)} = {total}"]

        total = code.name("total")
        return [f"{total} = {constant(code, 0, value.dtype)}", *code.nest(terms.shape[-1:], step)]

    code.add(*code.nest(terms.shape[:-1], row))
    return result


def unbroadcast(code: Code, value: Value, shape: Shape, wish: str) -> Value:
    extra = len(value.shape) - len(shape)
    for n, other in zip(shape[::-1], value.shape[::-1], strict=False):
        code.meet(n, other)
    have, want = code.lengths(value.shape), code.lengths(shape)
    units = {a for a in range(max(extra, 0), len(have)) if want[a - extra] == "1" != have[a]}
    if summed := units | set(range(extra)):
        value = reduced(code, "sum", value, summed, value.dtype, wish)
        value = with_unit_axes(value, {axis - max(extra, 0) for axis in units})
    value = with_unit_axes(value, set(range(-extra)))
    for a, b in zip(value.shape, shape, strict=True):
        code.equate(a, b)
    return value
