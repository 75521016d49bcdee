"""How an integral moves: the integrand's derivative is integrated, under its own error control."""

from __future__ import annotations

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate

from adcompiler.api.coordinates import flat, flat_like, inexact, number, pinned, shaped
from adcompiler.api.derivatives import grad, jvp
from adcompiler.api.linearisation import Function, change_of, order
from adcompiler.api.side_outputs import aside
from adcompiler.rules.solvers.jumps import may_jump, moving_jump
from adcompiler.rules.solvers.maps import Map, outputs
from adcompiler.rules.solvers.models import Model, joined, lifted
from adcompiler.rules.solvers.trajectories import advanced
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

MOST_SEPARATE = (
    2000  # components that are each integrated by `quad`, which copes with singular ends
)
LOOSEST = 1e-6


@dataclass(frozen=True)
class Quadrature:
    """The options are `quad`'s: its points, its weight and its limit."""

    name: str
    low: float
    high: float
    epsabs: float
    epsrel: float
    options: dict[str, Any]

    def of(self, f: Function, size: float) -> Any:
        """The integral of a vector function, beside an integral of this size."""
        count = len(f(self.inner_point))
        if count > MOST_SEPARATE and not self.options.get("weight"):
            return self._trusted(functools.partial(self._together, f), size)
        attempts = (functools.partial(self._alone, f, at) for at in range(count))
        return np.array([self._trusted(attempt, size) for attempt in attempts])

    def _together(self, f: Function, epsabs: float, epsrel: float) -> Any:
        points = self.options.get("points")
        return integrate.quad_vec(f, self.low, self.high, epsabs, epsrel, "max", points=points)

    def _alone(self, f: Function, at: int, epsabs: float, epsrel: float) -> Any:
        options = self.options | {"limit": max(self.options.get("limit", 0), 500)}
        value, error, *report = integrate.quad(
            lambda x: f(x)[at], self.low, self.high, (), 1, epsabs, epsrel, **options
        )
        is_divergent = len(report) > 1 and "divergent" in str(report[1]) and abs(value) > epsabs
        return value, math.inf if is_divergent else error

    def _trusted(self, attempt: Function, size: float) -> Any:
        """A slope is noisier than its function, and too tight a tolerance chases that noise."""
        for epsrel in dict.fromkeys((min(max(self.epsrel, 1e-13), LOOSEST), LOOSEST)):
            epsabs = epsrel * (size or 1e-3)
            if epsrel < LOOSEST and self.epsabs:
                epsabs = max(min(self.epsabs, epsabs), 1e-15 * size)
            value, error = attempt(epsabs, epsrel)
            scale = max(np.max(abs(value)), size, 1e-6)
            if error <= self.epsabs + max(self.epsrel, LOOSEST) * scale < math.inf:
                return value
        raise refusal(
            f"the derivative of the integrand of {self.name} cannot be integrated",
            "Split the integral at its singular points, or remove them by a change of variable.",
        )

    @property
    def inner_point(self) -> float:
        low, high = sorted((self.low, self.high))
        if math.isinf(low) or math.isinf(high):
            return (
                low + 0.618
                if math.isfinite(low)
                else high - 0.618
                if math.isfinite(high)
                else 0.618
            )
        return low + 0.382 * (high - low)


class Integral(Map):
    """Of `model(inputs, x)`. `magnitude` is that of its value."""

    def __init__(
        self,
        rule: Quadrature,
        model: Model,
        inputs: Any,
        size: int,
        magnitude: float,
        scales: Any = None,
    ) -> None:
        super().__init__(inputs, size, scales)
        self.rule, self.model, self.magnitude = rule, model, magnitude
        self.is_checked = False

    @property
    def cost(self) -> int:
        return min(self.size, len(self.inputs))

    def jacobian(self) -> Any:
        if self.matrix is None and self.size < len(self.inputs):
            self.matrix = np.array([self.backward(row) for row in np.eye(self.size)])
        return super().jacobian()

    def forward(self, directions: Any) -> Any:
        f, theta = self.model.function, self.inputs

        def slopes(x: float, direction: Any) -> Any:
            return jvp(f, (theta, x), (direction, None))[1]

        return np.array([self._integrated(slopes, direction) for direction in directions])

    def backward(self, weights: Any) -> Any:
        f, theta, scales = self.model.function, self.inputs, self.scales
        gradient = grad(lambda theta, x, weights: np.sum(weights * f(theta, x)))

        def slopes(x: float, weights: Any) -> Any:
            return scales * gradient(theta, x, weights)

        return self._integrated(slopes, weights) / scales

    def _integrated(self, slopes: Function, vector: Any) -> Any:
        x, vector = self.rule.inner_point, vector.copy()
        compiled, seen = self.model.derived(slopes).compiled(x, vector), {}

        def remembered(x: float) -> Any:
            if x not in seen:
                seen[x] = compiled(x, vector)
            return seen[x]

        with np.errstate(all="ignore"):
            found = self.rule.of(remembered, self.magnitude)
        if not self.is_checked and may_jump(self.model, self.inputs, x):
            self._require_no_moving_jump(sorted(seen))
        self.is_checked = True
        return found

    def _require_no_moving_jump(self, nodes: list[float]) -> None:
        f, rule = self.model.compiled(self.inputs, self.rule.inner_point), self.rule
        # A jump may lie between an end and the node next to it.
        low, high = sorted((rule.low, rule.high))
        before = [low + 1e-6 * (nodes[0] - low)] if math.isfinite(low) else []
        after = [high + 1e-6 * (nodes[-1] - high)] if math.isfinite(high) else []
        points = np.array([*before, *nodes, *after])[:, None]
        place = moving_jump(lambda w, at: f(w, float(at[0])), self.inputs, points)
        if place is not None:
            raise refusal(
                f"the integrand of {rule.name}, or a slope of it, jumps at {place:.6g}, "
                "a place that depends on an active value",
                "Split the integral there, so that the place is a limit.",
            )

    def extended(self, direction: Any) -> Integral:
        f, count = self.model.function, len(self.inputs)

        def slope(w: Any, x: float) -> Any:
            return jvp(f, (w[:count], x), (w[count:], None))[1]

        inputs, magnitude = (
            np.concatenate((self.inputs, direction)),
            self.magnitude * self.length(direction),
        )
        return Integral(
            self.rule,
            self.model.derived(slope),
            inputs,
            self.size,
            magnitude,
            self.scales_with(direction),
        )


def integral(
    name: str,
    f: Function,
    users: Any,
    low: Any,
    high: Any,
    value: Any,
    epsabs: float = 1.49e-8,
    epsrel: float = 1.49e-8,
    **options: Any,
) -> Any:
    """The constant `value`, with the derivatives of the integral of `f`, which wraps `users`."""
    like = inexact(value)
    low, high = (x if isinstance(x, float) else call(_scalar, x) for x in (low, high))
    limits = [x for x in (low, high) if reaches_active(x) and math.isfinite(x)]
    if limits and options.get("weight") or reaches_active(options.get("wvar")):
        raise refusal(
            f"only the integrand of a weighted {name} may be active, not its limits or its weight",
            "Write the weight into the integrand.",
        )

    def integrand(x: Any) -> Any:
        return flat_like(f(x), like)

    if not all(_is_finite(integrand, x) for x in limits):
        return _on_unit_interval(name, f, users, low, high, value, epsabs, epsrel)
    moving = flat(like)
    if reaches_active(f) and low != high:
        rule = Quadrature(
            name, number(low), number(high), number(epsabs), number(epsrel), _constant(options)
        )
        model, leaves = lifted(integrand, users, rule.inner_point)
        inputs, magnitude = joined(leaves), float(np.max(abs(moving), initial=0.0))
        moving = outputs(
            Integral(rule, model, inputs.copy(), len(moving), magnitude), inputs, moving
        )
    for limit, combine in ((high, operator.add), (low, operator.sub)):
        if any(limit is x for x in limits):
            moving = call(
                combine, moving, call(_sliver, integrand, limit, np.zeros(len(moving)), order())
            )
    return pinned(value, call(shaped, moving, like))


def _scalar(x: Any) -> float:
    return float(np.reshape(x, -1)[0])


def _constant(options: dict[str, Any]) -> dict[str, Any]:
    points = options.get("points")
    return options | {"points": None if points is None else np.array(points, float)}


def _sliver(f: Function, limit: Any, nothing: Any, orders: int) -> Any:
    """What the integral gains as a limit moves from where it is."""
    step = change_of(limit)
    return advanced(lambda x, y: f(x), limit - step, nothing, step, orders)


def _is_finite(f: Function, x: float) -> bool:
    try:
        with aside(), np.errstate(all="ignore"):
            return bool(np.isfinite(f(float(x))).all())
    except (ArithmeticError, ValueError):
        return False


def _on_unit_interval(name: str, f: Function, users: Any, low: Any, high: Any, *rest: Any) -> Any:
    """A singular end that moves is held still by a change of variable."""
    if math.isinf(low) or math.isinf(high):
        shift = low if math.isinf(high) else high
        ends = (0.0 if x is shift else float(x) for x in (low, high))
        return integral(name, lambda s: f(shift + s), users, *ends, *rest)
    stretched = functools.partial(_stretched, f, low, high)
    return integral(name, stretched, users, 0.0, 1.0, *rest)


def _stretched(f: Function, low: Any, high: Any, s: float) -> Any:
    """The cosine is flat at both ends, which also tames an inverse square root."""
    part = 0.5 - 0.5 * np.cos(np.pi * s)
    return (high - low) * 0.5 * np.pi * np.sin(np.pi * s) * f(low + (high - low) * part)
