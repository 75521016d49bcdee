"""The places where people type, and source files as people save them."""

import doctest
import functools
import importlib
import linecache
import operator
import os
import runpy
import subprocess
import sys
import textwrap
import zipfile

import device
import numpy as np
import pytest
from reference import one_operation_regions

import adcompiler as ad
from adcompiler import cli, origins

MODEL = """import numpy as np

def f(θ):
    \"\"\"Énergie.\"\"\"
    µ = (lambda t: t * t)(θ) + (lambda t: 2 * t)(θ)  # café
    for _ in range(2):
        µ = µ * \\
            2
    return np.sum(µ)
"""
SAVED = {
    "utf-8": MODEL.encode(),
    "crlf": MODEL.replace("\n", "\r\n").encode(),
    "cr": MODEL.replace("\n", "\r").encode(),
    "bom": MODEL.encode("utf-8-sig"),
    "coding line": f"# coding: latin-1\n{MODEL}".replace("θ", "é").encode("latin-1"),
    "tabs": MODEL.replace("    ", "\t").encode(),
    "form feed": MODEL.replace("\n\n", "\n\f\n").encode(),
    "no final newline": MODEL.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, monkeypatch, capsys, form):
    path = tmp_path / "mon modèle.py"
    path.write_bytes(SAVED[form])
    f = runpy.run_path(str(path))["f"]
    assert ad.grad(f)(3.0) == 32.0
    with one_operation_regions():
        assert ad.grad(f)(3.0) == 32.0
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, path.stem, None)
    assert cli.main(["dump", f"{path}:f", "--args", "3.0"]) == 0
    namespace = {}
    exec(capsys.readouterr().out, namespace)
    assert namespace["f_value_and_grad"](3.0) == (60.0, 32.0)


def test_several_lambdas_on_a_line():
    fs = [lambda x: x, lambda x: x * x, (lambda: lambda x: x**3)(), lambda x: 1.0, lambda x: 2.0]
    assert [ad.value_and_grad(f)(2.0) for f in fs] == [(2, 1), (4, 4), (8, 12), (1, 0), (2, 0)]
    assert ad.grad(lambda x, g=lambda x: 5 * x: g(x) * x)(2.0) == 20.0


def python(*words, **options):
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_imported_cupy_does_not_make_us_hash_objects():
    class Cell:
        def __init__(self, x):
            self.x = x

        @functools.cached_property
        def square(self):
            return self.x * self.x

        def __hash__(self):
            return int(self.square)

    def f(x):
        return sorted([Cell(x), Cell(2 * x)], key=lambda cell: cell.square)[1].square

    with device.installed():
        assert ad.grad(f)(3.0) == 24.0


def test_a_text_that_changes_from_call_to_call_has_no_other_attributes():
    def f(x, key):
        return x * x if hasattr(key, "keys") or getattr(key, "scale", None) else x

    slope = ad.grad(f)
    assert [slope(3.0, f"key {n}") for n in range(12)] == [1.0] * 12


def test_ipython_cells_redefined(tmp_path):
    pytest.importorskip("IPython")
    cells = [
        "import adcompiler as ad, numpy as np",
        "def g(x): return x * x",
        "%pwd\ndef f(x):\n    return k * g(x)\nk = 1.0\nslope = ad.grad(f)\nfound = [slope(2.0)]",
        "def g(x): return x ** 3",
        "found.append(slope(2.0)); k = 2.0; found.append(slope(2.0))",
        "def f(x): return 7 * x\nfound += [slope(2.0), ad.grad(f)(2.0)]",
        "%%capture\ndef h(x): return 9 * x\nfound.append(ad.grad(h)(2.0))",
        "%time found.append(ad.grad(f)(2.0))",
        "    def indented(x):\n        return 3 * x\n    found.append(ad.grad(indented)(2.0))",
        "%%time\ndef timed(x):\n    return 11 * x\nfound.append(ad.grad(timed)(2.0))",
        "from __future__ import annotations",
        "def outer(x):\n    def inner(y: Later): return 13 * y\n    return inner(x)",
        "found.append(ad.grad(outer)(2.0))",
        "print(found, ad.explain(f))",
    ]
    script = textwrap.dedent(f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell, store_history=True).raise_error()
        shown = shell.display_formatter.format(shell.ev("ad.source(f)"))[0]
        assert "<span" in shown["text/html"]
        shown = shell.display_formatter.format(shell.ev("ad.explain(f)"))[0]
        assert shown["text/plain"].startswith("f compiles")
    """)
    out = python("-c", script, env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    assert "[4.0, 12.0, 24.0, 24.0, 7.0, 9.0, 7.0, 3.0, 11.0, 13.0]" in out
    assert "In[6]:1" in out


@pytest.mark.skipif(sys.version_info < (3, 13), reason="older prompts keep no source")
def test_the_prompt():
    typed = "import adcompiler as ad\n" + "".join(
        f"def f(x):\n    return x ** {n}\n\nprint('slope', ad.grad(f)(2.0))\n" for n in (2, 3)
    )
    assert python("-i", input=typed).split() == ["slope", "4.0", "slope", "12.0"]


@pytest.mark.skipif(sys.version_info < (3, 13), reason="older releases keep no source")
def test_code_on_the_command_line():
    text = "import adcompiler as ad\ndef f(x):\n    return x ** 3\nprint(ad.source(f, 2.0))"
    assert "# return x ** 3" in python("-c", text)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="new in Python 3.14")
def test_a_partial_with_a_placeholder():
    cube = functools.partial(lambda x, n: x**n, functools.Placeholder, 3)
    assert ad.grad(cube)(2.0) == ad.grad(lambda x: cube(x))(2.0) == 12.0
    with one_operation_regions():
        assert ad.grad(lambda x: cube(x))(2.0) == 12.0


def test_numpy_and_scipy_are_stock_wherever_they_lie(tmp_path, monkeypatch):
    monkeypatch.setattr(np, "__path__", [str(tmp_path / "numpy")])
    assert origins.is_stock(str(tmp_path / "numpy" / "lib.py"))
    assert not origins.is_library(str(tmp_path / "numpy_model.py"))


def test_a_changing_key_is_looked_up_afresh_in_a_table_of_numpys(tmp_path, monkeypatch):
    monkeypatch.setattr(np, "__path__", [*np.__path__, str(tmp_path)])
    (tmp_path / "modes.py").write_text(
        "from adcompiler import hook\n"
        "DOUBLED = dict.fromkeys('abcdefgh')\n"
        "def f(x, mode):\n"
        "    y = 2 * x if mode in DOUBLED else x\n"
        "    return hook(lambda g: 3 * g, y)\n"
    )
    gradient = ad.grad(runpy.run_path(str(tmp_path / "modes.py"))["f"])
    assert [gradient(1.0, mode) for mode in "abcdefghz"] == [6.0] * 8 + [3.0]


def test_a_private_name_that_has_gone_costs_only_its_own_rules():
    script = """if True:
        import sys, warnings, numpy as np, scipy.interpolate as ip, adcompiler as ad
        sys.modules["scipy.interpolate._rgi_cython"] = None
        del ip._rgi_cython
        with warnings.catch_warnings(record=True) as caught:
            print(round(ad.grad(ip.CubicSpline([0, 1, 2], [0, 1, 4]))(1.5), 9))
        print(caught[0].message)
        try:
            ad.jacobian(ip.RegularGridInterpolator([[0, 1]], [0, 1]))([0.5])
        except ad.DifferentiationError as error:
            print(error.reason)
    """
    slope, warning, refusal = python("-c", script).splitlines()
    assert slope == "3.0" and "_rgi_cython" in warning and "find_indices" in refusal


def test_doctest():
    text = """
        >>> def f(x):
        ...     return x * x
        >>> ad.grad(f)(3.0), ad.grad(lambda x: 2 * f(x))(3.0)
        (6.0, 12.0)
        >>> def f(x):
        ...     return x**3
        >>> ad.grad(f)(3.0)
        27.0
    """
    example = doctest.DocTestParser().get_doctest(text, {"ad": ad}, "example", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 4)


def test_a_module_in_a_zip_file(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        archive.writestr("zipped_model.py", MODEL)
    monkeypatch.syspath_prepend(tmp_path / "models.zip")
    assert ad.grad(importlib.import_module("zipped_model").f)(3.0) == 32.0


def test_without_source_the_message_says_what_to_do():
    f = eval("lambda x: x * x")
    for call in (ad.grad(f), ad.grad(lambda x: f(x) + 1), lambda x: ad.source(f, x)):
        with pytest.raises(ad.DifferentiationError, match="keeps no source.*in a file"):
            call(1.0)
    assert ad.grad(lambda x: f(3.0) * x)(1.0) == 9.0
    ad.defvjp(f)(lambda x: (f(x), lambda dy: (2 * x * dy,)))
    assert ad.grad(f)(3.0) == 6.0


BEFORE = "def f(x):\n    return 2 * x + 1\n"


@pytest.mark.parametrize(
    "after",
    [
        BEFORE.replace("2", "3"),
        BEFORE.replace("2", "2.0"),
        BEFORE.replace("*", "/"),
        BEFORE.replace("(x)", "(x, *, y)"),
        BEFORE.replace("f(", "g(") + BEFORE.replace("2", "5"),
        "def f(x:",
        "",
    ],
)
def test_a_file_edited_after_import_is_refused(tmp_path, after):
    path = tmp_path / "model.py"
    path.write_text(BEFORE)
    f = runpy.run_path(str(path))["f"]
    path.write_text(after)
    with pytest.raises(ad.DifferentiationError, match="has changed|no source"):
        ad.grad(f)(1.0)


def test_old_and_reloaded_functions_each_get_their_own_gradient(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(BEFORE)
    old = runpy.run_path(str(path))["f"]
    assert ad.grad(old)(1.0) == 2.0
    path.write_text(BEFORE.replace("2", "3"))
    os.utime(path, (0, linecache.cache[str(path)][1]))  # as on a file system with a coarse clock
    new = runpy.run_path(str(path))["f"]
    assert [ad.grad(f)(np.float32(1)) for f in (new, old)] == [3.0, 2.0]


def edited(folder, before, after, load=lambda path: runpy.run_path(str(path))["f"]):
    (path := folder / "model.py").write_text(before)
    f = load(path)
    path.write_text(after)
    return f


@pytest.mark.parametrize("above", ["import math\n\n", BEFORE.replace("2", "5")])
def test_an_edit_elsewhere_in_the_file_does_no_harm(tmp_path, above):
    f = edited(tmp_path, BEFORE, above + BEFORE)
    assert ad.grad(f)(1.0) == 2.0
    with one_operation_regions():
        assert ad.grad(f)(1.0) == 2.0


def test_an_edit_that_only_widens_a_try_block_is_refused(tmp_path):
    lines = "def f(x):", "try: y = 1 / x", "except ArithmeticError: return x", "else: y = 2 / x"
    before = "\n    ".join([*lines, "return y"])
    after = "\n    ".join([lines[0], f"{lines[1]}; y = 2 / x", lines[2], "return y"])
    with pytest.raises(ad.DifferentiationError, match="has changed"):
        ad.grad(edited(tmp_path, before, after))(1.0)


def test_an_edit_is_seen_behind_the_asserts_that_pytest_rewrites(tmp_path, monkeypatch):
    def load(path):
        pytest.register_assert_rewrite("model")
        monkeypatch.syspath_prepend(path.parent)
        return sys.modules.pop(importlib.import_module("model").__name__).f

    before = "def f(x):\n    assert x > 0\n    return 2 * x\n"
    f = edited(tmp_path, before, before.replace("2", "3"), load)
    assert "@pytest_ar" in f.__code__.co_names
    with pytest.raises(ad.DifferentiationError, match="has changed"):
        ad.grad(f)(1.0)


def test_a_breakpoint_stops_in_the_users_frame(monkeypatch):
    def f(x):
        y = 3 * x * x
        breakpoint()
        return x**3 + len(locals()) + len(vars())

    seen = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: seen.append(sys._getframe(1).f_locals["y"]))
    assert ad.value_and_grad(f)(2.0) == (12.0, 12.0)
    assert seen == [12.0]


def test_a_package_whose_functions_import_their_parameters(tmp_path, monkeypatch):
    (folder := tmp_path / "reactor").mkdir()
    (folder / "__init__.py").touch()
    (folder / "rates.py").write_text("k = 1.0\n")
    (folder / "model.py").write_text(
        "def rate():\n    from .rates import k\n    with open(__file__): return 3 * k\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    rates, model = (importlib.import_module(f"reactor.{name}") for name in ("rates", "model"))

    def f(x):
        rates.k = 2 * x
        return model.rate()

    assert ad.grad(f)(1.0) == 6.0


def test_data_that_is_mapped_from_a_file(tmp_path):
    np.save(tmp_path / "data.npy", [1.0, 2.0])
    data = np.load(tmp_path / "data.npy", mmap_mode="r+")

    def overwrites(x):
        data[:] = x
        return np.sum(data)

    found = ad.grad(lambda x: np.sum((x - data[::-1]) ** 2) + data @ x + np.dot(x, data))(
        np.zeros(2)
    )
    assert list(found) == [-2.0, 2.0]
    assert list(ad.grad(lambda x: np.sum(operator.iadd(data.copy(), x) ** 2))(np.ones(2))) == [4, 6]
    with pytest.raises(ad.DifferentiationError, match="memory that NumPy does not own"):
        ad.grad(overwrites)(np.ones(2))
