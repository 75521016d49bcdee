"""Jacobians and Hessians from batches of directions, dense and sparse."""

import contextlib
import math
import pickle
import sys
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from batches import no_second_chance
from numpy.testing import assert_allclose, assert_array_equal
from reference import one_operation_regions
from scipy import optimize, sparse

import adcompiler as ad
from adcompiler.driver import colouring, jacobians
from adcompiler.modes import calls
from adcompiler.transform.batching.sets import Sets

RNG = np.random.default_rng(0)
MODES = ["auto", "forward", "reverse"]
JIT = [False, pytest.param(True, marks=pytest.mark.slow)]


@contextlib.contextmanager
def directly():
    with (
        no_second_chance(),
        mock.patch.object(calls, "Call", side_effect=AssertionError("a level")),
    ):
        yield


def in_pieces(f):
    """The same function, which is no longer one region, and the list of its calls."""
    seen = []

    def counted(*args):
        seen.append(1)
        return f(*args)

    return counted, seen


def bratu(u):
    r = np.exp(u) - 2.0 * u
    r[1:] += u[:-1]
    r[:-1] += u[1:]
    return r


def bratu_matrix(u):
    return np.diag(np.exp(u) - 2) + np.eye(len(u), k=1) + np.eye(len(u), k=-1)


def decays(p, t):
    total = 0.0
    for k in range(len(p) // 2):
        total = total + p[2 * k] * np.exp(-p[2 * k + 1] * t)
    return total


def decays_matrix(p, t):
    terms = np.exp(-np.outer(t, p[1::2]))
    return np.stack([terms, -p[::2] * t[:, None] * terms], -1).reshape(len(t), -1)


@pytest.mark.parametrize("jit", JIT)
@pytest.mark.parametrize("mode", MODES)
def test_a_sum_that_starts_as_a_number_is_batched(mode, jit):
    p, t = RNG.uniform(size=6), np.linspace(0, 1, 300)
    with directly():
        assert_allclose(ad.jacobian(decays, mode=mode, jit=jit)(p, t), decays_matrix(p, t))
    assert ad.jacobian(decays, mode=mode)(p[:1], t) == 0  # the loop has no pass


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("whole", [True, False])
def test_directions_run_in_parts(mode, whole):
    def f(u, scale):
        return {"r": scale * bratu(u), "total": np.sum(u)}

    u = RNG.normal(size=23)
    with mock.patch.object(jacobians, "BATCH", 100):
        found = ad.jacobian(f if whole else in_pieces(f)[0], (0, 1), mode=mode)(u, 2.0)
        assert_allclose(
            ad.jacobian(lambda u: u * np.sum(u), mode=mode)(u), u[:, None] + u.sum() * np.eye(23)
        )
    assert_allclose(found["r"][0], 2 * bratu_matrix(u))
    assert_allclose(found["r"][1], bratu(u))
    assert_array_equal(found["total"][0], np.ones(23))


def peak_of(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_directions_times_intermediates():
    def pairwise(x):
        return np.sum(np.sin(x[:, None] - x), axis=1)

    x = RNG.normal(size=200)
    found, peak = peak_of(lambda: ad.jacobian(pairwise)(x))
    slopes = np.cos(x[:, None] - x)
    assert_allclose(found, np.diag(slopes.sum(1)) - slopes, atol=1e-12)
    assert peak < 8 * 200**3 / 3


def test_rows_of_their_own_data_take_one_backward_pass():
    def network(w, x):
        return np.tanh(x @ w.reshape(2, 3)) @ np.arange(3.0)

    w, x = RNG.normal(size=6), RNG.normal(size=(20_000, 2))
    with directly():
        found, peak = peak_of(lambda: ad.jacobian(network, mode="reverse")(w, x))
    slopes = np.arange(3.0) / np.cosh(x @ w.reshape(2, 3)) ** 2
    assert_allclose(found, (x[:, :, None] * slopes[:, None]).reshape(-1, 6))
    assert peak < 20 * found.nbytes


@pytest.mark.parametrize("mode", MODES)
def test_an_axis_of_length_one_may_be_stretched(mode):
    jacobian, t = ad.jacobian(lambda x, t: x * t, mode=mode), np.arange(3.0)
    assert_array_equal(jacobian(np.ones(3), t), np.diag(t))
    assert_array_equal(jacobian(np.ones(1), t), t[:, None])
    assert_array_equal(jacobian(np.ones(3), t[2:]), 2 * np.eye(3))


@pytest.mark.parametrize("mode", MODES)
def test_views_and_effects_outside_one_region(mode):
    def f(u):
        state = {}
        kept.append(state)
        state["back"] = u[::-1]
        u[0] *= u[1]
        return np.outer(state["back"], np.broadcast_to(u[2], 5))

    kept, u = [], np.array([2.0, 3.0, 5.0])
    want = np.array([[0, 0, 10], [0, 5, 3], [15, 10, 6]])
    assert_allclose(ad.jacobian(f, mode=mode)(u), np.stack([want] * 5, 1))
    assert len(kept) == 1


@pytest.mark.parametrize("mode", MODES)
def test_a_broadcast_of_an_array_without_axes(mode):
    def f(u):
        return np.broadcast_to(np.asarray(u[0] * u[1]), (5,)) * np.arange(5.0)

    with one_operation_regions():
        found = ad.jacobian(f, mode=mode)(np.array([2.0, 3.0]))
    assert_array_equal(found, np.outer(np.arange(5), [3, 2]))


def test_a_tall_jacobian_outside_one_region_replays_its_tape():
    def fit(p, t):
        seen.append(1)
        try:
            p[1::2] *= 2.0
        except TypeError:
            return t
        return decays(p, t)

    seen, p, t = [], RNG.uniform(size=6), np.linspace(0, 1, 50)
    with mock.patch.object(calls, "pull", side_effect=calls.pull) as pulls:
        found = ad.jacobian(fit)(p, t)
    scales = np.tile([1.0, 2.0], 3)
    assert_allclose(found, decays_matrix(p * scales, t) * scales)
    assert len(seen) == pulls.call_count == 1
    assert ad.jacobian(fit)(p[:1], t) == 0  # the loop has no pass


@pytest.mark.parametrize("mode", MODES)
def test_a_users_rule_gets_one_direction_at_a_time(mode):
    def cube(x):
        return x**3

    @ad.defvjp(cube)
    def rule(x):
        def pullback(dy):
            assert np.shape(dy) == np.shape(x)
            return (3 * x**2 * dy,)

        return cube(x), pullback

    def f(u):
        return bratu(cube(u)) * cube(u[0])

    u = RNG.normal(size=4)
    want = bratu_matrix(u**3) * 3 * u**2 * u[0] ** 3
    want[:, 0] += bratu(u**3) * 3 * u[0] ** 2
    assert_allclose(ad.jacobian(f, mode=mode)(u), want)
    assert_allclose(ad.jacobian(f, mode=mode, sparse=True)(u).toarray(), want)


@pytest.mark.parametrize("mode", MODES)
def test_tasks_in_a_jacobian(mode):
    def f(u):
        return np.array(ad.parallel_map(lambda k: np.sum(u**k), [1, 2]))

    assert_allclose(ad.jacobian(f, mode=mode)(np.array([2.0, 3.0])), [[1, 1], [4, 6]])


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_zero_wins_in_a_batch(mode, is_sparse):
    def guarded(x):
        return np.where(x > 0, np.sqrt(x), 0.0)

    x, dense = np.array([-1.0, 0.0, 4.0]), sparse.csr_array.toarray if is_sparse else np.asarray
    with np.errstate(invalid="ignore"):
        found = ad.jacobian(guarded, mode=mode, sparse=is_sparse)(x)
    assert_array_equal(dense(found), np.diag([0, 0, 0.25]))
    with pytest.warns(RuntimeWarning, match="not finite.*np.sqrt"):
        found = ad.jacobian(lambda x: np.sqrt(x), mode=mode, sparse=is_sparse)(x[1:])
    assert_array_equal(dense(found), np.diag([np.inf, 0.25]))


@pytest.mark.parametrize("jit", JIT)
def test_loops_over_numbers(jit):
    def chain(u):
        r = np.zeros(len(u))
        for i in range(1, len(u)):
            r[i] = math.sin(u[i]) * u[i - 1]
        return r

    for n in (3, 20):
        u = RNG.normal(size=n)
        want = np.diag(np.r_[0, np.cos(u[1:]) * u[:-1]]) + np.diag(np.sin(u[1:]), -1)
        with directly():
            assert_allclose(ad.jacobian(chain, jit=jit)(u), want)
            assert_allclose(ad.jacobian(chain, jit=jit, sparse=True)(u).toarray(), want)


@pytest.mark.parametrize("whole", [True, False])
def test_a_pattern_is_kept_until_its_grounds_change(whole):
    def gathered(u, picks):
        return bratu(u)[picks] if u[0] > 0 else u[picks] * u[0]

    jacobian = ad.jacobian(gathered if whole else in_pieces(gathered)[0], sparse=True)
    u, picks = RNG.uniform(1, 2, 6), np.array([0, 3])
    with mock.patch.object(Sets, "matrix", autospec=True, side_effect=Sets.matrix) as detected:
        for scale in (1, 2):
            assert_allclose(jacobian(scale * u, picks).toarray(), bratu_matrix(scale * u)[picks])
        assert detected.call_count == 1
        picks[0] = 5
        assert_allclose(jacobian(u, picks).toarray(), bratu_matrix(u)[picks])
        assert jacobian(u, picks).nnz == 5
        assert_allclose(
            jacobian(-u, picks).toarray(),
            -u[0] * np.eye(6)[picks] - np.outer(u[picks], np.eye(6)[0]),
        )
        assert detected.call_count == 3


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    "f", [lambda x: np.sort(x), lambda x: x[x > 1.5], lambda x: x[np.argmax(x)]]
)
def test_a_pattern_that_follows_from_values_is_not_kept(f, whole):
    jacobian = ad.jacobian(f if whole else in_pieces(f)[0], sparse=True)
    for x in np.array([[1.0, 2.0, 3.0], [3.0, 2.0, 1.0], [2.0, 3.0, 1.0]]):
        assert_array_equal(jacobian(x).toarray(), np.reshape(f(x), (-1, 1)) == x)


def test_a_sparse_matrix_lends_its_pattern():
    a, u = sparse.random_array((30, 30), density=0.1, format="csr", random_state=0), np.ones(30)
    jacobian = ad.jacobian(lambda u, a: a @ u**2, sparse=True)
    for matrix in (a, a.T.tocsr(), a.tocoo(), a.todia()):
        found = jacobian(u, matrix)
        assert_allclose(found.toarray(), 2 * matrix.toarray())
    assert jacobian(u, a).nnz == a.nnz


def test_results_share_nothing():
    jacobian, u = ad.jacobian(bratu, sparse=True), RNG.normal(size=5)
    first = jacobian(u)
    first.data[:], first.indices[:] = 0, 0
    assert_allclose(jacobian(u).toarray(), bratu_matrix(u))
    assert_allclose(pickle.loads(pickle.dumps(jacobian))(u).toarray(), bratu_matrix(u))


@pytest.mark.parametrize("transposed", [False, True])
def test_a_dense_row_and_a_dense_column_take_few_passes(transposed):
    pattern = np.eye(50, dtype=bool)
    pattern[:2], pattern[:, 7] = True, True
    pattern = pattern.T if transposed else pattern
    matrix, passes = pattern * RNG.normal(size=(50, 50)), []

    def products(is_forward, directions):
        passes.append(len(directions))
        return directions @ (matrix.T if is_forward else matrix)

    found = colouring.Colouring(sparse.csr_array(pattern), "auto").matrix(products, float)
    assert_array_equal(found.toarray(), matrix)
    assert sum(passes) <= 4


def test_a_running_total_keeps_detection_linear():
    sets, total = Sets(2000), 0.0
    for number in range(1, 2001):
        total = sets.union([total, float(number)])
    assert len(sets.members) < 100 * 2000
    assert sets.matrix(total).nnz == 2000


@pytest.mark.parametrize("jit", JIT)
def test_hessians(jit):
    def rosenbrock(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    x = RNG.normal(size=30)
    with directly():
        found = ad.hessian(rosenbrock, sparse=True, jit=jit)(x)
        assert_allclose(ad.hessian(rosenbrock, jit=jit)(x), optimize.rosen_hess(x))
    assert isinstance(found, sparse.csr_array) and found.nnz == 88
    assert_allclose(found.toarray(), optimize.rosen_hess(x))


def test_sparse_jacobians_of_little():
    assert ad.jacobian(lambda x: np.ones(2), sparse=True)(np.ones(3)).shape == (2, 3)
    assert ad.jacobian(lambda x: 1.0, sparse=True)(np.ones(3)).nnz == 0
    assert ad.jacobian(lambda x: 2 * x, sparse=True)(np.ones(0)).shape == (0, 0)
    found = ad.jacobian(lambda x: x.T * 2, sparse=True)(np.ones((2, 3), np.float32))
    assert found.dtype == np.float32
    assert_array_equal(found @ np.arange(6), [0, 6, 2, 8, 4, 10])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda j: j(bratu)({"u": np.ones(2)}), TypeError, "argument has to be one real array"),
        (lambda j: j(bratu)(np.ones(2, complex)), TypeError, "complex128"),
        (lambda j: j(lambda u: (u, u))(np.ones(2)), TypeError, "result has to be one real array"),
        (lambda j: j(np.add, (0, 1)), TypeError, "one argument"),
        (
            lambda j: ad.grad(lambda u: j(bratu)(u).sum())(np.ones(2)),
            ad.DifferentiationError,
            "sparse",
        ),
    ],
)
def test_what_cannot_be_sparse(call, error, message):
    with pytest.raises(error, match=message):
        call(lambda *args: ad.jacobian(*args, sparse=True))


def test_sparse_needs_scipy():
    with mock.patch.dict(sys.modules, scipy=None), pytest.raises(ImportError, match="needs SciPy"):
        ad.hessian(bratu, sparse=True)


@pytest.mark.parametrize("jit", JIT)
def test_products_take_the_direct_way(jit):
    def f(p, scale):
        p["u"][0] *= 1.0
        return {"r": scale * bratu(p["u"]), "n": 3}, "aux"

    u, v = RNG.normal(size=(2, 6))
    with directly():
        _, dy, aux = ad.jvp(f, ({"u": u}, 2.0), ({"u": v}, None), has_aux=True, jit=jit)
        point = u.copy()
        y, pullback, _ = ad.vjp(f, {"u": point}, 2.0, has_aux=True, jit=jit)
    assert_allclose(dy["r"], 2 * bratu_matrix(u) @ v)
    assert (dy["n"], aux) == (None, "aux")
    point[:] = y["r"][:] = 0  # the pullback owns what it reads
    for _ in range(2):
        by_p, by_scale = pullback({"r": v})
        assert_allclose(by_p["u"], 2 * v @ bratu_matrix(u))
        assert type(by_scale) is float and by_scale == pytest.approx(v @ bratu(u))
    again = ad.grad(lambda w: pullback({"r": w})[1])(v)
    assert_allclose(again, bratu(u))


def test_the_tangent_stage_is_a_plain_function():
    def ripple(u, k):
        u[1:] += k * np.sin(u[:-1])
        return np.sum(u)

    namespace, u = {}, np.zeros(3)
    exec(ad.source(ripple, u, 0.5, stage="tangent"), namespace)
    assert namespace["ripple_tangent"](u, 0.5, np.ones(3)) == (0.0, 4.0)
