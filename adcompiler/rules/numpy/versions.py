"""Functions that only some supported versions of NumPy have."""

from typing import Any

import numpy as np

from adcompiler.table import constant, restate

if hasattr(np, "unstack"):

    @restate(np.unstack)
    def unstack(x: Any, /, *, axis: int = 0) -> Any:
        return tuple(np.moveaxis(x, axis, 0))


if hasattr(np, "row_stack"):

    @restate(np.row_stack)
    def row_stack(tup: Any, **options: Any) -> Any:
        return np.vstack(tup, **options)


if hasattr(np, "trapz"):

    @restate(np.trapz)
    def trapz(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
        return np.trapezoid(y, x, dx, axis)


if hasattr(np, "in1d"):
    constant(np.in1d)
