"""Saving fewer arrays, where a kernel can redo their arithmetic faster than memory gives them back.

The values of a pass form a graph, from those that cannot be redone to those that the backward pass
reads. The cheapest set to save is a minimum cut of it.
"""

import math
import operator
from collections import defaultdict, deque
from typing import Any

import numpy as np

from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import size_of
from adcompiler.ir.nodes import (
    Block,
    Op,
    Operand,
    Var,
    clone_statement,
    copy_var,
    operands_of,
    operations,
    replaced,
    substitute,
    variables,
)
from adcompiler.ir.shapes import index_parts, is_basic

# Costs for each element, beside the cost of saving a byte.
_COSTS: dict[Any, float] = {
    **{
        getattr(operator, name): 1.5
        for name in ["add", "sub", "mul", "neg", "abs", "lt", "le", "gt", "ge", "eq", "ne"]
    },
    **dict.fromkeys((np.square, np.absolute, np.maximum, np.minimum, np.where, np.conjugate), 1.5),
    **dict.fromkeys((operator.truediv, np.sqrt), 4.5),
    **dict.fromkeys((np.transpose, np.flip, np.expand_dims, np.real, np.imag), 0.01),
}
USUAL_SIZE = 64  # which stands for one that varies
OVERHEAD = 64  # bytes that an array costs beyond its elements


def recompute_cheap_arrays(body: Block) -> None:
    pops: dict[Var, list[Op]] = defaultdict(list)
    for op in operations(body.statements):
        if op.fn is p.pop:
            pops[op.subject].append(op)
    for tape, push in analysis.pushes(body.statements).items():
        saved = push.args[1:]
        if len(pops[tape]) == 1 and all(isinstance(x, Var) for x in saved):
            _thin(push, pops[tape][0], list(variables(saved)), body)
    analysis.prune(body.statements, body.yields)


def _thin(push: Op, pop: Op, saved: list[Var], body: Block) -> None:
    chosen = _cheapest_cut(saved, body)
    if {*chosen} == {*saved}:
        return
    block, mapping = pop.results[0].block, dict[Var, Var]()
    known = list(zip(saved, pop.results, strict=True))
    push.args = push.subject, *chosen
    pop.results = [copy_var(var, block, mapping) for var in chosen]
    for result in pop.results:
        result.op = pop
    again = []

    def provide(var: Var) -> None:
        if var not in mapping and var.block is not body and var.op:
            for operand in variables(operands_of(var.op)):
                provide(operand)
            again.append(clone_statement(var.op, block, mapping))

    for var in saved:
        provide(var)
    renamed = {old: mapping.get(var, var) for var, old in known}
    at = block.statements.index(pop) + 1
    substitute(block.statements[at:], renamed)
    block.yields = replaced(block.yields, renamed)
    block.statements[at:at] = again


def _cost_to_redo(var: Var, body: Block) -> float:
    op = var.op
    if not (op and var.type.is_array and var.type.rank) or op.effect or op.packing:
        return math.inf
    if op.fn is operator.getitem and op.subject.type.is_array and is_basic(op.args[1]):
        # A small part of a large array must not come to stand for it, at whatever size.
        is_most = all(map(_takes_most, index_parts(op.args[1])))
        return 0.01 if is_most or op.subject.block is body else math.inf
    is_square = op.fn is operator.pow and type(op.args[1]) is int and op.args[1] == 2
    return _COSTS.get(operator.mul if is_square else op.fn, math.inf) * _size(var)


def _takes_most(part: Operand) -> bool:
    if not isinstance(part, slice):
        return part is None or part is Ellipsis
    start, stop = part.start or 0, -1 if part.stop is None else part.stop
    return part.step is None and type(start) is type(stop) is int and stop < 0 <= start


def _size(var: Var) -> int:
    return size_of(var.type.dims) or USUAL_SIZE


def _cheapest_cut(saved: list[Var], body: Block) -> list[Var]:
    """Each value is an edge, from the node at which it is made to that at which it is had."""
    room: dict[Any, dict[Any, float]] = defaultdict(lambda: defaultdict(float))
    values = [var for var in dict.fromkeys(saved) if var.block is not body]
    for var in values:
        room[var]["end"] = math.inf
    for var in values:  # which grows
        made, cost = (var, "made"), _cost_to_redo(var, body)
        room["start"][made] = cost
        room[made][var] = _size(var) * var.type.dtype.itemsize + OVERHEAD if var.type.rank else 8
        for operand in variables(operands_of(var.op)) if var.op and cost < math.inf else ():
            if operand.block is not body:
                values += [operand] if operand not in values else []
                room[operand][made] = math.inf
    while "end" in (before := _paths(room)):
        path = ["end"]
        while path[-1] != "start":
            path.append(before[path[-1]])
        flow = min(room[a][b] for b, a in zip(path, path[1:], strict=False))
        for b, a in zip(path, path[1:], strict=False):
            room[a][b] -= flow
            room[b][a] += flow
    return [var for var in values if (var, "made") in before and var not in before]


def _paths(room: dict[Any, dict[Any, float]]) -> dict[Any, Any]:
    """For each node that more can flow to, the one before it on a shortest way there."""
    before, pending = {"start": ""}, deque(["start"])
    while pending:
        for node, left in room[last := pending.popleft()].items():
            if left > 1e-9 and node not in before:
                before[node] = last
                pending.append(node)
    return before
