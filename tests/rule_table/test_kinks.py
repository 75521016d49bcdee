"""Derivatives that land exactly on a kink or a tie are right, or else they are warned of."""

import contextlib
import itertools
import math

import numpy as np
import pytest
import scipy.linalg
from reference import one_operation_regions
from scipy.spatial import distance

import adcompiler as ad

POINTS = np.array([[0.0, 0.0, 0.5], [1.0, 0.0, 0.5], [1.0, 1.0, 0.0], [0.3, -0.4, 1.0]])
MIXER = np.array([[0.0, 2.0, -0.5], [0.3, 0.0, 1.5], [2.0, 0.7, 0.0]])
pytestmark = pytest.mark.filterwarnings("error:.*derivative")


def named(**cases):
    return [pytest.param(*case, id=name) for name, case in cases.items()]


def across_levels(f):
    return lambda x: ad.vjp(f, x)[1](1.0)[0]


def by_tangents(f):
    return lambda x: np.array([ad.jvp(f, (x,), (v,))[1] for v in np.eye(len(x))])


NESTINGS = itertools.product((ad.grad, across_levels, by_tangents), ("reverse", "forward"))
QUICK = (ad.grad, "forward"), (by_tangents, "reverse")


@pytest.fixture(
    params=[pytest.param(x, marks=() if x in QUICK else pytest.mark.slow) for x in NESTINGS],
    ids=lambda nesting: f"{nesting[1]} over {nesting[0].__name__}",
)
def second_derivative(request):
    """Both modes over both modes, in one region and across levels."""
    inner, mode = request.param
    return lambda f: ad.jacobian(inner(f), mode=mode)


def builtin_of_list(x):
    return max([x[at] for at in range(len(x))])


@pytest.mark.parametrize(
    ("f", "shares"),
    named(
        maximum=(lambda x: np.maximum(x[0], x[1]), [1 / 2, 1 / 2, 0]),
        minimum=(lambda x: np.sum(np.minimum(x, 1)), [1 / 2] * 3),
        fmax=(lambda x: np.sum(np.fmax(x, np.array([1.0, np.nan, 2.0]))), [1 / 2, 1, 0]),
        fmin=(lambda x: np.fmin.reduce(x), [1 / 3] * 3),
        clip=(lambda x: np.sum(np.clip(x, np.array([1, 0, 0]), [2, 1, 2])), [1 / 2, 1 / 2, 1]),
        initial=(lambda x: np.max(x[:2], initial=x[2]), [1 / 3] * 3),
        running=(lambda x: np.maximum.accumulate(x)[2], [1 / 3] * 3),
        builtin=(lambda x: min(x[0], x[1], x[2]), [1 / 3] * 3),
        builtin_and_int=(lambda x: max(1, x[0]), [1 / 2, 0, 0]),
        builtin_of_list=(builtin_of_list, [1 / 3] * 3),
    ),
)
def test_ties_split_evenly(f, shares):
    np.testing.assert_allclose(ad.grad(f)(np.ones(3)), shares)
    np.testing.assert_allclose(ad.jacobian(f, mode="forward")(np.ones(3)), shares)


def test_stable_cross_entropy_has_its_slope_at_zero():
    def loss(z):
        return np.sum(np.maximum(z, 0) - z * np.array([1, 0]) + np.log1p(np.exp(-np.abs(z))))

    np.testing.assert_allclose(ad.grad(loss)(np.zeros(2)), [-0.5, 0.5])


def in_a_loop(w):
    total = 0.0
    for k in range(len(w)):
        r = np.linalg.norm(w * (k + 1))
        total += 0.5 * r * r
    return total


@pytest.mark.parametrize(
    ("f", "hessian"),
    named(
        norm=(lambda w: np.linalg.norm(w) ** 2, 2 * np.eye(2)),
        rows=(lambda w: np.sum(np.square(np.linalg.norm(np.diag(w), axis=1))), 2 * np.eye(2)),
        absolute=(lambda w: np.sum(np.abs(w) ** 2), 2 * np.eye(2)),
        modulus=(lambda w: abs(w[0] + 2j * w[1]) ** 2, np.diag([2, 8])),
        deviation=(lambda w: w.std() ** 2, [[0.5, -0.5], [-0.5, 0.5]]),
        hypot=(lambda w: math.hypot(w[0], w[1], w[1]) ** 2, np.diag([2, 4])),
        root=(lambda w: np.sqrt(np.sum(w * w)) ** 2, 2 * np.eye(2)),
        scaled=(lambda w: np.exp(-((np.linalg.norm(w) / 2) ** 2)), -0.5 * np.eye(2)),
        cdist=(lambda w: np.sum(distance.cdist(w[None], np.zeros((1, 2))) ** 2), 2 * np.eye(2)),
        loop=(in_a_loop, 5 * np.eye(2)),
    ),
)
def test_a_squared_length_has_its_curvature_at_zero(f, hessian, second_derivative):
    np.testing.assert_allclose(second_derivative(f)(np.zeros(2)), hessian, atol=1e-14)


def matern(r):
    return np.sum((1 + r) * np.exp(-r))


def summed_in_a_loop(w):
    total = 0.0
    for at in range(len(w)):
        total += w[at] * w[at]
    return matern(np.sqrt(total))


@pytest.mark.parametrize(
    "f",
    named(
        absolute=(lambda w: matern(np.abs(w)),),
        norm=(lambda w: matern(np.linalg.norm(w)),),
        root=(lambda w: matern(np.sqrt(3 * np.sum(w**2))),),
        einsum=(lambda w: matern(np.einsum("i,i", w, w) ** 0.5),),
        loop=(summed_in_a_loop,),
        cdist=(lambda w: matern(distance.cdist(w[None], np.zeros((1, 2)))),),
        hinge=(lambda w: np.sum(np.maximum(w, 0) ** 2),),
        builtin=(lambda w: (max(w[0], w[1]) - min(w[0], w[1])) ** 2,),
        ptp=(lambda w: np.ptp(w) ** 2,),
        eigenvalues=(lambda w: np.sum(np.linalg.eigvalsh(np.diag(w[:1], -1)) ** 2),),
    ),
)
def test_any_other_second_derivative_at_a_kink_names_its_line(f, second_derivative):
    with pytest.warns(RuntimeWarning, match=r"derivative.*test_kinks.py:\d+"):
        second_derivative(f)(np.zeros(2))


def raised(w):
    first = w[:1].copy()
    np.maximum.at(first, [0], w[1:])
    return (2 * first[0] - np.sum(w)) ** 2


@pytest.mark.parametrize(
    "f",
    named(
        running=(lambda w: (np.maximum.accumulate(w)[1] - np.minimum.accumulate(w)[1]) ** 2,),
        segments=(lambda w: (2 * np.maximum.reduceat(w, [0])[0] - np.sum(w)) ** 2,),
        at=(raised,),
        sort=(lambda w: (np.sort(w)[1] + np.sort(-w)[1]) ** 2,),
        partition=(lambda w: (np.partition(w, 1)[1] + np.partition(-w, 1)[1]) ** 2,),
        quantile=(lambda w: (np.quantile(w, 0.9) + np.quantile(-w, 0.9)) ** 2,),
        knot=(lambda w: np.prod(np.interp([w[0], -w[0]], [-1, 0, 1], [1, 0, 1])),),
        angle=(lambda w: np.arccos(np.cos(w[0])) ** 2,),
        rapidity=(lambda w: np.arccosh(1 + w @ w) ** 2,),
        chord=(lambda w: matern(np.sqrt(2 - 2 * np.cos(w[:, None] - np.array([0, 1])))),),
        cube_root=(lambda w: np.cbrt((w @ w) ** 3),),
        exponents=(lambda w: matern((w * w) ** np.array([0.5, 0.5])),),
        singular=(lambda w: np.linalg.svdvals(w[:, None])[0] ** 2,),
    ),
)
def test_the_kinks_of_other_functions_are_noticed(f):
    with pytest.warns(RuntimeWarning, match=r"derivative.*test_kinks.py:\d+"):
        ad.hessian(f)(np.zeros(2))
    with pytest.warns(RuntimeWarning, match=r"derivative.*test_kinks.py:\d+"):
        ad.grad(lambda w: ad.jvp(f, (w,), (np.array([1.0, 3.0]),))[1])(np.zeros(2))


def test_a_kink_is_noticed_in_a_region_of_one_operation():
    with one_operation_regions(), pytest.warns(RuntimeWarning, match=r"test_kinks.py:\d+"):
        ad.hessian(lambda w: matern(np.abs(w)))(np.zeros(2))


def expanded(x):
    squares = np.sum(x * x, axis=1)
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * x @ x.T, 0) * (1 - np.eye(4)))


def row_by_row(x):
    squares = np.zeros((4, 4))
    for at in range(len(x)):
        squares[at] = np.sum((x - x[at]) ** 2, axis=1)
    return np.sqrt(squares)


@pytest.mark.parametrize(
    "lengths",
    named(
        root=(lambda x: np.sqrt(np.sum((x[:, None] - x) ** 2, axis=-1)),),
        norm=(lambda x: np.linalg.norm(x[:, None] - x, axis=-1),),
        cdist=(lambda x: distance.cdist(x, x),),
        expanded=(expanded,),
        loop=(row_by_row,),
        median=(lambda x: np.median(distance.cdist(x, x)),),
    ),
)
def test_a_zero_diagonal_of_distances_is_no_kink(lengths, second_derivative):
    def energy(x):
        return matern(lengths(x.reshape(4, 3)))

    x, steps = POINTS.ravel(), 1e-5 * np.eye(12)
    slope = ad.grad(energy)
    want = [(slope(x + step) - slope(x - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(second_derivative(energy)(x), want, atol=1e-6)


def logarithm(a):
    w, v = np.linalg.eigh(a.T @ a)
    return np.sum(MIXER * ((v * np.log(w)) @ v.T))


def stretch(a):
    u, s, vh = np.linalg.svd(a)
    return np.sum(MIXER * ((u * (s - 1)) @ vh))


@pytest.mark.parametrize(
    "f",
    named(
        logarithm=(logarithm,),
        stretch=(stretch,),
        largest=(lambda a: np.linalg.eigvalsh(a)[-1],),
        scipy=(lambda a: scipy.linalg.eigh(a)[0][0],),
    ),
)
def test_a_derivative_through_a_tie_names_its_line(f):
    for first in (ad.grad(f), lambda a: ad.jvp(f, (a,), (MIXER,))):
        with pytest.warns(RuntimeWarning, match=r"derivative.*test_kinks.py:\d+"):
            first(np.eye(3))


def test_a_tie_outside_regions_names_its_line():
    def f(a):
        return np.linalg.eigh(a)[1][0, 0]

    with one_operation_regions():
        for _ in range(3):
            with pytest.warns(RuntimeWarning, match=r"derivative.*test_kinks.py:\d+ in f"):
                ad.grad(f)(np.eye(2))


def test_tied_values_with_one_vector_are_warned_of_even_if_they_count_alike():
    with pytest.warns(RuntimeWarning, match="tied eigenvalues"):
        ad.grad(lambda a: np.poly(a)[2])(np.array([[1.0, 1.0], [0.0, 1.0]]))


def test_a_tie_that_does_not_matter_is_not_warned_of():
    def f(a):
        w, v = np.linalg.eigh(a)
        return np.sum(w**2) + v[:, ::-1][0, 0] * v[2, 2]

    want = np.diag([2.0, 2.0, 6.0])
    want[2, 0] = 1 / (3 - 1)
    np.testing.assert_allclose(ad.grad(f)(np.diag([1.0, 1.0, 3.0])), want)


@pytest.mark.slow
@pytest.mark.parametrize(("w", "warns"), [(0.5, False), (0.0, True)])
def test_a_kernel_notices_a_kink(w, warns):
    def f(x):
        total = 0.0
        for at in range(len(x)):
            total += abs(x[at]) ** 3
        return total

    with pytest.warns(RuntimeWarning, match="kink") if warns else contextlib.nullcontext():
        found = ad.hvp(f, jit=True)(np.array([w, 1.0]), np.ones(2))
    np.testing.assert_allclose(found, [6 * w, 6])
