"""`Rotation`. Since SciPy 1.17 each kernel has a counterpart in Python, which runs instead.

The functions here replace those of the counterparts that are not smooth at the identity.
"""

import importlib.util
from typing import Any

import numpy as np

from adcompiler.api.controls import stop_gradient
from adcompiler.rules.shared.scipy_private import private, restate_around, restate_in
from adcompiler.rules.shared.shortcuts import lacking, limiting_case
from adcompiler.runtime.reports import refusal
from adcompiler.table import native, restate

SMALL = 1e-4  # a squared angle, below which a series is exact to rounding
FORMULAS = """
    apply as_matrix as_mrp as_quat as_rotvec compose_quat from_euler from_matrix from_mrp from_quat
    from_rotvec inv magnitude pow setitem
"""
# These make choices, in which the two versions may differ.
SEARCHES = "align_vectors as_davenport as_euler from_davenport mean"


def from_vector(rotvec: Any, degrees: bool = False) -> Any:
    if rotvec.shape[-1] != 3:
        raise ValueError(f"a rotation vector has three components, not {rotvec.shape[-1]}")
    half = rotvec * (np.pi / 360 if degrees else 0.5)
    s = np.sum(half * half, axis=-1, keepdims=True)
    angle = np.sqrt(np.where(s < SMALL, 1.0, s))
    sine = np.where(s < SMALL, 1 - s / 6 * (1 - s / 20 * (1 - s / 42)), np.sin(angle) / angle)
    cosine = np.where(s < SMALL, 1 - s / 2 * (1 - s / 12 * (1 - s / 30)), np.cos(angle))
    return np.concatenate([sine * half, cosine], axis=-1)


def as_vector(quat: Any, degrees: bool = False) -> Any:
    quat = written.as_quat(quat, True)
    axis, w = quat[..., :3], quat[..., 3:]
    s = np.sum(axis * axis, axis=-1, keepdims=True)
    sine, cosine = np.sqrt(np.where(s < SMALL, 1.0, s)), np.where(s < SMALL, w, 1.0)
    t = s / (cosine * cosine)
    series = (1 - t * (1 / 3 - t * (1 / 5 - t / 7))) / cosine
    return (
        axis
        * np.where(s < SMALL, series, np.arctan2(sine, w) / sine)
        * (360 / np.pi if degrees else 2)
    )


def from_matrix(plain: Any, matrix: Any, assume_valid: bool = False) -> Any:
    """SciPy skips the way to the nearest rotation if it is there already, and so its slope."""
    plain(stop_gradient(matrix), assume_valid)  # for its errors
    steps_left = 0 if assume_valid else 2
    while steps_left:
        before, matrix = matrix, 0.5 * (matrix + np.swapaxes(np.linalg.inv(matrix), -1, -2))
        steps_left -= not np.any(np.abs(matrix - before) > 1e-8)
    return plain(matrix, True)


def power(plain: Any, quat: Any, n: Any) -> Any:
    if n == 1:  # the result is the very same array
        limiting_case(n)
    return lacking(plain(quat, n), n) if n in (0, -1) else plain(quat, n)


def require_alike(ours: Any, theirs: Any) -> None:
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    for a, b in pairs:
        if b is not None and not np.allclose(a, b, 1e-6, 1e-6, equal_nan=True):
            raise refusal("SciPy's compiled code has chosen another answer than its Python")


native(require_alike)


def _through_python(name: str, is_checked: bool) -> None:
    kernel: Any = getattr(compiled, name, None)
    counterpart: Any = getattr(written, name, None)

    def run(*args: Any, **kwargs: Any) -> Any:
        result = counterpart(*args, **kwargs)
        if is_checked:
            require_alike(result, kernel(*stop_gradient(args), **stop_gradient(kwargs)))
        return np.array(result) if name == "as_quat" else result  # which only the kernel copies

    if kernel and counterpart:
        restate(kernel)(run)


if importlib.util.find_spec("scipy.spatial.transform._rotation_xp"):
    compiled, written = (private(f"scipy.spatial.transform._rotation_{x}") for x in ("cy", "xp"))
    restate_in(written, "from_rotvec")(from_vector)
    restate_in(written, "as_rotvec")(as_vector)
    restate_around(written, "from_matrix", from_matrix)
    restate_around(written, "pow", power)
    for name in (*FORMULAS.split(), *SEARCHES.split()):
        _through_python(name, name in SEARCHES.split())
