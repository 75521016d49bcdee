"""Where passing by value would show: a plain call sees a write through every path to its target.

Each path to an array or an object gets a copy of its own. So a call is refused if it changes, or
tells by identity, one that has a second path: in the same argument, in another, or from a global.
"""

import functools
import types
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from adcompiler import devices, origins
from adcompiler.python.protocols import NUMBERS, find
from adcompiler.runtime.levels import Level, state
from adcompiler.runtime.outlines import Outline
from adcompiler.runtime.reach import reachable
from adcompiler.runtime.readable import readable
from adcompiler.runtime.reports import running_file
from adcompiler.trees import structure

_WRITTEN = "the function writes to memory that a differentiated argument shares with another input"
_ONE_PATH = "Pass a copy of the argument, or pass its numbers alone and build the objects inside."


def identified(value: Any) -> Any:
    """The value, of which the running code is about to ask which object it is."""
    for level in state.level.chain if state.level else ():
        if id(value) in level.originals and not devices.is_array(value):
            if not origins.is_own(running_file()):
                level.expose(value)
    return value


def compared(*values: Any) -> None:
    """These, or their items, are about to be hashed or tested for equality."""
    for value in values:
        if type(value) in NUMBERS or type(value) is str:
            continue
        if isinstance(value, structure.COLLECTIONS):
            compared(*(item for item in value if not isinstance(item, list | dict)))
        elif find(type(value), "__eq__")[0] is object:
            identified(value)


def identical(a: Any, b: Any) -> bool:
    if a is not b and _original(a) is _original(b):
        identified(a), identified(b)
    return a is b


def _original(value: Any) -> Any:
    for level in state.level.chain if state.level else ():
        value = level.originals.get(id(value), value)
    return value


class Sharing:
    """The state of the copies and of their originals, from before the call."""

    def __init__(
        self, level: Level, originals: list[Outline], copies: list[Outline], others: list[Any]
    ) -> None:
        self.level, self.others = level, others
        self.copies = [outline.value for outline in copies]
        pairs = [pair for sides in zip(originals, copies, strict=True) for pair in _pairs(*sides)]
        leaves = [original for original, _ in pairs if structure.is_leaf(original)]
        self.arrays = [
            (original, copy, devices.contents(original))
            for original, copy in pairs
            if isinstance(original, np.ndarray) or self._is_shared_on_device(original, leaves)
        ]
        self.nodes = [
            (original, copy, _held(original), _held(copy))
            for original, copy in pairs
            if not structure.is_leaf(original)
        ]
        level.originals = {id(side): pair[0] for pair in pairs for side in pair}

    def _is_shared_on_device(self, array: Any, leaves: list[Any]) -> bool:
        """Looking for a write waits for the device, so it is done only where one could matter."""
        if not devices.is_device(array):
            return False
        overlaps = functools.partial(_overlaps, array)
        return sum(map(overlaps, leaves)) > 1 or any(map(overlaps, self._others_on_device))

    @functools.cached_property
    def _others_on_device(self) -> list[Any]:
        return list(filter(devices.is_device, reachable(self.others)))

    def fault(self) -> tuple[str, str] | None:
        """Why the call has to be refused, and a way out."""
        if self._array_shows():
            return _WRITTEN, "Pass a copy of the argument."
        if (node := self._node_that_shows()) is not None:
            name = "captured variable" if type(node) is types.CellType else type(node).__name__
            reason = f"the function changes a {name}, or tells it from others by identity, that a "
            return reason + "differentiated argument holds twice or shares with an input", _ONE_PATH
        return None

    def _array_shows(self) -> bool:
        for at, (original, copy, before) in enumerate(self.arrays):
            if devices.differ(devices.contents(original), before):
                return True
            if id(original) in self.level.exposed or devices.differ(devices.contents(copy), before):
                siblings = [entry[0] for other, entry in enumerate(self.arrays) if other != at]
                if any(_overlaps(original, x) for x in readable([self.others, siblings])):
                    return True
                self._expose_outside(original)
        return False

    def _node_that_shows(self) -> Any:
        suspects = {}
        for original, copy, before, copied in self.nodes:
            # Filling the original from its copy, as in `PARAMETERS.update(p)`, does no harm.
            if not _is_among(_held(original), before, copied):
                return original
            if id(original) in self.level.exposed or not _is_among(_held(copy), copied):
                suspects[id(original)] = original
                self._expose_outside(original)
        if not suspects:
            return None
        paths = Counter(id(original) for original, *_ in self.nodes)
        paths.update(map(id, readable([self.others, self.copies])))
        return next((node for key, node in suspects.items() if paths[key] > 1), None)

    def _expose_outside(self, original: Any) -> None:
        """The original may itself be a copy that an outer derivative made."""
        for level in self.level.chain[1:]:
            level.expose(original)


def _pairs(original: Outline, copy: Outline) -> Iterator[tuple[Any, Any]]:
    """Each array and each place that can change, beside its copy."""
    old, new = structure.holder(original.value), structure.holder(copy.value)
    if isinstance(old, types.FunctionType):
        cells = zip(old.__closure__ or (), new.__closure__, strict=True)
        yield from (pair for pair in cells if pair[0] is not pair[1])
    elif devices.is_array(old) or (original.parts is not None and not isinstance(old, tuple)):
        yield old, new
    for key, part in (original.parts or {}).items():
        yield from _pairs(part, (copy.parts or {})[key])


def _held(node: Any) -> dict[Any, Any]:
    if type(node) is types.CellType:
        return {"contents": node.cell_contents} if structure.is_filled(node) else {}
    return structure.children(node)


def _is_among(now: dict[Any, Any], *earlier: dict[Any, Any]) -> bool:
    """Whether a node has the keys that it had, each with the very child of an earlier state."""
    return now.keys() == earlier[0].keys() and all(
        any(part is state[key] for state in earlier) for key, part in now.items()
    )


def _overlaps(array: Any, value: Any) -> bool:
    if devices.is_device(array):  # CuPy's exact test is a search on the device
        return devices.may_share_memory(array, value)
    return isinstance(value, np.ndarray) and np.shares_memory(value, array)
