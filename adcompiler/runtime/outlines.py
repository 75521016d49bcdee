"""Passing trees by value into a level, and matching derivatives with their leaves."""

from __future__ import annotations

import collections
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
from adcompiler.trees.labelled import Labels, labels_of
from adcompiler.trees.structure import COLLECTIONS, Tangent, Tree, children, is_leaf
from adcompiler.trees.subclasses import dressed_like, is_subclassed, plain_view, undressed

Ids = tuple[int, ...]
# A labelled object is opened if one of its arrays passes this test. Else it is data.
Opens = Callable[[Any], bool] | None


def always(array: Any) -> bool:
    return True


class Mismatch(Exception):
    """A derivative that does not fit the value that it belongs to."""


@dataclass
class Outline:
    """The structure of a tree at one moment, which later changes to the tree do not reach."""

    value: Any  # for a leaf, the leaf
    parts: dict[Any, Outline] | None = None
    labels: Labels | None = None  # of a labelled object, whose one part is its numbers

    @classmethod
    def of(cls, tree: Tree, opens: Opens = None, above: Ids = ()) -> Outline:
        if is_leaf(tree):
            return cls(tree)
        if opens and (labels := labels_of(tree)):
            numbers = cls.of(labels.take_off(tree))
            return (
                cls(tree, {0: numbers}, labels) if any(map(opens, numbers.leaves())) else cls(None)
            )
        node = id(structure.holder(tree))
        if node in above or not (isinstance(tree, COLLECTIONS) or _has_numbers(tree, opens)):
            return cls(None)
        inside = (*above, node)
        return cls(tree, {key: cls.of(x, opens, inside) for key, x in children(tree).items()})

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
        if self.labels:  # a block of a Jacobian has more axes than there are labels for
            found = structure.children(parts[0]).values() or [parts[0]]
            shapes = [getattr(x, "shape", ()) for x in found if x is not None]
            fits = shapes == [x.shape for x in self.leaves()]
            return self.labels.put_on(parts[0], True) if fits else parts[0]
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
        elif self.labels:
            yield from self.parts[0].match(self.labels.take_off(derivative, True), place)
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


def _has_numbers(tree: Tree, opens: Opens) -> bool:
    for x in structure.contents_of(tree, is_leaf):
        if is_leaf(x) or (opens and labels_of(x) and Outline.of(x, opens).labels):
            return True
    return False


def _expected(wanted: str, derivative: Any, place: str) -> str:
    return f"expected {wanted}{place and ' at ' + place}, but got {describe(derivative)}"


def describe(value: Any) -> str:
    if devices.is_array(value):
        return f"an array of shape {value.shape} ({value.dtype})"
    if isinstance(value, Tangent):
        return f"a Tangent with the fields {', '.join(vars(value))}"
    return "None" if value is None else f"a {type(value).__name__}"


def by_value(tree: Tree, perform: Perform, keep_sharing: bool = False, opens: Opens = None) -> Tree:
    """A copy whose leaves are new objects, and whose containers and arrays are its own.

    A node that is reached twice becomes two, unless sharing is kept.
    """

    def copy(part: Tree, made: dict[int, Any]) -> Tree:
        if is_leaf(part):
            return _copy_leaf(perform, part)
        if devices.is_array(part):
            new = part.copy("K")
            for index in np.ndindex(part.shape) if opens and part.dtype == object else ():
                new[index] = copy(part[index], made)
            return new
        if id(part) in made:
            return made[id(part)]
        if not isinstance(part, COLLECTIONS) and not _has_numbers(part, opens):
            return part
        if opens and (labels := labels_of(part)):
            return labels.put_on(copy(labels.take_off(part), made))
        if isinstance(part, types.MethodType):
            return types.MethodType(part.__func__, copy(part.__self__, made))
        made = made if keep_sharing else made.copy()
        return structure.remade(part, lambda _, child: copy(child, made), made)

    return copy(tree, {})


def example_copy(tree: Tree) -> Tree:
    """A copy outside any derivative, which keeps sharing."""
    return by_value(tree, call_directly, keep_sharing=True)


def _copy_leaf(perform: Perform, leaf: Any) -> Any:
    if not devices.is_array(leaf):
        return (
            perform(operator.mul, leaf, 1)
            if not isinstance(leaf, complex | np.complexfloating)
            else perform(operator.neg, perform(operator.neg, leaf))
        )
    if is_subclassed(leaf):
        return dressed_like(_copy_leaf(perform, plain_view(leaf)), leaf)
    if not devices.is_plain_array(leaf):
        raise DifferentiationError(
            f"a {type(leaf).__name__} is refused, since its operators are not a plain array's",
            advice="Convert it with cupy.asarray.",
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


def like(leaf: Any, value: Any, perform: Perform) -> Any:
    """A new value of the leaf's kind and dtype. None gives zero."""
    if is_subclassed(leaf):
        return dressed_like(like(plain_view(leaf), value, perform), leaf)
    value = undressed(value)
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
