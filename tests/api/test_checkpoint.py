import tracemalloc

import numpy as np
import pytest
from reference import check, one_operation_regions

import adcompiler as ad

X = np.linspace(0.1, 0.9, 5)


def burgers(u0, viscosity, steps):
    u = u0.copy()
    for step in steps:
        u[1:-1] += viscosity * (u[2:] - 2 * u[1:-1] + u[:-2]) - 0.1 * u[1:-1] * (u[2:] - u[:-2])
        if step > 1000:
            break
    return np.sum(u**2)


@pytest.mark.parametrize("bounds", [(0, 0, 1), (0, 1, 1), (0, 10, 1), (3, 20, 2), (995, 1020, 1)])
def test_loop(bounds):
    check(lambda u, v, *bounds: burgers(u, v, ad.checkpoint(range(*bounds))), X, 0.2, *bounds)


def test_loop_keeps_a_small_part_of_the_memory():
    def peak(f):
        gradient, u = ad.grad(f, (0, 1)), np.linspace(0.0, 0.1, 500)
        gradient(u, 0.2)
        tracemalloc.start()
        gradient(u, 0.2)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    stored = peak(lambda u, v: burgers(u, v, range(900)))
    assert peak(lambda u, v: burgers(u, v, ad.checkpoint(range(900)))) < stored / 10


@ad.checkpoint
def layer(h, w):
    return np.tanh(np.sin(h * w) + h)


def network(x, w):
    for _ in range(3):
        x = layer(x, w)
    return np.sum(x)


def test_function():
    assert layer(X, 0.3).tolist() == np.tanh(np.sin(X * 0.3) + X).tolist()
    check(network, X, 0.3)
    with one_operation_regions():
        check(network, X, 0.3)


def test_function_that_writes_to_its_argument():
    @ad.checkpoint
    def relax(u):
        u[1:] *= np.sin(u[:-1])

    def f(x):
        u = x + 1.0
        relax(u)
        relax(u)
        return np.sum(u)

    check(f, X)


def test_function_that_is_no_region_runs_again_in_the_backward_pass():
    runs = []

    @ad.nondifferentiable
    def count():
        runs.append(None)

    def f(x):
        def inner(y):
            count()
            return np.sum(y * x)

        return ad.checkpoint(inner)(np.sin(x))

    np.testing.assert_allclose(ad.grad(f)(X), np.sin(X) + X * np.cos(X))
    assert len(runs) == 2


def test_wrong_target():
    with pytest.raises(TypeError, match="function or an iterable"):
        ad.checkpoint(3)


def test_a_progress_line_prints_once_and_costs_no_memory(capsys):
    def decay(u):
        for step in ad.checkpoint(range(900)):
            u = u * np.exp(-1e-3 * u / u)
            if step % 450 == 0:
                print(step)
        return u.sum()

    gradient, u = ad.grad(decay), np.ones(500)
    assert np.allclose(gradient(u), np.exp(-0.9))
    assert capsys.readouterr().out.split() == ["0", "450"]
    tracemalloc.start()
    gradient(u)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 900 * u.nbytes / 2


def test_a_loop_that_cannot_be_run_again_says_so():
    def noisy(x, rng):
        for _ in ad.checkpoint(range(9)):
            x = x * rng.uniform()
        return x

    with pytest.warns(RuntimeWarning, match=r"saves no memory.*in noisy: x = x \* rng.uniform"):
        found = ad.grad(noisy)(1.0, np.random.default_rng(0))
    assert np.isclose(found, np.random.default_rng(0).uniform(size=9).prod())


def test_a_loop_with_a_gradient_inside_is_run_again():
    def power(x):
        y = 1.0
        for _ in range(3):
            y = y * x
        return y

    def descend(x):
        for _ in ad.checkpoint(range(5)):
            x = x - 0.1 * ad.grad(power)(x)
        return x

    check(descend, 0.7, order=1)


def test_a_loop_that_cannot_save_memory_says_so():
    def simulate(u):
        seen = set()
        for step in ad.checkpoint(range(3)):
            seen.add(step)
            u = u * u
        return u

    with pytest.warns(UserWarning, match=r"test_checkpoint.py:\d+.* saves no memory"):
        assert ad.grad(simulate)(1.0) == 8.0
