"""What makes kernels fast takes effect, and gives way where a call departs from the usual."""

import ast
import tracemalloc

import numpy as np
import pytest
from exported import Exported
from reference import assert_close, inner, random_like, slope

import adcompiler as ad
from adcompiler.backend.jit import launch, splitting

RNG = np.random.default_rng(0)
V, M, POINTS = RNG.normal(size=6), RNG.normal(size=(6, 6)), RNG.normal(size=(40, 3))
pytestmark = pytest.mark.usefixtures("kernel_cache")


def checked(f, *args, floats=1):
    """Its kernel, which has answered as finite differences do."""
    exported = Exported(f, *args, argnums=tuple(range(floats)))
    _, gradients = exported.answers(*args, rtol=1e-9)
    direction = random_like(args[:floats], 1)
    expected = slope(lambda *x: f(*x, *args[floats:]), args[:floats], direction, 1e-6)
    assert_close(inner(direction, gradients), expected, f.__name__, 1e-5)
    return exported


def calls(exported, name, in_loops=False):
    """Those of a function in the kernel."""
    functions = (f for f in ast.parse(exported.text).body if isinstance(f, ast.FunctionDef))
    places = [f for f in functions if f.name.endswith("_kernel")]
    if in_loops:
        places = [s for s in places[0].body if isinstance(s, ast.For | ast.While)]
    found = (node for place in places for node in ast.walk(place) if isinstance(node, ast.Call))
    return [call for call in found if ast.unparse(call.func) == name]


def pairs(x):
    energy = 0.0
    for i in range(len(x)):
        for j in range(i):
            gap = x[i] - x[j]
            energy += np.exp(-(gap @ gap))
    return energy


def orbit(x, steps):
    position, velocity = x[0], x[1]
    for _ in range(steps):
        force = ad.grad(lambda y: np.sqrt(1 + y @ y))(position)
        position, velocity = position + 0.01 * velocity, velocity - 0.01 * force
    return position @ velocity


def substitution(m):
    x = m[0].copy()
    for i in range(len(x)):
        x[i] = np.sin(x[i] - m[i, :i] @ np.flip(x[:i]))
    return np.sum(x)


@pytest.mark.parametrize(
    ("f", "args"), [(pairs, [POINTS]), (orbit, [POINTS, 900]), (substitution, [M])]
)
def test_hot_loops_take_nothing_from_the_heap(f, args):
    exported = checked(f, *args)
    assert not calls(exported, "fresh", in_loops=True)
    assert "def numpy_" not in exported.text


def test_a_row_is_finished_before_the_next_is_begun(uncompiled):
    def f(x):
        e = np.exp(x - np.max(x, axis=1, keepdims=True))
        return np.sum((e / np.sum(e, axis=1, keepdims=True)) ** 3)

    assert len(calls(checked(f, POINTS.T.copy()), "fresh")) == 1  # the gradient


def test_cheap_arrays_are_computed_again_instead_of_saved(uncompiled):
    def f(u, steps):
        for _ in range(steps):
            u = u + 0.01 * (u - 1) * (2 - u) * (u + 3)
        return np.sum(u)

    ((_, entry),) = (call.args for call in calls(checked(f, POINTS, 3), "push"))
    assert len(entry.elts) == 1


def test_a_short_slice_is_not_saved_as_all_of_its_array(uncompiled):
    def f(x, steps):
        u = x.copy()
        for _ in range(steps):
            u[0] = np.sum(u[:3] * u[1:4] * u[2:5])
        return u[0]

    exported, long = checked(f, 0.1 * V[:5], 2), np.full(10_000, 0.1)
    tracemalloc.start()
    assert exported.kernel(long, 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * long.nbytes


def test_outer_products_in_a_loop_become_one_product():
    def f(w, xs):
        h = np.zeros(len(w))
        for x in xs:
            h = np.tanh(w @ h + x)
        return np.sum(h)

    exported = checked(f, 0.2 * RNG.normal(size=(17, 17)), RNG.normal(size=(300, 17)))
    assert len(calls(exported, "multiply")) == 1
    assert not calls(exported, "multiply", in_loops=True)


def with_complex_numbers(v):
    z = np.exp(1j * v) * (v + 2j)
    for _ in range(len(v)):
        z = z / (2 + np.conj(z) * z) + 0.5 * np.roll(z, 1) ** 2
    return np.abs(np.vdot(z, z + 1j)) + np.sum(np.sqrt(z).imag)


def with_a_total_that_starts_as_a_number(v):
    total = 0
    for i in range(len(v) - 2):
        total = total + v[i] * v[i : i + 3]
    return np.sum(total**2)


def with_a_histogram(v):
    edges, places = np.linspace(0.0, 1.0, 4), np.cos(np.arange(len(v))) ** 2
    counts, sums = np.histogram(places, edges)[0], np.histogram(places, edges, weights=v)[0]
    return np.sum(sums**2 / (1 + counts))


def with_small_matrices(v):
    a = np.column_stack([v[:3], np.cross(v[:3], v[3:]), np.hstack([v[0], v[4:]])])
    a = np.vstack([a, np.squeeze(np.diagonal(a)[None], 0)]) * np.eye(4, 3, -1) + np.std(v)
    below = a[np.tril_indices(3, -1)].flatten()
    return np.trace(a) * below[np.argmax(below)] + np.sum(np.fliplr(a).argmin(axis=0) * v[:3])


def with_an_array_that_a_loop_assigns(v):
    for i in range(len(v)):
        if v[i] > 0:
            last = np.sin(v * v[i])
        v = v * np.cos(v[i])
    return np.sum(last * v)


def with_an_array_that_shrinks_by_the_index(v):
    x = np.outer(np.concatenate([v, v, v]), np.concatenate([v, v]))
    for layer in range(len(v) // 2):
        x = np.sin(x[2**layer :] @ (x[:12] if layer < 2 else np.eye(12)) + x[: -(2**layer)])
    return np.sum(x)


def with_an_item_that_is_reshaped_and_saved(v):
    for _ in range(len(v)):
        v = v * np.sin(np.sin(v[:, None, None] * np.outer(v[:2], v[3:]))[1].reshape(6))
    return np.sum(v)


def with_a_sliding_window(v):
    w, signal, total = np.outer(np.tile(v, 3), np.tile(v, 3)), np.tile(v, 5), 0.0
    for t in range(len(v)):
        total += np.sum(np.tanh(w @ signal[t : t + 18]))
    for t in range(len(v) - 6):  # which has no pass
        total += np.sum(np.tanh(w @ signal[t : t + 18]))
    return total


def with_an_array_that_one_arm_assigns(v):
    if v[0] > 0:
        y = v * v
    return np.sum(y)


def with_a_row_whose_shape_is_measured(v):
    row = np.zeros((1, 6))
    for i in range(len(v) - 1):
        last = np.sin(v * v[i])
        row += last
    return np.sum(row * last)


def with_one_array_saved_twice(v):
    for _ in range(len(v)):
        a = b = v + 1
        for _ in range(1):
            a, b = b, a
        v = np.sin(a * b * (a + 2) * (b - 2))
    return np.sum(v)


def with_a_list_of_arrays(v):
    states = [v]
    for _ in range(len(v)):
        states.append(np.sin(states[-1]))
    return np.sum(np.array(states) ** 2)


def with_an_array_from_its_constructor(v):
    u = np.ndarray((2, len(v)), dtype=v.dtype)
    u[0], u[1] = v, v * v
    return np.sum(u**2)


@pytest.mark.parametrize(
    "f",
    [
        with_complex_numbers,
        with_a_total_that_starts_as_a_number,
        with_a_histogram,
        with_small_matrices,
        with_a_sliding_window,
        with_an_array_that_one_arm_assigns,
        with_a_row_whose_shape_is_measured,
        with_one_array_saved_twice,
        with_an_array_that_shrinks_by_the_index,
        with_an_item_that_is_reshaped_and_saved,
        with_an_array_that_a_loop_assigns,
        with_an_array_from_its_constructor,
    ],
)
def test_these_need_no_call_to_numpy(f):
    notes = ad.explain(f, V, jit=True)
    assert [
        line for line in notes.splitlines() if "stays" in line and "bin_edges" not in line
    ] == []
    checked(f, V)


def test_an_array_that_was_never_assigned_is_left_to_numpy(uncompiled):
    assert Exported(with_an_array_that_a_loop_assigns, V).kernel(np.full(6, -0.1)) is None


def test_a_list_of_arrays_is_stacked():
    checked(with_a_list_of_arrays, V)


def test_a_masked_singularity_stays_in_the_kernel():
    def f(x):
        r = np.sqrt(np.sum((x[:, None] - x) ** 2, axis=2))
        return np.sum(np.where(r > 0, 1 / r, 0.0))

    with np.errstate(divide="ignore"):
        checked(f, POINTS[:7])


def test_nothing_is_read_from_the_pool_once_it_is_released():
    def f(x, steps):
        for _ in range(steps):
            x = x / (1.0 + x * x)
        return x[1], (np.sum(x), x[0])

    x = RNG.normal(size=100_000)
    exported = Exported(f, x, 3, has_aux=True)
    assert exported.answers(x, 3)[0][1][1] == f(x, 3)[1][1]
    assert "[" not in exported.text.partition("release(pool)\n")[2].partition("\n")[0]


def test_a_complex_number_of_two_parts_keeps_both(uncompiled):
    def f(x, a, b):
        return np.sum(np.abs(x * np.complex128(a, b)) * np.sin(x) ** 2 + np.cos(x) * x)

    assert ad.value_and_grad(f, jit=True)(V, 3.0, 4.0)[0] == pytest.approx(f(V, 3.0, 4.0))


def test_a_short_length_may_change():
    exported = checked(pairs, POINTS)
    first = exported.kernel.dispatcher
    for width in (5, 3, 2):
        exported.answers(M[:, :width])
    assert exported.kernel.dispatcher is not first
    assert not exported.kernel.failures


def test_an_angle_may_be_wide():
    def f(x):
        return np.sum(np.sin(x))

    exported = checked(f, V)
    value, (gradient,) = exported.answers(x := V * 1e15)
    np.testing.assert_allclose([value, *gradient], [f(x), *np.cos(x)], rtol=1e-13)


def test_a_row_of_singles_may_grow_long():
    def f(x):
        return np.sum(x * x)

    exported = Exported(f, V.astype(np.float32))
    value, _ = exported.kernel(x := np.full(5_000_000, 0.1, np.float32))
    assert value == pytest.approx(len(x) * float(x[0] * x[0]), rel=1e-7)


def test_a_checkpoint_uses_the_pages_of_its_tape_again():
    def stretch(x):
        for _ in range(700):
            x = x + 0.001 * np.sin(x * x[0])
        return x

    def f(x, count):
        for _ in range(count):
            x = ad.checkpoint(stretch)(x)
        return np.sum(x)

    assert not calls(checked(f, V, 3), "kept")  # which would last until the end


def test_a_long_kernel_is_compiled_in_parts(monkeypatch):
    monkeypatch.setattr(splitting, "LONG", 0)
    monkeypatch.setattr(splitting, "PART", 3)
    assert checked(orbit, POINTS, 5).text.count(".is_part = True") > 2


@pytest.fixture
def launched(uncompiled, monkeypatch):
    """The kernels that are made from now on."""
    kernels, guarded = [], launch.guarded
    monkeypatch.setattr(launch, "guarded", lambda f: kernels.append(guarded(f)) or kernels[-1])
    return kernels


def test_each_way_to_broadcast_keeps_a_kernel(launched):
    gradient = ad.grad(lambda w, x: np.sum(np.sin(w * x)), jit=True)
    for w in (M, M[:1], M, M[:1], M[:, :1], M):
        slopes = M * np.cos(w * M)
        axes = tuple(axis for axis in (0, 1) if w.shape[axis] == 1)
        np.testing.assert_allclose(gradient(w, M), slopes.sum(axes, keepdims=True))
    assert [kernel.failures for kernel in launched] == [[], [], []]


def test_a_kernel_for_a_small_trial_is_not_used_for_large_arrays(launched):
    gradient = ad.grad(lambda a: np.sum((a @ a) ** 2), jit=True)
    for n, count in ((6, 1), (9, 1), (70, 2), (90, 2)):
        np.testing.assert_allclose(gradient(np.ones((n, n))), 4 * n**2)
        assert len(launched) == count


def test_an_inner_gradient_may_ask_for_the_kernel(launched):
    slopes = ad.vmap(ad.grad(lambda x: np.sum(np.sin(x)), jit=True))(M)
    np.testing.assert_allclose(slopes, np.cos(M))
    assert len(launched) == 1


def test_a_tangent_of_short_arrays_gets_a_kernel(launched):
    _, change = ad.jvp(lambda x: np.sin(x) * x, (V,), (M[0],), jit=True)
    np.testing.assert_allclose(change, M[0] * (np.sin(V) + V * np.cos(V)))
    assert len(launched) == 1


def test_a_kernel_that_is_dropped_says_so(launched):
    def f(x):
        total = 0.0
        for k in range(len(x)):
            total += x[k] * 2**-k
        return total

    with pytest.warns(RuntimeWarning, match="runs f in NumPy from now on") as caught:
        for _ in range(launch.MOST_FAILURES + 2):
            np.testing.assert_allclose(ad.grad(f, jit=True)(V), 0.5 ** np.arange(6))
    assert len(caught) == 1


def test_a_matrix_that_lies_by_columns_is_not_copied():
    def f(w, x):
        return np.sum((x @ w) ** 2) + np.sum(x[:, 1] * x[::-1, 0])

    x = np.asfortranarray(RNG.normal(size=(2000, 6)))
    exported = checked(f, V, x, floats=2)
    assert "np.ascontiguousarray(x.T)" in exported.text
    exported.answers(V, np.ascontiguousarray(x))


def test_narrow_ints_are_compared_in_the_kernel(uncompiled):
    def f(x, image):
        return np.sum(x * (image > 128) + x * x * (image != 300) * (image >= -1))

    image = np.array([0, 44, 128, 129, 200, 255], np.uint8)
    assert "def numpy_" not in checked(f, V, image).text
