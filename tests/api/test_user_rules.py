"""Gradients of closures and objects, and rules that call back into the compiler."""

import functools
import heapq
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import adcompiler as ad
from adcompiler import table


def lazy_grid_class():
    class LazyGrid:
        """An array-like whose entries come from a function of the index."""

        def __init__(self, shape, entry):
            self.shape, self.entry = shape, entry

        def __getitem__(self, index):
            return self.entry(index)

        def __iter__(self):
            return (self[index] for index in np.ndindex(self.shape))

    return LazyGrid


def grid_total(build):
    def total(a):
        def entry(index):
            return index[0] + (index[1] + 1) * a * a

        return sum(build((3, 3), entry))

    return total


def tabulator():
    def tabulate(shape, entry):
        return np.array([entry(index) for index in np.ndindex(shape)])

    return tabulate


def test_gradient_of_a_closure_is_keyed_by_captured_name():
    a, w = 2.0, np.array([1.0, 3.0])
    g = ad.grad(lambda f: f(5.0))(lambda x: a * x * np.sum(w * w))
    assert isinstance(g, ad.Tangent)
    assert g.a == g["a"] == 50.0
    assert_allclose((g + g).w, 40 * w)


def test_capture_inside_a_user_array_class_needs_no_rule():
    assert ad.grad(grid_total(lazy_grid_class()))(2) == 72.0


def test_rule_on_a_constructor():
    grid, calls = lazy_grid_class(), []

    @ad.defvjp(grid)
    def grid_rule(shape, entry):
        calls.append(shape)
        return grid(shape, entry), lambda d_grid: (None, 2 * d_grid.entry)

    assert ad.grad(grid_total(grid))(2.0) == 144.0  # doubled, to show that the rule is used
    assert calls == [(3, 3)]


def test_rule_calls_back_and_is_differentiated_again():
    tabulate = tabulator()

    @ad.defvjp(tabulate)
    def tabulate_rule(shape, entry):
        pairs = [ad.vjp(operator.call, entry, index) for index in np.ndindex(shape)]

        def pullback(dy):
            parts = [back(d)[0] for (_, back), d in zip(pairs, dy, strict=True)]
            return None, functools.reduce(operator.add, parts)

        return np.array([y for y, _ in pairs]), pullback

    assert ad.grad(grid_total(tabulate))(2.0) == 72.0
    assert ad.grad(ad.grad(grid_total(tabulate)))(2.0) == 36.0


def test_matrix_given_as_the_cotangent_of_a_closure_is_explained():
    tabulate = tabulator()

    @ad.defvjp(tabulate)
    def mistaken_rule(shape, entry):
        return tabulate(shape, entry), lambda dy: (None, np.ones(shape))

    with pytest.raises(ad.DifferentiationError) as caught:
        ad.grad(grid_total(tabulate))(2.0)
    for word in ("mistaken_rule", "entry", "Tangent"):
        assert word in str(caught.value)


def test_latest_rule_wins_even_after_compilation():
    def square(x):
        return x * x

    gradient = ad.grad(lambda x: square(x) + x)
    assert gradient(3.0) == 7.0
    ad.defvjp(square)(lambda x: (x * x, lambda dy: (10 * dy,)))
    assert gradient(3.0) == 11.0
    ad.defvjp(square)(lambda x: (x * x, lambda dy: (20 * dy,)))
    assert gradient(3.0) == 21.0


@pytest.mark.parametrize("x", [3.0, np.array([3.0])])
def test_stop_gradient_holds_for_outer_derivatives_outside_one_region(x):
    def f(x):
        try:
            return np.sum(x * x * ad.stop_gradient(x))
        except KeyError:
            return 0.0

    assert ad.grad(lambda x: np.sum(ad.grad(f)(x)))(x) == 6.0
    assert ad.jvp(ad.grad(f), (x,), (x / 3,))[1] == 6.0
    assert ad.grad(lambda x: ad.jvp(f, (x,), (np.ones_like(x)[()],))[1])(x) == 6.0
    assert ad.grad(lambda x: ad.value_and_grad(f)(x)[0])(x) == 18.0


def test_a_function_that_only_stops_the_gradient():
    def frozen(x):
        return ad.stop_gradient(x)

    def f(x):
        try:
            y = frozen(x)
        finally:
            pass
        return x * y

    assert ad.grad(f)(3.0) == 3.0


def test_stop_gradient_and_hook():
    assert ad.grad(lambda x: x * ad.stop_gradient(x))(3.0) == 3.0
    assert ad.grad(lambda x: 5 * ad.hook(lambda g: np.clip(g, -1, 1), x))(3.0) == 1.0


def test_refusal_shows_the_line_and_a_way_out():
    def inner(x):
        return special.mathieu_a(2, x) * x

    with pytest.raises(ad.DifferentiationError) as caught:
        ad.grad(lambda x: inner(x) + 1)(0.5)
    for word in ("special.mathieu_a(2, x)", "test_user_rules.py", "inner", "defvjp"):
        assert word in str(caught.value)


def test_side_effects_happen_once_and_pullbacks_own_their_data():
    log, work, x = [], np.zeros(2), np.array([1.0, 2.0])

    def f(x):
        log.append("called")
        work[:] += x * x
        return work * x

    y, pullback = ad.vjp(f, x)
    x[:], y[:] = 9.0, 9.0
    for _ in range(2):
        assert_allclose(pullback(np.ones(2))[0], [3.0, 12.0])
    assert log == ["called"]
    assert_allclose(work, [1.0, 4.0])


def slope_by_jvp(f):
    return lambda x: ad.jvp(f, (x,), (1.0,))[1]


def reverse_rule(target):
    """Ten times the slope of a cube, by the last argument."""

    @ad.defvjp(target)
    def rule(*args):
        return target(*args), lambda dy: (*[None] * (len(args) - 1), 30 * args[-1] ** 2 * dy)


def forward_rule(target):
    @ad.defjvp(target)
    def rule(primals, tangents):
        return target(*primals), 30 * primals[-1] ** 2 * tangents[-1]


def function_target():
    def cube(x):
        return x**3

    return cube, lambda x: cube(x)


def decorated_target():
    cube = ad.differentiable(lambda x: x**3)
    return cube, lambda x: cube(x)


def ufunc_target():
    cube = np.frompyfunc(lambda x: x**3, 1, 1)
    return cube, lambda x: cube(x)


def method_target():
    class Solid:
        def cube(self, x):
            return x**3

    return Solid.cube, lambda x: Solid().cube(x)


def bound_method_target():
    class Solid:
        def cube(self, x):
            return x**3

    solid = Solid()
    return solid.cube, lambda x: solid.cube(x)


def class_method_target():
    class Solid:
        @classmethod
        def cube(cls, x):
            return x**3

    return Solid.cube, lambda x: Solid.cube(x)


def operator_target():
    class Solid:
        def __matmul__(self, x):
            return x**3

    return Solid.__matmul__, lambda x: Solid() @ x


TARGETS = [
    function_target,
    decorated_target,
    ufunc_target,
    method_target,
    bound_method_target,
    class_method_target,
    operator_target,
]


@pytest.mark.parametrize("give_rule", [reverse_rule, forward_rule])
@pytest.mark.parametrize("make", TARGETS)
def test_one_rule_serves_both_modes_and_higher_orders(make, give_rule):
    target, f = make()
    give_rule(target)
    assert f(2.0) == 8.0
    for inner in (ad.grad, slope_by_jvp):
        assert inner(f)(2.0) == 120.0
        assert ad.grad(inner(f))(2.0) == slope_by_jvp(inner(f))(2.0) == 120.0


def test_forward_rule_on_a_class():
    class Box:
        def __init__(self, x):
            self.x = x

    ad.defjvp(Box)(lambda primals, tangents: (Box(*primals), ad.Tangent(x=5 * tangents[0])))
    assert ad.grad(lambda x: Box(x).x)(1.0) == slope_by_jvp(lambda x: Box(x).x)(1.0) == 5.0


def test_rule_replaces_a_built_in_one():
    gradient = ad.grad(lambda x: np.sum(np.arcsinh(x)))
    assert_allclose(gradient(np.zeros(2)), 1.0)
    try:
        ad.defvjp(np.arcsinh)(lambda x: (np.arcsinh(x), lambda dy: (7 * dy,)))
        assert_allclose(gradient(np.zeros(2)), 7.0)
    finally:
        table.set_user_rule(np.arcsinh, None)
        del table.USER_RULES[np.arcsinh]


def test_each_mode_uses_its_own_rule_and_keywords_pass_through():
    def scale(x, by=1.0):
        return by * x

    ad.defvjp(scale)(lambda x, by=1.0: (by * x, lambda dy: (10 * by * dy,)))
    ad.defjvp(scale)(lambda primals, tangents, by=1.0: (by * primals[0], 20 * by * tangents[0]))
    assert ad.grad(lambda x: scale(x, by=2.0))(1.0) == 20.0
    assert slope_by_jvp(lambda x: scale(x, by=2.0))(1.0) == 40.0
    with pytest.raises(ad.DifferentiationError, match="position"):
        ad.grad(lambda x: scale(1.0, by=x))(1.0)


def test_forward_rule_that_is_not_linear_is_refused_in_reverse():
    def same(x):
        return x

    ad.defjvp(same)(lambda primals, tangents: (primals[0], np.clip(tangents[0], -1, 1) ** 2))
    with pytest.raises(ad.DifferentiationError, match="linear"):
        ad.grad(lambda x: same(x))(1.0)


def test_pullback_is_safe_from_later_writes():
    def product(a, b):
        return a * b

    ad.defvjp(product)(lambda a, b: (a * b, lambda dy: (dy * b, dy * a)))

    def f(x):
        work = np.array([2.0, 3.0])
        y = product(x, work)
        work[:] = x[:] = 0.0
        return np.sum(y)

    assert_allclose(ad.grad(f)(np.ones(2)), [2.0, 3.0])


@pytest.mark.parametrize(
    ("pullback", "words"),
    [
        (lambda dy: dy, ["tuple of 2"]),
        (lambda dy: (dy,), ["tuple of 2"]),
        (lambda dy: (dy, dy), ["(weight)", "(3,)"]),
        (lambda dy: (dy[:2], None), ["(signal)", "(2,)", "(3,)"]),
        (lambda dy: (1.0, None), ["(signal)", "(3,)"]),
        (lambda dy: ({"a": dy}, None), ["(signal)", "dict"]),
        (lambda dy: ("text", None), ["(signal)", "str"]),
    ],
)
@pytest.mark.parametrize("derivative", [ad.grad, slope_by_jvp])
def test_wrong_cotangents_are_named(derivative, pullback, words):
    def weigh(signal, weight):
        return signal * weight

    @ad.defvjp(weigh)
    def weigh_rule(signal, weight):
        return signal * weight, pullback

    with pytest.raises(ad.DifferentiationError) as caught:
        derivative(lambda x: np.sum(weigh(x * np.ones(3), x)))(1.0)
    for word in ("weigh_rule", *words):
        assert word in str(caught.value)


@pytest.mark.parametrize("derivative", [ad.grad, slope_by_jvp])
@pytest.mark.parametrize("result", [lambda y, dy: y, lambda y, dy: (y, dy[:2])])
def test_wrong_forward_rules_are_named(derivative, result):
    def same(x):
        return x

    @ad.defjvp(same)
    def same_rule(primals, tangents):
        return result(*primals, *tangents)

    with pytest.raises(ad.DifferentiationError, match="same_rule"):
        derivative(lambda x: np.sum(same(x * np.ones(3))))(1.0)


def test_hook_sees_each_cotangent_once():
    seen = []
    assert ad.grad(lambda x: 3 * ad.hook(seen.append, x) + x)(1.0) == 4.0
    assert seen == [3.0]


def test_check_grads_names_the_argument_and_the_order():
    def product(a, b):
        return a * b * b

    args = np.array([1.0, 2.0]), np.array([0.5, 3.0])
    ad.check_grads(product, *args, argnums=(0, 1))
    ad.check_grads(product, *(x.astype(np.float32) for x in args), argnums=(0, 1))
    ad.defvjp(product)(lambda a, b: (a * b * b, lambda dy: (dy * b * b, 2.01 * dy * a * b)))
    ad.check_grads(product, *args)
    with pytest.raises(AssertionError, match="first derivative for argument 1"):
        ad.check_grads(product, *args, argnums=(0, 1))

    @ad.defvjp(product)
    def flat_rule(a, b):
        return a * b * b, lambda dy: (dy * b * b, 2 * dy * a * ad.stop_gradient(b))

    ad.check_grads(product, *args, argnums=1, order=1)
    with pytest.raises(AssertionError, match="second derivative for argument 1"):
        ad.check_grads(product, *args, argnums=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_check_grads_tells_a_lost_derivative_from_a_stationary_point(dtype):
    with pytest.raises(AssertionError, match="first derivative"):
        ad.check_grads(lambda x: np.exp(ad.stop_gradient(x)), np.ones(3, dtype))
    ad.check_grads(lambda x: x**5, np.zeros(3, dtype))


def test_forward_rule_with_a_shortcut_for_zero_is_transposed():
    def halve(x):
        return x / 2

    @ad.defjvp(halve)
    def rule(primals, tangents):
        return halve(*primals), tangents[0] / 2 if tangents[0] else 0.0

    assert ad.grad(halve)(1.0) == 0.5


def test_check_grads_sees_a_small_wrong_leaf_beside_a_large_one():
    def same(x):
        return x

    ad.defvjp(same)(lambda x: (x, lambda dy: (2 * dy,)))
    with pytest.raises(AssertionError, match="argument 0"):
        ad.check_grads(lambda p: 1e3 * p["a"] + same(p["b"]), {"a": 1.0, "b": 1.0})


NOT_LINEAR = [
    abs,
    lambda t: np.maximum(t, 0),
    lambda t: np.where(t > 0, t, 0.5 * t),
    lambda t: np.linalg.norm(t) + 0 * t,
    lambda t: np.median(t) + 0 * t,
    lambda t: np.concatenate([t[:-1], abs(t[-1:])]),
]


@pytest.mark.parametrize("bend", NOT_LINEAR)
def test_rule_that_is_not_linear_serves_only_its_own_mode(bend):
    def forward(x):
        return x

    def backward(x):
        return x

    ad.defjvp(forward)(lambda primals, tangents: (forward(*primals), bend(*tangents)))
    ad.defvjp(backward)(lambda x: (backward(x), lambda dy: (bend(dy),)))
    x = np.ones(301)
    assert_allclose(ad.jvp(forward, (x,), (-x,))[1], bend(-x))
    assert_allclose(ad.vjp(backward, x)[1](-x)[0], bend(-x))
    with pytest.raises(ad.DifferentiationError, match=r"not linear.*defvjp"):
        ad.vjp(forward, x)
    with pytest.raises(ad.DifferentiationError, match=r"not linear.*defjvp"):
        ad.jvp(backward, (x,), (x,))


def test_rule_whose_derivative_is_cut_off_is_not_transposed():
    def same(x):
        return x

    ad.defjvp(same)(lambda primals, tangents: (same(*primals), ad.stop_gradient(*tangents)))
    with pytest.raises(ad.DifferentiationError, match="defvjp"):
        ad.grad(same)(1.0)


def test_transposing_a_forward_rule_calls_its_target_once():
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)

    def noisy(x):
        return x * rng.normal()

    @ad.defjvp(noisy)
    def rule(primals, tangents):
        y = noisy(*primals)
        return y, y / primals[0] * tangents[0]

    assert_allclose(ad.grad(noisy)(2.0), twin.normal())
    assert_allclose(ad.grad(ad.grad(lambda x: noisy(x) ** 2))(2.0), 2 * twin.normal() ** 2)
    assert rng.normal() == twin.normal()


def test_pullback_that_iterates_to_convergence_gives_forward_mode():
    def doubled(x):
        return 2 * x

    def pullback(dy):
        total = 0.0
        while abs(total / 2 + dy - total) > 1e-12:
            total = total / 2 + dy
        return (total,)

    ad.defvjp(doubled)(lambda x: (doubled(x), pullback))
    assert_allclose(slope_by_jvp(doubled)(1.0), 2.0)


def test_forward_rule_that_applies_its_target_to_the_tangent():
    def double(x):
        return 2 * x

    ad.defjvp(double)(lambda primals, tangents: (double(*primals), double(*tangents)))
    assert slope_by_jvp(double)(1.0) == 2.0
    with pytest.raises(ad.DifferentiationError, match="defvjp"):
        ad.grad(double)(1.0)


@pytest.mark.parametrize(
    "put",
    [
        lambda table, x: operator.setitem(table, 3, x),
        lambda table, x: table.__setitem__(slice(3, 4), [x]),
        lambda table, x: (table.pop(), table.insert(3, x)),
        lambda table, x: heapq.heapreplace(table, x),
    ],
)
def test_an_active_value_that_enters_a_long_table_between_two_calls_of_a_rule(put):
    table = [0.5] * 100

    def weighted(x):
        return x * sum(table)

    ad.defvjp(weighted)(lambda x: (weighted(x), lambda g: (g * sum(table),)))

    def f(x):
        y = weighted(x)
        put(table, x)
        return weighted(y)

    with pytest.raises(ad.DifferentiationError, match="can reach an active value"):
        ad.grad(f)(0.5)


def test_a_stopped_array_that_leaves_its_region_is_constant_for_an_outer_derivative():
    def f(y):
        given = ad.stop_gradient((y, 3))
        with open(__file__):
            total = given[0].sum()
        return total * np.sum(y * y)

    def slopes(y):
        return ad.grad(f)(y).sum()

    y = np.array([1.0, 2.0])
    assert list(ad.grad(slopes)(y)) == [6.0, 6.0]
    assert ad.jvp(slopes, (y,), (np.ones(2),))[1] == 12.0
