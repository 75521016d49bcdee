"""The solution of an initial value problem, at times that may be active."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcompiler.api.controls import stop_gradient
from adcompiler.api.coordinates import flat, flat_like, inexact, number, pinned, shaped
from adcompiler.api.linearisation import Function, order
from adcompiler.api.side_outputs import failed
from adcompiler.ir import primitives as p
from adcompiler.rules.solvers.flows import Flow
from adcompiler.rules.solvers.maps import FEW, outputs
from adcompiler.rules.solvers.memory import MEMORY_ADVICE, Calls
from adcompiler.rules.solvers.models import joined, lifted
from adcompiler.rules.solvers.problems import Problem
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import reaches_active
from adcompiler.twin.dispatch import call


def advanced(rate: Function, t: Any, y: Any, step: Any, orders: int) -> Any:
    """The state a vanishing step later, with so many orders of derivatives right.

    Euler's method in 1, 2, ... parts, extrapolated to infinitely many, has that order.
    """
    result = y
    for parts, weight in _extrapolation(p.static(orders)):
        gain = 0.0 * y
        for k in range(parts):
            gain = gain + step / parts * rate(t + k * step / parts, y + gain)
        result = result + weight * gain
    return result


def _extrapolation(n: int) -> Any:
    counts = range(1, n + 1)
    return [
        (k, (-1) ** (n - k) * k**n / (math.factorial(k) * math.factorial(n - k))) for k in counts
    ]


def carried(rate: Function, times: Any, fixed: Any, states: Any, orders: int) -> Any:
    """States at the `fixed` times, as states at active times with the same values."""
    result = states.copy()
    for at in range(len(times)):
        result[at] = advanced(rate, fixed[at], states[at], times[at] - fixed[at], orders)
    return result


class Trajectory:
    """It is made before SciPy solves the problem, and told afterwards how that went."""

    def __init__(self, name: str, rate: Function, users: Any, t0: Any, y0: Any) -> None:
        like = self.like = inexact(np.ravel(y0))
        self.name, self.t0, self.start = name, number(t0), flat(like)
        self.model, leaves = lifted(
            _in_real_terms(rate, like), users, self.t0 + 0.0, self.start.copy()
        )
        count = len(joined(stop_gradient(leaves)))
        self.rows = np.arange(len(self.start) if reaches_active(t0, y0) else 0)
        if reaches_active(t0):  # from where the solution is at the constant time
            t0, y0 = call(float, t0), call(flat_like, y0, like)
            step, live = call(np.subtract, self.t0, t0), self._rate_for(joined(leaves))
            leaves.append(call(advanced, live, t0, y0, step, order()))
        elif isinstance(y0, list | tuple) and len(y0) == len(self.start):
            self.rows = np.flatnonzero([reaches_active(x) for x in y0])
            leaves += [y0[at] for at in self.rows]
        elif self.rows.size:
            leaves.append(call(flat_like, y0, like))
        self.columns, self.inputs = count + np.arange(len(self.rows)), joined(leaves)
        self.calls, self.has_memory = Calls(like), False

    @property
    def wants_interpolant(self) -> bool:
        return len(self.inputs) > FEW or not self.model.is_region

    def recorded(self, f: Function, tfirst: bool = True) -> Function:
        """What to hand to SciPy. A region is known to have no memory."""
        return f if self.model.is_region else self.calls.recorded(f, tfirst)

    def _rate_for(self, theta: Any) -> Function:
        f = self.model.function
        return lambda t, y: f(theta, t, y)

    @property
    def rate(self) -> Function:
        return self._rate_for(self.inputs)

    def solved(
        self, states: Any, rtol: Any, atol: Any, is_stiff: bool, method: Any = None, **options: Any
    ) -> None:
        """The derivatives get these tolerances, as far as rounding in such states allows."""
        rtol = max(float(np.min(rtol)), 1e-15)
        atol = np.resize(np.asarray(atol, float), len(self.start))
        size = np.max(abs(np.reshape(states, (-1, len(self.like)))), axis=0, initial=0.0)
        size = np.resize(np.nan_to_num(size, posinf=0.0), len(atol))
        atol = np.maximum(atol, 1e-15 * size)
        atol[atol == 0] = rtol * 1e-6
        if method not in ("RK23", "RK45", "DOP853", "Radau", "BDF"):
            method = "BDF" if is_stiff else "RK45" if rtol >= 1e-8 else "DOP853"
        if self.calls.sample:
            self.has_memory = not self.calls.agree_with(self._rate_for(self.inputs.copy()))
        assert state.level
        start = self.name, self.model, self.t0, self.start, self.rows, self.columns
        self.problem = Problem(*start, rtol, atol, method, jit=state.level.jit, **options)

    def real_states(self, times: Any, states: Any) -> Any:
        """SciPy's states, a row for each time, as real vectors with their derivatives."""
        is_complex = np.iscomplexobj(states)
        values = np.hstack((states.real, states.imag)) if is_complex else np.array(states, float)
        if not (values.size and reaches_active(self.inputs, times)):
            return values
        moving = values
        if self.has_memory:
            reason = f"the right-hand side of {self.name} depends on its earlier calls"
            return failed(values, reason, MEMORY_ADVICE)
        if reaches_active(self.inputs):
            flow = Flow(self.problem, self.inputs.copy(), np.array(times), values, len(self.start))
            moving = outputs(flow, self.inputs, values.flatten()).reshape(values.shape)
        return (
            call(carried, self.rate, times, times.copy(), moving, order())
            if reaches_active(times)
            else moving
        )

    def like_scipys(self, states: Any, moving: Any, by_column: bool = False) -> Any:
        """SciPy's own array, with the derivatives of these real vectors."""
        if np.iscomplexobj(self.like):
            moving = call(_complex, moving)
        return pinned(states, moving.T if by_column else moving)


def _in_real_terms(rate: Function, like: Any) -> Function:
    if np.iscomplexobj(like):
        return lambda t, y: flat(np.zeros_like(like) + np.ravel(rate(t, shaped(y, like))))

    def real_rate(t: float, y: Any) -> Any:
        value = np.array(rate(t, y), float)
        return value if value.ndim == 1 else value.reshape(-1)

    return real_rate


def _complex(rows: Any) -> Any:
    half = rows.shape[1] // 2
    return rows[:, :half] + 1j * rows[:, half:]
