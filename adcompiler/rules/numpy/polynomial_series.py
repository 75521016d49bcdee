"""`numpy.polynomial` compiles through its own source, apart from these."""

from typing import Any

import numpy as np
from numpy.polynomial import (
    chebyshev,
    hermite,
    hermite_e,
    laguerre,
    legendre,
    polynomial,
    polyutils,
)

from adcompiler.rules.numpy.polynomials import own_source, trimmed
from adcompiler.rules.shared.shortcuts import refuse_limits
from adcompiler.table import device_form, restate

for function in (polynomial.polyval2d, polynomial.polygrid2d):
    restate(function)(own_source(function))


@restate(polyutils.trimseq)
def trimseq(seq: Any) -> Any:
    return seq if len(seq) == 0 or seq[-1] != 0 else trimmed(np.asarray(seq))


def lone_zero(c: Any, m: int = 1, k: Any = (), lbnd: Any = 0, scl: Any = 1, axis: int = 0) -> Any:
    """A series that is just a zero keeps its length when integrated, or multiplied by x."""
    c = np.atleast_1d(c)
    return [c] if c.shape[axis] == 1 and not np.any(c) else []


BASES = {
    "poly": polynomial, "cheb": chebyshev, "leg": legendre, "lag": laguerre, "herm": hermite,
    "herme": hermite_e,
}  # fmt: skip
for prefix, basis in BASES.items():
    refuse_limits(basis, f"{prefix}line", lambda off, scl: [] if scl else [scl])
    refuse_limits(basis, f"{prefix}int", lone_zero)
    refuse_limits(basis, f"{prefix}mulx", lone_zero)


@device_form(polynomial.polyval)
def polyval(x: Any, c: Any, tensor: bool = True) -> Any:
    c = np.atleast_1d(np.asarray(c))
    c = np.reshape(c, c.shape + (1,) * np.ndim(x)) if tensor else c
    y = c[-1] + 0.0 * np.asarray(x)
    for coefficient in c[-2::-1]:
        y = y * np.asarray(x) + coefficient
    return y


@device_form(polynomial.polyvander)
def polyvander(x: Any, deg: int) -> Any:
    x = np.atleast_1d(x)
    return x[..., None] ** np.arange(deg + 1).astype(np.result_type(x, 1.0))
