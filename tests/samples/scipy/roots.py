import numpy as np
from scipy import optimize

from samples import positive, sample


def kepler(anomaly, p):
    return anomaly - 0.5 * p[0] * np.sin(anomaly) - p[1]


def solved_by(solver):
    return lambda p, high: solver(kepler, 0, high, p, xtol=1e-14, full_output=True)[1].root


for solver in (optimize.brentq, optimize.brenth, optimize.ridder, optimize.bisect):
    sample(solver, positive(2), 4.0, via=solved_by(solver))
