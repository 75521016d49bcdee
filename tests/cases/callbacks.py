"""Python code that the interpreter or a compiled function calls by itself."""

import bisect
import collections.abc
import functools
import heapq
import itertools
import logging
import operator
from dataclasses import dataclass

import numpy as np

from cases.registry import case


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


class Particle:
    """Whoever looks at it first computes its energy for everyone."""

    def __init__(self, speed):
        self.speed = speed

    @functools.cached_property
    def energy(self):
        return self.speed**3

    def __lt__(self, other):
        return self.energy < other.energy

    def __eq__(self, other):
        return self.energy == other.energy

    def __hash__(self):
        return int(self.energy)

    def __bool__(self):
        return bool(self.energy > 0)

    def __contains__(self, level):
        return level < self.energy

    def __repr__(self):
        return f"Particle({self.energy:.2f})"


def swarm(x):
    return [Particle(speed) for speed in x]


def weighed(particles, x):
    return sum(at * particle.energy for at, particle in enumerate(particles, 1)) * x[0]


@case(vector)
def sort_key_fills_a_cache(x):
    return weighed(sorted(swarm(x), key=lambda particle: particle.energy), x)


@case(vector)
def attrgetter_as_the_key_of_a_sort_in_place(x):
    particles = swarm(x)
    particles.sort(key=operator.attrgetter("energy"), reverse=True)
    return weighed(particles, x)


@case(vector)
def keys_of_nlargest_and_insort_fill_a_cache(x):
    ranked, key = [], operator.attrgetter("energy")
    for particle in swarm(x):
        bisect.insort(ranked, particle, key=key)
    return weighed(ranked + heapq.nlargest(2, swarm(x), key), x)


@case(vector)
def predicates_fill_a_cache(x):
    def fast(particle):
        return particle.energy > 0.3

    kept = [*filter(fast, swarm(x)), *itertools.takewhile(fast, swarm(x))]
    return weighed([*kept, *itertools.dropwhile(fast, swarm(x))], x)


@case(vector)
def groupby_hands_out_its_keys(x):
    return sum(key * len(list(group)) for key, group in itertools.groupby(x, np.sin)) * x[0]


@case(vector, may_refuse=True)
def comparison_in_a_sort_fills_a_cache(x):
    return weighed(sorted(swarm(x)), x)


@case(vector, may_refuse=True)
def comparison_in_a_heap_fills_a_cache(x):
    heap = []
    for particle in swarm(x):
        heapq.heappush(heap, (1, particle))
    return weighed([heapq.heappop(heap)[1] for _ in range(3)], x)


@case(vector)
def chained_comparison_fills_a_cache(x):
    a, b, c = particles = swarm(x[:3])
    return weighed(particles, x) if a < b < c else -weighed(particles, x)


@case(vector)
def truth_fills_a_cache(x):
    a, b, c, d, e, f = particles = swarm(x)
    if a and (not b or c) and bool(d) and any([e]) and [1 for _ in range(1) if f]:
        return weighed(particles, x)
    return x[0]


@case(vector, may_refuse=True)
def membership_fills_a_cache(x):
    a, b, c = particles = swarm(x[:3])
    return weighed(particles, x) if 0.0 in a and b not in [c] else x[0]


@case(vector)
def membership_of_an_object_fills_its_cache(x):
    particle = Particle(x[1])
    return weighed([particle], x) if 0.0 in particle else x[0]


class Counted:
    """What its methods keep carries no derivative."""

    def __init__(self, value):
        self.value, self.looks = value, 0

    def __lt__(self, other):
        self.looks += 1
        return self.value < other.value


@case(vector)
def comparison_only_counts_its_calls(x):
    least = sorted(map(Counted, x * x))[0]
    return least.value * least.looks * x[0]


@case(vector, may_refuse=True)
def hashing_fills_a_cache(x):
    particles = swarm(x)
    return len(set(particles[:3]) | {particles[3]}) * weighed(particles, x)


@case(vector, may_refuse=True)
def text_fills_a_cache(x):
    a, b, c, d, e, f = particles = swarm(x)
    print(a, f"{b}", repr(c), "%s" % d, [e])  # noqa: UP031
    logging.getLogger(__name__).warning("%s", f)
    return weighed(particles, x)


class Window:
    def __init__(self, values):
        self.values, self.total = list(values), sum(values)

    def __delitem__(self, at):
        self.total = self.total - self.values.pop(at)

    @property
    def last(self):
        return self.values[-1]

    @last.deleter
    def last(self):
        del self[-1]


@case(vector)
def deleting_an_item_keeps_a_running_total(x):
    window = Window(x * x)
    del window[0]
    return window.total * x[0]


@case(vector)
def deleting_an_attribute_keeps_a_running_total(x):
    window = Window(x * x)
    del window.last
    return window.total * x[0]


class Squares(collections.abc.Mapping):
    def __init__(self, **roots):
        self.roots = roots

    def __getitem__(self, name):
        return self.roots[name] ** 2

    def __iter__(self):
        return iter(self.roots)

    def __len__(self):
        return len(self.roots)


@case(vector)
def double_star_reads_a_mapping(x):
    squares = Squares(a=x[0], b=x[1])
    return (lambda a, b: a * b)(**squares) + {**squares}["a"] * x[2]


@case(vector)
def dicts_are_filled_from_a_mapping(x):
    squares, ordered, plain = Squares(a=x[0], b=x[1]), collections.OrderedDict(), {}
    ordered.update(squares)
    plain |= squares
    return ordered["a"] * plain["b"] * x[2] + sum(squares.values())


@case(vector)
def sets_are_filled_from_an_array(x):
    odd = {1.0}
    odd.symmetric_difference_update(x[3:])
    return sum(sorted({2.0}.union(x[:3]))) * sum(sorted(odd)) * x[0]


@case(vector)
def list_methods_are_called_by_name(x):
    items = [1.0, 2.0]
    items.__setitem__(slice(1), x[:2])
    list.extend(items, x[2:4])
    return sum(items) * x[5]


class ClassProperty:
    def __init__(self, compute):
        self.compute = compute

    def __get__(self, instance, owner):
        return self.compute(owner)


class Measured(type):
    @property
    def volume(cls):
        return cls.side**3

    def __getitem__(cls, power):
        return cls.side**power


class Cube(metaclass=Measured):
    side = 1.0
    area = ClassProperty(lambda cls: cls.side**2)


@case(vector)
def descriptor_read_from_the_class(x):
    Cube.side = x[0] * x[1]
    return Cube.area * x[2]


@case(vector)
def property_and_subscript_of_a_metaclass(x):
    Cube.side = x[0] * x[1]
    return Cube.volume * x[2] + Cube[4]


class Base:
    @functools.cached_property
    def square(self):
        return self.value**2

    def __getitem__(self, power):
        return self.value**power

    def __getattr__(self, name):
        if name == "cube":
            return self.value**3
        raise AttributeError(name)


class Derived(Base):
    def __init__(self, value):
        self.value = value

    def total(self):
        return super().square + super().__getitem__(4) + self.cube


@case(vector)
def descriptor_read_through_super(x):
    return Derived(x[0] * x[1]).total() * x[2]


@case(vector, may_refuse=True)
def pattern_reads_a_computed_attribute(x):
    match Derived(x[0] * x[1]):
        case Derived(cube=cube):
            return cube * x[2]


@dataclass(order=True)
class Job:
    cost: float

    def scaled(self, factor):
        return self.cost * factor

    doubled = functools.partialmethod(scaled, 2.0)


@case(vector)
def partialmethod_and_methodcaller(x):
    first = min(Job(value * value) for value in x)
    return first.doubled() * operator.methodcaller("scaled", x[1])(first)


@functools.singledispatch
def size(value):
    return value * value


@size.register
def _(value: np.ndarray):
    return np.sum(value**3)


@case(vector)
def single_dispatch_on_an_active_value(x):
    return size(x) * size(x[0])


@case(vector)
def comparison_function_as_a_sort_key(x):
    ranked = sorted(x * x, key=functools.cmp_to_key(lambda a, b: a - b))
    return ranked[0] * ranked[-1]


class Dual:
    def __init__(self, value):
        self.value = value

    def __float__(self):
        return float(self.value**2)

    def __array__(self, dtype=None, copy=None):
        return np.array([self.value, self.value**3])

    def __divmod__(self, other):
        return self.value * other, self.value

    def __rpow__(self, other):
        return other * self.value


@case(vector, may_refuse=True)
def conversion_to_an_array_computes(x):
    return np.sum(np.asarray(Dual(x[0])) * x[1:3]) + np.sum(np.ones(2) * Dual(x[3]))


@case(vector, may_refuse=True)
def conversion_to_a_float_computes(x):
    y = np.ones(2)
    y[0] = Dual(x[0])
    return np.sum(y) * x[1]


@case(vector, may_refuse=True)
def builtins_defer_to_the_operand(x):
    return divmod(Dual(x[0]), 2.0)[0] * pow(3.0, Dual(x[1])) * float(Dual(x[2]))


@case(vector, may_refuse=True)
def comparison_of_tuples_fills_a_cache(x):
    a, b = particles = swarm(x[:2])
    return (2.0 if (0, a) < (0, b) else 3.0) * weighed(particles, x)


class Settled:
    def __get__(self, account, owner):
        return account.owed

    def __delete__(self, account):
        account.paid, account.owed = account.owed**2, 0.0


class Account:
    debt = Settled()


@case(vector)
def a_descriptor_computes_when_it_is_deleted(x):
    account = Account()
    account.owed = x[0] * x[1]
    del account.debt
    return account.paid * x[2]
