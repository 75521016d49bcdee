"""The stand-in is strict, and agrees with the real CuPy as far as that works without a GPU."""

import importlib.util
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from device import ON_GPU, counted, cp, installed, special

pytestmark = pytest.mark.skipif(ON_GPU, reason="the stand-in is not in use")


@pytest.fixture(autouse=True)
def cupy():
    with installed():
        yield


def run(*args, **options):
    """In a process of its own, so that the real CuPy and the stand-in never meet."""
    paths = [os.path.dirname(os.path.dirname(__file__)), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    done = subprocess.run(
        [sys.executable, *args], env=environment, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="CuPy is not installed")
def test_it_agrees_with_the_real_package():
    release = run("-c", "import cupy; print(cupy.__version__)").split(".")
    if (int(release[0]), int(release[1])) < (14, 3):
        pytest.skip("the stand-in has the functions of CuPy 14.3")
    assert run("-m", "device.compare") == ""


@pytest.mark.parametrize(
    "statement",
    [
        "range(cp.arange(3)[1])",
        "round(a[0, 0])",
        "np.asarray(a)",
        "np.array([a[0, 0]])",
        "np.zeros((2, 4))[...] = a",
        "a + np.ones(4)",
        "np.ones(4) * a",
        "cp.add(a, [1.0])",
        "cp.sum(2.0)",
        "cp.concatenate([a, np.ones((2, 4))])",
        "np.ones(3, like=a)",
        "np.add(a, a, where=a > 0)",
        "a.sum(initial=1.0)",
        "cp.add.at(a * 1j, 0, 1.0)",
        "cp.subtract.at(a, 0, 1.0)",
        "cp.maximum.reduce(a)",
        "a.flags.writeable",
        "np.insert(a, 0, 1.0)",
        "np.vecdot(a, a)",
        "scipy.special.logsumexp(a)",
    ],
)
def test_it_rejects(statement):
    names = {"cp": cp, "np": np, "scipy": sys.modules["scipy"], "a": cp.ones((2, 4))}
    with pytest.raises((TypeError, AttributeError, NotImplementedError)):
        exec(statement, names)


@pytest.mark.parametrize(
    "statement",
    ["bool(a[0])", "float(a[0])", "a[a > 0]", "a[a > 0] = 0", "cp.nonzero(a)", "np.unique(a)"],
)
def test_it_counts_a_wait(statement):
    names = {"cp": cp, "np": np, "a": cp.ones(3)}
    with counted() as counts:
        exec(statement, names)
    assert counts["syncs"] == 1


def test_what_the_device_leaves_undefined_is_spoilt():
    a, b = cp.arange(4.0), cp.arange(4.0)
    a[[0, 0, 1]] = cp.array([5.0, 6.0, 7.0])
    b[1:] = b[:-1]
    np.testing.assert_array_equal(a.get(), [np.nan, 7, 2, 3])
    np.testing.assert_array_equal(b.get(), [0, np.nan, np.nan, np.nan])
    assert np.isnan(cp.linalg.inv(cp.zeros((2, 2))).get()).all()


def test_indices_wrap_and_scalars_are_arrays():
    a = cp.arange(4.0)
    assert a[np.array([5])].tolist() == [1.0]
    assert all(type(x) is cp.ndarray for x in (a.sum(), special.expit(0.0), np.exp(a[0])))
    assert not isinstance(a, np.ndarray)


def test_source_for_cupy_needs_no_cupy(tmp_path):
    model = tmp_path / "model.py"
    text = """
        import sys
        import numpy as np

        assert "cupy" not in sys.modules

        def loss(x, y):
            return np.sum(np.tanh(x[1:] * y) ** 2)
    """
    model.write_text(textwrap.dedent(text))
    (tmp_path / "cupy.py").write_text("raise ImportError")
    arguments = "-m", "adcompiler", "dump", f"{model}:loss", "--backend", "cupy"
    exec(run(*arguments, cwd=tmp_path), namespace := {})
    x, y = np.array([0.1, 0.2, 0.3]), np.array([0.5, -1.0])
    gradient = namespace["loss_value_and_grad"](cp.array(x), cp.array(y))[1]
    t = np.tanh(x[1:] * y)
    np.testing.assert_allclose(gradient.get(), [0, *(2 * t * (1 - t * t) * y)])
