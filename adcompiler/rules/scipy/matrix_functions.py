"""Functions of matrices, and solutions of matrix equations."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from adcompiler.ir import primitives as p
from adcompiler.rules.shared.matrices import adjoint, flipped, inexact, unbatched
from adcompiler.table import general, restate

Fn = Callable[..., Any]


def frechet(f: Fn, a: Any, t: Any) -> Any:
    """The change of `f(a)` along `t`, which is the corner of `f([[a, t], [0, a]])`."""
    n = a.shape[-1]
    # A direction much larger than the matrix would cost accuracy.
    size = np.sum(np.abs(p.detached(t)), axis=(-2, -1), keepdims=True)
    size = np.where(size > 0, size, 1.0)
    top, bottom = np.concatenate([a, t / size], -1), np.concatenate([np.zeros_like(a), a], -1)
    return size * f(np.concatenate([top, bottom], -2))[..., :n, n:]


def add_matrix_function(f: Fn) -> None:
    pair = lambda g, y, A: frechet(f, flipped(A), g), lambda t, y, A: frechet(f, A, t)
    general(f, {"A": pair}, shape="same")


# These two are complex whatever the values are, so that their type is known in advance.
def complex_sqrtm(A: Any) -> Any:
    return scipy.linalg.sqrtm(A).astype(np.result_type(A, 1j))


def complex_logm(A: Any) -> Any:
    return scipy.linalg.logm(A).astype(np.result_type(A, 1j))


for function in (scipy.linalg.expm, complex_sqrtm, complex_logm):
    add_matrix_function(function)


def narrowed(result: Any, a: Any) -> Any:
    return result if np.iscomplexobj(a) or np.any(np.imag(result)) else np.real(result)


@restate(scipy.linalg.sqrtm)
def sqrtm(A: Any) -> Any:
    return narrowed(complex_sqrtm(inexact(A)), A)


@restate(scipy.linalg.logm)
def logm(A: Any) -> Any:
    return narrowed(complex_logm(inexact(A)), A)


def complex_power(A: Any, t: Any) -> Any:
    return scipy.linalg.fractional_matrix_power(A, t).astype(complex)


def power_change(a: Any, t: Any, change: Any) -> Any:
    return frechet(lambda block: complex_power(block, t), a, change)


general(
    complex_power,
    {
        "A": (
            lambda g, y, A, t: power_change(flipped(A), t, g),
            lambda change, y, A, t: power_change(A, t, change),
        ),
        "t": (
            lambda g, y, A, t: np.sum(g * (complex_logm(A) @ y)),
            lambda change, y, A, t: change * (complex_logm(A) @ y),
        ),
    },
    shape="same",
)


@restate(scipy.linalg.fractional_matrix_power)
def fractional_matrix_power(A: Any, t: Any) -> Any:
    if isinstance(t, (int, np.integer)):
        return np.linalg.matrix_power(A, t)
    return narrowed(complex_power(inexact(A), float(t)), A)


def sylvester(a: Any, b: Any, q: Any) -> Any:
    """SciPy's solver wants the two matrices in the result's dtype."""
    dtype = np.result_type(a, b, q)
    return scipy.linalg.solve_sylvester(np.asarray(a, dtype), np.asarray(b, dtype), q)


def sylvester_vjp(g: Any, y: Any, a: Any, b: Any, q: Any) -> Any:
    return sylvester(flipped(a), flipped(b), g)


general(
    scipy.linalg.solve_sylvester,
    {
        "a": (
            lambda g, y, a, b, q: unbatched(-sylvester_vjp(g, y, a, b, q) @ flipped(y), a),
            lambda t, y, a, b, q: sylvester(a, b, -t @ y),
        ),
        "b": (
            lambda g, y, a, b, q: unbatched(-flipped(y) @ sylvester_vjp(g, y, a, b, q), b),
            lambda t, y, a, b, q: sylvester(a, b, -y @ t),
        ),
        "q": (
            lambda g, y, a, b, q: unbatched(sylvester_vjp(g, y, a, b, q), q),
            lambda t, y, a, b, q: sylvester(a, b, t),
        ),
    },
)


@restate(scipy.linalg.solve_continuous_lyapunov)
def continuous_lyapunov(a: Any, q: Any) -> Any:
    return sylvester(a, adjoint(np.asarray(a)), q)


@restate(scipy.linalg.solve_discrete_lyapunov)
def discrete_lyapunov(a: Any, q: Any, method: Any = None) -> Any:
    """Through the Cayley transform, which turns it into the continuous equation."""
    a = inexact(a)
    one = np.eye(a.shape[-1], dtype=a.dtype)
    inverse = np.linalg.inv(a + one)
    return continuous_lyapunov((a - one) @ inverse, -2 * inverse @ q @ adjoint(inverse))


def feedback(x: Any, a: Any, b: Any, r: Any, discrete: bool) -> Any:
    """The optimal gain, and the matrix of the closed loop."""
    bx = adjoint(b) @ x
    gain = np.linalg.solve(r + bx @ b, bx @ a) if discrete else np.linalg.solve(r, bx)
    return gain, a - b @ gain


def accumulated(a: Any, q: Any, discrete: bool) -> Any:
    return discrete_lyapunov(a, q) if discrete else continuous_lyapunov(a, -q)


def hermitian_part(x: Any) -> Any:
    return 0.5 * (x + adjoint(x))


def riccati_pair(name: str, discrete: bool) -> Any:
    """The gain is optimal, so the cost changes as if it were held fixed."""

    def vjp(g: Any, y: Any, a: Any, b: Any, q: Any, r: Any) -> Any:
        gain, loop = feedback(y, a, b, r, discrete)
        gq = accumulated(loop, hermitian_part(g), discrete)
        ga = 2 * (y @ loop if discrete else y) @ gq
        return {"a": ga, "b": -ga @ adjoint(gain), "q": gq, "r": gain @ gq @ adjoint(gain)}[name]

    def jvp(t: Any, y: Any, a: Any, b: Any, q: Any, r: Any) -> Any:
        gain, loop = feedback(y, a, b, r, discrete)
        if name in "ab":
            t = 2 * (adjoint(loop) @ y if discrete else y) @ (t if name == "a" else -t @ gain)
        elif name == "r":
            t = adjoint(gain) @ t @ gain
        return accumulated(adjoint(loop), hermitian_part(t), discrete)

    return vjp, jvp


def like_riccati(*matrices: Any) -> Any:
    if any(np.ndim(matrix) != 2 for matrix in matrices):
        raise TypeError("its four arguments must be matrices")
    return np.ones((2, 2), np.result_type(*matrices, np.float64))


for solver, discrete in (
    (scipy.linalg.solve_continuous_are, False),
    (scipy.linalg.solve_discrete_are, True),
):
    pairs = {name: riccati_pair(name, discrete) for name in "abqr"}
    general(solver, pairs, holomorphic=False, typed_as=like_riccati)
