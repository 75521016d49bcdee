import numpy as np
from scipy import optimize

from samples import positive, real, sample

T = np.linspace(0, 2, 5)
Y = 2 * np.exp(-T) + 0.05 * real(5)
TIGHT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}


def decay(t, height, rate):
    return height * np.exp(-rate * t)


def slopes(t, height, rate):
    return np.stack([decay(t, 1, rate), -t * decay(t, height, rate)], 1)


def misfit(p, y):
    return decay(T, *p) - y


def jac(p, y):
    return slopes(T, *p)


sample(
    optimize.least_squares,
    Y,
    via=lambda y: optimize.least_squares(misfit, [1, 1], jac, args=(y,), **TIGHT).x,
    tolerance=1e-4,
)
sample(
    optimize.leastsq,
    Y,
    via=lambda y: optimize.leastsq(misfit, [1, 1], (y,), jac, **TIGHT)[0],
    tolerance=1e-4,
)
sample(
    optimize.curve_fit,
    Y,
    via=lambda y: optimize.curve_fit(decay, T, y, jac=slopes, **TIGHT),
    tolerance=1e-4,
)
sample(optimize.nnls, real(5, 3), real(5), via=lambda a, b: optimize.nnls(a, b))
sample(
    optimize.lsq_linear,
    real(5, 3),
    0.1,
    via=lambda a, high: optimize.lsq_linear(a, Y, (-high, high), "bvls").x,
)
sample(
    optimize.isotonic_regression,
    real(5),
    positive(5),
    via=lambda y, w: optimize.isotonic_regression(y, weights=w).x,
)
