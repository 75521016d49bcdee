"""Values of which little is known until the code runs."""

from dataclasses import dataclass

from adcompiler.errors import Unsupported
from adcompiler.frontend import calls
from adcompiler.frontend.kind import Kind, class_for
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import UNSET, Bound, Maybe, Value
from adcompiler.ir.nodes import Operand, Var
from adcompiler.ir.types import BOOL


@dataclass
class Opaque(Kind):
    """A variable that holds text, or an object such as a random generator."""

    ctx: Lowering
    value: Var

    @property
    def cls(self) -> type:
        return class_for(self.value.type)

    def attribute(self, name: str) -> Value:
        if not (cls := self.value.type.cls):
            return super().attribute(name)
        if not hasattr(cls, name):
            return UNSET
        if name == "__class__" or not callable(method := getattr(cls, name)):
            raise Unsupported(f"{cls.__name__}.{name} is not compiled")
        return Bound(self.ctx.inputs.load(method, None), (self.value,))

    def truth(self) -> Operand:
        return self.ctx.builder.typed(bool, BOOL, self.value) if self.cls is str else True

    def length(self) -> Operand:
        return calls.on_constants(self.ctx, len, self.value)


@dataclass
class Optional(Kind):
    ctx: Lowering
    value: Maybe

    @property
    def cls(self) -> type:
        raise Unsupported("a value is None on some paths")

    def truth(self) -> Operand:
        ctx, maybe = self.ctx, self.value
        return ctx.truth(ctx.branch(maybe.is_there, lambda: ctx.truth(maybe.value), bool))
