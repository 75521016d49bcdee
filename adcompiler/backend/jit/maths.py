"""Elementary functions without branches or calls, so that loops over them can be vectorised.

Each reduces its argument, and sums a Taylor series. They are within 3 ulp, and give what NumPy
gives for infinities, NaN and subnormals. Exported modules carry a copy of those that they use.
"""

import math
from typing import Any

import numpy as np

from adcompiler.backend.jit.words import bits, fma, from_bits, polynomial, where

ROUNDER = 1.5 * 2.0**52  # adding it rounds to an int, and leaves that in the lowest bits
# Constants in parts, of which all but the last end in zeros, so that their multiples are exact.
LN2 = 0.6931471803691238, 1.9082149292705877e-10
HALF_PI = 1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32
WIDEST_ANGLE = 1e6  # up to which that holds
ROOT_OF_HALF = math.sqrt(0.5)
EXP_TAIL = tuple(1 / math.factorial(n) for n in range(2, 14))
SHORT_EXP_TAIL = EXP_TAIL[:6]
LOG_TAIL = tuple(2 / n for n in range(3, 23, 2))
SIN_TAIL = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(3, 19, 2))
COS_TAIL = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(2, 18, 2))
ATAN_TAIL = tuple((-1) ** (n // 2) / n for n in range(3, 43, 2))


def split_exp(x: Any) -> tuple[Any, int]:
    """`q` and `n` for which `exp(x) = (1 + q) * 2**n`."""
    x = where(x > 711.0, 711.0, x)
    rounded = fma(x, 1.4426950408889634, ROUNDER)
    n = rounded - ROUNDER
    r = fma(n, -LN2[1], fma(n, -LN2[0], x))
    return fma(r * r, polynomial(r, EXP_TAIL), r), bits(rounded) & 4095


def two_to(n: int) -> Any:
    return from_bits((n + 1023) << 52, 0.0)


def scaled(x: Any, n: int) -> Any:
    """`x * 2**n`, in two steps, since the power alone may be out of range. `n` is modulo 4096."""
    half = (((n + 2048) & 4095) >> 1) - 1024
    return x * two_to(half) * two_to(n - half)


def exp(x: Any) -> Any:
    vanishes = x < -746.0
    q, n = split_exp(where(vanishes, 0.0, x))
    return where(vanishes, 0.0, scaled(1.0 + q, n))


def exp_single(x: Any) -> Any:
    """In single precision throughout, which has twice as many lanes and needs half the terms."""
    vanishes = x < np.float32(-104.0)
    y = where(vanishes, np.float32(0.0), where(x > np.float32(89.0), np.float32(89.0), x))
    rounded = fma(y, np.float32(1.442695), np.float32(12583166.0))  # 1.5 * 2**23, and two biases
    n = rounded - np.float32(12583166.0)
    r = fma(n, np.float32(2.1219444e-4), fma(n, np.float32(-0.693359375), y))
    near_one = np.float32(1.0) + fma(r * r, polynomial(r, SHORT_EXP_TAIL), r)
    half = (bits(rounded) & 511) >> 1
    result = near_one * from_bits(half << 23, x) * from_bits((bits(rounded) - half) << 23, x)
    return where(vanishes, np.float32(0.0), result)


def expm1(x: Any) -> Any:
    q, n = split_exp(where(x < -40.0, -40.0, where(x > 710.0, 710.0, x)))
    half = two_to(n - 1)
    return where(abs(x) < 1e-17, x, 2.0 * fma(half, q, half - 0.5))


def tanh(x: Any) -> Any:
    t = expm1(-2.0 * abs(x))
    return math.copysign(t / (t + 2.0), x)


def cosh(x: Any) -> Any:
    q, n = split_exp(abs(x))
    half = scaled(1.0 + q, n - 1)
    return half + 0.25 / half


def sinh(x: Any) -> Any:
    q, n = split_exp(abs(x))
    t = fma(two_to(n), q, two_to(n) - 1.0)
    size = where(abs(x) > 20.0, scaled(1.0 + q, n - 1), 0.5 * (t + t / (t + 1.0)))
    return math.copysign(where(abs(x) < 1e-17, x, size), x)


def log(x: Any) -> Any:
    is_subnormal = x < 2.2250738585072014e-308
    # The offset carries a mantissa over the square root of two into the exponent.
    moved = bits(abs(where(is_subnormal, x * 2.0**54, x))) - bits(ROOT_OF_HALF) + bits(1.0)
    f = from_bits((moved & 0xFFFFFFFFFFFFF) + bits(ROOT_OF_HALF), 0.0) - 1.0
    n = from_bits(bits(ROUNDER) | ((moved >> 52) & 4095), 0.0) - ROUNDER
    n -= where(is_subnormal, 1077.0, 1023.0)
    s = f / (2.0 + f)
    result = fma(n, LN2[0], fma(n, LN2[1], fma(s, fma(s * s, polynomial(s * s, LOG_TAIL), -f), f)))
    return where(x > 0.0, where(x < np.inf, result, x), where(x == 0.0, -np.inf, np.nan))


def log1p(x: Any) -> Any:
    u = 1.0 + x
    lost = where((u > 0.0) & (u < np.inf), (x - (u - 1.0)) / u, 0.0)
    return where(x == 0.0, x, log(u) + lost)


def logaddexp(a: Any, b: Any) -> Any:
    return where(a > b, a, b) + log1p(exp(where(a == b, 0.0, -abs(a - b))))


def is_wide(angle: Any) -> Any:
    return abs(angle) > WIDEST_ANGLE


def turned_sin(x: Any, quarters: int) -> Any:
    rounded = fma(x, 0.6366197723675814, ROUNDER)
    n = ROUNDER - rounded
    r = fma(n, HALF_PI[3], fma(n, HALF_PI[2], fma(n, HALF_PI[1], fma(n, HALF_PI[0], x))))
    quarters += bits(rounded) & 3
    square = r * r
    odd = fma(r * square, polynomial(square, SIN_TAIL), r)
    size = where(quarters & 1, fma(square, polynomial(square, COS_TAIL), 1.0), odd)
    return where(quarters & 2, -size, size)


def sin(x: Any) -> Any:
    return where(x == 0.0, x, turned_sin(x, 0))


def cos(x: Any) -> Any:
    return turned_sin(x, 1)


def arctan2(y: Any, x: Any) -> Any:
    is_steep = abs(y) > abs(x)
    short, long = where(is_steep, abs(x), abs(y)), where(is_steep, abs(y), abs(x))
    slope = where(short == long, where(long == 0.0, 0.0, 1.0), short / long)
    is_turned = slope > 0.41421356237309503  # then by an eighth of a turn
    t = where(is_turned, (slope - 1.0) / (slope + 1.0), slope)
    angle = fma(t * t * t, polynomial(t * t, ATAN_TAIL), t)
    angle = where(is_turned, np.pi / 4 + (angle + 3.061616997868383e-17), angle)
    angle = where(is_steep, np.pi / 2 - (angle - 6.123233995736766e-17), angle)
    angle = where(bits(x) < 0, np.pi - (angle - 1.2246467991473532e-16), angle)
    return math.copysign(angle, y)


def arctan(x: Any) -> Any:
    return arctan2(x, 1.0)


def hypot(a: Any, b: Any) -> Any:
    """Both are scaled by a power of two where their squares would overflow or vanish."""
    size = abs(a) + abs(b)
    scale = where(size > 1e150, 2.0**-600, where(size < 1e-150, 2.0**600, 1.0))
    x, y = a * scale, b * scale
    length = math.sqrt(fma(x, x, y * y))
    length *= where(size > 1e150, 2.0**600, where(size < 1e-150, 2.0**-600, 1.0))
    return where((abs(a) == np.inf) | (abs(b) == np.inf), np.inf, length)


def complex_exp(z: Any) -> Any:
    size = exp(z.real)
    return complex(size * cos(z.imag), where(z.imag == 0.0, z.imag, size * sin(z.imag)))


def complex_over(z: Any, divisor: Any) -> Any:
    """By a real number, with NumPy's signs for zeros: they choose the side of a branch cut."""
    zero = math.copysign(0.0, divisor)
    return complex((z.real + z.imag * zero) / divisor, (z.imag - z.real * zero) / divisor)
