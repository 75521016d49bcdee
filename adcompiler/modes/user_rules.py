"""Rules that users write. They are plain Python, run by the level outside the one they serve."""

from __future__ import annotations

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from adcompiler import table
from adcompiler.errors import DifferentiationError
from adcompiler.frontend.gradient_call import location_of
from adcompiler.modes import calls
from adcompiler.modes.transposition import transposed
from adcompiler.runtime import outlines
from adcompiler.runtime.levels import ForwardLevel, Level, ReverseLevel, entered
from adcompiler.runtime.outlines import Mismatch, Outline, always
from adcompiler.runtime.reach import captures_active, reaches
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.shadows import Shadows
from adcompiler.runtime.snapshots import require_unchanged, snapshot
from adcompiler.twin.dispatch import call


@dataclass(frozen=True)
class UserRule:
    target: Any
    vjp: Callable[..., Any] | None = None
    jvp: Callable[..., Any] | None = None

    @functools.cached_property
    def name(self) -> str:
        return table.name_of(self.target)

    def apply(self, level: Level, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arguments = [Outline.of(arg) for arg in args]
        refs = [[level.find(leaf) for leaf in outline.leaves()] for outline in arguments]
        if kwargs and reaches([kwargs], level.is_active):
            reason = f"the rule for {self.name} is given an active keyword argument"
            raise refusal(reason, "Pass it by position.")
        # The rule gets copies, so that its pullback is safe from the caller's later writes.
        copies = (
            tuple(outlines.by_value(arg, level.perform) for arg in args)
            if any(map(any, refs))
            else args
        )
        if captures_active(level, [self.target, self.vjp, self.jvp, copies]):
            reason = f"{self.name} can reach an active value that its rule has no cotangent for"
            raise refusal(reason, "Pass that value as an argument of its own.")
        trial = next((f for f in level.roots if type(f) is _Trial and f.rule is self), None)
        if trial and copies is args:
            return trial.result(level, args, kwargs)
        if trial:
            what = "a tangent that its own target computes, so it has no transpose"
            raise self._mistake(self.jvp, f"{what}; add a rule with defvjp")
        if copies is args:
            return level.perform(self.target, *args, **kwargs)
        before = snapshot(Outline.of(copies).leaves())
        with entered(level.outer):
            if isinstance(level, ReverseLevel):
                y = self.record(level, copies, kwargs, refs)
            else:
                assert isinstance(level, ForwardLevel)
                y = level.in_each_direction(self._push, level, copies, kwargs, refs)
        fault = f"{self.name} or its rule changes an argument", "Return a new value instead."
        require_unchanged(level, before, Outline.of(copies).leaves(), *fault)
        return y

    def record(self, level: ReverseLevel, args: Any, kwargs: Any, refs: Any) -> Any:
        arguments = [Outline.of(arg) for arg in args]
        if self.vjp:
            y, pullback = self._pair(self.vjp, call(self.vjp, *args, **kwargs), "(y, pullback)")
        else:
            y, pullback = self._pull_by_jvp(args, kwargs)
        y = outlines.by_value(y, level.perform, opens=always)
        result = Outline.of(y, always)
        outputs = [level.activate(leaf) for leaf in result.leaves()]

        def entry(shadows: Shadows, careful: bool) -> None:
            if not any(map(shadows.has, outputs)):
                return
            dy = result.derivative(
                calls.read(shadows, *pair) for pair in zip(outputs, result.leaves(), strict=True)
            )
            parts = self.cotangents(arguments, call(pullback, dy))
            leaves = (leaf for outline in arguments for leaf in outline.leaves())
            for ref, leaf, part in zip(
                (r for found in refs for r in found), leaves, parts, strict=True
            ):
                if ref and part is not None:
                    shadows.add(ref, outlines.like(leaf, part, shadows.perform), mine=True)

        level.tape.append(entry)
        level.repeatable = False
        return y

    def _pull_by_jvp(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        failure = functools.partial(self._not_linear, self.jvp, "a tangent", "defvjp")
        transpose, y = transposed(_Trial(self, args, kwargs), Outline.of(args), failure)
        result = Outline.of(y, always)
        return y, lambda dy: transpose(list(result.match(dy)))

    def _push(self, level: ForwardLevel, args: Any, kwargs: Any, refs: Any) -> Any:
        arguments = [Outline.of(arg) for arg in args]
        parts = [
            [
                calls.read(level.shadows, ref, leaf)
                for ref, leaf in zip(found, outline.leaves(), strict=True)
            ]
            for found, outline in zip(refs, arguments, strict=True)
        ]
        if self.jvp:
            tangents = tuple(
                outline.derivative(iter(part))
                for outline, part in zip(arguments, parts, strict=True)
            )
            matched, y = self.tangents(call(self.jvp, args, tangents, **kwargs))
        else:
            y, pullback = self._pair(self.vjp, call(self.vjp, *args, **kwargs), "(y, pullback)")
            linear = functools.partial(_flat_cotangents, self, arguments, pullback)
            failure = functools.partial(self._not_linear, self.vjp, "a pullback", "defjvp")
            transpose, _ = transposed(linear, Outline.of(y, always), failure)
            matched, y = self.tangents((y, transpose([part for group in parts for part in group])))
        y = outlines.by_value(y, level.perform, opens=always)
        for leaf, part in zip(Outline.of(y, always).leaves(), matched, strict=True):
            if part is not None:
                level.shadows.add(
                    level.activate(leaf), outlines.like(leaf, part, level.perform), mine=True
                )
        return y

    def tangents(self, given: Any) -> tuple[list[Any], Any]:
        """The tangent that a forward rule returned, checked and laid out leaf by leaf, and y."""
        y, dy = self._pair(self.jvp, given, "(y, dy)")
        try:
            return list(Outline.of(y, always).match(dy)), y
        except Mismatch as error:
            what = f"a tangent that does not fit its result: {error}"
            raise self._mistake(self.jvp, what) from None

    def cotangents(self, arguments: list[Outline], given: Any) -> list[Any]:
        """What a pullback returned, checked and laid out leaf by leaf."""
        rule = self.vjp or self.jvp
        if not isinstance(given, tuple | list) or len(given) != len(arguments):
            count = f" of {len(given)}" if isinstance(given, tuple | list) else ""
            wanted = f"a tuple of {len(arguments)}, one cotangent per positional argument"
            raise self._mistake(
                rule, f"{outlines.describe(given)}{count} from its pullback; expected {wanted}"
            )
        found: list[Any] = []
        for at, (outline, cotangent) in enumerate(zip(arguments, given, strict=True)):
            try:
                found += outline.match(cotangent)
            except Mismatch as error:
                names = list(inspect.signature(rule).parameters) if rule else []
                which = f"argument {at + 1}" + "".join(f" ({name})" for name in names[at : at + 1])
                raise self._mistake(rule, f"a wrong cotangent for {which}: {error}") from None
        return found

    def _pair(self, rule: Any, result: Any, wanted: str) -> tuple[Any, Any]:
        if not isinstance(result, tuple) or len(result) != 2:
            raise self._mistake(rule, f"{outlines.describe(result)}; expected {wanted}")
        return result

    def _not_linear(self, rule: Any, what: str, other: str) -> DifferentiationError:
        reason = f"{what} that is not linear, or not repeatable, so it has no transpose"
        return self._mistake(rule, f"{reason}; add a rule with {other}")

    def _mistake(self, rule: Any, what: str) -> DifferentiationError:
        name = getattr(rule, "__name__", repr(rule))
        error = refusal(f"the rule {name} for {table.name_of(self.target)} returned {what}", "")
        error.location = location_of(rule) or error.location
        return error


@dataclass(eq=False)
class _Trial:
    """A forward rule at one point. It is tried on several tangents, but its target runs once."""

    rule: Any
    primals: Any
    kwargs: dict[str, Any]
    results: list[Any] = field(default_factory=list)  # of the rule's calls to its target
    calls: Counter[Level] = field(default_factory=Counter)  # how many each try has made

    def __call__(self, tangents: Any) -> Any:
        return self.rule.tangents(self.rule.jvp(self.primals, tangents, **self.kwargs))

    def result(self, level: Level, args: Any, kwargs: Any) -> Any:
        if self.calls[level] == len(self.results):
            self.results.append(level.perform(self.rule.target, *args, **kwargs))
        self.calls[level] += 1
        return outlines.by_value(self.results[self.calls[level] - 1], level.perform)


def _flat_cotangents(rule: UserRule, arguments: list[Outline], pullback: Any, dy: Any) -> Any:
    return rule.cotangents(arguments, pullback(dy)), None
