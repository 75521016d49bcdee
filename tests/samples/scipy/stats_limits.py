import numpy as np
from scipy import stats
from scipy.stats import _morestats

from adcompiler.rules.shared.scipy_private import present
from samples import positive, real, sample

POINTS, SHAPES = np.array([0.3, 0.9, 0.6]), np.array([0.0, 0.7, -0.2])

for distribution, names in (
    (stats.genpareto, ("_logpdf", "_logsf")),
    (stats.genextreme, ("_loglogcdf", "_logpdf", "_ppf", "_isf")),
    (stats.skewnorm, ("_pdf", "_logpdf")),
):
    for method in present(type(distribution), *names):
        sample(method, POINTS, SHAPES, via=method.__get__(distribution))

for power in (0.0, 2.0):
    sample(_morestats._yeojohnson_transform, real(4), power, via=stats.yeojohnson)


def checked(distribution):
    return lambda *shapes: distribution._argcheck(*shapes) * sum(shapes)


for distribution in (stats.kappa4, stats.pearson3, stats.ncx2, stats.triang):
    shapes = [0.3, 0.6][: distribution.numargs]
    sample(type(distribution)._argcheck, *shapes, via=checked(distribution))

sample(type(stats.trapezoid)._munp, 2, 0.3, 0.6, via=stats.trapezoid._munp)
sample(type(stats.truncpareto)._munp, 1, positive(1) + 1, 5.0, via=stats.truncpareto._munp)
sample(type(stats.genpareto)._munp, 2, positive(1) / 5, via=stats.genpareto._munp)
sample(type(stats.genextreme)._stats, positive(1), via=lambda c: stats.genextreme._stats(c)[0])
sample(stats.boxcox_llf, 0.4, positive(4), via=stats.boxcox_llf)
sample(stats.pmean, positive(4), 0.4, via=stats.pmean)
sample(stats.iqr, positive(4), 0.4, via=lambda x, scale: stats.iqr(x, scale=scale))
sample(stats.power_divergence, 0.4, via=lambda p: stats.power_divergence([2, 5], lambda_=p)[0])
sample(stats.rv_continuous.moment, 2, 0.4, 1.3, via=stats.norm.moment)
for distribution in (stats.gennorm, stats.dweibull, stats.dgamma):
    for method in present(type(distribution), "_cdf", "_sf", "_ppf", "_isf"):
        sample(method, POINTS, via=lambda x, f=method, d=distribution: f(d, x, np.array(1.5)))
sample(stats.yeojohnson_llf, 0.4, real(4))
