"""Lowering expressions."""

from __future__ import annotations

import functools
import operator
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gast

from adcompiler import origins
from adcompiler.errors import Location, Unsupported
from adcompiler.frontend.calls import Calls
from adcompiler.frontend.values import (
    UNSET,
    Cell,
    Closure,
    Consumer,
    Container,
    External,
    Frame,
    Maybe,
    OneShot,
    Stream,
    Super,
    Value,
    Walk,
    is_constant,
    is_number,
)
from adcompiler.ir.nodes import type_of
from adcompiler.ir.types import TEXT, Form
from adcompiler.python import scopes
from adcompiler.python.definitions import Node
from adcompiler.python.protocols import OPERATORS

MOST_STEPS = 400_000
_UNBOUND = {
    UnboundLocalError: "cannot access local variable {!r} where it is not associated with a value",
    NameError: "cannot access free variable {!r} where it is not associated with a value",
}


class Expressions(Calls):
    steps = 0

    @abstractmethod
    def assign(self, target: Node, value: Value) -> None: ...

    @abstractmethod
    def run(self, statements: list[Node]) -> None: ...

    def locate(self, node: Node) -> None:
        frame = self.frame
        if not frame.hidden:
            if isinstance(node, gast.stmt):
                header: Node = getattr(node, "test", None) or getattr(node, "iter", node)
                last = node.lineno if isinstance(node, gast.FunctionDef) else header.end_lineno
                frame.statement = range(node.lineno, last + 1)
            end = node.end_col_offset if node.end_lineno == node.lineno else 10_000
            place = frame.filename, node.lineno, frame.function, (node.col_offset, end)
            self.builder.location = Location(*place, frame.caller, frame.statement)

    def evaluate(self, node: Node) -> Value:
        return self.sure(self.evaluate_maybe(node))

    def evaluate_maybe(self, node: Node) -> Value:
        """For a value that is only moved or tested, and so may be None on some paths."""
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise Unsupported("the code is too large to compile as one region")
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            self.locate(node)
            raise Unsupported(f"a {type(node).__name__} expression is not compiled")
        return self.narrowed(method(node))

    def evaluate_all(self, nodes: list[Node]) -> list[Value]:
        values = []
        for node in nodes:
            if isinstance(node, gast.Starred):
                values += self.listed(self.evaluate(node.value))
            else:
                values.append(self.evaluate_maybe(node))
        return values

    def cell(self, name: str) -> Cell | External | None:
        """Where a variable lives: in a cell, in the closure of a live function, or in a module."""
        scope: Frame | External | None = self.frame
        while isinstance(scope, Frame):
            if name in scope.globals:
                return None
            if name in scope.cells:
                return scope.cells[name]
            scope = scope.outer
        return scope if scope and name in scope.live.__code__.co_freevars else None

    def variable(self, name: str) -> Value:
        home = self.cell(name)
        if isinstance(home, Cell):
            value = self.heap[home]
        elif home:
            value = self.inputs.captured(home, name)
        else:
            trusted = self.frame.hidden or origins.is_stock(self.frame.filename)
            value = self.inputs.global_value(self.frame.namespace, name, trusted)
        if isinstance(value, Maybe) and value.absent is UNSET:
            if not self.frame.hidden:
                error = UnboundLocalError if name in self.frame.cells else NameError
                missing = self.apply(operator.not_, value.is_there)
                self.raise_if(missing, error, _UNBOUND[error].format(name))
            value = value.value
        if value is UNSET:
            raise Unsupported(f"{name} has no value here")
        return value

    def _Name(self, node: Node) -> Value:
        try:
            return self.variable(node.id)
        except Unsupported:
            self.locate(node)
            raise

    def _Constant(self, node: Node) -> Value:
        return node.value

    def _Tuple(self, node: Node) -> Value:
        return tuple(self.evaluate_all(node.elts))

    def _List(self, node: Node) -> Value:
        return Container(list, self.evaluate_all(node.elts))

    def _Dict(self, node: Node) -> Value:
        entries: dict[Any, Value] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                entries |= self._mapping(value)
            else:
                name = self.key(self.evaluate(key))
                entries[name] = self.evaluate_maybe(value)
        return Container(dict, entries)

    def _mapping(self, node: Node) -> dict[str, Value]:
        mapping = self.evaluate(node)
        if not self.is_dict(mapping):
            raise Unsupported("** is applied to something other than a dict")
        return self.entries(mapping)

    def _Slice(self, node: Node) -> Value:
        return slice(
            *(part and self.evaluate(part) for part in (node.lower, node.upper, node.step))
        )

    def _Attribute(self, node: Node) -> Value:
        value = self.evaluate(node.value)
        self.locate(node)
        return self.attribute(value, node.attr)

    def _Subscript(self, node: Node) -> Value:
        value, key = self.evaluate(node.value), self.evaluate(node.slice)
        self.locate(node)
        return self.item(value, key)

    def _UnaryOp(self, node: Node) -> Value:
        value = self.evaluate_maybe(node.operand)
        value = value if isinstance(node.op, gast.Not) else self.sure(value)
        self.locate(node)
        return self.unary(OPERATORS[type(node.op)], value)

    def _BinOp(self, node: Node) -> Value:
        a, b = self.evaluate(node.left), self.evaluate(node.right)
        self.locate(node)
        return self.binary(OPERATORS[type(node.op)], a, b)

    def _BoolOp(self, node: Node) -> Value:
        steps = [functools.partial(self.evaluate_maybe, value) for value in node.values]
        return self._short_circuit(isinstance(node.op, gast.And), steps)

    def test(self, node: Node) -> Value:
        """Evaluate for truth alone, so that `a and b` need not give `a` and `b` one type."""
        if isinstance(node, gast.BoolOp):
            steps = [functools.partial(self.test, value) for value in node.values]
            return self.truth(self._short_circuit(isinstance(node.op, gast.And), steps, True))
        is_comparison = isinstance(node, gast.Compare)
        value = self._Compare(node, True) if is_comparison else self.evaluate_maybe(node)
        self.locate(node)
        return self.truth(value)

    def _short_circuit(
        self, is_and: bool, steps: Sequence[Callable[[], Value]], is_test: bool = False
    ) -> Value:
        first = steps[0]()
        if len(steps) == 1:
            return first
        is_bool = is_number(first) and type_of(first).dtype == bool
        is_known = is_bool and (is_test or type_of(first).form is Form.PYTHON)
        arms = [
            lambda: self._short_circuit(is_and, steps[1:], is_test),
            lambda: not is_and if is_known else first if is_and else _if_there(first),
        ]
        return self.branch(self.truth(first), *(arms if is_and else arms[::-1]))

    def _Compare(self, node: Node, is_test: bool = False) -> Value:
        operands = [self.evaluate_maybe(node.left)]

        def compare(at: int) -> Value:
            op, right = node.ops[at], node.comparators[at]
            is_choice = isinstance(op, gast.In | gast.NotIn) and isinstance(right, gast.Set)
            operands[at + 1 :] = [self._choices(right) if is_choice else self.evaluate(right)]
            a, b = operands[at:]
            self.locate(node)
            if isinstance(op, gast.Is | gast.IsNot):
                same = self.identical(a, b)
                return same if isinstance(op, gast.Is) else self.apply(operator.not_, same)
            a = self.sure(a)
            if isinstance(op, gast.In | gast.NotIn):
                found = self.contains(b, a)
                return found if isinstance(op, gast.In) else self.unary(operator.not_, found)
            return self.binary(OPERATORS[type(op)], a, b)

        return self._short_circuit(
            True, [functools.partial(compare, at) for at in range(len(node.ops))], is_test
        )

    def _choices(self, node: Node) -> frozenset[Any]:
        """A set that is made only to be searched."""
        return frozenset(map(self.key, self.evaluate_all(node.elts)))

    def _IfExp(self, node: Node) -> Value:
        arms = (functools.partial(self.evaluate_maybe, arm) for arm in (node.body, node.orelse))
        return self.branch(self.test(node.test), *arms)

    def _NamedExpr(self, node: Node) -> Value:
        value = self.evaluate_maybe(node.value)
        self.assign(node.target, value)
        return value

    def _Lambda(self, node: Node) -> Value:
        spec = node.args
        positional = [*spec.posonlyargs, *spec.args]
        pairs = [
            *zip(positional[len(positional) - len(spec.defaults) :], spec.defaults, strict=True),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ]
        return Closure(
            node, self.frame, {p.id: self.evaluate(value) for p, value in pairs if value}
        )

    def _Call(self, node: Node) -> Value:
        function = self.evaluate(node.func)
        if function is super and not node.args:
            return Super(self.variable("__class__"), self.frame.receiver)
        args = self.evaluate_all(node.args)
        kwargs: dict[str, Value] = {}
        for keyword in node.keywords:
            more = (
                {keyword.arg: self.evaluate_maybe(keyword.value)}
                if keyword.arg
                else self._mapping(keyword.value)
            )
            if any(name in kwargs or not isinstance(name, str) for name in more):
                raise Unsupported("a keyword is repeated, or is not a string")
            kwargs |= more
        self.locate(node)
        return self.call(function, *args, **kwargs)

    def _JoinedStr(self, node: Node) -> Value:
        template, fields = "", []
        for part in node.values:
            if isinstance(part, gast.Constant):
                template += part.value.replace("{", "{{").replace("}", "}}")
                continue
            fields.append(self.operand(self.evaluate(part.value)))
            spec = self.evaluate(part.format_spec) if part.format_spec else ""
            if not isinstance(spec, str):
                raise Unsupported("the format is known only at run time")
            template += "{" + (f"!{chr(part.conversion)}" if part.conversion > 0 else "")
            template += (spec and f":{spec}") + "}"
        if is_constant(tuple(fields)):
            return self.evaluate_now(template.format, *fields)
        return self.builder.typed(str.format, TEXT, template, *fields)

    def _ListComp(self, node: Node) -> Value:
        result = Container(list, [])
        self._comprehension(node, [node.elt])(Consumer(lambda x: self.append(result, x), None))
        return result

    def _DictComp(self, node: Node) -> Value:
        result = Container(dict, {})
        consumer = Consumer(lambda entry: self.store_in_container(result, *entry), None)
        self._comprehension(node, [node.key, node.value])(consumer)
        return result

    def _GeneratorExp(self, node: Node) -> Value:
        return OneShot(Stream(self._comprehension(node, [node.elt])))

    def _comprehension(self, node: Node, parts: list[Node]) -> Callable[[Consumer], None]:
        """Start on the outermost iterable now, as Python does, and leave the rest for later."""

        def clause(at: int, items: Walk | Stream, consumer: Consumer) -> None:
            generator = node.generators[at]

            def filtered(tests: list[Node]) -> None:
                if tests:
                    self.branch(self.test(tests[0]), lambda: filtered(tests[1:]), lambda: None)
                elif at + 1 < len(node.generators):
                    clause(at + 1, start(node.generators[at + 1]), consumer)
                else:
                    values = tuple(map(self.evaluate, parts))
                    consumer.take(values if len(values) > 1 else values[0])

            def body(item: Value) -> None:
                self.assign(generator.target, item)
                filtered(generator.ifs)

            self.locate(generator.iter)
            self.repeat(items, body, consumer.going, brief=True)

        def start(generator: Node) -> Walk | Stream:
            iterable = self.evaluate(generator.iter)
            self.locate(generator.iter)
            return self.iteration(iterable)

        def feed(consumer: Consumer) -> None:
            names = scopes.assigned(generator.target for generator in node.generators)
            cells = {name: Cell(name=name) for name in sorted(names)}
            frame = replace(outer, cells=cells, outer=outer, globals=set())
            with self.entered(frame, self.active_calls):
                clause(0, outermost, consumer)

        outermost, outer = start(node.generators[0]), self.frame
        return self.in_this_frame(feed)


def _if_there(value: Value) -> Value:
    """A value that has proved true, and so is not None."""
    return value.value if isinstance(value, Maybe) else value
