"""The generated source: how it reads, and that it runs on its own."""

import dataclasses
import enum
import html
import io
import linecache
import pdb
import re
import runpy
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check

import adcompiler as ad

X = np.array([0.3, -1.2, 0.8])
STAGES = ["gradient", "backward", "tangent", "ir"]
WEIGHTS = np.array([1.0, 2.0, 3.0])


@ad.differentiable
def energy(x, stiffness=2.0):
    stretch = np.tanh(x * x)
    return np.sum(stiffness * stretch)


def smooth(x):
    u = x.copy()
    for i in range(1, len(u)):
        u[i] = u[i] * np.sin(u[i - 1])
    return np.sum(u)


def guarded(x):
    try:
        y = np.sin(x) * x
        sys.stdout.flush()
    except ValueError:
        y = x
    return np.sum(y)


@dataclasses.dataclass
class Rates:
    growth: float
    start: np.ndarray


@pytest.fixture
def export(monkeypatch):
    """The entry of a generated module, which is run where adcompiler cannot be imported."""

    def load(f, *examples, **options):
        text, namespace = ad.source(f, *examples, **options), {}
        with monkeypatch.context() as patch:
            for name in [name for name in sys.modules if name.startswith("adcompiler")]:
                patch.setitem(sys.modules, name, None)
            exec(text, namespace)
        return namespace[f"{f.__name__}_value_and_grad"]

    return load


def test_backward_source_is_short_and_uses_the_authors_names():
    text = energy.backward_source(X)
    compile(text, "backward", "exec")
    assert "stretch" in text
    code = [line for line in text.splitlines() if line.strip() and line.strip()[0] != "#"]
    assert len(code) <= 12


@pytest.mark.parametrize("stage", STAGES)
def test_every_stage_with_and_without_examples(stage):
    assert "stretch" in ad.source(energy, stage=stage)
    assert "stretch" in ad.source(energy, X, stage=stage)
    assert "sin" in ad.source(guarded, X, stage=stage)
    with pytest.raises(ad.DifferentiationError, match="example arguments"):
        ad.source(guarded, stage=stage)


def test_what_is_shown_is_what_runs():
    def f(x):
        return np.sum(np.cos(x) * 1234.5)

    ad.grad(f)(X)
    assert ad.source(f, X) in ["".join(entry[2]) for entry in linecache.cache.values() if entry[1:]]


def test_explain_says_where_regions_end():
    assert re.search(r"one region: test_source.py:\d+-\d+ in smooth", ad.explain(smooth, X))
    text = ad.explain(guarded, X)
    for words in ("not one region", "flush()", "around these regions", "Nothing is refused"):
        assert words in text


def test_exported_module_takes_other_lengths_but_not_other_ranks(export):
    entry, x = export(smooth, X), np.arange(1.0, 6.0)
    assert_allclose(entry(x)[1], ad.grad(smooth)(x))
    with pytest.raises(TypeError, match="other kinds"):
        entry(np.ones((2, 2)))


def test_exported_module_refuses_other_functions_and_other_numbers(export):
    def f(x, scale, shape=np.tanh):
        return np.sum(shape(x) * abs(scale))

    entry = export(f, X, 2.0)
    assert_allclose(entry(X, 3)[1], entry(X, 3.0, np.tanh)[1])
    for others in ((2.0, np.sin), (X,), (1j,)):
        with pytest.raises(TypeError, match="other kinds"):
            entry(X, *others)
    with pytest.raises(TypeError, match="other kinds"):
        export(f, X, 2.0, smooth)(X, 2.0, guarded)


Law = enum.Enum("Law", "LINEAR CUBIC")


@pytest.mark.parametrize(
    ("given", "other"),
    [(Law.CUBIC, Law.LINEAR), (range(3), range(4)), (frozenset("ab"), frozenset("a"))],
)
def test_exported_module_refuses_other_constants(export, given, other):
    def f(x, option):
        return x**3 if option else x

    entry = export(f, 2.0, given)
    assert entry(2.0, given) == (8.0, 12.0)
    with pytest.raises(TypeError, match="other kinds"):
        entry(2.0, other)


def test_without_examples_any_rank_will_do(export):
    entry = export(energy)
    for x in (X, np.outer(X, X), np.array(0.5)):
        assert_allclose(entry(x, stiffness=3.0)[1], 6 * x / np.cosh(x * x) ** 2)


def test_without_examples_code_that_needs_a_rank_is_for_vectors(export):
    def roughness(x):
        u = x.copy()
        u[0] = 0.0
        return np.sum(np.diff(np.concatenate([u, u[:1]])) ** 2)

    entry = export(roughness)
    assert_allclose(entry(np.array([7.0, 1.0, 3.0]))[1], [0, -2, 10])
    with pytest.raises(TypeError):
        entry(np.ones((2, 2)))


def test_annotations_give_the_types(export):
    def grown(rates: Rates, steps: int):
        return np.sum(rates.start) * rates.growth**steps

    found = export(grown)(Rates(2.0, X), 3)[1]
    assert_allclose([found.growth, *found.start], [12 * X.sum(), 8, 8, 8])


def test_exported_module_reads_globals_and_takes_captures(export, monkeypatch):
    shift = np.zeros(3)

    def f(x):
        return np.sum(WEIGHTS * (x - shift) ** 2)

    entry = export(f, X)
    monkeypatch.setitem(globals(), "WEIGHTS", np.ones(3))
    assert_allclose(entry(X, shift=np.ones(3))[1], 2 * (X - 1))


def test_an_exported_module_draws_from_numpys_global_generator(export):
    def f(x):
        return np.sum(x * np.random.rand(3)) + np.sum(x * np.random.normal(size=3))

    entry = export(f, X)
    np.random.seed(0)
    twin = np.random.RandomState(0)
    assert_allclose(entry(X)[1], twin.rand(3) + twin.normal(size=3))


def test_exported_defaults_that_are_not_literals(export):
    def f(x, weights=WEIGHTS, *, shift=X):
        return np.sum(weights * x * shift)

    assert_allclose(export(f, X)(X)[1], WEIGHTS * X)


def test_exported_options_and_second_order(export):
    def f(x, y):
        return np.sum(x**3) * y

    def with_aux(x, y):
        return f(x, y), {"y": y}

    assert_allclose(export(f, X, 2.0, order=2)(X, 2.0)[1], 12 * X)
    (_, aux), (by_x, by_y) = export(with_aux, X, 2.0, argnums=(0, 1), has_aux=True)(X, 2.0)
    assert_allclose([*by_x, by_y, aux["y"]], [*(6 * X**2), np.sum(X**3), 2.0])


def test_highlighting_changes_only_colours():
    text = ad.source(energy, X)
    assert "\x1b[" in text.highlighted()
    assert re.sub("\x1b\\[\\d+m", "", text.highlighted()) == text
    assert html.unescape(re.sub("<[^>]*>", "", text._repr_html_())) == text
    for stage in STAGES:
        assert "<span" in ad.source(guarded, X, stage=stage)._repr_html_()


def test_pdb_steps_through_generated_lines():
    gradient, out = ad.grad(smooth), io.StringIO()
    gradient(X)
    debugger = pdb.Pdb(stdin=io.StringIO("step\n" * 150 + "continue\n"), stdout=out, nosigint=True)
    debugger.runcall(gradient, X)
    shown = re.findall(r"smooth_backward\(\).*\n-> (.*)", out.getvalue())
    assert len(shown) > 3
    assert all(re.findall(r"(?m)^> .*\n(->)?", out.getvalue().replace("(Pdb) ", "")))
    assert all(line in ad.source(smooth, X) for line in shown)


def loaded(folder, text, name="model.py"):
    path = folder / name
    path.write_text("import numpy\n" + textwrap.dedent(text), encoding="utf-8")
    return runpy.run_path(str(path))["f"]


NAMES = """np math range len sum zip float isinstance tuple list any enumerate TypeError ValueError
saved value result d_x tape f_backward f_forward f_value_and_grad finite unbroadcast entry args
kwargs MISS self _ _ad_runtime _ad_sites"""


@pytest.mark.parametrize("name", NAMES.split())
def test_names_do_not_meet_those_of_generated_code(tmp_path, export, name):
    text = f"""
        def f(x, {name}):
            for i in numpy.arange(2):
                {name} = numpy.sqrt({name} * x) / {name}[i]
            return numpy.sum({name})
    """
    f = loaded(tmp_path, text)
    check(f, WEIGHTS, WEIGHTS + 1, order=1)
    assert_allclose(export(f, WEIGHTS, WEIGHTS)(WEIGHTS, X * X)[1], ad.grad(f)(WEIGHTS, X * X))


@pytest.mark.parametrize(
    "key", ["a b", "class", "", "1", "x\nraise SystemExit", '"""', "\\", "{a}", "\0", "ﬁ", "np"]
)
def test_keys_are_only_data(tmp_path, export, key):
    f = loaded(tmp_path, f"def f(p): return numpy.sum(p[{key!r}] ** 2 * p['fi'])")
    p = {key: X, "fi": WEIGHTS}
    for found in (ad.grad(f)(p), export(f, p)(p)[1]):
        assert_allclose(found[key], 2 * X * WEIGHTS)
        assert_allclose(found["fi"], X * X)


@pytest.mark.parametrize(
    "name", ["a\nraise SystemExit.py", "a\rb.py", 'a""".py', "coding=utf-16.py", "a\\.py"]
)
def test_file_names_and_quoted_lines_stay_in_their_comments(tmp_path, export, name):
    text = "def f(x):\n    y = numpy.sqrt(x)  # \f raise SystemExit \u2028 \\\n    return y.sum()"
    try:
        f = loaded(tmp_path, text, name)
    except OSError:
        pytest.skip("the file system does not allow this name")
    x = np.array([4.0, 0.0])
    with pytest.warns(RuntimeWarning, match=":3 in f"):
        assert ad.grad(f)(x)[0] == 0.25
    assert_allclose(export(f, x)(x + 1)[1], 0.5 / np.sqrt(x + 1))
    for stage in STAGES[:3]:
        compile(ad.source(f, x, stage=stage).encode(), stage, "exec")


SETTINGS = {
    "GAINS": ([2.0, 3.0], [2.0, 3.0, 5.0]),
    "SQUARED": (False, True),
    "MODE": ("plain", "negated"),
    "OFFSETS": ({"near": 1}, {"far": 1}),
    "TERMS": ({"a": 1}, {"bb": 1}),
    "SHAPE": (np.sin, np.cos),
    "TABLE": (np.ones(1), np.ones((1, 1))),
}
GAINS, SQUARED, MODE, OFFSETS, TERMS, SHAPE, TABLE = (old for old, _ in SETTINGS.values())


def configured(x):
    x = SHAPE(x) * TABLE.sum() * sum(len(key) for key in TERMS)
    for gain in GAINS:
        x = x * gain
    x = x * x if SQUARED else x
    return -x if MODE == "negated" or "far" in OFFSETS else x


@pytest.mark.parametrize("name", SETTINGS)
def test_exported_module_does_not_mix_new_numbers_with_old_settings(export, monkeypatch, name):
    entry = export(configured, 1.0)
    monkeypatch.setitem(globals(), "GAINS", [2.0, 4.0])
    assert_allclose(entry(1.0), [8 * np.sin(1), 8 * np.cos(1)])
    monkeypatch.setitem(globals(), name, SETTINGS[name][1])
    with pytest.raises(TypeError, match="other kinds"):
        entry(1.0)


def test_exported_module_that_reads_only_flags_is_frozen_whole(export, monkeypatch):
    def f(x):
        return x * x if SQUARED else 3 * x

    entry = export(f, 1.0)
    monkeypatch.setitem(globals(), "SQUARED", True)
    assert entry(2.0) == (6.0, 3.0)


def test_exported_module_checks_the_captures_that_it_is_given(export):
    axis, weights = 0, np.ones((2, 2))

    def f(x):
        return np.sum(x * np.sum(weights, axis=axis)) * (axis + 1)

    entry, x = export(f, np.ones(2)), np.ones(2)
    assert_allclose(entry(x, weights=weights, axis=0)[1], [2, 2])
    for others in ({"weights": weights, "axis": 1}, {"weights": x, "axis": 0}):
        with pytest.raises(TypeError, match="other kinds"):
            entry(x, **others)


def test_exported_module_is_short_and_still_lets_zero_win(export):
    def f(x):
        return np.sum(np.where(x > 0, np.sqrt(np.abs(x)), 0.0))

    def rosenbrock(x):
        return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    assert len(ad.source(rosenbrock, X).splitlines()) < 85
    assert_allclose(export(f, X)(np.array([4.0, 0.0]))[1], [0.25, 0.0])
    with pytest.warns(RuntimeWarning, match="not finite"):
        export(root, X)(np.array([4.0, 0.0]))


def root(x):
    return np.sum(np.sqrt(x))
