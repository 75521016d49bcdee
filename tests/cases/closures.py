"""Captured variables, calling conventions, callbacks and generators."""

import functools
import itertools
import math
import operator

import numpy as np

from cases.registry import case

SETTINGS = {"gain": 1.0}


def pair(rng):
    return rng.uniform(0.5, 1.5), rng.uniform(0.5, 1.5)


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


@case(pair, wrt=(0, 1))
def captured_variable_rebound_between_calls(x, y):
    def scaled(value):
        return np.sin(scale * value)

    scale = x
    first = scaled(y)
    scale = first * y
    return scaled(2.0) + first


@case(vector)
def late_binding_against_default_binding(x):
    late = [lambda t: t * value for value in x]  # noqa: B023
    early = [lambda t, value=value: t * value for value in x]
    return late[0](x[1]) * early[2](x[3])


@case(vector)
def nonlocal_counter_and_accumulator(x):
    count, total = 0, 1.0

    def absorb():
        nonlocal count, total
        total = total * x[count] + count
        count += 1
        return total

    return total * absorb() + absorb() * total + absorb()


@case(vector)
def returned_closures_keep_separate_cells(x):
    def make(state):
        def step(value):
            nonlocal state
            state = np.sin(state * value)
            return state

        return step

    steps = {"left": make(x[0]), "right": make(x[1])}
    return steps["left"](x[2]) * steps["right"](x[3]) + steps["left"](x[4])


@case(vector)
def mutable_default_argument_carries_values_between_calls(x):
    def remember(value, history=[x[0] * x[1]]):  # noqa: B006
        history.append(value * history[-1])
        return history[-1]

    remember(x[2])
    return remember(x[3])


@case(vector)
def star_args_and_keyword_routing(x):
    def blend(a, /, b, *rest, weight=2.0, **extra):
        return weight * a * b**2 + rest[-1] * extra["a"]

    options = {"weight": x[4], "a": x[5]}
    return blend(*x[:3], x[3], **options)


def squared_result(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs) ** 2

    return wrapper


@case(vector)
@squared_result
def wrapped_by_a_decorator(x):
    """`inspect.getsource` follows `__wrapped__` and so misses the wrapper."""
    return np.sum(np.sin(x))


@case(vector)
def partial_holds_active_arguments(x):
    def affine(slope, value, *, offset):
        return slope * value + offset**2

    line = functools.partial(affine, x[0], offset=x[1])
    return line(x[2]) * line(x[3], offset=x[4]) + functools.partial(np.power, x[5])(3)


SQUARE, CUBE = (lambda t: t * t), (lambda t: t * t * t)


@case(pair, wrt=(0, 1))
def two_lambdas_on_one_line(x, y):
    return SQUARE(x) * CUBE(y)


@case(vector)
def map_and_reduce_with_python_callbacks(x):
    terms = map(lambda a, b: a * np.sin(b * x[0]), x[:3], x[3:])
    return functools.reduce(lambda total, term: total * term + x[1], terms, x[2])


@case(vector)
def map_and_reduce_with_c_callbacks(x):
    """No Python frame runs between the inputs and the product."""
    values = [x[0], x[1], x[2]]
    return functools.reduce(operator.mul, map(math.sin, values))


@case(vector)
def itertools_that_do_arithmetic(x):
    """`accumulate` and `count` add in C: they do not only move references."""
    sums = list(itertools.accumulate([x[0], x[1], x[2]]))
    grid = list(itertools.islice(itertools.count(x[3], x[4]), 3))
    return sums[-1] * grid[-1]


@case(vector)
def sorted_and_max_with_keys(x):
    """A key decides the order and must add nothing to the gradient."""
    values = [value * value for value in x]
    ranked = sorted(values, key=lambda value: abs(value - x[0]), reverse=True)
    return ranked[0] * ranked[2] + max(values, key=lambda value: -value * x[1]) ** 2


@case(vector)
def generator_interleaves_with_its_consumer(x):
    state = [x[0]]

    def stream():
        for value in x[1:]:
            yield state[0] * value

    for item in stream():
        state[0] = np.sin(item) + state[0]
    return state[0]


@case(vector)
def yield_from_passes_on_a_return_value(x):
    def inner(value):
        yield value * x[0]
        return value * x[1]

    def outer():
        result = yield from inner(x[2])
        yield from (result * value for value in x[3:])

    return sum(item**2 for item in outer())


@case(vector)
def endless_generator_fed_by_send(x):
    def smoother(level):
        while True:
            level = level * x[0] + np.sin((yield level))

    running = smoother(x[1])
    first = next(running)
    return first * running.send(x[2]) * running.send(x[3])


def apply_gain(value):
    return SETTINGS["gain"] * value


@case(vector)
def callee_without_active_arguments_reads_an_active_global(x):
    SETTINGS["gain"] = x[0] * x[1]
    return apply_gain(3.0) * x[2]


def activation(value):
    return np.sin(value)


@case(vector)
def global_function_rebound_during_the_call(x):
    """A guard checked only on entry leaves the inlined callee stale."""
    global activation
    original, total = activation, 0.0
    for value in x[:3]:
        total = total + activation(value)
        activation = np.exp
    activation = original
    return total


class Private:
    def cube(self, x):
        def __square(t):
            return t * t

        try:
            return np.sum(__square(x) * x) + self.__first(x)
        finally:
            pass

    def __first(self, x):
        return x[0] ** 2


@case(vector)
def private_function_inside_a_method(x):
    return Private().cube(x)
