"""What a solver's rule cannot know is refused, in every way of asking."""

import numpy as np
import pytest
from scipy import integrate, optimize
from scipy.sparse import linalg

import adcompiler as ad

TIMES = np.linspace(0.0, 1.0, 9)


def end_of(rate):
    return integrate.solve_ivp(rate, (0, 3), [0.0], rtol=1e-6).y[0, -1]


def keeps_its_last_try(a):
    tries = []
    optimize.brentq(lambda t: tries.append(t) or t - a, 0, 9)
    return tries[-1]


def fuse_in_a_cell(a):
    is_whole = True

    def rate(t, y):
        nonlocal is_whole
        is_whole = is_whole and y[0] < 1
        return a * is_whole - 0.1 * y

    return end_of(rate)


def fuse_in_a_list(a):
    blown = []

    def rate(y, t):
        if y[0] > 1:
            blown.append(True)
        return a * (not blown) - 0.1 * y

    return integrate.odeint(rate, 0.0, [0, 3])[1, 0]


def slopes_of_a_fit(a):
    return optimize.least_squares(lambda x: np.exp(x * TIMES) - a * TIMES - 1, [1.0]).jac.ravel()


def modes(a):
    return linalg.eigsh(np.diag([a, 2 * a, 3.0, 5.0, 6.0, 7.0]), 3, which="SA")[0]


@pytest.mark.filterwarnings("ignore::scipy.integrate.ODEintWarning")
@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (keeps_its_last_try, "keeps what it computes"),
        (lambda a: optimize.brentq(lambda t: 1.0 if t > a else -1.0, 0, 9), "has a slope"),
        (lambda a: optimize.brentq(lambda t: 0.1 * t + np.sign(t - a), 0, 9), "has a slope"),
        (lambda a: optimize.bisect(lambda t: t - a, 0, 9, maxiter=2, disp=False), "stopped short"),
        (lambda a: optimize.root(lambda x: x * x + a, [1.0]).x[0], "stopped short"),
        (lambda a: integrate.odeint(lambda y, t: a * y, 1.0, [0, 9], mxstep=2)[1, 0], "stopped"),
        (lambda a: integrate.quad(lambda t: t < a, 0, 9)[0], "jumps at 1.5"),
        (lambda a: integrate.quad(np.exp, 0, a, weight="cos", wvar=2)[0], "not its limits"),
        (lambda a: integrate.quad(np.exp, 0, a)[1], "side output of quad"),
        (lambda a: end_of(lambda t, y: (t < a) - y), "jumps at t = 1.5"),
        (lambda a: end_of(lambda t, y: a if y[0] < 3 else 0.5), "jumps at t = 2"),
        (fuse_in_a_cell, "earlier calls"),
        (fuse_in_a_list, "earlier calls"),
        (lambda a: slopes_of_a_fit(a).sum(), "side output of least_squares"),
        (lambda a: modes(a)[1], "tied"),
    ],
)
def test_both_modes_refuse(f, reason):
    for derivative in (ad.grad(f), lambda a: ad.jvp(f, (a,), (1.0,))):
        with pytest.raises(ad.DifferentiationError, match=reason) as caught:
            derivative(1.5)
        assert "test_refusals.py" in str(caught.value)


def test_a_side_output_is_refused_where_its_cotangent_only_starts_at_zero():
    now = slopes_of_a_fit(1.5)

    def drift(a):
        return np.sum((slopes_of_a_fit(a) - now) ** 2)

    for derivative in (
        ad.jacobian(slopes_of_a_fit),
        ad.hessian(drift),
        lambda a: ad.hvp(drift)(a, a),
    ):
        with pytest.raises(ad.DifferentiationError, match="side output"):
            derivative(1.5)


def test_what_lies_beside_a_withheld_value_has_its_derivatives():
    assert ad.hessian(lambda a: modes(a)[0] ** 2)(1.5) == pytest.approx(2.0)
    assert ad.jacobian(lambda a: modes(a)[0] * TIMES)(1.5) == pytest.approx(TIMES)


def test_explain_lists_a_solver_that_failed():
    text = ad.explain(lambda a: optimize.root(lambda x: x * x + a, [1.0]).x[0], 1.5)
    assert "Refused: root stopped short" in text
