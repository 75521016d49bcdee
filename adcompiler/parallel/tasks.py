"""A task: one chunk of calls on one worker. This is what threads and processes have in common."""

from __future__ import annotations

import linecache
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from adcompiler import origins, support
from adcompiler.errors import DifferentiationError, Location
from adcompiler.parallel.backward import Handoff
from adcompiler.runtime.levels import Level, ReverseLevel, entered, state
from adcompiler.runtime.reach import reaches
from adcompiler.runtime.reports import current_location

Row = tuple[Any, ...]  # the arguments of one call


@dataclass
class Outcome:
    value: Any = None
    error: Exception | None = None

    def get(self) -> Any:
        if self.error:
            raise self.error
        return self.value


def outcomes_of(invoke: Callable[..., Any], f: Any, rows: Sequence[Row]) -> list[Outcome]:
    """A failure does not stop the calls after it, so chunking makes no difference to them."""
    outcomes = []
    for row in rows:
        try:
            outcomes.append(Outcome(invoke(f, *row)))
        except Exception as error:
            outcomes.append(Outcome(error=error))
    return outcomes


@contextmanager
def working_in(level: Level | None, catching: int) -> Iterator[None]:
    """The per-thread state of a worker, which may be left from a fork or from the caller."""
    before = state.catching, support.ORIGIN.get()
    state.catching = catching
    support.ORIGIN.set(None)
    try:
        with entered(level):
            yield
    finally:
        state.catching = before[0]
        support.ORIGIN.set(before[1])


def origin_text() -> str:
    """The generated source up to the line where a derivative stopped being finite, if one did."""
    filename, line = support.ORIGIN.get() or ("", 0)
    return "".join(linecache.getlines(filename)[:line])


@dataclass(frozen=True)
class Verdict:
    """What a worker's level learnt, and the caller's level has to know."""

    refusal: DifferentiationError | None
    interrupted: str
    repeatable: bool

    @classmethod
    def of(cls, level: Level) -> Verdict:
        return cls(level.refusal, level.interrupted, getattr(level, "repeatable", True))

    def tell(self, level: Level) -> None:
        level.refusal = level.refusal or self.refusal
        level.interrupted = level.interrupted or self.interrupted
        if isinstance(level, ReverseLevel) and not self.repeatable:
            level.repeatable = False


class Task(ABC):
    future: Any

    def __init__(self) -> None:
        self.levels = state.level.chain if state.level else ()
        self.caller = current_location() if state.level else None
        self.handoffs: dict[Level, Handoff] = {}
        self._outcomes: list[Outcome] | None = None
        # Stands for the results to come, so that no code that could take them runs untransformed.
        self._promise = float("nan")
        for level in self.levels:
            level.activate(self._promise)
            level.is_pure = False

    @abstractmethod
    def receive(self, reply: Any) -> tuple[list[Outcome], str]:
        """The outcomes and the `origin_text`, from what the job returned."""

    def record(self, level: ReverseLevel, handoff: Handoff) -> None:
        self.handoffs[level] = handoff
        level.tape.append(handoff.finish)

    def outcomes(self) -> list[Outcome]:
        if self._outcomes is None:
            self._outcomes = self._join()
        watching = state.level.chain if state.level else ()
        for level in self.levels:
            if level not in watching and reaches(self._outcomes, level.is_active):
                level.refusal = level.refusal or DifferentiationError(
                    "the result of a task is taken by another task, thread or callback",
                    current_location(),
                    "Take it where the task was submitted, and pass it on from there.",
                )
        return self._outcomes

    def _join(self) -> list[Outcome]:
        outcomes, origin = self.receive(self.future.result())
        for level, handoff in self.handoffs.items():
            assert isinstance(level, ReverseLevel)
            level.tape.append(handoff.start)
        if origin and support.ORIGIN.get() is None:
            support.ORIGIN.set((origins.register("a task", origin), origin.count("\n")))
        return outcomes


def locate(outcomes: list[Outcome], verdicts: list[Verdict], caller: Location | None) -> None:
    """Put the caller's chain of calls before that of each refusal from a worker."""
    errors = [*(outcome.error for outcome in outcomes), *(verdict.refusal for verdict in verdicts)]
    for error in {error for error in errors if isinstance(error, DifferentiationError)}:
        error.location = error.location.called_from(caller) if error.location else caller
