"""What the statements of a kernel read and write, and which of its arrays may be the same."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum

from adcompiler.backend.jit import words
from adcompiler.backend.jit.code import Code
from adcompiler.ir.analysis import reachable


class Use(Enum):
    LOAD = 0
    STORE = 1
    ADD = 2


@dataclass(frozen=True)
class Access:
    array: str
    use: Use
    node: ast.Subscript | None  # None for all of the array

    @property
    def index(self) -> list[ast.expr]:
        if self.node is None:
            return []
        return self.node.slice.elts if isinstance(self.node.slice, ast.Tuple) else [self.node.slice]

    def set_index(self, parts: list[ast.expr]) -> None:
        assert self.node
        self.node.slice = ast.Tuple(parts, ast.Load()) if parts[1:] else parts[0]


@dataclass
class Effects:
    """The contents of an array `a` go by the name `a[]`."""

    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    accesses: list[Access] = field(default_factory=list)

    def precedes(self, later: Effects) -> bool:
        """Whether the order of the two matters."""
        return not (
            self.writes.isdisjoint(later.reads)
            and self.writes.isdisjoint(later.writes)
            and self.reads.isdisjoint(later.writes)
        )

    def __or__(self, other: Effects) -> Effects:
        accesses = self.accesses + other.accesses
        return Effects(self.reads | other.reads, self.writes | other.writes, accesses)


def blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    if isinstance(statement, ast.If):
        return [statement.body, statement.orelse]
    return [statement.body] if isinstance(statement, ast.For | ast.While | ast.FunctionDef) else []


def statements(block: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        yield statement
        for inner in blocks(statement):
            yield from statements(inner)


def names(*nodes: ast.AST) -> list[ast.Name]:
    return [found for node in nodes for found in ast.walk(node) if isinstance(found, ast.Name)]


def stored(nodes: Iterable[ast.AST]) -> set[str]:
    return {name.id for name in names(*nodes) if isinstance(name.ctx, ast.Store)}


def rename(nodes: Iterable[ast.AST], mapping: dict[str, str]) -> None:
    for name in names(*nodes):
        name.id = mapping.get(name.id, name.id)


def substitute(node: ast.AST, replacement: Callable[[ast.AST], ast.AST | None]) -> None:
    for key, value in ast.iter_fields(node):
        parts = value if isinstance(value, list) else [value]
        for at, part in enumerate(parts):
            if isinstance(part, ast.AST) and (new := replacement(part)):
                parts[at] = new
                setattr(node, key, parts if parts is value else new)
            elif isinstance(part, ast.AST):
                substitute(part, replacement)


def lengths_in(allocation: ast.stmt) -> list[ast.expr]:
    match allocation:
        case ast.Assign(_, ast.Call(_, [ast.Tuple(lengths), _])):
            return lengths
    raise AssertionError("it makes no array")


def assigned(statement: ast.stmt) -> str | None:
    """The name to which it gives a value, if that is all that it does."""
    match statement:
        case ast.Assign([ast.Name(name)]):
            return name
    return None


def index_of(statement: ast.stmt) -> str | None:
    match statement:
        case ast.For(ast.Name(index)):
            return index
    return None


class Kernel:
    """The syntax tree of a kernel, with what its text was known to mean."""

    def __init__(self, code: Code) -> None:
        (function,) = ast.parse("\n".join(code.scopes[0].lines())).body
        assert isinstance(function, ast.FunctionDef)
        self.code, self.function, self.body = code, function, function.body
        self.merge_names()
        self.handed_to = self.flows(self.body)
        self.overlaps = self._overlaps()

    def calls(self, node: ast.AST, *functions: object) -> bool:
        """Whether it is a call of one of these, or a statement that only makes one."""
        match node:
            case ast.Assign(_, call) | ast.Expr(call):
                return self.calls(call, *functions)
            case ast.Call(ast.Name(name)):
                return any(self.code.module.namespace.get(name) is f for f in functions)
        return False

    def is_allocation(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call()) if name in self.code.arrays:
                return self.code.arrays[name].is_new
        return False

    def holders(self, allocation: ast.stmt) -> set[str]:
        """All that its array may be handed to."""
        return reachable(self.handed_to, [assigned(allocation) or ""])

    def respell(self, allocation: ast.stmt, maker: object, *first: str) -> None:
        assert isinstance(allocation, ast.Assign) and isinstance(call := allocation.value, ast.Call)
        call.func = ast.Name(self.code.module.reference(maker), ast.Load())
        call.args[:0] = [ast.Name(name, ast.Load()) for name in first]

    def _held(self, node: ast.expr) -> list[str]:
        """The arrays and containers of which the value of an expression may keep hold."""
        match node:
            case ast.Name(name) if name in self.code.arrays or name in self.code.containers:
                return [name]
            case ast.Subscript(ast.Name(name)) if name in self.code.arrays:
                is_view = len(Access(name, Use.LOAD, node).index) < len(
                    self.code.arrays[name].shape
                )
                return [name] * is_view
            case ast.Attribute(_, "shape") | ast.Call(ast.Name("len")):
                return []
            case ast.Call(ast.Name(name)) if any(name == f for f, _ in self.code.helpers.values()):
                return []
        parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        return [name for part in parts for name in self._held(part)]

    def _moves(self, block: Iterable[ast.stmt]) -> Iterator[tuple[ast.expr, str]]:
        for statement in statements(block):
            match statement:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                    for target, value in zip(targets, values, strict=True):
                        yield from ((value, name) for name in self._held(target))
                case ast.Assign([target], value):
                    yield from ((value, name) for name in self._held(target))
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [value])):
                    yield value, name
                case ast.Expr(ast.Call(_, [ast.Name(name), value])) if name in self.code.containers:
                    yield value, name
                case ast.Return(value) if value:
                    yield value, "return"

    def flows(self, block: Iterable[ast.stmt]) -> dict[str, list[str]]:
        """For each array, the names and containers that it is handed to, and `return`."""
        edges = defaultdict(list)
        for value, target in self._moves(block):
            for source in self._held(value):
                edges[source].append(target)
        return edges

    def merge_names(self) -> None:
        """An array that loops and branches only ever pass on keeps the one name."""
        sources: dict[str, list[str]] = defaultdict(list)
        origins = {param.arg for param in self.function.args.args}
        for value, target in self._moves(self.body):
            if isinstance(value, ast.Name) and value.id in self.code.arrays:
                sources[target].append(value.id)
            else:
                origins.add(target)
        roots = {name: reachable(sources, [name]) & origins for name in sources.keys() - origins}
        only = {name: min(found) for name, found in roots.items() if len(found) == 1}
        depths = self.code.depths  # an array that is made in an arm is not known outside it
        rename(self.body, {new: old for new, old in only.items() if depths[old] <= depths[new]})
        for block in (b for s in statements([self.function]) for b in blocks(s)):
            block[:] = [s for s in block if not is_idle(s)]

    def _overlaps(self) -> dict[str, set[str]]:
        flows, arrays = self.handed_to, self.code.arrays
        found, born = {name: {name} for name in arrays}, dict.fromkeys(arrays, 0)
        for name in sorted(names(*self.body), key=lambda name: -name.lineno):
            if isinstance(name.ctx, ast.Store):
                born[name.id] = name.lineno
        for origin in flows.keys() & arrays.keys():
            group = reachable(flows, [origin]) & arrays.keys()
            for one in group:
                for other in group:
                    if not arrays[max(one, other, key=born.__getitem__)].is_new:
                        found[one].add(other)
        return found

    def effects(self, *nodes: ast.AST) -> Effects:
        found = Effects()
        for node in nodes:
            self._collect(node, found, Use.LOAD)
        return found

    def _collect(self, node: ast.AST, found: Effects, use: Use) -> None:
        arrays = self.code.arrays
        match node:
            case ast.Name(name, ast.Store()):
                found.writes.add(name)
                if use is not Use.LOAD:
                    found.reads.add(name)
            case ast.Name(name) if name in arrays:
                self._access(Access(name, use, None), found)
            case ast.Name(name):
                found.reads.add(name)
                if name in self.code.containers:
                    found.writes.add(name)
            case ast.Subscript(ast.Name(name), index, context) if name in arrays:
                is_store = use is Use.LOAD and isinstance(context, ast.Store)
                self._access(Access(name, Use.STORE if is_store else use, node), found)
                self._collect(index, found, Use.LOAD)
            case ast.Attribute(ast.Name(name), "shape"):
                found.reads |= {name, f"{name}.shape"}
            case ast.AugAssign(ast.Name(name), _, value) if name == self.code.wide:
                self._collect(value, found, Use.LOAD)  # in any order
                found.reads.add(name)
            case ast.AugAssign(target, sign, value):
                adds = isinstance(sign, ast.Add | ast.Sub)
                self._collect(target, found, Use.ADD if adds else Use.STORE)
                self._collect(value, found, Use.LOAD)
            case ast.Call(_, [pool]) if self.calls(node, words.release):
                self._collect(pool, found, Use.LOAD)
                found.writes.update(f"{name}[]" for name in arrays)
            case ast.Call(function, [a, b, out]) if ast.unparse(function) in self.code.multiplying:
                for operand, how in ((a, Use.LOAD), (b, Use.LOAD), (out, Use.STORE)):
                    self._collect(operand, found, how)
            case _:
                for child in ast.iter_child_nodes(node):
                    self._collect(child, found, Use.LOAD)

    def _access(self, access: Access, found: Effects) -> None:
        found.accesses.append(access)
        found.reads |= {access.array, f"{access.array}[]"}
        if access.use is not Use.LOAD:
            found.writes.update(f"{name}[]" for name in self.overlaps[access.array])


def is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([target], value):
            return type(target) is type(value) and ast.unparse(target) == ast.unparse(value)
    return isinstance(statement, ast.Pass)
