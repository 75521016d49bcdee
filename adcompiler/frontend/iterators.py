"""Python's own iterators as generators, which the front end inlines as plain loops.

Outside regions the real ones run. Like those, each takes its arguments when it is made.
"""

import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend import iteration
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import Builtin, External, Value, Walk, evaluate_now
from adcompiler.ir.nodes import Operand


def _pool(ctx: Lowering, items: Value) -> Value:
    """The items as they are now. A range cannot change, and so stays one."""
    is_range = isinstance(items, range) or (isinstance(items, Walk) and not items.unroll)
    return items if is_range else iteration.collect(ctx, items)


def _product(ctx: Lowering, *iterables: Value, repeat: Value = 1) -> Value:
    pools = tuple(_pool(ctx, items) for items in iterables)
    return ctx.call(External(_tuples, None), pools * _count(ctx, repeat), ())


def _tuples(pools: tuple[Any, ...], chosen: tuple[Any, ...]) -> Iterator[Any]:
    if not pools:
        yield chosen
    else:
        for item in pools[0]:
            yield from _tuples(pools[1:], (*chosen, item))


def _choosing(gap: int) -> Callable[..., Value]:
    def choose(ctx: Lowering, iterable: Value, r: Value) -> Value:
        return ctx.call(
            External(_ascending, None), iteration.collect(ctx, iterable), _count(ctx, r), gap, 0
        )

    return choose


def _ascending(pool: list[Any], r: int, gap: int, start: int, *chosen: Any) -> Iterator[Any]:
    if r == 0:
        yield chosen
    else:
        for at in range(start, len(pool)):
            yield from _ascending(pool, r - 1, gap, at + gap, *chosen, pool[at])


def _count(ctx: Lowering, n: Value) -> int:
    count: int = evaluate_now(operator.index, ctx.fixed(n))
    if count < 0:
        raise Unsupported("a negative number of items is asked for")
    return count


def _indices(*shape: Any) -> Iterator[Any]:
    lengths = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    for n in lengths:
        if n < 0:
            raise ValueError("negative dimensions are not allowed")
    return _tuples(tuple([range(n) for n in lengths]), ())


def _pairs(items: Iterator[Any]) -> Iterator[Any]:
    started = False
    for item in items:
        if started:
            yield previous, item  # type: ignore[has-type]  # noqa: F821
        previous, started = item, True  # noqa: F841


def _mapped(function: Any, first: Any, /, *others: Any) -> Iterator[Any]:
    if others:
        return (function(*items) for items in zip(first, *others))  # noqa: B905
    return (function(item) for item in first)


def _counted(items: Iterator[Any], n: int) -> Iterator[Any]:
    for item in items:
        yield n, item
        n += 1


def _enumerated(ctx: Lowering, iterable: Value, start: Value = 0) -> Value:
    items = iteration.iterator(ctx, iterable)
    if iteration.is_stream(ctx, items):
        return ctx.call(External(_counted, None), items, start)
    return iteration.enumerated(ctx, items, start)


def _zipped(ctx: Lowering, *iterables: Value, strict: Value = False) -> Value:
    """A generator among them drives the loop, and the others are read at its count."""
    iterators = [iteration.iterator(ctx, iterable) for iterable in iterables]
    at = next((at for at, items in enumerate(iterators) if iteration.is_stream(ctx, items)), None)
    if at is None or strict is not False:
        return iteration.zipped(ctx, *iterators, strict=strict)
    ahead, behind = _side(ctx, iterators[:at]), _side(ctx, iterators[at + 1 :])
    return ctx.call(External(_beside, None), iterators[at], *ahead, *behind)


def _side(ctx: Lowering, iterators: list[Any]) -> tuple[Builtin, Builtin]:
    """Functions of a count: whether the iterators end there, and their items there."""
    if not iterators:
        return Builtin(lambda n: False), Builtin(lambda n: ())
    walk = ctx.kind(iteration.zipped(ctx, *iterators)).walk()
    count = iteration.count_of(ctx, walk)

    def ends(n: Operand) -> Operand:
        walk.check()
        return ctx.apply(operator.eq, n, count)

    return Builtin(ends), Builtin(lambda n: iteration.nth(ctx, walk, n))


def _beside(
    items: Iterator[Any], ends_ahead: Any, ahead: Any, ends_behind: Any, behind: Any
) -> Iterator[Any]:
    """The items ahead are taken before the generator goes on, since it may change them."""
    if ends_ahead(0):
        return
    taken = ahead(0)
    for n, item in enumerate(items):
        if ends_behind(n):
            return
        yield *taken, item, *behind(n)
        if ends_ahead(n + 1):
            return
        taken = ahead(n + 1)


def _inlined(function: Callable[..., Any]) -> Callable[..., Value]:
    return lambda ctx, *args: ctx.call(External(function, None), *args)


ITERATORS: dict[Any, Callable[..., Value]] = {
    iter: iteration.iterator,
    enumerate: _enumerated,
    zip: _zipped,
    map: _inlined(_mapped),
    filter: _inlined(lambda test, items: (x for x in items if (x if test is None else test(x)))),
    itertools.chain: _inlined(lambda *parts: (item for part in parts for item in part)),
    itertools.pairwise: _inlined(lambda items: _pairs(iter(items))),
    itertools.product: _product,
    itertools.combinations: _choosing(1),
    itertools.combinations_with_replacement: _choosing(0),
    np.ndindex: _inlined(_indices),
}
