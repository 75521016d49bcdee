"""Choosing which values need no name, because they can be written inside their one use."""

import operator
from collections import Counter

import numpy as np

from adcompiler.backend.buffers import Plan
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import (
    Block,
    If,
    Nest,
    Op,
    Var,
    blocks_of,
    operands_of,
    operations,
    reads,
    variables,
)
from adcompiler.ir.types import Form

LARGEST = 9  # operations in one expression


def fold(body: Block, plan: Plan, constant: set[Var]) -> dict[Var, Op]:
    """Take those operations out of their blocks, and give them by their results.

    `constant` holds the parameters that are never overwritten.
    """
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    # The shape of a parameter is as short to spell as a name for it would be.
    folded = {
        op.results[0]: op
        for op in operations(body.statements)
        if op.fn is np.shape and op.args[0] in constant and not op.results[0].name
    }
    for op in operations(body.statements):
        if op.fn is p.quotient:  # which spells its operands more than once
            uses.update(variables(op.args[1]))

    _unname_converted(body, uses)

    def visit(block: Block, is_body: bool = False) -> tuple[float, bool]:
        """Gives the size and the fragility of what the block yields."""
        ready: dict[Var, tuple[float, bool]] = {}  # size, and whether a write could change it

        def absorb(operands: Nest, size: float = 1) -> tuple[float, bool]:
            fragile = False
            for var in variables(operands):
                fragile |= var.type.is_mutable
                if var in ready and var.op and size + ready[var][0] <= LARGEST:
                    folded[var] = var.op
                    size, fragile = size + ready[var][0], fragile or ready[var][1]
            return size, fragile

        for at, statement in enumerate(block.statements):
            if isinstance(statement, Op) and statement.fn is p.push:
                continue
            writes = statement in plan.in_place
            # The target of a write needs a name.
            op = statement if isinstance(statement, Op) else None
            found = absorb(op.args[1:] if op and writes else operands_of(statement), _size(op))
            parts = [found, *(visit(inner) for inner in blocks_of(statement))]
            if isinstance(statement, If) and _is_choice(statement, uses):
                block.statements[at] = statement = _as_choice(statement)
                found = sum(size for size, _ in parts), any(fragile for _, fragile in parts)
            if writes or not isinstance(statement, Op):
                ready = {var: entry for var, entry in ready.items() if not entry[1]}
            elif _is_expression(statement) and (
                uses[statement.results[0]] == 1 or _is_unpacked(block, at, uses)
            ):
                ready[statement.results[0]] = found
        ends = [
            absorb(value, 0 if len(block.yields) == 1 else 1)
            for value in block.yields
            if not is_body
        ]
        block.statements = [
            s for s in block.statements if not (s.results and s.results[0] in folded)
        ]
        return ends[0] if ends else (0, False)

    visit(body, is_body=True)
    return folded


def _unname_converted(body: Block, uses: Counter[Var]) -> None:
    """`u = f(x).tolist()`, where the name would be assigned twice in a row."""
    for op in operations(body.statements):
        if not op.location and len(op.args) == len(op.results) == 1:
            for old in variables(op.args):
                if old.op and old.name and old.name == op.results[0].name and uses[old] == 1:
                    old.name, old.hint = None, old.name


def _is_choice(branch: If, uses: Counter[Var]) -> bool:
    """Whether it only picks a value for another expression, as `a and b` does."""
    if len(branch.results) != 1 or any(arm.statements for arm in branch.arms):
        return False
    return not branch.results[0].name and uses[branch.results[0]] == 1


def _as_choice(branch: If) -> Op:
    options = (arm.yields[0] for arm in branch.arms)
    op = Op(p.choice, (branch.test, *options), {}, branch.results, branch.location)
    branch.results[0].op = op
    return op


def _is_expression(op: Op) -> bool:
    single = len(op.results) == 1 and not op.packing
    return single and not op.effect and op.fn is not p.pop and op.results[0].name is None


def _size(op: Op | None) -> float:
    """An index adds little to the effort of reading an expression."""
    indexes = op and (op.fn is operator.getitem or any(var.type.is_int for var in op.results))
    return 0.25 if indexes else 1


def _is_unpacked(block: Block, at: int, uses: Counter[Var]) -> bool:
    """Whether this is a shape whose only uses come right after it, and take one length each."""
    shape = block.statements[at].results[0]
    users = block.statements[at + 1 : at + 1 + uses[shape]]
    taking = (isinstance(s, Op) and s.fn is operator.getitem and s.args[0] is shape for s in users)
    return shape.type.form is Form.SHAPE and len(users) == uses[shape] and all(taking)
