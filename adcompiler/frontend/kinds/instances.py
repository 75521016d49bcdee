"""Instances of classes that are written in Python, and any other live object from outside."""

import functools
import types
from dataclasses import dataclass

from adcompiler import origins, table
from adcompiler.errors import Unsupported
from adcompiler.frontend import calls, members
from adcompiler.frontend.kind import Kind
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Args,
    Bound,
    Container,
    External,
    Keywords,
    Maybe,
    Stale,
    Value,
    is_constant,
)
from adcompiler.ir.nodes import Operand
from adcompiler.python.protocols import find

_CACHE = type(functools.cache(iter))


@dataclass
class Instance(Kind):
    ctx: Lowering
    value: Container | External

    def attribute(self, name: str) -> Value:
        return members.of_instance(self.ctx, self.value, name, functools.partial(self._own, name))

    def _own(self, name: str, in_slot: bool) -> Value:
        ctx, value = self.ctx, self.value
        if isinstance(value, Container):
            if isinstance(own := ctx.heap.entries(value).get(name, UNSET), Stale):
                raise Unsupported(own.reason)
            return own
        if not (cell := ctx.outside.field(value, name)):
            return ctx.inputs.own_attribute(value, name, in_slot)
        if isinstance(own := ctx.narrowed(ctx.heap[cell]), Maybe) and own.absent is UNSET:
            raise Unsupported(f"the attribute {name} is not set on every path")
        return own

    def set_attribute(self, name: str, item: Value, directly: bool = False) -> None:
        ctx, member = self.ctx, find(self.cls, name)[1]
        in_slot = isinstance(member, types.MemberDescriptorType)
        if not directly and (setter := self.special("__setattr__")) is not None:
            ctx.call(setter, name, item)
        elif isinstance(member, property) and member.fset:
            path = ctx.inputs.reach(ctx.inputs.constant(member.fset), None, name)
            ctx.call(ctx.inputs.load(member.fset, path), self.value, item)
        elif hasattr(type(member), "__set__") and not in_slot:
            raise Unsupported(f"{name} is set through a descriptor")
        else:
            ctx.label(item, name)
            self._set_own(name, item, in_slot)

    def _set_own(self, name: str, item: Value, in_slot: bool) -> None:
        ctx, value, cls = self.ctx, self.value, self.cls
        if isinstance(value, Container):
            return ctx.change(value, ctx.heap.entries(value) | {name: item})
        is_plain = find(cls, "__new__")[0] is object or cls is types.SimpleNamespace
        if not is_plain or not (in_slot or hasattr(value.live, "__dict__")):
            raise Unsupported(f"it changes a {cls.__name__} from outside")
        if not in_slot:  # a class that gained a property would no longer store it plainly
            order, owner = cls.__mro__, find(cls, name)[0]
            members.require_absent(ctx, order[: order.index(owner)] if owner else order, name)
        load = functools.partial(ctx.inputs.own_attribute, value, name, in_slot)
        ctx.heap[ctx.outside.open_field(value, name, load)] = item

    def special(self, name: str) -> Value:
        return members.special(self.ctx, self.value, name, object)

    def item(self, key: Value) -> Value:
        if isinstance(self.value, External):
            if (found := self.ctx.inputs.fetch(self.value, key)) is not UNSET:
                return found
        method = self.special("__getitem__")
        return super().item(key) if method is None else self.ctx.call(method, key)

    def set_item(self, key: Value, item: Value) -> None:
        members.call_special(self.ctx, self.value, "__setitem__", key, item)

    def truth(self) -> Operand:
        for name in ("__bool__", "__len__"):
            if (method := self.special(name)) is not None:
                return self.ctx.truth(self.ctx.call(method))
        return True

    def contains(self, item: Value) -> Operand:
        ctx = self.ctx
        if (found := ctx.inputs.looks_up(self.value, item)) is not None:
            return found
        return ctx.as_bool(ctx.truth(members.call_special(ctx, self.value, "__contains__", item)))

    def call(self, args: Args, kwargs: Keywords) -> Value:
        ctx, value = self.ctx, self.value
        live = value.live if isinstance(value, External) else value
        is_partial = self.cls is functools.partial
        if isinstance(live, types.FunctionType) or (not is_partial and table.lookup(live)):
            return calls.call(ctx, value, args, kwargs)
        calls.require_no_user_rule(live)
        if is_partial and isinstance(value, External):
            return ctx.call(self._partial(value), *args, **kwargs)
        if self.cls is _CACHE and isinstance(value, External):
            return self._cached(value, args, kwargs)
        return ctx.call(ctx.attribute(value, "__call__"), *args, **kwargs)

    def _cached(self, cache: External, args: Args, kwargs: Keywords) -> Value:
        """NumPy and SciPy cache answers that never change, such as what kind of array this is."""
        ctx, code = self.ctx, getattr(cache.live.__wrapped__, "__code__", None)
        if code and origins.is_stock(code.co_filename):
            if cache.path:
                ctx.inputs.require(f"{cache.path.local} is {ctx.inputs.constant(cache.live)}")
            if is_constant(result := calls.on_constants(ctx, cache.live, *args, **kwargs)):
                return result
        raise Unsupported(f"{table.name_of(cache.live)} keeps its results in a cache")

    def _partial(self, partial: External) -> Bound:
        ctx, inputs, path = self.ctx, self.ctx.inputs, partial.path
        function, args, keywords = (
            inputs.load(getattr(partial.live, name), path and inputs.attribute(path, name))
            for name in ("func", "args", "keywords")
        )
        return Bound(function, tuple(ctx.static_items(args)), ctx.kind(keywords).entries())
