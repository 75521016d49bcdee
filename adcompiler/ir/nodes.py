"""The IR: pure operations on values, inside nested `if` and loop blocks.

Arrays are values too. `u[i] = v` is the operation `set_item(u, i, v)`, which defines a new version
of `u`; the back end turns it into a write again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from types import EllipsisType
from typing import Any, TypeAlias, overload

import numpy as np

from adcompiler.errors import Location
from adcompiler.ir.types import OPAQUE, Type, type_of_value

Number: TypeAlias = bool | int | float | complex | np.generic
Option: TypeAlias = "str | bytes | EllipsisType | Enum | np.dtype[Any] | Callable[..., Any] | None"
Constant: TypeAlias = "Number | Option"
# A sequence is a tuple or a list, and the bounds of a slice are operands too.
Operand: TypeAlias = "Var | Constant | slice | Sequence[Operand]"
# Operands in any grouping, such as the arguments and keywords of a call.
Nest: TypeAlias = "Operand | Sequence[Nest] | Mapping[str, Nest]"


class Var:
    """A value with a single definition."""

    __slots__ = ("block", "hint", "name", "op", "type")

    def __init__(self, type: Type, block: Block, name: str | None = None) -> None:
        self.type = type.with_symbols()
        self.block = block
        self.name = name  # the author's name, which earns it a line in generated source
        self.hint: str | None = None  # what to call it, should it need a name anyway
        self.op: Op | None = None

    def __repr__(self) -> str:
        return f"<{self.name or self.hint or 'value'}: {self.type}>"


@dataclass(eq=False)
class Block:
    depth: int = 0
    repeats: bool = False
    # A backward block undoes its mirror, and reads that block's values until tapes are added.
    mirror: Block | None = None
    params: list[Var] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    yields: list[Operand] = field(default_factory=list)
    known: dict[object, Op | Var] = field(default_factory=dict)  # what the builder finds here


@dataclass(eq=False)
class Op:
    fn: Callable[..., Any]
    args: tuple[Operand, ...]
    kwargs: dict[str, Operand]
    results: list[Var]
    location: Location | None
    derived: bool = False  # made by differentiation, not by the author
    effect: bool = False
    shares: tuple[Var, ...] = ()  # operands whose memory a result may share
    packing: Callable[[Iterable[Operand]], Operand] | None = None  # builds the tuple of results
    watched: bool = False  # a handler would see it raise, so it is never dead
    targets: list[Var] | None = None  # of a jump: the loop's parameters, which take its operands

    @property
    def on_device(self) -> bool:
        return any(v.type.on_device for v in variables((self.args, self.kwargs, self.results)))

    @property
    def subject(self) -> Var:
        """The first operand, where that is sure to be a variable: an array, a list or a tape."""
        first = self.args[0]
        assert isinstance(first, Var)
        return first

    @property
    def value(self) -> Operand:
        if self.packing:
            return self.packing(self.results)
        return self.results[0] if self.results else None


@dataclass(eq=False)
class If:
    test: Operand
    arms: tuple[Block, Block]
    results: list[Var]
    location: Location | None


@dataclass(eq=False)
class Loop:
    """`for index in range(*bounds)`, `while going`, or the first cut short by the second."""

    index: Var | None
    bounds: tuple[Operand, ...]
    inits: list[Operand]
    body: Block
    results: list[Var]
    location: Location | None
    going: Var | None = None  # one of the body's parameters
    reverse: bool = False
    recompute: bool = False  # the backward pass runs it again, instead of keeping its values

    @property
    def going_slot(self) -> int:
        assert self.going
        return self.body.params.index(self.going)

    @property
    def first_going(self) -> Operand:
        return self.inits[self.going_slot] if self.going else True

    @property
    def next_going(self) -> Operand:
        return self.body.yields[self.going_slot] if self.going else True


Statement = Op | If | Loop
Leafwise: TypeAlias = Callable[[Operand], Operand]


@dataclass(eq=False)
class Function:
    """A block that reads nothing but its parameters."""

    name: str
    body: Block
    owned: set[Var] = field(default_factory=set)  # parameters that it may overwrite


def type_of(operand: object) -> Type:
    return operand.type if isinstance(operand, Var) else type_of_value(operand) or OPAQUE


def definition(operand: Operand) -> Op | None:
    """The operation that gives a value, if one does."""
    return operand.op if isinstance(operand, Var) else None


def variables(operand: Nest) -> Iterator[Var]:
    found: list[Var] = []
    _collect((operand,), found)
    return iter(found)


def _collect(parts: Iterable[Nest], found: list[Var]) -> None:
    """Every pass spends its time here, where nested generators would cost three times as much."""
    for part in parts:
        if isinstance(part, Var):
            found.append(part)
        elif isinstance(part, (tuple, list)):
            _collect(part, found)
        elif isinstance(part, slice):
            _collect((part.start, part.stop, part.step), found)
        elif isinstance(part, dict) and part:
            _collect(part.values(), found)


@overload
def map_leaves(fn: Leafwise, operand: list[Operand]) -> list[Operand]: ...
@overload
def map_leaves(fn: Leafwise, operand: tuple[Operand, ...]) -> tuple[Operand, ...]: ...
@overload
def map_leaves(fn: Leafwise, operand: dict[str, Operand]) -> dict[str, Operand]: ...
@overload
def map_leaves(fn: Leafwise, operand: Operand) -> Operand: ...
def map_leaves(fn: Leafwise, operand: Operand | dict[str, Operand]) -> Nest:
    """The same nesting of tuples, lists, slices and dicts, with `fn` applied at the leaves."""
    if not isinstance(operand, (tuple, list, slice, dict)):
        return fn(operand)
    if isinstance(operand, (tuple, list)):
        parts: list[Operand] = [map_leaves(fn, part) for part in operand]
        make: Callable[[list[Operand]], Operand] = getattr(operand, "_make", type(operand))
        return make(parts)
    if isinstance(operand, slice):
        return slice(*map_leaves(fn, (operand.start, operand.stop, operand.step)))
    return {key: map_leaves(fn, part) for key, part in operand.items()}


@overload
def replaced(operand: list[Operand], mapping: Mapping[Var, Operand]) -> list[Operand]: ...
@overload
def replaced(
    operand: tuple[Operand, ...], mapping: Mapping[Var, Operand]
) -> tuple[Operand, ...]: ...
@overload
def replaced(operand: dict[str, Operand], mapping: Mapping[Var, Operand]) -> dict[str, Operand]: ...
@overload
def replaced(operand: Operand, mapping: Mapping[Var, Operand]) -> Operand: ...
def replaced(operand: Operand | dict[str, Operand], mapping: Mapping[Var, Operand]) -> Nest:
    return map_leaves(lambda x: mapping.get(x, x) if isinstance(x, Var) else x, operand)


def key_of(operand: object) -> object:
    """A hashable key that tells 1 from 1.0 and True, and 0.0 from -0.0."""
    if isinstance(operand, Var):
        return operand
    if isinstance(operand, tuple | list):
        return type(operand), *map(key_of, operand)
    if isinstance(operand, slice):
        return slice, *map(key_of, (operand.start, operand.stop, operand.step))
    if isinstance(operand, dict):
        return dict, *((key, key_of(part)) for key, part in operand.items())
    if isinstance(operand, int | float | complex | str):
        return type(operand), repr(operand)
    return id(operand)


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, Op):
        return ()
    return statement.arms if isinstance(statement, If) else (statement.body,)


def operands_of(statement: Statement) -> Nest:
    """What the statement itself reads, apart from its blocks."""
    if isinstance(statement, Op):
        return statement.args, statement.kwargs
    return statement.test if isinstance(statement, If) else (statement.bounds, statement.inits)


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        for block in blocks_of(statement):
            yield from walk(block.statements)


def operations(statements: Iterable[Statement]) -> Iterator[Op]:
    return (statement for statement in walk(statements) if isinstance(statement, Op))


def reads(statements: Iterable[Statement]) -> Iterator[Var]:
    """Every use of a variable, at any depth."""
    found: list[Var] = []
    for statement in walk(statements):
        _collect((operands_of(statement),), found)
        for block in blocks_of(statement):
            _collect(block.yields, found)
    return iter(found)


def definitions(statements: Iterable[Statement]) -> Iterator[Var]:
    for statement in walk(statements):
        yield from statement.results
        if isinstance(statement, Loop):
            yield from statement.body.params
            if statement.index:
                yield statement.index


def free_variables(statements: list[Statement], yields: Nest = ()) -> list[Var]:
    defined = set(definitions(statements))
    used = dict.fromkeys([*reads(statements), *variables(yields)])
    return [var for var in used if var not in defined]


def substitute(statements: Iterable[Statement], mapping: Mapping[Var, Operand]) -> None:
    """Replace uses of variables, in place and at any depth."""
    for statement in walk(statements):
        if isinstance(statement, Op):
            statement.args = replaced(statement.args, mapping)
            statement.kwargs = replaced(statement.kwargs, mapping)
            statement.shares = tuple(variables(replaced(statement.shares, mapping)))
        elif isinstance(statement, If):
            statement.test = replaced(statement.test, mapping)
        else:
            statement.bounds = replaced(statement.bounds, mapping)
            statement.inits = replaced(statement.inits, mapping)
        for block in blocks_of(statement):
            block.yields = replaced(block.yields, mapping)


def clone(block: Block, mapping: dict[Var, Var]) -> Block:
    """A deep copy with new variables, which are added to `mapping`."""
    twin = Block(block.depth, block.repeats)
    twin.params = [copy_var(param, twin, mapping) for param in block.params]
    twin.statements = [clone_statement(s, twin, mapping) for s in block.statements]
    twin.yields = replaced(block.yields, mapping)
    return twin


def copy_var(var: Var, block: Block, mapping: dict[Var, Var]) -> Var:
    mapping[var] = new = Var(var.type, block, var.name)
    new.hint = var.hint
    return new


def clone_statement(old: Statement, block: Block, mapping: dict[Var, Var]) -> Statement:
    results = [copy_var(var, block, mapping) for var in old.results]
    if isinstance(old, If):
        arms = clone(old.arms[0], mapping), clone(old.arms[1], mapping)
        return If(replaced(old.test, mapping), arms, results, old.location)
    if isinstance(old, Loop):
        index = old.index and copy_var(old.index, block, mapping)
        body = clone(old.body, mapping)
        if index:
            index.block = body
        bounds, inits = replaced(old.bounds, mapping), replaced(old.inits, mapping)
        going = old.going and mapping[old.going]
        return replace(
            old, index=index, bounds=bounds, inits=inits, body=body, results=results, going=going
        )
    args, kwargs = replaced(old.args, mapping), replaced(old.kwargs, mapping)
    shares = tuple(variables(replaced(old.shares, mapping)))
    op = replace(old, args=args, kwargs=kwargs, results=results, shares=shares)
    for result in results:
        result.op = op
    return op
