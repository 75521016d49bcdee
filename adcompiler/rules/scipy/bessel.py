"""SciPy's Bessel and Airy functions. No slope divides by an argument that may be zero."""

from typing import Any

import numpy as np
from scipy import special

from adcompiler.table import elementwise, general, restate


def over_x(y: Any, x: Any, sign: float, scale: Any = 1.0) -> Any:
    """`y / x`, where `y` is `scale` times `i1(x)`, or `j1(x)` if the sign is negative."""
    near = abs(x) < 0.5
    u = sign / 4 * np.where(near, x, 0.0) ** 2
    rest = 1 + u / 20 * (1 + u / 30 * (1 + u / 42 * (1 + u / 56)))
    series = 0.5 * scale * (1 + u / 2 * (1 + u / 6 * (1 + u / 12 * rest)))
    return np.where(near, series, y / np.where(near, 1.0, x))


elementwise(special.j0, lambda g, x: -g * special.j1(x))
elementwise(special.y0, lambda g, x: -g * special.y1(x))
elementwise(special.i0, lambda g, x: g * special.i1(x))
elementwise(special.k0, lambda g, x: -g * special.k1(x))
elementwise(special.j1, lambda g, x, y: g * (special.j0(x) - over_x(y, x, -1.0)))
elementwise(special.y1, lambda g, x, y: g * (special.y0(x) - y / x))
elementwise(special.i1, lambda g, x, y: g * (special.i0(x) - over_x(y, x, 1.0)))
elementwise(special.k1, lambda g, x, y: -g * (special.k0(x) + y / x))


def neighbours(f: Any, below: float, above: float) -> Any:
    """The partial of a function whose slope is a sum of the orders on either side."""
    return lambda g, a, b: g * (below * f(a - 1.0, b) + above * f(a + 1.0, b))


for cylinder in (special.jv, special.yv, special.hankel1, special.hankel2):
    elementwise(cylinder, None, neighbours(cylinder, 0.5, -0.5))
elementwise(special.yn, None, neighbours(special.yn, 0.5, -0.5))
elementwise(special.iv, None, neighbours(special.iv, 0.5, 0.5))
elementwise((special.kv, special.kn), None, neighbours(special.kv, -0.5, -0.5))


def ive_partial(g: Any, a: Any, b: Any, y: Any) -> Any:
    return g * (0.5 * (special.ive(a - 1.0, b) + special.ive(a + 1.0, b)) - np.sign(b) * y)


def kve_partial(g: Any, a: Any, b: Any, y: Any) -> Any:
    return g * (y - 0.5 * (special.kve(a - 1.0, b) + special.kve(a + 1.0, b)))


elementwise(special.i0e, lambda g, x, y: g * (special.i1e(x) - np.sign(x) * y))
elementwise(
    special.i1e,
    lambda g, x, y: g * (special.i0e(x) - over_x(y, x, 1.0, np.exp(-abs(x))) - np.sign(x) * y),
)
elementwise(special.k0e, lambda g, x, y: g * (y - special.k1e(x)))
elementwise(special.k1e, lambda g, x, y: g * (y - y / x - special.k0e(x)))
elementwise(special.ive, None, ive_partial)
elementwise(special.kve, None, kve_partial)


@restate(special.ive)
def complex_ive(v: Any, z: Any, /) -> Any:
    """Its scaling is not holomorphic."""
    return special.iv(v, z) * np.exp(-abs(np.real(z))) if np.iscomplexobj(z) else NotImplemented


def spherical(f: Any, below: float, above: float) -> None:
    def slope(n: Any, z: Any) -> Any:
        lower, upper = n * f(np.maximum(n, 1) - 1, z), (n + 1) * f(n + 1, z)
        return (below * lower + above * upper) / (2 * n + 1)

    elementwise(f, None, lambda g, a, b: g * slope(a, b))

    @restate(f)
    def with_derivative(n: Any, z: Any, derivative: bool = False) -> Any:
        return slope(np.asarray(n), z) if derivative else NotImplemented


spherical(special.spherical_jn, 1.0, -1.0)
spherical(special.spherical_yn, 1.0, -1.0)
spherical(special.spherical_in, 1.0, 1.0)
spherical(special.spherical_kn, -1.0, -1.0)

general(
    special.airy,
    {
        "z": (
            lambda g, y, z, /: g[0] * y[1] + g[2] * y[3] + z * (g[1] * y[0] + g[3] * y[2]),
            lambda t, y, z, /: (t * y[1], t * z * y[0], t * y[3], t * z * y[2]),
        )
    },
)
