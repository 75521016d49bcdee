"""Regions that change objects from outside, or that must notice when those have changed."""

import dataclasses
import enum
import functools
import gc
import io
import math
import types
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check

import adcompiler as ad
from adcompiler.modes import gradient
from adcompiler.runtime import sites

X = np.array([0.6, 1.2, 0.9])


@dataclasses.dataclass
class Recorder:
    level: float = 0.5
    calls: int = 0
    history: list = dataclasses.field(default_factory=lambda: [0.5])
    rows: list = dataclasses.field(default_factory=list)
    totals: dict = dataclasses.field(default_factory=lambda: {"work": 0.0})


def record(p, recorder, steps=30):
    for i in range(steps):
        recorder.level += 0.1 * math.sin(p[0] * recorder.history[-1]) / (steps - 2 * i - 1)
        recorder.calls += 1
        recorder.history.append(recorder.level * p[1])
        recorder.rows.append((i, recorder.level))
        recorder.totals["work"] += p[2] * len(recorder.history)
    return recorder.totals["work"] * recorder.history[-1]


def test_a_loop_that_changes_an_object_from_outside_is_one_region():
    assert ad.source(record, X, Recorder()).count("# Region") == 1


def test_the_changes_are_those_of_the_plain_call():
    ours, plain = Recorder(), Recorder()
    for _ in range(4):
        assert_allclose(ad.value_and_grad(record)(X, ours)[0], record(X, plain))
        assert (ours.calls, list(map(type, ours.rows[-1]))[0]) == (plain.calls, int)
        for name in ("level", "history", "rows"):
            assert_allclose(getattr(ours, name), getattr(plain, name))


def test_what_was_stored_keeps_its_derivative():
    def f(p):
        recorder = Recorder()
        gc.isenabled()  # which ends a region, so that the recorder comes from outside
        record(p, recorder)
        return sum(recorder.history) * recorder.rows[3][1] + recorder.totals["work"]

    check(f, X)
    assert_allclose(ad.jacobian(f, mode="forward")(X), ad.jacobian(f, mode="reverse")(X))


def test_an_exception_leaves_the_changes_that_came_before_it():
    ours, plain = Recorder(), Recorder()
    for f, recorder in ((ad.grad(record), ours), (record, plain)):
        with pytest.raises(ZeroDivisionError):
            f(X.tolist(), recorder, 7)
    assert ours.calls == plain.calls == 3
    assert_allclose(ours.history, plain.history)


@pytest.mark.parametrize("make", [Recorder, lambda: types.SimpleNamespace(level=0.5)])
def test_two_paths_to_one_object_on_some_calls(make):
    def f(x, a, b):
        a.level = x * x
        return a.level + b.level * x

    for _ in range(3):
        one = make()
        assert ad.grad(f)(2.0, one, make()) == 4.5
        assert ad.grad(f)(2.0, one, one) == 4.0 + 12.0


def test_a_dict_that_holds_the_attributes_of_an_object():
    def f(x, fields, owner):
        fields["level"] = x * x
        return owner.level * x

    for _ in range(3):
        owner = Recorder()
        assert ad.grad(f)(2.0, {"level": 0.0}, owner) == 0.5
        assert ad.grad(f)(2.0, vars(owner), owner) == 12.0


def test_an_attribute_that_is_set_on_one_path_only():
    def f(x, box):
        if x > 0:
            box.sign = 1
        return x * x

    for x in (1.0, -1.0, 1.0, -1.0):
        ad.grad(f)(x, box := types.SimpleNamespace())
        assert hasattr(box, "sign") == (x > 0)


class Options:
    pass


class Kind(enum.Enum):
    SOFT = 1


@pytest.mark.parametrize("owner", [types.ModuleType("settings"), Options, Options(), Kind.SOFT])
def test_an_optional_attribute_that_appears_later(owner, monkeypatch):
    def f(x):
        return getattr(owner, "stiffness", 1.0) * x * (2 if hasattr(owner, "twice") else 1)

    slopes = [ad.grad(f)(1.0)]
    for name in ("stiffness", "twice"):
        monkeypatch.setattr(owner, name, 3.0, raising=False)
        slopes.append(ad.grad(f)(1.0))
    assert slopes == [1.0, 3.0, 6.0]


def test_an_exported_module_notices_an_attribute_that_appears_later():
    def f(x, options):
        return getattr(options, "stiffness", 1.0) * x

    exec(ad.source(f, 1.0, options := Options()), namespace := {})
    assert namespace["f_value_and_grad"](1.0, options) == (1.0, 1.0)
    options.stiffness = 3.0
    with pytest.raises(TypeError, match="other kinds"):
        namespace["f_value_and_grad"](1.0, options)


def test_a_cache_that_meets_equal_floats():
    def f(x, move):
        cube = functools.cache(lambda v: v**3)
        return cube(x[0]) + cube(move(x))

    assert_allclose(ad.grad(f)(np.ones(2), lambda x: x[0] * 1.0), [6.0, 0.0])
    with pytest.raises(ad.DifferentiationError, match="equal"):
        ad.grad(f)(np.ones(2), lambda x: x[1])


def test_a_finaliser_that_does_arithmetic():
    class Closing:
        def __init__(self, value, results):
            self.value, self.results = value, results

        def __del__(self):
            self.results.append(self.value * self.value)

    def f(x):
        results = []
        Closing(x, results)
        return results[0] * x

    assert ad.grad(f)(2.0) == 12.0


def test_explain_takes_the_subclasses_that_grad_takes():
    class Tagged(np.ndarray):
        pass

    def f(x, data):
        return np.sum(x * np.asarray(data))

    assert_allclose(ad.grad(f)(X, X.view(Tagged)), X)
    assert "Nothing is refused" in ad.explain(f, X, X.view(Tagged))


def labelled(x, label):
    return x * x * (2.0 if label == "double" else 1.0)


def over_a_range(x, steps):
    return sum(x * x * i for i in steps)


def by_key(x, request):
    key, scales = request
    return x * x * scales[key]


def over_a_list(x, weights):
    return sum(x * x * w for w in weights)


@pytest.mark.parametrize(
    ("f", "argument"),
    [
        (labelled, lambda n: f"run {n}"),
        (over_a_range, range),
        (by_key, lambda n: (f"k{n}", {f"k{n}": 1.0 * n})),
        (over_a_list, lambda n: [0.5] * n),
    ],
)
def test_an_input_that_keeps_changing_stops_causing_compiles(f, argument, monkeypatch):
    compiles = []
    for cls, name in ((sites.Place, "lowered"), (gradient.Gradient, "_compile")):
        original = getattr(cls, name)
        monkeypatch.setattr(cls, name, lambda *a, run=original: compiles.append(a) or run(*a))
    for n in range(1, 60):
        if n == 40:
            compiles.clear()
        assert_allclose(ad.grad(f)(3.0, argument(n)), 2 * f(3.0, argument(n)) / 3.0)
    assert not compiles


def test_jit_warns_once_of_a_hot_loop_that_stays_in_python():
    pytest.importorskip("numba")

    def f(x):
        seen = set()
        for i in range(300):
            seen.add(i)
            x = math.sin(x) + 0.1
        return x

    with pytest.warns(UserWarning, match=r"jit=True.*test_outside_objects.py:\d+"):
        ad.grad(f, jit=True)(0.3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ad.grad(f, jit=True)(0.3)


def test_jit_compiles_a_loop_in_a_with_block_that_rebinds_an_argument():
    pytest.importorskip("numba")

    def f(u):
        with io.StringIO():
            for _ in range(300):
                u = 0.99 * u
        return np.sum(u)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_allclose(ad.grad(f, jit=True)(np.ones(3)), np.full(3, 0.99**300))
