"""Python's built-in functions that compute with the items of an iterable, restated as loops."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.rules.python.ties import NUMBERS, extreme_item, extreme_of_two
from adcompiler.support import spread
from adcompiler.table import general, restate


@restate(sum)
def added_up(iterable: Any, /, start: Any = 0) -> Any:
    total = start
    for item in iterable:
        total = total + item
    return total


@restate(math.prod)
def multiplied(iterable: Any, /, *, start: Any = 1) -> Any:
    product = start
    for item in iterable:
        product = product * item
    return product


@restate(math.fsum)
def exact_total(seq: Any, /) -> Any:
    return NotImplemented if isinstance(seq, np.ndarray) else math.fsum(np.array(list(seq), float))


general(
    math.fsum,
    {"seq": (lambda g, y, seq, /: spread(g, np.shape(seq)), lambda t, y, seq, /: np.sum(t))},
)


if hasattr(math, "sumprod"):  # new in Python 3.12

    @restate(math.sumprod)
    def sum_of_products(left: Any, right: Any, /) -> Any:
        left, right = list(left), list(right)
        if len(left) != len(right):
            raise ValueError("Inputs are not the same length")
        return sum([left[at] * right[at] for at in range(len(left))])


def extreme(values: Any, key: Any, default: Any, largest: bool) -> Any:
    if key is None and len(values) == 2:
        if isinstance(values[0], NUMBERS) and isinstance(values[1], NUMBERS):
            return extreme_of_two(p.larger if largest else p.smaller, *values)
    source = values if len(values) > 1 else values[0]
    if key is None:
        items = values if len(values) > 1 else list(source)
    else:
        items, scores = [], []
        for item in source:  # scored at once, since a generator may go on to change it
            scores.append(key(item))
            items.append(item)
    if len(items) == 0:
        if default is ...:
            raise ValueError("max() or min() is given an empty iterable")
        return default
    if key is None:
        return extreme_item(items, largest)
    best, record = items[0], scores[0]
    for at in range(1, len(items)):
        score = scores[at]
        if score > record if largest else score < record:
            best, record = items[at], score
    return best


@restate(max)
def largest(*values: Any, key: Any = None, default: Any = ...) -> Any:
    return extreme(values, key, default, True)


@restate(min)
def smallest(*values: Any, key: Any = None, default: Any = ...) -> Any:
    return extreme(values, key, default, False)


@restate(any)
def some(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@restate(all)
def every(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


@restate(functools.reduce)
def fold(function: Any, iterable: Any, /, initial: Any = ...) -> Any:
    for item in iterable:
        initial = item if initial is ... else function(initial, item)
    if initial is ...:
        raise TypeError("reduce() of empty iterable with no initial value")
    return initial


@restate(itertools.accumulate)
def running_totals(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    total, started = initial, initial is not None
    if started:
        yield total
    for item in iterable:
        total = (total + item if func is None else func(total, item)) if started else item
        started = True
        yield total


@restate(itertools.count)
def counting(start: Any = 0, step: Any = 1) -> Any:
    while True:
        yield start
        start = start + step
