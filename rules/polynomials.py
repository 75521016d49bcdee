"""Polynomials as arrays of coefficients, highest power first."""

from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.rules.decompositions import comes_out_real, gaps
from adcompiler.rules.matrices import inexact
from adcompiler.table import general, restate


def own_source(f: Any) -> Callable[..., Any]:
    """NumPy's Python for one of its functions, without the compiled dispatcher around it."""
    return f.__wrapped__  # type: ignore[no-any-return]


for function in (np.polyadd, np.polysub, np.polyint, np.polyfit, np.polydiv, np.poly):
    restate(function)(own_source(function))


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
    return c[: 1 + np.flatnonzero(c).max(initial=0)].copy()


def untrimmed(g: Any, y: Any, c: Any) -> Any:
    """Nothing was computed with a coefficient that was dropped, so its derivative is unknown."""
    return np.concatenate([g, np.sum(np.abs(g)) * np.full(len(c) - len(y), np.nan)])


general(
    trimmed,
    {"c": (untrimmed, lambda t, y, c: t[: len(y)] + np.sum(t[len(y) :] * np.nan))},
)


@restate(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    a, b = (trimmed(np.atleast_1d(coefficients(x))[::-1])[::-1] for x in (a1, a2))
    product = np.convolve(a, b)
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
    return np.real(found) if comes_out_real(found, p) else found
