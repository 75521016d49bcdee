"""Fusing the operations on device arrays into CuPy's `ElementwiseKernel` and `ReductionKernel`.

The result is IR again, in which one operation launches each kernel. All else stays as it was.
"""

from dataclasses import replace

import numpy as np

from adcompiler.backend.cuda import elements, windows
from adcompiler.backend.cuda.groups import Group, grouped
from adcompiler.backend.cuda.kernels import Kernel
from adcompiler.backend.emit import Emitted, Style
from adcompiler.backend.emit import emit as emit_plainly
from adcompiler.backend.module import Module
from adcompiler.backend.spelling import can_be_careful
from adcompiler.ir.builder import MEASURES
from adcompiler.ir.labels import label
from adcompiler.ir.nodes import (
    Block,
    Function,
    Op,
    Statement,
    Var,
    blocks_of,
    clone,
    definition,
    operations,
    variables,
    walk,
)

NOTE = "Its elementwise operations and short sums are fused into kernels for the device."


def emit(
    function: Function, module: Module, style: Style, names: list[str] | None = None
) -> Emitted:
    """As `backend.emit.emit`, with kernels, which are added to the module."""
    mapping: dict[Var, Var] = {}
    body = clone(function.body, mapping)
    for rewrite in style.rewrites:
        rewrite(body)
    label(body.statements)
    for op in operations(body.statements):
        if op.fn in MEASURES and isinstance(op.args[0], Var):
            op.args = (_earliest_of_shape(op.args[0]), *op.args[1:])
    for block in [body, *(inner for s in walk(body.statements) for inner in blocks_of(s))]:
        _fuse(block, function.name, module, style.careful)
    fused = Function(function.name, body, {mapping[var] for var in function.owned})
    return emit_plainly(fused, module, replace(style, rewrites=()), names)


def _fuse(block: Block, title: str, module: Module, careful: bool) -> None:
    statements: list[Statement] = []
    for group in grouped(block):
        if _is_worth_a_kernel(group, careful):
            statements += Kernel(group, module, careful).launch(title)
        else:
            statements += group.statements
    block.statements = statements


def _is_worth_a_kernel(group: Group, careful: bool) -> bool:
    """CuPy has a kernel for one operation. Some, though, would take it several launches."""
    op = group.statements[-1]
    if group.dims is None or not isinstance(op, Op):
        return False
    return len(group.statements) > 1 or op.fn is np.vdot or (careful and can_be_careful(op))


def _earliest_of_shape(array: Var) -> Var:
    """An operand with the same shape, so that measuring an array does not give it memory."""
    while (op := definition(array)) and elements.gives_an_array(op):
        if op.fn not in windows.WRITES and not elements.element(op, lambda x, dtype: "x"):
            break
        alike = (x for x in variables(op.args) if x.type.dims == array.type.dims)
        if not (found := next((x for x in alike if x.type.form is array.type.form), None)):
            break
        array = found
    return array
