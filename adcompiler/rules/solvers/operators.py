"""Solving again with the matrix or the operator that a solver was given, as it was then."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler.api.controls import stop_gradient
from adcompiler.api.derivatives import vjp
from adcompiler.api.linearisation import Function, generic
from adcompiler.rules.solvers.models import frozen


def is_explicit(a: Any) -> bool:
    return isinstance(a, np.ndarray) or sparse.issparse(a)


def spared(a: Any) -> Any:
    """What SciPy may be handed. It sorts the entries of a sparse matrix in place."""
    return a.copy() if sparse.issparse(a) else a


def times(a: Any, x: Any) -> Any:
    return a @ x if is_explicit(a) else a.matvec(x).reshape(-1)


def adjoint_times(a: Any, x: Any) -> Any:
    return np.conj(a.T @ np.conj(x)) if is_explicit(a) else a.rmatvec(x).reshape(-1)


def constant(a: Any, dtype: Any, derives_adjoint: bool = True) -> Any:
    """A snapshot as a `LinearOperator`. An adjoint that it lacks is the pullback of its product."""
    if is_explicit(a):
        return linalg.aslinearoperator(
            a.copy() if isinstance(a, np.ndarray) else stop_gradient(a.tocsr(copy=True))
        )
    apply, given = (frozen(functools.partial(f, a)) for f in (times, adjoint_times))

    @functools.cache
    def adjoint() -> Function:
        try:
            given(np.zeros(shape[0], dtype))
        except (NotImplementedError, AttributeError):
            if not derives_adjoint:
                return np.array
            pullback = vjp(apply, generic(shape[1]).astype(dtype))[1]
            return lambda x: pullback(x)[0]
        return given

    shape = a.shape
    return linalg.LinearOperator(shape, apply, lambda x: adjoint()(np.ravel(x)), dtype=dtype)


def solution(a: Any, b: Any, rtol: float, solvers: Iterable[Any], m: Any = None) -> Any:
    """By the first of these Krylov solvers that succeeds, or None."""
    if not 0 < (size := np.linalg.norm(b)) < np.inf:
        return b * (np.nan if size else 0.0)
    for solver in solvers:
        options: dict[str, Any] = {"rtol": rtol, "M": m, "maxiter": max(10 * len(b), 1000)}
        if solver is linalg.minres:  # its tolerance is relative to more than `b`
            options["rtol"] = max(1e-4 * rtol, 1e-16)
        elif solver is linalg.lgmres:
            options["maxiter"] = max(len(b) // 10, 50)
        with np.errstate(all="ignore"):
            x = solver(a, b / size, **options)[0]
            if np.linalg.norm(a @ x - b / size) <= max(10 * rtol, 1e-8):
                return size * x
    return None


def long_gmres(a: Any, b: Any, maxiter: int, **options: Any) -> Any:
    """It restarts so seldom that it does not stall."""
    return linalg.gmres(a, b, restart=min(len(b), 300), maxiter=10, **options)
