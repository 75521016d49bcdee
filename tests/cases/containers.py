"""Lists, dicts, the standard collections and user classes."""

import collections
import copy
import functools
import heapq
from collections import defaultdict, deque, namedtuple
from dataclasses import dataclass, replace

import numpy as np

from cases.registry import case

Point = namedtuple("Point", "x y")
RATE = 0.75


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


@case(vector)
def list_append_insert_pop_and_sort(x):
    items = [x[0] * x[1], 2.0]
    items.append(x[2] ** 2)
    items.insert(0, x[3] * x[4])
    taken = items.pop(1)
    items.sort()
    return taken * items[0] + items[1] ** 3 * items[2]


@case(vector)
def plus_equals_extends_a_list_and_rebinds_a_tuple(x):
    items = items_alias = [x[0]]
    fixed = fixed_alias = (x[1],)
    items += [x[2] * x[3]]
    fixed += (x[4],)
    return items_alias[-1] * fixed_alias[-1] * fixed[-1]


@case(lambda rng: ({"a": rng.uniform(1, 2), "b": rng.normal(size=3), "name": "n", "count": 2},))
def dict_argument_updated_in_place(params):
    params.update(a=params["a"] * params["b"][0], c=params["a"])
    params.setdefault("c", 9.0)
    merged = {"a": 1.0, **params} | {"b": params.pop("b") ** params["count"]}
    return np.sum(merged["b"]) * merged["a"] + params.get("c", 0.0) ** 2


@case(vector)
def defaultdict_with_an_active_factory(x):
    totals = defaultdict(lambda: x[0] * x[1])
    for key, value in zip("abacab", x, strict=True):
        totals[key] *= value
    return sum(value**2 for value in totals.values()) + totals["unseen"]


@case(vector)
def bounded_deque_drops_and_rotates(x):
    window = deque([x[0], x[1]], maxlen=3)
    for i in range(2, 6):
        window.append(window[0] * x[i] + window[-1])
        window.rotate(1)
    return window.popleft() * window.pop()


@case(vector)
def heap_merges_the_two_smallest(x):
    heap = [(x[i] * x[i], i) for i in range(6)]
    heapq.heapify(heap)
    while len(heap) > 1:
        (a, label), (b, _) = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, (a + b * b, label))
    return heap[0][0]


@case(vector)
def containers_filled_from_an_array_in_c(x):
    """Iterating an array makes new scalar objects, so these calls do not just move references."""
    items = list(x)
    items.extend(x * x)
    named = dict(zip("abcdef", x, strict=True))
    return items[1] * items[8] + named["d"] * deque(x)[4] + sorted(x)[1] * max(x)


@case(lambda rng: (Point(rng.uniform(0.5, 1.5), rng.normal(size=2)),))
def namedtuple_by_name_position_and_replace(point):
    moved = point._replace(x=point.x * point[1][0])
    first, second = moved
    return first * np.sum(second**2) + point._asdict()["x"] ** 2


@dataclass(frozen=True, slots=True)
class Spring:
    stiffness: float
    rest: np.ndarray
    label: str = "spring"


@case(lambda rng: (Spring(rng.uniform(0.5, 1.5), rng.normal(size=3)),))
def frozen_slotted_dataclass(spring):
    stiffer = replace(spring, stiffness=spring.stiffness**2)
    shifted = Spring(stiffer.stiffness, stiffer.rest + spring.stiffness)
    return shifted.stiffness * np.sum(shifted.rest**2)


class Circle:
    def __init__(self, radius):
        self.radius = radius

    @property
    def area(self):
        return np.pi * self.radius**2

    @area.setter
    def area(self, value):
        self.radius = np.sqrt(value / np.pi)

    @functools.cached_property
    def first_volume(self):
        return self.area * self.radius

    def __call__(self, height):
        self.radius = self.radius * height
        return self.area


@case(vector)
def property_getter_and_setter(x):
    circle = Circle(x[0])
    circle.area += x[1] * x[2]
    return circle.radius * x[3]


@case(lambda rng: (Circle(rng.uniform(0.5, 1.5)),))
def cached_property_keeps_its_first_value(circle):
    first = circle.first_volume
    circle.radius = np.sin(circle.radius)
    return first * circle.first_volume * circle.radius


@case(lambda rng: (rng.uniform(0.5, 1.5, 6), Circle(1.2)))
def callable_object_that_is_not_differentiated_holds_state(x, circle):
    circle(x[0])
    circle(x[1])
    return circle(0.5)


class Span:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def __add__(self, other):
        return Span(self.low + other.low, self.high + other.high)

    def __rmul__(self, factor):
        return Span(factor * self.low, factor**2 * self.high)

    def __getitem__(self, fraction):
        return self.low + fraction * (self.high - self.low)


@case(vector)
def operator_overloading_with_reflection(x):
    span = original = Span(x[0], x[1])
    span += float(x[2]) * span
    return span[x[3]] * original[x[4]]


class Base:
    def __init__(self, gain):
        self.__gain = gain

    def respond(self, value):
        return self.__gain * value


class Saturating(Base):
    def respond(self, value):
        return np.tanh(super().respond(value))


class Squaring(Base):
    def respond(self, value):
        return super().respond(value) ** 2


class Amplifier(Saturating, Squaring):
    def __init__(self, gain, trim):
        super().__init__(gain * trim)
        self.__gain = trim

    def respond(self, value):
        return super().respond(value) * self.__gain


@case(vector)
def diamond_inheritance_with_super_and_private_names(x):
    return Amplifier(x[0], x[1]).respond(x[2])


@case(lambda rng: ([rng.uniform(0.5, 1.5)] * 3,))
def same_float_object_in_several_slots_of_the_argument(items):
    return items[0] * items[1] ** 2 * np.sin(items[2])


@case(lambda rng: (RATE, [RATE]))
def argument_is_the_same_object_as_a_constant(x, others):
    """`float(x)` and `copy.deepcopy(x)` both return `x` itself, not a fresh leaf."""
    values = [x, others[0], RATE, 0.75]
    return values[0] ** 2 * values[1] + np.sin(values[2] * x) + values[3]


@case(lambda rng: (rng.uniform(0.5, 1.5),))
def operations_that_return_their_operand(x):
    """Seven definitions share one identity; the adjoint must be collected once."""
    y = x * x
    same = [y, float(y), +y, y.real, max(y, 0.0), y.conjugate(), copy.copy(y)]
    return sum((i + 1) * value**2 for i, value in enumerate(same))


@case(vector)
def shallow_copy_shares_and_deep_copy_does_not(x):
    state = {"field": x * x, "level": float(x[0])}
    shallow, deep = copy.copy(state), copy.deepcopy(state)
    shallow["field"] *= x[1]
    deep["field"][2] = deep["level"] ** 2
    return np.sum(state["field"] * deep["field"])


@case(vector)
def short_lived_floats_reuse_addresses(x):
    """Freed inactive floats hand their `id` to active ones made later."""
    total = 0.0
    for i in range(60):
        box = [float(x[i % 6]) * 1.5 if i % 3 == 0 else i * 0.01]
        total = total + box.pop() * float(x[0])
    return total


@case(vector)
def active_floats_as_dict_keys(x):
    table = {x[0] * x[1]: 2.0, x[2]: x[3]}
    return sum(key**2 * value for key, value in table.items())


class Arrow(collections.namedtuple("Arrow", "a b")):
    def __abs__(self):
        return np.hypot(self.a, self.b)


class Interval(collections.namedtuple("Interval", "low high")):
    def __contains__(self, value):
        return self.low <= value <= self.high

    def __bool__(self):
        return bool(self.low < self.high)


@case(vector)
def named_tuple_with_a_length_of_its_own(x):
    return np.sum(abs(Arrow(x[0], x[1])))


@case(vector)
def named_tuple_with_tests_of_its_own(x):
    inside = x[0] ** 2 if x[2] in Interval(x[0] - 2, x[1] + 2) else x[1]
    return inside + (x[2] if Interval(x[0] + 2, x[1]) else x[3] ** 2)


@case(vector)
def inlined_defaultdicts_with_constant_keys(x):
    def rates(a, b):
        change, seen = collections.defaultdict(float), collections.defaultdict(list)
        for name, order in (("A", 1), ("B", 2), ("A", 3)):
            change[name] -= order * a * b + change["C"]
            seen[order % 2].append(change[name])
        assert type(change.copy()) is collections.defaultdict
        return sum(change.values()) * seen[1][1] * len(change)

    return sum(rates(x[i], x[i + 1]) for i in range(5))


@case(vector)
def a_defaultdict_that_leaves_its_region_keeps_its_factory(x):
    totals = collections.defaultdict(float)
    totals["a"] += x[0] * x[1]
    merged = totals | {"c": x[4]}
    for name in sorted({"a", "b"}):
        totals[name] += x[2] * merged[name] + totals["a"]
    return totals["a"] * totals["b"]
