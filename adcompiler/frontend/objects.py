"""Lowering attributes, operators and subscripts, by the class of the operand."""

from __future__ import annotations

import functools
import operator
import types
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import devices, origins, table
from adcompiler.errors import Unsupported
from adcompiler.frontend.arrays import Arrays
from adcompiler.frontend.control import for_truth
from adcompiler.frontend.values import (
    TRANSPOSED,
    UNSET,
    Array,
    Bound,
    Builtin,
    Container,
    External,
    Maybe,
    Stale,
    Super,
    Value,
    Walk,
    is_constant,
    is_numeric,
)
from adcompiler.ir.nodes import Operand, Var, type_of
from adcompiler.ir.types import BOOL, TEXT, Form
from adcompiler.python import protocols
from adcompiler.python.dataclass_init import initialiser
from adcompiler.python.protocols import FIELD, MISSING, find, method_names


class Objects(Arrays):
    def is_instance(self, value: Value) -> bool:
        """Whether its behaviour comes from a class written in Python."""
        plain = self.is_sequence(value) or self.is_dict(value)
        return isinstance(value, Container | External) and not plain

    def attribute(self, value: Value, name: str) -> Value:
        found = self.find_attribute(value, name)
        if found is UNSET:
            raise Unsupported(f"{self.class_of(value).__name__} has no attribute {name}")
        return found

    def find_attribute(self, value: Value, name: str) -> Value:
        """UNSET if there is none."""
        if (found := self._find_attribute(value, name)) is UNSET:
            self.inputs.note_absent(value, name)
        return found

    def _find_attribute(self, value: Value, name: str) -> Value:
        if is_numeric(value):
            return self._array_attribute(value, name)
        if isinstance(value, types.ModuleType):
            return self._module_attribute(value, name)
        if isinstance(value, Super):
            cls = self.class_of(value.receiver)
            if isinstance(value.receiver, type) and value.after in value.receiver.__mro__:
                return self._from_class(value.receiver, name, UNSET, after=value.after)
            if value.after not in cls.__mro__:
                raise Unsupported("super() is given an object of another class")
            return self._from_class(cls, name, value.receiver, after=value.after)
        if isinstance(value, slice) and name in ("start", "stop", "step"):
            return getattr(value, name)
        if isinstance(value, type) and isinstance(find(value, name)[1], _WRITTEN_IN_PYTHON):
            return self._from_class(value, name, UNSET)
        if self.is_instance(value) or hasattr(value, "_fields") and isinstance(value, tuple):
            return self._instance_attribute(value, name)
        if not hasattr(self.class_of(value), name) and not is_constant(value):
            if self.class_of(value) in (list, tuple, dict):
                return UNSET
        if self.is_sequence(value) or self.is_dict(value):
            return self.container_method(value, name)
        if isinstance(value, Var) and value.type.cls:
            return Bound(self.inputs.load(getattr(value.type.cls, name, None), None), (value,))
        if (
            isinstance(value, type)
            and find(value, name)[0]
            and not origins.is_library_class(value, origins.is_stock)
        ):
            return self._from_class(value, name, UNSET)
        if is_constant(value):
            return self._constant_attribute(value, name)
        raise Unsupported(
            f"the attribute {name} of a {self.class_of(value).__name__} is not compiled"
        )

    def _module_attribute(self, module: types.ModuleType, name: str) -> Value:
        if not origins.is_users_module(module, origins.is_stock):
            return self.inputs.load(getattr(module, name), None) if hasattr(module, name) else UNSET
        if name in vars(module):
            return self.inputs.global_value(vars(module), name, trusted=False)
        if hasattr(module, name):
            raise Unsupported(f"the module makes its attribute {name} on demand")
        self.inputs.require(f"not hasattr({self.inputs.constant(module)}, {name!r})")
        return UNSET

    def _constant_attribute(self, value: Value, name: str) -> Value:
        """A member of an enum is a constant, but what its class and its dict hold is not."""
        cls, owner = type(value), find(type(value), name)[0]
        is_stock = origins.is_library_class(cls, origins.is_stock) or devices.original(value)
        if isinstance(value, type):
            self._require_absent(value.__mro__, name)
        elif not is_stock and hasattr(value, "__dict__") and name not in vars(value):
            self.inputs.require(f"{name!r} not in {self.inputs.constant(value)}.__dict__")
        if not is_stock:
            if find(cls, "__getattr__")[0] and not owner and name not in vars(value):
                raise Unsupported(f"{cls.__name__} defines __getattr__")
            is_inherited = owner and origins.is_library_class(owner, origins.is_stock)
            if name in getattr(value, "__dict__", ()) or (is_inherited and name == "value"):
                return self.inputs.member(value, name)
            if not is_inherited:
                return self._from_class(cls, name, value)
        return self.inputs.load(getattr(value, name), None) if hasattr(value, name) else UNSET

    def _array_attribute(self, value: Value, name: str) -> Value:
        kind = type_of(self.operand(value))
        if kind.device and (name == "device" or not hasattr(np.ndarray, name)):
            raise Unsupported(f"the attribute {name} of a device array is not compiled")
        if not hasattr(np.ndarray if kind.is_array else self.class_of(value), name):
            return UNSET
        if name == "dtype":
            self.require_one_kind(value)
            return kind.dtype
        if name == "__class__":
            return self.call(type, value)
        if name == "T" and isinstance(value, Array):
            return Array(value.buffer, (*value.steps, TRANSPOSED)) if kind.rank != 1 else value
        if name in table.ATTRIBUTES:
            return self.call(self.inputs.load(table.ATTRIBUTES[name], None), value)
        if name in table.METHODS:
            return Bound(self.inputs.load(table.METHODS[name], None), (value,))
        raise Unsupported(f"the attribute {name} of an array is not compiled")

    def _instance_attribute(self, value: Value, name: str) -> Value:
        cls = self.class_of(value)
        if self.inputs.shared and table.fragility_test(cls, name):
            if not origins.is_library(self.frame.filename):
                raise Unsupported(f"the attribute {name} has to be checked as it is read")
        if name == "__class__":
            return cls
        if isinstance(find(cls, "__getattribute__")[1], types.FunctionType):
            raise Unsupported(f"{cls.__name__} defines __getattribute__")
        member = find(cls, name)[1]
        if isinstance(member, FIELD):
            return tuple.__getitem__(value, cls._fields.index(name))
        if isinstance(value, tuple) and name == "_replace":
            return Builtin(functools.partial(self.evaluate_now, cls._replace, value))
        in_slot = isinstance(member, types.MemberDescriptorType)
        if in_slot or not hasattr(type(member), "__set__"):
            own = self._own_attribute(value, name, in_slot)
            if own is not UNSET or in_slot:
                return own
        found = self._from_class(cls, name, value)
        if found is UNSET and find(cls, "__getattr__")[0]:
            raise Unsupported(f"{cls.__name__} defines __getattr__")
        return found

    def _own_attribute(self, value: Value, name: str, in_slot: bool) -> Value:
        if isinstance(value, Container):
            if isinstance(own := self.heap[value].get(name, UNSET), Stale):
                raise Unsupported(own.reason)
            return own
        if not isinstance(value, External):
            return UNSET
        if not (cell := self.outside.field(value, name)):
            return self._attribute_before(value, name, in_slot)
        if isinstance(own := self.narrowed(self.heap[cell]), Maybe) and own.absent is UNSET:
            raise Unsupported(f"the attribute {name} is not set on every path")
        return own

    def _attribute_before(self, value: External, name: str, in_slot: bool) -> Value:
        live, path = value.live, value.path
        if in_slot and not hasattr(live, name):
            raise Unsupported(f"the slot {name} is empty")
        if in_slot or name in getattr(live, "__dict__", ()):
            path = path and self.inputs.attribute(path, name, in_dict=not in_slot)
            return self.inputs.load(getattr(live, name), path)
        if path and hasattr(live, "__dict__"):
            self.inputs.require(f"{name!r} not in {path.local}.__dict__")
        return UNSET

    def _from_class(
        self, cls: type, name: str, receiver: Value, after: type | None = None
    ) -> Value:
        owner, member = find(cls, name, after)
        order = cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]
        self._require_absent(order[: order.index(owner)] if owner else order, name)
        if owner is None:
            return UNSET
        if name == "__init__":
            return self._initialiser(owner, receiver)
        inputs, path = self.inputs, None
        if not origins.is_library_class(owner, origins.is_stock):
            origin = receiver.path if isinstance(receiver, External) else None
            is_data = origin and origin.spelling and not hasattr(member, "__get__")
            spelling = f"{origin.spelling}.{name}" if origin and is_data else None
            path = inputs.reach(f"{inputs.constant(owner)}.__dict__[{name!r}]", spelling, name)

        def part(attribute: str) -> Value:
            return inputs.load(
                getattr(member, attribute), path and inputs.attribute(path, attribute)
            )

        if isinstance(member, staticmethod):
            return part("__func__")
        if isinstance(member, classmethod):
            if table.user_rule(member.__get__(None, cls)):
                raise Unsupported(f"{cls.__name__}.{name} has a rule of its own")
            return Bound(part("__func__"), (cls,))
        if isinstance(member, property) and receiver is not UNSET:
            return self.call(part("fget"), receiver)
        if isinstance(member, types.FunctionType | types.WrapperDescriptorType):
            function = inputs.load(member, path)
            if isinstance(receiver, External) and not after:
                inputs.require_no_rule_for_method(receiver, name)
            return function if receiver is UNSET else Bound(function, (receiver,))
        if type(member) is functools.cached_property and receiver is not UNSET:
            self.set_attribute(receiver, name, found := self.call(part("func"), receiver), True)
            return found
        if name == "__new__" and member is object.__new__:
            return member
        if hasattr(member, "__get__"):
            getter = find(type(member), "__get__")[1]
            if not isinstance(getter, types.FunctionType):
                raise Unsupported(f"{cls.__name__}.{name} is a descriptor in compiled code")
            instance = None if receiver is UNSET else receiver
            return self.call(External(getter, None), inputs.load(member, path), instance, cls)
        return inputs.load(member, path)

    def initialiser(self, cls: type) -> Value:
        return self._from_class(cls, "__init__", UNSET)

    def _initialiser(self, owner: type, receiver: Value) -> Value:
        if owner is object:
            return Builtin(lambda *args: None)
        inputs, init = self.inputs, initialiser(owner)
        inputs.require(
            f"{inputs.constant(owner)}.__init__ is {inputs.constant(vars(owner)['__init__'])}"
        )
        function = inputs.load(init, inputs.reach(inputs.constant(init), None, "init"))
        return function if receiver is UNSET else Bound(function, (receiver,))

    def special(self, value: Value, name: str) -> Value:
        """A method that Python looks up on the class, if the class defines it in Python."""
        if not (self.is_instance(value) or hasattr(value, "_fields")):
            return None
        cls = self.class_of(value)
        member = find(cls, name)[1]
        if (
            member is MISSING
            or member is find(tuple if isinstance(value, tuple) else object, name)[1]
        ):
            self._require_absent(cls.__mro__, name)
            return None
        return self._from_class(cls, name, value)

    def _require_absent(self, classes: tuple[type, ...], name: str) -> None:
        for cls in classes:
            if not origins.is_library_class(cls, origins.is_stock):
                self.inputs.require(f"{name!r} not in {self.inputs.constant(cls)}.__dict__")

    def call_special(self, value: Value, name: str, *args: Value) -> Value:
        method = self.special(value, name)
        if method is None:
            raise Unsupported(f"{name} of a {self.class_of(value).__name__} is not compiled")
        return self.call(method, *args)

    def set_attribute(self, value: Value, name: str, item: Value, directly: bool = False) -> None:
        if not self.is_instance(value):
            raise Unsupported(f"it sets an attribute of a {self.class_of(value).__name__}")
        if not directly and (setter := self.special(value, "__setattr__")) is not None:
            self.call(setter, name, item)
            return
        member = find(self.class_of(value), name)[1]
        if isinstance(member, property) and member.fset:
            path = self.inputs.reach(self.inputs.constant(member.fset), None, name)
            self.call(self.inputs.load(member.fset, path), value, item)
        elif hasattr(type(member), "__set__") and not isinstance(
            member, types.MemberDescriptorType
        ):
            raise Unsupported(f"{name} is set through a descriptor")
        else:
            self.label(item, name)
            self._set_own_attribute(value, name, item)

    def _set_own_attribute(self, value: Value, name: str, item: Value) -> None:
        if isinstance(value, Container):
            self.change(value, self.heap[value] | {name: item})
            return
        cls = self.class_of(value)
        in_slot = isinstance(find(cls, name)[1], types.MemberDescriptorType)
        is_plain = find(cls, "__new__")[0] is object or cls is types.SimpleNamespace
        if not is_plain or not (in_slot or hasattr(value.live, "__dict__")):
            raise Unsupported(f"it changes a {cls.__name__} from outside")
        if not in_slot:  # a class that gained a property would no longer store it plainly
            owner = find(cls, name)[0]
            self._require_absent(cls.__mro__[: cls.__mro__.index(owner) if owner else None], name)
        load = functools.partial(self._attribute_before, value, name, in_slot)
        self.heap[self.outside.open_field(value, name, load)] = item

    def label(self, value: Value, name: str, firmly: bool = True) -> None:
        """Let generated code call this value what the author calls it."""
        firmly = firmly and not self.frame.hidden
        value = value.value if isinstance(value, Maybe) else value
        if isinstance(value, Array):
            if firmly and not value.steps:
                value.buffer.name = value.buffer.name or name
            if isinstance(self.heap.peek(value.buffer), Var):
                self.name_variable(self.read(value), name, firmly)
        elif isinstance(value, Container):
            value.name = value.name or (name if firmly else None)
        elif isinstance(value, Var):
            self.name_variable(value, name, firmly)

    def item(self, value: Value, key: Value) -> Value:
        if is_numeric(value):
            return self.array_item(value, key)
        if isinstance(value, External) and (found := self.outside_item(value, key)) is not UNSET:
            return found
        if (method := self.special(value, "__getitem__")) is not None:
            return self.call(method, key)
        if self.is_sequence(value) or self.is_dict(value):
            return self.container_item(value, key)
        if isinstance(value, str | range):
            return self.evaluate_now(operator.getitem, value, self.fixed(key))
        if is_constant(value) and (rule := table.lookup(find(type(value), "__getitem__")[1])):
            return self.call(External(rule.target, None), value, key)
        raise Unsupported(f"indexing a {self.class_of(value).__name__} is not compiled")

    def set_item(self, value: Value, key: Value, item: Value) -> None:
        if isinstance(value, Array):
            self.store(value, key, item)
        elif self.is_instance(value):
            self.call_special(value, "__setitem__", key, item)
        else:
            self.store_in_container(value, key, item)

    def truth(self, value: Value) -> Operand:
        """A constant, or a variable that holds a bool of Python's or NumPy's."""
        if isinstance(value, Maybe):
            return self.truth(self.branch(value.is_there, lambda: self.truth(value.value), bool))
        if is_constant(value):
            return bool(value)
        if is_numeric(value):
            operand = self.operand(value)
            is_bool = operand.type.is_scalar and operand.type.dtype == BOOL.dtype
            return for_truth(operand) if is_bool else self.builder.typed(bool, BOOL, operand)
        if self.is_sequence(value) or self.is_dict(value):
            return self.truth(self.length(value))
        for name in ("__bool__", "__len__"):
            if (method := self.special(value, name)) is not None:
                return self.truth(self.call(method))
        if isinstance(value, Walk):
            raise Unsupported("it tests a range or a view of a dict")
        if self.class_of(value) is str:
            return self.builder.typed(bool, BOOL, value)
        return True

    def unary(self, op: Callable[..., Any], value: Value) -> Value:
        if op is operator.not_:
            return self.apply(op, self.truth(value))
        if self.is_instance(value):
            return self.call_special(value, method_names(op)[0])
        return self.operate(op, value)

    def binary(self, op: Callable[..., Any], a: Value, b: Value) -> Value:
        if (
            self.is_instance(a)
            or self.is_instance(b)
            or hasattr(a, "_fields")
            or hasattr(b, "_fields")
        ):
            found = protocols.overloaded(self, op, a, b)
            if found is not NotImplemented:
                return found
        if is_numeric(a) and is_numeric(b):
            return self.operate(op, a, b)
        if is_constant(a) and is_constant(b):
            return self.evaluate_now(op, a, b)
        if op in (operator.eq, operator.ne) and self.class_of(a) is self.class_of(b) is str:
            return self.builder.typed(op, BOOL, a, b)
        if isinstance(a, str) and op is operator.mod:
            return self.builder.typed(op, TEXT, a, self.operand(b))
        if any(isinstance(x, Array) for x in (a, b)):
            if all(is_numeric(x) or self.is_sequence(x) for x in (a, b)):
                return self.operate(op, self.as_array(a), self.as_array(b))
        elif self.is_sequence(a) or self.is_sequence(b):
            return self._sequence_operator(op, a, b)
        elif op is operator.or_ and self.is_dict(a) and self.is_dict(b):
            return Container(dict, self.entries(a) | self.entries(b))
        elif op in (operator.eq, operator.ne) and any(x is None or type(x) is str for x in (a, b)):
            if is_numeric(a) or is_numeric(b):
                return op is operator.ne
        names = (self.class_of(x).__name__ for x in (a, b))
        raise Unsupported(f"{op.__name__} of a {' and a '.join(names)} is not compiled")

    def priority(self, value: Value) -> Any:
        found = self.find_attribute(value, "__array_priority__")
        if isinstance(found, Var):
            raise Unsupported("the priority of an operand is known only at run time")
        return None if found is UNSET else found

    def _sequence_operator(self, op: Callable[..., Any], a: Value, b: Value) -> Value:
        if op is operator.mul:
            items, count = (a, b) if self.is_sequence(a) else (b, a)
            if self.class_of(items) is list and isinstance(count, Var) and count.type.is_int:
                return self.call(External(_repeated, None), items, count)
            joined = self.evaluate_now(operator.mul, self.static_items(items), self.fixed(count))
            return Container(list, joined) if self.class_of(items) is list else tuple(joined)
        lists = [self.class_of(x) is list for x in (a, b)]
        alike = self.is_sequence(a) and self.is_sequence(b) and lists[0] == lists[1]
        if alike and op is operator.add:
            if lists[0]:
                return self.call(External(_joined, None), a, b)
            return (*self.static_items(a), *self.static_items(b))
        if op in (operator.eq, operator.ne):
            if not alike and not (self.is_instance(a) or self.is_instance(b)):
                if any(type_of(x).form in (Form.NUMPY, Form.SCALAR) for x in (a, b)):
                    raise Unsupported("a NumPy scalar is compared with a sequence")
                return op is operator.ne
            pair = [tuple(self.static_items(x)) for x in (a, b)] if alike else []
            if pair:
                same = len(pair[0]) == len(pair[1]) and self.call(External(_equal, None), *pair)
                return same if op is operator.eq else self.unary(operator.not_, same)
        raise Unsupported(f"{op.__name__} of a list or a tuple is not compiled")

    def augmented(self, op: Callable[..., Any], target: Value, value: Value) -> Value:
        """What `target op= value` binds."""
        target = self.sure(target)
        if isinstance(target, Array) and (is_numeric(value) or self.is_sequence(value)):
            return self.update_in_place(op, target, value)
        if (method := self.special(target, "__i" + method_names(op)[0][2:])) is not None:
            if (result := self.call(method, value)) is not NotImplemented:
                return result
        elif self.class_of(target) is list and isinstance(value, Array):
            pass  # the array gets its turn first, and gives a new array
        elif (
            self.class_of(target) is list and op is operator.add and protocols.extends(self, value)
        ):
            self.call(self.container_method(target, "extend"), value)
            return target
        elif isinstance(target, Array) or self.class_of(target) is list or self.is_dict(target):
            raise Unsupported(f"this in-place {op.__name__} is not compiled")
        return self.binary(op, target, value)

    def identical(self, a: Value, b: Value) -> Operand:
        for one, other in ((a, b), (b, a)):
            if isinstance(one, Maybe) and other is None:
                return self.apply(operator.not_, one.is_there)
        a, b = self.sure(a), self.sure(b)
        if is_constant(a) and is_constant(b) or a is b:
            return a is b
        for one, other in ((a, b), (b, a)):
            singleton = (
                is_constant(one) and not is_numeric(one) and not isinstance(one, tuple | str)
            )
            if singleton or (type(one) is bool and self.class_of(other) not in (bool, np.number)):
                return False
            if isinstance(one, External) and one.path is None and is_numeric(other):
                return False
            if _is_made_here(one) and not (isinstance(other, Container) and one.overlaps(other)):
                return False
        raise Unsupported("whether two objects are the same one is not known in advance")

    def contains(self, collection: Value, item: Value) -> Value:
        is_hashed = self.class_of(collection) in (set, dict, defaultdict) and self.inputs.shared
        if is_hashed and isinstance(collection, External) and (key := self.inputs.foreseen(item)):
            return self.inputs.holds(collection, *key)
        if self.is_dict(collection):
            return self.has_key(collection, self.key(item))
        if self.is_instance(collection):
            return self.as_bool(self.truth(self.call_special(collection, "__contains__", item)))
        if is_constant(collection) and is_constant(item):
            return self.evaluate_now(operator.contains, collection, item)
        if isinstance(collection, Array | str):
            raise Unsupported("this use of `in` is not compiled")
        return self.call(External(_among, None), item, collection)


_WRITTEN_IN_PYTHON = (types.FunctionType, staticmethod, classmethod)


def _is_made_here(value: Value) -> bool:
    """Whether it is a new object, which only the cells that it is linked with may also be."""
    cells = (value, *value.aliases) if isinstance(value, Container) else (None,)
    return all(isinstance(c, Container) and not (c.listed or c.is_argument) for c in cells)


def _repeated(items: list[Any], count: int) -> list[Any]:
    return [item for _ in range(count) for item in items]


def _joined(a: list[Any], b: list[Any]) -> list[Any]:
    both = a.copy()
    both.extend(b)
    return both


def _equal(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    same = True
    for x, y in zip(a, b, strict=True):
        same = same and bool(x == y)
    return same


def _among(item: Any, collection: Any) -> bool:
    return any(other == item for other in collection)
