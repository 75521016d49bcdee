"""Facts about Python's data model that regions and twins both follow."""

import collections
import functools
import operator
import types
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import gast
import numpy as np

from adcompiler import devices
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
# The ufunc that each operator of an array calls.
UFUNCS: dict[Callable[..., Any], np.ufunc] = {
    operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply,
    operator.truediv: np.divide, operator.floordiv: np.floor_divide, operator.mod: np.remainder,
    operator.pow: np.power, operator.matmul: np.matmul, operator.neg: np.negative,
    operator.pos: np.positive, abs: np.absolute, operator.eq: np.equal, operator.ne: np.not_equal,
    operator.lt: np.less, operator.le: np.less_equal, operator.gt: np.greater,
    operator.ge: np.greater_equal, operator.or_: np.bitwise_or, operator.and_: np.bitwise_and,
    operator.xor: np.bitwise_xor, operator.invert: np.invert,
}  # fmt: skip
# Built-in functions that an instance answers with a method of its own.
DELEGATED: dict[Any, str] = {
    abs: "__abs__", float: "__float__", complex: "__complex__", len: "__len__", round: "__round__",
    int: "__int__", divmod: "__divmod__",
}  # fmt: skip
NUMPY_SCALARS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefdgFDG")
NUMBERS = NUMPY_SCALARS | {bool, int, float, complex}
# These classes cannot be changed, and have no method that is written in Python.
BUILT_IN = NUMBERS | {
    np.ndarray, str, bytes, type(None), range, slice, list, tuple, dict, set, frozenset,
    collections.deque, collections.defaultdict, collections.OrderedDict,
}  # fmt: skip
FIELD = type(vars(collections.namedtuple("Sample", "field"))["field"])  # of a named tuple
_PLACEHOLDER = getattr(functools, "Placeholder", MISSING)
V = TypeVar("V")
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


def is_plain_named_tuple(cls: type) -> bool:
    """Whether making one only packs its arguments."""
    maker = find(cls, "__new__")[0]
    return bool(maker and "_fields" in vars(maker) and find(cls, "__init__")[0] is object)


def acts_as_array(cls: type) -> bool:
    """Whether it is a subclass of `ndarray`, or tells NumPy in Python how to treat it as one."""
    if issubclass(cls, np.ndarray):
        return cls is not np.ndarray
    if issubclass(cls, (np.poly1d, getattr(devices.cupy(), "ndarray", ()))):  # they have rules
        return False
    hooks = (getattr(cls, f"__array{name}__", None) for name in ("", "_ufunc", "_function"))
    return any(isinstance(hook, types.FunctionType) for hook in hooks)


class World(Protocol[V]):
    """What the data model acts on: live objects in a twin, or the values of a lowering."""

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> V: ...

    def class_of(self, value: V, /) -> type: ...

    def attribute(self, value: Any, name: str, /) -> V: ...

    def initialiser(self, cls: type, /) -> V: ...

    def special(self, value: V, name: str, /) -> V | None:
        """A method of the value, bound to it, if its class defines that in Python."""

    def priority(self, value: V, /) -> Any:
        """Its `__array_priority__`, or None."""


def construct(world: World[V], cls: Any, args: Any, kwargs: Any) -> V:
    """What calling a class does, unless its metaclass says otherwise."""
    is_plain = find(cls, "__new__")[0] is object
    if is_plain:
        instance = world.call(object.__new__, cls)
    else:
        instance = world.call(world.attribute(cls, "__new__"), cls, *args, **kwargs)
    made = world.class_of(instance)
    has_work = find(made, "__init__")[0] is not object or (is_plain and (args or kwargs))
    if issubclass(made, cls) and has_work:
        world.call(world.initialiser(made), instance, *args, **kwargs)
    return instance


def overloaded(world: World[V], op: Callable[..., Any], a: V, b: V) -> Any:
    """The result of an operator's methods that are written in Python, or NotImplemented."""
    forward, reflected = method_names(op)
    left, right = world.class_of(a), world.class_of(b)
    tries = [(a, forward, b)]
    if (op in COMPARISONS or left is not right) and leaves_it_to(world, a, b):
        tries.append((b, reflected, a))
    if left is not right and issubclass(right, left):
        if op in COMPARISONS or find(right, reflected)[0] is not find(left, reflected)[0]:
            tries.reverse()
    for receiver, name, other in tries:
        if (method := world.special(receiver, name)) is not None:
            if (result := world.call(method, other)) is not NotImplemented:
                return result
    return NotImplemented


def leaves_it_to(world: World[V], a: V, b: V) -> bool:
    """Whether `b` gets its turn. NumPy would rather make an array of it, unless it objects."""
    left, right = world.class_of(a), world.class_of(b)
    if not hasattr(left, "__array_priority__") or not hasattr(left, "dtype"):
        return True
    if world.special(a, "__add__") is not None or issubclass(right, np.ndarray):
        return True
    hook = find(right, "__array_ufunc__")[1]
    if hook is not MISSING:
        return hook is None
    is_sequence = hasattr(right, "__len__") or hasattr(right, "__array__")
    if issubclass(left, np.generic) and not is_sequence:
        return True
    priority = world.priority(b)
    return priority is not None and priority > (-1e6 if issubclass(left, np.generic) else 0)


def extends(world: World[V], value: V) -> bool:
    """Whether `items += value` extends a list. Python first offers the work to `value`."""
    return find(world.class_of(value), "__radd__")[0] is None


def has_placeholders(held: tuple[Any, ...]) -> bool:
    return any(x is _PLACEHOLDER for x in held)


def partial_arguments(held: tuple[Any, ...], given: tuple[Any, ...]) -> tuple[Any, ...]:
    """The positional arguments that a `functools.partial` passes on."""
    rest = list(given)
    if sum(x is _PLACEHOLDER for x in held) > len(rest):
        raise TypeError("missing positional arguments in 'partial' call")
    return *(rest.pop(0) if x is _PLACEHOLDER else x for x in held), *rest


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
