"""Foreseeing which new arrays belong on the device, in code that runs as Python.

A live array of NumPy's cannot move when a value of the device is written to it. So one that its
function goes on to fill in is made on the device from the start.
"""

import ast
import functools
import linecache
from collections.abc import Iterator
from typing import Any

from adcompiler.errors import Location

MAKERS = frozenset(
    {"zeros", "ones", "empty", "full", "eye", "identity", "linspace", "array", "copy"}
    | {"zeros_like", "ones_like", "empty_like", "full_like"}
)
_FETCHES = frozenset({"float", "complex", "get", "item", "tolist", "asnumpy"})


def is_filled_in(maker: Any, place: Location | None) -> bool:
    """Whether this line assigns the maker's result to something that is then written to."""
    if place is None:
        return False
    return (maker.__name__, place.line) in _buffers("".join(linecache.getlines(place.filename)))


@functools.lru_cache(maxsize=32)
def _buffers(source: str) -> set[tuple[str, int]]:
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return set()
    found: set[tuple[str, int]] = set()
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        written = {_root(a) for node in nodes for a, value in _writes(node) if _may_be_there(value)}
        for target, value in (pair for node in nodes for pair in _assignments(node)):
            if ast.unparse(target) in written:
                lines = range(value.lineno, (value.end_lineno or value.lineno) + 1)
                found |= {(_called(value), line) for line in lines}
    return found


def _assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            yield from zip(targets, values, strict=False)
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
            yield target, value


def _writes(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """What a node may write into, and the expression for what it writes."""
    yield from (pair for pair in _assignments(node) if isinstance(pair[0], ast.Subscript))
    match node:
        case ast.AugAssign(target, _, value) | ast.Call(ast.Attribute(_, "at"), [target, _, value]):
            yield target, value
        case ast.Call(keywords=keywords):
            yield from ((keyword.value, node) for keyword in keywords if keyword.arg == "out")


def _root(target: ast.expr) -> str:
    return _root(target.value) if isinstance(target, ast.Subscript) else ast.unparse(target)


def _called(value: ast.expr) -> str:
    return ast.unparse(value.func).rpartition(".")[2] if isinstance(value, ast.Call) else ""


def _may_be_there(value: ast.expr) -> bool:
    return _called(value) not in _FETCHES and any(type(x) is ast.Name for x in ast.walk(value))
