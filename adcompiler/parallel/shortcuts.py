"""Two ways in which a first derivative on processes saves traffic. Neither changes a result."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.parallel.backward import Derivatives, Trace
from adcompiler.runtime.levels import ReverseLevel, state
from adcompiler.runtime.pullbacks import RegionPullback
from adcompiler.runtime.shadows import Shadows
from adcompiler.runtime.sites import MISS
from adcompiler.twin import dispatch


def summed_gradient(trace: Trace, outputs: Sequence[Any]) -> Derivatives | None:
    """The gradient of the sum of the results, if they are real scalars.

    Most often the caller does sum them. Their seeds are then equal, and it need not come back.
    """
    if not all(isinstance(y, float | np.floating) for y in outputs):
        return None
    try:
        return trace.gradients([1.0] * len(outputs), careful=False)
    except (ArithmeticError, ValueError):
        return None


def scaled(summed: Derivatives, seeds: Derivatives) -> Derivatives | None:
    """The gradients for these seeds, if they are all equal."""
    if any(seed is None or seed != seeds[0] for seed in seeds):
        return None
    return [None if part is None else _times(part, float(seeds[0])) for part in summed]


def _times(part: Any, factor: float) -> Any:
    return np.asarray(part * factor) if isinstance(part, np.ndarray) else part * factor


def code_of(f: Any) -> Any:
    """What calls of the same task have in common, although each may be of a new closure."""
    while isinstance(f, functools.partial):
        f = f.func
    return getattr(f, "__code__", type(f))


class Repeats:
    """Sends a region's inputs in place of what it saved, if it can provably run again unnoticed.

    That takes a chunk in which every call is one region, with no effect and no write.
    """

    def __init__(self) -> None:
        self.is_pure = True
        self.inputs: dict[Any, Sequence[Any]] = {}  # by the entry on the tape

    def call(self, f: Any, *args: Any) -> Any:
        level = state.level
        assert isinstance(level, ReverseLevel)
        site = dispatch.site_for((Repeats, code_of(f)), "task")
        may_be_region = self.is_pure and not table.user_rule(f)
        if may_be_region and type(found := site.match(f, args, {})) is tuple:
            (region, inputs, *_), length = found, len(level.tape)
            if region.is_pure:
                result = site.attempt(level, f, args, {})
                if result is not MISS:
                    for entry in level.tape[length:]:
                        self.inputs[entry] = inputs
                        self.is_pure &= isinstance(entry, RegionPullback)
                    return result
        self.is_pure = False
        return dispatch.call(f, *args)

    def thin(self, trace: Trace, order: Sequence[Any]) -> bool:
        """Change the tape, unless that makes it larger. The caller has the order's values."""
        inputs = {id(x): x for found in self.inputs.values() for x in found}
        for value in order:
            inputs.pop(id(value), None)
        saved = (tuple(entry.saved) for entry in self.inputs)
        if not self.is_pure or _size(tuple(inputs.values())) > _size(tuple(saved)):
            return False
        for entry in self.inputs:
            entry.saved = ()
        trace.tape = [
            _Repeated(entry, entry.variant.run, entry.variant.passes.outputs, self.inputs[entry])
            for entry in self.inputs
        ]
        return True


@dataclass
class _Repeated:
    entry: Any
    run: Any
    outputs: int
    inputs: Sequence[Any]

    def __call__(self, shadows: Shadows, careful: bool) -> None:
        if any(map(shadows.has, self.entry.outputs)):
            self.entry.saved = self.run(*self.inputs)[self.outputs :]
            self.entry(shadows, careful)
            self.entry.saved = ()


def _size(value: Any) -> int:
    """Roughly, in bytes. The items of a list are taken to be alike."""
    if isinstance(value, tuple):
        return sum(map(_size, value))
    if isinstance(value, list):
        return len(value) * _size(value[0]) if value else 0
    return value.nbytes if isinstance(value, np.ndarray) else 8
