"""Symbolic lengths of results. They let the compiler drop sums that would undo no broadcast."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.ir.nodes import Operand, Var, key_of, type_of
from adcompiler.ir.types import Dim, Dims, Form, broadcast, unknown
from adcompiler.table import Kind, Rule


def index_parts(index: Operand) -> tuple[Operand, ...]:
    return index if isinstance(index, tuple) else (index,)


def is_basic(index: Operand) -> bool:
    """Whether it is made of ints, slices, None and Ellipsis, and so names no element twice."""
    return all(
        part is None or part is Ellipsis or isinstance(part, slice) or type_of(part).is_int
        for part in index_parts(index)
    )


def indexed_dims(dims: tuple[Dim, ...], index: Operand) -> tuple[Dim, ...] | None:
    """The lengths after a basic index; None if the index has too many parts."""
    parts = list(index_parts(index))
    spare = len(dims) - sum(part is not None and part is not Ellipsis for part in parts)
    if spare < 0 or parts.count(Ellipsis) > 1:
        return None
    at = parts.index(Ellipsis) if Ellipsis in parts else len(parts)
    parts[at : at + 1] = [slice(None)] * spare
    axes = iter(dims)
    result: list[Dim] = []
    for part in parts:
        dim = 1 if part is None else next(axes)
        if part is None or isinstance(part, slice):
            result.append(_sliced(dim, part or slice(None)))
    return tuple(result)


def _sliced(dim: Dim, part: slice) -> Dim:
    start, stop, step = bounds = part.start, part.stop, part.step
    if not any(isinstance(bound, Var) for bound in bounds):
        if isinstance(dim, int):
            return len(range(dim)[part])
        if start is None and stop is None and step in (None, 1, -1):
            return dim
        if step is None and (start or 0) >= 0 and (stop is None or stop < 0):
            return "less", dim, (start or 0) - (stop or 0)
    return "sliced", dim, key_of(part)


def dims_of_shape(shape: Operand) -> Dims:
    """The lengths that an operand asks for, when it is given as a shape."""
    if isinstance(shape, tuple | list):
        return tuple(map(_length, shape))
    return shape.type.dims if type_of(shape).form is Form.SHAPE else (_length(shape),)


def _length(n: Operand) -> Dim:
    if not isinstance(n, Var):
        return int(n) if n >= 0 else None
    if n.op and n.op.fn in (len, operator.getitem):
        source, axis = (*n.op.args, 0)[:2]
        measured = type_of(source)
        is_length = measured.is_array if n.op.fn is len else measured.form is Form.SHAPE
        if is_length and isinstance(measured.dims, tuple) and isinstance(axis, int):
            return measured.dims[axis]
    return n if n.type.is_int else None


def _reduced(dims: tuple[Dim, ...], axis: Any, keepdims: bool) -> Dims:
    axes = range(len(dims)) if axis is None else [a % len(dims) for a in index_parts(axis)]
    return tuple(1 if at in axes else d for at, d in enumerate(dims) if keepdims or at not in axes)


def _matrix_product(a: Operand, b: Operand) -> Dims | None:
    left, right = type_of(a).dims, type_of(b).dims
    if isinstance(left, tuple) and isinstance(right, tuple) and {len(left), len(right)} <= {1, 2}:
        return left[:-1] + right[1:]
    return None


def _outer(a: Operand, b: Operand) -> Dims | None:
    vectors = type_of(a).rank == type_of(b).rank == 1
    return (*type_of(a).dims, *type_of(b).dims) if vectors else None


def _transposed(a: Operand, axes: Any = None) -> Dims | None:
    dims = type_of(a).dims
    if not isinstance(dims, tuple):
        return None
    return dims[::-1] if axes is None else tuple(dims[axis] for axis in axes)


def _allocated(shape: Operand, *rest: Any, **options: Any) -> Dims:
    return dims_of_shape(shape)


def _shaped(x: Operand, shape: Operand) -> Dims:
    return dims_of_shape(shape)


_SPECIAL: dict[Any, Callable[..., Dims | None]] = {
    **dict.fromkeys((operator.matmul, np.matmul, np.dot), _matrix_product),
    **dict.fromkeys((np.zeros, np.ones, np.empty, np.full), _allocated),
    **dict.fromkeys((support.unbroadcast, support.spread, np.broadcast_to), _shaped),
    np.outer: _outer,
    np.transpose: _transposed,
}


def result_dims(rule: Rule, args: Any, kwargs: dict[str, Operand], rank: int | None) -> Dims:
    """What is known of the lengths of a result whose rank was found from samples."""
    found: Dims | None = None
    first = type_of(args[0]) if args else None
    numeric = all(type_of(arg).is_numeric for arg in args)
    is_ufunc = isinstance(rule.target, np.ufunc) and not rule.target.signature
    if rule.target in _SPECIAL:
        found = _SPECIAL[rule.target](*args, **kwargs)
    elif numeric and (rule.kind is Kind.ELEMENTWISE or rule.shape == "broadcast" or is_ufunc):
        found = broadcast(*(type_of(arg).dims for arg in args))
    elif first and first.is_numeric and rule.shape == "same" and "shape" not in kwargs:
        found = first.dims
    elif first and isinstance(first.dims, tuple) and first.dims and rule.shape == "reduced":
        named = rule.bind(args, kwargs)
        found = _reduced(first.dims, named.get("axis"), named.get("keepdims", False))
    if found is not None and rank == (len(found) if isinstance(found, tuple) else None):
        return found
    return unknown(rank)
