"""The text of a kernel as it grows: its names, its scopes, and what is known of lengths.

A view is only a way to index its base, so it costs nothing. Every other operation gets an array and
loops of its own, which `fusion.py` then merges.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler.backend.jit import words
from adcompiler.backend.module import Module

Index = tuple[str, ...]
Shape = tuple[str, ...]  # each length is a name or digits
INDENT = "    "
LENGTH_BITS = 40
TINY = 4  # elements, up to which a loop is unrolled
USUAL_LENGTH = 32  # which stands for one that is not known
_serials = itertools.count()


class Declined(Exception):
    """Something that a kernel cannot do as NumPy does. The message says what."""


@dataclass(eq=False)
class Buffer:
    """A C-contiguous array."""

    name: str
    shape: Shape
    memory: object  # equal for buffers that may overlap
    is_new: bool = False  # so that it overlaps none before it
    same_as: Buffer | None = None
    serial: int = field(default_factory=lambda: next(_serials))

    @property
    def root(self) -> Buffer:
        return self.same_as.root if self.same_as else self


@dataclass(frozen=True)
class Value:
    """A scalar or an array.

    A string is the value of every element. A formula of the index lasts for one operation only,
    since what it reads may then be overwritten.
    """

    dtype: np.dtype[Any]
    shape: Shape
    source: Buffer | str | Callable[[Index], str]
    locate: Callable[[Index], Index] | None = None  # a view's way to the index of its source

    def place(self, index: Index) -> Index:
        return self.locate(index) if self.locate else index

    def view(self, shape: Shape, locate: Callable[[Index], Index]) -> Value:
        return Value(self.dtype, shape, self.source, lambda index: self.place(locate(index)))

    def at(self, index: Index = ()) -> str:
        source = self.source
        if isinstance(source, Buffer):
            return f"{source.name}[{', '.join(self.place(index))}]"
        return source if isinstance(source, str) else source(self.place(index))

    @property
    def order(self) -> list[int]:
        """Its axes from the outermost in memory. Those along which it is repeated come first."""
        text = self.at(tuple(f"<{axis}>" for axis in range(len(self.shape))))
        return sorted(range(len(self.shape)), key=lambda axis: text.find(f"<{axis}>"))


@dataclass(frozen=True)
class Extent:
    """How far a loop over elements runs."""

    names: frozenset[str]  # all that are known to be equal where it starts
    size: int | None


@dataclass(eq=False)
class Scope:
    head: str
    conditional: bool
    parts: list[str | Scope] = field(default_factory=list)
    known: dict[str, str] = field(default_factory=dict)  # expressions by name, and tests passed
    equal: dict[str, str] = field(default_factory=dict)  # lengths found to be other lengths

    def lines(self) -> list[str]:
        inner = [line for p in self.parts for line in ([p] if isinstance(p, str) else p.lines())]
        return [self.head, *indented(inner or ["pass"])]


class Code:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.np = module.module("numpy", np)
        self.scopes = [Scope("", conditional=True)]
        self.depths: dict[str, int] = {}  # of the scope that defines each name
        self.bits: dict[str, int] = {}  # bounds on the size of ints
        self.examples: dict[str, int | None] = {}  # lengths on the call that is being compiled
        self.typical: dict[str, int] = {}  # of ints that vary, such as halfway through a loop
        self.natural: set[str] = set()  # ints that are never negative
        self.formulas: dict[str, str] = {}  # of the lengths that follow from others
        self.stops: dict[str, str] = {}  # of the loop indices that count up from zero or more
        self.helpers: dict[Any, tuple[str, str]] = {}  # the names and texts of functions it calls
        self.extents: dict[str, Extent] = {}  # by the index of each loop over elements
        self.arrays: dict[str, Buffer] = {}
        self.containers: set[str] = set()  # tapes and lists
        self.authors: set[str] = set()  # the names that keep a line of their own
        self.multiplying: set[str] = set()  # the functions that write to their third argument
        self.left_to_blas = 0  # multiplications, with each line counted once
        self.pool: str | None = None
        self.wide: str | None = None  # the flag for an angle that is too wide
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
        self.scopes[-1].parts += lines

    def define(self, wish: str, text: str) -> str:
        name = self.name(wish)
        self.add(f"{name} = {text}")
        return name

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        """Fill a scope, which the caller then adds to the one around it."""
        self.scopes.append(scope)
        yield scope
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
            with suppress(NameError, TypeError, ZeroDivisionError):
                self.examples[name] = eval(text, {}, self.examples)
            self.estimate(name, text)
        return scope.known[text]

    def call(self, function: Any, *arguments: str) -> str:
        return f"{self.module.reference(function)}({', '.join(arguments)})"

    def requiring(self, test: str) -> str:
        return self.call(words.require, test)

    def check(self, test: str, scope: Scope | None = None) -> None:
        if not (_is_constant(test) and eval(test)):
            self.once(self.requiring(test), scope)

    def once(self, line: str, scope: Scope | None = None) -> None:
        if not any(line in outer.known for outer in self.scopes):
            scope = scope or self.scopes[-1]
            scope.known[line] = ""
            scope.parts.append(line)

    def assume(self, test: str) -> Scope:
        """Check a fact about lengths, outside loops. Where it fails, NumPy takes the call."""
        branch = max(at for at, scope in enumerate(self.scopes) if scope.conditional)
        scope = self.scopes[max(branch, self.depth(test))]
        self.check(test, scope)
        return scope

    def length(self, n: str) -> str:
        """The one name that stands for all the lengths known to equal this one."""
        other = next((scope.equal[n] for scope in self.scopes if n in scope.equal), None)
        return self.length(other) if other else n

    def lengths(self, shape: Iterable[str]) -> Shape:
        return tuple(map(self.length, shape))

    def example(self, n: str) -> int | None:
        known = (int(m) if m.isdigit() else self.examples.get(m) for m in (self.length(n), n))
        return next((size for size in known if size is not None), None)

    def estimate(self, name: str, text: str) -> None:
        known = (w for w in re.findall(r"\w+", text) if w in self.typical or w in self.examples)
        with suppress(NameError, TypeError, ArithmeticError):
            self.typical[name] = int(eval(text, {}, {n: self.size([n]) for n in known}))

    def size(self, shape: Iterable[str]) -> int | None:
        """A typical number of elements, if one is known. Nothing but speed may rest on it."""
        sizes: list[Any] = [
            self.example(n) or self.typical.get(self.length(n), self.typical.get(n)) for n in shape
        ]
        return None if None in sizes else math.prod(sizes)

    def count(self, shape: Iterable[str]) -> str:
        lengths = [n for n in self.lengths(shape) if n != "1"] or ["1"]
        return self.invariant(" * ".join(lengths)) if lengths[1:] else lengths[0]

    def equate(self, a: str, b: str) -> str:
        a, b = sorted(self.lengths((a, b)), key=lambda n: self.depths.get(n, -1))
        if a != b:
            if b.isdigit():
                raise Declined(f"arrays of lengths {a} and {b} meet")
            self.assume(f"{a} == {b}").equal[b] = a
            if self.examples.get(a) is None:
                self.examples[a] = self.examples.get(b)
        return a

    def seem_to_differ(self, a: str, b: str) -> bool:
        """Judged by the call being compiled, or by a made-up `a` if that call does not show it."""
        a, b = self.lengths((a, b))
        if a != b and b in self.formulas and self.depth(b) == len(self.scopes) - 1:
            return self.size([b]) is None or self.size([a]) != self.size([b])  # `b` is of this pass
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
        return self.array(name, dtype, shape, memory) if rank else Value(dtype, (), name)

    def array(self, name: str, dtype: np.dtype[Any], shape: Shape, memory: object) -> Value:
        self.arrays[name] = Buffer(name, shape, memory)
        return Value(dtype, shape, self.arrays[name])

    def measure(self, array: str, axis: int, example: int | None = None) -> str:
        text = f"{array}.shape[{axis}]"
        if example and example <= TINY:
            text = self.call(words.usually, text, str(example))
        n = self.define(f"{array}_n{axis}", text)
        self.bits[n] = LENGTH_BITS
        self.natural.add(n)
        return n

    def allocation(self, shape: Shape, dtype: np.dtype[Any]) -> str:
        return self.call(words.fresh, packed(self.lengths(shape)), self.type_name(dtype))

    def allocate(self, name: str, shape: Shape, dtype: np.dtype[Any]) -> Value:
        self.add(f"{name} = {self.allocation(shape, dtype)}")
        value = self.array(name, dtype, self.lengths(shape), object())
        self.arrays[name].is_new = True
        return value

    def type_name(self, dtype: np.dtype[Any]) -> str:
        return f"{self.np}.{'bool_' if dtype.kind == 'b' else dtype.name}"

    def nest(self, shape: Shape, body: Callable[[Index], list[str]]) -> list[str]:
        """Loops over all the elements of a shape. An axis of length 1 needs none."""
        shape = self.lengths(shape)
        index = tuple("0" if n == "1" else self.name("ijk"[at % 3]) for at, n in enumerate(shape))
        lines = body(index)
        for i, n in zip(index[::-1], shape[::-1], strict=True):
            if n != "1":
                others = (m for scope in self.scopes for m in scope.equal if self.length(m) == n)
                self.extents[i] = Extent(frozenset({n, *others}), self.size([n]))
                lines = [f"for {i} in range({n}):", *indented(lines)]
        return lines

    def compute(
        self,
        wish: str,
        dtype: np.dtype[Any],
        shape: Shape,
        operands: list[Value],
        formula: Callable[[str, list[str]], list[str]],
    ) -> Value:
        """A new value. `formula` gives the lines that assign to an element, from the operands'."""
        name = self.name(wish)
        result = self.allocate(name, shape, dtype) if shape else Value(dtype, (), name)
        self.add(*self.nest(shape, lambda at: formula(result.at(at), [x.at(at) for x in operands])))
        return result

    def copy(self, value: Value, wish: str = "t") -> Value:
        return self.compute(wish, value.dtype, value.shape, [value], lambda y, x: [f"{y} = {x[0]}"])

    def contiguous(self, value: Value) -> str | None:
        """An expression for an array that is a buffer, one of its items, or a run of their rows."""
        source, rank = value.source, len(value.shape)
        if not isinstance(source, Buffer) or not 0 < rank <= len(source.shape):
            return None
        probe, first = tuple(f"<{axis}>" for axis in range(rank)), len(source.shape) - rank
        *item, row = value.place(probe)[: first + 1]
        (count, *rest), (rows, *whole) = (
            self.lengths(value.shape),
            self.lengths(source.shape[first:]),
        )
        if value.place(probe)[first + 1 :] != probe[1:] or rest != whole or "<" in "".join(item):
            return None
        if (row, count) != (probe[0], rows):
            if rank == 1 or not (start := re.fullmatch(r"(?:(\w+) \+ )?<0>", row)):
                return None
            item.append(f"{start[1]}:{start[1]} + {count}" if start[1] else f":{count}")
        return f"{source.name}[{', '.join(item)}]" if item else source.name

    def whole(self, value: Value) -> str:
        """The name of a scalar or a C-contiguous array with this value."""
        found = self.contiguous(value) if value.shape else value.source
        if isinstance(found, str) and "[" not in found:
            return found
        copy = self.copy(value).source
        return copy.name if isinstance(copy, Buffer) else str(copy)

    def new_tape(self, name: str, fields: str) -> None:
        """It is made at the start, since it is empty again by the time that it would be remade."""
        if not self.pool:
            self.pool = self.name("pool")
            self.scopes[0].parts.insert(0, f"{self.pool} = {self.call(words.new_pool)}")
        at = next(
            at
            for at, line in enumerate(self.scopes[0].parts)
            if str(line).startswith(f"{self.pool} =")
        )
        self.scopes[0].parts.insert(
            at + 1, f"{name} = {self.call(words.new_tape, self.pool, repr(fields))}"
        )
        self.containers.add(name)

    def helper(self, key: Any, wish: str, text: Callable[[str], str]) -> str:
        if key not in self.helpers:
            name = self.module.claim(wish)
            self.helpers[key] = name, text(name)
        return self.helpers[key][0]


def _is_constant(text: str) -> bool:
    return not re.search(r"[^\d\s()<=>+*/-]", text)


def packed(items: Iterable[str]) -> str:
    items = list(items)
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def indented(lines: Iterable[str]) -> list[str]:
    return [INDENT + line for line in lines]
