"""One element of an operation's result, as an expression of CUDA C++."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend import fusible
from adcompiler.backend.spelling import can_be_careful
from adcompiler.devices.transfers import to_device
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Operand, Var, type_of
from adcompiler.ir.types import Form, broadcast

BOOL = np.dtype(bool)
C_TYPES: dict[np.dtype[Any], str] = {
    BOOL: "bool",
    np.dtype(np.int64): "long long",
    np.dtype(np.float32): "float",
    np.dtype(np.float64): "double",
}
Spell = Callable[[Operand, np.dtype[Any]], str]  # an operand's element, as this dtype

_SIGNS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.BitAnd: "&", ast.BitOr: "|",
    ast.BitXor: "^", ast.USub: "-", ast.Not: "!", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<",
    ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
# The functions of the formulas that C++ lacks, or that treat a NaN differently there.
_FUNCTIONS = {
    "maximum": "{0} != {0} || {0} > {1} ? {0} : {1}",
    "minimum": "{0} != {0} || {0} < {1} ? {0} : {1}",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    "logaddexp": "{0} == {1} ? {0} + log(2.0) : fmax({0}, {1}) + log1p(exp(-fabs({0} - {1})))",
}
_ZERO_WINS: dict[Any, str] = {
    operator.mul: "{0} == 0 || {1} == 0 ? 0 : {0} * {1}",
    operator.truediv: "{0} == 0 || isinf({1}) ? 0 : {0} / {1}",
}
_COPIES = (support.copied, np.ndarray.copy, np.copy, p.cast)
_FILLS: dict[Any, int] = {np.zeros: 0, np.ones: 1}


def is_operand(x: Operand) -> bool:
    """Whether a kernel can take it: a number, or an array on the device of a known dtype."""
    kind = type_of(x)
    if not kind.is_numeric or kind.unset or kind.dtype not in C_TYPES:
        return False
    if isinstance(x, int):
        return abs(x) < 2**63
    return kind.is_scalar or (kind.device and (kind.form is Form.ANY or kind.narrowest is None))


def gives_an_array(op: Op) -> bool:
    if op.effect or op.watched or op.packing or len(op.results) != 1:
        return False
    return op.results[0].type.form is Form.ARRAY and is_operand(op.results[0])


def filling(op: Op) -> tuple[Operand, Operand] | None:
    """The value and the shape of an array that only repeats something, and so needs no memory."""
    rank, (first, second, *_) = op.results[0].type.rank, (*op.args, None, None)
    if op.kwargs.keys() - {"dtype"} or rank is None or not op.args:
        return None
    if op.fn in _FILLS:
        return _FILLS[op.fn], first
    found = {support.spread: (first, second), np.full: (second, first), to_device: (first, ())}
    if op.fn not in found or (op.fn is to_device and rank):
        return None
    value = found[op.fn][0]
    fits = is_operand(value) and type_of(value).rank in range(rank + 1)
    return found[op.fn] if fits and _can_cast(value, op) else None


def _can_cast(x: Operand, op: Op) -> bool:
    return op.results[0].type.dtype.kind != "i" or type_of(x).dtype.kind != "f"


def element(op: Op, spell: Spell, careful: bool = False) -> str | None:
    """None unless it is elementwise and has a formula. With `careful`, zero wins."""
    fn, dtype = p.AUGMENTED.get(op.fn, op.fn), op.results[0].type.dtype
    if op.kwargs or not op.args:
        return None
    if fn in _COPIES and len(op.args) == 1 + (fn is p.cast):
        return spell(x, dtype) if is_operand(x := op.args[0]) and _can_cast(x, op) else None
    if not all(map(is_operand, op.args)) or not _keeps_its_shape(op):
        return None
    if fn is np.where and len(op.args) == 3:
        test, a, b = op.args
        return f"{spell(test, BOOL)} ? {spell(a, dtype)} : {spell(b, dtype)}"
    working = fusible.common_dtype(op) if fn in fusible.TESTS or op.fn in p.AUGMENTED else dtype
    template = _template(fn, working)
    if not template or len(op.args) != 1 + ("{1}" in template):
        return None
    if fn in fusible.POWER and not isinstance(op.args[1], Var):
        template = {2: "{0} * {0}", 0.5: "sqrt({0})"}.get(op.args[1], template)  # type: ignore[arg-type]
    if careful and op.fn in _ZERO_WINS and can_be_careful(op):
        text: str | None = _ZERO_WINS[op.fn]
    else:
        text = _translated(template, working)
    return text and text.format(*(spell(x, working) for x in op.args))


def _keeps_its_shape(op: Op) -> bool:
    """An augmented assignment raises where a kernel would broadcast its target."""
    if op.fn not in p.AUGMENTED or op.derived:
        return True
    return broadcast(*(type_of(x).dims for x in op.args)) == op.results[0].type.dims


def _template(fn: Any, dtype: np.dtype[Any]) -> str | None:
    if fn in fusible.TESTS:
        is_binary = "{1}" in fusible.TESTS[fn]
        return fusible.TESTS[fn] if dtype in C_TYPES and (is_binary or dtype.kind == "f") else None
    if dtype.kind == "f":
        return fusible.OF_FLOATS.get(fn) or fusible.of_scipy(fn)
    if dtype == BOOL:
        return fusible.OF_BOOLS.get(fn)
    return fusible.OF_INTS.get(fn) if fn not in (*fusible.POWER, *fusible.SIGN) else None


def _translated(template: str, dtype: np.dtype[Any]) -> str | None:
    """A formula of Python's in C++, with the same fields. None if C++ has no such operator."""

    def part(node: ast.expr) -> str:
        return whole(node) if isinstance(node, ast.Name | ast.Constant) else f"({whole(node)})"

    def whole(node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return f"{{{name[1:]}}}"
            case ast.Constant(value):
                return constant(value, dtype)
            case ast.BinOp(left, ast.Pow(), right):
                return f"pow({whole(left)}, {whole(right)})"
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return f"{part(left)} {_SIGNS[type(sign)]} {part(right)}"
            case ast.UnaryOp(unary, operand):
                return f"{_SIGNS[type(unary)]}{part(operand)}"
            case ast.Call(ast.Attribute(_, name) | ast.Name(name), args) if name in _FUNCTIONS:
                return _FUNCTIONS[name].format(*map(part, args))
            case ast.Call(ast.Attribute(_, name) | ast.Name(name), args):
                return f"{'fabs' if name == 'abs' else name}({', '.join(map(whole, args))})"
        raise KeyError(node)

    try:
        return whole(ast.parse(template.format("x0", "x1", np="np", math="math"), mode="eval").body)
    except KeyError:
        return None


def constant(number: Any, dtype: np.dtype[Any]) -> str:
    with np.errstate(over="ignore"):
        value = np.array(number).astype(dtype).item()
    if dtype == BOOL:
        return str(value).lower()
    if math.isfinite(value):
        text = f"{value}LL" if dtype.kind == "i" else repr(value) + "f" * (dtype == np.float32)
        return f"({text})" if text[0] == "-" else text
    # NVRTC knows neither INFINITY nor NAN.
    return f"({C_TYPES[dtype]})({0.0 if math.isnan(value) else math.copysign(1, value)} / 0.0)"
