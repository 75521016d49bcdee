import functools

import numpy as np
from scipy import optimize

from samples import positive, sample

P = positive(2)


def kepler(anomaly, p):
    return anomaly - 0.5 * p[0] * np.sin(anomaly) - p[1]


def bracketed(solver):
    return lambda p: solver(kepler, 0, 4, (p,), xtol=1e-14, full_output=True)[1].root


def quasi_newton(solver):
    return lambda p: solver(lambda x: -kepler(x, p), np.ones(1), f_tol=1e-12)


for name in ("brentq", "brenth", "ridder", "bisect", "toms748"):
    sample(getattr(optimize, name), P, via=bracketed(getattr(optimize, name)))
sample(optimize.anderson, P, via=quasi_newton(functools.partial(optimize.anderson, M=1)))
for name in ("broyden1", "broyden2", "linearmixing", "diagbroyden", "excitingmixing"):
    sample(getattr(optimize, name), P, via=quasi_newton(getattr(optimize, name)))
sample(
    optimize.newton_krylov,
    P,
    via=lambda p: optimize.newton_krylov(lambda x: kepler(x, p), np.ones(1), f_tol=1e-12),
)
sample(optimize.newton, P, via=lambda p: optimize.newton(kepler, 1.0, args=(p,), tol=1e-12))
sample(optimize.fsolve, P, via=lambda p: optimize.fsolve(kepler, 1.0, p, xtol=1e-12))
sample(optimize.root, P, via=lambda p: optimize.root(kepler, 1.0, p, tol=1e-12).x)
sample(optimize.root_scalar, P, via=lambda p: optimize.root_scalar(kepler, p, bracket=(0, 4)).root)
sample(
    optimize.fixed_point,
    P,
    via=lambda p: optimize.fixed_point(lambda x: x - kepler(x, p), 1.0, xtol=1e-12),
)
