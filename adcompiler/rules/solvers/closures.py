"""A private copy of a function and of all that it captures, with slots for the active values."""

from __future__ import annotations

import contextlib
import enum
import functools
import threading
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import origins, table
from adcompiler.api.coordinates import shaped, width
from adcompiler.api.side_outputs import named_globals
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import is_active, reachable, reaches, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.trees import structure
from adcompiler.twin.dispatch import call

_SWAPPING = threading.RLock()


class Snapshot:
    """It holds no active value, and nothing that the user's code could change."""


@dataclass(eq=False)
class _Slot:
    owner: Any
    like: Any
    start: int


class Copy(Snapshot):
    """`copy(theta, *args)` calls the function with `theta` in place of its active values."""

    def __init__(self, function: Any, leaves: list[Any]) -> None:
        """The active values are added to `leaves`, in the order of `theta`."""
        self.token, self.size = object(), 0
        made: dict[int, Any] = {}

        def copied(node: Any) -> Any:
            if id(node) not in made and structure.is_leaf(node) and is_active(node):
                made[id(node)] = _Slot(self.token, _constant(node), self.size)
                self.size += width(node)
                leaves.append(node)
            elif id(node) not in made and type(node) is np.ndarray and node.dtype != object:
                made[id(node)] = _alike(node, made)
            return _remade(node, copied, made)

        nodes = list(reachable([function]))  # they stay alive, so that their ids stay theirs
        named = {
            (id(f.__globals__), name): (f.__globals__, name, value)
            for f in nodes
            if type(f) is types.FunctionType
            for name, value in named_globals(f).items()
        }
        self.function = copied(function)
        self.globals = [
            (namespace, name, copy)
            for namespace, name, value in named.values()
            if (copy := copied(value)) is not value
            or isinstance(value, int | float | complex | str)
        ]
        self.latest: tuple[bytes | None, Any, list[Any]] = None, None, []
        self.has_slots: dict[int, bool] = {}
        with _swapped(self.globals):
            if reaches_active(self.function):
                raise refusal(
                    "a solver's function reads an active value from a class, a module or a cache",
                    "Pass that value in `args`, or let the function capture it.",
                )

    def __call__(self, theta: Any, *args: Any) -> Any:
        # Outside any derivative, a solver calls it again and again with the same inputs.
        key = None if state.level else theta.tobytes()
        last, function, values = self.latest
        if key is None or key != last:
            function, values = self._filled(theta)
            self.latest = (key, function, values) if key is not None else self.latest
        with _swapped(values):
            return call(function, *args)

    def _filled(self, theta: Any) -> tuple[Any, list[Any]]:
        made: dict[int, Any] = {}

        def filled(node: Any) -> Any:
            if type(node) in structure.PLAIN or type(node) is float:
                return node
            if id(node) not in made and self._is_slot(node):
                made[id(node)] = call(_value_of, theta, node.like, node.start)
            return _remade(node, filled, made) if self._needs_filling(node) else node

        return filled(self.function), [(home, name, filled(x)) for home, name, x in self.globals]

    def _is_slot(self, node: Any) -> bool:
        return type(node) is _Slot and node.owner is self.token

    def _needs_filling(self, node: Any) -> bool:
        if type(node) in structure.PLAIN or structure.is_leaf(node):
            return False
        if id(node) not in self.has_slots:
            self.has_slots[id(node)] = reaches([node], self._is_slot)
        return self.has_slots[id(node)]


def _constant(leaf: Any) -> Any:
    """Something of the same kind, for `shaped`."""
    return np.zeros_like(leaf) if isinstance(leaf, np.ndarray) else type(leaf)(0)


def _value_of(theta: Any, like: Any, start: int) -> Any:
    value = shaped(theta, like, start)
    return value.astype(like.dtype) if isinstance(like, np.ndarray) else type(like)(value)


def _alike(array: Any, made: dict[int, Any]) -> Any:
    """A copy that shares memory with other copies as the array does with their originals."""
    base = array.base
    if type(base) is not np.ndarray or not (base.flags.c_contiguous and array.flags.writeable):
        return array.copy("K")
    if id(base) not in made:
        made[id(base)] = base.copy()
    offset = array.ctypes.data - base.ctypes.data if array.size else 0
    return np.ndarray(array.shape, array.dtype, made[id(base)], offset, array.strides)


def _remade(node: Any, change: Callable[[Any], Any], made: dict[int, Any]) -> Any:
    """The node with each of its parts changed. One that is reached twice is made once."""
    if id(node) in made:
        return made[id(node)]
    if type(node) in structure.PLAIN or _stays(node):
        return node
    if isinstance(node, types.MethodType):
        return types.MethodType(node.__func__, change(node.__self__))
    if isinstance(node, functools.partial):
        keywords = {name: change(part) for name, part in node.keywords.items()}
        return functools.partial(change(node.func), *map(change, node.args), **keywords)
    if type(node) in (set, frozenset):
        return type(node)(map(change, node))
    new = made[id(node)] = structure.remade(node, lambda _, part: change(part), made)
    if isinstance(node, types.FunctionType):
        new.__defaults__, new.__kwdefaults__ = (
            change(node.__defaults__),
            change(node.__kwdefaults__),
        )
        vars(new).update({name: change(part) for name, part in vars(node).items()})
    elif isinstance(node, dict) and not all(type(key) in structure.PLAIN for key in node):
        items = [(key if structure.is_leaf(key) else change(key), x) for key, x in new.items()]
        new.clear()
        new.update(items)
    return new


def _stays(node: Any) -> bool:
    """Whether it cannot change, or is known by its identity."""
    if isinstance(node, Snapshot | enum.Enum) or table.user_rule(node):
        return True
    if isinstance(node, types.FunctionType):
        own = node.__closure__ or node.__defaults__ or node.__kwdefaults__ or vars(node)
        is_stock = origins.is_stock(node.__code__.co_filename) and not node.__closure__
        return not own or is_stock or table.entry(node) is not None
    if isinstance(node, (*structure.COLLECTIONS, set, frozenset, types.MethodType)):
        return False
    cls = type(node)
    is_foreign = origins.is_library_class(cls) and not origins.is_library_class(
        cls, origins.is_stock
    )
    if is_foreign and not structure.is_dataclass(node):
        return not reaches([node], lambda x: is_active(x) or type(x) is _Slot)
    return not structure.children(node)


@contextlib.contextmanager
def _swapped(values: list[tuple[dict[str, Any], str, Any]]) -> Iterator[None]:
    """Globals cannot be copied with their functions, so the copies stand in while one runs."""
    with _SWAPPING if values else contextlib.nullcontext():
        before = [(namespace, name, namespace[name]) for namespace, name, _ in values]
        try:
            for namespace, name, value in values:
                namespace[name] = value
            yield
        finally:
            for namespace, name, value in before:
                namespace[name] = value


table.native(Copy.__call__)
