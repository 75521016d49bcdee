"""Ties in the built-in `max` and `min`."""

from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.rules.numpy.arithmetic import at_tie
from adcompiler.table import elementwise

NUMBERS = (int, float, np.integer, np.floating)

elementwise(
    p.larger,
    lambda g, a, b: g * (0.0 if b > a else 0.5 if b == a else 1.0),
    lambda g, a, b: g * (1.0 if b > a else 0.5 if b == a else 0.0),
    kinks=at_tie,
)
elementwise(
    p.smaller,
    lambda g, a, b: g * (0.0 if b < a else 0.5 if b == a else 1.0),
    lambda g, a, b: g * (1.0 if b < a else 0.5 if b == a else 0.0),
    kinks=at_tie,
)


def can_tie(best: Any, item: Any) -> bool:
    """Whether both are real numbers, of which one could carry a derivative."""
    has_float = isinstance(best, (float, np.floating)) or isinstance(item, (float, np.floating))
    return has_float and isinstance(best, NUMBERS) and isinstance(item, NUMBERS)


def extreme_of_two(choose: Any, a: Any, b: Any) -> Any:
    """A tie goes to the first, unless that is an int, which could not carry half the slope."""
    if isinstance(a, (int, np.integer)) and isinstance(b, (float, np.floating)) and a == b:
        return choose(b, a)
    return choose(a, b)


def extreme_item(items: Any, largest: bool) -> Any:
    """The first of the extreme items, with the mean of the derivatives of all that equal it."""
    best, ties = items[0], 1
    for at in range(1, len(items)):
        item = items[at]
        if item > best if largest else item < best:
            best, ties = item, 1
        elif can_tie(best, item) and item == best and item - best == 0:
            ties += 1
            gap = best - item  # its `abs` has no slope, but shows the kink to a second derivative
            best = best - (gap - abs(gap) if largest else gap + abs(gap)) / ties
    return best
