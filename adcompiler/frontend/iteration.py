"""Lowering iteration: what a `for` walks over, and whether it stays a loop or is unrolled."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from adcompiler.errors import Unsupported
from adcompiler.frontend.objects import Objects
from adcompiler.frontend.values import (
    Array,
    Builtin,
    Cell,
    Consumer,
    Container,
    Frame,
    OneShot,
    Stale,
    Stream,
    Value,
    Walk,
    is_numeric,
)
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.python.definitions import Node

SHORT = 8  # so few items are simply unrolled
LONGEST_UNROLLED = 256


class Iteration(Objects):
    active_calls: tuple[tuple[Node, int], ...] = ()  # each with the depth of its block

    def iterator(self, value: Value) -> OneShot:
        return value if isinstance(value, OneShot) else OneShot(self.iteration(value))

    def is_stream(self, value: Value) -> bool:
        return isinstance(value, OneShot) and isinstance(self.heap[value], Stream)

    def iteration(self, value: Value) -> Walk | Stream:
        """Start to iterate, for a consumer that takes the items in order."""
        value = self.sure(value)
        if (method := self.special(value, "__iter__")) is not None:
            if not isinstance(value := self.call(method), OneShot):
                raise Unsupported("an iterator that is an instance of a class is not compiled")
        return self._take(value) if self.is_stream(value) else self.walk(value)

    def _take(self, iterator: OneShot) -> Any:
        taken = self.heap[iterator]
        self.heap[iterator] = Stale("an iterator is used twice")
        return taken

    def walk(self, value: Value) -> Walk:
        if self.is_stream(value):
            raise Unsupported("a generator is compiled only where one loop takes its items")
        if isinstance(value, OneShot):
            value = self._take(value)
        if isinstance(value, range):
            value = Walk((value.start, value.stop, value.step), lambda index: index)
        if isinstance(value, Walk):
            value.check()
            return value
        if isinstance(value, Array):
            return Walk((0, self.apply(len, self.read(value)), 1), lambda i: self.item(value, i))
        if self.is_dict(value):
            return self.view(value, "keys")
        if isinstance(value, str | frozenset):
            return self.over(list(value))
        if not self.is_sequence(value) or self.special(value, "__iter__") is not None:
            raise Unsupported(f"iterating over a {self.class_of(value).__name__} is not compiled")
        if columns := self.columns(value):
            walk = Walk((0, self.length(value), 1), lambda i: self.row(columns, i))
            return self._unchanging(value, walk)
        items = self.elements(value)
        if not isinstance(items, Var):
            return self._unchanging(value, self.over(items))
        walk = Walk((0, self.apply(len, items), 1), lambda i: self.packed_item(items, i))
        return self._unchanging(value, walk)

    def over(self, items: list[Value]) -> Walk:
        def item(index: Operand) -> Value:
            if isinstance(index, Var):
                return self.packed_item(self.packed(items), index)
            return items[index]

        return Walk((0, len(items), 1), item, unroll=True)

    def container_method(self, value: Value, name: str) -> Value:
        if self.is_dict(value) and name in ("keys", "values", "items"):
            return Builtin(lambda: self.view(value, name))
        return super().container_method(value, name)

    def view(self, mapping: Value, name: str) -> Walk:
        """A view of a dict, which shows the values that the dict has when each is reached."""
        keys = list(self.entries(mapping))

        def item(index: Operand) -> Value:
            check()
            return self.over(list(getattr(self.entries(mapping), name)())).item(index)

        def check() -> None:
            if list(self.entries(mapping)) != keys:
                raise Unsupported("the keys of a dict change while it is iterated over")

        return Walk((0, len(keys), 1), item, unroll=True, check=check)

    def _unchanging(self, value: Value, walk: Walk) -> Walk:
        content = self.heap[value] if isinstance(value, Container) else None

        def check() -> None:
            if content is not None and self.heap.peek(value) is not content:
                raise Unsupported("a list or dict changes while it is iterated over")

        walk.check = check
        return walk

    def count(self, walk: Walk) -> Operand:
        start, stop, step = walk.bounds
        if not any(isinstance(bound, Var) for bound in walk.bounds):
            return len(range(start, stop, step))
        if start == 0 and step == 1 and stop.op and stop.op.fn is len:
            return stop
        return self.apply(p.trip_count, start, stop, step)

    def nth(self, walk: Walk, n: Operand) -> Value:
        start, _, step = walk.bounds
        return walk.item(self.apply(operator.add, start, self.apply(operator.mul, step, n)))

    def listed(self, value: Value) -> list[Value]:
        """All the items, when their number is known."""
        walk = self._all_at_once(value)
        count = self.count(walk)
        if isinstance(count, Var):
            count = self.fixed(count)
        if count > 4 * LONGEST_UNROLLED:
            raise Unsupported("too many items to take one by one")
        walk.check()
        return [self.nth(walk, n) for n in range(count)]

    def unpacked(self, value: Value, count: int) -> list[Value]:
        walk = self._all_at_once(value)
        wrong = self.apply(operator.ne, self.count(walk), count)
        self.raise_if(wrong, ValueError, f"expected {count} values to unpack")
        return [self.nth(walk, n) for n in range(count)]

    def _all_at_once(self, value: Value) -> Walk:
        items = self.iteration(value)
        return items if isinstance(items, Walk) else self.walk(self.collect(OneShot(items)))

    def zipped(self, *values: Value, strict: bool = False) -> Value:
        walks = [self.walk(value) for value in values]
        counts = [self.count(walk) for walk in walks]
        if not walks:
            return ()
        known = [count for count in counts if not isinstance(count, Var)]
        if self.fixed(strict) or len(walks) == 1:
            count = (known or counts)[0]
            for other in counts:
                differs = other is not count and self.apply(operator.ne, other, count)
                self.raise_if(differs, ValueError, "zip() arguments differ in length")
        else:
            count = min(known) if len(known) == len(counts) else self.apply(p.least, *counts)

        def check() -> None:
            for walk in walks:
                walk.check()

        def item(n: Operand) -> Value:
            return tuple(self.nth(walk, n) for walk in walks)

        unroll = any(walk.unroll for walk in walks)
        return OneShot(Walk((0, count, 1), item, unroll, min(known, default=None), check))

    def enumerated(self, iterable: Value, start: Value = 0) -> Value:
        walk = self.walk(iterable)

        def item(n: Operand) -> Value:
            return self.apply(operator.add, n, start), self.nth(walk, n)

        return OneShot(Walk((0, self.count(walk), 1), item, walk.unroll, walk.at_most, walk.check))

    def backwards(self, sequence: Value) -> Value:
        if isinstance(sequence, OneShot):
            raise Unsupported("an iterator cannot be reversed")
        walk = self.walk(sequence)
        start, stop, step = walk.bounds
        if step != 1:
            start, stop = 0, self.count(walk)
        bounds = self.apply(operator.sub, stop, 1), self.apply(operator.sub, start, 1), -1
        item = walk.item if step == 1 else lambda n: self.nth(walk, n)
        return OneShot(Walk(bounds, item, walk.unroll, walk.at_most, walk.check))

    def repeat(
        self,
        walk: Walk | Stream,
        body: Callable[[Value], None],
        going: Cell | None = None,
        brief: bool = False,
    ) -> None:
        """Run `body` on each item. The author's loop is kept unless its items differ in type."""
        if isinstance(walk, Stream):
            walk.feed(Consumer(self.in_this_frame(body), going))
            return
        walk.check()
        count = self.count(walk)
        limit = walk.at_most if isinstance(count, Var) else count

        def rolled() -> None:
            def step(index: Var) -> None:
                body(walk.item(index))
                walk.check()

            if walk.in_segments:
                self._in_segments(walk, count, step, going)
            else:
                self.loop(walk.bounds, step, going)

        def unrolled() -> None:
            for n in range(limit or 0):

                def step(n: int = n) -> None:
                    body(self.nth(walk, n))
                    walk.check()

                def if_going(step: Any = step) -> None:
                    self.branch(self.heap[going] if going else True, step, lambda: None)

                self.branch(self.apply(operator.lt, n, count), if_going, lambda: None)

        if limit is None or limit > LONGEST_UNROLLED:
            rolled()
        elif limit == 0 or (limit <= SHORT and count == limit and (walk.unroll or brief)):
            unrolled()
        else:
            self.either(rolled, unrolled)

    def in_this_frame(self, step: Callable[[Any], None]) -> Callable[[Any], None]:
        """A step that is lowered here, even if a generator's code lies in between."""
        frame, calls, location = self.frame, self.active_calls, self.builder.location
        device = self.builder.device

        def resumed(argument: Any) -> None:
            with self.entered(frame, calls), self.builder.placing(device):
                self.builder.location = location
                step(argument)

        return resumed

    @contextmanager
    def entered(self, frame: Frame, calls: tuple[tuple[Node, int], ...]) -> Iterator[None]:
        saved = self.frame, self.builder.location, self.active_calls
        self.frame, self.active_calls = frame, calls
        try:
            yield
        except Unsupported as error:
            error.location = error.location or self.builder.location
            raise
        finally:
            self.frame, self.builder.location, self.active_calls = saved

    def _in_segments(
        self, walk: Walk, count: Operand, step: Callable[[Var], None], going: Cell | None
    ) -> None:
        """Two loops of about the square root of the count. The inner one is recomputed."""
        apply, (start, _, stride) = self.apply, walk.bounds
        size = apply(
            operator.add,
            apply(math.isqrt, count) if isinstance(count, Var) else math.isqrt(count),
            1,
        )

        def segment(first: Var) -> None:
            self.name_variable(first, "segment")
            end = apply(p.least, apply(operator.add, first, size), count)
            low, high = (
                apply(operator.add, start, apply(operator.mul, n, stride)) for n in (first, end)
            )
            self.loop((low, high, stride), step, going, recompute=True)

        self.loop((0, count, size), segment, going)

    def either(self, first: Callable[[], None], second: Callable[[], None]) -> None:
        """Lower one way, and if that is not supported, take it back and lower the other way."""
        frame, location = self.frame, self.builder.location
        try:
            with self.heap.layer({}) as written:
                first()
        except Unsupported:
            self.frame, self.builder.location = frame, location
            second()
        else:
            self.heap.layers[-1].update(written)

    def collect(self, iterable: Value) -> Container:
        """`list(iterable)`."""
        if self.is_sequence(iterable):
            return Container(list, self.columns(iterable) or self.elements(iterable))
        result = Container(list, [])
        self.repeat(self.iteration(iterable), lambda item: self.append(result, item), brief=True)
        return result

    def ranged(self, *bounds: Value) -> Value:
        if not 1 <= len(bounds) <= 3 or not all(
            is_numeric(b) and type_of(b).is_int for b in bounds
        ):
            raise Unsupported("range is given something other than one to three ints")
        if not any(isinstance(bound, Var) for bound in bounds):
            return self.evaluate_now(range, *bounds)
        start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        return Walk((start, stop, step), lambda index: index)
