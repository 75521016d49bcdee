"""Adding a cotangent inside the arm that makes it, where the other arm would only add zero."""

import operator
from collections import Counter

from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import (
    Block,
    If,
    Op,
    Statement,
    Var,
    blocks_of,
    definition,
    reads,
    type_of,
    variables,
)


def add_in_arms(body: Block) -> None:
    uses = Counter([*reads(body.statements), *variables(body.yields)])

    def visit(block: Block) -> None:
        statements: list[Statement] = []
        for statement in block.statements:
            last = statements[-1] if statements else None
            if not (
                isinstance(last, If) and isinstance(statement, Op) and _sink(statement, last, uses)
            ):
                statements.append(statement)
        block.statements = statements
        for statement in statements:
            for inner in blocks_of(statement):
                visit(inner)

    visit(body)


def _sink(op: Op, branch: If, uses: Counter[Var]) -> bool:
    """Move an addition that follows a branch into it, if that is where its term comes from."""
    if op.fn not in (p.add_item, operator.iadd, operator.add) or not op.derived or op.on_device:
        return False
    total, term, result = op.args[0], op.args[-1], op.results[0]
    if not isinstance(term, Var) or term not in branch.results or uses[term] > 1:
        return False
    at = branch.results.index(term)
    waits = any(
        x in branch.results and (x is not total or uses[x] > 1) for x in variables(op.args[:-1])
    )
    zeros = [type(y := arm.yields[at]) is float and y == 0 for arm in branch.arms]
    if waits or not any(zeros) or type_of(total) != result.type:
        return False
    adding, other = branch.arms[::-1] if zeros[0] else branch.arms
    totals = [total, total]
    if isinstance(total, Var) and total in branch.results:
        slot = branch.results.index(total)
        totals = [adding.yields[slot], other.yields[slot]]
        if type_of(totals[0]) != result.type:
            return False
        del branch.results[slot], adding.yields[slot], other.yields[slot]
        at = branch.results.index(term)
    if source := definition(adding.yields[at]):
        op.location = source.location or op.location
    inner = Var(result.type, adding, result.name)
    inner.hint, inner.op = result.hint, op
    op.args, op.results = (totals[0], *op.args[1:-1], adding.yields[at]), [inner]
    adding.statements.append(op)
    adding.yields[at], other.yields[at], branch.results[at], result.op = (
        inner,
        totals[1],
        result,
        None,
    )
    uses.update(variables(total))
    return True
