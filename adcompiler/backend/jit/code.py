"""The text of a kernel as it grows: names, scopes, array lengths, and the loop nest being filled.

A view is only a way to index its base, so it costs nothing. Consecutive operations on arrays of
one shape share a nest, and a result gets memory only if something outside that nest reads it.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler.backend.module import Module

Index = tuple[str, ...]
Shape = tuple[str, ...]  # each length is a name or digits
INDENT = "    "
LENGTH_BITS = 40


class Declined(Exception):
    """Something that a kernel cannot do as NumPy does. The message says what."""


@dataclass(eq=False)
class Buffer:
    """A C-contiguous array."""

    name: str
    memory: object  # equal for buffers that may overlap
    nest: Nest | None = None  # where it is computed
    element: str | None = None  # what that nest calls the current element
    stored: bool = False


@dataclass(frozen=True)
class Value:
    """A scalar or an array."""

    dtype: np.dtype[Any]
    shape: Shape
    source: Buffer | str  # a string is the value of every element
    locate: Callable[[Index], Index] | None = None  # a view's way to the index of its buffer
    transposed: Value | None = None  # the matrix that it is the transpose of

    def place(self, index: Index) -> Index:
        return self.locate(index) if self.locate else index

    def view(self, shape: Shape, locate: Callable[[Index], Index]) -> Value:
        return Value(self.dtype, shape, self.source, lambda index: self.place(locate(index)))


@dataclass(eq=False)
class Nest:
    shape: Shape
    index: Index
    body: list[str] = field(default_factory=list)
    before_row: list[str] = field(default_factory=list)  # around the innermost loop
    after_row: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    results: list[tuple[Buffer, str]] = field(default_factory=list)  # with their allocations
    totals: set[str] = field(default_factory=set)  # scalars that are ready only afterwards
    accesses: set[tuple[object, object, bool]] = field(default_factory=set)

    def clashes(self, memory: object, place: object, writes: bool) -> bool:
        """Whether this access could see, or spoil, what another iteration works on."""
        return any(m is memory and p != place and (w or writes) for m, p, w in self.accesses)

    def lines(self) -> list[str]:
        stored = [(buffer, new) for buffer, new in self.results if buffer.stored]
        lines = self.body + [f"{item(b.name, self.index)} = {b.element}" for b, _ in stored]
        for depth, (i, n) in enumerate(zip(self.index[::-1], self.shape[::-1], strict=True)):
            loop = [f"for {i} in range({n}):", *indented(lines)]
            lines = [f"{i} = 0", *lines] if n == "1" else loop
            if depth == 0:
                lines = [*self.before_row, *lines, *self.after_row]
        return [*(f"{buffer.name} = {new}" for buffer, new in stored), *lines, *self.after]


@dataclass(eq=False)
class Scope:
    head: str
    conditional: bool
    parts: list[str | Nest | Scope] = field(default_factory=list)
    known: dict[str, str] = field(default_factory=dict)  # expressions by name, and tests passed
    equal: dict[str, str] = field(default_factory=dict)  # lengths found to be other lengths

    def lines(self) -> list[str]:
        inner = [line for p in self.parts for line in ([p] if isinstance(p, str) else p.lines())]
        idle = all(line.startswith("#") for line in inner)
        return [self.head, *indented(inner + ["pass"] * idle)]


class Code:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.np = module.module("numpy", np)
        self.scopes = [Scope("", conditional=True)]
        self.nest: Nest | None = None
        self.depths: dict[str, int] = {}  # of the scope that defines each name
        self.bits: dict[str, int] = {}  # bounds on the size of ints
        self.examples: dict[str, int | None] = {}  # lengths on the call that is being compiled
        self.formulas: dict[str, str] = {}  # of the lengths that follow from others
        self.stops: dict[str, str] = {}  # of the loop indices that count up from zero or more
        self.helpers: dict[Any, tuple[str, str]] = {}  # the names and texts of functions it calls
        self._serials: dict[str, Iterator[int]] = {}

    def name(self, wish: str) -> str:
        for serial in self._serials.setdefault(wish, itertools.count()):
            name = f"{wish}_{serial}" if serial else wish
            if name not in self.depths and not self.module.is_taken(name):
                break
        self.depths[name] = len(self.scopes) - 1
        self.module.locals.add(name)
        return name

    def add(self, *lines: str) -> None:
        """Add lines that run before the open nest."""
        self.scopes[-1].parts += lines

    def define(self, wish: str, text: str) -> str:
        name = self.name(wish)
        self.add(f"{name} = {text}")
        return name

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        """Fill a scope, which the caller then adds to the one around it."""
        self.close()
        self.scopes.append(scope)
        yield scope
        self.close()
        self.scopes.pop()

    def depth(self, text: str) -> int:
        return max((self.depths.get(word, 0) for word in re.findall(r"\w+", text)), default=0)

    def invariant(self, text: str, wish: str = "n") -> str:
        """A name for integer arithmetic that cannot fail, computed as far out as can be."""
        if _is_constant(text):
            return str(eval(text))
        depth = self.depth(text)
        scope = self.scopes[depth]
        if text not in scope.known:
            scope.known[text] = name = self.name(wish)
            self.depths[name], self.bits[name] = depth, LENGTH_BITS
            scope.parts.append(f"{name} = {text}")
            self.formulas[name] = text
        return scope.known[text]

    def check(self, test: str, error: str, scope: Scope | None = None) -> None:
        is_true = _is_constant(test) and eval(test)
        if not (is_true or any(test in outer.known for outer in self.scopes)):
            scope = scope or self.scopes[-1]
            scope.known[test] = ""
            scope.parts += raising(test, error)

    def assume(self, test: str) -> Scope:
        """Check a fact about lengths, outside loops. Where it fails, NumPy takes the call."""
        branch = max(at for at, scope in enumerate(self.scopes) if scope.conditional)
        scope = self.scopes[max(branch, self.depth(test))]
        self.check(test, "ValueError", scope)
        return scope

    def length(self, n: str) -> str:
        """The one name that stands for all the lengths known to equal this one."""
        other = next((scope.equal[n] for scope in self.scopes if n in scope.equal), None)
        return self.length(other) if other else n

    def lengths(self, shape: Iterable[str]) -> Shape:
        return tuple(map(self.length, shape))

    def equate(self, a: str, b: str) -> str:
        a, b = sorted(self.lengths((a, b)), key=lambda n: self.depths.get(n, -1))
        if a != b:
            if b.isdigit():
                raise Declined(f"arrays of lengths {a} and {b} meet")
            self.assume(f"{a} == {b}").equal[b] = a
        return a

    def seem_to_differ(self, a: str, b: str) -> bool:
        """Judged by the call being compiled, or by a made-up `a` if that call does not show it."""
        a, b = self.lengths((a, b))
        for guess in ({}, {a: 1000}) if a != b else ():
            values = guess | {n: size for n, size in self.examples.items() if size is not None}
            for name, text in self.formulas.items():
                with suppress(NameError):
                    values.setdefault(name, eval(text, {}, values))
            with suppress(NameError):
                return bool(eval(f"{a} != {b}", {}, values))
        return False

    def meet(self, n: str, other: str) -> None:
        """Assume that a length is stretched to the other, if it is on the call being compiled."""
        n, other = self.lengths((n, other))
        if self.examples.get(n) == 1 != self.examples.get(other) and other not in (n, "1"):
            self.equate(n, "1")

    def measured(self, name: str, dtype: np.dtype[Any], rank: int, memory: object) -> Value:
        """An array that exists already."""
        shape = tuple(self.measure(name, axis) for axis in range(rank))
        return Value(dtype, shape, Buffer(name, memory) if rank else name)

    def measure(self, array: str, axis: int) -> str:
        n = self.define(f"{array}_n{axis}", f"{array}.shape[{axis}]")
        self.bits[n] = LENGTH_BITS
        return n

    def adopt(self, buffer: Buffer, memory: object) -> None:
        """Say which other buffers a new one may come to overlap with."""
        if self.nest:
            accesses = self.nest.accesses
            accesses |= {(memory, at, writes) for m, at, writes in accesses if m is buffer.memory}
        buffer.memory = memory

    def allocation(self, shape: Shape, dtype: np.dtype[Any]) -> str:
        return f"{self.np}.empty({packed(self.lengths(shape))}, {self.type_name(dtype)})"

    def type_name(self, dtype: np.dtype[Any]) -> str:
        return f"{self.np}.{'bool_' if dtype.kind == 'b' else dtype.name}"

    def close(self) -> None:
        if self.nest:
            self.scopes[-1].parts.append(self.nest)
        self.nest = None

    def enter(self, shape: Shape, reads: Iterable[Value], target: Value | None = None) -> Nest:
        """A nest in which these arrays of this shape can be read, and `target` written."""
        shape = self.lengths(shape)
        accesses = [(value, False) for value in reads] + ([(target, True)] if target else [])
        nest = self.nest
        if not (
            nest
            and self.lengths(nest.shape) == shape
            and all(self._fits(nest, *access) for access in accesses)
        ):
            self.close()
            index = tuple(self.name("ijk"[axis % 3]) for axis in range(len(shape)))
            nest = self.nest = Nest(shape, index)
        for value, writes in accesses:
            if isinstance(value.source, Buffer) and value.source.nest is not nest:
                nest.accesses.add((value.source.memory, _address(value, nest.index), writes))
        return nest

    @staticmethod
    def _fits(nest: Nest, value: Value, writes: bool) -> bool:
        source = value.source
        if isinstance(source, str):
            return source not in nest.totals
        if source.nest is nest:
            return bool(source.element) and not writes and value.place(nest.index) == nest.index
        return not nest.clashes(source.memory, _address(value, nest.index), writes)

    def element(self, value: Value, index: Index) -> str:
        source = value.source
        if isinstance(source, str):
            return source
        if source.element and source.nest is self.nest:
            return source.element
        source.stored = True
        return item(source.name, value.place(index))

    def settle(self, value: Value) -> None:
        """Finish the open nest if it has a part in this value."""
        source, nest = value.source, self.nest
        if nest and (
            source in nest.totals
            if isinstance(source, str)
            else source.nest is nest or nest.clashes(source.memory, None, False)
        ):
            self.close()

    def compute(
        self,
        wish: str,
        dtype: np.dtype[Any],
        shape: Shape,
        operands: list[Value],
        formula: Callable[[str, list[str]], list[str]],
    ) -> Value:
        """A new value. `formula` gives the lines that assign to a name, from elements' texts."""
        if not shape:
            for value in operands:
                self.settle(value)
            name = self.name(wish)
            self.add(*formula(name, [self.element(value, ()) for value in operands]))
            return Value(dtype, (), name)
        nest = self.enter(shape, operands)
        buffer = Buffer(self.name(wish), object(), nest, element := self.name(f"{wish}_i"))
        nest.body += formula(element, [self.element(value, nest.index) for value in operands])
        nest.results.append((buffer, self.allocation(shape, dtype)))
        return Value(dtype, shape, buffer)

    def generate(
        self, wish: str, dtype: np.dtype[Any], shape: Shape, formula: Callable[[Index], str]
    ) -> Value:
        """A new array whose elements follow from their positions."""
        text = formula(self.enter(shape, []).index)
        return self.compute(wish, dtype, shape, [], lambda y, _: [f"{y} = {text}"])

    def copy(self, value: Value, wish: str = "t") -> Value:
        return self.compute(wish, value.dtype, value.shape, [value], lambda y, x: [f"{y} = {x[0]}"])

    def whole(self, value: Value) -> str:
        """The name of a scalar or a C-contiguous array with this value, ready to be read."""
        if value.shape and (value.locate or isinstance(value.source, str)):
            value = self.copy(value)
        self.settle(value)
        if isinstance(value.source, str):
            return value.source
        value.source.stored = True
        return value.source.name

    def helper(self, key: Any, wish: str, text: Callable[[str], str]) -> str:
        if key not in self.helpers:
            name = self.module.claim(wish)
            self.helpers[key] = name, text(name)
        return self.helpers[key][0]


def _is_constant(text: str) -> bool:
    return not re.search(r"[^\d\s()<=>+*/-]", text)


def _address(value: Value, index: Index) -> object:
    return value.source, value.place(index)


def item(name: str, index: Index) -> str:
    return f"{name}[{', '.join(index)}]"


def packed(items: Iterable[str]) -> str:
    items = list(items)
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def indented(lines: Iterable[str]) -> list[str]:
    return [INDENT + line for line in lines]


def raising(test: str, error: str) -> list[str]:
    return [f"if not {test}:", f"{INDENT}raise {error}()"]
