"""Spelling operations and constants as Python expressions."""

import ast
import cmath
import enum
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support, table
from adcompiler.backend.module import Module
from adcompiler.devices.transfers import to_device, to_host
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Operand, Var, type_of
from adcompiler.ir.shapes import index_parts
from adcompiler.ir.simplify import SCALAR_FUNCTIONS
from adcompiler.ir.types import FLOAT, Form

BINARY: dict[Any, Any] = {
    operator.add: ast.Add, operator.sub: ast.Sub, operator.mul: ast.Mult, operator.truediv: ast.Div,
    operator.floordiv: ast.FloorDiv, operator.mod: ast.Mod, operator.pow: ast.Pow,
    operator.matmul: ast.MatMult, operator.lshift: ast.LShift, operator.rshift: ast.RShift,
    operator.or_: ast.BitOr, operator.and_: ast.BitAnd, operator.xor: ast.BitXor,
}  # fmt: skip
_UNARY: dict[Any, Any] = {
    operator.neg: ast.USub, operator.pos: ast.UAdd, operator.invert: ast.Invert,
    operator.not_: ast.Not,
}  # fmt: skip
_COMPARISONS: dict[Any, Any] = {
    operator.eq: ast.Eq, operator.ne: ast.NotEq, operator.lt: ast.Lt, operator.le: ast.LtE,
    operator.gt: ast.Gt, operator.ge: ast.GtE,
}  # fmt: skip
# On an array, the method or attribute skips NumPy's dispatch.
_METHODS = {np.sum: "sum", np.max: "max", np.min: "min", np.reshape: "reshape", np.dot: "dot"}
_ATTRIBUTES = {
    np.shape: "shape",
    np.size: "size",
    np.transpose: "T",
    np.real: "real",
    np.imag: "imag",
}
_GUARDED = {
    operator.mul: support.times,
    operator.truediv: support.over,
    operator.pow: support.power,
    **dict.fromkeys((operator.matmul, np.matmul, support.contract), support.contract),
}
_ARRAY_FUNCTIONS = {scalar: array for array, scalar in SCALAR_FUNCTIONS.items()}


def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def can_be_careful(op: Op) -> bool:
    """Whether the operation reads differently where zero has to win."""
    if not op.derived or not op.results or not op.results[0].type.is_inexact:
        return False
    if op.fn in (operator.mul, operator.truediv):
        factors = op.args if op.fn is operator.mul else op.args[1:]
        return not any(
            isinstance(x, int | float | complex | np.number) and x != 0 and cmath.isfinite(x)
            for x in factors
        )
    return op.fn is operator.pow or op.fn in _ARRAY_FUNCTIONS or len(_factors(op)) >= 2


def _factors(op: Op) -> list[int]:
    """The positions of the arguments that a multilinear operation multiplies."""
    rule = table.lookup(op.fn)
    if not rule or rule.kind is not table.Kind.LINEAR or rule.jointly or op.packing:
        return []
    names = rule.bind(op.args, op.kwargs)
    return [at for at, name in enumerate(list(names)[: len(op.args)]) if name in rule.vjps]


class Speller:
    def __init__(self, module: Module, variable: Callable[[Var], ast.expr], careful: bool) -> None:
        self.module, self.variable, self.careful = module, variable, careful

    def operand(self, value: Operand) -> ast.expr:
        if isinstance(value, Var):
            return self.variable(value)
        if isinstance(value, tuple | list):
            node = ast.Tuple if isinstance(value, tuple) else ast.List
            return node([self.operand(item) for item in value], ast.Load())
        if isinstance(value, slice):
            return self.call(slice, value.start, value.stop, value.step)
        return parsed(literal(value, self.module))

    def test(self, value: Operand) -> ast.expr:
        return _for_truth(self.operand(value))

    def index(self, index: Operand) -> ast.expr:
        if isinstance(index, slice):
            bounds = (index.start, index.stop, index.step)
            return ast.Slice(*(None if bound is None else self.operand(bound) for bound in bounds))
        if isinstance(index, tuple):
            parts = [self.index(x) if isinstance(x, slice) else self.operand(x) for x in index]
            return ast.Tuple(parts, ast.Load())
        return self.operand(index)

    def subscript(self, array: Operand, index: Operand) -> ast.Subscript:
        node = self.operand(array)
        *rows, last = index_parts(index) if type_of(array).as_lists else [index]
        for row in rows:
            node = ast.Subscript(node, self.operand(row), ast.Load())
        return ast.Subscript(node, self.index(last), ast.Load())

    def call(self, fn: Any, /, *args: Any, **kwargs: Any) -> ast.expr:
        def node(value: Any) -> ast.expr:
            return value if isinstance(value, ast.expr) else self.operand(value)

        function = fn if isinstance(fn, ast.expr) else parsed(self.module.reference(fn))
        keywords = [ast.keyword(name, node(value)) for name, value in kwargs.items()]
        return ast.Call(function, [node(arg) for arg in args], keywords)

    def placed(self, fn: Any, on_device: bool) -> Any:
        """A function to call, in its form for the device if that is wanted."""
        return parsed(self.module.device_reference(fn)) if on_device else fn

    def method(self, receiver: Any, name: str, /, *args: Any, **kwargs: Any) -> ast.expr:
        owner = receiver if isinstance(receiver, ast.expr) else self.operand(receiver)
        return self.call(ast.Attribute(owner, name, ast.Load()), *args, **kwargs)

    def copy(self, node: ast.expr, of: Var) -> ast.expr:
        if of.type.as_lists:
            return self.method(self.call(np.array, node), "tolist")
        if of.type.form is Form.ANY or of.type.unset:
            return self.call(self.placed(support.copied, of.type.on_device), node)
        return self.method(node, "copy")

    def expression(self, op: Op) -> ast.expr:
        fn: Any = p.AUGMENTED.get(op.fn, op.fn)
        args = op.args
        if self.careful and can_be_careful(op):
            return self._careful(op)
        if fn is operator.pow and op.derived and _may_turn_complex(*args):
            return self.call(math.pow, *args)
        if fn in BINARY:
            return ast.BinOp(self.operand(args[0]), BINARY[fn](), self.operand(args[1]))
        if fn is operator.neg:
            return _negated(self.operand(args[0]))
        if fn in _UNARY:
            return ast.UnaryOp(_UNARY[fn](), self.operand(args[0]))
        if fn in _COMPARISONS:
            return ast.Compare(self.operand(args[0]), [_COMPARISONS[fn]()], [self.operand(args[1])])
        if fn is operator.getitem and op.derived and type_of(args[0]).form is Form.SCALAR:
            array = self.call(np.asarray, args[0])  # it may be a Python float
            return ast.Subscript(array, self.index(args[1]), ast.Load())
        if fn in _SPECIAL:
            return _SPECIAL[fn](self, *args)
        first = type_of(args[0]) if args else None
        if first and first.form is Form.ARRAY and not first.unset:
            if fn in _METHODS and "shape" not in op.kwargs:
                return self.method(args[0], _METHODS[fn], *args[1:], **op.kwargs)
            if fn in _ATTRIBUTES and len(args) == 1 and not op.kwargs:
                return ast.Attribute(self.operand(args[0]), _ATTRIBUTES[fn], ast.Load())
        if first and first.is_scalar and fn in (np.real, np.imag) and isinstance(args[0], Var):
            return ast.Attribute(self.operand(args[0]), _ATTRIBUTES[fn], ast.Load())
        if hasattr(fn, "__objclass__") or (
            first
            and first.cls
            and hasattr(first.cls, fn.__name__)
            and getattr(first.cls, fn.__name__) is fn
        ):
            return self.method(args[0], fn.__name__, *args[1:], **op.kwargs)
        return self.call(self.placed(fn, op.on_device and not op.effect), *args, **op.kwargs)

    def _careful(self, op: Op) -> ast.expr:
        if op.fn in _ARRAY_FUNCTIONS:
            return self.call(float, self.call(_ARRAY_FUNCTIONS[op.fn], *op.args))
        if op.fn in _GUARDED:
            return self.call(self.placed(_GUARDED[op.fn], op.on_device), *op.args)
        function, guarded = (self.placed(fn, op.on_device) for fn in (op.fn, support.multilinear))
        names = {at: f"factor{at}_" for at in _factors(op)}
        if len(names) == len(op.args) and not op.kwargs:
            named = function if op.on_device else parsed(self.module.reference(function))
            return self.call(guarded, named, *op.args)
        args = (ast.Name(names[at]) if at in names else arg for at, arg in enumerate(op.args))
        params = ast.arguments([], [*map(ast.arg, names.values())], None, [], [], None, [])
        product = ast.Lambda(params, self.call(function, *args, **op.kwargs))
        return self.call(guarded, product, *(op.args[at] for at in names))

    def _quotient(self, a: Operand, b: Operand) -> ast.expr:
        plain = ast.BinOp(self.operand(a), ast.Div(), self.operand(b))
        return ast.IfExp(self.operand(b), plain, self.call(np.divide, a, b))

    def _upload(self, x: Operand) -> ast.expr:
        """A region that runs among other code may be given the same array again and again."""
        is_data = self.module.is_read_again and type_of(x).is_array and not type_of(x).device
        return self.call(to_device if is_data else self.placed(np.asarray, True), x)

    def _cast(self, x: Operand, dtype: Any) -> ast.expr:
        if type_of(x).form is Form.ANY:
            array = self.call(self.placed(np.asarray, type_of(x).device), x)
            return self.method(array, "astype", dtype)
        return (
            self.method(x, "astype", dtype)
            if type_of(x).is_array
            else self.call(np.dtype(dtype).type, x)
        )


_SPECIAL: dict[Any, Callable[..., ast.expr]] = {
    operator.getitem: Speller.subscript,
    p.cast: Speller._cast,
    p.choice: lambda s, test, a, b: ast.IfExp(s.test(test), s.operand(a), s.operand(b)),
    to_device: Speller._upload,
    to_host: lambda s, x: s.method(parsed(s.module.cupy()), "asnumpy", x),
    p.quotient: Speller._quotient,
    **dict.fromkeys((p.make_list, p.same), Speller.operand),
    p.detached: lambda s, x: s.call(p.detached, x) if s.module.is_read_again else s.operand(x),
    p.new_tape: lambda s: s.operand([]),
    support.copied: lambda s, x: s.copy(s.operand(x), x),
    p.renew: lambda s, x: ast.BinOp(s.operand(x), ast.Mult(), ast.Constant(1)),
    p.larger: lambda s, a, b: s.call(max, a, b),
    p.smaller: lambda s, a, b: s.call(min, a, b),
    p.least: lambda s, *counts: s.call(min, *counts),
    p.trip_count: lambda s, *bounds: s.call(len, s.call(range, *range_arguments(bounds))),
}


def _may_turn_complex(base: Operand, exponent: Operand) -> bool:
    """`**` on Python's floats does so for a negative base, where a real derivative is expected."""
    is_whole = isinstance(exponent, float) and exponent.is_integer()
    return type_of(base) == FLOAT == type_of(exponent) and not is_whole


def _negated(node: ast.expr) -> ast.expr:
    """`-(2 * x)` as `-2 * x`, which is one pass fewer over an array."""
    first = node
    while isinstance(first, ast.BinOp) and isinstance(first.op, ast.Mult | ast.Div):
        if isinstance(first.left, ast.Constant):
            first.left = ast.UnaryOp(ast.USub(), first.left)
            return node
        first = first.left
    return ast.UnaryOp(ast.USub(), node)


def _for_truth(node: ast.expr) -> ast.expr:
    """The plainest expression that has the same truth."""
    match node:
        case ast.Call(ast.Name("bool"), [inner]):
            return _for_truth(inner)
        case ast.UnaryOp(ast.Not(), inner):
            return opposite(_for_truth(inner))
        case ast.IfExp(test, inner, ast.Constant(False)):
            return _joined(ast.And(), test, _for_truth(inner))
        case ast.IfExp(test, ast.Constant(True), inner):
            return _joined(ast.Or(), test, _for_truth(inner))
    return node


def _joined(word: ast.boolop, *tests: ast.expr) -> ast.expr:
    parts = (
        test.values if isinstance(test, ast.BoolOp) and type(test.op) is type(word) else [test]
        for test in tests
    )
    return ast.BoolOp(word, [test for part in parts for test in part])


def opposite(test: ast.expr) -> ast.expr:
    """`not a < b` stays as it is, since it differs from `a >= b` for a NaN."""
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return inner
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], right):
            return ast.Compare(
                left, [ast.Eq() if isinstance(sign, ast.NotEq) else ast.NotEq()], right
            )
    return ast.UnaryOp(ast.Not(), test)


def range_arguments(bounds: tuple[Operand, ...]) -> tuple[Operand, ...]:
    start, stop, step = bounds
    return bounds if step != 1 else (start, stop) if start != 0 else (stop,)


def tuple_of(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def literal(value: Any, module: Module) -> str:
    """Source for a constant."""
    if isinstance(value, np.generic):
        return f"{module.reference(type(value))}({literal(value.item(), module)})"
    if isinstance(value, np.dtype):
        return module.reference(value.type)
    if type(value) is float and (value == math.pi or not math.isfinite(value)):
        name = "pi" if value == math.pi else repr(abs(value))
        return f"{'-' * (value < 0)}{module.module('math', math)}.{name}"
    if type(value) is complex and (value.real or not cmath.isfinite(value) or value.imag <= 0):
        return f"complex({literal(value.real, module)}, {literal(value.imag, module)})"
    if isinstance(value, enum.Enum):
        return f"{module.reference(type(value))}[{value.name!r}]"
    if type(value) in (bool, int, float, complex, str, bytes, range) or value is None:
        return repr(value)
    if type(value) is tuple:
        return f"({''.join(literal(item, module) + ', ' for item in value)})"
    return "..." if value is Ellipsis else module.reference(value)
