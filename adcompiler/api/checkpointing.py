"""Trading time for memory: recomputing values in the backward pass instead of storing them."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from adcompiler import table
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import Builtin, Cell, OneShot, Value
from adcompiler.modes import calls
from adcompiler.modes.user_rules import UserRule
from adcompiler.runtime import outlines
from adcompiler.runtime.levels import ReverseLevel, entered, state
from adcompiler.runtime.outlines import Outline
from adcompiler.runtime.reach import reaches
from adcompiler.runtime.reports import current_location
from adcompiler.runtime.sites import MISS
from adcompiler.runtime.snapshots import require_unchanged, snapshot
from adcompiler.twin import dispatch

T = TypeVar("T")


def checkpoint(target: T) -> T:
    """Recompute a function, or a loop over an iterable, instead of storing its values.

    `for i in checkpoint(range(n))` keeps about `2 * sqrt(n)` steps in memory, for one more forward
    pass. The code must be repeatable. Outside differentiation nothing changes.

    >>> from adcompiler import grad
    >>> def compound(rate):
    ...     total = 1.0
    ...     for _ in checkpoint(range(3)):
    ...         total *= rate
    ...     return total
    >>> grad(compound)(2.0)
    12.0
    """
    if not callable(target):
        if not isinstance(target, Iterable):
            kind = type(target).__name__
            raise TypeError(f"checkpoint takes a function or an iterable, not a {kind}")
        return target

    @functools.wraps(target)
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        return _recompute(target, *args, **kwargs)

    return recomputed  # type: ignore[return-value]


def _recompute(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    return f(*args, **kwargs)


def _lower_checkpoint(ctx: Lowering, target: Value) -> Value:
    if ctx.call(callable, target):
        return Builtin(functools.partial(_lower_recompute, ctx, target))
    return OneShot(replace(ctx.kind(target).walk(), in_segments=True))


def _lower_recompute(ctx: Lowering, f: Value, /, *args: Value, **kwargs: Value) -> Value:
    """As a loop of one pass, which is the unit that the reverse transform recomputes."""
    result = Cell(name="result")

    def body(_: Any) -> None:
        ctx.heap[result] = ctx.call(f, *args, **kwargs)

    ctx.loop((0, 1, 1), body, recompute=True)
    return ctx.heap[result]


def _run_checkpoint(target: Any) -> Any:
    """A loop comes here only if it is not one region."""
    made = checkpoint(target)
    if not callable(target):
        _warn("this loop runs as Python, as `explain` shows. Checkpoint a function of its body")
    return made


def _warn(cause: str) -> None:
    if isinstance(state.level, ReverseLevel) and not state.observer:
        place = f" at {location.label}" if (location := current_location()) else ""
        warnings.warn(f"the checkpoint{place} saves no memory: {cause}.", stacklevel=2)


def _run_recompute(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    level = state.level
    if not isinstance(level, ReverseLevel):
        return dispatch.call(f, *args, **kwargs)
    site = dispatch.site_for((_recompute, getattr(f, "__code__", None)), "checkpoint")
    if (result := site.attempt(level, _recompute, (f, *args), kwargs)) is not MISS:
        return result
    given = (f, args, kwargs)
    copies = outlines.by_value(given, level.perform, keep_sharing=True)
    if reaches([copies], level.is_active):  # through a global, so a second run could not be traced
        _warn("the function reads an active value from a global. Pass that as an argument")
        return dispatch.call(f, *args, **kwargs)
    refs = [[level.find(leaf) for leaf in Outline.of(given).leaves()]]
    before = snapshot(Outline.of(given).leaves())
    y = level.perform(f, *args, **kwargs)
    reason = "a checkpointed function that is not one region changes what it is given"
    advice = "Return the new values instead, or remove the checkpoint."
    require_unchanged(level, before, Outline.of(given).leaves(), reason, advice)

    def rule(_: Any) -> Any:
        return y, functools.partial(_pull_again, copies)

    with entered(level.outer):
        return UserRule(f, rule).record(level, (copies,), {}, refs)


def _pull_again(call: Any, dy: Any) -> Any:
    return calls.pull(_invoke, (call,), {}, [0], False)[1](dy)


def _invoke(call: Any) -> Any:
    f, args, kwargs = call
    return f(*args, **kwargs)


table.intrinsics({checkpoint: _lower_checkpoint, _recompute: _lower_recompute})
table.stand_ins({checkpoint: _run_checkpoint, _recompute: _run_recompute})
