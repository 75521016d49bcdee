"""Batches of products and of solves."""

from __future__ import annotations

import operator
import string
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.ir.nodes import Op
from adcompiler.transform.batching.rules import rule
from adcompiler.transform.batching.sweep import Given, Marked, kind_of, rank_of
from adcompiler.transform.batching.values import ALL, Batches

PRODUCTS = (operator.matmul, np.matmul, np.dot, support.contract)
# By name, since it is defined only once SciPy is in use.
STORED_PRODUCT = "adcompiler.rules.scipy.sparse_products.sparse_product"


@rule(*PRODUCTS, batches="a b")
def _product(s: Batches, op: Op, a: Given, b: Given) -> Any:
    apply, left, right = s.b.apply, rank_of(a), rank_of(b)
    if not (left and right):
        return NotImplemented
    # Against one matrix, all the items together are one large matrix.
    if not isinstance(b, Marked) and right <= 2:
        if left == 1:
            return apply(operator.matmul, s.lift(a), b)
        *outer, inner = s.lengths(a)
        rows = s.count
        for length in outer:
            rows = apply(operator.mul, rows, length)
        product = apply(operator.matmul, apply(np.reshape, s.lift(a), (rows, inner)), b)
        return apply(np.reshape, product, (s.count, *outer, *s.lengths(b)[1:]))
    if not isinstance(a, Marked) and left <= 2 and right == 1:
        return apply(operator.matmul, s.lift(b), apply(np.transpose, a) if left == 2 else a)
    rank = max(left, right, 2)
    one = s.aligned(a, rank) if isinstance(a, Marked) or left > 1 else s.at(a, None)
    other = s.at(s.aligned(b, rank - 1), (..., None)) if right == 1 else s.aligned(b, rank)
    product = apply(operator.matmul, one, other)
    index = (..., 0 if left == 1 else ALL, 0 if right == 1 else ALL)
    return s.at(product, index) if 1 in (left, right) else product


@rule(STORED_PRODUCT, batches="x")
def _stored_product(s: Batches, op: Op, data: Any, x: Marked, layout: Any, transposed: Any) -> Any:
    if rank_of(x) != 1:
        return NotImplemented
    columns = s.b.apply(op.fn, data, s.b.apply(np.transpose, s.lift(x)), layout, transposed)
    return s.b.apply(np.transpose, columns)


@rule(np.outer, batches="a b")
def _outer(s: Batches, op: Op, a: Given, b: Given) -> Any:
    if (rank_of(a), rank_of(b)) != (1, 1):
        return NotImplemented
    return s.b.apply(operator.mul, s.at(s.aligned(a, 1), (..., None)), s.aligned(b, 2))


@rule(np.vdot, batches="a b")
def _vdot(s: Batches, op: Op, a: Given, b: Given) -> Any:
    def flat(x: Given) -> Any:
        if rank_of(x) == 1:
            return s.aligned(x, 1)
        size = s.b.apply(np.size, s.example(x))
        shape = (s.count, size) if isinstance(x, Marked) else (size,)
        return s.b.apply(np.reshape, s.aligned(x, rank_of(x)), shape)

    one = s.b.apply(np.conjugate, flat(a)) if kind_of(a).is_complex else flat(a)
    if isinstance(a, Marked) and isinstance(b, Marked):
        return s.b.apply(np.sum, s.b.apply(operator.mul, one, flat(b)), axis=1)
    return s.b.apply(
        operator.matmul, *((one, flat(b)) if isinstance(a, Marked) else (flat(b), one))
    )


@rule(np.linalg.cross, batches="a b")
def _cross(s: Batches, op: Op, a: Given, b: Given) -> Any:
    rank = rank_of(op.results[0])
    return s.b.apply(op.fn, s.aligned(a, rank), s.aligned(b, rank))


@rule(np.einsum, batches="operands")
def _einsum(s: Batches, op: Op, subscripts: str, *operands: Given, **options: Any) -> Any:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    letters = sorted(string.ascii_letters)
    if not arrow:
        output = "..." * ("..." in inputs) + "".join(c for c in letters if inputs.count(c) == 1)
    new = next((c for c in reversed(letters) if c not in subscripts), None)
    if new is None:
        return NotImplemented
    pairs = zip(inputs.split(","), operands, strict=True)
    terms = ",".join(new * isinstance(x, Marked) + term for term, x in pairs)
    arrays = (s.aligned(x, rank_of(x)) for x in operands)
    return s.b.apply(np.einsum, f"{terms}->{new}{output}", *arrays, **options)


@rule(np.linalg.solve, batches="a b")
def _solved(s: Batches, op: Op, a: Given, b: Given) -> Any:
    apply = s.b.apply
    if rank_of(a) != 2 or rank_of(b) > 2:
        return NotImplemented
    if isinstance(a, Marked):
        if rank_of(b) == 2:
            return apply(op.fn, s.lift(a), s.lift(b))
        return s.at(apply(op.fn, s.lift(a), s.at(s.lift(b), (..., None))), (..., 0))
    # One factorisation serves the right-hand sides of all items.
    if rank_of(b) == 1:
        return apply(np.transpose, apply(op.fn, a, apply(np.transpose, s.lift(b))))
    rows, columns = s.lengths(b)
    sides = apply(np.reshape, apply(np.swapaxes, s.lift(b), 0, 1), (rows, -1))
    solved = apply(np.reshape, apply(op.fn, a, sides), (rows, s.count, columns))
    return apply(np.swapaxes, solved, 0, 1)
