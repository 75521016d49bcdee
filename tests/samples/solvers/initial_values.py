import numpy as np
from scipy import integrate

from samples import positive, sample

TIGHT = {"rtol": 1e-11, "atol": 1e-12}


def logistic(t, y, rate):
    return rate * y * (1 + t - y)


sample(
    integrate.solve_ivp,
    positive(2),
    0.7,
    via=lambda y0, k: integrate.solve_ivp(logistic, (0, k), y0, "DOP853", args=(k,), **TIGHT).y[
        :, -1
    ],
)
sample(
    integrate.odeint,
    np.array([0.1, 0.5, 0.9]),
    0.7,
    via=lambda t, k: integrate.odeint(logistic, 0.5, t, (k,), tfirst=True, **TIGHT),
)
