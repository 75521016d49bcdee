"""Pickling for another process: cloudpickle, with all that derivatives need besides.

Arrays and active scalars stay outside the pickle, so that their identity survives the trip.
Functions that go by value take their source and their rules along.
"""

from __future__ import annotations

import collections
import dataclasses
import io
import pickle
import types
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from adcompiler import devices, table
from adcompiler.api.decorator import Differentiable
from adcompiler.driver.variants import CompiledRegion, Reverse
from adcompiler.modes.gradient import Gradient
from adcompiler.parallel import sources, worker_state
from adcompiler.parallel.import_names import address_by_name, address_of, is_users
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import is_active, reaches, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.trees import structure

_SCALARS = (float, complex, np.inexact)
_CARRY_THEIR_RULE = (types.FunctionType, type)
_TO_BE_PASSED = "Pass the value to the task as an argument or a captured variable, or use threads."
# The process in which a class that goes by value was defined, or None if it arrived from elsewhere.
_homes: weakref.WeakKeyDictionary[type, str | None] = weakref.WeakKeyDictionary()


@dataclass
class Parcel:
    data: bytes
    values: list[Any]

    def open(self) -> Any:
        unpickler = _Unpickler(self)
        content = unpickler.load()
        for rule in unpickler.load():
            worker_state.replace_rule(rule.target, rule)
        return content


def pack(content: Any, known: Sequence[Any] = ()) -> Parcel:
    """The parcel's values begin with those that are `known`."""
    stream = io.BytesIO()
    pickler = _Pickler(stream, known)
    try:
        pickler.dump(content)
        pickler.dump(pickler.rules_for_objects[:])
    except (TypeError, RuntimeError, AttributeError, pickle.PicklingError) as error:
        raise pickle.PicklingError(_unsendable(content, pickler.latest, error)) from error
    if state.level and reaches([content], lambda x: is_active(x) and id(x) not in pickler.places):
        reason = "an active value is lost when the object that holds it is pickled"
        raise refusal(reason, _TO_BE_PASSED)
    return Parcel(stream.getvalue(), pickler.values)


def _owner(target: Any) -> Any:
    return target.__self__ if isinstance(target, types.MethodType) else target


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, known: Sequence[Any]) -> None:
        super().__init__(stream)
        self.values = list(known)
        self.places: dict[int, Any] = {id(value): at for at, value in enumerate(known)}
        self.latest: Any = None
        self.is_watched = state.level is not None
        # The rules that reach another process only in a parcel, by the id of what they belong to.
        self.local_rules = collections.defaultdict(list)
        for target, rule in list(table.USER_RULES.items()):
            if not worker_state.is_copy(target) and not address_of(target):
                self.local_rules[id(_owner(target))].append(rule)
        self.rules_for_objects: list[Any] = []

    def persistent_id(self, value: Any) -> Any:
        self.latest = value
        if (place := self.places.get(id(value))) is not None:
            return place
        if self.is_watched and devices.is_device(value) and is_active(value):
            raise refusal("an active CuPy array is sent to another process", "Use threads instead.")
        is_array = type(value) is np.ndarray and not value.dtype.hasobject
        if is_array or (self.is_watched and isinstance(value, _SCALARS) and is_active(value)):
            place = self.places[id(value)] = len(self.values)
            self.values.append(value)
        return place

    def reducer_override(self, value: Any) -> Any:
        rules = self.local_rules.get(id(value), ())
        self.rules_for_objects += [r for r in rules if not isinstance(r.target, _CARRY_THEIR_RULE)]
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.ModuleType):
            if is_users(value):
                self._check_imported(value, *vars(value).values())
        elif isinstance(value, BaseException):
            return _exception(value)
        elif reducer := _REDUCERS.get(type(value)):
            return reducer(value)
        elif "__wrapped__" in getattr(value, "__dict__", ()):  # a decorator's object
            if address_by_name(value):
                self._check_imported(value, value)
            elif isinstance(value, Differentiable):  # it would go by its name in `__main__`
                return Differentiable, (value.stands_for, value.options)
        return NotImplemented

    def _function(self, function: types.FunctionType) -> Any:
        reduced = super().reducer_override(function)
        if reduced is NotImplemented:
            self._check_imported(function, function)
            return reduced
        make, arguments, contents, _, _, fill = reduced
        base = arguments[1]  # cloudpickle's stand-in for the function's globals
        key = worker_state.this_process(), id(function.__globals__)
        self.places.setdefault(id(base), (key, tuple(base.items())))
        rule = table.user_rule(function)
        return make, arguments, (fill, contents, rule), None, None, _fill_function

    def _class(self, cls: type) -> Any:
        reduced = super().reducer_override(cls)
        if reduced is NotImplemented or len(reduced) < 6:
            self._check_imported(cls, cls)
            return reduced
        self._require_inactive(cls, cls)
        make, arguments, contents, _, _, fill = reduced
        _homes.setdefault(cls, worker_state.this_process())
        return make, arguments, (fill, contents, table.user_rule(cls)), None, None, _fill_class

    def _check_imported(self, named: Any, *reachable: Any) -> None:
        """For what the other process imports, rather than receives."""
        self._require_inactive(named, *reachable)
        rules = self.local_rules
        if self.is_watched and rules and reaches(reachable, lambda value: id(value) in rules):
            raise refusal(
                f"{named.__name__} reaches a function with a rule, and another process has no "
                "name by which to find that function",
                "Bind the rule's target to a name at the top level of its module.",
            )

    def _require_inactive(self, named: Any, *reachable: Any) -> None:
        """For what all jobs in the other process share."""
        if self.is_watched and reaches_active(*reachable):
            raise refusal(
                f"{named.__name__} reaches an active value through a global or a class attribute, "
                "which does not travel between processes",
                _TO_BE_PASSED,
            )


class _Unpickler(pickle.Unpickler):
    def __init__(self, parcel: Parcel) -> None:
        super().__init__(io.BytesIO(parcel.data))
        self.values = parcel.values
        self.namespaces: dict[Any, dict[str, Any]] = {}

    def persistent_load(self, place: Any) -> Any:
        if isinstance(place, int):
            return self.values[place]
        key, names = place
        if key not in self.namespaces:
            self.namespaces[key] = worker_state.namespace(key)
            self.namespaces[key].update(names)
        return self.namespaces[key]


def _fill_function(function: types.FunctionType, parts: Any) -> None:
    fill, contents, rule = parts
    fill(function, contents)
    if rule:
        worker_state.give_rule(function, rule)


def _fill_class(cls: type, parts: Any) -> None:
    """cloudpickle would replace the methods of the user's own class when an instance comes home."""
    fill, contents, rule = parts
    if _homes.get(cls) != worker_state.this_process():
        _homes[cls] = None
        fill(cls, contents)
        if rule:
            worker_state.replace_rule(cls, rule)


def _exception(error: BaseException) -> Any:
    """Pickle calls the class with `args`, which need not be what its `__init__` takes."""
    cls = type(error)
    if isinstance(cls.__init__, types.FunctionType) and cls.__reduce__ is BaseException.__reduce__:
        return _blank_exception, (cls, error.args), vars(error)
    return NotImplemented


def _blank_exception(cls: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    return cls.__new__(cls, *args)


def _only(*names: str) -> Any:
    """A reducer that keeps these attributes."""
    return lambda value: (types.SimpleNamespace, (), {n: getattr(value, n) for n in names})


_REDUCERS: dict[type, Any] = {
    types.CodeType: sources.reduce_code,
    type(dataclasses.MISSING): lambda _: (getattr, (dataclasses, "MISSING")),
    Gradient: Gradient.__reduce__,
    # What a tape needs of a region.
    CompiledRegion: _only("written", "on_device"),
    Reverse: _only(
        "inputs", "outputs", "totals", "on_host_numbers", "backward", "careful_backward"
    ),
}


def _unsendable(content: Any, culprit: Any, error: Exception) -> str:
    path, value = _holder(content, culprit)
    kind = f"a {table.name_of(type(value))}"
    return (
        f"{f'{path}, {kind},' if path else kind} cannot be sent to another process ({error}); "
        "make it inside the task, or use threads"
    )


def _holder(content: Any, culprit: Any) -> tuple[str, Any]:
    """The nearest thing with a name that is the culprit, or has it among its hidden parts."""
    pending, seen = collections.deque([("", content)]), {}
    while pending:
        path, value = pending.popleft()
        if id(value) not in seen:
            seen[id(value)] = value
            parts = list(_named_parts(path, value))
            if not parts and reaches([value], lambda part: part is culprit):
                return path, value
            pending += parts
    return "", culprit


def _named_parts(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    parts = structure.children(value)
    if isinstance(value, types.FunctionType):
        used = {n: x for n, x in value.__globals__.items() if n in value.__code__.co_names}
        yield from (parts | used).items()
    elif isinstance(value, dict | list | tuple):
        yield from ((path and f"{path}[{key!r}]", part) for key, part in parts.items())
    else:
        owner = path or type(_owner(value)).__name__
        yield from ((f"{owner}.{key}", part) for key, part in parts.items())
