"""Derivatives on CuPy arrays: they equal those on the host, and stay on the device."""

import copy
import math
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import workloads
from device import counted, cp, fixtures, library, to_device
from device.fixtures import assert_same, stand_in_only
from reference import check, random_like
from samples import complex_, real

import adcompiler as ad
from adcompiler.trees.structure import leaves

cupy, path = fixtures.cupy, fixtures.path


@pytest.mark.parametrize("name", ["tiny", "logistic", "mlp", "elementwise", "heat", "gmm", "rnn"])
def test_workload(name):
    workload = workloads.WORKLOADS[name]
    f = workload.fn
    args = workload.args(np.random.default_rng(0), 0.03)
    wanted = ad.value_and_grad(workload.fn, workload.argnums)(*args)
    given = to_device(args)
    with counted() as counts:
        found = ad.value_and_grad(f, workload.argnums)(*given)
    assert_same(found, wanted)
    assert all(isinstance(leaf, cp.ndarray) for leaf in leaves(found))
    assert counts["syncs"] <= 1
    assert "compiles as one region" in ad.explain(f, *given, argnums=workload.argnums)
    assert_same(given, args)
    exec(ad.source(f, *args, argnums=workload.argnums, backend="cupy"), namespace := {})
    assert_same(namespace[f"{name}_value_and_grad"](*given), wanted)


def two_slices(x):
    return np.sum((x[:4] + x[2:]) ** 2)


def chunks(x):
    first, _, third = np.split(x, 3)
    parts = np.array_split(x, 4)
    return np.sum(first * third) + np.sum(np.sin(parts[1]))


def repeated_indices(x):
    return np.sum(np.sin(x[np.array([0, 0, 3, 0, 5, 3])]) * x) + np.sum(x[[1, 1]] ** 3)


def device_indices(x):
    return np.sum(x[np.argsort(x) // 2] ** 2 * x) + x[np.argmax(x)] ** 3


def through_max(x):
    return np.sum(np.max(np.tanh(x.reshape(2, 3) * x[:3]), axis=1) ** 2) + np.max(x) ** 3


def gradient_penalty(x):
    return through_max(x) + np.sum(ad.grad(through_max)(x) ** 2)


def updates_in_a_loop(x):
    u = x.copy()
    for _ in range(3):
        u[1:-1] += 0.3 * (u[:-2] * u[2:] - u[1:-1])
        u[:2] *= u[-2:]
        u[3:] = np.sin(u[:3])
    return np.sum(u**2)


def saved_elements(x):
    u = x.copy()
    for i in range(5):
        u[i] = u[i] * u[i + 1]
    return np.sum(u)


def listed(x):
    states = [x]
    for _ in range(len(x)):
        states.append(np.sin(states[-1]) * x)
    return np.sum(np.stack(states) ** 2) + np.sum(np.concatenate([x, states[1]]) ** 3)


def complex_gather(x):
    z = np.exp(1j * x)[np.array([0, 0, 2])]
    return np.sum(np.real(z * z[::-1]))


def masked_root(x):
    return np.sum(np.where(x > 0, np.sqrt(np.maximum(x, 0.0)), 0.0))


def generated_parts(x):
    def parts():
        yield from np.split(x, 3)

    return sum(np.sum(part**2) * at for at, part in enumerate(parts()))


CASES = [
    two_slices, chunks, repeated_indices, device_indices, through_max, gradient_penalty,
    updates_in_a_loop, saved_elements, listed, complex_gather, masked_root, generated_parts,
]  # fmt: skip
X = real(6)
V = real(6, seed=1)


@pytest.mark.parametrize("f", CASES)
def test_the_host_is_a_sound_reference(f):
    check(f, X, order=1)


@pytest.mark.parametrize("f", CASES)
def test_both_modes_to_second_order(f, path):
    x, v = to_device((X, V))
    with counted() as reverse:
        gradient = ad.grad(f)(x)
    with counted() as forward:
        tangent = ad.jvp(f, (x,), (v,))
    assert_same(gradient, ad.grad(f)(X))
    assert_same(tangent, ad.jvp(f, (X,), (V,)))
    assert_same(ad.hvp(f)(x, v), ad.hvp(f)(X, V))

    def along(x, v):
        return np.sum(ad.grad(f)(x) * v)

    assert_same(ad.grad(along)(x, v), ad.grad(along)(X, V))
    # One check for each derivative that is taken, and another if the first one fails.
    allowed = 2 if f in (masked_root, gradient_penalty) else 1
    assert max(reverse["syncs"], forward["syncs"]) <= allowed
    assert_same(x, X)


def test_elements_are_views_as_in_a_plain_call(path):
    def f(x):
        u = x.copy()
        first, total = u[0], u.sum()
        alias = total
        u[0] = 3 * u[1]
        total *= 2
        return first + alias

    value, gradient = ad.value_and_grad(f)(cp.array([1.0, 2.0]))
    assert_same((value, gradient), (12.0, np.array([2.0, 5.0])))


def test_a_shift_needs_no_overlap_check(path):
    def f(x):
        u = x * x
        u[1:] = u[:-1].copy()
        return np.sum(u * u)

    assert_same(ad.grad(f)(cp.array(X)), ad.grad(f)(X))


def overwrites(x):
    u = np.zeros_like(x).reshape(2, 3)
    u[:, np.array([2, 0, 2])] = np.sin(x).reshape(2, 3)
    u[np.array([0, 0, 0]), np.array([1, 0, 1])] += x[:3] * x[3:]
    np.put_along_axis(u, np.argsort(u) // 2, u * u[::-1] + u, 1)
    return np.sum(np.cos(u))


def test_the_last_of_repeated_writes_stays_and_gets_the_credit(path):
    """CuPy alone would keep any of them, which the stand-in shows as a NaN."""
    x, v = to_device((X, V))
    with counted() as counts:
        found = ad.value_and_grad(overwrites)(x)
    assert_same(found, (overwrites(X), ad.grad(overwrites)(X)))
    assert counts["syncs"] <= 1
    assert_same(ad.jvp(overwrites, (x,), (v,)), ad.jvp(overwrites, (X,), (V,)))
    assert_same(ad.hvp(overwrites)(x, v), ad.hvp(overwrites)(X, V))


def masks(x):
    u = x.reshape(2, 3) * x[:3]
    u[u < 0] = 0.5
    u[..., x[:3] > x[0]] *= np.sum(u[None, np.array([True, False])])
    return np.sum(u[u > x[1]] ** 3)


def test_a_mask_waits_only_as_it_does_in_the_function(path):
    x, v = to_device((X, V))
    with counted() as plain:
        masks(x)
    for derivative in (lambda x, v: ad.grad(masks)(x), lambda x, v: ad.jvp(masks, (x,), (v,))):
        with counted() as counts:
            found = derivative(x, v)
        assert_same(found, derivative(X, V))
        assert counts["syncs"] <= plain["syncs"] + 1
    assert_same(ad.hvp(masks)(x, v), ad.hvp(masks)(X, V))
    with pytest.raises(IndexError, match="mask"):
        ad.grad(lambda x: np.sum(x[x[1:] > 0]))(x)


def test_code_sees_the_class_of_its_arrays(path):
    def f(x):
        tests = (
            isinstance(x, cp.ndarray) and not isinstance(x, np.ndarray),
            type(x) is cp.ndarray and hasattr(x, "get"),
            cp.get_array_module(x) is cp,
        )
        return x.sum() * (tests[0] + 2 * tests[1] + 4 * tests[2])

    assert_same(ad.grad(f)(cp.ones(2)), np.full(2, 7.0))
    np.testing.assert_array_equal(ad.grad(f)(np.ones(2)), [0.0, 0.0])


def test_a_function_as_an_argument_is_guarded():
    def f(x, fn):
        return cp.sum(fn(x))

    gradient = ad.grad(f)
    for fn, slope in ((cp.sin, np.cos(X)), (cp.exp, np.exp(X)), (cp.sum, np.ones(6))):
        assert_same(gradient(cp.array(X), fn), slope)
    assert_same(gradient(cp.array(X), cp.mean), np.full(6, 1 / 6))


def test_data_may_be_moved_in_both_directions(path):
    def f(host, x, scale):
        y = cp.asarray(np.sin(host)) * x * math.exp(scale)
        return np.sum(cp.asnumpy(y) ** 2) + np.sum(y.get()) + float(x[0]) * scale

    def plain(host, x, scale):
        y = np.sin(host) * x * math.exp(scale)
        return np.sum(y**2) + np.sum(y) + x[0] * scale

    found = ad.grad(f, (0, 1, 2))(V, cp.array(X), 0.3)
    wanted = ad.grad(plain, (0, 1, 2))(V, X, 0.3)
    assert type(found[0]) is np.ndarray
    np.testing.assert_allclose(found[0], wanted[0])
    assert_same(found[1:], wanted[1:])
    tangent = ad.jvp(f, (V, cp.array(X), 0.3), (X, cp.array(V), 1.0))[1]
    assert_same(tangent, ad.jvp(plain, (V, X, 0.3), (X, V, 1.0))[1])


@pytest.mark.parametrize("values", [X.astype(np.float32), complex_(6), np.array(0.5)])
def test_dtypes_and_ranks(values, path):
    def f(x, scale):
        return np.mean(np.abs(scale * x) ** 3)

    assert_same(ad.grad(f, (0, 1))(cp.array(values), 0.5)[0], ad.grad(f)(values, 0.5))


def test_every_entry_point():
    def wave(x):
        return np.sin(x[:3]) * x[3:]

    x, v, w = to_device((X, V, V[:3]))
    with counted() as counts:
        found = ad.vjp(wave, x)[1](w)
    assert counts["syncs"] <= 1
    assert_same(found, ad.vjp(wave, X)[1](V[:3]))
    for mode in ("forward", "reverse"):
        assert_same(ad.jacobian(wave, mode=mode)(x), ad.jacobian(wave)(X))
    assert_same(ad.hessian(through_max)(x), ad.hessian(through_max)(X))
    assert_same(ad.grad(two_slices)(cp.arange(6)), ad.grad(two_slices)(np.arange(6)))
    ad.check_grads(wave, x)


def test_the_controls(path):
    def f(x):
        y = ad.hook(lambda g: 2 * g, ad.checkpoint(updates_in_a_loop)(x))
        y = y * ad.nondifferentiable(np.max)(x)
        flat, unravel = ad.ravel({"x": x, "y": y})
        y = np.sum(unravel(flat * flat)["x"] * y)
        return y + np.sum(ad.stop_gradient(x) * x)

    assert_same(ad.grad(f)(cp.array(X)), ad.grad(f)(X))


def test_watching_for_writes_waits_once_for_all_calls():
    def cube(x):
        return x**3

    ad.defvjp(cube)(lambda x: (cube(x), lambda g: (3 * g * x * x,)))

    def f(x, look):
        for _ in range(4):
            x = np.sin(cube(x)) + ad.nondifferentiable(look)(x)
        return np.sum(x)

    def spoil(x):
        x[0] = 0.0
        return x[1].copy()

    x = cp.array(X)
    with counted() as counts:
        found = ad.grad(f)(x, np.max)
    assert counts["syncs"] <= 2
    assert_same(found, ad.grad(f)(X, np.max))
    with pytest.raises(ad.DifferentiationError, match="writes to an active array"):
        ad.grad(f)(x, spoil)


def test_threads_carry_derivatives_and_processes_are_refused():
    def f(x, executor):
        with executor(2) as pool:
            return sum(pool.map(two_slices, [x, 2 * x[::-1]]))

    gradient = ad.grad(f)
    assert_same(gradient(cp.array(X), ThreadPoolExecutor), gradient(X, ThreadPoolExecutor))
    with pytest.raises(ad.DifferentiationError, match="CuPy array is sent"):
        gradient(cp.array(X), ProcessPoolExecutor)


def in_a_loop(x, a, b):
    s = a * b
    for _ in range(len(x)):
        s = 0.9 * s + math.sin(a)
        x = x * s + b
    return np.sum(x * x) + s


def in_a_branch(x, a, b):
    y = 2.0 * a if x.sum() > 0 else np.sum(x) * b
    return y * np.sum(x * np.sum(np.array([a, b, a * b]) ** 2))


@pytest.mark.parametrize("f", [in_a_loop, in_a_branch])
@pytest.mark.parametrize("x", [X, -X])
def test_numbers_of_the_host_mix_with_the_device(f, x, path):
    def penalty(*args):
        d_x, d_a, d_b = ad.grad(f, (0, 1, 2))(*args)
        return np.sum(d_x**2) + d_a * d_b

    args, tangents = (x, 0.7, 1.3), (V, 0.2, -0.4)
    assert_same(ad.grad(f, (0, 1, 2))(*to_device(args)), ad.grad(f, (0, 1, 2))(*args))
    assert_same(ad.jvp(penalty, *to_device((args, tangents))), ad.jvp(penalty, args, tangents))


def in_pieces(a, b, x):
    for _ in range(3):
        try:
            rate = a * math.cos(b)
            x = np.sin(x * rate)
        finally:
            x = x + b
    return np.sum(x * x) + a * b


def test_gradients_of_numbers_are_not_fetched(path):
    x = cp.array(X)
    with counted() as counts:
        found = ad.grad(in_pieces, (0, 1, 2))(0.7, 1.3, x)
    assert counts["syncs"] <= 1
    assert all(isinstance(part, cp.ndarray) for part in found)
    assert_same(found, ad.grad(in_pieces, (0, 1, 2))(0.7, 1.3, X))
    assert_same(
        ad.hessian(in_pieces, (0, 1))(0.7, 1.3, x), ad.hessian(in_pieces, (0, 1))(0.7, 1.3, X)
    )
    ad.check_grads(in_pieces, 0.7, 1.3, x, argnums=(0, 1))


def test_an_array_of_numbers_is_made_on_the_device():
    def f(a, x):
        xp = cp.get_array_module(x)
        turn = xp.array([[math.cos(a), -a], [a * a, 1]])
        return np.sum(np.sin(turn @ x.reshape(2, 3)) * xp.asarray(a))

    x = cp.array(X)
    with counted() as counts:
        found = ad.grad(f)(0.7, x)
    assert counts["syncs"] <= 1
    assert_same(found, ad.grad(f)(0.7, X))
    assert_same(ad.grad(ad.grad(f))(0.7, x), ad.grad(ad.grad(f))(0.7, X))
    assert_same(ad.hvp(f)(0.7, 1.0, x), ad.hvp(f)(0.7, 1.0, X))


def test_zero_wins_between_the_host_and_the_device(path):
    def f(a, x):
        return np.sum(np.where(x > 2, math.sqrt(a) * x, a * x))

    assert_same(ad.vjp(f, 0.0, cp.array(X))[1](1.0)[0], X.sum())


def test_a_list_of_arrays_has_a_list_of_gradients(path):
    def f(parts):
        return sum(np.sum(part**2) for part in parts[::2])

    parts = [real(2, seed=seed) for seed in range(20)]
    assert_same(ad.grad(f)(to_device(parts)), ad.grad(f)(parts))
    direction = random_like(parts, 0)
    assert_same(
        ad.jvp(f, to_device((parts,)), to_device((direction,))), ad.jvp(f, (parts,), (direction,))
    )


def test_a_write_to_a_shared_argument_is_refused(path):
    def f(x, other):
        x[0] = 0.0
        return np.sum(x * other)

    x = cp.array(X)
    with pytest.raises(ad.DifferentiationError, match="shares"):
        ad.grad(f)(x, x)


def test_a_view_without_a_base_is_refused(path):
    buffer = cp.zeros(6)
    view = cp.lib.stride_tricks.as_strided(buffer, (3,), (16,))

    def made_before(x):
        buffer[:] = x
        return np.sum(view**2)

    def made_inside(x):
        return np.sum(cp.lib.stride_tricks.as_strided(x, (3,), (16,)))

    for f in (made_before, made_inside):
        with pytest.raises(ad.DifferentiationError, match="as_strided"):
            ad.grad(f)(cp.array(X))


def test_a_gradient_that_is_not_finite_warns(path):
    def f(x):
        return np.sum(np.sqrt(x))

    with pytest.warns(RuntimeWarning, match="not finite"):
        ad.grad(f)(cp.zeros(2))


def inserts(x):
    return np.sum(np.insert(x, 1, 2.0))


def norms(x):
    return np.linalg.vector_norm(x)


def singular_values(x):
    return np.sum(np.linalg.svdvals(x.reshape(2, 3)))


def sums_some(x):
    return np.sum(x, where=x > 0)


@pytest.mark.parametrize(
    ("f", "name"),
    [
        (inserts, "numpy.insert"),
        (singular_values, "svdvals"),
        (norms, "vector_norm"),
        (sums_some, "where="),
    ],
)
def test_what_cupy_lacks_is_refused_by_name(f, name, path):
    with counted() as counts, pytest.raises(ad.DifferentiationError, match=f"CuPy.*{name}"):
        ad.grad(f)(cp.array(X))
    assert not counts["transfers"]


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("signal", lambda m, x: m.lfilter(x[:2], x[2:4], x, -1, x[:2])[0]),
        ("signal", lambda m, x: m.sosfilt(x[None], x, zi=cp.zeros((1, 4)))[0]),
        ("signal", lambda m, x: m.savgol_filter(x, 5, 2)),
        ("ndimage", lambda m, x: m.median_filter(x, 3)),
        ("ndimage", lambda m, x: m.laplace(x, output=x.copy())),
        ("spatial.distance", lambda m, x: m.cdist(x[None], x[None] ** 2, w=x)),
    ],
)
def test_what_means_something_else_in_cupy_or_has_no_rule_is_refused(module, call, path):
    def f(x):
        return np.sum(call(library(f"cupyx.scipy.{module}"), x))

    with pytest.raises(ad.DifferentiationError, match=f"CuPy's form of scipy.{module}"):
        ad.grad(f)(cp.array(X))


@stand_in_only
@pytest.mark.parametrize("f", [two_slices, device_indices, masked_root])
def test_no_loop_over_elements(f, path):
    kernels = []
    for n in (6, 60):
        with counted() as counts:
            ad.grad(f if f is not two_slices else workloads.tiny)(cp.array(real(n)))
        kernels.append(counts["kernels"])
    assert kernels[0] == kernels[1] > 0


@pytest.mark.parametrize("f", [two_slices, repeated_indices, updates_in_a_loop, masked_root])
def test_source_for_cupy_runs_by_itself(f):
    text = ad.source(f, X, backend="cupy")
    assert "import cupy as cp" in text
    assert text == ad.source(f, cp.array(X))
    exec(text, namespace := {})
    found = namespace[f"{f.__name__}_value_and_grad"](cp.array(X))
    assert_same(found, ad.value_and_grad(f)(X))


def windows(x):
    u = x * x
    early = np.lib.stride_tricks.sliding_window_view(u, 2)
    blank = np.zeros_like(x)
    late = np.lib.stride_tricks.sliding_window_view(blank, 3)
    blank[1:] = np.sin(x[1:])
    own = np.lib.stride_tricks.sliding_window_view(x, 4)
    return np.sum(early**2) + np.sum(late**3) + np.sum(np.cos(own))


def scattered_extremes(x):
    best, worst = np.zeros_like(x[:2]), x[:3] / 3
    np.maximum.at(best, np.array([0, 1, 1, 0, 1, 0]), x)
    np.minimum.at(worst, np.array([2, 2, 0]), x[3:])
    return np.sum(best**2) + np.sum(worst**3)


def wide_margins(x):
    parts = [np.pad(x[:2], (1, 4), mode) for mode in ("wrap", "reflect", "symmetric")]
    return np.sum(np.sin(np.stack(parts) * np.arange(7)))


def padded_with_values(x):
    u = x.reshape(2, 3)
    fixed = np.pad(u, 1, constant_values=(2.0, 1.0))
    return np.sum(np.sin(fixed * np.pad(u, ((2, 0), (1, 1)), constant_values=x[1] * x[2])))


def broadcast_cross(x):
    return np.sum(np.cross(x.reshape(2, 3), x[1:4]) ** 2 * np.linalg.cross(x[:3], x.reshape(2, 3)))


def copies(x):
    return np.sum(copy.copy(x) ** 2 * copy.deepcopy({"x": x})["x"])


@pytest.mark.parametrize(
    "f", [windows, scattered_extremes, wide_margins, padded_with_values, broadcast_cross, copies]
)
def test_where_cupy_departs_from_numpy(f, path):
    x, v = to_device((X, V))
    assert_same(ad.value_and_grad(f)(x), (f(X), ad.grad(f)(X)))
    assert_same(ad.jvp(f, (x,), (v,)), ad.jvp(f, (X,), (V,)))
    assert_same(ad.hvp(f)(x, v), ad.hvp(f)(X, V))
