"""SciPy: its own Python code with no rule, the edges of its rules, and what is refused."""

import math
import subprocess
import sys

import numpy as np
import pytest
from reference import check
from samples import positive, real
from scipy import integrate, interpolate, optimize, sparse, special, stats
from scipy.sparse import linalg
from scipy.spatial import distance

import adcompiler as ad

X, Y = np.cumsum(positive(6)), real(6)
STIFFNESS = sparse.diags([-1.0, 3.0, -1.0], [-1, 0, 1], shape=(6, 6))


def decay(y):
    solution = integrate.solve_ivp(lambda t, u: -u * y, (0, 1), np.ones(6), rtol=1e-10, atol=1e-10)
    return solution.y[:, -1].sum()


@pytest.mark.parametrize(
    "f",
    [
        lambda y: stats.zscore(y)[0] + stats.skew(y),
        lambda y: stats.pearsonr(X, y).statistic + stats.linregress(X, y).stderr,
        lambda y: stats.poisson(np.exp(y)).logpmf(2).sum(),
        lambda y: stats.betabinom.entropy(3, y[0] + 2, y[1] + 2),  # it vectorises over `self`
        lambda y: integrate.simpson(y * y, x=X + 0.1 * y),
        lambda y: interpolate.interp1d(X, y, fill_value="extrapolate")(X + y).sum(),
        lambda y: linalg.cg(STIFFNESS + sparse.diags(y), y, rtol=1e-13)[0][0],
        decay,
    ],
)
def test_python_in_scipy_needs_no_rule(f):
    check(f, Y, order=1)


def test_rosenbrock_matches_its_published_derivatives():
    np.testing.assert_allclose(ad.grad(optimize.rosen)(Y), optimize.rosen_der(Y))
    np.testing.assert_allclose(ad.hvp(optimize.rosen)(Y, X), optimize.rosen_hess_prod(Y, X))


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (special.expit, 50.0, math.exp(-50)),
        (special.log_expit, 700.0, math.exp(-700)),
        (special.log_expit, -1e4, 1.0),
        (special.log_ndtr, -1e6, 1e6 + 1e-6),
        (special.log_ndtr, 1e3, 0.0),
        (special.erfcx, 1e8, -1e-16 / math.sqrt(math.pi)),
        (special.dawsn, -1e8, -0.5e-16),
        (special.exprel, 1e-12, 0.5),
        (special.rgamma, -3.0, -6.0),
        (special.j1, 0.0, 0.5),
        (special.ellipk, 1e-13, math.pi / 8),
        (lambda a: special.betaln(a, 1.0), 1e12, -1e-12),
        (lambda power: special.boxcox(math.e, power), 1e-12, 0.5),
        (lambda y: special.xlogy(0.0, y), 0.0, 0.0),
        (lambda a: special.logsumexp([a, 1e17]), 1e17, 0.5),
        (lambda a: special.logsumexp([a, -np.inf]), -1e4, 1.0),
        (lambda b: special.logsumexp([0.0, 1e3], b=[b, 0.0]), 2.0, 0.5),
        (lambda p: stats.binom.pmf(1, 4, p), 0.0, 4.0),
        (lambda x: stats.norm.logcdf(x, scale=2.0), -2e6, 0.5e6),
    ],
)
def test_slopes_stay_accurate_where_the_textbook_formula_does_not(f, x, slope):
    assert ad.grad(f)(x) == pytest.approx(slope, rel=1e-11, abs=0)
    assert ad.jvp(f, (x,), (1.0,))[1] == pytest.approx(slope, rel=1e-11, abs=0)


def test_the_curvature_of_log_ndtr_far_in_its_tail():
    assert ad.grad(ad.grad(special.log_ndtr))(-1e6) == pytest.approx(-1.0, rel=1e-10)


@pytest.mark.parametrize("x", [1e-6, 0.3, 5.0, 200.0])
def test_incomplete_gamma_along_its_shape(x):
    want = math.exp(-x) * (math.log(x) + np.euler_gamma) + special.exp1(x)
    assert ad.grad(special.gammaincc)(1.0, x) == pytest.approx(want, rel=1e-9, abs=0)


@pytest.mark.parametrize("a", [0.01, 0.5, 3.0, 400.0])
@pytest.mark.parametrize("x", [0.2, 0.999])
def test_incomplete_beta_along_its_shapes(a, x):
    """With the other parameter at 1, the function is a power."""
    want = x**a * math.log(x)
    assert ad.grad(special.betainc)(a, 1.0, x) == pytest.approx(want, rel=1e-9, abs=0)
    assert ad.grad(special.betaincc, 1)(1.0, a, 1 - x) == pytest.approx(want, rel=1e-9, abs=0)


def test_distances_far_from_the_origin():
    points = 1e9 + np.array([[0.0, 0.0], [3.0, 4.0]])
    found = ad.grad(lambda x: distance.cdist(x, x).sum())(points)
    np.testing.assert_allclose(found, [[-1.2, -1.6], [1.2, 1.6]], rtol=1e-12)


def test_a_sparse_entry_that_is_zero_keeps_its_derivative():
    def f(theta):
        return linalg.spsolve((STIFFNESS.tocsr() + sparse.diags(theta, 1)).tocsc(), Y) @ X

    inverse = np.linalg.inv(STIFFNESS.toarray())
    np.testing.assert_allclose(ad.grad(f)(np.zeros(5)), -(X @ inverse)[:-1] * (inverse @ Y)[1:])


@pytest.mark.parametrize(
    ("f", "named"),
    [
        (lambda v: special.jv(v, 1.0), "jv, argument 1"),
        (lambda a: stats.gamma.rvs(a, random_state=0), "no source"),
        (lambda a: distance.cdist([[a]], [[1.0]], "hamming").sum(), "cdist_hamming"),
        (lambda a: linalg.splu(a * STIFFNESS.tocsc()).U.sum(), "U"),
        (lambda a: interpolate.CubicSpline(X, a * Y).roots().sum(), "real_roots"),
    ],
)
def test_what_has_no_rule_is_refused_by_name(f, named):
    with pytest.raises(ad.DifferentiationError, match=rf"\b{named}\b"):
        ad.grad(f)(1.5)


def test_a_refusal_inside_scipy_says_which_call_needs_a_rule():
    with pytest.raises(ad.DifferentiationError, match="Give scipy.spatial.distance.cdist a rule"):
        ad.grad(lambda a: distance.cdist([[a]], [[1.0]], "hamming").sum())(1.5)


@pytest.mark.parametrize("shape", [0.0, 5e-17])
@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda c: stats.genpareto.logpdf(3.0, c), 3**2 / 2 - 3),
        (lambda c: stats.genextreme.logcdf(3.0, c), math.exp(-3) * 3**2 / 2),
        (lambda a: stats.skewnorm.logpdf(3.0, a), 3 * math.sqrt(2 / math.pi)),
        (lambda power: stats.yeojohnson([3.0], power)[0], math.log(4) ** 2 / 2),
    ],
)
def test_a_shape_keeps_its_slope_where_scipy_switches_formulas(f, slope, shape):
    assert ad.value_and_grad(f)(shape) == pytest.approx((f(shape), slope), rel=1e-12)


@pytest.mark.parametrize(
    ("f", "limit"),
    [
        (lambda h: stats.kappa4.logpdf(0.5, h, 0.1), 0.0),
        (lambda skew: stats.pearson3.cdf(0.5, skew), 0.0),
        (lambda nc: stats.ncx2.logpdf(0.5, 3, nc), 0.0),
        (lambda c: stats.triang.pdf(0.5, c), 1.0),
        (lambda d: stats.trapezoid.mean(0.5, d), 1.0),
        (lambda b: stats.truncpareto.mean(b, 5.0), 1.0),
        (lambda c: stats.genextreme.mean(c), 0.0),
        (lambda power: stats.boxcox_llf(power, X), 0.0),
    ],
)
def test_other_limiting_shapes_are_refused_unless_constant(f, limit):
    with pytest.raises(ad.DifferentiationError, match="Use a value nearby"):
        ad.grad(f)(limit)
    assert ad.grad(lambda y: y * f(limit))(2.0) == pytest.approx(f(limit))


def test_rules_import_no_part_of_scipy_that_the_user_has_not():
    program = """if True:
        import sys, adcompiler, numpy
        adcompiler.grad(numpy.sin)(1.0)
        assert "scipy" not in sys.modules
        import scipy.special
        parts = lambda: {name for name in sys.modules if name.startswith("scipy.")}
        before = parts()
        assert adcompiler.grad(scipy.special.expit)(0.0) == 0.25
        assert parts() == before
    """
    subprocess.run([sys.executable, "-c", program], check=True)
