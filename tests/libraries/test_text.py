"""Code that starts as text: `eval`, and what SymPy makes."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check

import adcompiler as ad

X = np.array([0.6, 1.2, 0.9])


def with_its_own_variables(x):
    scale = np.sum(x * x)
    offset = scale * x[0]  # noqa: F841
    for _ in range(2):
        scale = eval(" math.sin(scale) + offset")
    return scale + math.pi


def with_namespaces(x):
    formula = "sum([a * w for w in weights]) * b"
    return eval(formula, {"a": x[0], "weights": x}, {"b": x[1]})


@pytest.mark.parametrize("f", [with_its_own_variables, with_namespaces])
def test_eval(f):
    check(f, X)


def test_eval_keeps_its_errors():
    with pytest.raises(NameError, match="abs"):
        ad.grad(lambda x: eval("abs(x)", {"__builtins__": {}, "x": x}))(1.0)
    with pytest.raises(SyntaxError):
        ad.grad(lambda x: eval("x +"))(1.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, run=eval: run("x"),
        lambda x: eval(compile("x", "", "eval")),
        lambda x: eval("(y := x)"),
        lambda x: eval(f"{2 * x + 1} ** 2"),
        lambda x: eval("sum(" + str([x, 2.5 * x]) + ")"),
        lambda x: eval("%r * 3" % -x),
        lambda x: eval("[a for _ in 'b'][0]", {"a": 1.0}, {"a": x}),
    ],
)
def test_what_cannot_be_followed_is_refused(f):
    with pytest.raises(ad.DifferentiationError, match="eval"):
        ad.grad(f)(1.0)


@pytest.mark.parametrize("module", ["numpy", "scipy", "math"])
def test_lambdify(module):
    sympy = pytest.importorskip("sympy")
    a, b = sympy.symbols("a b")
    formula = sympy.sin(a * b) * sympy.erf(b) + sympy.Piecewise((a**3, a > 0), (b, True))
    f = sympy.lambdify((a, b), formula, [module, "math"], cse=True)
    wanted = [float(formula.diff(x).subs({a: 0.3, b: 0.7})) for x in (a, b)]
    assert_allclose(ad.grad(f, (0, 1))(0.3, 0.7), wanted)
