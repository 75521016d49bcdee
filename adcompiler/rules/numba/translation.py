"""A function that Numba compiles, as plain Python that computes the same."""

import ast
import builtins
import types
from collections.abc import Callable
from typing import Any

import gast
import numpy as np

from adcompiler import origins
from adcompiler.errors import Unsupported
from adcompiler.python import definitions, scopes
from adcompiler.python.protocols import IN_PLACE, MISSING, OPERATORS
from adcompiler.rules.numba import arithmetic
from adcompiler.rules.numba.substitutes import cast, is_draw, substitute

# Where a name lives, that name, and what it held. A captured variable lives in a cell.
Reading = tuple[dict[str, Any] | types.CellType, str, Any]


class Translator(ast.NodeTransformer):
    """`helper` gives what to call in place of a plain function that has a compiled version."""

    def __init__(
        self, f: types.FunctionType, declared: dict[str, Any], helper: Callable[[Any], Any]
    ) -> None:
        self.f, self.declared, self.helper = f, declared, helper
        self.cells = dict(zip(f.__code__.co_freevars, f.__closure__ or (), strict=True))
        self.namespace: dict[str, Any] = {"__name__": f.__module__}
        self.readings: dict[str, Reading] = {}  # by their dotted names
        self.has_effects = False  # so that it cannot be run once more
        self.may_overlap = False  # Numba, unlike NumPy, then reads what it has just written
        self.scopes: list[set[str]] = []

    def translated(self) -> types.FunctionType:
        node: Any = gast.gast_to_ast(definitions.definition(self.f))
        node.decorator_list, node.returns = [], None
        node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
        tree = ast.parse(f"def outer({', '.join(self.cells)}): pass")
        node, outer = self.visit(node), tree.body[0]
        assert isinstance(outer, ast.FunctionDef)
        outer.body = [node if isinstance(node, ast.stmt) else ast.Expr(node)]
        if isinstance(node, ast.FunctionDef) and node.name not in self.cells:
            outer.body.insert(0, ast.Global([node.name]))  # for a recursion
        code = compile(ast.fix_missing_locations(tree), self.f.__code__.co_filename, "exec")
        for _ in range(2):
            code = next(c for c in code.co_consts if isinstance(c, types.CodeType))
        self.namespace[definitions.REWRITTEN] = node
        cells = tuple(self.cells[name] for name in code.co_freevars)
        made = types.FunctionType(code, self.namespace, None, self.f.__defaults__, cells)
        made.__kwdefaults__, made.__qualname__ = self.f.__kwdefaults__, self.f.__qualname__
        return made

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        plain: Any = gast.ast_to_gast(node)
        targets = (part.target for part in gast.walk(plain) if type(part) is gast.comprehension)
        local = scopes.assigned([*scopes.body_of(plain), *targets])
        self.scopes.append({*scopes.parameters(plain), *local})
        self.generic_visit(node)
        self.scopes.pop()
        return node

    visit_Lambda = visit_FunctionDef

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load) or (value := self.read(node)) is MISSING:
            return self.generic_visit(node)
        self.has_effects |= is_draw(value) or value is print
        if (other := substitute(value)) is MISSING and _is_helper(value):
            other = self.helper(value)
        return self.generic_visit(node) if other is MISSING else self.named(other, node)

    visit_Attribute = visit_Name

    def read(self, node: ast.expr) -> Any:
        """The value of a name from outside, or of a member of a module or of a class of Numba's."""
        if isinstance(node, ast.Attribute):
            owner = self.read(node.value)
            if isinstance(owner, types.ModuleType) and not _is_fixed(owner):
                return self.noted(node, vars(owner), node.attr)
            is_numbas = isinstance(owner, type) and owner.__module__.startswith("numba.")
            is_known = is_numbas or isinstance(owner, types.ModuleType)
            return getattr(owner, node.attr, MISSING) if is_known else MISSING
        if not isinstance(node, ast.Name) or any(node.id in scope for scope in self.scopes):
            return MISSING
        if node.id in self.cells:
            return self.noted(node, self.cells[node.id], node.id)
        if node.id not in self.f.__globals__:
            return vars(builtins).get(node.id, MISSING)
        self.namespace[node.id] = self.noted(node, self.f.__globals__, node.id)
        return self.namespace[node.id]

    def noted(self, node: ast.expr, home: dict[str, Any] | types.CellType, name: str) -> Any:
        try:
            value = home[name] if isinstance(home, dict) else home.cell_contents
        except (KeyError, ValueError):
            raise Unsupported(f"{name} has no value; define it before the call") from None
        self.readings[ast.unparse(node)] = home, name, value
        return value

    def named(self, value: Any, place: ast.AST) -> ast.expr:
        name = f"_ad_{id(value):x}"
        self.namespace[name] = value
        return ast.copy_location(ast.Name(name, ast.Load()), place)

    def called(self, place: ast.AST, f: Any, *args: ast.expr) -> ast.expr:
        return ast.copy_location(ast.Call(self.named(f, place), list(args), []), place)

    def operated(self, place: ast.AST, op: Any, a: ast.expr, b: ast.expr) -> ast.expr:
        return self.called(place, arithmetic.operate, self.named(op, place), a, b)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return self.operated(
            node, _function(node.op), self.visit(node.left), self.visit(node.right)
        )

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target = node.target
        if not isinstance(target, ast.Name):  # the result takes the type of the array
            self.may_overlap |= _sliced(target) == _sliced(node.value) != ""
            return self.generic_visit(node)
        old = ast.copy_location(ast.Name(target.id, ast.Load()), target)
        new = self.operated(node, IN_PLACE[_function(node.op)], old, self.visit(node.value))
        return self.with_casts(ast.copy_location(ast.Assign([target], new), node))

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.generic_visit(node)
        return self.with_casts(node)

    def with_casts(self, node: ast.Assign) -> list[ast.AST]:
        """The statement, and then the conversions that `locals=` asks for."""
        statements: list[ast.AST] = [node]
        for part in (part for target in node.targets for part in ast.walk(target)):
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                if (kind := substitute(self.declared.get(part.id))) is not MISSING:
                    old = ast.copy_location(ast.Name(part.id, ast.Load()), part)
                    new = self.called(node, cast, old, self.named(kind, node))
                    statements.append(ast.copy_location(ast.Assign([part], new), node))
        return statements


def _function(op: ast.operator) -> Any:
    return OPERATORS[getattr(gast, type(op).__name__)]


def _sliced(node: ast.expr) -> str:
    """The text of the array of which this is a slice, if it is one."""
    if isinstance(node, ast.Subscript) and any(type(n) is ast.Slice for n in ast.walk(node.slice)):
        return ast.unparse(node.value)
    return ""


def _is_fixed(module: types.ModuleType) -> bool:
    is_numbas = module.__name__.partition(".")[0] == "numba"
    return is_numbas or not origins.is_users_module(module, origins.is_stock)


def _is_helper(value: Any) -> bool:
    """Numba calls a plain function only if `overload` or `register_jitable` has been used on it."""
    return type(value) is types.FunctionType and not origins.is_stock(value.__code__.co_filename)


def arrays_in(value: Any) -> list[np.ndarray]:
    if isinstance(value, tuple):
        return [array for part in value for array in arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []
