"""Shape parameters at which SciPy switches to the formula of a limiting distribution.

That formula lacks the parameter, so the path taken has slope 0 where the function does not. Each
case gets a formula that is smooth through the limit, or else is refused.
"""

from typing import Any

import numpy as np
from scipy import special, stats

from adcompiler.rules.shared.matrices import beside
from adcompiler.rules.shared.scipy_private import private, restate_around, restate_in
from adcompiler.rules.shared.shortcuts import lacking, refuse_limits

PARETO, EXTREME, SKEWED = type(stats.genpareto), type(stats.genextreme), type(stats.skewnorm)


def log1p_over(c: Any, x: Any) -> Any:
    """`log1p(c * x) / c`"""
    return x / special.exprel(np.log1p(c * x))


def smooth_at_zero(cls: type, name: str, formula: Any) -> None:
    """SciPy's own formula stays for the ends of the support."""

    def smooth(written: Any, self: Any, x: Any, c: Any) -> Any:
        x, c = beside(x, c), beside(c, x)
        near = np.abs(c * np.where(np.isinf(x), np.nan, x)) < 0.5
        return np.where(near, formula(np.where(near, x, 0.0), c), written(self, x, c))

    restate_around(cls, name, smooth)


def extreme_log_density(x: Any, c: Any) -> Any:
    reduced = log1p_over(-c, x)
    return (c - 1) * reduced - np.exp(-reduced)


smooth_at_zero(PARETO, "_logpdf", lambda x, c: -(c + 1) * log1p_over(c, x))
smooth_at_zero(PARETO, "_logsf", lambda x, c: -log1p_over(c, x))
smooth_at_zero(EXTREME, "_loglogcdf", lambda x, c: -log1p_over(-c, x))
smooth_at_zero(EXTREME, "_logpdf", extreme_log_density)
restate_in(EXTREME, "_ppf")(lambda self, q, c: -special.boxcox(-np.log(q), c))
restate_in(EXTREME, "_isf")(lambda self, q, c: -special.boxcox(-np.log1p(-q), c))


@restate_in(PARETO, "_munp")
def pareto_moment(self: Any, n: Any, c: Any) -> Any:
    exists, moment = c * n < 1, np.ones(())
    for k in range(1, int(n) + 1):
        moment = moment * k / np.where(exists, 1 - k * c, 1.0)
    return np.where(exists, moment, np.inf)


@restate_in(SKEWED, "_logpdf")
def skewed_log_density(self: Any, x: Any, a: Any) -> Any:
    slant = a * np.where(np.isinf(x), 0.0, x)
    return 0.5 * (np.log(2 / np.pi) - x * x) + special.log_ndtr(slant)


restate_in(SKEWED, "_pdf")(lambda self, x, a: np.exp(skewed_log_density(self, x, a)))


@restate_in(private("scipy.stats._morestats"), "_yeojohnson_transform")
def yeo_johnson(x: Any, lmbda: Any, xp: Any = None) -> Any:
    sign, power = np.where(x >= 0, 1, -1), np.where(x >= 0, lmbda, 2 - lmbda)
    return (sign * special.boxcox1p(sign * x, power)).astype(np.result_type(x, lmbda, 0.0))


# Every public method of a distribution calls `_argcheck`.
refuse_limits(type(stats.kappa4), "_argcheck", lambda self, h, k: [h, k])
refuse_limits(type(stats.pearson3), "_argcheck", lambda self, skew: [skew], 1e-3)
refuse_limits(type(stats.ncx2), "_argcheck", lambda self, df, nc: [nc])
refuse_limits(type(stats.triang), "_argcheck", lambda self, c: [c, c - 1])
refuse_limits(type(stats.trapezoid), "_munp", lambda self, n, c, d: [d, d - 1])
refuse_limits(type(stats.truncpareto), "_munp", lambda self, n, b, c: [b - n])
refuse_limits(EXTREME, "_stats", lambda self, c: [c], 1e-3)
refuse_limits(stats, "boxcox_llf", lambda lmb, data, **options: [lmb])
refuse_limits(stats, "pmean", lambda a, p, **options: [p])


def location(self: Any, order: Any = None, *args: Any, **kwargs: Any) -> list[Any]:
    return [self._parse_args(*args, **kwargs)[1]]


def scale_of_range(
    x: Any, axis: Any = None, rng: Any = None, scale: Any = 1.0, *args: Any, **options: Any
) -> list[Any]:
    return [] if isinstance(scale, str) else [np.asarray(scale) - 1]


def divergence(*args: Any, **options: Any) -> list[Any]:
    power = args[4] if len(args) > 4 else options.get("lambda_")
    return [] if power is None or isinstance(power, str) else [power - 1, power, power + 1]


refuse_limits(private("scipy.stats._distn_infrastructure:rv_generic"), "moment", location)
refuse_limits(stats, "iqr", scale_of_range)
refuse_limits(stats, "power_divergence", divergence)


def by_symmetry(distribution: Any, name: str, centre: float) -> None:
    """For a formula such as `sign(x) * f(abs(x))`, which has no slope at its centre."""

    def checked(written: Any, self: Any, x: Any, shape: Any) -> Any:
        x = np.asarray(x)
        return lacking(written(self, x, shape), x[x == centre])

    restate_around(type(distribution), name, checked)


for distribution in (stats.gennorm, stats.dweibull, stats.dgamma):
    for name, centre in (("_cdf", 0.0), ("_sf", 0.0), ("_ppf", 0.5), ("_isf", 0.5)):
        by_symmetry(distribution, name, centre)


def signed_logarithms(written: Any, lmb: Any, data: Any, *args: Any, **options: Any) -> Any:
    """The Jacobian's term is spelt `sign(x) * log1p(abs(x))`."""
    data = np.asarray(data)
    return lacking(written(lmb, data, *args, **options), data[data == 0])


restate_around(stats, "yeojohnson_llf", signed_logarithms)
