"""What the samples of the array rules cannot show: aliasing, errors, refusals and regions."""

import contextlib
import io

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from reference import check, one_operation_regions
from samples import real

import adcompiler as ad

A = real(3, 4)
CUTS = np.array([1])
WEIGHTS = real(3, 4, seed=1)


@pytest.fixture(params=[contextlib.nullcontext, one_operation_regions], ids=["large", "small"])
def regions(request):
    with request.param():
        yield


MAYBE_VIEWS = {
    "ravel": lambda a: a.ravel(),
    "ravel of a transpose": lambda a: a.T.ravel(),
    "ravel in F order": lambda a: a.T.ravel("F"),
    "ravel in K order": lambda a: a.T.ravel("K"),
    "ravel of a stride": lambda a: a[0, ::2].ravel(),
    "reshape of a stride": lambda a: a[0, ::2].reshape(-1),
    "flatten": lambda a: a.flatten(),
    "squeeze": lambda a: a[:1].squeeze(),
    "moveaxis": lambda a: np.moveaxis(a, 0, 1),
    "atleast_3d": np.atleast_3d,
    "flip": np.flip,
    "rot90": np.rot90,
    "roll by nothing": lambda a: np.roll(a, 0),
    "mT": lambda a: a.mT,
    "split": lambda a: np.split(a, 2, axis=1)[1],
    "array_split": lambda a: np.array_split(a, CUTS)[1],
    "take": lambda a: a.take(1, axis=0),
    "tile once": lambda a: np.tile(a, 1),
    "concatenate one": lambda a: np.concatenate([a]),
    "block": lambda a: np.block([[a]]),
    "pad by nothing": lambda a: np.pad(a, 0),
    "asfortranarray": np.asfortranarray,
    "asfortranarray of a transpose": lambda a: np.asfortranarray(a.T),
    "ascontiguousarray of a transpose": lambda a: np.ascontiguousarray(a.T),
    "array without a copy": lambda a: np.array(a, copy=None, ndmin=3),
    "astype without a copy": lambda a: a.astype(float, copy=False),
    "float64": np.float64,
    "broadcast_arrays": lambda a: np.broadcast_arrays(a, a[0])[0],
    "meshgrid": lambda a: np.meshgrid(a[0], a[1], sparse=True, copy=False)[1],
    "view": lambda a: a.view(),
    "flat": lambda a: a.flat[2:7],
}


@pytest.mark.parametrize("name", MAYBE_VIEWS)
def test_a_write_reaches_the_base_exactly_when_it_does_in_numpy(name, regions):
    derive = MAYBE_VIEWS[name]

    def f(x):
        a = x * x
        derived = derive(a)
        derived *= x[0, 0]
        a[1] += x[2]
        return np.sum(np.sin(a) * WEIGHTS) + np.sum(np.cos(derived))

    check(f, A, order=1)


READ_ONLY_VIEWS = {
    "far diag": lambda a: np.diag(a, 3),
    "far diagonal": lambda a: a.diagonal(-2),
    "broadcast_to": lambda a: np.broadcast_to(a, (2, 3, 4)),
    "windows": lambda a: sliding_window_view(a, 3, axis=1),
}


@pytest.mark.parametrize("name", READ_ONLY_VIEWS)
def test_a_read_only_view_sees_later_writes(name, regions):
    derive = READ_ONLY_VIEWS[name]

    def f(x):
        a = x * x
        view = derive(a)
        a *= x[0, 0]
        return np.sum(np.sin(view))

    check(f, A, order=1)


def test_memory_order_is_that_of_the_argument(regions):
    def f(x):
        return np.ravel(x, "K") @ np.arange(12.0) + x.flatten("A")[1]

    want = np.arange(12.0).reshape(3, 4)
    want[0, 1] += 1
    np.testing.assert_array_equal(ad.grad(f)(A), want)
    np.testing.assert_array_equal(ad.grad(f)(A.T), want.T)


@pytest.mark.parametrize("narrow", [np.float16, np.float32, np.complex64])
def test_narrow_scalar_types_pass_the_derivative(narrow, regions):
    def f(x):
        return np.float64(np.real(narrow(x) ** 2))

    assert ad.grad(f)(1.5) == 3.0
    assert ad.jvp(f, (1.5,), (1.0,))[1] == 3.0


def test_one_function_serves_every_axis_and_count(regions):
    def f(x, axis, n):
        parts = np.array_split(x, n, axis)
        joined = np.concatenate(parts[::-1], axis)
        taken = np.take(np.repeat(joined, n, axis), [0, n], axis)
        stacked = np.stack([np.roll(taken, n, axis), np.flip(taken, axis)], axis)
        return np.sum(np.sin(np.cumsum(np.pad(np.moveaxis(stacked, axis, 2), n, "edge"))))

    for axis, n in ((0, 2), (1, 3), (-1, 1)):
        check(lambda x, axis=axis, n=n: f(x, axis, n), A / 20, order=1)


def test_a_rank_that_follows_from_lengths_is_not_remembered(regions):
    def f(x, shape):
        squeezed = np.squeeze(x)
        return np.sum(squeezed) * squeezed.ndim + np.full(shape, x[0, 0]).ndim * x[0, 0]

    gradient = ad.grad(f)
    for x, shape in ((A, [2]), (A[:1], [2, 2, 2]), (A[:1, :1], [1, 2])):
        want = np.full(x.shape, float(np.squeeze(x).ndim))
        want[0, 0] += len(shape)
        np.testing.assert_array_equal(gradient(x, np.array(shape)), want)


@pytest.mark.parametrize("join", [np.hstack, np.vstack, np.dstack, np.column_stack])
def test_a_long_list_of_mixed_ranks_is_joined(join, regions):
    def f(x):
        rows = [x[0, :1] / n for n in range(1, 140)]
        first = x[1, :1] if join is np.hstack else x[:1, :1]
        return np.sum(np.sin(join([x[1, 1], first, *rows])))

    check(f, A, order=1)


def test_an_array_like_is_asked_for_its_array(regions):
    class Wrapped:
        def __init__(self, values):
            self.values = values

        def __array__(self, dtype=None, copy=None):
            return 2 * self.values

    check(lambda x: np.sum(np.sin(np.asarray(Wrapped(x))) * np.array(Wrapped(x))), A, order=1)


def test_an_instance_of_a_subclass_converts_to_a_plain_array(regions):
    masked = np.ma.array(WEIGHTS, mask=WEIGHTS > 0)
    gradient = ad.grad(lambda x: np.sum(x * np.asarray(masked) + x * np.array(masked)))(A)
    np.testing.assert_allclose(gradient, 2 * WEIGHTS)


def steps(x):
    edges = np.linspace(-1, 1, 5)
    rows, columns = np.nonzero(np.logical_and(np.greater(x, 0), ~np.isclose(x, 1)))
    cell = np.unravel_index(np.argmax(x), x.shape)
    weights = np.digitize(x, edges) + edges.searchsorted(x) + np.count_nonzero(x)
    scale = np.finfo(x.dtype).eps + np.allclose(x, x) + np.int32(x[0, 0]) + x.itemsize
    return np.sum(x * weights) * scale + np.sum(x[rows, columns]) + x[cell] * np.hanning(5)[1]


def everyday(x):
    a = x.copy()
    np.fill_diagonal(a, x[0, 1].item())
    top, bottom = np.split(np.vstack([a, x[0]]), 2)
    grid, _ = np.meshgrid(np.r_[0, x[0], 1], np.linspace(x[0, 0], 1, 3))
    line = np.hstack([x[0, 0], np.tile(x[1], 2), np.pad(np.diag(a), 1), np.tril(x).ravel()])
    block = np.block([[top, bottom], [bottom, np.atleast_2d(top)]])
    return np.sum(np.sin(line)) + np.sum(np.sin(block)) + np.sum(grid**2) + a.flat[5]


@pytest.mark.parametrize("f", [steps, everyday])
def test_common_calls_stay_in_one_region(f):
    check(f, A, order=1)
    assert "runs as Python" not in ad.source(f, A)


def test_looking_at_an_active_value_leaves_its_derivative(regions):
    saved = io.StringIO()

    def f(x):
        y = x * x
        np.savetxt(saved, y)
        with np.printoptions(precision=2):
            saved.write(np.array2string(y) + y.__repr__())
        y.setflags(write=False)
        plain = np.shares_memory(y, y.T) and not y[0, 0].is_integer() and y.__contains__(y[0, 1])
        return np.sum(y) if plain else 0.0

    np.testing.assert_allclose(ad.grad(f)(A), 2 * A)
    np.testing.assert_allclose(np.loadtxt(saved.getvalue().splitlines()[:3]), A * A)


REFUSED = {
    "another dtype": lambda x: x.view(np.int64),
    "reach outside": lambda x: as_strided(x, (2,), (8,)),
    "its bytes": lambda x: np.frombuffer(x.tobytes()),
    "np.resize": lambda x: x.copy().resize(2, 6),
    "out of sight": lambda x: sum(np.nditer(x)),
    "reflect_type": lambda x: np.pad(x, 1, "reflect", reflect_type="odd"),
    "signature=": np.vectorize(np.sum, signature="(n)->()"),
    "writeable": lambda x: sliding_window_view(x, 2, 0, writeable=True),
    "through ints": lambda x: x[0, 0].as_integer_ratio()[0],
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_say_why(reason):
    def f(x):
        return np.sum(REFUSED[reason](x * x)) * x[0, 0]

    with pytest.raises(ad.DifferentiationError, match=reason):
        ad.grad(f)(A)


MISTAKES = {
    "unequal split": lambda x: np.split(x, 2)[0],
    "ragged join": lambda x: np.concatenate([x, x.T]),
    "mixed depths": lambda x: np.block([[x], x]),
    "long axis squeezed": lambda x: np.squeeze(x, 0),
    "item of many": lambda x: x.item(),
    "choice out of range": lambda x: np.choose([0, 3, 1, 1], x),
    "take out of range": lambda x: x.take(12),
    "not finite": lambda x: np.asarray_chkfinite(x + np.inf),
    "unsafe cast": lambda x: x.astype(np.float32, casting="safe"),
    "unsafe copy": lambda x: np.copyto(np.zeros((3, 4), int), x),
    "short iterator": lambda x: np.fromiter(x[0], float, 5),
    "unknown mode": lambda x: np.pad(x, 1, "mirror"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_raises_what_numpy_raises(name, regions):
    def f(x):
        return np.sum(MISTAKES[name](x))

    with pytest.raises((ValueError, TypeError, IndexError)) as plain:
        f(A)
    with pytest.raises(plain.type):
        ad.grad(f)(A)


def test_a_long_list_of_arrays_without_axes():
    def f(x):
        return np.sum(np.array([np.array(k * x) for k in range(20)]))

    with one_operation_regions():
        assert ad.grad(f)(1.0) == sum(range(20))
