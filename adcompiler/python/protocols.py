"""Facts about Python's data model that regions and twins both follow."""

import operator
from collections.abc import Callable
from typing import Any

import gast
import numpy as np

from adcompiler.table import Kind, Rule

MISSING: Any = object()

OPERATORS: dict[type, Callable[..., Any]] = {
    gast.Add: operator.add, gast.Sub: operator.sub, gast.Mult: operator.mul,
    gast.Div: operator.truediv, gast.FloorDiv: operator.floordiv, gast.Mod: operator.mod,
    gast.Pow: operator.pow, gast.MatMult: operator.matmul, gast.LShift: operator.lshift,
    gast.RShift: operator.rshift, gast.BitOr: operator.or_, gast.BitAnd: operator.and_,
    gast.BitXor: operator.xor, gast.USub: operator.neg, gast.UAdd: operator.pos,
    gast.Invert: operator.invert, gast.Not: operator.not_, gast.Eq: operator.eq,
    gast.NotEq: operator.ne, gast.Lt: operator.lt, gast.LtE: operator.le, gast.Gt: operator.gt,
    gast.GtE: operator.ge,
}  # fmt: skip
UNARY = (operator.neg, operator.pos, operator.invert, operator.not_)
# Each comparison, and the one that asks the same of swapped operands.
COMPARISONS = {
    operator.eq: "eq", operator.ne: "ne", operator.lt: "gt", operator.le: "ge",
    operator.gt: "lt", operator.ge: "le",
}  # fmt: skip
BINARY = tuple(op for op in OPERATORS.values() if op not in UNARY)
IN_PLACE: dict[Callable[..., Any], Callable[..., Any]] = {
    op: getattr(operator, f"i{op.__name__.rstrip('_')}") for op in BINARY if op not in COMPARISONS
}
# Built-in functions that an instance answers with a method of its own.
DELEGATED: dict[Any, str] = {
    abs: "__abs__", float: "__float__", complex: "__complex__", len: "__len__", round: "__round__",
    int: "__int__", divmod: "__divmod__",
}  # fmt: skip
_UFUNC_OPTIONS = {"out": None, "where": True, "dtype": None, "casting": "same_kind"}


def method_names(op: Callable[..., Any]) -> tuple[str, str]:
    """The method that implements an operator, and its reflection."""
    name = op.__name__.rstrip("_")
    return f"__{name}__", f"__{COMPARISONS.get(op) or 'r' + name}__"


def find(cls: type, name: str, after: type | None = None) -> tuple[type | None, Any]:
    """The class that defines a name, and the raw definition."""
    order = cls.__mro__
    for owner in order[order.index(after) + 1 :] if after else order:
        if name in vars(owner):
            return owner, vars(owner)[name]
    return None, MISSING


def without_output(rule: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The arguments for `call_into` if this call names an array for its result, else None."""
    fn = rule.target
    if rule.kind is Kind.EFFECT:  # there the array also says how much to draw
        return None
    if isinstance(fn, np.ufunc) and fn.nout == 1 and len(args) == fn.nin + 1:
        args, kwargs = args[:-1], kwargs | {"out": args[-1]}
    options = _UFUNC_OPTIONS if isinstance(fn, np.ufunc) else ("out",)
    if kwargs.keys().isdisjoint(set(options) - {"where"}):
        return None
    rest = dict(kwargs)
    out, *how = (
        rest.pop(name, default) if name in options else default
        for name, default in _UFUNC_OPTIONS.items()
    )
    return (out[0] if isinstance(out, tuple) and len(out) == 1 else out, *how, *args), rest


def call_into(
    fn: Any, out: Any, where: Any, dtype: Any, casting: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """What `out=` and a ufunc's other options mean. It is compiled like user code."""
    if dtype is not None:
        args = tuple(np.asarray(arg).astype(dtype) for arg in args)
    result = fn(*args, **kwargs)
    if out is None:
        return result
    if not np.can_cast(np.result_type(result), out.dtype, casting):
        raise TypeError(f"cannot cast the result to the dtype of out= with the rule {casting!r}")
    out[...] = result if where is True else np.where(where, result, out)
    return out
