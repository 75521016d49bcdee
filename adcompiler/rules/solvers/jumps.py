"""Noticing a jump, in a right-hand side or an integrand, whose place depends on an active value.

Such a jump adds a term that the function's own derivative lacks. A kink adds none.
"""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.api.linearisation import Function, generic
from adcompiler.ir import analysis
from adcompiler.ir.nodes import Op, operations, variables
from adcompiler.rules.solvers.models import Model

# These have slopes, and jumps besides.
JUMPING = {
    operator.mod, divmod, np.remainder, np.fmod, np.divmod, np.modf, np.frexp, np.arctan2, np.angle,
    np.copysign, np.heaviside, np.unwrap, math.fmod, math.remainder, math.modf, math.frexp,
    math.atan2, math.copysign, np.interp,
}  # fmt: skip
MEASURING = {len, np.shape, np.size, np.zeros_like, np.ones_like, np.empty_like}
SMALLEST = 1e-6  # the size of a jump that is noticed, relative to the function nearby
NUDGE = 1e-6
FEW_PIECES = 16
HALVINGS, MOST_TRIES = 40, 400
FOURTH_DIFFERENCE = np.array([1.0, -4.0, 6.0, -4.0, 1.0])
_verdicts: weakref.WeakKeyDictionary[Any, dict[Any, bool]] = weakref.WeakKeyDictionary()


def may_jump(model: Model, theta: Any, t: float, *state: Any) -> bool:
    """False if the code shows that nothing is compared or rounded which depends on the vectors."""
    if not (found := model.region(theta, t, *state)):
        return True
    region, inputs = found
    varying = tuple(any(x is vector for vector in (theta, *state)) for x in inputs)
    verdicts, body = _verdicts.setdefault(region, {}), region.body
    if varying not in verdicts:
        sources = [var for var, varies in zip(body.params, varying, strict=True) if varies]
        steps = [_stepping(op) for op in operations(body.statements)]
        verdicts[varying] = bool(analysis.active(body.statements, sources, steps))
    return verdicts[varying]


def pieces(model: Model, theta: Any, t: float, state: Any) -> int:
    """How many stretches of time to look into, if the code switches or reads a table by the time.

    An input may act in one of them alone, and leave no mark on the solution to shorten its steps.
    """
    table_length = max(FEW_PIECES, len(theta) // 2)
    if not (found := model.region(theta, t, state)):
        return table_length
    body = found[0].body
    times = [var for var, x in zip(body.params, found[1], strict=True) if x is t]
    ops = [op for op in operations(body.statements) if op.fn is np.interp or _stepping(op)]
    timed = analysis.active(body.statements, times, [op.args for op in ops]) if times else set()
    kinds = [op.results[0].type for op in ops if op.results and timed & {*variables(op.args)}]
    if not kinds:
        return 0
    return FEW_PIECES if all(x.is_scalar and x.dtype == bool for x in kinds) else table_length


def _stepping(op: Op) -> Any:
    """The operands in which an operation is not continuous."""
    rule = table.lookup(op.fn)
    if op.fn in MEASURING or (op.fn is np.interp and len(op.args) + len(op.kwargs) == 3):
        return ()
    is_step = op.fn in JUMPING or not all(result.type.is_inexact for result in op.results)
    is_step |= rule is not None and (rule.kind is table.Kind.CONSTANT or bool(rule.steps))
    return (op.args, op.kwargs) if is_step else ()


def moving_jump(f: Function, theta: Any, points: Any) -> float | None:
    """Where `f(theta, point)` has one, on the straight lines between the rows of `points`.

    The first column is the time, which is constant. The rest is the state, which is not.
    """
    nudge = NUDGE * np.where(theta == 0, 1e-3, theta) * generic(len(theta))
    shift = (
        NUDGE * np.max(abs(points), axis=0) * generic(points.shape[1] + len(theta))[len(theta) :]
    )
    shift[0] = 0.0

    def value(point: Any, side: int = 0) -> Any:
        try:
            return f(theta + side * nudge, point + side * shift) if side else f(theta, point)
        except (ArithmeticError, ValueError):  # the solver had no need of this point
            return np.nan * ends[0]

    with np.errstate(all="ignore"):
        ends = [f(theta, points[0])]
        ends += map(value, points[1:])
        for at in range(len(points) - 1):
            a, b = points[at : at + 2]
            size = np.fmax(abs(ends[at]), abs(ends[at + 1]))
            terms = np.nan_to_num(abs(value(a, 1) - ends[at])) / NUDGE  # they may cancel in `size`
            allowed = SMALLEST * size + 1e-12 * terms + 1e-300
            for low, high in _jumps(lambda s: value(a + s * (b - a)), ends[at : at + 2], allowed):  # noqa: B023
                if not at and high < 1e-9:  # a switch at the very start has nowhere to come from
                    continue
                before, after = a + low * (b - a), a + high * (b - a)
                down, gap, up = (value(after, k) - value(before, k) for k in (-1, 0, 1))
                # A nudge puts both points on one side of a jump that moves, and so closes the gap.
                if np.any((abs(down - 2 * gap + up) > 0.01 * abs(gap)) & (abs(gap) > allowed / 4)):
                    return float(after[0])
    return None


def _jumps(g: Function, ends: list[Any], allowed: Any) -> Iterator[tuple[float, float]]:
    """Tiny intervals of [0, 1] in which `g` jumps, found by halving what is not smooth."""

    def part(low: float, high: float, known: list[Any]) -> tuple[float, float, float, list[Any]]:
        values = [
            known[0],
            g(0.75 * low + 0.25 * high),
            known[1],
            g(0.25 * low + 0.75 * high),
            known[2],
        ]
        rough = np.fmax.reduce(abs(FOURTH_DIFFERENCE @ np.array(values)) / allowed, initial=0.0)
        return rough, low, high, values

    pending = [(part(0.0, 1.0, [ends[0], g(0.5), ends[1]]), 0, 0.0)]
    for _ in range(MOST_TRIES):
        if not pending:
            return
        (rough, low, high, values), depth, earlier = pending.pop()
        if rough <= 1 or rough < earlier / 10:  # at a kink or a cusp, it keeps falling
            continue
        if depth == HALVINGS:
            yield low, high
            continue
        middle = 0.5 * (low + high)
        other, worse = sorted(
            (part(low, middle, values[:3]), part(middle, high, values[2:])),
            key=operator.itemgetter(0),
        )
        earlier = rough if depth == HALVINGS // 3 else earlier
        # What is smooth falls sixteenfold with each halving.
        pending += [
            (half, depth + 1, earlier)
            for half in (other, worse)
            if half is worse or half[0] > rough / 6
        ]
