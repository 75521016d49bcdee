"""Partials at the points where a textbook formula cancels, overflows or divides by zero."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings("error")


def slopes(f, x):
    """The derivative of an elementwise function: of a number and an array, in both modes."""

    def total(x):
        return np.sum(f(x))

    array = np.array([x])
    return [
        ad.grad(total)(x),
        ad.grad(total)(array)[0],
        ad.jvp(total, (x,), (1.0,))[1],
        ad.jvp(total, (array,), (np.ones(1),))[1],
    ]


def derivative(f, order):
    def call(x):
        return f(x)

    for _ in range(order):
        call = ad.grad(call)
    return call


@pytest.mark.parametrize(
    ("f", "x", "want"),
    [
        (lambda x: x**0, 0.0, 0.0),
        (lambda x: x**0.0, 0.0, 0.0),
        (lambda x: x**1, 0.0, 1.0),
        (lambda x: 0.0**x, 2.0, 0.0),
        (np.expm1, -50.0, math.exp(-50)),
        (np.log1p, 1e-20, 1.0),
        (np.tanh, -30.0, 4 * math.exp(-60)),
        (np.tanh, 400.0, 0.0),
        (np.tanh, 800.0, 0.0),
        (lambda x: np.logaddexp(x, 1e20), 1e20, 0.5),
        (lambda x: np.logaddexp(x, 1e12), 1e12 + 1, special.expit(1)),
        (lambda x: np.logaddexp(0.0, x), 800.0, 1.0),
        (lambda x: np.logaddexp(0.0, x), -800.0, 0.0),
        (lambda x: np.logaddexp(0.0, x), -100.0, math.exp(-100)),
        (lambda x: np.logaddexp(-np.inf, x), 0.3, 1.0),
        (lambda x: np.logaddexp2(x, 1e20), 1e20, 0.5),
        (lambda x: np.logaddexp.reduce([x, x]), 1e20, 1.0),
        (np.arcsin, 1 - 2.0**-40, 1 / math.sqrt(2.0**-39 - 2.0**-80)),
        (np.arctanh, 1 - 2.0**-40, 1 / (2.0**-39 - 2.0**-80)),
        (np.arcsinh, 1e200, 1e-200),
        (np.arccosh, 1e200, 1e-200),
        (lambda x: np.hypot(x, 4e200), 3e200, 0.6),
        (lambda x: np.arctan2(x, 1e-200), 1e-200, 0.5e200),
        (lambda x: np.arctan2(x, 1e200), 1e200, 0.5e-200),
        (lambda x: 1e200 / x, 1e200, -1e-200),
        (np.sinc, 0.0, 0.0),
        (np.sinc, 1e-9, -(np.pi**2) / 3 * 1e-9),
        (np.i0, 1e-9, 0.5e-9),
        (np.i0, -300.0, special.i1(-300)),
        (np.abs, 0.0, 0.0),
        (lambda x: np.abs(x * 1j), 0.0, 0.0),
        (lambda x: np.std(x * np.ones(3)), 1.0, 0.0),
    ],
)
def test_slope(f, x, want):
    assert_allclose(slopes(f, x), want, rtol=1e-13)


@pytest.mark.parametrize("x", [0.0, 30.0, -400.0, 800.0])
@pytest.mark.parametrize("form", [float, np.float64, np.array])
def test_curvature_at_large_arguments(x, form):
    bell = special.expit(x) * special.expit(-x)
    assert_allclose(derivative(lambda x: np.logaddexp(0, x), 2)(form(x)), bell, 1e-13, 1e-150)
    bell = 4 * special.expit(2 * x) * special.expit(-2 * x)
    assert_allclose(derivative(np.tanh, 2)(form(x)), -2 * math.tanh(x) * bell, 1e-13)


@pytest.mark.parametrize("x", [0.0, 1e-8, 1e-3, 0.3, 0.47, 0.48, 0.7, 4.2])
def test_sinc_against_spherical_bessel_functions(x):
    j0, j1, j2, j3 = special.spherical_jn(range(4), np.pi * x)
    wanted = [-j1, (2 * j2 - j0) / 3, (3 * j1 - 2 * j3) / 5]
    for order, want in enumerate(wanted, 1):
        assert_allclose(derivative(np.sinc, order)(x), np.pi**order * want, rtol=1e-12)


@pytest.mark.parametrize("x", [1e-8, 0.5, 3.0, 14.9, 1e6, -0.3, -7.6, -1e6 - 0.25])
def test_log_gamma(x):
    assert_allclose(derivative(math.lgamma, 1)(x), special.digamma(x), rtol=1e-13)
    for order in (1, 2) if x > -10 else ():
        assert_allclose(derivative(math.lgamma, order + 1)(x), special.polygamma(order, x), 1e-12)


def without(x, *places):
    return math.prod(value for at, value in enumerate(x) if at not in places)


@pytest.mark.parametrize("x", [[2, 0, 3, 5], [0, 2, 0, 5], [0, 0, 0, 5], [7, 2, 3, 0]])
def test_products_with_zeros_are_exact_to_second_order(x):
    def gradient(n):
        return [(i < n) * without(x[:n], i) for i in range(4)]

    def hessian(n):
        return [
            [(i != j and max(i, j) < n) * without(x[:n], i, j) for i in range(4)] for j in range(4)
        ]

    a = np.array(x, float)
    assert_array_equal(ad.grad(lambda a: np.prod(a))(a), gradient(4))
    assert_array_equal(ad.hessian(lambda a: np.prod(a))(a), hessian(4))
    for n in range(1, 5):
        assert_array_equal(ad.grad(lambda a, n: np.cumprod(a)[n - 1])(a, n), gradient(n))
        assert_array_equal(ad.hessian(lambda a, n: np.cumprod(a)[n - 1])(a, n), hessian(n))


def test_product_that_underflows_has_a_gradient_that_does_not():
    assert_allclose(ad.grad(lambda a: a.prod())(np.array([1e-200, 1e-200])), 1e-200)


@np.errstate(over="ignore")
def test_unused_overflow_in_a_running_product_does_no_harm():
    found = ad.grad(lambda a: np.cumprod(a)[2])(np.full(3000, 2.0))
    assert_array_equal(found, [4, 4, 4] + [0] * 2997)


def test_variance_about_a_large_mean():
    offsets = np.array([-1.0, 0.0, 1.0, 4.0])
    assert_allclose(ad.grad(lambda a: a.var())(1e12 + offsets), (offsets - 1) / 2, rtol=1e-13)


def test_impossible_terms_in_a_running_log_sum():
    def f(a):
        return np.logaddexp.accumulate(a + np.array([-np.inf, -np.inf, 0, 0]))[-1]

    assert_allclose(ad.grad(f)(np.zeros(4)), [0, 0, 0.5, 0.5])
    assert_allclose(ad.jvp(f, (np.zeros(4),), (np.ones(4),))[1], 1)


@pytest.mark.parametrize(
    "f",
    [
        np.max,
        np.nanmin,
        np.median,
        np.fmax.reduce,
        lambda a: np.maximum(a[0], a[1]),
        lambda a: np.max(a[:3], initial=a[3]),
        lambda a: np.maximum.accumulate(a)[-1],
        lambda a: np.quantile(a, 0.3),
        lambda a: np.sort(a)[1],
    ],
)
def test_shares_of_a_tie_sum_to_one(f):
    shares = derivative(f, 1)(np.ones(4))
    assert shares.min() >= 0
    assert_allclose(shares.sum(), 1)


@pytest.mark.parametrize("f", [np.arcsin, np.arccos, np.arccosh, np.arctanh, np.sqrt, np.log])
@pytest.mark.parametrize("side", [0.0, -0.0])
def test_slope_along_a_branch_cut_is_that_of_its_side(f, side):
    z, step = np.array([complex(-2, side)]), 1e-6
    ends = [np.array([complex(-2 + move, side)]) for move in (-step, step)]
    found = ad.jvp(lambda z: f(z), (z,), (np.ones(1, complex),))[1]
    assert_allclose(found, (f(ends[1]) - f(ends[0])) / (2 * step), rtol=1e-7)
