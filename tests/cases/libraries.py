"""Functions that only call NumPy's and SciPy's own Python code."""

import numpy as np
from scipy import integrate, optimize, stats
from scipy.spatial import distance

from cases.registry import case


@case(lambda rng: (rng.normal(size=6),))
def rosenbrock(x):
    """The test function that ships with scipy.optimize."""
    return optimize.rosen(x)


@case(lambda rng: (rng.normal(size=5), rng.uniform(-1, 1, size=8)), wrt=(0, 1))
def chebyshev_series(coefficients, x):
    """Clenshaw evaluation of the derivative of a Chebyshev series."""
    chebyshev = np.polynomial.chebyshev
    return chebyshev.chebval(x, chebyshev.chebder(coefficients)).sum()


@case(lambda rng: (rng.normal(size=9), np.cumsum(rng.uniform(0.5, 1, size=9))), wrt=(0, 1))
def simpson_rule(y, x):
    """Simpson's rule on an uneven grid."""
    return integrate.simpson(y, x=x)


@case(lambda rng: (rng.uniform(0.5, 2, size=6), rng.uniform(0.5, 2, size=6)), wrt=(0, 1))
def vector_distances(u, v):
    """Three distances that scipy.spatial computes in Python."""
    return distance.cosine(u, v) + distance.minkowski(u, v, p=3) + distance.jensenshannon(u, v)


@case(lambda rng: (0.3, 1.4, rng.normal(size=12)), wrt=(0, 1, 2))
def normal_log_density(loc, scale, data):
    """The normal log density through the generic distribution machinery."""
    return stats.norm.logpdf(data, loc=loc, scale=scale).sum()


@case(lambda rng: (rng.gamma(2.0, size=15),))
def sample_shape(data):
    """Skewness and kurtosis, behind SciPy's axis and NaN-policy decorator."""
    return stats.skew(data) + stats.kurtosis(data, bias=False)
