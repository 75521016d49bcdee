"""Symbolic lengths of results. They let the compiler drop sums that would undo no broadcast."""

import inspect
import operator
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.devices.transfers import to_device
from adcompiler.ir import lengths
from adcompiler.ir.lengths import Length
from adcompiler.ir.nodes import Operand, Var, definition, key_of, type_of
from adcompiler.ir.types import Dim, Dims, Form, broadcast, unknown
from adcompiler.table import Kind, Rule

# The results of each of these, taken together as an index, name no place twice.
_DISTINCT_PLACES = (
    np.tril_indices, np.triu_indices, np.tril_indices_from, np.triu_indices_from, np.diag_indices,
    np.diag_indices_from, np.nonzero, np.flatnonzero, np.argsort,
)  # fmt: skip
LETTERS = string.ascii_uppercase + string.ascii_lowercase  # as `einsum` numbers them


def explicit_subscripts(subscripts: str, ranks: tuple[int, ...]) -> tuple[list[str], str]:
    """One letter for every axis of each operand and of the result of an `einsum`."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(letter for letter in LETTERS if inputs.count(letter) == 1)
    terms = inputs.split(",")
    widths = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    spare = "".join(letter for letter in LETTERS if letter not in subscripts)[: max(widths)]
    terms = [t.replace("...", spare[len(spare) - n :]) for t, n in zip(terms, widths, strict=True)]
    return terms, output.replace("...", spare)


def index_parts(index: Operand) -> tuple[Operand, ...]:
    return index if isinstance(index, tuple) else (index,)


def is_basic(index: Operand) -> bool:
    """Whether it is made of ints, slices, None and Ellipsis, and so names no element twice."""
    return all(
        part is None or part is Ellipsis or isinstance(part, slice) or type_of(part).is_int
        for part in index_parts(index)
    )


def names_each_once(index: Operand) -> bool:
    """Whether it is certain that the index names no element twice."""
    arrays = [x for x in index_parts(index) if not is_basic((x,)) and type_of(x).dtype != bool]
    if not arrays:
        return True
    arrays = [op.args[0] if (op := definition(x)) and op.fn is to_device else x for x in arrays]
    maker = arrays[0].op if isinstance(arrays[0], Var) else None
    if not maker or maker.fn not in _DISTINCT_PLACES or any(type_of(x).rank != 1 for x in arrays):
        return False
    return set(arrays) == set(maker.results)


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


def gathered_dims(dims: Any, parts: tuple[Operand, ...]) -> Dims | None:
    """The lengths after an index of slices around one run of integer arrays; else None."""
    places = [at for at, part in enumerate(parts) if not isinstance(part, slice)]
    kinds = [type_of(parts[at]) for at in places]
    is_run = places == list(range(places[0], places[-1] + 1))
    if not is_run or not all(t.is_numeric and t.dtype.kind in "iu" for t in kinds):
        return None
    lengths.align(*(t.dims for t in kinds))
    kept = indexed_dims(dims, tuple(0 if at in places else x for at, x in enumerate(parts)))
    picked = broadcast(*(t.dims for t in kinds))
    return None if kept is None else (*kept[: places[0]], *picked, *kept[places[0] :])


def _sliced(dim: Dim, part: slice) -> Dim:
    start, stop, step = bounds = part.start, part.stop, part.step
    if not any(isinstance(bound, Var) for bound in bounds):
        if isinstance(dim, int):
            return len(range(dim)[part])
        if start is None and stop is None and step in (None, 1, -1):
            return dim
        if step is None and (start or 0) >= 0 and (stop is None or stop < 0):
            fewer = (start or 0) - (stop or 0)
            found = lengths.derived("max({} - {}, 0)", lambda n, k: max(n - k, 0), dim, fewer)
            return found or ("less", dim, fewer)
    known = (type_of(bound).length or bound for bound in bounds)
    found = lengths.derived("len(range({})[{}:{}:{}])", _count, dim, *known)
    return found or ("sliced", dim, key_of(part))


def _count(n: int, *bounds: int | None) -> int:
    return len(range(n)[slice(*bounds)])


def integer(fn: Any, args: tuple[Operand, ...]) -> Length | None:
    """The int that an operation gives, as far as it follows from the region's inputs."""
    first = type_of(args[0]) if args else None
    if fn in _ARITHMETIC:
        return lengths.derived(_ARITHMETIC[fn], fn, *(type_of(arg).length or arg for arg in args))
    if first and isinstance(first.dims, tuple) and first.dims:
        is_entry = fn is operator.getitem and first.form is Form.SHAPE
        axis = args[1] if is_entry else 0 if fn is len and first.is_array else None
        if type(axis) is int and -len(first.dims) <= axis < len(first.dims):
            dim = first.dims[axis]
            return dim if isinstance(dim, Length) else None
    return None


_ARITHMETIC = {
    operator.add: "({} + {})",
    operator.sub: "({} - {})",
    operator.mul: "({} * {})",
    operator.floordiv: "({} // {})",
}


def dims_of_shape(shape: Operand) -> Dims:
    """The lengths that an operand asks for, when it is given as a shape."""
    if isinstance(shape, tuple | list):
        return tuple(map(_length, shape))
    return type_of(shape).dims if type_of(shape).form is Form.SHAPE else (_length(shape),)


def _length(n: Operand) -> Dim:
    if not isinstance(n, Var):
        return int(n) if isinstance(n, int | np.integer) and n >= 0 else None
    if n.type.length:
        return n.type.length
    if n.op and n.op.fn in (len, operator.getitem):
        source, axis = (*n.op.args, 0)[:2]
        measured = type_of(source)
        is_length = measured.is_array if n.op.fn is len else measured.form is Form.SHAPE
        if is_length and isinstance(measured.dims, tuple) and isinstance(axis, int):
            return measured.dims[axis]
    return n if n.type.is_int else None


def _reduced(dims: tuple[Dim, ...], axis: int | tuple[int, ...] | None, keepdims: bool) -> Dims:
    given = range(len(dims)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = [a % len(dims) for a in given]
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


def _diagonal(v: Operand, k: Operand = 0) -> Dims | None:
    return (*type_of(v).dims,) * 2 if type_of(v).rank == 1 and k == 0 else None


def _identity(n: Operand) -> Dims:
    return (_length(n),) * 2


def _solved(a: Operand, b: Operand) -> Dims | None:
    return type_of(b).dims if type_of(a).rank == 2 else None


def _accumulated(a: Operand, axis: Operand = None) -> Dims | None:
    return type_of(a).dims if axis is not None or type_of(a).rank == 1 else None


def _fourier(a: Operand) -> Dims:
    return type_of(a).dims


def _stacked(items: Operand, *rest: Any, **options: Any) -> Dims | None:
    """Of `np.array` or `np.stack`, given items that are all known to have one shape."""
    if not isinstance(items, list | tuple) or not items or "axis" in options or "ndmin" in options:
        return None
    inner = {_stacked(x) if isinstance(x, list | tuple) else type_of(x).dims for x in items}
    found = inner.pop() if len(inner) == 1 and not any(type_of(x).item for x in items) else None
    return (
        (len(items), *found)
        if isinstance(found, tuple) and not any(type(x) is int for x in rest)
        else None
    )


def _swapped(a: Operand, axis1: int, axis2: int) -> Dims | None:
    if type_of(a).rank is None:
        return None
    dims = list(type_of(a).dims)
    dims[axis1], dims[axis2] = dims[axis2], dims[axis1]
    return tuple(dims)


def _allocated(shape: Operand, *rest: Any, **options: Any) -> Dims:
    return dims_of_shape(shape)


def _shaped(x: Operand, shape: Operand) -> Dims:
    return dims_of_shape(shape)


_SPECIAL: dict[Any, Callable[..., Dims | None]] = {
    **dict.fromkeys((operator.matmul, np.matmul, np.dot), _matrix_product),
    **dict.fromkeys((np.zeros, np.ones, np.empty, np.full), _allocated),
    **dict.fromkeys((support.unbroadcast, support.spread, np.broadcast_to), _shaped),
    **dict.fromkeys((np.eye, np.identity), _identity),
    **dict.fromkeys((np.cumsum, np.cumprod), _accumulated),
    **dict.fromkeys((np.fft.fft, np.fft.ifft, np.fft.fft2, np.fft.ifft2), _fourier),
    np.linalg.solve: _solved,
    np.outer: _outer,
    np.diag: _diagonal,
    np.swapaxes: _swapped,
    np.array: _stacked,
    np.stack: _stacked,
    np.transpose: _transposed,
}


def _special_dims(fn: Any, args: Any, kwargs: dict[str, Operand]) -> Dims | None:
    try:
        inspect.signature(_SPECIAL[fn]).bind(*args, **kwargs)
    except (KeyError, TypeError):  # nothing is known of this form of call
        return None
    return _SPECIAL[fn](*args, **kwargs)


def result_dims(rule: Rule, args: Any, kwargs: dict[str, Operand], rank: int | None) -> Dims:
    """What is known of the lengths of a result whose rank was found from samples."""
    found: Dims | None = None
    first = type_of(args[0]) if args else None
    numeric = all(type_of(arg).is_numeric for arg in args)
    is_ufunc = isinstance(rule.target, np.ufunc) and not rule.target.signature
    if (special := _special_dims(rule.target, args, kwargs)) is not None:
        found = special
    elif rule.target in _SPECIAL and rule.shape != "same":
        found = None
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
