"""What a region reads from outside, and the checks under which its compiled form stays valid."""

from __future__ import annotations

import builtins
import operator
import re
import types
import unicodedata
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from adcompiler import devices, origins, table
from adcompiler.errors import Unsupported
from adcompiler.frontend.guards import Checks
from adcompiler.frontend.values import (
    UNSET,
    Array,
    Bound,
    Buffer,
    External,
    Path,
    Value,
    Walk,
    as_atom,
    as_var,
    holds_float,
    is_constant,
)
from adcompiler.frontend.variety import Leeway
from adcompiler.ir import lengths
from adcompiler.ir.inference import SAMPLE_OBJECTS
from adcompiler.ir.lengths import SHORT, Facts, Length
from adcompiler.ir.nodes import Block, Constant, Operand, Var
from adcompiler.ir.types import TEXT, Form, Type, list_of, type_of_value
from adcompiler.python import definitions

MOST_SEPARATE_INPUTS = 16  # a longer list of like items is one input, not one input per item
MOST_ITEMS = 128
_INDEXED = (list, tuple, deque, dict, OrderedDict, defaultdict)
_HASHED = (set, dict, defaultdict)
_KEY_ARITHMETIC: dict[Any, str] = {
    operator.add: "({} + {})", operator.sub: "({} - {})", operator.mul: "({} * {})",
    operator.floordiv: "({} // {})", operator.mod: "({} % {})", operator.neg: "(-{})",
}  # fmt: skip
_BOUNDS = "start", "stop", "step"


class Symbolic:
    """Stands for an argument of which only the type is known."""

    def __init__(self, type: Type) -> None:
        self.type = type


class Inputs:
    """Loads live objects as values, and writes down the guard as it goes."""

    def __init__(self, block: Block, shared: bool = False, leeway: Leeway | None = None) -> None:
        self.block, self.leeway = block, leeway or Leeway()
        # Whether the region runs among other code, which may hand it active values from anywhere,
        # and whose arrays it may write to.
        self.shared = shared
        self.speculates = False  # an exception from the region means that Python has to take over
        self.is_strict = False  # and so does a floating-point error
        self.wants_kernels = False  # it holds a function for which the user has asked for Numba
        self.for_device = False  # whether the arguments stand for arrays on the device
        self.lines: list[str] = []  # the guard's body; a line that starts with "?" must be true
        self.constants: dict[str, Any] = {}
        self.paths: dict[Var, Path] = {}
        self.buffers: dict[Var, Buffer] = {}
        self.pinned: dict[Path, Any] = {}  # values that the code is specialised on
        # What an exported module checks of containers and objects: text with a field for each.
        self.tests: dict[tuple[Path, str], None] = {}
        self.modules: dict[str, dict[str, Any]] = {}  # namespaces, by their name in spellings
        self.facts = Facts()
        self.cells_read: set[str] = set()
        self.has_unseen_objects = False  # instances that are read, but have no path of their own
        self.live: dict[Var, Any] = {}
        self._reached: dict[str, Path] = {}
        self._by_local: dict[str, Path] = {}
        self._loaded: dict[Path, Value] = {}
        self.require(f"{self.constant(table)}.version == {table.version}")

    def constant(self, value: Any) -> str:
        """The guard's name for an object."""
        name = f"c{id(value):x}"
        self.constants[name] = value
        return name

    def require(self, condition: str) -> None:
        self.lines.append(f"?{condition}")

    def reach(self, expression: str, spelling: str | None, label: str) -> Path:
        if expression not in self._reached:
            path = Path(f"v{len(self._reached)}", expression, spelling, _identifier(label))
            self._by_local[path.local] = path
            self._reached[expression] = path
            self.lines.append(f"{path.local} = {expression}")
        return self._reached[expression]

    def route(self, path: Path) -> str:
        """A name for a path that is the same in every lowering of the code."""
        paths = self._by_local
        return re.sub(
            r"(?<![\w'])v\d+\b(?!')",
            lambda m: self.route(paths[m[0]]) if m[0] in paths else m[0],
            path.expression,
        )

    def is_loose(self, path: Path) -> bool:
        return bool(self.leeway.loose) and self.route(path) in self.leeway.loose

    def specialise(self, path: Path, value: Any) -> None:
        """Note that the code is about to depend on a value that may not be the same next time."""
        self.leeway.choose(self.route(path), value, path.label)

    def item(self, parent: Path, key: Any) -> Path:
        plain = type(key) in (int, str)
        spelling = f"{parent.spelling}[{key!r}]" if parent.spelling and plain else None
        label = key if isinstance(key, str) else f"{parent.label}_{key if plain else 'item'}"
        text = repr(key) if plain else self.constant(key)
        path = self.reach(f"{parent.local}[{text}]", spelling, label)
        path.is_numbered = not isinstance(key, str)
        return path

    def attribute(self, parent: Path, name: str, label: str = "", in_dict: bool = False) -> Path:
        usable = definitions.is_name(name)
        access = f".__dict__[{name!r}]" if in_dict or not usable else f".{name}"
        spelling = parent.spelling and parent.spelling + (f".{name}" if usable else access)
        return self.reach(parent.local + access, spelling, label or name)

    def child(self, parent: External, key: Any) -> Value:
        return self.load(parent.live[key], parent.path and self.item(parent.path, key))

    def own_attribute(self, owner: External, name: str, in_slot: bool) -> Value:
        """What the object itself holds as the region begins, or UNSET."""
        live, path = owner.live, owner.path
        if in_slot and not hasattr(live, name):
            raise Unsupported(f"the slot {name} is empty")
        if in_slot or name in getattr(live, "__dict__", ()):
            path = path and self.attribute(path, name, in_dict=not in_slot)
            return self.load(getattr(live, name), path)
        if path and hasattr(live, "__dict__"):
            self.require(f"{name!r} not in {path.local}.__dict__")
        return UNSET

    def length(self, items: External) -> Operand:
        live, path = items.live, items.path
        if path and (len(live) > MOST_SEPARATE_INPUTS or self.is_loose(path)):
            length = self.reach(f"len({path.local})", None, "length")
            length.spelling = path.spelling and f"len({path.spelling})"
            return as_var(self.load(len(live), length))
        self.require_keys(items)
        return len(live)

    def global_value(self, namespace: dict[str, Any], name: str, trusted: bool) -> Value:
        if name not in namespace:
            if not trusted:
                self.require(f"{name!r} not in {self.constant(namespace)}")
            live = vars(builtins).get(name, UNSET)
            is_added = live is not UNSET and not (callable(live) and is_constant(live))
            return self.member(builtins, name) if is_added and not trusted else live
        if trusted:
            return self.load(namespace[name], None)
        spelling = f"{self._module_alias(namespace)}.{name}"
        path = self.reach(f"{self.constant(namespace)}[{name!r}]", spelling, name)
        return self.load(namespace[name], path)

    def captured(self, function: External, name: str) -> Value:
        at = function.live.__code__.co_freevars.index(name)
        try:
            live = function.live.__closure__[at].cell_contents
        except ValueError:
            raise Unsupported(f"the captured variable {name} has no value") from None
        self.cells_read.add(name)
        if function.path is None:
            return self.load(live, None)
        cell = self.item(self.attribute(function.path, "__closure__"), at)
        return self.load(live, self.attribute(cell, "cell_contents", name))

    def default_path(self, function: External, name: str) -> Path:
        holder, key = _default_slot(function.live, name)
        assert function.path
        path = self.item(self.attribute(function.path, holder), key)
        path.label = name
        return path

    def default(self, function: External, name: str) -> Value:
        """The default of a parameter, or UNSET."""
        holder, key = _default_slot(function.live, name)
        try:
            live = (getattr(function.live, holder) or {})[key]
        except LookupError:
            return UNSET
        if function.path is None:
            return self.load(live, None)
        path = self.default_path(function, name)
        # An exported function can be given another value.
        return (
            self.load(live, path) if path.spelling == f"\0{name}\0" else self._settled(live, path)
        )

    def member(self, owner: Any, name: str) -> Value:
        """An attribute of a constant that has a dict of its own, such as a member of an enum."""
        path = self.attribute(self.reach(self.constant(owner), None, "constant"), name)
        return self._settled(getattr(owner, name), path)

    def _settled(self, live: Any, path: Path) -> Value:
        """What seldom changes is compiled in, unless it is a float that could be active."""
        if is_constant(live) and not (self.shared and holds_float(live)):
            self.require(f"{path.local} is {self.constant(live)}")
            return live
        return self.load(live, path)

    def require_apart(self, one: Path, other: Path) -> None:
        test = (devices if devices.any_device(self.live.values()) else np).may_share_memory
        self.require(f"not {self.constant(test)}({one.local}, {other.local})")

    def require_reached_once(self, paths: list[Path]) -> None:
        """No other path that was taken so far leads to any of these objects."""
        rest = (path for path in self._reached.values() if path not in paths)
        these, others = (", ".join(path.local for path in part) for part in (paths, rest))
        self.require(f"{self.constant(_are_apart)}([{these}], [{others}])")

    def load(self, live: Any, path: Path | None) -> Value:
        if path is None:
            if is_constant(live):
                return live
            if isinstance(live, tuple):
                return _same_kind(live, [self.load(item, None) for item in live])
            if isinstance(live, types.FunctionType | list | dict):
                return External(live, None)
            path = self.reach(self.constant(live), None, "constant")
        if path not in self._loaded:
            self._loaded[path] = self._load(live, path)
        return self._loaded[path]

    def externals(self) -> list[External]:
        return [x for x in self._loaded.values() if isinstance(x, External) and x.path]

    def _load(self, live: Any, path: Path) -> Value:
        v = path.local
        if type(live) is not bool and (kind := type_of_live(live)):
            var = self.leaf(live, kind, path)
            if not kind.is_array:
                return var
            buffer = self.buffers[var] = Buffer(var, path.label)
            buffer.path = path
            buffer.born = -1  # it is older than the branch or loop that first reads it
            return Array(buffer)
        if devices.original(live):
            self.require(f"{v} == {self.constant(live)}")
            return cast(Constant, live)
        if isinstance(live, types.FunctionType):
            return self._function(live, path)
        if type(live) in (str, range):
            self.require_type(live, path)
            if self.is_loose(path):
                return self._general(live, path)
            self.specialise(path, live)
        if isinstance(live, str):
            self.require(
                f"type({v}) is {self.constant(type(live))} and {v} == {self.constant(live)}"
            )
            if hasattr(live, "__dict__"):
                self.require(f"{v} is {self.constant(live)}")
            self.pinned[path] = live
            return live
        if not isinstance(live, tuple | slice) and is_constant(live):
            self._require_same(live, path)
            return live
        self.require_type(live, path)
        if callable(live):  # a rule belongs to this very object, not to its class
            if table.lookup(live) or table.user_rule(live):
                self.require(f"{v} == {self.constant(live)}")
                return External(live, path)
            self._require_no_rule(v)
        if isinstance(live, tuple) and len(live) <= MOST_SEPARATE_INPUTS:
            return _same_kind(live, self.items(External(live, path)))
        if type(live) is slice:
            return slice(*(self.load(getattr(live, n), self.attribute(path, n)) for n in _BOUNDS))
        if type(live) is types.MethodType:
            function = self.load(live.__func__, self.attribute(path, "__func__"))
            return Bound(function, (self.load(live.__self__, self._receiver(live, path)),))
        if type(live) in SAMPLE_OBJECTS:
            return self._input(live, Type(Form.OBJECT, cls=type(live)), path)
        return External(live, path)

    def _general(self, live: str | range, path: Path) -> Value:
        if isinstance(live, str):
            return self._input(live, TEXT, path)
        start, stop = (self.load(getattr(live, n), self.attribute(path, n)) for n in _BOUNDS[:2])
        self.require(f"{path.local}.step == {live.step}")
        return Walk((as_atom(start), as_atom(stop), live.step), lambda index: index)

    def _receiver(self, method: types.MethodType, path: Path) -> Path:
        receiver = method.__self__
        if receiver is np.random.rand.__self__:  # type: ignore[attr-defined]
            # The functions of np.random are all methods of this one object.
            self.require(f"{path.local}.__self__ is {self.constant(receiver)}")
            spelling = f"{self._module_alias(vars(np))}.random.rand.__self__"
            return self.reach(self.constant(receiver), spelling, "rng")
        return self.attribute(path, "__self__", type(receiver).__name__.lower())

    def _require_same(self, live: Any, path: Path) -> None:
        # These are made anew by each expression that names them.
        by_value = isinstance(live, range | frozenset | np.dtype | types.BuiltinFunctionType)
        if by_value:
            self.require_type(live, path)
        self.require(f"{path.local} {'==' if by_value else 'is'} {self.constant(live)}")
        self.pinned[path] = live

    def _function(self, live: types.FunctionType, path: Path) -> Value:
        """A closure is known by its code, so that one made anew for each call is not recompiled."""
        v, code = path.local, live.__code__
        self.pinned[path] = live
        is_lasting = not live.__closure__ and "<locals>" not in code.co_qualname
        if (
            table.lookup(live)
            or table.user_rule(live)
            or (origins.is_stock(code.co_filename) and is_lasting)
        ):
            self.require(f"{v} is {self.constant(live)}")
            return External(live, None)
        self.require_type(live, path)
        self.require(f"{v}.__code__ is {self.constant(code)}")
        self.require(f"{v}.__globals__ is {self.constant(live.__globals__)}")
        self._require_no_rule(v)
        return External(live, path)

    def _require_no_rule(self, callee: str) -> None:
        if table.USER_RULES:
            self.require(f"not {self.constant(table.user_rule)}({callee})")

    def require_no_rule_for_method(self, receiver: External, name: str) -> None:
        """A user's rule can be for one object's method alone."""
        if table.user_rule(getattr(receiver.live, name)):
            raise Unsupported(f"the method {name} of this object has a rule of its own")
        if receiver.path:
            self._require_no_rule(f"{receiver.path.local}.{name}")

    def require_type(self, live: Any, path: Path) -> None:
        self.require(f"type({path.local}) is {self.constant(type(live))}")
        if isinstance(live, tuple) and type(live).__getitem__ is not tuple.__getitem__:
            raise Unsupported(f"a {type(live).__name__} is not indexed as a tuple is")
        if isinstance(live, tuple) and hasattr(live, "__dict__"):
            self.require(f"bool({path.local}.__dict__) is {bool(vars(live))}")
            if vars(live):
                raise Unsupported(f"a {type(live).__name__} has attributes beside its items")

    def require_keys(self, container: External) -> None:
        """From here on, the length of a list or the keys of a dict are as they are now."""
        live, path = container.live, container.path
        if path and isinstance(live, dict):
            if not all(map(_is_plain_key, live)) or len(live) > MOST_ITEMS:
                raise Unsupported("the dict is too large, or its keys are not plain constants")
            self.specialise(path, tuple(live))
            self.require(f"tuple({path.local}) == {self.constant(tuple(live))}")
            self._note(path, "(*{},) == KEY", tuple(live))
        elif path:
            self.specialise(path, len(live))
            self.require(f"len({path.local}) == {len(live)}")
        if path:
            self._note(path, "len({}) == KEY", len(live))

    def note_absent(self, owner: Value, name: str) -> None:
        """An attribute was asked for in vain. The guard knows, but an exported module must too."""
        paths = [path for path, live in self.pinned.items() if live is owner]
        for path in [owner.path] if isinstance(owner, External) and owner.path else paths:
            self._note(path, "not hasattr({}, KEY)", name)

    def _note(self, path: Path, test: str, key: Any) -> None:
        if _is_literal(key):
            text = repr(key).replace("{", "{{").replace("}", "}}")
            self.tests[path, test.replace("KEY", text)] = None

    def items(self, container: External) -> list[Value]:
        if len(container.live) > MOST_ITEMS:
            raise Unsupported("the list is long, and its items are not all alike")
        self.require_keys(container)
        return [self.child(container, at) for at in range(len(container.live))]

    def whole_list(self, live: Any, path: Path) -> Var | None:
        """A long list of like numbers or arrays as one input; None for any other list."""
        is_whole = len(live) > MOST_SEPARATE_INPUTS or (type(live) is list and self.is_loose(path))
        kinds = {type_of_live(item) for item in live} if is_whole else set()
        if len(kinds) != 1 or (kind := kinds.pop()) is None:
            return None
        whole = self.reach(f"list({path.local})", path.spelling, path.label)
        if whole not in self._loaded:
            test = self._matches(live[0], kind, "x")
            self.require(f"{whole.local} and all({test} for x in {whole.local})")
            self._loaded[whole] = self._input(live, list_of(kind), whole)
        return as_var(self._loaded[whole])

    def leaf(self, live: Any, kind: Type, path: Path) -> Var:
        self.require(self._matches(live, kind, path.local))
        return self._input(live, kind, path)

    def _matches(self, live: Any, kind: Type, v: str) -> str:
        test = f"type({v}) is {self.constant(type(live))}"
        if kind.is_array:
            test += f" and {v}.ndim == {kind.rank} and {v}.dtype == {self.constant(kind.dtype)}"
        return test

    def _input(self, live: Any, kind: Type, path: Path) -> Var:
        v = f"{{{path.local}}}"
        is_placed = self.for_device and self.route(path).startswith(("args[", "kwargs["))
        if is_placed and (kind.item or kind).is_array:
            placed = replace(kind.item or kind, device=True)
            kind = list_of(placed) if kind.item else placed
        if devices.is_plain_array(live):
            texts = [f"{v}.shape[{axis}]" if axis else f"len({v})" for axis in range(live.ndim)]
            kind = replace(
                kind, dims=tuple(map(self.facts.length, texts, live.shape, live.strides))
            )
        elif type(live) is int:
            kind = replace(kind, length=self.facts.length(v, live))
        var = Var(kind, self.block)
        var.hint = path.label
        var.name = None if path.is_numbered else path.label
        self.block.params.append(var)
        self.paths[var], self.live[var] = path, live
        return var

    def foreseen(self, operand: Any) -> tuple[str, Any] | None:
        """An expression by which the guard finds a key, and its value now; None if it cannot."""
        if not isinstance(operand, Var | tuple):
            return (self.constant(operand), operand) if _is_plain_key(operand) else None
        if isinstance(operand, Var) and not (operand.type.is_int or operand.type == TEXT):
            return None
        if isinstance(operand, Var) and operand in self.live:
            return self.paths[operand].local, self.live[operand]
        op = operand.op if isinstance(operand, Var) else None
        if isinstance(operand, Var) and not (op and op.fn in _KEY_ARITHMETIC):
            return None
        parts = [self.foreseen(part) for part in (op.args if op else operand)]  # type: ignore[union-attr]
        texts, values = ([part[side] for part in parts if part] for side in (0, 1))
        if None in parts or sum(map(len, texts)) > lengths.LONGEST_TEXT:
            return None
        if not op:
            return f"({''.join(f'{text}, ' for text in texts)})", tuple(values)
        if op.fn in (operator.mod, operator.floordiv) and not values[1]:
            return None
        return _KEY_ARITHMETIC[op.fn].format(*texts), op.fn(*values)

    def fetch(self, holder: External, key: Any) -> Value:
        """An item of a built-in container, which the guard reads anew each time; or UNSET.

        So the region does not depend on the rest of the container, nor on the key.
        """
        live, path = holder.live, holder.path
        if not (self.shared and path and type(live) in _INDEXED and (found := self.foreseen(key))):
            return UNSET
        text, key = found
        if isinstance(live, dict):
            if not self.holds(holder, text, key):
                raise Unsupported("a dict lacks the key")
        elif not isinstance(key, int | np.integer) or not -len(live) <= key < len(live):
            return UNSET
        label = key if isinstance(key, str) else f"{path.label}_item"
        return self.load(live[key], self.reach(f"{path.local}[{text}]", None, label))

    def looks_up(self, holder: Value, key: Value) -> bool | None:
        """Whether a set or a dict has a key; None unless the guard can ask that anew each time."""
        if not (self.shared and isinstance(holder, External) and holder.cls in _HASHED):
            return None
        return self.holds(holder, *found) if (found := self.foreseen(key)) else None

    def holds(self, holder: External, text: str, key: Any) -> bool:
        """Whether a dict or a set has the key that the guard computes by this text."""
        found = key in holder.live
        if holder.path:
            self.require(f"({text} in {holder.path.local}) is {found}")
            if text in self.constants:
                self._note(holder.path, "KEY in {}" if found else "KEY not in {}", key)
        elif text not in self.constants:  # a library's table stays as it is, but the key may not
            self.require(f"({text} in {self.constant(holder.live)}) is {found}")
        return found

    def pin(self, var: Var) -> Any:
        """Specialise on the value of an int input, or as a last resort on a short length."""
        live, length = self.live.get(var), var.type.length
        if live is None and length and abs(length.value) <= MOST_SEPARATE_INPUTS:
            if lengths.equate(length, length.value):
                return length.value
        if live is None or isinstance(live, Symbolic) or var.type.is_inexact or var.type.is_array:
            raise Unsupported("a key, an axis or an option is known only at run time")
        self.specialise(self.paths[var], live)
        self.require(f"{self.paths[var].local} == {self.constant(live)}")
        self.pinned[self.paths[var]] = live = live.item() if isinstance(live, np.generic) else live
        return live

    def _module_alias(self, namespace: dict[str, Any]) -> str:
        for alias, known in self.modules.items():
            if known is namespace:
                return alias
        alias = f"\0{len(self.modules)}\0"  # the back end picks the real name
        self.modules[alias] = namespace
        return alias

    def rely_on_sizes(self) -> None:
        """A kernel is written for the axes that are broadcast now, and for those that are short."""
        tests = []
        for var in self.paths:
            dims = var.type.dims if var.type.is_array and isinstance(var.type.dims, tuple) else ()
            for n in (n for n in dims if isinstance(n, Length) and 0 < n.value <= SHORT):
                tests.append(f"{n.text} == 1" if n.value == 1 else f"{n.text} <= {2 * SHORT}")
        self._require_of_lengths(tests)

    def _require_of_lengths(self, tests: list[str]) -> None:
        locals_ = {path.local: path.local for path in self.paths.values()}
        for test in tests:
            self.require(test.format_map(locals_))

    def checks(self) -> Checks:
        """All that was relied on. No further lengths can be equated after this."""
        self.facts.is_open = False
        self._require_of_lengths(self.facts.equalities)
        return Checks(list(dict.fromkeys(self.lines)), self.constants)

    def guard(
        self, parameters: str, result: str, miss: object, /, **names: Any
    ) -> Callable[..., Any]:
        return self.checks().guard(parameters, result, miss, **names)


def type_of_live(live: Any) -> Type | None:
    return live.type if isinstance(live, Symbolic) else type_of_value(live)


def _are_apart(these: list[Any], others: list[Any]) -> bool:
    ids = set(map(id, these))
    return len(ids) == len(these) and ids.isdisjoint(map(id, others))


def _default_slot(function: types.FunctionType, name: str) -> tuple[str, Any]:
    code = function.__code__
    at = code.co_varnames.index(name) - code.co_argcount
    return ("__defaults__", at) if at < 0 else ("__kwdefaults__", name)


def _same_kind(live: tuple[Any, ...], items: list[Value]) -> Value:
    if type(live) is not tuple and not hasattr(live, "_fields"):
        raise Unsupported(f"{type(live).__name__} is a subclass of tuple")
    return tuple.__new__(type(live), items)


def _is_plain_key(key: Any) -> bool:
    """A float may be active, so it is no constant."""
    return is_constant(key) and not holds_float(key)


def _is_literal(key: Any) -> bool:
    if type(key) is tuple:
        return all(map(_is_literal, key))
    return type(key) in (bool, int, str, type(None))


def _identifier(label: str) -> str:
    label = unicodedata.normalize("NFKC", label)
    name = label if label.isidentifier() else re.sub(r"\W+", "_", label, flags=re.ASCII).strip("_")
    return name if name.isidentifier() else f"item_{name}".rstrip("_")
