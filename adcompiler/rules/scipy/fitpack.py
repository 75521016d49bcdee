"""FITPACK's splines. SciPy checks the data and chooses the knots, and then it is fitted again."""

from typing import Any

import numpy as np
from scipy import interpolate

from adcompiler.api.controls import stop_gradient
from adcompiler.rules.scipy.interpolate import _fitpack_impl, basis, span, tensor_spline
from adcompiler.rules.shared.scipy_private import private, restate_around, restate_in
from adcompiler.runtime.reports import refusal
from adcompiler.table import native

INTERPOLATES, IS_A_POLYNOMIAL = -1, -2  # FITPACK's verdicts


def refuse_smoothing() -> None:
    raise refusal(
        "a periodic spline, or one that FITPACK smooths by choosing knots, has no derivative here",
        "Use s=0, give the knots, or use make_smoothing_spline or make_interp_spline.",
    )


native(refuse_smoothing)


def _knots(x: Any, k: int, inner: Any, low: Any = None, high: Any = None) -> Any:
    """Without inner knots, those that FITPACK interpolates with."""
    if inner is None:
        inner = (x if k % 2 else 0.5 * (x[1:] + x[:-1]))[(k + 1) // 2 : len(x) - k // 2 - 1]
    ends = np.ones(k + 1)
    first, last = x[0] if low is None else low, x[-1] if high is None else high
    return np.concatenate([first * ends, inner, last * ends])


def least_squares(x: Any, y: Any, w: Any, t: Any, k: int) -> Any:
    left, count = span(t, k, x), len(t) - k - 1
    design = np.zeros((len(x), count))
    design[np.arange(len(x))[:, None], left[:, None] + np.arange(-k, 1)] = basis(t, k, x, left, 0)
    weighted = design.T if w is None else design.T * np.square(np.asarray(w, float))
    return np.linalg.solve(weighted @ design, weighted @ y)


def _fit(x: Any, y: Any, w: Any, k: int, inner: Any, ends: Any, verdict: int) -> Any:
    """The knots, the coefficients and the sum of squared residuals."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    if inner is None and verdict == INTERPOLATES:
        t = _knots(x, k, None, *ends)
        return t, interpolate.make_interp_spline(x, y, k, t).c, 0.0
    if inner is None and verdict != IS_A_POLYNOMIAL:
        refuse_smoothing()
    t = _knots(x, k, np.zeros(0) if inner is None else np.asarray(inner, float), *ends)
    c = least_squares(x, y, w, t, k)
    misses = (interpolate.BSpline.construct_fast(t, c, k)(x) - y).T
    return t, c, np.sum(np.square(misses if w is None else misses * w))


def _padded(c: Any, k: int) -> Any:
    return np.concatenate([c, np.zeros(k + 1)])


def _refit(self: Any, x: Any, y: Any, w: Any, inner: Any, bbox: Any) -> None:
    data, k = self._data, self._eval_args[2]
    t, c, residual = _fit(x, y, w, k, inner, bbox, data[-1])
    self._eval_args = t, _padded(c, k), k
    self._data = (*data[:8], t, _padded(c, k), residual, *data[11:])


def univariate(
    written: Any,
    self: Any,
    x: Any,
    y: Any,
    w: Any = None,
    bbox: Any = (None, None),
    *args: Any,
    **kwargs: Any,
) -> None:
    written(self, *stop_gradient((x, y, w, bbox, *args)), **stop_gradient(kwargs))
    _refit(self, x, y, w, None, bbox)


def with_knots(
    written: Any,
    self: Any,
    x: Any,
    y: Any,
    t: Any,
    w: Any = None,
    bbox: Any = (None, None),
    *args: Any,
    **kwargs: Any,
) -> None:
    written(self, *stop_gradient((x, y, t, w, bbox)), *args, **kwargs)
    _refit(self, x, y, w, t, bbox)


def splrep(
    written: Any, x: Any, y: Any, w: Any = None, xb: Any = None, xe: Any = None, k: int = 3,
    task: int = 0, s: Any = None, t: Any = None, full_output: int = 0, per: int = 0, quiet: int = 1,
) -> Any:  # fmt: skip
    given = stop_gradient((x, y, w, xb, xe, k, task, s, t))
    _, _, verdict, message = written(*given, True, per, quiet)
    if not full_output and verdict > 0:
        written(*given, False, per, quiet)  # for its errors
    knots, c, residual = _fit(x, y, w, k, t, (xb, xe), 0 if per else verdict)
    if per:
        refuse_smoothing()
    tck = knots, _padded(c, k), k
    return (tck, residual, verdict, message) if full_output else tck


def splprep(
    written: Any, x: Any, w: Any = None, u: Any = None, ub: Any = None, ue: Any = None, k: int = 3,
    task: int = 0, s: Any = None, t: Any = None, full_output: int = 0, nest: Any = None,
    per: int = 0, quiet: int = 1,
) -> Any:  # fmt: skip
    given = stop_gradient((x, w, u, ub, ue, k, task, s, t))
    _, _, verdict, message = written(*given, True, nest, per, quiet)
    if per or task:
        refuse_smoothing()
    points, ends = np.asarray(x, float).T, (ub, ue)
    if u is None:  # it goes by the length of the polygon
        lengths = np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))
        u, ends = np.append(0.0, lengths / lengths[-1]), (None, None)
    knots, c, residual = _fit(u, points, w, k, None, ends, verdict)
    found = [knots, [np.array(row) for row in c.T], k], np.array(u, float)
    return (found, residual, verdict, message) if full_output else found


def make_lsq_spline(
    written: Any,
    x: Any,
    y: Any,
    t: Any,
    k: int = 3,
    w: Any = None,
    axis: int = 0,
    *args: Any,
    **kwargs: Any,
) -> Any:
    made = written(*stop_gradient((x, y, t, k, w)), axis, *args, **kwargs)
    x, t, y = np.asarray(x, float), np.asarray(t, float), np.moveaxis(np.asarray(y), axis, 0)
    c = least_squares(x, y.reshape(len(x), -1), w, t, k).reshape(made.c.shape)
    return interpolate.BSpline.construct_fast(t, c, k, axis=made.axis)


@restate_in(_fitpack_impl, "splint")
def splint(a: Any, b: Any, tck: Any, full_output: int = 0) -> Any:
    t, c, k = tck
    if full_output or np.ndim(c) > 1:
        return NotImplemented
    area = interpolate.BSpline(t, c, k).antiderivative()(np.clip([a, b], t[k], t[-k - 1]))
    return float(area[1] - area[0])


def on_a_grid(
    written: Any, self: Any, x: Any, y: Any, z: Any, bbox: Any = (None,) * 4, kx: int = 3,
    ky: int = 3, s: Any = 0, *args: Any, **kwargs: Any,
) -> None:  # fmt: skip
    written(self, *stop_gradient((x, y, z, bbox, kx, ky, s)), *args, **kwargs)
    verdict = 0 if s else INTERPOLATES
    tx, c, _ = _fit(np.ravel(x), z, None, kx, None, bbox[:2], verdict)
    ty, c, _ = _fit(np.ravel(y), c.T, None, ky, None, bbox[2:], verdict)
    self.tck = tx, ty, c.T.ravel()


def _surface(tck: Any, degrees: Any, x: Any, y: Any, orders: Any, grid: bool) -> Any:
    """FITPACK takes a point that lies outside to the edge."""
    (tx, ty, c), (kx, ky) = tck[:3], degrees
    x, y = np.asarray(x, float), np.asarray(y, float)
    x, y = np.broadcast_arrays(x.reshape(-1, 1), y.ravel()) if grid else np.broadcast_arrays(x, y)
    points = np.clip(x.ravel(), tx[kx], tx[-kx - 1]), np.clip(y.ravel(), ty[ky], ty[-ky - 1])
    rows, columns = len(tx) - kx - 1, len(ty) - ky - 1
    c = c[: rows * columns].reshape(rows, columns)
    return tensor_spline((tx, ty), c, degrees, points, orders).reshape(x.shape)


def bivariate(
    written: Any, self: Any, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True
) -> Any:
    if grid or dx or dy:
        written(*stop_gradient((self, x, y)), dx, dy, grid)  # for its errors
    return _surface(self.tck, self.degrees, x, y, (dx, dy), grid)


def bisplev(written: Any, x: Any, y: Any, tck: Any, dx: int = 0, dy: int = 0) -> Any:
    shape = np.shape(written(*stop_gradient((x, y, tck)), dx, dy))
    return _surface(tck, tuple(tck[3:]), x, y, (dx, dy), True).reshape(shape)[()]


restate_around(interpolate.UnivariateSpline, "__init__", univariate)
restate_around(interpolate.InterpolatedUnivariateSpline, "__init__", univariate)
restate_around(interpolate.LSQUnivariateSpline, "__init__", with_knots)
restate_around(interpolate.RectBivariateSpline, "__init__", on_a_grid)
restate_around(private("scipy.interpolate._fitpack2:_BivariateSplineBase"), "__call__", bivariate)
restate_around(interpolate, "make_lsq_spline", make_lsq_spline)
for wrapper in (splrep, splprep, bisplev):
    restate_around(_fitpack_impl, wrapper.__name__, wrapper)
