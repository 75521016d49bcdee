import numpy as np
from scipy import stats
from scipy.stats import _multivariate

from adcompiler.rules.scipy.stats import kernels
from samples import positive, real, sample

COUNTS = np.array([0, 2, 5])

for name in ("pdf", "logpdf", "cdf", "sf", "logcdf", "logsf"):
    method = getattr(stats.rv_continuous, name)
    sample(method, real(2, 3), real(3), 1.3, via=getattr(stats.norm, name))
sample(stats.rv_continuous.logpdf, real(3), 4.5, 0.2, 1.3, via=stats.t.logpdf)
sample(stats.rv_continuous.cdf, positive(3), 2.5, via=lambda x, a: stats.gamma(a, scale=a).cdf(x))

for covariance in (np.eye(3), np.eye(3) + 0.2 * real(3, 3)):
    sample(
        _multivariate._PSD.__init__,
        real(4, 3),
        real(3),
        covariance,
        via=stats.multivariate_normal.logpdf,
    )

for name, via, args in (
    ("_binom_pmf", stats.binom.pmf, (COUNTS, 5, 0.3)),
    ("_binom_cdf", stats.binom.cdf, (COUNTS, 5, 0.3)),
    ("_binom_sf", stats.binom.sf, (COUNTS, 5, 0.3)),
    ("_nbinom_pmf", stats.nbinom.pmf, (COUNTS, 2.5, 0.3)),
    ("_nbinom_cdf", stats.nbinom.cdf, (COUNTS, 2.5, 0.3)),
    ("_nbinom_sf", stats.nbinom.sf, (COUNTS, 2.5, 0.3)),
    ("_beta_pdf", stats.beta.pdf, (positive(3) / 2, 2.5, 0.7)),
    ("_beta_cdf", stats.beta.cdf, (positive(3) / 2, 2.5, 0.7)),
    ("_beta_sf", stats.beta.sf, (positive(3) / 2, 2.5, 0.7)),
    ("_beta_ppf", stats.beta.ppf, (positive(3) / 2, 2.5, 0.7)),
):
    sample(tuple(kernels(name)), *args, via=via)

sample(stats.rv_continuous.rvs, 3, real(2), 1.3, via=stats.t.rvs, size=(3, 2), random_state=0)
sample(stats.gaussian_kde.logpdf, real(2, 5), via=lambda x: stats.gaussian_kde(x).logpdf(x[::-1]))
sample(stats.gaussian_kde.evaluate, real(3), via=stats.gaussian_kde(real(6)))
