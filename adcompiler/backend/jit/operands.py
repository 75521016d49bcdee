"""What the operands of the IR stand for in a kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from adcompiler.backend.jit import arrays, indexing, scalars
from adcompiler.backend.jit.code import Code, Declined, Shape, Value
from adcompiler.backend.jit.scalars import INT64
from adcompiler.backend.spelling import literal
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.ir.shapes import index_parts
from adcompiler.ir.types import Form, Type

# What a scalar holds before it is assigned, and the test that it holds something else. An array
# is empty until then.
_UNSET = {"f": math.nan, "i": 1 - 2**63}
_IS_SET = {"f": "{0} == {0}", "i": f"{{0}} != {_UNSET['i']}"}


@dataclass(frozen=True)
class Items:
    """A list of the author's."""

    name: str


class Field(NamedTuple):
    kind: Type
    shape: Shape
    lasting: list[str | None]  # those of its lengths that are the same for the whole call


@dataclass
class Tape:
    name: str
    fields: list[Field] = field(default_factory=list)


class Operands:
    """What the variables of the IR have become."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.known: dict[Var, Any] = {}  # a Value, a Shape, Items or a Tape

    def held(self, x: Operand) -> Any:
        """What stands for a list, a shape or a tape, which no constant can be."""
        assert isinstance(x, Var)
        return self.known[x]

    def items(self, wish: str, text: str) -> Items:
        self.code.containers.add(name := self.code.define(wish, text))
        return Items(name)

    def value(self, x: Operand) -> Value:
        if isinstance(x, list | tuple) and x:
            blocks = [arrays.with_unit_axes(self.value(part), {0}) for part in x]
            dtype = np.result_type(*(block.dtype for block in blocks))
            return indexing.joined(self.code, blocks, 0, dtype, "t")
        if not type_of(x).is_numeric or isinstance(x, np.ndarray):
            raise Declined("an operand is neither a number nor an array")
        if isinstance(x, Var):
            found: Value = self.known[x]
            if x.type.unset and found.shape:
                self.code.check(f"{found.shape[0]} > 0")
            elif x.type.unset:
                self.code.check(_IS_SET[x.type.dtype.kind].format(found.source))
            return found
        dtype = type_of(x).dtype
        return Value(dtype, (), scalars.constant(self.code, x, dtype))

    def integer(self, x: Operand) -> str:
        if type_of(x).rank != 0 or type_of(x).dtype.kind not in "biu":
            raise Declined("a count is not an int")
        return self.code.whole(arrays.conformed(self.code, self.value(x), INT64))

    def shape(self, x: Operand) -> Shape:
        if type_of(x).form is Form.SHAPE:
            return self.code.lengths(self.held(x))
        shape = tuple(map(self.integer, x if isinstance(x, tuple | list) else (x,)))
        for n in shape:
            if n not in self.code.natural:
                self.code.check(f"{n} >= 0")
        return shape

    def parts(self, index: Operand) -> indexing.Parts:
        def bound(x: Operand) -> int | str | None:
            if isinstance(x, int | np.integer):
                return int(x)
            return None if x is None else self.integer(x)

        def part(x: Operand) -> Any:
            if isinstance(x, slice):
                return slice(bound(x.start), bound(x.stop), bound(x.step))
            return x if x is None or x is Ellipsis else self.value(x)

        return [part(x) for x in index_parts(index)]

    def stored(self, x: Operand, kind: Type) -> str:
        """A name for a value that is to be passed on as this type."""
        if kind.item and type_of(x).item and _layout(type_of(x).item) == _layout(kind.item):
            return str(self.held(x).name)
        if kind.unset and kind.rank and x is None:
            return self.code.whole(
                arrays.allocated(self.code, ("0",) * kind.rank, kind.dtype, "unset")
            )
        if kind.unset and x is None:
            return literal(_UNSET[kind.dtype.kind], self.code.module)
        if kind.unset and type_of(x).unset and type_of(x).dtype == kind.dtype:
            return self.code.whole(self.held(x))
        value = self.value(x)
        if len(value.shape) != kind.rank or kind.item:
            raise Declined("a variable holds values of different kinds")
        return self.code.whole(arrays.conformed(self.code, value, kind.dtype))


def _layout(kind: Any) -> Any:
    return kind.dtype, kind.rank
