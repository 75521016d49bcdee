"""A task in another process, as the worker sees it.

An order is a function from a flat list of values to another. Each of the caller's levels has a
counterpart here, which lengthens both lists with what the levels outside it have to follow:
tangents in forward mode, and the values on the tape in reverse mode.
"""

from __future__ import annotations

import traceback
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler import devices
from adcompiler.frontend.gradient_call import location_of
from adcompiler.parallel import user_rules, worker_state
from adcompiler.parallel.backward import Derivatives, Trace
from adcompiler.parallel.pickling import Parcel, pack
from adcompiler.parallel.shortcuts import Repeats, summed_gradient
from adcompiler.parallel.tasks import Verdict, origin_text, outcomes_of, working_in
from adcompiler.runtime.levels import ForwardLevel, Level, ReverseLevel, entered, state
from adcompiler.runtime.reach import is_active, reaches
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call


@dataclass
class Stage:
    """One of the caller's levels."""

    is_reverse: bool
    active: list[int]  # places among the values; in forward mode, their tangents come last


@dataclass
class Record:
    """What became of a stage."""

    verdict: Verdict
    active: list[int]
    count: int  # the values after these are the stage's own addition
    trace: bytes = b""
    reuses_order: bool = False  # whether the trace's values begin with those of the order
    summed: Derivatives | None = None  # the gradients if every seed is one


@dataclass
class Reply:
    data: bytes
    values: list[Any]
    origin: str = ""
    records: list[Record] = field(default_factory=list)  # innermost first


@dataclass
class Order:
    parcel: Parcel  # of a function and its rows
    rules: user_rules.Rules
    stages: list[Stage]  # innermost first
    catching: int
    expects_a_sum: bool
    serial: str = field(default_factory=lambda: uuid.uuid4().hex)  # Dask merges equal calls
    __name__ = "adcompiler"  # what Dask calls the task

    def __call__(self) -> Reply | BaseException:
        try:
            return self._carry_out()
        except (Exception, KeyboardInterrupt):
            raise
        except BaseException as error:  # such as SystemExit, which not every engine survives
            return error

    def _carry_out(self) -> Reply:
        with working_in(None, self.catching), worker_state.visit():
            repeats = Repeats() if [stage.is_reverse for stage in self.stages] == [True] else None
            reply = self._staged(self.stages, list(map(fresh, self.parcel.values)), repeats)
            reply.origin = origin_text()
            return reply

    def _staged(self, stages: Sequence[Stage], values: list[Any], repeats: Repeats | None) -> Reply:
        if not stages:
            return self._run(values, repeats)
        *inner, stage = stages
        level = ReverseLevel(call) if stage.is_reverse else ForwardLevel(call)
        inputs = [level.activate(values[at]) for at in stage.active]
        if isinstance(level, ForwardLevel):
            count = len(values) - len(inputs)
            for ref, tangent in zip(inputs, values[count:], strict=True):
                level.shadows.add(ref, tangent, mine=True)
            values = values[:count]
        with entered(level):
            reply = self._staged(inner, values, repeats)
        outputs = {at: ref for at, ref in enumerate(map(level.find, reply.values)) if ref}
        record = Record(Verdict.of(level), list(outputs), len(reply.values))
        reply.records.append(record)
        if isinstance(level, ForwardLevel):
            reply.values += map(level.shadows.get, outputs.values())
        elif outputs:
            assert isinstance(level, ReverseLevel)
            trace = Trace(level.tape, inputs, list(outputs.values()))
            if repeats and self.expects_a_sum and level.repeatable:
                record.summed = summed_gradient(trace, [reply.values[at] for at in outputs])
            record.reuses_order = bool(repeats and repeats.thin(trace, values))
            known = values if record.reuses_order else []
            parcel = pack(trace, known)
            record.trace = parcel.data
            reply.values += parcel.values[len(known) :]
        return reply

    def _run(self, values: list[Any], repeats: Repeats | None) -> Reply:
        f, rows = user_rules.opened(Parcel(self.parcel.data, values), self.rules)
        levels: Sequence[Level] = state.level.chain if state.level else ()
        for level in levels:
            level.roots = f, rows
        before = _active_in(f)
        outcomes = outcomes_of(repeats.call if repeats else call, f, rows)
        if _active_in(f) != before:
            error = refusal(
                "a task stores an active value in a variable, an attribute or an array that it "
                "shares, and the caller would never see the write of another process",
                "Let each task return its result, and combine the results outside.",
            )
            error.location = location_of(getattr(f, "__func__", f))
        parcel = pack([(each.value, each.error, _traceback(each.error)) for each in outcomes])
        return Reply(parcel.data, parcel.values)


def fresh(value: Any) -> Any:
    """An equal value that no level has seen, and that owns its memory."""
    return value.copy("K") if isinstance(value, np.ndarray) else -(-value)  # noqa: B002


def _active_in(f: Any) -> dict[int, Any]:
    found = {}

    def note(value: Any) -> bool:
        if is_active(value):
            found[id(value)] = devices.contents(value)
        return False

    if state.level:
        reaches([f], note)
    return found


def _traceback(error: Exception | None) -> str:
    return "".join(traceback.format_exception(error)) if error else ""


@dataclass
class SentTrace:
    """A trace that the caller keeps unopened, for whichever worker gets the backward task."""

    parcel: Parcel

    def gradients(self, seeds: Derivatives, careful: bool) -> Derivatives:
        trace: Trace = self.parcel.open()
        return trace.gradients(seeds, careful)
