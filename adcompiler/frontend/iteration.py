"""Lowering iteration: what a `for` walks over, and whether it stays a loop or is unrolled."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from adcompiler.errors import Unsupported
from adcompiler.frontend import sequences
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    Consumer,
    Container,
    Flag,
    OneShot,
    Stale,
    Stream,
    Value,
    Walk,
    as_atom,
    as_int,
    fold,
    is_numeric,
    is_sequence,
)
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, Var, operations, type_of

SHORT = 8  # so few items are simply unrolled
LONGEST_UNROLLED = 256
MOST_UNROLLED_OPERATIONS = 2000  # which take about three seconds to compile


class TooLong(Unsupported):
    """Written out pass by pass, a loop would take too long to compile."""


def iterator(ctx: Lowering, value: Value) -> OneShot:
    return value if isinstance(value, OneShot) else OneShot(iterate(ctx, value))


def is_stream(ctx: Lowering, value: Value) -> bool:
    return isinstance(value, OneShot) and isinstance(ctx.heap[value], Stream)


def iterate(ctx: Lowering, value: Value) -> Walk | Stream:
    """Start to iterate, for a consumer that takes the items in order."""
    value = ctx.sure(value)
    if (method := ctx.kind(value).special("__iter__")) is not None:
        if not isinstance(value := ctx.call(method), OneShot):
            raise Unsupported("an iterator that is an instance of a class is not compiled")
    if isinstance(value, OneShot) and is_stream(ctx, value):
        stream: Stream = take(ctx, value)
        return stream
    return ctx.kind(value).walk()


def take(ctx: Lowering, iterator: OneShot) -> Any:
    taken = ctx.heap[iterator]
    ctx.heap[iterator] = Stale("an iterator is used twice")
    return taken


def count_of(ctx: Lowering, walk: Walk) -> Var | int:
    start, stop, step = walk.bounds
    if not any(isinstance(bound, Var) for bound in walk.bounds):
        return len(range(*map(as_int, walk.bounds)))
    if start == 0 and step == 1 and isinstance(stop, Var) and stop.op and stop.op.fn is len:
        return stop
    count = ctx.apply(p.trip_count, start, stop, step)
    return count if isinstance(count, Var) else as_int(count)


def nth(ctx: Lowering, walk: Walk, n: Operand) -> Value:
    start, _, step = walk.bounds
    return walk.item(ctx.apply(operator.add, start, ctx.apply(operator.mul, step, n)))


def listed(ctx: Lowering, value: Value) -> list[Value]:
    """All the items, when their number is known."""
    walk = _all_at_once(ctx, value)
    count: int = ctx.fixed(count_of(ctx, walk))
    if count > 4 * LONGEST_UNROLLED:
        raise Unsupported("too many items to take one by one")
    walk.check()
    return [nth(ctx, walk, n) for n in range(count)]


def unpacked(ctx: Lowering, value: Value, count: int) -> list[Value]:
    walk = _all_at_once(ctx, value)
    wrong = ctx.apply(operator.ne, count_of(ctx, walk), count)
    ctx.raise_if(wrong, ValueError, f"expected {count} values to unpack")
    return [nth(ctx, walk, n) for n in range(count)]


def _all_at_once(ctx: Lowering, value: Value) -> Walk:
    items = iterate(ctx, value)
    return items if isinstance(items, Walk) else ctx.kind(collect(ctx, OneShot(items))).walk()


def zipped(ctx: Lowering, *values: Value, strict: Value = False) -> Value:
    walks = [ctx.kind(value).walk() for value in values]
    counts = [count_of(ctx, walk) for walk in walks]
    if not walks:
        return ()
    known = [count for count in counts if not isinstance(count, Var)]
    if ctx.fixed(strict) or len(walks) == 1:
        count: Operand = (known or counts)[0]
        for other in counts:
            differs = other is not count and ctx.apply(operator.ne, other, count)
            ctx.raise_if(differs, ValueError, "zip() arguments differ in length")
    else:
        count = min(known) if len(known) == len(counts) else ctx.apply(p.least, *counts)

    def check() -> None:
        for walk in walks:
            walk.check()

    def item(n: Operand) -> Value:
        return tuple(nth(ctx, walk, n) for walk in walks)

    unroll = any(walk.unroll for walk in walks)
    return OneShot(Walk((0, count, 1), item, unroll, min(known, default=None), check))


def enumerated(ctx: Lowering, iterable: Value, start: Value = 0) -> Value:
    walk = ctx.kind(iterable).walk()

    def item(n: Operand) -> Value:
        return ctx.apply(operator.add, n, as_atom(start)), nth(ctx, walk, n)

    return OneShot(Walk((0, count_of(ctx, walk), 1), item, walk.unroll, walk.at_most, walk.check))


def backwards(ctx: Lowering, sequence: Value) -> Value:
    if isinstance(sequence, OneShot):
        raise Unsupported("an iterator cannot be reversed")
    walk = ctx.kind(sequence).walk()
    start, stop, step = walk.bounds
    if step != 1:
        start, stop = 0, count_of(ctx, walk)
    bounds = ctx.apply(operator.sub, stop, 1), ctx.apply(operator.sub, start, 1), -1
    item = walk.item if step == 1 else lambda n: nth(ctx, walk, n)
    return OneShot(Walk(bounds, item, walk.unroll, walk.at_most, walk.check))


def repeat(
    ctx: Lowering,
    walk: Walk | Stream,
    body: Callable[[Value], None],
    going: Flag | None = None,
    brief: bool = False,
) -> None:
    """Run `body` on each item. The author's loop is kept unless its items differ in type."""
    if isinstance(walk, Stream):
        walk.feed(Consumer(ctx.in_this_frame(body), going))
        return
    walk.check()
    count = count_of(ctx, walk)
    limit = walk.at_most if isinstance(count, Var) else count

    def rolled() -> None:
        def step(index: Var) -> None:
            body(walk.item(index))
            walk.check()

        if walk.in_segments:
            _in_segments(ctx, walk, count, step, going)
        else:
            ctx.loop(walk.bounds, step, going)

    def unrolled(budget: float = MOST_UNROLLED_OPERATIONS) -> None:
        statements = ctx.builder.block.statements
        start = len(statements)
        for n in range(limit or 0):

            def step(n: int = n) -> None:
                body(nth(ctx, walk, n))
                walk.check()

            def if_going(step: Any = step) -> None:
                ctx.branch(ctx.heap[going] if going else True, step, lambda: None)

            ctx.branch(ctx.apply(operator.lt, n, count), if_going, lambda: None)
            if n == 0 and limit and limit > 1 and not ctx.frame.hidden:
                if limit * sum(1 for _ in operations(statements[start:])) > budget:
                    raise TooLong("this loop has to be unrolled, and is too long for that")

    def rolled_if_possible() -> None:
        is_patient = ctx.inputs.leeway.is_patient
        ctx.either(rolled, functools.partial(unrolled, math.inf) if is_patient else unrolled)

    if limit is None or limit > LONGEST_UNROLLED:
        rolled()
    elif limit == 0 or (limit <= SHORT and count == limit and (walk.unroll or brief)):
        ctx.either(unrolled, rolled_if_possible, TooLong)
    else:
        rolled_if_possible()


def _in_segments(
    ctx: Lowering, walk: Walk, count: Var | int, step: Callable[[Var], None], going: Flag | None
) -> None:
    """Two loops of about the square root of the count. The inner one is recomputed."""
    apply, (start, _, stride) = ctx.apply, walk.bounds
    size = apply(
        operator.add,
        apply(math.isqrt, count) if isinstance(count, Var) else math.isqrt(count),
        1,
    )

    def segment(first: Var) -> None:
        ctx.name_variable(first, "segment")
        end = apply(p.least, apply(operator.add, first, size), count)
        low, high = (
            apply(operator.add, start, apply(operator.mul, n, stride)) for n in (first, end)
        )
        ctx.loop((low, high, stride), step, going, recompute=True)

    ctx.loop((0, count, size), segment, going)


def collect(ctx: Lowering, iterable: Value) -> Container:
    """`list(iterable)`."""
    if is_sequence(iterable):
        return Container(list, ctx.kind(iterable).columns() or ctx.kind(iterable).elements())
    result = Container(list, [])
    repeat(
        ctx, iterate(ctx, iterable), lambda item: sequences.append(ctx, result, item), brief=True
    )
    return result


def ranged(ctx: Lowering, *bounds: Value) -> Value:
    if not 1 <= len(bounds) <= 3 or not all(is_numeric(b) and type_of(b).is_int for b in bounds):
        raise Unsupported("range is given something other than one to three ints")
    if not any(isinstance(bound, Var) for bound in bounds):
        return fold(range, *bounds)
    given = [as_atom(bound) for bound in bounds]
    start, stop, step = (0, given[0], 1) if len(given) == 1 else (*given, 1)[:3]
    return Walk((start, stop, step), lambda index: index)
