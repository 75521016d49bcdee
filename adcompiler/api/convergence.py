"""Finding loops that run until an active value converges, for `explain` to point to `implicit`."""

import ast
import linecache
import re
from collections.abc import Iterable, Iterator

from adcompiler import origins
from adcompiler.errors import Location
from adcompiler.ir import analysis
from adcompiler.ir.nodes import Block, Var, operations, variables

HINT = (
    "A loop that runs until a value converges is differentiated as it ran, which can be far from "
    "the derivative of its limit. adcompiler.implicit gives that, and keeps no steps:"
)
_TOLERANCE = re.compile(
    r"tol(erance)?(_|$)|(^|_)eps(ilon)?(_|$)|(all|is)close|converged", re.IGNORECASE
)
SMALL = 1e-2


def active_places(body: Block, sources: Iterable[Var]) -> Iterator[Location]:
    """The operations that read an active value, and the calls that led to them."""
    ops = list(operations(body.statements))
    active = analysis.active(body.statements, sources, [op.args for op in ops])
    for op in ops:
        if op.location and not active.isdisjoint(variables(op.args)):
            yield from op.location.chain()


def hint(places: Iterable[Location]) -> list[str]:
    """Lines on the user's loops around these places that end at a tolerance."""
    lines: dict[str, dict[int, str]] = {}
    for place in places:
        if not origins.is_library(place.filename):
            lines.setdefault(place.filename, {})[place.line] = place.function
    found = [
        Location(filename, loop.lineno, functions[min(inside)])
        for filename, functions in lines.items()
        for loop in _loops(filename)
        if (inside := functions.keys() & range(loop.lineno, (loop.end_lineno or 0) + 1))
        and any(map(_has_tolerance, _exits(loop)))
    ]
    return ["", HINT, *(f"  {loop.label}: {loop.text}" for loop in found), ""] if found else []


def _loops(filename: str) -> list[ast.While | ast.For]:
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except SyntaxError:  # a notebook's cell may hold magics
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.While | ast.For)]


def _exits(node: ast.While | ast.For | ast.If) -> Iterator[ast.expr]:
    """The tests that can end a loop."""
    if isinstance(node, ast.While):
        yield node.test
    for part in (*node.body, *node.orelse):
        if isinstance(part, ast.If):
            if any(isinstance(x, ast.Break | ast.Return) for x in (*part.body, *part.orelse)):
                yield part.test
            yield from _exits(part)


def _has_tolerance(test: ast.expr) -> bool:
    """A small number counts as one where it is compared, and not where it pads a limit."""
    bounds = [
        x for n in ast.walk(test) if isinstance(n, ast.Compare) for x in (n.left, *n.comparators)
    ]
    factors = [y for x in bounds for y in _factors(x)]
    is_small = any(
        isinstance(x, ast.Constant) and isinstance(x.value, float) and 0 < x.value <= SMALL
        for x in factors
    )
    words = (getattr(x, "id", None) or getattr(x, "attr", "") for x in ast.walk(test))
    return is_small or any(map(_TOLERANCE.search, words))


def _factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _factors(node.left) + _factors(node.right)
    return [node]
