"""The exponentials of `scipy.sparse.linalg`, which take shortcuts for special matrices."""

from typing import Any

from adcompiler.rules.shared.scipy_private import private, restate_around, restate_in
from adcompiler.rules.shared.shortcuts import limiting_case

# The other triangle has a derivative even where it is zero.
restate_in(private("scipy.sparse.linalg._matfuncs"), "_is_upper_triangular")(lambda A: False)


def series(written: Any, A: Any, B: Any, t: Any, mu: Any, terms: int, *args: Any) -> Any:
    """It stops as soon as its terms are zero, though their derivatives are not."""
    if terms == 0:
        limiting_case(A if t else t)
    elif t and not abs(A @ B).max():
        limiting_case((A, B) if abs(B).max() else B)
    return written(A, B, t, mu, terms, *args)


restate_around(private("scipy.sparse.linalg._expm_multiply"), "_expm_multiply_simple_core", series)
