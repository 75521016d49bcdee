"""Lowering tuples, lists and dicts."""

from __future__ import annotations

import functools
import operator
import types
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.frontend import merging
from adcompiler.frontend.columns import load_columns
from adcompiler.frontend.control import Control
from adcompiler.frontend.inputs import MOST_SEPARATE_INPUTS
from adcompiler.frontend.values import (
    UNSET,
    Array,
    Bound,
    Buffer,
    Builtin,
    Cell,
    Closure,
    Columns,
    Container,
    External,
    Maybe,
    Path,
    Stale,
    Value,
    is_constant,
    is_number,
    is_numeric,
)
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.ir.types import Form
from adcompiler.python.protocols import find

DICTS = (dict, OrderedDict)
_AS_A_SEQUENCE = ("__len__", "__bool__", "__contains__", "__iter__", "__reversed__")


class Containers(Control):
    def wrap(self, operand: Operand) -> Value:
        """An IR value as a new Python object."""
        if isinstance(operand, Var) and operand.type.is_array:
            return Array(Buffer(operand))
        if isinstance(operand, Var) and operand.type.item:
            return Container(list, operand)
        return operand

    @staticmethod
    def unknown(cell: Cell) -> Stale:
        return Stale(f"whether {cell.name or 'a value'} was changed in place is not known")

    def class_of(self, value: Value) -> Any:
        if isinstance(value, Maybe):
            raise Unsupported("a value is None on some paths")
        if isinstance(value, Container):
            return value.cls
        if isinstance(value, External):
            return type(value.live)
        if isinstance(value, Closure | Bound | Builtin):
            return types.FunctionType
        if isinstance(value, Var | Array):
            kind = self.read(value).type if isinstance(value, Array) else value.type
            exact = {
                Form.PYTHON: kind.is_scalar and type(kind.dtype.type(0).item()),
                Form.NUMPY: kind.dtype.type,
                Form.ARRAY: np.ndarray,
                Form.SHAPE: tuple,
            }
            return exact.get(kind.form) or kind.cls or np.number
        return type(value)

    def is_sequence(self, value: Value) -> bool:
        if isinstance(value, Container | External):
            return self.class_of(value) in (list, tuple)
        if isinstance(value, tuple) and type(value) is not tuple:
            if any(find(type(value), name)[0] not in (None, tuple) for name in _AS_A_SEQUENCE):
                raise Unsupported(f"{type(value).__name__} is a tuple that behaves unlike one")
        return isinstance(value, tuple) or type_of(value).form is Form.SHAPE

    def is_dict(self, value: Value) -> bool:
        return isinstance(value, Container | External) and self.class_of(value) in DICTS

    def elements(self, value: Value) -> list[Value] | Var:
        """The items of a sequence: one by one, or as one variable if their number is not known."""
        if isinstance(value, Container):
            if self.columns(value):
                raise Unsupported("this use of a list of rows, of unknown length, is not compiled")
            content: list[Value] | Var = self.heap[value]
            return content
        if isinstance(value, External):
            self.outside.note_reading(value)
            whole = value.path and self.inputs.whole_list(value.live, value.path)
            return whole or self.inputs.items(value)
        if isinstance(value, Var) and value.type.rank is not None:
            return [self.apply(operator.getitem, value, axis) for axis in range(value.type.rank)]
        return value if isinstance(value, Var) else list(value)

    def columns(self, value: Value) -> Columns | None:
        """The fields of a list of rows that is not taken row by row."""
        if isinstance(value, External) and value.path and self.is_sequence(value):
            self.outside.note_reading(value)
            return load_columns(self.inputs, value.live, value.path) or None
        content = self.heap[value] if isinstance(value, Container) else None
        return content if isinstance(content, Columns) else None

    def row(self, columns: Columns, index: Operand) -> Value:
        if columns.row is np.ndarray:
            raise Unsupported("a list of lists, all of unknown length, is read")
        fields = [self.packed_item(column, index) for column in columns]
        if issubclass(columns.row, tuple):
            return tuple.__new__(columns.row, fields)
        unread = Stale("an attribute of many objects does not hold like numbers or arrays")
        named = {name: fields.pop(0) if kept else unread for name, kept in columns.attributes}
        row = Container(columns.row, named or fields)
        row.listed = True
        return row

    def _append_row(self, value: Container, columns: Columns, item: Value) -> None:
        kind, fields = merging.fields_of(row := self.describe(item))
        if kind != (type(columns), len(columns)):
            raise Unsupported("a list whose length varies holds rows that are not alike")
        merging.enlist(row, *fields)
        pairs = zip(columns, fields, strict=True)
        longer = (self.apply(p.append_item, c, self.as_field(field.atom)) for c, field in pairs)
        self.change(value, type(columns)(longer))

    def static_items(self, value: Value) -> list[Value]:
        items = self.elements(value)
        if isinstance(items, Var):
            raise Unsupported("the length of this list is known only at run time")
        return items

    def packed(self, items: list[Value] | Var) -> Var:
        """The items as one variable."""
        if isinstance(items, Var):
            return items
        packed: Var = self.apply(p.make_list, [self._enlist(item) for item in items])
        return packed

    def _enlist(self, item: Value) -> Operand:
        if not is_numeric(item := self.sure(item)):
            raise Unsupported("a list whose length or index varies may hold only numbers or arrays")
        if isinstance(item, Array):
            item.buffer.listed = True
            return self.read(item)
        return item

    def packed_item(self, items: Var, index: Operand) -> Value:
        item = self.wrap(self.apply(operator.getitem, items, index))
        if isinstance(item, Array):
            item.buffer.listed = True
        return item

    def entries(self, value: Value) -> dict[Any, Value]:
        if isinstance(value, External):
            self.inputs.require_keys(value)
            return {key: self._entry(value, key) for key in value.live}
        content: dict[Any, Value] = self.heap[value]
        return content

    def _entry(self, mapping: External, key: Any) -> Value:
        cell = self.outside.field(mapping, key)
        return self.heap[cell] if cell else self.inputs.child(mapping, key)

    def outside_item(self, holder: External, key: Value) -> Value:
        """An item that the guard reads, unless the region has changed it; or UNSET."""
        if tail := self.outside.tail(holder):
            if type(key) is int and key == -1:
                last = self.inputs.fetch(holder, key)
                newest = functools.partial(self.container_item, tail, key)
                if last is UNSET:
                    self.inputs.require_keys(holder)
                    return newest()
                return self.branch(self.truth(tail), newest, lambda: last)
        elif type(holder.live) is dict and is_constant(key):
            if cell := self.outside.field(holder, key):
                return self.heap[cell]
            return self.inputs.fetch(holder, key)
        if type(holder.live) in (list, dict) and not (type(key) is int and key >= -1):
            self.outside.note_reading(holder)
        return self.inputs.fetch(holder, key)

    def key(self, value: Value) -> Any:
        key = self.fixed(value)
        if not is_constant(key) or isinstance(key, slice):
            raise Unsupported("the key of this dict is not a constant")
        return key

    def has_key(self, mapping: Value, key: Any) -> bool:
        if isinstance(mapping, Container):
            return key in self.heap[mapping]
        return self.inputs.holds(mapping, self.inputs.constant(key), key)

    def length(self, value: Value) -> Operand:
        if self.is_dict(value):
            return len(self.entries(value))
        if isinstance(value, External):
            tail, before = self.outside.tail(value), self._length_before(value)
            return self.apply(operator.add, before, self.length(tail)) if tail else before
        items = columns[0] if (columns := self.columns(value)) else self.elements(value)
        return self.apply(len, items) if isinstance(items, Var) else len(items)

    def _length_before(self, value: External) -> Operand:
        if value.path and self._is_long(value.live, value.path):
            path = self.inputs.reach(f"len({value.path.local})", None, "length")
            path.spelling = value.path.spelling and f"len({value.path.spelling})"
            return self.inputs.load(len(value.live), path)
        self.inputs.require_keys(value)
        return len(value.live)

    def _is_long(self, live: Any, path: Path) -> bool:
        return len(live) > MOST_SEPARATE_INPUTS or self.inputs.is_loose(path)

    def container_item(self, value: Value, key: Value) -> Value:
        if self.is_dict(value):
            key = self.key(key)
            if not self.has_key(value, key):
                raise Unsupported(f"the dict has no key {key!r}")
            outside = isinstance(value, External)
            return self._entry(value, key) if outside else self.heap[value][key]
        if isinstance(value, External) and isinstance(key, int):
            self.evaluate_now(operator.getitem, value.live, key)
            return self.inputs.child(value, key)
        if isinstance(key, Var) and isinstance(value, External) and not self.in_loop():
            raise Unsupported("one item of a list is not worth a guard on all of them")
        if is_number(key) and (columns := self.columns(value)):
            return self.row(columns, key)
        if (
            isinstance(key, slice)
            and self.class_of(value) is list
            and (columns := self.columns(value))
        ):
            parts = (self.container_item(self.wrap(column), key) for column in columns)
            return Container(list, type(columns)(self.packed(self.elements(x)) for x in parts))
        items = self.elements(value)
        if isinstance(key, slice):
            if isinstance(items, Var):
                return self.call(External(_sliced, None), value, key.start, key.stop, key.step)
            part = self.evaluate_now(operator.getitem, items, self.fixed(key))
            return Container(list, part) if self.class_of(value) is list else tuple(part)
        if isinstance(key, Var) and not isinstance(items, Var):
            if not self.in_loop() or not all(map(is_numeric, items)):
                key = self.fixed(key)
        if isinstance(items, Var) or isinstance(key, Var):
            return self.packed_item(self.packed(items), key)
        return self.evaluate_now(operator.getitem, items, key)

    def in_loop(self) -> bool:
        return any(block.repeats for block in self.builder.open)

    def own(self, value: Value) -> Container:
        if not isinstance(value, Container):
            raise Unsupported(f"it changes a {self.class_of(value).__name__} from outside")
        return value

    def change(self, container: Container, content: Value) -> None:
        if isinstance(content, Var):
            self.name_variable(content, container.name)
        self.overwrite(container, content)

    def store_in_container(self, value: Value, key: Value, item: Value) -> None:
        if isinstance(value, External) and type(value.live) is dict and is_constant(key):
            if self.has_key(value, key):  # so that its keys stay as they are
                load = functools.partial(self.inputs.child, value, key)
                self.heap[self.outside.open_field(value, key, load)] = item
                return
        container = self.own(value)
        content = self.heap[container]
        if container.cls in DICTS:
            self.change(container, content | {self.key(key): item})
        elif isinstance(key, slice):
            raise Unsupported("it assigns to a slice of a list")
        elif isinstance(content, Var) or isinstance(key, Var):
            items = self.packed(self.elements(container))
            self.change(container, self.apply(p.set_item, items, key, self._enlist(item)))
        else:
            self._edit(container, operator.setitem, key, item)

    def append(self, value: Value, item: Value) -> None:
        if isinstance(value, External):
            value = self.outside.open_tail(value)
        content = self.heap[value]
        if isinstance(content, Columns):
            self._append_row(value, content, item)
        elif isinstance(content, Var):
            self.change(value, self.apply(p.append_item, content, self._enlist(item)))
        else:
            self.change(value, [*content, item])

    def container_method(self, value: Value, name: str) -> Value:
        cls = self.class_of(value)
        if cls is list and name == "append":
            return Builtin(functools.partial(self.append, value))
        if cls is list and name == "extend":
            return Builtin(functools.partial(self._extend, value))
        if name in (("copy", "get") if cls in DICTS else ("copy",)):
            return Builtin(functools.partial(self._look, value, name))
        if name in (
            ("pop", "setdefault", "update") if cls in DICTS else ("insert", "pop", "reverse")
        ):
            return Builtin(functools.partial(self._method, value, name))
        if name in ("index", "count") and is_constant(items := tuple(self.static_items(value))):
            return Builtin(lambda item: self.evaluate_now(getattr(items, name), self.key(item)))
        raise Unsupported(f"{cls.__name__}.{name} is not compiled")

    def _extend(self, value: Value, more: Value, /) -> None:
        """A sequence may be the list itself. A generator sees the list grow, item by item."""
        items = self.call(list, more) if self.is_sequence(more) else more
        self.call(External(_append_each, None), value, items)

    def _look(self, value: Value, name: str, *args: Value) -> Value:
        cls = self.class_of(value)
        if name == "get":
            present = self.has_key(value, self.key(args[0]))
            return self.container_item(value, args[0]) if present else (*args, None)[1]
        return Container(cls, self.entries(value) if cls in DICTS else self.elements(value))

    def _method(self, value: Value, name: str, /, *args: Value, **kwargs: Value) -> Value:
        if name == "update":
            if not all(map(self.is_dict, args)):
                raise Unsupported("dict.update is given something other than a dict")
            args = tuple(map(self.entries, args))
        elif args:
            args = (self.key(args[0]), *args[1:])
        method = getattr(dict if self.is_dict(value) else list, name)
        return self._edit(self.own(value), functools.partial(method, **kwargs), *args)

    def _edit(self, container: Container, method: Callable[..., Any], *args: Value) -> Value:
        """Let Python's own method work on a copy of the content."""
        is_dict = container.cls in DICTS
        content = (self.entries(container) if is_dict else self.static_items(container)).copy()
        result = self.evaluate_now(method, content, *args)
        self.change(container, content)
        return result

    @staticmethod
    def evaluate_now(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Evaluate now. An error is left for Python to raise when it runs the code."""
        try:
            return fn(*args, **kwargs)
        except Exception as error:
            raise Unsupported(f"it raises {type(error).__name__}: {error}") from None


def _append_each(items: list[Any], more: Any) -> None:
    for item in more:
        items.append(item)


def _sliced(items: list[Any], start: Any, stop: Any, step: Any) -> list[Any]:
    if step is not None:
        return [items[i] for i in range(*slice(start, stop, step).indices(len(items)))]
    n = len(items)
    first = 0 if start is None else max(start + n, 0) if start < 0 else start
    end = n if stop is None else stop + n if stop < 0 else min(stop, n)
    return [items[i] for i in range(first, end)]
