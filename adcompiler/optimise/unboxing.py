"""Nested lists in place of arrays, in loops that only ever touch single elements.

A Python float from a list is several times cheaper to fetch and to compute with than a NumPy
scalar from an array.
"""

import operator
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.ir import analysis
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
    definitions,
    free_variables,
    operands_of,
    operations,
    reads,
    substitute,
    type_of,
    variables,
)
from adcompiler.ir.shapes import index_parts
from adcompiler.ir.simplify import made_by
from adcompiler.ir.types import FLOAT, Form, Type

_ELEMENT_ACCESS = (operator.getitem, p.set_item, p.add_item)
# Where NumPy gives an infinity or a NaN, these would raise on Python floats, or go complex.
_MAY_RAISE = (operator.truediv, operator.pow, operator.floordiv, operator.mod)
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.neg, abs)


def has_only_doubles(statements: list[Statement]) -> bool:
    """Whether a Python float promotes and compares just as a NumPy one would, everywhere."""
    types = [
        var.type.item or var.type for var in (*definitions(statements), *free_variables(statements))
    ]
    counts_bools = any(
        type_of(arg).is_scalar and type_of(arg).dtype == bool
        for op in operations(statements)
        if op.fn in (operator.invert, *_ARITHMETIC)
        and not any(r.type.is_inexact for r in op.results)
        for arg in op.args
    )
    indexes_scalars = any(
        op.fn is operator.getitem
        and type_of(op.args[0]).is_numeric
        and not type_of(op.args[0]).dims
        for op in operations(statements)
    )
    doubles = all(t.dtype == FLOAT.dtype for t in types if t.is_inexact)
    return doubles and not any(t.device for t in types) and not counts_bools and not indexes_scalars


def unbox(body: Block) -> set[Var]:
    """Rewrite each outermost loop, in place. Gives the values that may now be Python's numbers."""
    statements: list[Statement] = []
    used = {*reads(body.statements), *variables(body.yields)}
    for statement in body.statements:
        before: list[Op] = []
        after: list[Op] = []
        if isinstance(statement, Loop):
            before, after = _unbox_loop(statement, body, used)
        statements += [*before, statement, *after]
    body.statements = statements
    return _keep_numpy_semantics(body)


def _unbox_loop(loop: Loop, body: Block, used: set[Var]) -> tuple[list[Op], list[Op]]:
    arrays = _only_indexed(loop)
    indexing = sum(op.fn in _ELEMENT_ACCESS and op.args[0] in arrays for op in operations([loop]))
    others = sum(
        r.type.is_array and r not in arrays for op in operations([loop]) for r in op.results
    )
    if others > indexing:  # the time goes into whole-array operations
        return [], []
    before, lists = [], {}
    for var in free_variables([loop]):
        if var in arrays:
            before.append(_new(np.ndarray.tolist, (var,), _nested(var.type), body, var))
            lists[var] = before[-1].results[0]
    substitute([loop], lists)
    after = []
    for at, result in enumerate(loop.results):
        if result in arrays and result in used:
            loop.results[at] = inner = Var(_nested(result.type), body, result.name)
            inner.hint = result.hint
            result.op = Op(np.array, (inner, float), {}, [result], None)
            if result.type.rank != 1:  # an empty list does not tell how long its rows are
                before.insert(0, _new(np.shape, (_source(loop.inits[at]),), Type(Form.SHAPE), body))
                result.op.fn, result.op.args = support.from_lists, (inner, *before[0].results)
            after.append(result.op)
    for var in arrays.intersection(definitions([loop])):
        var.type = _nested(var.type)
    return before, after


def _source(lists: Operand) -> Operand:
    return made_by(lists, np.ndarray.tolist)[0]


def _nested(kind: Type) -> Type:
    return replace(kind, as_lists=True)


def _new(
    fn: Any, args: tuple[Operand, ...], kind: Type, block: Block, like: Var | None = None
) -> Op:
    result = Var(kind, block, like.name if like else None)
    result.hint = like.hint if like else None
    result.op = Op(fn, args, {}, [result], None)
    return result.op


def _only_indexed(loop: Loop) -> set[Var]:
    """The arrays, with all their versions, that the loop uses only element by element."""
    related: dict[Var, list[Var]] = defaultdict(list)
    spoilt: set[Var] = set()
    depth: dict[Var, int] = defaultdict(int)
    pairs = [(source, target) for source, target in analysis.moves([loop]) if target.type.is_array]
    for op, level in _with_depth([loop], 0):
        used = set(variables(operands_of(op)))
        if op.fn in _ELEMENT_ACCESS and _takes_an_element(op):
            depth[op.subject] = max(depth[op.subject], level)
            used = set(variables(op.args[1:]))
            pairs += [(op.args[0], result) for result in op.results if result.type.is_array]
        else:
            spoilt.update(op.results)
        spoilt |= used
    for source, target in pairs:
        if not isinstance(source, Var) or source.type.dims != target.type.dims or target.type.unset:
            spoilt.add(target)
        for var in variables(source):
            related[var].append(target)
            related[target].append(var)
    # Converting costs as much as touching every element, so the loops must be likely to.
    worthwhile = [
        var for var, level in depth.items() if level >= (var.type.rank or 0) and _is_busy(loop, var)
    ]
    return analysis.reachable(related, worthwhile) - analysis.reachable(related, spoilt)


def _is_busy(loop: Loop, array: Var) -> bool:
    """False if the loop is known to make far fewer passes than the array has elements."""
    size, passes = size_of(array.type.dims), analysis.passes(loop)
    return size is None or passes is None or 4 * passes >= size


def _with_depth(statements: list[Statement], level: int) -> list[tuple[Op, int]]:
    found = []
    for statement in statements:
        if isinstance(statement, Op):
            found.append((statement, level))
        for block in blocks_of(statement):
            found += _with_depth(block.statements, level + isinstance(statement, Loop))
    return found


def _takes_an_element(op: Op) -> bool:
    kind, parts = type_of(op.args[0]), index_parts(op.args[1])
    stores_a_float = all(
        type_of(x).is_scalar and (type_of(x).is_inexact or op.fn is p.add_item) for x in op.args[2:]
    )
    if kind.form is not Form.ARRAY or kind.dtype != FLOAT.dtype or kind.unset or not stores_a_float:
        return False
    return len(parts) == kind.rank != 0 and all(type_of(part).is_int for part in parts)


def _keep_numpy_semantics(body: Block) -> set[Var]:
    """What may now be a Python float must still give an infinity where it did."""
    elements = [
        result
        for op in operations(body.statements)
        if op.fn is p.pop or (op.fn is operator.getitem and type_of(op.args[0]).as_lists)
        for result in op.results
        if result.type.is_scalar
    ]
    flows = defaultdict(list)
    for source, target in analysis.moves(body.statements):
        for var in variables(source):
            flows[var].append(target)
    for op in operations(body.statements):
        for var in variables(operands_of(op)):
            flows[var] += [result for result in op.results if not result.type.is_array]
    changed = analysis.reachable(flows, elements)
    for var in changed:
        if var.type.form is Form.NUMPY:
            var.type = replace(var.type, form=Form.SCALAR)
    for op in operations(body.statements):
        if op.fn in _MAY_RAISE and (result := op.results[0]) in changed:
            # A derivative that raises is computed again with care, but a complex one would pass.
            is_root = op.fn is operator.pow and type_of(op.args[1]).is_inexact
            if result.type.is_inexact and result.type.form is not Form.PYTHON:
                if is_root or not op.derived:
                    _make_safe(op)
    return changed


def _make_safe(op: Op) -> None:
    a, b = op.args
    if op.fn is operator.pow and type(b) is int and b == 2:
        op.fn, op.args = operator.mul, (a, a)
    elif op.fn is operator.truediv:
        op.fn = op.fn if not isinstance(b, Var) and b != 0 else p.quotient
    else:
        op.fn, op.args = support.in_numpy, (op.fn, a, b)
