"""Operators as Numba has them: ints are machine words, and a Python number never gives way."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import Array, Value, is_numeric
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.ir.types import Form, Type, type_of_value
from adcompiler.python.protocols import IN_PLACE
from adcompiler.support import wrapped
from adcompiler.twin.dispatch import call

Step = Callable[..., Any]
COUNT_BITS, WORD_BITS = 31, 63  # of a length or a loop's counter, and of any int, without the sign
_PLAIN = {augmented: plain for plain, augmented in IN_PLACE.items()}
_BITWISE = (operator.and_, operator.or_, operator.xor)
_SHIFTS = (operator.lshift, operator.rshift)


def operate(op: Step, a: Any, b: Any) -> Any:
    """What a translated function calls in place of each of its operators."""
    return _follow(call, op, (a, type_of_value(a)), (b, type_of_value(b)), lambda result: True)


def _lower(ctx: Lowering, op: Any, a: Value, b: Value) -> Any:
    def apply(step: Step, *operands: Value) -> Value:
        return ctx.call(ctx.inputs.load(step, None), *operands)

    def typed(value: Value) -> tuple[Value, Type | None]:
        content = ctx.operand(value) if isinstance(value, Array) else value
        return value, type_of(content) if is_numeric(value) else None

    ctx.inputs.wants_kernels = True
    return _follow(apply, op, typed(a), typed(b), lambda result: _bits(ctx, result) > WORD_BITS)


def _follow(
    apply: Step,
    op: Step,
    left: tuple[Any, Type | None],
    right: tuple[Any, Type | None],
    may_overflow: Callable[[Any], bool],
) -> Any:
    (a, first), (b, second), plain = left, right, _PLAIN.get(op, op)
    if not (first and second) or (first.is_array and op is not plain):
        return apply(op, a, b)
    kinds = first.dtype.kind + second.dtype.kind
    are_words = first.is_scalar and second.is_scalar and not kinds.strip("biu")
    if not are_words:
        if first.form is Form.PYTHON and _widens(first, second):
            a = apply(first.dtype.type, a)
        if second.form is Form.PYTHON and _widens(second, first) and plain is not operator.pow:
            b = apply(second.dtype.type, b)
        return apply(op, a, b)
    if plain is operator.truediv or (kinds == "bb" and plain in _BITWISE):
        return apply(op, a, b)
    a, b = apply(int, a), apply(int, b)
    is_small_power = isinstance(b, int) and 0 <= b <= WORD_BITS
    result = apply(_power if plain is operator.pow and not is_small_power else plain, a, b)
    if kinds == "uu" or (kinds[0] == "u" and plain in _SHIFTS):
        return apply(np.uint64, apply(operator.mod, result, 2**64))
    return apply(wrapped, result) if may_overflow(result) else result


def _widens(number: Type, other: Type) -> bool:
    """Whether Numba computes in the type of this Python number, where NumPy would not."""
    is_narrow = other.dtype.kind != "b" and other.dtype.itemsize < 8
    return is_narrow and (number.is_inexact or other.is_scalar or not other.is_inexact)


def _power(base: int, exponent: int) -> Any:
    """Numba rounds a negative power towards zero."""
    result = base ** abs(exponent)
    return 0 if exponent < 0 and abs(base) > 1 else int(result)


def _bits(ctx: Lowering, n: Operand) -> int:
    """A bound on the size of an int, so that arithmetic on indices stays as it was written."""
    if not isinstance(n, Var):
        return int(n).bit_length() if isinstance(n, int | np.integer) else WORD_BITS
    if abs(ctx.inputs.live.get(n, 2**COUNT_BITS)) < 2**COUNT_BITS:
        ctx.inputs.require(f"abs({ctx.inputs.paths[n].local}) < {2**COUNT_BITS}")
        return COUNT_BITS
    if not (op := n.op):
        return COUNT_BITS if _is_counter(n) else WORD_BITS
    if op.fn is len or (op.fn is operator.getitem and type_of(op.args[0]).form is Form.SHAPE):
        return COUNT_BITS
    if op.fn in (operator.add, operator.sub, operator.mul):
        sizes = [_bits(ctx, operand) for operand in op.args]
        return sum(sizes) if op.fn is operator.mul else max(sizes) + 1
    if op.fn is operator.mod:
        return _bits(ctx, op.args[1])
    return WORD_BITS + (op.fn not in (wrapped, operator.floordiv, operator.rshift))


def _is_counter(n: Var) -> bool:
    """It belongs to the body of a loop, but is neither carried round nor a statement's result."""
    defined = (var for statement in n.block.statements for var in statement.results)
    return n.block.repeats and n not in n.block.params and n not in defined


table.constant(wrapped)
table.intrinsics({operate: _lower})
table.stand_ins({operate: operate})
