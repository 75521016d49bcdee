from scipy import integrate

from samples import positive, sample
from samples.solvers.initial_values import TIGHT, logistic


def by_ode(y0, rate):
    solver = integrate.ode(logistic).set_integrator("dop853", **TIGHT).set_initial_value(y0)
    solver.f = lambda t, y: logistic(t, y, rate)
    return solver.integrate(0.3) + solver.integrate(rate / (1.0 + rate))


def by_steps(y0, rate):
    solver = integrate.DOP853(lambda t, y: logistic(t, y, rate), 0.0, y0, rate, **TIGHT)
    while solver.status == "running":
        solver.step()
    return solver


sample(integrate.ode.integrate, positive(2), 0.7, via=by_ode)
sample(integrate.OdeSolver.step, 0.1, via=lambda k: by_steps([0.5], k).y)
sample(
    integrate.OdeSolver.dense_output, 0.1, via=lambda k: by_steps([0.5], k).dense_output()(0.99 * k)
)
