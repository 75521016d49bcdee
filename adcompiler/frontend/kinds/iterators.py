"""Iterators, and the ranges and views that are not constants."""

from dataclasses import dataclass

from adcompiler.errors import Unsupported
from adcompiler.frontend import iteration
from adcompiler.frontend.kind import Kind
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import OneShot, Stream, Walk
from adcompiler.ir.nodes import Operand


@dataclass
class OneShotIterator(Kind):
    ctx: Lowering
    value: OneShot

    def walk(self) -> Walk:
        if isinstance(items := self.ctx.heap[self.value], Stream):
            raise Unsupported("a generator is compiled only where one loop takes its items")
        iteration.take(self.ctx, self.value)
        items.check()
        return items


@dataclass
class RangeOrView(Kind):
    ctx: Lowering
    value: Walk

    def truth(self) -> Operand:
        raise Unsupported("it tests a range or a view of a dict")

    def length(self) -> Operand:
        return iteration.count_of(self.ctx, self.walk())

    def walk(self) -> Walk:
        self.value.check()
        return self.value
