"""Generated source reads as if written by hand, and its jumps lead where the author's did."""

import re

import numpy as np
import pytest
from reference import check

import adcompiler as ad

X = np.array([0.3, 1.2, 0.8, 0.5])
A = np.arange(16.0).reshape(4, 4) / 9 + np.eye(4)


def newton(a):
    x = a
    while abs(x * x - a) > 1e-12:
        x = 0.5 * (x + a / x)
    return x


def until_large(x):
    s = 0.0
    for i in range(len(x)):
        if x[i] > 1:
            break
        s += np.sin(x[i]) * s + x[i]
    return s


def first_large(x):
    for i in range(len(x)):
        if x[i] > 1:
            return x[i] ** 2
    return np.sum(x)


def until_settled(a):
    x = 1.0
    while True:
        step = (x * x - a) / (2 * x)
        x -= step
        if abs(step) < 1e-12:
            break
    return x


def shrink(a):
    n = 0
    while n < 50 and a > 0.01:
        a = a * np.cos(a) / 2
        if a < 0.1:
            break
        n += 1
    return a


def search(A):
    for i in range(len(A)):
        for j in range(len(A)):
            if A[i, j] > 1.5:
                return A[i, j] * A[0, 0]
    return 0.0


def with_else(x):
    for v in x:
        if v > 1:
            y = v * v
            break
    else:
        y = x[0]
    return np.sin(y)


def halve(a):
    n = 0
    while a > 1:
        a /= 2
        n += 1
        if n % 2:
            continue
        a = a + np.sin(a) / 10
    return a * n


def huber(r):
    if abs(r) < 1:
        return 0.5 * r * r
    elif r > 0:
        return r - 0.5
    return -r - 0.5


def radial(x, y):
    return x * x + y * y + np.sqrt(x * x + y * y)


def lorenz(x):
    a, b, c = x[0], x[1], x[2]
    for _ in range(100):
        a, b, c = (
            a + 0.01 * 10 * (b - a),
            b + 0.01 * (a * (28 - c) - b) * np.sin(a * b),
            c + 0.01 * (a * b - c),
        )
    return a + b + c


def dominant(A):
    v = np.ones(len(A))
    for _ in range(30):
        w = A @ v
        new = w / np.linalg.norm(w)
        if np.max(np.abs(new - v)) < 1e-9:
            break
        v = new
    return v @ A @ v


def with_error(a):
    x, error = 1.0, 1.0
    while error > 1e-12:
        new = np.cos(a * x)
        error = abs(new - x)
        x = new
    return x


def skipping(x):
    s = 1.0
    for v in x:
        if v > 0.4:
            s = s * v
            if s > 1:
                continue
            if s < 0.6:
                break
        s = s + np.sin(v * s)
    return s


def counted_flags(x):
    large = x[0] > 1
    for v in x:
        large = v > 1
        if large:
            break
    return x.sum() * (1 + (large + large))


def swapped(a):
    low, high = 0.5, a
    while low < 20:
        low, high = high, low + high
    return low


def bisect(c):
    lo, hi = 0.0, c
    while hi - lo > 0.01:
        mid = (lo + hi) / 2
        if mid**3 > c:
            hi = mid
        else:
            lo = mid
    return lo


def pairs(x):
    e = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            if i == j:
                continue
            r = abs(x[i] - x[j])
            if r > 0.8 or r < 0.01:
                continue
            e += 1 / r**2
    return e


def backtrack(x):
    step = 1.0
    g = 2 * x
    while np.sum((x - step * g) ** 2) >= np.sum(x**2):
        step *= 0.4
        if step < 1e-3:
            return 0.0
    return np.sum(x - step * g)


def eliminate(A):
    U = A.copy()
    for k in range(len(U) - 1):
        U[k + 1 :] -= np.outer(U[k + 1 :, k] / U[k, k], U[k])
    return np.prod(np.diag(U))


def interpolate(at):
    if at <= X[0]:
        return X[0]
    for i, v in enumerate(X[1:]):
        if at < v:
            return (at - X[i]) / (v - X[i])
    raise ValueError("out of range")


# Each has arguments for its several paths, and lines that must be in the source of both modes.
CASES = {
    newton: ([2.0], ["while abs(x * x - a) > 1e-12:"]),
    until_large: ([X, X / 2, X + 1], ["break"]),
    first_large: ([X, X / 2], []),
    until_settled: ([2.0], ["while True:", "if abs(step) < 1e-12:", "break"]),
    shrink: ([1.0, 0.005], ["while n < 50 and a > 0.01:", "break"]),
    search: ([A, A / 9], []),
    with_else: ([X, X / 2], ["break"]),
    halve: ([9.0, 0.5], ["while a > 1:"]),
    huber: ([0.5, 2.0, -2.0], []),
    lorenz: ([X / 9], []),
    dominant: ([A], ["break"]),
    with_error: ([0.7], ["while error > 1e-12:"]),
    skipping: ([X, X / 1.4, X[::-1]], ["continue", "break"]),
    counted_flags: ([X, X / 2], ["break"]),
    bisect: ([2.0], []),
    pairs: ([X * 1.1], []),
    backtrack: ([X], []),
    eliminate: ([A], []),
    interpolate: ([0.5, 0.1], []),
    swapped: ([1.1], ["while low < 20:"]),
}
FAULTS = r"\b(going|returned|unbroken|(d_)?t\d*|ENTRY_\d)\b|\b(\w+) \+ \3$|return \([^()]*, .*\)$"


def code_of(f, *args, stage):
    """The lines of the passes, without comments."""
    parts = ad.source(f, *args, stage=stage).split("\n\n\n")
    passes = (part for part in parts if re.match(r"def \w+_(forward|backward|tangent)\(", part))
    lines = (line.strip() for part in passes for line in part.splitlines())
    return [line for line in lines if not line.startswith("#")]


@pytest.mark.parametrize("stage", ["gradient", "tangent"])
@pytest.mark.parametrize("f", CASES)
def test_no_flags_and_no_numbered_names(f, stage):
    points, expected = CASES[f]
    lines = code_of(f, points[0], stage=stage)
    assert lines
    assert stage == "gradient" or "if running:" not in lines  # a backward pass has to be told
    assert set(expected) <= set(lines)
    assert not [line for line in lines if re.search(FAULTS, line)]


@pytest.mark.parametrize("f", CASES)
def test_every_path_has_the_right_derivative(f):
    for point in CASES[f][0]:
        check(f, point, order=1)


def test_a_square_has_one_term():
    assert not [x for x in code_of(radial, 1.0, 2.0, stage="tangent") if re.search(FAULTS, x)]


def test_temporaries_are_named_after_what_they_are():
    def f(x, k):
        return np.sum(x * np.sin(k * x))

    assert {"k_x = k * x", "sin_k_x = np.sin(k_x)"} <= set(code_of(f, X, 2.0, stage="gradient"))


@pytest.mark.parametrize(
    ("f", "needless"),
    [
        (bisect, "d_c = 0.0"),
        (backtrack, "pass"),
        (interpolate, "result = None"),
        (pairs, "if r > 0.8:"),
        (eliminate, "U_2 = U"),
    ],
)
def test_no_needless_lines(f, needless):
    for stage in ("gradient", "tangent"):
        assert needless not in code_of(f, CASES[f][0][0], stage=stage)


def test_a_branch_adds_no_zeros():
    assert not [x for x in code_of(first_large, X, stage="gradient") if x == "d_x_i = 0.0"]


def test_large_temporaries_do_not_pile_up():
    def f(x):
        y = np.sin(np.tan(np.exp(np.cos(np.tanh(x)))))
        return y.sum()

    assert any(line.startswith("del ") for line in code_of(f, np.ones(20_000), stage="tangent"))
    value, slope = ad.jvp(f, (np.ones(20_000),), (np.ones(20_000),))
    assert np.isclose(slope, (f(np.full(20_000, 1 + 1e-7)) - value) / 1e-7, rtol=1e-4)


def test_a_name_is_not_deleted_twice():
    def f(x, n):
        y = np.sin(np.tanh(x))
        for _ in range(n):
            x = np.sin(np.exp(np.cos(np.tanh(x)))) * y
        return np.sum(np.sin(np.exp(np.cos(x))))

    x = np.ones(20_000)
    assert ad.source(f, x, 2, stage="tangent").count("del tanh_x") == 1
    value, slope = ad.jvp(f, (x, 2), (x, None))
    assert np.isclose(slope, (f(x + 1e-7, 2) - value) / 1e-7, rtol=1e-4)
