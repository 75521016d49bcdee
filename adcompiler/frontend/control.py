"""The state of a lowering, and the branches and loops that it builds.

The lowering is one object, in layers that each add a subject: control, arrays, containers, objects,
iteration, calls, expressions and statements.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend import emptiness, merging
from adcompiler.frontend.inputs import Inputs
from adcompiler.frontend.merging import Layout, Link
from adcompiler.frontend.outside import Outside
from adcompiler.frontend.values import Array, Cell, Flag, Frame, Heap, Maybe, Stale, Value, clock
from adcompiler.ir import lengths
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import Inferred
from adcompiler.ir.nodes import Block, If, Loop, Operand, Var, type_of
from adcompiler.ir.types import BOOL, INT, Form, Type

MOST_PASSES = 12
DEEPEST_LOOP = 8  # each level of loops doubles the work of lowering


class Raises(Exception):
    """The path being lowered ends in a `raise`."""


def for_truth(value: Value) -> Value:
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


class Control(ABC):
    frame: Frame

    def __init__(self, builder: Builder, inputs: Inputs) -> None:
        self.builder = builder
        self.apply = builder.apply
        self.inputs = inputs
        self.heap, self.outside = Heap(), Outside(inputs)
        self.truths: dict[tuple[Block, Var], bool] = {}  # of tests, for the rest of a block

    @abstractmethod
    def read(self, array: Array) -> Var: ...

    @abstractmethod
    def call(self, function: Value, /, *args: Value, **kwargs: Value) -> Value: ...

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

    def fixed(self, value: Value) -> Any:
        """The value as a constant, specialising on the inputs that it comes from."""
        if type(value) in (tuple, list):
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

    def as_bool(self, truth: Operand) -> Operand:
        """As Python's own bool. Two of those add up to 2, and two of NumPy's to True."""
        is_python = type_of(truth).form is Form.PYTHON
        return truth if is_python else self.builder.typed(bool, BOOL, truth)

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
        bounds: Operand,
        body: Callable[[Any], None],
        going: Cell | None = None,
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
        flag = head if head in block.params else None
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
        return self.apply(operator.gt, *((stop, start) if step > 0 else (start, stop)))

    def _describe(self, cell: Cell) -> Layout:
        return self.describe(self.heap.peek(cell))

    def describe(self, value: Value) -> Layout:
        return merging.describe(value, self)

    def _atoms(self, layouts: dict[Cell, Layout], path: dict[Cell, Layout]) -> list[Operand]:
        return [
            self.builder.typed(p.make_list, kind, [*map(self.as_field, atom)])
            if isinstance(atom, list)
            else atom
            for kind, atom in merging.atoms(layouts, path)
        ]

    def as_field(self, atom: Operand) -> Operand:
        """An item of a list, where a list of unknown length is held as an array."""
        if not type_of(atom).item:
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

    def name_variable(self, var: Var, name: str | None, firmly: bool = True) -> None:
        """Pass the author's name on. Names from adcompiler's own code are mere hints."""
        if firmly and not self.frame.hidden:
            var.name = var.name or name
        elif not self.frame.hidden or not var.op or var.op.derived:
            var.hint = var.hint or name
