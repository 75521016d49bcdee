"""Merging what two paths leave in a cell, for the end of an `if` and the head of a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend.values import (
    UNSET,
    Array,
    Buffer,
    Cell,
    Columns,
    Container,
    External,
    Heap,
    Marker,
    Maybe,
    Stale,
    Value,
    as_atom,
    columns_of,
    is_constant,
    is_number,
)
from adcompiler.ir.nodes import Operand, Var, key_of, type_of
from adcompiler.ir.types import BOOL, TEXT, Form, Type, join, join_all, list_of, unknown

VARIES = Marker("varies")
DEEPEST = 12
ATOM, OTHER = "atom", "other"
Place = tuple[Any, ...]  # a cell, then the position of a part within its layout
# (place, place) for merged objects that may be one; (place, cell) for one that may be that cell;
# (place, None) for one that may sit in a list of unknown length.
Link = tuple[Place, Any]


@dataclass(frozen=True, eq=False)
class Layout:
    """The structure of a value at one moment, or what several such values have in common."""

    value: Value  # VARIES where the paths disagree
    kind: Any = OTHER
    parts: tuple[Layout, ...] = ()
    type: Type | None = None  # of an atom
    atom: Operand = None
    cell: Cell | None = None  # of an array or a container; in a merger, one of them

    def summary(self) -> Any:
        """Equal for layouts that need the same IR variables."""
        if self.value is not VARIES:
            return isinstance(self.value, Stale)
        return self.kind, self.type, bool(self.cell), [part.summary() for part in self.parts]


_YES, _NO = (Layout(truth, ATOM, type=BOOL, atom=truth) for truth in (True, False))
_NOTHING = Layout(Marker("what a Maybe holds on a path where it is absent"))


class Moment(Protocol):
    """What is known at one point of a lowering."""

    heap: Heap

    def read(self, array: Array) -> Var: ...

    def narrowed(self, value: Value) -> Value: ...


def describe(value: Value, now: Moment, depth: int = 0) -> Layout:
    def group(kind: Any, values: Any, cell: Cell | None = None) -> Layout:
        parts = tuple(describe(part, now, depth + 1) for part in values)
        return Layout(value, kind, parts, cell=cell)

    if isinstance(value := now.narrowed(value), Maybe):
        return group((Maybe, value.absent), (value.is_there, value.value))
    if isinstance(value, Var) or is_number(value):
        return Layout(value, ATOM, type=type_of(value), atom=value)
    if isinstance(value, Array):
        try:
            return Layout(
                value, ATOM, type=(atom := now.read(value)).type, atom=atom, cell=value.buffer
            )
        except Unsupported:
            return Layout(value)
    if depth < DEEPEST:
        if isinstance(value, Container):
            return group((Container, value.cls), [now.heap.peek(value)], value)
        if isinstance(value, tuple | list):
            return group((type(value), len(value)), value)
        if isinstance(value, dict):
            return group((dict, tuple(value)), value.values())
    return Layout(value, atom=value if type(value) is str else None)


def _same(a: Value, b: Value) -> bool:
    if isinstance(a, Array) and isinstance(b, Array):
        return a.buffer is b.buffer and key_of(a.steps) == key_of(b.steps)
    return a is not VARIES and (a is b or (is_constant(a) and key_of(a) == key_of(b)))


def merged(a: Layout, b: Layout, name: str | None) -> Layout:
    for layout in (a, b):
        if isinstance(layout.value, Stale):
            return layout
    if a.kind == OTHER and _same(a.value, b.value):
        return a
    result = _combined(a, b, name)
    if _same(a.value, b.value):
        return replace(result, value=a.value) if result else Layout(a.value)
    return result or Layout(Stale(f"{name or 'a value'} has different types on different paths"))


def _combined(a: Layout, b: Layout, name: str | None) -> Layout | None:
    if a is _NOTHING or b is _NOTHING:
        return _maybe_unset(b if a is _NOTHING else a)
    for absent in (UNSET, None):
        if may_be(a, absent) or may_be(b, absent):
            a, b = _as_maybe(a, absent), _as_maybe(b, absent)
            break
    if a.kind == b.kind and a.kind not in (ATOM, OTHER):
        parts = tuple(merged(x, y, name) for x, y in zip(a.parts, b.parts, strict=True))
        if any(isinstance(part.value, Stale) for part in parts):
            return None
        return Layout(VARIES, a.kind, parts, cell=a.cell)
    if kind := _columns_kind(a) or _columns_kind(b):
        sides = [_transposed(side, kind) for side in (a, b)]
        return sides[0] and sides[1] and _combined(sides[0], sides[1], name)
    if _is_list(a) or _is_list(b):
        items = [t for side in (a, b) for t in _item_types(side)]
        item = join_all(items)
        return Layout(VARIES, ATOM, type=list_of(item)) if item and item.is_numeric else None
    if all(_is_text(side) for side in (a, b)):
        return Layout(VARIES, ATOM, type=join(a.type or TEXT, b.type or TEXT))
    joined = join(a.type, b.type) if a.type and b.type else None
    return Layout(VARIES, ATOM, type=joined, cell=a.cell or b.cell) if joined else None


def may_be(layout: Layout, absent: Marker | None) -> bool:
    return layout.value is absent or layout.kind == (Maybe, absent)


def _as_maybe(layout: Layout, absent: Marker | None) -> Layout:
    if layout.kind == (Maybe, absent):
        return layout
    parts = (_NO, _NOTHING) if layout.value is absent else (_YES, layout)
    return Layout(VARIES, (Maybe, absent), parts)


def _is_text(layout: Layout) -> bool:
    return layout.type.cls is str if layout.type else type(layout.value) is str


def _is_list(layout: Layout) -> bool:
    return layout.kind[0] is list


def fields_of(row: Layout) -> tuple[Any, tuple[Layout, ...]]:
    """The kind of `Columns` that could hold this row, or None; and its fields."""
    inner = row.parts[0] if row.kind[0] is Container else row
    if inner.type and (item := inner.type.item):
        if item.rank is None or item.narrowest is not None or item.device:
            return None, ()
        array = Type(Form.ARRAY, item.dtype, unknown(item.rank + 1))
        return (columns_of(np.ndarray), 1), (replace(inner, type=array),)
    is_row = inner.parts and inner.kind[0] is not Maybe
    if not is_row or not all(part.type and part.type.is_numeric for part in inner.parts):
        return None, ()
    cls, detail = inner.kind
    if cls is dict:
        kind = columns_of(row.kind[1], tuple((name, True) for name in detail))
        return (kind, len(detail)), inner.parts
    return (columns_of(cls), detail), inner.parts


def _columns_kind(layout: Layout) -> Any:
    if _is_list(layout):
        return layout.parts and fields_of(layout.parts[0])[0]
    return layout.parts and issubclass(layout.kind[0], Columns) and layout.kind


def _transposed(rows: Layout, kind: Any) -> Layout | None:
    """A list of rows as columns of that kind, if they fit."""
    if not _is_list(rows):
        return rows if rows.kind == kind else None
    found = [fields_of(row) for row in rows.parts]
    if any(own != kind for own, _ in found):
        return None
    enlist(*rows.parts, *(field for _, fields in found for field in fields))
    columns = (tuple(fields[at] for _, fields in found) for at in range(kind[1]))
    return Layout(VARIES, kind, tuple(Layout(VARIES, (list, len(c)), c) for c in columns))


def _item_types(layout: Layout) -> list[Type | None]:
    if not _is_list(layout):
        return [layout.type and layout.type.item]
    enlist(*layout.parts)
    return [part.type for part in layout.parts]


def enlist(*items: Layout) -> None:
    for item in items:
        if item.cell:
            item.cell.listed = True


def _maybe_unset(layout: Layout) -> Layout | None:
    if layout.type:
        return replace(layout, value=VARIES, type=replace(layout.type.erased(), unset=True))
    if layout.kind == OTHER:
        return layout if is_constant(layout.value) or isinstance(layout.value, External) else None
    parts = [_maybe_unset(part) for part in layout.parts]
    return (
        None if None in parts else replace(layout, value=VARIES, parts=tuple(filter(None, parts)))
    )


def _pairs(layout: Layout, one: Layout, place: Place) -> Iterator[tuple[Place, Layout, Layout]]:
    """Each varying part of a merger, beside that part of one of the layouts merged."""
    if layout.value is VARIES:
        if layout.kind[0] is Maybe:
            one = _as_maybe(one, layout.kind[1])
        elif layout.parts and _is_list(one) and not _is_list(layout):
            one = _transposed(one, layout.kind) or one
        yield place, layout, one
        for at, part in enumerate(layout.parts):
            yield from _pairs(part, one.parts[at] if one.parts else one, (*place, at))


def atoms(layouts: dict[Cell, Layout], path: dict[Cell, Layout]) -> Iterator[tuple[Type, Operand]]:
    """What one path contributes to each merged variable. A Python list still has to be packed."""
    for cell, layout in layouts.items():
        for _, part, one in _pairs(layout, path[cell], ()):
            if part.type:
                yield part.type, [item.atom for item in one.parts] if _is_list(one) else one.atom


def links(layouts: dict[Cell, Layout], path: dict[Cell, Layout], since: int) -> set[Link]:
    """How the merged objects may alias on one path, among themselves and with older cells."""
    sources = [
        (place, one.cell)
        for cell, layout in layouts.items()
        for place, _, one in _pairs(layout, path[cell], (cell,))
        if one.cell
    ]
    found: set[Link] = set()
    owners: dict[Cell, list[Place]] = {}
    for place, source in sources:
        owners.setdefault(source, []).append(place)
    for place, source in sources:
        for cell in (source, *source.aliases):
            found |= {(place, other) for other in owners.get(cell, ()) if other != place}
            if cell.born < since:
                found.add((place, cell))
            elif cell.listed:
                found.add((place, None))
    return found


def install(
    layouts: dict[Cell, Layout], known: set[Link], heap: Heap, new: Callable[[Type, Any], Operand]
) -> None:
    """Fill the cells with merged values, asking `new` for each variable in the order of `atoms`."""
    made: dict[Place, Cell] = {}

    def build(layout: Layout, place: Place, name: str | None) -> Value:
        if layout.value is not VARIES:
            return layout.value
        if layout.type:
            atom = new(layout.type, name)
            if not layout.cell:
                return atom
            made[place] = buffer = Buffer(atom, name)
            return Array(buffer)
        kind, detail = layout.kind
        names = detail if kind is dict else [name] * len(layout.parts)
        if kind is Maybe:
            names[0] = f"has_{name or 'value'}"
        parts = [
            build(part, (*place, at), label if str(label).isidentifier() else name)
            for at, (part, label) in enumerate(zip(layout.parts, names, strict=True))
        ]
        if kind is Container:
            made[place] = container = Container(detail, parts[0])
            container.name = name
            return container
        if kind is Maybe:
            return Maybe(detail, as_atom(parts[0]), parts[1])
        if kind is dict:
            return dict(zip(detail, parts, strict=True))
        return parts if kind is list else tuple.__new__(kind, parts)

    for cell, layout in layouts.items():
        heap[cell] = build(layout, (cell,), cell.name)
    for place, other in known:
        target = made.get(other) if isinstance(other, tuple) else other
        if place in made and other is None:
            made[place].listed = True
        elif place in made and target:
            made[place].aliases.add(target)
            target.aliases.add(made[place])
