"""`implicit`, and the hint that leads to it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import adcompiler as ad


def bisected(a):
    low, high = 0.0, 10.0
    while high - low > 1e-14:
        middle = 0.5 * (low + high)
        low, high = (middle, high) if middle**3 < a else (low, middle)
    return low


def cube_root(a):
    return ad.implicit(lambda x: x**3 - a, lambda: bisected(a))


def test_a_search_that_only_compares_has_derivatives_to_third_order():
    f = cube_root
    assert ad.value_and_grad(f)(8.0)[0] == f(8.0)
    for want in (1 / 12, -1 / 144, 5 / 3456):
        assert ad.jvp(f, (8.0,), (1.0,))[1] == pytest.approx(want)
        assert (f := ad.grad(f))(8.0) == pytest.approx(want)


def test_the_solver_runs_once_and_may_be_compiled():
    matrix, calls = np.array([[3.0, 1.0], [0.5, 2.0]]), []

    def solution(b):
        return ad.implicit(
            lambda x: matrix @ x - b, lambda: calls.append(1) or optimize.nnls(matrix, b)[0]
        )

    assert_allclose(ad.jacobian(solution)(np.array([4.0, 3.0])), np.linalg.inv(matrix))
    assert calls == [1]


def test_it_maps_over_a_batch():
    a = np.array([1.0, 8.0, 27.0])
    assert_allclose(ad.vmap(ad.grad(cube_root))(a), a ** (-2 / 3) / 3)


@pytest.mark.parametrize("size", [300, 5000], ids=["sparse", "by products"])
def test_a_large_system(size):
    def level(source):
        def residual(u):
            return 3.0 * u - np.roll(u, 1) - np.roll(u, -1) + u**3 - source

        return np.sum(ad.implicit(residual, lambda: np.ones(size)))

    assert_allclose(ad.grad(level)(np.full(size, 2.0)), 0.25)


@pytest.mark.parametrize(("a", "x"), [(4.0, 5.0), (0.0, 0.0)], ids=["no root", "double root"])
def test_what_is_no_simple_root_is_refused(a, x):
    with pytest.raises(ad.DifferentiationError, match="has a slope"):
        ad.grad(lambda a: ad.implicit(lambda x: x * x - a, lambda: x))(a)


def test_wrong_calls():
    with pytest.raises(TypeError, match="solve has to be a function"):
        ad.implicit(np.sin, 0.0)
    with pytest.raises(TypeError, match="a number or a NumPy array"):
        ad.grad(lambda a: ad.implicit(lambda x: x - a, lambda: [a]))(1.0)
    with pytest.raises(ValueError, match="2 real equations for 1 real unknowns"):
        ad.grad(lambda a: ad.implicit(lambda x: np.full(2, x - a), lambda: a))(1.0)


def babylonian(a, tol=1e-12):
    x = a
    for _ in range(50):
        x, old = 0.5 * (x + a / x), x
        if abs(x - old) < tol:
            break
    return x


def in_python(a):
    x, old = a, 0.0
    while not np.isclose(x, old):
        x, old = ad.hook(abs, 0.5 * (x + a / x)), x
    return x


def stepping(a):
    t, steps = 0.0, 0
    while t < 1.0 - 1e-9 and steps < 100:
        t, a, steps = t + 0.25, 0.9 * a, steps + 1
    return a


@pytest.mark.parametrize(
    ("f", "loop"),
    [
        (bisected, "in bisected: while high - low"),
        (babylonian, "in babylonian: for _ in range(50)"),
        (in_python, "in in_python: while not np.isclose"),
        (stepping, None),
        (cube_root, None),
        (lambda a: a * babylonian(2.0), None),
    ],
)
def test_explain_points_to_it_where_an_active_value_converges(f, loop):
    text = ad.explain(f, 2.0)
    assert loop in text if loop else "converges" not in text
