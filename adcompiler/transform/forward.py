"""Forward mode: beside each of some statements, add the one that carries its tangents."""

from adcompiler.devices.transfers import to_device
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.labels import label
from adcompiler.ir.nodes import Block, If, Loop, Op, Operand, Statement, Var, type_of, variables
from adcompiler.ir.simplify import made_by
from adcompiler.transform.partials import derivative_type, name_after, push_forward


def forward(
    b: Builder, start: int, tangents: dict[Var, Operand], outputs: list[Operand]
) -> list[Operand]:
    """Differentiate the open block's statements from `start` on. Gives the outputs' tangents."""
    statements = b.block.statements[start:]
    for output in variables(outputs) if len(outputs) == 1 else ():
        output.hint = output.hint or "result"
    label(statements)
    sweep = ForwardSweep(b, analysis.active(statements, tangents, outputs), dict(tangents))
    del b.block.statements[start:]
    b.reindex(b.block)
    with b.deriving():
        sweep.statements(statements)
        return [sweep.tangent(output) for output in outputs]


class ForwardSweep:
    def __init__(self, b: Builder, active: set[Var], tangents: dict[Var, Operand]) -> None:
        self.b, self.active, self.tangents = b, active, tangents
        self.pushes: dict[Var, list[int]] = {}  # the fields of each tape that have tangents

    def tangent(self, value: Operand) -> Operand:
        if isinstance(value, Var) and value in self.tangents:
            return self.tangents[value]
        return None if value is None else self.b.zeros(value)

    def tangent_for(self, target: Var, value: Operand) -> Operand:
        """The tangent of a value that a branch or a loop hands on to a variable."""
        if made_by(value, p.make_list) == ([],) and value not in self.tangents:
            return self.b.typed(p.make_list, derivative_type(type_of(value)), [])
        tangent = self.tangent(value)
        if tangent is None or not target.type.device:
            return tangent
        return self.b.apply(to_device, tangent)

    def statements(self, statements: list[Statement]) -> None:
        for statement in statements:
            self.b.location = statement.location or self.b.location
            if isinstance(statement, If):
                self.branch(statement)
            elif isinstance(statement, Loop):
                self.loop(statement)
            else:
                self.operation(statement)

    def operation(self, op: Op) -> None:
        if op.fn is p.push:
            fields = [
                at for at, x in enumerate(op.args[1:]) if isinstance(x, Var) and x in self.active
            ]
            self.pushes[op.subject] = fields
            op.args += tuple(self.tangent(op.args[1 + at]) for at in fields)
        self.b.keep(op)
        if op.fn is p.pop:
            op.results += self.variables([op.results[at] for at in self.pushes[op.subject]])
        elif any(result in self.active for result in op.results):
            with self.b.placing(op.on_device):
                tangents = push_forward(self.b, op, self.tangent, self.active)
            for result, tangent in zip(op.results, tangents, strict=True):
                if tangent is not None:
                    name_after(tangent, result)
                    self.tangents[result] = tangent

    def variables(self, primals: list[Var]) -> list[Var]:
        made = [Var(derivative_type(primal.type), primal.block) for primal in primals]
        for primal, tangent in zip(primals, made, strict=True):
            self.tangents[primal] = tangent
            name_after(tangent, primal)
        return made

    def block(self, block: Block, slots: list[int], targets: list[Var]) -> None:
        statements, block.statements = block.statements, []
        self.b.reindex(block)
        with self.b.inside(block):
            self.statements(statements)
            block.yields += [self.tangent_for(targets[at], block.yields[at]) for at in slots]

    def branch(self, statement: If) -> None:
        slots = [at for at, result in enumerate(statement.results) if result in self.active]
        for arm in statement.arms:
            self.block(arm, slots, statement.results)
        self.b.keep(statement)
        statement.results += self.variables([statement.results[at] for at in slots])

    def loop(self, loop: Loop) -> None:
        slots = [at for at, param in enumerate(loop.body.params) if param in self.active]
        self.b.location = None  # for what only sets the loop up
        loop.inits += [self.tangent_for(loop.results[at], loop.inits[at]) for at in slots]
        params = self.variables([loop.body.params[at] for at in slots])
        self.b.location = loop.location
        self.block(loop.body, slots, loop.body.params)
        loop.body.params += params
        self.b.keep(loop)
        loop.results += self.variables([loop.results[at] for at in slots])
