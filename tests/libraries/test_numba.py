"""Functions that users have given to Numba. Differences are taken of the machine code."""

import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check

import adcompiler as ad

numba = pytest.importorskip("numba")

X = np.array([0.6, 1.2, -0.9, 1.4])
SCALE = 2.0
TABLE = np.array([1.0, 2.0, 3.0])


@numba.njit
def pair_energy(squared):
    return 4.0 * (squared**-6 - squared**-3)


@numba.njit(fastmath=True)
def chain_energy(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            total += pair_energy(1.0 + (x[i] - x[j]) ** 2)
    return total


@numba.njit(parallel=True)
def in_parallel(x):
    out, total = np.empty_like(x), 0.0
    for i in numba.prange(len(x)):
        out[i] = math.sin(x[i]) * x[i - 1]
        total += x[i] ** 3
    return total * out.sum()


@numba.jit
def smooth(u, k=0.5):
    for i in range(1, u.shape[0]):
        u[i] += k * u[i - 1] * u[i]


def writes_to_its_argument(x):
    u = np.cos(x)
    smooth(u)
    smooth(u[::-1], k=x[0])
    return np.sum(u * x)


@numba.vectorize(["float64(float64, float64)"])
def ramp(x, slope):
    return slope * x * x if x > 0 else 0.1 * x


@numba.vectorize
def lazily_typed(a, b):
    return math.exp(-a * b)


def ufuncs(x):
    return np.sum(ramp(x[:, None], x) * lazily_typed(x, 2)) + ramp(x[0], x[1])


@numba.guvectorize(["void(float64[:], float64, float64[:])"], "(n),()->(n)")
def running(x, decay, out):
    level = 0.0
    for i in range(x.shape[0]):
        level = decay * level + x[i]
        out[i] = level


def gufuncs(x):
    return np.sum(running(np.outer(x, x), x) ** 2) + running(x, 0.5)[-1]


@numba.njit
def hashed_weights(x):
    state, total = 12345, 0.0
    for value in x:
        state = state * 6364136223846793005 + 1442695040888963407
        total += value * value * ((state >> 40) % 7)
    return total


@numba.njit("float64(float64, int64)")
def declared(x, n):
    return x**n / n


def with_a_signature(x):
    return declared(x[0], 3) + declared(2, 2) * x[1] ** 2


@numba.njit
def with_lists(x):
    items = numba.typed.List()
    for value in x:
        items.append(value * x[0])
    return sum([item**2 for item in items])


@numba.njit
def factorial_like(x, n):
    return 1.0 if n == 0 else x * n * factorial_like(x, n - 1)


def recursion(x):
    return factorial_like(x[0], 3) * x[1]


@numba.njit
def apply_twice(f, x):
    return f(f(x))


def functions_as_arguments(x):
    return apply_twice(pair_energy, 1.5 + x[0] ** 2 / 100) * 1e-3 + x[1]


def made_inside_the_call(x):
    rate = x[0]

    @numba.njit
    def decay(t):
        return np.exp(-rate * t)

    return np.sum(decay(x))


@numba.extending.register_jitable
def helper(a):
    return a * np.tanh(a)


@numba.njit
def with_a_helper(x):
    return np.sum(helper(x) * TABLE[1])


@pytest.mark.parametrize(
    "f",
    [
        chain_energy, in_parallel, writes_to_its_argument, ufuncs, gufuncs, hashed_weights,
        with_a_signature, with_lists, recursion, functions_as_arguments, made_inside_the_call,
        with_a_helper,
    ],
    ids=lambda f: f.__name__,
)  # fmt: skip
@pytest.mark.slow
@pytest.mark.parametrize("order", [1, 2])
def test_it_agrees_with_the_machine_code(f, order):
    if order == 1:
        assert_allclose(ad.value_and_grad(f)(X)[0], f(X.copy()), rtol=1e-12)
    check(f, X, order=order)


def test_the_derivative_is_a_kernel_without_being_asked():
    assert "_kernel(" in ad.source(chain_energy, np.linspace(0, 1, 40))


def test_jacobians_and_hessians():
    @numba.njit
    def squares(x):
        out = np.zeros(len(x))
        for i in range(len(x)):
            out[i] = x[i] ** 2
        return out

    assert_allclose(ad.jacobian(squares)(X), np.diag(2 * X))
    assert_allclose(ad.hessian(lambda x: squares(x).sum())(X), 2 * np.eye(4))


def test_a_global_that_has_changed_since_it_was_frozen_is_refused(monkeypatch):
    @numba.njit
    def scaled(x):
        return SCALE * x * x

    gradient = ad.grad(scaled)
    assert (scaled(3.0), gradient(3.0)) == (18.0, 12.0)
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    with pytest.raises(ad.DifferentiationError, match="SCALE has changed"):
        gradient(3.0)


def test_a_frozen_array_that_was_written_to_is_refused():
    weights = np.ones(4)

    @numba.njit
    def weighted(x):
        return np.sum(weights * x)

    weighted(X)
    weights[0] = 5.0
    with pytest.raises(ad.DifferentiationError, match="[Ff]reezes"):
        ad.grad(weighted)(X)


def test_draws_come_from_numbas_own_generator():
    @numba.njit
    def noisy(scale):
        np.random.seed(3)
        return np.random.normal(0.0, scale) + np.random.rand()

    before = np.random.get_state()[1].copy()
    value, slope = ad.value_and_grad(noisy)(2.0)
    assert_allclose((value, slope), (noisy(2.0), noisy(3.0) - noisy(2.0)))
    assert np.array_equal(np.random.get_state()[1], before)


def test_single_precision_is_promoted_as_numba_does():
    @numba.njit
    def first(x):
        return x[0] * 0.1

    value, slope = ad.value_and_grad(first)(X.astype(np.float32))
    assert value == first(X.astype(np.float32))
    assert slope.dtype == np.float32


def test_a_rule_of_the_users_wins():
    @numba.njit
    def doubled(x):
        return 2.0 * x

    ad.defvjp(doubled)(lambda x: (doubled(x), lambda d: (7.0 * d,)))
    assert ad.grad(lambda x: doubled(x))(1.0) == ad.grad(doubled)(1.0) == 7.0


def test_a_jitclass_is_refused():
    @numba.experimental.jitclass([("k", numba.float64)])
    class Spring:
        def __init__(self, k):
            self.k = k

        def force(self, x):
            return self.k * x

    for f in (lambda k: Spring(k).force(2.0), lambda x, s=Spring(2.0): s.force(x)):  # noqa: B008
        with warnings.catch_warnings(), pytest.raises(ad.DifferentiationError):
            ad.grad(f)(1.0)
