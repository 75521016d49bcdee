"""Shadows for many directions at once, for functions that are not one region."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adcompiler.driver.batched import BatchedForward, batched_backward, batched_transpose
from adcompiler.driver.variants import CompiledRegion
from adcompiler.errors import Unsupported
from adcompiler.runtime.levels import ForwardLevel
from adcompiler.runtime.pullbacks import RegionPullback
from adcompiler.runtime.registry import Ref, Slot, View
from adcompiler.runtime.shadows import Shadows, call_directly
from adcompiler.trees import structure


class OneAtATime(BaseException):
    """Something here knows only single directions. No handler of the user's may catch it."""


class Sealed(Shadows):
    """Stands for other shadows, which only the regions of a tape may get at."""

    def __init__(self, inner: Shadows) -> None:
        self.inner = inner

    def has(self, ref: Ref) -> bool:
        return self.inner.has(ref)

    def undo(self, entry: Any, careful: bool) -> None:
        self.inner.undo(entry, careful)

    def __getattr__(self, name: str) -> Any:
        raise OneAtATime


class Batched(Shadows):
    """Each has a first axis along the directions. No outer derivative can follow them."""

    def __init__(self, values: Any, count: int) -> None:
        super().__init__(values, call_directly)
        self.count = count
        self.aside: dict[int, dict[Slot, Any]] = {}  # what is no number, for each direction

    def backward(self, variant: Any, careful: bool) -> Callable[..., Any]:
        try:
            return batched_backward(variant, careful)
        except Unsupported:
            raise OneAtATime from None

    def zeros(self, make: Any, shape: Any, dtype: Any) -> Any:
        return np.zeros((self.count, *shape), dtype)

    def get(self, ref: Ref) -> Any:
        if type(ref) is not View:
            return (
                self.values[ref]
                if type(ref) is Slot and ref in self.values
                else np.zeros(self.count)
            )
        slot, whole = ref.slot, ref.slot.shape or ()
        if slot not in self.values:
            self.values[slot] = np.zeros((self.count, *whole), slot.dtype)
        if ref.layout is None:
            return self.values[slot]
        shape, dtype, offset, strides = ref.layout
        strides = math.prod(whole) * slot.dtype.itemsize, *strides
        return np.ndarray((self.count, *shape), dtype, self.values[slot], offset, strides)

    def of(self, ref: Ref, value: Any) -> Any:
        if ref is None and isinstance(value, np.ndarray):
            return self.zeros(None, value.shape, value.dtype)
        return super().of(ref, value)

    def add(self, ref: Ref, value: Any, mine: bool = False) -> None:
        if type(ref) is View and ref.repeats:
            self.get(ref)
            for at, part in enumerate(value):
                Shadows({ref.slot: self.values[ref.slot][at, ...]}, call_directly).add(ref, part)
        elif type(ref) is View and mine and ref.layout is None and ref.slot not in self.values:
            self.values[ref.slot] = np.require(value, ref.slot.dtype, ["C", "O", "W"])
        else:
            super().add(ref, value)

    def one_by_one(self, work: Callable[[Shadows], Any]) -> None:
        """Give it the shadows of each direction in turn."""
        for at in range(self.count):
            before = {s: x[at] if s.shape is None else x[at, ...] for s, x in self.values.items()}
            after = before | self.aside.pop(at, {})
            work(Shadows(after, call_directly))
            for slot in before.keys() - after.keys():
                self.values[slot][at] = 0
            for slot, value in after.items():
                if callable(value):
                    self.aside.setdefault(at, {})[slot] = value
                elif value is not before.get(slot):
                    self._store(slot, at, value)
        for slot in before.keys() - after.keys():
            if not self.values[slot].any():
                del self.values[slot]

    def _store(self, slot: Slot, at: int, value: Any) -> None:
        if slot not in self.values:
            self.values[slot] = self.zeros(None, np.shape(value), np.result_type(value))
        elif slot.shape is None:
            self.values[slot] = self.values[slot].astype(np.result_type(self.values[slot], value))
        self.values[slot][at] = value


def undo_all(
    tape: Sequence[Callable[[Shadows, bool], None]], shadows: Shadows, careful: bool
) -> None:
    """As an entry of a tape, it runs a whole tape on batched shadows."""
    assert isinstance(shadows, Batched)
    sealed = Sealed(shadows)
    for entry in reversed(tape):
        try:
            entry(sealed, careful)
        except OneAtATime:
            shadows.one_by_one(functools.partial(_run, entry, careful))


def _run(entry: Any, careful: bool, shadows: Shadows) -> None:
    entry(shadows, careful)


class Regions(Shadows):
    """It only lists the runs of regions on a tape, which must hold nothing else."""

    def __init__(self, tape: Sequence[Callable[[Shadows, bool], None]]) -> None:
        self.runs: list[RegionPullback] = []
        for entry in tape:
            entry(self, False)

    def undo(self, entry: Any, careful: bool) -> None:
        if any(type(ref) is list for ref in entry.inputs):
            raise OneAtATime
        self.runs.append(entry)

    def __getattr__(self, name: str) -> Any:
        raise OneAtATime

    def replay(self, shadows: Batched, kept: Sequence[Ref]) -> None:
        """Take tangents through them without running the function again. Only `kept` ones stay."""
        last = {_slot(ref): run for run in self.runs for ref in (*run.inputs, *run.outputs)}
        last |= dict.fromkeys(map(_slot, kept))
        zeros = Shadows({}, call_directly)
        for run in self.runs:
            _push(run, shadows, zeros)
            for ref in (*run.inputs, *run.outputs):
                if last[_slot(ref)] is run:
                    shadows.discard(ref)
                    zeros.discard(ref)


def _slot(ref: Ref) -> Any:
    return ref.slot if type(ref) is View else ref


def _push(run: RegionPullback, shadows: Batched, zeros: Shadows) -> None:
    variant, written = run.variant, run.region.written
    totals = [zeros.get(run.inputs[at]) for at in variant.totals]
    pairs = zip(run.outputs, run.blanks, strict=True)
    seeds = [zeros.zeros(*blank) if blank else zeros.get(ref) for ref, blank in pairs]
    given = [shadows.get(run.inputs[at]) for at in variant.inputs]
    found = batched_transpose(variant)(*totals, *seeds, *run.saved, *given)
    if written:  # a tangent may lie in a shadow that is about to be replaced
        own = {written[at]: x for at, x in zip(variant.inputs, given, strict=True) if at in written}
        tangents = zip(variant.outputs, found, strict=True)
        found = [x if x is own.get(at) else np.array(x) for at, x in tangents]
    for at, ref, tangent in zip(variant.outputs, run.outputs, found, strict=True):
        if at in written.values():
            shadows.replace(ref, tangent)
        else:
            shadows.add(ref, tangent, mine=True)


class BatchedLevel(ForwardLevel):
    """Forward mode in which each active value has many tangents."""

    variant = BatchedForward

    def __init__(self, call: Any, count: int, jit: bool) -> None:
        super().__init__(call, jit)
        self.batched = Batched(weakref.WeakKeyDictionary(), count)
        self.shadows: Shadows = Sealed(self.batched)

    def run(
        self, region: CompiledRegion, variant: Any, inputs: Sequence[Any], refs: list[Ref]
    ) -> Sequence[Any]:
        if not variant.is_batched:
            if region.has_effects or region.written or any(region.views.values()):
                raise OneAtATime
            outputs: Sequence[Any] = self.in_each_direction(
                super().run, region, variant, inputs, refs
            )
            return outputs
        sealed, self.shadows = self.shadows, self.batched
        try:
            return super().run(region, variant, inputs, refs)
        finally:
            self.shadows = sealed

    def in_each_direction(self, push: Callable[..., Any], *args: Any) -> Any:
        """The new values from something that takes one tangent at a time, such as a user's rule."""
        results, sealed = [], self.shadows

        def work(shadows: Shadows) -> None:
            self.shadows = shadows
            results.append(push(*args))
            for own, kept in zip(*map(structure.leaves, (results[-1], results[0])), strict=True):
                if own is not kept and (ref := self.find(own)):
                    shadows.add(self.find(kept) or self.activate(kept), shadows.get(ref))
                    shadows.discard(ref)
            del results[1:]

        try:
            self.batched.one_by_one(work)
        finally:
            self.shadows = sealed
        return results[0]
