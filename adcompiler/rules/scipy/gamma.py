"""SciPy's gamma and beta functions, their logarithms and their derivatives."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler.table import constant, device_form, elementwise, restate

ASYMPTOTIC = 1e3  # from here on, three terms of digamma's series are exact to rounding


def digamma_rise(x: Any, step: Any) -> Any:
    """`digamma(x + step) - digamma(x)`, without the cancellation at large `x`."""
    end = 1.0 * x + step
    series = np.log1p(step / x) + step / x / end * (0.5 + (1 / x + 1 / end) / 12)
    large = (x > ASYMPTOTIC) & (end > ASYMPTOTIC)
    return np.where(large, series, special.digamma(end) - special.digamma(x))


def rgamma_partial(g: Any, x: Any, y: Any) -> Any:
    """The reflection formula covers the zeros, where digamma has its poles."""
    left = np.real(x) < 0.5
    away = np.where(left, 1 - x, x)
    digamma = special.digamma(away)
    return g * (np.where(left, special.gamma(away) * np.cos(np.pi * x), 0.0) - y * digamma)


elementwise(special.gamma, lambda g, x, y: g * y * special.digamma(x))
elementwise(special.rgamma, rgamma_partial)
elementwise((special.gammaln, special.loggamma), lambda g, x: g * special.digamma(x))
elementwise(special.digamma, lambda g, x: g * special.zeta(2.0, x))
elementwise(special.zeta, None, lambda g, a, b: -g * a * special.zeta(a + 1, b))
constant(special.gammasgn)


@restate(special.polygamma)
def polygamma(n: Any, x: Any) -> Any:
    n = np.asarray(n)
    order = np.maximum(n, 1) + 1.0
    higher = (-1.0) ** order * special.gamma(order) * special.zeta(order, x)
    return np.where(n == 0, special.digamma(x), higher)


elementwise(
    special.poch,
    lambda g, a, b, y: g * y * digamma_rise(a, b),
    lambda g, a, b, y: g * y * special.digamma(a + b),
)
elementwise(
    special.binom,
    lambda g, a, b, y: g * y * digamma_rise(a - b + 1, b),
    lambda g, a, b, y: g * y * (special.digamma(a - b + 1) - special.digamma(b + 1)),
)
elementwise(
    special.beta,
    lambda g, a, b, y: -g * y * digamma_rise(a, b),
    lambda g, a, b, y: -g * y * digamma_rise(b, a),
)
elementwise(
    special.betaln,
    lambda g, a, b: -g * digamma_rise(a, b),
    lambda g, a, b: -g * digamma_rise(b, a),
)


@device_form(special.multigammaln)
def multigammaln(a: Any, d: int) -> Any:
    if np.any(np.less_equal(a, (d - 1) / 2)):
        raise ValueError("condition a > 0.5 * (d-1) not met")
    total = d * (d - 1) / 4 * math.log(math.pi)
    for k in range(d):
        total = total + special.gammaln(a - k / 2)
    return total
