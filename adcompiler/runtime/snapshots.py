"""Finding out whether code that ran out of sight wrote to the arrays that it was given."""

from collections.abc import Iterable
from typing import Any

from adcompiler import devices
from adcompiler.runtime.levels import Level
from adcompiler.runtime.reports import refusal


def snapshot(values: Iterable[Any]) -> list[Any]:
    return [devices.contents(value) for value in values]


def require_unchanged(level: Level, before: list[Any], now: Iterable[Any], *fault: str) -> None:
    """Refuse, with this reason and advice. What the device finds is asked for only at the end."""
    after = snapshot(now)
    if len(before) != len(after):
        raise refusal(*fault)
    for old, new in zip(before, after, strict=True):
        changed = devices.differ(old, new)
        if devices.is_device(changed) and level.doubts is not None:
            level.doubts[fault] = level.doubts.get(fault, False) | changed
        elif changed:
            raise refusal(*fault)


def confirmed(doubts: dict[tuple[str, ...], Any]) -> tuple[str, ...] | None:
    """The first of the faults that did occur. This waits once for all of them."""
    verdicts = devices.cupy().stack(list(doubts.values())).tolist() if doubts else ()
    return next((fault for fault, found in zip(doubts, verdicts, strict=True) if found), None)
