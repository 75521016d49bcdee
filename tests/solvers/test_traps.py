"""Solvers whose steps say nothing of the derivative of their answer, against closed forms."""

import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special
from scipy.sparse import linalg

import adcompiler as ad
from adcompiler.rules.solvers import models

TIGHT = {"rtol": 1e-9, "atol": 1e-11}
CHAIN = 2.5 * np.eye(6) - np.eye(6, k=1) - np.eye(6, k=-1)
FIRST_ROW = np.linalg.inv(CHAIN)[0]


def end_of(rate, end, start, method="RK45"):
    return integrate.solve_ivp(rate, (0.0, end), start, method, **TIGHT).y[0, -1]


def tilted(x, a):
    return np.exp(x[0]) - a * x[0] + (x[1] - x[0]) ** 2


def conserving_chain(p):
    moves = np.array([[1 - p, p], [0.25, 0.75]])
    # It starts at its limit.
    return optimize.fixed_point(lambda x: x @ moves, np.full(2, 0.5), method="iteration")[0]


def after_a_failure(a):
    found = optimize.root(lambda x: np.tanh(x) - a, [50.0])
    return found.x[0] if found.success else np.arctanh(a)


def after_a_jump(stop):
    dropped = end_of(lambda t, y: (t < stop) - y, 3.0, [0.0])
    return stop**2 if dropped > 0 else 0.0


TRAPS = {
    "at rest": (
        lambda a: end_of(lambda t, y: [y[1], -4 * np.sin(y[0])], 6.0, [a, 0.0]),
        0.0,
        math.cos(12.0),
    ),
    "steady": (lambda s: end_of(lambda t, y: s - y, 2.0, [3.0], "Radau"), 3.0, 1 - math.exp(-2)),
    "switched": (
        lambda a: end_of(lambda t, y: (a if t < 1 else 0.0) - y, 3.0, [0.0]),
        2.0,
        math.exp(-2) - math.exp(-3),
    ),
    "no dose": (
        lambda a: end_of(lambda t, y: a * (6 < t < 7) - 0.1 * y, 10.0, [0.0]),
        0.0,
        10 * (math.exp(-0.3) - math.exp(-0.4)),
    ),
    "no time": (lambda end: end_of(lambda t, y: -0.7 * y, end, [2.0]), 0.0, -1.4),
    "flat integrand": (
        lambda a: integrate.quad(lambda t: 1 + a * np.cos(40 * t), 0, 5)[0],
        0.0,
        math.sin(200) / 40,
    ),
    "no load": (lambda b: linalg.cg(CHAIN, b, rtol=1e-12)[0][0], np.zeros(6), FIRST_ROW),
    "even load": (lambda b: linalg.cg(CHAIN, b, rtol=1e-12)[0][0], np.ones(6), FIRST_ROW),
    "warm newton": (
        lambda e: optimize.newton(lambda x: x - e * np.sin(x) - 1.1, 1.1),
        0.0,
        math.sin(1.1),
    ),
    "warm minimum": (lambda a: optimize.minimize(tilted, [0, 0], (a,)).x.sum(), 1.0, 2.0),
    "simplex": (
        lambda a: optimize.minimize(tilted, [1, 1], (a,), "Nelder-Mead", tol=1e-9).x.sum(),
        1.6,
        1.25,
    ),
    "no exponent": (lambda t: linalg.expm_multiply(t * CHAIN, np.ones(6))[0], 0.0, 1.5),
    "conserving chain": (conserving_chain, 0.25, -1.0),
    "more equations": (
        lambda a: optimize.root(lambda x: [x[0] - a, x[0] - 1], [0.0], method="lm").x[0],
        3.0,
        0.5,
    ),
    "after a failure": (after_a_failure, 0.5, 4 / 3),
    "after a jump": (after_a_jump, 1.5, 3.0),
}


@pytest.mark.parametrize(("f", "x", "slope"), TRAPS.values(), ids=TRAPS)
def test_trap(f, x, slope):
    value, gradient = ad.value_and_grad(f)(x)
    assert value == f(x)
    assert_allclose(gradient, slope, rtol=1e-6)
    assert_allclose(ad.jvp(f, (x,), (x + 1,))[1], np.sum((x + 1) * slope), rtol=1e-6)


def decay(p, method, **options):
    run = integrate.solve_ivp(
        lambda t, y: p[1] - p[0] * y, (0, 2), [1.0], method, [1, 2], **options
    )
    return run.y[0]


def decay_slopes(k, supply, t):
    fall = np.exp(-k * t)
    return np.stack([-supply / k**2 * (1 - fall) - (1 - supply / k) * t * fall, (1 - fall) / k], 1)


@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"])
@pytest.mark.parametrize("spare", [0, 30], ids=["forward", "adjoint"])
@pytest.mark.parametrize("supply", [0.2, 0.7], ids=["moves", "rests"])
def test_each_method_is_as_accurate_as_it_is_asked_to_be(method, spare, supply):
    p, want = np.array([0.7, supply, *np.ones(spare)]), decay_slopes(0.7, supply, np.array([1, 2]))
    for options, rtol in ({}, 1e-2), ({"rtol": 1e-7, "atol": 1e-9}, 1e-5):
        value, pullback = ad.vjp(lambda p, options=options: decay(p, method, **options), p)
        assert np.array_equal(value, decay(p, method, **options))
        assert_allclose(pullback(np.ones(2))[0][:2], want.sum(axis=0), rtol=rtol)


def test_the_report_is_that_of_a_plain_call():
    def counted(k):
        run = integrate.solve_ivp(lambda t, y: -k * y, (0, 1), np.ones(30))
        return run.y[0, -1], (run.nfev, run.success, len(run.t), run.sol)

    assert ad.grad(counted, has_aux=True)(np.ones(30))[1] == counted(np.ones(30))[1]


def test_the_adjoint_of_a_solution_that_dies_away():
    def left(start):
        options = {"t_eval": [25.0], "rtol": 1e-8, "atol": 1e-24}
        return integrate.solve_ivp(lambda t, y: -y, (0, 25), start, **options).y.sum()

    assert_allclose(ad.grad(left)(np.ones(20)), math.exp(-25), rtol=1e-6)


def test_each_entry_of_a_table_of_controls_is_seen():
    knots = np.linspace(0.0, 4.0, 41)

    def filled(u):
        return integrate.solve_ivp(lambda t, y: np.interp(t, knots, u), (0, 4), [0.0]).y[0, -1]

    assert_allclose(ad.grad(filled)(np.ones(41)), [0.05, *[0.1] * 39, 0.05], rtol=1e-2)


def test_a_thousand_parameters_take_one_pass_and_little_memory(monkeypatch):
    def total(k):
        return integrate.solve_ivp(lambda t, y: -k * y, (0, 2), np.ones(1000), t_eval=[2], **TIGHT)

    k, gradient = np.linspace(0.5, 1.5, 1000), ad.grad(lambda k: total(k).y.sum())
    assert_allclose(gradient(k), -2 * np.exp(-2 * k), rtol=1e-7)
    calls, compiled, plain_calls = [], models.Model.compiled, total(k).nfev

    def counting(*args, **options):
        f = compiled(*args, **options)
        return lambda *args: calls.append(None) or f(*args)

    monkeypatch.setattr(models.Model, "compiled", counting)
    tracemalloc.start()
    gradient(k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < len(calls) < 2 * plain_calls
    assert peak < 3 * plain_calls * k.nbytes


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 40], ids=["forward", "adjoint"])
def test_with_jit_the_derivative_of_the_rate_is_a_kernel(size, monkeypatch):
    def total(k):
        return integrate.odeint(lambda y, t: -k * y * y, np.ones(size), [0, 2])[1].sum()

    programs, fastest = [], models._fastest
    monkeypatch.setattr(
        models, "_fastest", lambda *args: programs.append(fastest(*args)) or programs[-1]
    )
    k = np.linspace(0.5, 1.5, size)
    assert_allclose(ad.grad(total, jit=True)(k), -2 / (1 + 2 * k) ** 2, rtol=1e-5)
    kernel = programs[-1]._loaded[1].__globals__["model_kernel"].compiled
    assert kernel.dispatcher.signatures and not kernel.failures


def test_threads_integrate_side_by_side():
    points = [np.array([k, 0.2]) for k in np.linspace(0.5, 1.5, 8)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda p: ad.jacobian(decay)(p, "RK45", **TIGHT), points)
    assert_allclose(list(found), [decay_slopes(*p, np.array([1, 2])) for p in points], rtol=1e-6)


def cube_root(a):
    return optimize.brentq(lambda t: t**3 - a, 0, a + 1)


def gaussian_area(x):
    return integrate.quad(lambda t: math.exp(-t * t), -x, 2 * x)[0]


@pytest.mark.parametrize(
    ("f", "x", "derivatives"),
    [
        (cube_root, 8.0, [1 / 12, -1 / 144, 5 / 3456]),
        # SciPy returns early from an empty interval.
        pytest.param(gaussian_area, 0.0, [3, 0, -18], marks=pytest.mark.slow),
        pytest.param(
            lambda k: end_of(lambda t, y: k * y, 2.0, [1.0]), 0.0, [2, 4, 8], marks=pytest.mark.slow
        ),
    ],
)
def test_third_order(f, x, derivatives):
    assert ad.value_and_grad(f)(x)[0] == f(x)
    for want in derivatives:
        assert ad.jvp(f, (x,), (1.0,))[1] == pytest.approx(want)
        assert (f := ad.grad(f))(x) == pytest.approx(want)


def test_what_is_the_same_at_all_of_many_minima():
    def spring(length):
        found = optimize.minimize(lambda x: np.cosh(x[1] - x[0] - length**2) * length, [0.0, 1.0])
        return found.x, found.fun

    assert ad.grad(lambda a: spring(a)[1])(1.5) == pytest.approx(1.0)
    assert ad.grad(lambda a: np.diff(spring(a)[0])[0])(1.5) == pytest.approx(3.0, rel=1e-4)
    with pytest.raises(ad.DifferentiationError, match="not isolated"):
        ad.grad(lambda a: spring(a)[0][0])(1.5)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(integrate, "nsum"), reason="SciPy has it from 1.15 on")
def test_a_series():
    def zeta(a):
        return integrate.nsum(lambda k, a: a / k**3, 1, np.inf, args=(a,)).sum

    assert ad.grad(zeta)(2.0) == pytest.approx(special.zeta(3))
    with pytest.raises(ad.DifferentiationError, match="terms vanish"):
        ad.grad(zeta)(0.0)
