"""Levels: one for each derivative being taken. A level runs regions and records what it needs.

A level does all its own arithmetic through the level outside it, which is all that nesting takes.
"""

from __future__ import annotations

import contextlib
import operator
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler import devices, support
from adcompiler.devices import is_array, is_plain_array, namespace
from adcompiler.driver.variants import CompiledRegion, Forward, Primal, Reverse
from adcompiler.errors import DifferentiationError, Location, Unsupported, note_pass
from adcompiler.ir.nodes import type_of
from adcompiler.runtime.blame import Place, claim_origin
from adcompiler.runtime.pullbacks import RegionPullback
from adcompiler.runtime.registry import Ref, Registry, overlaps_itself, root_of
from adcompiler.runtime.shadows import Perform, Shadows, call_directly
from adcompiler.trees import structure


@dataclass
class Observer:
    """What `source` and `explain` learn from one run."""

    regions: dict[Any, Location | None] = field(default_factory=dict)
    ends: list[Unsupported] = field(default_factory=list)
    refusals: list[DifferentiationError] = field(default_factory=list)


class _State(threading.local):
    observer: Observer | None = None
    level: Level | None = None
    place: Place | None = None  # the user's statement that a twin is working through
    catching = 0  # how many `try` and `with` blocks are open


state = _State()


@contextlib.contextmanager
def entered(level: Level | None) -> Iterator[None]:
    outer, state.level = state.level, level
    try:
        yield
    finally:
        state.level = outer


@contextlib.contextmanager
def catching() -> Iterator[None]:
    state.catching += 1
    try:
        yield
    finally:
        state.catching = max(state.catching - 1, 0)


@contextlib.contextmanager
def restoring() -> Iterator[None]:
    """An interrupt, or a generator that is left inside a `try`, must not affect later calls."""
    before = state.catching, state.place
    try:
        yield
    finally:
        state.catching, state.place = before


class Level(Registry):
    variant: type[Primal]

    def __init__(self, call: Perform, jit: bool = False) -> None:
        super().__init__()
        self.outer = state.level
        self.chain: tuple[Level, ...] = (self, *(self.outer.chain if self.outer else ()))
        self.call = call
        self.has_entries = False  # whether regions may run through their generated entries
        self.holders: set[int] = set()  # the ids of objects that were seen to reach an active value
        self.ties: list[tuple[Any, Any]] = []  # equal floats that were taken for one key
        self.first_tie: DifferentiationError | None = None  # due unless they move together
        self.notes: dict[str, None] = {}  # on hot loops that stay in NumPy in spite of `jit`
        self.cleanups: list[Callable[[], None]] = []  # for when the function has returned
        self.jit = jit and not self.outer  # an outer derivative could not follow a kernel
        self.perform = self._through_outer if self.outer else call_directly
        self.refusal: DifferentiationError | None = None  # kept, so that no handler can swallow it
        self.withheld: DifferentiationError | None = None  # due if a derivative comes out as NaN
        self.interrupted = ""  # why the tape is incomplete, should the call go on regardless
        # Refusals that may be due, each with its verdict on the device; None if they cannot wait.
        self.doubts: dict[tuple[str, ...], Any] | None = None
        self.is_pure = True  # whether all that ran so far could run again unnoticed
        self.roots: Any = ()  # what outlives the call
        self.local_keys: dict[int, Any] = {}  # dicts and caches that may have active keys
        self.originals: dict[int, Any] = {}  # by the id of a part of an argument, or of its copy
        self.texts: list[str] = []  # into which active numbers may have been formatted
        self.exposed: set[int] = set()  # the originals for which it showed that they were copied

    def expose(self, value: Any) -> None:
        if id(value) in self.originals:
            self.exposed.add(id(self.originals[id(value)]))

    def _through_outer(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with entered(self.outer):
            return self.call(fn, *args, **kwargs)

    def variant_for(self, region: CompiledRegion, refs: list[Ref]) -> Any:
        jit = region.is_hot and (self.jit or (region.wants_kernels and not self.outer))
        if not any(refs):
            return region.variant(Primal, (), jit)
        watch = None
        if (self.outer and region.has_kinks) or region.needs_a_line:
            watch = () if region.has_lines else state.place or ()
        return region.variant(self.variant, tuple([ref is not None for ref in refs]), jit, watch)

    def prepare(self, region: CompiledRegion, inputs: Sequence[Any]) -> Callable[[], Sequence[Any]]:
        """Compile what running the region takes, so that a refusal comes before any effect."""
        refs = [self.find(value) for value in inputs]
        for at in region.written:
            if inputs[at].dtype.kind not in "fc" and self.is_active(inputs[at]):
                raise DifferentiationError(
                    "active values are overwritten through a view of their bits",
                    advice="Write to the float array itself.",
                )
        self.is_pure &= region.is_pure
        if self.outer and not any(refs):
            return self.outer.prepare(region, inputs)
        variant = self.variant_for(region, refs)
        if not any(refs):
            return lambda: settled(region, inputs, variant.run(*inputs), call_directly)
        if self.jit and region.is_hot and not variant.jit:
            self.notes |= dict.fromkeys(variant.notes)
        if state.observer:
            state.observer.regions.setdefault(variant, None)
        for at, output in region.written.items():
            root = root_of(inputs[at])
            if output in variant.outputs and not (is_array(root) and root.dtype.kind in "fc"):
                raise DifferentiationError(
                    "an active value is written to memory that NumPy does not own",
                    advice="Write it to an ordinary array instead.",
                )
        if region.gives_text:
            return lambda: self.noted(self.run(region, variant, inputs, refs))
        return lambda: self.run(region, variant, inputs, refs)

    def noted(self, results: Sequence[Any]) -> Sequence[Any]:
        self.texts += (result for result in results if isinstance(result, str))
        return results

    def run(
        self, region: CompiledRegion, variant: Any, inputs: Sequence[Any], refs: list[Ref]
    ) -> Sequence[Any]:
        raise NotImplementedError

    def adopt(
        self, region: CompiledRegion, variant: Primal, inputs: Sequence[Any], outputs: list[Any]
    ) -> list[Ref]:
        """Make the outputs active. A view of an input is so already, and gets no reference."""
        refs: list[Ref] = []
        for at in variant.outputs:
            value, kind = outputs[at], type_of(variant.body.yields[at])
            if value is None or (kind.narrowest is not None and not structure.is_leaf(value)):
                refs.append(None)  # on the path that was taken it is unset, or an int
                continue
            if type(value) is not float and is_array(value):
                bases = region.views.get(at)
                if bases and any(root_of(value) is root_of(inputs[base]) for base in bases):
                    refs.append(None)
                    continue
            elif at in variant.renewed:
                value = outputs[at] = self.perform(operator.mul, value, 1)
            refs.append(self.activate(value))
        return refs


def settled(
    region: CompiledRegion, inputs: Sequence[Any], results: Sequence[Any], perform: Perform
) -> list[Any]:
    """Give the outputs the aliasing that plain code would, and finish the writes to inputs."""
    outputs = list(results)
    if region.views or region.written:
        targets = {output: inputs[at] for at, output in region.written.items()}
        taken = {id(root_of(value)) for value in inputs if is_plain_array(value)}
        for at in (*region.views, *targets):
            value = outputs[at]
            if not is_plain_array(value) or value is targets.get(at):
                continue
            root = value if value.base is None else root_of(value)
            if id(root) in taken and any(
                root is root_of(inputs[i]) for i in region.views.get(at, ())
            ):
                continue
            unfit = root is not value and (not is_plain_array(root) or overlaps_itself(value))
            if id(root) in taken or unfit:
                root = outputs[at] = perform(namespace(value).array, value)
            taken.add(id(root))
        for at, target in targets.items():
            if outputs[at] is not target:
                perform(operator.setitem, target, ..., outputs[at])
                outputs[at] = target
    return outputs


class ReverseLevel(Level):
    variant = Reverse

    def __init__(self, call: Perform, jit: bool = False) -> None:
        super().__init__(call, jit)
        # Each entry takes the shadows, and whether zero has to win.
        self.tape: list[Callable[[Shadows, bool], None]] = []
        # With `jit`, each site that was no region: how long the tape was then, and the reason.
        self.left_in_python: dict[object, tuple[int, Unsupported]] = {}
        self.repeatable = True  # whether the tape may be run twice for one result

    def run(
        self, region: CompiledRegion, variant: Reverse, inputs: Sequence[Any], refs: list[Ref]
    ) -> Sequence[Any]:
        results = self.perform(variant.readable_run if self.outer else variant.run, *inputs)
        return self.finish(region, variant, inputs, refs, results)

    def finish(
        self,
        region: CompiledRegion,
        variant: Reverse,
        inputs: Sequence[Any],
        refs: list[Ref],
        results: Sequence[Any],
    ) -> Sequence[Any]:
        count = variant.passes.outputs
        outputs, saved = settled(region, inputs, results[:count], self.perform), results[count:]
        made = self.adopt(region, variant, inputs, outputs)
        if any(made):
            # What a seed has to look like when an output has no shadow.
            blanks = [
                (
                    namespace(outputs[at]).zeros,
                    outputs[at].shape,
                    type_of(variant.body.yields[at]).dtype,
                )
                if ref is None and is_array(outputs[at])
                else None
                for at, ref in zip(variant.outputs, made, strict=True)
            ]
            place = None if region.has_lines else state.place
            self.tape.append(RegionPullback(region, variant, refs, made, blanks, saved, place))
        return outputs


class ForwardLevel(Level):
    variant = Forward

    def __init__(self, call: Perform, jit: bool = False) -> None:
        super().__init__(call, jit)
        self.shadows = Shadows(weakref.WeakKeyDictionary(), self.perform)

    def run(
        self, region: CompiledRegion, variant: Forward, inputs: Sequence[Any], refs: list[Ref]
    ) -> Sequence[Any]:
        shadows, count = self.shadows, len(region.body.yields)
        if (state.catching or "raise" in np.geterr().values()) and not region.has_effects:
            # The user may want to hear of errors in their own arithmetic, but not in the partials.
            copies = [x.copy() if at in region.written else x for at, x in enumerate(inputs)]
            region.variant(Primal, ()).run(*copies)
        given = {at: shadows.of(refs[at], inputs[at]) for at in variant.inputs}
        with np.errstate(all="ignore"):
            results = None
            # Testing the fast pass's results would mean waiting for the device.
            if not (self.outer or region.written or region.has_effects or region.on_device):
                with contextlib.suppress(Exception):  # the careful pass says where it arose
                    results = variant.run(*inputs, *given.values())
            if results is None or not devices.finite(*(results[at] for at in variant.inexact)):
                results = self.carefully(region, variant, [*inputs, *given.values()])
        outputs = settled(region, inputs, results[:count], self.perform)
        made = self.adopt(region, variant, inputs, outputs)
        sources = {output: given.get(at) for at, output in region.written.items()}
        tangents = [
            self.perform(namespace(t).array, t)
            if t is not sources.get(at) and any(t is s for s in sources.values())
            else t
            for at, t in zip(variant.outputs, results[count:], strict=True)
        ]
        for at, ref, tangent in zip(variant.outputs, made, tangents, strict=True):
            if at not in sources:
                shadows.add(ref, tangent, mine=True)
            elif ref and tangent is not sources[at]:
                shadows.replace(ref, tangent)
        return outputs

    def in_each_direction(self, push: Callable[..., Any], *args: Any) -> Any:
        """The result of a rule that takes one tangent at a time, as this level has."""
        return push(*args)

    def carefully(self, region: CompiledRegion, variant: Forward, arguments: list[Any]) -> Any:
        before, place = support.ORIGIN.get(), None if region.has_lines else state.place
        try:
            results = self.perform(variant.readable_run, *arguments)
        except Exception as error:
            if place:
                note_pass(error, "tangent", Location(*place))
            raise
        claim_origin(place, before)
        return results
