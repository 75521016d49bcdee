"""Exponentials, logarithms, roots, and trigonometric and hyperbolic functions."""

import cmath
import math
from typing import Any

import numpy as np

from adcompiler.support import spread
from adcompiler.table import elementwise, restate, sum_of_squares

LN2, LN10, DEGREE = math.log(2), math.log(10), math.pi / 180

elementwise((np.exp, math.exp, cmath.exp), lambda g, y: g * y)
elementwise((np.exp2, math.exp2), lambda g, y: LN2 * g * y)
elementwise((np.expm1, math.expm1), lambda g, x: g * np.exp(x))
elementwise((np.log, math.log, cmath.log), lambda g, x: g / x)
elementwise((np.log2, math.log2), lambda g, x: g / LN2 / x)
elementwise((np.log10, math.log10, cmath.log10), lambda g, x: g / LN10 / x)
elementwise((np.log1p, math.log1p), lambda g, x: g / (1 + x))
elementwise((np.sqrt, math.sqrt, cmath.sqrt), lambda g, y: 0.5 * g / y)
elementwise((np.cbrt, math.cbrt), lambda g, y: g / (3 * y * y), radicand=lambda x: x)

# The shorter `exp(a - y)` would inherit the rounding of `y`, which grows with the arguments.
elementwise(
    np.logaddexp,
    lambda g, a, b: g / (1 + np.exp(b - a)),
    lambda g, a, b: g / (1 + np.exp(a - b)),
)
elementwise(
    np.logaddexp2,
    lambda g, a, b: g / (1 + np.exp2(b - a)),
    lambda g, a, b: g / (1 + np.exp2(a - b)),
)


@restate(math.log)
def logarithm(x: Any, base: Any = None, /) -> Any:
    return NotImplemented if base is None else math.log(x) / math.log(base)


@restate(cmath.log)
def complex_logarithm(x: Any, base: Any = None, /) -> Any:
    return NotImplemented if base is None else cmath.log(x) / cmath.log(base)


elementwise((np.sin, math.sin, cmath.sin), lambda g, x: g * np.cos(x))
elementwise((np.cos, math.cos, cmath.cos), lambda g, x: -g * np.sin(x))
elementwise((np.tan, math.tan, cmath.tan), lambda g, y: g * (1 + y * y))
elementwise((np.arctan, math.atan, cmath.atan), lambda g, x: g / (1 + x * x))
elementwise((np.deg2rad, np.radians, math.radians), lambda g: DEGREE * g)
elementwise((np.rad2deg, np.degrees, math.degrees), lambda g: g / DEGREE)

elementwise((np.sinh, math.sinh, cmath.sinh), lambda g, x: g * np.cosh(x))
elementwise((np.cosh, math.cosh, cmath.cosh), lambda g, x: g * np.sinh(x))
elementwise((np.arctanh, math.atanh, cmath.atanh), lambda g, x: g / ((1 - x) * (1 + x)))


def tanh_partial(g: Any, x: Any, y: Any) -> Any:
    # `1 - y * y` has no digits left at 19, but the square of a large complex `cosh` is NaN.
    return g * (1 - y * y) if np.iscomplexobj(y) else g / np.cosh(x) ** 2


elementwise((np.tanh, math.tanh, cmath.tanh), tanh_partial)


# For a complex result these go through `y`, which knows the side of the branch cut.
def arcsin_partial(g: Any, x: Any, y: Any) -> Any:
    return g / (np.cos(y) if np.iscomplexobj(y) else np.sqrt((1 - x) * (1 + x)))


def arccos_partial(g: Any, x: Any, y: Any) -> Any:
    return -g / (np.sin(y) if np.iscomplexobj(y) else np.sqrt((1 - x) * (1 + x)))


def arcsinh_partial(g: Any, x: Any, y: Any) -> Any:
    return g / (np.cosh(y) if np.iscomplexobj(y) else np.hypot(x, 1.0))


def arccosh_partial(g: Any, x: Any, y: Any) -> Any:
    return g / (np.sinh(y) if np.iscomplexobj(y) else np.sqrt(x - 1) * np.sqrt(x + 1))


def from_one(x: Any) -> Any:
    return 1 - x * x


elementwise((np.arcsin, math.asin, cmath.asin), arcsin_partial, radicand=from_one)
elementwise((np.arccos, math.acos, cmath.acos), arccos_partial, radicand=from_one)
elementwise((np.arcsinh, math.asinh, cmath.asinh), arcsinh_partial)
elementwise((np.arccosh, cmath.acosh), arccosh_partial, radicand=from_one)
elementwise(math.acosh, arccosh_partial, typed_as=math.asinh, radicand=from_one)

elementwise(
    (np.hypot, math.hypot),
    lambda g, a, y: g * (a / y),
    lambda g, b, y: g * (b / y),
    kinks=lambda y, a, b: [(spread(a, np.shape(y)), y == 0), (spread(b, np.shape(y)), y == 0)],
    square=sum_of_squares,
)
# Dividing twice, since the square of the radius can overflow or vanish.
elementwise(
    (np.arctan2, math.atan2),
    lambda g, a, b: g * (b / np.hypot(a, b) / np.hypot(a, b)),
    lambda g, a, b: -g * (a / np.hypot(a, b) / np.hypot(a, b)),
)


@restate(math.hypot)
def length(*coordinates: Any) -> Any:
    if len(coordinates) == 2:
        return NotImplemented
    total = 0.0
    for coordinate in coordinates:
        total = math.hypot(total, coordinate)
    return total


@restate(math.dist)
def distance(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    total = 0.0
    for at in range(len(p)):
        total = math.hypot(total, float(p[at]) - float(q[at]))
    return total


@restate(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(np.imag(z), np.real(z))
    return radians * (180 / math.pi) if deg else radians


@restate(cmath.phase)
def phase(z: Any, /) -> Any:
    return math.atan2(z.imag, z.real)


@restate(cmath.polar)
def polar(z: Any, /) -> Any:
    return math.hypot(z.real, z.imag), cmath.phase(z)


@restate(cmath.rect)
def rectangular(r: Any, phi: Any, /) -> Any:
    return complex(float(r) * math.cos(phi), float(r) * math.sin(phi))
