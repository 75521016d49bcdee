"""Data-flow analyses: which values carry a derivative, and which code is dead."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from adcompiler import table
from adcompiler.ir import lengths
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import value_of
from adcompiler.ir.nodes import (
    Block,
    If,
    Loop,
    Nest,
    Op,
    Operand,
    Statement,
    Var,
    blocks_of,
    free_variables,
    operands_of,
    operations,
    type_of,
    variables,
    walk,
)

T = TypeVar("T")


def reachable(edges: Mapping[T, Iterable[T]], start: Iterable[T]) -> set[T]:
    seen = set(start)
    pending = list(seen)
    while pending:
        for node in edges.get(pending.pop(), ()):
            if node not in seen:
                seen.add(node)
                pending.append(node)
    return seen


def overlaps(statements: list[Statement], sources: Callable[[Op], Nest]) -> dict[Var, list[Var]]:
    """Edges both ways between variables that may share memory, given what each result may share."""
    pairs = [(var, target) for source, target in moves(statements) for var in variables(source)]
    for op in operations(statements):
        pairs += [(source, result) for source in variables(sources(op)) for result in op.results]
    edges = defaultdict(list)
    for one, other in pairs:
        if one.type.is_mutable and other.type.is_mutable:
            edges[one].append(other)
            edges[other].append(one)
    return edges


def pushes(statements: list[Statement]) -> dict[Var, Op]:
    """The one operation that fills each tape."""
    return {op.subject: op for op in operations(statements) if op.fn is p.push}


def has_side_effects(statements: list[Statement]) -> bool:
    """Whether running them twice would show."""
    return any(op.effect and op.fn is not p.throw for op in operations(statements))


def passes(statement: Statement) -> int | None:
    """How often its innermost loops go round on the call being compiled, if that is known."""
    inner = [passes(s) for block in blocks_of(statement) for s in block.statements if blocks_of(s)]
    if not isinstance(statement, Loop):
        return None if None in inner else sum(filter(None, inner))
    bounds: list[Any] = [value_of(type_of(bound).length or bound) for bound in statement.bounds]
    if None in (*inner, *bounds) or not bounds or not bounds[2]:
        return None
    return len(range(*bounds)) * max(sum(filter(None, inner)), 1)


def has_a_first_pass(loop: Loop) -> bool:
    """Whether that is certain, if need be by having the guard check it."""
    if loop.going or loop.reverse or not loop.bounds:
        return False
    start, stop, step = loop.bounds
    if type(start) is not int or type(step) is not int or step < 1:
        return False
    if type(stop) is int:
        return start < stop
    enough = lengths.derived("min({}, {})", min, type_of(stop).length, start + 1)
    return enough is not None and lengths.equate(enough, start + 1)


def is_made_in(block: Block, array: Operand) -> bool:
    """Whether it is sure to have memory of its own, though a loop's variable starts as another."""
    maker = next((s for s in block.statements if any(y is array for y in s.results)), None)
    if isinstance(maker, Op):
        return not (maker.shares or maker.fn in p.UPDATES or maker.fn in p.AUGMENTED)
    if maker is None or (isinstance(maker, Loop) and not has_a_first_pass(maker)):
        return False
    at = next(at for at, y in enumerate(maker.results) if y is array)
    return all(is_made_in(inner, inner.yields[at]) for inner in blocks_of(maker))


def moves(statements: list[Statement]) -> Iterator[tuple[Operand, Var]]:
    """Pairs (source, target) in which a value only changes its name: merges and tapes."""
    filled = pushes(statements)
    for statement in walk(statements):
        if isinstance(statement, If):
            for arm in statement.arms:
                yield from zip(arm.yields, statement.results, strict=True)
        elif isinstance(statement, Loop):
            params = statement.body.params
            for sources in (statement.inits, statement.body.yields, statement.results):
                yield from zip(sources, params, strict=True)
            yield from zip(params, statement.results, strict=True)
        elif statement.targets:
            yield from zip(statement.args, statement.targets, strict=True)
        elif statement.fn is p.pop and statement.subject in filled:
            yield from zip(filled[statement.subject].args[1:], statement.results, strict=True)


def sensitive_operands(op: Op) -> Iterator[Var]:
    """The operands whose derivatives reach the results."""
    rule = table.lookup(op.fn)
    if rule and (rule.kind is table.Kind.CONSTANT or (op.effect and not rule.reason)):
        return iter(())
    if rule and rule.steps:
        bound = rule.bind(op.args, op.kwargs)
        return variables([value for key, value in bound.items() if key not in rule.steps])
    return variables(operands_of(op))


def flows(statements: list[Statement]) -> list[tuple[Var, Var]]:
    """Pairs (source, target) along which a derivative passes."""
    pairs = [(var, target) for source, target in moves(statements) for var in variables(source)]
    for op in operations(statements):
        pairs += [(var, result) for var in sensitive_operands(op) for result in op.results]
    return [pair for pair in pairs if pair[0].type.is_inexact and pair[1].type.is_inexact]


def active(statements: list[Statement], inputs: Iterable[Var], outputs: Nest) -> set[Var]:
    """The values that depend on the inputs and that the outputs depend on, both smoothly."""
    onward, back = defaultdict(list), defaultdict(list)
    for source, target in flows(statements):
        onward[source].append(target)
        back[target].append(source)
    return reachable(onward, inputs) & reachable(back, variables(outputs))


def needed_for(
    statements: list[Statement], value: Operand, given: Container[Var]
) -> tuple[list[Statement], set[Var]]:
    """Those of the statements that compute a value from the given ones, and all that they read."""
    found, wanted = [], set(variables(value))
    for statement in reversed(statements):
        if any(result in wanted and result not in given for result in statement.results):
            found.append(statement)
            wanted.update(free_variables([statement]))
    return found[::-1], wanted


def _tested(loop: Loop) -> list[Var]:
    """The variables in the condition of a `while`, without which it could not be printed."""
    if loop.index:
        return []
    body = loop.body
    ends = {y for y in variables(body.yields) if y is not loop.next_going}
    wanted = needed_for(body.statements, loop.next_going, ends)[1] & ends
    slots = zip(body.params, loop.inits, body.yields, strict=True)
    return [x for x, first, y in slots if first is not None and wanted.intersection(variables(y))]


def prune(statements: list[Statement], outputs: Nest) -> None:
    """Remove, in place, all that no output, effect or watched operation depends on."""
    needs: dict[object, list[object]] = defaultdict(list)
    for source, target in moves(statements):
        needs[target] += variables(source)
    filled = pushes(statements)
    for statement in walk(statements):
        for result in statement.results:
            needs[result].append(statement)
        for block in blocks_of(statement):
            for inner in block.statements:
                needs[inner].append(statement)
        if isinstance(statement, Loop):
            needs[statement] += variables((statement.bounds, statement.going, _tested(statement)))
        elif isinstance(statement, Op) and statement.fn in (p.push, p.pop):
            tape = statement.subject
            needs[statement] += [tape, filled.get(tape)]
        elif not (isinstance(statement, Op) and statement.targets):
            needs[statement] += variables(operands_of(statement))
    effects = [op for op in operations(statements) if op.effect or op.watched]
    live = reachable(needs, [*variables(outputs), *effects])
    for op in list(operations(statements)):
        if op.fn is p.pop and op.args[0] in filled:
            push, wanted = filled[op.subject], [result in live for result in op.results]
            push.args = (push.args[0], *_only(push.args[1:], wanted))
            op.results = _only(op.results, wanted)
    _sweep(statements, live)


def _only(items: Iterable[T], wanted: list[bool]) -> list[T]:
    return [item for item, keep in zip(items, wanted, strict=True) if keep]


def _sweep(statements: list[Statement], live: set[object]) -> None:
    statements[:] = [statement for statement in statements if statement in live]
    for statement in statements:
        if isinstance(statement, Op):
            if statement.targets:
                wanted = [target in live for target in statement.targets]
                statement.args = tuple(_only(statement.args, wanted))
                statement.targets = _only(statement.targets, wanted)
            continue
        wanted = [result in live for result in statement.results]
        statement.results = _only(statement.results, wanted)
        if isinstance(statement, Loop):
            statement.inits = _only(statement.inits, wanted)
            statement.body.params = _only(statement.body.params, wanted)
        for block in blocks_of(statement):
            block.yields = _only(block.yields, wanted)
            _sweep(block.statements, live)
