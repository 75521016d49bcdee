"""A function on Python's floats gives what it gave on tiny arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import adcompiler as ad
from adcompiler.optimise.dissolving import dissolved
from adcompiler.rules.solvers.models import Model

MATRIX, TABLE = np.array([[1.0, 2.0, 0.0], [0.5, -1.0, 3.0], [2.0, 0.0, 1.0]]), np.arange(5.0)


def unpacked(t, y):
    a, b, c = y
    return np.array([a * b - t, np.exp(-b) / (1 + c * c), abs(a) ** 1.5 + c**2])


def written(t, y):
    out = np.zeros_like(y)
    for i in range(1, len(y)):
        out[i] += y[i - 1] * out[i - 1] + t
    out[:2] -= np.sin(y[::2])
    return out


def linear(t, y):
    return MATRIX @ y + np.roll(y, 1) * np.sum(y) + np.concatenate(([1.5], np.diff(y))) * y.mean()


def branching(t, y):
    z = 2.0 * y if y[0] > t else y[::-1] + 1
    return z * (0 if t > 0.5 else y[1]) + np.cumsum(y) * y * y - y


def masked(t, y):
    z = (np.where(y > 0, y, 0.1 * y) + y * y * y) * np.interp(t, TABLE, TABLE**2) + y[1] * y
    return np.outer(z, y)[1] + z * y - 2 * z * z * t + 0.5 * y * z


def singular(t, y):
    return np.array([1 / y[0], y[1] ** 0.5, np.log(y[2])]) * y + y


def slopes(t, y):
    return ad.vmap(lambda row: ad.jvp(written, (t, y), (None, row))[1])(MATRIX).reshape(-1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("f", [unpacked, written, linear, branching, masked, singular, slopes])
def test_same_results(f):
    model, examples = Model(f, f), (0.25, np.ones(3))
    region, inputs = model.region(*examples)
    assert dissolved(region.body, inputs, unboxes=True)
    compiled, rng = model.compiled(*examples), np.random.default_rng(0)
    for y in (*rng.normal(size=(20, 3)), np.array([0.0, 1.0, 0.0]), np.full(3, -1e3)):
        t = rng.uniform()
        assert_allclose(compiled(t, y), f(t, y), rtol=1e-12, atol=1e-14)


def test_long_arrays_stay():
    region, inputs = Model(written, "long").region(0.25, np.ones(3))
    assert not dissolved(region.body, [np.ones(300) if np.ndim(x) else x for x in inputs], True)
