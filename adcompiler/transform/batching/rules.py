"""How an operation runs on a whole batch. A rule gives NotImplemented to leave it to a loop."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from adcompiler import support, table
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Var, type_of
from adcompiler.ir.shapes import index_parts, is_basic
from adcompiler.ir.types import Form
from adcompiler.transform.batching.sweep import Given, Marked, kind_of, marked_in, rank_of
from adcompiler.transform.batching.values import ALL, Batches

F = TypeVar("F", bound=Callable[..., Any])
# Each with its signature, and the parameters that may hold batches.
RULES: dict[Any, tuple[Callable[..., Any], inspect.Signature, set[str]]] = {}

_OPERATORS = {
    operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge, operator.and_,
    operator.or_, operator.xor, operator.invert, operator.floordiv,
}  # fmt: skip
_MEAN_THE_SAME = (
    "exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "sin", "cos", "tan", "sinh",
    "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh", "atan2", "hypot", "pow",
    "fabs", "copysign", "radians", "degrees",
)  # fmt: skip
_ON_ARRAYS: dict[Any, Any] = {getattr(math, name): getattr(np, name) for name in _MEAN_THE_SAME}


def rule(*targets: Any, batches: str = "a") -> Callable[[F], F]:
    def register(function: F) -> F:
        entry = function, inspect.signature(function), set(batches.split())
        RULES.update(dict.fromkeys(targets, entry))
        return function

    return register


def batched(s: Batches, op: Op, args: Given, kwargs: Given) -> Any:
    """The batches of results, or NotImplemented."""
    if not (entry := RULES.get(op.fn) or RULES.get(table.name_of(op.fn))):
        return _elementwise(s, op, args) if not kwargs else NotImplemented
    function, signature, allowed = entry
    try:
        bound = signature.bind(s, op, *args, **kwargs).arguments
    except TypeError:
        return NotImplemented
    if any(marked_in(value) for name, value in bound.items() if name not in allowed):
        return NotImplemented
    return function(s, op, *args, **kwargs)


def is_elementwise(fn: Any) -> bool:
    if isinstance(fn, np.ufunc):
        return not fn.signature
    entry = table.lookup(fn)
    return fn in _OPERATORS or bool(entry and entry.kind is table.Kind.ELEMENTWISE)


def _elementwise(s: Batches, op: Op, args: Given) -> Any:
    fn = _ON_ARRAYS.get(op.fn, op.fn)
    for_scalars = getattr(fn, "__module__", None) in ("math", "cmath")
    if for_scalars or not is_elementwise(fn) or getattr(fn, "nin", len(args)) != len(args):
        return NotImplemented
    if fn in p.AUGMENTED and not (isinstance(args[0], Marked) and rank_of(args[0])):
        fn = p.AUGMENTED[fn]
    rank, dtype = rank_of(op.results[0]), op.results[0].type.dtype

    def operand(x: Given) -> Any:
        found = s.aligned(x, rank)
        is_weak = isinstance(x, Marked) and x.type.form is Form.PYTHON and dtype.kind == "f"
        return s.b.apply(p.cast, found, dtype) if is_weak and x.type.dtype != dtype else found

    if fn in p.EXTREMES:
        a, b = map(operand, args)
        return s.b.apply(np.where, s.b.apply(np.isnan, b), a, s.b.apply(p.EXTREMES[fn], a, b))
    return s.b.apply(fn, *map(operand, args))


@rule(float, np.float16, np.float32, np.float64, np.complex64, np.complex128, p.renew)
def _converted(s: Batches, op: Op, a: Marked) -> Any:
    return NotImplemented if a.type.is_complex > op.results[0].type.is_complex else s.lift(a)


@rule(bool, operator.not_)
def _truth(s: Batches, op: Op, a: Marked) -> Any:
    if rank_of(a) or a.type.item:
        return NotImplemented
    return s.b.apply(operator.ne if op.fn is bool else operator.eq, s.lift(a), 0)


@rule(p.same, p.detached, p.cast, p.drop_last, support.copied, np.ndarray.copy, np.asarray)
@rule(np.real, np.imag, np.conjugate, np.round)
def _as_it_is(s: Batches, op: Op, a: Marked, *rest: Any, **options: Any) -> Any:
    return s.b.apply(op.fn, s.lift(a), *rest, **options)


@rule(np.tril, np.triu, np.linalg.inv, np.linalg.det, np.linalg.slogdet, np.linalg.cholesky)
@rule(np.linalg.eigh, np.linalg.eigvalsh, np.linalg.svdvals, np.linalg.svd, np.linalg.qr)
@rule("scipy.linalg.expm", "adcompiler.rules.shared.matrices.half_triangle")
@rule("adcompiler.rules.numpy.linalg.inverse_or_nan", "adcompiler.rules.numpy.linalg.cofactors")
def _on_matrices(s: Batches, op: Op, a: Marked, *rest: Any, **options: Any) -> Any:
    return _as_it_is(s, op, a, *rest, **options) if rank_of(a) >= 2 else NotImplemented


@rule(p.make_list)
def _listed(s: Batches, op: Op, a: list[Given]) -> Any:
    return s.b.apply(p.make_list, [s.lift(item) for item in a])


@rule(p.append_item, support.add_items, batches="a b")
def _joined_to_list(s: Batches, op: Op, a: Given, b: Given) -> Any:
    return s.b.apply(op.fn, s.lift(a), s.lift(b))


def _whole_index(index: Given) -> Any:
    """The index for all items at once; None if NumPy would put other axes before theirs."""
    parts = index_parts(index)
    if not is_basic(parts):
        picking = [at for at, x in enumerate(parts) if type_of(x).is_int or not is_basic((x,))]
        if picking[-1] - picking[0] >= len(picking):
            return None
    return ALL, *parts


def _own_index(s: Batches, index: Given) -> Any:
    """For items that each have their own ints as an index; None for any other index."""
    parts = index_parts(index)
    if not all(kind_of(x).is_numeric and kind_of(x).dtype.kind in "iu" for x in parts):
        return None
    rank = max(map(rank_of, parts))
    items = Marked(s.b.apply(np.arange, s.count), type_of(0))
    return tuple(s.aligned(x, rank) for x in (items, *parts))


@rule(operator.getitem, batches="a index")
def _indexed(s: Batches, op: Op, a: Given, index: Given) -> Any:
    if kind_of(a).item or kind_of(a).form is Form.SHAPE:
        return NotImplemented if marked_in(index) else s.at(a.var, index)
    whole = _own_index(s, index) if marked_in(index) else _whole_index(index)
    if whole is None:
        return NotImplemented
    return s.at(s.lift(a), whole) if isinstance(a, Marked) else s.at(a, whole[1:])


@rule(p.set_item, p.add_item, batches="a index value")
def _written(s: Batches, op: Op, a: Given, index: Given, value: Given) -> Any:
    if kind_of(a).item:
        is_own = marked_in(index)
        return NotImplemented if is_own else s.b.apply(op.fn, s.lift(a), index, s.lift(value))
    whole = _own_index(s, index) if marked_in(index) else _whole_index(index)
    if whole is None:
        return NotImplemented
    rank = rank_of(s.at(target := s.lift(a), whole)) - 1
    if rank_of(value) > rank:
        return NotImplemented
    return s.b.apply(op.fn, target, whole, s.aligned(value, rank))


def _asked(s: Batches, shape: Given) -> tuple[Any, ...]:
    return (shape,) if kind_of(shape).is_int else s.lengths(shape)


@rule(support.spread, np.broadcast_to)
def _spread(s: Batches, op: Op, a: Marked, shape: Given) -> Any:
    rank = rank_of(op.results[0])
    if rank_of(a) > rank or kind_of(shape).is_mutable:
        return NotImplemented
    return s.b.apply(support.spread, s.aligned(a, rank), (s.count, *_asked(s, shape)))


@rule(np.full)
def _filled(s: Batches, op: Op, shape: Given, a: Marked, dtype: Any = None) -> Any:
    found = _spread(s, op, a, shape)
    return found if found is NotImplemented else s.b.apply(support.copied, found)


@rule(support.unbroadcast)
def _unbroadcast(s: Batches, op: Op, a: Marked, shape: Given) -> Any:
    batch, extra = s.lift(a), rank_of(a) - rank_of(op.results[0])
    if extra < 0:
        return NotImplemented
    if extra:
        batch = s.b.apply(np.sum, batch, axis=tuple(range(1, extra + 1)))
    return s.b.apply(support.unbroadcast, batch, (s.count, *s.lengths(shape)))


@rule(np.reshape, np.ravel, np.ndarray.flatten)
def _reshaped(s: Batches, op: Op, a: Marked, shape: Given = -1, order: str = "C") -> Any:
    if order != "C" or isinstance(shape, str):
        return NotImplemented
    if op.fn is not np.reshape:
        shape = s.b.apply(np.size, s.example(a))
    return s.b.apply(np.reshape, s.lift(a), (s.count, *_asked(s, shape)))


def _shifted(axis: Any) -> Any:
    return tuple(map(_shifted, axis)) if isinstance(axis, tuple | list) else axis + (axis >= 0)


@rule(np.sum, np.mean, np.prod, np.max, np.amax, np.min, np.amin, np.any, np.all, np.flip)
@rule(np.var, np.std, np.median, np.nanmax, np.nanmin, np.count_nonzero)
def _reduced(s: Batches, op: Op, a: Marked, axis: Any = None, *rest: Any, **options: Any) -> Any:
    axes = _shifted(tuple(range(rank_of(a))) if axis is None else axis)
    if not rank_of(a) and axis is not None:
        return NotImplemented
    axes = axes[0] if isinstance(axes, tuple) and len(axes) == 1 else axes
    if rest:
        return s.b.apply(op.fn, s.lift(a), axes, *rest, **options)
    return s.b.apply(op.fn, s.lift(a), axis=axes, **options)


def _along(name: str, default: Any, *targets: Any) -> None:
    """For functions whose parameter of this name says which axes of `a` they work along."""

    @rule(*targets)
    def along(s: Batches, op: Op, a: Marked, *rest: Any, **options: Any) -> Any:
        entry = table.lookup(op.fn)
        signature = (entry and entry.signature) or inspect.signature(op.fn)
        call = signature.bind(s.lift(a), *rest, **options)
        axis = call.arguments.get(name, default)
        if (axis is None and (rank_of(a) != 1 or default not in (None, -1))) or not rank_of(a):
            return NotImplemented
        call.arguments[name] = _shifted(axis or 0)
        return s.b.apply(op.fn, *call.args, **call.kwargs)


_along("axis", None, np.cumsum, np.cumprod, np.roll, np.take, np.repeat, np.argmax, np.argmin)
_along("axis", -1, np.sort, np.argsort, np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft)
_along("axes", (-2, -1), np.fft.fft2, np.fft.ifft2, np.fft.rfft2, np.fft.irfft2)
_along("axis", -1, "scipy.fft.dct", "scipy.fft.dst")


@rule("adcompiler.rules.shared.matrices.resized")
def _resized(s: Batches, op: Op, a: Marked, length: Any, axis: int) -> Any:
    return s.b.apply(op.fn, s.lift(a), length, _shifted(axis))


@rule(np.fft.fftn, np.fft.ifftn, np.fft.rfftn, np.fft.irfftn)
def _transformed(
    s: Batches, op: Op, a: Marked, /, shape: Any = None, axes: Any = None, norm: Any = None
) -> Any:
    if axes is None and shape is not None:
        return NotImplemented
    axes = tuple(range(rank_of(a))) if axes is None else axes
    return s.b.apply(op.fn, s.lift(a), shape, _shifted(axes), norm)


@rule(np.fft.fftshift, np.fft.ifftshift)
def _centred(s: Batches, op: Op, a: Marked, axes: Any = None) -> Any:
    axes = tuple(range(rank_of(a))) if axes is None else axes
    return s.b.apply(op.fn, s.lift(a), _shifted(axes))


@rule(np.flipud, np.fliplr)
def _flipped(s: Batches, op: Op, a: Marked) -> Any:
    return s.b.apply(np.flip, s.lift(a), 1 if op.fn is np.flipud else 2)


@rule(np.tile)
def _tiled(s: Batches, op: Op, a: Marked, reps: Any) -> Any:
    if kind_of(reps).is_array:
        return NotImplemented
    return s.b.apply(np.tile, s.aligned(a, rank_of(op.results[0])), reps)


@rule(np.take_along_axis, batches="a indices")
def _taken_along(s: Batches, op: Op, a: Given, indices: Given, axis: Any = -1) -> Any:
    if axis is None:
        return NotImplemented
    return s.b.apply(op.fn, s.lift(a), s.lift(indices), _shifted(axis))


@rule(np.linalg.norm)
def _norm(
    s: Batches, op: Op, a: Marked, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Any:
    if axis is None and rank_of(a) not in (1, 2):
        return NotImplemented
    axis = (0 if rank_of(a) == 1 else (0, 1)) if axis is None else axis
    return s.b.apply(np.linalg.norm, s.lift(a), ord, _shifted(axis), keepdims)


@rule(np.expand_dims, np.squeeze)
def _with_unit_axes(s: Batches, op: Op, a: Marked, axis: Any) -> Any:
    return NotImplemented if axis is None else s.b.apply(op.fn, s.lift(a), _shifted(axis))


@rule(np.transpose)
def _transposed(s: Batches, op: Op, a: Marked, axes: Any = None) -> Any:
    rank = rank_of(a)
    axes = range(rank)[::-1] if axes is None else axes
    return s.b.apply(np.transpose, s.lift(a), (0, *(axis % rank + 1 for axis in axes)))


@rule(np.swapaxes, np.moveaxis)
def _moved(s: Batches, op: Op, a: Marked, one: Any, other: Any) -> Any:
    return s.b.apply(op.fn, s.lift(a), _shifted(one), _shifted(other))


@rule(np.diagonal, np.trace)
def _diagonal(
    s: Batches, op: Op, a: Marked, offset: Any = 0, axis1: int = 0, axis2: int = 1
) -> Any:
    return s.b.apply(op.fn, s.lift(a), offset, _shifted(axis1), _shifted(axis2))


@rule(np.diag)
def _diag(s: Batches, op: Op, a: Marked, k: Any = 0) -> Any:
    if rank_of(a) == 2:
        return s.b.apply(np.diagonal, s.lift(a), k, 1, 2)
    if k != 0:
        return NotImplemented
    places = s.b.apply(np.arange, *s.lengths(a))
    zeros = s.zeros(s.lengths(a) * 2, a.type.dtype)
    return s.b.apply(p.set_item, zeros, (ALL, places, places), s.lift(a))


@rule(np.pad)
def _padded(
    s: Batches, op: Op, a: Marked, pad_width: Any, mode: Any = "constant", **more: Any
) -> Any:
    if type(pad_width) is Var or not all(kind_of(x).is_scalar for x in more.values()):
        return NotImplemented
    widths = np.broadcast_to(np.array(pad_width, object), (rank_of(a), 2)).tolist()
    if not all(type_of(width).is_int for pair in widths for width in pair):
        return NotImplemented
    return s.b.apply(np.pad, s.lift(a), ((0, 0), *map(tuple, widths)), mode, **more)


def _entries(items: Given, index: tuple[int, ...] = ()) -> list[tuple[tuple[int, ...], Given]]:
    if not isinstance(items, list | tuple):
        return [(index, items)]
    return [entry for at, item in enumerate(items) for entry in _entries(item, (*index, at))]


@rule(np.array)
def _array(s: Batches, op: Op, a: Given, dtype: Any = None) -> Any:
    if isinstance(a, Marked):
        array = s.b.apply(np.array, s.lift(a))
        return s.b.apply(np.swapaxes, array, 0, 1) if a.type.item else array
    entries, kind = _entries(a), op.results[0].type
    if not all(kind_of(x).is_scalar and len(index) == kind.rank for index, x in entries):
        return _stacked(s, op, a)
    result = s.zeros(tuple(at + 1 for at in entries[-1][0]), kind.dtype)
    for index, x in entries:
        if isinstance(x, Marked | Var) or x != 0:
            result = s.b.apply(p.set_item, result, (ALL, *index), s.aligned(x, 0))
    return result


@rule(np.stack, np.concatenate)
def _stacked(s: Batches, op: Op, a: Given, axis: Any = 0) -> Any:
    if axis is None or (isinstance(a, Marked) and not a.type.item):
        return NotImplemented

    def lifted(x: Given) -> Any:
        is_nested = isinstance(x, list | tuple)
        if not is_nested and kind_of(x).item:
            return s.b.apply(np.stack, s.lift(x), axis=1)
        return s.b.apply(np.stack, [lifted(item) for item in x], axis=1) if is_nested else s.lift(x)

    items = a.var if isinstance(a, Marked) else [lifted(x) for x in a]
    return s.b.apply(np.stack if op.fn is np.array else op.fn, items, axis=_shifted(axis))


@rule(np.hstack, np.vstack, np.column_stack)
def _side_by_side(s: Batches, op: Op, a: Given) -> Any:
    if isinstance(a, Marked) or not all(kind_of(x).is_numeric for x in a):
        return NotImplemented
    rank = rank_of(op.results[0])

    def raised(x: Given) -> Any:
        new = [None] * (rank - rank_of(x))
        index = (..., *new) if op.fn is np.column_stack else (ALL, *new)
        return s.at(s.lift(x), index) if new else s.lift(x)

    axis = 1 if op.fn is np.vstack or rank == 1 else 2
    return s.b.apply(np.concatenate, [raised(x) for x in a], axis=axis)
