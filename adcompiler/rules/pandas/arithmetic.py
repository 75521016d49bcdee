"""Operators and ufuncs on labelled operands, which pandas aligns first."""

import functools
import operator
from typing import Any

import numpy as np

from adcompiler.rules.pandas.columns import TABLES, filled, handle, numbers, quietly
from adcompiler.rules.pandas.moving import moved
from adcompiler.twin.dispatch import call

_OPERATORS = {
    "add": "add", "sub": "sub subtract", "mul": "mul multiply", "truediv": "truediv div divide",
    "pow": "pow", "mod": "mod",
}  # fmt: skip


def _zeros_like(operand: Any) -> Any:
    if isinstance(operand, TABLES):
        return operand.notna() * 0.0
    return np.zeros(np.shape(operand))[()]


def _is_aligned(a: Any, b: Any) -> bool:
    if not isinstance(b, TABLES):
        return np.ndim(b) in (0, a.ndim)
    return a.ndim == b.ndim and all(x.equals(y) for x, y in zip(a.axes, b.axes, strict=True))


def aligned(a: Any, b: Any, **how: Any) -> tuple[Any, Any]:
    """The numbers that meet at each place of `a + b`. Adding zeros to each operand shows them."""
    if _is_aligned(a, b):
        return numbers(a), numbers(b)
    add = type(a).add
    left, right = moved(add, a, _zeros_like(b), **how), moved(add, _zeros_like(a), b, **how)
    return numbers(left), numbers(right)


def _filling(op: Any, a: Any, b: Any, fill: Any) -> Any:
    return op(np.where(np.isnan(a), fill, a), np.where(np.isnan(b), fill, b))


def binary(
    op: Any, is_reflected: bool, f: Any, a: Any, b: Any = None, /, *args: Any, **options: Any
) -> Any:
    if not isinstance(a, TABLES) or args or b is None:
        return NotImplemented
    if (result := f(a, b, **options)) is NotImplemented:
        return result
    fill = options.pop("fill_value", None)
    if fill is not None and isinstance(b, TABLES):  # a label that one operand lacks counts too
        a, b = call(a.align, b, level=options.get("level"))
    operands = aligned(a, b, **options)[:: -1 if is_reflected else 1]
    values = quietly(op, *operands) if fill is None else quietly(_filling, op, *operands, fill)
    return filled(f, result, values)


def unary(op: Any, f: Any, a: Any) -> Any:
    return filled(f, f(a), quietly(op, numbers(a)))


def ufunc_call(f: Any, owner: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    if method != "__call__" or ufunc.nout > 1 or options.keys() - {"out"}:
        return NotImplemented
    if out := options.get("out"):
        result = call(ufunc, *inputs)
        call(operator.setitem, out[0], slice(None), result)
        return result
    if ufunc is np.matmul:
        first, second = inputs
        return (
            call(first.dot, second)
            if isinstance(first, TABLES)
            else call(second.__rmatmul__, first)
        )
    if (result := f(owner, ufunc, method, *inputs)) is NotImplemented:
        return result
    labelled = [x for x in inputs if isinstance(x, TABLES)]
    if len(inputs) == 2 == len(labelled):
        step = 1 if inputs[0].ndim >= inputs[1].ndim else -1
        operands = aligned(*inputs[::step])[::step]
    elif all(_is_aligned(labelled[0], x) for x in labelled):
        operands = tuple(map(numbers, inputs))
    else:
        return NotImplemented
    return filled(ufunc, result, quietly(ufunc, *operands))


def dot(f: Any, a: Any, other: Any) -> Any:
    result = f(a, other)
    if isinstance(other, TABLES) and not a.axes[-1].equals(other.index):
        other = call(other.reindex, a.axes[-1])
    return filled(f, result, quietly(np.dot, numbers(a), numbers(other)))


def reflected_dot(f: Any, a: Any, other: Any) -> Any:
    if isinstance(other, TABLES):
        return NotImplemented
    return filled(f, f(a, other), quietly(np.dot, numbers(other), numbers(a)))


def _clipped(values: Any, lower: Any, upper: Any) -> Any:
    return np.fmin(np.fmax(values, lower), upper)


def clip(f: Any, a: Any, lower: Any = None, upper: Any = None, *, out: None = None) -> Any:
    bounds = [np.nan if x is None else x for x in (lower, upper)]
    if not all(_is_aligned(a, x) for x in bounds):
        return NotImplemented
    return filled(f, f(a, lower, upper), quietly(_clipped, numbers(a), *map(numbers, bounds)))


for _name, _methods in _OPERATORS.items():
    _op = getattr(operator, _name)
    _reflected = " ".join(f"r{method}" for method in _methods.split())
    handle(TABLES, f"__{_name}__ {_methods}", functools.partial(binary, _op, False))
    handle(TABLES, f"__r{_name}__ {_reflected}", functools.partial(binary, _op, True))
handle(TABLES, "__neg__", functools.partial(unary, operator.neg))
handle(TABLES, "__pos__", functools.partial(unary, operator.pos))
handle(TABLES, "abs __abs__", functools.partial(unary, np.abs))
handle(TABLES, "__array_ufunc__", ufunc_call)
handle(TABLES, "dot __matmul__", dot)
handle(TABLES, "__rmatmul__", reflected_dot)
handle(TABLES, "clip", clip)
