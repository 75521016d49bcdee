"""SciPy's exponential and elliptic integrals, hypergeometric functions and polynomials.

Orders and parameters have no partial, except where the slope along them has a closed form.
"""

from typing import Any

import numpy as np
from scipy import special

from adcompiler.rules.numpy.special import exprel_derivative
from adcompiler.support import unbroadcast
from adcompiler.table import elementwise, general

elementwise(special.hyp0f1, None, lambda g, a, b: g * special.hyp0f1(a + 1, b) / a)
elementwise(
    special.hyp1f1, None, None, lambda g, a, b, c: g * a / b * special.hyp1f1(a + 1, b + 1, c)
)
elementwise(special.hyperu, None, None, lambda g, a, b, c: -g * a * special.hyperu(a + 1, b + 1, c))
elementwise(
    special.hyp2f1,
    None,
    None,
    None,
    lambda g, a, b, c, d: g * a * b / c * special.hyp2f1(a + 1, b + 1, c + 1, d),
)

elementwise(special.exp1, lambda g, x: -g * np.exp(-x) / x)
elementwise(special.expi, lambda g, x: g * np.exp(x) / x)
elementwise(
    special.expn,
    None,
    lambda g, a, b, y: -g * np.where(a == 0, y + y / b, special.expn(np.maximum(a, 1) - 1, b)),
)
elementwise(special.spence, lambda g, x: -g * special.hyp2f1(1.0, 1.0, 2.0, 1 - x))
elementwise(special.wrightomega, lambda g, y: g * y / (1 + y))


def lambertw_jvp(t: Any, y: Any, z: Any, k: Any = 0, tol: float = 1e-8) -> Any:
    return t * np.exp(-y) / (1 + y)


def lambertw_vjp(g: Any, y: Any, z: Any, k: Any = 0, tol: float = 1e-8) -> Any:
    return unbroadcast(lambertw_jvp(g, y, z), np.shape(z))


general(special.lambertw, {"z": (lambertw_vjp, lambertw_jvp)})


def two_results(f: Any, slopes: Any) -> None:
    def vjp(g: Any, y: Any, x: Any, /) -> Any:
        first, second = slopes(x)
        return g[0] * first + g[1] * second

    def jvp(t: Any, y: Any, x: Any, /) -> Any:
        first, second = slopes(x)
        return t * first, t * second

    general(f, {"x": (vjp, jvp)})


two_results(special.sici, lambda x: (np.sinc(x / np.pi), np.cos(x) / x))
two_results(
    special.shichi,
    lambda x: (0.5 * (exprel_derivative(x, 0) + exprel_derivative(-x, 0)), np.cosh(x) / x),
)
two_results(special.fresnel, lambda x: (np.sin(np.pi / 2 * x * x), np.cos(np.pi / 2 * x * x)))


def mean_growth(x: Any) -> Any:
    """The slope of `log(agm(1, sqrt(x)))`. `ellipkm1` is pi / 2 over that mean."""
    ratio, arithmetic, geometric = np.sqrt(x), 0 * x, 0.5 / x  # two slopes of logarithms
    for _ in range(14):  # enough for any float
        weighted = (arithmetic + ratio * geometric) / (1 + ratio)
        arithmetic, geometric = weighted, (arithmetic + geometric) / 2
        ratio = 2 * np.sqrt(ratio) / (1 + ratio)
    return arithmetic


# The usual formulas divide by the parameter, and so lose everything near 0.
elementwise(special.ellipk, lambda g, x, y: g * y * mean_growth(1 - x))
elementwise(special.ellipkm1, lambda g, x, y: -g * y * mean_growth(x))
elementwise(special.ellipe, lambda g, x: -g * (np.pi / 8) * special.hyp2f1(0.5, 1.5, 2.0, x))
elementwise(special.ellipkinc, lambda g, a, b: g / np.sqrt(1 - b * np.sin(a) ** 2), None)
elementwise(special.ellipeinc, lambda g, a, b: g * np.sqrt(1 - b * np.sin(a) ** 2), None)


def lower(n: Any) -> Any:
    """The degree of a polynomial's derivative."""
    return np.where(n == 0, n, n - 1)


elementwise(
    special.eval_legendre,
    None,
    lambda g, a, b: g * (a != 0) * special.eval_gegenbauer(lower(a), 1.5, b),
)
elementwise(special.eval_chebyt, None, lambda g, a, b: g * a * special.eval_chebyu(lower(a), b))
elementwise(
    special.eval_chebyu,
    None,
    lambda g, a, b: g * (a != 0) * 2 * special.eval_gegenbauer(lower(a), 2.0, b),
)
elementwise(
    special.eval_gegenbauer,
    None,
    None,
    lambda g, a, b, c: g * (a != 0) * 2 * b * special.eval_gegenbauer(lower(a), b + 1, c),
)
elementwise(
    special.eval_jacobi,
    None,
    None,
    None,
    lambda g, a, b, c, d: (
        g * (a != 0) * (a + b + c + 1) / 2 * special.eval_jacobi(lower(a), b + 1, c + 1, d)
    ),
)
elementwise(
    special.eval_hermite, None, lambda g, a, b: g * 2 * a * special.eval_hermite(lower(a), b)
)
elementwise(
    special.eval_hermitenorm, None, lambda g, a, b: g * a * special.eval_hermitenorm(lower(a), b)
)
elementwise(
    special.eval_laguerre,
    None,
    lambda g, a, b: -g * (a != 0) * special.eval_genlaguerre(lower(a), 1.0, b),
)
elementwise(
    special.eval_genlaguerre,
    None,
    None,
    lambda g, a, b, c: -g * (a != 0) * special.eval_genlaguerre(lower(a), b + 1, c),
)
