"""What the front end knows of a Python value while it lowers a function.

A value is an IR variable (a scalar or a shape), a constant, a tuple or slice of values, or one of
the classes here. All that can change is a `Cell`, whose content is kept in the `Heap`.
"""

from __future__ import annotations

import enum
import functools
import itertools
import types
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeGuard, overload

import numpy as np

from adcompiler import devices
from adcompiler.errors import Location, Unsupported
from adcompiler.ir.nodes import Constant, Number, Operand, Var, type_of
from adcompiler.ir.types import Form, type_of_value
from adcompiler.python.definitions import FunctionNode
from adcompiler.python.protocols import find

Numeric: TypeAlias = "Var | Number | Array"
Callee: TypeAlias = "Closure | Bound | Builtin"
Literal: TypeAlias = "Constant | slice | types.ModuleType | frozenset[Value] | Sequence[Value]"
Value: TypeAlias = (
    "Numeric | Literal | Callee | Container | External | Maybe | Super | OneShot | Walk | Manager"
    " | Marker | Stale | Stream | Entries"  # these four are met only inside cells
)
Args: TypeAlias = "tuple[Value, ...]"
Keywords: TypeAlias = "dict[str, Value]"
Entries: TypeAlias = "dict[Any, Value]"  # of a dict by key, or of an instance by name
Contents: TypeAlias = "list[Value] | Var | Columns | Entries"
Step: TypeAlias = "Operand | Marker"  # an index, or TRANSPOSED
ActiveCalls: TypeAlias = tuple[tuple[FunctionNode, int], ...]  # each with the depth of its block
clock = itertools.count()


class Defaulting:
    """In place of the class of a `defaultdict`, so that paths agree only if their factories do."""

    factory: type

    def __new__(cls, entries: dict[Any, Any]) -> Any:
        return defaultdict(cls.factory, entries)


DEFAULTING = {f: type("defaultdict", (Defaulting,), {"factory": f}) for f in (float, int, list)}
DICTS = (dict, OrderedDict, *DEFAULTING.values())


@dataclass(frozen=True, eq=False)
class Marker:
    meaning: str


UNSET = Marker("never assigned")
TRANSPOSED = Marker("the step from an array to its transpose")


@dataclass(frozen=True)
class Stale:
    """The content of a cell that can no longer be known. Only reading it is an error."""

    reason: str


class Cell:
    def __init__(self, initial: Value = UNSET, name: str | None = None) -> None:
        self.initial = initial
        self.name = name
        self.born = next(clock)
        self.load: Callable[[], Value] | None = None  # gives the initial content on first use
        self.aliases: set[Cell] = set()  # cells that may be, or overlap, the same object
        self.listed = False  # it sits in a list of unknown length, which would miss a write
        self.path: Path | None = None  # set if it belongs to the caller

    def link(self, other: Cell) -> None:
        """Record that this cell may be the other one, or anything that that may be."""
        for alias in (other, *other.aliases):
            if alias is not self:
                self.aliases.add(alias)
                alias.aliases.add(self)

    def overlaps(self, other: Cell) -> bool:
        return other is self or other in self.aliases


class Flag(Cell):
    """Steers the flow of control. Only its truth is asked for, so any kind of bool will do."""


class Buffer(Cell):
    """The memory of an array. Its content is the IR variable for the current version."""


class Container(Cell):
    """A list, a dict or an instance made in the region. Its content is replaced, never changed.

    A list holds a Python list of values. When its length is not known, it holds one IR variable, or
    `Columns`. A dict and an instance hold a Python dict.
    """

    def __init__(self, cls: type, initial: Value) -> None:
        super().__init__(initial)
        self.cls = cls
        self.is_argument = False  # a copy of an object of the caller's


class Columns(tuple[Var, ...]):
    """A list of rows of one length, as a list for each of their fields.

    Lists whose length is not known are kept as one column of arrays, and cannot be read back.
    """

    row: type  # the class of the rows; in that last case, `np.ndarray`
    attributes: tuple[tuple[str, bool], ...]  # of instances or dicts, and whether each has a column


@functools.cache
def columns_of(row: type, attributes: tuple[tuple[str, bool], ...] = ()) -> type[Columns]:
    return type("Columns", (Columns,), {"row": row, "attributes": attributes})


class OneShot(Cell):
    """An iterator. Its content is a `Walk` or a `Stream`, until something takes it."""


@dataclass(frozen=True)
class Array:
    """A buffer, or a view of it that is reached by indices and transposes."""

    buffer: Buffer
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True, eq=False)
class Maybe:
    """A value that on some paths is None instead, or was never assigned."""

    absent: Marker | None  # what it is on those paths: UNSET or None
    is_there: Operand
    value: Value


@dataclass(eq=False)
class Path:
    """How to reach a live object from outside the region."""

    local: str  # the guard's variable for it
    expression: str  # what the guard assigns to that
    spelling: str | None  # an expression for it in an exported module
    label: str
    is_numbered: bool = False  # its label is made up, so a name from the author is better


@dataclass(eq=False)
class External:
    """A function, list, dict or instance from outside, read piece by piece and never changed."""

    live: Any
    path: Path | None  # None within a library, whose globals need no guard

    @property
    def cls(self) -> type:
        return type(self.live)


@dataclass(eq=False)
class Closure:
    """A function defined in the region."""

    node: FunctionNode
    frame: Frame
    defaults: dict[str, Value]


@dataclass(eq=False)
class Bound:
    """A function with leading arguments: a method, or a `functools.partial`."""

    function: Value
    args: tuple[Value, ...]
    kwargs: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False)
class Builtin:
    """A function that the front end evaluates itself."""

    run: Callable[..., Value]


@dataclass(eq=False)
class Super:
    after: Value
    receiver: Value


@dataclass(eq=False)
class Walk:
    """An iteration: a range of indices, and the item at each."""

    bounds: tuple[Operand, Operand, Operand]
    item: Callable[[Operand], Value]
    unroll: bool = False  # the items are known one by one, and may differ in type
    at_most: int | None = None  # a limit on their number, when that is not known
    check: Callable[[], None] = lambda: None  # run after each pass through the loop's body
    in_segments: bool = False  # checkpointed: only the start of each segment is kept


@dataclass(eq=False)
class Consumer:
    """The body of a loop over a generator, to be lowered in place of each `yield`."""

    take: Callable[[Value], None]
    going: Flag | None  # false once the loop has been left


@dataclass(eq=False)
class Stream:
    """A generator that has not started. It runs only as a whole, around its consumer."""

    feed: Callable[[Consumer], object]


@dataclass(eq=False)
class Manager:
    """A context manager that the front end knows. It is lowered around the body of its `with`."""

    around: Callable[[Callable[[Value], None]], None]


@dataclass(eq=False)
class Frame:
    """One activation of a function, or of a comprehension."""

    function: str
    filename: str
    namespace: dict[str, Any]
    cells: dict[str, Cell]
    outer: Frame | External | None  # where free variables are found
    caller: Location | None
    globals: set[str] = field(default_factory=set)
    receiver: Value = UNSET  # the first argument, for `super()`
    hidden: bool = False  # part of adcompiler: its lines and names are not shown
    consumer: Consumer | None = None  # of a generator
    statement: range = range(0)  # the lines being lowered
    result: Cell = field(default_factory=lambda: Cell(name="result"))
    running: Flag = field(default_factory=lambda: Flag(True, "running"))
    returned: Flag = field(default_factory=lambda: Flag(False, "returned"))
    unbroken: list[Flag] = field(default_factory=list)  # one for each loop that is open


class Heap:
    """The contents of cells, in layers so that a branch or a loop body can be taken back."""

    def __init__(self) -> None:
        self.layers: list[dict[Cell, Value]] = [{}]

    def peek(self, cell: Cell) -> Value:
        for layer in reversed(self.layers):
            if cell in layer:
                return layer[cell]
        if cell.load:
            cell.initial, cell.load = cell.load(), None
        return cell.initial

    @overload
    def __getitem__(self, cell: Buffer) -> Var: ...
    @overload
    def __getitem__(self, cell: Flag) -> Operand: ...
    @overload
    def __getitem__(self, cell: Container) -> Contents: ...
    @overload
    def __getitem__(self, cell: OneShot) -> Walk | Stream: ...
    @overload
    def __getitem__(self, cell: Cell) -> Value: ...
    def __getitem__(self, cell: Cell) -> Value:
        content = self.peek(cell)
        if isinstance(content, Stale):
            raise Unsupported(content.reason)
        return content

    def entries(self, container: Container) -> Entries:
        content = self[container]
        assert isinstance(content, dict)
        return content

    def __setitem__(self, cell: Cell, content: Value) -> None:
        self.layers[-1][cell] = content

    @contextmanager
    def layer(self, written: dict[Cell, Value]) -> Iterator[dict[Cell, Value]]:
        self.layers.append(written)
        try:
            yield written
        finally:
            self.layers.pop()


_CONSTANT_TYPES = (
    str, bytes, type, types.NoneType, types.EllipsisType, types.NotImplementedType, range,
    types.ModuleType, enum.Enum, np.dtype, np.ufunc, np.finfo, np.iinfo, types.UnionType,
    types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType,
    type(np.sum), type(np.r_), type(np.c_), type(np.s_),
)  # fmt: skip
_AS_A_SEQUENCE = ("__len__", "__bool__", "__contains__", "__iter__", "__reversed__")


def is_number(value: object) -> TypeGuard[Var | Number]:
    kind = value.type if isinstance(value, Var) else type_of_value(value)
    return kind is not None and kind.is_scalar


def is_numeric(value: Value) -> TypeGuard[Numeric]:
    return isinstance(value, Array) or is_number(value)


def is_sequence(value: Value) -> bool:
    if isinstance(value, Container | External):
        return value.cls in (list, tuple)
    if isinstance(value, tuple) and type(value) is not tuple:
        if any(find(type(value), name)[0] not in (None, tuple) for name in _AS_A_SEQUENCE):
            raise Unsupported(f"{type(value).__name__} is a tuple that behaves unlike one")
    return isinstance(value, tuple) or type_of(value).form is Form.SHAPE


def is_dict(value: Value) -> bool:
    return isinstance(value, Container | External) and value.cls in DICTS


def is_instance(value: Value) -> bool:
    """Whether its behaviour comes from a class written in Python."""
    return not (is_sequence(value) or is_dict(value)) and isinstance(value, Container | External)


def holds_float(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(holds_float, value))
    return isinstance(value, float | complex | np.inexact)


def is_constant(value: object) -> TypeGuard[Operand]:
    """Whether it is an immutable Python object that stands for itself."""
    if type(value) in (Var, Array):
        return False
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    if isinstance(value, frozenset):  # its floats could be active, and no path leads to them
        return all(map(is_constant, value)) and not holds_float(tuple(value))
    if isinstance(value, slice):
        return is_constant((value.start, value.stop, value.step))
    if devices.original(value):
        return True
    if isinstance(value, types.BuiltinFunctionType):  # not a method of something that can change
        return is_constant(value.__self__) or type(value.__self__) is np.random.RandomState
    return isinstance(value, _CONSTANT_TYPES) or (is_number(value) and not isinstance(value, Var))


def as_var(value: Value) -> Var:
    """For the result of an operation on arrays or lists, which is never folded to a constant."""
    assert isinstance(value, Var)
    return value


def as_atom(value: Value) -> Var | Number:
    """For a count, an index or a truth value."""
    if not is_number(value):
        raise Unsupported("something other than a number is used as one")
    return value


def as_int(value: Value) -> int:
    assert isinstance(value, int | np.integer)
    return int(value)


def fold(fn: Callable[..., Any], /, *args: object, **kwargs: object) -> Value:
    """An operation that needs no code, since Python can do it on what is known now."""
    result: Value = evaluate_now(fn, *args, **kwargs)
    return result


def evaluate_now(fn: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """An error is left for Python to raise when it runs the code."""
    try:
        return fn(*args, **kwargs)
    except Exception as error:
        raise Unsupported(f"it raises {type(error).__name__}: {error}") from None
