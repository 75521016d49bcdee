"""From the IR of a region to the functions that compute its derivatives."""

from dataclasses import dataclass

from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    Block,
    Function,
    Operand,
    Var,
    clone,
    free_variables,
    operations,
    replaced,
    substitute,
)
from adcompiler.transform.reverse import reverse


@dataclass
class Adjoint:
    """`forward` gives the outputs, then what `backward` takes after the seeds."""

    forward: Function
    backward: Function
    outputs: int

    def fused(self, with_outputs: bool = True) -> Function:
        """Both passes as one function of the seeds and the inputs. The gradients come last."""
        forward, backward = self.forward.body, self.backward.body
        seeds = backward.params[: len(backward.params) - len(forward.yields) + self.outputs]
        body = Block(params=seeds + forward.params)
        body.statements = forward.statements + backward.statements
        body.yields = [*forward.yields[: self.outputs * with_outputs], *backward.yields]
        body = clone(body, {})
        analysis.prune(body.statements, body.yields)
        return Function(self.backward.name, body)


def adjoint(
    name: str,
    body: Block,
    inputs: list[Var],
    seeds: list[tuple[Operand, Operand]],
    exposed: list[Var] | None = None,
) -> Adjoint:
    """Differentiate a block, which is used up. Seeds that are variables become parameters."""
    gradients, middle = reverse(Builder(body), 0, inputs, seeds, exposed)
    backward = Block(statements=body.statements[middle:], yields=gradients)
    given = [seed for _, seed in seeds if isinstance(seed, Var)]
    saved = [var for var in free_variables(backward.statements, gradients) if var not in given]
    order = {
        var: at
        for at, var in enumerate((*body.params, *(r for s in body.statements for r in s.results)))
    }
    saved.sort(key=order.__getitem__)
    backward.params = given + saved
    forward = Block(params=body.params, statements=body.statements[:middle])
    forward.yields = [*body.yields, *saved]
    return Adjoint(
        Function(f"{name}_forward", forward),
        Function(f"{name}_backward", backward),
        len(body.yields),
    )


def tidy(body: Block) -> None:
    """Remove dead code, and the operations that only gave a value a variable of its own."""
    renamed: dict[Var, Operand] = {}
    for op in operations(body.statements):
        if op.fn is p.same and isinstance(op.args[0], Var):
            renamed[op.results[0]] = replaced(op.args[0], renamed)
    substitute(body.statements, renamed)
    body.yields = replaced(body.yields, renamed)
    analysis.prune(body.statements, body.yields)
