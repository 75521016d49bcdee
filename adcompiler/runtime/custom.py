"""Rules that users write. They are plain Python, run by the level outside the one they serve."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from adcompiler import devices, table
from adcompiler.errors import DifferentiationError
from adcompiler.frontend.whole import location_of
from adcompiler.runtime import modes, trees
from adcompiler.runtime.dispatch import call
from adcompiler.runtime.levels import ForwardLevel, Level, ReverseLevel, entered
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
        zeros = tuple(_zero(outline) for outline in outlines)
        _, pullback, y = modes.pull(_tangent_map, (self.jvp, args, kwargs, zeros), {}, [3], True)
        return y, lambda dy: pullback(dy)[0]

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
            y, dy = self._pair(self.jvp, call(self.jvp, args, tangents, **kwargs), "(y, dy)")
        else:
            # A pullback is linear in its cotangent, so its own vjp pushes tangents forward.
            y, pullback = self._pair(self.vjp, call(self.vjp, *args, **kwargs), "(y, pullback)")
            given = (self, outlines, pullback, _zero(Outline.of(y)))
            found, back, _ = modes.pull(_flat_cotangents, given, {}, [3], False)
            flat = [part for group in parts for part in group]
            (dy,) = back([None if a is None else b for a, b in zip(found, flat, strict=True)])
        y = trees.by_value(y, level.perform)
        result = Outline.of(y)
        try:
            matched = list(result.match(dy))
        except Mismatch as error:
            raise self._mistake(
                self.jvp, f"a tangent that does not fit its result: {error}"
            ) from None
        for leaf, part in zip(result.leaves(), matched, strict=True):
            if part is not None:
                level.shadows.add(
                    level.activate(leaf), trees.like(leaf, part, level.perform), mine=True
                )
        return y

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


def _tangent_map(rule: Any, primals: Any, kwargs: Any, tangents: Any) -> Any:
    y, dy = rule(primals, tangents, **kwargs)
    return dy, y


def _flat_cotangents(rule: UserRule, outlines: list[Outline], pullback: Any, dy: Any) -> list[Any]:
    return rule.cotangents(outlines, pullback(dy))


def _zero(outline: Outline) -> Any:
    return outline.derivative(trees.like(leaf, None, call) for leaf in outline.leaves())


def contents(args: Any) -> list[bytes]:
    return [devices.contents(leaf) for leaf in Outline.of(args).leaves()]
