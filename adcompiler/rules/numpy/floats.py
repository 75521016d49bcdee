"""Functions that take floating-point numbers apart, or choose by their signs and NaNs."""

import cmath
import math
from typing import Any

import numpy as np

from adcompiler.rules.shared.shortcuts import narrowed_to_real
from adcompiler.table import constant, elementwise, general, restate, step

elementwise(
    (np.copysign, math.copysign),
    lambda g, a, y: g * (np.sign(a) * np.sign(y)),
    step,
    kinks=lambda y, a, b: [(a, a == 0)],
)
elementwise(np.heaviside, step, lambda g, a: g * (a == 0))
elementwise((np.nextafter, math.nextafter), lambda g: g, step)
elementwise(
    (np.fmod, math.fmod, math.remainder), lambda g: g, lambda g, a, b, y: g * np.rint((y - a) / b)
)


if hasattr(math, "fma"):  # new in Python 3.13
    elementwise(math.fma, lambda g, b: g * b, lambda g, a: g * a, lambda g: g)


def shifted(x: Any, bits: Any) -> Any:
    """`np.ldexp`, for a derivative that may be an int."""
    return np.ldexp(1.0 * x, bits)


elementwise((np.ldexp, math.ldexp), lambda g, b: shifted(g, b), step)
general(
    (np.frexp, math.frexp),
    {"x": (lambda g, y, x, /: shifted(g[0], -y[1]), lambda t, y, x, /: (shifted(t, -y[1]), None))},
)
general(
    (np.modf, math.modf), {"x": (lambda g, y, x, /: g[0], lambda t, y, x, /: (t, np.zeros_like(t)))}
)


@restate(np.sign)
def direction(x: Any, /) -> Any:
    """The sign of a real number is a step, but that of a complex one turns with it."""
    if not np.iscomplexobj(x):
        return NotImplemented
    x = np.asarray(x)
    return x / np.where(x == 0, np.inf, np.abs(x))


@restate(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    x = np.asarray(x)
    if np.iscomplexobj(x):
        clean = replaced(x.real, nan, posinf, neginf) + 1j * replaced(x.imag, nan, posinf, neginf)
    else:
        clean = replaced(x, nan, posinf, neginf) if x.dtype.kind == "f" else x.copy()
    if not copy:
        x[...] = clean
        clean = x
    return clean[()] if x.ndim == 0 else clean


def replaced(x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    largest = np.finfo(x.dtype).max
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    clean = np.where(np.isnan(x), nan, np.where(x == np.inf, high, np.where(x == -np.inf, low, x)))
    return np.asarray(clean, x.dtype)


@restate(np.real_if_close)
def real_if_close(a: Any, tol: float = 100) -> Any:
    a = np.asarray(a)
    if not np.iscomplexobj(a):
        return a
    is_close = np.all(np.abs(a.imag) < (tol * np.finfo(a.dtype).eps if tol > 1 else tol))
    return narrowed_to_real(a) if is_close else a


constant(
    math.isinf, math.isclose, math.ulp, cmath.isfinite, cmath.isinf, cmath.isnan, cmath.isclose
)
constant(math.comb, math.perm, math.factorial, math.gcd, math.lcm, math.isqrt)
