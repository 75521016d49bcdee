"""Exceptions and context managers on the path from input to result."""

import contextlib
import math
import threading
import warnings

import numpy as np

from cases.registry import case

LOCK = threading.Lock()


class DivergedError(Exception):
    pass


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


@case(vector)
def try_except_else_finally(x):
    total = 1.0
    for value in x - 1.0:
        try:
            total = total + value**2
            total = total * math.sqrt(value)
        except ValueError:
            total = total * value
        else:
            total = total + np.sin(total)
        finally:
            total = total * x[0]
    return total


@case(vector)
def finally_runs_after_the_return_value_is_chosen(x):
    def compute():
        number, array = x[0] * x[1], x * x
        try:
            return number, array
        finally:
            number = number * x[2]
            array *= x[3]

    number, array = compute()
    return number * np.sum(array)


def scale_then_fail(array, factor):
    array[:3] *= factor
    if factor > 0:
        raise DivergedError
    array[3:] *= factor


@case(vector)
def callee_raises_after_an_active_write(x):
    y = x * x
    try:
        scale_then_fail(y, x[4] * x[5])
    except DivergedError:
        y[0] += x[1]
    return np.sum(y * x)


@case(vector)
def exception_carries_an_active_value(x):
    def descend(value, depth):
        if depth == 0:
            raise DivergedError(value * value)
        return 5.0 * descend(value * x[depth], depth - 1)

    try:
        return descend(x[0], 3)
    except DivergedError as error:
        return np.sin(error.args[0])


@case(vector)
def expression_fails_half_way(x):
    y = x[0] * x[1]
    try:
        y = np.exp(y) * x[2] + x[10]
    except IndexError:
        y = y * x[3]
    return y


@case(vector)
def errstate_turns_a_warning_into_a_branch(x):
    try:
        with np.errstate(invalid="raise"):
            y = np.log(x - 1.0)
    except FloatingPointError:
        y = x**3
    return np.sum(y)


@case(vector)
def error_in_a_partial_must_not_reach_the_handler(x):
    """The square root of zero is fine; only its derivative divides by zero."""
    try:
        with np.errstate(all="raise"):
            distance = np.sqrt(np.abs(x - x[0]))
            return np.sum(distance[1:])
    except FloatingPointError:
        return x[0]


@case(vector)
def lock_is_released_on_an_early_return(x):
    def guarded(value):
        if LOCK.locked():
            return 0.0
        with LOCK:
            return value * x[0]

    return guarded(x[1]) * guarded(x[2])


@contextlib.contextmanager
def scaled(array, factor):
    array *= factor
    try:
        yield factor * factor
    finally:
        array += factor


@case(vector)
def contextmanager_writes_on_entry_and_exit(x):
    y = np.sin(x)
    with scaled(y, x[0]) as square:
        inside = np.sum(y * y) * square
    return inside * np.sum(y)


@case(vector)
def suppress_ends_a_loop(x):
    pending, total = [x[0], x[1], x[2]], x[3]
    with contextlib.suppress(IndexError):
        while True:
            total = np.sin(total)
            total = total * pending.pop()
    return total


@case(vector)
def numpy_warning_caught_as_an_error(x):
    with warnings.catch_warnings(), np.errstate(invalid="warn"):
        warnings.simplefilter("error")
        try:
            return np.sum(np.nan_to_num(np.log(x - 1.0)))
        except RuntimeWarning:
            return np.sum(x**3)
