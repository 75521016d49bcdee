"""Lists of too many like tuples or instances to take one by one, as one input for each field."""

from __future__ import annotations

from typing import Any

from adcompiler import table
from adcompiler.frontend.inputs import MOST_ITEMS, MOST_SEPARATE_INPUTS, Inputs
from adcompiler.frontend.values import Columns, Path, columns_of
from adcompiler.ir.nodes import Var
from adcompiler.python import definitions
from adcompiler.python.protocols import find


def load_columns(inputs: Inputs, rows: Any, path: Path) -> Columns | None:
    if len(rows) <= MOST_ITEMS or len(set(map(type, rows))) > 1:
        return None
    cls = rows[0].__class__
    if cls is tuple or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        is_plain = all(find(cls, hook)[0] is tuple for hook in ("__getitem__", "__len__"))
        return _of_tuples(inputs, rows, path, cls) if is_plain else None
    has_slots = any(vars(base).get("__slots__") for base in cls.__mro__)
    is_plain = all(find(cls, hook)[0] is object for hook in ("__new__", "__getattribute__"))
    if cls is type(rows[0]) and is_plain and hasattr(rows[0], "__dict__") and not has_slots:
        return _of_instances(inputs, rows, path, cls)
    return None


def _of_tuples(inputs: Inputs, rows: Any, path: Path, cls: Any) -> Columns | None:
    width = len(rows[0])
    if width > MOST_SEPARATE_INPUTS or any(len(row) != width for row in rows):
        return None
    has_dict = hasattr(rows[0], "__dict__")
    if has_dict and any(map(vars, rows)):
        return None
    _require_all(inputs, path, cls, f"len(row) == {width}" + " and not row.__dict__" * has_dict)
    found = [
        _column(inputs, path, [row[at] for row in rows], f"row[{at}]", name)
        for at, name in enumerate(getattr(cls, "_fields", range(width)))
    ]
    return None if None in found else columns_of(cls)(filter(None, found))


def _of_instances(inputs: Inputs, rows: Any, path: Path, cls: Any) -> Columns | None:
    """Attributes that are not like numbers or arrays get no column, and so cannot be read."""
    names = tuple(vars(rows[0]))
    if any(tuple(vars(row)) != names for row in rows) or _has_own_rules(cls):
        return None
    _require_all(inputs, path, cls, f"tuple(row.__dict__) == {inputs.constant(names)}")
    inputs.require(f"not {inputs.constant(_has_own_rules)}({inputs.constant(cls)})")
    inputs.has_unseen_objects = True
    found = {
        name: _column(inputs, path, [vars(row)[name] for row in rows], f"row.{name}", name)
        for name in names
        if isinstance(name, str) and definitions.is_name(name) and not _is_managed(cls, name)
    }
    fields = tuple((name, found.get(name) is not None) for name in names)
    return columns_of(cls, fields)(filter(None, found.values()))


def _is_managed(cls: type, name: str) -> bool:
    return hasattr(type(find(cls, name)[1]), "__get__")


def _has_own_rules(cls: type) -> bool:
    """Whether a user's rule belongs to one instance, or to a method of one."""
    return any(type(getattr(ruled, "__self__", ruled)) is cls for ruled in list(table.USER_RULES))


def _require_all(inputs: Inputs, path: Path, cls: type, test: str) -> None:
    inputs.require(f"all(type(row) is {inputs.constant(cls)} and {test} for row in {path.local})")


def _column(inputs: Inputs, path: Path, items: list[Any], field: str, name: Any) -> Var | None:
    spelling = path.spelling and f"[{field} for row in {path.spelling}]"
    column = inputs.reach(f"[{field} for row in {path.local}]", spelling, f"{path.label}_{name}")
    return inputs.whole_list(items, column)
