import numpy as np
from scipy import integrate

from samples import positive, sample

TIGHT = {"rtol": 1e-11, "atol": 1e-12}


def logistic(t, y, rate):
    return rate * y * (1 + t - y)


def by_ode(y0, rate):
    solver = integrate.ode(logistic).set_integrator("dop853", **TIGHT).set_initial_value(y0)
    solver.f = lambda t, y: logistic(t, y, rate)
    return solver.integrate(0.3) + solver.integrate(rate)


def by_steps(y0, rate):
    solver = integrate.DOP853(lambda t, y: logistic(t, y, rate), 0.0, y0, rate, **TIGHT)
    while solver.status == "running":
        solver.step()
    return solver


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
sample(integrate.ode.integrate, positive(2), 0.7, via=by_ode)
sample(integrate.OdeSolver.step, 0.1, via=lambda k: by_steps([0.5], k).y)
sample(
    integrate.OdeSolver.dense_output, 0.1, via=lambda k: by_steps([0.5], k).dense_output()(0.99 * k)
)
