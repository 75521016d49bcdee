"""Numbers and arrays as real vectors, and values that take their derivatives from elsewhere."""

from typing import Any

import numpy as np

from adcompiler.api.controls import stop_gradient
from adcompiler.ir import primitives as p
from adcompiler.twin.dispatch import call


def flat(value: Any) -> Any:
    """A new real vector. The real parts of complex values come first."""
    array = np.asarray(value).reshape(-1)
    if np.iscomplexobj(array):
        return np.concatenate((array.real, array.imag)).astype(float)
    return array.astype(float)


def flat_like(value: Any, like: Any) -> Any:
    """The same, with imaginary parts if `like` has them."""
    return flat(np.asarray(value) + 0j if np.iscomplexobj(like) else value)


def shaped(vector: Any, like: Any, start: int = 0) -> Any:
    """The inverse of `flat`, for the part of a vector from `start` on."""
    start = p.static(start)
    if not isinstance(like, np.ndarray):
        return vector[start] + 1j * vector[start + 1] if np.iscomplexobj(like) else vector[start]
    end = start + like.size
    part = vector[start:end]
    if np.iscomplexobj(like):
        part = part + 1j * vector[end : end + like.size]
    return part if like.ndim == 1 else part.reshape(like.shape)


def width(value: Any) -> int:
    """The length of `flat(value)`."""
    return int(np.size(value)) * (2 if np.iscomplexobj(value) else 1)


def inexact(value: Any) -> Any:
    """A constant copy, as a float or complex number or array."""
    array = np.asarray(value)
    return np.array(array, np.result_type(array, 1.0))[()]


def number(value: Any) -> float:
    """A constant float. `float` would hand an active one back as it is."""
    return float(value) * 1


def pinned(value: Any, moving: Any) -> Any:
    """The constant `value`, bit for bit, with the derivatives of `moving`."""
    if isinstance(value, np.ndarray):
        return call(_pinned_array, value, moving)
    return call(_pinned_number, value, moving)


def _pinned_array(value: Any, moving: Any) -> Any:
    result = np.empty_like(value)  # a sum over it rounds as in a plain call only in its own layout
    moving = np.reshape(moving, value.shape)
    result[...] = value - (stop_gradient(moving) - moving)
    return result


def _pinned_number(value: Any, moving: Any) -> Any:
    moving = np.reshape(moving, -1)[0]
    return type(value)(value - (stop_gradient(moving) - moving))
