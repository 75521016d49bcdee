"""Merging loops over elements, and shrinking the arrays that then live inside one of them.

Outer loops merge even where inner ones cannot, so a row is used up while it is in the cache. An
array loses each axis along which it is not needed any longer, and may end up as a scalar.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, replace

from adcompiler.backend.jit import maths, words
from adcompiler.backend.jit.code import TINY, USUAL_LENGTH
from adcompiler.backend.jit.effects import (
    Effects,
    Kernel,
    Use,
    assigned,
    blocks,
    index_of,
    lengths_in,
    names,
    rename,
    statements,
    substitute,
)

REACH = 150  # statements, across which loops are brought together
LONG_ROW = 256  # elements, beside which one call of `exp` for the row does not show
MOST_STREAMS = 10  # arrays, up to which unrelated loops merge, since fewer compile sooner
_DEAR = [f for f in vars(maths).values() if getattr(f, "__module__", "") == maths.__name__]


@dataclass(eq=False)
class _Item:
    statement: ast.stmt
    effects: Effects
    index: str | None = None  # if it is a loop over elements
    row: int = 0  # the passes of its inner loops, other than those that are unrolled
    is_dear: bool = False  # it is worth vectorising for its arithmetic alone
    is_serial: bool = False  # it cannot be vectorised
    is_guard: bool = False  # what follows may rely on it

    def precedes(self, later: _Item) -> bool:
        return self.is_guard or self.effects.precedes(later.effects)


def fuse(kernel: Kernel, block: list[ast.stmt]) -> None:
    items = [_item(kernel, statement) for statement in block]
    for is_choosy in (True, False):  # those that share an array have the first pick
        done: list[_Item] = []
        for item in items:
            _place(kernel, done, item, is_choosy)
        items = done
    block[:] = [item.statement for item in items]
    _shrink(kernel, block, items)
    for statement in block:
        for inner in blocks(statement):
            fuse(kernel, inner)


def _item(kernel: Kernel, statement: ast.stmt) -> _Item:
    item, index = _Item(statement, kernel.effects(statement)), index_of(statement)
    if index not in kernel.code.extents:
        leaves = any(isinstance(s, ast.Break | ast.Raise) for s in statements([statement]))
        is_check = kernel.calls(statement, words.require, words.require_index)
        item.is_guard = is_check or (isinstance(statement, ast.If) and leaves)
        return item
    assert isinstance(statement, ast.For)
    item.is_dear = any(
        kernel.calls(node, *_DEAR) or getattr(node, "attr", "") == "sqrt"
        for node in ast.walk(statement)
        if isinstance(node, ast.Call | ast.Attribute)
    )
    item.is_serial = any(_is_serial(kernel, inner) for inner in statement.body)
    item.index, item.row = index, _row(kernel, statement.body)
    return item


def _is_serial(kernel: Kernel, statement: ast.stmt) -> bool:
    match statement:
        case ast.AugAssign(ast.Name(name)):
            return name != kernel.code.wide
    return isinstance(statement, ast.If | ast.Expr)


def _row(kernel: Kernel, block: list[ast.stmt]) -> int:
    def passes(loop: ast.For) -> int:
        count = kernel.code.extents[index_of(loop) or ""].size or USUAL_LENGTH
        inner = _row(kernel, loop.body)
        return count * max(inner, 1) if count > TINY or inner else 0

    return max((passes(s) for s in block if isinstance(s, ast.For)), default=0)


def _place(kernel: Kernel, done: list[_Item], item: _Item, is_choosy: bool) -> None:
    """Add an item, merged with the earlier loops that can be brought down to it."""
    needed: list[_Item] = []  # what has to stay before it, last first
    free: list[_Item] = []
    after: list[_Item] = []
    for at in range(len(done))[: -REACH - 1 : -1] if item.index else ():
        earlier = done[at]
        is_held = any(earlier.precedes(other) for other in needed)
        if not is_held and _pays(kernel, earlier, item, is_choosy) and _may(kernel, earlier, item):
            item, after, free = _merged(earlier, item), free[::-1] + after, []
            done[at:] = needed[::-1]
        else:
            (needed if is_held or earlier.precedes(item) else free).append(earlier)
    done += [item, *after]


def _pays(kernel: Kernel, first: _Item, second: _Item, is_choosy: bool) -> bool:
    extents = kernel.code.extents
    if not (first.index and second.index):
        return False
    if extents[first.index].names.isdisjoint(extents[second.index].names):
        return False
    for one, other in ((first, second), (second, first)):
        if one.is_dear and not (one.row or one.is_serial or _is_tiny(kernel, one)):
            if other.row < LONG_ROW and (other.row or other.is_serial):
                return False
    ours, theirs = ({access.array for access in x.effects.accesses} for x in (first, second))
    if is_choosy:
        return not ours.isdisjoint(theirs)
    is_alike = (bool(first.row), first.is_serial) == (bool(second.row), second.is_serial)
    return is_alike and len(ours | theirs) <= MOST_STREAMS


def _is_tiny(kernel: Kernel, item: _Item) -> bool:
    return 0 < (kernel.code.extents[item.index or ""].size or 0) <= TINY


def _may(kernel: Kernel, first: _Item, second: _Item) -> bool:
    """Whether each pass of the second loop can come straight after that pass of the first."""
    a, b = first.effects, second.effects
    shared = a.writes & (b.reads | b.writes) | b.writes & a.reads
    if any(not name.endswith("[]") for name in shared):
        return False
    indices = {first.index or "", second.index or ""}
    varying = (a.writes | b.writes) - indices
    # An innermost loop is not vectorised if its passes depend on each other.
    is_outer = bool(first.row and second.row) or _is_tiny(kernel, second)
    for x in a.accesses:
        for y in (y for y in b.accesses if y.array in kernel.overlaps[x.array]):
            if x.use is y.use and (x.use is Use.LOAD or (x.use is Use.ADD and is_outer)):
                continue
            pairs = list(zip(x.index, y.index, strict=False)) if x.array == y.array else []
            if not is_outer and pairs and any(name.id in indices for name in names(*pairs[-1])):
                del pairs[:-1]  # LLVM cannot tell that two rows are apart, and would not vectorise
                if any(
                    ast.dump(m) != ast.dump(n) for m, n in zip(x.index[:-1], y.index, strict=False)
                ):
                    return False
            if not any(_keeps_order(*pair, indices, varying, is_outer) for pair in pairs):
                return False
    return True


def _keeps_order(
    first: ast.expr, second: ast.expr, indices: set[str], varying: set[str], is_outer: bool
) -> bool:
    """Whether these subscripts are never equal with the second's pass before the first's."""
    (terms, offset), (other_terms, other_offset) = (_terms(x, indices) for x in (first, second))
    if terms != other_terms or any(name.id in varying for name in names(first, second)):
        return False
    moving = [term for term in terms if "@" in term]
    if not moving:
        return offset != other_offset
    return offset == other_offset or (is_outer and moving == ["@"] and other_offset < offset)


def _terms(node: ast.expr, indices: set[str]) -> tuple[list[str], int]:
    """A sum as the texts of its terms, with `@` for the loop's index, and a constant."""
    match node:
        case ast.Constant(int(offset)):
            return [], offset
        case ast.Name(name):
            return ["@" if name in indices else name], 0
        case ast.BinOp(left, ast.Add(), right):
            (some, one), (more, other) = _terms(left, indices), _terms(right, indices)
            return sorted(some + more), one + other
    return [re.sub(r"\w+", lambda m: "@" if m[0] in indices else m[0], ast.unparse(node))], 0


def _merged(first: _Item, second: _Item) -> _Item:
    a, b = first.statement, second.statement
    assert isinstance(a, ast.For) and isinstance(b, ast.For) and first.index and second.index
    rename(a.body, {first.index: second.index})
    b.body[:0] = a.body
    return replace(
        second,
        effects=first.effects | second.effects,
        row=max(first.row, second.row),
        is_dear=first.is_dear or second.is_dear,
        is_serial=first.is_serial or second.is_serial,
    )


def _shrink(kernel: Kernel, block: list[ast.stmt], items: list[_Item]) -> None:
    """Move each array of which a loop uses one slice in each pass into that loop, as the slice."""
    users: dict[str, list[_Item]] = defaultdict(list)
    for item in items:
        for name in item.effects.reads & kernel.code.arrays.keys():
            users[name].append(item)
    for allocation in [s for s in block if kernel.is_allocation(s)]:
        name, lengths = assigned(allocation) or "", lengths_in(allocation)
        accesses = [x for user in users[name] for x in user.effects.accesses if x.array == name]
        if not accesses or any(len(access.index) != len(lengths) for access in accesses):
            continue
        if any(f"{name}.shape" in user.effects.reads for user in users[name]):
            continue
        user, *others = users[name]
        if all(map(_is_one, lengths)):
            if _starts_with_a_store(user.statement, name):
                block.remove(allocation)
                _make_scalar(kernel, [user.statement for user in users[name]], name)
            continue
        along = (
            axis
            for axis in range(len(lengths))
            if all(getattr(access.index[axis], "id", "") == user.index for access in accesses)
        )
        if not others and (axis := next(along, None)) is not None:
            lengths[axis] = ast.Constant(1)
            for access in accesses:
                access.set_index([*access.index[:axis], _ZERO, *access.index[axis + 1 :]])
            block.remove(allocation)
            blocks(user.statement)[0].insert(0, allocation)
        elif any(map(_is_one, lengths)):
            for access in accesses:
                pairs = zip(access.index, lengths, strict=True)
                access.set_index([part for part, n in pairs if not _is_one(n)])
            lengths[:] = [n for n in lengths if not _is_one(n)]
            kernel.code.arrays[name].shape = tuple(map(ast.unparse, lengths))


_ZERO = ast.Constant(0)


def _is_one(length: ast.expr) -> bool:
    return isinstance(length, ast.Constant) and length.value == 1


def _starts_with_a_store(statement: ast.stmt, array: str) -> bool:
    match statement:
        case ast.Assign([ast.Subscript(ast.Name(name))], value):
            return name == array and all(found.id != array for found in names(value))
    return False


def _make_scalar(kernel: Kernel, users: list[ast.stmt], array: str) -> None:
    def scalar(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Subscript(ast.Name(name), _, context) if name == array:
                return ast.Name(name, context)
        return None

    del kernel.code.arrays[array]
    for user in users:
        substitute(user, scalar)
