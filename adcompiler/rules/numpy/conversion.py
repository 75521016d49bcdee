"""Turning numbers, lists and arrays into arrays and scalars of some dtype and layout."""

from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.table import METHODS, constant, elementwise, linear, restate, type_query

_ITEMS = (np.generic, float, int, complex, list, tuple, range)


def unpacked(g: Any, items: Any) -> Any:
    """The parts of `g`, nested as the items were."""
    if isinstance(items, list | tuple):
        return [unpacked(g[at], item) for at, item in enumerate(items)]
    return g


def undo_array(
    g: Any,
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Any:
    if ndmin and g.ndim > np.ndim(object):
        g = g[(0,) * (g.ndim - np.ndim(object))]
    return unpacked(g, object)


def in_any_order(*args: Any, order: Any = None, **options: Any) -> Any:
    """The argument may be in the order that is asked for, even if a sample of it is not."""
    return np.array(*args, **options)


linear(
    np.array,
    {"object": undo_array},
    jointly=True,
    sequence=True,
    shape="same",
    typed_as=in_any_order,
)
linear(np.ndarray.copy, {"a": lambda g, a, order="C": g}, jointly=True, shape="same")
linear(np.asarray, {"a": lambda g, a, dtype=None: g}, jointly=True, shape="same")


def is_array_like(a: Any) -> bool:
    """Whether it stands for an array, as a wrapper does."""
    return type(a) is not np.ndarray and not isinstance(a, _ITEMS) and hasattr(a, "__array__")


type_query(is_array_like)


@restate(np.array)
def array_from_like(object: Any, *args: Any, **options: Any) -> Any:
    if not is_array_like(object) or options.get("subok"):
        return NotImplemented
    return np.array(object.__array__(), *args, **options)


@restate(np.asarray)
def as_array(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Any:
    if device not in (None, "cpu"):
        raise ValueError('the only device is "cpu"')
    if is_array_like(a):
        a = a.__array__()
    if order is not None or copy is not None:
        return np.array(a, dtype, copy=copy, order=order)
    if isinstance(a, _ITEMS):
        return np.array(a) if dtype is None else np.array(a, dtype)
    if type(a) is not np.ndarray:  # a buffer, whose memory the result would share
        return np.array(a, dtype, copy=None)
    return a if dtype is None or a.dtype == dtype else a.astype(dtype)


@restate(np.asanyarray)
def as_any_array(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Any:
    return np.asarray(a, dtype, order, device=device, copy=copy)


@restate(np.ascontiguousarray)
def as_contiguous(a: Any, dtype: Any = None) -> Any:
    return np.asarray(np.atleast_1d(np.asarray(a)), dtype, "C")


@restate(np.asfortranarray)
def as_fortran(a: Any, dtype: Any = None) -> Any:
    return np.asarray(np.atleast_1d(np.asarray(a)), dtype, "F")


@restate(np.asarray_chkfinite)
def as_finite_array(a: Any, dtype: Any = None, order: Any = None) -> Any:
    a = np.asarray(a, dtype, order)
    if not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


@restate(np.require)
def require(a: Any, dtype: Any = None, requirements: Any = None) -> Any:
    # The short name of each flag is the first letter of its long names.
    flags = [flag[0].upper() for flag in requirements or ()]
    a = np.asarray(a, dtype, "F" if "F" in flags else "C" if "C" in flags else None)
    for flag in flags:
        name = {"A": "aligned", "O": "owndata", "W": "writeable"}.get(flag)
        if name and not getattr(a.flags, name, True):  # a device array has only some flags
            return np.array(a)
    return a


@restate(np.copy)
def copy(a: Any, order: Any = "K", subok: bool = False) -> Any:
    return np.array(a) if order == "K" and not subok else np.array(a, order=order, subok=subok)


def copy_method(a: Any, order: Any = "C") -> Any:
    if not isinstance(a, np.ndarray):
        return a
    return np.ndarray.copy(a) if order == "C" else np.ndarray.copy(a, order)


@restate(np.ndarray.astype)
def astype(
    a: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    dtype = float if dtype is None else dtype
    if not np.can_cast(a.dtype, dtype, casting):
        raise TypeError(f"cannot cast from {a.dtype} to {dtype} according to the rule {casting!r}")
    if order != "K" and isinstance(a, np.ndarray):
        return np.array(a, dtype, order=order, copy=True if copy else None)
    return a if not copy and a.dtype == dtype else p.cast(a, dtype)


@restate(np.astype)
def astype_function(x: Any, dtype: Any, /, *, copy: bool = True) -> Any:
    return astype(x, dtype, copy=copy)


_SCALAR_TYPES = dict.fromkeys(np.sctypeDict.values())
elementwise(tuple(kind for kind in _SCALAR_TYPES if np.dtype(kind).kind in "fc"), lambda g: g)
constant(*(kind for kind in _SCALAR_TYPES if np.dtype(kind).kind in "biu"), shape="same")

METHODS.update(copy=copy_method, astype=astype)
