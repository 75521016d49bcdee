"""The public functions on trees of floats, which an optimiser needs for structured parameters."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.api.controls import stop_gradient
from adcompiler.runtime import outlines
from adcompiler.trees import promotion, structure, subclasses


def tree_map(fn: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """A copy of `tree` with `fn` applied to matching float leaves; `others` may be gradients.

    As for `grad`, an int in a dataclass field that is annotated `float` counts as a float.

    >>> tree_map(lambda w, g: w - 0.5 * g, {"w": 1.0, "steps": 3}, {"w": 4.0, "steps": None})
    {'w': -1.0, 'steps': 3}
    """
    return structure.tree_map(fn, promotion.with_float_fields(tree), *others)


def ravel(tree: Any) -> tuple[Any, Callable[[Any], Any]]:
    """`(flat, unravel)`: the float leaves as one vector, and the differentiable way back.

    >>> flat, unravel = ravel({"w": np.array([1.0, 2.0]), "b": 3.0, "name": "line"})
    >>> unravel(2 * flat)
    {'w': array([2., 4.]), 'b': 6.0, 'name': 'line'}
    """
    pieces = []

    def flatten(leaf: Any) -> Any:
        pieces.append(np.reshape(subclasses.undressed(leaf), -1))
        return leaf

    template = stop_gradient(tree_map(flatten, tree))
    if any(map(devices.is_device, pieces)):
        pieces = [devices.cupy().asarray(piece) for piece in pieces]
    flat = np.concatenate(pieces) if pieces else np.zeros(0)
    return flat, functools.partial(_unravel, template, len(flat))


def _unravel(template: Any, size: int, flat: Any) -> Any:
    flat = devices.namespace(flat).asarray(flat)
    if flat.shape != (size,):
        raise ValueError(f"expected a vector of {size} numbers, but got shape {flat.shape}")
    end = 0

    def take(leaf: Any) -> Any:
        nonlocal end
        start, end = end, end + np.size(leaf)
        return outlines.like(leaf, np.reshape(flat[start:end], np.shape(leaf)), operator.call)

    return structure.tree_map(take, template)


table.outside_regions(structure.tree_map)
table.native(promotion.promoted, promotion.with_float_fields)
