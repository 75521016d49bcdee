"""Equal floats that were taken for one, as by a cache. That was right if they move together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from adcompiler.errors import DifferentiationError
from adcompiler.runtime.levels import Level, ReverseLevel, entered, state
from adcompiler.runtime.registry import Ref
from adcompiler.runtime.reports import current_location, refusal
from adcompiler.runtime.shadows import Shadows, call_directly

TIE = (
    "a cache or a dict takes two equal floats for one key, although their derivatives differ",
    "Key it by something else, such as an index, or remove the cache.",
)


def tie(first: Any, second: Any, reason: str, advice: str) -> None:
    """The call is refused at its end, unless these two turn out to have the same derivative."""
    for level in state.level.chain if state.level else ():
        if level.doubts is None:  # nothing will look at it afterwards
            raise refusal(reason, advice)
        level.first_tie = level.first_tie or DifferentiationError(
            reason, current_location(), advice
        )
        level.ties.append((first, second))


def move_together(level: Level, inputs: Sequence[Ref]) -> bool:
    """Whether the two floats of each tie have the same derivative, to within rounding."""
    pairs = [(level.find(a), level.find(b)) for a, b in level.ties]
    with entered(None), np.errstate(all="ignore"):
        if isinstance(level, ReverseLevel):
            sides = [_gradient(level, [pair[side] for pair in pairs], inputs) for side in (0, 1)]
        else:
            shadows: Shadows = level.shadows  # type: ignore[attr-defined]
            sides = [[shadows.get(pair[side]) for pair in pairs] for side in (0, 1)]
        return all(map(_agree, *sides))


def _gradient(level: ReverseLevel, refs: list[Ref], inputs: Sequence[Ref]) -> list[Any]:
    """That of a sum whose weights are unlike, so that the differences of the ties cannot cancel."""
    shadows = Shadows({}, call_directly)
    for at, ref in enumerate(refs, 1):
        shadows.add(ref, 2 + np.sin(at * at))
    for entry in reversed(level.tape):
        entry(shadows, True)
    return [shadows.get(ref) for ref in inputs]


def _agree(a: Any, b: Any) -> bool:
    return not np.size(a) or bool(np.max(abs(a - b)) <= 1e-9 * np.max(abs(a) + abs(b)))
