"""Looking a name up in a class, as Python does, with a guard on each step."""

import functools
import types
from collections.abc import Callable

from adcompiler import origins, table
from adcompiler.errors import Unsupported
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import UNSET, Bound, Builtin, External, Value, evaluate_now, fold
from adcompiler.ir.nodes import Var
from adcompiler.python.dataclass_init import initialiser
from adcompiler.python.protocols import FIELD, MISSING, find


class World:
    """A lowering as `python.protocols` sees it."""

    def __init__(self, ctx: Lowering) -> None:
        self.ctx = ctx
        self.call, self.class_of, self.attribute = ctx.call, ctx.class_of, ctx.attribute

    def initialiser(self, cls: type) -> Value:
        return from_class(self.ctx, cls, "__init__", UNSET)

    def special(self, value: Value, name: str) -> Value:
        return self.ctx.kind(value).special(name)

    def priority(self, value: Value) -> Value:
        found = self.ctx.find_attribute(value, "__array_priority__")
        if isinstance(found, Var):
            raise Unsupported("the priority of an operand is known only at run time")
        return None if found is UNSET else found


def of_instance(ctx: Lowering, value: Value, name: str, own: Callable[[bool], Value]) -> Value:
    """`own` gives what the instance itself holds. It is told whether that is in a slot."""
    cls = ctx.class_of(value)
    if ctx.inputs.shared and table.fragility_test(cls, name):
        if not origins.is_library(ctx.frame.filename):
            raise Unsupported(f"the attribute {name} has to be checked as it is read")
    if name == "__class__":
        return cls
    if isinstance(find(cls, "__getattribute__")[1], types.FunctionType):
        raise Unsupported(f"{cls.__name__} defines __getattribute__")
    member = find(cls, name)[1]
    if isinstance(value, tuple) and isinstance(member, FIELD):
        return fold(tuple.__getitem__, value, find(cls, "_fields")[1].index(name))
    if isinstance(value, tuple) and name == "_replace":
        return Builtin(functools.partial(evaluate_now, member, value))
    in_slot = isinstance(member, types.MemberDescriptorType)
    if in_slot or not hasattr(type(member), "__set__"):
        if (found := own(in_slot)) is not UNSET or in_slot:
            return found
    found = from_class(ctx, cls, name, value)
    if found is UNSET and find(cls, "__getattr__")[0]:
        raise Unsupported(f"{cls.__name__} defines __getattr__")
    return found


def from_class(
    ctx: Lowering, cls: type, name: str, receiver: Value, after: type | None = None
) -> Value:
    owner, member = find(cls, name, after)
    order = cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]
    require_absent(ctx, order[: order.index(owner)] if owner else order, name)
    if owner is None:
        return UNSET
    if name == "__init__":
        return _initialiser(ctx, owner, receiver)
    inputs, path = ctx.inputs, None
    if not origins.is_library_class(owner, origins.is_stock):
        origin = receiver.path if isinstance(receiver, External) else None
        is_data = origin and origin.spelling and not hasattr(member, "__get__")
        spelling = f"{origin.spelling}.{name}" if origin and is_data else None
        path = inputs.reach(f"{inputs.constant(owner)}.__dict__[{name!r}]", spelling, name)

    def part(attribute: str) -> Value:
        return inputs.load(getattr(member, attribute), path and inputs.attribute(path, attribute))

    if isinstance(member, staticmethod):
        return part("__func__")
    if isinstance(member, classmethod):
        if table.user_rule(member.__get__(None, cls)):
            raise Unsupported(f"{cls.__name__}.{name} has a rule of its own")
        return Bound(part("__func__"), (cls,))
    if isinstance(member, property) and receiver is not UNSET:
        return ctx.call(part("fget"), receiver)
    if isinstance(member, types.FunctionType | types.WrapperDescriptorType):
        function = inputs.load(member, path)
        if isinstance(receiver, External) and not after:
            inputs.require_no_rule_for_method(receiver, name)
        return function if receiver is UNSET else Bound(function, (receiver,))
    if type(member) is functools.cached_property and receiver is not UNSET:
        ctx.kind(receiver).set_attribute(name, found := ctx.call(part("func"), receiver), True)
        return found
    if name == "__new__" and member is object.__new__:
        return member
    if hasattr(member, "__get__"):
        getter = find(type(member), "__get__")[1]
        if not isinstance(getter, types.FunctionType):
            raise Unsupported(f"{cls.__name__}.{name} is a descriptor in compiled code")
        instance = None if receiver is UNSET else receiver
        return ctx.call(External(getter, None), inputs.load(member, path), instance, cls)
    return inputs.load(member, path)


def _initialiser(ctx: Lowering, owner: type, receiver: Value) -> Value:
    if owner is object:
        return Builtin(lambda *args: None)
    inputs, init = ctx.inputs, initialiser(owner)
    inputs.require(
        f"{inputs.constant(owner)}.__init__ is {inputs.constant(vars(owner)['__init__'])}"
    )
    function = inputs.load(init, inputs.reach(inputs.constant(init), None, "init"))
    return function if receiver is UNSET else Bound(function, (receiver,))


def special(ctx: Lowering, value: Value, name: str, base: type) -> Value:
    """A special method, unless it is just the one that the built-in `base` has."""
    cls = ctx.class_of(value)
    if (member := find(cls, name)[1]) is MISSING or member is find(base, name)[1]:
        require_absent(ctx, cls.__mro__, name)
        return None
    return from_class(ctx, cls, name, value)


def call_special(ctx: Lowering, value: Value, name: str, *args: Value) -> Value:
    method = ctx.kind(value).special(name)
    if method is None:
        raise Unsupported(f"{name} of a {ctx.class_of(value).__name__} is not compiled")
    return ctx.call(method, *args)


def require_absent(ctx: Lowering, classes: tuple[type, ...], name: str) -> None:
    for cls in classes:
        if not origins.is_library_class(cls, origins.is_stock):
            ctx.inputs.require(f"{name!r} not in {ctx.inputs.constant(cls)}.__dict__")
