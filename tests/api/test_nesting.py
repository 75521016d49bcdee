"""Gradients of functions of gradients, in every mix of modes."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import adcompiler as ad

RNG = np.random.default_rng(0)
W, X = RNG.random((10, 100)), RNG.random((100, 7))


def peak_response(w, x):
    return np.sum(np.max((w @ x) ** 2, axis=0))


def penalty(w, x):
    return np.sum(ad.grad(peak_response, argnums=1)(w, x) ** 2)


def penalty_slope(w, x):
    slope = np.zeros_like(w)
    for column in x.T:
        row = np.argmax((w @ column) ** 2)
        z = w[row] @ column
        slope[row] += 8 * z * (w[row] @ w[row]) * column + 8 * z * z * w[row]
    return slope


def test_gradient_penalty_through_a_maximum():
    assert_allclose(ad.grad(penalty)(W, X), penalty_slope(W, X))


def test_the_same_by_forward_over_reverse():
    _, tangent = ad.jvp(penalty, (W, X), (np.ones_like(W), None))
    assert_allclose(tangent, penalty_slope(W, X).sum())


def test_hessian_through_indexing_and_unpacking():
    def unpacked(v):
        a, b = v
        return a * b

    for f in (lambda v: v[0] * v[1], unpacked):
        assert_allclose(ad.hessian(f)(np.array([0.3, 0.7])), [[0, 1], [1, 0]])
        twice = ad.jacobian(ad.grad(f), mode="reverse")
        assert_allclose(twice(np.array([0.3, 0.7])), [[0, 1], [1, 0]])


def test_inner_gradient_captures_the_outer_variable():
    assert ad.grad(lambda x: x * ad.grad(lambda y: x + y)(1.0))(1.0) == 1.0
    assert ad.grad(lambda x: x * ad.grad(lambda y: x * y)(x))(3.0) == 6.0
    assert ad.jvp(lambda x: x * ad.jvp(lambda y: x + y, (x,), (1.0,))[1], (1.0,), (1.0,))[1] == 1.0


def test_fourth_derivative_through_writes_in_a_loop():
    def fifth_power(x):
        powers = np.ones(6)
        for i in range(1, 6):
            powers[i] = powers[i - 1] * x
        return powers[-1]

    assert_allclose(ad.grad(ad.grad(ad.grad(ad.grad(fifth_power))))(1.5), 180.0)


def test_gradient_through_gradient_descent():
    def final_weight(rate):
        w = 1.0
        for _ in range(3):
            w -= rate * ad.grad(lambda w: w * w)(w)
        return w

    assert_allclose(ad.grad(final_weight)(0.1), -6 * 0.8**2)


def test_hvp_has_the_signature_of_hessp():
    x, v = np.array([0.5, 2.0]), np.array([1.0, -1.0])
    assert_allclose(ad.hvp(lambda x, c: c * np.sum(x**3))(x, v, 2.0), 12 * x * v)


def forward(f):
    return lambda x: ad.jvp(f, (x,), (1.0,))[1]


def pulled(f):
    return lambda x: ad.vjp(f, x)[1](1.0)[0]


DERIVATIVES = {
    "grad": ad.grad,
    "jvp": forward,
    "vjp": pulled,
    "value_and_grad": lambda f: lambda x: ad.value_and_grad(f)(x)[1],
    "jacobian": ad.jacobian,
    "forward jacobian": lambda f: ad.jacobian(f, mode="forward"),
}
MODES = list(DERIVATIVES)[:3]


def quartic(x):
    u = np.ones(2)
    for _ in range(4):
        u[0] *= x
    return u[0]


@pytest.mark.parametrize("inner", DERIVATIVES)
@pytest.mark.parametrize("outer", DERIVATIVES)
def test_every_pair_nests(outer, inner):
    assert_allclose(DERIVATIVES[outer](DERIVATIVES[inner](quartic))(1.5), 27.0)


@pytest.mark.parametrize("names", list(itertools.product(MODES, repeat=3)), ids="-".join)
def test_every_third_derivative(names):
    f = quartic
    for name in names:
        f = DERIVATIVES[name](f)
    assert_allclose(f(1.5), 36.0)


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(MODES, repeat=2)))
def test_levels_are_not_confused(outer, inner):
    def f(x):
        return x * DERIVATIVES[inner](lambda y: x * y * y)(x)

    assert DERIVATIVES[outer](f)(2.0) == 24.0


def test_matrices_inside_a_differentiated_function():
    def cubes(x):
        return np.sum(x**3)

    x = np.array([0.5, 2.0])
    assert_allclose(ad.grad(lambda x: np.trace(ad.hessian(cubes)(x)))(x), [6.0, 6.0])
    assert_allclose(ad.grad(lambda x: x @ ad.hvp(cubes)(x, x))(x), 18 * x**2)
    assert_allclose(ad.jacobian(ad.hessian(cubes))(x), 6 * np.eye(2) * np.eye(2)[:, :, None])


def test_aux_of_an_inner_gradient_is_active_outside():
    def f(x):
        slope, aux = ad.grad(lambda y: (y * y, y**3), has_aux=True)(x)
        return slope + aux

    assert ad.grad(f)(2.0) == forward(f)(2.0) == 14.0
