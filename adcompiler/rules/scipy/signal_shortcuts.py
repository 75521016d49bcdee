"""Functions of `scipy.signal` that skip work for a coefficient of 0 or 1, or for no input."""

from typing import Any

import numpy as np
from scipy import signal

from adcompiler.api.controls import stop_gradient
from adcompiler.rules.numpy.polynomials import from_roots
from adcompiler.rules.shared.scipy_private import private, restate_around
from adcompiler.rules.shared.shortcuts import lacking, refuse_limits
from adcompiler.runtime.reach import reaches_active


def normalize(written: Any, b: Any, a: Any) -> Any:
    num, den = written(b, a)
    for given, kept in ((a, den), *((row, num) for row in (b if num.ndim > 1 else [b]))):
        num = lacking(num, np.ravel(given)[: -kept.shape[-1]])
    return num, den


def response(written: Any, system: Any, w: Any = None, n: int = 10000) -> Any:
    """SciPy goes through the zeros and poles, whose number a leading zero would change."""
    if w is None or not isinstance(system, tuple | list) or len(system) != 2:
        return written(system, w, n)
    w, _ = written(stop_gradient(system), w, n)
    return w, np.polyval(np.ravel(system[0]), 1j * w) / np.polyval(np.ravel(system[1]), 1j * w)


def from_monic(written: Any, b: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    """SciPy divides by `a[0]` only if it is not 1."""
    b, a = np.asarray(b), np.asarray(a)
    if a.ndim == 1 and a.size and a[0] == 1:
        b, a = b / a[0], a / a[0]
    return written(b, a, *args, **kwargs)


def lsim(written: Any, system: Any, U: Any, T: Any, X0: Any = None, interp: bool = True) -> Any:
    """SciPy ignores an input of zeros. The response is linear in it, so it is moved off zero."""
    if X0 is not None and np.ravel(T)[0] == 0:  # nor does it carry the state to a start of zero
        X0 = lacking(1.0 * np.asarray(X0), np.ravel(T)[:1])
    if not reaches_active(U) or np.any(U):
        return written(system, U, T, X0, interp)
    T, y, x = written(system, None, T, X0, interp)
    _, y_moved, x_moved = written(system, np.add(U, 1.0), T, None, interp)
    _, y_fixed, x_fixed = written(system, np.ones(np.shape(U)), T, None, interp)
    return T, y + (y_moved - y_fixed), x + (x_moved - x_fixed)


def steady_chirp(t: Any, f0: Any, t1: Any, f1: Any, method: str = "linear", *more: Any) -> Any:
    return [f1 - f0] if method.startswith(("lo", "hyp")) else []


restate_around(signal, "normalize", normalize)
restate_around(signal, "freqresp", response)
restate_around(signal, "lfilter_zi", from_monic)
if signal.lfiltic([1.0], [2.0, 1.0], [1.0])[0] == -0.5:  # older releases never divide
    restate_around(signal, "lfiltic", from_monic)
restate_around(signal, "lsim", lsim)
refuse_limits(signal, "lp2hp", lambda b, a, wo=1.0: [wo - 1] if wo == 1 else [])
refuse_limits(private("scipy.signal._waveforms"), "_chirp_phase", steady_chirp)
if hasattr(signal, "_polyutils"):  # older releases call NumPy's
    restate_around(signal._polyutils, "poly", from_roots)
