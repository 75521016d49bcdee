"""Telling the user, once, of a hot loop that `jit=True` could not compile."""

from __future__ import annotations

import warnings

from adcompiler.caches import Recent
from adcompiler.driver.standalone import Standalone
from adcompiler.driver.variants import HOT, is_hot
from adcompiler.runtime.levels import ReverseLevel

_told: Recent[str, None] = Recent()


def of_whole_call(made: Standalone) -> None:
    is_declined = not any("_kernel(" in text for text in made.module.functions)
    if is_declined and made.notes and is_hot(made.passes.forward.body):
        _warn(made.notes[0])


def of_level(level: ReverseLevel) -> None:
    """A loop that runs as Python shows as a long stretch of tape after a site that failed."""
    for note in level.notes:
        _warn(note)
    ends = list(level.left_in_python.values())
    if len(level.tape) >= HOT and ends:
        stops = [*(start for start, _ in ends[1:]), len(level.tape)]
        (_, failure), _ = max(zip(ends, stops, strict=True), key=lambda x: x[1] - x[0][0])
        place = f" ({failure.location.label})" if failure.location else ""
        _warn(f"a loop stays in Python: {failure.reason}{place}", key=place)


def _warn(note: str, key: str = "") -> None:
    if (key or note) not in _told:
        _told[key or note] = None
        warnings.warn(f"in spite of jit=True, {note}", UserWarning, stacklevel=2)
