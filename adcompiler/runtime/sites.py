"""Sites: places where a region is tried, each with the variants that were compiled there."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import devices
from adcompiler.driver.variants import COMPILING, CompiledRegion
from adcompiler.errors import DifferentiationError, Unsupported, contained
from adcompiler.frontend.inner_region import Region
from adcompiler.runtime.levels import Level, state
from adcompiler.runtime.reports import annotate, current_location, refusal

MISS: Any = type("Miss", (), {})()
MOST_VARIANTS = 12


class Site:
    """A stretch of code that need not be a region: if it cannot be, it runs in smaller pieces."""

    def __init__(self, name: str, parameters: str, lower: Callable[..., None]) -> None:
        self.name = name if name.isidentifier() else "region"
        self.parameters, self.lower = parameters, lower
        # Outside and inside `try`. A guard gives MISS, an Unsupported, or what to run.
        self.guards: tuple[list[Callable[..., Any]], ...] = ([], [])
        self.is_open = True

    def match(self, *context: Any) -> Any:
        guards = self.guards[state.catching > 0]
        for guard in guards:
            if (found := guard(*context)) is not MISS:
                return found
        if len(guards) >= MOST_VARIANTS:
            return self.overflow(guards, context)
        return self.compile(guards, context)

    def overflow(self, guards: list[Any], context: Any) -> Any:
        self.is_open = any(guard.succeeds for guard in guards)
        return Unsupported("it is reached with too many different types")

    def compile(self, guards: list[Any], context: Any) -> Any:
        with COMPILING:
            for other in guards:  # another thread may have compiled it meanwhile
                if (matched := other(*context)) is not MISS:
                    return matched
            region = Region(watched=state.catching > 0)
            inputs = region.inputs
            try:
                with contained():
                    self.lower(region, *context)
                    compiled = CompiledRegion(region, self.name)
            except Unsupported as error:
                error.__traceback__ = None
                guard: Any = inputs.guard(self.parameters, "failure", MISS, failure=error)
                guard.succeeds = False
                guards.append(guard)
                return error
            values = "".join(f"{inputs.paths[var].local}, " for var in compiled.body.params)
            result = eval(f"lambda o, k: {region.result}", dict(inputs.constants))
            found = f"region, ({values}), result, ({''.join(f'{name}, ' for name in region.kept)})"
            guard = inputs.guard(self.parameters, found, MISS, region=compiled, result=result)
            guard.succeeds = True
            guards.insert(0, guard)
            matched = guard(*context)
            return (
                Unsupported("its inputs change while it is compiled")
                if matched is MISS
                else matched
            )

    def attempt(self, level: Level, *context: Any) -> Any:
        """The result, or MISS with nothing done."""
        found = self.match(*context)
        if type(found) is not tuple:
            if state.observer:
                state.observer.ends.append(found)
            return MISS
        region, inputs, result, kept = found
        catching = state.catching > 0
        if region.written and _overlap(region, inputs):
            return MISS
        # What an exception would leave half done has to be undone, and then redone step by step.
        if catching and (
            region.has_effects or (region.written and (level.outer or not region.has_loops))
        ):
            return MISS
        try:
            run = level.prepare(region, inputs)
        except DifferentiationError:
            return MISS  # the operation may be on a path that is not taken
        if region.is_nested:  # it holds an inner derivative, whose partials must not warn
            run = np.errstate(all="ignore")(run)
        undo = _backup(level, region, inputs) if catching else []
        try:
            return result(run(), kept)
        except DifferentiationError:
            raise
        except Exception as error:
            for array, contents in undo:
                array[...] = contents
            if catching or not (region.written or region.has_effects):
                return MISS
            annotate(error)
            reason = f"a {type(error).__name__} from compiled code was caught outside Python"
            for outer in level.chain:
                outer.interrupted = reason
            raise


class Operation(Site):
    """One operation. There is nothing smaller, so it has to be a region."""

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
        region, inputs, result, kept = found
        try:
            run = level.prepare(region, inputs)
        except DifferentiationError as error:
            raise refusal(error.reason, error.advice) from None
        if state.observer:
            regions = state.observer.regions
            regions |= {
                v: current_location() for v in regions if v.region is region and not regions[v]
            }
        return result(run(), kept)


def _overlap(region: CompiledRegion, inputs: tuple[Any, ...]) -> bool:
    arrays = [(at, value) for at, value in enumerate(inputs) if devices.is_plain_array(value)]
    pairs = ((inputs[w], x) for w in region.written for at, x in arrays if at != w)
    return any(devices.may_share_memory(*pair) for pair in pairs)


def _backup(level: Any, region: CompiledRegion, inputs: tuple[Any, ...]) -> list[tuple[Any, Any]]:
    arrays = [inputs[at] for at in region.written if getattr(inputs[at].flags, "writeable", True)]
    if hasattr(level, "shadows"):
        arrays += [level.shadows.get(ref) for ref in map(level.find, arrays) if ref]
    return [(array, array.copy()) for array in arrays]
