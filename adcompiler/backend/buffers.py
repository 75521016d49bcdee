"""Turning pure updates back into writes: in place where nothing else needs the memory.

Where something does, the smaller side is copied: a view if only views are in the way, and else the
array that is about to change. Arithmetic on large derivatives may reuse a spent operand, too.
"""

import operator
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from adcompiler import support
from adcompiler.backend.liveness import Liveness
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import is_large
from adcompiler.ir.nodes import (
    Block,
    Function,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    operations,
    reads,
    type_of,
    variables,
)
from adcompiler.ir.types import Form

# Views that cover each element of their base once, and so may be written to in its stead.
_WHOLE_VIEWS = (np.transpose, np.reshape, support.unbroadcast)


@dataclass(eq=False)
class _Memory:
    writable: bool = True
    users: list[Var] = field(default_factory=list)


@dataclass
class Plan:
    in_place: set[Op] = field(default_factory=set)
    reusing: set[Op] = field(default_factory=set)  # in place, though the result is a new quantity
    copied_views: set[Var] = field(default_factory=set)
    unshared: list[int] = field(default_factory=list)  # large results that a caller may overwrite


def plan_buffers(function: Function, private: Iterable[int] = (), reuses: bool = False) -> Plan:
    """Insert the copies that are needed. The results at `private` get memory of their own."""
    planner = _Planner(function, reuses)
    for param in function.body.params:
        planner.occupy(param, [_Memory(param in function.owned)])
    planner.block(function.body, list(private))
    return planner.plan


class _Planner:
    def __init__(self, function: Function, reuses: bool) -> None:
        self.plan, self.body, self.reuses = Plan(), function.body, reuses
        self.uses = Counter(reads(function.body.statements) if reuses else ())
        self.live = Liveness(function.body)
        self.memory: dict[Var, list[_Memory]] = {}
        self.parents: dict[Var, list[Var]] = {}  # those whose memory a value takes over or views
        self.partial: set[Var] = set()  # views that cannot stand in for their base
        self.kept: set[Var] = set()  # on a tape or in a list, and so needed for good
        self.wanted = _overwritten(function.body.statements)

    def occupy(self, var: Var, memory: Iterable[_Memory]) -> None:
        if var.type.is_mutable:
            self.memory[var] = list(dict.fromkeys(memory))
            for part in self.memory[var]:
                part.users.append(var)

    def memory_of(self, operands: Operand) -> list[_Memory]:
        return [part for var in variables(operands) for part in self.memory.get(var, ())]

    def rivals(self, var: Var, needed: Callable[[Var], bool]) -> list[Var] | None:
        """What would be spoilt by overwriting `var`; None if it cannot be overwritten at all."""
        memory = self.memory[var]
        if var in self.partial or not all(part.writable for part in memory):
            return None
        for part in memory:  # forget versions that are gone, so that long chains stay linear
            part.users = [u for u in part.users if u in self.kept or self._may_return(u)]
        users = dict.fromkeys((var, *(user for part in memory for user in part.users)))
        return [user for user in users if user in self.kept or needed(user)]

    def _may_return(self, var: Var) -> bool:
        return any(
            self.live.last_use[block].get(var, -1) >= (0 if block.repeats else at)
            for block, at in self.live.point
        )

    def claim(self, value: Operand, needed: Callable[[Var], bool], out: list[Statement]) -> Operand:
        """The value in memory that is free to be overwritten."""
        if not isinstance(value, Var) or value not in self.memory:
            return value
        rivals = self.rivals(value, needed)
        # Copying a view that the value is itself made from would not part the two.
        lineage = analysis.reachable(self.parents, [value]) if rivals else ()
        if rivals is not None and all(r not in lineage and r.op and r.op.shares for r in rivals):
            for view in rivals:
                self.plan.copied_views.add(view)
                for part in self.memory[view]:
                    part.users = [user for user in part.users if user is not view]
                self.occupy(view, [_Memory()])
            return value
        copy = Var(value.type, value.block)
        copy.hint = value.name or value.hint
        copy.op = _copy_of(value, copy)
        out.append(copy.op)
        self.occupy(copy, [_Memory()])
        return copy

    def claim_all(
        self,
        values: list[Operand],
        slots: list[int],
        needed: Callable[[Var], bool],
        out: list[Statement],
    ) -> None:
        for at in slots:
            others = set(variables(values[:at] + values[at + 1 :]))
            values[at] = self.claim(values[at], _either(others, needed), out)

    def block(self, block: Block, claimed: list[int]) -> None:
        out: list[Statement] = []
        with self.live.inside(block):
            for at, statement in enumerate(block.statements):
                self.live.move_to(at)
                if isinstance(statement, If):
                    self.branch(statement)
                elif isinstance(statement, Loop):
                    self.loop(statement, out)
                else:
                    self.operation(statement, out)
                out.append(statement)
            self.live.move_to(len(block.statements))
            self.claim_all(block.yields, claimed, self.live.is_needed, out)
            if block is self.body:
                self.plan.unshared = [at for at in range(len(block.yields)) if self.is_unshared(at)]
        block.statements = out

    def is_unshared(self, at: int) -> bool:
        results = self.body.yields
        if not isinstance(result := results[at], Var) or not _is_large(result):
            return False
        others = set(variables(results[:at] + results[at + 1 :]))
        return self.rivals(result, others.__contains__) == []

    def reuse_an_operand(self, op: Op) -> None:
        """Only one that has a name is worth it: NumPy itself reuses those inside an expression."""
        plain, result = p.AUGMENTED.get(op.fn, op.fn), op.results[0].type
        commutes = plain in (operator.add, operator.mul)
        for own, other in (op.args, op.args[::-1])[: 1 + commutes]:
            if not isinstance(own, Var) or not _is_large(own):
                continue
            if (own.type.dtype, own.type.dims) != (result.dtype, result.dims):
                continue
            has_name = own.name or self.uses[own] > 1 or not own.op or own.op in self.plan.in_place
            if has_name and self.rivals(own, self.live.is_needed) == []:
                op.fn, op.args = p.AUGMENTED_FORM[plain], (own, other)
                return

    def operation(self, op: Op, out: list[Statement]) -> None:
        holds_arrays = op.fn is p.push or any(result.type.item for result in op.results)
        if holds_arrays:
            self.kept.update(
                var for var in variables(op.args) if op.fn is p.push or var.type.is_array
            )
        is_large_derivative = op.derived and bool(op.results) and _is_large(op.results[0])
        if (
            self.reuses
            and is_large_derivative
            and p.AUGMENTED.get(op.fn, op.fn) in p.AUGMENTED_FORM
        ):
            self.reuse_an_operand(op)
        if op.fn in p.UPDATES:
            # Only NumPy allows for an overlap between the two sides, and only in one assignment.
            apart = type_of(op.args[0]).device or op.fn is p.add_shifted
            read = set(variables(op.args[1:])) if apart else set()
            target = self.claim(op.args[0], _either(read, self.live.is_needed), out)
            op.args = (target, *op.args[1:])
            self.plan.in_place.add(op)
        elif op.fn in p.AUGMENTED and type_of(op.args[0]).form is Form.ARRAY:
            if self.rivals(op.subject, self.live.is_needed) == []:
                self.plan.in_place.add(op)
        if is_large_derivative and op in self.plan.in_place:
            self.plan.reusing.add(op)
        for result in op.results:
            self.parents[result] = [op.subject] if op in self.plan.in_place else [*op.shares]
            if op in self.plan.in_place:
                self.occupy(result, self.memory[op.subject])
            elif op.fn is p.pop or any(source.type.item for source in op.shares):
                self.occupy(result, [_Memory(writable=False)])
            else:
                self.occupy(result, self.memory_of(op.shares) or [_Memory()])
                whole = op.fn in _WHOLE_VIEWS and not self.partial.intersection(op.shares)
                if op.fn is support.spread or (op.shares and not whole):
                    self.partial.add(result)

    def branch(self, statement: If) -> None:
        for arm in statement.arms:
            self.block(arm, [])
        for at, result in enumerate(statement.results):
            self.merge(result, [arm.yields[at] for arm in statement.arms])

    def merge(self, result: Var, sources: list[Operand], more: Iterable[_Memory] = ()) -> None:
        self.parents[result] = list(variables(sources))
        self.occupy(result, [*self.memory_of(sources), *more])
        if self.partial.intersection(variables(sources)):
            self.partial.add(result)

    def loop(self, loop: Loop, out: list[Statement]) -> None:
        """A parameter that the body overwrites gets memory of its own in every iteration."""
        params = loop.body.params
        owned = [at for at, param in enumerate(params) if param in self.wanted]
        self.claim_all(loop.inits, owned, lambda var: self.live.is_needed_by(loop, var), out)
        unknown = {at: _Memory(writable=False) for at in range(len(params)) if at not in owned}
        for at, param in enumerate(params):
            self.merge(
                param, [] if at in owned else [loop.inits[at]], [unknown.get(at) or _Memory()]
            )
        self.block(loop.body, owned)
        # The other parameters may have been any of the values that were passed round.
        passed = [value for at in unknown for value in (loop.inits[at], loop.body.yields[at])]
        kept = [user for part in unknown.values() for user in part.users if user in self.kept]
        for part in self.memory_of(passed):
            part.users += kept
        for at, result in enumerate(loop.results):
            if at in owned:
                self.occupy(result, [_Memory()])
            else:
                own = [loop.inits[at], loop.body.yields[at]]
                relayed = set(unknown.values()).intersection(self.memory_of(own))
                self.merge(result, passed if relayed else own)


def _either(these: set[Var], needed: Callable[[Var], bool]) -> Callable[[Var], bool]:
    return lambda var: var in these or needed(var)


def _is_large(value: Operand) -> bool:
    kind = type_of(value)
    is_exact = kind.form is Form.ARRAY and kind.narrowest is None and not kind.unset
    return is_exact and kind.is_inexact and is_large(kind.dims)


def _copy_of(value: Var, copy: Var) -> Op:
    source = value.op
    if source and source.fn is support.spread and not isinstance(source.args[0], Var):
        if type_of(source.args[0]).dtype == value.type.dtype:
            return Op(np.full, source.args[::-1], {}, [copy], source.location)
    return Op(support.copied, (value,), {}, [copy], None)


def _overwritten(statements: list[Statement]) -> set[Var]:
    """The values whose memory an update wants, directly or after a merge."""
    saved = {var for op in analysis.pushes(statements).values() for var in variables(op.args)}
    sources: dict[Var, list[Var]] = {}
    for source, target in analysis.moves(statements):
        if target.type.is_mutable and not (target.op and target.op.fn is p.pop):
            sources.setdefault(target, []).extend(variables(source))
    targets = []
    for op in operations(statements):
        if op.fn in p.UPDATES:
            targets.append(op.subject)
        elif op.fn in p.AUGMENTED and type_of(op.args[0]).form is Form.ARRAY:
            # Adding in place is optional, and not worth a copy in every iteration.
            if not saved.intersection((op.subject, *op.results, *sources.get(op.subject, ()))):
                targets.append(op.subject)
    return analysis.reachable(sources, targets)
