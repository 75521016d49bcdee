"""Tuples, named tuples and shapes."""

import operator
from dataclasses import dataclass

from adcompiler.frontend import members, sequences
from adcompiler.frontend.kind import Kind
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import UNSET, Value, Walk, is_constant, is_sequence
from adcompiler.ir.nodes import Operand, Var


@dataclass
class Tuple(Kind):
    ctx: Lowering
    value: tuple[Value, ...] | Var

    @property
    def cls(self) -> type:
        return tuple if isinstance(self.value, Var) else type(self.value)

    def _is_named(self) -> bool:
        return is_sequence(self.value) and hasattr(self.value, "_fields")

    def attribute(self, name: str) -> Value:
        if self._is_named():
            return members.of_instance(self.ctx, self.value, name, lambda in_slot: UNSET)
        if self.cls is tuple and not hasattr(tuple, name) and not is_constant(self.value):
            return UNSET
        return sequences.search_method(self.ctx, self.value, name)

    def special(self, name: str) -> Value:
        return members.special(self.ctx, self.value, name, tuple) if self._is_named() else None

    def item(self, key: Value) -> Value:
        if (method := self.special("__getitem__")) is not None:
            return self.ctx.call(method, key)
        return sequences.item(self.ctx, self.value, key)

    def truth(self) -> Operand:
        return is_sequence(self.value) and self.ctx.truth(self.length())

    def length(self) -> Operand:
        return sequences.length(self.ctx, self.elements())

    def walk(self) -> Walk:
        if self.special("__iter__") is not None:
            return super().walk()
        return sequences.walk(self.ctx, self.elements())

    def elements(self) -> list[Value] | Var:
        if not isinstance(shape := self.value, Var):
            return list(shape)
        if shape.type.rank is None:
            return shape
        return [self.ctx.apply(operator.getitem, shape, axis) for axis in range(shape.type.rank)]
