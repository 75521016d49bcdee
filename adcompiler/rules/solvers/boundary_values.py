"""`solve_bvp`. Each derivative solves a boundary value problem on a mesh of its own."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import integrate

from adcompiler import table
from adcompiler.api.coordinates import flat, pinned, shaped
from adcompiler.api.derivatives import jvp
from adcompiler.api.linearisation import Function, change_of, order
from adcompiler.api.side_outputs import aside, withheld
from adcompiler.rules.solvers.closures import Copy, Snapshot
from adcompiler.rules.solvers.jumps import moving_jump
from adcompiler.rules.solvers.maps import Map, outputs
from adcompiler.rules.solvers.models import joined
from adcompiler.rules.solvers.runs import Run, solves
from adcompiler.rules.solvers.trajectories import advanced
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

MOST_PROBES = 40  # stretches of the mesh that are searched for a jump


@dataclass(eq=False)
class Problem(Snapshot):
    """`y' = rate(w, x, y, p)` and `ends(w, ya, yb, p) = 0`, with a guess on a mesh."""

    rate: Function
    ends: Function
    w: Any
    x: Any
    y: Any
    p: Any
    options: dict[str, Any]
    extensions: dict[bytes, Problem] = field(default_factory=dict)

    @functools.cached_property
    def solution(self) -> Any:
        rate, ends = (functools.partial(f, self.w) for f in (self.rate, self.ends))
        if not self.p.size:
            rate, ends = (functools.partial(_with_last, f, self.p) for f in (rate, ends))
        found = integrate.solve_bvp(
            rate, ends, self.x, self.y, self.p if self.p.size else None, **self.options
        )
        if not found.success:
            raise refusal(
                f"the derivative of what solve_bvp found has no solution: {found.message}",
                "Check that the solution is isolated.",
            )
        found.p = self.p if found.p is None else found.p
        return found

    def along(self, direction: Any) -> Problem:
        """The problem for the solution and its derivative together."""
        if (key := direction.tobytes()) not in self.extensions:
            self.require_no_moving_jump()
            singular = self.options["S"]
            self.extensions[key] = Problem(
                functools.partial(_doubled, self.rate, 1),
                functools.partial(_doubled, self.ends, None),
                np.concatenate((self.w, direction)),
                self.x,
                np.concatenate((self.y, 0 * self.y)),
                np.concatenate((self.p, 0 * self.p)),
                self.options | {"S": None if singular is None else np.kron(np.eye(2), singular)},
            )
        return self.extensions[key]

    def require_no_moving_jump(self) -> None:
        if self.extensions:
            return
        nodes, like = (
            np.unique(np.linspace(0, len(self.x) - 1, MOST_PROBES).astype(int)),
            self.y[:, :1],
        )
        points = np.array([[self.x[at], *flat(self.y[:, at])] for at in nodes])
        place = moving_jump(
            lambda w, at: flat(self.rate(w, at[:1], shaped(at[1:], like), self.p)), self.w, points
        )
        if place is not None:
            raise refusal(
                f"the right-hand side of solve_bvp, or a slope of it, jumps at {place:.6g}, "
                "a place that depends on an active value",
                "Solve for the two sides of that place as separate unknowns.",
            )


def _with_last(f: Function, last: Any, *args: Any) -> Any:
    return f(*args, last)


def _doubled(f: Function, fixed: int | None, *args: Any) -> Any:
    """Each argument but the fixed one has a tangent in its second half, and so has the result."""
    primals = [x if at == fixed else x[: len(x) // 2] for at, x in enumerate(args)]
    tangents = [None if at == fixed else x[len(x) // 2 :] for at, x in enumerate(args)]
    return np.concatenate(jvp(f, primals, tangents))


class Sampled(Map):
    """The last `states` rows of the solution at some points, and its last `unknowns` parameters."""

    def __init__(
        self, problem: Problem, points: Any, states: int, unknowns: int, scales: Any = None
    ) -> None:
        size = (states * len(points) + unknowns) * (2 if np.iscomplexobj(problem.y) else 1)
        super().__init__(problem.w, size, scales)
        self.problem, self.points, self.states, self.unknowns = problem, points, states, unknowns

    def forward(self, directions: Any) -> Any:
        found = [self.problem.along(direction).solution for direction in directions]
        parts = (
            (x.sol(self.points)[-self.states :].ravel(), x.p[len(x.p) - self.unknowns :])
            for x in found
        )
        return np.array([flat(np.concatenate(part)) for part in parts])

    def extended(self, direction: Any) -> Sampled:
        with aside():
            problem = self.problem.along(direction)
            problem = replace(
                problem,
                x=problem.solution.x,
                y=problem.solution.y,
                p=problem.solution.p,
                extensions={},
            )
        return Sampled(
            problem, self.points, self.states, self.unknowns, self.scales_with(direction)
        )


class Profile:
    """Stands for the spline of the solution. The differential equation gives its derivatives."""

    def __init__(self, plain: Any, problem: Problem, inputs: Any, ends: Any) -> None:
        self._plain, self._problem, self._inputs, self._ends = plain, problem, inputs, ends

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if reaches_active(self):
            raise refusal(
                f"no derivative is known for sol.{name} of solve_bvp", "Call sol instead."
            )
        return getattr(self._plain, name)

    def on_mesh(self, points: Any) -> tuple[Any, Any]:
        """The states and the parameters, at points that move with the ends of the mesh."""
        problem, states = self._problem, self._plain(points)
        value = np.concatenate((states.ravel(), problem.p))
        sampled = Sampled(problem, points.copy(), len(states), len(problem.p))
        moving = call(shaped, outputs(sampled, self._inputs, flat(value)), value)
        return moving[: states.size].reshape(states.shape), moving[states.size :]

    def slopes(self, points: Any, states: Any, p: Any) -> Any:
        return call(
            _slopes,
            self._problem.rate,
            self._inputs,
            self._problem.x,
            self._ends,
            points,
            states,
            p,
        )

    def __call__(self, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
        value, mesh = self._plain(x, nu, extrapolate), self._problem.x
        if not reaches_active(self, x):
            return value
        points = call(_rescaled, call(flat, x), self._ends, mesh[[0, -1]])
        moves, is_singular = reaches_active(points), self._problem.options["S"] is not None
        if (
            nu > 1
            or (is_singular and (nu or moves))
            or np.any(abs(points - np.clip(points, *mesh[[0, -1]])) > 1e-9 * np.ptp(mesh))
        ):
            reason = "no derivative is known for this reading of the solution of solve_bvp"
            return withheld(value, reason, "Read the states or their slopes, within the mesh.")
        states, p = self.on_mesh(points.copy())
        if moves:
            rate = functools.partial(
                _with_last, functools.partial(self._problem.rate, self._inputs), p
            )
            states = call(advanced, rate, points.copy(), states, call(change_of, points), order())
        return pinned(value, self.slopes(points, states, p) if nu else states)


def _rescaled(x: Any, old: Any, new: Any) -> Any:
    """The same numbers, if the two pairs of ends are."""
    return x + change_of(
        new[0] - old[0] + (x - old[0]) * ((new[1] - new[0]) / (old[1] - old[0]) - 1)
    )


def _slopes(rate: Function, w: Any, mesh: Any, ends: Any, points: Any, states: Any, p: Any) -> Any:
    return rate(w, points, states, p) * ((mesh[-1] - mesh[0]) / (ends[1] - ends[0]))


@solves(integrate, "solve_bvp")
def solve_bvp(run: Run) -> Any:
    result, f, bc, has_p = run.solve(), run.function, run["bc"], run["p"] is not None
    run.ended(bool(result.success), in_python=True)
    run.require_convergence(run.converged)
    if reaches_active(run["S"]):
        raise refusal(
            "no derivative is known for solve_bvp, argument S",
            "Write that term into the right-hand side.",
        )
    ends, (a, b) = call(np.take, call(flat, run["x"]), [0, -1]), result.x[[0, -1]]

    def rate(x: Any, y: Any, p: Any) -> Any:
        """On the mesh as it is now, which is stretched when its ends move."""
        stretch = (ends[1] - ends[0]) / (b - a)
        x = x + (ends[0] - a) + (x - a) * (stretch - 1)
        return stretch * np.asarray(f(x, y, p) if has_p else f(x, y))

    def either(is_rate: bool, *args: Any) -> Any:
        return rate(*args) if is_rate else np.asarray(bc(*args) if has_p else bc(*args[:2]))

    leaves: list[Any] = []
    copy = Copy(either, leaves)
    inputs, p = joined(leaves), result.p if has_p else np.zeros(0, result.y.dtype)
    options = {name: run[name] for name in ("S", "tol", "bc_tol")} | {
        "max_nodes": 10 * run["max_nodes"]
    }
    problem = Problem(
        lambda w, *args: copy(w, True, *args),
        lambda w, *args: copy(w, False, *args),
        inputs.copy(),
        result.x.copy(),
        result.y.copy(),
        p.copy(),
        options,
    )
    profile = Profile(result.sol, problem, inputs, ends)
    states, p = profile.on_mesh(result.x)
    known = {
        "sol": profile,
        "y": pinned(result.y, states),
        "p": pinned(result.p, p) if has_p else None,
    }
    known["x"] = call(_rescaled, result.x, result.x[[0, -1]], ends)
    if run["S"] is None:
        known["yp"] = pinned(result.yp, profile.slopes(result.x, states, p))
    return run.answer(result, known)


table.native(Profile.__call__, Profile.__getattr__)
