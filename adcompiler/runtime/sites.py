"""Sites: places where a region is tried, each with the variants that were compiled there."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.driver.lock import COMPILING
from adcompiler.driver.variants import CompiledRegion
from adcompiler.errors import DifferentiationError, Unsupported, contained
from adcompiler.frontend.inner_region import Region
from adcompiler.frontend.inputs import Inputs
from adcompiler.frontend.variety import Leeway, Variety
from adcompiler.ir.nodes import Block
from adcompiler.runtime import entries, levels
from adcompiler.runtime.entries import Entry, Specialisation, strictly
from adcompiler.runtime.levels import Level, ReverseLevel, state
from adcompiler.runtime.reports import annotate, current_location, refusal
from adcompiler.runtime.unstacking import unstacked

MISS: Any = type("Miss", (), {})()
Outcome = tuple[Region, CompiledRegion | Unsupported]
MOST_VARIANTS = 12
RUNS_BEFORE_AN_ENTRY = 1  # code that runs only once is not worth writing one for
PATIENCE = 32  # visits before code is tried in which a larger region has failed
LONGEST_REST = 1024  # visits for which brief code that has never been a region is not tried


@dataclass(frozen=True)
class Finish:
    """Puts the Python value together from a region's outputs and the objects that it kept."""

    build: Callable[[Any, Any], Any]
    found: Specialisation


class Place:
    """Code that is compiled anew for each kind of input that it meets.

    `enter` is the quickest way in. It takes the guard's parameters, and gives `miss` with nothing
    done if it cannot serve them.
    """

    failed: str  # what an entry does after an exception from a region without effects

    def __init__(
        self, name: str, parameters: str, lower: Callable[..., None], miss: Any = MISS
    ) -> None:
        self.name = name if name.isidentifier() else "region"
        self.parameters, self.lower, self.miss = parameters, lower, miss
        self.start_afresh()

    def start_afresh(self) -> None:
        self.version = table.version
        # Outside and inside `try`. A guard gives MISS, an Unsupported, or what to run.
        self.guards: tuple[list[Callable[..., Any]], ...] = ([], [])
        self.has_succeeded = False
        self.enter: Callable[..., Any] = self.without_an_entry
        self.entries: list[Entry] = []

    def without_an_entry(self, *context: Any) -> Any:
        return self.miss

    def match(self, *context: Any) -> Any:
        """`(region, inputs, finish, kept)`, or the Unsupported that says why there is no region."""
        guards = self.guards[state.catching > 0]
        for guard in guards:
            if (found := guard(*context)) is not MISS:
                return found
        if self.version != table.version:  # a user's rule has made every variant stale
            self.start_afresh()
            return self.match(*context)
        if len(guards) >= MOST_VARIANTS:
            return self.overflow(guards, context)
        return self.compile(guards, context)

    def overflow(self, guards: list[Any], context: Any) -> Any:
        return Unsupported("it is reached with too many different types")

    def compile(self, guards: list[Any], context: Any) -> Any:
        with COMPILING:
            for other in guards:  # another thread may have compiled it meanwhile
                if (matched := other(*context)) is not MISS:
                    return matched
            region, compiled = self.best(context)
            checks = region.inputs.checks()
            guard: Any
            if isinstance(compiled, Unsupported):
                guard = checks.guard(self.parameters, "failure", MISS, failure=compiled)
                guard.succeeds = False
                guards.append(guard)
                return compiled
            inputs = [region.inputs.paths[var].local for var in compiled.body.params]
            found = Specialisation(compiled, checks, inputs, region.kept, region.result)
            names = {**checks.constants, "unstacked": unstacked}
            finish = Finish(eval(f"lambda o, k: {region.result}", names), found)
            values, kept = ("".join(f"{x}, " for x in part) for part in (inputs, region.kept))
            result = f"region, ({values}), finish, ({kept})"
            guard = checks.guard(self.parameters, result, MISS, region=compiled, finish=finish)
            guard.succeeds = self.has_succeeded = True
            guards.insert(0, guard)
            if (matched := guard(*context)) is MISS:
                return Unsupported("its inputs change while it is compiled")
            return matched

    def best(self, context: Any) -> Outcome:
        return self.lowered(context, Leeway())

    def lowered(self, context: Any, leeway: Leeway) -> Outcome:
        region = Region(Inputs(Block(), shared=True, leeway=leeway), state.catching > 0)
        try:
            with contained():
                self.lower(region, *context)
                compiled = CompiledRegion(region, self.name)
        except Unsupported as error:
            return region, error.with_traceback(None)
        if compiled.speculates and not _can_be_undone(compiled):
            return self.lowered(context, replace(leeway, may_speculate=False))
        return region, compiled

    def count(self, level: Level, found: Specialisation, inputs: Any) -> None:
        """Give a variant that keeps running an entry."""
        variant = level.variant_for(found.region, list(map(level.find, inputs)))
        key = variant, (catching := state.catching > 0)
        found.runs[key] = runs = found.runs.get(key, 0) + 1
        if runs == RUNS_BEFORE_AN_ENTRY + 1 and len(self.entries) < 4 * MOST_VARIANTS:
            if entries.can_enter(variant, catching):
                failed = "raise" if found.region.written else self.failed
                failed = "break" if found.region.speculates else failed  # to count the wrong guess
                names = {"reorder": self.reorder, "miss": self.miss, "catching": catching}
                found.entries.append(Entry(found, variant, self.parameters, failed, **names))
                self.entries = [*self.entries, found.entries[-1]]
                self.reorder()

    def reorder(self) -> None:
        """Chain the entries, with the one that is used most at the head."""
        with COMPILING:
            self.enter = enter = self.without_an_entry
            for entry in sorted(self.entries, key=lambda entry: entry.uses):
                enter = entry.ahead_of(enter)
            self.enter = enter


class Site(Place):
    """A stretch of code that need not be a region: if it cannot be, it runs in smaller pieces."""

    failed = "return miss"

    def __init__(
        self, name: str, parameters: str, lower: Callable[..., None], miss: Any = MISS
    ) -> None:
        super().__init__(name, parameters, lower, miss)
        self.is_brief = True  # so that the test of a guard that fails costs more than it may gain
        self.failures = self.rest = 0
        self.is_unpromising: Callable[[], bool] | None = None  # asked at the first visit
        self.variety = Variety()

    def without_an_entry(self, *context: Any) -> Any:
        if ask := self.is_unpromising:
            self.is_unpromising, self.rest = None, PATIENCE if ask() else 0
        if self.rest and not state.observer:
            self.rest -= 1
            return self.miss
        result = self.attempt(state.level, *context) if state.level else MISS
        return self.miss if result is MISS else result

    def attempt(self, level: Level, *context: Any) -> Any:
        """The result, or MISS with nothing done."""
        found = self.match(*context)
        if type(found) is not tuple:
            self.note_failure(level, found)
            return MISS
        region, inputs, finish, kept = found
        catching = state.catching > 0 or region.speculates
        if region.written and _overlap(region, inputs):
            return MISS
        # What an exception would leave half done has to be undone, and then redone step by step.
        if catching and (not _can_be_undone(region) or (region.written and level.outer)):
            return MISS
        try:
            run = level.prepare(region, inputs)
        except DifferentiationError:
            return MISS  # the operation may be on a path that is not taken
        if level.has_entries:
            self.count(level, finish.found, inputs)
        if region.is_nested:  # it holds an inner derivative, whose partials must not warn
            run = np.errstate(all="ignore")(run)
        if region.is_strict:
            run = strictly(run)
        if region.speculates and level.outer:  # which must know that a handler is waiting
            run = levels.catching()(run)
        undo = _backup(level, region, inputs) if catching else []
        try:
            return finish.build(run(), kept)
        except DifferentiationError:
            raise
        except Exception as error:
            for array, contents in undo:
                array[...] = contents
            if region.speculates:
                self.note_wrong_guess(finish.found)
            if catching or not (region.written or region.has_effects):
                return MISS
            annotate(error)
            reason = f"a {type(error).__name__} from compiled code was caught outside Python"
            for outer in level.chain:
                outer.interrupted = reason
            raise

    def best(self, context: Any) -> Outcome:
        lower = functools.partial(self.lowered, context)
        return self.variety.best(lower, lambda found: type(found[1]) is CompiledRegion)

    def note_wrong_guess(self, found: Specialisation) -> None:
        """A loop is not started again in vain. Brief code may be, if that is seldom."""
        found.wrong_guesses += 1
        runs = sum(found.runs.values()) + sum(entry.uses for entry in found.entries)
        is_often = 8 * (found.wrong_guesses - 1) > runs
        if found.region.has_loops or is_often:
            self.variety.may_speculate = False
            self.start_afresh()

    def note_failure(self, level: Level, failure: Unsupported) -> None:
        if state.observer:
            state.observer.ends.append(failure)
        if level.jit and isinstance(level, ReverseLevel):
            level.left_in_python.setdefault(self, (len(level.tape), failure))
        self.failures += 1
        if self.is_brief and not self.has_succeeded and not state.observer:
            self.rest = min(2 ** min(self.failures, 20) - 2, LONGEST_REST)


class Operation(Place):
    """One operation. There is nothing smaller, so it has to be a region."""

    failed = "raise"
    has_failed = False  # the last time that it was tried

    def overflow(self, guards: list[Any], context: Any) -> Any:
        del guards[4 * MOST_VARIANTS :]
        return self.compile(guards, context)

    def insist(self, level: Level, *context: Any) -> Any:
        """The result. Unsupported is raised with nothing done."""
        found = self.match(*context)
        if type(found) is not tuple:
            # A failure can rest on values that its guard does not look at.
            guards = self.guards[state.catching > 0]
            guards[:] = [guard for guard in guards if guard.succeeds]  # type: ignore[attr-defined]
            found = self.match(*context)
            if type(found) is not tuple:
                raise found
        region, inputs, finish, kept = found
        try:
            run = level.prepare(region, inputs)
        except DifferentiationError as error:
            raise refusal(error.reason, error.advice) from None
        if level.has_entries:
            self.count(level, finish.found, inputs)
        if state.observer:
            regions = state.observer.regions
            regions |= {
                v: current_location() for v in regions if v.region is region and not regions[v]
            }
        return finish.build(run(), kept)


def _can_be_undone(region: CompiledRegion) -> bool:
    """Only a loop is worth the copies that undoing its writes takes."""
    return not region.has_effects and (not region.written or region.has_loops)


def _overlap(region: CompiledRegion, inputs: tuple[Any, ...]) -> bool:
    arrays = [(at, value) for at, value in enumerate(inputs) if devices.is_plain_array(value)]
    pairs = ((inputs[w], x) for w in region.written for at, x in arrays if at != w)
    return any(devices.may_share_memory(*pair) for pair in pairs)


def _backup(level: Any, region: CompiledRegion, inputs: tuple[Any, ...]) -> list[tuple[Any, Any]]:
    arrays = [inputs[at] for at in region.written if getattr(inputs[at].flags, "writeable", True)]
    if hasattr(level, "shadows"):
        arrays += [level.shadows.get(ref) for ref in map(level.find, arrays) if ref]
    return [(array, array.copy()) for array in arrays]
