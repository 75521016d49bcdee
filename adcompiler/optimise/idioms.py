"""Spellings that mean the same, and that NumPy runs faster."""

import operator
from collections import Counter
from dataclasses import replace

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import is_large, value_of
from adcompiler.ir.nodes import Block, Op, Var, operations, reads, type_of, variables
from adcompiler.ir.shapes import is_basic
from adcompiler.ir.simplify import made_by
from adcompiler.ir.types import FLOAT, Form

MANY_ROWS = 256  # from here on, BLAS sums the rows of a matrix faster than `sum` does


def use_fast_idioms(body: Block) -> None:
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    for op in list(operations(body.statements)):
        if (
            op.fn is np.sum
            and len(op.args) == 1
            and isinstance(op.args[0], Var)
            and uses[op.args[0]] == 1
        ):
            _fuse_product(op, op.args[0])
    for op in list(operations(body.statements)):
        for factor in variables(op.args) if op.fn is np.vdot and not op.on_device else ():
            if (
                made_by(factor, operator.getitem)
                and (factor.type.rank or 0) > 1
                and uses[factor] > 1
            ):
                _gather_once(factor)
        if op.fn is p.add_item and isinstance(term := op.args[2], Var):
            if made_by(term, operator.neg) and uses[term] == 1:
                _negate_last(op, term)
        if p.AUGMENTED.get(op.fn, op.fn) in p.AUGMENTED.values():
            _match_floats(op)
        first = op.args[0] if op.args else None
        if isinstance(first, Var) and first.type.form is Form.ARRAY and not op.on_device:
            if first.type.dtype.kind == "f":
                _respell(op, first, has_name=bool(first.name) or uses[first] > 1)


def _fuse_product(total: Op, product: Var) -> None:
    """Sum a large matrix of products along an axis without making it. Rounding may differ."""
    factors = made_by(product, operator.mul)
    if (power := made_by(product, operator.pow)) and type(power[1]) is int and power[1] == 2:
        factors = power[0], power[0]
    kind, axis = product.type, total.kwargs.get("axis")
    if (
        not factors
        or not product.op
        or product.op.derived
        or total.on_device
        or len(total.kwargs) != 1
    ):
        return
    alike = all(type_of(factor) == kind for factor in factors) and kind.dtype == FLOAT.dtype
    if alike and kind.rank == 2 and type(axis) is int and is_large(kind.dims):
        product.block.statements.remove(product.op)
        total.fn, total.kwargs = np.einsum, {}
        total.args = ("ij,ij->j" if axis in (0, -2) else "ij,ij->i", *factors)


def _gather_once(view: Var) -> None:
    """`vdot` copies a strided view anyway, and the view's other readers are faster for that."""
    taking, strided = view.op, Var(view.type, view.block)
    assert taking
    taking.results, strided.op = [strided], taking
    view.op = Op(np.ascontiguousarray, (strided,), {}, [view], taking.location, shares=(strided,))
    statements = view.block.statements
    statements.insert(statements.index(taking) + 1, view.op)


def _negate_last(update: Op, negated: Var) -> None:
    """Next to the update, the negation is printed as `-=` and takes no pass of its own."""
    statements = negated.block.statements
    if negated.op and negated.op.derived and update in statements:
        statements.remove(negated.op)
        statements.insert(statements.index(update), negated.op)
        negated.name = None


def _match_floats(op: Op) -> None:
    """Python is quicker at `2.0 * x` than at `2 * x`, for which it converts the int each time."""
    kinds = (t for t in map(type_of, op.args) if t.is_scalar or (t.is_array and op.derived))
    if any(t.dtype == FLOAT.dtype and not t.narrowest for t in kinds):
        op.args = tuple(float(x) if type(x) is int and abs(x) < 2**31 else x for x in op.args)


def _start_sooner(product: Op, block: Block) -> None:
    """`@` and `np.outer` are slow to start, which shows on vectors and in loops."""
    kinds = [type_of(factor) for factor in product.args]
    if not all(kind.form is Form.ARRAY and kind.rank in (1, 2) for kind in kinds):
        return
    left, right = variables(product.args)
    is_brief = block.depth and not any(is_large(kind.dims) for kind in kinds)
    vectors = sum(kind.rank == 1 for kind in kinds)
    has_gaps = any(made_by(x, operator.getitem) and type_of(x).rank == 2 for x in product.args)
    if product.fn is operator.matmul and (is_brief or (vectors and not has_gaps)):
        product.fn = np.dot  # which would copy a matrix with gaps
    elif product.fn is np.outer and is_brief and vectors == 2:
        column = Var(replace(left.type, dims=(*left.type.dims, 1)), block)
        upright = (left, (slice(None), None))
        column.op = Op(operator.getitem, upright, {}, [column], product.location, shares=(left,))
        block.statements.insert(block.statements.index(product), column.op)
        product.fn, product.args = operator.mul, (column, right)


def _respell(op: Op, array: Var, has_name: bool) -> None:
    if op.fn is operator.pow and type(op.args[1]) is int and op.args[1] == 2:
        # Converting the exponent costs as much as squaring a small array.
        op.fn, op.args = (operator.mul, (array, array)) if has_name else (np.square, (array,))
    elif op.fn is np.mean and len(op.args) == 1 and not op.kwargs:
        op.fn = support.mean_of if array.type.dtype == FLOAT.dtype else op.fn
    elif op.fn is p.add_item and op.derived and made_by(array, np.zeros) and is_basic(op.args[1]):
        op.fn = p.set_item
    elif op.fn in (operator.matmul, np.outer) and op.derived:
        _start_sooner(op, op.results[0].block)
    elif op.fn is np.sum and op.derived and op.kwargs == {"axis": 0} and len(op.args) == 1:
        dims = type_of(array).dims
        if isinstance(dims, tuple) and len(dims) == 2 and (value_of(dims[0]) or 0) >= MANY_ROWS:
            op.fn, op.kwargs = support.sum_of_rows, {}
