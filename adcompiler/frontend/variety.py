"""Noticing what keeps changing between calls, so that code is not compiled anew for each value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from adcompiler.errors import Unsupported

T = TypeVar("T")
FEW = 2  # values, after which a string, a range or a short list is an input like any other
MANY = 6  # values, after which code that does need the value as a constant is no region


@dataclass
class Leeway:
    """What one lowering may take for granted. Inputs are named by the route that leads to them."""

    loose: frozenset[str] = frozenset()  # better not specialised on
    fickle: frozenset[str] = frozenset()  # never specialised on
    may_speculate: bool = False  # whether Python stands ready to run the code again
    is_patient: bool = False  # whether one region is worth any time, as it is for an export
    chosen: dict[str, Hashable] = field(default_factory=dict)

    def choose(self, route: str, value: Hashable, label: str) -> None:
        if route in self.fickle:
            raise Unsupported(f"{label} keeps changing, and is needed as a constant")
        self.chosen[route] = value


class Variety:
    """The values that the variants of one piece of code were specialised on."""

    def __init__(self) -> None:
        self.seen: dict[str, set[Hashable]] = defaultdict(set)
        self.may_speculate = True  # until a guess turns out to be wrong too often

    def _with(self, count: int) -> frozenset[str]:
        return frozenset(route for route, values in self.seen.items() if len(values) >= count)

    def best(self, lower: Callable[[Leeway], T], succeeded: Callable[[T], bool]) -> T:
        """The most general lowering that is worth having."""
        leeway = Leeway(self._with(FEW), self._with(MANY), self.may_speculate)
        if not succeeded(result := lower(leeway)) and leeway.loose - leeway.fickle:
            result = lower(leeway := replace(leeway, loose=leeway.fickle, chosen={}))
        for route, value in leeway.chosen.items():
            self.seen[route].add(value)
        return result
