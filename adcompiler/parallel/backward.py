"""The reverse of handing out a task.

Where the forward pass took the task's result, the backward pass starts its pullback on a worker.
Where the forward pass started the task, the backward pass adds the gradients. So pullbacks overlap
as their tasks did, and gradients are summed in the order of the program, whatever the timing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from adcompiler import table
from adcompiler.modes.calls import run_backward
from adcompiler.runtime.levels import state
from adcompiler.runtime.registry import Ref, Slot
from adcompiler.runtime.shadows import Shadows, call_directly
from adcompiler.twin.dispatch import call

Derivatives = list[Any]  # one for each reference of a list; None stands for zero
# Starts `pull_back` on a worker, and gives a function that waits for the gradients.
Launch = Callable[[Any, Derivatives, bool], Callable[[], Derivatives]]


@dataclass
class Trace:
    """What one task recorded for one derivative."""

    tape: list[Callable[[Shadows, bool], None]]
    inputs: list[Ref]
    outputs: list[Ref]

    def gradients(self, seeds: Derivatives, careful: bool) -> Derivatives:
        shadows = Shadows({}, call if state.level else call_directly)
        _add(shadows, self.outputs, seeds, mine=False)
        run_backward(self.tape, shadows, careful)
        return _read(shadows, self.inputs)


def pull_back(trace: Any, seeds: Derivatives, careful: bool) -> Derivatives:
    """The task of the backward pass. Outer derivatives see it as they see any other task."""
    gradients: Derivatives = trace.gradients(seeds, careful)
    return gradients


class Handoff:
    """The two entries that a task puts on the tape of its caller, whose references these are."""

    def __init__(self, launch: Launch, inputs: list[Ref]) -> None:
        self.launch, self.inputs = launch, inputs
        self.trace: Any = None
        self.outputs: list[Ref] = []
        self.waiting = Slot()  # each backward pass keeps its running task among its own shadows

    def start(self, shadows: Shadows, careful: bool) -> None:
        seeds = _read(shadows, self.outputs)
        if any(seed is not None for seed in seeds):
            for ref in self.outputs:
                shadows.discard(ref)
            shadows.values[self.waiting] = self.launch(self.trace, seeds, careful)

    def finish(self, shadows: Shadows, careful: bool) -> None:
        self._collect(shadows)
        # A thread's values can also reach the caller through a shared object, before its result.
        self.start(shadows, careful)
        self._collect(shadows)

    def _collect(self, shadows: Shadows) -> None:
        if wait := shadows.values.pop(self.waiting, None):
            _add(shadows, self.inputs, wait(), mine=True)


def _read(shadows: Shadows, refs: list[Ref]) -> Derivatives:
    return [shadows.get(ref) if shadows.has(ref) else None for ref in refs]


def _add(shadows: Shadows, refs: list[Ref], parts: Derivatives, mine: bool) -> None:
    for ref, part in zip(refs, parts, strict=False):  # a thread that still runs has more outputs
        if part is not None:
            shadows.add(ref, part, mine)


table.native(pull_back)
