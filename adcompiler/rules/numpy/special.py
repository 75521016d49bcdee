"""The special functions of `math` and NumPy, whose derivatives have to do without SciPy."""

import math
from typing import Any

import numpy as np

from adcompiler.table import elementwise, portable, step

TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)

elementwise(math.erf, lambda g, x: TWO_OVER_ROOT_PI * g * np.exp(-x * x))
elementwise(math.erfc, lambda g, x: -TWO_OVER_ROOT_PI * g * np.exp(-x * x))


def digamma_derivative(x: Any, order: int) -> Any:
    """The digamma function of a number, or a derivative of it."""
    x, sign = float(x), (-1) ** order
    if x < 0:  # by reflection, in which each derivative of the cotangent is a polynomial in it
        poly = np.polynomial.Polynomial([0, math.pi])
        for _ in range(order):
            poly = poly.deriv() * np.polynomial.Polynomial([-math.pi, 0, -math.pi])
        cotangent = 1 / math.tan(math.pi * math.remainder(x, 1))
        return sign * digamma_derivative(1 - x, order) - float(poly(cotangent))
    total = 0.0
    while x < 15 + order:  # climb to where the asymptotic series is accurate
        total += math.factorial(order) * float(np.float64(x) ** (-order - 1))
        x += 1
    total += math.factorial(order - 1) * x**-order if order else -math.log(x)
    total += math.factorial(order) / 2 * x ** (-order - 1)
    bernoulli = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
    for k, number in enumerate(bernoulli, 1):
        ratio = math.factorial(2 * k + order - 1) / math.factorial(2 * k)
        total += number * ratio * x ** (-2 * k - order)
    return -total if order % 2 == 0 else total


elementwise(math.lgamma, lambda g, x: g * digamma_derivative(x, 0))
elementwise(math.gamma, lambda g, x, y: g * y * digamma_derivative(x, 0))
elementwise(digamma_derivative, lambda g, a, b: g * digamma_derivative(a, b + 1), step)


def bessel_i(x: Any, order: int) -> Any:
    """The modified Bessel function of a whole order: by its series, or else its asymptotic one.

    The numbers of terms are fixed, since a test for convergence would wait for a device.
    """
    x, n = np.multiply(x, 1.0), abs(order)
    near = abs(x) < 25
    half, large = np.where(near, x / 2, 0)[()], np.where(near, 25, abs(x))[()]
    square = half * half
    series = tail = np.ones_like(square)
    for k in range(42, 0, -1):
        series = 1 + series * square / (k * (k + n))
    for k in range(20, 0, -1):
        tail = 1 + tail * (((2 * k - 1) ** 2 - 4 * n * n) / (8 * k)) / large
    far = np.sign(x) ** n * np.exp(large) * tail / np.sqrt(2 * np.pi * large)
    return np.where(near, half**n / math.factorial(n) * series, far)[()]


elementwise(np.i0, lambda g, x: g * bessel_i(x, 1))
elementwise(bessel_i, lambda g, a, b: g * (bessel_i(a, b - 1) + bessel_i(a, b + 1)) / 2, step)


def sinc_derivative(x: Any, order: int) -> Any:
    """A derivative of `np.sinc`. Near 0 the closed form cancels, so a series takes over."""
    u = np.multiply(np.pi, x)
    near = np.abs(u) < 1 + order / 2
    small, large = np.where(near, u, 0), np.where(near, 1, u)
    series = sum(
        (-1) ** ((k + order) // 2) / (math.factorial(k) * (k + order + 1)) * small**k
        for k in range(order % 2, 20 + 2 * order, 2)
    )
    sine, cosine = np.sin(large), np.cos(large)
    closed = sine / large
    for k in range(1, order + 1):
        sine, cosine = cosine, -sine
        closed = (sine - k * closed) / large
    return np.pi**order * np.where(near, series, closed)[()]


elementwise(np.sinc, lambda g, x: g * sinc_derivative(x, 1))
elementwise(sinc_derivative, lambda g, a, b: g * sinc_derivative(a, b + 1), step)


def exprel_derivative(x: Any, order: int) -> Any:
    """`(exp(x) - 1) / x` or a derivative of it, with a series where the closed form cancels."""
    near = np.abs(x) < 1 + order / 2
    small, large = np.where(near, x, 0)[()], np.where(near, 1, x)[()]
    series: Any = 0.0
    for k in range(20 + 2 * order, -1, -1):
        series = series * small + 1 / (math.factorial(k) * (k + order + 1))
    closed = np.expm1(large) / large
    for k in range(1, order + 1):
        closed = (np.exp(large) - k * closed) / large
    return np.where(near, series, closed)[()]


elementwise(exprel_derivative, lambda g, a, b: g * exprel_derivative(a, b + 1), step)
portable(bessel_i, sinc_derivative, exprel_derivative)
