"""Floats for the ints of an argument that plainly mean real numbers."""

import dataclasses
import types
from typing import Any

import numpy as np

from adcompiler.devices import is_array
from adcompiler.trees.structure import Tree, contents_of, holder, is_dataclass, is_leaf, remade
from adcompiler.trees.validation import require_tree


def promoted(argument: Tree) -> Tree:
    """An argument with floats for the ints that plainly mean real numbers."""
    if type(argument) not in (list, tuple):
        return _as_floats(argument, {}) if _is_number(argument) else with_float_fields(argument)
    parts = contents_of(argument, lambda x: type(x) not in (list, tuple))
    if all(x if type(x) in (list, tuple) else _is_number(x) and not is_array(x) for x in parts):
        require_tree(floats := _as_floats(argument, {}))
        return floats
    return with_float_fields(argument)


def _is_number(value: Any) -> bool:
    if is_array(value) or isinstance(value, np.generic):
        return value.dtype.kind in "iufc"
    return type(value) in (int, float, complex)


def _as_floats(value: Any, made: dict[int, Any]) -> Any:
    """A list that is reached along many paths is converted once."""
    if isinstance(value, list | tuple):
        if id(value) not in made:
            made[id(value)] = remade(value, lambda _, x: _as_floats(x, made), made)
        return made[id(value)]
    if is_leaf(value):
        return value
    return value.astype(float) if hasattr(value, "dtype") else float(value)


def with_float_fields(tree: Tree) -> Tree:
    """The tree with floats for the ints in dataclass fields that are annotated `float`."""
    require_tree(tree)
    return _with_float_fields(tree, {})


def _with_float_fields(node: Any, made: dict[int, Any]) -> Any:
    if id(node) in made:
        return made[id(node)]
    if not any(map(_int_fields, contents_of(node, lambda x: isinstance(x, types.FunctionType)))):
        return node
    if isinstance(node, types.MethodType):
        return types.MethodType(node.__func__, _with_float_fields(node.__self__, made))
    names = _int_fields(node)
    return remade(node, lambda k, x: float(x) if k in names else _with_float_fields(x, made), made)


def _int_fields(node: Any) -> list[str]:
    node = holder(node)
    return [
        field.name
        for field in (dataclasses.fields(node) if is_dataclass(node) else ())
        if field.type in (float, "float")
        and isinstance(value := getattr(node, field.name, None), int | np.integer)
        and type(value) is not bool
    ]
