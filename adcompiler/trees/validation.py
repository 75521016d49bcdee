"""Refusing arguments that a copy and a gradient cannot mirror."""

import gc
import types
import weakref
from collections import deque
from typing import Any

import numpy as np

from adcompiler.errors import DifferentiationError
from adcompiler.trees.structure import (
    COLLECTIONS,
    PLAIN,
    Tree,
    children,
    has_leaves,
    holder,
    is_leaf,
)

DEEPEST, MOST_REPEATS, FARTHEST_LOOK = 250, 20_000, 200
_NOT_DATA: tuple[Any, ...] = (*PLAIN, types.FrameType, types.CodeType)
_BUILD_INSIDE = "Pass the numbers alone, and build the objects inside the function."


def require_tree(tree: Tree) -> None:
    """A gradient has a part for each path that leads to a leaf, and for nothing else."""
    if is_leaf(tree):
        return
    pending: list[tuple[Any, tuple[int, ...]]] = [(tree, ())]
    seen: dict[int, Any] = {}
    repeats, ends = 0, []
    while pending:
        node, above = pending.pop()
        key = id(holder(node))
        if is_leaf(node) or type(node) in PLAIN or key in above:
            continue
        if key in seen or len(above) >= DEEPEST:
            if not has_leaves(node):
                continue
            repeats += 1
            if len(above) >= DEEPEST or repeats > MOST_REPEATS + 10 * len(seen):
                raise DifferentiationError(
                    f"the objects in a {type(tree).__name__} refer to each other along too many "
                    "or too long paths",
                    advice=_BUILD_INSIDE,
                )
        seen[key] = node
        if _has_finaliser(type(node)) and has_leaves(node):
            raise DifferentiationError(
                f"a {type(node).__name__} defines __del__, which would also run for its copy",
                advice=_BUILD_INSIDE,
            )
        parts = children(node)
        if isinstance(node, COLLECTIONS) and getattr(node, "__dict__", None):
            _require_items_alone(node, parts)
        inside = (*above, key)
        pending += [(part, inside) for part in parts.values()]
        if isinstance(node, dict):
            ends += [name for name in parts if type(name) not in PLAIN]
        elif isinstance(node, types.FunctionType):
            ends += [node.__defaults__, node.__kwdefaults__]
        elif not parts and not isinstance(node, np.generic):
            ends.append(node)
    _require_no_way_back(tree, ends, seen)


def _has_finaliser(cls: type) -> bool:
    return isinstance(getattr(cls, "__del__", None), types.FunctionType)


def _require_no_way_back(tree: Tree, ends: list[Any], nodes: dict[int, Any]) -> None:
    """What is not copied, such as a set or a weak reference, would still lead to the original."""
    pending = deque((end, end) for end in ends)
    seen: set[int] = set()
    while pending and len(seen) < FARTHEST_LOOK + len(ends):
        end, value = pending.popleft()
        if id(value) in seen or is_leaf(value) or isinstance(value, _NOT_DATA):
            continue
        seen.add(id(value))
        if id(value) in nodes and not isinstance(value, tuple) and has_leaves(value):
            how = "key" if value is end else type(end).__name__
            raise DifferentiationError(
                f"a {type(tree).__name__} holds a {type(value).__name__} also through a {how}, "
                "which a gradient cannot follow",
                advice=_BUILD_INSIDE,
            )
        pending += [(end, part) for part in _referents(value)]


def _referents(value: Any) -> list[Any]:
    if isinstance(value, types.FunctionType):
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    if isinstance(value, np.ndarray):
        return list(value.flat) if value.dtype == object else []
    return [behind(value), *gc.get_referents(value)]


def behind(reference: Any) -> Any:
    """What a weak reference or a proxy refers to, or None."""
    try:
        if type(reference) in weakref.ProxyTypes:
            return getattr(reference.__repr__, "__self__", None)
    except ReferenceError:
        return None
    return weakref.ref.__call__(reference) if isinstance(reference, weakref.ref) else None


def _require_items_alone(collection: Any, items: dict[Any, Any]) -> None:
    for name, value in vars(collection).items():
        if value is not items.get(name) and has_leaves(value):
            raise DifferentiationError(
                f"a {type(collection).__name__} holds floats in its attribute {name}, and its "
                "gradient has a place only for its items",
                advice="Make that attribute an item, or hold the items in an attribute.",
            )
