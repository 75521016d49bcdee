"""Lowering a call as a region that runs among other code, and shares its arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.devices.transfers import in_device_call
from adcompiler.errors import Unsupported
from adcompiler.frontend import arrays
from adcompiler.frontend.inputs import Inputs
from adcompiler.frontend.lowering import new_lowering
from adcompiler.frontend.outside import Changes
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Array,
    Buffer,
    Cell,
    Columns,
    Container,
    External,
    Maybe,
    Value,
    is_constant,
    is_dict,
)
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Var
from adcompiler.ir.types import FLOAT, Form
from adcompiler.trees import structure


@dataclass
class Region:
    """`body` computes outputs from inputs; `result` is text that puts the Python value together."""

    inputs: Inputs = field(default_factory=lambda: Inputs(Block(), shared=True))
    watched: bool = False  # whether a handler is waiting for what it raises
    result: str = ""  # in terms of `o`, the outputs, and `k`, the objects in `kept`
    # It may also call `unstacked`, which the runtime provides.
    changes_objects: bool = False  # whether putting the result together does
    kept: list[str] = field(default_factory=list)  # the guard's names for what passes through
    written: dict[Var, int] = field(default_factory=dict)  # the output that is an input's new state
    views: dict[int, list[Var]] = field(
        default_factory=dict
    )  # inputs that an output may be a view of

    def start_again(self) -> None:
        """Forget what was lowered so far."""
        self.inputs = Inputs(Block(), shared=True, leeway=self.inputs.leeway)
        self.kept, self.written, self.views = [], {}, {}

    @property
    def body(self) -> Block:
        return self.inputs.block


def lowering_for(region: Region) -> Lowering:
    """A region that is part of a rule for device arrays makes its own arrays there too."""
    inputs, builder = region.inputs, Builder(region.body)
    builder.watching = region.watched
    if devices.cupy():
        builder.device = devices.mode.in_rule
        inputs.require(f"{inputs.constant(devices.mode)}.in_rule is {builder.device}")
        inputs.require(f"{inputs.constant(in_device_call)}() is {in_device_call()}")
    return new_lowering(builder, inputs)


def lower_call(
    region: Region, function: Any, args: Any, kwargs: Any, primitive: bool = False
) -> None:
    """The guard takes `f, args, kwargs`. With `primitive`, a restatement is passed over."""
    inputs = region.inputs
    lowering = lowering_for(region)
    inputs.require(f"len(args) == {len(args)}")
    inputs.require(f"tuple(kwargs) == {tuple(kwargs)!r}" if kwargs else "not kwargs")

    def lower() -> None:
        rule = table.lookup(function)
        callee = inputs.load(function, None if rule else inputs.reach("f", None, "f"))
        names = _parameter_names(function) + [f"x{at}" for at in range(len(args))]
        values = [
            inputs.load(x, inputs.reach(f"args[{at}]", None, names[at]))
            for at, x in enumerate(args)
        ]
        options = {
            k: inputs.load(x, inputs.reach(f"kwargs[{k!r}]", None, k)) for k, x in kwargs.items()
        }
        if primitive and rule:
            result = arrays.primitive(lowering, rule, tuple(values), options)
        else:
            result = lowering.call(callee, *values, **options)
        exits = Exits(region, lowering)
        region.result = exits.finish(exits.spell(result))

    lowering.attempt(lower)


def _parameter_names(function: Any) -> list[str]:
    code = getattr(function, "__code__", None)
    return list(code.co_varnames[: code.co_argcount]) if code else []


class Exits:
    """Finds what leaves a region, and makes sure that its aliasing will be the plain code's."""

    def __init__(self, region: Region, lowering: Lowering) -> None:
        self.region, self.lowering, self.inputs = region, lowering, region.inputs
        self.spelt: dict[Any, str] = {}
        self.cells: list[Cell] = []
        self.changed = {
            buffer: var
            for var, buffer in self.inputs.buffers.items()
            if lowering.heap.peek(buffer) is not var
        }
        if self.changed and any(
            var.type.item and var.type.item.is_array for var in self.inputs.paths
        ):
            raise Unsupported("it writes to an array beside a long list of arrays")

    def finish(self, text: str) -> str:
        """The text of the result, once the writes to what is outside have been added."""
        outside = self.lowering.outside
        stores = [store for changes in outside.changes.values() for store in self._made(changes)]
        outside.require_same_sharing()
        self.region.changes_objects = bool(stores)
        text = f"({text}, {', '.join(stores)})[0]" if stores else text
        for buffer, var in self.changed.items():
            if self.lowering.heap[buffer].type.device != var.type.device:
                raise Unsupported("it writes values of the device to an array of the host")
            self.region.written[var] = len(self.region.body.yields)
            self.region.body.yields.append(self.lowering.heap[buffer])
        return text

    def _made(self, changes: Changes) -> Iterator[str]:
        """Statements that make these changes."""
        heap, constant = self.lowering.heap, self.inputs.constant
        owner = self.spell(changes.owner)
        if changes.tail:
            yield f"{owner}.extend({self.spell(changes.tail)})"
        store = dict.__setitem__ if type(changes.owner.live) is dict else object.__setattr__
        for name, cell in changes.fields.items():
            value, test = self.lowering.narrowed(heap[cell]), "True"
            if isinstance(value, Maybe) and value.absent is UNSET:
                test, value = self.spell(value.is_there), value.value
            if value is not UNSET:
                arguments = f"{owner}, {constant(name)}, {self.spell(value)}"
                yield f"{test} and {constant(store)}({arguments})"

    def spell(self, value: Value) -> str:
        if is_constant(value := self.lowering.narrowed(value)) or value is UNSET:
            return self.inputs.constant(value)
        if isinstance(value, Maybe):
            absent, there, test = map(self.spell, (value.absent, value.value, value.is_there))
            return f"({there}, {absent})[not {test}]"
        if isinstance(value, tuple):
            items = "".join(f"{self.spell(item)}, " for item in value)
            return f"tuple.__new__({self.inputs.constant(type(value))}, ({items}))"
        if isinstance(value, slice):
            return f"slice(*{self.spell((value.start, value.stop, value.step))})"
        key = (
            (value.buffer, id(value.steps) if value.steps else 0)
            if isinstance(value, Array)
            else value
        )
        if key not in self.spelt:
            return self._first(value, key)
        return self.spelt[key]

    def _first(self, value: Value, key: Any) -> str:
        if isinstance(value, Container):
            return self._container(value)
        path = self.inputs.paths.get(value) if isinstance(value, Var) else None
        if isinstance(value, External):
            path = value.path or self.inputs.reach(
                self.inputs.constant(value.live), None, "constant"
            )
        elif isinstance(value, Array) and not value.steps:
            path = value.buffer.path
        if path:
            self.spelt[key] = f"k[{len(self.region.kept)}]"
            self.region.kept.append(path.local)
        elif isinstance(value, Var | Array):
            at = len(self.region.body.yields)
            if isinstance(value, Array):
                self.region.views[at] = self._bases(value.buffer)
            self.region.body.yields.append(self.lowering.operand(value))
            self.spelt[key] = f"o[{at}]"
        else:
            raise Unsupported("a function or an iterator that is made here outlives the region")
        return self.spelt[key]

    def _bases(self, buffer: Buffer) -> list[Var]:
        """The inputs of which an array may be a view."""
        related = [buffer, *buffer.aliases]
        if any(cell in self.changed for cell in related):
            raise Unsupported("a view of an array that is written to outlives the region")
        if any(cell.listed for cell in related):  # nothing is known of what it may be a view of
            raise Unsupported("an item of a list of unknown length outlives the region")
        if not buffer.path:
            self._claim(buffer)
        return [var for var, cell in self.inputs.buffers.items() if cell in related]

    def _claim(self, cell: Cell) -> None:
        if any(cell.overlaps(other) for other in self.cells):
            raise Unsupported("two results may be the same object")
        self.cells.append(cell)

    def _container(self, container: Container) -> str:
        content = self.lowering.heap[container]
        if container.listed:
            raise Unsupported("an item of a list of unknown length outlives the region")
        self._claim(container)  # which also ends a cycle
        name, cls = f"object_{len(self.cells)}", self.inputs.constant(container.cls)
        if isinstance(content, Var):
            text = self._numbers(content)
        elif isinstance(content, Columns):
            if not issubclass(content.row, tuple):
                raise Unsupported("a list of unknown length outlives the region")
            make = getattr(content.row, "_make", tuple)
            columns = ", ".join(map(self._numbers, content))
            text = f"list(map({self.inputs.constant(make)}, zip({columns})))"
        elif isinstance(content, list):
            text = f"[{', '.join(map(self.spell, content))}]"
        else:
            pairs = (f"{self.inputs.constant(k)}: {self.spell(v)}" for k, v in content.items())
            text = "{" + ", ".join(pairs) + "}"
            maker = cls if is_dict(container) else f"{self.inputs.constant(_instance)}({cls})"
            text = f"{maker}({text})"
        self.spelt[container] = name
        return f"({name} := {text})"

    def _numbers(self, items: Var) -> str:
        """A list of unknown length leaves as an array, which the runtime takes apart again."""
        kind = items.type.item
        assert kind
        is_exact = kind.form is not Form.SCALAR or kind.dtype == FLOAT.dtype
        if not (kind.is_scalar and is_exact) or kind.narrowest is not None or items.type.unset:
            raise Unsupported("a list of unknown length outlives the region")
        if kind.form is Form.PYTHON and kind.is_int:  # they may be too large for an array
            return f"list({self.spell(items)})"
        array = self.lowering.wrap(self.lowering.apply(np.array, items))
        return f"unstacked({self.spell(array)}, {kind.form is Form.PYTHON})"


def _instance(cls: type) -> Callable[[dict[str, Any]], Any]:
    def make(attributes: dict[str, Any]) -> Any:
        instance: Any = object.__new__(cls)
        structure.refill(instance, attributes)
        return instance

    return make
