"""`vmap` gives what a loop would."""

import math
from collections import namedtuple
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from batches import no_second_chance
from numpy.testing import assert_allclose, assert_array_equal

import adcompiler as ad
from adcompiler.api.vmap import Mapped
from adcompiler.transform.batching.batch import Batch

RNG = np.random.default_rng(0)
X = RNG.uniform(0.5, 2.0, (4, 3))
Pair = namedtuple("Pair", "a b")


@dataclass
class Particle:
    position: np.ndarray
    charge: float


def halved(v):
    while v.sum() > 2:
        v *= 0.5
    return v


@pytest.fixture
def in_one_batch():
    with (
        no_second_chance(),
        mock.patch.object(Mapped, "in_a_loop", side_effect=AssertionError("a loop in Python")),
        mock.patch.object(Batch, "each", side_effect=AssertionError("a generated loop")),
    ):
        yield


@pytest.mark.parametrize("jit", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_gradients_and_jacobians_for_each_item(in_one_batch, jit):
    def loss(p, x):
        h = x
        for _ in range(2):
            h = h * p["w"]
        return math.sin(h.sum()) + p["b"]

    def rotated(angle, x):
        c, s = np.cos(angle), np.sin(angle)
        return np.array([[c, -s], [s, c]]) @ np.outer(x[:2], x[1:])

    w = RNG.normal(size=3)
    found = ad.vmap(ad.grad(loss), (None, 0), jit=jit)({"w": w, "b": 1.0}, X)
    assert_allclose(found["w"], np.cos(X @ w**2)[:, None] * 2 * w * X)
    assert_array_equal(found["b"], np.ones(4))
    found = ad.vmap(ad.jacobian(rotated), jit=jit)(X[:, 0], X)
    assert_allclose(found, [rotated(x[0] + np.pi / 2, x) for x in X])


def test_derivatives_of_a_batch(in_one_batch):
    def total(w):
        return np.sum(ad.vmap(lambda x: np.dot(w, x) ** 2)(X))

    w = np.ones(3)
    assert_allclose(ad.grad(total)(w), 2 * X.T @ X @ w)
    assert_allclose(ad.hessian(total)(w), 2 * X.T @ X)
    assert_allclose(ad.jvp(ad.vmap(np.prod), (X,), (X,))[1], 3 * X.prod(1))
    assert_allclose(ad.vmap(ad.hessian(lambda x: np.sum(x**3)))(X), 6 * X[:, None] * np.eye(3))


def test_each_item_has_its_own_indices(in_one_batch):
    def f(x, k):
        x[k] = X[k, 0]
        return x * x[np.argmax(x)]

    ks = np.array([0, 2, 1, -1])
    assert_allclose(ad.vmap(f)(X, ks), [f(x.copy(), k) for x, k in zip(X, ks, strict=True)])


@pytest.mark.parametrize("f", [halved, lambda v: v[v > 1].sum(), lambda v: int(v[0] * 9) ** 3])
def test_items_that_go_their_own_way(f):
    before = X.copy()
    with no_second_chance():
        assert_allclose(ad.vmap(f)(X), [f(x.copy()) for x in X])
    assert_array_equal(X, before)


def test_derivatives_through_paths_of_their_own():
    scales = np.array([halved(x.copy())[0] / x[0] for x in X])
    assert_allclose(ad.vjp(ad.vmap(halved), X)[1](X)[0], scales[:, None] * X)
    assert_allclose(ad.vmap(ad.jacobian(halved))(X), scales[:, None, None] * np.eye(3))


@pytest.mark.parametrize("out_axes", [0, -1])
def test_trees_and_axes(out_axes):
    def f(p, scale=1.0):
        return Pair({"moment": scale * p.charge * p.position, "name": "ion"}, [p.charge, None])

    found = ad.vmap(f, -1, out_axes)(Particle(X, 2.0), scale=3.0)
    assert_allclose(found.a["moment"], 6 * (X if out_axes else X.T))
    assert_array_equal(found.b[0], [2.0] * 3)
    assert (found.a["name"], found.b[1]) == ("ion", None)


def test_results_are_new_and_keep_their_dtype():
    x = X.astype(np.float32)
    same, constant, scaled = ad.vmap(lambda v: (v, X[0], float(v[0]) * v))(x)
    assert not np.shares_memory(same, x) and not np.shares_memory(constant, X)
    assert constant.flags.writeable and scaled.dtype == np.float32


@pytest.mark.parametrize("differentiated", [False, True])
def test_effects_happen_for_each_item_in_order(capsys, differentiated):
    def running(x):
        total = np.zeros(1)

        def add(v):
            total[0] += v
            return total

        def show(v):
            print("item")
            return v

        return np.sum(ad.vmap(add)(ad.vmap(show)(x)))

    x = np.array([1.0, 2.0, 4.0])
    if differentiated:
        assert_array_equal(ad.grad(running)(x), [3, 2, 1])
    else:
        assert running(x) == 11
    assert capsys.readouterr().out == "item\n" * 3


def test_an_item_warns_and_raises_as_in_a_loop():
    with pytest.raises(ValueError, match="math domain|positive"):
        ad.vmap(lambda v: math.log(v))(np.array([1.0, -1.0]))
    with pytest.warns(RuntimeWarning, match="divide"):
        ad.vmap(lambda v: 1 / v)(np.zeros(2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ad.vmap(np.add)(X, X[:3]), ValueError, "4 in argument 0 and 3 in argument 1"),
        (lambda: ad.vmap(np.add)(X, X[:1]), ValueError, "different lengths"),
        (lambda: ad.vmap(np.sin, 2)(X), ValueError, r"in_axes is 2 for argument 0.*\(4, 3\)"),
        (lambda: ad.vmap(np.sin, 0, 2)(X), ValueError, "out_axes is 2"),
        (lambda: ad.vmap(np.sin, (0, 0))(X), ValueError, "2 entries, but 1 arguments"),
        (lambda: ad.vmap(np.sin, None)(X), ValueError, "maps no argument"),
        (lambda: ad.vmap(np.add)(X, 1.0), ValueError, "argument 1 is a float.*None"),
        (lambda: ad.vmap(np.sin)(X[:0]), ValueError, "no items"),
        (lambda: ad.vmap(lambda v: v[v > v[0]])(X), ValueError, "cannot stack"),
        (lambda: ad.vmap(np.sin, {"x": 0}), TypeError, "in_axes has to be"),
        (lambda: ad.vmap(np.sin, 0, None), TypeError, "out_axes has to be"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()


def zones(v):
    """Each arm would warn or raise on an item of another."""
    if v[0] > 1.2 and not v[1] > 1.5:
        return np.log(v[0] - 1.2) * v
    if float(v[0]) < 0.8:
        root = np.linalg.cholesky(np.eye(1) * (0.8 - v[0]))[0, 0]
        return root * np.ones_like(v)
    w = v.copy()
    w[1] *= w[2] if v[2] > 1 else 2.0
    return w


def zones_matrix(v):
    matrix = np.eye(3)
    if v[0] > 1.2 and v[1] <= 1.5:
        return np.log(v[0] - 1.2) * matrix + np.outer(v / (v[0] - 1.2), matrix[0])
    if v[0] < 0.8:
        return np.outer(np.full(3, -0.5 / np.sqrt(0.8 - v[0])), matrix[0])
    matrix[1, 1:] = (v[2], v[1]) if v[2] > 1 else (2, 0)
    return matrix


ZONES = np.array([[1.5, 1, 1], [0.6, 1, 1], [1.5, 2, 3], [1, 1, 0.5], [2, 0.3, 2], [0.7, 2, 2]])


@pytest.mark.parametrize("jit", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("error")
def test_items_that_take_different_arms_stay_in_one_batch(in_one_batch, jit):
    for x in (ZONES, ZONES[[0, 4]], ZONES[[1, 5]], ZONES[[2, 3]]):
        want = np.array([zones_matrix(v) for v in x])
        assert_allclose(ad.vmap(zones, jit=jit)(x), [zones(v) for v in x])
        for mode in ("forward", "reverse"):
            assert_allclose(ad.vmap(ad.jacobian(zones, mode=mode), jit=jit)(x), want)
        assert_allclose(ad.grad(lambda x: ad.vmap(zones)(x).sum(), jit=jit)(x), want.sum(1))
        assert_allclose(ad.jvp(ad.vmap(zones), (x,), (x,))[1], np.einsum("nij,nj->ni", want, x))


def test_what_only_some_items_have_is_not_lent_to_others():
    def unset(v):
        if v > 0:
            twice = 2 * v
        return twice + 1

    def nothing(v):
        if v > 0:
            return v

    def shorter(v):
        return v * np.ones(2) if v > 0 else v * np.ones(1)

    x = np.array([1.0, -1.0])
    for differentiated in (lambda f: f, lambda f: ad.grad(lambda x: f(x).sum())):
        with pytest.raises((UnboundLocalError, TypeError)):
            differentiated(ad.vmap(unset))(x)
        with pytest.raises(ValueError, match="cannot stack"):
            differentiated(ad.vmap(nothing))(x)
        with pytest.raises(ValueError):
            differentiated(ad.vmap(shorter))(x)


def test_kinks_in_a_batch():
    def length(v):
        return np.linalg.norm(v) + np.abs(v[0])

    want = X / np.linalg.norm(X, axis=1, keepdims=True) + [1, 0, 0]
    with mock.patch.object(Batch, "each", side_effect=AssertionError("a generated loop")):
        assert_allclose(ad.vmap(ad.grad(length))(X), want)
    with mock.patch.object(Batch, "one_by_one", side_effect=AssertionError("a generated loop")):
        found = ad.jvp(ad.vmap(ad.grad(length)), (X,), (X,))[1]
    assert_allclose(found, 0, atol=1e-14)  # the slope does not change along a ray
    with pytest.warns(RuntimeWarning, match="second derivative.*kink"):
        ad.vmap(ad.hessian(length))(np.eye(3))
