"""Regions that hold only the usual path, and what happens when the other one is taken."""

import collections
import contextlib
import enum
import functools
import math
import operator
import types
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check, one_operation_regions

import adcompiler as ad
from adcompiler.runtime import levels, sites

X = np.array([0.6, 1.2, 0.9])


def is_one_region(f, *args):
    return "compiles as one region" in ad.explain(f, *args)


def guarded_roots(x):
    total = 0.0
    for value in x:
        try:
            total += math.sqrt(value)
        except ValueError:
            total += value * value
    return total


def test_a_handler_is_used_once_it_is_needed():
    gradient, negative = ad.grad(guarded_roots), X * [1, -1, 1]
    assert is_one_region(guarded_roots, X)
    for _ in range(3):
        assert_allclose(gradient(X), 0.5 / np.sqrt(X))
        assert_allclose(gradient(negative), [0.5 / 0.6**0.5, -2.4, 0.5 / 0.9**0.5])


def test_an_exported_module_says_that_it_has_no_handlers_and_raises():
    text, namespace = ad.source(guarded_roots, X), {}
    exec(text, namespace)
    assert "raises where the function would handle an exception" in namespace["__doc__"]
    with pytest.raises(ValueError, match="math domain error|nonnegative"):
        namespace["guarded_roots_value_and_grad"](-X)


def test_an_operation_whose_result_is_unused_still_raises():
    def f(x):
        try:
            math.log(x - 1.0)
        except ValueError:
            return 3.0 * x
        return x * x

    assert [ad.grad(f)(x) for x in (2.0, 0.5, 2.0)] == [4.0, 3.0, 4.0]


def test_what_is_printed_before_an_exception_is_printed_once(capsys):
    def f(x):
        try:
            print("trying")
            return math.log(x)
        except ValueError:
            return x

    assert ad.grad(f)(-1.0) == 1.0
    assert capsys.readouterr().out == "trying\n"


def test_errors_that_errstate_ignores_do_not_warn():
    def f(x):
        with np.errstate(divide="ignore"):
            return np.sum(np.exp(np.log(x)) ** 2)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_allclose(ad.grad(f)(X), 2 * X)
        assert_allclose(ad.grad(f)(X * [1, 0, 1]), 2 * X * [1, 0, 1])


@contextlib.contextmanager
def doubled(box):
    box.scale *= 2.0
    yield box.scale
    box.scale /= 2.0


class Box:
    def __init__(self, scale):
        self.scale = scale


class Mode(enum.Enum):
    SQUARE, CUBE = range(2)


def managed(x):
    box = Box(x[0])
    with doubled(box) as scale, contextlib.suppress(KeyError):
        y = scale * x[1]
    return y * box.scale


def matched(x):
    total = 0.0
    for i, value in enumerate(x):
        match i, value:
            case 0, _:
                total += value**2
            case (1 | 2, v) if v > 1.0:
                total += v**3
            case _:
                total *= value
    match Mode(1), Box(total):
        case Mode.SQUARE, _:
            return total**2
        case Mode.CUBE, Box(scale=scale):
            return scale**3


def with_a_placeholder(x):
    total, previous, best = 0.0, None, None
    for value in x:
        if previous is not None:
            total += value * previous
        if best is None or value > best:
            best = value
        previous = value
    return total * best


def with_an_array_that_starts_as_none(x):
    total = None
    for i in range(len(x)):
        total = x * x[i] if total is None else total * x
    return np.sum(total)


def with_text_that_depends_on_the_path(x):
    phase = "liquid" if x[0] < 1.0 else "vapour"
    return x[1] ** 2 if phase == "liquid" else x[2] ** 3


@pytest.mark.parametrize(
    "f",
    [
        managed,
        matched,
        with_a_placeholder,
        with_an_array_that_starts_as_none,
        with_text_that_depends_on_the_path,
    ],
)
def test_it_is_one_region_and_right(f):
    assert is_one_region(f, X)
    check(f, X)
    check(f, X[::-1] * 1.2, order=1)


def test_none_that_does_turn_up_is_handled_as_python_does():
    def root(value):
        if value > 0:
            return math.sqrt(value)

    def f(x):
        return x * 2.0 if isinstance(root(x), types.NoneType) else root(x)

    def careless(x):
        return root(x) * 2.0

    assert [ad.grad(f)(x) for x in (4.0, -4.0, 4.0)] == [0.25, 2.0, 0.25]
    assert ad.grad(careless)(4.0) == 0.5
    with pytest.raises(TypeError, match="NoneType"):
        ad.grad(careless)(-4.0)


def set_in_a_branch(x, n):
    if n:
        factor = 1.0
    return factor * x


def set_in_a_loop(x, n):
    for _ in range(n):
        y = x
    return y


def a_function_set_in_a_branch(x, n):
    if n:
        shape = np.positive
    return shape(x)


def a_list_set_in_a_loop(x, n):
    for i in range(3):
        if i < n:
            extra = []
    return x + len(extra)


def set_and_unused(x, n):
    while n > 0:
        y, n = x, n - 1
    _ = y
    return x


@pytest.mark.parametrize(
    "f",
    [set_in_a_branch, set_in_a_loop, a_function_set_in_a_branch, a_list_set_in_a_loop,
     set_and_unused],
)  # fmt: skip
@pytest.mark.parametrize("noisy", [False, True])
def test_a_variable_without_a_value_raises(f, noisy):
    def g(x, n):
        if noisy:
            print("so that it cannot run again")
        return f(x, n)

    assert is_one_region(g, 2.0, 1)
    for derivative in (ad.grad(g), lambda x, n: ad.jvp(g, (x, n), (1.0, None))[1]):
        assert derivative(2.0, 1) == 1.0
        with pytest.raises(UnboundLocalError):
            derivative(2.0, 0)


def rank_of_no_rows(x, n):
    rows = np.array([x * i for i in range(n)])
    return x.sum() * (1 + np.ndim(rows.sum(axis=0) + 1.0))


def dtype_of_no_ints(x, n):
    levels = np.concatenate([np.array([i for i in range(5) if i < n]), [7]])
    levels[-1] = 10 * x[0]
    return levels[-1] * x[1]


def index_of_no_ints(x, n):
    return np.sum(x[[i for i in range(3) if i < n]] ** 2) + x[0]


@pytest.mark.parametrize("f", [rank_of_no_rows, dtype_of_no_ints, index_of_no_ints])
@pytest.mark.parametrize("noisy", [False, True])
def test_an_array_of_an_empty_list_is_a_vector_of_floats(f, noisy):
    def g(x, n):
        if noisy:
            print("so that it cannot run again")
        return f(x, n)

    for n in (2, 0, 2):
        check(g, X + 0.03, n, order=1)


def test_a_list_that_is_sure_to_have_items_needs_no_guess():
    def f(x, n):
        print("so that it cannot run again")
        return np.sum(np.array([x * i for i in range(n)]))

    assert is_one_region(f, X, 3)


def above(v):
    return v * v if v > 0.8 else 0


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum(np.vectorize(above)(x) * x),
        lambda x: np.sum(np.apply_along_axis(lambda row: above(row[0]), 1, x[:, None]) * x),
        lambda x: np.sum(np.pad([above(0.1 * v) for v in x], 1, constant_values=3 * x[1])) * x[0],
        lambda x: np.sum(np.full_like([above(v / 9) for v in x], 3 * x[1]) * x),
        lambda x: np.sum(np.insert([above(v / 9) for v in x], 1, 3 * x[1])) * x[0],
        lambda x: np.piecewise(np.array([above(v / 9) for v in x]), [x > 1], [3 * x[1]]) @ x,
    ],
)
def test_a_dtype_that_depends_on_the_path(f):
    check(f, X, order=1)
    check(f, X[::-1] * 9.1, order=1)


CONTAINERS = [
    lambda x: [x[0], x[1], 1.0],
    lambda x: (x[0], x[1], 1.0),
    lambda x: collections.deque([x[0], x[1], 1.0]),
    lambda x: range(1, 4),
]
NUMPY_VALUES = [lambda x: x * 1.5, lambda x: x[2], lambda x: np.array(x[2]), lambda x: np.int64(2)]
OPERATORS = ["add", "sub", "mul", "truediv", "pow", "matmul", "mod"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [prefix + name for name in OPERATORS for prefix in ("", "i")])
@pytest.mark.parametrize("small", [False, True])
def test_each_pair_of_a_container_and_a_numpy_value(name, small):
    op = getattr(operator, name)

    def f(x, left, right):
        a, b = left(x), right(x)
        result = op(a, b)
        parts = (np.ravel(np.array(part, float)) for part in (result, a, b))
        return sum(np.sum(np.sin(part * (1 + np.arange(part.size)))) for part in parts) * x[0]

    pairs = [(a, b) for a in CONTAINERS for b in NUMPY_VALUES]
    for left, right in pairs + [pair[::-1] for pair in pairs]:
        g = functools.partial(f, left=left, right=right)
        with one_operation_regions() if small else contextlib.nullcontext():
            try:
                g(X + 0.07)
            except (TypeError, ValueError) as error:
                with pytest.raises(type(error)):
                    ad.grad(g)(X + 0.07)
            else:
                check(g, X + 0.07, order=1, step=1e-5)


def test_an_interrupt_inside_try_leaves_no_trace(monkeypatch):
    def f(x):
        try:
            print(end="")
            return np.sum(np.sin(x))
        except ValueError:
            return 0.0

    def interrupt(self, level, *context):
        if levels.state.catching:
            levels.state.catching += 1  # as if it had come just before a `finally`
            raise KeyboardInterrupt
        return sites.MISS

    monkeypatch.setattr(sites.Site, "attempt", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ad.grad(f)(X)
    assert levels.state.catching == 0
