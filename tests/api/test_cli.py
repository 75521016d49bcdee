"""The command line: its output, its messages and its exit statuses."""

import contextlib
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from adcompiler import cli

MODEL = """
import numpy as np
import adcompiler as ad

print("loading")
START = np.ones(3)

def energy(x, stiffness=2.0):
    stretch = np.tanh(x * x)
    return np.sum(stiffness * stretch)

def with_aux(x, y):
    return np.sum(x * y), "aux"

@ad.differentiable(argnums=1)
def decorated(n: int, x: float):
    return x**n

def lossy(x):
    return np.sum(np.frombuffer(x.tobytes()))

def failing(x):
    raise KeyError("no such thing")

def doubled(x):
    return np.sum(2 * x)

ad.defvjp(doubled)(lambda x: (doubled(x), lambda dy: (3 * dy * np.ones_like(x),)))

class Spring:
    def __init__(self, k):
        self.k = k

    def energy(self, x):
        return self.k * x * x
"""
PLAIN = """
import numpy as np

WEIGHTS = np.arange(1.0, 5.0)

def smooth(x):
    u = x * WEIGHTS[: len(x)]
    for i in range(1, len(u)):
        u[i] = u[i] * np.sin(u[i - 1])
    return np.sum(u)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds model.py, and forget what it imported from there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("model.py").write_text(MODEL)

    def run(*words):
        try:
            status = cli.main(words)
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert "Traceback" not in err
        return status, out, err

    known = set(sys.modules)
    yield run
    for name in set(sys.modules) - known:
        if str(tmp_path) in str(vars(sys.modules[name]).get("__file__")):
            del sys.modules[name]


@pytest.mark.parametrize("stage", ["gradient", "backward", "tangent", "ir"])
def test_dump_needs_no_example_arguments(run, stage):
    status, out, _ = run("dump", "model.py:energy", "--stage", stage)
    assert status == 0
    assert "stretch" in out and "loading" not in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["dump", "model:energy", "--args", "START, 2.0", "--argnums", "0,1"], "d_stiffness"),
        (["dump", "model.py:energy", "--order", "2"], "energy_value_and_grad"),
        (["dump", "model.py:energy", "--backend", "cupy"], "import cupy"),
        (["dump", "model.py:with_aux", "--has-aux"], "aux"),
        (["dump", "model.py:decorated"], "d_x"),
        (["dump", "model:Spring.energy", "--args", "Spring(2.0), 1.0"], "Tangent(k="),
        (["check", "model.py:energy"], "agree"),
        (["check", "model.py:decorated"], "agree"),
        (["check", "model.py:with_aux", "--has-aux", "--argnums", "0,1"], "agree"),
        (["check", "model:Spring.energy", "--args", "Spring(2.0), 1.0"], "agree"),
        (["explain", "model.py:energy"], "one region: model.py:9-10 in energy"),
        (["rules", "tanh"], "numpy.arctanh"),
    ],
)
def test_success(run, words, expected):
    status, out, err = run(*words)
    assert status == 0, err
    assert expected in out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["dump", "model.py:lossy", "--args", "START"], "model.py:20 in lossy"),
        (["check", "model.py:lossy"], "model.py:20 in lossy"),
        (["explain", "model.py:lossy", "--args", "START"], "Refused"),
        (["check", "model.py:doubled"], "argument 0"),
        (["check", "model.py:failing"], "KeyError: 'no such thing' (model.py:23"),
        (["dump", "model.py:with_aux"], "has_aux"),
    ],
)
def test_refusals_and_failed_checks(run, words, expected):
    status, out, err = run(*words)
    assert status == 1
    assert expected in out + err


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "usage"),
        (["dump", "model.py"], "FILE.py:FUNC"),
        (["dump", "model.py:enrgy"], "did you mean energy"),
        (["dump", "model.py:START"], "not a function"),
        (["dump", "absent.py:f"], "no file absent.py"),
        (["dump", "absent.module:f"], "No module named"),
        (["dump", "C:\\absent\\model.py:f"], "no file C:\\absent\\model.py"),
        (["dump", "typo.py:f"], "typo.py:2: syntax error"),
        (["dump", "needy.py:f"], "No module named 'absent' (needy.py:1"),
        (["dump", "model.py:energy", "--args", "np.ones("], "--args"),
        (["dump", "model.py:energy", "--args", "1.0, 2.0, 3.0"], "--args"),
        (["dump", "model.py:energy", "--argnums", "x"], "0,1"),
        (["dump", "model.py:energy", "--argnums", "5"], "argument 5"),
        (["dump", "model.py:energy", "--order", "0"], "order"),
        (["dump", "model.py:energy", "-o", "model.py"], "another file"),
        (["dump", "model.py:energy", "-o", "absent/out.py"], "cannot be written"),
        (["dump", "model.py:Spring.energy"], "example arguments"),
        (["dump", "work.ipynb:f"], "is a notebook"),
        (["check", "model.py:energy", "--has-aux"], "has to return a pair"),
        (["check", "builtins:print", "--args", "1.0"], "returned None"),
    ],
)
def test_wrong_calls(run, words, expected):
    Path("typo.py").write_text("def f(x):\n    return x +\n")
    Path("needy.py").write_text("import absent\n")
    status, out, err = run(*words)
    assert (status, out) == (2, "")
    assert expected in err
    assert Path("model.py").read_text() == MODEL


@pytest.mark.parametrize("name", ["my models/é 1.py", "C:/model.py", "numpy.py", "a.b.py"])
def test_paths_as_people_write_them(run, name):
    path = Path("models", name)
    try:
        path.parent.mkdir(parents=True)
    except OSError:
        pytest.skip("the file system does not allow this name")
    path.write_text(PLAIN)
    assert run("check", f"{path}:smooth")[0] == 0
    compile(run("dump", f"{path}:smooth", "--args", "np.ones(3)")[1], "out", "exec")


def test_a_file_in_a_package_keeps_its_relative_imports(run):
    Path("physics").mkdir()
    Path("physics/__init__.py").write_text("K = 3.0\n")
    Path("physics/spring.py").write_text("from . import K\ndef f(x): return K * x.sum()\n")
    assert run("dump", "physics/spring.py:f") == run("dump", "physics.spring:f")
    assert run("check", "physics/spring.py:f")[0] == 0


def test_redirected_output_is_utf_8_in_any_locale(run):
    Path("greek.py").write_text("def f(θ: float): return θ * θ", encoding="utf-8")
    with open("out.py", "w", encoding="cp1252") as out, contextlib.redirect_stdout(out):
        assert cli.main(["dump", "greek.py:f"]) == 0
    assert runpy.run_path("out.py")["f_value_and_grad"](3.0) == (9.0, 6.0)


def test_a_terminal_gets_colours_unless_told_otherwise(run, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[" in run("dump", "model.py:energy")[1]
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[" not in run("dump", "model.py:energy")[1]


def test_dumped_module_runs_without_adcompiler(tmp_path):
    (tmp_path / "plain.py").write_text(PLAIN)
    words = ["dump", "plain.py:smooth", "--args", "np.ones(3)", "-o", "out.py"]
    subprocess.run([sys.executable, "-m", "adcompiler", *words], cwd=tmp_path, check=True)
    script = textwrap.dedent("""
        import sys
        sys.modules["adcompiler"] = None
        import numpy as np, out
        from plain import smooth as f
        x = np.array([0.3, -1.2, 0.8, 0.5])
        value, gradient = out.smooth_value_and_grad(x)
        assert np.isclose(value, f(x))
        assert np.allclose(gradient, [(f(x + h) - f(x - h)) / 2e-6 for h in 1e-6 * np.eye(4)])
    """)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
