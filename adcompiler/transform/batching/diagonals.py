"""Linear operations on diagonal batches.

Where each row of a result depends on shared parameters and on its own row of data, this makes all
rows of the Jacobian one backward pass that leaves out the sums over the data.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, map_leaves, type_of
from adcompiler.ir.shapes import index_parts
from adcompiler.transform.batching.products import PRODUCTS
from adcompiler.transform.batching.rules import is_elementwise
from adcompiler.transform.batching.sweep import Given, Marked, kind_of, marked_in, rank_of
from adcompiler.transform.batching.values import ALL, Batches, Diagonal

_KEEP_PLACES = frozenset({p.same, p.cast, support.copied, support.spread, np.ndarray.copy})


def on_diagonals(s: Batches, op: Op, args: Given, kwargs: Given) -> Any:
    """A diagonal batch, or a plain one, or NotImplemented to go on with the full rows."""
    marked, fn = marked_in(args), op.fn
    diagonals = [x for x in marked if isinstance(x, Diagonal)]
    if not diagonals or marked_in(kwargs) or len(op.results) != 1:
        return NotImplemented
    x, dims = diagonals[0], op.results[0].type.dims
    if len(diagonals) < len(marked):
        is_sum = fn in (operator.add, operator.iadd) and all(y.type.dims == dims for y in marked)
        other = next(y for y in marked if y is not x)
        alike = is_sum and other.type.dtype == op.results[0].type.dtype
        return s.with_diagonal(other.var, x) if alike else NotImplemented
    axis: int | None = None
    if is_elementwise(fn) or fn in _KEEP_PLACES:
        # An axis of length one could be stretched, and its one place would become many.
        kinds = op.results[0].type, *(y.type for y in diagonals)
        if all(y.axis == x.axis for y in diagonals) and (kinds[0].rank or 0) >= -x.axis:
            own, *others = (_length(kind.dims, x.axis) for kind in kinds)
            axis = x.axis if all(length == own for length in others) else None
    elif fn is np.sum and len(args) == 1 and kwargs.keys() <= {"axis", "keepdims"}:
        return _summed(s, op, x, **kwargs)
    elif fn is np.vdot and kind_of(args[0]).dims == kind_of(args[1]).dims:
        if not any(kind_of(y).is_complex for y in args):
            product = s.b.apply(operator.mul, *_values(args))
            return _summed(s, op, Diagonal(product, x.type, x.axis, x.depth))
    elif fn in PRODUCTS and {*map(rank_of, args)} <= {1, 2}:
        if x.axis == (-1 if x is args[0] else -rank_of(x)):
            return _contracted(s, *_values(args))
        axis = -rank_of(args[1]) if x is args[0] else -1
    elif fn is np.outer and rank_of(x) == 1:
        axis = -2 if x is args[0] else -1
    elif fn is np.transpose and len(args) == 1 and not kwargs:
        axis = -1 - rank_of(x) - x.axis
    elif fn is operator.getitem and x is args[0]:
        axis = _after_new_axes(x, index_parts(args[1]))
    if axis is None:
        return NotImplemented
    return _diagonal(s, op, s.b.apply(fn, *_values(args), **kwargs), axis)


def _length(dims: Any, axis: int) -> Any:
    return dims[axis]


def _values(args: Given) -> Any:
    return map_leaves(lambda x: x.var if isinstance(x, Marked) else x, args)


def _diagonal(s: Batches, op: Op, value: Any, axis: int) -> Diagonal:
    kind = op.results[0].type
    return Diagonal(s.typed(value, kind), kind, axis, s.b.block.depth)


def _summed(s: Batches, op: Op, x: Diagonal, axis: Any = None, keepdims: bool = False) -> Any:
    rank = rank_of(x)
    own, given = x.axis % rank, axis if isinstance(axis, tuple) else (axis,)
    axes = {*range(rank)} if axis is None else {at % rank for at in given}
    value, others = x.var, tuple(sorted(axes - {own}))
    if others:
        value = s.b.apply(np.sum, value, axis=others[0] if len(others) == 1 else others)
    own -= sum(at < own for at in others)
    if x.axis % rank in axes:
        index = (ALL, *(None if at in axes else ALL for at in range(rank)))
        return s.at(s.rows(value, own), index) if keepdims else s.rows(value, own)
    if keepdims:
        value = s.at(value, tuple(None if at in axes else ALL for at in range(rank)))
    return _diagonal(s, op, value, x.axis if keepdims else own - rank_of(value))


def _contracted(s: Batches, a: Any, b: Any) -> Any:
    """Each item is one term of the sum that makes a matrix product."""
    left, right = s.rows(a, -1), s.rows(b, 0)
    if type_of(b).rank == 2:
        left = s.at(left, (..., None))
    if type_of(a).rank == 2:
        right = s.at(right, (ALL, None))
    return s.b.apply(operator.mul, left, right)


def _after_new_axes(x: Diagonal, parts: tuple[Any, ...]) -> int | None:
    """Where the axis is after an index that only adds axes; None after any other."""
    if not all(part is None or part is ... or part == ALL for part in parts):
        return None
    full = list(parts) if ... in parts else [*parts, ...]
    at = full.index(...)
    full[at : at + 1] = [ALL] * (rank_of(x) - full.count(ALL))
    return [at - len(full) for at, part in enumerate(full) if part == ALL][x.axis]
