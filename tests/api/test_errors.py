"""What a user sees when something goes wrong."""

import contextlib
import functools
import pickle
import re
import runpy
import sys
import traceback

import numpy as np
import pytest
from reference import one_operation_regions

import adcompiler as ad

X = np.array([1.0, 4.0, 0.0])
DERIVATIVES = {
    "grad": lambda f, x: ad.grad(f)(x),
    "vjp": lambda f, x: ad.vjp(f, x)[1](1.0),
    "jvp": lambda f, x: ad.jvp(f, (x,), (x + 1,)),
    "hessian": lambda f, x: ad.hessian(f)(x),
    "hvp": lambda f, x: ad.hvp(f)(x, x + 1),
    "grad of grad": lambda f, x: ad.grad(lambda x: np.sum(ad.grad(f)(x)))(x),
}


@pytest.fixture(params=[contextlib.nullcontext, one_operation_regions], ids=["whole", "in pieces"])
def in_regions(request):
    return request.param


@pytest.fixture(params=DERIVATIVES)
def derive(request, in_regions):
    with in_regions():
        yield DERIVATIVES[request.param]


def printed(caught):
    return "".join(traceback.format_exception(caught.value))


def test_a_refusal_shows_the_line_the_calls_and_a_way_out(derive):
    def inner(x):
        return np.frombuffer(x.tobytes())

    def outer(x):
        try:
            return np.sum(inner(x) * x)
        except Exception:
            return 0.0

    with pytest.raises(ad.DifferentiationError) as caught:
        derive(outer, X)
    message, line = str(caught.value), inner.__code__.co_firstlineno + 1
    for words in (f"test_errors.py:{line} in inner", "x.tobytes()", "inner(x) * x", "stop_grad"):
        assert words in message
    assert str(pickle.loads(pickle.dumps(caught.value))) == message


class ModelError(Exception):
    pass


def raising(x):
    if np.min(x) <= 0:
        raise ModelError(f"{len(x)} values, not all positive")
    return np.sum(x)


def asserting(x):
    y = x * 2
    assert y[2] > 0, "not positive"
    return np.sum(y)


def out_of_range(x):
    return x[len(x)] * 2


def mismatched(x):
    return np.sum(x * x[:2])


def singular(x):
    return np.sum(np.linalg.inv(np.diag(x)))


def dividing(x):
    return 1 / float(x[2])


def noisy(x):
    print("an effect, so it cannot be run again")
    return x[len(x)] * 2


@pytest.mark.parametrize(
    "f", [raising, asserting, out_of_range, mismatched, singular, dividing, noisy]
)
def test_the_users_exceptions_keep_type_message_and_line(derive, f):
    with pytest.raises(Exception) as plain:
        f(X)
    with pytest.raises(plain.type) as caught:
        derive(f, X)
    assert str(caught.value) == str(plain.value).partition("\n")[0]  # pytest adds to an assert's
    place = traceback.extract_tb(plain.tb)[1]
    spellings = f"line {place.lineno}, in {place.name}", f":{place.lineno} in {place.name}"
    assert any(spelling in printed(caught) for spelling in spellings)


def test_a_traceback_has_only_the_users_calls_below_the_entry(monkeypatch):
    def outer(x):
        return 2 * raising(x)

    monkeypatch.delenv("ADCOMPILER_DEBUG")
    with pytest.raises(ModelError) as caught:
        ad.grad(outer)(X)
    assert [place.name for place in traceback.extract_tb(caught.tb)][-2:] == ["outer", "raising"]


def rooted(x):
    y = 2 * x
    z = np.sqrt(y)
    return np.sum(3 * z)


@pytest.mark.parametrize("name", ["grad", "vjp", "jvp"])
def test_an_infinite_derivative_warns_of_the_line(in_regions, name):
    with pytest.warns(RuntimeWarning, match="derivative is not finite") as seen, in_regions():
        DERIVATIVES[name](rooted, X)
    place = f"test_errors.py:{rooted.__code__.co_firstlineno + 2} in rooted: z = np.sqrt(y)"
    assert [str(warning.message).partition("began at ")[2] for warning in seen] == [place]


def test_errors_in_generated_passes_name_the_line_and_the_pass(derive, request):
    class Failing(type(np)):
        @property
        def cos(self):  # which only the derivative calls
            if sys._getframe(1).f_code.co_filename.startswith("<adcompiler"):
                raise MemoryError("out of room")
            return vars(self)["cos"]

    def wave(x):
        y = np.sin(x)
        return np.sum(y * y)

    derive(wave, X)
    np.__class__ = Failing
    try:
        with pytest.raises(MemoryError) as caught:
            derive(wave, X)
    finally:
        np.__class__ = Failing.__base__
    text = printed(caught)
    assert re.search(rf"\b{wave.__code__.co_firstlineno + 1},? in wave\s+y = np.sin", text)
    is_forward = request.node.callspec.params["derive"] in ("jvp", "hvp")
    assert re.search(r"in the tangent pass" if is_forward else r"in the \w+ pass", text)


def total(x, y=1.0):
    return np.sum(x * y)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: ad.grad(3.0), TypeError, "function"),
        (lambda: ad.vjp(total(X), X), TypeError, "without calling it"),
        (lambda: ad.jvp(None, (X,), (X,)), TypeError, "expected a function"),
        (lambda: ad.grad(total, "x"), TypeError, "argnums"),
        (lambda: ad.grad(total, X), TypeError, r"grad\(f\)\(x\)"),
        (lambda: ad.grad(total, 1)(X, y=2.0), TypeError, "keyword"),
        (lambda: ad.grad(total, (0, 0))(X), ValueError, "twice"),
        (lambda: ad.grad(total)(X, z=1), TypeError, "'z'"),
        (lambda: ad.grad(total)(X, 1, 2), TypeError, "total"),
        (lambda: ad.grad(total)("text"), ad.DifferentiationError, "nothing to differentiate"),
        (lambda: ad.grad(total)({"n": 3}), ad.DifferentiationError, "nothing to differentiate"),
        (lambda: ad.grad(total, has_aux=True)(X), ad.DifferentiationError, "pair"),
        (lambda: ad.grad(lambda x: x * x)(X), ad.DifferentiationError, "jacobian"),
        (lambda: ad.grad(lambda x: (x, 1))(1.0), ad.DifferentiationError, "has_aux"),
        (lambda: ad.grad(lambda x: None)(1.0), ad.DifferentiationError, "`return` missing"),
        (lambda: ad.grad(lambda x: 1j * x)(1.0), ad.DifferentiationError, "real"),
        (lambda: ad.hessian(lambda x: x * x)(X), ad.DifferentiationError, "scalar"),
        (lambda: ad.vjp(np.sin, X)[1](X[:2]), ValueError, r"\(3,\)"),
        (lambda: ad.jvp(total, X, X), TypeError, "tuples"),
        (lambda: ad.jvp(total, (X, 1.0), (X,)), ValueError, "2 primals"),
        (lambda: ad.jvp(total, (X,), (X[:2],)), ValueError, r"\(3,\)"),
        (lambda: ad.jvp(total, (X,), (1j * X,)), ValueError, "complex"),
        (lambda: ad.jvp(lambda p: p["a"], ({"a": 1.0},), ({"b": 1.0},)), ValueError, "'[ab]'"),
        (lambda: ad.hvp(total)(X, X[:2]), ValueError, r"\(3,\)"),
        (lambda: ad.jacobian(total, mode="fwd"), ValueError, "forward"),
        (lambda: ad.jacobian(lambda z: z * z)(1j), ad.DifferentiationError, "complex"),
        (lambda: ad.source(total, stage="all"), ValueError, "backward"),
        (lambda: ad.differentiable(argnums=())(total), ValueError, "argnums"),
        (lambda: ad.defvjp("total"), TypeError, "str"),
        (lambda: ad.tree_map(max, [1.0, 2.0], [1.0]), ValueError, "differ"),
    ],
)
def test_wrong_calls_say_what_is_wrong(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def test_a_write_to_shared_memory_is_refused(derive):
    data = X.copy()

    def f(x):
        data[0] = 5.0
        return np.sum(x * x)

    with pytest.raises(ad.DifferentiationError, match="shares"):
        derive(f, data)


def test_an_active_key_in_a_cache_is_refused(derive):
    @functools.cache
    def square(t):
        return t * t

    with pytest.raises(ad.DifferentiationError, match="cache"):
        derive(lambda x: square(x[0]), X)


def written(folder, lines):
    path = folder / "large.py"
    path.write_text("\n    ".join(["def f(x):", *lines]))
    return runpy.run_path(str(path))["f"]


def long_sum(count):
    return ["return " + " + ".join(["x * x"] * count)]


def long_chain(count):
    return [f"{'el' * bool(k)}if x > {count - k}: return {k} * x" for k in range(count)]


def nested_loops(count):
    loops = [f"{' ' * k}for i{k} in range(int(x)):" for k in range(count)]
    return ["y = x", *loops, " " * count + "y = y * x", "return y"]


def long_body(count):
    return ["y = x", *["y = y + x * x"] * count, "return y"]


@pytest.mark.parametrize(
    ("lines", "slope"),
    [(long_sum(300), 900), (long_chain(150), 149), (long_body(300), 901), (nested_loops(15), 3)],
)
def test_large_functions_within_the_limits(tmp_path, lines, slope):
    assert ad.grad(written(tmp_path, lines))(1.5) == slope


@pytest.mark.parametrize("lines", [long_sum(450), long_chain(450), long_body(7200)])
def test_functions_beyond_the_limits_are_refused(tmp_path, lines):
    with pytest.raises(ad.DifferentiationError, match="limit"):
        ad.grad(written(tmp_path, lines))(1.5)


def test_labelled_data_is_refused_with_the_way_to_convert_it():
    pd = pytest.importorskip("pandas")
    with pytest.raises(ad.DifferentiationError, match=r"(?s)pandas.*to_numpy"):
        ad.grad(lambda x: pd.Series(x).rolling(3).skew().sum())(np.array([1.0, 2.0, 4.0, 9.0]))


@pytest.mark.parametrize("name", ["grad", "vjp", "jvp"])
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_a_power_of_a_negative_float_that_turns_complex_warns(in_regions, name):
    with in_regions(), pytest.warns(RuntimeWarning, match="not finite"):
        found = DERIVATIVES[name](lambda x: abs(x**1.5 + 1), -2.0)
    assert np.isnan(found).any()


def test_an_argument_with_a_finaliser_is_never_copied():
    closed = []

    class Recorder:
        def __init__(self):
            self.gain = 2.0

        def __del__(self):
            closed.append(True)

    recorder = Recorder()
    for transform in ad.grad(lambda r: r.gain**2), lambda r: ad.vjp(lambda r: r.gain**2, r):
        with pytest.raises(ad.DifferentiationError, match="__del__"):
            transform(recorder)
    assert not closed
