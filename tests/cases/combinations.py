"""Generators, exceptions, closures and objects together, with writes in between."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import heapq
import itertools
import math
import operator
import typing

import numpy as np

import adcompiler as ad
from cases.registry import case


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


def score(a):
    return np.sum(np.sin(a) * np.arange(1.0, np.size(a) + 1).reshape(np.shape(a)))


@case(vector)
def generator_is_thrown_into_and_closed(x):
    y = x * 1.0

    def steps():
        try:
            yield y[0]
        except ValueError as error:
            yield error.args[0] * y[1]
        finally:
            y[2:] *= y[:4]

    run = steps()
    first, second = next(run), run.throw(ValueError(x[2] ** 2))
    run.close()
    return first * second * score(y)


@case(vector)
def abandoned_generator_cleans_up_when_it_is_dropped(x):
    y = x * 1.0

    def steps():
        try:
            yield from y
        finally:
            y[0] *= y[1]

    for value in steps():
        first = value
        break
    return first * score(y)


@case(vector)
def generator_suspended_in_a_handler_while_its_buffer_changes(x):
    def smoothed(buffer):
        with np.errstate(all="ignore"):
            while True:
                buffer[1:] = np.sin(buffer[:-1] * buffer[1:])
                yield buffer

    y, total = x * 1.0, 0.0
    for at, state in zip(range(3), smoothed(y), strict=False):
        state[at] *= x[at]
        total += score(state)
    return total


@case(vector)
def tee_and_pairwise_over_a_generator_expression(x):
    a, b = itertools.tee(value**2 for value in x)
    next(b)
    products = [p * q for p, q in zip(a, b, strict=False)]
    return sum(q - np.sin(p) for p, q in itertools.pairwise(products))


@case(vector)
def one_iterator_feeds_both_sides_of_a_zip(x):
    items = iter(x * x)
    return sum(a * np.sin(b) for a, b in zip(items, items, strict=True))


@case(vector)
def exit_stack_runs_callbacks_in_reverse(x):
    y = x * 1.0

    def scale(at, factor):
        y[at] = np.sin(y[at] * factor)

    with contextlib.ExitStack() as stack:
        stack.callback(scale, 0, x[1])
        stack.callback(scale, 0, factor=x[2] ** 2)
        y[0] += x[3]
    return score(y)


@contextlib.contextmanager
def rolled_back(array):
    saved = array.copy()
    try:
        yield array
    except ArithmeticError:
        array[...] = 0.5 * (saved + array)


@case(vector)
def context_manager_swallows_an_error_from_a_compiled_loop(x):
    y = x * 1.0
    with rolled_back(y) as work:
        for at in range(6):
            work[at] = work[at] * x[5 - at]
            work[0] += 1 // (3 - at)
    return score(y)


@case(vector)
def exception_group_and_cause_carry_values(x):
    try:
        try:
            raise ValueError(x[0] ** 2)
        except ValueError as error:
            raise ExceptionGroup("both", [KeyError(x[1] * x[2]), TypeError()]) from error
    except* KeyError as group:
        total = group.exceptions[0].args[0] * group.__cause__.args[0]
    except* TypeError:
        pass
    return total


class StepRejected(Exception):
    def __init__(self, state, *, error):
        super().__init__(f"error {error:.2g}")
        self.state, self.error = state, error * error


@case(vector)
def retry_loop_reads_the_attributes_of_an_exception(x):
    def step(state, size):
        new = state + size * np.sin(state)
        if size > 0.3:
            raise StepRejected(new, error=np.sum(new - state))
        return new

    size = x[0]
    while True:
        try:
            return score(step(x, size))
        except StepRejected as rejected:
            x, size = 0.5 * (x + rejected.state), size / (2 + np.tanh(rejected.error))


@case(vector)
def finally_overrides_break_and_return(x):
    def walk():
        total = 0.0
        for value in x:
            try:
                total += value * value
                if total > 2.0:
                    break
                continue
            finally:
                total = np.sin(total) + total
        try:
            return total
        finally:
            return total * x[0]  # noqa: B012, SIM107

    return walk()


@case(vector)
def singular_matrix_takes_the_fallback(x):
    m = np.outer(np.ones(3), x[:3])
    try:
        y = np.linalg.solve(m, x[3:])
    except np.linalg.LinAlgError:
        m += np.eye(3)
        y = np.linalg.solve(m, x[3:])
    return score(y)


@case(vector)
def unused_result_raises_two_calls_below_a_handler(x):
    def probe(value):
        math.log(value)
        return value * value

    def guarded(value):
        return probe(value) * x[0]

    total = 0.0
    for value in x - 1.0:
        try:
            total += guarded(value)
        except ValueError:
            total -= value
    return total


@case(vector)
def write_to_a_read_only_array_is_caught(x):
    y = x * x
    y.flags.writeable = False
    try:
        y[0] = y[1] * y[2]
    except ValueError:
        return score(y) * x[0]
    return score(y)


@case(vector)
def shapes_that_do_not_fit_are_caught(x):
    y = x[:1] * 1.0
    try:
        y += x * x
    except ValueError:
        y = y * x[1]
    return score(y)


@case(vector)
def memo_table_made_inside_the_call(x):
    @functools.cache
    def paths(i, j):
        return x[i] * x[j] if 0 in (i, j) else np.sin(paths(i - 1, j) + paths(i, j - 1))

    return paths(3, 3)


@case(vector)
def mutual_recursion_writes_to_halves(x):
    def even(part):
        if len(part) > 1:
            odd(part[::2])
            part[1::2] *= part[0]

    def odd(part):
        part += np.sin(part[::-1])
        even(part[1:])

    y = x * 1.0
    even(y)
    return score(y)


@case(vector)
def recursion_five_hundred_deep(x):
    def descend(depth):
        return x[0] if depth == 0 else np.sin(descend(depth - 1)) + 0.1 * x[depth % 6]

    return descend(500)


@dataclasses.dataclass
class Tree:
    value: float
    children: list = dataclasses.field(default_factory=list)
    parent: typing.Any = None

    def add(self, value):
        self.children.append(child := Tree(value * self.value, parent=self))
        return child

    def __iter__(self):
        yield self.value if self.parent is None else self.value + self.parent.value
        for child in self.children:
            yield from child


@case(vector)
def tree_with_parent_links_is_copied_and_walked(x):
    root = Tree(x[0])
    root.add(x[1]).add(x[2])
    other = copy.deepcopy(root)
    other.children[0].parent.value *= x[3]
    return math.prod(root) + sum(other)


class Vector(typing.NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, gain):
        return Vector(gain * self.x, gain * self.y)

    def __abs__(self):
        return math.hypot(*self)


@case(vector)
def named_tuple_overloads_its_operators(x):
    total = Vector(0.0, 0.0)
    for row in x.reshape(3, 2):
        total += Vector(*row) * row[0]
    return abs(total) * Vector._make(x[:2])._replace(y=x[3])._asdict()["x"]


class Parameters(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__


class History(list):
    def append(self, value):
        super().append(value * value)

    @property
    def mean(self):
        return sum(self) / len(self)


@case(vector)
def subclasses_of_dict_and_list(x):
    parameters, history = Parameters(zip("ab", x, strict=False)), History(x[2:4])
    parameters.c = parameters.a * parameters["b"]
    history.append(parameters.c)
    history += x[4:]
    return history.mean * np.sum(history) * np.array(history)[2]


class Shape:
    registry: typing.ClassVar = {}

    def __init_subclass__(cls):
        Shape.registry[cls.__name__] = cls

    def __new__(cls, *args):
        made = super().__new__(cls)
        made.first = args[0] ** 2
        return made

    @classmethod
    def doubled(cls, side):
        return cls(2 * side)


class Square(Shape):
    def __init__(self, side):
        self.area = side * side

    @classmethod
    def doubled(cls, side):
        return super().doubled(side * side)


@case(vector)
def class_methods_and_new_through_super(x):
    square = Shape.registry["Square"].doubled(x[0] * x[1])
    return square.area * np.sin(square.first)


class Positive:
    def __set_name__(self, owner, name):
        self.name = f"_{name}"

    def __get__(self, instance, owner):
        return self if instance is None else np.exp(getattr(instance, self.name))

    def __set__(self, instance, value):
        setattr(instance, self.name, 0.5 * np.log(value))


class Kernel:
    width = Positive()

    def __init__(self, width):
        self.width = width


@case(vector)
def descriptor_is_updated_in_place(x):
    kernel = Kernel(x * x)
    kernel.width *= x[0]
    vars(kernel)["_width"][0] += x[1]
    return score(kernel.width)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    gain: float
    power: dataclasses.InitVar[int] = 2
    derived: float = dataclasses.field(init=False)

    def __post_init__(self, power):
        object.__setattr__(self, "derived", self.gain**power)


@case(vector)
def post_init_runs_again_on_replace(x):
    first = Settings(gain=x[0], power=3)
    return first.derived * dataclasses.replace(first, gain=x[1] * x[2]).derived


@case(vector)
def dijkstra_with_active_distances(x):
    edges = {0: [(1, x[0]), (2, x[1] * 4)], 1: [(2, x[2]), (3, x[3] * 9)], 2: [(3, x[4])], 3: []}
    best, waiting = collections.defaultdict(lambda: math.inf), [(0.0, 0)]
    while waiting:
        distance, node = heapq.heappop(waiting)
        if distance < best[node]:
            best[node] = distance
            for other, length in edges[node]:
                heapq.heappush(waiting, (distance + length**2, other))
    return max(best.values())


class Op(enum.Enum):
    ADD = enum.member(operator.add)
    MUL = enum.member(operator.mul)


@case(vector)
def interpreter_of_a_little_language(x):
    def run(term):
        match term:
            case {"input": int(at), **rest}:
                return x[at] * rest.get("gain", 1.0)
            case [Op() as op, *terms]:
                return functools.reduce(op.value, map(run, terms))
            case float(value):
                return value

    return run([Op.MUL, [Op.ADD, {"input": 0, "gain": x[3]}, x[1]], {"input": 2}, 2.0])


@case(vector)
def inner_gradient_of_a_closure_in_a_handler(x):
    y = x * 1.0

    def energy(z):
        try:
            y[0] = np.sin(ad.stop_gradient(1.0) * y[0])
            return np.sum(z**2 * y)
        finally:
            pass

    return score(ad.grad(energy)(x) + ad.jvp(lambda z: z * y, (x,), (y,))[1])


@case(vector)
def pullback_is_called_after_its_operands_are_overwritten(x):
    y, weights = x * 1.0, np.arange(6.0)
    out, pullback = ad.vjp(lambda z: np.exp(z * weights * y * 0.1), y)
    y[:], weights[:], out[:] = 0.0, 0.0, 0.0
    return score(pullback(x)[0])


@case(vector)
def random_draws_happen_once_before_a_fallback(x):
    rng, total = np.random.default_rng(3), 0.0
    for at in range(8):
        try:
            total += rng.normal() * x[at] + rng.uniform()
        except IndexError:
            total *= rng.normal()
    return total


@case(vector)
def locals_and_vars_hand_values_on(x):
    def total(a, b, **rest):
        return a * np.sin(b)

    a, b = x[0] * x[1], x[2] ** 2
    return total(**locals())


@case(vector)
def deleted_variable_frees_a_buffer_whose_view_lives(x):
    y = np.outer(x, x)
    row = y[1]
    del y
    for _ in range(3):
        scratch = np.ones((6, 6))
        row += scratch[0] * x
    row.base[1, 0] *= x[2]
    return score(row)


@case(vector)
def array_methods_that_work_in_place(x):
    y, z = x * x, np.zeros(6)
    y.sort()
    np.copyto(z, y, where=x > 1.0)
    np.put(z, [0, 0], x[:2])
    np.clip(z, 0.1, 1.2, out=z)
    np.cumsum(z, out=y)
    np.putmask(y, x < 0.6, x * x)
    return score(y) * score(z)


@case(vector)
def lists_of_python_floats_go_back_and_forth(x):
    rows = np.outer(x[:2], x[2:]).tolist()
    rows[0][1:3] = rows[1][::-2]
    columns = list(map(list, zip(*rows, strict=True)))
    return score(np.array(columns)) * x.item(3) * max(map(max, rows))


@case(vector)
def bounded_cache_made_inside_the_call_has_active_keys(x):
    cube = functools.lru_cache(maxsize=2)(lambda value: value**3)
    a, b = x[:2]
    return cube(a) * cube(b) * cube(a) * cube.cache_info().hits


@case(vector)
def moving_average_of_a_deque(x):
    window, total = collections.deque(maxlen=3), 0.0
    for value in x:
        window.append(value * value)
        total += np.mean(window) * np.dot(window, window) + np.sum(x[: len(window)] * window)
    return total
