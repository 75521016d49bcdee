"""Rules that users write. They are plain Python, run by the level outside the one they serve."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import devices, structure, table
from adcompiler.errors import DifferentiationError
from adcompiler.frontend.whole import location_of
from adcompiler.runtime import modes, trees
from adcompiler.runtime.dispatch import call
from adcompiler.runtime.levels import ForwardLevel, Level, ReverseLevel, entered, plainly
from adcompiler.runtime.memory import Shadows
from adcompiler.runtime.reach import reaches
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.trees import Mismatch, Outline


@dataclass(frozen=True)
class UserRule:
    target: Any
    vjp: Callable[..., Any] | None = None
    jvp: Callable[..., Any] | None = None

    def apply(self, level: Level, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        outlines = [Outline.of(arg) for arg in args]
        refs = [[level.find(leaf) for leaf in outline.leaves()] for outline in outlines]
        name = table.name_of(self.target)
        if reaches([kwargs], level.is_active):
            raise refusal(
                f"the rule for {name} is given an active keyword argument", "Pass it by position."
            )
        # The rule gets copies, so that its pullback is safe from the caller's later writes.
        copies = (
            tuple(trees.by_value(arg, level.perform) for arg in args)
            if any(map(any, refs))
            else args
        )
        if reaches([self.target, self.vjp, self.jvp, copies], level.is_active):
            reason = f"{name} can reach an active value that its rule has no cotangent for"
            raise refusal(reason, "Pass that value as an argument of its own.")
        if copies is args:
            return level.perform(self.target, *args, **kwargs)
        before = contents(copies)
        with entered(level.outer):
            if isinstance(level, ReverseLevel):
                y = self.record(level, copies, kwargs, refs)
            else:
                assert isinstance(level, ForwardLevel)
                y = self._push(level, copies, kwargs, refs)
        if contents(copies) != before:
            raise refusal(f"{name} or its rule changes an argument", "Return a new value instead.")
        return y

    def record(self, level: ReverseLevel, args: Any, kwargs: Any, refs: Any) -> Any:
        outlines = [Outline.of(arg) for arg in args]
        if self.vjp:
            y, pullback = self._pair(self.vjp, call(self.vjp, *args, **kwargs), "(y, pullback)")
        else:
            y, pullback = self._transposed(args, kwargs, outlines)
        y = trees.by_value(y, level.perform)
        result = Outline.of(y)
        outputs = [level.activate(leaf) for leaf in result.leaves()]

        def entry(shadows: Shadows, careful: bool) -> None:
            if not any(map(shadows.has, outputs)):
                return
            dy = result.derivative(
                modes.read(shadows, *pair) for pair in zip(outputs, result.leaves(), strict=True)
            )
            parts = self.cotangents(outlines, call(pullback, dy))
            leaves = (leaf for outline in outlines for leaf in outline.leaves())
            for ref, leaf, part in zip(
                (r for found in refs for r in found), leaves, parts, strict=True
            ):
                if ref and part is not None:
                    shadows.add(ref, trees.like(leaf, part, shadows.perform), mine=True)

        level.tape.append(entry)
        level.repeatable = False
        return y

    def _transposed(self, args: Any, kwargs: Any, outlines: list[Outline]) -> tuple[Any, Any]:
        """A jvp is linear in the tangents, so its own vjp is the pullback."""
        probes = tuple(outline.derivative(map(_probe, outline.leaves())) for outline in outlines)
        images, back, y = modes.pull(_flat_tangents, (self, args, kwargs, probes), {}, [3], True)
        result = Outline.of(y)

        def pullback(dy: Any) -> Any:
            seeds = list(result.match(dy))
            (found,) = back(seeds)
            with entered(None), np.errstate(all="ignore"):
                sides = (seeds, images), (Outline.of(found).leaves(), Outline.of(probes).leaves())
                if _differ(*(list(zip(*side, strict=True)) for side in sides)):
                    reason = "a tangent that is not linear in those given, so it has no transpose"
                    raise self._mistake(self.jvp, f"{reason}; add a rule with defvjp")
            return found

        return y, pullback

    def _push(self, level: ForwardLevel, args: Any, kwargs: Any, refs: Any) -> Any:
        outlines = [Outline.of(arg) for arg in args]
        parts = [
            [
                modes.read(level.shadows, ref, leaf)
                for ref, leaf in zip(found, outline.leaves(), strict=True)
            ]
            for found, outline in zip(refs, outlines, strict=True)
        ]
        if self.jvp:
            tangents = tuple(
                outline.derivative(iter(part))
                for outline, part in zip(outlines, parts, strict=True)
            )
            matched, y = self.tangents(call(self.jvp, args, tangents, **kwargs))
        else:
            # A pullback is linear in its cotangent, so its own vjp pushes tangents forward.
            y, pullback = self._pair(self.vjp, call(self.vjp, *args, **kwargs), "(y, pullback)")
            given = (self, outlines, pullback, _zero(Outline.of(y)))
            found, back, _ = modes.pull(_flat_cotangents, given, {}, [3], False)
            flat = [part for group in parts for part in group]
            (dy,) = back([None if a is None else b for a, b in zip(found, flat, strict=True)])
            matched, y = self.tangents((y, dy))
        y = trees.by_value(y, level.perform)
        for leaf, part in zip(Outline.of(y).leaves(), matched, strict=True):
            if part is not None:
                level.shadows.add(
                    level.activate(leaf), trees.like(leaf, part, level.perform), mine=True
                )
        return y

    def tangents(self, given: Any) -> tuple[list[Any], Any]:
        """The tangent that a forward rule returned, checked and laid out leaf by leaf, and y."""
        y, dy = self._pair(self.jvp, given, "(y, dy)")
        try:
            return list(Outline.of(y).match(dy)), y
        except Mismatch as error:
            what = f"a tangent that does not fit its result: {error}"
            raise self._mistake(self.jvp, what) from None

    def cotangents(self, outlines: list[Outline], given: Any) -> list[Any]:
        """What a pullback returned, checked and laid out leaf by leaf."""
        rule = self.vjp or self.jvp
        if not isinstance(given, tuple | list) or len(given) != len(outlines):
            count = f" of {len(given)}" if isinstance(given, tuple | list) else ""
            wanted = f"a tuple of {len(outlines)}, one cotangent per positional argument"
            raise self._mistake(
                rule, f"{trees.describe(given)}{count} from its pullback; expected {wanted}"
            )
        found: list[Any] = []
        for at, (outline, cotangent) in enumerate(zip(outlines, given, strict=True)):
            try:
                found += outline.match(cotangent)
            except Mismatch as error:
                names = list(inspect.signature(rule).parameters) if rule else []
                which = f"argument {at + 1}" + "".join(f" ({name})" for name in names[at : at + 1])
                raise self._mistake(rule, f"a wrong cotangent for {which}: {error}") from None
        return found

    def _pair(self, rule: Any, result: Any, wanted: str) -> tuple[Any, Any]:
        if not isinstance(result, tuple) or len(result) != 2:
            raise self._mistake(rule, f"{trees.describe(result)}; expected {wanted}")
        return result

    def _mistake(self, rule: Any, what: str) -> DifferentiationError:
        name = getattr(rule, "__name__", repr(rule))
        error = refusal(f"the rule {name} for {table.name_of(self.target)} returned {what}", "")
        error.location = location_of(rule) or error.location
        return error


def _flat_tangents(rule: Any, primals: Any, kwargs: Any, tangents: Any) -> Any:
    return rule.tangents(rule.jvp(primals, tangents, **kwargs))


def _probe(leaf: Any) -> Any:
    """A tangent with no zeros and no pattern. At zero, a solver in a rule would stop at once."""
    values = 3 * np.cos(1 + np.arange(np.size(leaf))).reshape(np.shape(leaf))
    return trees.like(leaf, values, plainly)


def _differ(left: list[tuple[Any, Any]], right: list[tuple[Any, Any]]) -> bool:
    """Whether two inner products, given as pairs of leaves, differ by more than rounding."""
    gap = allowed = 0.0
    for sign, pairs in ((1, left), (-1, right)):
        for cotangent, tangent in pairs:
            if cotangent is not None and structure.is_leaf(tangent):
                terms = cotangent.conjugate() * tangent
                noise = 100 * float(np.finfo(np.result_type(tangent)).eps)
                gap += sign * float(np.sum(terms).real)
                allowed += float(np.sum(0.01 * abs(terms) + noise * abs(cotangent)))
    return abs(gap) > allowed


def _flat_cotangents(rule: UserRule, outlines: list[Outline], pullback: Any, dy: Any) -> list[Any]:
    return rule.cotangents(outlines, pullback(dy))


def _zero(outline: Outline) -> Any:
    return outline.derivative(trees.like(leaf, None, call) for leaf in outline.leaves())


def contents(args: Any) -> list[bytes]:
    return [devices.contents(leaf) for leaf in Outline.of(args).leaves()]
