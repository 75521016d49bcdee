"""Kernels against the NumPy path, and their cache.

Compiling takes seconds, so most kernels here run as plain Python. That checks the loops, their
fusion and their aliasing. What is peculiar to Numba is checked on a few compiled ones.
"""

import itertools
import math
import os
import pydoc
import subprocess
import sys
from unittest import mock

import numba
import numpy as np
import pytest
from exported import Exported, load
from reference import assert_close, inner, random_like, slope

import adcompiler as ad
from adcompiler.api import jacobians
from adcompiler.backend import fusible

RNG = np.random.default_rng(0)
V, W, M = RNG.normal(size=6), RNG.normal(size=6), RNG.normal(size=(6, 6))
pytestmark = pytest.mark.usefixtures("kernel_cache")


def stencil(v, w, m):
    u = m.copy()
    for _ in range(len(v)):
        u[1:-1, 1:-1] += 0.1 * v[0] * (u[:-2, 1:-1] + u[1:-1, 2:] - 2 * u[1:-1, 1:-1])
        u[0] = u[-1, ::-1] * w
    return np.sum(u**2)


def overlapping(v, w, m):
    u = v * w
    u[1:] = u[:-1]
    u[::-1] += u
    square = m * u
    square += square.T
    return np.sum(square * m) + u[1:][-1]


def slices(v, w, m):
    total = 0.0
    for i in range(-8, len(v) + 3, 2):
        total += np.sum(v[i : i + 3] ** 2) + np.sum(w[i::-2] * w[i::-2]) + np.sum(m[:i, None, 1::3])
    return total + np.sum(v[-2:] * w[4:100:1][:2])


def reductions(v, w, m):
    rows = m - m.max(axis=1, keepdims=True) + np.mean(m * v, axis=0)
    cube = rows[:, :, None] * w
    return np.sum(np.sin(cube.sum(axis=(0, 2)))) + np.min(v) * np.sum(w > 0) + np.cumsum(v) @ w


def products(v, w, m):
    for _ in range(len(v)):
        v = np.tanh(m @ v + w @ m + m.T @ w + v @ m.T)
        m = np.sin(m.T @ np.outer(v, w) @ m.T + np.eye(6))
    return v @ w + np.vdot(m, m)


def gathers(v, w, m):
    at = np.array([2, 0, -4, 5])
    u = m * 1.0
    u[at, at[::-1]] = v[:4]
    u[u < -0.5] = w[0]
    np.add.at(u, (at, 1), w[at])
    return np.sum(np.sin(u[:, at])) + np.sum(v[v > 0] ** 2) + np.sum(m[w > 0, 1:] ** 2)


def rearrangements(v, w, m):
    table = np.concatenate([m, np.stack([v, np.roll(w, 2)]), np.diag(v)]).reshape(7, -1, 3)
    corner = np.array([[v[0], 1.0], [w[1], v[2]]])
    return np.sum(np.sin(np.swapaxes(table, 0, 2)) * np.arange(7.0)) + np.sum(np.diag(corner) ** 2)


def lists(v, w, m):
    states, scores = [v], []
    for i in range(len(v)):
        states.append(np.sin(states[-1] * m[i] + states[i // 2]))
        scores.append(states[-1] @ w)
    return np.sum(np.array(scores) ** 2)


def searches(v, w, m):
    while np.sum(v * v) > 0.1:
        v = v * 0.5 if v[0] * w[0] > 0.01 else np.sin(v) * 0.7
    for i in range(len(w)):
        if w[i] < 0:
            return v[i] * m[i, int(abs(w[i]) * 3) % 6]
    return v[0]


def resizes(v, w, m):
    for i in range(len(w) - 2):
        v = np.sin(v[1:] + w[i] * v[:-1])
        w = np.concatenate([w, m[i, :1] * v[0]])
    return v[0] * np.sum(w * w)


def borrows_from_numpy(v, w, m):
    solved = np.linalg.solve(m, w)
    for i in range(len(v)):
        v = np.sin(v * solved[i])
    return np.sum(v)


def whole_powers(v, w, m):
    total = 0.0
    for i in range(len(v)):
        x = -1.0 - v[i] * v[i]
        total += x**-7 + 2.0 / x**3 + (w[i] + m[i, 0]) ** 4.0 + x**-1 + x**-9
    return total


SAMPLES = [stencil, overlapping, slices, reductions, products, gathers, rearrangements, lists]
SAMPLES += [searches, resizes, borrows_from_numpy, whole_powers]


def check_sample(f):
    args = V.copy(), W.copy(), M.copy()
    _, gradients = Exported(f, *args, argnums=(0, 1, 2)).answers(*args)
    assert all(map(np.array_equal, args, (V, W, M)))
    direction = random_like(args, 1)
    assert_close(inner(direction, gradients), slope(f, args, direction, 1e-6), f.__name__, 1e-5)


@pytest.mark.parametrize("f", SAMPLES)
def test_loops_compute_what_numpy_does(f, uncompiled):
    check_sample(f)


@pytest.mark.parametrize("f", [stencil, products, lists, searches, borrows_from_numpy])
def test_numba_compiles_them(f):
    check_sample(f)


def test_slice_arithmetic_is_one_loop_without_temporaries():
    def f(x, y):
        r = np.sqrt(x * x + y * y + 1.0)
        return np.sum(r * np.exp(-(((x - y) / r) ** 2)))

    text = ad.source(f, V, W, argnums=(0, 1), jit=True)
    kernel = text.partition("def f_kernel")[2].partition("\n\n")[0]
    assert (kernel.count("for "), kernel.count("fresh(")) == (1, 2)


def test_other_lengths_layouts_and_broadcasts(uncompiled):
    def f(m, scale):
        return np.sum(np.sin(m * scale))

    columns = Exported(f, M, M[:, :1], argnums=(0, 1))
    columns.answers(M, M[:, :1])
    columns.answers(M.T[:4], M[::-1][:4, 2:3])
    columns.answers(M[:0], M[:0, :1])
    columns.hands_over(M, M)


def test_float32_is_not_promoted():
    def f(x, steps):
        total = x[0]
        for _ in range(steps):
            total = total + 1e-9  # too small to register in single precision
        return np.sum(x * (total - x[0] + 1e-6)) * 1e6, total

    x = np.array([1.0, 2.0], np.float32)
    (value, total), gradient = Exported(f, x, 1000, has_aux=True).answers(x, 1000, rtol=1e-6)
    assert (type(value), type(total), gradient.dtype) == (np.float32, np.float32, np.float32)
    assert total == 1.0


def test_zeros_keep_the_signs_that_choose_a_branch():
    def f(x):
        roots = np.sqrt(x * (1 + 0j)), np.sqrt(-1 * (x + 0j)), np.sqrt(np.conj(x + 0j) / x[0])
        return np.sum(roots[0].imag + 2 * roots[1].imag + 4 * roots[2].imag)

    exported = Exported(f, V)
    for x in (V, -V):
        assert exported.answers(x)[0] == pytest.approx(f(x))


def test_a_long_sum_of_singles_down_the_columns_keeps_its_digits():
    def f(w, x):
        return np.sum(x @ w)

    w, x = np.ones(3, np.float32), np.full((1_000_000, 3), 0.1, np.float32)
    np.testing.assert_allclose(Exported(f, w, x).kernel(w, x)[1], 1e5, rtol=1e-6)


def flattens_as_it_lies(x, n):
    y = x.T * 2
    for _ in range(n):
        y = np.sin(y)
    return np.sum(np.ravel(y, order="K") * np.arange(y.size))


def writes_to_what_may_be_a_copy(x, n):
    y = x.T * 2
    for _ in range(n):
        y = np.sin(y)
    y.ravel()[1] = 0.0
    return np.sum(y * y)


@pytest.mark.filterwarnings("ignore:in spite of jit")
@pytest.mark.parametrize("f", [flattens_as_it_lies, writes_to_what_may_be_a_copy])
def test_the_order_in_memory_is_numpys(f):
    for order in "CFCF":
        x = np.array(M[:2], order=order)
        value, gradient = ad.value_and_grad(f, jit=True)(x, 3000)
        assert value == pytest.approx(f(x, 3000), rel=1e-10)
        step = np.array(1e-6 * M[2:4], order=order)
        change = (f(x + step, 3000) - f(x - step, 3000)) / 2
        assert np.sum(gradient * step) == pytest.approx(change, rel=1e-4)


def test_python_ints_never_wrap():
    def f(x, n):
        factorial = 1
        for k in range(1, n):
            factorial *= k
            x = x + x / factorial
        return x

    exported = Exported(f, 0.5, 5)
    exported.answers(0.5, 15)
    exported.hands_over(0.5, 70)
    exported.answers(0.5, 3)


def test_an_int_given_for_a_float_does_not_wrap():
    def f(x, scale):
        return x * (scale * scale)

    exported = Exported(f, 0.5, 2.0)
    assert exported.entry(0.5, 10**10) == (0.5e20, 1e20)
    assert not exported.numpy.called


def test_each_formula_is_numpys_function_when_numba_compiles_it():
    formulas = {f: text for f, text in fusible.OF_FLOATS.items() if isinstance(f, np.ufunc)}
    listed = ", ".join(formulas.values()).format("a", "b", np="np", math="math")
    compiled = numba.njit(eval(f"lambda a, b: ({listed})"), error_model="numpy")
    points = [0.0, 0.1, -0.1, 1.0, -1.0, 2.5, -6.0, 1e-20, 700.0, 1e17, np.inf, -np.inf, np.nan]
    for pair in itertools.product(points, points):
        with np.errstate(all="ignore"):
            want = [f(*pair[: f.nin]) for f in formulas]
        np.testing.assert_allclose(compiled(*pair), want, rtol=1e-14, err_msg=str(pair))


def test_floats_are_floored_as_python_does():
    def f(x, step):
        return np.sum(x * (x // step) + x % -step) + x[0] * (float(x[0]) // step)

    x = np.array([1.0, -1.0, 0.3, 6.0, 0.0])
    value, gradient = Exported(f, x, 0.1).answers(x, 0.1)
    assert (value, gradient[0]) == (pytest.approx(f(x, 0.1)), 9 + 1 + 9)


def test_ints_of_either_sign_are_compared_exactly(uncompiled):
    def f(x, a, b):
        for i in range(len(x)):
            x = np.sin(x * x[i])
        return np.sum(x * (a > b))

    args = V, np.array([2**62 + 1]), np.array([2**62], np.uint64)
    assert Exported(f, *args).answers(*args)[0] == pytest.approx(f(*args))


def test_an_ellipsis_for_no_axis_still_moves_the_indexed_axes_first(uncompiled):
    def f(cube, at):
        return np.sum(cube[True:, at, ..., at] * np.arange(3.0))

    args = RNG.normal(size=(4, 3, 3)), np.array([0, 2, 1])
    assert ad.value_and_grad(f, jit=True)(*args)[0] == pytest.approx(f(*args))


def test_a_loop_over_one_array_checks_the_length_of_another(uncompiled):
    def f(x, m):
        total = 0.0
        for i in range(len(x)):
            total += x[i] * m[i, 0]
        return total

    exported = Exported(f, V, M)
    exported.answers(V[:4], M)
    assert exported.kernel(V, M[:4]) is None
    assert exported.kernel.failures == ["ValueError()"]


def hides_its_errors(x, a, i):
    total = x[1:][i]
    for _ in range(len(x)):
        if math.log(a) > 1 / (a - 2):  # a NaN or an infinity would pass unseen
            total = total * x[0]
    return total


def test_what_python_raises_is_raised():
    exported = Exported(hides_its_errors, V, 5.0, 0)
    exported.answers(V, 5.0, -5)
    gradient = ad.grad(hides_its_errors, jit=True)
    for a, i, error in [
        (5.0, 5, IndexError),
        (5.0, -6, IndexError),
        (-1.0, 0, ValueError),
        (2.0, 0, ZeroDivisionError),
    ]:
        for call in (exported.entry, gradient):
            with pytest.raises(error):
                call(V, a, i)


def test_a_variable_that_was_never_assigned_is_an_error(uncompiled):
    def f(x):
        for i in range(len(x)):
            if x[i] > 0:
                last = x[i]
        return x[0] if last > 1 else x[1]

    exported = Exported(f, V)
    exported.answers(V)
    assert exported.kernel(-abs(V)) is None


def test_zero_still_wins_over_infinity():
    def f(x):
        return np.sum(np.where(x > 0, np.log(x) * np.sqrt(x), 0.0))

    exported = Exported(f, V)
    exported.answers(abs(V))
    exported.hands_over(np.array([0.0, 4.0]))
    assert exported.entry(np.array([0.0, 4.0]))[1].tolist() == pytest.approx(
        [0.0, 0.5 + np.log(4) / 4]
    )


def test_a_kernel_that_numba_rejects_is_tried_once():
    exported = Exported(stencil, V, W, M)
    with mock.patch.object(
        exported.kernel.dispatcher, "compile", side_effect=numba.NumbaError("no")
    ) as tried:
        with pytest.warns(RuntimeWarning, match="runs NumPy"):
            exported.hands_over(V, W, M)
        exported.hands_over(V, W, M)
    assert tried.call_count == 1


def in_half_precision(v, w, m):
    return np.sum(np.sin(v) * np.ones(6, np.float16))


def only_blas(v, w, m):
    large = np.tile(m * v[0], (100, 100))
    return np.trace(large @ large)


def mostly_lapack(v, w, m):
    for _ in range(len(v)):
        v = np.linalg.solve(m, v)
    return v[0]


def with_noise(v, w, m):
    return np.sum(v * np.random.normal(size=6))


@pytest.mark.parametrize(
    ("f", "part", "reason"),
    [
        (in_half_precision, "the whole function", "float16"),
        (only_blas, "the whole function", "matrix products"),
        (mostly_lapack, "the whole function", "numpy.linalg.solve"),
        (with_noise, "the whole function", "side effects"),
        (borrows_from_numpy, "numpy.linalg.solve", "no translation"),
    ],
)
def test_explain_says_what_stays_in_numpy(f, part, reason):
    notes = ad.explain(f, V, W, M, jit=True).partition(f"{part} stays in NumPy: ")[2]
    assert reason in notes.partition("\n")[0]
    same = ad.source(f, V, W, M, jit=True) == ad.source(f, V, W, M)
    assert same == (part == "the whole function")


def cube(x):
    return x * x * x


def square(x):
    return x * x


def from_cache(f, x=2.0):
    """The derivative from a new copy of the kernel, and whether it was spared compiling."""
    exported = Exported(f, x)
    _, gradient = exported.answers(x)
    return gradient, bool(exported.kernel.dispatcher.stats.cache_hits)


@pytest.mark.parametrize(
    "name",
    [
        "numba.core.codegen.CPUCodegen.magic_tuple",
        "numba.core.compiler.CompileResult._rebuild",
        "numba.core.cpu.CPUTargetOptions.no_rewrites",
    ],
)
def test_a_private_name_that_numba_drops_costs_only_the_cache(monkeypatch, name):
    owner, _, attribute = name.rpartition(".")
    holder = next(cls for cls in pydoc.locate(owner).__mro__ if attribute in vars(cls))
    monkeypatch.delattr(holder, attribute)
    with pytest.warns(RuntimeWarning, match="not cached on disk"):
        assert Exported(square, 3.0).answers(3.0) == (9.0, 6.0)


def test_kernels_release_the_gil():
    assert Exported(square, 3.0).kernel.dispatcher.targetoptions["nogil"]


def test_the_cache_tells_kernels_and_types_apart():
    calls = [(cube, 2.0), (square, 2.0), (cube, np.float32(3))]
    assert [from_cache(*call) for call in calls] == [(12, False), (4, False), (27, False)]
    assert [from_cache(*call) for call in calls] == [(12, True), (4, True), (27, True)]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-99], lambda b: b[:-999] + b[:999]])
def test_a_corrupt_entry_is_rebuilt(kernel_cache, damage):
    from_cache(cube)
    (entry,) = kernel_cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [from_cache(cube), from_cache(cube)] == [(12, False), (12, True)]


def test_a_folder_that_cannot_be_made_is_done_without(kernel_cache):
    kernel_cache.write_text("a file is in the way")
    assert [from_cache(cube), from_cache(cube)] == [(12, False), (12, False)]


MODEL = """
import numpy as np


def weighted(x):
    total = np.linspace(0, 1, len(x)) @ (x * x)  # a call to NumPy, and a sum
    for i in range(len(x)):
        total += x[i]
    return total
"""
LIVE = "import adcompiler, model; gradient = adcompiler.grad(model.weighted, jit=True)"
EXPORTED = """
import sys
sys.modules["adcompiler"] = None
import exported
gradient = lambda x: exported.weighted_value_and_grad(x)[1]
"""
REPORT = """
import numpy, numba.core.event
with numba.core.event.install_recorder("numba:run_pass") as passes:
    print(gradient(numpy.ones(3)).tolist())
print(any("kernel" in event.data["qualname"] for _, event in passes.buffer))
"""


def start(program, folder):
    """A process that prints a gradient, and whether it compiled a kernel."""
    path = os.pathsep.join([str(folder), os.path.dirname(ad.__path__[0])])
    command, environment = (
        [sys.executable, "-c", program + REPORT],
        os.environ | {"PYTHONPATH": path},
    )
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def test_processes_share_the_cache(kernel_cache, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    writers = [start(LIVE, tmp_path), start(LIVE, tmp_path)]
    outputs = [writer.communicate()[0] for writer in writers]
    assert "[1.0, 2.0, 3.0]\nTrue\n" in outputs
    assert all(output.startswith("[1.0, 2.0, 3.0]") for output in outputs)
    assert len(list(kernel_cache.iterdir())) == 1
    assert start(LIVE, tmp_path).communicate()[0] == "[1.0, 2.0, 3.0]\nFalse\n"


def test_an_exported_module_compiles_without_adcompiler(tmp_path):
    weighted = load(MODEL, "<model>")["weighted"]
    (tmp_path / "exported.py").write_text(ad.source(weighted, V, jit=True))
    check = EXPORTED + "exported.weighted_forward = None"
    assert start(check, tmp_path).communicate()[0] == "[1.0, 2.0, 3.0]\nTrue\n"


def test_numba_is_imported_only_on_demand():
    check = "import sys, adcompiler; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_without_numba_the_message_says_how_to_get_it():
    with mock.patch.dict(sys.modules, numba=None), pytest.raises(ImportError, match="pip install"):
        ad.grad(cube, jit=True)(2.0)


def running_product(x, scale):
    for i in range(1, len(x)):
        x[i] *= scale * x[i - 1]
    return x[1:]


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobians_and_hessians_come_from_kernels(uncompiled, mode):
    x = np.array([2.0, 3.0, 5.0])
    with mock.patch.object(jacobians.calls, "Call", side_effect=AssertionError("it ran in NumPy")):
        found = ad.jacobian(running_product, mode=mode, jit=True)(x, scale=1.0)
        second = ad.hessian(lambda k, x: running_product(x.copy(), k)[-1], 1, jit=True)(1.0, x)
    np.testing.assert_allclose(found, [[3, 2, 0], [15, 10, 6]])
    np.testing.assert_allclose(second, [[0, 5, 3], [5, 0, 2], [3, 2, 0]])


def test_a_jitted_jacobian_keeps_the_meaning_of_a_plain_one(uncompiled, capsys):
    x, calls = np.array([0.0, 4.0]), np.zeros(1)

    def prints(x):
        print("once")
        return 2 * x

    def counts(x):
        calls[0] += 1
        return 2 * x

    for f in (prints, counts):
        np.testing.assert_allclose(ad.jacobian(f, jit=True)(x), 2 * np.eye(2))
    assert (capsys.readouterr().out, calls[0]) == ("once\n", 1)
    with pytest.raises(ad.DifferentiationError, match="shares"):
        ad.jacobian(lambda y: running_product(y, 2.0) * x, mode="forward", jit=True)(x)
    with pytest.warns(RuntimeWarning, match="not finite"), np.errstate(all="ignore"):
        ad.jacobian(lambda y: np.sqrt(y), mode="forward", jit=True)(x)
