"""Mapping a function over an axis of its arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.api.derivatives import inside_a_derivative, require_function
from adcompiler.driver.whole import Program, Whole
from adcompiler.ir.nodes import Function
from adcompiler.modes.entries import Entry
from adcompiler.runtime import outlines
from adcompiler.runtime.sites import MISS
from adcompiler.transform import kinks, nested_batches
from adcompiler.trees import structure
from adcompiler.twin.dispatch import call

Axis = int | None


def _compile(whole: Whole, args: Any, kwargs: Any, more: None, jit: bool) -> Callable[..., Any]:
    with kinks.followed(False):
        whole.lower(args, kwargs, ())
    whole.require_plain()
    jit = whole.takes_kernels(jit)
    program = Program(Function(f"{whole.name}_batch", whole.body), jit, is_batched=True)
    build = whole.builder(whole.spelled_result())
    # An infinity is left to the loop, which warns or raises as the function would.
    return lambda *inputs: build(found) if (found := program.attempt(inputs)) else MISS


_DIRECT = Entry(_compile)


class Mapped:
    differentiates = True

    def __init__(self, function: Any, in_axes: Any, out_axes: int, jit: bool) -> None:
        self.function, self.in_axes, self.out_axes, self.jit = function, in_axes, out_axes, jit

    def __repr__(self) -> str:
        return f"vmap({self.function!r})"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        found = _DIRECT.attempt(self, args, kwargs, None, self.jit)
        return self.in_a_loop(args, kwargs) if found is MISS else found

    def in_a_loop(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        axes = self.in_axes if isinstance(self.in_axes, tuple) else (self.in_axes,) * len(args)
        if len(axes) != len(args):
            raise ValueError(
                f"in_axes has {len(axes)} entries, but {len(args)} arguments were given by position"
            )
        results = []
        for index in range(_common_length(args, axes)):
            items = (
                arg if axis is None else _over_arrays(_taker(index, axis), arg, {})
                for arg, axis in zip(args, axes, strict=True)
            )
            # The next call could change what this one returned.
            results.append(_over_arrays(_copied, call(self.function, *items, **kwargs), {}))
        return _stacked(results, self.out_axes)


def _over_arrays(change: Callable[[Any], Any], tree: Any, above: dict[int, Any]) -> Any:
    if devices.is_array(tree):
        return change(tree)
    if id(tree) in above:
        return above[id(tree)]
    if not (isinstance(tree, structure.COLLECTIONS) or _arrays_in(tree)):
        return tree
    above = above.copy()
    return structure.remade(tree, lambda _, part: _over_arrays(change, part, above), above)


def _arrays_in(tree: Any) -> list[Any]:
    return [x for x in structure.contents_of(tree, devices.is_array) if devices.is_array(x)]


def _copied(x: Any) -> Any:
    return call(devices.namespace(x).array, x) if devices.is_plain_array(x) else x


def _taker(index: int, axis: int) -> Callable[[Any], Any]:
    return lambda x: _copied(call(operator.getitem, x, (*[slice(None)] * (axis % x.ndim), index)))


def _common_length(args: tuple[Any, ...], axes: tuple[Axis, ...]) -> int:
    lengths: dict[int, int] = {}  # each with the first argument that has it
    for at, (arg, axis) in enumerate(zip(args, axes, strict=True)):
        if axis is None:
            continue
        if not (arrays := _arrays_in(arg)):
            raise ValueError(
                f"argument {at} is {outlines.describe(arg)}, with no array to map over. "
                "Pass an array, or give None for it in in_axes"
            )
        for x in arrays:
            if not -x.ndim <= axis < x.ndim:
                raise ValueError(f"in_axes is {axis} for argument {at}, which has shape {x.shape}")
            lengths.setdefault(x.shape[axis], at)
    if len(lengths) > 1:
        found = " and ".join(f"{n} in argument {at}" for n, at in lengths.items())
        raise ValueError(f"vmap got batches of different lengths: {found}")
    if not lengths or 0 in lengths:
        raise ValueError("vmap got a batch of no items" if lengths else "vmap maps no argument")
    return next(iter(lengths))


def _stacked(results: list[Any], axis: int) -> Any:
    first = results[0]
    if all(
        devices.is_array(x) or isinstance(x, int | float | complex | np.generic) for x in results
    ):
        if len(shapes := {np.shape(x) for x in results}) > 1:
            raise ValueError(f"vmap cannot stack results of the shapes {sorted(shapes)}")
        if not -np.ndim(first) - 1 <= axis <= np.ndim(first):
            raise ValueError(f"out_axes is {axis}, but a result has shape {np.shape(first)}")
        return call(np.stack, results, axis=axis)
    parts = [structure.children(result) for result in results]
    if all(
        type(x) is type(first) and [*own] == [*parts[0]]
        for x, own in zip(results, parts, strict=True)
    ):
        if parts[0]:
            return structure.remade(
                first, lambda key, _: _stacked([x[key] for x in parts], axis), {}
            )
        if all(x is first or x == first for x in results):
            return first
    raise ValueError("vmap cannot stack results that differ in more than their numbers")


def vmap(
    f: Callable[..., Any],
    in_axes: Axis | tuple[Axis, ...] = 0,
    out_axes: int = 0,
    *,
    jit: bool = False,
) -> Callable[..., Any]:
    """A function that gives what a loop over slices of the arguments would, stacked.

    `in_axes` names the axis to slice, for all positional arguments or for each. It applies to all
    arrays in an argument, and None passes one whole. Each leaf of the results gains `out_axes`.

    >>> vmap(np.dot, (0, None))(np.eye(2), np.array([3.0, 4.0]))
    array([3., 4.])
    """
    require_function(f, jit)
    in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes
    axes = in_axes if isinstance(in_axes, tuple) else (in_axes,)
    if not all(axis is None or type(axis) is int for axis in axes):
        raise TypeError(f"in_axes has to be an int, None or a tuple of those, not {in_axes!r}")
    if type(out_axes) is not int:
        raise TypeError(f"out_axes has to be an int, not {out_axes!r}")
    return Mapped(f, in_axes, out_axes, jit)


table.intrinsics({Mapped.__call__: nested_batches.vmap})
table.stand_ins({Mapped.__call__: inside_a_derivative(Mapped.__call__)})
