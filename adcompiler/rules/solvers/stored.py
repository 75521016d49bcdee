"""A solution of an initial value problem, as the adjoint equation reads it."""

import bisect
import math
from typing import Any

import numpy as np

DEGREE = 7  # that of DOP853's interpolant
NODES = np.cos(np.linspace(0.0, np.pi, DEGREE + 1))
TO_POWERS = np.linalg.inv(np.vander(NODES, increasing=True))
POWERS = np.arange(DEGREE + 1.0)


class Stored:
    """SciPy's interpolant up to the time `end`."""

    def __init__(self, solution: Any, end: float) -> None:
        self.solution, self.sign = solution, 1.0 if solution.ts[-1] >= solution.ts[0] else -1.0
        self.end, self.ordered = end, (self.sign * solution.ts).tolist()
        self.pieces: dict[int, tuple[float, float, Any, Any]] = {}

    def _step_before(self, t: float) -> int:
        return bisect.bisect_left(self.ordered, self.sign * t, 1, len(self.ordered) - 1) - 1

    def points(self) -> Any:
        """A row with the time and the state for the start, and for the end of each step."""
        times = np.append(self.solution.ts[: self._step_before(self.end) + 1], self.end)
        return np.vstack((times, self.solution(times))).T

    def stride(self, t: float) -> float:
        """Where the state needed short steps there may be a pulse, which long ones would miss."""
        at = self._step_before(t) - 2
        return self.sign * t - self.ordered[at] if at >= 0 else math.inf

    def at(self, t: float) -> Any:
        """The state. As one polynomial for each step, it costs a fraction of SciPy's call."""
        if (step := self._step_before(t)) not in self.pieces:
            if len(self.pieces) > 8:
                self.pieces.clear()
            first, last = self.solution.ts[step : step + 2].tolist()
            middle, half = 0.5 * (first + last), 0.5 * (last - first)
            states = self.solution.interpolants[step](middle + half * NODES).T
            self.pieces[step] = middle, half, states[0], TO_POWERS @ (states - states[0])
        middle, half, last, coefficients = self.pieces[step]
        return last + (((t - middle) / half) ** POWERS).dot(coefficients)
