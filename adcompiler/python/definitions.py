"""Finding the syntax tree of a live function, and making sure that it is the code that runs."""

import ast
import dis
import functools
import inspect
import keyword
import linecache
import os
import types
import unicodedata
import warnings
from typing import Any, TypeAlias, cast

import gast

from adcompiler import origins
from adcompiler.caches import Recent
from adcompiler.errors import Unsupported
from adcompiler.python.fingerprints import counterpart

Node: TypeAlias = gast.AST
FunctionNode: TypeAlias = gast.FunctionDef | gast.Lambda

MOST_NODES, DEEPEST_SYNTAX = 50_000, 400
REWRITTEN = "__syntax__"  # a global that holds the tree of a function which was compiled from one
_NAMING: dict[type, str] = {
    ast.Name: "id",
    ast.Attribute: "attr",
    ast.arg: "arg",
    ast.FunctionDef: "name",
    ast.ClassDef: "name",
}
_TOO_DEEP = (
    f"nests beyond the limit of {DEEPEST_SYNTAX} levels, counting each term of a sum and each "
    "elif; split it up"
)
# Keyed by identity: equal code objects can come from different files.
_found: Recent[int, tuple[types.CodeType, FunctionNode | str]] = Recent()


def is_name(text: str) -> bool:
    """Whether Python reads the text as this very name. It reads a micro sign as mu, for one."""
    normal = unicodedata.is_normalized("NFKC", text)
    return normal and text.isidentifier() and not keyword.iskeyword(text)


def definition(function: types.FunctionType) -> FunctionNode:
    """The `def` or `lambda` that a function was compiled from."""
    code = function.__code__
    if not (entry := _found.get(id(code))):
        found = _search(code, function.__globals__)
        if isinstance(found, str):
            if os.path.isfile(code.co_filename):  # a quick edit can leave its size and time alike
                linecache.cache.pop(code.co_filename, None)
            found = _search(code, function.__globals__)
        entry = _found[id(code)] = code, found
    if isinstance(entry[1], str):
        raise Unsupported(entry[1])
    return entry[1]


def _search(code: types.CodeType, namespace: dict[str, Any]) -> FunctionNode | str:
    """The node, or why there is none and what to do about it."""
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return "async code cannot be differentiated; use a plain function"
    if tree := namespace.get(REWRITTEN):
        nodes = _index(tree).get((code.co_name, code.co_firstlineno))
        if node := nodes and _narrowest(nodes, code):
            return cast(FunctionNode, gast.ast_to_gast(node))
    filename = code.co_filename
    if filename.startswith("<frozen "):
        filename = namespace.get("__file__", filename)
    text = "".join(linecache.getlines(filename, namespace) or origins.lines_of(code))
    trusted = origins.is_stock(code.co_filename) or filename.startswith(origins.GENERATED)
    if text and (found := _within(text, code, trusted)):
        return found
    # Since Python 3.13 this name holds the text given to `python -c`, but exec uses it too.
    if text and filename != "<string>":
        return f"{filename} has changed since {code.co_name} was defined; reload or restart"
    others = (_within(other, code, trusted=False) for other in origins.magic_texts())
    return next(filter(None, others), None) or (
        f"Python keeps no source for {code.co_name}, as with code given to exec, piped in, or "
        "typed at a prompt before Python 3.13; define it in a file or a notebook"
    )


def _within(text: str, code: types.CodeType, trusted: bool) -> FunctionNode | str | None:
    try:
        if len(code.co_code) > MOST_NODES:  # comparing so much code would delay the refusal
            for node in _functions(text).get((code.co_name, code.co_firstlineno), ()):
                if excess := _excess(node, code.co_name):
                    return excess
        same = code if trusted else counterpart(code, text)
        nodes = _functions(text).get((same.co_name, same.co_firstlineno)) if same else None
    except SyntaxError:
        return None
    except RecursionError:
        return f"{code.co_name} {_TOO_DEEP}"
    if not same or not nodes:
        return None
    if not (node := _narrowest(nodes, same)):
        return f"{code.co_name} cannot be told from its neighbours; give it a line of its own"
    if excess := _excess(node, code.co_name):
        return excess
    converted = gast.ast_to_gast(node)
    assert isinstance(converted, FunctionNode)
    return converted


def _excess(node: ast.AST, name: str) -> str:
    """How a function goes beyond the limits on size and nesting, if it does."""
    layer, count = [node], 0
    for _ in range(DEEPEST_SYNTAX):
        layer = [child for parent in layer for child in ast.iter_child_nodes(parent)]
        count += sum(isinstance(child, ast.expr | ast.stmt) for child in layer)
        if count > MOST_NODES:
            return f"{name} is beyond the limit of {MOST_NODES} expressions; split it up"
        if not layer:
            return ""
    return f"{name} {_TOO_DEEP}"


@functools.lru_cache(maxsize=32)
def _functions(text: str) -> dict[tuple[str, int], list[Any]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _index(ast.parse(text.lstrip("\ufeff")))


def _index(tree: ast.AST) -> dict[tuple[str, int], list[Any]]:
    found: dict[tuple[str, int], list[Any]] = {}
    pending: list[tuple[Any, str]] = [(tree, "")]
    while pending:
        node, owner = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), first), []).append(node)
        inner = node.name.lstrip("_") if isinstance(node, ast.ClassDef) else owner
        if owner:
            _mangle(node, owner)
        pending += [(child, inner) for child in ast.iter_child_nodes(node)]
    return found


def _mangle(node: ast.AST, owner: str) -> None:
    """Spell `__private` names as the compiler does inside a class."""
    field = _NAMING.get(type(node))
    name = getattr(node, field) if field else ""
    if field and name.startswith("__") and not name.endswith("__"):
        setattr(node, field, f"_{owner}{name}")


def _narrowest(nodes: list[Any], code: types.CodeType) -> Any:
    """Of several lambdas on one line, the smallest whose body spans all of the instructions."""
    if len(nodes) == 1:
        return nodes[0]
    spans = [
        ((at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset))
        for instruction in dis.get_instructions(code)
        if (at := instruction.positions) and at.end_col_offset
        if instruction.opname not in ("RESUME", "RETURN_VALUE")
    ]

    def start(node: Any) -> tuple[int, int]:
        return node.lineno, node.col_offset

    def covers(node: Any) -> bool:
        end = node.end_lineno, node.end_col_offset
        return all(start(node) <= a and b <= end and (a, b) != (start(node), end) for a, b in spans)

    return max(filter(covers, nodes), key=start, default=None) if spans else None
