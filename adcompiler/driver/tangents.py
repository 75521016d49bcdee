"""The tangent function of a whole call, and both passes of its pullback."""

from adcompiler import support
from adcompiler.driver.whole import Program, Whole
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Function, Operand, Var, clone, type_of, variables
from adcompiler.transform.adjoint import adjoint, tidy
from adcompiler.transform.batching.jacobians import seed_for
from adcompiler.transform.forward import forward


def floats_in(values: list[Operand]) -> list[Operand]:
    return [value for value in values if type_of(value).is_inexact]


def tangent_program(whole: Whole, seeds: dict[Var, Var], count: int, jit: bool) -> Program:
    """It gives the outputs, then the tangents of the floats among the first `count` of them."""
    body = whole.body
    body.yields += forward(Builder(body), 0, {**seeds}, floats_in(body.yields[:count]))
    body.params += [seed for seed in seeds.values() if seed not in body.params]
    tidy(body)
    return Program(Function(f"{whole.name}_tangent", body), jit)


def pullback_programs(whole: Whole, count: int, jit: bool) -> tuple[Program, Program]:
    """The first gives the outputs and what was saved. The second takes the seeds and that."""
    mapping: dict[Var, Var] = {}
    body, shown = clone(whole.body, mapping), len(whole.body.yields)
    seeds: list[tuple[Operand, Operand]] = [
        (y, seed_for(y, body)) for y in floats_in(body.yields[:count])
    ]
    exposed = None if jit else list(variables([*body.params, *body.yields]))
    passes = adjoint(whole.name, body, [mapping[x] for x in whole.call.leaves], seeds, exposed)
    if not jit:
        return Program(passes.forward, shown=shown), Program(passes.backward)
    # A tape cannot leave a kernel, so the pullback starts again from copies of the inputs.
    b = Builder(body := clone(whole.body, {}))
    body.yields += [b.apply(support.copied, x) if x.type.is_mutable else x for x in body.params]
    return Program(Function(whole.name, body), jit, shown), Program(passes.fused(False), jit)
