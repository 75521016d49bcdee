"""Every script in examples/ runs, and finds what it says it does."""

import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from adcompiler import table

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = dict(table.USER_RULES)
    yield
    table.USER_RULES.clear()
    table.USER_RULES.update(before)


def result_of(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]()


def output_of(name):
    return subprocess.check_output([sys.executable, EXAMPLES / f"{name}.py"], text=True)


def test_every_example_has_a_test():
    assert [
        path.name for path in EXAMPLES.glob("*.py") if f"test_{path.stem}" not in globals()
    ] == []


def test_demo(capsys):
    assert result_of("demo") < 0.01
    assert "def misfit_backward(" in capsys.readouterr().out


def test_inverse_pde():
    leak = result_of("inverse_pde")
    found = [*leak.position, leak.diffusion, leak.wind]
    np.testing.assert_allclose(found, [0.3, 0.6, 0.08, 0.2], atol=0.003)
    assert Path("inverse_pde.png").exists() == bool(find_spec("matplotlib"))


def test_scipy_solvers():
    fitted, minimum = result_of("scipy_solvers")
    np.testing.assert_allclose(fitted, [2.0, 0.5, 3.0], atol=0.02)
    np.testing.assert_allclose(minimum, 1.0, atol=1e-6)


def test_newton_pde():
    u = runpy.run_path(str(EXAMPLES / "newton_pde.py"))["main"](points=63)
    assert u.max() == pytest.approx(0.7971, abs=2e-4)  # the known peak of Bratu's lower solution


def test_gradient_penalty():
    free, penalised = result_of("gradient_penalty")
    assert free > 3
    assert penalised == pytest.approx(2, abs=0.15)


def test_lazy_array():
    i = np.arange(50)
    np.testing.assert_allclose(result_of("lazy_array"), np.sum(i * np.cos(0.3 * i)))


def test_export_gradient():
    assert (
        result_of("export_gradient").replace("-0.0", "0.0")
        == "2.5 [[-2.0, 0.0], [2.0, -1.0], [0.0, 1.0]]\n"
    )


@pytest.mark.slow
def test_parallel_fit():
    rows = [line.replace(",", "").split() for line in output_of("parallel_fit").splitlines()]
    assert [row[0] for row in rows] == ["threads", "processes", "dask"]
    for _, _, stiffness, _, damping in rows:
        assert [float(stiffness), float(damping)] == pytest.approx([2.0, 0.3], abs=0.02)


def test_numpy_or_cupy():
    printed = output_of("numpy_or_cupy")
    fitted = printed.partition("[")[2].partition("]")[0].split()
    assert [float(w) for w in fitted] == pytest.approx([2.0, -1.0, 0.5], abs=0.2)
    assert "def loss_backward(" in printed
