"""Rearranging the elements of arrays."""

from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.support import unbroadcast
from adcompiler.table import ATTRIBUTES, METHODS, linear

linear(
    np.reshape,
    {
        "a": lambda g, a, shape, order="C": (
            np.reshape(g, np.shape(a)) if order == "C" else np.reshape(g, np.shape(a), order=order)
        )
    },
    jointly=True,
)


def reshape_method(a: Any, *shape: Any, order: str = "C") -> Any:
    new = shape[0] if len(shape) == 1 else shape
    return np.reshape(a, new) if order == "C" else np.reshape(a, new, order=order)


def untranspose(g: Any, a: Any, axes: Any = None) -> Any:
    if axes is None:
        return np.transpose(g)
    order = [axis % len(axes) for axis in axes]
    return np.transpose(g, tuple(order.index(at) for at in range(len(axes))))


linear(np.transpose, {"a": untranspose}, jointly=True)


def transpose_method(a: Any, *axes: Any) -> Any:
    if len(axes) == 0:
        return np.transpose(a)
    return np.transpose(a, axes[0] if len(axes) == 1 and not np.isscalar(axes[0]) else axes)


linear(np.swapaxes, {"a": lambda g, a, axis1, axis2: np.swapaxes(g, axis1, axis2)}, jointly=True)
linear(np.expand_dims, {"a": lambda g, a, axis: np.reshape(g, np.shape(a))}, jointly=True)
linear(
    np.broadcast_to,
    {"array": lambda g, array, shape: unbroadcast(g, np.shape(array))},
    jointly=True,
    typed_as=lambda array, shape: np.broadcast_to(
        np.ravel(array)[0:1].reshape(()), (1,) * np.size(shape)
    ),
)


def undo_diag(g: Any, v: Any, k: Any = 0) -> Any:
    if v.ndim == 1:
        return np.diag(g, k)
    steps = np.arange(len(g))
    return p.add_item(np.zeros_like(v), (steps + max(-k, 0), steps + max(k, 0)), g)


linear(np.diag, {"v": undo_diag}, jointly=True)


def split_like(g: Any, arrays: Any, axis: int = 0) -> Any:
    before = (slice(None),) * (axis % g.ndim)
    parts, start = [], 0
    for at in range(len(arrays)):
        stop = start + np.shape(arrays[at])[axis]
        parts.append(g[(*before, slice(start, stop))])
        start = stop
    return parts


def unstack(g: Any, arrays: Any, axis: int = 0) -> Any:
    before = (slice(None),) * (axis % g.ndim)
    return [g[(*before, at)] for at in range(len(arrays))]


linear(np.concatenate, {"arrays": split_like}, jointly=True, sequence=True)
linear(np.stack, {"arrays": unstack}, jointly=True, sequence=True)

METHODS.update(reshape=reshape_method, transpose=transpose_method, swapaxes=np.swapaxes)
ATTRIBUTES.update(shape=np.shape, ndim=np.ndim, size=np.size, T=np.transpose)
