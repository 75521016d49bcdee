"""The kernels behind `map_coordinates`, `affine_transform`, `shift`, `rotate` and `zoom`."""

from typing import Any

import numpy as np

from adcompiler.api.controls import stop_gradient
from adcompiler.ir import primitives as p
from adcompiler.rules.scipy.ndimage import kernels
from adcompiler.rules.shared.axes import as_line, tensor_sum
from adcompiler.rules.shared.scipy_private import restate_in
from adcompiler.table import constant, linear

NEAREST, WRAP, REFLECT, MIRROR, CONSTANT, GRID_WRAP, GRID_CONSTANT = range(7)  # SciPy's codes
SHORT = 64  # samples, up to which one end of a line feels the other


def prefiltered(x: Any, order: int, axis: int, mode: int, transposed: bool) -> Any:
    """The coefficients of the spline through `x`, or the transpose of that map."""
    result, n = np.zeros(x.shape), x.shape[axis]
    if not transposed:
        kernels.spline_filter1d(np.array(x, float), order, axis, result, mode)
        return result
    if n <= SHORT:
        matrix = prefiltered(np.eye(n), order, 0, mode, False)
        return np.moveaxis(np.tensordot(matrix, x, (0, axis)), 0, axis)
    # The map is symmetric, but that a mirror counts the samples at the ends half as often.
    weights = np.ones(n)
    weights[[0, -1]] = 1.0 if mode in (NEAREST, REFLECT, GRID_WRAP) else 0.5
    weights = as_line(weights, axis, x.ndim)
    return weights * prefiltered(x / weights, order, axis, mode, False)


def _undo_prefilter(g: Any, x: Any, order: int, axis: int, mode: int, transposed: bool) -> Any:
    return prefiltered(g, order, axis, mode, not transposed)


linear(prefiltered, {"x": _undo_prefilter}, jointly=True, shape="same", static={"transposed"})


@restate_in(kernels, "spline_filter1d")
def spline_filter1d(x: Any, order: int, axis: int, out: Any, mode: int, /) -> None:
    out[...] = prefiltered(x, order, axis, mode, False)


def _folded(at: Any, n: int, mode: int) -> Any:
    """The coefficient that stands at each place of the endless line."""
    if mode in (NEAREST, GRID_CONSTANT) or n == 1:
        return np.clip(at, 0, n - 1)
    if mode == GRID_WRAP:
        return at % n
    period = 2 * n if mode == REFLECT else 2 * n - 2
    return np.minimum(at % period, period - (mode == REFLECT) - at % period)


constant(_folded)


def _weights(t: Any, order: int) -> Any:
    """The B-splines on whole knots that are not zero at these fractions of a piece."""
    values = [np.ones_like(t)]
    for degree in range(1, order + 1):
        shares = [value / degree for value in values]
        rising = [0.0] + [(t + (degree - 1 - at)) * share for at, share in enumerate(shares)]
        falling = [(at + 1 - t) * share for at, share in enumerate(shares)] + [0.0]
        values = [a + b for a, b in zip(rising, falling, strict=True)]
    return np.stack(values, axis=1)


def _sampled(c: Any, points: Any, order: int, mode: int, cval: Any) -> Any:
    """The spline at points, which come as one vector for each axis."""
    order, mode = p.static(order), p.static(mode)
    if mode == GRID_CONSTANT:
        c, points = np.pad(c, 1, constant_values=cval), [x + 1 for x in points]
    places, weights = [], []
    for n, x in zip(c.shape, points, strict=True):
        if mode == WRAP:
            x = np.where((x < 0) | (x > n - 1), x % max(n - 1, 1), x)
        x = x if order % 2 else x + 0.5
        piece = np.floor(x)
        places.append(
            _folded(piece.astype(int)[:, None] + np.arange(order + 1) - order // 2, n, mode)
        )
        weights.append(_weights(x - piece, order))
    return tensor_sum(c, places, weights)


def _resample(
    kernel: Any,
    c: Any,
    how: Any,
    points: Any,
    out: Any,
    order: int,
    mode: int,
    cval: Any,
    *rest: Any,
) -> None:
    """`how` is what the kernel takes in place of the points."""
    if out.dtype.kind != "f":  # whole numbers are steps
        kernel(*stop_gradient((c, *how)), out, order, mode, stop_gradient(cval), *rest)
        return
    values = _sampled(c, [x.ravel() + rest[0] for x in points], order, mode, cval)
    if mode == CONSTANT:  # at the very edge, rounding decides what lies inside
        inside = np.zeros(out.shape)
        kernel(np.ones(c.shape), *stop_gradient(how), inside, 0, mode, 0.0, *rest)
        values = np.where(inside.ravel() > 0, values, cval)
    out[...] = values.reshape(out.shape)


@restate_in(kernels, "geometric_transform")
def geometric_transform(
    c: Any, mapping: Any, points: Any, matrix: Any, offset: Any, out: Any, /, *rest: Any
) -> Any:
    if mapping is not None:
        return NotImplemented
    how = mapping, points, matrix, offset
    if points is None:
        points = matrix @ np.indices(out.shape).reshape(out.ndim, -1) + offset[:, None]
    points = [np.asarray(points[axis], float) for axis in range(c.ndim)]
    return _resample(kernels.geometric_transform, c, how, points, out, *rest)


@restate_in(kernels, "zoom_shift")
def zoom_shift(c: Any, zoom: Any, shift: Any, out: Any, /, *rest: Any) -> None:
    points, margin = np.indices(out.shape, float).reshape(out.ndim, -1), 0.5 * rest[-1]
    points = points if shift is None else points + shift[:, None]
    points = points if zoom is None else (points + margin) * zoom[:, None] - margin
    rows = [points[axis] for axis in range(c.ndim)]
    _resample(kernels.zoom_shift, c, (zoom, shift), rows, out, *rest)
