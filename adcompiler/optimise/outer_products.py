"""Outer products that a loop adds up, as one matrix product after the loop."""

import operator
from collections import Counter

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import size_of
from adcompiler.ir.nodes import (
    Block,
    Loop,
    Op,
    Statement,
    Var,
    blocks_of,
    reads,
    type_of,
    variables,
)
from adcompiler.ir.simplify import made_by
from adcompiler.ir.types import OPAQUE

LEAST = 256  # elements of a matrix, below which a kernel adds to it faster than it saves the factors


def batch_outer_products(block: Block, in_kernel: bool = False) -> None:
    """Rewrite the loops in a block, in place. In a kernel only the outermost gain."""
    statements: list[Statement] = []
    for statement in block.statements:
        for inner in () if in_kernel else blocks_of(statement):
            batch_outer_products(inner)
        is_loop = isinstance(statement, Loop)
        before, after = _defer(statement, block, LEAST * in_kernel) if is_loop else ([], [])
        statements += [*before, statement, *after]
    block.statements = statements


def _defer(loop: Loop, block: Block, least: int) -> tuple[list[Op], list[Op]]:
    body = loop.body
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    before, after = [], []
    for at, (total, updated) in enumerate(zip(body.params, body.yields, strict=True)):
        first, term = made_by(updated, operator.iadd) or (None, None)
        if not (isinstance(term, Var) and term.op and isinstance(updated, Var) and updated.op):
            continue
        factors = made_by(term, np.outer)
        vectors = factors and all(type_of(factor).rank == 1 for factor in factors)
        if not vectors or first is not total or term.block is not body or updated.block is not body:
            continue
        if any(uses[var] != 1 for var in (total, term, updated)) or (size_of(total.type.dims) or 0) < least:
            continue
        pairs = Var(OPAQUE, block, f"{total.name or total.hint or 'outer'}_factors")
        before.append(Op(p.new_tape, (), {}, [pairs], None))
        body.statements[body.statements.index(term.op)] = Op(
            p.push, (pairs, *factors), {}, [], term.op.location
        )
        body.statements.remove(updated.op)
        body.yields[at] = total
        result, unchanged, product = (
            loop.results[at],
            Var(total.type, block, total.name),
            Var(total.type, block),
        )
        loop.results[at] = unchanged
        product.op = Op(support.sum_of_outers, (pairs,), {}, [product], None)
        result.op = Op(operator.iadd, (unchanged, product), {}, [result], None)
        after += [product.op, result.op]
    return before, after
