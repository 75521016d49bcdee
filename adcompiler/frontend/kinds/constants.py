"""Python objects that stand for themselves: text, ranges, ufuncs, modules and the like."""

import operator
import types
from dataclasses import dataclass

from adcompiler import devices, origins, table
from adcompiler.errors import Unsupported
from adcompiler.frontend import calls, members, sequences
from adcompiler.frontend.kind import Kind
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Args,
    External,
    Keywords,
    Value,
    Walk,
    fold,
    is_constant,
)
from adcompiler.ir.nodes import Operand
from adcompiler.python.protocols import find


@dataclass
class Constant(Kind):
    ctx: Lowering
    value: Value

    def attribute(self, name: str) -> Value:
        """A member of an enum is a constant, but what its class and its dict hold is not."""
        ctx, inputs, value, cls = self.ctx, self.ctx.inputs, self.value, self.cls
        if isinstance(value, slice) and name in ("start", "stop", "step"):
            bound: Value = getattr(value, name)
            return bound
        if not is_constant(value):
            return super().attribute(name)
        owner = find(cls, name)[0]
        is_stock = origins.is_library_class(cls, origins.is_stock) or devices.original(value)
        if isinstance(value, type):
            members.require_absent(ctx, value.__mro__, name)
        elif not is_stock and hasattr(value, "__dict__") and name not in vars(value):
            inputs.require(f"{name!r} not in {inputs.constant(value)}.__dict__")
        if not is_stock:
            if find(cls, "__getattr__")[0] and not owner and name not in vars(value):
                raise Unsupported(f"{cls.__name__} defines __getattr__")
            is_inherited = owner and origins.is_library_class(owner, origins.is_stock)
            if name in getattr(value, "__dict__", ()) or (is_inherited and name == "value"):
                return inputs.member(value, name)
            if not is_inherited:
                return members.from_class(ctx, cls, name, value)
        return inputs.load(getattr(value, name), None) if hasattr(value, name) else UNSET

    def item(self, key: Value) -> Value:
        if isinstance(self.value, str | range):
            return fold(operator.getitem, self.value, self.ctx.fixed(key))
        if is_constant(self.value) and (rule := table.lookup(find(self.cls, "__getitem__")[1])):
            return self.ctx.call(External(rule.target, None), self.value, key)
        return super().item(key)

    def length(self) -> Operand:
        return calls.on_constants(self.ctx, len, self.value)

    def walk(self) -> Walk:
        if isinstance(value := self.value, range):
            return Walk((value.start, value.stop, value.step), lambda index: index)
        if isinstance(value, str | frozenset):
            return sequences.walk(self.ctx, list(value))
        return super().walk()

    def call(self, args: Args, kwargs: Keywords) -> Value:
        if not callable(self.value):
            return super().call(args, kwargs)
        return calls.call(self.ctx, self.value, args, kwargs)


@dataclass
class Module(Kind):
    ctx: Lowering
    value: types.ModuleType

    def attribute(self, name: str) -> Value:
        inputs, module = self.ctx.inputs, self.value
        if not origins.is_users_module(module, origins.is_stock):
            return inputs.load(getattr(module, name), None) if hasattr(module, name) else UNSET
        if name in vars(module):
            return inputs.global_value(vars(module), name, trusted=False)
        if hasattr(module, name):
            raise Unsupported(f"the module makes its attribute {name} on demand")
        inputs.require(f"not hasattr({inputs.constant(module)}, {name!r})")
        return UNSET
