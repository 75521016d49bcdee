"""Iterative solvers of linear systems. A derivative is another solve, to the same tolerance."""

from __future__ import annotations

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import linalg

from adcompiler import table
from adcompiler.api.coordinates import number, pinned
from adcompiler.api.linearisation import Function, change_of, followed, generic, linear
from adcompiler.api.side_outputs import aside, withheld
from adcompiler.rules.shared.scipy_private import present
from adcompiler.rules.solvers.operators import (
    adjoint_times,
    constant,
    long_gmres,
    solution,
    spared,
    times,
)
from adcompiler.rules.solvers.runs import Run, solves
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

SYMMETRIC = ("cg", "minres")


def _operand(a: Any) -> Any:
    if isinstance(a, np.matrix):
        return np.asarray(a)
    return a if hasattr(a, "shape") else call(np.asarray, a)


def _tolerance(rtol: float, x: Any) -> float:
    return float(np.clip(rtol, 100 * np.finfo(x.dtype).eps, max(1e-5, 100 * np.finfo(x.dtype).eps)))


@solves(linalg, *SYMMETRIC, "bicg", "bicgstab", "cgs", "gmres", "lgmres", "gcrotmk", "qmr", "tfqmr")
def krylov(run: Run) -> Any:
    (x, info), a = run.solve(), _operand(run["A"])
    x, b, shift = x.copy(), call(np.ravel, run["b"]), run.get("shift") or 0.0

    def residual(x: Any) -> Any:
        return times(a, x) - shift * x - b

    run.ended(info == 0, in_python=True)
    if info:
        with aside():
            run.require_convergence(np.linalg.norm(residual(x)) <= 1e-12 * np.linalg.norm(b))
    if not reaches_active(a, b, shift):
        return x, info
    matrix = constant(a, x.dtype)
    if shift:
        matrix = matrix - number(shift) * linalg.LinearOperator(
            a.shape, np.array, np.array, dtype=x.dtype
        )
    m = (
        None
        if run.get("M") is None
        else constant(_operand(run["M"]), x.dtype, derives_adjoint=False)
    )
    rtol = _tolerance(run["rtol"] if isinstance(run["rtol"], float) else 0.0, x)
    if run.name in SYMMETRIC:
        is_plain = m is None and run["x0"] is None
        solve = adjoint = _inverse(run.name, matrix, rtol, (run.solver,), m, least_norm=is_plain)
    else:
        solvers = linalg.bicgstab, linalg.lgmres, long_gmres
        solve = _inverse(run.name, matrix, rtol, solvers, m)
        adjoint = _inverse(run.name, matrix.H, rtol, solvers, m and m.H)
    if not reaches_active(a, shift):  # then the operator may well be compiled code
        return pinned(x, linear(solve, adjoint, call(_change, b, x))), info
    return pinned(x, followed(residual, functools.partial(linear, solve, adjoint), x)), info


def _change(b: Any, x: Any) -> Any:
    return change_of(b).astype(x.dtype)


def _inverse(
    name: str, a: Any, rtol: float, solvers: Any, m: Any = None, least_norm: bool = False
) -> Function:
    def solve(b: Any) -> Any:
        x = solution(a, b, rtol, solvers, m)
        if x is None and least_norm:
            # From a start of zero, a singular symmetric system gets its shortest solution.
            square = linalg.LinearOperator(a.shape, a.matvec, a.matvec, dtype=a.dtype)
            x, stop = linalg.lsqr(square, b, 0.0, 1e-14, 1e-14, 1e10, max(20 * len(b), 1000))[:2]
            x = x if stop in (0, 1, 2, 4, 5) else None
        if x is None:
            raise refusal(
                f"the linear system for the derivative of {name} has no solution that can be found",
                "Check that the matrix is not singular, or give it a better preconditioner.",
            )
        return x

    return solve


@solves(linalg, "lsqr", "lsmr")
def least_squares(run: Run) -> Any:
    result, a, damp = run.solve(), _operand(run["A"]), run["damp"]
    x, b = result[0].copy(), call(np.ravel, run["b"])
    run.ended(result[1] in (0, 1, 2, 4, 5), in_python=True)
    run.require_convergence(run.converged)
    start = np.zeros_like(x) if run["x0"] is None else call(np.ravel, run["x0"])
    matrix, is_wide = constant(a, x.dtype), a.shape[0] < a.shape[1]
    # The correction to the start is damped, and of several it is the shortest.
    inner, outer = (adjoint_times, times) if is_wide else (times, adjoint_times)
    size, square = min(a.shape), float(damp) ** 2
    gram = linalg.LinearOperator(
        (size, size), lambda y: outer(matrix, inner(matrix, y)) + square * y, dtype=x.dtype
    )
    rtol = _tolerance(1e-3 * min(run["atol"], run["btol"]), x)
    solve = _inverse(run.name, gram, rtol, (linalg.cg,), least_norm=True)
    is_moving = reaches_active(a)
    with aside():
        if is_moving and solution(gram, generic(size).astype(x.dtype), 1e-8, (linalg.cg,)) is None:
            raise refusal(
                f"the active matrix of {run.name} does not have full rank", "Add some damping."
            )
        y = solve(b - times(matrix, np.array(start))) if is_wide else x - start

    def residual(y: Any) -> Any:
        left = b - times(a, start)
        return outer(a, inner(a, y)) + damp * damp * y - (left if is_wide else outer(a, left))

    y = followed(residual, functools.partial(linear, solve, solve), y)
    x = pinned(x, call(operator.add, start, call(adjoint_times, a, y) if is_wide else y))
    return run.answer(result, {0: x})


@dataclass
class IncompleteFactors:
    """Stands for what `spilu` makes of an active matrix. As a preconditioner it needs no more."""

    factors: Any
    entries: Any  # so that code which is given this is known to need the levels

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "factors":
            raise AttributeError(name)
        return _incomplete(getattr(self.factors, name))

    def solve(self, rhs: Any, trans: str = "N") -> Any:
        return _incomplete(self.factors.solve(rhs, trans))


def _incomplete(value: Any) -> Any:
    return withheld(
        value,
        "no derivative is known for the factors of spilu",
        "Use them only as a preconditioner.",
    )


@solves(linalg, "spilu")
def spilu(run: Run) -> Any:
    return IncompleteFactors(run.solve(A=spared(run["A"])), run["A"])


@table.restate(*present(scipy.linalg.lapack, "dlartg"))
def rotation(f: float, g: float) -> tuple[Any, Any, Any]:
    """For `gmres` when it is differentiated as it ran."""
    f, g = float(f), float(g)
    r = math.copysign(math.hypot(f, g), f or 1.0)
    return (f / r, g / r, r) if r else (1.0, 0.0, 0.0)


table.native(IncompleteFactors.solve, IncompleteFactors.__getattr__)
