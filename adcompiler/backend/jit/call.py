"""One operation that is being translated, and the table of translations."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from adcompiler.backend.jit.code import Declined, Value
from adcompiler.backend.jit.operands import Operands
from adcompiler.ir.nodes import Op, Operand

Translation = TypeVar("Translation", bound=Callable[..., Any])
TRANSLATIONS: dict[Any, Callable[..., Any]] = {}


def translates(*functions: Any) -> Callable[[Translation], Translation]:
    """The translation takes a `Call`, and then the operation's arguments as NumPy names them."""

    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(functions, translation))
        return translation

    return register


class Call:
    def __init__(self, operands: Operands, op: Op, memory: object) -> None:
        self.code, self.fn, self.op, self.memory, self.of = (
            operands.code,
            op.fn,
            op,
            memory,
            operands,
        )
        result = op.results[0]
        self.type, self.dtype, self.rank = result.type, result.type.dtype, result.type.rank or 0
        self.wish = result.name or result.hint or "t"

    def values(self, items: Operand) -> list[Value]:
        if not isinstance(items, list | tuple) or not items:
            raise Declined("the number of its parts is not known")
        return [self.of.value(x) for x in items]


def constant(x: Operand) -> int:
    if not isinstance(x, int | np.integer):
        raise Declined("an option is not a constant int")
    return int(x)


def listed(x: Operand) -> list[Operand]:
    return list(x) if isinstance(x, tuple | list) else [x]


def axes_of(axis: Operand, rank: int) -> list[int]:
    """None stands for them all."""
    if not rank and axis not in ((), []):
        raise Declined("it names an axis of a scalar")
    return list(range(rank)) if axis is None else [constant(one) % rank for one in listed(axis)]
