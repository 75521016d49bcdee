"""`solve_ivp` and `odeint`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import integrate

from adcompiler import table
from adcompiler.api.coordinates import flat, number, pinned, shaped
from adcompiler.api.implicit import root_of
from adcompiler.api.linearisation import NoRootError, order
from adcompiler.api.side_outputs import failed, withheld
from adcompiler.rules.solvers.runs import Run, solves
from adcompiler.rules.solvers.trajectories import Trajectory, advanced
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

ODEINT_TOLERANCE = 1.49012e-8


@solves(integrate, "odeint")
def odeint(run: Run) -> Any:
    f, args, times = run.function, run["args"], call(flat, run["t"])
    rate = (lambda t, y: f(t, y, *args)) if run["tfirst"] else (lambda t, y: f(y, t, *args))
    if not (len(times) and isinstance(args, tuple)) or np.iscomplexobj(run["y0"]):
        run.solve()  # which raises SciPy's own error
        raise refusal("odeint needs real states, and at least one time")
    path = Trajectory(run.name, rate, f, call(_first, times), run["y0"])
    is_watched = not path.model.is_region or run["Dfun"] is not None
    states, report = run.solve(is_watched, func=path.recorded(f, run["tfirst"]), full_output=True)
    if "successful" not in report["message"] and np.ptp(times):
        reason = f"odeint stopped short of a solution: {report['message']}"
        return failed(
            (states, report) if run["full_output"] else states, reason, "Let it converge."
        )
    rtol, atol = (ODEINT_TOLERANCE if run[x] is None else run[x] for x in ("rtol", "atol"))
    stops = () if run["tcrit"] is None else np.array(run["tcrit"], float).ravel()
    path.solved(
        states, rtol, atol, report["nje"].any(), max_step=number(run["hmax"]) or np.inf, stops=stops
    )
    states = path.real_states(times, states)
    return (states, run.side_outputs(report)) if run["full_output"] else states


def _first(times: Any) -> Any:
    return times[0]


@solves(integrate, "solve_ivp")
def solve_ivp(run: Run) -> Any:
    f, args, options = run.function, () if run["args"] is None else run["args"], run["options"]
    rate = (
        (lambda t, y: f(t, y[:, None], *args))
        if run["vectorized"]
        else (lambda t, y: f(t, y, *args))
    )
    t0, end = call(_ends, run["t_span"])
    path = Trajectory(run.name, rate, f, t0, run["y0"])
    calls_more = run["events"] is not None or callable(options.get("jac"))
    # The adjoint and the search for jumps read the interpolant, which these methods give for free.
    is_free = run["events"] is None and run["method"] in ("RK23", "RK45", "Radau", "BDF", "LSODA")
    is_dense = run["dense_output"] or (is_free and path.wants_interpolant)
    is_watched = calls_more or not path.model.is_region
    result = run.solve(is_watched, fun=path.recorded(f), dense_output=is_dense)
    states = np.reshape(result.y, (len(path.like), -1)).T
    path.solved(
        states,
        options.get("rtol", 1e-3),
        options.get("atol", 1e-6),
        bool(result.nlu or result.njev),
        getattr(run["method"], "__name__", run["method"]),
        max_step=number(options.get("max_step", np.inf)),
    )
    path.problem.solution = None if np.iscomplexobj(states) else result.sol
    result.sol = result.sol if run["dense_output"] else None
    # The steps that SciPy chose are constants, but for the two ends.
    last = end if result.status == 0 else None
    if run["events"] is not None:
        stop = _follow_events(run, path, result, args)
        last = stop if result.status == 1 else last
    if run["t_eval"] is None:
        result.t = _between(result.t, t0, last)
    elif len(result.t) and reaches_active(run["t_eval"]):
        result.t = pinned(np.asarray(result.t, float), call(flat, run["t_eval"])[: len(result.t)])
    if len(result.t):
        result.y = path.like_scipys(
            result.y, _sampled(path, result.t, states, run["t_eval"] is None), by_column=True
        )
    if result.sol is not None:
        result.sol = DenseOutput(result.sol, path, _between(result.sol.ts, t0, last))
    return result


def _ends(span: Any) -> Any:
    t0, end = span
    return float(t0), float(end)


def _between(times: Any, first: Any, last: Any) -> Any:
    """These times, of which the first and the last move as given."""
    if not reaches_active(first, last):
        return times
    return pinned(times, call(_with_ends, times, first, times[-1] if last is None else last))


def _with_ends(values: Any, first: Any, last: Any) -> Any:
    values = values.copy()
    values[-1], values[0] = last, first
    return values


def _sampled(path: Trajectory, times: Any, states: Any, only_ends_move: bool) -> Any:
    if not (only_ends_move and reaches_active(times)):
        return path.real_states(times if times.dtype == float else times.astype(float), states)
    moving = path.real_states(times.copy(), states)
    return call(_carried_ends, path.rate, times, times.copy(), moving, order())


def _carried_ends(rate: Any, times: Any, fixed: Any, states: Any, orders: int) -> Any:
    first = advanced(rate, fixed[0], states[0], times[0] - fixed[0], orders)
    last = advanced(rate, fixed[-1], states[-1], times[-1] - fixed[-1], orders)
    return _with_ends(states, first, last)


def _follow_events(run: Run, path: Trajectory, result: Any, args: Any) -> Any:
    """Give the events their derivatives. The result is the time of the last, if there is one."""
    events = [run["events"]] if callable(run["events"]) else list(run["events"])
    times = np.concatenate(result.t_events)
    if not len(times):
        return None
    states = np.concatenate([y for y in result.y_events if len(y)])
    rows, moved = iter(path.real_states(times, states)), []
    for at, event in enumerate(events):
        found = [_event(path, event, args, float(t), next(rows)) for t in result.t_events[at]]
        if found:
            ts, ys = (call(np.array, list(part)) for part in zip(*found, strict=True))
            result.t_events[at] = pinned(result.t_events[at], ts)
            result.y_events[at] = path.like_scipys(result.y_events[at], ys)
        moved += [t for t, _ in found]
    return moved[np.argmax(abs(times - path.t0))]


def _event(path: Trajectory, event: Any, args: Any, time: float, y: Any) -> tuple[Any, Any]:
    rate, like, orders = path.rate, path.like, order()

    def state_at(t: Any) -> Any:
        return advanced(rate, time, y, t - time, orders)

    try:
        moved = root_of(lambda t: event(t, shaped(state_at(t), like), *args), time, 1e-3)
    except NoRootError:
        reason = f"the event at t = {time:.6g} does not cross zero with a slope"
        moved = withheld(time, reason, "Use an event function that is smooth, and changes sign.")
    return moved, call(state_at, moved)


class DenseOutput(integrate.OdeSolution):  # type: ignore[misc]
    """SciPy's interpolant gives the values, and the differential equation their derivatives."""

    def __init__(self, plain: Any, path: Trajectory, ts: Any) -> None:
        self._plain, self._path, self.ts = plain, path, ts
        self.n_segments, self.ascending = plain.n_segments, plain.ascending
        self.t_min, self.t_max = call(_ends, ts[:: len(ts) - 1][:: 1 if plain.ascending else -1])

    @property
    def interpolants(self) -> Any:
        if reaches_active(self):
            raise refusal(
                "no derivative is known for the interpolants of a solution", "Call it instead."
            )
        return self._plain.interpolants

    def __call__(self, t: Any) -> Any:
        states, path = self._plain(t), self._path
        if state.level is None:
            return states
        times = call(flat, t)
        margin = 1e-9 * (self.t_max - self.t_min)
        is_behind = (times < self.t_min) if self.ascending else (times > self.t_max)
        if np.any(is_behind | (times < self.t_min - margin) | (times > self.t_max + margin)):
            reason = "the solution of solve_ivp is read outside the span that was integrated"
            return withheld(states, reason, "Integrate over all the times that are needed.")
        moving = path.real_states(times, states.reshape(len(path.like), -1).T)
        return path.like_scipys(states, moving, by_column=True)


table.native(DenseOutput.__call__, DenseOutput.interpolants.fget)  # type: ignore[attr-defined]
