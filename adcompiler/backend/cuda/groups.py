"""Choosing which operations of a block share a kernel, and an order in which to run them.

Launches are what costs, so operations need not be neighbours. From the last to the first, each
joins a group of its shape, unless something outside the group would have to run in between.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import dataclass, field

from adcompiler.backend.cuda import elements, windows
from adcompiler.backend.cuda.sums import Sum, as_sum
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import is_large
from adcompiler.ir.nodes import Block, Op, Statement, Var, free_variables, type_of, variables
from adcompiler.ir.types import Dims

MOST_OPERATIONS = 200
MOST_ARRAYS = 32  # the parameters of a kernel have to fit in 4 KB
MOST_CANDIDATES = 64  # groups that are tried for an operation that none of them reads


@dataclass(eq=False)
class Group:
    """One statement that stays as it is, or those of one kernel."""

    statements: list[Statement]
    position: int
    dims: Dims | None = None  # of a kernel's loop
    sum: Sum | None = None  # what the last statement is, in a reduction
    outputs: list[Var] = field(default_factory=list)
    inputs: set[Var] = field(default_factory=set)
    followers: set[Group] = field(default_factory=set)  # which have to run after it
    later: int = 0  # the positions of those, and of theirs, as bits

    @property
    def bit(self) -> int:
        return 1 << self.position


def grouped(block: Block) -> list[Group]:
    return _in_order(_Grouper(block).groups)


class _Grouper:
    def __init__(self, block: Block) -> None:
        self.groups: list[Group] = []
        self.yielded = set(variables(block.yields))
        self.readers: dict[Var, list[Group]] = defaultdict(list)
        self.needs_whole: dict[Var, set[Group]] = defaultdict(set)  # readers of more than elements
        group_of: dict[Statement, Group] = {}
        successors = _successors(block.statements)
        for position, statement in reversed(list(enumerate(block.statements))):
            readers = [group for var in statement.results for group in self.readers[var]]
            followers = {*readers, *(group_of[other] for other in successors[statement])}
            group = group_of[statement] = self.place(statement, position, readers, followers)
            self.follow(group, followers - {group})
            reads = free_variables([statement])
            group.inputs = group.inputs - set(statement.results) | set(reads)
            for var in reads:
                self.readers[var].append(group)
            if group.dims is not None and isinstance(statement, Op):
                if statement.fn in windows.WRITES and type_of(value := statement.args[2]).rank:
                    self.needs_whole[next(variables(value))].add(group)

    def place(
        self, statement: Statement, position: int, readers: list[Group], followers: set[Group]
    ) -> Group:
        own = Group([statement], position, outputs=list(statement.results))
        if isinstance(op := statement, Op) and elements.gives_an_array(op):
            result, formula = op.results[0], elements.element(op, lambda x, dtype: "x")
            is_computed = formula or windows.is_window(op)
            is_read_once = len(set(readers)) == 1 and result not in self.yielded
            if is_read_once and (is_computed or elements.filling(op)):
                if self.can_absorb(readers[0], op, formula, followers):
                    readers[0].statements.insert(0, op)
                    return readers[0]
            if is_computed:
                own.dims = result.type.dims
                for group in (*readers, *self.groups[:-MOST_CANDIDATES:-1]):
                    if group.dims == own.dims and not group.sum and self.fits(group, op, followers):
                        group.statements.insert(0, op)
                        group.outputs.insert(0, result)
                        return group
            elif found := as_sum(op):
                own.dims, own.sum = found.factors[0].type.dims, found
        self.groups.append(own)
        return own

    def can_absorb(self, group: Group, op: Op, formula: str | None, followers: set[Group]) -> bool:
        """Whether its only reader can compute it in passing, so that it gets no memory."""
        kind = op.results[0].type
        if group.dims is None or not self.fits(group, op, followers):
            return False
        if formula:  # a smaller array is computed again for each element that it is stretched to
            return kind.dims == group.dims or not is_large(group.dims) or "(" not in formula
        # No operand has its shape, which only an elementwise kernel can be told.
        return kind.rank == 0 or (kind.dims == group.dims and not group.sum)

    def fits(self, group: Group, op: Op, followers: set[Group]) -> bool:
        arrays = sum(var.type.is_array for var in group.inputs) + len(group.outputs)
        if len(group.statements) >= MOST_OPERATIONS or arrays >= MOST_ARRAYS:
            return False
        if group in self.needs_whole[op.results[0]]:
            return False
        return not any(other.later & group.bit for other in followers)

    def follow(self, group: Group, followers: set[Group]) -> None:
        before = group.later
        group.followers |= followers
        for other in followers:
            group.later |= other.later | other.bit
        if group.later != before and len(group.statements) > 1:
            for other in self.groups:
                if other.later & group.bit:
                    other.later |= group.later


def _successors(statements: list[Statement]) -> dict[Statement, list[Statement]]:
    """What has to stay after each statement, though it reads none of its results."""
    found: dict[Statement, list[Statement]] = defaultdict(list)
    owners: dict[Var, list[Var]] = {}  # of the memory of views
    readers: dict[Var, list[Statement]] = defaultdict(list)
    last: Statement | None = None
    for statement in statements:
        op = statement if isinstance(statement, Op) else None
        if not op or op.effect or op.watched or op.fn in (p.push, p.pop):
            if last:
                found[last].append(statement)
            last = statement
        if op and op.fn in p.UPDATES:  # a later read would take a copy of the array
            for reader in readers.pop(op.subject, ()):
                found[reader].append(op)
        for var in free_variables([statement]):
            for owner in owners.get(var, [var]):
                readers[owner].append(statement)
        if op and op.shares and op.fn not in p.UPDATES:
            owners |= dict.fromkeys(op.results, [o for x in op.shares for o in owners.get(x, [x])])
    return found


def _in_order(groups: list[Group]) -> list[Group]:
    """As near to the order of the statements as can be."""
    waits = dict.fromkeys(groups, 0)
    for group in groups:
        for other in group.followers:
            waits[other] += 1
    ready = sorted((group.position, group) for group in groups if not waits[group])
    done = []
    while ready:
        done.append(group := heapq.heappop(ready)[1])
        for other in group.followers:
            waits[other] -= 1
            if not waits[other]:
                heapq.heappush(ready, (other.position, other))
    assert len(done) == len(groups)
    return done
