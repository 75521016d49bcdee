"""Batches of products and of solves."""

from __future__ import annotations

import operator
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.ir.nodes import Op, variables
from adcompiler.transform.batching.rules import rule
from adcompiler.transform.batching.sweep import Given, Marked, kind_of, rank_of
from adcompiler.transform.batching.values import ALL, Batches

PRODUCTS = (operator.matmul, np.matmul, np.dot, support.contract)
# By name, since they are defined only once SciPy is in use.
STORED_PRODUCT = "adcompiler.rules.scipy.sparse_products.sparse_product"
STORED_SOLVE = "adcompiler.rules.scipy.sparse_linalg.sparse_solve"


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


@rule(np.linalg.cross, "adcompiler.rules.shared.matrices.solved_by_halves", batches="a b")
def _broadcasting(s: Batches, op: Op, a: Given, b: Given, *rest: Any) -> Any:
    rank = rank_of(op.results[0])
    return s.b.apply(op.fn, s.aligned(a, rank), s.aligned(b, rank), *rest)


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
    return _as_columns(s, b, lambda sides: apply(op.fn, a, sides))


@rule(STORED_PRODUCT, STORED_SOLVE, "scipy.linalg.solve_triangular", batches="b")
@rule("scipy.linalg.solveh_banded", batches="b")
def _by_one_matrix(s: Batches, op: Op, a: Any, b: Marked, *rest: Any, **options: Any) -> Any:
    if op.results[0].type.rank != rank_of(b) or rank_of(b) not in (1, 2):
        return NotImplemented
    return _as_columns(s, b, lambda sides: s.b.apply(op.fn, a, sides, *rest, **options))


@rule("scipy.linalg.solve_banded", batches="b")
def _by_one_band(
    s: Batches, op: Op, l_and_u: Any, ab: Any, b: Marked, *rest: Any, **options: Any
) -> Any:
    if rank_of(ab) != 2 or rank_of(b) not in (1, 2):
        return NotImplemented
    return _as_columns(s, b, lambda sides: s.b.apply(op.fn, l_and_u, ab, sides, *rest, **options))


def _as_columns(s: Batches, b: Marked, linear: Callable[[Any], Any]) -> Any:
    """One call, and so one factorisation, serves the vectors or the columns of all items."""
    apply = s.b.apply
    if rank_of(b) == 1:
        return apply(np.transpose, linear(apply(np.transpose, s.lift(b))))
    rows, columns = s.lengths(b)
    width = apply(operator.mul, s.count, columns)
    found = linear(apply(np.reshape, apply(np.swapaxes, s.lift(b), 0, 1), (rows, width)))
    return apply(np.swapaxes, apply(np.reshape, found, (apply(len, found), s.count, columns)), 0, 1)


@rule(np.tensordot, batches="a b")
def _tensordot(s: Batches, op: Op, a: Given, b: Given, axes: Any = 2) -> Any:
    left, right = rank_of(a), rank_of(b)
    if (isinstance(a, Marked) and isinstance(b, Marked)) or any(variables(axes)):
        return NotImplemented
    pair = (range(left - axes, left), range(axes)) if isinstance(axes, int) else axes
    ours, theirs = (
        tuple(int(at) % rank + isinstance(x, Marked) for at in np.ravel(part))
        for x, rank, part in zip((a, b), (left, right), pair, strict=True)
    )
    found = s.b.apply(np.tensordot, s.aligned(a, left), s.aligned(b, right), (ours, theirs))
    return found if isinstance(a, Marked) else s.b.apply(np.moveaxis, found, left - len(ours), 0)
