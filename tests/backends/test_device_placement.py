"""Code written for NumPy alone runs on the device, and sends its host data there once."""

import numpy as np
import pytest
import scipy.special
from device import counted, cp, fixtures, to_device
from device.fixtures import assert_same, stand_in_only
from reference import check
from samples import real

import adcompiler as ad

cupy, path = fixtures.cupy, fixtures.path
X, V, DATA = real(6), real(6, seed=1), real(6, seed=2)
TABLE, ORDER = real(4, 6, seed=3), np.array([3, 0, 0, 5, 1, 2])


def diffusion(x, data):
    u = np.zeros((2, 6))
    u[:, 0] = np.linspace(1.0, 2.0, 2)
    for _ in range(3):
        u[:, 1:] += 0.1 * x[1:] * (u[:, :-1] - u[:, 1:])
    return np.sum((u - TABLE[:2]) ** 2)


def recurrence(x, data):
    h = np.zeros(6)
    states = [h]
    for t in range(len(TABLE)):
        h = np.tanh(x * h[ORDER] + TABLE[t] * np.exp(-DATA))
        states.append(h)
    return np.sum(np.stack(states) ** 2)


def trajectory(x, data):
    out, total = np.empty((4, 6)), np.ones(6)
    out[0] = DATA
    for t in range(1, 4):
        out[t] = np.sin(out[t - 1] * x)
        total += out[t] * t
    return np.sum(out @ total)


def either(x, data):
    y = np.full(6, 0.5)
    if len(x) > 3:
        y = y * x
    z = np.sin(x) if len(ORDER) > 9 else DATA
    return np.sum(np.where(DATA > 0, y, z) * np.concatenate([np.ones(2), x[2:]]))


def standardised(values):
    weights = np.arange(1.0, 7.0)
    centred = values - np.dot(weights, values) / weights.sum()
    centred[0] = 0
    return np.asarray(centred) * [1, 2, 3, 4, 5, 6] * (values > DATA)


def prepares_its_data(x, data):
    features = standardised(data) + np.maximum(data, DATA) + DATA[np.argsort(data)]
    return scipy.special.logsumexp(x * features) + np.sum(data.dot(TABLE.T)) * x[0]


def rotation(x, data):
    turn = np.eye(3)
    turn[0, :2] = np.cos(x[0]), -np.sin(x[0])
    turn[1] = np.array([np.sin(x[0]), np.cos(x[0]), 0.0])
    return np.sum(np.linalg.matrix_power(turn, 2) @ TABLE[:3] @ x)


def initial_state(x, data):
    u = DATA.copy()
    for _ in range(3):
        u[1:] -= x[1:] * u[:-1] ** 2
    np.add.at(u, ORDER, x * x)
    return np.einsum("i,ji,j", u, TABLE, np.arange(4.0))


def noisy(x, data):
    rng = np.random.default_rng(0)
    return np.sum((x + rng.normal(size=6) * x[::-1]) ** 2 * (rng.random(6) > 0.3))


class Model:
    def __init__(self, data):
        self.data, self.grid = data, np.linspace(0.0, 1.0, 6)

    def basis(self):
        return np.outer(self.grid, self.data) + np.eye(6)


def through_an_object(x, data):
    return np.sum(np.tanh(Model(data).basis() @ x))


PROGRAMS = [
    diffusion, recurrence, trajectory, either, prepares_its_data, rotation, initial_state, noisy,
    through_an_object,
]  # fmt: skip


@pytest.mark.parametrize("f", PROGRAMS)
def test_it_runs_on_the_device_and_fetches_nothing(f, path):
    x, data = to_device((X, DATA[::-1]))
    with counted() as counts:
        found = ad.value_and_grad(f)(x, data)
    assert_same(found, (f(X, DATA[::-1]), ad.grad(f)(X, DATA[::-1])))
    assert isinstance(found[0], cp.ndarray)
    assert counts["transfers"] <= 1


@pytest.mark.slow
@pytest.mark.parametrize("f", PROGRAMS)
def test_forward_mode_and_second_order(f, path):
    check(lambda x: f(x, DATA), X, order=1)
    x, v, data = to_device((X, V, DATA))
    assert_same(ad.jvp(f, (x, data), (v, None)), ad.jvp(f, (X, DATA), (V, None)))
    assert_same(ad.hvp(f)(x, v, data), ad.hvp(f)(X, V, DATA))


@stand_in_only
def test_host_data_is_sent_once_however_often_it_is_used(path):
    def f(x, steps):
        for _ in range(steps):
            x = np.sin(x[ORDER] * DATA) + TABLE[1] + np.sum(TABLE @ x)
        return np.sum(x * DATA)

    x, sent = cp.array(X), []
    for steps in (1, 9):
        with counted() as counts:
            found = ad.grad(f)(x, steps)
        assert_same(found, ad.grad(f)(X, steps))
        sent.append(counts["uploads"])
    assert sent[0] == sent[1] <= 5


@stand_in_only
def test_arrays_that_it_makes_are_not_sent():
    def f(x):
        u = 2 * np.ones(6) + np.arange(6)
        u[1:] = x[1:]
        return np.sum((u * x * np.linspace(0, 1, 6) @ np.eye(6) + np.zeros_like(DATA)) ** 2)

    x = cp.array(X)
    with counted() as counts:
        found = ad.grad(f)(x)
    assert_same(found, ad.grad(f)(X))
    assert not counts["uploads"]


def test_data_that_changes_between_uses_is_sent_again(path):
    def f(x, table):
        total = 0.0
        for _ in range(3):
            total = total + np.sum(table * x**2)
            ad.nondifferentiable(np.ndarray.__imul__)(table, 2.0)
        return total

    assert_same(ad.grad(f)(cp.array(X), DATA.copy()), 14 * DATA * X)


def test_a_write_to_the_callers_array_reaches_it(path):
    def f(x, data, log):
        log[:2] = x[:2] ** 2
        log[2:4] += data[:2]
        np.multiply(data[:2], 3.0, out=log[4:])
        return np.sum(log * x)

    logs = np.ones(6), np.ones(6)
    assert_same(ad.grad(f)(*to_device((X, V)), logs[0]), ad.grad(f)(X, V, logs[1]))
    np.testing.assert_allclose(*logs)


def test_a_host_argument_beside_one_on_the_device(path):
    def f(host, x):
        return np.sum(np.sin(host) * x**2)

    d_host, d_x = ad.grad(f, (0, 1))(V, cp.array(X))
    assert type(d_host) is np.ndarray
    np.testing.assert_allclose(d_host, np.cos(V) * X**2)
    assert_same(d_x, 2 * np.sin(V) * X)


def test_what_never_meets_the_device_stays_on_the_host(path):
    def f(x):
        mean, history = np.zeros(2), np.zeros(1)
        mean[0] = 1.0
        draw = np.random.default_rng(0).multivariate_normal(mean, np.eye(2))
        history[0] = float(x[0])
        return draw[0] * np.sum(x), history

    gradient, history = ad.grad(f, has_aux=True)(cp.array(X))
    assert_same(gradient, ad.grad(f, has_aux=True)(X)[0])
    assert type(history) is np.ndarray


def test_an_exported_module_sends_the_globals_that_it_reads():
    exec(ad.source(recurrence, X, DATA, backend="cupy"), namespace := {})
    found = namespace["recurrence_value_and_grad"](*to_device((X, DATA)))
    assert_same(found, ad.value_and_grad(recurrence)(X, DATA))
