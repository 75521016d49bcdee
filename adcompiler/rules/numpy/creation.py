"""Making arrays from shapes, ranges and functions."""

from typing import Any

import numpy as np

from adcompiler.rules.shared.indices import tiny_shape
from adcompiler.support import unbroadcast
from adcompiler.table import constant, general, linear, restate


def allocated(shape: Any, *args: Any, **options: Any) -> Any:
    return np.zeros(tiny_shape(shape), *args, **options)


constant(np.zeros, np.ones, np.empty, typed_as=allocated)
constant(np.eye, np.identity, np.tri)
constant(np.zeros_like, np.ones_like, np.empty_like, shape="same")


def undo_full(g: Any, shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    return unbroadcast(g, np.shape(fill_value))


def filled(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    return allocated(shape, np.asarray(fill_value, dtype).dtype)


linear(np.full, {"fill_value": undo_full}, jointly=True, typed_as=filled)


@restate(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
) -> Any:
    a = np.asanyarray(a)
    if order == "K" and shape is None and a.ndim < 2:
        return np.full(a.shape, fill_value, a.dtype if dtype is None else dtype)
    result = np.empty_like(a, dtype, order, shape=shape)  # which follows the layout of `a`
    result[...] = fill_value
    return result


# With one argument, `start` is the stop. The length only steps with the arguments.
def _range_rule(vjp: Any, jvp: Any) -> tuple[Any, Any]:
    return (
        lambda g, y, start=0, stop=None, step=1, dtype=None: vjp(g, y, stop),
        lambda t, y, start=0, stop=None, step=1, dtype=None: jvp(t, y, stop),
    )


general(
    np.arange,
    {
        "start": _range_rule(
            lambda g, y, stop: 0.0 if stop is None else np.sum(g),
            lambda t, y, stop: np.full(y.shape, 0.0 if stop is None else t),
        ),
        "step": _range_rule(
            lambda g, y, stop: np.sum(g * np.arange(len(y))),
            lambda t, y, stop: t * np.arange(len(y)),
        ),
    },
    steps=frozenset({"stop"}),
)


def weighed(g: Any, end: Any, first: float, num: Any, endpoint: bool, axis: int) -> Any:
    """The cotangent of one end of an even spacing, whose weight starts at `first`."""
    weights = np.linspace(first, 1 - first, num, endpoint)
    return unbroadcast((g if g.ndim == 1 else np.moveaxis(g, axis, -1)) @ weights, np.shape(end))


def _linspace_transpose(first: float) -> Any:
    return lambda g, start, stop, num=50, endpoint=True, retstep=False, dtype=None, axis=0: weighed(
        g, start if first else stop, first, num, endpoint, axis
    )


linear(
    np.linspace, {"start": _linspace_transpose(1.0), "stop": _linspace_transpose(0.0)}, jointly=True
)


@restate(np.linspace)
def linspace_with_step(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if not retstep:
        return NotImplemented
    gaps = num - 1 if endpoint else num
    step = np.subtract(stop, start) / gaps if gaps > 0 else np.nan
    return np.linspace(start, stop, num, endpoint, dtype=dtype, axis=axis), step


@restate(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if np.ndim(base):
        start, stop, base = np.broadcast_arrays(start, stop, base)
        base = np.expand_dims(base, axis)
    return np.asarray(np.power(base, np.linspace(start, stop, num, endpoint, axis=axis)), dtype)


def _geomspace_rule(first: float) -> tuple[Any, Any]:
    """The logarithms are evenly spaced."""
    return (
        lambda g, y, start, stop, num=50, endpoint=True, dtype=None, axis=0: (
            weighed(g * y, start if first else stop, first, num, endpoint, axis)
            / (start if first else stop)
        ),
        lambda t, y, start, stop, num=50, endpoint=True, dtype=None, axis=0: (
            y * np.linspace(t / start, 0 * stop, num, endpoint, axis=axis)
            if first
            else y * np.linspace(0 * start, t / stop, num, endpoint, axis=axis)
        ),
    )


general(np.geomspace, {"start": _geomspace_rule(1.0), "stop": _geomspace_rule(0.0)})


@restate(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    rank = len(xi)
    axes = (1, 0, *range(2, rank)) if indexing == "xy" and rank > 1 else tuple(range(rank))
    lines = [np.asarray(x) if np.ndim(x) == 1 else np.reshape(x, -1) for x in xi]
    grids = [
        line[tuple(slice(None) if at == axis else None for at in range(rank))]
        for line, axis in zip(lines, axes, strict=True)
    ]
    if not sparse:
        shape = tuple(len(lines[axis]) for axis in axes)
        grids = [np.broadcast_to(grid, shape) for grid in grids]
    return tuple(grid.copy() if copy else grid for grid in grids)


@restate(np.fromiter)
def from_iterable(iter: Any, dtype: Any, count: int = -1) -> Any:
    if np.dtype(dtype).shape:
        return NotImplemented
    if count < 0:
        return np.array(list(iter), dtype)
    items = [item for _, item in zip(range(count), iter, strict=False)]
    if len(items) < count:
        raise ValueError("iterator too short")
    return np.array(items, dtype)


@restate(np.fromfunction)
def from_function(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    grids = np.indices(shape, dtype)
    return function(*[grids[axis] for axis in range(len(shape))], **kwargs)


@restate(np.vander)
def vandermonde(x: Any, N: Any = None, increasing: bool = False) -> Any:
    if np.ndim(x) != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    powers = np.arange(len(x) if N is None else N)
    return np.asarray(x)[:, None] ** (powers if increasing else powers[::-1])


@restate(np.kaiser)
def kaiser(M: Any, beta: Any) -> Any:
    if M == 1:
        return np.ones(1)
    middle = (M - 1) / 2
    peak = np.i0(beta * np.ones(1))  # an array, so that it lives where the window does
    return np.i0(beta * np.sqrt(1 - ((np.arange(M) - middle) / middle) ** 2)) / peak
