"""Refusing calls in which a library tests a value, and then computes without it.

The path taken has slope 0 along that value, where the function has not.
"""

from typing import Any

import numpy as np

from adcompiler import origins
from adcompiler.errors import DifferentiationError, Unsupported
from adcompiler.rules.shared.scipy_private import restate_around
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import is_active, reaches_active
from adcompiler.runtime.reports import current_location, refusal
from adcompiler.runtime.ties import tie
from adcompiler.table import general, intrinsics, native, portable, restate

LEFT_OUT = (
    "the library takes a shortcut for this value, which leaves its derivative out",
    "Use a value nearby, or pass it through adcompiler.stop_gradient if it is constant.",
)
NOT_REAL = (
    "an imaginary part is dropped for being zero, although its derivative is not",
    "Use a value nearby, or take np.real yourself.",
)
TINY = 1e-8  # this close to a limit, a slope loses half its digits to cancellation


def is_called_by_library() -> bool:
    """Whether the function that is being restated is called by NumPy's or SciPy's own code."""
    location = current_location()
    return bool(location and origins.is_stock(location.filename))


def _is_called_by_library(ctx: Any) -> bool:
    if not ctx.builder.location:
        raise Unsupported("the caller of this code is known only at run time")
    return origins.is_stock(ctx.builder.location.filename)


intrinsics({is_called_by_library: _is_called_by_library})


def limiting_case(parameter: Any) -> None:
    if reaches_active(parameter):
        raise refusal(*LEFT_OUT)


def refuse_limits(owner: Any, name: str, gaps: Any, width: float = TINY) -> None:
    """`gaps` takes the call's arguments, and gives each parameter's distance from its limit."""

    def checked(written: Any, /, *args: Any, **kwargs: Any) -> Any:
        for gap in gaps(*args, **kwargs):
            if np.any(np.abs(gap) < width):
                limiting_case(gap)
        return written(*args, **kwargs)

    restate_around(owner, name, checked)


def lacking(result: Any, omitted: Any) -> Any:
    """`result`, which was computed without the values `omitted`.

    Those are often constants in an active array, which is harmless. So they get a slope of NaN,
    and the call is refused only if that reaches the derivative.
    """
    return result * 1


def withhold(omitted: Any) -> None:
    for level in state.level.chain if state.level else ():
        if level.is_active(omitted):
            level.withheld = DifferentiationError(LEFT_OUT[0], current_location(), LEFT_OUT[1])


@restate(lacking)
def lacking_any(result: Any, omitted: Any) -> Any:
    if np.size(omitted) == 0:
        return result
    if np.size(result) == 0:
        limiting_case(omitted)
    withhold(omitted)
    return NotImplemented


def unknown_slope(change: Any, like: Any) -> Any:
    return np.sum(np.abs(change)) * np.full(np.shape(like), np.nan)


general(
    lacking,
    {
        "result": (lambda g, y, result, omitted: g,) * 2,
        "omitted": (
            lambda g, y, result, omitted: unknown_slope(g, omitted),
            lambda t, y, result, omitted: unknown_slope(t, y),
        ),
    },
    holomorphic=False,
    shape="same",
)
portable(lacking)


def narrowed_to_real(z: Any) -> Any:
    """The real part, which a library takes if the imaginary one is zero. That has to stay so."""
    if is_active(z):
        weights = np.reshape(2 + np.sin(np.arange(z.size) ** 2), z.shape)
        # Beside the real part, the slope of the other can be told from rounding.
        real = np.sum(weights * z.real)
        tie(real, real + np.sum(weights * z.imag), *NOT_REAL)
    return z.real


native(limiting_case, withhold, is_active, reaches_active, tie)
