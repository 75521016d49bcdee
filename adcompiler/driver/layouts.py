"""Giving a kernel's results the order in memory that NumPy's would have.

The Python that runs after a region can tell: `y.ravel()` is a view only if `y` lies by rows.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend import fusible
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Block, Op, operations, type_of
from adcompiler.ir.shapes import is_basic

Order = tuple[int, ...]  # the axes, from the outermost
# Given arrays that lie by rows, these give the like.
_KEEP_ROWS = frozenset({
    *p.UPDATES, *fusible.REDUCTIONS, p.same, p.cast, support.copied, operator.matmul, np.matmul,
    np.dot, np.outer, np.ndarray.copy, np.copy, np.zeros, np.ones, np.empty, np.eye, np.zeros_like,
    np.empty_like, np.roll, np.reshape,
})  # fmt: skip


def as_numpy_lays_out(
    kernel: Callable[..., Any], plain: Callable[..., Any], body: Block
) -> Callable[..., Any]:
    """Where the order is in doubt, the first call with inputs of each order runs in NumPy."""
    if all((type_of(y).rank or 0) < 2 for y in body.yields):
        return kernel
    may_turn = not all(map(_keeps_rows, operations(body.statements)))
    known: dict[tuple[Order, ...], list[Order]] = {}

    def run(*args: Any) -> Any:
        given = tuple(map(_order_of, args))
        if not (may_turn or any(given)):
            return kernel(*args)
        if given in known:
            return tuple(map(_laid_out, kernel(*args), known[given]))
        results = plain(*args)
        known[given] = list(map(_order_of, results))
        return results

    return run


def _keeps_rows(op: Op) -> bool:
    if all((var.type.rank or 0) < 2 for var in op.results):
        return True
    if op.fn is operator.getitem:
        return is_basic(op.args[1])
    has_order = any(isinstance(x, str) for x in (*op.args, *op.kwargs.values()))
    return not has_order and (op.fn in _KEEP_ROWS or fusible.is_elementwise(op.fn))


def _order_of(x: Any) -> Order:
    """It is empty for what lies by rows."""
    if not isinstance(x, np.ndarray) or x.flags.c_contiguous:
        return ()
    order = tuple(sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis])))
    return order if order != tuple(range(x.ndim)) else ()


def _laid_out(x: Any, order: Order) -> Any:
    return x.transpose(order).copy().transpose(np.argsort(order)) if order else x
