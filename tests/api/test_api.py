"""Each public function, and what a derivative means."""

import collections
import dataclasses
import doctest
import functools
import inspect
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import check, one_operation_regions
from scipy import optimize
from workloads import WORKLOADS

import adcompiler as ad

X = np.array([0.3, -1.2, 0.8])
A = np.arange(6.0).reshape(2, 3)
MODES = ["auto", "forward", "reverse"]
Pair = collections.namedtuple("Pair", "a b")


@pytest.fixture(params=["whole", "in pieces"])
def either_way(request):
    if request.param == "whole":
        yield
    else:
        with one_operation_regions():
            yield


both_ways = pytest.mark.usefixtures("either_way")


@dataclasses.dataclass(frozen=True)
class Line:
    slope: float
    count: int = 2
    name: str = "line"


class Spring:
    def __init__(self, k, rest):
        self.k, self.rest, self.label = k, rest, "spring"

    def energy(self, x):
        return self.k * np.sum((x - self.rest) ** 2)


@ad.differentiable
def energy(x, stiffness=2.0):
    """Stored energy."""
    return np.sum(stiffness * x * x)


def cubes(x):
    return np.sum(x**3)


@both_ways
def test_options_shape_the_result():
    def f(a, b, *, c=1.0):
        return a * b * c, {"sum": a + b, "note": "text"}

    aux = {"sum": 5.0, "note": "text"}
    assert ad.grad(f, has_aux=True)(2.0, 3.0) == (3.0, aux)
    assert ad.grad(f, (1,), has_aux=True)(2.0, 3.0, c=2.0) == ((4.0,), aux)
    assert ad.grad(f, -1, has_aux=True)(2.0, 3.0) == (2.0, aux)
    assert ad.value_and_grad(f, (1, 0), has_aux=True)(2.0, 3.0) == ((6.0, aux), (2.0, 3.0))
    y, pullback, found = ad.vjp(f, 2.0, 3.0, has_aux=True)
    assert (y, pullback(2.0), pullback(1.0), found) == (6.0, (6.0, 4.0), (3.0, 2.0), aux)
    assert ad.jvp(f, (2.0, 3.0), (None, 1.0), has_aux=True) == (6.0, 2.0, aux)


def test_scipy_takes_the_derivatives_as_they_are():
    def bowl(x, centre):
        return np.sum(np.cosh(x - centre))

    options = {"args": (X,), "jac": True, "hessp": ad.hvp(bowl), "method": "Newton-CG"}
    assert_allclose(optimize.minimize(ad.value_and_grad(bowl), np.zeros(3), **options).x, X, 1e-4)


@both_ways
def test_a_gradient_mirrors_its_argument():
    def f(p):
        return np.sum(p["pair"].a * p["list"][0]) + p["line"].slope ** p["line"].count

    single = np.ones(2, np.float32)
    p = {"pair": Pair(X, single), "list": [2.0, (7, None)], "line": Line(3), "flag": True}
    g = ad.grad(f)(p)
    assert list(g) == list(p)
    assert type(g["pair"]) is Pair
    assert_array_equal(g["pair"].a, [2.0] * 3, strict=True)
    assert_array_equal(g["pair"].b, 0 * single, strict=True)
    assert g["list"] == [pytest.approx(X.sum()), (None, None)]
    assert (g["line"], g["flag"]) == (Line(6.0, None, None), None)


@both_ways
def test_no_constructor_runs_for_a_gradient():
    @dataclasses.dataclass
    class Positive:
        value: float

        def __post_init__(self):
            assert self.value > 0

    assert ad.grad(lambda p: -p.value)(Positive(1.0)).value == -1.0


@both_ways
def test_leaves_of_a_gradient_are_writable_and_share_nothing():
    c = np.ones(3)
    for f in (lambda a, b: np.sum(a + b), lambda a, b: (a + b) @ c, lambda a, b: 1.0):
        first, second = ad.grad(f, (0, 1))(X, X)
        assert first.flags.writeable and second.flags.writeable
        assert not any(np.shares_memory(first, other) for other in (second, c, X))
    (back,) = ad.vjp(lambda x: x, X)[1](c)
    assert not np.shares_memory(back, c)
    assert not np.shares_memory(ad.jvp(lambda x: x, (X,), (c,))[1], c)


@both_ways
def test_objects_have_tangents():
    spring = Spring(2.0, np.zeros(3))
    g = ad.grad(Spring.energy)(spring, X)
    assert isinstance(g, ad.Tangent)
    assert g.k == g["k"] == pytest.approx(X @ X)
    assert_allclose((2 * g + g * 0.5).rest, -10 * X)
    for tangent in (ad.Tangent(k=1.0), Spring(1.0, np.zeros(3))):
        assert_allclose(ad.jvp(Spring.energy, (spring, X), (tangent, None))[1], X @ X)
    stepped = ad.tree_map(lambda p, d: p - d, spring, g)
    assert (type(stepped), stepped.label, spring.k) == (Spring, "spring", 2.0)
    assert_allclose(stepped.rest, 4 * X)


@both_ways
def test_integers_that_mean_reals():
    assert ad.grad(lambda x: x**3)(2) == 12.0
    assert ad.grad(lambda x: x**3)(np.int32(2)) == 12.0
    assert_array_equal(ad.grad(cubes)(np.array([1, 2])), [3.0, 12.0], strict=True)
    assert ad.grad(lambda x: x[0] * x[1])([2, 1.5]) == [1.5, 2.0]
    assert ad.grad(lambda x: x[0] / x[1])((1, 2)) == (0.5, -0.25)
    assert ad.vjp(lambda x, n: x * n, 2.0, 3)[1](1.0) == (3.0, None)
    assert ad.jvp(lambda x, n: x * n, (2, 3), (1.0, None)) == (6.0, 3.0)
    assert ad.jvp(lambda x, s: x * len(s), (2.0, "ab"), (1.0, 1.0)) == (4.0, 2.0)
    assert ad.hessian(lambda x: x**3)(2) == 12.0
    assert_allclose(ad.hvp(cubes)(np.array([1, 2]), np.array([1, 0])), [6.0, 0.0])


@both_ways
def test_complex_gradients_are_dx_plus_i_dy():
    assert ad.grad(lambda z: 2 * z.real + 3 * z.imag)(1 + 1j) == 2 + 3j
    z = np.array([1 + 2j, 3j], np.complex64)
    assert_array_equal(ad.grad(lambda z: np.sum(z * z.conj()).real)(z), 2 * z, strict=True)
    assert ad.jvp(lambda z: z * z, (1j,), (1 + 1j,))[1] == -2 + 2j
    assert ad.vjp(lambda z: 1j * z, 1j)[1](1.0) == (-1j,)


@both_ways
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_precision_is_kept(dtype):
    x = X.astype(dtype)
    results = [
        ad.grad(lambda x: np.sum(x * X))(x),
        ad.grad(lambda x: x * 2.0)(x[0]),
        ad.vjp(np.sin, x)[1](np.ones(3))[0],
        ad.jvp(np.sin, (x,), (np.ones(3),))[1],
        ad.jacobian(np.sin)(x),
        ad.hessian(cubes)(x),
        ad.hvp(cubes)(x, x),
    ]
    assert [result.dtype for result in results] == [dtype] * len(results)


@pytest.mark.parametrize("mode", MODES)
def test_jacobian_has_the_results_shape_then_the_arguments(mode):
    def jacobian(f, *args, argnums=0):
        return ad.jacobian(f, argnums, mode=mode)(*args)

    assert_allclose(jacobian(lambda x: A @ x, X), A)
    assert_allclose(jacobian(lambda m: m @ X, A), np.eye(2)[:, :, None] * X)
    assert_allclose(jacobian(lambda t: t * A, 2), A)
    assert jacobian(lambda t: t * t, 2.0) == 4.0
    assert jacobian(lambda x: np.ones(2) * x.sum(), np.zeros(0)).shape == (2, 0)
    assert_allclose(jacobian(lambda x: 1j * x, X), 1j * np.eye(3))
    by_matrix, by_scale = jacobian(lambda m, s: s * m[0], A, 2.0, argnums=(0, 1))
    assert by_matrix.shape == (3, 2, 3)
    assert_allclose(by_scale, A[0])


@pytest.mark.parametrize("mode", MODES)
def test_jacobian_of_trees_is_the_results_tree_of_the_arguments(mode):
    def f(p):
        return {"u": p.a * p.b, "v": [p.b**2, "text"]}

    found = ad.jacobian(f, mode=mode)(Pair(X, 2.0))
    assert_allclose(found["u"].a, 2 * np.eye(3))
    assert_allclose(found["u"].b, X)
    assert_array_equal(found["v"][0].a, np.zeros(3), strict=True)
    assert (found["v"][0].b, found["v"][1]) == (4.0, None)


@pytest.mark.parametrize("mode", ["auto", "reverse"])
def test_jacobian_runs_side_effects_once(mode):
    calls = []

    def tall(v):
        calls.append(1)
        return A.T @ v

    assert_allclose(ad.jacobian(tall, mode=mode)(np.ones(2)), A.T)
    assert calls == [1]


def test_a_hook_sends_auto_to_reverse_and_forward_refuses_it():
    def tall(t):
        return ad.hook(lambda g: np.clip(g, -1, 1), t) * np.array([0.5, 2.0, -3.0])

    assert_allclose(ad.jacobian(tall)(1.0), [0.5, 1.0, -1.0])
    with pytest.raises(ad.DifferentiationError, match="hook"):
        ad.jacobian(tall, mode="forward")(1.0)


def test_hessians_and_their_products():
    assert_allclose(ad.hessian(cubes)(A), np.diag(6 * A.ravel()).reshape(2, 3, 2, 3))
    assert ad.hessian(lambda a, b: a * a * b, (0, 1))(2.0, 3.0) == ((6.0, 4.0), (4.0, 0.0))
    assert ad.hessian(lambda a, b: a * b**3, 1)(2.0, 3.0) == 36.0
    p, v = {"a": 2.0, "b": 3.0}, {"a": 1.0, "b": 0.0}
    assert ad.hessian(lambda p: p["a"] ** 2 * p["b"])(p)["a"] == {"a": 6.0, "b": 4.0}
    assert ad.hvp(lambda p: p["a"] ** 2 * p["b"])(p, v) == {"a": 6.0, "b": 4.0}
    assert_allclose(ad.hvp(energy)(X, X, stiffness=3.0), 6 * X)


def test_decorated_function_is_still_itself():
    assert energy(X) == np.sum(2 * X * X)
    assert (energy.__name__, energy.__doc__) == ("energy", "Stored energy.")
    assert str(inspect.signature(energy)) == "(x, stiffness=2.0)"
    assert_allclose(energy.grad(X), 4 * X)
    assert_allclose(energy.value_and_grad(X, stiffness=3.0)[1], 6 * X)
    assert_allclose(ad.grad(lambda x: energy(x) + energy.grad(x)[0])(X), 4 * X + [4, 0, 0])
    assert pickle.loads(pickle.dumps(energy)) is energy
    assert_allclose(pickle.loads(pickle.dumps(energy.grad))(X), 4 * X)


def test_decorated_methods_bind():
    class Model:
        k = 3.0

        @ad.differentiable(argnums=(0, 1), has_aux=True)
        def energy(self, x, y):
            """Of two points."""
            return self.k * x * y, "aux"

        @staticmethod
        @ad.differentiable
        def square(x):
            return x * x

        @ad.differentiable
        @staticmethod
        def cube(x):
            return x**3

        @ad.differentiable
        @classmethod
        def scaled(cls, x):
            return cls.k * x

    bound = Model().energy
    assert bound.grad(2.0, 1.0) == ((3.0, 6.0), "aux")
    assert (bound.__name__, bound.__doc__) == ("energy", "Of two points.")
    assert str(inspect.signature(bound)) == "(x, y)"
    assert "energy_value_and_grad" in bound.source(2.0, 1.0)
    for owner in (Model, Model()):
        assert [f(2.0) for f in (owner.square, owner.cube, owner.scaled)] == [4.0, 8.0, 6.0]
        assert [f.grad(2.0) for f in (owner.square, owner.cube, owner.scaled)] == [4.0, 12.0, 3.0]


def test_any_callable_can_be_differentiated():
    assert ad.grad(np.sin)(0.0) == ad.grad(abs)(2.0) == 1.0
    assert_allclose(ad.grad(Spring(2.0, 0.0).energy)(X), 4 * X)
    assert_allclose(ad.grad(functools.partial(energy, stiffness=1.0))(X), 2 * X)


def test_rebinding_a_captured_variable_or_callee_is_seen():
    scale, shape = 2.0, np.sin

    def f(x):
        return scale * shape(x)

    gradient = ad.grad(f)
    assert_allclose(gradient(0.5), 2 * np.cos(0.5))
    scale, shape = 3.0, np.exp
    assert_allclose(gradient(0.5), 3 * np.exp(0.5))


@both_ways
def test_arguments_pass_by_value_and_effects_happen_once(capsys):
    def f(x, counter, rng):
        print("called")
        counter += 1
        x *= rng.random()
        return np.sum(x)

    x, counter, rng, twin = X.copy(), np.zeros(1), *map(np.random.default_rng, (0, 0))
    assert_allclose(ad.grad(f)(x, counter, rng), twin.random())
    assert (capsys.readouterr().out, counter[0], rng.random()) == ("called\n", 1, twin.random())
    assert_array_equal(x, X)
    assert_allclose(ad.grad(lambda a, b: a @ (2 * b + a), (0, 1))(x, x), [4 * x, 2 * x])


@both_ways
def test_kinks_zeros_and_steps():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error")
        assert_allclose(ad.grad(np.max)(np.array([1.0, 1.0, 0.0])), [0.5, 0.5, 0.0])
        assert sum(ad.grad(lambda a, b: max(a, b), (0, 1))(1.0, 1.0)) == 1.0
        assert ad.grad(lambda x: abs(x))(0.0) == 0.0
        assert_array_equal(ad.grad(lambda x: np.linalg.norm(x))(np.zeros(2)), [0.0, 0.0])
        masked = ad.grad(lambda x: np.sum(np.where(x > 0, np.log(x), 0.0)))
        assert_array_equal(masked(np.array([2.0, 0.0, -1.0])), [0.5, 0.0, 0.0])
        assert ad.grad(lambda x: np.cbrt(x) ** 3)(0.0) == 0.0
        assert ad.grad(lambda x: x + (x > 0) + int(x) + round(x) + len(f"{x:.1f}"))(1.2) == 1.0


@both_ways
def test_constants_on_request():
    @ad.nondifferentiable
    def size(p):
        return {"n": np.linalg.norm(p)}

    assert_allclose(ad.grad(lambda x: np.sum(x) * size(x)["n"])(X), np.linalg.norm(X))
    assert_allclose(ad.grad(lambda x: x @ ad.stop_gradient([x])[0])(X), X)
    assert ad.grad(ad.grad(lambda x: x * x * ad.stop_gradient(x)))(3.0) == 6.0
    assert ad.jvp(lambda x: x * ad.stop_gradient(x), (3.0,), (1.0,)) == (9.0, 3.0)
    assert size.__name__ == "size"


def test_ravel_and_the_differentiable_way_back():
    tree = {"m": A.astype(np.float32), "line": Line(2.0), "spring": Spring(3.0, X)}
    flat, unravel = ad.ravel(tree)
    assert_allclose(flat, [*A.ravel(), 2.0, 3.0, *X])
    back = unravel(flat)
    assert_array_equal(back["m"], tree["m"], strict=True)
    assert (back["line"], type(back["spring"])) == (Line(2.0), Spring)
    assert not np.shares_memory(back["spring"].rest, flat)

    def f(p):
        return p["spring"].energy(p["m"][1]) * p["line"].slope

    assert_allclose(ad.grad(lambda v: f(unravel(v)))(flat), ad.ravel(ad.grad(f)(tree))[0])
    assert ad.grad(lambda p: np.prod(ad.ravel(p)[0]))(Pair(2.0, 3.0)) == Pair(3.0, 2.0)
    with pytest.raises(ValueError, match="11 numbers"):
        unravel(flat[1:])


def test_ravel_lines_up_a_tree_with_its_gradient():
    line = Line(3)
    assert ad.ravel(line)[0].shape == ad.ravel(ad.grad(lambda p: p.slope**2)(line))[0].shape
    assert ad.tree_map(lambda p, d: p - d, line, Line(1.0, None, None)) == Line(2.0)


def test_recursion_to_depth_500():
    def power(x, n):
        return 1.0 if n == 0 else x * power(x, n - 1)

    limit = sys.getrecursionlimit()
    assert ad.grad(power)(1.0, 500) == ad.jvp(power, (1.0, 500), (1.0, None))[1] == 500.0
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize("name", WORKLOADS)
def test_benchmark_workloads_are_one_region_and_right(name):
    workload = WORKLOADS[name]
    args = workload.args(np.random.default_rng(0), 0.01)
    assert "compiles as one region" in ad.explain(workload.fn, *args, argnums=workload.argnums)
    check(workload.fn, *args, order=1, step=1e-7, tolerance=1e-5)


@pytest.mark.parametrize("name", sorted(set(ad.__all__) - {"DifferentiationError"}))
def test_docstrings_have_examples_that_run(name):
    public = getattr(ad, name)
    names = {"np": np, name: public}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_optional_libraries_are_not_imported():
    script = (
        "import sys, numpy, adcompiler; adcompiler.grad(numpy.sin)(1.0);"
        "print({'scipy', 'numba', 'cupy', 'dask', 'distributed'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
