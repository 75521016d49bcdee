"""Operations on single numbers, spelt so that Numba gives what Python and NumPy give.

Operands are cast to the type that NumPy computes in. Where Python would raise, or an int would
outgrow a machine word, the kernel raises, and the call is run again without it.
"""

import math
import operator
import sys
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.backend.jit.code import Code, Declined, Value, raising
from adcompiler.backend.spelling import literal
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Var, type_of
from adcompiler.ir.types import Form

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, (bool, np.int64, np.float32, np.float64))
EXACT_BITS = 53  # an int of this size is also a float


def _each(template: str, *functions: Any) -> dict[Any, str]:
    return dict.fromkeys(functions, template)


_SAME_NAME = "exp expm1 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh"
_ARCS = "sin cos tan sinh cosh tanh"
_ADD = _each("{0} + {1}", operator.add, np.add) | _each("{0} - {1}", operator.sub, np.subtract)
_MULTIPLY = _each("{0} * {1}", operator.mul, np.multiply) | {np.square: "{0} * {0}"}
_SIGN = _each("-{0}", operator.neg, np.negative) | _each("abs({0})", abs, operator.abs, np.absolute)
_MODULO = _each("{0} % {1}", operator.mod, np.remainder)
# Numba's `np.floor_divide` rounds the quotient first, and so makes 10 of 1.0 // 0.1.
_FLOOR_DIVIDE = _each("{0} // {1}", operator.floordiv, np.floor_divide)
_POWER = _each("{0} ** {1}", operator.pow, np.power, math.pow)
_DIVIDE = _each("{0} / {1}", operator.truediv, np.divide)
_SAME = _each("{0}", operator.pos, np.positive, np.conjugate, p.renew, float, int, bool)
_ORDER = {
    np.maximum: "{np}.maximum({0}, {1})",
    np.minimum: "{np}.minimum({0}, {1})",
    p.larger: "({1} if {1} > {0} else {0})",
    p.smaller: "({1} if {1} < {0} else {0})",
}
_BITWISE = {
    **_each("{0} & {1}", operator.and_, np.bitwise_and),
    **_each("{0} | {1}", operator.or_, np.bitwise_or),
    **_each("{0} ^ {1}", operator.xor, np.bitwise_xor),
}
_TOTAL = {  # these never raise
    **_ADD, **_MULTIPLY, **_SIGN, **_SAME, **_ORDER,
    np.sign: "{np}.sign({0})",
    **_each("abs({0})", np.fabs, math.fabs),
}  # fmt: skip
_OF_FLOATS = {
    **_TOTAL, **_POWER, **_DIVIDE, **_MODULO, **_FLOOR_DIVIDE,
    **{getattr(m, f): f"{{math}}.{f}({{0}})" for f in _SAME_NAME.split() for m in (np, math)},
    **{getattr(np, f"arc{f}"): f"{{math}}.a{f}({{0}})" for f in _ARCS.split()},
    **{getattr(math, f"a{f}"): f"{{math}}.a{f}({{0}})" for f in _ARCS.split()},
    **{f: f"{{math}}.{f.__name__}({{0}})" for f in (math.erf, math.erfc, math.lgamma)},
    **{f: f"{{np}}.{f.__name__}({{0}})" for f in (np.floor, np.ceil, np.trunc, np.rint, np.exp2)},
    **_each("{math}.atan2({0}, {1})", np.arctan2, math.atan2),
    **_each("{math}.hypot({0}, {1})", np.hypot, math.hypot),
    **_each("{math}.copysign({0}, {1})", np.copysign, math.copysign),
    np.logaddexp: "{np}.logaddexp({0}, {1})",
    np.reciprocal: "1.0 / {0}",
}  # fmt: skip
_OF_INTS = {
    **_ADD, **_MULTIPLY, **_SIGN, **_SAME, **_ORDER, **_MODULO, **_FLOOR_DIVIDE, **_BITWISE,
    **_POWER, operator.index: "{0}",
}  # fmt: skip
_OF_BOOLS = {
    **_BITWISE, bool: "{0}",
    np.logical_and: "{0} & {1}", np.logical_or: "{0} | {1}", np.logical_xor: "{0} ^ {1}",
    **_each("not {0}", operator.not_, operator.invert, np.logical_not, np.invert),
}  # fmt: skip
_TESTS = {
    **_each("{0} == {1}", operator.eq, np.equal), **_each("{0} != {1}", operator.ne, np.not_equal),
    **_each("{0} < {1}", operator.lt, np.less), **_each("{0} <= {1}", operator.le, np.less_equal),
    **_each("{0} > {1}", operator.gt, np.greater),
    **_each("{0} >= {1}", operator.ge, np.greater_equal),
    **{getattr(m, f): f"{{np}}.{f}({{0}})" for f in ("isnan", "isinf", "isfinite")
       for m in (np, math)},
}  # fmt: skip
_ROUNDINGS = {math.floor: "floor", math.ceil: "ceil", math.trunc: "trunc", round: "rint"}
_SCIPY = {
    "erf": "{math}.erf({0})",
    "erfc": "{math}.erfc({0})",
    "gammaln": "{math}.lgamma({0})",
    "expit": "1.0 / (1.0 + {math}.exp(-{0}))",
}


def _special(fn: Any) -> str | None:
    name = getattr(fn, "__name__", "")
    is_scipys = name in _SCIPY and getattr(sys.modules.get("scipy.special"), name, None) is fn
    return _SCIPY[name] if is_scipys else None


def is_elementwise(fn: Any) -> bool:
    tables = (_OF_FLOATS, _OF_INTS, _OF_BOOLS, _TESTS, _ROUNDINGS, p.AUGMENTED, (np.where,))
    return any(fn in known for known in tables) or bool(_special(fn))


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
    if fn in _TESTS:
        if _common(op).kind == "f" and all(value.dtype.kind in "iu" for value in values):
            raise Declined("no type holds both of the ints that it compares")
        return [f"{name} = {spelt(_TESTS[fn], operands(_common(op)))}"]
    if dtype == BOOL:
        return [f"{name} = {spelt(_OF_BOOLS.get(fn), operands(BOOL))}"]
    if dtype.kind == "f":
        working = _common(op) if op.fn in p.AUGMENTED else dtype
        parts = operands(working)
        squares = fn in _POWER and not isinstance(op.args[1], Var) and op.args[1] == 2
        text = spelt(_OF_FLOATS.get(fn) or _special(fn), parts)
        text = f"{parts[0]} * {parts[0]}" if squares else text
        line = f"{name} = {text if dtype == FLOAT64 else f'{code.type_name(dtype)}({text})'}"
        if op.derived or fn in _TOTAL or result.form not in (Form.PYTHON, Form.SCALAR):
            return [line]
        if fn in _DIVIDE:
            is_safe = not isinstance(op.args[1], Var) and op.args[1] != 0
            return [*([] if is_safe else raising(parts[1], "ZeroDivisionError")), line]
        return [line, *raising(spelt("{math}.isfinite({0})", [name]), "ArithmeticError")]
    if dtype != INT64:
        raise Declined(f"it computes with {dtype.name} values")
    if (fn is int or fn in _ROUNDINGS) and len(values) == 1 and values[0].dtype.kind == "f":
        rounded = f"{code.np}.{_ROUNDINGS.get(fn, 'trunc')}({texts[0]})"
        return [*within_range(texts[0]), f"{name} = {code.type_name(INT64)}({rounded})"]
    parts = operands(INT64)
    line = f"{name} = {spelt(_OF_INTS.get(fn), parts)}"
    if fn in _MODULO or fn in _FLOOR_DIVIDE:
        return [*raising(parts[1], "ZeroDivisionError"), *within_range(operands(FLOAT64)[0]), line]
    if fn not in (*_ADD, *_MULTIPLY, *_SIGN, *_POWER):
        return [line]
    sizes = [bits_of(code, part) for part in parts]
    size = sizes[0] + sizes[-1] if fn in _MULTIPLY else 64 if fn in _POWER else max(sizes) + 1
    code.bits[name] = min(size, EXACT_BITS + 1)
    if size <= EXACT_BITS:
        return [line]
    # Rounding could hide a sum's overflow only by cancelling, and then there is none.
    checks = within_range(spelt(_OF_FLOATS[fn], operands(FLOAT64)))
    return [*(raising(f"{parts[1]} >= 0", "ValueError") if fn in _POWER else []), *checks, line]


def _common(op: Op) -> np.dtype[Any]:
    """The type in which NumPy combines the operands, where a Python number gives way."""
    types = map(type_of, op.args)
    return np.result_type(
        *(t.dtype.type(0).item() if t.form is Form.PYTHON else t.dtype for t in types)
    )
