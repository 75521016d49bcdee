"""Arithmetic operators, their ufuncs, and choosing between values."""

import math
import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.rules.shared.shortcuts import is_called_by_library
from adcompiler.table import (
    ATTRIBUTES,
    METHODS,
    elementwise,
    linear,
    restate,
    step,
    sum_of_squares,
)

elementwise((operator.add, operator.iadd, np.add), lambda g: g, lambda g: g)
elementwise((operator.sub, operator.isub, np.subtract), lambda g: g, lambda g: -g)
elementwise(
    (operator.mul, operator.imul, np.multiply, support.times),
    lambda g, b: g * b,
    lambda g, a: g * a,
)
elementwise(
    (operator.truediv, operator.itruediv, np.divide, support.over),
    lambda g, b: g / b,
    lambda g, b, y: -(g / b * y),
)
elementwise((operator.neg, np.negative), lambda g: -g)
elementwise((operator.pos, np.positive, float), lambda g: g)
elementwise((operator.mod, np.remainder), lambda g: g, lambda g, a, b: -g * (a // b))
elementwise(np.square, lambda g, x: g * 2 * x)
elementwise(np.reciprocal, lambda g, y: -g * y * y)


def base_partial(g: Any, a: Any, b: Any) -> Any:
    return g * b * a ** (b - 1)


def exponent_partial(g: Any, a: Any, y: Any) -> Any:
    return g * (y * np.log(a + 0j if np.iscomplexobj(y) else a))


elementwise((operator.pow, np.power, math.pow, support.power), base_partial, exponent_partial)


@restate(np.float_power)
def float_power(a: Any, b: Any, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    return np.power(a.astype(np.result_type(a, b, np.float64)), b)


@restate(pow)
def builtin_power(base: Any, exp: Any, mod: Any = None) -> Any:
    return base**exp if mod is None else NotImplemented


@restate(divmod, np.divmod)
def quotient_and_remainder(a: Any, b: Any, /) -> Any:
    return a // b, a % b


elementwise(
    (abs, operator.abs, np.absolute, np.fabs, math.fabs),
    lambda g, x: g * np.sign(x),
    kinks=lambda y, x: [(x, x == 0)],
    square=sum_of_squares,
)


@restate(abs, operator.abs, np.absolute)
def modulus(x: Any, /) -> Any:
    return np.hypot(np.real(x), np.imag(x)) if np.iscomplexobj(x) else NotImplemented


linear(np.real, {"val": lambda g, val: g}, holomorphic=False, shape="same")
linear(np.imag, {"val": lambda g, val: 1j * g}, holomorphic=False, shape="same")
linear(np.conjugate, {"x": lambda g, x, /: np.conjugate(g)}, holomorphic=False, shape="same")
ATTRIBUTES.update(real=np.real, imag=np.imag)


def conjugate_method(a: Any) -> Any:
    """Unlike the function, it gives a real array back as it is, and not a copy."""
    return np.conjugate(a) if np.iscomplexobj(a) else a


METHODS.update(conj=conjugate_method, conjugate=conjugate_method)


@restate(complex)
def from_parts(real: Any = 0.0, imag: Any = 0.0) -> Any:
    real = real if np.iscomplexobj(real) else float(real)
    return real + 1j * (imag if np.iscomplexobj(imag) else float(imag))


def share(wins: Any, tie: Any, y: Any) -> Any:
    """One for the winner and a half for each side of a tie, in the precision of `y`."""
    return np.where(tie, 0.5 if np.result_type(y).itemsize >= 8 else np.float32(0.5), wins)


def at_tie(y: Any, a: Any, b: Any) -> Any:
    return [(a - b, a == b)]


elementwise(
    np.maximum,
    lambda g, a, b, y: g * share(a > b, a == b, y),
    lambda g, a, b, y: g * share(a < b, a == b, y),
    kinks=at_tie,
)
elementwise(
    np.minimum,
    lambda g, a, b, y: g * share(a < b, a == b, y),
    lambda g, a, b, y: g * share(a > b, a == b, y),
    kinks=at_tie,
)
elementwise(
    (np.fmax, np.fmin),
    lambda g, a, b, y: g * share(a == y, a == b, y),
    lambda g, a, b, y: g * share(b == y, a == b, y),
    kinks=at_tie,
)
elementwise(np.where, step, lambda g, a: np.where(a, g, 0.0), lambda g, a: np.where(a, 0.0, g))


def bounded(a: Any, low: Any, high: Any) -> Any:
    """A clip that only guards against rounding, so that a value on a bound keeps all its slope."""
    a = a if low is None else np.where(a < low, low, a)
    return np.asarray(a if high is None else np.where(a > high, high, a))[()]


@restate(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    if isinstance(a, (float, np.floating, np.ndarray)) and np.result_type(a).kind == "f":
        if is_called_by_library():  # as on a probability of 0 or 1, which is no kink of SciPy's
            return bounded(a, low, high)
    a = np.positive(a) if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


METHODS.update(clip=np.clip)
