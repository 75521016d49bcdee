"""The bracketing root finders. Each runs natively, and the equation gives the root its slopes."""

import inspect
import math
from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.api.controls import nondifferentiable, stop_gradient
from adcompiler.api.derivatives import value_and_grad
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import reachable, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.snapshots import require_unchanged, snapshot
from adcompiler.table import native, restate
from adcompiler.trees import structure
from adcompiler.twin.dispatch import call


def solve(solver: Any, /, *given: Any, **options: Any) -> Any:
    problem = inspect.signature(solver).bind(*given, **options)
    problem.apply_defaults()
    f, args, xtol, rtol = (problem.arguments[name] for name in ("f", "args", "xtol", "rtol"))
    args = args if isinstance(args, tuple) else (args,)
    assert state.level
    before = snapshot(floats_in(f, args))
    result = nondifferentiable(solver)(*given, **options)
    reason = f"the function that {solver.__name__} calls keeps what it computes"
    advice = "Let it only return the residual, and compute the rest from the root."
    require_unchanged(state.level, before, floats_in(f, args), reason, advice)
    if not reaches_active(f, args):
        return result
    root = result[0] if problem.arguments["full_output"] else result
    left, slope = stop_gradient(call(value_and_grad(residual), root, f, args))
    reach = 100 * (xtol + rtol * abs(root)) + 1e-6 * abs(root)  # the last term allows for noise
    if not (0 < abs(slope) < math.inf and abs(left) <= reach * abs(slope)):
        raise refusal(
            f"{solver.__name__} did not end at a zero where the function has a slope",
            "Check that it converges, and that the function does not jump there.",
        )
    for _ in state.level.chain:
        root = call(chord_step, root, float(slope), f, args)
    if not problem.arguments["full_output"]:
        return root
    result[1].root = root
    return root, result[1]


def residual(x: Any, f: Any, args: Any) -> Any:
    return np.sum(f(x, *args))


def chord_step(x: Any, slope: float, f: Any, args: Any) -> Any:
    """The same number, with one more order of its derivatives right."""
    left = float(residual(x, f, args))
    return x - (left - stop_gradient(left)) / slope


def floats_in(*roots: Any) -> list[Any]:
    return list(filter(structure.is_leaf, reachable(roots)))


def by_its_equation(solver: Any) -> None:
    restate(solver)(lambda *given, **options: solve(solver, *given, **options))


native(solve)
for each in (optimize.brentq, optimize.brenth, optimize.ridder, optimize.bisect):
    by_its_equation(each)
