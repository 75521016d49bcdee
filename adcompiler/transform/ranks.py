"""Giving a rank to loop variables that start as a number and go on as an array.

After `total = 0.0`, the first pass of `for ...: total = total + array` is unlike the others. With
that pass written out before the loop, every value has one rank, which batching needs.
"""

from adcompiler import table
from adcompiler.ir import lengths
from adcompiler.ir import primitives as p
from adcompiler.ir.analysis import has_a_first_pass
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import infer
from adcompiler.ir.nodes import (
    Block,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    clone,
    definitions,
    operations,
    replaced,
    type_of,
)
from adcompiler.ir.types import Type, join
from adcompiler.transform.batching.sweep import copied_into


def settle_ranks(b: Builder, start: int) -> None:
    """Retype the open block's statements from `start` on. Its variables stay the same objects."""
    statements = b.block.statements[start:]
    ops = list(operations(statements))
    if any(map(_is_open, definitions(statements))):
        if not any(op.on_device or op.fn in (p.push, p.pop) for op in ops):
            b.block.statements[start:] = _retyped(statements, b.block)
            b.reindex(b.block)


def _is_open(var: Var) -> bool:
    return (var.type.item or var.type).rank is None


def _narrow(var: Var, kind: Type | None) -> None:
    old, new = var.type.item or var.type, kind and (kind.item or kind)
    if _is_open(var) and kind and new and new.rank is not None and new.dtype == old.dtype:
        var.type = kind.with_symbols()


def _retyped(statements: list[Statement], block: Block) -> list[Statement]:
    done: list[Statement] = []
    for statement in statements:
        if isinstance(statement, Op):
            _operation(statement)
        elif isinstance(statement, If):
            for arm in statement.arms:
                arm.statements = _retyped(arm.statements, arm)
            for at, result in enumerate(statement.results):
                _narrow(result, _common(*(arm.yields[at] for arm in statement.arms)))
        elif not _settles(statement) and has_a_first_pass(statement):
            done += _first_pass(statement, block)
            _settles(statement)
        done.append(statement)
    return done


def _common(a: Operand, b: Operand) -> Type | None:
    return join(type_of(a), type_of(b))


def _operation(op: Op) -> None:
    rule = table.lookup(op.fn)
    if rule and any(map(_is_open, op.results)) and op.args != ([],):
        if rule.kind is table.Kind.ELEMENTWISE:
            lengths.align(*(type_of(arg).dims for arg in op.args))
        for result, kind in zip(op.results, infer(rule, op.args, op.kwargs).types, strict=True):
            _narrow(result, kind)


def _settles(loop: Loop) -> bool:
    """Whether its variables keep the ranks that they start with. If so, it is retyped."""
    kinds: list[Type | None] = [type_of(init) for init in loop.inits]
    slots = [at for at, param in enumerate(loop.body.params) if _is_open(param)]
    for _ in range(3):
        mapping: dict[Var, Var] = {}
        body = clone(loop.body, mapping)
        for at in slots:
            _narrow(body.params[at], kinds[at])
        body.statements = _retyped(body.statements, body)
        for at in slots:
            kinds[at] = _common(body.params[at], body.yields[at])
        if any(_is_open(body.params[at]) or not (k := kinds[at]) or k.rank is None for at in slots):
            return False
        if all(kinds[at] == body.params[at].type for at in slots):
            break
    else:
        return False
    if loop.index:
        loop.index.block = body
    loop.body, loop.going = body, loop.going and mapping[loop.going]
    for at in slots:
        _narrow(loop.results[at], kinds[at])
    return True


def _first_pass(loop: Loop, block: Block) -> list[Statement]:
    start, stop, step = loop.bounds
    assert isinstance(start, int) and isinstance(step, int) and loop.index
    mapping = {loop.index: start, **dict(zip(loop.body.params, loop.inits, strict=True))}
    statements = list(copied_into(block, loop.body.statements, mapping))
    loop.inits, loop.bounds = replaced(loop.body.yields, mapping), (start + step, stop, step)
    return _retyped(statements, block)
