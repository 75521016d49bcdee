"""Reverse and forward mode for any function, by calling it inside a level."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from adcompiler import devices, support
from adcompiler.devices import device_support
from adcompiler.devices.transfers import device_call
from adcompiler.errors import DifferentiationError
from adcompiler.frontend.gradient_call import location_of
from adcompiler.modes import jit_warnings
from adcompiler.modes.stack import room_to_recurse
from adcompiler.python.protocols import NUMBERS
from adcompiler.runtime import outlines, ties
from adcompiler.runtime.by_value import Sharing
from adcompiler.runtime.levels import ForwardLevel, Level, ReverseLevel, entered, restoring, state
from adcompiler.runtime.outlines import Mismatch, Outline
from adcompiler.runtime.reach import reaches
from adcompiler.runtime.registry import Ref
from adcompiler.runtime.reports import annotate, drop_own_frames, refusal
from adcompiler.runtime.shadows import Shadows, call_directly
from adcompiler.runtime.snapshots import confirmed
from adcompiler.trees import labelled, promotion, structure, validation
from adcompiler.trees.subclasses import undressed
from adcompiler.twin.dispatch import call

_ON_HOST = nullcontext()


class Call:
    """One call of a function, with some arguments passed by value."""

    def __init__(
        self,
        level: Level,
        f: Any,
        args: Iterable[Any],
        kwargs: dict[str, Any],
        chosen: Iterable[int],
    ) -> None:
        self.level, self.f, self.kwargs = level, f, kwargs
        given, chosen = list(args), list(chosen)
        self.args = list(given)
        for at in chosen:
            validation.require_tree(given[at])
            self.args[at] = outlines.by_value(given[at], level.perform)
        self.outlines = [Outline.of(self.args[at]) for at in chosen]
        others = [f, kwargs, *(x for at, x in enumerate(given) if at not in chosen)]
        self.sharing = Sharing(
            level, [Outline.of(given[at]) for at in chosen], self.outlines, others
        )
        level.roots = f, given, kwargs

    def run(self, has_aux: bool) -> tuple[Any, Any]:
        level = self.level
        level.doubts = {}
        inputs = [level.find(leaf) for outline in self.outlines for leaf in outline.leaves()]
        with entered(level), room_to_recurse(), restoring(), self.placed():
            try:
                result = call(self.f, *self.args, **self.kwargs)
            except Exception as error:
                drop_own_frames(level.refusal or error)
                if level.refusal and error is not level.refusal:
                    raise level.refusal from None
                raise
            finally:
                while level.cleanups:
                    level.cleanups.pop()()
            if level.refusal:
                drop_own_frames(level.refusal)
                raise level.refusal
            if level.interrupted:
                raise self.refusal(level.interrupted, "Catch it with `try` in Python code instead.")
            if fault := confirmed(level.doubts) or self.sharing.fault():
                raise self.refusal(*fault)
            if level.first_tie and not ties.move_together(level, inputs):
                raise level.first_tie
        if not has_aux:
            return result, None
        if not isinstance(result, tuple | list) or len(result) != 2:
            reason = (
                f"with has_aux the function has to return a pair, not {outlines.describe(result)}"
            )
            raise self.refusal(reason, "Return (value, aux).")
        return result[0], result[1]

    def placed(self) -> AbstractContextManager[None]:
        if not devices.cupy():
            return _ON_HOST
        leaves = (leaf for outline in self.outlines for leaf in outline.leaves())
        return device_call(devices.any_device((*leaves, *self.args, *self.kwargs.values())))

    def refusal(self, reason: str, advice: str) -> DifferentiationError:
        error = refusal(reason, advice)
        error.location = error.location or location_of(self.f)
        return error


class Pullback:
    """Gives one cotangent per argument. It may be called many times."""

    def __init__(self, level: ReverseLevel, call: Call, y: Any) -> None:
        self.tape, self.repeatable, self.y = (
            level.tape,
            level.repeatable,
            Outline.of(y, level.is_active),
        )
        self.is_pure, self.withheld = level.is_pure, level.withheld
        self.outputs = [level.find(leaf) for leaf in self.y.leaves()]
        self.arguments = call.outlines
        self.inputs = [level.find(leaf) for outline in call.outlines for leaf in outline.leaves()]

    def __call__(self, dy: Any) -> tuple[Any, ...]:
        try:
            seeds = list(self.y.match(dy))
        except Mismatch as error:
            raise ValueError(f"the cotangent does not fit the result: {error}") from None
        # The fast pass is redone with care if it meets an infinity, unless that would show.
        gradients = None
        if self.repeatable and state.level is None:
            try:
                gradients = self.run(seeds, careful=False)
            except (ArithmeticError, ValueError):
                gradients = None
        if gradients is None or not devices.finite(*map(undressed, gradients)):
            support.ORIGIN.set(None)
            gradients = self.run(seeds, careful=True)
            if self.withheld and not devices.finite(*gradients):
                raise self.withheld
            given = (s if devices.is_device(s) else np.asarray(s) for s in seeds if s is not None)
            _warn_unless_finite([*self.y.leaves(), *given], gradients)
        leaves = iter(gradients)
        return tuple(outline.derivative(leaves) for outline in self.arguments)

    def run(self, seeds: list[Any], careful: bool) -> list[Any]:
        perform = call if state.level else call_directly
        shadows = Shadows({}, perform)
        for ref, leaf, seed in zip(self.outputs, self.y.leaves(), seeds, strict=True):
            if ref and seed is not None:
                shadows.add(ref, outlines.like(undressed(leaf), seed, perform), mine=True)
        run_backward(self.tape, shadows, careful)
        leaves = (leaf for outline in self.arguments for leaf in outline.leaves())
        return [
            perform(devices.cupy().array, shadows.unfetched(ref), np.result_type(leaf))
            if shadows.is_deferred(ref)
            else read(shadows, ref, leaf)
            for ref, leaf in zip(self.inputs, leaves, strict=True)
        ]


def run_backward(tape: list[Any], shadows: Shadows, careful: bool) -> None:
    try:
        with np.errstate(all="ignore"):
            for entry in reversed(tape):
                entry(shadows, careful)
    except Exception as error:
        annotate(error)
        raise


def _warn_unless_finite(given: list[Any], derivatives: list[Any]) -> None:
    given, derivatives = list(map(undressed, given)), list(map(undressed, derivatives))
    if devices.any_device((given, derivatives)):
        device_support.device_warn_unless_finite(given, *derivatives)
    else:
        support.warn_unless_finite(given, *derivatives)


def read(shadows: Shadows, ref: Ref, leaf: Any) -> Any:
    """The derivative of a leaf, as a new value of the same kind."""
    return outlines.like(
        leaf, shadows.get(ref) if ref and shadows.has(ref) else None, shadows.perform
    )


def pull(
    f: Any, args: Any, kwargs: Any, chosen: Iterable[int], has_aux: bool, jit: bool = False
) -> tuple[Any, Pullback, Any]:
    level = ReverseLevel(call, jit)
    level.has_entries = not (level.outer or state.observer or devices.cupy())
    made = Call(level, f, args, kwargs, chosen)
    for outline in made.outlines:
        for leaf in outline.leaves():
            level.activate(leaf)
    y, aux = made.run(has_aux)
    require_visible(level, made, y)
    if level.jit:
        jit_warnings.of_level(level)
    return y, Pullback(level, made, y), aux


def push(
    f: Any, primals: Any, tangents: Any, kwargs: Any, has_aux: bool, jit: bool = False
) -> tuple[Any, Any, Any]:
    level = ForwardLevel(call, jit)
    chosen = [at for at, tangent in enumerate(tangents) if tangent is not None]
    f, primals = labelled.without_labels(f, primals, chosen)
    labels = labelled.labels_at(f)
    tangents = [
        labels[at].take_off(x, True) if at in labels else x for at, x in enumerate(tangents)
    ]
    primals = [_real_where(x, t) for x, t in zip(primals, tangents, strict=True)]
    made = Call(level, f, primals, kwargs, chosen)
    for at, outline in zip(chosen, made.outlines, strict=True):
        try:
            parts = list(outline.match(tangents[at]))
        except Mismatch as error:
            raise ValueError(f"tangent {at} does not fit its argument: {error}") from None
        for leaf, part in zip(outline.leaves(), parts, strict=True):
            if np.iscomplexobj(part) and not np.iscomplexobj(leaf):
                raise ValueError(f"tangent {at} is complex where its argument is real")
            if part is not None:
                seed = outlines.like(undressed(leaf), part, level.perform)
                level.shadows.add(level.activate(leaf), seed, mine=True)
    support.ORIGIN.set(None)
    y, aux = made.run(has_aux)
    require_visible(level, made, y)
    outline = Outline.of(y, level.is_active)
    found = [read(level.shadows, level.find(leaf), leaf) for leaf in outline.leaves()]
    if level.withheld and not devices.finite(*found):
        raise level.withheld
    _warn_unless_finite([*outline.leaves(), *structure.leaves(tangents)], found)
    return y, outline.derivative(iter(found)), aux


def _real_where(primal: Any, tangent: Any) -> Any:
    """The primal with floats for those ints that have a float tangent."""
    if isinstance(primal, int | np.generic) or devices.is_array(primal):
        is_int = np.result_type(primal).kind in "iu"
        return promotion.promoted(primal) if is_int and structure.has_leaves(tangent) else primal
    if not structure.has_leaves(tangent) or structure.is_leaf(tangent):
        return primal
    old, given = structure.children(primal), structure.children(tangent)
    new = {key: _real_where(part, given.get(key)) for key, part in old.items()}
    return primal if all(new[key] is old[key] for key in old) else structure.rebuild(primal, new)


def require_visible(level: Level, made: Call, y: Any) -> None:
    """A result that hides active values, such as a generator, would get a derivative of zero."""
    pending, seen = [y], set()
    while pending:
        value = pending.pop()
        if structure.is_leaf(value) or id(value) in seen:
            continue
        seen.add(id(value))
        if labelled.labels_of(value):  # only a column of objects can hide anything
            if not reaches([value], lambda x: type(x) in NUMBERS and level.is_active(x)):
                continue
        parts = structure.children(value)
        pending += parts.values()
        if not parts and not callable(value) and reaches([value], level.is_active):
            raise made.refusal(
                f"the result holds active values in {outlines.describe(value)}",
                "Return a list, a dict or an array.",
            )
