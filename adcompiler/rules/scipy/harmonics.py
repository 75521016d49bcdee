"""Spherical harmonics and associated Legendre functions."""

from typing import Any

import numpy as np
from scipy import special

from adcompiler.rules.shared.scipy_private import present
from adcompiler.table import elementwise, restate

elementwise(
    special.lpmv,
    None,
    None,
    lambda g, y, a, b, c: (
        g * ((a - b - 1) * special.lpmv(a, b + 1, c) + (b + 1) * c * y) / (1 - c * c)
    ),
)


def polar_part(n: Any, m: Any, theta: Any) -> Any:
    """The harmonic where the azimuth is zero, with the sign that keeps it smooth through a pole."""
    return special.sph_harm_y(n, m, theta, 0.0).real * _flip(m, theta)


def _flip(m: Any, theta: Any) -> Any:
    """SciPy takes the sine of the polar angle to be positive."""
    return np.where((np.sin(theta) < 0) & (m % 2 == 1), -1.0, 1.0)


def _polar_slope(g: Any, a: Any, b: Any, c: Any) -> Any:
    up, down = (np.sqrt(np.maximum((a - m) * (a + m + 1), 0)) for m in (b, -b))
    return 0.5 * g * (up * polar_part(a, b + 1, c) - down * polar_part(a, b - 1, c))


if present(special, "sph_harm_y"):
    elementwise(polar_part, None, None, _polar_slope)


@restate(*present(special, "sph_harm_y"))
def harmonic(n: Any, m: Any, theta: Any, phi: Any, *, diff_n: int = 0) -> Any:
    if diff_n:
        return NotImplemented
    n, m, theta = np.asarray(n), np.asarray(m), np.asarray(theta)
    return polar_part(n, m, theta) * _flip(m, theta) * np.exp(1j * m * np.asarray(phi))
