"""Derivatives of any order, for a solver that can find its first ones in both directions.

The derivative along a direction is a problem of the same kind, and the rest is the chain rule.
"""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.api.controls import stop_gradient
from adcompiler.api.linearisation import generic, linear, order
from adcompiler.api.side_outputs import aside, by_rule, failed
from adcompiler.errors import DifferentiationError, Location
from adcompiler.rules.solvers.closures import Snapshot
from adcompiler.runtime.levels import entered
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import current_location
from adcompiler.twin.dispatch import call

FEW = 16  # so many directions cost about as much as a solve backwards
LARGEST_MATRIX = 20_000_000


class Map(Snapshot, ABC):
    """A real vector of `size` outputs, as a function of `inputs`, near their present values."""

    def __init__(self, inputs: Any, size: int, scales: Any = None) -> None:
        self.inputs, self.size = inputs, size
        # An absolute tolerance of the outputs holds for a change of the inputs by this much.
        self.scales = np.maximum(abs(inputs), 1.0) if scales is None else scales
        self.place: Location | None = None
        self.matrix: Any = None
        self.solves = 0

    @abstractmethod
    def forward(self, directions: Any) -> Any:
        """A row of derivatives of the outputs for each direction, none longer than `scales`."""

    def backward(self, weights: Any) -> Any:
        """The gradient of the weighted outputs. No weight is larger than one."""
        return weights @ self.jacobian()

    @abstractmethod
    def extended(self, direction: Any) -> Map:
        """The derivative along a direction, as a map of the inputs and then that direction."""

    def jacobian(self) -> Any:
        if self.matrix is None:
            self.matrix = self.forward(np.diag(self.scales)).T / self.scales
        return self.matrix

    @property
    def cost(self) -> int:
        """Of the whole Jacobian, in directions."""
        return len(self.inputs)

    def length(self, direction: Any) -> float:
        return float(np.max(abs(direction) / self.scales, initial=0.0))

    def scales_with(self, direction: Any) -> Any:
        return np.concatenate((self.scales, self.scales * (self.length(direction) or 1.0)))

    def _wants_matrix(self) -> bool:
        """A Jacobian or a Hessian asks for many products, which the matrix serves sooner."""
        self.solves += 1
        is_due = self.cost <= FEW or (self.solves > 2 and self.solves * FEW / 2 > self.cost)
        return self.matrix is not None or (
            is_due and self.size * len(self.inputs) <= LARGEST_MATRIX
        )

    def pushed(self, direction: Any) -> Any:
        if not (known := np.isfinite(direction)).all():
            reached = self.pushed(~known * generic(len(direction))) != 0
            return np.where(reached, np.nan, self.pushed(np.where(known, direction, 0.0)))
        if not (length := self.length(direction)):
            return np.zeros(self.size)
        with aside(self.place), np.errstate(all="ignore"):
            if self.solves and self._wants_matrix():
                return self.jacobian() @ direction
            self.solves = self.solves or 1
            return length * self.forward(direction[None] / length)[0]

    def pulled(self, weights: Any) -> Any:
        if not 0 < (length := np.max(abs(weights), initial=0.0)) < np.inf:
            return np.full(len(self.inputs), length * 0.0 if length == 0 else np.nan)
        with aside(self.place), np.errstate(all="ignore"):
            if self._wants_matrix():
                return weights @ self.jacobian()
            return length * self.backward(weights / length)

    def along(self, direction: Any) -> Map:
        extended = self.extended(stop_gradient(direction))
        extended.place = self.place
        return extended


def outputs(f: Map, inputs: Any, value: Any) -> Any:
    """The constant vector `value`, with the derivatives of the map at the active `inputs`."""
    if not (value.size and inputs.size):
        return value
    if order() == 1 and f.cost <= FEW and np.isfinite(inputs).all():
        try:
            with entered(None), np.errstate(all="ignore"):
                matrix = f.jacobian()
        except DifferentiationError as error:
            return failed(value, error.reason, error.advice, error.location)
        return call(_moved, value, matrix, inputs)
    f.place = current_location()
    return _attached(f, value, inputs)


def _moved(value: Any, matrix: Any, inputs: Any) -> Any:
    return value - matrix @ (stop_gradient(inputs) - inputs)


def _attached(f: Map, value: Any, w: Any) -> Any:
    if not reaches_active(w):
        return value
    again = functools.partial(_attached, f, value)
    return by_rule(
        again,
        lambda w: (again(w), lambda g: (_pulled(f, w, g),)),
        lambda primals, tangents: (again(*primals), _pushed(f, *primals, *tangents)),
        w,
    )


def _pushed(f: Map, w: Any, direction: Any) -> Any:
    if not reaches_active(w):
        return linear(f.pushed, f.pulled, direction)
    return _attached(f.along(direction), f.pushed(direction), call(np.concatenate, (w, direction)))


def _pulled(f: Map, w: Any, weights: Any) -> Any:
    if not reaches_active(w):
        return linear(f.pulled, f.pushed, weights)

    def reverse(w: Any, g: Any) -> Any:
        return _pulled(f, w, g), lambda u: (_curved(f, w, g, u), _pushed(f, w, u))

    def forward(primals: Any, tangents: Any) -> Any:
        (w, g), (dw, dg) = primals, tangents
        return _pulled(f, w, g), _curved(f, w, g, dw) + _pulled(f, w, dg)

    return by_rule(functools.partial(_pulled, f), reverse, forward, w, weights)


def _curved(f: Map, w: Any, weights: Any, direction: Any) -> Any:
    """The Hessian of the weighted outputs times a direction, which is its own transpose."""
    if not (np.any(direction) or reaches_active(direction)):
        return np.zeros(len(w))
    return _pulled(f.along(direction), call(np.concatenate, (w, direction)), weights)[: len(w)]


table.native(_attached, _pushed, _pulled, _curved)
