"""Distributions. Their generic machinery is Python, so most need only `scipy.special`."""

import math
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.spatial import distance

from adcompiler.api.controls import stop_gradient
from adcompiler.rules.shared.scipy_private import as_written, present, private, restate_around
from adcompiler.table import native, restate

NORMAL = type(stats.norm)
ROOT_2_PI = math.sqrt(2 * math.pi)


def normal(name: str, standard: Any) -> None:
    """The normal distribution is used in inner loops, so it is spared the generic machinery."""
    method = getattr(stats.rv_continuous, name)
    generic = as_written(method)

    def evaluate(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        scale = np.where(np.asarray(scale) > 0, np.asarray(scale, float), np.nan)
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

draw = as_written(stats.rv_continuous.rvs)


@restate(stats.rv_continuous.rvs)
def shifted_draw(
    self: Any, *args: Any, size: Any = None, random_state: Any = None, **kwargs: Any
) -> Any:
    """A standard draw is a constant, unless a shape parameter is active, which is refused."""
    if not isinstance(self, stats.rv_continuous):
        return draw(self, *args, size=size, random_state=random_state, **kwargs)
    shapes, loc, scale = self._parse_args(*args, **kwargs)
    if not np.all(np.asarray(scale) >= 0):
        raise ValueError("the scale must not be negative")
    origin = np.zeros(np.broadcast_shapes(np.shape(loc), np.shape(scale)))
    standard = draw(self, *shapes, loc=origin, size=size, random_state=random_state)
    return standard * np.asarray(scale) + np.asarray(loc)


def factorise(
    decompose: Any, self: Any, M: Any, *args: Any, lower: bool = True, **kwargs: Any
) -> None:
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


restate_around(private("scipy.stats._multivariate:_PSD"), "__init__", factorise)
# SciPy 1.13 keeps these kernels in `_boost`, where it calls a mass a density.
KERNELS = private("scipy.special._ufuncs"), getattr(stats, "_boost", stats)


def kernels(name: str) -> list[Any]:
    return [*present(KERNELS[0], name), *present(KERNELS[1], name.replace("pmf", "pdf"))]


def binomial_term(log_count: Any, successes: Any, failures: Any, p: Any) -> Any:
    """Logarithms do not overflow, but only powers keep their slopes where `p` is 0 or 1."""
    logs = log_count + special.xlogy(successes, p) + special.xlog1py(failures, -p)
    powers = np.exp(np.minimum(log_count, 700.0)) * p**successes * (1 - p) ** failures
    return np.where((p == 0) | (p == 1), powers, np.exp(logs))


@restate(*kernels("_binom_pmf"))
def binomial_mass(k: Any, n: Any, p: Any, /) -> Any:
    return binomial_term(-np.log(n + 1.0) - special.betaln(k + 1.0, n - k + 1.0), k, n - k, p)


@restate(*kernels("_nbinom_pmf"))
def negative_binomial_mass(k: Any, n: Any, p: Any, /) -> Any:
    return binomial_term(-np.log(n + 1.0 * k) - special.betaln(k + 1.0, n), n, k, p)


@restate(*kernels("_beta_pdf"))
def beta_density(x: Any, a: Any, b: Any, /) -> Any:
    return binomial_term(-special.betaln(a, b), a - 1.0, b - 1.0, x)


restate(*kernels("_beta_cdf"))(lambda x, a, b, /: special.betainc(a, b, x))
restate(*kernels("_beta_sf"))(lambda x, a, b, /: special.betaincc(a, b, x))
restate(*kernels("_beta_ppf"))(lambda q, a, b, /: special.betaincinv(a, b, q))
restate(*kernels("_binom_cdf"))(lambda k, n, p, /: special.betaincc(k + 1.0, n - k, p))
restate(*kernels("_binom_sf"))(lambda k, n, p, /: special.betainc(k + 1.0, n - k, p))
restate(*kernels("_nbinom_cdf"))(lambda k, n, p, /: special.betainc(n, k + 1.0, p))
restate(*kernels("_nbinom_sf"))(lambda k, n, p, /: special.betaincc(n, k + 1.0, p))


@restate(stats.gaussian_kde.logpdf)
def log_kernel_density(self: Any, x: Any) -> Any:
    points = np.atleast_2d(x)
    if len(points) != self.d:
        points = points.reshape(self.d, 1)
    whitening = np.linalg.inv(self.cho_cov)
    squares = distance.cdist((whitening @ points).T, (whitening @ self.dataset).T, "sqeuclidean")
    log_volume = np.sum(np.log(ROOT_2_PI * np.diag(self.cho_cov)))
    return special.logsumexp(-0.5 * squares, axis=1, b=self.weights) - log_volume


restate(stats.gaussian_kde.evaluate)(lambda self, points: np.exp(self.logpdf(points)))

# Results such as that of `pearsonr` are tuples with more fields, which these only store. They are
# made by exec, so they have no source to compile.
native(
    *(
        store
        for cls in tuple.__subclasses__()
        if cls.__module__.startswith("scipy.") and "_extra_fields" in vars(cls)
        for store in present(cls, "__init__", "__setattr__")
    )
)
