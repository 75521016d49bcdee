"""The state of a lowering, and the branches and loops that it builds."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend import dead_ends, emptiness, merging
from adcompiler.frontend.inputs import Inputs
from adcompiler.frontend.kind import Kind
from adcompiler.frontend.merging import Layout, Link
from adcompiler.frontend.outside import Outside
from adcompiler.frontend.values import (
    UNSET,
    ActiveCalls,
    Array,
    Buffer,
    Cell,
    Container,
    Flag,
    Frame,
    Heap,
    Marker,
    Maybe,
    Stale,
    Step,
    Value,
    as_int,
    as_var,
    clock,
    is_constant,
)
from adcompiler.ir import lengths
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import Inferred
from adcompiler.ir.nodes import Block, If, Loop, Operand, Var, type_of
from adcompiler.ir.types import BOOL, INT, Form, Type

T = TypeVar("T")
MOST_PASSES = 12
DEEPEST_LOOP = 8  # each level of loops doubles the work of lowering


class Raises(Exception):
    """The path being lowered ends in a `raise`."""


def for_truth(value: T) -> T | Operand:
    """NumPy's bool in place of the Python one that was made from it."""
    op = value.op if isinstance(value, Var) else None
    is_cast = op and op.fn is bool and type_of(op.args[0]).is_scalar
    return op.args[0] if op and is_cast and type_of(op.args[0]).dtype == BOOL.dtype else value


def _tested(test: Operand) -> tuple[Operand, bool]:
    """What a test comes down to, and whether it has the truth of that or the opposite."""
    op = test.op if isinstance(test, Var) else None
    if not op or op.fn not in (bool, operator.not_):
        return test, True
    inner, agrees = _tested(op.args[0])
    return inner, agrees == (op.fn is bool)


class Lowering:
    def __init__(
        self, builder: Builder, inputs: Inputs, kind_of: Callable[[Lowering, Value], Kind]
    ) -> None:
        self.builder, self.apply, self.inputs = builder, builder.apply, inputs
        self.kind = functools.partial(kind_of, self)
        self.heap, self.outside = Heap(), Outside(inputs)
        self.frame = Frame("", "", {}, {}, None, None, hidden=True)
        self.active_calls: ActiveCalls = ()
        self.truths: dict[tuple[Block, Operand], bool] = {}  # of tests, for the rest of a block
        self.steps = 0

    # The commonest questions to a value's kind.

    def class_of(self, value: Value) -> type:
        return self.kind(value).cls

    def call(self, function: Value, /, *args: Value, **kwargs: Value) -> Value:
        return self.kind(function).call(args, kwargs)

    def attribute(self, value: Value, name: str) -> Value:
        found = self.find_attribute(value, name)
        if found is UNSET:
            raise Unsupported(f"{self.class_of(value).__name__} has no attribute {name}")
        return found

    def find_attribute(self, value: Value, name: str) -> Value:
        """UNSET if there is none."""
        if not isinstance(name, str):
            raise Unsupported("the name of an attribute is not a string")
        if (found := self.kind(value).attribute(name)) is UNSET:
            self.inputs.note_absent(value, name)
        return found

    def truth(self, value: Value) -> Operand:
        """A constant, or a variable that holds a bool of Python's or NumPy's."""
        return bool(value) if is_constant(value) else self.kind(value).truth()

    def static_items(self, value: Value) -> list[Value]:
        items = self.kind(value).elements()
        if isinstance(items, Var):
            raise Unsupported("the length of this list is known only at run time")
        return items

    # Between values and the IR.

    def wrap(self, operand: Operand) -> Value:
        """An IR value as a new Python object."""
        if isinstance(operand, Var) and operand.type.is_array:
            return Array(Buffer(operand))
        if isinstance(operand, Var) and operand.type.item:
            return Container(list, operand)
        return operand

    def operand(self, value: Value, seen: dict[Var, list[Buffer]] | None = None) -> Operand:
        """A value as the IR takes it. `seen` is told which buffers were read."""
        if isinstance(value := self.sure(value), Array):
            var = self.read(value)
            if seen is not None:
                seen.setdefault(var, []).append(value.buffer)
            return var
        if isinstance(value, tuple | list):
            make: Callable[[list[Operand]], Operand] = getattr(value, "_make", type(value))
            return make([self.operand(part, seen) for part in value])
        if isinstance(value, slice):
            return slice(*(self.operand(x, seen) for x in (value.start, value.stop, value.step)))
        if isinstance(value, Var) or is_constant(value):
            return value
        return self.operand(self.kind(value).elements(), seen)

    def read(self, array: Array) -> Var:
        """The current contents."""
        return functools.reduce(self.view, array.steps, self.heap[array.buffer])

    def view(self, array: Var, step: Step) -> Var:
        if isinstance(step, Marker):
            return as_var(self.apply(np.transpose, array))
        return as_var(self.apply(operator.getitem, array, step))

    def fixed(self, value: Value) -> Any:
        """The value as a constant, specialising on the inputs that it comes from."""
        if isinstance(value, tuple | list) and type(value) in (tuple, list):
            return type(value)(map(self.fixed, value))
        if isinstance(value, slice):
            return slice(*self.fixed((value.start, value.stop, value.step)))
        if not isinstance(value, Var):
            return value
        op = value.op
        if (
            op
            and getattr(op.fn, "__module__", "") == "_operator"
            and all(type_of(a).is_scalar for a in op.args)
        ):
            try:
                return op.fn(*self.fixed(op.args))
            except ArithmeticError as error:
                raise Unsupported(str(error)) from None
        return self.inputs.pin(value)

    def key(self, value: Value) -> Any:
        key = self.fixed(value)
        if not is_constant(key) or isinstance(key, slice):
            raise Unsupported("the key of this dict is not a constant")
        return key

    def as_bool(self, truth: Operand) -> Operand:
        """As Python's own bool. Two of those add up to 2, and two of NumPy's to True."""
        is_python = type_of(truth).form is Form.PYTHON
        return truth if is_python else self.builder.typed(bool, BOOL, truth)

    def overwrite(self, cell: Cell, content: Value) -> None:
        """Change an object. Whatever may be that same object is no longer known."""
        if any(alias.listed for alias in (cell, *cell.aliases)):
            raise Unsupported("something is changed after it was put in a list of unknown length")
        if any(alias.path for alias in cell.aliases) or (cell.path and not self.inputs.shared):
            raise Unsupported("it writes to an array that belongs to the caller")
        for alias in cell.aliases:
            name = alias.name or "a value"
            self.heap[alias] = Stale(f"{name} may share memory with something written to since")
        self.heap[cell] = content

    def change(self, container: Container, content: Value) -> None:
        if isinstance(content, Var):
            self.name_variable(content, container.name)
        self.overwrite(container, content)

    def label(self, value: Value, name: str, firmly: bool = True) -> None:
        """Let generated code call this value what the author calls it."""
        firmly = firmly and not self.frame.hidden
        value = value.value if isinstance(value, Maybe) else value
        if isinstance(value, Array):
            if firmly and not value.steps:
                value.buffer.name = value.buffer.name or name
            if isinstance(self.heap.peek(value.buffer), Var):
                self.name_variable(self.read(value), name, firmly)
        elif isinstance(value, Container):
            value.name = value.name or (name if firmly else None)
        elif isinstance(value, Var):
            self.name_variable(value, name, firmly)

    def name_variable(self, var: Var, name: str | None, firmly: bool = True) -> None:
        """Pass the author's name on. Names from adcompiler's own code are mere hints."""
        if firmly and not self.frame.hidden:
            var.name = var.name or name
        elif not self.frame.hidden or not var.op or var.op.derived:
            var.hint = var.hint or name

    # The path that is being lowered.

    def attempt(self, lower: Callable[[], T]) -> T:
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

    def either(
        self,
        first: Callable[[], None],
        second: Callable[[], None],
        failure: type[Unsupported] = Unsupported,
    ) -> None:
        """Lower one way, and if that is not supported, take it back and lower the other way."""
        frame, location = self.frame, self.builder.location
        count, assumed = len(self.builder.block.statements), len(self.truths)
        try:
            with self.heap.layer({}) as written:
                first()
        except failure:
            self.frame, self.builder.location = frame, location
            self.builder.take_back(count)
            while len(self.truths) > assumed:
                self.truths.popitem()
            second()
        else:
            self.heap.layers[-1].update(written)

    @contextmanager
    def entered(self, frame: Frame, calls: ActiveCalls) -> Iterator[None]:
        saved = self.frame, self.builder.location, self.active_calls
        self.frame, self.active_calls = frame, calls
        try:
            yield
        except Unsupported as error:
            error.location = error.location or self.builder.location
            raise
        finally:
            self.frame, self.builder.location, self.active_calls = saved

    def in_this_frame(self, step: Callable[[Any], None]) -> Callable[[Any], None]:
        """A step that is lowered here, even if a generator's code lies in between."""
        frame, calls, location = self.frame, self.active_calls, self.builder.location
        device = self.builder.device

        def resumed(argument: Any) -> None:
            with self.entered(frame, calls), self.builder.placing(device):
                self.builder.location = location
                step(argument)

        return resumed

    def in_loop(self) -> bool:
        return any(block.repeats for block in self.builder.open)

    def known(self, test: Operand) -> Operand:
        """The test, or its outcome if the path that leads here has settled that."""
        var, agrees = _tested(test)
        for block in self.builder.open if isinstance(var, Var) else ():
            if (block, var) in self.truths:
                return self.truths[block, var] == agrees
        return test

    def _assume(self, test: Var, truth: bool) -> None:
        var, agrees = _tested(test)
        self.truths[self.builder.block, var] = truth == agrees

    def narrowed(self, value: Value) -> Value:
        if type(value) is not Maybe or isinstance(there := self.known(value.is_there), Var):
            return value
        return self.narrowed(value.value) if there else value.absent

    def sure(self, value: Value) -> Value:
        """For a use that None would not survive."""
        if isinstance(value := self.narrowed(value), Maybe):
            self.bet(value.is_there, "a value is None on some paths")
            return value.value
        return value

    def throw(self, exception: Any, *args: Operand) -> None:
        self.builder.emit(p.throw, (exception, *args), {}, Inferred([]), effect=True)
        raise Raises

    def raise_if(self, test: Operand, exception: type, message: str) -> None:
        self.branch(test, lambda: self.throw(exception, message), lambda: None)

    def speculate(self, doubt: str) -> None:
        """From now on, an exception from the region means that Python has to take over."""
        if not self.inputs.leeway.may_speculate:
            raise Unsupported(doubt)
        self.inputs.speculates = True

    def bet(self, test: Operand, doubt: str) -> None:
        """Compile only the path on which the test holds."""
        self.speculate(doubt)
        message = f"this path was not compiled, since {doubt}"
        self.raise_if(self.apply(operator.not_, test), RuntimeError, message)

    def require_items(self, items: Var) -> None:
        """NumPy makes a vector of floats of an empty list, whatever its items would have been."""
        if not emptiness.is_harmless(items):
            has_items = self.apply(operator.gt, self.apply(len, items), 0)
            self.bet(has_items, "an array is made of a list that may be empty")

    # Branches and loops.

    def branch(
        self, test: Operand, then: Callable[[], Value], orelse: Callable[[], Value]
    ) -> Value:
        if not isinstance(test := self.known(test), Var):
            return then() if test else orelse()
        builder, location, outcome = self.builder, self.builder.location, Cell()
        since = next(clock)
        arms: list[tuple[Block, dict[Cell, Value]]] = []
        for arm, other in ((then, orelse), (orelse, then)):
            with builder.inside(builder.child()) as block, self.heap.layer({}) as written:
                self._assume(test, arm is then)
                try:
                    self.heap[outcome] = arm()
                    arms.append((block, written))
                    continue
                except Raises:
                    pass
            # What follows the `if` can only be reached through the other arm.
            builder.location = location
            raising = test if arm is then else self.apply(operator.not_, test)
            builder.add(If(raising, (block, builder.child()), [], location))
            self._assume(test, other is then)
            return other()
        builder.location = location
        changed = {cell: None for _, written in arms for cell in written if cell.born < since}
        paths = []
        for block, written in arms:
            with builder.inside(block), self.heap.layer(written):
                paths.append({cell: self._describe(cell) for cell in changed})
        layouts = {
            cell: merging.merged(paths[0][cell], paths[1][cell], cell.name) for cell in changed
        }
        yields = []
        for (block, _), path in zip(arms, paths, strict=True):
            with builder.inside(block):
                yields.append(self._atoms(layouts, path))
        statement = If(test, (arms[0][0], arms[1][0]), [], location)
        pairs = zip(*yields, strict=True)

        def result(kind: Type, name: str | None) -> Operand:
            a, b = next(pairs)
            if {type(a), type(b)} == {bool} and a != b:
                return self.as_bool(test) if a else self.apply(operator.not_, test)
            for block, atom in zip(statement.arms, (a, b), strict=True):
                block.yields.append(atom)
            statement.results.append(self._variable(kind, builder.block, name))
            return statement.results[-1]

        known = merging.links(layouts, paths[0], since) | merging.links(layouts, paths[1], since)
        merging.install(layouts, known, self.heap, result)
        for cell in layouts:
            if isinstance(cell, Flag):
                self.heap[cell] = for_truth(self.heap.peek(cell))
        builder.add(statement)
        return self.heap[outcome]

    def loop(
        self,
        bounds: tuple[Operand, ...],
        body: Callable[[Any], None],
        going: Flag | None = None,
        recompute: bool = False,
    ) -> None:
        """Lower the body again and again, until the types that it carries round have settled."""
        builder, location, since = self.builder, self.builder.location, next(clock)
        if sum(block.repeats for block in builder.open) >= DEEPEST_LOOP:
            raise Unsupported(f"a region holds loops only {DEEPEST_LOOP} deep")
        layouts: dict[Cell, Layout] = {}
        entry: dict[Cell, Layout] = {}
        known: set[Link] = set()
        for _ in range(MOST_PASSES):
            block = builder.child(repeats=True)
            index = Var(INT, block) if bounds else None
            with builder.inside(block), self.heap.layer({}) as written:
                block.params = self._install(layouts, known, block)
                builder.reindex(block)
                head = self.heap.peek(going) if going else True
                try:
                    body(index)
                except Raises:
                    raise Unsupported("every pass through this loop raises") from None
                builder.location = location
                end = {cell: self._describe(cell) for cell in list(written) if cell.born < since}
            entry |= {cell: self._describe(cell) for cell in end if cell not in entry}
            for cell, layout in end.items():
                if layout.type and (before := entry[cell].type) and before.rank == layout.type.rank:
                    lengths.align(before.dims, layout.type.dims)
            wider = {c: merging.merged(layouts.get(c, entry[c]), end[c], c.name) for c in end}
            more = known | merging.links(wider, entry, since) | merging.links(wider, end, since)
            settled = all(
                w.summary() == layouts.get(c, entry[c]).summary() for c, w in wider.items()
            )
            layouts, settled, known = wider, settled and more == known, more
            if settled:
                break
        else:
            raise Unsupported("the types in this loop do not settle")
        if head is True and not bounds:
            raise Unsupported("this loop never ends")
        with builder.inside(block):
            block.yields = self._atoms(layouts, end)
        inits = self._atoms(layouts, entry)
        results = self._install(layouts, known, builder.block)
        flag = head if isinstance(head, Var) and head in block.params else None
        if flag is None and head is not True:
            raise Unsupported("the condition of this loop never changes")
        loop = Loop(index, bounds, inits, block, results, location, flag, recompute=recompute)
        builder.add(loop)
        for cell, layout in end.items():
            # What every pass assigns needs no flag of its own.
            if isinstance(maybe := self.heap.peek(cell), Maybe):
                if entry[cell].value is maybe.absent and not merging.may_be(layout, maybe.absent):
                    if (has_run := self._has_run(loop)) is not None:
                        self.heap[cell] = self.narrowed(replace(maybe, is_there=has_run))

    def _has_run(self, loop: Loop) -> Operand:
        """Whether it makes a first pass; None if that is not simple to say."""
        if not loop.bounds:
            return loop.first_going
        start, stop, step = loop.bounds
        if loop.first_going is not True or isinstance(step, Var):
            return None
        return self.apply(operator.gt, *((stop, start) if as_int(step) > 0 else (start, stop)))

    def _describe(self, cell: Cell) -> Layout:
        return merging.describe(self.heap.peek(cell), self)

    def _atoms(self, layouts: dict[Cell, Layout], path: dict[Cell, Layout]) -> list[Operand]:
        placed = ((t, self.builder.placed(atom, t)) for t, atom in merging.atoms(layouts, path))
        return [
            self.builder.typed(p.make_list, kind, [*map(self.as_field, atom)])
            if isinstance(atom, list)
            else atom
            for kind, atom in placed
        ]

    def as_field(self, atom: Operand) -> Operand:
        """An item of a list, where a list of unknown length is held as an array."""
        if not isinstance(atom, Var) or not atom.type.item:
            return atom
        self.require_items(atom)
        return self.apply(np.array, atom)

    def _install(self, layouts: dict[Cell, Layout], known: set[Link], block: Block) -> list[Var]:
        made: list[Var] = []

        def new(kind: Type, name: str | None) -> Var:
            made.append(self._variable(kind, block, name))
            return made[-1]

        merging.install(layouts, known, self.heap, new)
        return made

    def _variable(self, kind: Type, block: Block, name: str | None) -> Var:
        var = Var(kind, block)
        self.name_variable(var, name)
        return var
