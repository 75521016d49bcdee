"""The kernels behind `RBFInterpolator`. They take squared distances, which are smooth at zero."""

from typing import Any

import numpy as np
import scipy.linalg

from adcompiler.api.controls import stop_gradient
from adcompiler.rules.shared.scipy_private import private, restate_in
from adcompiler.table import restate

kernels = private("scipy.interpolate._rbfinterp_pythran")
PROFILES: dict[str, Any] = {
    "linear": lambda s: -np.sqrt(s),
    "thin_plate_spline": lambda s: 0.5 * s * np.log(np.where(s == 0, 1.0, s)),
    "cubic": lambda s: s**1.5,
    "quintic": lambda s: -(s**2.5),
    "multiquadric": lambda s: -np.sqrt(s + 1),
    "inverse_multiquadric": lambda s: 1 / np.sqrt(s + 1),
    "inverse_quadratic": lambda s: 1 / (s + 1),
    "gaussian": lambda s: np.exp(-s),
}


@restate_in(kernels, "_build_evaluation_coefficients")
def terms(x: Any, y: Any, kernel: str, epsilon: Any, powers: Any, shift: Any, scale: Any, /) -> Any:
    squares = epsilon * epsilon * np.sum((x[:, None] - y) ** 2, axis=-1)
    monomials = np.prod(((x - shift) / scale)[:, None] ** powers, axis=-1)
    return np.concatenate([PROFILES[kernel](squares), monomials], axis=1)


@restate_in(kernels, "_build_system")
def system(y: Any, d: Any, smoothing: Any, kernel: str, epsilon: Any, powers: Any, /) -> Any:
    """The interpolant does not depend on the shift and the scale of its monomials."""
    low, high = np.min(stop_gradient(y), axis=0), np.max(stop_gradient(y), axis=0)
    shift, scale, n = (high + low) / 2, np.where(high == low, 1.0, (high - low) / 2), len(y)
    matrix, values = np.zeros((n + len(powers),) * 2), np.zeros((n + len(powers), d.shape[1]))
    rows = terms(y, y, kernel, epsilon, powers, shift, scale)
    matrix[:n], matrix[n:, :n], values[:n] = rows, rows[:, n:].T, d
    matrix[:n, :n] += np.diag(smoothing)
    return matrix, values, shift, scale


@restate(scipy.linalg.lapack.dgesv)
def solve(a: Any, b: Any, /, **overwrite: bool) -> Any:
    """The factors have no derivative, so they are withheld."""
    return None, None, np.linalg.solve(a, b), 0
