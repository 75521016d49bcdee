"""What can be fused into one loop, and its formula for one element. Numba and CuPy share these.

A formula is a Python expression with a field for each operand, and for the modules `math` and `np`.
"""

import math
import operator
import sys
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, type_of
from adcompiler.ir.types import Form


def _each(template: str, *functions: Any) -> dict[Any, str]:
    return dict.fromkeys(functions, template)


_SAME_NAME = "exp expm1 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh"
_ARCS = "sin cos tan sinh cosh tanh"
ADD = _each("{0} + {1}", operator.add, np.add) | _each("{0} - {1}", operator.sub, np.subtract)
MULTIPLY = _each("{0} * {1}", operator.mul, np.multiply) | {np.square: "{0} * {0}"}
SIGN = _each("-{0}", operator.neg, np.negative) | _each("abs({0})", abs, operator.abs, np.absolute)
MODULO = _each("{0} % {1}", operator.mod, np.remainder)
# Numba's `np.floor_divide` rounds the quotient first, and so makes 10 of 1.0 // 0.1.
FLOOR_DIVIDE = _each("{0} // {1}", operator.floordiv, np.floor_divide)
POWER = _each("{0} ** {1}", operator.pow, np.power, math.pow)
DIVIDE = _each("{0} / {1}", operator.truediv, np.divide)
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
TOTAL = {  # these never raise
    **ADD, **MULTIPLY, **SIGN, **_SAME, **_ORDER,
    np.sign: "{np}.sign({0})",
    **_each("abs({0})", np.fabs, math.fabs),
}  # fmt: skip
OF_FLOATS = {
    **TOTAL, **POWER, **DIVIDE, **MODULO, **FLOOR_DIVIDE,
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
OF_INTS = {
    **ADD, **MULTIPLY, **SIGN, **_SAME, **_ORDER, **MODULO, **FLOOR_DIVIDE, **_BITWISE,
    **POWER, operator.index: "{0}", support.wrapped: "{0}",
}  # fmt: skip
OF_BOOLS = {
    **_BITWISE, bool: "{0}",
    np.logical_and: "{0} & {1}", np.logical_or: "{0} | {1}", np.logical_xor: "{0} ^ {1}",
    **_each("not {0}", operator.not_, operator.invert, np.logical_not, np.invert),
}  # fmt: skip
TESTS = {
    **_each("{0} == {1}", operator.eq, np.equal), **_each("{0} != {1}", operator.ne, np.not_equal),
    **_each("{0} < {1}", operator.lt, np.less), **_each("{0} <= {1}", operator.le, np.less_equal),
    **_each("{0} > {1}", operator.gt, np.greater),
    **_each("{0} >= {1}", operator.ge, np.greater_equal),
    **{getattr(m, f): f"{{np}}.{f}({{0}})" for f in ("isnan", "isinf", "isfinite")
       for m in (np, math)},
}  # fmt: skip
ROUNDINGS = {math.floor: "floor", math.ceil: "ceil", math.trunc: "trunc", round: "rint"}
_SCIPY = {
    "erf": "{math}.erf({0})",
    "erfc": "{math}.erfc({0})",
    "gammaln": "{math}.lgamma({0})",
    "expit": "1.0 / (1.0 + {math}.exp(-{0}))",
}
REDUCTIONS: dict[Any, str] = {
    np.sum: "sum", np.mean: "mean", np.max: "max", np.amax: "max", np.min: "min", np.amin: "min",
    np.any: "any", np.all: "all",
}  # fmt: skip


def of_scipy(fn: Any) -> str | None:
    name = getattr(fn, "__name__", "")
    is_scipys = name in _SCIPY and getattr(sys.modules.get("scipy.special"), name, None) is fn
    return _SCIPY[name] if is_scipys else None


def is_elementwise(fn: Any) -> bool:
    tables = (OF_FLOATS, OF_INTS, OF_BOOLS, TESTS, ROUNDINGS, p.AUGMENTED, (np.where,))
    return any(fn in known for known in tables) or bool(of_scipy(fn))


def common_dtype(op: Op) -> np.dtype[Any]:
    """The type in which NumPy combines the operands, where a Python number gives way."""
    types = map(type_of, op.args)
    return np.result_type(
        *(t.dtype.type(0).item() if t.form is Form.PYTHON else t.dtype for t in types)
    )
