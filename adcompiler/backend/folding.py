"""Choosing which values need no name, because they can be written inside their one use."""

from collections import Counter

from adcompiler.backend.buffers import Plan
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Block, Op, Operand, Var, blocks_of, operands_of, reads, variables

LARGEST = 8  # operations in one expression


def fold(body: Block, plan: Plan) -> dict[Var, Op]:
    """Take those operations out of their blocks, and give them by their results."""
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    folded: dict[Var, Op] = {}

    def visit(block: Block, is_body: bool = False) -> None:
        ready: dict[Var, tuple[int, bool]] = {}  # size, and whether a write could change it

        def absorb(operands: Operand) -> tuple[int, bool]:
            size, fragile = 1, False
            for var in variables(operands):
                fragile |= var.type.is_mutable
                if var in ready and var.op and size + ready[var][0] <= LARGEST:
                    folded[var] = var.op
                    size, fragile = size + ready[var][0], fragile or ready[var][1]
            return size, fragile

        for statement in block.statements:
            if isinstance(statement, Op) and statement.fn is p.push:
                continue
            writes = statement in plan.in_place
            # The target of a write needs a name.
            found = absorb(
                statement.args[1:]
                if writes and isinstance(statement, Op)
                else operands_of(statement)
            )
            for inner in blocks_of(statement):
                visit(inner)
            if writes or not isinstance(statement, Op):
                ready = {var: entry for var, entry in ready.items() if not entry[1]}
            elif _is_expression(statement) and uses[statement.results[0]] == 1:
                ready[statement.results[0]] = found
        for value in () if is_body else block.yields:
            absorb(value)
        block.statements = [
            s for s in block.statements if not (s.results and s.results[0] in folded)
        ]

    visit(body, is_body=True)
    return folded


def _is_expression(op: Op) -> bool:
    single = len(op.results) == 1 and not op.packing
    return single and not op.effect and op.fn is not p.pop and op.results[0].name is None
