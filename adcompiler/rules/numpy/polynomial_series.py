"""`numpy.polynomial` compiles through its own source, apart from these."""

from typing import Any

import numpy as np
from numpy.polynomial import polynomial, polyutils

from adcompiler.rules.numpy.polynomials import own_source, trimmed
from adcompiler.table import device_form, restate

for function in (polynomial.polyval2d, polynomial.polygrid2d):
    restate(function)(own_source(function))


@restate(polyutils.trimseq)
def trimseq(seq: Any) -> Any:
    return seq if len(seq) == 0 or seq[-1] != 0 else trimmed(np.asarray(seq))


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
