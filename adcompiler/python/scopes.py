"""Questions about names and exits that syntax alone answers."""

from collections.abc import Iterable, Iterator

import gast

from adcompiler.python.definitions import Node

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda)
LOOPS = (gast.For, gast.While)


def body_of(function: Node) -> list[Node]:
    if isinstance(function, gast.Lambda):
        return [gast.copy_location(gast.Return(function.body), function.body)]
    return list(function.body)


def parameters(function: Node) -> list[str]:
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


def assigned(nodes: Iterable[Node]) -> set[str]:
    names = set()
    for node in own_nodes(nodes):
        if isinstance(node, gast.Name) and not isinstance(node.ctx, gast.Load):
            names.add(node.id)
        elif isinstance(node, gast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(name := getattr(node, "name", getattr(node, "rest", None)), str):
            names.add(name)
    return names


def declared(nodes: Iterable[Node], kind: type) -> set[str]:
    return {name for node in own_nodes(nodes) if isinstance(node, kind) for name in node.names}  # type: ignore[attr-defined]


def mentioned(nodes: Iterable[Node]) -> set[str]:
    return {n.id for node in nodes for n in gast.walk(node) if isinstance(n, gast.Name)}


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
        if isinstance(statement, gast.Assign):
            plain = {target.id for target in statement.targets if isinstance(target, gast.Name)}
            others = [target for target in statement.targets if not isinstance(target, gast.Name)]
            stored = {
                n.id for t in others for n in getattr(t, "elts", ()) if isinstance(n, gast.Name)
            }
            others = [
                n for t in others for n in getattr(t, "elts", [t]) if not isinstance(n, gast.Name)
            ]
            found = (found - plain - stored) | mentioned([statement.value, *others])
        elif isinstance(statement, gast.For):
            names = assigned([statement.target])
            inside = (exposed(statement.body) | mentioned([statement.target])) - names
            found |= mentioned([statement.iter]) | inside | exposed(statement.orelse)
        elif isinstance(statement, gast.If | gast.While):
            found -= always_assigned([statement])
            found |= mentioned([statement.test]) | exposed(statement.body)
            found |= exposed(statement.orelse)
        else:
            found |= mentioned([statement])
    return found


def always_assigned(statements: Iterable[Node]) -> set[str]:
    """Names that are assigned on every path that leads through all these statements."""
    names: set[str] = set()
    for node in statements:
        if isinstance(node, gast.Assign):
            parts = (part for target in node.targets for part in getattr(target, "elts", [target]))
            names |= {part.id for part in parts if isinstance(part, gast.Name)}
        elif isinstance(node, gast.AugAssign | gast.AnnAssign) and node.value:
            names |= {node.target.id} if isinstance(node.target, gast.Name) else set()
        elif isinstance(node, gast.If) and not any(jumps([node])):
            names |= always_assigned(node.body) & always_assigned(node.orelse)
    return names


def always_exits(statements: list[Node]) -> bool:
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
        elif not isinstance(node, (*FUNCTIONS, gast.expr)):
            yield from jumps(gast.iter_child_nodes(node))


def contains(nodes: Iterable[Node], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in own_nodes(nodes))
