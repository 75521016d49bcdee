"""Mapping a function over an axis of its arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np


def vmap(f: Callable[..., Any]) -> Callable[..., Any]:
    """A function that gives what a loop over the first axis of the arguments would, stacked.

    >>> vmap(np.sum)(np.ones((2, 3)))
    array([3., 3.])
    """

    def mapped(*args: Any) -> Any:
        return np.stack([f(*items) for items in zip(*args, strict=True)])

    return mapped
