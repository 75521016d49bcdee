"""What the methods of executors and pools mean inside a differentiated call."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import Pool, ThreadPool
from queue import SimpleQueue
from threading import Condition
from typing import Any

from adcompiler import table
from adcompiler.parallel import maps
from adcompiler.parallel.engines import Engine, engine_for
from adcompiler.parallel.tasks import Row, Task
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import iterable


def replace(method: Any, handler: Callable[..., Any]) -> None:
    table.outside_regions(method)
    table.stand_ins({method: handler})


def leave_alone(owner: type, *names: str) -> None:
    """These can reach the values of tasks, but compute nothing with them."""
    for name in names:
        replace(getattr(owner, name), getattr(owner, name))


def refuse(owner: type, *names: str) -> None:
    for name in names:
        replace(getattr(owner, name), functools.partial(_unless_active, getattr(owner, name)))


def _unless_active(method: Any, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
    if reaches_active(args, kwargs):
        raise refusal(
            f"no derivative is known for {table.name_of(method)}",
            "Use adcompiler.parallel_map(f, items, executor=...) instead.",
        )
    return method(receiver, *args, **kwargs)


def _starting(start: Any, /, *args: Any, **kwargs: Any) -> Any:
    if reaches_active(args, kwargs):
        raise refusal(
            "the initializer of a pool is given an active value",
            "Pass the value to the tasks instead, as an argument or a captured variable.",
        )
    return start(*args, **kwargs)


def _is_ordinary(engine: Engine, *sent: Any) -> bool:
    """Whether the executor can be left to itself. A thread might yet come by an active value."""
    return not engine.shares_memory and not reaches_active(*sent)


class TaskFuture(Future[Any]):
    """Done when its task is. Taking the result is what connects it to the derivatives."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task = task
        task.future.add_done_callback(self._follow)

    def _follow(self, future: Future[Any]) -> None:
        if future.cancelled():
            super().cancel()
            self.set_running_or_notify_cancel()
        elif error := future.exception():
            self.set_exception(error)
        else:
            self.set_result(None)

    def cancel(self) -> bool:
        return bool(self._task.future.cancel())

    def running(self) -> bool:
        return bool(self._task.future.running())

    def result(self, timeout: float | None = None) -> Any:
        super().result(timeout)
        return self._task.outcomes()[0].get()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        return super().exception(timeout) or self._task.outcomes()[0].error


def submitting(
    submit: Callable[..., Future[Any]], resolved: Callable[[Any], Any] = lambda x: x
) -> Callable[..., Future[Any]]:
    """`resolved` gives what such an executor would hand to a task in place of an argument."""

    def handler(executor: Executor, fn: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        engine = dataclasses.replace(engine_for(executor), send=functools.partial(submit, executor))
        if _is_ordinary(engine, fn, args, kwargs):
            return submit(executor, fn, *args, **kwargs)
        args = tuple(map(resolved, args))
        kwargs = {name: resolved(x) for name, x in kwargs.items()}
        f = functools.partial(fn, **kwargs) if kwargs else fn
        return TaskFuture(*maps.started(engine, f, [args], 1))

    return handler


def mapping(
    method: Callable[..., Any], resolved: Callable[[Any], Any] = lambda x: x
) -> Callable[..., Iterator[Any]]:
    def handler(
        executor: Executor,
        fn: Any,
        *iterables: Any,
        timeout: float | None = None,
        chunksize: int = 1,
        **more: Any,
    ) -> Iterator[Any]:
        if more:
            method(executor, fn, (), **more)  # for its errors
        if size := more.get("buffersize"):  # the iterables may be endless
            pending = zip(*map(iterable, iterables), strict=False)
            batches = iter(lambda: list(itertools.islice(pending, size * chunksize)), [])
            start = functools.partial(handler, executor, fn, timeout=timeout, chunksize=chunksize)
            first = start(*zip(*next(batches, []), strict=True))
            later = (start(*zip(*rows, strict=True)) for rows in batches)
            return (y for results in itertools.chain([first], later) for y in results)
        engine, rows = engine_for(executor), maps.rows_of(iterables)
        if _is_ordinary(engine, fn, rows):
            options = more | (
                {"timeout": timeout, "chunksize": chunksize} if timeout or chunksize > 1 else {}
            )
            return iter(method(executor, fn, *zip(*rows, strict=True), **options) if rows else ())
        rows = [tuple(map(resolved, row)) for row in rows]
        # Threads ignore the chunk size. On processes it says which calls share a copy of `fn`.
        tasks = maps.started(engine, fn, rows, None if engine.shares_memory else chunksize)
        return _lazily(tasks, None if timeout is None else time.monotonic() + timeout)

    return handler


def _lazily(tasks: list[Task], deadline: float | None) -> Iterator[Any]:
    try:
        for task in tasks:
            if deadline is not None:
                task.future.result(deadline - time.monotonic())
            yield from (outcome.get() for outcome in task.outcomes())
    finally:
        for task in tasks:
            task.future.cancel()


def _starmap(pool: Pool, func: Any, rows: list[Row], chunksize: int | None) -> list[Any]:
    engine = engine_for(pool)
    if _is_ordinary(engine, func, rows):
        return Pool.starmap(pool, func, rows, chunksize)
    return maps.gathered(engine, func, rows, chunksize)


def _pool_map(pool: Pool, func: Any, iterable: Any, chunksize: int | None = None) -> list[Any]:
    return _starmap(pool, func, maps.rows_of([iterable]), chunksize)


def _pool_starmap(pool: Pool, func: Any, iterable: Any, chunksize: int | None = None) -> list[Any]:
    return _starmap(pool, func, [_items(row) for row in _items(iterable)], chunksize)


def _items(value: Any) -> Row:
    return tuple(iterable(value))


def _wait(fs: Any, *args: Any, **kwargs: Any) -> Any:
    return futures.wait(_items(fs), *args, **kwargs)


def _as_completed(fs: Any, timeout: float | None = None) -> Iterator[Future[Any]]:
    return (future for future in futures.as_completed(_items(fs), timeout))


def install() -> None:
    for start in (ThreadPoolExecutor.__init__, ProcessPoolExecutor.__init__, Pool, ThreadPool):
        replace(start, functools.partial(_starting, start))
    for executor in (ThreadPoolExecutor, ProcessPoolExecutor):
        replace(executor.submit, submitting(executor.submit))
        replace(executor.map, mapping(executor.map))
        leave_alone(executor, "__enter__", "__exit__", "shutdown")
    leave_alone(TaskFuture, "result", "exception", "cancel", "cancelled", "running", "done")
    leave_alone(Condition, "__enter__", "__exit__", "wait", "notify", "notify_all")
    leave_alone(SimpleQueue, "put", "put_nowait", "get", "get_nowait", "empty", "qsize")
    replace(futures.wait, _wait)
    replace(futures.as_completed, _as_completed)
    replace(Pool.map, _pool_map)
    replace(Pool.starmap, _pool_starmap)
    leave_alone(Pool, "__enter__", "__exit__", "close", "join", "terminate")
    refuse(Pool, "apply", "apply_async", "map_async", "starmap_async", "imap", "imap_unordered")
