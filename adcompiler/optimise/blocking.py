"""Elementwise arithmetic on huge arrays, a block of rows at a time, so that it stays in the cache.

Each element goes through the same operations as before, so no number changes. The loops write
their results as a side effect, which makes this the last pass.
"""

import operator
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import size_of
from adcompiler.ir.nodes import (
    Block,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    blocks_of,
    free_variables,
    reads,
    replaced,
    type_of,
    variables,
    walk,
)
from adcompiler.ir.types import INT, Form, Type

HUGE = 250_000  # elements, from which on a few arrays outgrow the cache
BLOCK = 16_000  # elements
SPARED = 2  # the fewest operations that are worth it, beyond two for each result that is stored
_UFUNCS: dict[Any, Any] = {
    operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply,
    operator.truediv: np.divide, operator.neg: np.negative,
}  # fmt: skip
_OTHERS = {
    np.where, abs, operator.pow, operator.and_, operator.or_, operator.invert, operator.lt,
    operator.le, operator.gt, operator.ge, operator.eq, operator.ne,
}  # fmt: skip


def work_in_blocks(body: Block) -> None:
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    for block in (body, *(inner for s in list(walk(body.statements)) for inner in blocks_of(s))):
        done: list[Statement] = []
        run: list[Op] = []
        made: set[Var] = set()
        for statement in block.statements:
            dims = _huge_dims(statement)
            if not (run and (dims == run[0].results[0].type.dims or _can_pass(statement, made))):
                done += _blocked(run, uses)
                run, made = [], set()
            joins = dims == run[0].results[0].type.dims if run else dims and _model(statement)
            if joins and isinstance(statement, Op):
                run.append(statement)
                made.update(statement.results)
            else:
                done.append(statement)
        block.statements = done + _blocked(run, uses)


def _huge_dims(op: Statement) -> Any:
    """The lengths of its result, if it is elementwise and they are worth dividing."""
    if not isinstance(op, Op) or op.kwargs or len(op.results) != 1 or op.on_device:
        return None
    kind, operands = op.results[0].type, [type_of(arg) for arg in op.args]
    if not (_ufunc_of(op) or op.fn in _OTHERS) or kind.form is not Form.ARRAY:
        return None
    if not isinstance(kind.dims, tuple) or (size_of(kind.dims) or 0) < HUGE or not kind.dims:
        return None
    # The result is allocated beforehand, so its dtype must be certain.
    either = any(t.form is Form.SCALAR for t in operands) and kind.dtype.char not in "dD?"
    if either or kind.narrowest or (size_of(kind.dims[1:]) or 0) > 4 * BLOCK:
        return None
    fits = all(
        t.is_numeric and not t.unset and (_is_divided(t, kind) or _is_shared(t, kind))
        for t in operands
    )
    return kind.dims if fits else None


def _ufunc_of(op: Op) -> Any:
    if isinstance(op.fn, np.ufunc):
        return None if op.fn.signature else op.fn
    return _UFUNCS.get(p.AUGMENTED.get(op.fn, op.fn))


def _is_divided(operand: Type, result: Type) -> bool:
    return operand.rank == result.rank and [*operand.dims][0] == [*result.dims][0]


def _is_shared(operand: Type, result: Type) -> bool:
    """Whether all of it goes with each row of the result."""
    dims = operand.dims
    return isinstance(dims, tuple) and (len(dims) < len(result.dims) or dims[0] == 1)


def _model(op: Statement) -> Var | None:
    """An operand with the shape of the result."""
    return next((x for x in reads([op]) if x.type.dims == op.results[0].type.dims), None)


def _can_pass(statement: Statement, made: set[Var]) -> bool:
    """Whether it can go ahead of the operations that make these values."""
    return (
        isinstance(statement, Op)
        and not statement.effect
        and statement.fn is not p.throw
        and statement.fn not in p.UPDATES  # which would then have to copy what the run reads
        and not _huge_dims(statement)
        and made.isdisjoint(reads([statement]))
    )


def _blocked(run: list[Op], uses: Counter[Var]) -> list[Statement]:
    inside = Counter(reads(run))
    wanted = [result for op in run for result in op.results if uses[result] > inside[result]]
    if not run or len(run) - 2 * len(wanted) < SPARED or not (model := _model(run[0])):
        return [*run]
    outer, whole = run[0].results[0].block, model.type
    before: list[Statement] = []
    body = Block(outer.depth + 1, repeats=True)

    def define(result: Var, fn: Any, *args: Operand) -> Var:
        result.op = Op(fn, args, {}, [result], None)
        (body.statements if result.block is body else before).append(result.op)
        return result

    def part_of(var: Var) -> Var:
        part = Var(replace(var.type, dims=(body, *[*var.type.dims][1:])), body)
        part.hint = _title(var)
        return part

    def view_of(var: Var) -> Var:
        view = part_of(var)
        view.op = Op(operator.getitem, (var, span), {}, [view], None, shares=(var,))
        body.statements.append(view.op)
        return view

    rows = define(Var(INT, outer, "rows"), support.block_length, model, BLOCK)
    start = Var(INT, body, "start")
    span = slice(start, define(Var(INT, body, "stop"), operator.add, start, rows))
    parts = {var: view_of(var) for var in free_variables([*run]) if _is_divided(var.type, whole)}
    for op in run:
        result = op.results[0]
        op.args, op.shares = replaced(op.args, parts), ()
        parts[result] = part = part_of(result)
        part.op, part.name, op.results = op, result.name and part.hint, [part]
        if result not in wanted:
            body.statements.append(op)
            continue
        dtype = () if result.type.dtype == whole.dtype else (result.type.dtype,)
        out = view_of(define(result, np.empty_like, model, *dtype))
        if ufunc := _ufunc_of(op):
            op.fn, op.kwargs, op.effect, op.shares = ufunc, {"out": out}, True, (out,)
            op.results = [part] if inside[result] else []
            body.statements.append(op)
        else:
            body.statements += [op, Op(np.copyto, (out, part), {}, [], op.location, effect=True)]
    bounds = (0, define(Var(INT, outer), len, model), rows)
    return [*before, Loop(start, bounds, [], body, [], None)]


def _title(var: Var) -> str | None:
    name = var.name or var.hint
    return name and f"{name}_block"
