"""Maps, as chunks of calls that are each one task."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from adcompiler.parallel import processes, threads
from adcompiler.parallel.engines import Engine
from adcompiler.parallel.tasks import Row, Task
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import iterable

# The chunks decide the order of summation, so their number must not follow that of the workers.
MOST_CHUNKS = 32


def rows_of(iterables: Iterable[Iterable[Any]]) -> list[Row]:
    return list(zip(*map(iterable, iterables), strict=False))


def started(engine: Engine, f: Any, rows: Sequence[Row], chunksize: int | None) -> list[Task]:
    if engine.obstacle:
        raise refusal(engine.obstacle, "Use a ThreadPoolExecutor or a ProcessPoolExecutor.")
    size = math.ceil(len(rows) / MOST_CHUNKS) or 1 if chunksize is None else chunksize
    if operator.index(size) < 1:
        raise ValueError(f"chunksize has to be at least 1, but it is {size}")
    chunks = [rows[at : at + size] for at in range(0, len(rows), size)]
    start = threads.start if engine.shares_memory else processes.start
    return start(engine, f, chunks)


def gathered(engine: Engine, f: Any, rows: Sequence[Row], chunksize: int | None) -> list[Any]:
    tasks = started(engine, f, rows, chunksize)
    try:
        return [outcome.get() for task in tasks for outcome in task.outcomes()]
    except BaseException:
        for task in tasks:
            task.future.cancel()
        raise
