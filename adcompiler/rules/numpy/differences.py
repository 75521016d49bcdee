"""Differences and integrals of sampled values."""

from typing import Any

import numpy as np

from adcompiler.rules.shared.axes import along, as_line, flat
from adcompiler.table import general, restate

LATER, EARLIER = slice(1, None), slice(-1)


def as_edge(values: Any, a: Any, axis: int) -> Any:
    """What is put before or after `a`. A number is stretched across the other axes."""
    if np.ndim(values) > 0:
        return np.asarray(values)
    return np.full(tuple(1 if at == axis % a.ndim else a.shape[at] for at in range(a.ndim)), values)


@restate(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n < 0:
        raise ValueError("order must be non-negative")
    a = np.asarray(a)
    axis = 0 if a.ndim == 1 and axis == -1 else axis
    if n > 0 and prepend is not None:
        a = np.concatenate([as_edge(prepend, a, axis), a], axis)
    if n > 0 and append is not None:
        a = np.concatenate([a, as_edge(append, a, axis)], axis)
    if n == 1:
        return change(a, axis)
    for _ in range(n):
        a = change(a, axis)
    return a


def change(a: Any, axis: int) -> Any:
    later, earlier = a[along(axis, LATER)], a[along(axis, EARLIER)]
    return later != earlier if a.dtype == bool else later - earlier


@restate(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    values = flat(np.asarray(ary))
    steps = values[1:] - values[:-1]
    if to_begin is not None:
        steps = np.concatenate([flat(np.asarray(to_begin, steps.dtype)), steps])
    if to_end is not None:
        steps = np.concatenate([steps, flat(np.asarray(to_end, steps.dtype))])
    return steps


@restate(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.asarray(y)
    axis = 0 if y.ndim == 1 and axis == -1 else axis
    if x is not None:
        dx = as_line(np.diff(x), axis, y.ndim) if np.ndim(x) == 1 else np.diff(x, axis=axis)
    return np.sum(dx * (y[along(axis, LATER)] + y[along(axis, EARLIER)]) / 2.0, axis)


@restate(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = np.asarray(f)
    f = f if np.issubdtype(f.dtype, np.inexact) else f.astype(float)
    axes = range(f.ndim) if axis is None else axis if isinstance(axis, (tuple, list)) else (axis,)
    spacings = varargs if len(varargs) > 0 else (1.0,)
    if len(spacings) == 1 and np.ndim(spacings[0]) == 0:
        spacings = spacings * len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    found = [slopes(f, spacings[at], axes[at], edge_order) for at in range(len(axes))]
    return found[0] if len(axes) == 1 else tuple(found)


def slopes(f: Any, spacing: Any, axis: int, edge_order: int) -> Any:
    """The slope at each point of the parabola through it and its neighbours."""
    if f.shape[axis] <= edge_order:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    head, tail = along(axis, slice(1)), along(axis, slice(-1, None))
    later, earlier = along(axis, LATER), along(axis, EARLIER)
    if np.ndim(spacing) == 0:
        chords, left, right = change(f, axis) / spacing, 0.5, 0.5
        inner = (f[along(axis, slice(2, None))] - f[along(axis, slice(-2))]) / (2.0 * spacing)
    else:
        if len(spacing) != f.shape[axis]:
            raise ValueError("distances must match the length of the corresponding dimension")
        widths = as_line(np.diff(np.asarray(spacing, float)), axis, f.ndim)
        chords, shares = change(f, axis) / widths, widths[:-1] / (widths[:-1] + widths[1:])
        inner = (1 - shares) * chords[earlier] + shares * chords[later]
        left, right = shares[:1], 1 - shares[-1:]
    first, last = chords[head], chords[tail]
    if edge_order == 2:
        first = first + left * (first - chords[later][head])
        last = last + right * (last - chords[earlier][tail])
    return np.asarray(np.concatenate([first, inner, last], axis), f.dtype)


# Unwrapping adds whole periods, and how many is a step function of the arguments.
def unwrap_vjp(
    g: Any, y: Any, p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi
) -> Any:
    return g


def turns(y: Any, p: Any, discont: Any = None, axis: int = -1, *, period: Any) -> Any:
    return np.rint((y - p) / period)


general(
    np.unwrap,
    {
        "p": (unwrap_vjp, unwrap_vjp),
        "period": (
            lambda g, *args, **options: np.sum(g * turns(*args, **options)),
            lambda t, *args, **options: t * turns(*args, **options),
        ),
    },
    shape="same",
)
