"""Classes, and what `super()` gives."""

import enum
import operator
import types
from dataclasses import dataclass

from adcompiler import origins
from adcompiler.errors import Unsupported
from adcompiler.frontend import calls, members
from adcompiler.frontend.kind import Kind
from adcompiler.frontend.kinds.constants import Constant
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Args,
    External,
    Keywords,
    Super,
    Value,
    evaluate_now,
    fold,
    is_constant,
)
from adcompiler.ir.nodes import Operand, Var
from adcompiler.python import protocols
from adcompiler.python.protocols import find

_WRITTEN_IN_PYTHON = (types.FunctionType, staticmethod, classmethod)


@dataclass
class Class(Kind):
    ctx: Lowering
    value: type

    def attribute(self, name: str) -> Value:
        owner, member = find(self.value, name)
        is_written = isinstance(member, _WRITTEN_IN_PYTHON)
        if is_written or (owner and not origins.is_library_class(self.value, origins.is_stock)):
            return members.from_class(self.ctx, self.value, name, UNSET)
        return Constant(self.ctx, self.value).attribute(name)

    def length(self) -> Operand:
        return calls.on_constants(self.ctx, len, self.value)

    def call(self, args: Args, kwargs: Keywords) -> Value:
        return calls.call(self.ctx, self.value, args, kwargs, self._instantiate)

    def _instantiate(self, args: Args, kwargs: Keywords) -> Value:
        ctx, cls, meta = self.ctx, self.value, self.cls
        maker = find(cls, "__new__")[0]
        if protocols.is_plain_named_tuple(cls):
            return fold(cls, *args, **kwargs)
        if meta is enum.EnumType and len(args) == 1 and not kwargs:
            return self._member(evaluate_now(list, cls), args[0])
        if meta.__call__ is not type.__call__:
            return ctx.call(members.from_class(ctx, meta, "__call__", cls), *args, **kwargs)
        if maker is not object and not isinstance(vars(maker)["__new__"], staticmethod):
            raise Unsupported(f"making a {cls.__name__} is not compiled")
        return protocols.construct(members.World(ctx), cls, args, kwargs)

    def _member(self, every: list[enum.Enum], value: Value) -> Value:
        """The member of an enum that has a value."""
        inputs, by_value = self.ctx.inputs, {m.value: m for m in every if is_constant(m.value)}
        if not isinstance(value, Var):
            return fold(operator.getitem, by_value, self.ctx.key(value))
        known = External(by_value, inputs.reach(inputs.constant(by_value), None, "members"))
        if (found := inputs.fetch(known, value)) is UNSET:
            raise Unsupported(f"which {self.value.__name__} is meant is known only at run time")
        return found


@dataclass
class Superclass(Kind):
    ctx: Lowering
    value: Super

    def attribute(self, name: str) -> Value:
        after, receiver = self.value.after, self.value.receiver
        cls = self.ctx.class_of(receiver)
        if isinstance(receiver, type) and after in receiver.__mro__:
            cls, receiver = receiver, UNSET
        if not isinstance(after, type) or after not in cls.__mro__:
            raise Unsupported("super() is given an object of another class")
        return members.from_class(self.ctx, cls, name, receiver, after)
