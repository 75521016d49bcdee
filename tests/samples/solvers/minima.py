"""A minimum is found to half the digits of its value, and finite differences lose more."""

import numpy as np
from scipy import optimize

from samples import positive, sample

P = positive(2)
BOX = [(-2.0, 2.0)]
QUIET = {"disp": 0}


def well(x, p):
    return np.sum(np.exp(x) - p[0] * x + p[1] * x * x)


def slope(x, p):
    return np.exp(x) - p[0] + 2 * p[1] * x


def minimiser(name, call, tolerance=1e-3):
    solver = getattr(optimize, name)
    sample(solver, P, via=lambda p: call(solver, p), tolerance=tolerance)


minimiser("minimize", lambda f, p: f(well, [0.5], (p,), jac=slope, tol=1e-12).x, 1e-5)
minimiser("minimize_scalar", lambda f, p: f(well, args=(p,)).fun, 1e-6)
minimiser("fmin", lambda f, p: f(well, [0.5], (p,), 1e-9, 1e-15, **QUIET))
minimiser("fmin_powell", lambda f, p: f(well, [0.5], (p,), 1e-9, 1e-15, **QUIET))
minimiser("fmin_bfgs", lambda f, p: f(well, [0.5], slope, (p,), 1e-9, **QUIET))
minimiser("fmin_cg", lambda f, p: f(well, [0.5], slope, (p,), 1e-9, **QUIET))
minimiser("fmin_ncg", lambda f, p: f(well, [0.5], slope, args=(p,), avextol=1e-9, **QUIET))
minimiser("fminbound", lambda f, p: f(well, -2, 2, (p,), 1e-10))
minimiser("brent", lambda f, p: f(well, (p,)))
minimiser("golden", lambda f, p: f(well, (p,), full_output=True)[1])
minimiser("fmin_l_bfgs_b", lambda f, p: f(well, [0.5], slope, (p,), factr=1, pgtol=1e-10)[:2])
minimiser(
    "fmin_tnc", lambda f, p: f(well, [0.5], slope, (p,), ftol=0, xtol=0, pgtol=1e-9, **QUIET)[0]
)
minimiser(
    "fmin_slsqp",
    lambda f, p: f(well, [1.5], ieqcons=[lambda x, p: x[0] - p[0]], args=(p,), acc=1e-12, **QUIET),
)
minimiser("fmin_cobyla", lambda f, p: f(well, [1.5], lambda x, p: x[0] - p[0], (p,), rhoend=1e-6))
minimiser("differential_evolution", lambda f, p: f(well, BOX, (p,), popsize=5, tol=1, seed=0).fun)
minimiser("dual_annealing", lambda f, p: f(well, BOX, (p,), maxiter=2, seed=0).fun)
minimiser("shgo", lambda f, p: f(lambda x: well(x, p), BOX, n=4, options={"f_tol": 1e-14}).fun)
minimiser("direct", lambda f, p: f(well, BOX, args=(p,), len_tol=1e-4).fun)
minimiser(
    "basinhopping", lambda f, p: f(well, [0.5], 1, minimizer_kwargs={"args": (p,)}, seed=0).fun
)
minimiser("brute", lambda f, p: f(well, BOX, (p,), 5, True, optimize.fmin_bfgs)[1])
minimiser("linprog", lambda f, p: f(-p, [[1, 2 * p[0]], [4, 1]], 3 * p).fun, 1e-6)
