"""Instances of subclasses of `ndarray`. Each is a view of plain memory, with attributes."""

from typing import Any

import numpy as np

from adcompiler.errors import DifferentiationError


class _Bare(np.ndarray):
    pass


class _BareWithoutAttributes(np.ndarray):
    __slots__ = ()


def is_subclassed(value: Any) -> bool:
    return isinstance(value, np.ndarray) and type(value) is not np.ndarray


def plain_view(array: np.ndarray) -> np.ndarray:
    """The memory of an instance of a subclass, such as `np.matrix`, as a plain array."""
    return np.ndarray.view(array, np.ndarray)


def undressed(value: Any) -> Any:
    return plain_view(value) if is_subclassed(value) else value


def bare_view(array: np.ndarray, cls: type) -> Any:
    """A view of this class, for which none of the class's code has run."""
    view: Any = np.ndarray.view(array, _Bare if cls.__dictoffset__ else _BareWithoutAttributes)
    try:
        object.__setattr__(view, "__class__", cls)
    except TypeError:
        raise DifferentiationError(
            f"{cls.__name__} is a subclass of ndarray with slots or with compiled fields",
            advice="Convert it with np.asarray.",
        ) from None
    return view


def dressed_like(array: np.ndarray, like: np.ndarray) -> Any:
    """A view with the class and the attributes of another array. It has a mask of its own."""
    view = bare_view(array, type(like))
    for name, value in getattr(like, "__dict__", {}).items():
        is_mask = isinstance(value, np.ndarray) and value.dtype == bool
        vars(view)[name] = value.copy() if is_mask else value
    return view
