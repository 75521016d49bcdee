"""Loop variables that are only added to or filled in, so that their cotangents never change.

The backward loop need not carry those, and a constant one folds into the partials.
"""

import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Loop, Op, Operand, Var, operations, type_of, variables, walk
from adcompiler.ir.shapes import index_parts, is_basic
from adcompiler.ir.simplify import made_by

# For each, the positions of the operands that it passes on with a factor of one.
_ADDITIVE: dict[Any, tuple[list[int], ...]] = {
    **dict.fromkeys((operator.add, operator.iadd), ([0], [1])),
    **dict.fromkeys((operator.sub, operator.isub, p.add_item, p.set_item), ([0],)),
}


def steady_slots(loop: Loop, active: set[Var], fills: set[Op]) -> list[int]:
    """The positions of such variables.

    `fills` gains each write that only ever replaces a constant. Such a write may be undone as if it
    were an addition, since no one asks for the cotangent of what it replaced.
    """
    body = loop.body
    onward, sources = defaultdict(list), defaultdict(list)
    for source, target in analysis.moves(body.statements):
        sources[target].append(source)
    for source, target in analysis.flows(body.statements):
        if target in active:
            onward[source].append(target)
    taped = {var for op in analysis.pushes(body.statements).values() for var in variables(op.args)}

    def is_steady(at: int) -> bool:
        param = body.params[at]
        versions = analysis.reachable(onward, [param])

        def among(operands: Sequence[Operand]) -> list[int]:
            return [n for n, x in enumerate(operands) if isinstance(x, Var) and x in versions]

        def passes_on(var: Var) -> bool:
            if var.op:
                return among(var.op.args) in _ADDITIVE.get(var.op.fn, ())
            return len(among(sources[var])) == len(sources[var])

        if among(body.yields) != [at] or versions & taped or not all(map(passes_on, versions)):
            return False
        if not all(_alike(x, param) for x in (*versions, loop.inits[at], loop.results[at])):
            return False
        steps = [var.op for var in versions if var.op]
        if all(op.fn is not p.set_item or op in fills for op in steps):
            return True
        is_fresh = not active.intersection(variables(loop.inits[at]))
        if is_fresh and len(steps) == 1 and _never_repeats(steps[0], loop):
            fills.update(steps)
            return True
        return False

    return [at for at, param in enumerate(body.params) if param in active and is_steady(at)]


def _alike(value: Operand, param: Var) -> bool:
    """Whether a cotangent of the one is, as it stands, a cotangent of the other."""
    a, b = type_of(value), param.type
    if a.unset or b.unset or not (a.is_numeric and b.is_numeric):
        return False
    if a.is_scalar and b.is_scalar:
        return a.dtype == b.dtype or not isinstance(value, Var)
    return (a.form, a.dtype, a.dims, a.device) == (b.form, b.dtype, b.dims, b.device)


def _never_repeats(write: Op, outermost: Loop) -> bool:
    """Whether the index of a write tells apart all passes of all loops around it."""
    index = write.args[1]
    loops = (s for s in walk([outermost]) if isinstance(s, Loop))
    around = [loop for loop in loops if write in operations(loop.body.statements)]
    return is_basic(index) and all(
        any(_counts_up(part, loop) for part in index_parts(index)) for loop in around
    )


def _counts_up(part: Operand, loop: Loop) -> bool:
    """Whether it follows a loop's index and is never negative, which would wrap round."""
    if not loop.index:
        return False
    start, _, step = loop.bounds
    counter, offset = made_by(part, operator.add) or (part, 0)
    if difference := made_by(part, operator.sub):
        counter, offset = difference[0], type(difference[1]) is int and -difference[1]
    if type(start) is not int or type(step) is not int or type(offset) is not int:
        return False
    return counter is loop.index and step > 0 and start + offset >= 0
