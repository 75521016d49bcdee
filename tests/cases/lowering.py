"""Python's rules of aliasing and order, in code that is plain enough to compile as one region."""

import math
from dataclasses import dataclass, field

import numpy as np

import adcompiler as ad
from cases.registry import case


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


def vector_and(*rest):
    return lambda rng: (rng.uniform(0.5, 1.5, 6), *rest)


def score(a):
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


def advance(state):
    state *= np.cos(state)
    return state


@case(vector)
def sum_of_a_generator_that_yields_one_buffer(x):
    state = x * 1.0
    return score(sum(advance(state) for _ in range(3)))


@case(vector)
def sum_of_a_generator_with_a_start_that_it_overwrites(x):
    state = x * 1.0
    return sum((advance(state)[0] for _ in range(3)), state[1])


@case(vector)
def product_of_a_generator_whose_items_are_overwritten(x):
    state = x * 1.0
    return score(math.prod(advance(state)[:3] for _ in range(3)))


@case(vector)
def dict_values_change_while_its_items_are_walked(x):
    table, total = {"a": x[0], "b": x[1]}, 0.0
    for _, value in table.items():
        table["b"] = value * value
        total += value
    return total


@case(vector)
def dict_view_sees_a_later_store(x):
    table = {"a": x[0]}
    values = table.values()
    table["b"] = x[1] * x[2]
    return sum(values)


@case(vector)
def iterator_made_before_its_list_is_filled(x):
    items = []
    pairs = enumerate(items, 1)
    items.append(x[0] * x[1])
    total = x[2]
    for at, item in pairs:
        total += at * item
    return total


@case(vector_and(2))
def list_grows_while_it_is_walked(x, n):
    items = [x[0]]
    for item in items:
        if len(items) < n + 2:
            items.append(np.sin(item * x[1]))
    return sum(items)


@case(vector_and(1))
def float_or_int_leaves_a_branch_as_an_index(x, n):
    with np.errstate(all="ignore"):
        at = 2 * n if n else x[0] * 2.0
    return x[at] * x[0]


@case(vector_and(1))
def bool_or_float_from_and(x, n):
    gain = (n > 1 and x[0]) or x[1] > 0
    return (gain + gain) * x[2] * x[3]


@case(vector)
def conjugate_of_a_real_array_is_that_array(x):
    y = x * x
    y.conj()[0] = x[1]
    y.real[2] *= x[3]
    return score(y)


@case(vector)
def flattening_in_fortran_order_is_a_view_of_a_transpose(x):
    y = (x * x).reshape(2, 3) * 1.0
    y.T.reshape(-1, order="F")[1] = x[0]
    y.T.ravel("F")[2] *= x[4]
    np.asfortranarray(y.T)[0, 0] = x[5]
    return score(y)


@case(vector)
def memory_order_of_a_result_decides_what_is_a_view(x):
    y = np.sin(x.reshape(2, 3).T)
    with np.errstate(all="ignore"):
        y[0, 0] = x[0] * x[1]
    y.T.reshape(-1)[1] = x[0]
    return score(y)


@case(vector)
def copy_on_write_keeps_the_memory_order(x):
    y = np.sin(x.reshape(2, 3).T) * 2.0
    z = y * y
    y[0, 0] = x[0] * x[1]
    return score(y.ravel("K")) * score(z)


@case(vector_and(3))
def repeated_list_holds_one_array(x, n):
    rows = [x * 1.0] * n
    rows[0][1] = x[2] * x[3]
    return score(rows[-1])


@case(vector_and(3))
def history_of_a_buffer_holds_that_buffer(x, n):
    state, history = x * 1.0, []
    for _ in range(n):
        history.append(advance(state))
    return score(history[0])


@case(vector_and(3))
def item_of_a_grown_list_is_updated_in_place(x, n):
    rows = [x * at for at in range(n)]
    rows[1] *= x
    for row in rows:
        row += 1.0
    return score(np.stack(rows))


@case(vector_and(3))
def nested_lists_share_their_rows(x, n):
    grid = [[x[0]] * 2] * n
    grid[0][1] = x[1] * x[2]
    return grid[-1][1] * x[3]


@case(vector_and(1))
def list_chosen_at_run_time_is_appended_to(x, n):
    a, b = [x[0]], [x[1]]
    (a if n else b).append(x[2] * x[3])
    return sum(a) * sum(b) ** 2


@case(vector_and(2))
def closures_made_in_a_loop_share_its_variable(x, n):
    def read():
        return x[0]

    total = 0.0
    for at in range(n):
        value = x[at] ** 2
        total += read()

        def read():
            return value  # noqa: B023

    return total * read()


@case(vector)
def tuple_item_is_updated_in_place(x):
    pair = (x * 1.0, x[0])
    pair[0][:3] += pair[1]
    first, *_ = pair
    first *= first
    return score(pair[0])


@case(vector)
def operand_is_read_after_a_later_operand_writes(x):
    y = x * 1.0
    return score(y + advance(y)) + y[0] * advance(y)[0] + score(np.array([y, advance(y)]))


@case(vector)
def augmented_item_is_read_before_the_value_writes(x):
    y = x * 1.0
    y[0] += advance(y)[1]
    y[1:3] += advance(y)[3:5]
    y[[4, 5]] += advance(y)[:2]
    return score(y)


@case(vector)
def index_array_changes_after_a_view_is_taken(x):
    at = np.array([1, 2])
    m = np.outer(x, x)
    row = m[at[0]]
    at[0] = 4
    row *= x
    return score(m[at])


@case(vector)
def zero_dimensional_index_is_overwritten(x):
    at, y = np.array(1), x * x
    tail = y[at:]
    at += 2
    tail[0] = x[0]
    return score(y)


@case(vector_and(3))
def array_changes_length_in_a_loop(x, n):
    y = x[:1]
    for at in range(n):
        y = np.sin(y[:1] * x[: at + 1]) + y[-1:]
    return score(y)


@case(vector_and(3))
def lengths_swap_in_a_loop(x, n):
    a, b = x[:1] * 1.0, x * 1.0
    for _ in range(n):
        a, b = np.sin(b), np.cos(a)
        x = x * a + b
    return score(x)


@case(vector_and(2))
def rank_grows_in_a_loop(x, n):
    y = x[0]
    for _ in range(n):
        y = np.sin(np.multiply.outer(x[:2], y))
    return np.sum(y)


@case(vector_and(1))
def length_from_a_variable_that_is_one(x, n):
    return score(np.full(n, x[0]) * x) + score(x[:n] * x[n : n + 3]) + np.sum(x[n:2] * x[1:])


@case(vector)
def slices_shortened_alike_from_different_ends(x):
    y = x[:2]
    return np.sum(y[1:] * x[1:]) + np.sum(y[2:] * y[:-2]) + np.sum(x[1:-4] * x[:-1])


@case(vector)
def leading_ones_are_dropped_in_a_write(x):
    y = np.zeros(6)
    y[:] = (x * x)[None, None]
    y[:3] += x[3:]
    return score(y)


@case(vector)
def mask_and_slice_and_array_in_one_index(x):
    cube = np.sin(x[:2, None, None] * x[:3, None] + x[2:])
    cube[[0, 1], :, [3, 3]] = x[:3] ** 2
    cube[1, np.array([True, False, True])] *= x[2:]
    cube[..., None, 0][0] += x[5]
    cube[0][:, [1, 1]] = x[4:]
    return score(cube)


@case(vector)
def negative_and_positive_indices_name_one_element(x):
    y = x * x
    y[[-1, 5, 0]] = x[:3]
    y[np.array([-6, 0])] *= x[3:5]
    return score(y)


@case(vector_and(1))
def scalar_mask_as_an_index(x, n):
    y = x * x
    y[n > 0] *= x[0]
    y[x[0] > 5.0] = 0.0
    return score(y[True])


@case(vector)
def integer_array_truncates_what_is_written(x):
    counts = np.zeros(6, int)
    counts[:] = 3.3 * x
    counts[0] += x[1] + 2.0
    return np.sum(counts * x)


@case(vector, rtol=1e-4, exact=lambda x: (4 * x,), smooth=False)
def single_precision_buffer_in_between(x):
    y = np.zeros(6, np.float32)
    y += x
    y[:] *= x
    return 2.0 * np.sum(y)


@case(vector)
def value_is_used_twice_by_one_operation(x):
    y = x * 1.0
    y *= y
    y -= y[::-1]
    y /= 2.0 + y * y
    m = np.outer(y, x)
    m += m.T
    m @= m
    y **= 2
    return np.sum(np.sin(m)) + score(y)


@dataclass
class Log:
    entries: list = field(default_factory=list)
    best: float = np.inf

    def note(self, value):
        self.entries.append(value)
        if value < self.best:
            self.best = value


@case(vector_and(4))
def object_with_a_growing_list_in_a_loop(x, n):
    log = other = Log()
    for at in range(n):
        log.note(x[at] ** 2)
        if at == 1:
            log = Log()
    return sum(log.entries) * other.best + sum(other.entries)


@case(vector_and(3))
def loop_variable_outlives_a_break(x, n):
    for row in np.outer(x, x):
        for value in row[:n]:
            if value > 1.0:
                break
        else:
            continue
        break
    return value * score(row)


@case(vector_and(3))
def loop_steps_by_a_variable_and_stops_early(x, n):
    total = 1.0
    for at in reversed(range(5, -1, 1 - n)):
        total = np.sin(total * x[at])
        if at > 2:
            break
    return total


@case(vector_and(2))
def walrus_in_a_comprehension_and_a_while(x, n):
    total = 0.0
    sums = [(total := np.sin(total + value)) for value in x]
    while (total := total * x[n] * 0.5) > 0.01:
        sums.append(total)
    return sum(sums) + total


@case(vector_and(2))
def optional_value_is_set_in_a_loop(x, n):
    previous, total = None, 0.0
    for value in x[: n + 2]:
        if previous is not None:
            total += np.sin(value * previous)
        previous = value
    return total


@case(vector_and(0))
def variable_that_no_path_sets_is_missed_by_a_handler(x, n):
    try:
        if n > 0:
            late = x[0] * x[1]
        result = late * x[2]
    except NameError:
        result = x[3] ** 2
    return result


@case(vector_and(7))
def loop_fails_part_way_in_a_handler(x, n):
    y, total, seen = x * 1.0, 0.0, []
    try:
        for at in range(n):
            y[0] = np.sin(y[0] * x[at])
            total += y[0]
    except IndexError:
        seen.append(at)
    return total * score(y) * seen[0]


@case(vector_and(3))
def two_results_of_a_stretch_are_one_array(x, n):
    with np.errstate(all="ignore"):
        for _ in range(n):
            a = b = np.sin(x)
            c, d, e = np.sin(x), a[1:], np.zeros(6)
            f = np.zeros(6)
    a[1] = x[0]
    e[0] = x[1]
    return score(b) * score(c) * score(d) + score(e + 2.0 * f)


@case(vector_and(3))
def buffers_swap_in_a_stretch_and_are_seen_outside(x, n):
    first, second = old, new = x * 1.0, np.zeros(6)
    with np.errstate(all="ignore"):
        for _ in range(n):
            new[1:] = np.sin(old[:-1] * old[1:])
            old, new = new, old
    old[0] = x[1]
    return score(first) * score(second)


@case(vector)
def one_scalar_fills_two_results(x):
    def both(value):
        square = value * value
        return square, square, float(square), +square

    with np.errstate(all="ignore"):
        a, b, c, d = both(float(x[0]))
    with np.errstate(all="ignore"):
        return a * b**2 * c**3 * np.sin(d)


@case(vector)
def equal_constants_of_different_types(x):
    a, b, c = np.full(2, 1), np.full(2, 1.0), np.full(2, True)
    a[0] = b[0] = c[0] = 3.3 * x[0]
    return np.sum((a + b + c) * x[1]) + math.copysign(1.0, -0.0) * x[2] + math.copysign(1.0, 0.0)


def overwrite_if(array, n):
    def overwrite():
        if n:
            array[0] = -1.0

    return overwrite


@case(vector_and(2))
def branch_is_the_first_to_read_an_input_that_it_writes(x, n):
    y = x * x
    with np.errstate(all="ignore"):
        overwrite_if(y, n)()
        for at in range(n):
            y[at + 1] = 0.5
    return score(y)


@case(vector_and(2))
def function_defined_in_a_loop_assigns_two_scopes_out(x, n):
    y = x

    def outer():
        for _ in range(n):

            def inner():
                nonlocal y
                y = np.sin(y)

            inner()
        return iter(y)

    return next(outer()) * score(y)


def early_exit(x, w, a, n):
    if n:
        x += [a for _ in x]
        if n > 1:
            return np.sum(w) if n > 1 else a
    return np.sin(a)


EARLY_EXIT_GRADIENT = ad.grad(early_exit, (0, 1, 2))


@case(lambda rng: (*rng.uniform(0.5, 1.5, (2, 4)), 0.7, 1), wrt=(0, 1, 2))
def arm_whose_second_derivative_leaves_nothing_to_emit(x, w, a, n):
    dx, dw, da = EARLY_EXIT_GRADIENT(x, w, a, n)
    return np.sum(2.0 * dx) + np.sum(3.0 * dw) + da
