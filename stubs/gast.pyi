"""gast has no annotations. Its nodes have the fields of `ast`'s, but for those declared here."""

import ast
from dataclasses import dataclass

@dataclass(eq=False)
class Name(ast.expr):
    id: str
    ctx: ast.expr_context
    annotation: ast.expr | None
    type_comment: str | None

@dataclass(eq=False)
class arguments(ast.AST):
    args: list[Name]
    posonlyargs: list[Name]
    vararg: Name | None
    kwonlyargs: list[Name]
    kw_defaults: list[ast.expr | None]
    kwarg: Name | None
    defaults: list[ast.expr]

@dataclass(eq=False)
class Lambda(ast.expr):
    args: arguments
    body: ast.expr

@dataclass(eq=False)
class FunctionDef(ast.stmt):
    name: str
    args: arguments
    body: list[ast.stmt]
    decorator_list: list[ast.expr]
    returns: ast.expr | None
    type_comment: str | None
    type_params: list[ast.AST]

class AsyncFunctionDef(ast.stmt): ...

def ast_to_gast(node: ast.AST) -> ast.AST: ...
def gast_to_ast(node: ast.AST) -> ast.AST: ...

# Last, so that the classes above take the place of those of the same names.
from ast import *  # type: ignore[assignment]  # noqa: E402, F403
