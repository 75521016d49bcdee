"""Passing trees by value into a level, and matching derivatives with their leaves."""

from __future__ import annotations

import collections
import functools
import operator
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import devices
from adcompiler.errors import DifferentiationError
from adcompiler.runtime.shadows import Perform, call_directly
from adcompiler.trees import structure
from adcompiler.trees.structure import COLLECTIONS, Tangent, Tree, children, is_leaf


class Mismatch(Exception):
    """A derivative that does not fit the value that it belongs to."""


@dataclass
class Outline:
    """The structure of a tree at one moment, which later changes to the tree do not reach."""

    value: Any  # for a leaf, the leaf
    parts: dict[Any, Outline] | None = None

    @classmethod
    def of(cls, tree: Tree, above: tuple[int, ...] = ()) -> Outline:
        if is_leaf(tree):
            return cls(tree)
        node = id(structure.holder(tree))
        if node in above or not (isinstance(tree, COLLECTIONS) or structure.has_leaves(tree)):
            return cls(None)
        inside = (*above, node)
        return cls(tree, {key: cls.of(part, inside) for key, part in children(tree).items()})

    def leaves(self) -> Iterator[Any]:
        if self.parts is not None:
            for part in self.parts.values():
                yield from part.leaves()
        elif self.value is not None:
            yield self.value

    def derivative(self, leaves: Iterator[Any]) -> Tree:
        """A gradient or a tangent with these leaves."""
        if self.parts is None:
            return None if self.value is None else next(leaves)
        parts = {key: part.derivative(leaves) for key, part in self.parts.items()}
        value = self.value
        if isinstance(value, dict | list | collections.deque):
            new = structure.rebuild(value, {})
            if [*children(new)] != [*parts]:  # it has changed since
                new.clear()
                (new.update(parts) if isinstance(new, dict) else new.extend(parts.values()))
            structure.refill(new, parts)
            return new
        return (
            structure.rebuild(value, parts)
            if structure.keeps_its_class(value)
            else Tangent(**parts)
        )

    def match(self, derivative: Tree, place: str = "") -> Iterator[Any]:
        """The part of a derivative for each leaf; None stands for zero."""
        if derivative is None or self.value is None:
            yield from (None for _ in self.leaves())
        elif self.parts is None:
            numeric = devices.is_device(derivative) or isinstance(
                derivative, int | float | complex | np.ndarray | np.generic | list | tuple
            )
            if not numeric or np.shape(derivative) != np.shape(self.value):
                shape = np.shape(self.value)
                raise Mismatch(
                    _expected(
                        f"an array of shape {shape}" if shape else "a scalar", derivative, place
                    )
                )
            yield derivative
        else:
            sequence = isinstance(self.value, list | tuple | collections.deque)
            given = children(derivative)
            if sequence or isinstance(self.value, dict):
                fits = isinstance(derivative, COLLECTIONS) and (
                    len(given) == len(self.parts) or not sequence
                )
                held = f"of {len(self.parts)} items" if sequence else f"with keys {[*self.parts]}"
                wanted = f"a {type(self.value).__name__} {held}"
            else:
                fits = isinstance(derivative, Tangent | type(self.value))
                wanted = f"a Tangent with the fields {', '.join(self.parts)}"
            if not fits or not given.keys() <= self.parts.keys():
                raise Mismatch(_expected(wanted, derivative, place))
            for key, part in self.parts.items():
                yield from part.match(given.get(key), f"{place}[{key!r}]")


def _expected(wanted: str, derivative: Any, place: str) -> str:
    return f"expected {wanted}{place and ' at ' + place}, but got {describe(derivative)}"


def describe(value: Any) -> str:
    if devices.is_array(value):
        return f"an array of shape {value.shape} ({value.dtype})"
    if isinstance(value, Tangent):
        return f"a Tangent with the fields {', '.join(vars(value))}"
    return "None" if value is None else f"a {type(value).__name__}"


def by_value(tree: Tree, perform: Perform, keep_sharing: bool = False) -> Tree:
    """A copy whose leaves are new objects, and whose containers and arrays are its own.

    A node that is reached twice becomes two, unless sharing is kept.
    """
    return _copy(tree, functools.partial(_copy_leaf, perform), {}, keep_sharing)


def example_copy(tree: Tree) -> Tree:
    """A copy outside any derivative. It keeps sharing, and arrays keep their classes."""

    def copied(leaf: Any) -> Any:
        is_special = devices.is_array(leaf) and not devices.is_plain_array(leaf)
        return leaf.copy() if is_special else _copy_leaf(call_directly, leaf)

    return _copy(tree, copied, {}, keep_sharing=True)


def _copy_leaf(perform: Perform, leaf: Any) -> Any:
    if not devices.is_array(leaf):
        return (
            perform(operator.mul, leaf, 1)
            if not isinstance(leaf, complex | np.complexfloating)
            else perform(operator.neg, perform(operator.neg, leaf))
        )
    if not devices.is_plain_array(leaf):
        raise DifferentiationError(
            f"a {type(leaf).__name__} is refused, since its operators are not a plain array's",
            advice="Convert it with np.asarray.",
        )
    namespace = devices.namespace(leaf)
    if leaf.flags.forc or not leaf.size:
        return perform(namespace.array, leaf)
    # Whether a reshape is a view depends on the gaps between elements, so the copy keeps gaps.
    order = np.argsort([-abs(stride) for stride in leaf.strides], kind="stable")
    dense = leaf.itemsize
    lengths: list[int] = []
    for axis in order[::-1]:
        tight = abs(leaf.strides[axis]) == dense or not lengths
        lengths.append(leaf.shape[axis])
        if not tight:
            lengths[-2] += 1
        dense = abs(leaf.strides[axis]) * leaf.shape[axis]
    step = 1 if abs(leaf.strides[order[-1]]) == leaf.itemsize else 2
    block = namespace.zeros((*lengths[::-1], step), leaf.dtype)[..., 0]
    view = block[tuple(slice(leaf.shape[axis]) for axis in order)]
    view = view.transpose(np.argsort(order).tolist())
    view = view[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in leaf.strides)]
    perform(operator.setitem, view, ..., leaf)
    return view


def _copy(tree: Tree, leaf: Callable[[Any], Any], made: dict[int, Any], keep_sharing: bool) -> Tree:
    if is_leaf(tree):
        return leaf(tree)
    if devices.is_array(tree):
        return tree.copy("K")
    if id(tree) in made:
        return made[id(tree)]
    if not isinstance(tree, COLLECTIONS) and not structure.has_leaves(tree):
        return tree
    if isinstance(tree, types.MethodType):
        return types.MethodType(tree.__func__, _copy(tree.__self__, leaf, made, keep_sharing))
    made = made if keep_sharing else made.copy()
    return structure.remade(tree, lambda _, part: _copy(part, leaf, made, keep_sharing), made)


def like(leaf: Any, value: Any, perform: Perform) -> Any:
    """A new value of the leaf's kind and dtype. None gives zero."""
    if value is None:
        return np.zeros_like(leaf) if devices.is_array(leaf) else type(leaf)(0)
    if perform is call_directly and isinstance(leaf, float) and isinstance(value, float):
        return type(leaf)(value * 1)
    if np.iscomplexobj(value) and not np.iscomplexobj(leaf):
        value = perform(np.real, value)
    if devices.is_device(value) and not devices.is_device(leaf):
        value = perform(devices.cupy().asnumpy, value)
    array = perform(devices.namespace(leaf).array, value, np.result_type(leaf))
    if devices.is_array(leaf):
        return array
    scalar = perform(operator.getitem, array, ())
    return scalar if isinstance(leaf, np.generic) else perform(type(leaf), scalar)
