"""Active values in places where a search for them might not look."""

import builtins
import collections
import contextlib
import contextvars
import copy
import dataclasses
import decimal
import enum
import fractions
import functools
import itertools
import math
import queue
import random
import statistics
import sys
import threading
import types
import weakref

import numpy as np

import adcompiler as ad
from cases.registry import case

GAIN = 1.0
LOCAL = threading.local()
VARIABLE = contextvars.ContextVar("variable")
WORK = np.zeros(6)


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


class Node:
    gain = 1.0


def outside_regions(compute, *args):
    try:
        return compute(*args) ** 2
    finally:
        pass


@case(vector)
def behind_a_weak_reference(x):
    node = Node()
    link = weakref.ref(node)
    node.gain = x[0] * x[1]
    return outside_regions(lambda: link().gain) * x[2]


@case(vector, may_refuse=True)
def behind_a_weak_proxy(x):
    node = Node()
    proxy = weakref.proxy(node)
    node.gain = x[0] * x[1]
    return outside_regions(lambda: proxy.gain) * x[2]


@case(vector)
def weak_reference_to_an_object_that_is_active(x):
    node = Node()
    node.gain = x[0] * x[1]
    return weakref.ref(node)().gain * x[2]


def set_gain(value):
    global GAIN
    GAIN = value


@case(vector)
def in_a_global_found_by_a_computed_name(x):
    set_gain(x[0] * x[1])
    return outside_regions(lambda name: globals()[name.upper()], "gain") * x[2]


@case(vector)
def in_a_module_that_is_passed_along(x):
    set_gain(x[0] * x[1])
    return outside_regions(lambda module: module.GAIN, sys.modules[__name__]) * x[2]


@case(vector)
def in_a_module_made_on_the_spot(x):
    settings = types.ModuleType("settings")
    settings.gain = x[0] * x[1]
    return outside_regions(lambda: settings.gain) * x[2]


@case(vector)
def in_thread_local_storage(x):
    LOCAL.gain = x[0] * x[1]
    return outside_regions(lambda: LOCAL.gain) * x[2]


@case(vector, may_refuse=True)
def in_a_context_variable(x):
    VARIABLE.set(node := Node())
    node.gain = x[0] * x[1]
    return outside_regions(lambda: VARIABLE.get().gain) * x[2]


@case(vector)
def in_a_class_made_on_the_spot(x):
    class Settings:
        gain = x[0] * x[1]
        powers = [x[2] ** n for n in range(3)]

        def total(self):
            return self.gain * sum(self.powers)

    return outside_regions(Settings().total)


@case(vector)
def in_a_function_attribute_and_a_default(x):
    def read(offset=x[2] ** 2):
        return read.gain + offset

    read.gain = x[0] * x[1]
    return outside_regions(read)


READ_GAIN = np.frompyfunc(lambda value: value * GAIN, 1, 1)


@case(vector, may_refuse=True)
def in_a_global_that_a_python_ufunc_reads(x):
    set_gain(x[0] * x[1])
    return READ_GAIN(2.0) * x[2]


def numbered(array):
    try:
        return enumerate(array)
    finally:
        pass


@case(vector, may_refuse=True)
def in_an_array_that_an_earlier_iterator_walks(x):
    work = np.zeros(6)
    pairs = numbered(work)
    work[:] = x * x
    return sum(at * value for at, value in pairs) * x[0]


def scaled_by(node, values):
    return (node.gain * value for value in values)


@case(vector, may_refuse=True)
def in_an_object_that_a_running_generator_reads(x):
    node, total = Node(), 0.0
    for value in scaled_by(node, [1.0, 2.0, 3.0]):
        node.gain = x[0] * x[1]
        total += value
    return total * x[2]


def mapped_by(node, values):
    return map(lambda value: node.gain * value, values)  # noqa: C417


@case(vector, may_refuse=True)
def in_an_object_that_an_earlier_map_reads(x):
    node = Node()
    values = mapped_by(node, [1.0, 2.0])
    node.gain = x[0] * x[1]
    return sum(values) * x[2]


@case(vector, may_refuse=True)
def in_an_array_behind_a_memoryview(x):
    work = np.zeros(6)
    window = memoryview(work)
    work[:] = x * x
    return sum(list(window)) * x[0]


@case(vector, may_refuse=True)
def in_an_array_behind_an_earlier_broadcast(x):
    work = np.zeros(6)
    walk = np.broadcast(work, 2.0)
    work[:] = x * x
    return sum(a * b for a, b in walk) * x[0]


class Tagged(np.ndarray):
    pass


@case(vector, may_refuse=True)
def in_an_array_behind_a_subclass(x):
    work = np.zeros(6)
    tagged = work.view(Tagged)
    work[:] = x * x
    return (tagged[0] + sum(tagged)) * x[0]


@case(vector, may_refuse=True)
def in_an_array_behind_a_record_view(x):
    work = np.zeros(6)
    records = work.view([("a", float), ("b", float)])
    work[:] = x * x
    return sum(record["a"] for record in records) * x[0]


@case(vector, may_refuse=True)
def in_an_array_behind_an_integer_view(x):
    work = np.zeros(6)
    bits = work.view(np.int64)
    work[:] = x * x
    bits[:3] = 0
    return np.sum(work * x)


@case(vector, may_refuse=True)
def in_a_field_of_a_structured_array(x):
    records = np.zeros(6, [("mass", float), ("id", int)])
    records["mass"][:] = x * x
    return np.sum(records["mass"] * x)


@case(vector, may_refuse=True)
def in_an_object_that_an_object_array_holds(x):
    nodes = np.array([Node(), Node()])
    nodes[0].gain = x[0] * x[1]
    return sum(node.gain for node in nodes) * nodes[0].gain


@case(vector, may_refuse=True)
def through_the_flat_iterator(x):
    y = np.ones((2, 3))
    y.flat[1:3] = x[:2]
    return np.sum(y * y) * (x * x).flat[3]


@case(vector, may_refuse=True)
def through_a_queue(x):
    waiting = queue.Queue()
    waiting.put(x[0] * x[1])
    return waiting.get() * x[2]


class Metres(float):
    pass


@case(vector, may_refuse=True)
def through_a_subclass_of_float(x):
    return Metres(x[0] * x[1]) * x[2]


@case(vector, may_refuse=True)
def through_a_fraction(x):
    return float(fractions.Fraction(x[0] * x[1]) * 2) * x[2]


@case(vector, may_refuse=True)
def through_a_decimal(x):
    return float(decimal.Decimal(x[0] * x[1]) * 2) * x[2]


@case(vector, may_refuse=True)
def through_statistics(x):
    return statistics.fmean(x * x) * statistics.median(x) * x[0]


@case(vector)
def through_the_random_module(x):
    rng = random.Random(0)
    values = list(x * x)
    rng.shuffle(values)
    return rng.uniform(x[0], x[1]) * rng.gauss(x[2], x[3]) * rng.choice(values) * values[0]


@case(vector)
def through_the_methods_of_a_float(x):
    a = float(x[0] * x[1])
    return a.real * a.conjugate() * a.__mul__(2.0) * float.__add__(a, 1.0) * (+a) + a.imag


@case(vector)
def through_the_special_methods_of_an_array(x):
    y = x.__mul__(x)
    y.__iadd__(x)
    y.__setitem__(0, x[1])
    return y.__getitem__(0) * y.__matmul__(x)


@case(vector)
def through_counters_and_chain_maps(x):
    counts = collections.Counter(a=x[0], b=x[1]) + collections.Counter(a=x[2] ** 2)
    counts.update({"b": x[3]})
    chain = collections.ChainMap({"c": x[4]}, counts)
    return counts.total() * chain["a"] * collections.UserList(x)[5]


@dataclasses.dataclass
class Pair:
    number: float
    array: np.ndarray


@case(vector)
def through_copies_of_a_dataclass(x):
    pair = Pair(x[0] * x[1], x * x)
    number, array = dataclasses.astuple(pair)
    array *= dataclasses.asdict(pair)["number"]
    return number * np.sum(array * copy.deepcopy(pair).array) * copy.copy(pair.number)


@case(vector, may_refuse=True)
def through_the_bounds_of_a_slice(x):
    bounds = slice(x[0] * x[1], x[2])
    return bounds.start * bounds.stop * math.fsum(x)


@case(vector, may_refuse=True)
def overwritten_by_a_random_generator(x):
    y = x * x
    np.random.default_rng(0).random(out=y[:3])
    np.random.default_rng(0).shuffle(y)
    return np.sum(y * x)


@case(vector, may_refuse=True)
def overwritten_through_a_positional_output(x):
    y, z = x * x, x * x
    np.round(np.ones(3), 1, y[:3])
    np.dot(np.eye(3), np.ones(3), z[:3])
    return np.sum(y * z * x)


@case(vector)
def overwritten_by_a_step_function(x):
    y, z = x * x, x * x
    np.floor(y[:3], out=y[:3])
    z[:3] //= 0.25
    return np.sum((y + z) * x)


@case(vector, may_refuse=True)
def in_an_array_whose_shape_is_set(x):
    y = x * x
    y.shape = 2, 3
    z = y[1] * y[0]
    y.shape = (6,)
    return np.sum(z) * y[4]


def frozen_product(a, b):
    return ad.stop_gradient(a), ad.stop_gradient(b), np.sin(a)


@case(vector, exact=lambda x: (np.full(6, x[0] * np.sum(x)),), smooth=False)
def stopped_values_leave_a_region(x):
    with np.errstate(all="ignore"):
        number, array, _ = frozen_product(x[0], x)
    with np.errstate(all="ignore"):
        return number * np.sum(array) * np.sum(x)


class HashedBySquare:
    def __init__(self, value):
        self.value = value

    @functools.cached_property
    def square(self):
        return self.value * self.value

    def __hash__(self):
        return hash(self.square)


def cached_by(use):
    def f(x):
        key = HashedBySquare(x[0])
        use(key)
        return key.square * x[1]

    f.__name__ = f"cached_by_{use.__name__}"
    return case(vector, may_refuse=True)(f)


@cached_by
def a_subscript(key):
    table = {}
    table[key] = 1


@cached_by
def a_dict_display(key):
    return {key: 1}


@cached_by
def a_set_display(key):
    return {key}


@cached_by
def a_comprehension(key):
    return {item: 1 for item in [key] if item}


@cached_by
def adding_to_a_set(key):
    set().add(key)


@cached_by
def making_a_set(key):
    return frozenset([key])


@cached_by
def making_a_dict(key):
    return dict(zip([key], [1], strict=True))


class LogsComparisons:
    def __init__(self, value):
        self.value, self.log = value, []

    def __lt__(self, other):
        self.log.append(self.value * self.value)
        return True


@case(vector, may_refuse=True)
def appended_by_a_comparison(x):
    first, second = LogsComparisons(x[0]), LogsComparisons(x[1])
    sorted([first, second])
    return (first.log + second.log)[0] * x[2]


@case(vector)
def in_a_frozenset(x):
    found, total = frozenset([x[0] * 2, x[1] * 3]), 0.0
    for v in found:
        total = total + v * v * x[2]
    return total


class Material(enum.Enum):
    STEEL = 2.0

    def __init__(self, density):
        self.moduli = [density]

    @property
    def stiffness(self):
        return self.value * self.moduli[0] * self.strain


@case(vector)
def on_a_member_of_an_enum(x):
    Material.STEEL.moduli[0], Material.STEEL.strain = x[0] * 2, x[1] * 3
    return Material.STEEL.stiffness * x[2] + 1


class Label(str):
    pass


@case(vector)
def on_a_string(x):
    label = Label("a")
    label.weight = x[0] * 2
    return label.weight * x[1] + 1


@case(vector, may_refuse=True)
def in_a_module_of_pythons(x):
    builtins.hidden_weight = x[0] * 2
    try:
        return builtins.hidden_weight * x[1] + 1
    finally:
        del builtins.hidden_weight


SETTINGS = types.ModuleType("settings")
COMPUTED = 1.0


@case(vector)
def in_a_module_read_by_a_computed_name(x):
    def by_getattr(at):
        with contextlib.nullcontext():
            return getattr(SETTINGS, f"k{at}") * 3

    def by_vars(at):
        return vars(SETTINGS)[f"k{at}"] ** 2

    SETTINGS.k0 = x[0] * 2
    return by_getattr(0) * x[1] + by_vars(0)


@case(vector, may_refuse=True)
def in_a_global_read_by_eval(x):
    global COMPUTED
    COMPUTED = x[0] * 2
    return (lambda: eval("COMPUTED * 3"))() * x[1]


class Species:
    def total(self):
        return sum([kind.mass * 2 for kind in Species.__subclasses__()])


class Heavy(Species):
    mass = 1.0


@case(vector)
def on_a_subclass_that_is_not_named(x):
    Heavy.mass = x[0] * 2
    return Species().total() * x[1]


@case(vector, may_refuse=True)
def behind_a_running_sum_that_was_made_earlier(x):
    terms = [0.0] * len(x)
    totals = itertools.accumulate(terms)
    terms[:] = x * x
    return list(totals)[-1]
