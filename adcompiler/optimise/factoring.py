"""Scaling a sum of derivatives once, instead of each of its terms: `2 * a + 2 * b * c`."""

import operator
from collections import Counter

from adcompiler.ir.nodes import (
    Block,
    Op,
    Operand,
    Var,
    operations,
    reads,
    replaced,
    type_of,
    variables,
)
from adcompiler.ir.simplify import made_by

_SUMS = {
    **dict.fromkeys((operator.add, operator.iadd), operator.add),
    **dict.fromkeys((operator.sub, operator.isub), operator.sub),
}


def factor_constants(body: Block) -> None:
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    products = {op.args: op for op in operations(body.statements) if _factor(op)}
    for total in list(operations(body.statements)):
        if not (total.derived and total.fn in _SUMS):
            continue
        first, second = (_steps(term, total, uses) for term in total.args)
        if not (first and second):
            continue
        factor, other = _factor(first[-1]), _factor(second[-1])
        a, b = first[-1].args[1], second[-1].args[1]
        statements = total.results[0].block.statements
        if other != factor:
            # It is still a gain if what is left of the second product is computed anyway.
            rest = products.get((other / factor, b))
            if rest is first[-1] or rest not in statements[: statements.index(second[-1])]:
                continue
            b = rest.results[0]
            uses[b] += 1
        for (*_, user, scaling), unscaled in ((first, a), (second, b)):
            user.args = replaced(user.args, {scaling.results[0]: unscaled})
            statements.remove(scaling)
        fn = _SUMS[total.fn]
        if (negation := first[1]).fn is operator.neg:  # the sign goes with the factor
            statements.remove(negation)
            total.args, factor = (negation.args[0], total.args[1]), -factor
            fn = operator.sub if fn is operator.add else operator.add
        inner = Var(total.results[0].type, total.results[0].block)
        inner.op = Op(fn, total.args, {}, [inner], total.location, derived=True)
        statements.insert(statements.index(total), inner.op)
        total.fn, total.args = operator.mul, (factor, inner)


def _factor(op: Op) -> float:
    """The constant of `constant * array`, if it is too moderate to cause an underflow; else 0."""
    factor = op.args[0] if op.derived and op.fn is operator.mul else None
    if type(factor) is not int and type(factor) is not float:
        return 0
    kind = op.results[0].type
    fits = 1e-6 < abs(factor) < 1e6 and kind.is_array and type_of(op.args[1]) == kind
    return factor if fits else 0


def _steps(term: Operand, total: Op, uses: Counter[Var]) -> list[Op]:
    """From a sum down to the scaling that a term starts with, if nothing else needs any of them."""
    steps, result = [total], total.results[0]
    while isinstance(term, Var) and (
        args := made_by(term, operator.mul, operator.truediv, operator.neg)
    ):
        if uses[term] > 1 or term.block is not result.block or term.type != result.type:
            break
        if not (term.op and term.op.derived):
            break
        steps.append(term.op)
        if _factor(term.op):
            return steps
        term = args[0]
    return []
