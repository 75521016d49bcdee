"""The compiled kernels behind SciPy's piecewise polynomials, B-splines and grid interpolation.

Fitting is Python, apart from one banded solve. Knots and breakpoints may be active too.
"""

import math
from typing import Any

import numpy as np
import scipy.linalg
from scipy import interpolate

from adcompiler.api.controls import stop_gradient
from adcompiler.rules.shared.axes import tensor_sum
from adcompiler.rules.shared.scipy_private import present, private, restate_around, restate_in
from adcompiler.rules.shared.shortcuts import lacking
from adcompiler.table import constant, restate

_fitpack_impl, _ppoly, _rgi, _rgi_cython = (
    private(f"scipy.interpolate.{name}")
    for name in ("_fitpack_impl", "_ppoly", "_rgi", "_rgi_cython")
)
_dierckx = private("scipy.interpolate._dierckx", "scipy.interpolate._bspl")  # before SciPy 1.15


def interval(edges: Any, x: Any) -> Any:
    """The piece that each point falls in, or the nearest one."""
    sign = 1 if edges[-1] >= edges[0] else -1
    return np.clip(np.searchsorted(sign * edges, sign * x, side="right") - 1, 0, len(edges) - 2)


def undefined_outside(values: Any, x: Any, one_end: Any, other_end: Any) -> Any:
    inside = (x >= np.minimum(one_end, other_end)) & (x <= np.maximum(one_end, other_end))
    return np.where(inside[:, None], values, np.nan)


def horner(c: Any, offsets: Any, order: int) -> Any:
    """A derivative of polynomials whose coefficients are `c[0]`, the highest, to `c[-1]`."""
    total = np.zeros(c.shape[1:], c.dtype)
    for power in range(len(c) - 1, order - 1, -1):
        total = total * offsets[:, None] + math.perm(power, order) * c[-1 - power]
    return total


@restate_in(_ppoly, "evaluate")
def evaluate(c: Any, edges: Any, x: Any, order: int, extrapolate: bool, out: Any, /) -> None:
    if order < 0:
        raise ValueError("the order of a derivative cannot be negative")
    piece = interval(edges, x)
    values = horner(c[:, piece], x - edges[piece], order)
    out[...] = values if extrapolate else undefined_outside(values, x, edges[0], edges[-1])


@restate_in(_ppoly, "fix_continuity")
def join_pieces(c: Any, edges: Any, highest: int, /) -> None:
    for order in range(highest, -1, -1):
        c[-1 - order, 1:] = 0.0
        rises = horner(c[:, :-1], np.diff(edges)[:-1], order) / math.factorial(order)
        c[-1 - order, 1:] = np.cumsum(rises, axis=0)


@restate_in(_ppoly, "integrate")
def integrate(c: Any, edges: Any, a: Any, b: Any, extrapolate: bool) -> Any:
    """The compiler stores the result in the kernel's `out=`."""
    raised = np.concatenate([c / np.arange(len(c), 0, -1)[:, None, None], np.zeros_like(c[:1])])
    join_pieces(raised, edges, 0)
    ends = np.zeros((2, c.shape[2]), c.dtype)
    evaluate(raised, edges, np.array([a, b], float), 0, extrapolate, ends)
    return ends[1] - ends[0]


def span(t: Any, k: int, x: Any) -> Any:
    """For each point, the knot that begins the nearest interval that is not empty."""
    first, end = np.searchsorted(t, t[k], side="right"), np.searchsorted(t, t[-k - 1])
    return np.clip(np.searchsorted(t, x, side="right"), first, end) - 1


def basis(t: Any, k: int, x: Any, left: Any, order: int) -> Any:
    """A row for each point: a derivative of the `k + 1` B-splines that are not zero there."""
    values = np.full((len(x), 1), float(order <= k))
    for degree in range(1, k + 1):
        at = left[:, None] + np.arange(1, degree + 1)
        low, high = t[at - degree], t[at]
        shares = values / (high - low)
        if degree > k - order:
            falling, rising = -degree * shares, degree * shares
        else:
            falling, rising = (high - x[:, None]) * shares, (x[:, None] - low) * shares
        values = np.pad(falling, ((0, 0), (0, 1))) + np.pad(rising, ((0, 0), (1, 0)))
    return values


@restate_in(_dierckx, "evaluate_spline")
def evaluate_spline(
    t: Any, c: Any, k: int, x: Any, order: int, extrapolate: bool, /, *out: Any
) -> Any:
    """Before SciPy 1.16 it is given an array for the result."""
    left = span(t, k, x)
    nearby = c[left[:, None] + np.arange(-k, 1)]
    values = np.sum(basis(t, k, x, left, order)[:, :, None] * nearby, axis=1)
    values = values if extrapolate else undefined_outside(values, x, t[k], t[-k - 1])
    if out:
        out[0][...] = values
    return values


def tensor_spline(knots: Any, c: Any, degrees: Any, points: Any, orders: Any) -> Any:
    """A derivative of a spline in several variables. Each has knots, and a vector of points."""
    places, weights = [], []
    for t, k, x, order in zip(knots, degrees, points, orders, strict=True):
        left = span(t, k, x)
        places.append(left[:, None] + np.arange(-k, 1))
        weights.append(basis(t, k, x, left, order))
    return tensor_sum(c, places, weights)


def in_many_variables(written: Any, self: Any, xi: Any, **options: Any) -> Any:
    plain = written(stop_gradient(self), stop_gradient(xi), **options)
    degrees, nu = [int(k) for k in self.k], options.get("nu")
    points = np.asarray(xi, float).reshape(-1, len(degrees)).T
    orders = [0] * len(degrees) if nu is None else [int(order) for order in nu]
    values = tensor_spline(self.t, self.c, degrees, list(points), orders).reshape(plain.shape)
    return np.where(np.isnan(plain), plain, values)


restate_around(interpolate.NdBSpline, "__call__", in_many_variables)


@restate_in(_dierckx, "evaluate_all_bspl")
def basis_at_point(t: Any, k: int, x: Any, left: int, /, nu: int = 0) -> Any:
    return basis(t, k, np.array([x]), np.array([left]), nu)[0]


@restate_in(_dierckx, "data_matrix")
def design_rows(x: Any, t: Any, k: int, w: Any, extrapolate: bool = False, /) -> Any:
    left = span(t, k, x)
    return w[:, None] * basis(t, k, x, left, 0), left - k, len(t) - k - 1


@restate_in(_dierckx, "_coloc")
def collocate(x: Any, t: Any, k: int, bands: Any, offset: int = 0, /) -> None:
    left = span(t, k, x)
    rows, columns = np.arange(len(x))[:, None] + offset, left[:, None] + np.arange(-k, 1)
    bands[columns, 2 * k + rows - columns] = basis(t, k, x, left, 0)


@restate_in(_dierckx, "_colloc")
def collocate_by_rows(x: Any, t: Any, k: int, bands: Any, /, offset: int = 0) -> None:
    collocate(x, t, k, bands.T, offset)


@restate_in(_dierckx, "_handle_lhs_derivatives")
def end_conditions(
    t: Any, k: int, x: Any, bands: Any, lower: int, upper: int, orders: Any, /, offset: int = 0
) -> None:
    left = span(t, k, np.array([x]))
    columns = left[0] + np.arange(-k, 1)
    for row, order in enumerate(orders.tolist(), offset):
        bands[lower + upper + row - columns, columns] = basis(t, k, np.array([x]), left, order)[0]


constant(*present(_dierckx, "find_interval"), typed_as=lambda *args: 0)


@restate(scipy.linalg.lapack.dgbsv)
def solve_bands(lower: int, upper: int, bands: Any, b: Any, /, **overwrite: bool) -> Any:
    """The factors have no derivative, so they are withheld."""
    return None, None, scipy.linalg.solve_banded((lower, upper), bands[lower:], b), 0


@restate_in(_fitpack_impl, "splev")
def splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    t, c, k = tck
    if isinstance(c, list) and np.ndim(c[0]):
        return [splev(x, (t, coordinate, k), der, ext) for coordinate in c]
    x, spline = np.asarray(x), interpolate.BSpline(t, c, k)
    outside = (x < t[k]) | (x > t[-k - 1])
    if ext not in (0, 1) and np.any(outside):
        _fitpack_impl.splev(stop_gradient(x), stop_gradient(tck), der, ext)  # for its errors
    if ext == 3 and der == 0:
        x = np.clip(x, t[k], t[-k - 1])
    return np.where(outside, 0.0, spline(x, der)) if ext == 1 else spline(x, der)


@restate_in(_rgi, "_ndim_coords_from_arrays")
def as_points(points: Any, ndim: Any = None) -> Any:
    """An array whose last axis holds the coordinates, from such an array or from one for each."""
    if isinstance(points, tuple) and len(points) > 1:
        return np.asarray(np.stack(np.broadcast_arrays(*points), axis=-1), float)
    points = np.asarray(points[0] if isinstance(points, tuple) else points)
    return points.reshape(-1, ndim or 1) if points.ndim == 1 else points


@restate_in(_rgi_cython, "find_indices")
def find_cells(grid: Any, points: Any, /) -> Any:
    cells, fractions = [], []
    for edges, x in zip(grid, points, strict=True):
        cells.append(cell := interval(edges, x))
        width = edges[cell + 1] - edges[cell] if len(edges) > 1 else np.inf
        fractions.append((x - edges[cell]) / width)
    return np.array(cells), np.array(fractions)


@restate_in(_rgi_cython, "evaluate_linear_2d")
def bilinear(values: Any, cells: Any, fractions: Any, grid: Any, out: Any, /) -> Any:
    (i, j), (u, v) = cells, fractions
    near = (1 - v) * values[i, j] + v * values[i, j + 1]
    far = (1 - v) * values[i + 1, j] + v * values[i + 1, j + 1]
    return (1 - u) * near + u * far


def off_the_nodes(nodes: str) -> Any:
    """A barycentric formula cannot be used at a node, where SciPy just looks the value up."""

    def evaluate(written: Any, self: Any, x: Any) -> Any:
        gaps = np.asarray(x)[..., None] - getattr(self, nodes)
        return lacking(written(self, x), gaps[gaps == 0])

    return evaluate


restate_around(interpolate.BarycentricInterpolator, "_evaluate", off_the_nodes("xi"))
if hasattr(interpolate, "FloaterHormannInterpolator"):
    RATIONAL = private("scipy.interpolate._bary_rational:_BarycentricRational")
    restate_around(RATIONAL, "__call__", off_the_nodes("_support_points"))
