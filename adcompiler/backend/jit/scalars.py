"""Operations on single numbers, spelt so that Numba gives what Python and NumPy give.

Operands are cast to the type that NumPy computes in. Where Python would raise, or an int would
outgrow a machine word, the kernel raises, and the call is run again without it.
"""

import cmath
import math
import operator
import re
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
    is_elementwise,
    of_scipy,
)
from adcompiler.backend.jit import maths, words
from adcompiler.backend.jit.code import Code, Declined, Value
from adcompiler.backend.spelling import can_be_careful, literal
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Operand, Var, definition, type_of
from adcompiler.ir.types import Form

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, (bool, np.int64, np.float32, np.float64))
EXACT_BITS = 53  # an int of this size is also a float
LARGEST_POWER = 8  # that is multiplied out
# For the elements of arrays. A single number gets the C library's function, as it does in Python.
_VECTORISED = {
    getattr(np, name): getattr(maths, name)
    for name in [
        "exp",
        "expm1",
        "log",
        "log1p",
        "logaddexp",
        "sinh",
        "cosh",
        "tanh",
        "sin",
        "cos",
        "arctan",
        "arctan2",
        "hypot",
    ]
}
_OF_FLOATS = OF_FLOATS | {
    np.fmax: "{np}.fmax({0}, {1})",
    np.fmin: "{np}.fmin({0}, {1})",
    p.larger: "{where}({1} > {0}, {1}, {0})",
    p.smaller: "{where}({1} < {0}, {1}, {0})",
    **dict.fromkeys((np.deg2rad, np.radians, math.radians), f"{{0}} * {math.pi / 180}"),
    **dict.fromkeys((np.rad2deg, np.degrees, math.degrees), f"{{0}} * {180 / math.pi}"),
}
_OF_COMPLEX = {
    **ADD, **MULTIPLY, **DIVIDE, **POWER,
    **dict.fromkeys((operator.neg, np.negative), "-{0}"),
    **dict.fromkeys((operator.pos, np.positive, p.renew), "{0}"),
    np.conjugate: "{0}.conjugate()",
    **{getattr(module, f): f"{{np}}.{f}({{0}})"
       for f in ("exp", "log", "sqrt", "sin", "cos") for module in (np, cmath)},
}  # fmt: skip


def has_formula(fn: Any) -> bool:
    return is_elementwise(fn) or fn in _OF_FLOATS or fn in _OF_COMPLEX


def supported(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if not dtype.isnative or (dtype.char not in "fdFD" and dtype.kind not in "biu"):
        raise Declined(f"it computes with {dtype.name} values")
    return dtype


def constant(code: Code, number: Any, dtype: np.dtype[Any]) -> str:
    if dtype.kind in "iu" and not abs(number) < 2**EXACT_BITS:
        raise Declined("it computes with very large ints")
    number = np.array(number).astype(supported(dtype)).item()
    if isinstance(number, complex):
        parts = (literal(part, code.module) for part in (number.real, number.imag))
        return converted(code, f"complex({', '.join(parts)})", np.dtype(complex), dtype)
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
    if not np.can_cast(have, supported(want), "same_kind" if want.kind in "fc" else "safe"):
        raise Declined(f"it converts {have.name} to {want.name}")
    return f"{code.type_name(want)}({text})"


def bits_of(code: Code, text: str) -> int:
    digits = text.strip("(-)")
    return int(digits).bit_length() if digits.isdigit() else code.bits.get(text, 64)


def within_range(code: Code, text: str) -> str:
    return code.requiring(f"abs({text}) < 2.0**{EXACT_BITS}")


def assignment(code: Code, op: Op, values: list[Value], name: str, texts: list[str]) -> list[str]:
    """The lines that give `name` one element of the result of an elementwise operation."""
    return _Element(code, op, values, name, texts).lines()


def _winners(op: Op) -> list[int]:
    """The operands whose zeros have to win over an infinity that a mask may have hidden.

    Such masks are common, as on the diagonal of a table of distances. NumPy takes other cases.
    """

    def has_poles(x: Operand) -> bool:
        maker = definition(x)
        if maker and maker.fn in POWER:
            return not (isinstance(n := maker.args[1], int | float) and n >= 1)
        return bool(maker and maker.fn in DIVIDE and type_of(maker.args[1]).rank)

    if not can_be_careful(op) or not isinstance(op.args[0], Var):
        return []
    if op.fn is operator.truediv:
        return [0] if type_of(op.args[1]).rank else []
    return [1 - at for at, x in enumerate(op.args) if op.fn is operator.mul and has_poles(x)]


class _Element:
    def __init__(
        self, code: Code, op: Op, values: list[Value], name: str, texts: list[str]
    ) -> None:
        self.code, self.op, self.values, self.name, self.texts = code, op, values, name, texts
        self.fn, self.result = p.AUGMENTED.get(op.fn, op.fn), op.results[0].type
        self.dtype = supported(self.result.dtype)

    def operands(self, want: np.dtype[Any], first: int = 0) -> list[str]:
        pairs = zip(self.texts[first:], self.values[first:], strict=True)
        return [converted(self.code, text, value.dtype, want) for text, value in pairs]

    def spelt(self, template: str | None, parts: list[str]) -> str:
        module = self.code.module
        if template is None or len(parts) != 1 + ("{1}" in template) or self.op.kwargs:
            raise Declined(f"Numba is given no formula for this {table.name_of(self.op.fn)}")
        fields = {"math": module.module("math", math)} if "{math}" in template else {}
        fields |= {"where": module.reference(words.where)} if "{where}" in template else {}
        return template.format(*parts, np=self.code.np, **fields)

    def lines(self) -> list[str]:
        fn, name, dtype, values = self.fn, self.name, self.dtype, self.values
        if fn is np.where and len(values) == 3:
            test = converted(self.code, self.texts[0], values[0].dtype, BOOL)
            return [f"{name} = {self.code.call(words.where, test, *self.operands(dtype, 1))}"]
        if fn in TESTS:
            common = common_dtype(self.op)
            if common.kind == "f" and all(value.dtype.kind in "iu" for value in values):
                raise Declined("no type holds both of the ints that it compares")
            if common.kind in "iu" and all(np.can_cast(value.dtype, INT64) for value in values):
                common = INT64  # which also holds any int of Python's that is in a kernel
            if common.kind == "c" and re.search("[<>]", TESTS[fn]):
                raise Declined("it orders complex numbers")
            return [f"{name} = {self.spelt(TESTS[fn], self.operands(common))}"]
        if dtype == BOOL:
            return [f"{name} = {self.spelt(OF_BOOLS.get(fn), self.operands(BOOL))}"]
        if dtype.kind in "fc":
            return self.inexact()
        if dtype != INT64:
            raise Declined(f"it computes with {dtype.name} values")
        return self.integer()

    def inexact(self) -> list[str]:
        code, op, fn, name = self.code, self.op, self.fn, self.name
        working = common_dtype(op) if op.fn in p.AUGMENTED else self.dtype
        is_complex = any(kind.kind == "c" for kind in (working, *(x.dtype for x in self.values)))
        *lines, text = self.of_complex(working) if is_complex else self.of_floats(working)
        is_exact = working == self.dtype and (fn in ADD or fn in MULTIPLY or fn in DIVIDE)
        if self.dtype.char not in "dD" and (is_complex or not is_exact):
            text = f"{code.type_name(self.dtype)}({text})"
        lines.append(f"{name} = {text}")
        if op.derived or fn in TOTAL or self.result.form not in (Form.PYTHON, Form.SCALAR):
            return lines
        if fn in DIVIDE:
            is_safe = not isinstance(op.args[1], Var) and op.args[1] != 0
            return lines if is_safe else [code.requiring(f"{self.texts[1]} != 0"), *lines]
        return [*lines, code.requiring(f"abs({name}) < {code.np}.inf")]

    def of_floats(self, dtype: np.dtype[Any]) -> list[str]:
        """Lines, and then an expression."""
        code, fn, parts = self.code, self.fn, self.operands(dtype)
        text = self.spelt(_OF_FLOATS.get(fn) or of_scipy(fn), parts)
        if self.result.rank and (zeros := [parts[at] for at in _winners(self.op)]):
            test = " | ".join(f"({x} == 0)" for x in zeros) if zeros[1:] else f"{zeros[0]} == 0"
            return [code.call(words.where, test, constant(code, 0, dtype), text)]
        if fn in POWER:
            return self.power(parts[0], dtype) or [text]
        if not self.result.rank or not (fn in _VECTORISED or ".exp(" in text):
            return [text]
        if ".exp(" in text:
            exp = maths.exp if dtype == FLOAT64 else maths.exp_single
            return [re.sub(r"\w+\.exp(?=\()", code.module.reference(exp), text)]
        parts = [converted(code, part, dtype, FLOAT64) for part in parts]
        lines = self.watching(parts[0]) if fn in (np.sin, np.cos) else []
        return [*lines, code.call(_VECTORISED[fn], *parts)]

    def watching(self, angle: str) -> list[str]:
        code = self.code
        if not code.wide:
            code.wide = code.name("has_wide_angle")
            code.scopes[0].parts.insert(0, f"{code.wide} = False")
        return [f"{code.wide} |= {code.call(maths.is_wide, angle)}"]

    def power(self, base: str, dtype: np.dtype[Any]) -> list[str] | None:
        """A small one, whole or half. `pow` takes ten times as long, for the last bit or two."""
        exponent = self.op.args[1]
        if not isinstance(exponent, int | float | np.floating | np.integer) or not exponent:
            return None
        whole, half = divmod(abs(float(exponent)), 1)
        if half not in ((0, 0.5) if dtype.kind == "f" else (0,)) or whole > LARGEST_POWER:
            return None
        wide = np.promote_types(dtype, float) if whole + half > 2 else dtype
        factors = [converted(self.code, base, dtype, wide)] * int(whole)
        # Unlike `pow`, a root would make NaN of minus infinity, which a comparison could hide.
        root = "{np}.sqrt({where}({0} == -{np}.inf, -{0}, {0}))" if exponent != 0.5 else None
        factors += [self.spelt(root or "{np}.sqrt({0})", [base])] if half else []
        product = " * ".join(factors)
        product = f"abs({product})" if half and root else product
        return [product if exponent > 0 else f"{constant(self.code, 1, wide)} / ({product})"]

    def of_complex(self, dtype: np.dtype[Any]) -> list[str]:
        code, fn, z = self.code, self.fn, self.texts[0]
        if fn in SIGN and dtype.kind == "f":
            parts = [f"{code.type_name(FLOAT64)}({z}.{part})" for part in ("real", "imag")]
            return [code.call(maths.hypot, *parts)]
        if dtype.kind != "c":
            raise Declined(f"Numba is given no formula for this {table.name_of(fn)}")
        parts = self.operands(dtype)
        if fn in DIVIDE and self.values[1].dtype.kind != "c":
            r, z = converted(code, self.texts[1], self.values[1].dtype, FLOAT64), parts[0]
            return [code.call(maths.complex_over, z, r)]
        if fn is np.exp and self.result.rank:
            z = converted(code, parts[0], dtype, np.dtype(complex))
            return [*self.watching(f"{z}.imag"), code.call(maths.complex_exp, z)]
        text = self.spelt(_OF_COMPLEX.get(fn), parts)
        return (self.power(parts[0], dtype) if fn in POWER else None) or [text]

    def integer(self) -> list[str]:
        code, fn, name, texts = self.code, self.fn, self.name, self.texts
        if (fn is int or fn in ROUNDINGS) and len(texts) == 1 and self.values[0].dtype.kind == "f":
            rounded = f"{code.np}.{ROUNDINGS.get(fn, 'trunc')}({texts[0]})"
            return [within_range(code, texts[0]), f"{name} = {code.type_name(INT64)}({rounded})"]
        parts = self.operands(INT64)
        line = f"{name} = {self.spelt(OF_INTS.get(fn), parts)}"
        if not self.result.rank and (fn not in POWER or (code.size(parts[1:]) or 64) < 64):
            code.estimate(name, line.partition("= ")[2])
        if all(part.isdigit() or part in code.natural for part in parts):
            if fn in (*MULTIPLY, *MODULO, *FLOOR_DIVIDE, operator.add):
                code.natural.add(name)
        if fn in MODULO or fn in FLOOR_DIVIDE:
            lines = [] if parts[1].strip("0").isdigit() else [code.requiring(f"{parts[1]} != 0")]
            if bits_of(code, parts[0]) > EXACT_BITS:
                lines.append(within_range(code, self.operands(FLOAT64)[0]))
            code.bits[name] = bits_of(code, parts[fn in MODULO])
            return [*lines, line]
        if fn not in (*ADD, *MULTIPLY, *SIGN, *POWER):
            return [line]
        sizes = [bits_of(code, part) for part in parts]
        size = sizes[0] + sizes[-1] if fn in MULTIPLY else 64 if fn in POWER else max(sizes) + 1
        code.bits[name] = min(size, EXACT_BITS + 1)
        if size <= EXACT_BITS:
            return [line]
        # Rounding could hide a sum's overflow only by cancelling, and then there is none.
        check = within_range(code, self.spelt(OF_FLOATS[fn], self.operands(FLOAT64)))
        return [*([code.requiring(f"{parts[1]} >= 0")] if fn in POWER else []), check, line]
