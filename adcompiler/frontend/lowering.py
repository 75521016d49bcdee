"""Starting a lowering, with every kind of value and every built-in function that it knows."""

from collections.abc import Callable
from typing import Any

from adcompiler import table
from adcompiler.errors import Unsupported
from adcompiler.frontend import speculation
from adcompiler.frontend.inputs import Inputs
from adcompiler.frontend.intrinsics import BUILTINS
from adcompiler.frontend.iterators import ITERATORS
from adcompiler.frontend.kinds import kind_of
from adcompiler.frontend.searches import SEARCHES
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import Container, External, Value
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Operand

table.intrinsics(BUILTINS | ITERATORS | SEARCHES | speculation.MANAGERS)


def new_lowering(builder: Builder, inputs: Inputs) -> Lowering:
    return Lowering(builder, inputs, kind_of)


def inline(
    builder: Builder, fn: Callable[..., Any], /, *args: Operand, **kwargs: Operand
) -> Operand:
    """Add the body of one of adcompiler's own functions, such as a rule, applied to IR values."""
    lowering = new_lowering(builder, Inputs(Block()))

    def adopt(operand: Operand) -> Value:
        if isinstance(operand, list):
            return Container(list, [adopt(item) for item in operand])
        if isinstance(operand, tuple):
            return tuple.__new__(type(operand), map(adopt, operand))
        return lowering.wrap(operand)

    options = {name: adopt(value) for name, value in kwargs.items()}
    result = lowering.attempt(
        lambda: lowering.operand(lowering.call(External(fn, None), *map(adopt, args), **options))
    )
    if lowering.inputs.paths:
        raise Unsupported(f"{fn.__name__} reads a global that is not a constant")
    return result
