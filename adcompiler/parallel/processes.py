"""A task in another process, as the caller sees it. See worker.py for the other side."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from adcompiler.parallel import shortcuts, user_rules
from adcompiler.parallel.backward import Derivatives, Handoff, pull_back
from adcompiler.parallel.engines import Engine
from adcompiler.parallel.pickling import Parcel, pack
from adcompiler.parallel.tasks import Outcome, Row, Task, locate
from adcompiler.parallel.worker import Order, Record, Reply, SentTrace, Stage, fresh
from adcompiler.runtime.levels import ForwardLevel, Level, ReverseLevel, state

_not_summed: set[Any] = {pull_back.__code__}  # tasks whose results have had unequal seeds


class WorkerTraceback(Exception):
    """The cause of an exception from another process, which shows where it was raised there."""


class Batch:
    """What the tasks of one map have in common."""

    def __init__(self, engine: Engine, f: Any) -> None:
        self.engine, self.f, self.rules = engine, f, user_rules.by_address()
        self._copies: dict[int, tuple[Any, Any]] = {}

    def frozen(self, value: Any) -> Any:
        """An executor pickles a job when it likes, and the caller may write to an array first."""
        if id(value) not in self._copies:
            self._copies[id(value)] = value, fresh(value)
        return self._copies[id(value)][1]


class ProcessTask(Task):
    def __init__(self, batch: Batch, rows: Sequence[Row]) -> None:
        super().__init__()
        self.engine, self.code = batch.engine, shortcuts.code_of(batch.f)
        parcel = pack((batch.f, rows))
        values, stages = parcel.values, []
        for level in self.levels:
            inputs = {at: ref for at, ref in enumerate(map(level.find, values)) if ref}
            stages.append(Stage(isinstance(level, ReverseLevel), list(inputs)))
            if isinstance(level, ReverseLevel):
                launch = functools.partial(_launch, self.engine)
                self.record(level, Handoff(launch, list(inputs.values())))
            else:
                assert isinstance(level, ForwardLevel)
                values += map(level.shadows.get, inputs.values())
        self.sent = parcel.values = list(map(batch.frozen, values))
        order = Order(parcel, batch.rules, stages, state.catching, self.code not in _not_summed)
        self.future = self.engine.send(order)

    def receive(self, reply: Reply | BaseException) -> tuple[list[Outcome], str]:
        if isinstance(reply, BaseException):
            raise reply
        values = list(map(fresh, reply.values))
        for level, record in zip(self.levels[::-1], reply.records[::-1], strict=True):
            record.verdict.tell(level)
            values, own = values[: record.count], values[record.count :]
            self._adopt(level, record, [level.activate(values[at]) for at in record.active], own)
        outcomes = []
        for value, error, traceback in Parcel(reply.data, values).open():
            if traceback:
                error.__cause__ = WorkerTraceback("\n" + traceback.rstrip())
            outcomes.append(Outcome(value, error))
        locate(outcomes, [record.verdict for record in reply.records], self.caller)
        return outcomes, reply.origin

    def _adopt(self, level: Level, record: Record, outputs: list[Any], own: list[Any]) -> None:
        if isinstance(level, ForwardLevel):
            for ref, tangent in zip(outputs, own, strict=True):
                level.shadows.add(ref, tangent, mine=True)
        else:
            parcel = Parcel(record.trace, self.sent + own if record.reuses_order else own)
            handoff = self.handoffs[level]
            handoff.trace = _Returned(SentTrace(parcel), record.summed, self.code)
            handoff.outputs = outputs


@dataclass
class _Returned:
    trace: SentTrace
    summed: Derivatives | None
    code: Any


def start(engine: Engine, f: Any, chunks: Sequence[Sequence[Row]]) -> list[Task]:
    batch = Batch(engine, f)
    return [ProcessTask(batch, rows) for rows in chunks]


def _launch(
    engine: Engine, returned: _Returned, seeds: Derivatives, careful: bool
) -> Callable[[], Derivatives]:
    if returned.summed is not None and not careful and state.level is None:
        if (gradients := shortcuts.scaled(returned.summed, seeds)) is not None:
            return lambda: gradients
        _not_summed.add(returned.code)
    (task,) = start(engine.or_here(), pull_back, [[(returned.trace, seeds, careful)]])
    return lambda: task.outcomes()[0].get()
