"""Turning the flags that steer the IR back into `break`, `continue` and `return`.

Where the outcome of a test settles all that is left of a pass, or of the function, that side
becomes a jump, and the other side goes on in line. The flags are then constant, and fall away.
The result is no longer pure, so this comes after the buffers are planned.
"""

import operator
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from adcompiler.backend.buffers import Plan
from adcompiler.backend.conditions import Condition
from adcompiler.backend.liveness import jumps_away
from adcompiler.errors import Location
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import (
    Block,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    clone_statement,
    definition,
    key_of,
    operands_of,
    operations,
    replaced,
    substitute,
    type_of,
    variables,
)
from adcompiler.ir.types import Form

MOST_CHORES = 3  # statements of bookkeeping that may be repeated before a jump
Facts = dict[Var, bool]  # the truth of values, on the path to some point
_ASK_TRUTH = (operator.not_, bool)


def restore_exits(body: Block, plan: Plan, conditions: dict[Loop, Condition]) -> None:
    if all(isinstance(statement, Op) for statement in body.statements):
        return
    _Restorer(body, plan, conditions).block(_Place(body, None), {})
    # One end of a tape may lie in another function.
    taping = [op for op in operations(body.statements) if op.fn in (p.push, p.pop)]
    for op in taping:
        op.effect = True
    analysis.prune(body.statements, (body.yields, [(op.args, op.results) for op in taping]))


class _Place:
    """An open block, with the statements that are still to come in it."""

    def __init__(self, block: Block, owner: If | Loop | None, at_end: bool = False) -> None:
        self.block, self.owner = block, owner
        self.rest = deque(() if at_end else block.statements)


class _Restorer:
    def __init__(self, body: Block, plan: Plan, conditions: dict[Loop, Condition]) -> None:
        self.plan, self.conditions = plan, conditions
        self.places: list[_Place] = []
        self.values: dict[Var, Operand] = {}  # of the variables that are gone
        self.computed_with = _computed_with(body)

    def block(self, place: _Place, facts: Facts, splits: bool = True) -> None:
        block, owner = place.block, place.owner
        block.statements = []
        self.places.append(place)
        while place.rest:
            statement = place.rest.popleft()
            if self.values:
                substitute([statement], self.values)
            if isinstance(statement, If):
                self.branch(statement, facts)
            elif isinstance(statement, Loop):
                self.loop(statement, facts)
            elif statement.fn is not p.same or not self.rename(statement):
                block.statements.append(statement)
            if isinstance(owner, If) and jumps_away(block):
                place.rest.clear()
                block.yields = [None] * len(block.yields)
        block.yields = replaced(block.yields, self.values)
        if owner and splits and not jumps_away(block):
            going = owner.next_going if isinstance(owner, Loop) else True
            for flag in (*variables(going), *filter(_is_flag, variables(block.yields))):
                self.split_on(flag, facts)
            if _truth(going, facts) is False:
                block.statements += self.way_out(self.places, facts)
        self.places.pop()
        block.yields = self.settled(block.yields, owner.results if owner else [], facts)

    def rename(self, op: Op) -> bool:
        """Let a value stand for the variable that merely held it."""
        (value,), (result,) = op.args, op.results
        if isinstance(value, Var) and value.op and not _is_flag(value):
            value.name = value.name or result.name
        if isinstance(value, Var | bool):
            self.values[result] = value
        return result in self.values

    def go_on_with(self, statement: If, arm: Block) -> None:
        rest = [*arm.statements, *map(_holding, statement.results, arm.yields)]
        self.places[-1].rest.extendleft(reversed(rest))

    def branch(self, statement: If, facts: Facts) -> None:
        test, arms, block = statement.test, statement.arms, self.places[-1].block
        if (truth := _truth(test, facts)) is not None:
            self.go_on_with(statement, arms[not truth])
            return
        block.statements.append(statement)
        # Such a branch is an `and` or an `or`, which is best left in one piece.
        splits = [bool(x.name) or not _is_flag(x) for x in statement.results] != [False]
        for taken, arm in zip((True, False), arms, strict=True) if splits else ():
            known = facts | _given(test, taken)
            if jump := self.way_out([*self.places, _Place(arm, statement, at_end=True)], known):
                self.go_on_with(statement, arms[taken])
                arm.statements, arm.yields, statement.results = [*arm.statements, *jump], [], []
                statement.arms = (arm, Block()) if taken else (Block(), arm)
                self.block(_Place(arm, statement), known)
                facts |= _given(test, not taken)
                return
        for taken, arm in zip((True, False), arms, strict=True):
            self.block(_Place(arm, statement), facts | _given(test, taken), splits)
        for result, a, b in zip(statement.results, arms[0].yields, arms[1].yields, strict=True):
            if isinstance(a, bool) and a is b:
                self.values[result] = a

    def split_on(self, flag: Var, facts: Facts) -> None:
        """An exit that has no statements of its own is only a flag at the end of a block."""
        (test,) = _given(flag, True)
        for taken in (True, False) if _truth(flag, facts) is None else ():
            if jump := self.way_out(self.places, facts | {test: taken}):
                location = test.op.location if test.op else None
                self.places[-1].block.statements.append(_exit(test, taken, jump, location))
                facts[test] = not taken
                return

    def loop(self, loop: Loop, facts: Facts) -> None:
        body, place = loop.body, self.places[-1]
        head = self.conditions[loop].detach(self.plan) if loop in self.conditions else None
        tests_flag = not head and not loop.index and loop.first_going is not True
        if tests_flag:
            head = [], loop.going
        self.block(_Place(body, loop), dict(facts), splits=not tests_flag)
        if head:
            ends: list[Operand] = [False if x is loop.going else x for x in body.params]
            leave = _exit(head[1], False, [_jump(p.leave_loop, ends, loop)], loop.location)
            body.statements[:0] = [*head[0], leave]
        elif loop.going:
            loop.going.name = "completed"  # which matters only to code after the loop
        loop.going = None
        place.block.statements.append(loop)
        jumps = [op for op in operations(body.statements) if op.targets is body.params]
        for at, (param, first) in enumerate(zip(body.params, loop.inits, strict=True)):
            same = [param, *([] if isinstance(first, Var) else [key_of(first)])]
            changing = {op.fn for op in jumps if key_of(op.args[at]) not in same}
            if key_of(body.yields[at]) in same and p.next_pass not in changing:
                body.yields[at] = param
                for op in jumps:
                    if key_of(op.args[at]) in same:
                        op.args = (*op.args[:at], param, *op.args[at + 1 :])
                if not changing and not isinstance(first, Var):
                    place.rest.appendleft(_holding(loop.results[at], first))
                    loop.results[at] = Var(param.type, place.block)

    def settled(self, values: list[Operand], targets: list[Var], facts: Facts) -> list[Operand]:
        """With constants for known flags, unless NumPy's kind of bool could be told from them."""
        settled = list(values)
        for at, value in enumerate(values):
            if _is_flag(value) and (truth := _truth(value, facts)) is not None:
                only_steers = bool(targets) and targets[at] not in self.computed_with
                if only_steers or type_of(value).form is Form.PYTHON:
                    settled[at] = truth
        return settled

    def way_out(self, places: list[_Place], facts: Facts) -> list[Statement]:
        """A jump that does all that would follow from here, if there is one and it is any use."""
        ahead = _LookAhead(self.plan, self.values, {}, facts, [])
        found: list[Statement] = []
        for place in reversed(places):
            if not ahead.passes(place.rest):
                break
            owner, ends = place.owner, ahead.value(place.block.yields)
            ends = self.settled(ends, owner.results if owner else [], facts)
            if owner is None:
                return [*ahead.chores, _jump(p.give_back, ends)] if ahead.skips else found
            if isinstance(owner, Loop):
                going = _truth(ends[owner.going_slot], facts) if owner.going else True
                if going and ahead.skips and not found:
                    return [*ahead.chores, _jump(p.next_pass, ends, owner)]
                if going is not False:
                    break
                ahead.skips = bool(found)
                found = found or [*ahead.chores, _jump(p.leave_loop, ends, owner)]
            ahead.values.update(zip(owner.results, ends, strict=True))
        return found


@dataclass
class _LookAhead:
    """Follows one path for as long as it holds only flags and a little bookkeeping."""

    plan: Plan
    gone: dict[Var, Operand]
    values: dict[Var, Operand]
    facts: Facts
    chores: list[Statement]
    skips: bool = False  # a flag has kept it out of some code

    def value(self, operands: Iterable[Operand]) -> list[Operand]:
        return replaced(replaced([*operands], self.gone), self.values)

    def passes(self, statements: Iterable[Statement]) -> bool:
        return all(
            self.branch(s) if isinstance(s, If) else isinstance(s, Op) and self.operation(s)
            for s in statements
        )

    def branch(self, statement: If) -> bool:
        truth = _truth(self.value([statement.test])[0], self.facts)
        if truth is None or not self.passes(statement.arms[not truth].statements):
            return False
        self.skips |= any(test.op is None for test in _given(statement.test, True))
        ends = self.value(statement.arms[not truth].yields)
        self.values.update(zip(statement.results, ends, strict=True))
        return True

    def operation(self, op: Op) -> bool:
        args = self.value(op.args)
        if op.fn is p.same:
            self.values[op.results[0]] = args[0]
            return True
        if op.fn in _ASK_TRUTH and (truth := _truth(args[0], self.facts)) is not None:
            self.values[op.results[0]] = truth == (op.fn is bool)
            return True
        is_planned = op in self.plan.in_place or self.plan.copied_views.intersection(op.results)
        if op.location or op.effect or is_planned or len(self.chores) == MOST_CHORES:
            return False
        if op.fn is not p.push and len([*variables(args)]) < len([*variables(op.args)]):
            return False
        copies: dict[Var, Var] = {}
        self.chores.append(chore := clone_statement(op, Block(), copies))
        substitute([chore], self.gone)
        substitute([chore], self.values)
        self.values.update(copies)
        return True


def _is_flag(value: Operand) -> bool:
    kind = type_of(value)
    return isinstance(value, Var) and kind.is_scalar and kind.dtype == bool and not kind.unset


def _given(test: Operand, truth: bool) -> Facts:
    """What the outcome of a test says of the value that it comes from."""
    op = definition(test)
    if op and op.fn in _ASK_TRUTH and isinstance(op.args[0], Var) and op.subject.type.is_scalar:
        return _given(op.subject, truth == (op.fn is bool))
    return {test: truth} if isinstance(test, Var) else {}


def _truth(value: Operand, facts: Facts) -> bool | None:
    op = definition(value)
    if op and op.fn in _ASK_TRUTH and isinstance(op.args[0], bool):
        return op.args[0] == (op.fn is bool)
    if not isinstance(value, Var):
        return bool(value)
    ((source, truth),) = _given(value, True).items()
    return facts[source] == truth if source in facts else None


def _computed_with(body: Block) -> set[Var]:
    """The values of which more is asked than their truth."""
    sources: dict[Var, list[Var]] = defaultdict(list)
    for source, target in analysis.moves(body.statements):
        sources[target] += variables(source)
    used = [operands_of(op) for op in operations(body.statements) if op.fn not in _ASK_TRUTH]
    return analysis.reachable(sources, variables((used, body.yields)))


def _holding(var: Var, value: Operand) -> Op:
    return Op(p.same, (value,), {}, [var], None)


def _jump(kind: Callable[..., None], values: list[Operand], loop: Loop | None = None) -> Op:
    targets = loop.body.params if loop else None
    return Op(kind, tuple(values), {}, [], None, effect=True, targets=targets)


def _exit(test: Operand, taken: bool, jump: list[Statement], location: Location | None) -> If:
    arm = Block(statements=jump)
    return If(test, (arm, Block()) if taken else (Block(), arm), [], location)
