"""Polynomials as arrays of coefficients, highest power first."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.rules.numpy.decompositions import gaps, is_all_real
from adcompiler.rules.shared.matrices import inexact
from adcompiler.rules.shared.shortcuts import lacking, narrowed_to_real
from adcompiler.table import general, portable, restate


def own_source(f: Any) -> Callable[..., Any]:
    """A copy of NumPy's Python for a function, with no dispatcher around it and no entry."""
    f = inspect.unwrap(f)
    copy = FunctionType(f.__code__, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
    copy.__kwdefaults__ = f.__kwdefaults__
    return copy


for function in (np.polyadd, np.polysub, np.polyint, np.polyfit):
    restate(function)(own_source(function))


def from_roots(written: Any, seq_of_zeros: Any, **options: Any) -> Any:
    """Roots that are exactly conjugate give real coefficients."""
    found = written(seq_of_zeros, **options)
    zeros = np.atleast_1d(seq_of_zeros)
    if np.iscomplexobj(zeros) and not np.iscomplexobj(found) and zeros.ndim == 1:
        whole = np.ones(1, zeros.dtype)
        for zero in zeros:
            whole = np.convolve(whole, np.array([1, -zero]))
        narrowed_to_real(whole)
    return found


expand = own_source(np.poly)
restate(np.poly)(lambda seq_of_zeros: from_roots(expand, seq_of_zeros))


def coefficients(p: Any) -> Any:
    return p.coeffs if isinstance(p, np.poly1d) else np.asarray(p)


@restate(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p = coefficients(p)
    x = x if isinstance(x, np.poly1d) else np.asarray(x)
    y = 0 if isinstance(x, np.poly1d) else np.zeros(np.shape(x), np.result_type(p, x))
    for coefficient in p:
        y = y * x + coefficient
    return y


@restate(np.polyder)
def polyder(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    result = coefficients(p)
    for _ in range(m):
        result = result[:-1] * np.arange(len(result) - 1, 0, -1)
    return np.poly1d(result) if isinstance(p, np.poly1d) else result


def trimmed(c: Any) -> Any:
    """Without zeros at the end, though never empty."""
    length = max(int(np.sum(np.cumsum(c[::-1] != 0) > 0)), 1)
    return lacking(c[:length].copy(), c[length:])


divide = own_source(np.polydiv)


@restate(np.polydiv)
def polydiv(u: Any, v: Any) -> Any:
    quotient, remainder = divide(u, v)
    dividend, divisor, kept = (np.atleast_1d(coefficients(p)) for p in (u, v, remainder))
    if len(kept) >= min(len(dividend), len(divisor) - 1):
        return quotient, remainder
    whole = dividend
    if len(dividend) >= len(divisor):
        whole = (dividend - np.convolve(coefficients(quotient), divisor))[1 - len(divisor) :]
    kept = lacking(kept, whole[: -len(kept)])
    return quotient, np.poly1d(kept) if isinstance(remainder, np.poly1d) else kept


def from_first_nonzero(p: Any) -> Any:
    p = np.atleast_1d(coefficients(p))
    is_trim = p.ndim > 1 or len(p) == 0 or (not is_device(p) and p[0] != 0)  # one wait will do
    return p if is_trim else trimmed(p[::-1])[::-1]


initialise = own_source(np.poly1d.__init__)


@restate(np.poly1d.__init__)
def poly1d(self: Any, c_or_r: Any, r: bool = False, variable: Any = None) -> None:
    untouched = r or isinstance(c_or_r, np.poly1d)
    initialise(self, c_or_r if untouched else from_first_nonzero(c_or_r), r, variable)


@restate(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    product = np.convolve(from_first_nonzero(a1), from_first_nonzero(a2))
    return np.poly1d(product) if isinstance(a1, np.poly1d) or isinstance(a2, np.poly1d) else product


def complex_roots(p: Any) -> Any:
    """As `roots`, but complex whatever the values are, so that its type is known in advance."""
    found = np.roots(p)
    return found.astype(np.result_type(found, 1j))


def root_slopes(y: Any, p: Any) -> Any:
    """The Jacobian, from `p(y) = 0`. It is not finite for a repeated root."""
    lead = p[np.argmax(p != 0)]
    steepness = lead * np.prod(np.where(np.eye(len(y), dtype=bool), 1.0, -gaps(y)), axis=1)
    return -np.vander(y, len(p)) / steepness[:, None]


general(
    complex_roots,
    {"p": (lambda g, y, p: g @ root_slopes(y, p), lambda t, y, p: root_slopes(y, p) @ t)},
)


@restate(np.roots)
def roots(p: Any) -> Any:
    p = inexact(coefficients(p))
    found = complex_roots(p)
    # CuPy finds roots only where they have the dtype of the coefficients.
    is_real = not np.iscomplexobj(p) if is_device(p) else is_all_real(found, p)
    return np.real(found) if is_real else found


portable(complex_roots)
