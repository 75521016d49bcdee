"""Operations on single numbers, spelt so that Numba gives what Python and NumPy give.

Operands are cast to the type that NumPy computes in. Where Python would raise, or an int would
outgrow a machine word, the kernel raises, and the call is run again without it.
"""

import math
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.backend.fusible import (
    ADD,
    DIVIDE,
    FLOOR_DIVIDE,
    MODULO,
    MULTIPLY,
    OF_BOOLS,
    OF_FLOATS,
    OF_INTS,
    POWER,
    ROUNDINGS,
    SIGN,
    TESTS,
    TOTAL,
    common_dtype,
    of_scipy,
)
from adcompiler.backend.jit.code import Code, Declined, Value, raising
from adcompiler.backend.spelling import literal
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Var
from adcompiler.ir.types import Form

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, (bool, np.int64, np.float32, np.float64))
EXACT_BITS = 53  # an int of this size is also a float
SMALL_POWERS = (*range(-8, 0), *range(2, 9))


def supported(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if not dtype.isnative or (dtype not in (FLOAT32, FLOAT64) and dtype.kind not in "biu"):
        raise Declined(f"it computes with {dtype.name} values")
    return dtype


def constant(code: Code, number: Any, dtype: np.dtype[Any]) -> str:
    if dtype.kind in "iu" and not abs(number) < 2**EXACT_BITS:
        raise Declined("it computes with very large ints")
    number = np.array(number).astype(supported(dtype)).item()
    text = literal(number, code.module)
    if dtype not in (BOOL, INT64, FLOAT64):
        return f"{code.type_name(dtype)}({text})"
    return f"({text})" if text[0] == "-" else text


def converted(code: Code, text: str, have: np.dtype[Any], want: np.dtype[Any]) -> str:
    """A conversion that is the same in Numba as in NumPy, whatever the value."""
    if have == want:
        return text
    if want == BOOL:
        return f"({text} != 0)"
    if want == FLOAT64 and text.isdigit():
        return f"{text}.0"
    if supported(want).kind != "f" and not np.can_cast(have, want):
        raise Declined(f"it converts {have.name} to {want.name}")
    return f"{code.type_name(want)}({text})"


def bits_of(code: Code, text: str) -> int:
    digits = text.strip("(-)")
    return int(digits).bit_length() if digits.isdigit() else code.bits.get(text, 64)


def within_range(text: str) -> list[str]:
    return raising(f"abs({text}) < 2.0**{EXACT_BITS}", "OverflowError")


def _multiplied_out(base: str, exponent: Any, dtype: np.dtype[Any]) -> str | None:
    """A small whole power. `pow` takes ten times as long, for the last bit or two."""
    if exponent not in (SMALL_POWERS if dtype == FLOAT64 else (2,)):
        return None
    product = " * ".join([base] * abs(int(exponent)))
    return product if exponent > 0 else f"1.0 / ({product})"


def assignment(code: Code, op: Op, values: list[Value], name: str, texts: list[str]) -> list[str]:
    """The lines that give `name` one element of the result of an elementwise operation."""
    fn, result = p.AUGMENTED.get(op.fn, op.fn), op.results[0].type
    dtype = supported(result.dtype)

    def operands(want: np.dtype[Any]) -> list[str]:
        return [converted(code, x, v.dtype, want) for x, v in zip(texts, values, strict=True)]

    def spelt(template: str | None, parts: list[str]) -> str:
        if template is None or len(parts) != 1 + ("{1}" in template) or op.kwargs:
            raise Declined(f"Numba is given no formula for this {table.name_of(op.fn)}")
        modules = {"math": code.module.module("math", math)} if "math" in template else {}
        return template.format(*parts, np=code.np, **modules)

    if fn is np.where and len(values) == 3:
        test, (a, b) = operands(BOOL)[0], zip(texts[1:], values[1:], strict=True)
        first, second = (converted(code, x, value.dtype, dtype) for x, value in (a, b))
        return [f"{name} = {first} if {test} else {second}"]
    if fn in TESTS:
        if common_dtype(op).kind == "f" and all(value.dtype.kind in "iu" for value in values):
            raise Declined("no type holds both of the ints that it compares")
        return [f"{name} = {spelt(TESTS[fn], operands(common_dtype(op)))}"]
    if dtype == BOOL:
        return [f"{name} = {spelt(OF_BOOLS.get(fn), operands(BOOL))}"]
    if dtype.kind == "f":
        working = common_dtype(op) if op.fn in p.AUGMENTED else dtype
        parts = operands(working)
        text = spelt(OF_FLOATS.get(fn) or of_scipy(fn), parts)
        if fn in POWER and not isinstance(op.args[1], Var):
            text = _multiplied_out(parts[0], op.args[1], working) or text
        line = f"{name} = {text if dtype == FLOAT64 else f'{code.type_name(dtype)}({text})'}"
        if op.derived or fn in TOTAL or result.form not in (Form.PYTHON, Form.SCALAR):
            return [line]
        if fn in DIVIDE:
            is_safe = not isinstance(op.args[1], Var) and op.args[1] != 0
            return [*([] if is_safe else raising(parts[1], "ZeroDivisionError")), line]
        return [line, *raising(spelt("{math}.isfinite({0})", [name]), "ArithmeticError")]
    if dtype != INT64:
        raise Declined(f"it computes with {dtype.name} values")
    if (fn is int or fn in ROUNDINGS) and len(values) == 1 and values[0].dtype.kind == "f":
        rounded = f"{code.np}.{ROUNDINGS.get(fn, 'trunc')}({texts[0]})"
        return [*within_range(texts[0]), f"{name} = {code.type_name(INT64)}({rounded})"]
    parts = operands(INT64)
    line = f"{name} = {spelt(OF_INTS.get(fn), parts)}"
    if fn in MODULO or fn in FLOOR_DIVIDE:
        return [*raising(parts[1], "ZeroDivisionError"), *within_range(operands(FLOAT64)[0]), line]
    if fn not in (*ADD, *MULTIPLY, *SIGN, *POWER):
        return [line]
    sizes = [bits_of(code, part) for part in parts]
    size = sizes[0] + sizes[-1] if fn in MULTIPLY else 64 if fn in POWER else max(sizes) + 1
    code.bits[name] = min(size, EXACT_BITS + 1)
    if size <= EXACT_BITS:
        return [line]
    # Rounding could hide a sum's overflow only by cancelling, and then there is none.
    checks = within_range(spelt(OF_FLOATS[fn], operands(FLOAT64)))
    return [
        *(raising(f"{parts[1]} >= 0", "ValueError") if fn in POWER else []),
        *checks,
        line,
    ]
