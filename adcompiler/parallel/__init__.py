"""Parallel maps. The rest of this package, and each engine, is imported when it is first used."""

from __future__ import annotations

import copyreg
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from adcompiler import table
from adcompiler.modes.gradient import Gradient

T = TypeVar("T")


def parallel_map(
    f: Callable[..., T],
    *iterables: Iterable[Any],
    executor: Any = None,
    chunksize: int | None = None,
) -> list[T]:
    """`list(map(f, *iterables))`, with the calls and their derivatives computed on workers.

    `executor` is a `concurrent.futures.Executor`, a `multiprocessing` pool or a Dask `Client`;
    threads are the default. A worker takes `chunksize` items at a time.

    >>> from adcompiler import grad
    >>> def total(a):
    ...     return sum(parallel_map(lambda x: a * x, [1.0, 2.0, 3.0]))
    >>> grad(total)(0.5)
    6.0
    """
    from adcompiler.parallel import engines, maps

    if not callable(f):
        raise TypeError(f"expected a function to map, but got a {type(f).__name__}")
    if not iterables:
        raise TypeError("parallel_map needs at least one iterable")
    return maps.gathered(engines.engine_for(executor), f, maps.rows_of(iterables), chunksize)


def _with_its_source(gradient: Gradient) -> tuple[Any, ...]:
    """Neither pickle nor cloudpickle sends the source and the rules that a gradient needs."""
    from adcompiler.parallel import pickling, user_rules

    return user_rules.opened, (pickling.pack(gradient), user_rules.by_address())


table.native(parallel_map)
copyreg.pickle(Gradient, _with_its_source)
