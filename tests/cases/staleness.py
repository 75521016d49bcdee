"""One place in the code is reached again after something that it was compiled for has changed."""

import contextlib
import enum
import functools
import sys
from dataclasses import dataclass
from unittest import mock

import numpy as np

from cases.registry import case

SHAPE = np.sin


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


def over(variants, compute):
    """Call `compute` from outside any region, so that each call meets the guards of the last."""
    total = 0.0
    with contextlib.nullcontext():
        for at, variant in enumerate(iter(variants), 1):
            total = total + np.sum(np.sin(compute(variant))) * at
    return total


@case(vector)
def same_array_in_two_parameters_after_two_arrays(x):
    def update(a, b):
        a[0] = b[1] * b[0]
        return a[1] * b[0]

    y, z = x * 1.0, x * x
    return over([(y, z), (y, y), (z[1:], z), (y, z)], lambda pair: update(*pair))


@case(vector)
def global_function_and_builtin_are_replaced(x):
    def replaced():
        module = sys.modules[__name__]
        yield 0
        with mock.patch.object(module, "SHAPE", np.cos):
            yield 0
        with mock.patch.object(module, "abs", np.square, create=True):
            yield 0

    return over(replaced(), lambda _: SHAPE(abs(x)) * x)


@case(vector)
def method_and_attribute_are_replaced(x):
    class Base:
        gain = 2.0

        def apply(self, value):
            return self.gain * value

    class Layer(Base):
        def __call__(self, value):
            return super().apply(value) * self.apply(value)

    def changed(layer):
        yield layer
        layer.gain = x[0]
        yield layer
        Layer.apply = lambda self, value: value**2
        yield layer
        Base.apply = lambda self, value: value**3
        yield layer
        Layer.gain = property(lambda self: x[1])
        del Layer.apply
        Base.apply = lambda self, value: self.gain * value
        yield layer

    return over(changed(Layer()), lambda layer: layer(x))


@case(vector)
def special_method_and_attribute_appear_later(x):
    class Plain:
        pass

    def changed(thing):
        yield thing
        Plain.gain = x[0]
        yield thing
        Plain.__bool__ = lambda self: False
        yield thing

    return over(changed(Plain()), lambda thing: getattr(thing, "gain", 0.5) * (x if thing else -x))


@case(vector)
def default_is_replaced(x):
    def scaled(value, gain=2, *, power=1):
        return gain * value**power

    def changed():
        yield 0
        scaled.__defaults__ = (x[0],)
        yield 0
        scaled.__kwdefaults__["power"] = 2
        yield 0

    return over(changed(), lambda _: scaled(x) * x)


@case(vector)
def equal_values_of_different_types(x):
    m = np.outer(x, x)
    indexed = over([1, True, np.int64(1), np.True_, (1,), [1], slice(1, 2)], lambda at: m[at] * x)
    return indexed + over([2, 2.0, np.float32(2), np.array(2), x[0]], lambda p: x**p * x)


@case(vector)
def axis_and_keepdims_change(x):
    m = np.outer(x[:3], x[3:])
    options = [{"axis": 0}, {"axis": 1}, {"axis": -1, "keepdims": True}, {"axis": (0, 1)}, {}]
    return over(options, lambda chosen: m * m.sum(**chosen))


@case(vector)
def lengths_change_but_ranks_do_not(x):
    pairs = [(x, x), (x[:1], x), (x, x[:1]), (x[:0], x[:1]), (x[:1], x[1:2])]
    return over(pairs, lambda pair: pair[0] * np.sin(pair[1]))


@case(vector)
def lists_change_in_length_and_in_what_is_active(x):
    lists = [[x[0]], [1.0, x[1]], [x[2], 2], list(x) * 4, [1.0] * 23 + [x[3]], [x[4], 1] * 12]
    return over(lists, lambda items: sum(item * at for at, item in enumerate(items, 1)) * items[-1])


@case(vector)
def dict_changes_its_order(x):
    tables = [{"a": x[0], "b": x[1]}, {"b": x[0], "a": x[1]}, {1: x[2]}, {True: x[3]}]
    return over(tables, lambda table: [at * v for at, v in enumerate(table.values(), 1)][-1] * x)


class Mode(enum.Enum):
    SQUARE = 2
    CUBE = 3

    def apply(self, value):
        return value**self.value


@case(vector)
def enum_and_text_choose_the_path(x):
    named = over(["sin", "cos", "tanh"], lambda name: getattr(np, name)(x) * x)
    return named + over(Mode, lambda mode: mode.apply(x) if mode is Mode.CUBE else mode.value * x)


@case(vector)
def closures_with_one_code_capture_different_things(x):
    def scaling(gain):
        return lambda value: gain * value

    gains = [2, 2.0, x[0], x, x[:1], np.ones(6)]
    partials = [functools.partial(np.multiply, gain) for gain in gains]
    return over([*map(scaling, gains), *partials], lambda scale: scale(x) * x)


@dataclass
class Spring:
    stiffness: float

    def force(self, stretch):
        return self.stiffness * stretch


class Stiffening(Spring):
    def force(self, stretch):
        return super().force(stretch) * stretch


@case(vector)
def bound_methods_of_different_objects(x):
    springs = [Spring(2.0), Spring(x[0]), Stiffening(x[1]), Spring(x)]
    return over([spring.force for spring in springs], lambda force: force(x) * x)


@case(vector)
def more_types_than_a_site_keeps(x):
    arrays = [x[(None,) * rank] for rank in range(16)]
    return over(arrays * 2, lambda array: array * array + 1.0)


@case(vector)
def array_is_active_then_cleared_then_active(x):
    work = np.zeros(6)

    def stages():
        for source in (1.0, x, 2.0, x * x):
            work[:] = source
            yield work

    return over(stages(), lambda array: array * array * x)
