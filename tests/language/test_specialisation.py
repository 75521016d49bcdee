"""Compiled code is reused only where all that it assumed still holds."""

import copy
import dataclasses
import linecache
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check
from scipy import fft, sparse, stats

import adcompiler as ad
from adcompiler import caches, origins
from adcompiler.frontend import iteration
from adcompiler.runtime import sites
from adcompiler.twin import functions

X = np.array([0.6, 1.2, 0.9, 1.4])


def test_equal_lengths_on_one_call_and_a_broadcast_on_the_next():
    gradient = ad.grad(lambda a, b: np.sum(np.sin(a * b)), (0, 1))
    for a, b in ((X, 2 * X), (X[:1], X), (X, X[:1]), (X[:1], X[1:2]), (X[:3], X[1:])):
        d_a, d_b = gradient(a, b)
        slope = np.cos(a * b)
        assert_allclose(d_a, slope * b if len(a) > 1 else [np.sum(slope * b)])
        assert_allclose(d_b, slope * a if len(b) > 1 else [np.sum(slope * a)])


def test_callable_instances_of_one_class_keep_their_own_entries():
    def through(transform):
        return lambda x: transform(x).real[1]

    assert_allclose(ad.grad(through(fft.fft))(X), [1, 0, -1, 0], atol=1e-12)
    assert_allclose(ad.grad(through(fft.ifft))(X), [0.25, 0, -0.25, 0], atol=1e-12)


def test_rule_for_one_instance_or_one_bound_method():
    class Doubler:
        def __call__(self, y):
            return 2.0 * y

        def method(self, y):
            return 2.0 * y

    plain, ruled = Doubler(), Doubler()
    for target in (ruled, ruled.method):
        ad.defvjp(target)(lambda y: (2.0 * y, lambda d: (5 * d,)))
    called, looked_up = ad.grad(lambda y, g: g(y) * 1.0), ad.grad(lambda y, o: o.method(y) * 1.0)
    assert [called(1.0, g) for g in (plain, ruled, plain.method, ruled.method)] == [2, 5, 2, 5]
    assert [looked_up(1.0, owner) for owner in (plain, ruled)] == [2, 5]


def int_until_a_loop_runs(x, n):
    count = 3
    for _ in range(n):
        count = count * x[0]
    y = np.full(4, count)
    y[0] = x[1] * 7.0
    return np.sum(np.sin(y * x)) * (2.0 if isinstance(count, int) else x[2])


def int_or_float_item(x, n):
    y = np.array([x[0] if n else 1, 2])
    y[1] = x[1] * 7.0
    return y[1] * x[2]


def real_or_complex(x, n):
    z = x[0] * x[1] if n else x[0] * 1j
    return abs(z * x[2]) + (x[3] if np.iscomplexobj(z) else x[2])


@pytest.mark.parametrize("f", [int_until_a_loop_runs, int_or_float_item, real_or_complex])
@pytest.mark.parametrize("n", [0, 1])
def test_kind_that_depends_on_the_path(f, n):
    check(f, X, n)


def test_element_loops_give_numpys_infinities():
    def f(x, y):
        total = 0.0
        for i in range(len(x)):
            total += np.arctan(x[i] / y[i]) + np.exp(-(y[i] ** -1.0))
        return total

    y = np.array([0.0, 1.0, 2.0, 4.0])
    assert "tolist" in ad.source(f, X, y)
    module = {}
    exec(ad.source(f, X, y), module)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        value, gradient = module["f_value_and_grad"](X, y)
        assert value == pytest.approx(f(X, y))
    assert_allclose(gradient, y / (X * X + y * y))


@pytest.mark.parametrize("steps", [0, 3])
def test_outer_products_in_a_loop(steps):
    def f(w, h, steps):
        for _ in range(steps):
            h = np.sin(w @ h)
        return np.sum(h)

    w = np.outer(X, X[::-1]) / 4
    assert "sum_of_outers" in ad.source(f, w, X, 3)
    check(f, w, X, steps)


def test_pattern_of_a_sparse_matrix_is_right_or_refused():
    def f(m):
        return np.sum(np.exp(sparse.csr_array(m).data))

    assert_allclose(ad.grad(f)(np.ones((2, 2))), np.e)
    with pytest.raises(ad.DifferentiationError, match="eliminate_zeros"):
        ad.grad(f)(np.eye(2))


def test_copy_of_a_gradient_sees_the_same_variables():
    scale = 2.0
    gradient = copy.deepcopy(ad.grad(lambda x: scale * x))
    scale = 3.0
    assert gradient(1.0) == 3.0


def test_arguments_by_keyword():
    check(lambda x: np.sum(np.sin(np.stack(arrays=[x, x * x]))), X)


def test_int_from_a_region_never_makes_equal_ints_active():
    def f(x, n):
        try:
            factor = x[0] * x[1] if n else 1
        finally:
            others = [1, factor]
        return others[0] * x[2] + others[1] * x[3]

    check(f, X, 0)


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
def test_idioms_for_large_arrays(axis):
    def f(a, b):
        z = a + b
        z[1:-1, 1:-1] += b[0] * (z[2:, 1:-1] - z[1:-1, 1:-1])
        return np.sum(np.sin(np.sum(z**2, axis=axis) / 100))

    a = np.random.default_rng(0).uniform(size=(300, 40))
    text = ad.source(f, a, a[0], argnums=(0, 1))
    assert all(word in text for word in ("einsum", "sum_of_rows", "ascontiguousarray"))
    check(f, a, a[0], order=1)


def test_code_for_functions_that_are_gone_is_forgotten(monkeypatch):
    def f(x):
        @dataclasses.dataclass
        class Local:
            y: float

        return Local(x).y * x

    kept = caches.Recent()
    monkeypatch.setattr(caches, "MOST_ENTRIES", 8)
    monkeypatch.setattr(functions, "_sites", kept)
    assert [ad.grad(f)(x) for x in range(20)] == list(range(0, 40, 2))
    assert len(kept) == 8
    name = origins.register("sample", "pass", namespace := {})
    assert linecache.getline(name, 1) == "pass"
    namespace.clear()
    assert name not in linecache.cache


def test_a_function_that_a_library_defines_on_each_call_is_compiled_once(monkeypatch):
    gradient = ad.grad(lambda x: np.sum(stats.t.logpdf(x, 5.0)))
    for _ in range(2 * sites.PATIENCE):  # a site may rest before it is first tried
        gradient(X)
    monkeypatch.setattr(sites.Place, "compile", None)
    assert_allclose(gradient(X), -6 * X / (5 + X * X))


def test_a_loop_that_would_unroll_too_far_runs_as_python_but_is_exported_whole(monkeypatch):
    monkeypatch.setattr(iteration, "MOST_UNROLLED_OPERATIONS", 4)

    def mixed(x):
        for step in (np.sin, np.cos, np.tanh):
            x = step(2 * x) * x
        return np.sum(x)

    def alike(x):
        for rate in (0.5, 0.6, 0.7):
            print(rate)
            x = np.sin(rate * x) * x
        return np.sum(x)

    assert "too long" in ad.explain(mixed, X)
    assert "def mixed_value_and_grad" in ad.source(mixed, X)
    assert ad.source(alike, X, stage="ir").count("print") == 1
    check(mixed, X, order=1)
    check(alike, X, order=1)
