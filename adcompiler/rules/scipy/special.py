"""SciPy's error, normal and logistic functions, entropies, and powers that keep their precision."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler import support
from adcompiler.api.controls import stop_gradient
from adcompiler.rules.numpy.special import exprel_derivative
from adcompiler.rules.shared.matrices import beside
from adcompiler.rules.shared.shortcuts import refuse_limits
from adcompiler.table import constant, elementwise, restate

ROOT_2 = math.sqrt(2)
ROOT_PI = math.sqrt(math.pi)
ROOT_2_PI = math.sqrt(2 * math.pi)
ASYMPTOTIC = 30.0  # from here on, seven terms of the series below are exact to rounding

elementwise(special.expm1, lambda g, x: g * np.exp(x))
elementwise(special.log1p, lambda g, x: g / (1 + x))
elementwise(special.exp2, lambda g, y: g * y * math.log(2))
elementwise(special.exp10, lambda g, y: g * y * math.log(10))
elementwise(special.cbrt, lambda g, y: g / (3 * y * y), radicand=lambda x: x)
elementwise(special.cosm1, lambda g, x: -g * np.sin(x))
elementwise(special.sindg, lambda g, x: g * special.cosdg(x) * (math.pi / 180))
elementwise(special.cosdg, lambda g, x: -g * special.sindg(x) * (math.pi / 180))
elementwise(special.tandg, lambda g, y: g * (1 + y * y) * (math.pi / 180))
elementwise(special.cotdg, lambda g, y: -g * (1 + y * y) * (math.pi / 180))
constant(special.round)


def tail(u: Any) -> Any:
    """The sum of (2k - 1)!! u**k, which is left of two slopes once their leading terms cancel."""
    return u * (1 + 3 * u * (1 + 5 * u * (1 + 7 * u * (1 + 9 * u * (1 + 11 * u * (1 + 13 * u))))))


def erfcx_partial(g: Any, x: Any, y: Any) -> Any:
    slope = 2 * x * y - 2 / ROOT_PI
    if np.iscomplexobj(x):
        return g * slope
    return g * np.where(x > ASYMPTOTIC, 2 / ROOT_PI * tail(-0.5 / (x * x)), slope)


def dawsn_partial(g: Any, x: Any, y: Any) -> Any:
    slope = 1 - 2 * x * y
    if np.iscomplexobj(x):
        return g * slope
    return g * np.where(abs(x) > ASYMPTOTIC, -tail(0.5 / (x * x)), slope)


def mills_ratio(x: Any) -> Any:
    """The normal distribution function over its density, where both may underflow."""
    return ROOT_2_PI / 2 * special.erfcx(-x / ROOT_2)


elementwise(special.erf, lambda g, x: g * (2 / ROOT_PI) * np.exp(-x * x))
elementwise(special.erfc, lambda g, x: g * (-2 / ROOT_PI) * np.exp(-x * x))
elementwise(special.erfi, lambda g, x: g * (2 / ROOT_PI) * np.exp(x * x))
elementwise(special.erfcx, erfcx_partial)
elementwise(special.dawsn, dawsn_partial)
elementwise(special.wofz, lambda g, x, y: g * (2j / ROOT_PI - 2 * x * y))
elementwise(special.erfinv, lambda g, y: g * (ROOT_PI / 2) * np.exp(y * y))
elementwise(special.erfcinv, lambda g, y: g * (-ROOT_PI / 2) * np.exp(y * y))
elementwise(special.ndtr, lambda g, x: g * np.exp(-0.5 * x * x) / ROOT_2_PI)
elementwise(special.ndtri, lambda g, y: g * ROOT_2_PI * np.exp(0.5 * y * y))
elementwise(special.log_ndtr, lambda g, x: g / mills_ratio(x))
elementwise(special.ndtri_exp, lambda g, y: g * mills_ratio(y))
elementwise(
    special.owens_t,
    lambda g, a, b: -g * np.exp(-0.5 * a * a) * special.erf(a * b / ROOT_2) / (2 * ROOT_2_PI),
    lambda g, a, b: g * np.exp(-0.5 * a * a * (1 + b * b)) / (2 * math.pi * (1 + b * b)),
)

# One less the result would round to zero long before the slope does.
elementwise(special.expit, lambda g, x, y: g * y * special.expit(-x))
elementwise(special.log_expit, lambda g, x: g * special.expit(-x))
elementwise(special.logit, lambda g, x: g / (x * (1 - x)))

elementwise(special.xlogy, lambda g, b: g * np.log(b), lambda g, a, b: g * a / b)
elementwise(special.xlog1py, lambda g, b: g * np.log1p(b), lambda g, a, b: g * a / (1 + b))
elementwise(special.entr, lambda g, x: -g * (np.log(x) + 1))
elementwise(special.rel_entr, lambda g, a, b: g * (np.log(a / b) + 1), lambda g, a, b: -g * a / b)
elementwise(special.kl_div, lambda g, a, b: g * np.log(a / b), lambda g, a, b: g * (1 - a / b))
elementwise(
    special.huber,
    lambda g, a, b: g * np.maximum(abs(b) - a, 0.0),
    lambda g, a, b: g * np.minimum(np.maximum(b, -a), a),
)
elementwise(
    special.pseudo_huber,
    lambda g, a, b, y: g * y / a * (y / a / np.hypot(a, b)),
    lambda g, a, b: g * a * b / np.hypot(a, b),
)


def boxcox_slope(log: Any, power: Any) -> Any:
    """Along the power, for the transform `log * exprel(power * log)`."""
    return np.where(log == -np.inf, power**-2.0, log * log * exprel_derivative(power * log, 1))


elementwise(special.exprel, lambda g, x: g * exprel_derivative(x, 1))
elementwise(
    special.boxcox,
    lambda g, a, b: g * a ** (b - 1.0),
    lambda g, a, b: g * boxcox_slope(np.log(a), b),
)
elementwise(
    special.boxcox1p,
    lambda g, a, b: g * (1 + a) ** (b - 1.0),
    lambda g, a, b: g * boxcox_slope(np.log1p(a), b),
)
elementwise(
    special.inv_boxcox,
    lambda g, a, b, y: g * y / (1 + a * b),
    lambda g, a, b, y: -g * y / (1 + a * b) * boxcox_slope(np.log(y), b),
)
elementwise(
    special.inv_boxcox1p,
    lambda g, a, b, y: g * (1 + y) / (1 + a * b),
    lambda g, a, b, y: -g * (1 + y) / (1 + a * b) * boxcox_slope(np.log1p(y), b),
)


def peak(a: Any, axis: Any) -> Any:
    """What to subtract so that no exponential overflows. It cancels, so it is a constant."""
    top = np.max(np.real(stop_gradient(a)), axis=axis, keepdims=True)
    return np.where(np.isfinite(top), top, 0.0)


@restate(special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    terms = np.exp(x - peak(x, axis))
    return terms / np.sum(terms, axis=axis, keepdims=True)


@restate(special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    shifted = x - peak(x, axis)
    return shifted - np.log(np.sum(np.exp(shifted), axis=axis, keepdims=True))


@restate(special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    a = np.asarray(a)
    if a.ndim == 0:
        a = a[None]
    if b is None:
        top = peak(a, axis)
        terms = np.exp(a - top)
    else:
        a, b = beside(a, b), np.asarray(b)
        top = peak(np.where(b == 0, -np.inf, a), axis)
        terms = support.times(b, np.exp(a - top))
    total = np.sum(terms, axis=axis, keepdims=keepdims)
    top = np.reshape(top, np.shape(total))
    if return_sign:
        return np.log(abs(total)) + top, np.sign(total)
    return np.log(total) + top


# These turn to rules with fewer parameters, such as those of Legendre and Chebyshev.
refuse_limits(
    special, "roots_jacobi", lambda n, alpha, beta, mu=False: [alpha - beta, alpha + beta]
)
refuse_limits(special, "roots_gegenbauer", lambda n, alpha, mu=False: [alpha])
