"""One way to hand a job to any kind of executor. All scheduling is the executor's own."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from adcompiler.driver.lock import COMPILING

Job = Callable[[], Any]
Send = Callable[[Job], Any]  # gives a future
POLL_SECONDS = 0.1
LARGEST_DASK_TASK = 5_000_000  # bytes. More should not pass through the scheduler's graph
_this_thread = threading.local()


@dataclass(frozen=True)
class Engine:
    send: Send
    shares_memory: bool
    obstacle: str = ""  # why it can run no task of ours

    def or_here(self) -> Engine:
        """The same engine, but once it is closed it runs jobs on the calling thread."""
        return Engine(functools.partial(_unless_closed, self.send), self.shares_memory)

    def __reduce__(self) -> tuple[Any, ...]:
        """A tape can leave the process, but the executor that it names cannot."""
        return Engine, (_here, self.shares_memory)


def engine_for(executor: Any) -> Engine:
    if executor is None:
        return Engine(_to_default_threads, True)
    if _is_a(executor, "concurrent.futures.interpreter", "InterpreterPoolExecutor"):
        return Engine(executor.submit, False, "NumPy cannot be imported in a second interpreter")
    if isinstance(executor, Executor):
        return Engine(executor.submit, isinstance(executor, ThreadPoolExecutor))
    if _is_a(executor, "multiprocessing.pool", "Pool"):
        threads = _is_a(executor, "multiprocessing.pool", "ThreadPool")
        return Engine(functools.partial(_PoolFuture, executor), threads)
    if _is_a(executor, "distributed", "Client"):
        return Engine(functools.partial(_to_dask, executor), False)
    raise TypeError(
        "executor has to be a concurrent.futures.Executor, a multiprocessing pool or a Dask "
        f"Client, but it is {executor!r}"
    )


def _is_a(value: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _here(job: Job) -> Future[Any]:
    future: Future[Any] = Future()
    try:
        future.set_result(job())
    except Exception as error:
        future.set_exception(error)
    return future


def _unless_closed(send: Send, job: Job) -> Any:
    try:
        return send(job)
    except (RuntimeError, ValueError):
        return _here(job)


@functools.cache
def _default_threads(process: int) -> Executor:
    """One pool for each process, since threads do not survive a fork."""
    mark = functools.partial(setattr, _this_thread, "works_for", process)
    return ThreadPoolExecutor(os.cpu_count(), "adcompiler", mark)


def _to_default_threads(job: Job) -> Future[Any]:
    if getattr(_this_thread, "works_for", None) == os.getpid():
        return _here(job)  # every worker might be waiting for a nested map
    return _default_threads(os.getpid()).submit(job)


def _to_dask(client: Any, job: Job) -> Any:
    if client.status != "running":
        raise RuntimeError(f"the Dask client is {client.status}")
    parcel: Any = getattr(job, "parcel", None)
    size = parcel and len(parcel.data) + sum(getattr(x, "nbytes", 8) for x in parcel.values)
    if size and size > LARGEST_DASK_TASK:
        return client.submit(operator.call, *client.scatter([job], hash=False), pure=False)
    return client.submit(job, pure=False)


def _workers_of(pool: Any) -> list[Any]:
    return [*getattr(pool, "_pool", ())]


class _PoolFuture(Future[Any]):
    """A job on a `multiprocessing` pool, which by itself waits for ever if a worker dies.

    A pool has no public way to list its workers or to give up a job. Should the private ways
    go, a death is no longer noticed, as in a plain call.
    """

    def __init__(self, pool: Any, job: Job) -> None:
        super().__init__()
        self.pool, self.workers = pool, {w for w in _workers_of(pool) if w.exitcode is None}
        self.set_running_or_notify_cancel()
        self.pending = pool.apply_async(job, (), {}, self.set_result, self.set_exception)

    def result(self, timeout: None = None) -> Any:  # type: ignore[override]
        while not wait([self], POLL_SECONDS).done:
            self._fail_if_a_worker_died()
        return super().result()

    def cancel(self) -> bool:
        self._fail_if_a_worker_died()
        return False

    def _fail_if_a_worker_died(self) -> None:
        pool = self.pool
        self.workers.update(_workers_of(pool))
        phase = getattr(pool, "_state", "CLOSE")
        may_retire = getattr(pool, "_maxtasksperchild", True) or phase == "CLOSE"
        codes = {worker.exitcode for worker in self.workers} - {None, 0 if may_retire else None}
        if (codes or phase == "TERMINATE") and not self.done():
            error = BrokenExecutor("a worker of the pool died, or the pool was terminated")
            with contextlib.suppress(KeyError, AttributeError):  # it has just finished after all
                self.pending._set(0, (False, error))


if hasattr(os, "register_at_fork"):
    # A worker must not start life with the lock held by a thread that it does not have.
    os.register_at_fork(
        before=COMPILING.acquire,
        after_in_parent=COMPILING.release,
        after_in_child=COMPILING.release,
    )
