"""Lowering calls. Python functions are inlined; the rest is in the table or is built in here."""

from __future__ import annotations

import contextlib
import enum
import functools
import operator
import types
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import gast
import numpy as np

from adcompiler import devices, origins, table
from adcompiler.devices.transfers import to_device
from adcompiler.errors import Unsupported
from adcompiler.frontend.iteration import Iteration
from adcompiler.frontend.values import (
    UNSET,
    Array,
    Bound,
    Builtin,
    Cell,
    Closure,
    Consumer,
    Container,
    External,
    Frame,
    Manager,
    OneShot,
    Stream,
    Value,
    is_constant,
    is_numeric,
)
from adcompiler.ir.nodes import Var, type_of
from adcompiler.python import definitions, protocols, scopes
from adcompiler.python.definitions import Node

DEEPEST_CALL = 40
_MANAGER_MAKER = contextlib.contextmanager(iter).__code__
_PURE_ON_CONSTANTS = (str, repr, ord, chr, frozenset, issubclass, np.dtype, hash)


class Calls(Iteration):
    @abstractmethod
    def run_function(self, node: Node) -> Value: ...

    def call(self, function: Value, /, *args: Value, **kwargs: Value) -> Value:
        if isinstance(function, Bound):
            args = self.evaluate_now(protocols.partial_arguments, function.args, args)
            return self.call(function.function, *args, **function.kwargs | kwargs)
        if isinstance(function, Builtin):
            return self._checked(function.run, *map(self.sure, args), **kwargs)
        if isinstance(function, Closure):
            return self._inline(function, function.node, args, kwargs)
        if not isinstance(function, External | Container) and not callable(function):
            raise Unsupported(f"a {self.class_of(function).__name__} is called")
        live = function.live if isinstance(function, External) else function
        if table.user_rule(live):
            raise Unsupported(f"{table.name_of(live)} has a rule of its own")
        if original := devices.original(live):
            return self._call_cupy(original, args, kwargs)
        if live is getattr(devices.cupy(), "get_array_module", UNSET):
            return devices.cupy() if self.on_device(args) else np
        if self.class_of(function) is functools.partial and isinstance(function, External):
            return self.call(self._partial(function), *args, **kwargs)
        if self.is_instance(function) and not isinstance(live, types.FunctionType):
            if not table.lookup(live):
                return self.call(self.attribute(function, "__call__"), *args, **kwargs)
        if args and live in protocols.DELEGATED:
            name = protocols.DELEGATED[live]
            if self.is_instance(args[0]) or self.special(args[0], name) is not None:
                return self.call_special(args[0], name, *args[1:])
        if (entry := table.entry(live)) or table.lookup(live):
            args = tuple(map(self.sure, args))
            kwargs = {name: self.sure(value) for name, value in kwargs.items()}
        if entry and entry.lowering:
            return self._checked(entry.lowering, self, *args, **kwargs)
        if entry and entry.ends_region:
            raise Unsupported(f"{live.__qualname__} runs outside regions")
        if rule := table.lookup(live) or (isinstance(live, np.ufunc) and _ruleless(live)):
            if not self.builder.device and self.on_device((*args, *kwargs.values())):
                if devices.is_from_library(live) and rule.kind is not table.Kind.TYPE_QUERY:
                    return self._call_on_device(rule, args, kwargs)
            return self._call_rule(rule, args, kwargs)
        if isinstance(live, types.FunctionType):
            outside = function if isinstance(function, External) else External(live, None)
            if live.__code__ is _MANAGER_MAKER:
                return self._manager(
                    self.call(self.inputs.captured(outside, "func"), *args, **kwargs)
                )
            return self._inline(outside, definitions.definition(live), args, kwargs)
        if live in _PURE_ON_CONSTANTS or isinstance(getattr(live, "__self__", None), str):
            return self.on_constants(live, args, kwargs)
        if isinstance(live, type):
            return self._instantiate(live, args, kwargs)
        raise Unsupported(f"{table.name_of(live)} is compiled code without a rule")

    @staticmethod
    def _checked(fn: Callable[..., Value], /, *args: Value, **kwargs: Value) -> Value:
        try:
            return fn(*args, **kwargs)
        except TypeError as error:
            traceback = error.__traceback__
            if traceback and traceback.tb_next:
                raise
            raise Unsupported("this form of call is not compiled") from None

    def on_constants(self, fn: Any, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        operands, options = self.operand((args, kwargs))
        flat = tuple(tuple(x) if isinstance(x, list) else x for x in (*operands, *options.values()))
        if not is_constant(flat):
            raise Unsupported(f"{table.name_of(fn)} is compiled only for constants")
        result = self.evaluate_now(fn, *operands, **options)
        return Container(list, result) if isinstance(result, list) else result

    def _manager(self, generator: Value) -> Manager:
        """What `@contextmanager` makes of a generator. The body takes the place of its `yield`."""

        def around(inside: Callable[[Value], None]) -> None:
            depths: list[int] = []
            depth, resume = len(self.builder.open), self.in_this_frame(inside)

            def take(value: Value) -> None:
                depths.append(len(self.builder.open))
                resume(value)

            if isinstance(stream := self.iteration(generator), Stream):
                stream.feed(Consumer(take, None))
            if depths != [depth]:
                raise Unsupported("a context manager may not yield exactly once")

        return Manager(around)

    def _member(self, cls: enum.EnumType, value: Value) -> Value:
        """The member of an enum that has a value."""
        members: dict[Any, Any] = {m.value: m for m in cls if is_constant(m.value)}  # type: ignore[var-annotated]
        if not isinstance(value, Var):
            return self.evaluate_now(operator.getitem, members, self.key(value))
        known = External(members, self.inputs.reach(self.inputs.constant(members), None, "members"))
        if (found := self.inputs.fetch(known, value)) is UNSET:
            raise Unsupported(f"which {cls.__name__} is meant is known only at run time")
        return found

    def _partial(self, partial: External) -> Bound:
        inputs, path = self.inputs, partial.path
        function, args, keywords = (
            inputs.load(getattr(partial.live, name), path and inputs.attribute(path, name))
            for name in ("func", "args", "keywords")
        )
        return Bound(function, tuple(self.static_items(args)), self.entries(keywords))

    def _call_cupy(self, original: Any, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        """A function of CuPy's is the host's, with its result on the device."""
        form, result = devices.compiled_as(original), NotImplemented
        if form:
            with self.builder.placing(True):
                result = self.call(self.inputs.load(form, None), *args, **kwargs)
        if result is NotImplemented:
            raise Unsupported(f"no rule covers this call of CuPy's {table.name_of(original)}")
        return result if original in devices.ANSWERED_ON_HOST else self._uploaded(result)

    def _call_on_device(self, rule: table.Rule, args: Any, kwargs: dict[str, Value]) -> Value:
        is_looking = rule.kind is table.Kind.EFFECT or self.frame.hidden
        if not is_looking and (reason := devices.lack(rule.target, kwargs)):
            raise Unsupported(reason)
        with self.builder.placing(bool(rule.restatement)):
            return self._call_rule(rule, args, kwargs)

    def _uploaded(self, value: Value) -> Value:
        if isinstance(value, tuple) and all(isinstance(part, Array) for part in value):
            return tuple.__new__(type(value), map(self._uploaded, value))
        on_host = is_numeric(value) and not self.on_device(value)
        return self.operate(to_device, value) if on_host else value

    def on_device(self, value: Value) -> bool:
        """Whether it is an array on the device, or a sequence that holds one."""
        if isinstance(value, External):
            return devices.any_device([value.live])
        if isinstance(value, Array | Container):
            value = self.heap.peek(value.buffer if isinstance(value, Array) else value)
        if isinstance(value, tuple | list):
            return any(map(self.on_device, value))
        return type_of(value).on_device

    def _call_rule(
        self, rule: table.Rule, args: tuple[Value, ...], kwargs: dict[str, Value]
    ) -> Value:
        if split := protocols.without_output(rule, args, kwargs):
            target = self.inputs.load(rule.target, None)
            return self.call(External(protocols.call_into, None), target, *split[0], **split[1])
        if rule.restatement:
            code = rule.restatement.__code__
            names = [*code.co_varnames[: code.co_argcount], *[""] * len(args)]
            args = tuple(self._if_static(*pair) for pair in zip(names, args, strict=False))
            kwargs = {name: self._if_static(name, value) for name, value in kwargs.items()}
            result = self.call(External(rule.restatement, None), *args, **kwargs)
            if result is not NotImplemented:
                return result
        return self.primitive(rule, args, kwargs)

    def _if_static(self, name: str, value: Value) -> Value:
        return self.fixed(value) if name in table.STATIC_ARGUMENTS else value

    def _instantiate(self, cls: Any, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        maker = protocols.find(cls, "__new__")[0]
        if maker and "_fields" in vars(maker) and protocols.find(cls, "__init__")[0] is object:
            return self.evaluate_now(cls, *args, **kwargs)
        if type(cls) is enum.EnumType and len(args) == 1 and not kwargs:
            return self._member(cls, args[0])
        if type(cls).__call__ is not type.__call__:
            return self.call(self._from_class(type(cls), "__call__", cls), *args, **kwargs)
        if maker is not object and not isinstance(vars(maker)["__new__"], staticmethod):
            raise Unsupported(f"making a {cls.__name__} is not compiled")
        return protocols.construct(self, cls, args, kwargs)

    def _inline(self, function: Closure | External, node: Node, args: Any, kwargs: Any) -> Value:
        arguments = self._bind(function, node, args, kwargs)
        run = functools.partial(self._run, function, node, arguments, args[0] if args else UNSET)
        return OneShot(Stream(run)) if _is_generator(node) else run(None)

    def _run(
        self,
        function: Closure | External,
        node: Node,
        arguments: dict[str, Value],
        receiver: Value,
        consumer: Consumer | None,
    ) -> Value:
        depth = len(self.builder.open)
        repeats = [at for other, at in self.active_calls if other is node]
        if isinstance(function, Closure):
            outer = function.frame
            filename, namespace, hidden = outer.filename, outer.namespace, outer.hidden
        else:
            filename, namespace = function.live.__code__.co_filename, function.live.__globals__
            hidden = origins.is_hidden(function.live)
        if len(self.active_calls) > DEEPEST_CALL or (repeats and repeats[0] < depth and not hidden):
            raise Unsupported("the depth of this recursion is not known in advance")
        local, nonlocal_global = _scope(node)
        cells = {name: Cell(name=name) for name in local}
        frame = Frame(
            getattr(node, "name", "<lambda>"),
            filename,
            namespace,
            cells,
            function.frame if isinstance(function, Closure) else function,
            self.builder.location,
            nonlocal_global,
            receiver,
            hidden,
            consumer,
        )
        for name, value in arguments.items():
            cells[name].initial = value
            if not hidden:
                self.label(value, name, firmly=False)
        calls = *self.active_calls, (node, depth)
        with self.entered(frame, calls), self.builder.placing(self.builder.device and hidden):
            return self.run_function(node)

    def _bind(self, function: Closure | External, node: Node, args: Any, kwargs: Any) -> Any:
        spec, title = node.args, getattr(node, "name", "the lambda")
        positional = [parameter.id for parameter in (*spec.posonlyargs, *spec.args)]
        keyword_only = [parameter.id for parameter in spec.kwonlyargs]
        bound = dict(zip(positional, args, strict=False))
        if len(args) > len(positional) and not spec.vararg:
            raise Unsupported(f"{title} takes no argument at position {len(positional) + 1}")
        extra = {}
        for name, value in kwargs.items():
            if name in (*positional[len(spec.posonlyargs) :], *keyword_only) and name not in bound:
                bound[name] = value
            elif spec.kwarg and name not in positional[len(spec.posonlyargs) :]:
                extra[name] = value
            else:
                raise Unsupported(f"{title} does not take the argument {name}=")
        for name in (*positional, *keyword_only):
            if name not in bound:
                bound[name] = self._default(function, name)
                if bound[name] is UNSET:
                    raise Unsupported(f"{title} is called without its argument {name}")
        if spec.vararg:
            bound[spec.vararg.id] = tuple(args[len(positional) :])
        if spec.kwarg:
            bound[spec.kwarg.id] = Container(dict, extra)
        return bound

    def _default(self, function: Closure | External, name: str) -> Value:
        if isinstance(function, Closure):
            return function.defaults.get(name, UNSET)
        return self.inputs.default(function, name)


@functools.lru_cache(maxsize=4096)
def _scope(node: Node) -> tuple[list[str], set[str]]:
    """A function's local names, and those that it declares global."""
    body = scopes.body_of(node)
    outside = scopes.declared(body, gast.Global)
    local = scopes.assigned(body) - outside - scopes.declared(body, gast.Nonlocal)
    return sorted({*scopes.parameters(node), *local}), outside


@functools.lru_cache(maxsize=4096)
def _is_generator(node: Node) -> bool:
    return scopes.contains(scopes.body_of(node), gast.Yield, gast.YieldFrom)


def _ruleless(ufunc: np.ufunc) -> table.Rule:
    """Every ufunc is pure, so it may at least compute with constants."""
    if all("O" in signature for signature in ufunc.types):
        raise Unsupported("a ufunc on objects runs Python code")
    return table.Rule(ufunc, table.Kind.REFUSED)
