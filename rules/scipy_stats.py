"""Distributions. Their generic machinery is Python, so most need only `scipy.special`."""

import math
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.special import _ufuncs
from scipy.stats import _multivariate

from adcompiler.controls import stop_gradient
from adcompiler.rules.scipy_common import as_written, restate_in
from adcompiler.table import restate

NORMAL = type(stats.norm)
ROOT_2_PI = math.sqrt(2 * math.pi)


def normal(name: str, standard: Any) -> None:
    """The normal distribution is used in inner loops, so it is spared the generic machinery."""
    method = getattr(stats.rv_continuous, name)
    generic = as_written(method)

    def evaluate(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        scale = np.where(np.asarray(scale) > 0, scale, np.nan)
        return standard((np.asarray(x, float) - np.asarray(loc)) / scale, scale)

    @restate(method)
    def distribution(self: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        if type(self) is NORMAL:
            return evaluate(x, *args, **kwargs)
        return generic(self, x, *args, **kwargs)


normal("pdf", lambda z, scale: np.exp(-0.5 * z * z) / (ROOT_2_PI * scale))
normal("logpdf", lambda z, scale: -0.5 * z * z - np.log(ROOT_2_PI * scale))
normal("cdf", lambda z, scale: special.ndtr(z))
normal("sf", lambda z, scale: special.ndtr(-z))
normal("logcdf", lambda z, scale: special.log_ndtr(z))
normal("logsf", lambda z, scale: special.log_ndtr(-z))

decompose = as_written(_multivariate._PSD.__init__)


@restate(_multivariate._PSD.__init__)
def factorise(self: Any, M: Any, *args: Any, lower: bool = True, **kwargs: Any) -> None:
    """Eigenvectors have no derivative where eigenvalues repeat, as at the identity.

    Densities need only some square root of the inverse, and Cholesky's always has one.
    """
    covariance = np.asarray(M)
    decompose(self, stop_gradient(covariance), *args, lower=lower, **kwargs)
    if self.rank < len(covariance):
        decompose(self, covariance, *args, lower=lower, **kwargs)
        return
    factor = np.linalg.cholesky(covariance if lower else covariance.T)
    self._M, self.U = covariance, np.linalg.inv(factor).T
    self.log_pdet = 2 * np.sum(np.log(np.diag(factor)))


def binomial_term(log_count: Any, successes: Any, failures: Any, p: Any) -> Any:
    """Written as powers, which keep their slopes where `p` is 0 or 1, unless those would overflow."""
    logs = log_count + special.xlogy(successes, p) + special.xlog1py(failures, -p)
    powers = np.exp(np.minimum(log_count, 700.0)) * p**successes * (1 - p) ** failures
    return np.where((p == 0) | (p == 1), powers, np.exp(logs))


@restate_in(_ufuncs, "_binom_pmf")
def binomial_mass(k: Any, n: Any, p: Any, /) -> Any:
    return binomial_term(-np.log(n + 1.0) - special.betaln(k + 1.0, n - k + 1.0), k, n - k, p)


@restate_in(_ufuncs, "_nbinom_pmf")
def negative_binomial_mass(k: Any, n: Any, p: Any, /) -> Any:
    return binomial_term(-np.log(n + 1.0 * k) - special.betaln(k + 1.0, n), n, k, p)


@restate_in(_ufuncs, "_beta_pdf")
def beta_density(x: Any, a: Any, b: Any, /) -> Any:
    return binomial_term(-special.betaln(a, b), a - 1.0, b - 1.0, x)


restate_in(_ufuncs, "_beta_ppf")(lambda q, a, b, /: special.betaincinv(a, b, q))
restate_in(_ufuncs, "_binom_cdf")(lambda k, n, p, /: special.betaincc(k + 1.0, n - k, p))
restate_in(_ufuncs, "_binom_sf")(lambda k, n, p, /: special.betainc(k + 1.0, n - k, p))
restate_in(_ufuncs, "_nbinom_cdf")(lambda k, n, p, /: special.betainc(n, k + 1.0, p))
restate_in(_ufuncs, "_nbinom_sf")(lambda k, n, p, /: special.betaincc(n, k + 1.0, p))
