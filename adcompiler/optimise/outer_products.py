"""Outer products that are added up, in a loop or one after another, as one matrix product."""

import operator
from collections import Counter
from dataclasses import replace
from typing import Any, cast

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import is_large, size_of
from adcompiler.ir.nodes import (
    Block,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    blocks_of,
    definition,
    operations,
    reads,
    type_of,
    variables,
)
from adcompiler.ir.simplify import made_by
from adcompiler.ir.types import OPAQUE

_SUMS = operator.add, operator.iadd
LEAST = (
    256  # elements of a matrix, below which a kernel adds to it faster than it saves the factors
)


def with_outers(total: Any, pairs: Any) -> Any:
    """As one operation, since a kernel takes the lengths of the vectors from the total."""
    return total + support.sum_of_outers(pairs)


def batch_outer_products(block: Block, in_kernel: bool = False) -> None:
    """Rewrite the loops in a block, in place. In a kernel only the outermost gain."""
    statements: list[Statement] = []
    for statement in block.statements:
        for inner in () if in_kernel else blocks_of(statement):
            batch_outer_products(inner)
        before, after = (
            _defer(statement, block, in_kernel) if isinstance(statement, Loop) else ([], [])
        )
        statements += [*before, statement, *after]
    block.statements = statements


def _defer(loop: Loop, block: Block, in_kernel: bool) -> tuple[list[Op], list[Op]]:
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
        if any(uses[var] != 1 for var in (total, term, updated)):
            continue
        is_matrix = (
            total.type.is_inexact and total.type.rank == 2 and total.type.dtype == term.type.dtype
        )
        if in_kernel and not (is_matrix and (size_of(total.type.dims) or 0) >= LEAST):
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
        if in_kernel:
            result.op = Op(with_outers, (unchanged, pairs), {}, [result], None)
        after += [result.op] if in_kernel else [product.op, result.op]
    return before, after


def merge_outer_products(body: Block) -> None:
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    for total in list(operations(body.statements)):
        if total.fn in _SUMS and total.derived and not total.on_device:
            if is_large(total.results[0].type.dims):
                _merge(total, uses)


def _merge(total: Op, uses: Counter[Var]) -> None:
    """For `outer + outer`, or `(other + outer) + outer`."""
    (result,), (first, last) = total.results, total.args
    block = result.block

    def maker(x: Operand) -> Op | None:
        is_spare = isinstance(x, Var) and uses[x] == 1 and x.block is block
        return definition(x) if is_spare and type_of(x) == result.type else None

    def pairs(x: Operand) -> list[Operand]:
        op = maker(x)
        if op and op.fn is operator.mul and op.derived and type_of(op.args[0]).rank == 0:
            scaled = maker(op.args[1])
            if scaled and scaled.fn is np.outer and pairs(op.args[1]):
                _scale_a_factor(op, scaled)
        if op and op.fn is np.outer and op.derived and all(type_of(x).rank == 1 for x in op.args):
            return [op.args]
        is_merged = op and op.fn is support.sum_of_outers and isinstance(op.args[0], list)
        return list(cast(list[Operand], op.args[0])) if op and is_merged else []

    inner = maker(first) if made_by(first, *_SUMS) else None
    *others, earlier = inner.args if inner else (first,)
    if not (pairs(last) and pairs(earlier)) or any(type_of(x) != result.type for x in others):
        return
    merged, gone = pairs(earlier) + pairs(last), [maker(earlier), inner]
    if others:
        total.args, product = (others[0], last), maker(last)
        block.statements.remove(product := cast(Op, product))
        block.statements.insert(block.statements.index(total), product)
    else:
        product, gone = total, [*gone, maker(last)]
    product.fn, product.args = support.sum_of_outers, (merged,)
    block.statements = [s for s in block.statements if s not in gone]


def _scale_a_factor(scaling: Op, outer: Op) -> None:
    """`c * outer(a, b)` becomes `outer(c * a, b)`."""
    (scale, _), (a, b), (result,) = scaling.args, outer.args, outer.results
    statements = result.block.statements
    result.type = replace(type_of(a), dtype=result.type.dtype)
    outer.fn, outer.args, scaling.fn, scaling.args = operator.mul, (scale, a), np.outer, (result, b)
    statements.remove(outer)
    statements.insert(statements.index(scaling), outer)
