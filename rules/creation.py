"""Making arrays: from nothing, from numbers and lists, and from other arrays."""

from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.support import unbroadcast
from adcompiler.table import METHODS, constant, linear, restate

constant(np.zeros, np.ones, np.empty, np.eye, np.identity, np.tri)
constant(np.zeros_like, np.ones_like, np.empty_like, shape="same")

linear(
    np.full,
    {"fill_value": lambda g, shape, fill_value, dtype=None: unbroadcast(g, np.shape(fill_value))},
    jointly=True,
)


@restate(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return np.full(np.shape(a), fill_value, np.result_type(a) if dtype is None else dtype)


def unpacked(g: Any, object: Any, dtype: Any = None) -> Any:
    """The parts of `g`, nested as the items of the object were."""
    if isinstance(object, list | tuple):
        return [unpacked(g[at], object[at]) for at in range(len(object))]
    return g


linear(np.array, {"object": unpacked}, jointly=True, sequence=True, shape="same")
linear(np.ndarray.copy, {"a": lambda g, a, order="C": g}, jointly=True, shape="same")
linear(np.asarray, {"a": lambda g, a, dtype=None: g}, jointly=True, shape="same")


@restate(np.asarray)
def as_array(a: Any, dtype: Any = None) -> Any:
    if not isinstance(a, np.ndarray):
        return np.array(a) if dtype is None else np.array(a, dtype)
    return a if dtype is None or a.dtype == dtype else a.astype(dtype)


@restate(np.copy)
def copy(a: Any) -> Any:
    return np.array(a)


@restate(np.ndarray.astype)
def astype(a: Any, dtype: Any, *, copy: bool = True) -> Any:
    return a if not copy and a.dtype == dtype else p.cast(a, dtype)


def copy_method(a: Any, order: str = "C") -> Any:
    if not isinstance(a, np.ndarray):
        return a
    return np.ndarray.copy(a) if order == "C" else np.ndarray.copy(a, order)


METHODS.update(copy=copy_method, astype=astype)
