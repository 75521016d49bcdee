"""Algebraic rewrites, tried on each operation as it is built.

The author's arithmetic is kept as written, so that the value is that of a plain call.
Only derivative code is rearranged.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from operator import add, mul, neg, sub, truediv
from typing import Any, Protocol

import numpy as np

from adcompiler import support
from adcompiler.devices.transfers import to_device
from adcompiler.errors import Location
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Operand, Var, definition, type_of, variables
from adcompiler.ir.shapes import dims_of_shape, is_basic, names_each_once
from adcompiler.ir.types import FLOAT, INT, PYTHON_DTYPES, Form, broadcast

KEEP: Operand = NotImplemented
# On a Python float these are many times faster than NumPy's.
SCALAR_FUNCTIONS = {
    getattr(np, name): getattr(math, name)
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "log", "sqrt")
}


class Target(Protocol):
    """What a rewrite needs of the builder."""

    derived: bool
    location: Location | None

    def deriving(self) -> AbstractContextManager[None]: ...
    def zeros(self, like: Operand) -> Operand: ...
    def apply(self, fn: Callable[..., Any], *args: Operand, **kwargs: Operand) -> Operand: ...
    def outermost_of_shape(self, x: Var) -> Var: ...


def simplified(
    b: Target, fn: Callable[..., Operand], args: tuple[Operand, ...], kwargs: dict[str, Operand]
) -> Operand:
    """A simpler value for the call, or NotImplemented."""
    if is_constant_arithmetic(fn, args):
        try:
            return fn(*args, **kwargs)
        except (ArithmeticError, TypeError, ValueError):
            return KEEP
    if b.derived and (kwargs.get("keepdims") is False or kwargs.get("axis", 0) is None):
        given = {
            k: v for k, v in kwargs.items() if (k, v) not in (("keepdims", False), ("axis", None))
        }
        if fn is np.sum:
            return b.apply(fn, *args, **given)
    if b.derived and fn is np.sum and list(kwargs) == ["axis"] and len(args) == 1:
        return _sum_along(b, args[0], kwargs["axis"])
    if kwargs:
        return KEEP
    if b.derived and fn in _COMMUTE_WITH_CONJUGATION:
        if (moved := _past_conjugation(b, fn, args)) is not KEEP:
            return moved
    if fn in _ALWAYS:
        return _ALWAYS[fn](b, *args)
    if not b.derived:
        return KEEP
    if fn in SCALAR_FUNCTIONS and type_of(args[0]) == FLOAT:
        return b.apply(SCALAR_FUNCTIONS[fn], *args)
    if fn in (truediv, neg):
        moved = _past_spread(b, fn, args)
        if moved is not KEEP:
            return moved
    return _IN_DERIVATIVES[fn](b, *args) if fn in _IN_DERIVATIVES else KEEP


def zeros(b: Target, like: Operand) -> Operand:
    t = type_of(like)
    if t.item:
        return b.apply(support.zeros_like_items, like)
    if t.is_scalar:
        return 0j if t.is_complex else 0.0
    dtype = t.dtype if t.is_inexact else FLOAT.dtype
    return b.apply(np.zeros, b.apply(np.shape, like), *([] if dtype == FLOAT.dtype else [dtype]))


def is_constant_arithmetic(fn: object, args: Iterable[Operand]) -> bool:
    is_built_in = fn in (int, float, bool, abs, *p.EXTREMES)
    is_python = is_built_in or getattr(fn, "__module__", None) == "_operator"
    return is_python and all(type(arg) in PYTHON_DTYPES for arg in args)


def made_by(x: Operand, *fns: Any) -> tuple[Operand, ...]:
    """The operands of the operation that defines `x`, if it is one of these."""
    return x.op.args if isinstance(x, Var) and x.op and x.op.fn in fns else ()


def derived_by(x: Operand, *fns: Any) -> tuple[Operand, ...]:
    """The same, unless the operation is the author's."""
    op = definition(x)
    return made_by(x, *fns) if op and op.derived else ()


def _is(x: Operand, number: float) -> bool:
    return type(x) in (int, float) and x == number


def _is_zero(x: Operand) -> bool:
    return _is(x, 0) or bool(made_by(x, np.zeros, support.zeros_like_items))


def _covers(x: Operand, other: Operand) -> bool:
    """Whether combining `x` with `other` would leave the shape and the kind of `x` as they are."""
    a, c = type_of(x), type_of(other)
    same_kind = a.is_inexact and a.is_complex >= c.is_complex
    return same_kind and broadcast(a.dims, c.dims) == a.dims


def _shape(b: Target, x: Operand) -> Operand:
    t = type_of(x)
    if t.is_numeric and isinstance(t.dims, tuple) and not t.unset:
        if all(isinstance(dim, int) for dim in t.dims):
            return tuple(dim for dim in t.dims if isinstance(dim, int))
    return _measured_outside(b, np.shape, x) if b.derived and not t.unset else KEEP


def _measured_outside(b: Target, measure: Callable[..., Operand], x: Operand) -> Operand:
    outer = b.outermost_of_shape(x) if isinstance(x, Var) and x.type.is_array else x
    return KEEP if outer is x else b.apply(measure, outer)


def _length(b: Target, x: Operand) -> Operand:
    t = type_of(x)
    if t.is_array and isinstance(t.dims, tuple) and t.dims and isinstance(t.dims[0], int):
        return t.dims[0]
    return _measured_outside(b, len, x) if b.derived else KEEP


def _size(b: Target, x: Operand, *axis: Operand) -> Operand:
    return KEEP if axis or type_of(x).unset else _measured_outside(b, np.size, x)


def _item(b: Target, x: Operand, index: Operand) -> Operand:
    t = type_of(x)
    if t.form is Form.SHAPE and isinstance(t.dims, tuple) and isinstance(index, int):
        if -len(t.dims) <= index < len(t.dims) and isinstance(dim := t.dims[index], int):
            return dim
    elif b.derived and (source := made_by(x, support.spread)) and type_of(source[0]).is_scalar:
        if is_basic(index) and isinstance(index, Var | int) and t.rank == 1:
            return source[0]
    return KEEP


def _unbroadcast(b: Target, g: Operand, shape: Operand) -> Operand:
    have, want = type_of(g).dims, dims_of_shape(shape)
    if have == want:
        return g
    if want == ():
        return b.apply(np.sum, g)
    if inner := made_by(g, neg):
        return b.apply(neg, b.apply(support.unbroadcast, inner[0], shape))
    if isinstance(have, tuple) and isinstance(want, tuple) and len(have) >= len(want):
        extra = len(have) - len(want)
        if extra and have[extra:] == want:
            return b.apply(np.sum, g, axis=0 if extra == 1 else tuple(range(extra)))
        ones = tuple(at for at, dim in enumerate(want) if dim != have[extra + at])
        if not extra and all(want[at] == 1 for at in ones):
            return b.apply(np.sum, g, axis=ones[0] if len(ones) == 1 else ones, keepdims=True)
    return KEEP


def _spread(b: Target, x: Operand, shape: Operand) -> Operand:
    if type_of(x).dims == dims_of_shape(shape):
        return x
    inner = made_by(x, support.spread)
    return b.apply(support.spread, inner[0], shape) if inner else KEEP


def _past_spread(b: Target, fn: Any, args: tuple[Operand, ...]) -> Operand:
    """Do the arithmetic first and broadcast afterwards, by when it is often needless."""
    for at, arg in enumerate(args):
        if inner := made_by(arg, support.spread):
            others = args[:at] + args[at + 1 :]
            whole = broadcast(*(type_of(x).dims for x in args))
            fits = type_of(inner[0]).is_scalar or (type_of(inner[0]).rank or 99) <= (
                type_of(arg).rank or 0
            )
            widest = next((x for x in (arg, *others) if type_of(x).dims == whole), None)
            if fits and widest is not None:
                result = b.apply(fn, *args[:at], inner[0], *args[at + 1 :])
                if type_of(result).dims == whole:
                    return result
                shape = inner[1] if widest is arg else b.apply(np.shape, widest)
                return b.apply(support.spread, result, shape)
    return KEEP


def _past_conjugation(b: Target, fn: Any, args: tuple[Operand, ...]) -> Operand:
    """Conjugate last, where the next rule's own conjugation undoes it."""
    inner = [derived_by(x, np.conjugate) for x in args]
    pairs = list(zip(inner, args, strict=True))
    if not any(inner) or not all(was or _is_real(x) for was, x in pairs):
        return KEEP
    plain = [was[0] if was else x for was, x in pairs]
    if fn is np.conjugate:
        return plain[0]
    return b.apply(fn, *plain) if fn is np.real else b.apply(np.conjugate, b.apply(fn, *plain))


def _is_real(x: Operand) -> bool:
    return type_of(x).is_numeric and not type_of(x).is_complex


def _multiply(b: Target, x: Operand, y: Operand) -> Operand:
    for one, other in ((x, y), (y, x)):
        if _is(one, 1) and type_of(other).is_inexact:
            return other
        if _is(one, 1) and type(one) is float and type_of(other) == INT:
            return b.apply(float, other)
        if _is(one, -1) and type_of(other).is_inexact:
            return b.apply(neg, other)
        if _is(one, 0) and type_of(other).is_scalar:
            return 0.0
    for one, other in ((x, y), (y, x)):
        if not (op := definition(one)) or not op.derived:
            continue
        if inner := made_by(one, neg):
            return b.apply(neg, b.apply(mul, inner[0], other))
        # Gather scalar factors, so that an array is passed over once.
        if (inner := made_by(one, mul)) and type_of(other).is_scalar:
            constants = not isinstance(inner[0], Var) and not isinstance(other, Var)
            if constants or (type_of(inner[0]).is_scalar and type_of(inner[1]).is_array):
                return _scaled(b, other, op)
        if (inner := made_by(one, truediv)) and not isinstance(other, Var):
            factor = (made_by(inner[0], mul) or inner)[0]
            if not isinstance(factor, Var):
                return _scaled(b, other, op)
    scalar_last = type_of(x).is_array and type_of(y).is_scalar
    if scalar_last or (isinstance(x, Var) and not isinstance(y, Var)):
        return b.apply(mul, y, x)
    return KEEP


def _scaled(b: Target, factor: Operand, op: Op) -> Operand:
    """A product or quotient with its left operand scaled. Its line still answers for infinities."""
    with b.deriving():
        b.location = b.location if isinstance(factor, Var) else op.location
        return b.apply(op.fn, b.apply(mul, factor, op.args[0]), op.args[1])


def _divide(b: Target, x: Operand, y: Operand) -> Operand:
    if _is(y, 1) and type_of(x).is_inexact:
        return x
    if inner := derived_by(x, neg):
        return b.apply(neg, b.apply(truediv, inner[0], y))
    return KEEP


def _are_equal(x: Operand, y: Operand) -> bool:
    """Whether they are one value, or a product of two vectors taken both ways round."""
    factors = made_by(x, operator.matmul, np.dot)
    vectors = [type_of(factor).rank for factor in factors] == [1, 1]
    return x is y or (vectors and factors[::-1] == made_by(y, operator.matmul, np.dot))


def _add(b: Target, x: Operand, y: Operand) -> Operand:
    if _are_equal(x, y) and not type_of(x).item and type_of(x).least_dtype.kind == "f":
        return b.apply(mul, 2, x)
    for one, other in ((y, x), (x, y)):
        if _is_zero(one) and _covers(other, one):
            return other
        if inner := derived_by(one, neg):
            return b.apply(sub, other, inner[0])
    return KEEP


def _subtract(b: Target, x: Operand, y: Operand) -> Operand:
    if _is_zero(y) and _covers(x, y):
        return x
    if _is(x, 0) and type_of(y).is_inexact:
        return b.apply(neg, y)
    inner = derived_by(y, neg)
    return b.apply(add, x, inner[0]) if inner else KEEP


def _negate(b: Target, x: Operand) -> Operand:
    if inner := made_by(x, neg):
        return inner[0]
    return KEEP


def _power(b: Target, x: Operand, exponent: Operand) -> Operand:
    return x if _is(exponent, 1) and type_of(x).is_inexact else KEEP


def _sum(b: Target, x: Operand, *axis: Operand) -> Operand:
    if axis:
        return KEEP
    if type_of(x).is_scalar and type_of(x).is_inexact:
        return x
    if inner := made_by(x, neg):
        return b.apply(neg, b.apply(np.sum, inner[0]))
    if factors := derived_by(x, mul):
        s, t = map(type_of, factors)
        if s.is_scalar:
            return b.apply(mul, factors[0], b.apply(np.sum, factors[1]))
        if (
            s.form is t.form is Form.ARRAY
            and s.dims == t.dims
            and s.dtype.kind == "f" == t.dtype.kind
        ):
            return b.apply(np.vdot, *factors)
    return KEEP


def _sum_along(b: Target, x: Operand, axis: Operand) -> Operand:
    """Summing the rows of a matrix product first spares most of the product."""
    factors = derived_by(x, operator.matmul)
    if axis == 0 and factors and {type_of(f).rank for f in factors} == {2}:
        return b.apply(operator.matmul, b.apply(np.sum, factors[0], axis=0), factors[1])
    return b.apply(np.sum, x) if axis == 0 and type_of(x).rank == 1 else KEEP


def _transpose(b: Target, x: Operand, *axes: Operand) -> Operand:
    op, inner = definition(x), made_by(x, np.transpose)
    return inner[0] if op and len(inner) == 1 and not axes and not op.kwargs else KEEP


def _accumulate(b: Target, total: Operand, x: Operand) -> Operand:
    """Add to a derivative. A scatter into zeros becomes a scatter into the total."""
    if _is_zero(x):
        return total
    if _is_zero(total) and type_of(x).rank == type_of(total).rank and _covers(x, total):
        return x
    for one, other in ((x, total), (total, x)):
        if (scatter := made_by(one, p.add_item)) and _is_zero(scatter[0]):
            return b.apply(p.add_item, other, *scatter[1:])
    if type_of(total).item:
        return b.apply(support.add_items, total, x)
    if type_of(total).form is not Form.ARRAY or made_by(total, support.spread, neg):
        return b.apply(add, total, x)
    inner = derived_by(x, neg)
    return b.apply(operator.isub, total, inner[0]) if inner else KEEP


def _zeros_like(b: Target, x: Operand, *dtype: Any) -> Operand:
    t = type_of(x)
    return b.zeros(x) if t.is_inexact and not t.is_scalar and not dtype else KEEP


def _cast(b: Target, x: Operand, dtype: Any) -> Operand:
    inner = made_by(x, support.spread)
    return b.apply(support.spread, b.apply(p.cast, inner[0], dtype), inner[1]) if inner else KEEP


def _set_item(b: Target, a: Operand, index: Operand, value: Operand) -> Operand:
    """`a[...] = add_item(a, ...)` is that scatter, done in place."""
    return value if index is ... and made_by(value, p.add_item)[:1] == (a,) else KEEP


def _add_item(b: Target, a: Operand, index: Operand, value: Operand) -> Operand:
    return a if _is(value, 0) else KEEP


def _integer_add(b: Target, x: Operand, y: Operand) -> Operand:
    exact = type_of(x).is_int and type_of(y).is_int
    if b.derived and type(y) is int and y == 0 and type_of(x).dtype.kind == "i":
        return x
    if exact and (_is(x, 0) or _is(y, 0)):
        return y if _is(x, 0) else x
    return _arithmetic(b, add, _add, x, y)


def _integer_subtract(b: Target, x: Operand, y: Operand) -> Operand:
    return (
        x
        if type_of(x).is_int and type(y) is int and y == 0
        else _arithmetic(b, sub, _subtract, x, y)
    )


def _integer_multiply(b: Target, x: Operand, y: Operand) -> Operand:
    if type_of(x) == type_of(y) == INT and (_is(x, 0) or _is(y, 0)):
        return 0
    if type_of(x).is_int and type_of(y).is_int and (_is(x, 1) or _is(y, 1)):
        return y if _is(x, 1) else x
    return _arithmetic(b, mul, _multiply, x, y)


def _arithmetic(b: Target, fn: Any, rewrite: Callable[..., Operand], *args: Operand) -> Operand:
    is_conversion = fn is mul and any(type(x) is float and x == 1 for x in args)
    if not b.derived or not (is_conversion or any(v.type.is_inexact for v in variables(args))):
        return KEEP
    moved = _past_spread(b, fn, args)
    return rewrite(b, *args) if moved is KEEP else moved


def _not(b: Target, x: Operand) -> Operand:
    inner = made_by(x, operator.not_)
    return (
        inner[0]
        if inner and type_of(inner[0]).is_scalar and type_of(inner[0]).dtype == bool
        else KEEP
    )


def _last_writes(b: Target, shape: Operand, index: Operand) -> Operand:
    return True if names_each_once(index) else KEEP


def _less(b: Target, x: Operand, y: Operand) -> Operand:
    is_axis = (entry := made_by(x, operator.getitem)) and type_of(entry[0]).form is Form.SHAPE
    return False if _is(y, 0) and (is_axis or made_by(x, len)) else KEEP


def _to_device(b: Target, x: Operand) -> Operand:
    return x if type_of(x).device and type_of(x).form is Form.ARRAY else KEEP


_COMMUTE_WITH_CONJUGATION = frozenset({np.conjugate, np.real, neg, add, sub, mul, operator.iadd})
_ALWAYS: dict[Any, Callable[..., Operand]] = {
    to_device: _to_device,
    np.shape: _shape,
    len: _length,
    operator.getitem: _item,
    operator.not_: _not,
    operator.lt: _less,
    support.last_writes: _last_writes,
    p.set_item: _set_item,
    support.unbroadcast: _unbroadcast,
    support.spread: _spread,
    add: _integer_add,
    sub: _integer_subtract,
    mul: _integer_multiply,
}
_IN_DERIVATIVES: dict[Any, Callable[..., Operand]] = {
    truediv: _divide,
    neg: _negate,
    operator.pow: _power,
    np.sum: _sum,
    np.size: _size,
    np.transpose: _transpose,
    np.zeros_like: _zeros_like,
    operator.iadd: _accumulate,
    p.add_item: _add_item,
    p.cast: _cast,
}
