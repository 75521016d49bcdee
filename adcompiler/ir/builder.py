"""Building IR. Each operation is folded, simplified, shared, typed and hoisted as it is added."""

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import devices, support, table
from adcompiler.devices.transfers import to_device
from adcompiler.errors import Location, Unsupported
from adcompiler.ir import lengths, placement, shapes, simplify, uploads
from adcompiler.ir import primitives as p
from adcompiler.ir.inference import Inferred, answer, infer
from adcompiler.ir.nodes import (
    Block,
    Op,
    Operand,
    Statement,
    Var,
    key_of,
    type_of,
    variables,
)
from adcompiler.ir.types import INT, OPAQUE, Form, Type

# Each call of these is for a buffer of its own, so equal calls are not merged.
ALLOCATIONS: set[Any] = {
    *p.UPDATES,
    np.zeros, np.ones, np.empty, np.full, np.zeros_like, np.ones_like, np.empty_like, np.full_like,
    np.copy, np.ndarray.copy, np.array, p.make_list, support.copied, p.same, p.renew, *p.AUGMENTED,
}  # fmt: skip
MAX_DEPTH, MAX_LOOPS = 80, 16
MEASURES = frozenset({np.shape, np.size, len})
_NEVER_WATCHED = p.BOOKKEEPING | {p.same}
_NEVER_FAIL = frozenset({operator.add, operator.sub, operator.mul, operator.neg})


class Builder:
    def __init__(self, block: Block | None = None) -> None:
        self.open = [block or Block()]  # the blocks being filled, outermost first
        self.location: Location | None = None
        self.derived = False  # whether a derivative is being built
        self.device = False  # whether a rule is being applied to arrays on the device
        self.watching = False  # whether a handler would see an operation raise
        self.defers = False  # whether a number's cotangent may stay on the device

    @property
    def block(self) -> Block:
        return self.open[-1]

    def child(self, repeats: bool = False, mirror: Block | None = None) -> Block:
        if len(self.open) > MAX_DEPTH or sum(block.repeats for block in self.open) > MAX_LOOPS:
            raise Unsupported("the code nests more deeply than Python can compile")
        if mirror:
            self.reindex(mirror)
        return Block(len(self.open), repeats, mirror)

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        self.open.append(block)
        try:
            yield block
        finally:
            self.open.pop()

    @contextmanager
    def deriving(self) -> Iterator[None]:
        saved, self.derived = (self.derived, self.location), True
        try:
            yield
        finally:
            self.derived, self.location = saved

    @contextmanager
    def placing(self, device: bool) -> Iterator[None]:
        saved, self.device = self.device, device
        try:
            yield
        finally:
            self.device = saved

    @contextmanager
    def hoisting(self, x: Var, location: Location | None) -> Iterator[Block]:
        """Build just outside the outermost loop in which this value does not change."""
        saved, home = (self.open, self.location), self._home((x,))
        self.open, self.location = self.open[: self.open.index(home) + 1], location or self.location
        try:
            yield home
        finally:
            self.open, self.location = saved

    def placed(self, value: Operand, kind: Type) -> Operand:
        """A value that is to be merged as this type, or a list of such values."""
        return uploads.with_arrays_uploaded(self, value) if kind.on_device else value

    def add(self, statement: Statement, block: Block | None = None) -> None:
        block = block or self.block
        block.statements.append(statement)
        if not self.derived:
            self._remember_shapes(statement.results, block)
        self._remember(statement, block)

    def keep(self, statement: Statement) -> None:
        """Put back a statement of the code that is being differentiated."""
        self._remember_shapes(statement.results, self.block)
        self.add(statement)

    def take_back(self, count: int) -> None:
        """Leave the open block only this many statements."""
        block = self.block
        if gone := {x for s in block.statements[count:] for x in (s, *s.results)}:
            del block.statements[count:]
            block.known = {key: x for key, x in block.known.items() if x not in gone}

    def reindex(self, block: Block) -> None:
        """Learn afresh what a block holds, after it was made or changed elsewhere."""
        block.known = {}
        self._remember_shapes(block.params, block)
        for statement in block.statements:
            self._remember_shapes(statement.results, block)
            self._remember(statement, block)

    def apply(self, fn: Callable[..., Any], *args: Operand, **kwargs: Operand) -> Operand:
        """The value of a call to a function of the table."""
        rule = table.lookup(fn)
        if rule is None:
            if not isinstance(fn, np.ufunc):
                raise Unsupported(f"{table.name_of(fn)} has no entry in the rule table")
            rule = table.Rule(fn, table.Kind.REFUSED)
        if rule.kind is table.Kind.TYPE_QUERY:
            return answer(rule, args, kwargs, self.derived)
        if fn is to_device and (numbers := placement.packed_numbers(args[0])):
            return self.emit(np.array, numbers, {}, infer(rule, args, kwargs)).value
        effect = rule.kind is table.Kind.EFFECT
        if rule.kind is table.Kind.ELEMENTWISE or rule.shape == "broadcast":
            lengths.align(*(type_of(arg).dims for arg in args))
        if placement.involves_device((args, kwargs)) or (self.device and fn in devices.MAKERS):
            return self._apply_on_device(rule, args, kwargs)
        if not effect:
            simpler = simplify.simplified(self, fn, args, kwargs)
            if simpler is not NotImplemented:
                return simpler
            earlier = self._recall(_key(fn, args, kwargs))
            if isinstance(earlier, Op) and not (fn in devices.MAKERS and earlier.on_device):
                earlier.watched |= self.watching and not self.derived
                return earlier.value
        try:
            inferred = infer(rule, args, kwargs)
        except Unsupported:
            # Beside a narrow array, Python's floats promote differently from NumPy's.
            if not self.derived or all(type_of(arg).form is not Form.SCALAR for arg in args):
                raise
            return self.apply(fn, *map(self._in_numpy, args), **kwargs)
        return self.emit(fn, args, kwargs, inferred, effect).value

    def _in_numpy(self, x: Operand) -> Operand:
        kind = type_of(x)
        return self.apply(p.cast, x, kind.dtype) if kind.form is Form.SCALAR else x

    def _apply_on_device(
        self, rule: table.Rule, args: tuple[Operand, ...], kwargs: dict[str, Operand]
    ) -> Operand:
        fn, effect = rule.target, rule.kind is table.Kind.EFFECT
        if isinstance(rule.target, type) and issubclass(rule.target, np.generic):
            return self.apply(p.cast, *args, fn)
        args = placement.without_masks(fn, args, self.apply)
        if self.derived:
            plainer = placement.without_uploads(rule, args)
            if any(new is not old for new, old in zip(plainer, args, strict=True)):
                with self.placing(True):
                    return self.apply(fn, *plainer, **kwargs)
        if not effect:
            with self.placing(self.device or self.derived):
                simpler = simplify.simplified(self, fn, args, kwargs)
            if simpler is not NotImplemented:
                return simpler
        placement.require_device_form(rule, kwargs)
        upload = functools.partial(uploads.uploaded, self)
        args, kwargs = placement.operands(rule, (args, kwargs), upload)
        earlier = self._recall(_key(fn, args, kwargs))
        if isinstance(earlier, Op) and earlier.on_device:
            return earlier.value
        inferred = placement.results(rule, args, infer(rule, args, kwargs))
        return self.emit(fn, args, kwargs, inferred, effect).value

    def emit(
        self,
        fn: Callable[..., Any],
        args: tuple[Operand, ...],
        kwargs: dict[str, Operand],
        inferred: Inferred,
        effect: bool = False,
    ) -> Op:
        """Add an operation as it stands."""
        block = self._home(args) if _cannot_fail(fn, args) else self.block
        results = [Var(t, block) for t in inferred.types]
        if results and results[0].type == INT:
            results[0].type = replace(INT, length=shapes.integer(fn, args))
        location = self.location if block is self.block or fn not in MEASURES else None
        op = Op(fn, args, kwargs, results, location, self.derived, effect, inferred.shares)
        op.packing = inferred.packing
        op.watched = self.watching and not self.derived and fn not in _NEVER_WATCHED
        for result in results:
            result.op = op
        self.add(op, block)
        return op

    def typed(self, fn: Callable[..., Any], result: Type, *args: Operand) -> Var:
        return self.emit(fn, args, {}, Inferred([result])).results[0]

    def tape(self) -> Var:
        """A new tape. Its definition is left for the caller to place."""
        tape = Var(OPAQUE, self.block, "saved")
        tape.op = Op(p.new_tape, (), {}, [tape], None, derived=True)
        return tape

    def shape(self, x: Operand) -> Operand:
        return self.apply(np.shape, x)

    def zeros(self, like: Operand) -> Operand:
        """The zero derivative of a value."""
        with self.placing(type_of(like).on_device):
            return simplify.zeros(self, like)

    def outermost_of_shape(self, x: Var) -> Var:
        """The outermost value in scope that has the shape of `x`."""
        found = self._recall((Form.SHAPE, x.type.dims))
        return found if isinstance(found, Var) else x

    def _recall(self, key: object) -> Op | Var | None:
        for block in self.open:
            for source in (block.mirror, block):
                if source and key in source.known:
                    return source.known[key]
        return None

    def _remember(self, statement: Statement, block: Block) -> None:
        if isinstance(statement, Op) and not statement.effect:
            if statement.fn not in ALLOCATIONS and statement.fn not in (p.push, p.pop, p.new_tape):
                block.known[_key(statement.fn, statement.args, statement.kwargs)] = statement

    @staticmethod
    def _remember_shapes(values: list[Var], block: Block) -> None:
        for var in values:
            if var.type.is_array and not var.type.unset:
                block.known.setdefault((Form.SHAPE, var.type.dims), var)

    def _home(self, args: tuple[Operand, ...]) -> Block:
        """The block just outside the outermost loop in which these operands do not change."""
        depth = max((var.block.depth for var in variables(args)), default=0)
        loops = (at for at in range(depth + 1, len(self.open)) if self.open[at].repeats)
        return self.open[next(loops, len(self.open)) - 1]


def _key(fn: object, args: Operand, kwargs: dict[str, Operand]) -> object:
    return fn, key_of(args), key_of(kwargs)


def _cannot_fail(fn: Any, args: tuple[Operand, ...]) -> bool:
    """Whether it is cheap and harmless to run an operation that might not have been reached."""
    types = [type_of(arg) for arg in args]
    if any(t.unset for t in types):
        return False
    if fn is operator.getitem:
        return types[0].form is Form.SHAPE and bool(types[0].rank) and isinstance(args[1], int)
    if fn in MEASURES or fn is np.transpose:
        return len(args) == 1 and bool(types[0].rank or types[0].item or fn is np.shape)
    by_constant = fn is operator.truediv and not isinstance(args[1], Var) and args[1] != 0
    return (fn in _NEVER_FAIL or by_constant) and all(t.is_scalar for t in types)
