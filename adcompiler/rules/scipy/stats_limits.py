"""Shape parameters at which SciPy switches to the formula of a limiting distribution.

That formula lacks the parameter, so the path taken has slope 0 where the function does not. Each
case gets a formula that is smooth through the limit, or else is refused.
"""

from typing import Any

import numpy as np
from scipy import special, stats
from scipy.stats import _morestats

from adcompiler.rules.shared.scipy_private import restate_around, restate_in
from adcompiler.table import refuse

PARETO, EXTREME, SKEWED = type(stats.genpareto), type(stats.genextreme), type(stats.skewnorm)
TINY = 1e-8  # this close to a limit, a slope loses half its digits to cancellation


def log1p_over(c: Any, x: Any) -> Any:
    """`log1p(c * x) / c`"""
    return x / special.exprel(np.log1p(c * x))


def smooth_at_zero(cls: type, name: str, formula: Any) -> None:
    """SciPy's own formula stays for the ends of the support."""

    def smooth(written: Any, self: Any, x: Any, c: Any) -> Any:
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


@restate_in(_morestats, "_yeojohnson_transform")
def yeo_johnson(x: Any, lmbda: Any, xp: Any = None) -> Any:
    sign, power = np.where(x >= 0, 1, -1), np.where(x >= 0, lmbda, 2 - lmbda)
    return (sign * special.boxcox1p(sign * x, power)).astype(np.result_type(x, lmbda, 0.0))


def limiting_case(parameter: Any) -> None:
    """Does nothing to a constant."""


refuse(limiting_case, reason="SciPy's formula leaves this parameter out here; use a value nearby")


def refuse_limits(owner: Any, name: str, gaps: Any, width: float = TINY) -> None:
    """`gaps` takes the call's arguments, and gives each parameter's distance from its limit."""

    def checked(written: Any, /, *args: Any, **kwargs: Any) -> Any:
        for gap in gaps(*args, **kwargs):
            if np.any(np.abs(gap) < width):
                limiting_case(gap)
        return written(*args, **kwargs)

    restate_around(owner, name, checked)


# Every public method of a distribution calls `_argcheck`.
refuse_limits(type(stats.kappa4), "_argcheck", lambda self, h, k: [h, k])
refuse_limits(type(stats.pearson3), "_argcheck", lambda self, skew: [skew], 1e-3)
refuse_limits(type(stats.ncx2), "_argcheck", lambda self, df, nc: [nc])
refuse_limits(type(stats.triang), "_argcheck", lambda self, c: [c, c - 1])
refuse_limits(type(stats.trapezoid), "_munp", lambda self, n, c, d: [d, d - 1])
refuse_limits(type(stats.truncpareto), "_munp", lambda self, n, b, c: [b - n])
refuse_limits(EXTREME, "_stats", lambda self, c: [c], 1e-3)
refuse_limits(stats, "boxcox_llf", lambda lmb, data, **options: [lmb])
