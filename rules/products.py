"""Products of vectors and matrices."""

import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.support import unbroadcast
from adcompiler.table import METHODS, linear, restate


def flipped(a: Any) -> Any:
    return a.T if a.ndim == 2 else np.swapaxes(a, -1, -2)


def matmul_left(g: Any, a: Any, b: Any, /) -> Any:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else np.outer(g, b) if a.ndim == 2 else g[..., None] * b
    if a.ndim == 1:
        return b @ g if b.ndim == 2 else unbroadcast((b @ g[..., None])[..., 0], np.shape(a))
    return g @ b.T if b.ndim == 2 else unbroadcast(g @ flipped(b), np.shape(a))


def matmul_right(g: Any, a: Any, b: Any, /) -> Any:
    if a.ndim == 1:
        return (
            g * a
            if b.ndim == 1
            else np.outer(a, g)
            if b.ndim == 2
            else a[:, None] * g[..., None, :]
        )
    if b.ndim == 1:
        return g @ a if a.ndim == 2 else unbroadcast((g[..., None, :] @ a)[..., 0, :], np.shape(b))
    return a.T @ g if a.ndim == 2 else unbroadcast(flipped(a) @ g, np.shape(b))


linear(
    (operator.matmul, np.matmul, np.dot, support.contract), {"a": matmul_left, "b": matmul_right}
)


@restate(np.dot)
def dot(a: Any, b: Any) -> Any:
    """Only for vectors and matrices is it the matrix product."""
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    if np.ndim(b) <= 2:
        return NotImplemented
    columns = np.reshape(np.moveaxis(b, -2, 0), (np.shape(b)[-2], -1))
    return np.reshape(a @ columns, (*np.shape(a)[:-1], *np.shape(b)[:-2], np.shape(b)[-1]))


def flat(a: Any) -> Any:
    return a if np.ndim(a) == 1 else np.reshape(a, -1)


def shaped_like(g: Any, a: Any) -> Any:
    return g if np.ndim(a) == 1 else np.reshape(g, np.shape(a))


linear(
    np.outer,
    {
        "a": lambda g, a, b: shaped_like(g @ flat(b), a),
        "b": lambda g, a, b: shaped_like(flat(a) @ g, b),
    },
)


def conjugated(x: Any) -> Any:
    return np.conjugate(x) if np.iscomplexobj(x) else x


linear(
    np.vdot,
    {
        "a": lambda g, a, b: np.reshape(conjugated(g) * b, np.shape(a)),
        "b": lambda g, a, b: np.reshape(g * a, np.shape(b)),
    },
    holomorphic=False,
)

METHODS.update(dot=np.dot)
