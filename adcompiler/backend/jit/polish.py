"""Fewer lines, which read better and compile sooner: what is used once is written where it is."""

import ast
from collections import Counter

from adcompiler.backend.jit.effects import Kernel, assigned, blocks, is_idle, names, substitute

WIDEST = 80  # characters of a statement


def polish(kernel: Kernel) -> None:
    _spare_wrapping(kernel)
    found = names(*kernel.body)
    stores = Counter(name.id for name in found if isinstance(name.ctx, ast.Store))
    loads = Counter(name.id for name in found if isinstance(name.ctx, ast.Load))

    def visit(block: list[ast.stmt]) -> None:
        for at in range(len(block))[::-1]:
            statement = block[at]
            for inner in blocks(statement):
                visit(inner)
            name = assigned(statement)
            if name and stores[name] == 1 and _is_pure(kernel, statement):
                if not loads[name]:
                    loads.subtract(used.id for used in names(statement))
                    del block[at]
                elif loads[name] == 1 and _inlines(kernel, name, statement, block[at + 1 :]):
                    del block[at]
        block[:] = [statement for statement in block if not is_idle(statement)]
        for statement in block:
            for inner in blocks(statement)[:1]:
                inner[:] = inner or [ast.Pass()]

    visit(kernel.body)


def _spare_wrapping(kernel: Kernel) -> None:
    """A view's index is never negative, and LLVM vectorises a loop only if it can see that."""
    code = kernel.code
    for access in kernel.effects(*kernel.body).accesses:
        if access.index and isinstance(last := access.index[-1], ast.BinOp):
            is_shift = isinstance(last.op, ast.Add) and isinstance(last.left, ast.Constant)
            is_plain = is_shift and isinstance(last.right, ast.Name)
            if not is_plain and any(name.id in code.extents for name in names(last)):
                unsigned = ast.Call(ast.Name(f"{code.np}.uintp", ast.Load()), [last], [])
                access.set_index([*access.index[:-1], unsigned])


def _is_pure(kernel: Kernel, statement: ast.stmt) -> bool:
    return kernel.effects(statement).writes == {assigned(statement)}


def _inlines(kernel: Kernel, name: str, definition: ast.stmt, rest: list[ast.stmt]) -> bool:
    code = kernel.code
    if name in code.arrays or name in code.containers or name in code.authors:
        return False
    assert isinstance(definition, ast.Assign)
    reads = kernel.effects(definition.value).reads
    for statement in rest:
        if blocks(statement):
            return False
        effects = kernel.effects(statement)
        if name in effects.reads:
            width = len(ast.unparse(statement)) + len(ast.unparse(definition.value)) - len(name)
            if width > WIDEST or kernel.is_allocation(statement):
                return False
            substitute(statement, lambda x: definition.value if _is_named(x, name) else None)
            return True
        if not reads.isdisjoint(effects.writes):
            return False
    return False


def _is_named(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name
