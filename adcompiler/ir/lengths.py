"""Lengths that follow from a region's inputs, and the equalities between them that it relies on.

Code is never specialised on how long an array is. But where two lengths that meet in a broadcast
are equal on this call, the guard is made to check that, and the derivative needs no unbroadcasting.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

LONGEST_TEXT = 120
SHORT = 32  # the length up to which a kernel's choices would be poor for long axes
LARGE = 10_000  # elements, from which on passes over memory cost more than calls


class Length:
    """An int that the guard can compute. `text` has a `{field}` for each input that it reads."""

    def __init__(self, text: str, value: int, facts: Facts, stride: int) -> None:
        self.text, self.value, self.facts = text, value, facts
        self.stride = stride  # on this call, if it is that of an input's axis
        self.same_as: Length | int | None = None

    @property
    def root(self) -> Length | int:
        if isinstance(self.same_as, Length):
            return self.same_as.root
        return self if self.same_as is None else self.same_as

    def __eq__(self, other: object) -> bool:
        ours, theirs = self.root, other.root if isinstance(other, Length) else other
        return ours is theirs or (type(ours) is type(theirs) is int and ours == theirs)

    def __hash__(self) -> int:
        return hash(self.value)


class Facts:
    def __init__(self) -> None:
        self.equalities: list[str] = []
        self.is_open = True  # until the guard is written
        self._lengths: dict[str, Length] = {}

    def length(self, text: str, value: int, stride: int = 0) -> Length:
        return self._lengths.setdefault(text, Length(text, value, self, stride))


def value_of(dim: Any) -> int | None:
    """The length on the call that is being compiled."""
    return dim.value if isinstance(dim, Length) else dim if type(dim) is int else None


def size_of(dims: Any) -> int | None:
    values = [value_of(dim) for dim in dims] if isinstance(dims, tuple) else [None]
    return None if None in values else math.prod(n or 0 for n in values)


def is_large(dims: Any) -> bool:
    return (size_of(dims) or 0) >= LARGE


def derived(template: str, compute: Callable[..., int], *parts: Any) -> Length | None:
    """A length computed from others, from ints and from None; None if a part is anything else."""
    lengths = [part for part in parts if isinstance(part, Length)]
    if not lengths or any(part is not None and value_of(part) is None for part in parts):
        return None
    text = template.format(*(part.text if isinstance(part, Length) else part for part in parts))
    try:
        value = compute(*map(value_of, parts))
    except (ArithmeticError, ValueError):
        return None
    return lengths[0].facts.length(text, value) if len(text) < LONGEST_TEXT else None


def equate(a: Any, b: Any) -> bool:
    """From now on take two lengths to be equal, if they are now and the guard can check it."""
    if a != b and value_of(a) is not None and value_of(a) == value_of(b):
        a, b = (dim.root if isinstance(dim, Length) else dim for dim in (a, b))
        a, b = (a, b) if isinstance(b, Length) else (b, a)
        if b.facts.is_open:
            b.facts.equalities.append(f"{b.text} == {a.text if isinstance(a, Length) else a}")
            b.same_as = a
    return bool(a == b)


def rely_on_positive(length: Any) -> bool:
    """From now on take a length to be positive, if it is now and the guard can check it."""
    if not isinstance(length, Length) or length.value <= 0 or not length.facts.is_open:
        return False
    length.facts.equalities.append(f"{length.text} > 0")
    return True


def align(*shapes: Any) -> None:
    """Equate the axes that broadcasting pairs up."""
    ranked = [shape[::-1] for shape in shapes if isinstance(shape, tuple)]
    for at, one in enumerate(ranked):
        for other in ranked[at + 1 :]:
            for a, b in zip(one, other, strict=False):
                if a != 1 and b != 1:
                    equate(a, b)
