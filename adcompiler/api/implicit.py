"""Differentiating a solver by the equation that it solves."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from adcompiler import table
from adcompiler.api.coordinates import flat, flat_like, inexact, pinned, shaped
from adcompiler.api.linearisation import Linearisation, NoRootError
from adcompiler.api.side_outputs import Watch, aside
from adcompiler.runtime import outlines
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

T = TypeVar("T")
REACH = 1e-3  # how far from the root a user's own solver may stop, relative to its size
NO_SIMPLE_ROOT = "did not end at a zero where the function has a slope in every direction"
ROOT_ADVICE = (
    "Check that it converges, that the function does not jump there, and that the root is isolated."
)


def implicit(residual: Callable[[T], Any], solve: Callable[[], T]) -> T:
    """The number or array `x` that `solve()` returns, with the derivatives of a root of `residual`.

    `solve` runs once, natively. Derivatives of any order come from `residual(x) == 0`, and reach
    all that `residual` captures. It is refused if `x` is not a simple root.

    >>> from adcompiler import grad
    >>> def square_root(a):
    ...     def babylonian():
    ...         x = a
    ...         while abs(x * x - a) > 1e-12:
    ...             x = 0.5 * (x + a / x)
    ...         return x
    ...     return implicit(lambda x: x * x - a, babylonian)
    >>> round(grad(square_root)(4.0), 9)
    0.25
    """
    _require_functions(residual, solve)
    return solve()


def _require_functions(residual: Any, solve: Any) -> None:
    for name, given in (("residual", residual), ("solve", solve)):
        if not callable(given):
            raise TypeError(f"{name} has to be a function, but got {outlines.describe(given)}")


def _differentiated(residual: Any, solve: Any) -> Any:
    _require_functions(residual, solve)
    watch = Watch("implicit", residual, solve)
    with aside():
        x = solve()
    if not isinstance(x, int | float | complex | np.number | np.ndarray):
        raise TypeError(
            f"solve has to return a number or a NumPy array, not {outlines.describe(x)}"
        )
    x = x.copy("K") if isinstance(x, np.ndarray) else x * 1  # it may be an active guess
    watch.withhold_changes()
    if reaches_active(residual):
        try:
            x = root_of(residual, x, REACH)
        except NoRootError:
            raise refusal(f"the solver given to implicit {NO_SIMPLE_ROOT}", ROOT_ADVICE) from None
        watch.withhold_changes()
    return x


def root_of(residual: Any, x: Any, reach: float) -> Any:
    """The constant `x`, with the derivatives of the root that lies within this relative reach."""
    like = inexact(x)
    z = Linearisation(in_real_terms(residual, like), flat(like)).root(reach)
    return pinned(x if np.result_type(x).kind in "fc" else like, call(shaped, z, like))


def in_real_terms(residual: Any, like: Any) -> Any:
    """The equations, from one real vector to another."""
    return lambda z: flat_like(residual(shaped(z.copy(), like)), like)


table.outside_regions(implicit)
table.stand_ins({implicit: _differentiated})
