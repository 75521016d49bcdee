"""Putting the condition of a `while` loop back at its head.

The IR computes it once before the loop, and again at the end of each pass, as a flag. One test of
the loop's own variables can stand for both, if on the first pass it is the same computation.
"""

import contextlib
from dataclasses import dataclass

from adcompiler.backend.buffers import Plan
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
    definitions,
    key_of,
    map_leaves,
    reads,
    replaced,
    type_of,
    variables,
    walk,
)
from adcompiler.ir.simplify import is_constant_arithmetic

DEEPEST = 12  # operations in a chain


@dataclass
class Condition:
    """Where the test of a loop is to be found."""

    loop: Loop
    guarded: bool  # it is skipped after a `break`
    slots: list[int]  # the loop's variables that it may read

    def guard(self) -> If | None:
        flag, statements = self.loop.next_going, self.loop.body.statements
        for s in statements if self.guarded else ():
            if isinstance(s, If) and s.results == [flag] and s.arms[1].yields[0] is False:
                return None if s.arms[1].statements else s
        return None

    def code(self) -> tuple[list[Statement], Operand, dict[Var, int]] | None:
        """Its statements, its value, and the slots of what it reads; None if it cannot move."""
        body, guard = self.loop.body, self.guard()
        if self.guarded and not guard:
            return None
        statements = [s for s in body.statements if s is not guard]
        statements += guard.arms[0].statements if guard else []
        value = guard.arms[0].yields[0] if guard else self.loop.next_going
        given = {y: at for at in self.slots if isinstance(y := body.yields[at], Var)}
        code, wanted = analysis.needed_for(statements, value, given)
        rest = [s for s in statements if s not in code]
        used = {*reads(rest), *given, *variables(guard.test if guard else ())}
        if not all(map(_is_pure, walk(code))) or not used.isdisjoint(definitions(code)):
            return None
        if wanted.intersection(body.params) - set(given):
            return None
        return code, value, {var: at for var, at in given.items() if var in wanted}

    def holds_on_entry(self, makers: dict[Var, Statement]) -> bool:
        if not (found := self.code()):
            return False
        loop, (code, value, given) = self.loop, found
        if not all(_is_alike(var, loop.body.params[at]) for var, at in given.items()):
            return False
        self.slots = list(given.values())
        firsts = {var: loop.inits[at] for var, at in given.items()}
        leaves = {*variables(list(firsts.values())), *reads(code)}
        again = _formula(value, _makers(code), firsts)
        return key_of(again) == key_of(_formula(loop.first_going, makers, {x: x for x in leaves}))

    def detach(self, plan: Plan) -> tuple[list[Statement], Operand] | None:
        """The test on the loop's parameters. The flag is left to tell only of a `break`."""
        found, guard, body = self.code(), self.guard(), self.loop.body
        if not found or not plan.in_place.isdisjoint(walk(found[0])):
            return None
        code, value, given = found
        mapping = {var: body.params[at] for var, at in given.items()}
        head = [clone_statement(statement, body, mapping) for statement in code]
        for var in definitions(head):
            var.name = None
        slot = self.loop.going_slot
        self.loop.inits[slot], body.yields[slot] = True, guard.test if guard else True
        body.statements = [s for s in body.statements if s is not guard and s not in code]
        return head, replaced(value, mapping)


def find_conditions(body: Block) -> dict[Loop, Condition]:
    """This comes before the passes for speed, which may spell the two tests differently."""
    loops = [s for s in walk(body.statements) if isinstance(s, Loop) and not s.index]
    makers = _makers(body.statements) if loops else {}
    found = {}
    for loop in loops:
        slots = [at for at, param in enumerate(loop.body.params) if param is not loop.going]
        options = [Condition(loop, guarded, slots) for guarded in (True, False)]
        if (guard := options[0].guard()) and _is_in_header(guard.test, loop):
            options.reverse()  # it is the first half of an `and`
        if condition := next((c for c in options if c.holds_on_entry(makers)), None):
            found[loop] = condition
    return found


def _is_in_header(value: Operand, loop: Loop) -> bool:
    op = definition(value)
    if not (op and op.location and loop.location):
        return False
    return op.location.statement == loop.location.statement


def _is_pure(s: Statement) -> bool:
    if isinstance(s, Op):
        return not (s.effect or s.watched or s.packing or s.fn in p.BOOKKEEPING | p.UPDATES)
    return isinstance(s, If)


def _is_alike(value: Var, param: Var) -> bool:
    """Whether code that was chosen for the one suits the other."""
    a, b = value.type, param.type
    return b.is_scalar or (a.form, a.least_dtype, a.rank) == (b.form, b.least_dtype, b.rank)


def _makers(statements: list[Statement]) -> dict[Var, Statement]:
    return {result: s for s in walk(statements) if _is_pure(s) for result in s.results}


def _formula(
    value: Operand, makers: dict[Var, Statement], known: dict[Var, Operand], depth: int = DEEPEST
) -> Operand:
    """A value as a tree of operations, with constants folded as the builder does."""

    def inner(part: Operand) -> Operand:
        return map_leaves(lambda leaf: _formula(leaf, makers, known, depth - 1), part)

    if not isinstance(value, Var):
        return value
    if value in known or not depth:
        return known.get(value, value)
    maker = makers.get(value)
    if isinstance(maker, If):
        test, at = inner(maker.test), maker.results.index(value)
        then, orelse = (inner(arm.yields[at]) for arm in maker.arms)
        if isinstance(test, bool):
            return then if test else orelse
        return test if then is True and orelse is False else ("if", test, then, orelse)
    if not isinstance(maker, Op):
        return value
    args = [inner(arg) for arg in maker.args]
    if maker.fn is bool and type_of(maker.args[0]).dtype == bool:
        return args[0]
    if is_constant_arithmetic(maker.fn, args):
        with contextlib.suppress(ArithmeticError, TypeError, ValueError):
            folded: Operand = maker.fn(*args)
            return folded
    return maker.fn, args, [(name, inner(x)) for name, x in maker.kwargs.items()]
