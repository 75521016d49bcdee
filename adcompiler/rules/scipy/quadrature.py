"""`quad`, along its limits. Under the integral sign, a jump that moves would be missed."""

import inspect
import math
import operator
from typing import Any

from scipy import integrate

from adcompiler.api.controls import nondifferentiable
from adcompiler.modes.user_rules import UserRule
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import reaches_active
from adcompiler.table import native, refuse, restate
from adcompiler.twin.dispatch import call


def integral(*given: Any, **options: Any) -> Any:
    problem = inspect.signature(integrate.quad).bind(*given, **options).arguments
    low, high = problem.pop("a"), problem.pop("b")
    f, args = problem["func"], problem.get("args", ())
    is_plain = callable(f) and not (problem.get("weight") or problem.get("complex_func"))
    if not is_plain or reaches_active(problem):
        return NotImplemented
    value, *rest = nondifferentiable(integrate.quad)(*given, **options)
    args = args if isinstance(args, tuple) else (args,)
    for limit, combine in ((high, operator.add), (low, operator.sub)):
        if not math.isinf(limit):
            value = call(combine, value, sliver(f, args, call(float, limit)))
    return value, *rest


def sliver(f: Any, args: Any, limit: float) -> Any:
    """What the integral gains as a limit moves from where it is: zero, with the slope `f`."""

    def reverse(x: float) -> Any:
        return sliver(f, args, x), lambda dy: (dy * f(x, *args),)

    def forward(primals: Any, tangents: Any) -> Any:
        return sliver(f, args, primals[0]), tangents[0] * f(primals[0], *args)

    if not (state.level and reaches_active(limit)):
        return 0.0
    rule = UserRule(lambda x: sliver(f, args, x), reverse, forward)
    return rule.apply(state.level, (limit,), {})


native(integral, sliver)
restate(integrate.quad)(lambda *given, **options: integral(*given, **options))
refuse(
    integrate.quad,
    reason="only the limits of a real, unweighted integral may be active; "
    "fixed_quad and simpson take any integrand",
)
