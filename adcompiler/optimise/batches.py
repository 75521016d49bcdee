"""Spellings for batches of small items, on which NumPy and Numba want different things."""

import math
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Op, blocks_of, operations, type_of

NARROW = 32  # elements of an item


def batch_zeros(shape: Any, dtype: Any = float) -> Any:
    """Zeros whose first axis is innermost if the others are short, as NumPy is slow on those."""
    return np.zeros(shape, dtype, "F" if math.prod(shape[1:]) <= NARROW < shape[0] else "C")


def items_innermost(body: Block) -> None:
    for op in operations(body.statements):
        if op.fn is np.zeros and op.derived and not op.kwargs:
            if (op.results[0].type.rank or 0) > 1:
                op.fn = batch_zeros


def products_as_sums(block: Block, b: Builder | None = None) -> None:
    """A kernel has no product of stacks of matrices, but it fuses this into plain loops."""
    b = b or Builder(block)
    statements, block.statements, block.known = block.statements, [], {}
    for statement in statements:
        for inner in blocks_of(statement):
            with b.inside(inner):
                products_as_sums(inner, b)
        if isinstance(statement, Op) and statement.fn is operator.matmul:
            ranks = [type_of(x).rank or 0 for x in statement.args]
            if min(ranks) >= 2 and max(ranks) > 2:
                left, right = statement.args
                columns = b.apply(operator.getitem, left, (..., None))
                rows = b.apply(operator.getitem, right, (..., None, slice(None), slice(None)))
                terms = b.apply(operator.mul, columns, rows)
                statement = replace(statement, fn=np.sum, args=(terms,), kwargs={"axis": -2})
                statement.results[0].op = statement
        block.statements.append(statement)
