"""The adjoint equation, backwards along a stored solution, with the gradient summed beside it."""

from typing import Any

import numpy as np
from scipy import integrate, sparse

from adcompiler.api.derivatives import grad
from adcompiler.api.linearisation import Function
from adcompiler.rules.solvers.problems import TIGHTEST, Problem
from adcompiler.rules.solvers.stored import Stored

FINE = 1e-6  # from this tolerance down, a method of high order takes fewer calls


class Adjoint:
    """One pass. `z` holds the adjoint and then the gradient. No step is longer than `stride`."""

    def __init__(
        self, problem: Problem, inputs: Any, stored: Stored, stride: float, atol: Any
    ) -> None:
        self.problem, self.inputs, self.stored, self.stride = problem, inputs, stored, stride
        self.rtol, self.step = max(problem.rtol, TIGHTEST), 0.0
        if stride < np.inf:  # each entry may be a small share, and the norm averages its error away
            self.rtol = max(problem.tightened()[0] / len(atol), TIGHTEST)
        self.atol, n = atol * (self.rtol / problem.rtol), len(problem.start)
        model = problem.model.derived(_rate(problem.model.function, inputs))
        rate = model.compiled(problem.t0 + 0.0, problem.start.copy(), np.zeros(n), jit=problem.jit)
        self.rate = lambda t, z: rate(t := float(t), stored.at(t), z[:n])

    def carried(self, z: Any, t: float, end: float) -> Any:
        """Back from one time to an earlier one."""
        solver = self._stepper(z, t, end)
        while solver.status == "running" and np.isfinite(solver.f).all():
            solver.max_step = min(self.stored.stride(solver.t), self.stride)
            solver.step()
        if solver.status != "finished":
            raise self.problem.failure()
        self.step = solver.h_abs
        return solver.y.copy()

    def _stepper(self, z: Any, t: float, end: float) -> Any:
        """A method of one step loses nothing by starting afresh at each output."""
        span, nearby = abs(t - end), self.stored.stride(t)
        first = min(self.step or nearby / 3, span)
        options = {"rtol": self.rtol, "atol": self.atol, "first_step": first}
        if self.problem.is_stiff:
            return integrate.Radau(self.rate, t, z, end, jac=self._slopes, **options)
        is_far = self.problem.method == "DOP853" or span > nearby / 2
        # At the kinks of a schedule, DOP853 underrates its error.
        is_high = is_far and self.rtol <= FINE and self.stride == np.inf
        return (integrate.DOP853 if is_high else integrate.RK45)(self.rate, t, z, end, **options)

    def _slopes(self, t: float, z: Any) -> Any:
        own = sparse.csc_array(self.problem.slopes(self.inputs, t, self.stored.at(t)))
        return sparse.block_diag((-own.T, sparse.csc_array((len(self.inputs),) * 2)), "csc")


def _rate(f: Function, theta: Any) -> Function:
    def weighted(y: Any, theta: Any, t: float, weights: Any) -> Any:
        return np.sum(weights * f(theta, t, y))

    slopes = grad(weighted, (0, 1))

    def rate(t: float, y: Any, adjoint: Any) -> Any:
        return np.concatenate(slopes(y, theta, t, -adjoint))

    return rate
