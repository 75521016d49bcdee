"""Spellings for batches of small items, on which NumPy and Numba want different things."""

import itertools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    Block,
    Op,
    Statement,
    Var,
    blocks_of,
    operands_of,
    operations,
    type_of,
    variables,
)

NARROW = 32  # elements of an item


def batch_zeros(shape: Any, dtype: Any = float) -> Any:
    """Zeros whose first axis is innermost if the others are short, as NumPy is slow on those."""
    return np.zeros(shape, dtype, "F" if math.prod(shape[1:]) <= NARROW < shape[0] else "C")


def items_innermost(body: Block) -> None:
    for op in operations(body.statements):
        if op.fn is np.zeros and op.derived and not op.kwargs:
            if (op.results[0].type.rank or 0) > 1:
                op.fn = batch_zeros


def for_a_kernel(block: Block, b: Builder | None = None) -> None:
    """Spell and order the operations so that they fuse into few nests of loops."""
    b = b or Builder(block)
    statements, block.statements, block.known = block.statements, [], {}
    for statement in statements:
        for inner in blocks_of(statement):
            with b.inside(inner):
                for_a_kernel(inner, b)
        if isinstance(statement, Op):
            _respell(statement, b)
        block.statements.append(statement)
    runs = itertools.groupby(block.statements, _is_free)
    block.statements = [s for is_free, run in runs for s in (_by_rank(run) if is_free else run)]


def _respell(op: Op, b: Builder) -> None:
    ranks = [type_of(x).rank or 0 for x in op.args]
    if op.fn is operator.matmul and min(ranks) >= 2 and max(ranks) > 2:
        columns = b.apply(operator.getitem, op.args[0], (..., None))
        rows = b.apply(operator.getitem, op.args[1], (..., None, slice(None), slice(None)))
        op.fn, op.args, op.kwargs = np.sum, (b.apply(operator.mul, columns, rows),), {"axis": -2}
    elif op.fn is np.ravel and len(op.args) == 1 and not op.kwargs:
        op.fn, op.args = np.reshape, (*op.args, -1)


def _is_free(s: Statement) -> bool:
    """Whether it can be moved past its like without costing a copy."""
    if not isinstance(s, Op) or s.effect:
        return False
    return not (s.fn in p.UPDATES or s.fn in p.AUGMENTED or s.fn in p.BOOKKEEPING)


def _by_rank(run: Iterable[Statement]) -> list[Statement]:
    """Values before their batches, since the two in turn would end a nest at every step."""
    ranks: dict[Var, int] = {}

    def rank(s: Statement) -> int:
        is_view = isinstance(s, Op) and s.shares
        own = [0 if is_view else var.type.rank or 0 for var in s.results if var.type.is_array]
        found = max([0, *own, *(ranks.get(var, 0) for var in variables(operands_of(s)))])
        ranks.update(dict.fromkeys(s.results, found))
        return found

    return sorted(run, key=rank)
