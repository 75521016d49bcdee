"""Arrays of objects. They are containers, and arithmetic on them is that of their items."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler.python.protocols import NUMBERS, UFUNCS
from adcompiler.runtime.levels import Level
from adcompiler.runtime.reach import is_active
from adcompiler.trees.subclasses import plain_view
from adcompiler.twin.array_likes import is_boxed, is_unusual

# These only move the items about.
MOVERS = frozenset(
    {
        "append", "array", "array_split", "asanyarray", "asarray", "ascontiguousarray",
        "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to",
        "column_stack", "compress", "concatenate", "copy", "copyto", "delete", "diag", "diagonal",
        "dstack", "expand_dims", "fill", "flatten", "flip", "fliplr", "flipud", "full",
        "full_like", "hsplit", "hstack", "insert", "item", "moveaxis", "put", "ravel", "repeat",
        "reshape", "resize", "roll", "split", "squeeze", "stack", "swapaxes", "take", "tile",
        "tolist", "transpose", "view", "vsplit", "vstack", "where", "ndenumerate", "__copy__",
        "__getitem__", "__setitem__", "__iter__", "__len__",
    }
)  # fmt: skip
WRITERS = frozenset(
    {"sort", "partition", "fill_diagonal", "place", "putmask", "put_along_axis", "shuffle"}
)
_ON_ITEMS: dict[Any, Any] = {ufunc: op for op, ufunc in UFUNCS.items() if ufunc is not np.matmul}
_ON_ITEMS |= {np.square: lambda x: x * x, np.maximum: max, np.minimum: min}


def boxed(level: Level, value: Any) -> Any:
    """The value with objects for the elements of its active arrays, which NumPy would make anew."""
    if type(value) in (list, tuple):
        return type(value)([boxed(level, item) for item in value])
    if not isinstance(value, ndarray) or not is_active(value):
        return value
    items = level.call(level.call(np.ravel, plain_view(value)).tolist)
    return _filled(items, value.shape)


def _filled(items: list[Any], shape: tuple[int, ...]) -> ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _operand(level: Level, value: Any) -> ndarray:
    return np.array(boxed(level, value), object)


def _unless_scalar(items: list[Any], shape: tuple[int, ...]) -> Any:
    return _filled(items, shape) if shape else items[0]


def elementwise(level: Level, ufunc: np.ufunc, operands: Any) -> Any:
    """Without an operator, NumPy calls each item's method of the ufunc's name."""
    if ufunc is np.matmul:
        return _product(level, *operands)
    op = _ON_ITEMS.get(ufunc) or (lambda x, *rest: getattr(x, ufunc.__name__)(*rest))
    rows = np.broadcast(*(_operand(level, x) for x in operands))
    items = [level.call(op, *row) for row in zip(*rows.iters, strict=True)]
    return _unless_scalar(items, rows.shape)


def folded(level: Level, op: Any, array: Any, axis: Any = None, keepdims: bool = False) -> Any:
    array = _operand(level, array)
    axes = np.lib.array_utils.normalize_axis_tuple(
        range(array.ndim) if axis is None else axis, array.ndim
    )
    shape = [1 if at in axes else length for at, length in enumerate(array.shape)]
    rows = np.moveaxis(array, axes, range(-len(axes), 0)).reshape(int(np.prod(shape)), -1)
    items = [functools.reduce(functools.partial(level.call, op), row) for row in rows]
    kept = [length for at, length in enumerate(shape) if keepdims or at not in axes]
    return _unless_scalar(items, tuple(kept))


def _mean(level: Level, a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    total = folded(level, operator.add, a, axis, keepdims)
    count = a.size // (total.size if isinstance(total, ndarray) and axis is not None else 1)
    return level.call(operator.truediv, total, count)


def _product(level: Level, a: Any, b: Any) -> Any:
    a, b = _operand(level, a), _operand(level, b)
    if max(a.ndim, b.ndim) > 2 or 0 in (a.ndim, b.ndim):
        return NotImplemented
    if a.shape[-1] != len(b):
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned")
    terms = elementwise(level, np.multiply, (a[..., None] if b.ndim == 2 else a, b))
    return folded(level, operator.add, terms, -b.ndim)


def as_numbers(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    """Call `f` on arrays of floats, if the objects are all numbers. Else give NotImplemented."""
    if any(map(is_unusual, kwargs.values())):
        return NotImplemented
    plain = []
    for x in args:
        if is_boxed(x) and NUMBERS.issuperset(map(type, x.flat)):
            x = level.call(np.array, x.tolist())
        if is_unusual(x):
            return NotImplemented
        plain.append(x)
    return boxed(level, level.call(f, *plain, **kwargs))


def _folding(op: Any) -> Any:
    return lambda level, a, axis=None, *, keepdims=False: folded(level, op, a, axis, keepdims)


# By the name of the function or the method. Each takes a level, and then the call's arguments.
COMPUTING: dict[str, Any] = {
    "sum": _folding(operator.add), "prod": _folding(operator.mul), "max": _folding(max),
    "min": _folding(min), "amax": _folding(max), "amin": _folding(min), "dot": _product,
    "mean": lambda level, a, axis=None, *, keepdims=False: _mean(level, a, axis, keepdims),
}  # fmt: skip
