"""Changes to objects from outside. A region keeps them to itself, and makes them as it ends.

Should it raise before that, nothing has changed, and the code runs again as Python.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from adcompiler.errors import Unsupported
from adcompiler.frontend.inputs import Inputs
from adcompiler.frontend.values import Cell, Container, External, Value

OLD = -1  # when a cell was born that is older than any branch or loop


@dataclass
class Changes:
    """To one object: its attributes or entries by name, or what is appended to it."""

    owner: External
    fields: dict[Any, Cell] = field(default_factory=dict)
    tail: Container | None = None


class Outside:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.changes: dict[int, Changes] = {}  # by the id of the object
        self.read_whole: set[int] = set()

    def field(self, owner: External, name: Any) -> Cell | None:
        changes = self.changes.get(id(owner.live))
        return changes.fields.get(name) if changes else None

    def tail(self, owner: External) -> Container | None:
        changes = self.changes.get(id(owner.live))
        return changes.tail if changes else None

    def open_field(self, owner: External, name: Any, load: Callable[[], Value]) -> Cell:
        """The cell for a field that is about to be set. `load` gives what it held before."""
        fields = self._changes_to(owner).fields
        if name not in fields:
            fields[name] = cell = Cell(name=name if str(name).isidentifier() else None)
            cell.born, cell.load = OLD, load
        return fields[name]

    def open_tail(self, owner: External) -> Container:
        changes = self._changes_to(owner)
        if not changes.tail:
            changes.tail = Container(list, [])
            changes.tail.born, changes.tail.name = OLD, owner.path.label if owner.path else None
        return changes.tail

    def note_reading(self, owner: External) -> None:
        """All of a list or dict is read as it was when the region began."""
        if id(owner.live) in self.changes:
            raise Unsupported(f"it both changes and reads a {_kind(owner)} from outside")
        self.read_whole.add(id(owner.live))

    def _changes_to(self, owner: External) -> Changes:
        inputs, live = self.inputs, owner.live
        reason = f"it changes a {_kind(owner)} from outside"
        is_plain = owner.path and not hasattr(live, "__del__")
        if not (inputs.shared and is_plain and inputs.leeway.may_speculate):
            raise Unsupported(reason)
        if id(live) in self.read_whole:
            raise Unsupported(f"it both changes and reads a {_kind(owner)} from outside")
        inputs.speculates = True
        return self.changes.setdefault(id(live), Changes(owner))

    def require_same_sharing(self) -> None:
        """Two paths lead to one changed object on a later call just if they do on this one."""
        inputs = self.inputs
        if self.changes and inputs.has_unseen_objects:
            raise Unsupported("it changes an object from outside, beside a long list of objects")
        for changes in self.changes.values():
            live, path = changes.owner.live, changes.owner.path
            assert path
            if type(live) is dict:  # which may be what holds some globals or attributes
                if "__name__" in live:
                    raise Unsupported("it changes the dict of a module")
                inputs.require(f"'__name__' not in {path.local}")
            for other in inputs.externals():
                assert other.path
                if type(other.live) is type(live) and other.path is not path:
                    inputs.require(f"({other.path.local} is {path.local}) is {other.live is live}")
                elif type(live) is dict and hasattr(other.live, "__dict__"):
                    if vars(other.live) is live:
                        raise Unsupported("it changes the dict of an object")
                    inputs.require(f"{other.path.local}.__dict__ is not {path.local}")


def _kind(owner: External) -> str:
    return type(owner.live).__name__
