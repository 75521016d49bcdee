"""Spellings that mean the same, and that NumPy runs faster."""

import operator
from collections import Counter

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import value_of
from adcompiler.ir.nodes import Block, Op, Var, operations, reads, type_of, variables
from adcompiler.ir.shapes import is_basic
from adcompiler.ir.simplify import made_by
from adcompiler.ir.types import Form

MANY_ROWS = 256  # from here on, BLAS sums the rows of a matrix faster than `sum` does


def use_fast_idioms(body: Block) -> None:
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    for op in operations(body.statements):
        first = op.args[0] if op.args else None
        if isinstance(first, Var) and first.type.form is Form.ARRAY and not op.on_device:
            if first.type.dtype.kind == "f":
                _respell(op, first, has_name=bool(first.name) or uses[first] > 1)


def _respell(op: Op, array: Var, has_name: bool) -> None:
    if op.fn is operator.pow and type(op.args[1]) is int and op.args[1] == 2:
        # Converting the exponent costs as much as squaring a small array.
        op.fn, op.args = (operator.mul, (array, array)) if has_name else (np.square, (array,))
    elif op.fn is p.add_item and op.derived and made_by(array, np.zeros) and is_basic(op.args[1]):
        op.fn = p.set_item
    elif op.fn is np.sum and op.derived and op.kwargs == {"axis": 0} and len(op.args) == 1:
        dims = type_of(array).dims
        if isinstance(dims, tuple) and len(dims) == 2 and (value_of(dims[0]) or 0) >= MANY_ROWS:
            op.fn, op.kwargs = support.sum_of_rows, {}
