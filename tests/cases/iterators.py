"""Generators, Python's iterators and lists of rows.

The functions whose names start with `inlined` must also compile as one region.
"""

import itertools
from collections import namedtuple

import numpy as np

from cases.registry import case

Point = namedtuple("Point", "step value")


def vector(rng):
    return (np.array([0.7, -0.4, 1.3, 0.2, -1.1]),)


def matrix(rng):
    return (rng.normal(size=(3, 4)),)


def orbit(x, steps):
    y = x[0]
    for step in range(steps):
        y = np.sin(y * x[1] + x[2])
        if step == 7:
            return
        yield y


def forever(x):
    y = x[0]
    while True:
        y = np.cos(y * x[1])
        yield y


@case(vector)
def inlined_generator_in_each_consumer(x):
    total = sum(orbit(x, 12)) + max(orbit(x, 4)) + np.array(list(orbit(x, 3))) @ x[:3]
    a, b = orbit(x, 2)
    for n, y in enumerate(orbit(x, 5), 2):
        total += n * y * a
    return total + b * np.fromiter(forever(x), float, 3).sum()


@case(vector)
def inlined_generator_left_early(x):
    total = 0.0
    for y in forever(x):
        total += y * x[2]
        if total > 4:
            break
        if total < 2:
            continue
        total += x[3]
    for y in orbit(x, 3):
        if y > 5:
            break
    else:
        total *= y
    for y in forever(x):
        for z in forever(x * y):
            total *= 0.5 * z
            if total < 0.1:
                return total
    return -1.0


@case(vector)
def inlined_generator_stops_with_its_consumer(x):
    made = 0.0

    def counted():
        nonlocal made
        for value in x:
            made = made + value**2
            yield value
            made = made * 1.5

    total = sum(a * b for a, b in zip(x[:2], counted(), strict=False))
    total += made
    total += sum(a * b for a, b in zip(counted(), x[:2], strict=False))
    total += made
    total += sum(a * b for a, b in zip(x[:0], counted(), strict=False))
    return total * made * (any(v < 0 for v in counted()) + (x[2] in counted())) * made


@case(vector)
def inlined_generator_yields_one_array(x):
    def states():
        u = x.copy()
        for _ in range(3):
            u *= np.cos(u)
            yield u

    return np.sum(sum(states()) ** 2)


@case(vector)
def inlined_generator_sees_later_changes(x):
    scale, y = x[0], x.copy()
    items = (scale * value for value in y)
    scale, y[1], y = x[1], x[2] * x[3], None
    return sum(item**2 for item in items)


@case(vector)
def inlined_delegation(x):
    def both():
        yield x[4]
        yield from orbit(x, 3)
        yield from x
        yield from (v * v for v in x if v > 0)

    total = 0.0
    for limit in range(2, 14, 3):
        for n, y in enumerate(both()):
            total = 0.5 * total + y
            if n == limit:
                break
    return total


class Samples:
    def __init__(self, values):
        self.values = values

    def __iter__(self):
        for value in self.values:
            yield np.exp(value)


@case(vector)
def inlined_iter_method(x):
    return sum(a * b**2 for a in Samples(x) for b in Samples(x[:2]))


@case(vector)
def inlined_combinatorics(x):
    total = 0.0
    for a, b in itertools.combinations(x, 2):
        total = 0.9 * total + a * b**2
    for i, j, k in itertools.combinations_with_replacement(range(3), 3):
        total = 0.9 * total + x[i] * x[j] ** 2 * x[k + 1]
    for a, i, j, b in itertools.product(x[:2], range(len(x) - 3), repeat=2):
        total = 0.9 * total + a * j * np.sin(a * i + b)
    return total


@case(vector)
def inlined_pools_are_taken_at_once(x):
    y, total = x.copy(), 0.0
    for a, b in itertools.product(y, y[:2]):
        y *= 0.9
        total += a * b * y[0]
    return total


@case(vector)
def inlined_map_filter_chain_and_pairwise(x):
    squares = map(lambda v: v * v, filter(lambda v: v > 0, x))  # noqa: C417
    joined = itertools.chain(squares, map(np.hypot, x, x[1:]), [x[0]])
    return sum(a * np.sin(b) for a, b in itertools.pairwise(joined))


@case(matrix)
def inlined_indices(a):
    out = np.zeros(a.shape)
    for index in np.ndindex(a.shape):
        out[index] = np.sin(a[index]) * sum(index)
    for (i, j), value in np.ndenumerate(a):
        out[i - 1, j] *= value
    return np.sum(out * np.array(list(np.ndindex(3, 4)))[:, 1].reshape(3, 4))


@case(vector)
def generator_resumed(x):
    items = forever(x)
    total = next(items)
    for y in items:
        total *= y
        break
    for _, y in zip(range(2), items, strict=False):
        total += y**2
    return total * next(items)


@case(vector)
def iterator_zipped_with_itself(x):
    items = (v * x[0] for v in x)
    return sum(a * b**2 for a, b in zip(items, items, strict=False))


@case(vector)
def generator_chosen_in_a_branch(x):
    return sum(orbit(x, 3) if x[0] > 0 else (v**2 for v in x))


def history(x, row):
    rows, y = [], x[0]
    for step in range(12):
        y = np.sin(y + x[step % 5])
        if step != 4:
            rows.append(row(step, y))
    return rows


@case(vector)
def inlined_rows_as_arrays(x):
    pairs, lists = history(x, lambda n, y: (n, y)), history(x, lambda n, y: [y, y * y, 1])
    return np.sum(np.array(pairs) ** 2) * np.sum(np.stack(lists, axis=1)[1]) * np.mean(lists)


@case(vector)
def inlined_rows_read_back(x):
    points, states = history(x, Point), history(x, lambda n, y: (y, y * x))
    total = points[-1].value * len(points) + sum(x[n % 5] * y for n, y in points[2:])
    for at in range(len(states)):
        total += states[at][0] * states[at - 1][1][points[at].step % 5]
    return total


@case(vector)
def inlined_rows_that_feed_themselves(x):
    rows = [[x[0], x[1]]]
    for _ in range(20):
        q, v = rows[-1]
        rows.append([q + 0.1 * v, v - 0.1 * x[2] * np.sin(q)])
    return np.asarray(rows)[::3, 0].sum()


@case(matrix)
def inlined_nested_comprehension(a):
    kernel = np.array(
        [[np.exp(-np.sum((p - q) ** 2) / 9) for q in a] for p in a.T[:, [0, 1, 2, 0]]]
    )
    rows = []
    for p in a:
        rows.append([p * v for v in p])
    return np.sum(kernel**2) * np.sum(np.array(rows)[:, 1] ** 2)


@case(vector)
def row_changed_after_it_was_listed(x):
    rows, row = [], [x[0], x[1]]
    for value in x:
        row[0] = row[0] * value
        rows.append(row)
    return np.sum(np.array(rows) ** 2)


@case(vector)
def row_changed_through_the_list(x):
    rows = history(x, lambda n, y: [y, x[1]])
    rows[3][0] *= x[2]
    rows[4] = [x[0], x[0]]
    for row in rows:
        row[1] = row[1] * row[0]
    return np.sum(np.array(rows) ** 2)


@case(vector)
def array_in_a_row_changed_later(x):
    rows, u = [], x.copy()
    for step in range(len(x)):
        rows.append((step, u))
    u *= x
    return sum(step * np.sum(state) for step, state in rows)


@case(vector)
def table_of_lists(x):
    table = [[x[0]] * len(x) for _ in range(len(x))]
    shared = [[x[1]] * len(x)] * len(x)
    for i in range(1, len(x)):
        table[i][i] = table[i - 1][i - 1] * x[i]
        shared[i][i] = table[i][i] + shared[0][i - 1]
    return np.sum(np.array(table) * np.array(shared))


@case(vector)
def rows_that_are_not_alike(x):
    rows = history(x, lambda n, y: (y,) * 2)
    for value in x:
        rows.append([value, value, x[0]])
    return sum(len(row) * row[0] * row[-1] for row in rows) + len(f"{rows[:1]}".split("array"))


class Spring:
    softness = 0.5

    def __init__(self, n, rest):
        self.name, self.ends, self.rest = f"spring {n}", np.array([n % 5, (n + 2) % 5]), rest

    @property
    def stiffness(self):
        return 1 / self.softness

    def energy(self, x):
        return self.stiffness * (np.linalg.norm(x[self.ends]) - self.rest) ** 2


def with_springs(rng):
    return *vector(rng), [Spring(n, 0.01 * n) for n in range(130)]


@case(with_springs)
def inlined_many_objects(x, springs):
    longest = springs[0].rest
    for at in range(len(springs)):
        if hasattr(springs[at], "ends") and springs[at].energy(x) < 0.1:
            longest = springs[at].rest
    return longest * sum(spring.energy(x) for spring in springs[3:])


@case(with_springs)
def many_objects_by_name_and_identity(x, springs):
    chosen = sum(spring.energy(x) for spring in springs if spring.name.endswith("7"))
    return chosen * sum(spring.rest * x[0] for spring in springs if spring is springs[50])


@case(with_springs, smooth=False)
def many_objects_that_hold_active_values(x, springs):
    springs = [Spring(n, 1.0) for n in range(len(springs))]
    for spring in springs:
        spring.rest = spring.rest * x[spring.ends[0]]
    return sum(spring.energy(x) for spring in springs)


class Body:
    def __init__(self, place, speed):
        self.place, self.speed = place, speed


@case(vector)
def inlined_rows_that_are_objects_and_dicts(x):
    states, log = [Body(x[0], x[1])], []
    for step, force in enumerate(x.flat):
        last = states[-1]
        states.append(Body(last.place + last.speed, last.speed - force * last.place))
        if step not in {1, 3}:
            log.append({"step": step, "energy": last.speed**2})
    return sum(s.place**2 for s in states) + sum(e["step"] * e["energy"] for e in log)


@case(vector)
def inlined_identity_of_new_objects(x):
    bodies = [Body(x[n], 0.0) for n in range(3)]
    for _ in zip(x, strict=False):
        for one, other in [(a, b) for a in bodies for b in bodies if a is not b]:
            one.speed += 0.1 * np.sin(other.place - one.place)
            one.place += one.speed
    return bodies[0].place * bodies[2].speed


@case(vector)
def identity_of_objects_that_may_be_one(x):
    first = current = Body(x[0], x[1])
    rows, total = [], 0.0
    for value in x:
        total += value**2 if current is first else value**3
        rows.append(current)
        if value < 0:
            current = Body(value, value)
    return total * (x[0] if rows[1] is first else x[1]) * (x[2] if rows[3] is first else x[3])


SHELF = Body([], np.zeros(3))


@case(vector)
def values_are_computed_in_order_beside_outside_objects(x):
    def swapped(value):
        SHELF.place, SHELF.speed = [value], SHELF.speed * value + 1
        return value * 2

    SHELF.place, SHELF.speed = [], np.ones(3)
    old = SHELF.place
    SHELF.place.append(swapped(x[0]) * np.sin(x[1]) + (kept := x[2] ** 2))
    SHELF.speed += swapped(x[1]) * x[:3] ** 2
    SHELF.speed[at] = x[3] * x[at := 1] * kept
    total = old[0] * SHELF.place[0] * np.sum(SHELF.speed**2)
    SHELF.place, SHELF.speed = [], None
    return total


@case(vector)
def an_item_is_replaced_while_it_is_being_updated(x):
    def swapped():
        held["u"] = held["u"] * x[0]
        return x[:3] ** 2

    held = {"u": np.ones(3)}
    held["u"] += swapped()
    return np.sum(held["u"] ** 2)


class Weighted(Point):
    weight = 1.0


def weighted(rng):
    points = [Weighted(n, 0.5) for n in range(130)]
    points[0].weight = 3.0
    return *vector(rng), points


@case(weighted)
def tuple_with_an_attribute_of_its_own(x, points):
    return x[0] ** 2 * points[0].weight


@case(weighted)
def many_tuples_with_attributes_of_their_own(x, points):
    return sum(x[0] ** 2 * point.weight for point in points)


def doubling(y):
    for at in range(len(y)):
        y[at] *= 2 * y[at - 1]
        yield y[at]


@case(vector)
def inlined_zip_takes_items_from_left_to_right(x):
    y = x.copy()
    return sum(a * b**2 * np.sin(c) for a, b, c in zip(y, doubling(y), y, strict=False))


@case(vector)
def list_grows_before_its_zip_starts(x):
    ahead = []
    first = zip(ahead, orbit(x, 3), strict=False)
    ahead.append(x[0])
    return x[1] + sum(a * b for a, b in first)


@case(vector)
def list_grows_after_it_was_zipped_as_empty(x):
    behind = []
    pairs = zip(orbit(x, 3), behind, strict=False)
    behind.append(x[0])
    return x[1] + sum(a * b for a, b in pairs)


@case(vector)
def inlined_generator_sees_the_list_that_it_extends(x):
    products = [x[0]]
    products.extend(value * products[-1] for value in x)
    products += (value + products[-2] for value in x)
    products.extend(products)
    return sum(n * value for n, value in enumerate(products))


@case(vector)
def inlined_key_is_taken_before_the_generator_goes_on(x):
    y = x.copy()
    return max(doubling(y), key=lambda _: -y[2]) * min(doubling(y), key=lambda _: y[1] * y[3])


@case(vector, may_refuse=True)
def iterator_of_rows_as_an_array(x):
    return np.sum(np.fromiter((x[:2] * value for value in x), np.dtype((float, 2))) ** 2)


@case(vector)
def class_body_keeps_only_its_own_names(x):
    class Table:
        values = {"a": x[0]}
        values["a"] *= x[1] * x[2]
        first = second = x[3]

    return Table.values["a"] * len([name for name in vars(Table) if not name.startswith("__")])


@case(vector)
def inlined_rank_of_rows(x):
    rows = np.array([(value, value**2) for value in x if value > 0])
    return rows.ndim * np.sum(rows**2)


@case(vector)
def rank_of_no_rows(x):
    return np.array([(value, value**2) for value in x if value > 2]).ndim * np.sum(x**2)


@case(vector)
def shape_of_no_rows(x):
    rows = np.array([x * value for value in x if value > 2])
    return len((2 * rows).shape) * np.sum(x**2)


@case(vector)
def no_rows_as_a_matrix(x):
    return len(np.atleast_2d([(value, value**2) for value in x if value > 2])) * np.sum(x**2)


class FromOne(Point):
    __slots__ = ()

    def __getitem__(self, at):
        return tuple.__getitem__(self, at - 1)


@case(lambda rng: (*vector(rng), [FromOne(0.01 * n, 0.5) for n in range(130)]))
def many_tuples_with_indices_of_their_own(x, points):
    return sum(x[0] ** 2 * step for step, _ in points)


@case(lambda rng: (*vector(rng), FromOne(2.0, 0.5)))
def field_of_a_tuple_with_indices_of_its_own(x, point):
    return x[0] ** 2 * point.step
