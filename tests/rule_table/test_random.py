"""Draws under differentiation: the same numbers, once, and the same state afterwards."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import one_operation_regions

import adcompiler as ad

X = np.array([0.3, 1.7, 0.9])


def shuffled(x, rng):
    y = np.stack([x, 2 * x, 3 * x])
    rng.shuffle(y)
    return y


DRAWS = [
    lambda x, rng: rng.normal(x, x[0], (50, 3)),
    lambda x, rng: rng.normal(x[0], x[1]),
    lambda x, rng: rng.normal(scale=x[:, None], loc=x),
    lambda x, rng: rng.uniform(-x, x, (50, 3)),
    lambda x, rng: rng.laplace(x[0], x[1], 50),
    lambda x, rng: rng.logistic(x[0], x[1], 50),
    lambda x, rng: rng.gumbel(x[0], x[1], 50),
    lambda x, rng: rng.lognormal(x[0], x[1], 50),
    lambda x, rng: rng.exponential(x[0], 50),
    lambda x, rng: rng.rayleigh(x[0], 50),
    lambda x, rng: rng.gamma([0.5, 1.0, 4.0], x),
    lambda x, rng: rng.multivariate_normal(x, np.eye(3) + 0.5, 5),
    lambda x, rng: rng.choice(x, 9, p=[0.2, 0.3, 0.5]),
    lambda x, rng: rng.choice(x, 2, replace=False),
    lambda x, rng: rng.permutation(x),
    lambda x, rng: x * rng.poisson(x) * rng.beta(1, 2) + rng.standard_normal(3) * rng.random(),
    shuffled,
]


def seeded_globally(seed):
    np.random.seed(seed)
    return np.random


@pytest.mark.parametrize("seeded", [np.random.default_rng, np.random.RandomState, seeded_globally])
@pytest.mark.parametrize("draw", DRAWS)
def test_draws_are_those_of_a_plain_call(draw, seeded):
    def f(x, rng):
        y = draw(x, rng)
        return np.sum(y), y

    def outcome(run):
        rng = seeded(5)
        return run(X, rng)[1], rng.random()

    want, following = outcome(f)
    found = [outcome(ad.grad(f, has_aux=True))]
    with one_operation_regions():
        found.append(outcome(ad.grad(f, has_aux=True)))
    for y, after in found:
        assert_array_equal(y, want)
        assert after == following


def test_a_scale_of_zero_has_the_standard_draw_as_its_slope():
    found = ad.grad(lambda s: np.random.default_rng(1).normal(1e20, s))(0.0)
    assert found == np.random.default_rng(1).standard_normal()


def test_a_draw_into_an_array_fills_it():
    def f(x, rng):
        noise = np.empty(3)
        rng.standard_normal(out=noise)
        return x @ noise

    found = ad.grad(f)(X, np.random.default_rng(1))
    assert_allclose(found, np.random.default_rng(1).standard_normal(3))


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, rng: rng.beta(x, 1.0),
        lambda x, rng: rng.gamma(x, 2.0),
        lambda x, rng: rng.dirichlet(x),
        lambda x, rng: rng.multivariate_normal(x, np.diag(x)),
    ],
)
def test_other_active_parameters_are_refused(draw):
    with pytest.raises(ad.DifferentiationError, match=r"location and the scale|covariance"):
        ad.grad(lambda x, rng: draw(x, rng)[0])(X, np.random.default_rng(0))


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, rng: rng.normal(0.0, -x),
        lambda x, rng: rng.uniform(x, 0.0),
        lambda x, rng: rng.normal(x, 1.0, 1),
        lambda x, rng: rng.exponential(x[:, None], 3),
    ],
)
def test_what_numpy_rejects_is_still_rejected(draw):
    for run in (draw, ad.grad(lambda x, rng: np.sum(draw(x, rng)))):
        with pytest.raises(ValueError, match=r"< 0|broadcast|shape|dimensions"):
            run(X, np.random.default_rng(0))
