"""Tasks on threads. Each works in a branch of every level: the same values, but its own tape."""

from __future__ import annotations

import functools
import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from adcompiler import devices
from adcompiler.driver.variants import CompiledRegion
from adcompiler.errors import DifferentiationError
from adcompiler.parallel.backward import Derivatives, Handoff, Trace, pull_back
from adcompiler.parallel.engines import Engine
from adcompiler.parallel.tasks import (
    Outcome,
    Row,
    Task,
    Verdict,
    locate,
    origin_text,
    outcomes_of,
    working_in,
)
from adcompiler.runtime.levels import ForwardLevel, Level, ReverseLevel, entered, state
from adcompiler.runtime.reach import is_active, reaches
from adcompiler.runtime.registry import Ref, root_of, slot_of
from adcompiler.twin.dispatch import call

Shared = dict[int, Any]  # by id: active scalars, and the buffers of all float arrays
ADVICE = "Let each task return its result, and combine the results outside."
# What makes threads wait for each other, so that a value may yet arrive where none is now.
_CHANNELS = (queue.SimpleQueue, threading.Condition)  # a Queue, Event or Barrier holds the latter


class Branch(Level):
    """It may read what the task could reach when it was submitted, and write only what it made."""

    def __init__(self, parent: Level, shared: Shared) -> None:
        super().__init__(parent.call, parent.jit)
        self.parent, self.shared, self.cleanups = parent, shared, parent.cleanups
        self.scalars, self.buffers, self.roots = parent.scalars, parent.buffers, parent.roots
        self.inputs: list[Ref] = [ref for ref in map(parent.find, shared.values()) if ref]
        self.known = weakref.WeakSet(map(slot_of, self.inputs))
        self.trespass: DifferentiationError | None = None

    def find(self, value: Any) -> Ref:
        if type(value) is list:
            refs = list(map(self.find, value))
            return refs if any(refs) else None
        ref = super().find(value)
        if ref and type(ref) is not list and slot_of(ref) not in self.known:
            reason = "a task reads an active value that another thread made while it ran"
            self.trespass = DifferentiationError(reason, advice=ADVICE)
            raise self.trespass
        return ref

    def activate(self, value: Any) -> Ref:
        whole = root_of(value) if devices.is_array(value) else value
        if not self.is_active(whole):
            self.parent.activate(whole)
            if made := self.parent.find(whole):
                self.claim(made)
        return self.find(value)

    def claim(self, ref: Ref) -> None:
        self.known.add(slot_of(ref))

    def prepare(self, region: CompiledRegion, inputs: Sequence[Any]) -> Callable[[], Sequence[Any]]:
        written = (id(root_of(inputs[at])) in self.shared for at in region.written)
        if any(written) and any(map(self.find, inputs)):
            reason = "a task writes to an array that it shares, in a way that has a derivative"
            raise DifferentiationError(reason, advice=ADVICE)
        return super().prepare(region, inputs)


class ReverseBranch(Branch, ReverseLevel):
    def __init__(self, parent: ReverseLevel, shared: Shared) -> None:
        super().__init__(parent, shared)
        self.trace = Trace(self.tape, self.inputs, [])

    def claim(self, ref: Ref) -> None:
        super().claim(ref)
        self.trace.outputs.append(ref)


class ForwardBranch(Branch, ForwardLevel):
    def __init__(self, parent: ForwardLevel, shared: Shared) -> None:
        super().__init__(parent, shared)
        self.shadows.values = parent.shadows.values


def _watch(channel: Any) -> None:
    """Count it as active, so that no code that can wait on it runs untransformed."""
    assert state.level
    if not is_active(channel):
        state.level.activate(channel)


def _shared_by(*roots: Any) -> Shared:
    """With the tangents of those values, which are the outer levels' business."""
    found: Shared = {}

    def note(value: Any) -> bool:
        if devices.is_array(value):
            if value.dtype.kind in "fc":
                found[id(root_of(value))] = root_of(value)
        elif isinstance(value, _CHANNELS):
            _watch(value)
        elif is_active(value):
            found[id(value)] = value
        return False

    if state.level:
        reaches(roots, note)
        for level in state.level.chain[:-1]:
            if isinstance(level, ForwardLevel):
                for ref in filter(None, map(level.find, list(found.values()))):
                    note(level.shadows.get(ref))
    return found


class ThreadTask(Task):
    def __init__(self, engine: Engine, f: Any, rows: Sequence[Row], shared: Shared) -> None:
        super().__init__()
        branch: Branch | None = None
        for level in reversed(self.levels):
            with entered(branch):
                if isinstance(level, ReverseLevel):
                    branch = ReverseBranch(level, shared)
                    handoff = Handoff(functools.partial(_launch, engine), branch.inputs)
                    handoff.trace, handoff.outputs = branch.trace, branch.trace.outputs
                    self.record(level, handoff)
                else:
                    assert isinstance(level, ForwardLevel)
                    branch = ForwardBranch(level, shared)
        self.future = engine.send(functools.partial(self._work, branch, state.catching, f, rows))

    def _work(self, innermost: Any, catching: int, f: Any, rows: Sequence[Row]) -> Any:
        with working_in(innermost, catching):
            outcomes, origin = outcomes_of(call, f, rows), origin_text()
        branches = innermost.chain if innermost else ()
        for branch in branches:
            branch.refusal = branch.refusal or branch.trespass
        verdicts = list(map(Verdict.of, branches))
        locate(outcomes, verdicts, self.caller)
        # Told at once, because the caller need never ask for the result.
        for verdict, level in zip(verdicts, self.levels, strict=True):
            verdict.tell(level)
        return outcomes, origin

    def receive(self, reply: tuple[list[Outcome], str]) -> tuple[list[Outcome], str]:
        return reply


def start(engine: Engine, f: Any, chunks: Sequence[Sequence[Row]]) -> list[Task]:
    # All are looked through before any runs, so that what is allowed does not depend on timing.
    common = _shared_by(f)
    shares = [common | _shared_by(rows) for rows in chunks]
    return [ThreadTask(engine, f, *chunk) for chunk in zip(chunks, shares, strict=True)]


def _launch(
    engine: Engine, trace: Trace, seeds: Derivatives, careful: bool
) -> Callable[[], Derivatives]:
    (task,) = start(engine.or_here(), pull_back, [[(trace, seeds, careful)]])
    return lambda: task.outcomes()[0].get()
