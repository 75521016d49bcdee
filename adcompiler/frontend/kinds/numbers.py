"""Numbers and arrays."""

import operator
from dataclasses import dataclass

import numpy as np

from adcompiler import table
from adcompiler.errors import Unsupported
from adcompiler.frontend import arrays, calls
from adcompiler.frontend.kind import Kind, class_for
from adcompiler.frontend.state import Lowering, for_truth
from adcompiler.frontend.values import TRANSPOSED, UNSET, Array, Bound, Numeric, Value, Walk
from adcompiler.ir.nodes import Operand, Var, definition, type_of
from adcompiler.ir.shapes import is_basic
from adcompiler.ir.types import BOOL, Form


@dataclass
class NumberOrArray(Kind):
    ctx: Lowering
    value: Numeric

    @property
    def cls(self) -> type:
        operand = self.ctx.read(self.value) if isinstance(self.value, Array) else self.value
        return class_for(operand.type) if isinstance(operand, Var) else type(operand)

    def attribute(self, name: str) -> Value:
        ctx, value = self.ctx, self.value
        kind = type_of(ctx.operand(value))
        if kind.device and (name == "device" or not hasattr(np.ndarray, name)):
            raise Unsupported(f"the attribute {name} of a device array is not compiled")
        if not hasattr(np.ndarray if kind.is_array else self.cls, name):
            return UNSET
        if name == "dtype":
            arrays.require_one_kind(ctx, value)
            return kind.dtype
        if name == "__class__":
            return ctx.call(type, value)
        if name == "T" and isinstance(value, Array):
            return Array(value.buffer, (*value.steps, TRANSPOSED)) if kind.rank != 1 else value
        if name in table.ATTRIBUTES:
            return ctx.call(ctx.inputs.load(table.ATTRIBUTES[name], None), value)
        if name in table.METHODS:
            return Bound(ctx.inputs.load(table.METHODS[name], None), (value,))
        raise Unsupported(f"the attribute {name} of an array is not compiled")

    def item(self, key: Value) -> Value:
        ctx, index = self.ctx, arrays.as_index(self.ctx, key)
        if not isinstance(self.value, Array):
            return arrays.operate(ctx, operator.getitem, self.value, index)
        array, index = arrays.compose(ctx, self.value, index)
        result = ctx.apply(operator.getitem, ctx.read(array), index)
        if type_of(result).form is Form.ARRAY and is_basic(index):
            return Array(array.buffer, (*array.steps, index))
        item = ctx.wrap(result)
        if isinstance(item, Array) and (op := definition(result)) and op.shares:
            item.buffer.link(array.buffer)
        return item

    def set_item(self, key: Value, item: Value) -> None:
        if not isinstance(self.value, Array):
            return super().set_item(key, item)
        arrays.store(self.ctx, self.value, key, item)

    def truth(self) -> Operand:
        kind = type_of(operand := self.ctx.operand(self.value))
        is_bool = kind.is_scalar and kind.dtype == BOOL.dtype
        return for_truth(operand) if is_bool else self.ctx.builder.typed(bool, BOOL, operand)

    def length(self) -> Operand:
        if type_of(self.ctx.operand(self.value)).rank == 0:
            return calls.on_constants(self.ctx, len, self.value)
        return self.ctx.apply(len, self.ctx.operand(self.value))

    def walk(self) -> Walk:
        if not isinstance(self.value, Array):
            return super().walk()
        return Walk((0, self.ctx.apply(len, self.ctx.read(self.value)), 1), self.item)
