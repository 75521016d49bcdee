"""An initial value problem as a function of its inputs, with the settings for solving it again."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler.api.jacobians import jacobian
from adcompiler.rules.solvers.models import Model
from adcompiler.runtime.reports import refusal

MOST_DENSE = 64  # states, up to which dense slopes are cheap
LOOSEST, TIGHTEST = 1e-5, 1e-13


@dataclass(eq=False)
class Problem:
    """`y' = model(inputs, t, y)`. The states at `rows` start as the inputs at `columns`."""

    name: str
    model: Model
    t0: float
    start: Any
    rows: Any
    columns: Any
    rtol: float
    atol: Any  # for each state
    method: str  # one of `solve_ivp`'s that suits it
    max_step: float = np.inf
    stops: Any = ()  # times that no step may cross
    jit: bool = False
    solution: Any = field(default=None, init=False)  # SciPy's own interpolant, if there is one
    checked_span: float = field(default=0.0, init=False)  # in which no jump moves

    @property
    def is_stiff(self) -> bool:
        return self.method in ("BDF", "Radau")

    def tightened(self, factor: float = 1.0) -> tuple[float, Any]:
        """The tolerances. A loose one would let a derivative's error grow unnoticed."""
        rtol = min(max(factor * self.rtol, TIGHTEST), LOOSEST)
        return rtol, self.atol * min(1.0, rtol / self.rtol)

    def slopes(self, inputs: Any, t: float, y: Any) -> Any:
        """Of the rate in the state. They only steer Newton's method, so they need not be exact."""
        is_large = len(y) > MOST_DENSE
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            matrix = jacobian(self.model.function, 2, sparse=is_large)(inputs, t, y)
        np.nan_to_num(matrix.data if is_large else matrix, False, 0.0, 0.0, 0.0)
        return matrix if matrix.shape[0] == len(y) else np.ones((len(y), 1)) @ matrix

    def failure(self) -> Exception:
        return refusal(
            f"the derivative of what {self.name} found cannot be integrated",
            "Check that the solution and the slopes of the right-hand side stay finite.",
        )
