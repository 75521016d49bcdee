"""Rebuilding statements with another form for some values, through branches, loops and tapes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.errors import Unsupported
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import Inferred
from adcompiler.ir.nodes import (
    Block,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    blocks_of,
    clone_statement,
    map_leaves,
    operands_of,
    operations,
    type_of,
    variables,
    walk,
)
from adcompiler.ir.types import Type

# They look only at the shape and dtype of their first operand.
SHAPE_ONLY = frozenset(
    {np.shape, np.size, len, np.zeros_like, np.ones_like, np.empty_like, support.zeros_like_items}
)
Given = Any  # an operand in which some leaves are `Marked`


@dataclass(eq=False)
class Marked:
    """A value in its new form, and the type that it had."""

    var: Any
    type: Type


def marked_in(given: Given) -> list[Marked]:
    found: list[Any] = []
    for part in given.values() if isinstance(given, dict) else [given]:
        map_leaves(found.append, part)
    return [leaf for leaf in found if isinstance(leaf, Marked)]


def kind_of(x: Given) -> Type:
    return x.type if isinstance(x, Marked) else type_of(x)


def rank_of(x: Given) -> int:
    kind = kind_of(x)
    if not (kind.item or kind).is_numeric or (rank := (kind.item or kind).rank) is None:
        raise Unsupported("the rank of an array is known only at run time")
    return rank


def downstream(statements: list[Statement], seeds: Iterable[Var]) -> set[Var]:
    """The variables whose contents depend on those of the seeds."""
    onward = defaultdict(list)
    for source, target in analysis.moves(statements):
        for var in variables(source):
            onward[var].append(target)
    for op in operations(statements):
        for var in () if op.fn in SHAPE_ONLY else variables(operands_of(op)):
            onward[var] += op.results
    for branch in walk(statements):
        if isinstance(branch, If) and isinstance(branch.test, Var):
            onward[branch.test] += branch.results
    return analysis.reachable(onward, seeds)


def copied_into(
    block: Block, statements: Sequence[Statement], mapping: dict[Var, Any]
) -> Iterator[Statement]:
    """Copies of statements, fit to stand in a block of any depth."""
    for statement in statements:
        yield _deepened(clone_statement(statement, block, mapping), block.depth + 1)


def _deepened(statement: Statement, depth: int) -> Statement:
    for block in blocks_of(statement):
        block.depth = depth
        for inner in block.statements:
            _deepened(inner, depth + 1)
    return statement


class Sweep(ABC):
    """It takes the open block's statements from `start` on, and `run` puts back their new form."""

    def __init__(self, b: Builder, start: int) -> None:
        self.b, self.old = b, b.block.statements[start:]
        del b.block.statements[start:]
        b.reindex(b.block)
        self.plain: dict[Var, Any] = {}  # the copies of other variables
        self.values: dict[Var, Marked] = {}
        self.marked: set[Var] = set()

    @abstractmethod
    def new_type(self, kind: Type) -> Type: ...

    @abstractmethod
    def lift(self, x: Given) -> Any:
        """Any number, array or list in the new form."""

    @abstractmethod
    def example(self, x: Given) -> Any:
        """Something with the shape that the value had."""

    @abstractmethod
    def transformed(self, op: Op, args: Given, kwargs: Given) -> list[Marked]: ...

    def steering(self, operands: Any) -> Any:
        """The test of a branch or the bounds of a loop, which are about to take effect."""
        if marked_in(given := self.given(operands)):
            raise Unsupported("the items of a batch take different paths")
        return given

    def run(self, seeds: Mapping[Var, Marked], outputs: Sequence[Operand]) -> list[Given]:
        self.values, self.marked = dict(seeds), downstream(self.old, seeds)
        with self.b.deriving():
            self.statements(self.old)
        return [self.given(output) for output in outputs]

    def given(self, operands: Any) -> Given:
        def leaf(x: Any) -> Any:
            return self.values.get(x) or self.plain.get(x, x) if isinstance(x, Var) else x

        return map_leaves(leaf, operands)

    def is_untouched(self, statement: Statement) -> bool:
        inner = (var for block in blocks_of(statement) for var in variables(block.yields))
        own = (*variables(operands_of(statement)), *statement.results, *inner)
        parts = (s for block in blocks_of(statement) for s in block.statements)
        return self.marked.isdisjoint(own) and all(map(self.is_untouched, parts))

    def statements(self, statements: list[Statement]) -> None:
        b = self.b
        for statement in statements:
            b.location = statement.location
            if self.is_untouched(statement):
                b.keep(*copied_into(b.block, [statement], self.plain))
            elif isinstance(statement, If):
                self.branch(statement)
            elif isinstance(statement, Loop):
                self.loop(statement)
            else:
                b.derived = statement.derived
                self.operation(statement)

    def operation(self, op: Op) -> None:
        b, args, kwargs = self.b, self.given(op.args), self.given(op.kwargs)
        if op.fn is p.push:
            saved = (self.lift(x) if isinstance(x, Marked) else x for x in args)
            b.emit(p.push, tuple(saved), {}, Inferred([]))
        elif op.fn is p.pop:
            b.add(new := Op(p.pop, args, {}, self.variables(op.results, b.block), None))
            for result in new.results:
                result.op = new
        elif op.effect:
            raise Unsupported("the items of a batch have side effects")
        elif op.fn in SHAPE_ONLY:
            self.plain[op.results[0]] = b.apply(op.fn, self.example(args[0]), *args[1:], **kwargs)
        else:
            for old, value in zip(op.results, self.transformed(op, args, kwargs), strict=True):
                self.values[old] = value
                if isinstance(new_var := value.var, Var) and not (new_var.name or new_var.hint):
                    new_var.name, new_var.hint = old.name, old.hint

    def variables(self, olds: Sequence[Var], block: Block) -> list[Var]:
        made = []
        for old in olds:
            is_marked = old in self.marked
            made.append(new := Var(self.new_type(old.type) if is_marked else old.type, block))
            new.name, new.hint = old.name, old.hint
            if is_marked:
                self.values[old] = Marked(new, old.type)
            else:
                self.plain[old] = new
        return made

    def handed(self, values: Sequence[Operand], targets: Sequence[Var]) -> list[Operand]:
        pairs = zip(self.given(list(values)), targets, strict=True)
        return [self.lift(x) if to in self.marked and x is not None else x for x, to in pairs]

    def branch(self, old: If) -> None:
        b, test = self.b, self.steering(old.test)
        arms = b.child(), b.child()
        for arm, source in zip(arms, old.arms, strict=True):
            with b.inside(arm):
                self.statements(source.statements)
                arm.yields = self.handed(source.yields, old.results)
        b.keep(If(test, arms, self.variables(old.results, b.block), old.location))

    def loop(self, old: Loop) -> None:
        b, source, bounds = self.b, old.body, self.steering(old.bounds)
        inits, body = self.handed(old.inits, source.params), b.child(repeats=True)
        index = old.index and self.variables([old.index], body)[0]
        body.params = self.variables(source.params, body)
        b.reindex(body)
        with b.inside(body):
            going = old.going and self.steering(old.going)
            self.statements(source.statements)
            body.yields = self.handed(source.yields, source.params)
        results = self.variables(old.results, b.block)
        place, options = old.location, (going, old.reverse, old.recompute)
        b.keep(Loop(index, bounds, inits, body, results, place, *options))
