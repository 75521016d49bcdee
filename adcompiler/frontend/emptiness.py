"""Whether a list of unknown length may be empty, where that would change an array made of it."""

import operator

from adcompiler.ir import lengths
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import If, Loop, Operand, Var, type_of
from adcompiler.ir.types import FLOAT


def is_harmless(items: Var) -> bool:
    item = items.type.item
    assert item
    return (item.is_scalar and item.dtype == FLOAT.dtype) or _has_items(items, set())


def _has_items(items: Operand, filled: set[Var]) -> bool:
    """`filled` holds the parameters of loops that start with items. No list ever shrinks."""
    if not isinstance(items, Var):
        return False
    if op := items.op:
        if op.fn in (p.set_item, p.same):
            return _has_items(op.args[0], filled)
        return op.fn is p.append_item or (op.fn is p.make_list and bool(op.args[0]))
    if items in items.block.params:
        return items in filled or not items.block.repeats  # the guard turns an empty input away
    made = next(s for s in reversed(items.block.statements) if items in s.results)
    at = made.results.index(items)
    if isinstance(made, If):
        return all(_has_items(arm.yields[at], filled) for arm in made.arms)
    assert isinstance(made, Loop)
    if _has_items(made.inits[at], filled):
        return _has_items(made.body.yields[at], {*filled, made.body.params[at]})
    return _has_items(made.body.yields[at], filled) and _is_entered(made)


def _is_entered(loop: Loop) -> bool:
    """Whether it makes a first pass. The guard is told to check that, if it can."""
    if loop.first_going is not True or not loop.bounds:
        return loop.first_going is True
    start, stop, step = (type_of(x).length if isinstance(x, Var) else x for x in loop.bounds)
    if start is None or stop is None or not isinstance(step, int):
        return False
    low, high = (start, stop) if step > 0 else (stop, start)
    if isinstance(low, int) and isinstance(high, int):
        return low < high
    is_from_zero = isinstance(low, int) and not low
    span = high if is_from_zero else lengths.derived("({} - {})", operator.sub, high, low)
    return lengths.rely_on_positive(span)
