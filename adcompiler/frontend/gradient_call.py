"""Lowering a whole gradient call as one region, which needs nothing of adcompiler when it runs."""

from __future__ import annotations

import inspect
import types
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler.errors import DifferentiationError, Location, Unsupported
from adcompiler.frontend.inputs import MOST_ITEMS, Inputs, type_of_live
from adcompiler.frontend.lowering import new_lowering
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    Array,
    Buffer,
    Container,
    External,
    Path,
    Value,
    is_numeric,
    is_sequence,
)
from adcompiler.frontend.variety import Leeway
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Nest, Operand, Var, type_of
from adcompiler.ir.types import Type
from adcompiler.python.protocols import find
from adcompiler.trees import structure

DEEPEST_ARGUMENT = 24
ARRAY_ADVICE = "Reduce it to one number, or use adcompiler.jacobian or adcompiler.vjp."


@dataclass
class ArgumentNode:
    """A node of a differentiated argument. Its children are nodes, input variables or None."""

    live: Any
    path: Path
    children: dict[Any, ArgumentNode | Var | None]


@dataclass
class GradientCall:
    """The call `function(*args, **kwargs)`, lowered."""

    function: Any
    named: types.FunctionType  # the function whose name and parameters the gradient takes
    inputs: Inputs
    arguments: dict[str, str] = field(default_factory=dict)  # the guard's text for each parameter
    trees: list[ArgumentNode | Var | None] = field(default_factory=list)
    leaves: list[Var] = field(default_factory=list)
    value: Operand = None
    aux: Nest = None


def innermost(function: Any) -> Any:
    """The function that a stack of derivatives started from."""
    while hasattr(type(function), "differentiates"):
        function = function.function
    return function.py_func if type(function).__module__ == "numba.core.registry" else function


def location_of(function: Any) -> Location | None:
    code = getattr(innermost(function), "__code__", None)
    return code and Location(code.co_filename, code.co_firstlineno, code.co_name)


def require_scalar(kind: Type | None, description: str, function: Any) -> None:
    if kind is None or not kind.is_numeric or kind.rank or kind.is_complex:
        reason = f"a gradient needs a real scalar result, but the function returned {description}"
        pair = " If it returns a pair, pass has_aux=True." if "tuple" in description else ""
        advice = "Is a `return` missing?" if description == "None" else ARRAY_ADVICE + pair
        raise DifferentiationError(reason, location_of(function), advice)


def lower_whole(
    whole: GradientCall,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    argnums: tuple[int, ...],
    has_aux: bool,
) -> None:
    """Fill in `whole`. If this fails, its guard still tells the calls that would fail alike."""
    inputs = whole.inputs
    lowering = new_lowering(Builder(inputs.block), inputs)
    inputs.require(f"len(args) == {len(args)}")
    inputs.require(f"tuple(kwargs) == {tuple(kwargs)!r}" if kwargs else "not kwargs")
    this = inputs.reach("f", None, "f")
    paths, keyword_paths = _parameters(whole, this, len(args), kwargs)

    def lower() -> None:
        function = inputs.load(whole.function, this)
        loader = _ByValue(whole)
        values = {at: loader.argument(args[at], paths[at]) for at in argnums}
        positional = [
            values[at] if at in values else inputs.load(x, paths[at]) for at, x in enumerate(args)
        ]
        options = {name: inputs.load(x, keyword_paths[name]) for name, x in kwargs.items()}
        result = lowering.sure(lowering.call(function, *positional, **options))
        if has_aux:
            if not is_sequence(result) or lowering.kind(result).length() != 2:
                raise Unsupported("with has_aux, the function has to return a pair")
            result, aux = lowering.static_items(result)
            whole.aux = _plain(lowering, aux)
        if not is_numeric(result):
            raise Unsupported("the result is not a number; if it is a pair, use has_aux")
        whole.value = lowering.operand(result)
        kind = type_of(whole.value)
        require_scalar(kind, f"an array ({kind})" if kind.is_array else f"a {kind}", whole.function)
        loader.require_no_overlap(lowering)

    lowering.attempt(lower)


def _parameters(whole: GradientCall, this: Path, count: int, kwargs: dict[str, Any]) -> Any:
    """Paths to the arguments, spelt with the names of the parameters that receive them."""
    inputs = whole.inputs
    signature = inspect.signature(whole.named, follow_wrapped=False)
    try:
        given = signature.bind(*range(count), **{name: name for name in kwargs}).arguments
    except TypeError as error:
        raise Unsupported(str(error)) from None
    paths: dict[Any, Path] = {}
    for name, parameter in signature.parameters.items():
        spelling = f"\0{name}\0"  # the back end may have to rename it
        source = given.get(name)
        if parameter.kind is parameter.VAR_POSITIONAL:
            whole.arguments[name] = f"*args[{source[0]}:]" if source else ""
            for at, position in enumerate(source or ()):
                paths[position] = inputs.reach(
                    f"args[{position}]", f"{spelling}[{at}]", f"{name}_{at}"
                )
        elif parameter.kind is parameter.VAR_KEYWORD:
            whole.arguments[name] = ", ".join(f"**{{{k!r}: kwargs[{k!r}]}}" for k in source or ())
            for key in source or ():
                paths[key] = inputs.reach(f"kwargs[{key!r}]", f"{spelling}[{key!r}]", key)
        else:
            if source is None:
                holder, path = whole.function, this
                while holder is not whole.named:
                    step = "function" if hasattr(type(holder), "differentiates") else "py_func"
                    holder, path = getattr(holder, step), inputs.attribute(path, step, in_dict=True)
                path = inputs.default_path(External(holder, path), name)
                path.spelling = spelling
            else:
                root = "args" if isinstance(source, int) else "kwargs"
                path = paths[source] = inputs.reach(f"{root}[{source!r}]", spelling, name)
            whole.arguments[name] = path.local
    return [paths[at] for at in range(count)], paths


class _ByValue:
    """Loads differentiated arguments as copies that the region owns."""

    def __init__(self, whole: GradientCall) -> None:
        self.whole, self.inputs = whole, whole.inputs
        self.buffers: dict[Buffer, Path] = {}
        self.containers: dict[Container, Path] = {}

    def argument(self, live: Any, path: Path) -> Value:
        value, tree = self.load(live, path, 0)
        self.whole.trees.append(tree)
        return value

    def load(self, live: Any, path: Path, depth: int) -> tuple[Value, ArgumentNode | Var | None]:
        inputs, kind = self.inputs, type_of_live(live)
        if kind and (kind.is_array or kind.is_inexact):
            var = inputs.leaf(live, kind, path)
            return self._leaf(var, path), var if kind.is_inexact else None
        plain = type(live) in (list, tuple, dict) or hasattr(live, "_fields")
        if not plain and not structure.has_leaves(live):
            if structure.children(live):
                inputs.require(f"not {inputs.constant(structure.has_leaves)}({path.local})")
            return inputs.load(live, path), None
        inputs.require_type(live, path)
        collection = isinstance(live, list | tuple | dict)
        is_instance = not collection and find(type(live), "__new__")[0] is object
        is_instance &= not hasattr(live, "__del__")
        if depth > DEEPEST_ARGUMENT or not (plain or is_instance):
            raise Unsupported(
                f"a {type(live).__name__} as a differentiated argument is not compiled"
            )
        is_many = type(live) is list and (len(live) > MOST_ITEMS or inputs.is_loose(path))
        scalars = type(live) is list and all(isinstance(x, float | np.inexact) for x in live)
        if (scalars or (is_many and all(map(structure.is_leaf, live)))) and (
            packed := inputs.whole_list(live, path)
        ):
            self.whole.leaves.append(packed)
            return self._container(list, packed, path), packed
        parts = structure.children(live)
        if collection:
            if len(parts) > 1024:
                raise Unsupported("this argument has too many parts")
            inputs.require_keys(External(live, path))
        elif hasattr(live, "__dict__"):
            inputs.require(f"tuple({path.local}.__dict__) == {tuple(vars(live))!r}")
        reach = inputs.item if collection else inputs.attribute
        loaded = {key: self.load(part, reach(path, key), depth + 1) for key, part in parts.items()}
        values = {key: value for key, (value, _) in loaded.items()}
        node = ArgumentNode(live, path, {key: tree for key, (_, tree) in loaded.items()})
        if isinstance(live, tuple):
            return tuple.__new__(type(live), values.values()), node
        content = list(values.values()) if type(live) is list else values
        return self._container(type(live), content, path), node

    def _container(self, cls: type, content: Value, path: Path) -> Container:
        container = Container(cls, content)
        self.containers[container], container.is_argument = path, True
        return container

    def _leaf(self, var: Var, path: Path) -> Value:
        if var.type.is_inexact:
            self.whole.leaves.append(var)
        if not var.type.is_array:
            return var
        buffer = Buffer(var, path.label)
        self.buffers[buffer] = path
        return Array(buffer)

    def require_no_overlap(self, lowering: Lowering) -> None:
        """A write to a copy must not be one that a plain call would see through another input."""
        inputs = self.inputs
        changed = [p for c, p in self.containers.items() if lowering.heap.peek(c) is not c.initial]
        if changed and inputs.has_unseen_objects:
            raise Unsupported("an argument is changed beside a long list of objects")
        if changed:
            inputs.require_reached_once(changed)
        arrays = [path for var, path in inputs.paths.items() if var.type.is_array]
        for buffer, path in self.buffers.items():
            if lowering.heap.peek(buffer) is not buffer.initial:
                if any(var.type.item and var.type.item.is_array for var in inputs.paths):
                    raise Unsupported("an argument is written to beside a long list of arrays")
                for other in arrays:
                    if other is not path:
                        inputs.require_apart(path, other)


def _plain(lowering: Lowering, value: Value) -> Nest:
    """Auxiliary output as tuples, lists and dicts of IR values."""
    if lowering.class_of(value) is dict:
        return {key: _plain(lowering, part) for key, part in lowering.kind(value).entries().items()}
    if lowering.class_of(value) in (list, tuple):
        items = lowering.kind(value).elements()
        return (
            items
            if isinstance(items, Var)
            else lowering.class_of(value)(_plain(lowering, x) for x in items)
        )
    if is_numeric(value) or isinstance(value, Var) or value is None or type(value) is str:
        return lowering.operand(value)
    raise Unsupported("the auxiliary output holds more than numbers, arrays and plain containers")


def new_whole(function: Any, leeway: Leeway | None = None) -> GradientCall:
    return GradientCall(function, innermost(function), Inputs(Block(), leeway=leeway))
