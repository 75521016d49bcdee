"""Getting forward values to the backward pass: recomputed when that is free, and else saved."""

import operator
from collections import Counter, defaultdict

import numpy as np

from adcompiler import support
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import MEASURES, Builder
from adcompiler.ir.labels import title
from adcompiler.ir.nodes import (
    Block,
    Op,
    Operand,
    Statement,
    Var,
    blocks_of,
    clone_statement,
    copy_var,
    definitions,
    free_variables,
    operands_of,
    operations,
    reads,
    replaced,
    substitute,
    variables,
    walk,
)

_INDEX_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.neg)


def save(
    b: Builder,
    forward: list[Statement],
    backward: list[Statement],
    gradients: list[Operand],
    exposed: list[Var] | None,
) -> list[Operand]:
    """Add tapes to both lists, so that no backward block reads from the block that it mirrors."""
    saver = _Saver(b, forward, exposed)
    gradients = replaced(gradients, saver.measure_early(backward, gradients))
    for statement in backward:
        saver.visit(statement)
    needed = set(free_variables(backward, gradients))
    for var in (var for statement in forward for var in statement.results if var in needed):
        saver.name_variable(var)
    if exposed is not None:
        copies = {var: saver.detached(var) for var in free_variables(backward, gradients)}
        substitute(backward, copies)
        gradients = replaced(gradients, copies)
    for tape in saver.tapes if len(saver.tapes) > 1 else ():
        tape.name = tape.hint
    forward[:0] = [tape.op for tape in saver.tapes if tape.op]
    return list(gradients)


class _Saver:
    def __init__(self, b: Builder, forward: list[Statement], exposed: list[Var] | None) -> None:
        self.b, self.forward, self.shared = b, forward, exposed is not None
        self.tapes: list[Var] = []
        self.hints: Counter[str] = Counter()
        self.primal = {*definitions(forward), *(b.block.params if self.shared else ())}
        self.exposed = _sharing_memory(forward, exposed) if exposed else set()

    def after_definition(self, var: Var, op: Op) -> None:
        """Put a new operation into the forward pass, right after its operand is made."""
        statements = self.forward if var.block is self.b.block else var.block.statements
        at = next((at + 1 for at, s in enumerate(statements) if var in s.results), 0)
        statements.insert(at, op)
        op.results[0].block = var.block

    def measure_early(self, backward: list[Statement], gradients: Operand) -> dict[Var, Operand]:
        """Save the shape of an array, rather than the array for the sake of its shape."""
        measures = [op for op in operations(backward) if op.fn in MEASURES]
        uses: dict[Var, int] = defaultdict(int)
        for var in (*reads(backward), *variables(gradients)):
            uses[var] += 1
        for var in variables([op.args for op in measures]):
            uses[var] -= 1
        early = {op for op in measures if op.args[0] in self.primal and not uses[op.subject]}
        for statements in (backward, *(b.statements for s in walk(backward) for b in blocks_of(s))):
            statements[:] = [statement for statement in statements if statement not in early]
        firsts: dict[Operand, Var] = {}
        same: dict[Var, Operand] = {}
        for op in (op for op in measures if op in early):
            array, (result,) = op.subject, op.results
            same[result] = firsts.setdefault((op.fn, array), result)
            if same[result] is result:
                op.location = None
                result.hint = f"{title(array) or 'value'}_{op.fn.__name__}"
                self.after_definition(array, op)
        substitute(backward, same)
        return same

    def visit(self, statement: Statement) -> None:
        for block in blocks_of(statement):
            for inner in block.statements:
                self.visit(inner)
            if block.mirror:
                self.supply(block, block.mirror)
                block.mirror = None

    def supply(self, block: Block, mirror: Block) -> None:
        mapping = {
            old: new
            for old, new in block.known.items()
            if isinstance(old, Var) and isinstance(new, Var)
        }
        saved: list[Var] = []
        recomputed: list[Statement] = []

        def is_cheap(var: Var) -> bool:
            if var.block is not mirror or var in mapping:
                return True
            return self.costs_nothing(var) and all(map(is_cheap, reads([var.op] if var.op else [])))

        def provide(var: Var) -> None:
            if var.block is not mirror or var in mapping:
                return
            if var.op and is_cheap(var):
                for operand in variables(operands_of(var.op)):
                    provide(operand)
                recomputed.append(clone_statement(var.op, block, mapping))
            else:
                saved.append(var)
                copy_var(var, block, mapping)

        for var in free_variables(block.statements, block.yields):
            provide(var)
        substitute(block.statements, mapping)
        block.yields = replaced(block.yields, mapping)
        block.statements[:0] = recomputed
        if saved:
            order = {var: at for at, s in enumerate(mirror.statements) for var in s.results}
            saved.sort(key=lambda var: order.get(var, -1))
            for var in saved:
                self.name_variable(var)
                mapping[var].hint = var.hint
            self.tapes.append(tape := self.b.tape())
            tape.hint = f"saved_{title(saved[0])}"
            values = [self.detached(var) for var in saved]
            ends = (at + 1 for at, s in enumerate(mirror.statements) if {*s.results} & {*values})
            mirror.statements.insert(
                max(ends, default=0), Op(p.push, (tape, *values), {}, [], None)
            )
            pop = Op(p.pop, (tape,), {}, [mapping[var] for var in saved], None)
            block.statements.insert(0, pop)
            for result in pop.results:
                result.op = pop

    def name_variable(self, var: Var) -> None:
        """A saved value has the same name in both passes."""
        if not var.name:
            hint = var.hint or ("taken" if var.type.dtype == bool else "value")
            self.hints[hint] += 1
            var.hint = f"{hint}_{self.hints[hint]}" if self.hints[hint] > 1 else hint

    def costs_nothing(self, var: Var) -> bool:
        """Whether it is index arithmetic, or a look into an array that outlives the loops."""
        op = var.op
        if op is None or op.kwargs:
            return False
        if op.fn in (operator.getitem, np.transpose):
            source = op.args[0]
            lasts = isinstance(source, Var) and source.block.depth <= self.b.block.depth
            return lasts and not self.shared
        return op.fn in _INDEX_ARITHMETIC and var.type.is_int

    def detached(self, var: Var) -> Var:
        """The value, or a copy of it if someone could overwrite it before the backward pass."""
        if var not in self.exposed or not var.type.is_array:
            return var
        copy = Var(var.type, var.block)
        copy.hint = f"{title(var) or 'value'}_kept"
        copy.op = Op(support.copied, (var,), {}, [copy], None)
        self.after_definition(var, copy.op)
        return copy


def _sharing_memory(statements: list[Statement], values: list[Var]) -> set[Var]:
    def sources(op: Op) -> Operand:
        if op.fn in (p.make_list, p.append_item) or (op.results and op.results[0].type.item):
            return op.args
        return op.args[:1] if op.fn in p.UPDATES or op.fn in p.AUGMENTED else op.shares

    return analysis.reachable(analysis.overlaps(statements, sources), values)
