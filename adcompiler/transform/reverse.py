"""Reverse mode: after some statements, add the ones that carry cotangents back through them."""

import operator
from dataclasses import replace

from adcompiler.ir import analysis, placement
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import Inferred
from adcompiler.ir.labels import label
from adcompiler.ir.nodes import (
    Block,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    clone_statement,
    free_variables,
    operations,
    type_of,
)
from adcompiler.ir.types import INT, Type
from adcompiler.transform import tapes
from adcompiler.transform.accumulators import steady_slots
from adcompiler.transform.checkpoints import make_repeatable
from adcompiler.transform.partials import added, conform, derivative_type, name_after, pull_back

Adjoints = dict[Var, Operand]  # a missing entry is zero


def reverse(
    b: Builder,
    start: int,
    inputs: list[Var],
    seeds: list[tuple[Operand, Operand]],
    exposed: list[Var] | None = None,
) -> tuple[list[Operand], int]:
    """Differentiate the open block's statements from `start` on.

    `seeds` pairs outputs with their cotangents. `exposed` lists the arrays that someone else may
    overwrite before the backward pass runs. Gives the cotangents of the inputs, and the position
    at which the backward pass begins.
    """
    block = b.block
    b.reindex(block)
    forward = block.statements[start:]
    label(forward)
    sweep = ReverseSweep(b, analysis.active(forward, inputs, [output for output, _ in seeds]))
    adjoints: Adjoints = {}
    # Fetching the cotangent of a number would wait for the device, so that is put off.
    b.defers = any(op.on_device for op in operations(forward))
    with b.deriving(), b.placing(False):
        for output, seed in seeds:
            sweep.deposit(adjoints, output, seed)
        sweep.statements(forward, adjoints)
        b.location = None
        gradients = [sweep.take(adjoints, var) for var in inputs]
        b.defers = False
    backward = [
        *(t.op for t in sweep.tapes.values() if t.op),
        *block.statements[start + len(forward) :],
    ]
    analysis.prune(backward, gradients)
    gradients = tapes.save(b, forward, backward, gradients, exposed)
    block.statements[start:] = forward + backward
    b.reindex(block)
    return gradients, start + len(forward)


class ReverseSweep:
    def __init__(self, b: Builder, active: set[Var]) -> None:
        self.b = b
        self.active = active
        self.tapes: dict[Var, Var] = {}  # for each tape, the one that carries its cotangents
        self.fields: dict[Var, list[int]] = {}  # and which of its fields those belong to
        self.fills: set[Op] = set()  # writes that replace only constants

    def deposit(self, adjoints: Adjoints, target: Operand, cotangent: Operand) -> None:
        if isinstance(target, Var) and target in self.active:
            with self.b.placing(target.type.on_device):
                cotangent = conform(self.b, cotangent, target)
                total = added(self.b, adjoints.get(target), cotangent, target)
            name_after(total, target, firmly=target in adjoints)
            adjoints[target] = total

    def take(self, adjoints: Adjoints, var: Var) -> Operand:
        cotangent = adjoints.pop(var) if var in adjoints else self.b.zeros(var)
        name_after(cotangent, var)
        return cotangent

    def statements(self, statements: list[Statement], adjoints: Adjoints) -> None:
        for statement in reversed(statements):
            self.b.location = statement.location or self.b.location
            if isinstance(statement, If):
                self.branch(statement, adjoints)
            elif isinstance(statement, Loop):
                self.loop(self.recomputed(statement, adjoints), adjoints)
            elif statement.fn in (p.push, p.pop):
                self.tape(statement, adjoints)
            elif any(result in adjoints for result in statement.results):
                parts = [self.take(adjoints, result) for result in statement.results]
                g = tuple(parts) if statement.packing else parts[0]
                op = replace(statement, fn=p.add_item) if statement in self.fills else statement
                with self.b.placing(op.on_device):
                    contributions = pull_back(self.b, op, g, self.active)
                for var, contribution in contributions:
                    self.deposit(adjoints, var, contribution)

    def tape(self, op: Op, adjoints: Adjoints) -> None:
        """Popping and pushing are each other's transposes."""
        b, tape = self.b, op.subject
        if op.fn is p.pop:
            fields = [at for at, result in enumerate(op.results) if result in self.active]
            if fields:
                self.tapes[tape], self.fields[tape] = b.tape(), fields
                cotangents = [self.take(adjoints, op.results[at]) for at in fields]
                b.emit(p.push, (self.tapes[tape], *cotangents), {}, Inferred([]))
        elif tape in self.tapes:
            values = [op.args[1 + at] for at in self.fields[tape]]
            types = [self._deferred(derivative_type(type_of(value))) for value in values]
            popped = b.emit(p.pop, (self.tapes[tape],), {}, Inferred(types)).results
            for value, cotangent in zip(values, popped, strict=True):
                if isinstance(value, Var):
                    name_after(cotangent, value)
                self.deposit(adjoints, value, cotangent)

    def _outer(self, *blocks: Block) -> list[Var]:
        """The active variables that these blocks read from around them."""
        free = (var for block in blocks for var in free_variables(block.statements, block.yields))
        own = {param for block in blocks for param in block.params}
        return [var for var in dict.fromkeys(free) if var in self.active and var not in own]

    def branch(self, forward: If, adjoints: Adjoints) -> None:
        b = self.b
        given = {
            at: self.take(adjoints, r) for at, r in enumerate(forward.results) if r in adjoints
        }
        outer = self._outer(*forward.arms)
        before = {var: adjoints[var] for var in outer if var in adjoints}
        arms = b.child(mirror=forward.arms[0]), b.child(mirror=forward.arms[1])
        afters = dict(before), dict(before)
        for arm, source, after in zip(arms, forward.arms, afters, strict=True):
            with b.inside(arm):
                b.location = forward.location
                for at, cotangent in given.items():
                    self.deposit(after, source.yields[at], cotangent)
                self.statements(source.statements, after)
        b.location = None
        changed = [var for var in outer if afters[0].get(var) is not afters[1].get(var)]
        adjoints |= {var: g for var, g in afters[0].items() if g is afters[1].get(var)}
        for arm, after in zip(arms, afters, strict=True):
            with b.inside(arm):
                arm.yields = [self.take(after, var) for var in changed]
        results = [self._variable(var, b.block) for var in changed]
        adjoints.update(zip(changed, results, strict=True))
        b.add(If(forward.test, arms, results, forward.location))

    def recomputed(self, loop: Loop, adjoints: Adjoints) -> Loop:
        """The loop to undo: for a checkpoint, a second run of it that is placed here."""
        if not loop.recompute or self.active.isdisjoint(loop.results):
            return loop
        mapping: dict[Var, Var] = {}
        again = clone_statement(loop, self.b.block, mapping)
        assert isinstance(again, Loop)
        if not make_repeatable(again):
            return loop
        again.recompute = False
        self.b.add(again)
        self.active |= {new for old, new in mapping.items() if old in self.active}
        adjoints |= {mapping[var]: adjoints.pop(var) for var in loop.results if var in adjoints}
        return again

    def loop(self, forward: Loop, adjoints: Adjoints) -> None:
        b, source = self.b, forward.body
        b.location = None  # for what only sets the loop up
        steady = {
            at: self.take(adjoints, forward.results[at])
            for at in steady_slots(forward, self.active, self.fills)
        }
        slots = [at for at, x in enumerate(source.params) if x in self.active and at not in steady]
        outer = self._outer(source)
        inits = [self.take(adjoints, forward.results[at]) for at in slots]
        before = {var: adjoints[var] if var in adjoints else b.zeros(var) for var in outer}
        bounds = self._bounds(forward)
        body = b.child(repeats=True, mirror=source)
        carried = [self._variable(source.params[at], body, source.yields[at]) for at in slots]
        totals = {var: self._variable(var, body) for var in outer}
        inner: Adjoints = dict(totals)
        with b.inside(body):
            b.location = forward.location
            for at, cotangent in (*steady.items(), *zip(slots, carried, strict=True)):
                self.deposit(inner, source.yields[at], cotangent)
            self.statements(source.statements, inner)
            # A value that the loop only tests, or passes on to no effect, gains nothing in it.
            outer = [var for var in outer if inner[var] is not totals[var]]
            body.params = carried + [totals[var] for var in outer]
            ends = (*(source.params[at] for at in slots), *outer)
            body.yields = [self.take(inner, var) for var in ends]
        inits += [self.take(before, var) for var in outer]
        b.location = None
        index = Var(INT, body, forward.index.name if forward.index else None)
        firsts = [self._variable(source.params[at], b.block, forward.inits[at]) for at in slots]
        finals = [self._variable(var, b.block) for var in outer]
        backwards = bool(forward.index) and not forward.reverse
        backward = Loop(
            index, bounds, inits, body, firsts + finals, forward.location, None, backwards
        )
        if forward.index:
            body.known[forward.index] = index  # for `saving`, which never has to save an index
        b.add(backward)
        adjoints.update(zip(outer, finals, strict=True))
        for at, cotangent in (*steady.items(), *zip(slots, firsts, strict=True)):
            self.deposit(adjoints, forward.inits[at], cotangent)

    def _bounds(self, loop: Loop) -> tuple[Operand, ...]:
        """The range that a loop really ran over. One that can stop early is made to count."""
        if not loop.going:
            return loop.bounds
        b, name = self.b, "inner_" * any(block.repeats for block in self.b.open) + "trips"
        count, more, total = (
            Var(INT, x, name) for x in (loop.body, loop.body, loop.results[0].block)
        )
        more.op = Op(operator.add, (count, 1), {}, [more], None)
        loop.inits.append(0)
        loop.body.params.append(count)
        loop.body.statements.insert(0, more.op)
        loop.body.yields.append(more)
        loop.results.append(total)
        start, _, step = loop.bounds or (0, None, 1)
        return start, b.apply(operator.add, start, b.apply(operator.mul, total, step)), step

    def _deferred(self, kind: Type) -> Type:
        return placement.deferred(kind) if self.b.defers else kind

    def _variable(self, primal: Var, block: Block, actual: Operand = None) -> Var:
        """A cotangent of `primal`, whose value here is known to be that of `actual`."""
        kind = derivative_type(primal.type)
        if actual is not None and not kind.item:
            kind = replace(derivative_type(type_of(actual)), dtype=kind.dtype)
        var = Var(self._deferred(kind), block)
        name_after(var, primal)
        return var
