"""The incomplete gamma and beta functions, and the distribution functions that are made of them.

Their slopes along a shape parameter have no closed form. Each is an integral of the density times
its score, which is taken over a tail by a fixed quadrature, and so can be differentiated again.
"""

from typing import Any

import numpy as np
from scipy import special

from adcompiler.rules.scipy.gamma import digamma_rise
from adcompiler.rules.shared.matrices import beside
from adcompiler.table import elementwise, restate


def over_tail(integrand: Any, start: Any, slope: Any, curvature: Any) -> Any:
    """The integral up to `start` of a score times a density, whose integral over all is zero.

    `slope` and `curvature` describe the logarithm of the density there, which must be concave. They
    say which tail is the smaller and how long it is. The integrand is given nodes on a first axis.
    """
    steps = np.reshape(np.arange(-56, 73) / 16, (-1,) + (1,) * np.ndim(slope))
    nodes = np.exp(steps - np.exp(-steps))
    length = np.where(slope > 0, -1.0, 1.0) / np.sqrt(slope * slope + curvature)
    weights = nodes * (1 + np.exp(-steps)) / 16
    return -length * np.sum(weights * integrand(start + length * nodes), axis=0)


def gamma_density(a: Any, x: Any) -> Any:
    return np.exp(special.xlogy(a - 1.0, x) - x - special.gammaln(a))


def gamma_slope(a: Any, x: Any) -> Any:
    """Of `gammainc` along `a`. A recurrence raises it by one, which shortens the lower tail."""
    inside, a = (x > 0) & (x < np.inf), a + 1.0
    x = np.where(inside, x, 1.0)

    def integrand(u: Any) -> Any:
        return (u - special.digamma(a)) * np.exp(a * u - np.exp(u) - special.gammaln(a))

    start = np.log(x)
    return inside * (over_tail(integrand, start, a - x, a) + integrand(start) / x)


def beta_density(a: Any, b: Any, x: Any) -> Any:
    return np.exp(special.xlogy(a - 1.0, x) + special.xlog1py(b - 1.0, -x) - special.betaln(a, b))


def beta_slope(a: Any, b: Any, x: Any, sign: float = 1.0) -> Any:
    """Of `betainc` along `a`; with a negative sign, at `1 - x` instead of at `x`."""
    inside = (x > 0) & (x < 1)
    start = sign * special.logit(np.where(inside, x, 0.5))
    x, rest = special.expit(start), special.expit(-start)

    def weighted(a: Any, b: Any, u: Any, shift: Any = 0.0) -> Any:
        log = special.log_expit(u)
        density = np.exp(a * log + b * special.log_expit(-u) - special.betaln(a, b))
        return (log + digamma_rise(a, b) + shift) * density

    # Recurrences raise both parameters by one, which shortens both tails.
    slope, curvature = (a + 1.0) * rest - (b + 1.0) * x, (a + 1.0) * (b + 1.0) / (a + b + 2.0)
    raised = over_tail(lambda u: weighted(a + 1.0, b + 1.0, u), start, slope, curvature)
    steps = weighted(a, b, start, -1 / a) / a - weighted(a + 1.0, b, start) / b
    return inside * (raised + steps)


def t_density(df: Any, t: Any) -> Any:
    log = special.xlog1py(-0.5 * (df + 1), t * t / df) - special.betaln(0.5 * df, 0.5)
    return np.where(df == np.inf, np.exp(-0.5 * t * t) / np.sqrt(2 * np.pi), np.exp(log) / df**0.5)


def t_slope(df: Any, t: Any) -> Any:
    """Of `stdtr` along `df`, in the variable `u` for which `t` is `sqrt(df) * sinh(u)`."""
    t = np.where(np.isinf(t), 0.0, t)

    def integrand(u: Any) -> Any:
        log_cosh = np.logaddexp(u, -u) - np.log(2.0)
        density = np.exp(-df * log_cosh - special.betaln(0.5 * df, 0.5))
        return (0.5 * digamma_rise(0.5 * df, 0.5) - log_cosh) * density

    start = np.arcsinh(t / np.sqrt(df))
    at_fixed_u = over_tail(integrand, start, -df * np.tanh(start), df * df / (df + 1))
    return at_fixed_u - t_density(df, t) * t / (2 * df)


def incomplete_gamma(f: Any, inverse: Any, sign: float) -> None:
    elementwise(
        f,
        lambda g, a, b: sign * g * gamma_slope(a, b),
        lambda g, a, b: sign * g * gamma_density(a, b),
    )
    elementwise(
        inverse,
        lambda g, a, y: -g * gamma_slope(a, y) / gamma_density(a, y),
        lambda g, a, y: sign * g / gamma_density(a, y),
    )


def incomplete_beta(f: Any, inverse: Any, sign: float) -> None:
    elementwise(
        f,
        lambda g, a, b, c: sign * g * beta_slope(a, b, c),
        lambda g, a, b, c: -sign * g * beta_slope(b, a, c, -1.0),
        lambda g, a, b, c: sign * g * beta_density(a, b, c),
    )
    elementwise(
        inverse,
        lambda g, a, b, y: -g * beta_slope(a, b, y) / beta_density(a, b, y),
        lambda g, a, b, y: g * beta_slope(b, a, y, -1.0) / beta_density(a, b, y),
        lambda g, a, b, y: sign * g / beta_density(a, b, y),
    )


incomplete_gamma(special.gammainc, special.gammaincinv, 1.0)
incomplete_gamma(special.gammaincc, special.gammainccinv, -1.0)
incomplete_beta(special.betainc, special.betaincinv, 1.0)
incomplete_beta(special.betaincc, special.betainccinv, -1.0)
elementwise(special.stdtr, lambda g, a, b: g * t_slope(a, b), lambda g, a, b: g * t_density(a, b))
elementwise(
    special.stdtrit,
    lambda g, a, y: -g * t_slope(a, y) / t_density(a, y),
    lambda g, a, y: g / t_density(a, y),
)


def in_one_precision(f: Any, formula: Any) -> None:
    """Restate a ufunc, which widens all its operands before it computes with any."""

    @restate(f)
    def widened(*operands: Any) -> Any:
        first = operands[0]
        for other in operands[1:]:
            first = beside(first, other)
        return formula(first, *[beside(other, first) for other in operands[1:]])


in_one_precision(special.chdtr, lambda v, x: special.gammainc(v / 2, x / 2))
in_one_precision(special.chdtrc, lambda v, x: special.gammaincc(v / 2, x / 2))
in_one_precision(special.chdtri, lambda v, p: 2 * special.gammainccinv(v / 2, p))
in_one_precision(special.pdtr, lambda k, m: special.gammaincc(np.floor(k) + 1, m))
in_one_precision(special.pdtrc, lambda k, m: special.gammainc(np.floor(k) + 1, m))
in_one_precision(special.gdtr, lambda rate, a, x: special.gammainc(a, rate * x))
in_one_precision(special.gdtrc, lambda rate, a, x: special.gammaincc(a, rate * x))
in_one_precision(special.fdtr, lambda m, n, x: special.betainc(m / 2, n / 2, m * x / (n + m * x)))
in_one_precision(special.fdtrc, lambda m, n, x: special.betainc(n / 2, m / 2, n / (n + m * x)))
