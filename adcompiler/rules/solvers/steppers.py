"""The class `ode` and the steppers behind `solve_ivp`, which keep their state between calls."""

from typing import Any

import numpy as np
from scipy import integrate

from adcompiler.api.controls import stop_gradient
from adcompiler.api.coordinates import flat, number
from adcompiler.api.side_outputs import Watch, aside, failed
from adcompiler.rules.shared.scipy_private import private
from adcompiler.rules.solvers.initial_values import DenseOutput
from adcompiler.rules.solvers.runs import Run, solves
from adcompiler.rules.solvers.trajectories import Trajectory
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

EXPLICIT = ("dopri5", "dop853")


def _require(run: Run, solver: Any, *names: str) -> None:
    """These classes have no public way to their settings, or to replace their state."""
    if not all(hasattr(solver, name) for name in names):
        reason = f"the rule for {run.name} does not fit this release of SciPy"
        raise refusal(reason, "Use scipy.integrate.solve_ivp.")


@solves(private("scipy.integrate:ode"), "integrate")
def ode_integrate(run: Run) -> Any:
    solver, run.name = run["self"], "ode.integrate"
    _require(run, solver, "_y", "_integrator")
    f, args, stepper = solver.f, solver.f_params, solver._integrator
    path = Trajectory(run.name, lambda t, y: f(t, y, *args), f, solver.t, solver._y)
    solver._y, solver.t = np.array(solver._y), number(solver.t)
    watch = Watch(run.name, f, args, solver.jac, getattr(stepper, "solout", None))
    solver.f = path.recorded(f)
    try:
        with aside():
            y = run.solver(*run.args, **run.kwargs).copy()
    finally:
        solver.f = f
    watch.withhold_changes()
    run.watch, time = watch, number(solver.t)
    if time == run["t"]:
        time = call(float, run["t"])
    is_stiff = type(stepper).__name__ not in EXPLICIT and getattr(stepper, "meth", 2) == 2
    path.solved(
        y, stepper.rtol, stepper.atol, is_stiff, max_step=number(stepper.max_step) or np.inf
    )
    if solver.successful():
        y = path.like_scipys(y, path.real_states(call(flat, time), y[None]))
    else:
        y = failed(y, "ode.integrate stopped short of a solution", "Let it converge.")
    solver._y, solver.t = y, time
    return y


@solves(integrate.OdeSolver, "step")
def step(run: Run) -> Any:
    solver = run["self"]
    _require(run, solver, "_fun", *["_lsoda_solver"] * isinstance(solver, integrate.LSODA))
    f, t0, y0, run.name = solver._fun, solver.t, solver.y, type(solver).__name__
    path = Trajectory(
        run.name, (lambda t, y: f(t, y[:, None])) if solver.vectorized else f, f, t0, y0
    )
    solver.t, solver.y, run.watch = number(t0), np.array(y0), Watch(run.name, f)
    with aside():
        message = run.solver(solver)
    if solver.status == "failed":
        solver.t, solver.y = t0, y0
        return message
    settings = solver._lsoda_solver._integrator if isinstance(solver, integrate.LSODA) else solver
    path.solved(solver.y, settings.rtol, settings.atol, bool(solver.nlu), run.name)
    time = call(float, solver.t_bound) if solver.status == "finished" else number(solver.t)
    y = path.like_scipys(solver.y, path.real_states(call(flat, time), solver.y[None]))
    moved = {"y_old": y0, "f": run.side_outputs(getattr(solver, "f", None))}
    vars(solver).update({name: x for name, x in moved.items() if hasattr(solver, name)})
    solver.t_old, solver.t, solver.y, solver._last_step = t0, time, y, path
    return message


@solves(integrate.OdeSolver, "dense_output")
def dense_output(run: Run) -> Any:
    solver = run["self"]
    with aside():
        interpolant = stop_gradient(run.solver(solver))
    ends = call(np.array, [solver.t_old, solver.t], float)
    return DenseOutput(integrate.OdeSolution(ends.copy(), [interpolant]), solver._last_step, ends)
