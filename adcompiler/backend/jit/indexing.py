"""Subscripts: views for ints and slices, and loops that gather or scatter for index arrays."""

import functools
from typing import Any

from adcompiler.backend.jit import arrays
from adcompiler.backend.jit.code import (
    Buffer,
    Code,
    Declined,
    Index,
    Nest,
    Shape,
    Value,
    indented,
    raising,
)
from adcompiler.backend.jit.scalars import BOOL, INT64, converted

# The parts of a subscript are None, Ellipsis, Values, and slices whose bounds are None, Python
# ints or names.
Parts = list[Any]


def is_fancy(parts: Parts) -> bool:
    return any(isinstance(part, Value) and part.shape for part in parts)


def position(code: Code, index: str, length: str, wraps: bool) -> str:
    """A checked index. It may stay negative if it goes straight to an array that `wraps` it."""
    length, digits = code.length(length), index.strip("(-)")
    if digits.isdigit():
        from_end = "-" in index
        code.assume(f"{length} >= {int(digits) + (not from_end)}")
        return code.invariant(f"{length} - {digits}") if from_end else digits
    stop = code.length(code.stops.get(index, ""))
    if stop == length:
        return index
    if 0 < (code.examples.get(stop) or 0) <= (code.examples.get(length) or 0):
        code.assume(f"{stop} <= {length}")  # once, for the whole loop
        return index
    code.check(f"-{length} <= {index} < {length}", "IndexError")
    return index if wraps else code.invariant(_wrapped(index, length), "at")


def _wrapped(index: str, length: str) -> str:
    return f"{index} + {length} * ({index} < 0)"


def _span(code: Code, part: slice, n: str) -> tuple[str, int, str]:
    """The first position, the step and the number of elements of a slice."""
    n, step = code.length(n), 1 if part.step is None else part.step
    if not isinstance(step, int) or step == 0:
        raise Declined("the step of a slice is not a constant")
    start, stop = part.start, part.stop
    if step == 1 and not n.isdigit() and not isinstance(start, str) and not isinstance(stop, str):
        # Assume that nothing is cut off, so that equal lengths are spelt alike.
        start = start or 0
        if start >= 0 and (stop is None or stop < 0):
            if less := start - (stop or 0):
                code.assume(f"{n} >= {less}")
            return str(start), 1, code.invariant(f"{n} - {less}") if less else n
        if stop is not None and 0 <= start <= stop <= (code.examples.get(n) or stop):
            code.assume(f"{n} >= {stop}")
            return str(start), 1, str(stop - start)
    if n.isdigit() and not isinstance(start, str) and not isinstance(stop, str):
        span = range(int(n))[part]
        return str(span.start), step, str(len(span))
    low, high = ("0", n) if step > 0 else ("-1", f"{n} - 1")

    def clamped(bound: int | str | None, default: str) -> str:
        if bound is None:
            return default if default.isidentifier() else code.invariant(default)
        return code.invariant(f"max(min({_wrapped(str(bound), n)}, {high}), {low})", "edge")

    first, last = (
        clamped(start, low if step > 0 else high),
        clamped(stop, high if step > 0 else low),
    )
    gap = f"{last} - {first}" if step > 0 else f"{first} - {last}"
    count = gap if abs(step) == 1 else f"({gap} + {abs(step) - 1}) // {abs(step)}"
    return first, step, code.invariant(f"max({count}, 0)")


def _expanded(parts: Parts, rank: int) -> Parts:
    if any(isinstance(part, Value) and part.dtype.kind not in "iu" for part in parts):
        raise Declined("its index is a bool")
    spare = rank - sum(part is not None and part is not Ellipsis for part in parts)
    at = next((at for at, part in enumerate(parts) if part is Ellipsis), len(parts))
    return [*parts[:at], *[slice(None)] * spare, *parts[at + 1 :]]


def viewed(code: Code, array: Value, parts: Parts) -> Value:
    """`array[parts]` for a basic index. A single element is a view of rank 0."""
    shape: list[str] = []
    sources: list[str | tuple[int, str, int]] = []  # a position, or an axis with start and step
    for part in _expanded(parts, len(array.shape)):
        if part is None:
            shape.append("1")
        elif isinstance(part, slice):
            start, step, count = _span(code, part, array.shape[len(sources)])
            sources.append((len(shape), start, step))
            shape.append(count)
        else:
            index = code.whole(arrays.conformed(code, part, INT64))
            sources.append(position(code, index, array.shape[len(sources)], not array.locate))

    def locate(index: Index) -> Index:
        return tuple(s if isinstance(s, str) else _stepped(index[s[0]], *s[1:]) for s in sources)

    return array.view(tuple(shape), locate)


def _stepped(index: str, start: str, step: int) -> str:
    offset = index if step == 1 else f"{step} * ({index})"
    return offset if start == "0" else start if index == "0" else f"{start} + {offset}"


def _unmasked(code: Code, array: Value, parts: Parts) -> Parts:
    """A part for each axis, with each mask replaced by the positions of its true elements."""
    masks = [x for x in parts if isinstance(x, Value) and x.dtype == BOOL and x.shape]
    found: Parts = []
    lengths: dict[int, str] = {}  # that the masks need, by the positions that stand for their axes
    for part in parts:
        new = _positions(code, part) if any(part is mask for mask in masks) else [part]
        lengths |= dict(zip(map(id, new), part.shape, strict=True)) if new[0] is not part else {}
        found += new
    found = _expanded(found, len(array.shape))
    for part, n in zip((part for part in found if part is not None), array.shape, strict=True):
        code.equate(lengths.get(id(part), n), n)
    return found


def _positions(code: Code, mask: Value) -> Parts:
    size = code.invariant(" * ".join(code.lengths(mask.shape)))
    buffers = [arrays.allocated(code, (size,), INT64, "where") for _ in mask.shape]
    code.settle(mask)
    count, nest = code.define("count", "0"), code.enter(mask.shape, [mask])
    stores = (
        f"{code.element(b, (count,))} = {i}" for b, i in zip(buffers, nest.index, strict=True)
    )
    nest.body += [f"if {code.element(mask, nest.index)}:", *indented([*stores, f"{count} += 1"])]
    code.close()
    return [buffer.view((count,), lambda index: index) for buffer in buffers]


def _selection(
    code: Code, array: Value, parts: Parts, value: Value | None = None
) -> tuple[Nest, str, Value | None]:
    """A nest of its own over `array[parts]`, and the element of the array that it is at."""
    # An ellipsis keeps index arrays apart even where it stands for no axis.
    chosen = [at for at, part in enumerate(parts) if isinstance(part, Value)]
    if chosen != list(range(chosen[0], chosen[-1] + 1)) or None in parts:
        raise Declined("its index arrays are not side by side")
    parts = _unmasked(code, array, parts)
    chosen = [at for at, part in enumerate(parts) if isinstance(part, Value)]
    base = viewed(code, array, [slice(None) if isinstance(x, Value) else x for x in parts])
    indices = [arrays.conformed(code, parts[at], INT64) for at in chosen]
    inner = arrays.common_shape(code, indices)
    first, after = chosen[0], chosen[0] + len(inner)
    shape: Shape = (*base.shape[:first], *inner, *base.shape[chosen[-1] + 1 :])
    indices = [arrays.broadcast(code, index, inner) for index in indices]
    value = value and arrays.broadcast(code, value, shape)
    code.close()
    nest = code.enter(shape, [])
    for read in (array, *indices):
        if isinstance(read.source, Buffer):  # no write to these may join the nest
            nest.accesses.add((read.source.memory, object(), False))
    found, tests = [], []
    for index, n in zip(indices, base.shape[first:], strict=False):
        found.append(at := code.name("at"))
        nest.body.append(f"{at} = {code.element(index, nest.index[first:after])}")
        nest.body.append(f"{at} = {_wrapped(at, n)}")
        tests.append(f"(0 <= {at}) & ({at} < {n})")  # each branch is slow to compile
    nest.body += raising(" & ".join(tests), "IndexError")
    return nest, code.element(base, (*nest.index[:first], *found, *nest.index[after:])), value


def gathered(code: Code, array: Value, parts: Parts, wish: str) -> Value:
    nest, element, _ = _selection(code, array, parts)
    return code.compute(wish, array.dtype, nest.shape, [], lambda y, _: [f"{y} = {element}"])


def scatter(code: Code, array: Value, parts: Parts, value: Value, sign: str) -> None:
    converted(code, "", value.dtype, array.dtype)
    if array.dtype.kind != "f":
        raise Declined(f"it scatters into an array of {array.dtype.name} values")
    nest, element, spread = _selection(
        code, array, parts, code.copy(value) if arrays.overlap(value, array) else value
    )
    assert spread
    text = converted(code, code.element(spread, nest.index), value.dtype, array.dtype)
    nest.body.append(f"{element} {sign}= {text}")
    code.close()


def last_writes(code: Code, shape: Shape, parts: Parts, dtype: Any, wish: str) -> Value:
    """Which of the values written at an index stay: each writes its number, and looks again."""
    writers = arrays.allocated(code, shape, INT64, "writers")

    def numbered() -> tuple[Nest, str, str]:
        nest, element, _ = _selection(code, writers, parts)
        nest.body.append(f"{(count := code.define('count', '0'))} += 1")
        return nest, element, count

    nest, element, count = numbered()
    nest.body.append(f"{element} = {count}")
    nest, element, count = numbered()
    return code.compute(wish, dtype, nest.shape, [], lambda y, _: [f"{y} = {element} == {count}"])


def joined(code: Code, blocks: list[Value], axis: int, dtype: Any, wish: str) -> Value:
    """A new array of these blocks, end to end along an axis."""
    shape, edges = list(blocks[0].shape), ["0"]
    for block in blocks:
        if len(block.shape) != len(shape):
            raise Declined("its parts differ in rank")
        for other in set(range(len(shape))) - {axis}:
            code.equate(shape[other], block.shape[other])
        edges.append(code.invariant(f"{edges[-1]} + {code.length(block.shape[axis])}"))
    shape[axis] = edges[-1]
    result = arrays.allocated(code, tuple(shape), dtype, wish)
    for block, edge in zip(blocks, edges, strict=False):
        start = functools.partial(_shifted, axis, edge)
        if {*code.lengths(block.shape)} == {"1"}:  # one element needs no loop
            block = code.copy(arrays.rearranged(block, (), [None] * len(shape)))
            place = arrays.rearranged(
                result.view(("1",) * len(shape), start), (), [None] * len(shape)
            )
        else:
            place = result.view(block.shape, start)
        arrays.write(code, place, block)
    return result


def _shifted(axis: int, start: str, index: Index) -> Index:
    return *index[:axis], _stepped(index[axis], start, 1), *index[axis + 1 :]
