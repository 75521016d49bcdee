"""A sum of products whose factors are broadcast against each other is a matrix product.

That is how a convolution is usually written. Its rounding may differ, as it does in BLAS.
"""

import operator
from collections import defaultdict

import numpy as np

from adcompiler import support
from adcompiler.ir.lengths import size_of
from adcompiler.ir.nodes import Block, Op, Operand, Var, operations, reads, type_of, variables
from adcompiler.ir.simplify import made_by
from adcompiler.ir.types import Form


def contract_broadcasts(body: Block) -> None:
    uses: dict[Var, int] = defaultdict(int)
    for var in (*reads(body.statements), *variables(body.yields)):
        uses[var] += 1
    measures: dict[Operand, list[Op]] = defaultdict(list)
    for op in operations(body.statements):
        if op.fn is np.shape and isinstance(op.args[0], Var):
            measures[op.args[0]].append(op)
    for op in list(operations(body.statements)):
        if op.fn not in (np.sum, support.unbroadcast) or not isinstance(op.args[0], Var):
            continue
        chain, whole = [op.subject], None
        if op.fn is support.unbroadcast and (spread := made_by(op.subject, support.spread)):
            chain, whole = [op.subject, *variables(spread[0])], spread[1]
        factors, product = made_by(chain[-1], operator.mul), chain[-1]
        is_spare = all(uses[x] == 1 + len(measures[x]) * (x is product) for x in chain)
        if not (factors and is_spare and all(x.block is op.results[0].block for x in chain)):
            continue
        if op.on_device or product.type.rank != op.subject.type.rank:
            continue
        if not (axes := _summed_axes(op)) or not _crosses(product, factors, axes):
            continue
        if op.fn is np.sum:
            op.fn, op.args, op.kwargs = support.sum_of_product, (*factors, axes), {}
        else:
            op.fn, op.args = support.unbroadcast_product, (*factors, whole, op.args[1])
        op.shares = ()
        for measure in measures[product]:
            measure.fn, measure.args = support.shape_of_product, factors
        gone = [x.op for x in chain]
        product.block.statements = [s for s in product.block.statements if s not in gone]


def _summed_axes(op: Op) -> tuple[int, ...]:
    """Those that are sure to be summed."""
    rank, dims = op.subject.type.rank or 0, op.results[0].type.dims
    if op.fn is support.unbroadcast and isinstance(dims, tuple):
        return tuple(at for at, n in enumerate((1,) * (rank - len(dims)) + dims) if n == 1)
    axis = op.kwargs.get("axis", op.args[-1])
    axes = axis if isinstance(axis, tuple) else (axis,)
    is_plain = (
        op.fn is np.sum and len(op.args) + len(op.kwargs) == 2 and "keepdims" not in op.kwargs
    )
    whole = [at % max(rank, 1) for at in axes if type(at) is int]
    return tuple(sorted(whole)) if is_plain and len(whole) == len(axes) else ()


def _crosses(product: Var, factors: tuple[Operand, ...], axes: tuple[int, ...]) -> bool:
    """Whether each factor has an axis of its own that stays, and they share one that goes."""
    kinds, rank = [type_of(x) for x in factors], product.type.rank or 0
    if not all(t.form is Form.ARRAY and t.rank and t.narrowest is None for t in kinds):
        return False
    if (size_of(product.type.dims) or support.FEW_PRODUCTS) < support.FEW_PRODUCTS:
        return False
    a, b = ({at for at, n in enumerate(t.dims, rank - len(t.dims)) if n != 1} for t in kinds)
    is_alike = product.type.is_inexact and kinds[0].dtype == kinds[1].dtype
    return is_alike and all([a - b - {*axes}, b - a - {*axes}, a & b & {*axes}])
