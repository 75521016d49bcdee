"""Lowering statements, and with them whole functions, from Python to IR."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any

import gast

from adcompiler import table
from adcompiler.errors import Unsupported
from adcompiler.frontend import dead_ends, patterns, speculation
from adcompiler.frontend.control import Raises
from adcompiler.frontend.expressions import Expressions
from adcompiler.frontend.inputs import Inputs
from adcompiler.frontend.intrinsics import BUILTINS
from adcompiler.frontend.iterators import ITERATORS
from adcompiler.frontend.searches import SEARCHES
from adcompiler.frontend.values import (
    UNSET,
    Array,
    Cell,
    Container,
    External,
    Flag,
    Frame,
    Maybe,
    Value,
    is_numeric,
)
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Operand
from adcompiler.ir.shapes import is_basic
from adcompiler.python import scopes
from adcompiler.python.definitions import Node
from adcompiler.python.protocols import OPERATORS

table.intrinsics(BUILTINS | ITERATORS | SEARCHES | speculation.MANAGERS)


class Lowering(Expressions):
    def __init__(self, builder: Builder, inputs: Inputs) -> None:
        super().__init__(builder, inputs)
        self.frame = Frame("", "", {}, {}, None, None, hidden=True)

    def attempt(self, lower: Callable[[], Value]) -> Value:
        """Run a whole lowering, turning every way in which it can fail into `Unsupported`."""
        try:
            return lower()
        except Raises:
            raise Unsupported("it always raises", self.builder.location) from None
        except RecursionError:
            raise Unsupported("the code nests too deeply", self.builder.location) from None
        except Unsupported as error:
            error.location = error.location or self.builder.location
            if error.location and self.inputs.shared and self.steps > dead_ends.LONG:
                dead_ends.note(error.location)
            raise

    def run_function(self, node: Node) -> Value:
        end = gast.copy_location(gast.Return(None), node)
        self.run([*scopes.body_of(node), end])
        result = self.heap[self.frame.result]
        return result.value if isinstance(result, Maybe) and result.absent is UNSET else result

    def run(self, statements: list[Node]) -> None:
        frame = self.frame
        for at, node in enumerate(statements):
            self.locate(node)
            if isinstance(node, gast.If):
                exits = [scopes.always_exits(arm) for arm in (node.body, node.orelse)]
                if any(exits):  # fold what follows into the other arm
                    arms = zip((node.body, node.orelse), exits, strict=True)
                    self._choose(
                        node, *(arm if out else arm + statements[at + 1 :] for arm, out in arms)
                    )
                    return
            method = getattr(self, f"_{type(node).__name__}", None)
            if method is None:
                raise Unsupported(f"a `{type(node).__name__.lower()}` statement is not compiled")
            method(node)
            if self.heap[frame.running] is not True:
                self._if_running(statements[at + 1 :])
                return

    def _if_running(self, rest: list[Node]) -> None:
        def resume() -> None:
            self.heap[self.frame.running], self.heap[self.frame.returned] = True, False
            self.run(rest)

        if rest:
            self.branch(self.heap[self.frame.running], resume, lambda: None)

    def _choose(self, node: Node, then: list[Node], orelse: list[Node]) -> None:
        arms = (functools.partial(speculation.lower_arm, self, arm) for arm in (then, orelse))
        self.branch(self.test(node.test), *arms)

    _Try, _With, _Match = speculation.lower_try, speculation.lower_with, patterns.lower_match

    def _If(self, node: Node) -> None:
        self._choose(node, node.body, node.orelse)

    def _Expr(self, node: Node) -> None:
        consumer, value = self.frame.consumer, node.value
        if not consumer or not isinstance(value, gast.Yield | gast.YieldFrom):
            self.evaluate_maybe(value)
            return
        item, going = value.value and self.evaluate(value.value), consumer.going or Cell()
        self.heap[going] = True
        if isinstance(value, gast.Yield):
            consumer.take(item)
        else:
            self.repeat(self.iteration(item), consumer.take, going)
        self.branch(self.heap[going], lambda: None, lambda: self._leave(None))

    def _Pass(self, node: Node) -> None:
        pass

    _Global = _Nonlocal = _Pass

    def _Return(self, node: Node) -> None:
        self._leave(node.value and self.evaluate_maybe(node.value))

    def _leave(self, result: Value) -> None:
        frame = self.frame
        self.heap[frame.result] = result
        self.heap[frame.running], self.heap[frame.returned] = False, True
        for unbroken in frame.unbroken:
            self.heap[unbroken] = False

    def _Continue(self, node: Node) -> None:
        self.heap[self.frame.running] = False

    def _Break(self, node: Node) -> None:
        self.heap[self.frame.running] = self.heap[self.frame.unbroken[-1]] = False

    def _Raise(self, node: Node) -> None:
        called = isinstance(node.exc, gast.Call) and not node.exc.keywords
        cls = node.exc and self.evaluate(node.exc.func if called else node.exc)
        if node.cause or not (isinstance(cls, type) and issubclass(cls, Exception)):
            raise Unsupported("this form of `raise` is not compiled")
        args = self.evaluate_all(node.exc.args) if called else []
        self.locate(node)
        self.throw(cls, *self.operand(tuple(args)))

    def _Assert(self, node: Node) -> None:
        def fail() -> None:
            message = [self.operand(self.evaluate(node.msg))] if node.msg else []
            self.throw(AssertionError, *message)

        if __debug__:
            self.branch(self.test(node.test), lambda: None, fail)

    def _FunctionDef(self, node: Node) -> None:
        decorators = self.evaluate_all(node.decorator_list)
        function = self._Lambda(node)
        for decorator in reversed(decorators):
            function = self.call(decorator, function)
        self.bind(node.name, function)

    def _Import(self, node: Node) -> None:
        for alias in node.names:
            module = self.evaluate_now(importlib.import_module, alias.name)
            top = alias.name.partition(".")[0]
            self.bind(alias.asname or top, module if alias.asname else importlib.import_module(top))

    def _ImportFrom(self, node: Node) -> None:
        names = [alias.name for alias in node.names]
        namespace = self.frame.namespace
        module = self.evaluate_now(
            __import__, node.module or "", namespace, None, names, node.level
        )
        for alias in node.names:
            self.bind(alias.asname or alias.name, self.attribute(module, alias.name))

    def _Delete(self, node: Node) -> None:
        for target in node.targets:
            if not isinstance(target, gast.Name):
                raise Unsupported("this form of `del` is not compiled")
            self.variable(target.id)
            self.bind(target.id, UNSET)

    def _Assign(self, node: Node) -> None:
        value = self.evaluate_maybe(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: Node) -> None:
        if node.value:
            self.assign(node.target, self.evaluate_maybe(node.value))

    def bind(self, name: str, value: Value) -> None:
        cell = self.cell(name)
        if not isinstance(cell, Cell):
            raise Unsupported(f"it assigns to {name}, which lives outside the region")
        self.label(value, name.removeprefix("_ad_"))  # a twin has variables of its own
        self.heap[cell] = value

    def assign(self, target: Node, value: Value) -> None:
        if isinstance(target, gast.Name):
            self.bind(target.id, value)
        elif isinstance(target, gast.Attribute):
            owner = self.evaluate(target.value)
            self.locate(target)
            self.set_attribute(owner, target.attr, value)
        elif isinstance(target, gast.Subscript):
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            self.locate(target)
            self.set_item(owner, key, value)
        else:
            self.locate(target)
            for part, item in zip(target.elts, self._spread_over(target.elts, value), strict=True):
                self.assign(part.value if isinstance(part, gast.Starred) else part, item)

    def _spread_over(self, targets: list[Node], value: Value) -> list[Value]:
        value = self.sure(value)
        stars = [at for at, part in enumerate(targets) if isinstance(part, gast.Starred)]
        if not stars:
            return self.unpacked(value, len(targets))
        before, after = stars[0], len(targets) - stars[0] - 1
        whole = self.collect(value)
        short = self.apply(operator.lt, self.length(whole), before + after)
        self.raise_if(short, ValueError, "not enough values to unpack")
        keys = [*range(before), slice(before, -after or None), *range(-after, 0)]
        return [self.item(whole, key) for key in keys]

    def _AugAssign(self, node: Node) -> None:
        op, target = OPERATORS[type(node.op)], node.target

        def combined(current: Value, value: Value) -> Value:
            self.locate(node)
            return self.augmented(op, current, value)

        if isinstance(target, gast.Name):
            self.bind(target.id, combined(self.variable(target.id), self.evaluate(node.value)))
            return
        owner = self.evaluate(target.value)
        if isinstance(target, gast.Attribute):
            current = self.sure(self.attribute(owner, target.attr))
            result = combined(current, self.evaluate(node.value))
            is_set_here = not isinstance(owner, External) or self.outside.field(owner, target.attr)
            if result is not current or is_set_here:
                self.set_attribute(owner, target.attr, result)
            else:
                self._require_plain_attribute(owner, target.attr)
            return
        key = self.evaluate(target.slice)
        self.locate(target)
        current = self.sure(self.item(owner, key))
        version = self.heap[owner.buffer] if isinstance(owner, Array) else None
        value = self.evaluate(node.value)
        if version and not isinstance(current, Array) and self.heap[owner.buffer] is version:
            if self.is_additive(op, owner) and is_numeric(value) and is_basic(self.index(key)):
                self.locate(node)
                self.add_to(op, owner, key, value)
                return
        result = combined(current, value)
        # Storing an array back where it came from changes nothing.
        in_place = result is current and isinstance(current, Array)
        viewed = version and in_place and current.buffer is owner.buffer
        is_held = in_place and self.class_of(owner) in (list, dict)
        if not viewed and not (is_held and self.item(owner, key) is current):
            self.set_item(owner, key, result)

    def _require_plain_attribute(self, owner: Value, name: str) -> None:
        """`owner.name` was updated in place, so a plain store of it again can be skipped."""
        plain = isinstance(owner, External) and name in getattr(owner.live, "__dict__", ())
        if not plain or self.special(owner, "__setattr__") is not None:
            raise Unsupported(f"it sets the attribute {name} of an object from outside")

    def _For(self, node: Node) -> None:
        walk, unbroken = self.iteration(self.evaluate(node.iter)), Flag(True, "going")
        self.locate(node)

        def body(item: Value) -> None:
            self.locate(node)
            self.assign(node.target, item)
            self._pass(node, unbroken)

        self.repeat(walk, body, unbroken, brief=self.frame.hidden and not self.frame.consumer)
        self._after_loop(node, unbroken)

    def _While(self, node: Node) -> None:
        unbroken, going = Flag(True, "unbroken"), Flag(self.test(node.test), "going")
        endless = isinstance(node.test, gast.Constant) and going.initial is True

        def body(_: None) -> None:
            self._pass(node, unbroken)
            self.locate(node)
            test = functools.partial(self.test, node.test)
            self.heap[going] = self.truth(self.branch(self.heap[unbroken], test, lambda: False))

        if going.initial is not False:
            self.locate(node)
            self.loop((), body, going)
        self._after_loop(node, unbroken)
        if endless and not any(isinstance(jump, gast.Break) for jump in scopes.jumps(node.body)):
            self.heap[self.frame.running], self.heap[self.frame.returned] = False, True

    def _pass(self, node: Node, unbroken: Cell) -> None:
        """One pass through a loop's body, which starts only if no exit was taken."""
        frame, heap = self.frame, self.heap
        for cell in (*frame.unbroken, unbroken):
            heap[cell] = True
        heap[frame.returned] = False
        frame.unbroken.append(unbroken)
        try:
            self.run(node.body)
        finally:
            frame.unbroken.pop()
        heap[frame.running] = True

    def _after_loop(self, node: Node, unbroken: Cell) -> None:
        frame = self.frame
        self.locate(node)
        self.heap[frame.running] = self.apply(operator.not_, self.heap[frame.returned])
        if node.orelse:

            def orelse() -> None:
                self.heap[frame.running], self.heap[frame.returned] = True, False
                self.run(node.orelse)

            self.branch(self.heap[unbroken], orelse, lambda: None)


def inline(
    builder: Builder, fn: Callable[..., Any], /, *args: Operand, **kwargs: Operand
) -> Operand:
    """Add the body of one of adcompiler's own functions, such as a rule, applied to IR values."""
    lowering = Lowering(builder, Inputs(Block()))

    def adopt(operand: Operand) -> Value:
        if isinstance(operand, list):
            return Container(list, [adopt(item) for item in operand])
        if isinstance(operand, tuple):
            return tuple.__new__(type(operand), map(adopt, operand))
        return lowering.wrap(operand)

    options = {name: adopt(value) for name, value in kwargs.items()}
    result = lowering.attempt(
        lambda: lowering.operand(lowering.call(External(fn, None), *adopt(args), **options))
    )
    if lowering.inputs.paths:
        raise Unsupported(f"{fn.__name__} reads a global that is not a constant")
    return result
