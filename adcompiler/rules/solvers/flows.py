"""How the solution of an initial value problem moves with its start and its parameters.

Forward sensitivities are integrated beside the state, and the adjoint backwards. Either way they
are under the solver's error control themselves.
"""

from __future__ import annotations

import functools
import itertools
import threading
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import integrate, sparse

from adcompiler.api.derivatives import jvp
from adcompiler.api.jacobians import jacobian
from adcompiler.api.linearisation import Function
from adcompiler.api.vmap import vmap
from adcompiler.rules.solvers.adjoints import Adjoint
from adcompiler.rules.solvers.jumps import may_jump, moving_jump, pieces
from adcompiler.rules.solvers.maps import Map
from adcompiler.rules.solvers.models import Model
from adcompiler.rules.solvers.problems import MOST_DENSE, TIGHTEST, Problem
from adcompiler.rules.solvers.stored import Stored
from adcompiler.runtime.reports import refusal

SHORT_STEPS = 2000
_LSODA = threading.Lock()  # in older releases of SciPy, all its runs share their state


class Flow(Map):
    """The last `shown` states at the times. SciPy has found the first ones to be `states`."""

    def __init__(
        self, problem: Problem, inputs: Any, times: Any, states: Any, shown: int, scales: Any = None
    ) -> None:
        super().__init__(inputs, len(times) * shown, scales)
        self.problem, self.times, self.states, self.shown = problem, times, states, shown
        self.sign = -1.0 if np.any(times < problem.t0) else 1.0
        # Each time once, in the order of integration, from the start on.
        everything = self.sign * np.concatenate(([problem.t0], times, self._stops(times)))
        ordered, places = np.unique(everything, return_inverse=True)
        self.grid, self.places = self.sign * ordered, places[1 : len(times) + 1]

    def _stops(self, times: Any) -> Any:
        stops, t0 = np.asarray(self.problem.stops, float), self.problem.t0
        return stops[(stops > t0) & (stops < np.max(times, initial=t0))] if stops.size else stops

    @property
    def examples(self) -> tuple[Any, float, Any]:
        return self.inputs, self.problem.t0 + 0.0, self.problem.start.copy()

    @functools.cached_property
    def _stride(self) -> float:
        """The longest step that misses no part of a schedule."""
        count = pieces(self.problem.model, *self.examples)
        return float(abs(self.grid[-1] - self.grid[0]) / count) if count else np.inf

    def extended(self, direction: Any) -> Flow:
        old, count = self.problem, len(self.inputs)
        f, n, start = old.model.function, len(old.start), np.zeros(len(old.start))
        start[old.rows] = direction[old.columns]

        def rate(w: Any, t: Any, z: Any) -> Any:
            both = np.empty_like(z)
            both[:n], both[n:] = jvp(f, (w[:count], t, z[:n]), (w[count:], None, z[n:]))
            return both

        problem = replace(
            old,
            model=old.model.derived(rate),
            start=np.concatenate((old.start, start)),
            rows=np.concatenate((old.rows, old.rows + n)),
            columns=np.concatenate((old.columns, old.columns + count)),
            atol=np.concatenate((old.atol, old.atol * (self.length(direction) or 1.0))),
        )
        inputs = np.concatenate((self.inputs, direction))
        return Flow(
            problem, inputs, self.times, self.states, self.shown, self.scales_with(direction)
        )

    def forward(self, directions: Any) -> Any:
        self.require_no_moving_jump()
        problem, count = self.problem, len(directions)
        start = np.zeros((count + 1, len(problem.start)))
        start[0], start[1:, problem.rows] = problem.start, directions[:, problem.columns]
        found = start[None]
        if len(self.grid) > 1:
            model = _sensitivities(problem.model, self.inputs, directions, problem.jit)
            rate = model.compiled(problem.t0 + 0.0, start.flatten(), jit=problem.jit)
            found = self._like_scipys(functools.partial(self._side_by_side, rate, start))
        return found[self.places, 1:, -self.shown :].transpose(1, 0, 2).reshape(count, -1)

    def _side_by_side(self, rate: Function, start: Any, max_step: float) -> tuple[Any, Any]:
        """The state and its sensitivities on the grid. Newton's method needs only their blocks."""
        problem, (count, n) = self.problem, start.shape
        rtol, atol = problem.tightened()
        atol = np.tile(atol, count)
        found, max_step = None, min(max_step, self._stride / 4)
        if n <= MOST_DENSE and _LSODA.acquire(blocking=False):
            try:
                found = self._by_lsoda(rate, start, rtol, atol, max_step)
            finally:
                _LSODA.release()
        if found is None:
            blocks = sparse.identity(count)
            found = self._by_solve_ivp(
                rate,
                start.ravel(),
                lambda t, z: sparse.kron(blocks, self.problem.slopes(self.inputs, t, z[:n]), "csc"),
                t_eval=self.grid, rtol=rtol, atol=atol, max_step=max_step,
            ).y.T  # fmt: skip
        found = found.reshape(-1, count, n)
        return found, found[self.places, 0]

    def _by_lsoda(self, rate: Function, start: Any, rtol: float, atol: Any, max_step: float) -> Any:
        """Its stepper is compiled, and it notices stiffness itself. None if it fails."""
        count, n = start.shape

        def bands(t: float, z: Any) -> Any:
            block, (i, j) = np.zeros((2 * n - 1, n)), np.indices((n, n))
            block[i - j + n - 1, j] = self.problem.slopes(self.inputs, t, z[:n])
            return np.tile(block, count)

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", integrate.ODEintWarning)
            found, report = integrate.odeint(
                rate,
                start.ravel(),
                self.grid,
                Dfun=bands,
                ml=n - 1,
                mu=n - 1,
                rtol=rtol,
                atol=atol,
                tcrit=np.append(np.sort(self._stops(self.times)), self.grid[-1]),
                mxstep=100_000,
                hmax=0.0 if max_step == np.inf else max_step,
                tfirst=True,
                full_output=True,
            )
        return found if "successful" in report["message"] and np.isfinite(found).all() else None

    def _by_solve_ivp(self, rate: Function, start: Any, slopes: Function, **options: Any) -> Any:
        problem = self.problem
        options |= {"jac": slopes} if problem.is_stiff else {}
        if np.isfinite(rate(problem.t0, start)).all():  # on a NaN, it would never find a first step
            run = integrate.solve_ivp(rate, self.grid[[0, -1]], start, problem.method, **options)
            if run.success:
                return run
        raise problem.failure()

    def _like_scipys(self, attempt: Function) -> Any:
        """What an integration gives, once its states are those of the user's own."""
        problem, n = self.problem, self.states.shape[1]
        atol, size = problem.atol[:n], np.max(abs(self.states), axis=0)
        found, states = attempt(problem.max_step)
        if np.any(
            abs(states[:, :n] - self.states) > 1000 * atol + min(1000 * problem.rtol, 0.1) * size
        ):
            # One of the two may have stepped over a short pulse.
            span = abs(self.grid[-1] - self.grid[0])
            found, states = attempt(min(problem.max_step, span / SHORT_STEPS))
            if np.any(abs(states[:, :n] - self.states) > 1000 * atol + 0.25 * size):
                message = f"the derivative of {problem.name} is that of a solution far from SciPy's"
                warnings.warn(f"{message}; tighten its tolerances", RuntimeWarning, stacklevel=2)
        return found

    @functools.cached_property
    def _rate(self) -> Function:
        return self.problem.model.compiled(*self.examples)

    @functools.cached_property
    def _stored(self) -> Stored:
        """Along a schedule SciPy's own solution may be coarser than its tolerances say."""
        problem, is_smooth = self.problem, self._stride == np.inf
        rtol, atol = (
            (max(problem.rtol, TIGHTEST), problem.atol) if is_smooth else problem.tightened(0.1)
        )

        def attempt(max_step: float) -> tuple[Any, Any]:
            solution = self._by_solve_ivp(
                functools.partial(self._rate, self.inputs),
                problem.start,
                functools.partial(problem.slopes, self.inputs),
                rtol=rtol,
                atol=atol,
                max_step=min(max_step, self._stride),
                dense_output=True,
            ).sol
            return solution, solution(self.times).T

        return Stored((is_smooth and problem.solution) or self._like_scipys(attempt), self.grid[-1])

    def require_no_moving_jump(self) -> None:
        span = abs(self.grid[-1] - self.grid[0])
        if span > self.problem.checked_span and may_jump(self.problem.model, *self.examples):
            own = self.problem.solution
            points, rate = (
                (Stored(own, self.grid[-1]) if own else self._stored).points(),
                self._rate,
            )
            time = moving_jump(lambda w, at: rate(w, float(at[0]), at[1:]), self.inputs, points)
            if time is not None:
                what = (
                    "right-hand side"
                    if self.shown == len(self.problem.start)
                    else "slope of the right-hand side"
                )
                raise refusal(
                    f"the {what} of {self.problem.name} jumps at t = {time:.6g}, "
                    "at a time or a level that depends on an active value",
                    "End the integration there, by its span or a terminal event, and start anew.",
                )
        self.problem.checked_span = max(span, self.problem.checked_span)

    def backward(self, weights: Any) -> Any:
        self.require_no_moving_jump()
        problem, n = self.problem, len(self.problem.start)
        weights, kicks = weights.reshape(-1, self.shown), np.zeros((len(self.grid), n))
        np.add.at(kicks[:, -self.shown :], self.places, weights)
        z, adjoint = np.zeros(n + len(self.inputs)), None
        halts = kicks.any(axis=1) | np.isin(self.grid, (problem.t0, *problem.stops))
        for at, before in itertools.pairwise(np.flatnonzero(halts)[::-1]):
            z[:n] += kicks[at]
            adjoint = adjoint or Adjoint(
                problem, self.inputs, self._stored, self._stride, self._adjoint_tolerances(weights)
            )
            z = adjoint.carried(z, self.grid[at], self.grid[before]) if z[:n].any() else z
        gradient = z[n:]
        gradient[problem.columns] += (z[:n] + kicks[0])[problem.rows]
        return gradient

    def _adjoint_tolerances(self, weights: Any) -> Any:
        """No error may move the weighted outputs by more than their own tolerance does."""
        problem, n = self.problem, len(self.problem.start)
        sizes = abs(self.states) if n == self.states.shape[1] else np.zeros((1, n))
        errors = problem.atol + problem.rtol * sizes
        allowed = np.max(abs(weights) * errors[:, -self.shown :])
        reach = np.maximum(np.max(sizes, axis=0), abs(problem.start))
        reach[problem.rows] = np.maximum(reach[problem.rows], self.scales[problem.columns])
        return np.concatenate((np.fmin(allowed / reach, problem.rtol), allowed / self.scales))


def _sensitivities(model: Model, theta: Any, directions: Any, jit: bool) -> Model:
    """The rate of the state and of its derivatives, in the quickest form for this model."""
    f = model.function

    def tangent(t: float, y: Any, direction: Any, change: Any) -> Any:
        return jvp(f, (theta, t, y), (direction, None, change))[1]

    def one_by_one(t: float, z: Any) -> Any:
        rows = z.reshape(len(directions) + 1, -1)
        result = np.empty_like(rows)
        result[0] = f(theta, t, rows[0])
        for k in range(len(directions)):
            result[k + 1] = tangent(t, rows[0], directions[k], rows[k + 1])
        return result.reshape(-1)

    tangents = vmap(tangent, (None, None, 0, 0))

    def batched(t: float, z: Any) -> Any:
        rows = z.reshape(len(directions) + 1, -1)
        result = np.empty_like(rows)
        result[0], result[1:] = f(theta, t, rows[0]), tangents(t, rows[0], directions, rows[1:])
        return result.reshape(-1)

    def in_one_run(t: float, z: Any) -> Any:
        rows = z.reshape(len(directions) + 1, -1)
        result = np.empty_like(rows)
        moved = jacobian(
            lambda c: f(theta + c @ directions, t, rows[0] + c @ rows[1:]), mode="forward"
        )
        result[0], result[1:] = f(theta, t, rows[0]), moved(np.zeros(len(directions))).T
        return result.reshape(-1)

    if len(directions) == 1 or (jit and model.is_region):
        return model.derived(one_by_one)
    return model.derived(batched if model.is_region else in_one_run)
