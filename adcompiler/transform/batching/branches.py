"""Branches in which the items of a batch take different arms.

An arm that any item takes runs on a whole batch, in which that item stands in for those that do
not. So no arm sees a value that it would not see in a loop, and every batch keeps its length.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.ir import lengths
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Block, If, Var, free_variables, operations, type_of, variables
from adcompiler.transform.batching.sweep import Marked, rank_of
from adcompiler.transform.batching.values import ALL, Batches, is_python_int

SMALL = 256  # elements of an item, which are copied in the time that a loop takes for one step


def both_arms(s: Batches, old: If, test: Marked) -> None:
    """Add the statements for a branch whose test differs from item to item."""
    b, reason = s.b, _obstacle(s, old)
    if reason or rank_of(test):
        raise Unsupported(f"the items of a batch take different paths, {reason or 'by arrays'}")
    chosen = s.lift(test) if test.type.dtype == bool else b.apply(operator.ne, s.lift(test), 0)
    masks = chosen, b.apply(np.logical_not, chosen)
    sides = [_if_any(s, old, arm, mask) for arm, mask in zip(old.arms, masks, strict=True)]
    for result, *pair in zip(old.results, *sides, strict=True):
        value = b.apply(np.where, s.at(chosen, (ALL, *[None] * rank_of(result))), *pair)
        s.values[result] = Marked(s.typed(value, s.new_type(result.type)), result.type)


def _obstacle(s: Batches, old: If) -> str:
    for result, one, other in zip(old.results, *(arm.yields for arm in old.arms), strict=True):
        kind = result.type
        if not kind.is_numeric or kind.unset or is_python_int(kind) or kind.narrowest is not None:
            return "which do not all give arrays of one dtype"
        if type_of(one).dims != type_of(other).dims:
            return "whose results may differ in shape"
    if any(block.repeats for block in s.b.open):
        parts = (op for op in operations([old]) if op.fn is operator.getitem or op.fn in p.UPDATES)
        for whole in s.marked.intersection(variables([op.args[0] for op in parts])):
            if (lengths.size_of(whole.type.dims) or np.inf) > SMALL:
                return "which would copy a large array in each pass of a loop"
    return ""


def _if_any(s: Batches, old: If, source: Block, mask: Any) -> list[Var]:
    """Batches of what an arm yields."""
    b, arms, kinds = s.b, (s.b.child(), s.b.child()), [result.type for result in old.results]
    with b.inside(arms[0]):
        outside = s.values.copy()
        _stand_in(s, source, mask)
        s.statements(source.statements)
        for value, kind in zip(map(s.lift, s.given(source.yields)), kinds, strict=True):
            is_exact = value.type.dtype == kind.dtype
            arms[0].yields.append(value if is_exact else b.apply(p.cast, value, kind.dtype))
        s.values = outside
    with b.inside(arms[1]):  # what fits any shape, and is never chosen
        arms[1].yields = [s.zeros((1,) * len(kind.dims), kind.dtype) for kind in kinds]
    results = [Var(s.new_type(kind.erased()), b.block) for kind in kinds]
    b.keep(If(b.apply(np.any, mask), arms, results, old.location))
    return results


def _stand_in(s: Batches, arm: Block, mask: Any) -> None:
    """Replace the items that do not take the arm, in all that it reads, by the first that does."""
    b = s.b
    index = b.apply(np.where, mask, b.apply(np.arange, s.count), b.apply(np.argmax, mask))
    for var in filter(s.values.__contains__, free_variables(arm.statements)):
        if var.type.item or var.type.unset:
            raise Unsupported("the items of a batch take different paths, with more than arrays")
        picked = s.at(s.lift(s.values[var]), index)
        s.values[var] = Marked(s.typed(picked, s.new_type(var.type)), var.type)
