"""Subclasses of ndarray, arrays of objects, and objects that turn into arrays."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check, scored

import adcompiler as ad

X = np.array([0.6, 1.2, 0.9, 1.4])
GAPS = np.ma.array([1.0, 2.0, 3.0, 4.0], mask=[0, 1, 0, 0])

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


class Tagged(np.ndarray):
    def __new__(cls, values, scale=1.0):
        made = np.asarray(values).view(cls)
        made.scale = scale
        return made

    def __array_finalize__(self, source):
        self.scale = getattr(source, "scale", 1.0)

    def length(self):
        return self.scale * np.sqrt(np.sum(self**2))


class Quaternion(np.ndarray):
    def __new__(cls, values):
        values = np.array(values, float)
        values /= np.linalg.norm(values)
        return super().__new__(cls, values.shape, float, values)


class Doubling(np.ndarray):
    """It changes what every ufunc computes."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return 2 * getattr(ufunc, method)(*map(np.asarray, inputs), **options)


class Wrapper(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values, dtype)

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return Wrapper(getattr(ufunc, method)(*map(np.asarray, inputs), **options))


class Length:
    def __init__(self, feet):
        self.feet = feet

    def __float__(self):
        return float(0.3048 * self.feet)


def masked_writes(x):
    a = np.ma.masked_less(x * x, 0.5)
    a[1] = x[2]
    a[2] = np.ma.masked
    a *= x[3]
    return a.filled(x[0])


def container(x):
    cells = np.empty((2, 2), object)
    for at, index in enumerate(np.ndindex(2, 2)):
        cells[index] = x[: at + 1] * x[at]
    return np.concatenate(list(cells.T.flat))


def matrix_writes(x):
    m = np.matrix(np.eye(2))
    m[0, 1] = x[0]
    m[:, 0] = np.matrix(x[2:]).T
    m *= m
    return m


CASES = {
    "attributes": lambda x: (Tagged(x, x[0]) * x + 1)[1:].length(),
    "functions": lambda x: np.linalg.norm(Tagged(x)) * np.concatenate([Tagged(x), x]) ** 2,
    "methods": lambda x: Tagged(x, x[1]).reshape(2, 2).T.copy().cumsum(0).length(),
    "own constructor": lambda x: np.asarray(Quaternion(x)) * Quaternion(x[::-1])[0],
    "own ufuncs": lambda x: (
        np.sin(x.view(Doubling)) * x.view(Doubling).sum() + x.view(Doubling) * x
    ),
    "matrix": lambda x: (np.matrix(x.reshape(2, 2)) ** 2 * np.asmatrix(x[:2]).T).A1,
    "matrix inverse": lambda x: np.asmatrix(np.diag(x) + x).I.H.sum(0),
    "matrix writes": matrix_writes,
    "block matrix": lambda x: np.bmat([[np.matrix(x), np.matrix(x * x)]]).mean(1),
    "masked data": lambda x: ((x[0] * GAPS - x) ** 2).sum(),
    "masked reductions": lambda x: (x * GAPS).mean() * (x * GAPS).std() * np.max(x * GAPS),
    "masked functions": lambda x: np.ma.log(x - 0.8).filled(0) + np.sqrt(x * GAPS).filled(1),
    "masked average": lambda x: np.ma.average(x * GAPS, weights=x) + np.ma.dot(x, x * GAPS),
    "masked division": lambda x: (x / (GAPS - 1)).compressed(),
    "masked invalid": lambda x: np.ma.masked_invalid(x * [1, np.nan, 2, 3]).cumsum().filled(0),
    "masked where": lambda x: np.ma.where(x > 1, x * GAPS, x**2).filled(0) * np.ma.median(x * GAPS),
    "masked writes": masked_writes,
    "container": container,
    "objects": lambda x: (np.array([x[0], 2, x[1] * x[2]], object) ** 2).sum() * x,
    "objects to floats": lambda x: np.array([[x[0], "a"], [x[1], "b"]], object)[:, 0].astype(float),
    "wrapper": lambda x: (
        np.asarray(np.exp(Wrapper(x)) * x - Wrapper(x * x)) + np.dot(Wrapper(x), x)
    ),
    "float": lambda x: np.array([Length(x[0]), Length(x[1])], float) * float(Length(x[2])),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_against_differences(name, order):
    check(scored(CASES[name]), X, order=order)


def test_an_argument_keeps_its_class():
    square = np.matrix([[1.0, 2.0], [3.0, 4.0]])
    gradient = ad.grad(lambda m: (m * m).trace()[0, 0])(square)
    assert_allclose(gradient, 2 * square.T)
    assert_allclose(ad.grad(lambda a: (a * a).sum())(GAPS).data, [2, 0, 6, 8])
    assert_allclose(ad.grad(Tagged.length)(Tagged([3.0, 4.0], 2.0)), [1.2, 1.6])


@pytest.mark.parametrize(
    "model",
    [
        lambda x: np.rec.fromarrays([x, x * x], names="a,b").b,
        lambda x: np.frompyfunc(lambda v: v * v, 1, 1)(x),
        lambda x: np.linalg.norm(np.array(list(x), object)),
        lambda x: np.array(list(x), object).cumsum(),
        lambda x: np.sort(np.array(list(x), object)),
        lambda x: np.fft.rfft(x * GAPS).real,
        lambda x: np.ma.polyfit(x, x * GAPS, 1),
        lambda x: np.ma.corrcoef(x, x * GAPS),
        lambda x: np.ma.array(x, mask=GAPS.mask, fill_value=x[0]).filled(),
        lambda x: np.array(x.tolist(), object) @ x,
    ],
)
def test_right_or_refused(model):
    with contextlib.suppress(ad.DifferentiationError):
        check(scored(model), X, order=1)
