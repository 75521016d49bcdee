"""Subscripts: views for ints and slices, and loops that gather or scatter for index arrays."""

from collections.abc import Callable
from typing import Any

from adcompiler.backend.jit import arrays, words
from adcompiler.backend.jit.code import Code, Declined, Index, Shape, Value, indented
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
    code.once(code.call(words.require_index, index, length))
    if wraps or index in code.natural:
        return index
    return code.invariant(_wrapped(code, index, length), "at")


def _wrapped(code: Code, index: str, length: str) -> str:
    if index.isdigit() or index in code.natural:
        return index
    return f"{length} - {index[1:]}" if index[0] == "-" else f"{index} + {length} * ({index} < 0)"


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
        edge = f"min({_wrapped(code, str(bound), n)}, {high})"
        is_natural = str(bound).isdigit() or bound in code.natural
        return code.invariant(edge if is_natural and step > 0 else f"max({edge}, {low})", "edge")

    first, last = (
        clamped(start, low if step > 0 else high),
        clamped(stop, high if step > 0 else low),
    )
    if (first, step) == ("0", 1):
        code.natural.add(last)
        return first, step, last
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
        return tuple(s if isinstance(s, str) else stepped(index[s[0]], *s[1:]) for s in sources)

    return array.view(tuple(shape), locate)


def stepped(index: str, start: str, step: int) -> str:
    if step == -1:
        return f"{start} - ({index})"
    offset = index if step == 1 else f"{step} * ({index})"
    return offset if start == "0" else start if index == "0" else f"{start} + {offset}"


def window(value: Value, axis: int, start: str, count: str) -> Value:
    def locate(index: Index) -> Index:
        return *index[:axis], stepped(index[axis], start, 1), *index[axis + 1 :]

    return value.view((*value.shape[:axis], count, *value.shape[axis + 1 :]), locate)


def _unmasked(code: Code, array: Value, parts: Parts) -> Parts:
    """A part for each axis, with each mask replaced by the positions of its true elements."""
    masks = [x for x in parts if isinstance(x, Value) and x.dtype == BOOL and x.shape]
    found: Parts = []
    lengths: dict[int, str] = {}  # that the masks need, by the positions that stand for their axes
    for part in parts:
        new = positions(code, part) if any(part is mask for mask in masks) else [part]
        lengths |= dict(zip(map(id, new), part.shape, strict=True)) if new[0] is not part else {}
        found += new
    found = _expanded(found, len(array.shape))
    for part, n in zip((part for part in found if part is not None), array.shape, strict=True):
        code.equate(lengths.get(id(part), n), n)
    return found


def positions(code: Code, mask: Value) -> list[Value]:
    buffers = [arrays.allocated(code, (code.count(mask.shape),), INT64, "at") for _ in mask.shape]
    count = code.define("count", "0")

    def note(index: Index) -> list[str]:
        stores = (f"{b.at((count,))} = {i}" for b, i in zip(buffers, index, strict=True))
        return [f"if {mask.at(index)}:", *indented([*stores, f"{count} += 1"])]

    code.add(*code.nest(mask.shape, note))
    code.natural.add(count)
    return [window(buffer, 0, "0", count) for buffer in buffers]


def _selection(
    code: Code, array: Value, parts: Parts
) -> tuple[Shape, Callable[[Callable[[Index, str], list[str]]], None]]:
    """The shape of `array[parts]`, and a way to add lines for each index and its element."""
    # An ellipsis keeps index arrays apart even where it stands for no axis.
    chosen = [at for at, part in enumerate(parts) if isinstance(part, Value)]
    if chosen != list(range(chosen[0], chosen[-1] + 1)) or None in parts:
        raise Declined("its index arrays are not side by side")
    parts = _unmasked(code, array, parts)
    chosen = [at for at, part in enumerate(parts) if isinstance(part, Value)]
    base = viewed(code, array, [slice(None) if isinstance(x, Value) else x for x in parts])
    indices = [arrays.conformed(code, parts[at], INT64) for at in chosen]
    inner = arrays.common_shape(code, indices)
    indices = [arrays.broadcast(code, index, inner) for index in indices]
    before, after = base.shape[: chosen[0]], base.shape[chosen[-1] + 1 :]

    def for_each(body: Callable[[Index, str], list[str]]) -> None:
        def pick(outer: Index) -> list[str]:
            found, lines = [code.name("at") for _ in indices], []
            for at, index, n in zip(found, indices, base.shape[len(before) :], strict=False):
                lines.append(f"{at} = {index.at(outer[len(before) :])}")
                lines.append(code.call(words.require_index, at, n))
                lines += [f"{at} = {_wrapped(code, at, n)}"] if array.locate else []
            place = *outer[: len(before)], *found
            return lines + code.nest(after, lambda i: body(outer + i, base.at(place + i)))

        code.add(*code.nest(before + inner, pick))

    return before + inner + after, for_each


def gathered(code: Code, array: Value, parts: Parts, wish: str) -> Value:
    shape, for_each = _selection(code, array, parts)
    result = arrays.allocated(code, shape, array.dtype, wish)
    for_each(lambda index, element: [f"{result.at(index)} = {element}"])
    return result


def scatter(code: Code, array: Value, parts: Parts, value: Value, sign: str, counts: bool) -> None:
    converted(code, "", value.dtype, array.dtype)
    if sign and array.dtype.kind not in "fc" and not (counts and array.dtype == INT64):
        raise Declined(f"it scatters into an array of {array.dtype.name} values")
    value, *parts = (
        code.copy(x) if isinstance(x, Value) and arrays.overlap(x, array) else x
        for x in (value, *parts)
    )
    shape, for_each = _selection(code, array, parts)
    spread = arrays.broadcast(code, arrays.viewed_as(code, value, array.dtype), shape)
    for_each(lambda index, element: [f"{element} {sign}= {spread.at(index)}"])


def last_writes(code: Code, shape: Shape, parts: Parts, dtype: Any, wish: str) -> Value:
    """Which of the values written at an index stay: each writes its number, and looks again."""
    chosen, for_each = _selection(code, arrays.allocated(code, shape, INT64, "writers"), parts)
    first, again = code.define("count", "0"), code.define("count", "0")
    for_each(lambda _, element: [f"{first} += 1", f"{element} = {first}"])
    stays = arrays.allocated(code, chosen, BOOL, wish)
    for_each(lambda index, element: [f"{again} += 1", f"{stays.at(index)} = {element} == {again}"])
    return arrays.conformed(code, stays, dtype)


def joined(code: Code, blocks: list[Value], axis: int, dtype: Any, wish: str) -> Value:
    """A new array of these blocks, end to end along an axis."""
    shape, edges = list(blocks[0].shape), ["0"]
    for block in blocks:
        if len(block.shape) != len(shape):
            raise Declined("its parts differ in rank")
        for other in set(range(len(shape))) - {axis}:
            code.equate(shape[other], block.shape[other])
        n = code.length(block.shape[axis])
        edges.append(n if edges[-1] == "0" else code.invariant(f"{edges[-1]} + {n}"))
    shape[axis] = edges[-1]
    result = arrays.allocated(code, tuple(shape), dtype, wish)
    for block, edge in zip(blocks, edges, strict=False):
        arrays.write(code, window(result, axis, edge, block.shape[axis]), block)
    return result


def stacked(code: Code, items: str, dtype: Any, rank: int, wish: str) -> Value:
    """One array of those in a list."""
    count = code.define("count", f"len({items})")
    code.check(f"{count} > 0")
    shape = tuple(code.define("n", f"{items}[0].shape[{axis}]") for axis in range(rank))
    result = arrays.allocated(code, (count, *shape), dtype, wish)

    def take(row: Index) -> list[str]:
        name = code.name("item")
        return [f"{name} = {items}[{row[0]}]", *item_copied(code, name, result, row)]

    code.add(*code.nest((count,), take))
    return result


def item_copied(code: Code, name: str, stack: Value, row: Index) -> list[str]:
    item = code.array(name, stack.dtype, stack.shape[1:], object())
    tests = [code.requiring(f"{name}.shape[{axis}] == {n}") for axis, n in enumerate(item.shape)]
    return tests + code.nest(item.shape, lambda at: [f"{stack.at(row + at)} = {item.at(at)}"])
