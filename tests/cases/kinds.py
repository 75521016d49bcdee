"""Values whose dtype, rank or Python type depends on the path taken."""

import math

import numpy as np

from cases.registry import case

REPEATS = np.array([2, 0, 2, 1])


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


def vector_and(*rest):
    return lambda rng: (rng.uniform(0.5, 1.5, 6), *rest)


def score(a):
    return np.sum(np.sin(np.real(a)) + np.cos(2 * np.imag(a)) * np.real(a))


@case(vector_and(3))
def real_accumulator_turns_complex_in_a_loop(x, n):
    z, w = x[0], 0
    for at in range(n):
        z = z * np.exp(1j * x[at])
        w += z.conjugate() * x[at + 1]
    return score(z) + score(w)


@case(vector_and(0))
def accumulator_that_would_have_turned_complex(x, n):
    z = x[0] * x[1]
    for at in range(n):
        z = z * np.exp(1j * x[at])
    return abs(z) * score(z * x[2])


@case(vector_and(2))
def real_array_turns_complex_in_a_loop(x, n):
    y = x * 1.0
    for _ in range(n):
        y = y * np.exp(1j * x)
        y[0] = x[1]
        y[1:3] += x[3:5]
    return score(y)


@case(vector_and(3))
def list_mixes_real_and_complex_items(x, n):
    items = [x[0]]
    for at in range(n):
        items.append(items[-1] * (1j + x[at]) if at % 2 else x[at] ** 2)
    return score(np.array(items)) + score(items[0] * items[n])


@case(vector_and(3))
def list_mixes_ints_scalars_and_arrays(x, n):
    items = [0, x[0]]
    for at in range(n):
        items.append(np.sin(items[-1] * x + items[at]))
    return score(sum(items))


@case(vector_and(3))
def list_holds_arrays_of_growing_length(x, n):
    items = []
    for at in range(n):
        items.append(np.sin(x[: at + 1]))
    return score(np.concatenate(items)) * score(items[0] * items[-1])


@case(vector_and(0))
def list_that_stays_empty(x, n):
    items = [x[at] ** 2 for at in range(n)]
    return (sum(items) + np.sum(np.array(items)) + max(items, default=x[1])) * x[0]


@case(vector_and(2))
def integer_array_turns_real_in_a_loop(x, n):
    y = np.arange(6)
    for _ in range(n):
        y = np.sin(y * x)
        y[0] = x[1]
    return score(y)


@case(vector_and(2))
def scalar_accumulator_becomes_the_array_that_it_was_given(x, n):
    y, total = x * 1.0, None
    for _ in range(n):
        if total is None:
            total = y
        else:
            total += np.sin(y)
    return score(y) * score(total)


@case(vector_and(1))
def scalar_or_array_is_updated_through_a_second_name(x, n):
    y = x * 1.0
    first = second = y if n else x[0]
    second *= x[1]
    return score(first) + score(y) * score(second)


@case(vector_and(0))
def scalar_or_array_is_a_scalar_with_a_second_name(x, n):
    first = second = x * 1.0 if n else x[0]
    second *= x[1]
    return score(first) * score(second)


@case(vector_and(3))
def zero_dimensional_array_is_written_in_a_loop(x, n):
    cell = np.array(x[0])
    alias, seen = cell[...], []
    for at in range(n):
        cell *= x[at]
        alias[()] = np.sin(alias)
        seen.append(cell + 0.0)
    return sum(seen) * cell


@case(vector_and(3))
def python_floats_and_math_in_a_loop(x, n):
    a, b = float(x[0]), 1
    for _ in range(n):
        a, b = math.sin(a) ** 2 + b / 3, a % 0.4 + 2**a
    return a * b


@case(vector_and(3))
def booleans_take_part_in_arithmetic(x, n):
    total = False
    for at in range(n):
        total = total + (x[at] > 1.0) * x[at] ** 2 - True
    return total * np.sum((x > 1.0) * x)


@case(vector_and(np.array([3, 1, 1], np.uint8)))
def unsigned_indices_drive_a_loop(x, order):
    total = 1.0
    for at in order:
        for other in range(at, 0, -1):
            total = np.sin(total * x[at] + x[other] ** at)
    return total


@case(vector_and(2))
def shape_tuple_is_built_and_used_in_a_loop(x, n):
    y = x.reshape(2, 3)
    for _ in range(n):
        rows, columns = y.shape
        y = np.sin(y.reshape(columns, rows)) + np.ones(y.shape[::-1]) * y.T
    return score(y)


@case(vector_and(3))
def index_arithmetic_is_redone_in_the_backward_pass(x, n):
    y, at = x * 1.0, 1
    for step in range(n):
        at = (2 * at + step) % 6
        peak = np.argmax(y)
        y[peak] = np.sin(y[at] * y[peak - 1] + y[-step])
    return score(y)


@case(vector_and(3))
def triangular_loops_read_what_they_wrote(x, n):
    m = np.outer(x[:n], x[n:]) + 3 * np.eye(n)
    for k in range(n):
        for i in range(k + 1, n):
            m[i, k:] -= m[i, k] / m[k, k] * m[k, k:]
        m[[k, -1]] = m[[-1, k]] + np.eye(n)[k]
    return score(m)


@case(vector_and(3))
def rows_are_swapped_through_views(x, n):
    m = np.outer(x[:3], x[3:])
    for at in range(n):
        m[0], m[at] = m[at], m[0] * x[at]
        m[1], m[2] = m[2], m[1]
    return score(m)


@case(vector_and(4))
def three_buffers_rotate(x, n):
    old, now, new = x * 1.0, x * x, np.zeros(6)
    for _ in range(n):
        new[1:-1] = np.sin(now[:-2] * now[2:]) - old[1:-1]
        old, now, new = now, new, old
    return score(old) + score(now) * score(new)


@case(vector_and(3))
def loop_carries_a_value_that_it_only_passes_round(x, n):
    a, b, c = x, x * x, np.sin(x)
    for _ in range(n):
        a, b, c = b, c, a
    a = a * 1.0
    a[0] = b[1]
    return score(a * c)


@case(vector_and(0))
def scalar_or_zero_dimensional_array_is_updated_in_place(x, n):
    z = np.array(x[0])
    for _ in range(n):
        z = z + z
    z *= x[1]
    return score(z)


@case(lambda rng: (rng.uniform(0.5, 1.5, 4), rng.uniform(0.5, 1.5, (4, 4)), REPEATS), wrt=(0, 1))
def cotangent_is_updated_through_a_view_of_a_view(x, w, repeats):
    half = 0.5 * x[::-1]
    w[2][repeats] += half
    np.add.at(w, repeats, half[1])
    return np.sum(w.copy())


@case(vector)
def a_flag_set_by_a_numpy_test_is_pythons_bool(x):
    total = 0.0
    for v in x:
        hit = False
        if v > 0.8:
            hit = True
        total += (hit + hit + bool(v > 0) + (v in [x[0], 2.0])) * v**2
    return total + (bool(x[0] > 0) + bool(x[1] > 0)) * x[2]


@case(vector)
def and_and_or_give_numpys_bool_back(x):
    neither, either, between = x[0] > 5 and x[1] > 0, x[0] < 5 or x[1] > 0, 5 < x[0] < 6
    return ~neither * x[0] ** 2 + ~either * x[1] ** 2 + ~between * x[2] ** 2
