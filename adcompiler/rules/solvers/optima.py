"""How a minimum moves: the gradient stays zero along the free directions, and what binds, binds."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.api.coordinates import flat, inexact, pinned, shaped
from adcompiler.api.derivatives import grad
from adcompiler.api.jacobians import jacobian
from adcompiler.api.linearisation import (
    Function,
    Linearisation,
    NoRootError,
    change_of,
    followed,
    order,
)
from adcompiler.api.side_outputs import aside, withheld, withheld_along
from adcompiler.rules.solvers.runs import Run
from adcompiler.runtime.reach import reaches_active
from adcompiler.twin.dispatch import call

NEAR = 1e-3  # interior methods stop about this far from a constraint that binds
MOST_GUESSES = 8  # at which constraints bind
UNBOUNDED = -np.inf, np.inf


@dataclass
class Constraint:
    """`low <= function(x) <= high`. All three may be active."""

    function: Function
    low: Any
    high: Any


def minimum(
    run: Run,
    objective: Function,
    x: Any,
    value: Any,
    bounds: Any = UNBOUNDED,
    constraints: Any = (),
) -> tuple[Any, Any]:
    """The place and the value that a solver found, with their derivatives."""
    if run.converged and not reaches_active(objective, bounds, constraints):
        return x, value
    problem = _Problem(objective, inexact(x), bounds, constraints)
    conditions = problem.conditions()
    try:
        z = conditions.root(run.reach)
    except NoRootError as error:
        if not error.is_multiple:
            raise
        return _one_of_many(run, problem, conditions, x, value)
    x = pinned(x, call(shaped, z, problem.like))
    return x, None if value is None else pinned(value, call(objective, x))


def _one_of_many(
    run: Run, problem: _Problem, conditions: Linearisation, x: Any, value: Any
) -> tuple[Any, Any]:
    """What is the same at all the places, such as the value, still has first derivatives."""
    fault = (
        f"the minimum that {run.name} found is not isolated, or has no curvature",
        "Remove the redundant unknowns, or add a penalty.",
    )
    if order() > 1:
        return withheld((x, value), *fault)  # type: ignore[no-any-return]
    value = None if value is None else pinned(value, problem.envelope())
    if not (family := conditions.family()):
        return withheld(x, *fault), value
    z = withheld_along(followed(conditions.residual, family[0], conditions.z), family[1], *fault)
    return pinned(x, call(shaped, z, problem.like)), value


class _Problem:
    """A guess at which bounds and constraints bind. A constraint's slack is never negative."""

    def __init__(self, objective: Function, like: Any, bounds: Any, constraints: Any) -> None:
        self.like, self.x = like, flat(like)
        self.cost: Function = lambda x: np.sum(objective(shaped(x.copy(), like)))
        self.lower, self.upper = (call(_spread, side, self.x.size) for side in bounds)
        self.slack, self.is_equality = _slacks(constraints, like)
        self.near = NEAR * np.max(abs(self.x), initial=0.0) + 1e-8
        with aside(), np.errstate(all="ignore"):
            self._guess()

    def _guess(self) -> None:
        x = self.x
        low, high = x - self.lower <= self.near, self.upper - x <= self.near
        self.binds = self.is_equality
        self.multipliers = np.zeros(self.binds.size)
        slope = grad(self.cost)(x) if low.any() or high.any() or self.binds.size else 0 * x
        if self.binds.size:
            normals = jacobian(self.slack)(x)
            self.binds = _independent(normals, self.is_equality)
            close = self.slack(x) <= self.near * np.linalg.norm(normals, axis=1)
            close = np.where(self.is_equality, self.binds, close)
            unit = np.eye(x.size)
            # Of constraints that depend on each other, this leaves out all that can be spared.
            pushes = np.vstack([normals[close], -normals[self.binds], unit[low], -unit[high]])
            if len(pushes) and np.isfinite(pushes).all() and np.isfinite(slope).all():
                weights = optimize.nnls(pushes.T, slope, maxiter=30 * len(pushes))[0]
                ends = np.cumsum([close.sum(), self.binds.sum(), low.sum()])
                self.multipliers[close], against, up, down = np.split(weights, ends)
                self.multipliers[self.binds] -= against
                slope = unit[low].T @ up - unit[high].T @ down
            self.binds |= self.multipliers != 0
        self.at_lower, self.at_upper = low & (slope > 0), high & (slope < 0)
        self.at_lower |= (self.lower == self.upper) & ~self.at_upper

    def _lagrangian(self) -> Function:
        cost, slack, binding = self.cost, self.slack, np.flatnonzero(self.binds)
        if not binding.size:
            return lambda x, multipliers: cost(x)
        return lambda x, multipliers: cost(x) - multipliers @ slack(x)[binding]

    def _held_at(self) -> Any:
        return call(_chosen, self.at_lower, self.lower, self.at_upper, self.upper)

    def _equations(self) -> Function:
        slope, slack, binding = grad(self._lagrangian()), self.slack, np.flatnonzero(self.binds)
        held, bound, size = self.at_lower | self.at_upper, self._held_at(), self.x.size

        def stationary(z: Any) -> Any:
            return np.where(held, z[:size] - bound, slope(z[:size], z[size:]))

        if not binding.size:
            return stationary
        return lambda z: np.concatenate((stationary(z), slack(z[:size])[binding]))

    def conditions(self) -> Linearisation:
        """The equations, for a guess that still holds after a Newton step to the exact optimum."""
        for _ in range(MOST_GUESSES):
            z = np.concatenate((self.x, self.multipliers[self.binds]))
            found = Linearisation(self._equations(), z)
            with aside(), np.errstate(all="ignore"):
                if not np.isfinite(found.step).all() or not self._revised(z - found.step):
                    return found
        raise NoRootError

    def _revised(self, z: Any) -> bool:
        """Let go of what would have to pull, and take hold of what is crossed."""
        x, multipliers = np.split(z, [self.x.size])
        tiny, before = 1e-6 * self.near, (self.at_lower, self.at_upper, self.binds)
        slope = 0 * x
        if self.at_lower.any() or self.at_upper.any():
            inside = np.clip(x, self.lower, self.upper)
            slope = grad(self._lagrangian())(inside, multipliers)
        noise = 1e-9 * np.max(
            abs(np.concatenate((slope, multipliers))),
            initial=0.0,
            where=np.isfinite(np.concatenate((slope, multipliers))),
        )
        is_fixed = self.lower == self.upper
        self.at_lower = np.where(self.at_lower, is_fixed | ~(slope < -noise), x < self.lower - tiny)
        self.at_upper = np.where(self.at_upper, is_fixed | ~(slope > noise), x > self.upper + tiny)
        if self.binds.size:
            crossed = (self.slack(x) < -tiny) & ~self.is_equality
            self.multipliers = np.zeros(self.binds.size)
            self.multipliers[self.binds] = multipliers
            self.binds = np.where(
                self.binds, self.is_equality | (self.multipliers >= -noise), crossed
            )
        return not all(map(np.array_equal, before, (self.at_lower, self.at_upper, self.binds)))

    def envelope(self) -> Any:
        """A number with the first derivatives of the least value."""
        x = call(np.add, self.x, call(change_of, self._held_at()))
        return call(self._lagrangian(), x, self.multipliers[self.binds])


def _spread(bound: Any, size: int) -> Any:
    return np.broadcast_to(flat(bound), (size,)).copy()


def _chosen(at_lower: Any, lower: Any, at_upper: Any, upper: Any) -> Any:
    return np.where(at_lower, lower, np.where(at_upper, upper, 0.0))


def _independent(normals: Any, among: Any) -> Any:
    """Those of some constraints that the ones before them do not imply."""
    kept, basis = np.zeros_like(among), np.zeros((0, normals.shape[1]))
    for at in np.flatnonzero(among):
        rest = normals[at] - (basis @ normals[at]) @ basis
        if np.linalg.norm(rest) > 1e-10 * np.linalg.norm(normals[at]):
            kept[at], basis = True, np.vstack([basis, rest / np.linalg.norm(rest)])
    return kept


def _slacks(constraints: list[Constraint], like: Any) -> tuple[Function, Any]:
    """One function for all the finite sides of the constraints, and which have to be zero."""
    parts, equalities = [], []
    for constraint in constraints:
        with aside():
            size = np.size(constraint.function(like.copy()))
        low, high = (call(_spread, side, size) for side in (constraint.low, constraint.high))
        above = np.flatnonzero(np.isfinite(low))
        below = np.flatnonzero(np.isfinite(high) & (low != high))
        parts.append(_slack(constraint.function, like, low, high, above, below))
        equalities += [(low == high)[above], np.zeros(below.size, bool)]

    def slack(x: Any) -> Any:
        return np.concatenate([part(x) for part in parts])

    return slack, np.fromiter(itertools.chain(*equalities), bool)


def _slack(function: Function, like: Any, low: Any, high: Any, above: Any, below: Any) -> Function:
    def slack(x: Any) -> Any:
        value = flat(function(shaped(x.copy(), like)))
        return np.concatenate((value[above] - low[above], high[below] - value[below]))

    return slack
