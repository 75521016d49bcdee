"""Choosing elements by index and by condition."""

from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.ir import primitives as p
from adcompiler.rules.shared.indices import (
    along,
    holds_floats,
    in_range,
    positions,
    sent_back,
    tiny,
)
from adcompiler.rules.shared.shortcuts import is_called_by_library, lacking
from adcompiler.table import METHODS, constant, linear, refuse, restate


def undo_take(g: Any, a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Any:
    if mode != "raise" or np.asarray(indices).dtype.kind not in "iu":
        indices = in_range(indices, np.size(a) if axis is None else a.shape[axis], mode)
    if axis is None:
        return sent_back(g, a, np.asarray(indices))
    return p.add_item(np.zeros_like(a), along(a, axis, np.asarray(indices)), g)


def undo_take_along(g: Any, arr: Any, indices: Any, axis: Any = -1) -> Any:
    return sent_back(g, arr, np.take_along_axis(positions(arr), indices, axis))


linear(
    np.take,
    {"a": undo_take},
    jointly=True,
    typed_as=lambda a, indices, axis=None, mode="raise": np.take(
        a, tiny(indices).astype(int), axis
    ),
)
linear(
    np.take_along_axis,
    {"arr": undo_take_along},
    jointly=True,
    typed_as=lambda arr, indices, axis=-1: tiny(arr, np.ndim(indices)),
)


@restate(np.compress)
def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return np.take(a, np.flatnonzero(condition), axis)


@restate(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return np.take(arr, np.flatnonzero(condition))


@restate(np.where)
def where_true(condition: Any, /, *branches: Any) -> Any:
    return NotImplemented if branches else np.nonzero(condition)


@restate(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("select takes as many choices as conditions, and at least one")
    result = default
    for condition, choice in zip(reversed(condlist), reversed(choicelist), strict=True):
        result = np.where(condition, choice, result)
    return result


@restate(np.choose)
def choose(a: Any, choices: Any, *, mode: Any = "raise") -> Any:
    if mode == "raise" and np.any(np.less(a, 0) | np.greater_equal(a, len(choices))):
        raise ValueError("invalid entry in choice array")
    chosen = in_range(a, len(choices), mode)
    return select([chosen == at for at in range(len(choices))], choices, choices[0])[()]


@restate(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = np.asanyarray(x)
    if np.isscalar(condlist) or (x.ndim and not isinstance(condlist[0], list | np.ndarray)):
        condlist = [condlist]
    masks = [np.asarray(condition, bool) for condition in condlist]
    if len(funclist) == len(masks) + 1:
        masks.append(np.asarray(~np.any(np.array(masks), axis=0)))
    y = np.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece) and is_device(y):  # CuPy's has no mask to wait for
            y[...] = np.where(mask, piece, y)
        elif not callable(piece):
            y[mask] = piece
        elif np.any(mask):
            y[mask] = piece(x[mask], *args, **kw)
    return y


@restate(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb") -> Any:
    if np.ndim(filt) != 1:
        return NotImplemented
    start = leading_zeros(filt) if "f" in trim.lower() else 0
    end = len(filt) - (leading_zeros(filt[::-1]) if "b" in trim.lower() else 0)
    if is_called_by_library():  # on the coefficients of a polynomial, which still count
        return lacking(filt[start:end], np.concatenate([filt[:start], filt[end:]]))
    return filt[start:end]


def leading_zeros(a: Any) -> int:
    return int(np.sum(np.cumsum(np.asarray(a) != 0) == 0))


refuse(np.trim_zeros, reason="only a vector is trimmed")

# It gives back what it is given, so only on ints and bools is it constant.
constant(np.ix_)


@restate(np.ix_)
def open_mesh(*args: Any) -> Any:
    if not any(holds_floats(a) for a in args):
        return NotImplemented
    lines = [np.asarray(a) for a in args]
    lines = [np.flatnonzero(a) if a.dtype == bool else a for a in lines]
    lines = [a if a.size else np.zeros(0, np.intp) for a in lines]
    return np.meshgrid(*lines, indexing="ij", sparse=True, copy=False)


METHODS.update(
    take=np.take,
    choose=lambda a, *choices, **options: np.choose(
        a, choices[0] if len(choices) == 1 else choices, **options
    ),
    compress=lambda a, condition, *args, **options: np.compress(condition, a, *args, **options),
)
