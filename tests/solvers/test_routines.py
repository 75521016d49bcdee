"""Every public routine in SciPy's three packages of solvers is accounted for."""

import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest
from reference import check
from scipy import integrate, optimize, sparse
from scipy.sparse import linalg

import adcompiler as ad
from adcompiler import table
from adcompiler.table import Kind

table.load()
MODULES = [optimize, integrate, linalg]
if hasattr(optimize, "elementwise"):
    MODULES.append(importlib.import_module("scipy.optimize.elementwise"))
CHAIN = sparse.csc_array(3 * np.eye(3) - np.eye(3, k=1))


def by_complex_ode(a):
    solver = integrate.complex_ode(lambda t, y: -1j * a * y).set_integrator("dop853", rtol=1e-10)
    return solver.set_initial_value([1 + 0j]).integrate(1.0)[0].real


def bowl(x, a):
    return np.exp(x) - a * x


# These search, but solve no equation: their steps are their result. Or they only call others.
THROUGH_PYTHON = {
    "bracket": lambda a: optimize.bracket(bowl, args=(a,))[5],
    "bracket_root": lambda a: MODULES[3].bracket_root(bowl, 0.0, a / 9, args=(2 * a,)).bracket[1],
    "bracket_minimum": lambda a: MODULES[3].bracket_minimum(bowl, a, args=(a,)).f_bracket[1],
    "line_search": lambda a: optimize.line_search(
        lambda x: a * x @ x, lambda x: 2 * a * x, np.ones(2), np.full(2, -4 * a)
    )[0],
    "onenormest": lambda a: linalg.onenormest(a * CHAIN),
    "complex_ode": by_complex_ode,
    "dblquad": lambda a: integrate.dblquad(lambda y, x: a * x * y, 0, a, 0, 1)[0],
    "tplquad": lambda a: integrate.tplquad(lambda z, y, x: x * y * z, 0, a, 0, 1, 0, 1)[0],
}
# Fixed formulas, direct methods and helpers.
NO_SEARCH = {
    "approx_fprime", "check_grad", "rosen", "rosen_der", "rosen_hess", "rosen_hess_prod",
    "show_options", "linprog_verbose_callback", "cumulative_simpson", "cumulative_trapezoid",
    "cumtrapz", "fixed_quad", "lebedev_rule", "newton_cotes", "qmc_quad", "romb", "simps",
    "simpson", "trapezoid", "trapz", "use_solver", "aslinearoperator", "expm", "factorized", "inv",
    "is_sptriangular", "matrix_power", "norm", "spbandwidth",
}  # fmt: skip
ROUTINES = {
    name: f
    for module in MODULES
    for name in module.__all__
    if inspect.isroutine(f := getattr(module, name)) or name in THROUGH_PYTHON
}
REFUSED = [name for name, f in ROUTINES.items() if getattr(table.lookup(f), "reason", "")]


def test_each_has_a_rule_or_is_refused_or_needs_neither():
    assert len(ROUTINES) > 90
    found = {
        name: bool(table.lookup(f)) + (name in THROUGH_PYTHON) + (name in NO_SEARCH)
        for name, f in ROUTINES.items()
    }
    assert [name for name, count in found.items() if count != 1] == []


def test_each_stepper_steps_by_a_rule():
    for cls in integrate.OdeSolver.__subclasses__():
        assert table.lookup(cls.step).kind is table.lookup(cls.dense_output).kind is Kind.RESTATED
    assert table.lookup(integrate.ode.integrate).kind is Kind.RESTATED


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_has_the_public_name_and_the_way_out(name):
    package = next(module.__name__ for module in MODULES if name in module.__all__)
    with pytest.raises(ad.DifferentiationError, match=rf"{package}\.{name}\b.*implicit"):
        ad.grad(lambda a: ROUTINES[name](a))(1.0)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(THROUGH_PYTHON.keys() & ROUTINES.keys()))
def test_those_that_run_through_python(name):
    check(THROUGH_PYTHON[name], 1.7, order=1, tolerance=1e-5)


@pytest.mark.slow
def test_a_missing_name_costs_only_its_own_rule():
    program = """if True:
        from scipy import integrate, optimize
        from scipy.sparse import linalg
        del optimize.ridder, optimize.fmin, optimize.leastsq, linalg.minres, linalg.lobpcg
        del integrate.quad_vec, integrate.ode
        from adcompiler import table
        for f in (optimize.brentq, optimize.fmin_cg, optimize.nnls, linalg.cg, linalg.svds):
            assert table.lookup(f), f
        assert all(map(table.lookup, (integrate.nquad, integrate.odeint, integrate.RK45.step)))
    """
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)
