"""Questions about names and exits that syntax alone answers."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import gast

from adcompiler.python.definitions import FunctionNode, Node

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda)
LOOPS = (gast.For, gast.While)
_HIDING = (*FUNCTIONS, gast.ClassDef, gast.comprehension)  # they have names of their own
_OPERATIONS = (
    gast.BinOp, gast.UnaryOp, gast.Call, gast.Subscript, gast.AugAssign, gast.comprehension,
)  # fmt: skip


def body_of(function: FunctionNode) -> list[gast.stmt]:
    if isinstance(function, gast.Lambda):
        return [gast.copy_location(gast.Return(function.body), function.body)]
    return list(function.body)


def parameters(function: FunctionNode) -> list[str]:
    spec = function.args
    every = [*spec.posonlyargs, *spec.args, spec.vararg, *spec.kwonlyargs, spec.kwarg]
    return [parameter.id for parameter in every if parameter]


def own_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    """All the nodes below these, short of nested functions and classes."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, gast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, (*FUNCTIONS, gast.ClassDef)):
            pending += gast.iter_child_nodes(node)


class _Facts(NamedTuple):
    """Of one node with all below it. A twin asks again and again, at every depth."""

    kinds: frozenset[type]
    assigned: frozenset[str]
    mentioned: frozenset[str]
    operations: int


@functools.lru_cache(maxsize=1 << 14)
def _facts(top: Node) -> _Facts:
    own = list(own_nodes([top]))
    names = set()
    for node in own:
        if isinstance(node, gast.Name):
            names |= set() if isinstance(node.ctx, gast.Load) else {node.id}
        elif isinstance(node, gast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(name := getattr(node, "name", getattr(node, "rest", None)), str):
            names.add(name)
    hiding = (node for node in own if isinstance(node, _HIDING))
    every = (*own, *(part for node in hiding for part in gast.walk(node)))
    return _Facts(
        frozenset(map(type, own)),
        frozenset(names),
        frozenset(node.id for node in every if isinstance(node, gast.Name)),
        sum(isinstance(node, _OPERATIONS) for node in own),
    )


def assigned(nodes: Iterable[Node]) -> set[str]:
    return set().union(*(_facts(node).assigned for node in nodes))


def operations(nodes: Iterable[Node]) -> int:
    return sum(_facts(node).operations for node in nodes)


def declared(nodes: Iterable[Node], kind: type) -> set[str]:
    return {name for node in own_nodes(nodes) if isinstance(node, kind) for name in node.names}  # type: ignore[attr-defined]


def mentioned(nodes: Iterable[Node]) -> set[str]:
    return set().union(*(_facts(node).mentioned for node in nodes))


def captured(nodes: Iterable[Node]) -> set[str]:
    """Names that a nested function or generator may use after the statement that made it."""
    late = (*FUNCTIONS, gast.ClassDef, gast.GeneratorExp)
    inner = [node for node in own_nodes(nodes) if isinstance(node, late)]
    shared = (n for node in inner for n in gast.walk(node) if isinstance(n, gast.Nonlocal))
    return mentioned(inner) | {name for node in shared for name in node.names}


def exposed(statements: Iterable[Node], after: Iterable[str] = ()) -> set[str]:
    """Names that may be read before they are assigned, given those for what comes `after`."""
    found = set(after)
    for statement in reversed(list(statements)):
        found = (found - _always_assigned(statement)) | _exposed(statement)
    return found


@functools.lru_cache(maxsize=1 << 14)
def _exposed(node: Node) -> set[str]:
    if isinstance(node, gast.Assign):
        parts = (part for target in node.targets for part in getattr(target, "elts", [target]))
        return mentioned([node.value, *(x for x in parts if not isinstance(x, gast.Name))])
    if isinstance(node, gast.For):
        inside = (exposed(node.body) | mentioned([node.target])) - assigned([node.target])
        return mentioned([node.iter]) | inside | exposed(node.orelse)
    if isinstance(node, gast.If | gast.While):
        return mentioned([node.test]) | exposed(node.body) | exposed(node.orelse)
    return mentioned([node])


def always_assigned(statements: Iterable[Node]) -> set[str]:
    """Names that are assigned on every path that leads through all these statements."""
    return set().union(*map(_always_assigned, statements))


@functools.lru_cache(maxsize=1 << 14)
def _always_assigned(node: Node) -> set[str]:
    if isinstance(node, gast.Assign):
        parts = (part for target in node.targets for part in getattr(target, "elts", [target]))
        return {part.id for part in parts if isinstance(part, gast.Name)}
    if isinstance(node, gast.AugAssign | gast.AnnAssign) and node.value:
        return {node.target.id} if isinstance(node.target, gast.Name) else set()
    if isinstance(node, gast.If) and not any(jumps([node])):
        return always_assigned(node.body) & always_assigned(node.orelse)
    return set()


def always_exits(statements: list[gast.stmt]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, gast.If):
        return always_exits(last.body) and always_exits(last.orelse)
    return isinstance(last, gast.Return | gast.Break | gast.Continue)


def jumps(statements: Iterable[Node]) -> Iterator[Node]:
    """The `break` and `continue` statements that leave these statements."""
    for node in statements:
        if isinstance(node, gast.Break | gast.Continue):
            yield node
        elif isinstance(node, LOOPS):
            yield from jumps(node.orelse)
        elif not isinstance(node, gast.expr) and contains([node], gast.Break, gast.Continue):
            yield from jumps(gast.iter_child_nodes(node))


def contains(nodes: Iterable[Node], *kinds: type) -> bool:
    return any(not _facts(node).kinds.isdisjoint(kinds) for node in nodes)
