"""Trees: the nestings of containers, objects and closures that arguments and gradients have."""

from __future__ import annotations

import copy
import dataclasses
import functools
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from adcompiler import origins
from adcompiler.devices import is_device

Tree = Any  # whatever the user passes, which is known only as it is walked
COLLECTIONS = (dict, list, tuple, deque)
_SCALARS = frozenset({float, complex})
PLAIN = frozenset({int, bool, str, bytes, type(None), range, slice, type, types.ModuleType})


class Tangent:
    """The gradient of an object or a closure: its attributes or captured variables, by name.

    >>> g = Tangent(a=1.0) + 2 * Tangent(a=0.5, b=1.0)
    >>> g.a, g["b"]
    (2.0, 2.0)
    """

    __module__ = "adcompiler"
    __array_ufunc__ = None  # so that a NumPy scalar times a Tangent scales it

    def __init__(self, /, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __add__(self, other: Tangent) -> Tangent:
        return _sum(self, other) if isinstance(other, Tangent) else NotImplemented  # type: ignore[no-any-return]

    def __radd__(self, other: int) -> Tangent:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, factor: Any) -> Tangent:
        return tree_map(lambda leaf: leaf * factor, self)  # type: ignore[no-any-return]

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Tangent:
        return tree_map(lambda leaf: leaf / divisor, self)  # type: ignore[no-any-return]

    def __neg__(self) -> Tangent:
        return self * -1

    def __sub__(self, other: Tangent) -> Tangent:
        return self + -other

    def __repr__(self) -> str:
        return f"Tangent({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def _sum(a: Tree, b: Tree) -> Tree:
    if a is None or b is None:
        return b if a is None else a
    if is_leaf(a) or isinstance(a, int):
        return a + b
    ours, theirs = children(a), children(b)
    return rebuild(a, {key: _sum(ours.get(key), theirs.get(key)) for key in ours | theirs})


def is_leaf(value: Any) -> bool:
    """Whether it is a float or a complex number, or an array of them."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "fc"
    return type(value) in _SCALARS or (is_device(value) and value.dtype.kind in "fc")


def children(value: Any) -> dict[Any, Any]:
    """What a node holds, by index, key or name. Empty for all that is no node."""
    if type(value) in PLAIN or isinstance(value, np.ndarray | np.generic | type):
        return {}
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, list | tuple | deque):
        return dict(enumerate(value))
    if isinstance(value, types.FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        return {name: cell.cell_contents for name, cell in cells if is_filled(cell)}
    if isinstance(value, types.MethodType):
        return children(value.__self__)
    if isinstance(value, functools.partial):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if is_opaque(type(value)):
        return {}
    names = [*getattr(value, "__dict__", ()), *_slots(value.__class__)]
    return {name: object.__getattribute__(value, name) for name in names if _has(value, name)}


def holder(node: Any) -> Any:
    """A bound method has the children of its object, and so is the same node."""
    return node.__self__ if isinstance(node, types.MethodType) else node


def is_opaque(cls: type) -> bool:
    """Whether instances are machinery, such as loggers, locks and pools, rather than data."""
    top = cls.__module__.partition(".")[0]
    if top == "scipy" and hasattr(cls, "freeze"):  # a family of distributions, not its parameters
        return True
    if top not in _MACHINERY or cls is types.SimpleNamespace:
        return False
    file = getattr(sys.modules.get(top), "__file__", None)  # the user may have a wave.py too
    return not file or top in _PACKAGES or origins.is_library(file)


_PACKAGES = frozenset({"numpy", "cupy", "distributed", "dask", "matplotlib", "pandas", "xarray"})
_MACHINERY = _PACKAGES | sys.stdlib_module_names - {"argparse", "collections"}


def is_filled(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


def _has(value: Any, name: str) -> bool:
    try:
        object.__getattribute__(value, name)
    except AttributeError:
        return False
    return True


@functools.lru_cache(maxsize=1024)
def _slots(cls: type) -> list[str]:
    members = (item for base in reversed(cls.__mro__) for item in vars(base).items())
    slots = (name for name, member in members if isinstance(member, types.MemberDescriptorType))
    return [name for name in slots if name != "__dict__"]


def rebuild(like: Any, parts: dict[Any, Any]) -> Any:
    """A node of the same class that holds these children. No `__init__` runs."""
    if isinstance(like, tuple):
        return tuple.__new__(type(like), parts.values())
    if isinstance(like, types.FunctionType):
        old = zip(like.__code__.co_freevars, like.__closure__ or (), strict=True)
        cells = tuple(types.CellType(parts[name]) if name in parts else cell for name, cell in old)
        new = types.FunctionType(
            like.__code__, like.__globals__, like.__name__, like.__defaults__, cells
        )
        new.__kwdefaults__ = like.__kwdefaults__
        vars(new).update(vars(like))
        return new
    if isinstance(like, types.MethodType):
        return types.MethodType(like.__func__, rebuild(like.__self__, parts))
    if isinstance(like, functools.partial):
        return functools.partial(parts["func"], *parts["args"], **parts["keywords"])
    new = _same_collection(like) if isinstance(like, COLLECTIONS) else _blank(like)
    refill(new, parts)
    return new


def _same_collection(like: Any) -> Any:
    new = copy.copy(like)
    if getattr(like, "__dict__", None) is like:  # its keys are its attributes
        new.__dict__ = new
    return new


def remade(node: Any, change: Callable[[Any, Any], Any], made: dict[int, Any]) -> Any:
    """A node with `change(key, child)` for each child. Cycles find it in `made`."""
    parts = children(node)
    new = None
    if not isinstance(node, tuple | functools.partial):
        new = made[id(node)] = rebuild(node, parts)
    for key, part in parts.items():
        parts[key] = change(key, part)
    if new is None:
        return rebuild(node, parts)
    refill(new, parts)
    return new


def _blank(like: Any) -> Any:
    try:
        return object.__new__(type(like))
    except TypeError:  # its base is written in C
        return copy.copy(like)


def refill(node: Any, parts: dict[Any, Any]) -> None:
    """Put these children into a node that can be changed."""
    for key, part in parts.items():
        if isinstance(node, dict | list | deque):
            node[key] = part
            if type(node) is not dict and key in getattr(node, "__dict__", ()):
                vars(node)[key] = part  # a dict that shows its items as attributes too
        elif isinstance(node, types.FunctionType) and node.__closure__:
            node.__closure__[node.__code__.co_freevars.index(key)].cell_contents = part
        elif key in _slots(node.__class__):
            object.__setattr__(node, key, part)
        else:
            vars(node)[key] = part


def keeps_its_class(value: Any) -> bool:
    """Whether its gradient is of the same class, rather than a Tangent."""
    return isinstance(value, (*COLLECTIONS, Tangent)) or is_dataclass(value)


def is_dataclass(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def contents_of(tree: Tree, is_end: Callable[[Any], bool]) -> Iterator[Any]:
    """The nodes and leaves, short of what the ends hold. Each node comes once."""
    pending = [tree]
    seen: dict[int, Any] = {}
    while pending:
        value = pending.pop()
        if is_end(value):
            yield value
        elif type(value) not in PLAIN and id(value) not in seen:
            yield seen.setdefault(id(value), value)
            pending += reversed(children(value).values())


def leaves(tree: Tree) -> Iterator[Any]:
    """The float leaves. A node that is reached twice is entered once."""
    return filter(is_leaf, contents_of(tree, is_leaf))


def has_leaves(tree: Tree) -> bool:
    return any(True for _ in leaves(tree))


def tree_map(fn: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """A copy of `tree` with `fn` applied to matching float leaves; `others` may be gradients."""
    return _mapped(fn, tree, others, {})


def _mapped(
    fn: Callable[..., Any], tree: Tree, others: tuple[Tree, ...], above: dict[int, Any]
) -> Tree:
    if is_leaf(tree):
        return fn(tree, *others)
    if id(tree) in above:
        return above[id(tree)]
    if not has_leaves(tree):
        return tree
    if isinstance(tree, types.MethodType):
        return types.MethodType(tree.__func__, _mapped(fn, tree.__self__, others, above))
    theirs, above = [children(other) for other in others], above.copy()

    def change(key: Any, part: Tree) -> Tree:
        if any(key not in other for other in theirs) and has_leaves(part):
            raise ValueError(f"the trees differ: one has nothing at {key!r}")
        return _mapped(fn, part, tuple(other.get(key) for other in theirs), above)

    return remade(tree, change, above)
