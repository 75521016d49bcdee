"""In-place writes, views and aliasing."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cases.registry import case

WORKSPACE = np.zeros(6)
ANCHOR = np.array([0.6, 0.9, 1.3])


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


def matrix(rng):
    return (rng.uniform(0.5, 1.5, (3, 3)),)


def score(a):
    """A non-linear total that weighs every position differently."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


@case(vector)
def element_and_slice_writes_kill_the_old_value(x):
    y = x * x
    y[0] = y[0] * y[1]
    y[2:4] = y[0]
    y[-1] = 3.0
    return score(y)


@case(vector)
def mask_computed_from_the_array_it_overwrites(x):
    y = x.copy()
    y[y > 1.0] = 0.5 * x[1]
    y[y < 0.6] *= x[0]
    return score(y)


@case(vector)
def fancy_write_with_repeated_indices_keeps_the_last(x):
    y = x * 2.0
    y[[1, 3, 1, 1]] = x[:4] ** 2
    return score(y)


@case(vector)
def fancy_increment_counts_once_but_add_at_counts_all(x):
    index = np.array([0, 2, 0, 0])
    once, every = x[:3] * 1.0, x[:3] * 1.0
    once[index] += x[2:]
    np.add.at(every, index, x[2:])
    return score(once) * score(every)


def doubled(value):
    value += value
    return value


@case(vector)
def plus_equals_mutates_arrays_and_rebinds_floats(x):
    number, zero_dim, array = x[0] * x[1], np.array(x[2]), x[3:] * 1.0
    results = doubled(number) + doubled(zero_dim) + doubled(array)
    return score(results * number * zero_dim * array)


@case(vector)
def alias_chosen_at_run_time(x):
    a, b = x * 2.0, x * x
    for value in x[:2]:
        target = a if value > 1.0 else b
        target *= a
    return score(a) * score(b)


@case(matrix)
def views_see_later_writes_but_elements_do_not(a):
    b = a * 1.5
    row, column, element = b[0], b.T[1], b[0, 1]
    column *= row
    b[0, 0] = element * a[2, 2]
    return score(row) * element + score(b)


@case(matrix)
def reshape_is_a_view_or_a_copy(a):
    b = a * a
    view, copy = b.reshape(-1), b.T.reshape(-1)
    view[1] *= a[0, 0]
    copy[2] *= a[1, 1]
    return score(b) * score(copy)


@case(lambda rng: (np.asfortranarray(rng.uniform(0.5, 1.5, (2, 3))),))
def fortran_ordered_argument_decides_what_is_a_view(a):
    """Copies and shadows must keep the memory order of what they stand for."""
    a.T.reshape(-1)[1] *= a[1, 2]
    a.reshape(-1)[2] = 0.0
    return score(a.ravel(order="K"))


@case(
    lambda rng: (rng.uniform(0.5, 1.5, (3, 3))[:, :2],),
    exact=lambda a: (2 * a,),
    smooth=False,
)
def strided_argument_reshapes_to_a_copy(a):
    """On a contiguous copy of the argument the write would reach `a`."""
    flat = a.reshape(-1)
    flat[0] = 0.0
    return np.sum(a * a)


@case(vector)
def overlapping_slices(x):
    y = x * x
    y[1:] += y[:-1]
    y[:-1] = y[1:]
    y *= y[::-1]
    return score(y)


@case(vector)
def out_argument_is_also_an_input(x):
    y = x + 0.5
    np.multiply(y, y, out=y)
    same = np.sin(y, y)
    np.divide(x, same + 2.0, out=y, where=x > 0.6)
    return score(same)


@case(vector)
def out_argument_with_a_casting_rule(x):
    bins = np.zeros(len(x), int)
    np.multiply(x, 0.1, out=bins, casting="unsafe")
    return score(np.add(x * x, bins, casting="same_kind"))


@case(matrix)
def fill_diagonal_overwrites(a):
    b = a @ a.T
    np.fill_diagonal(b, a[0] * a[1, 1])
    return score(b)


def relax(target, source):
    target[0] = source[0] * source[1]
    target[1] = source[0] * source[2]


@case(vector)
def callee_mutates_its_argument_with_and_without_aliasing(x):
    y = x * 1.1
    relax(y[3:], x)
    relax(y, y)
    return score(y)


@case(vector)
def differentiated_argument_is_mutated(x):
    x -= x.mean()
    x[0] = x[1] * x[2]
    return score(x)


@case(vector)
def result_overwritten_after_it_was_used(x):
    """The adjoints of `exp` and of the product both need the old `y`."""
    y = np.exp(x)
    total = np.sum(y * y)
    y[:] = x
    return total * y[0]


@case(vector)
def inactive_array_overwritten_after_use(x):
    weights, total = np.ones(6), 0.0
    for step in range(3):
        total += np.sum(weights * x) ** 2
        weights[step] = 5.0
    return total


@case(vector)
def index_array_and_index_list_overwritten_after_use(x):
    array, listed = np.array([0, 1, 1]), [2, 3, 5]
    y = x[array] * x[listed]
    array += 3
    listed.reverse()
    return score(y)


@case(lambda rng: (rng.uniform(0.5, 1.5, 6), np.random.default_rng(5)))
def c_routine_refills_an_inactive_array_after_use(x, rng):
    """Neither call touches an active value, yet both destroy what the adjoint needs."""
    noise, order, total = np.empty(6), np.arange(6), 0.0
    for _ in range(3):
        rng.standard_normal(out=noise)
        rng.shuffle(order)
        total += np.sum(noise * x[order]) ** 2
    return total


@case(lambda rng: (rng.uniform(0.5, 1.5, 6), np.zeros(6)))
def workspace_in_an_argument_that_is_not_differentiated(x, work):
    work[:] = x * x
    work[1:] *= x[:-1]
    return score(work)


def clear_workspace():
    WORKSPACE[:3].fill(1.0)


@case(vector)
def global_workspace_cleared_by_a_callee_without_arguments(x):
    WORKSPACE[:] = x * x
    first = score(WORKSPACE)
    clear_workspace()
    return first * score(WORKSPACE)


@case(vector)
def buffer_swap_in_a_time_loop(x):
    old, new = x.copy(), np.zeros(6)
    for _ in range(5):
        new[1:-1] = old[1:-1] + 0.2 * old[1:-1] * (old[2:] - old[:-2])
        old, new = new, old
    return score(old) + score(new)


@case(vector)
def repeated_row_is_one_object(x):
    rows, arrays = [[0.0, 1.0]] * 3, [np.ones(2)] * 3
    for i in range(3):
        rows[i][0] += x[i] * x[i + 1]
        arrays[i] *= x[i + 3]
    return rows[0][0] * score(arrays[1])


@case(vector)
def garbage_in_an_empty_array_stays_out_of_the_gradient(x):
    buffer = np.empty(8)
    buffer.fill(np.nan)
    buffer[:6] = x
    buffer *= x[0]
    return score(buffer[:6])


@case(vector)
def write_into_an_int_array_truncates(x):
    counts = np.zeros(6, dtype=int)
    counts[:] = 3.0 * x
    counts[0] = 7.0 * x[1]
    return score(counts * x)


@case(vector)
def views_whose_elements_share_memory(x):
    """`shadow_view += adjoint` loses terms when the view overlaps itself."""
    y = x * x
    held = [np.broadcast_to(y, (3, 6)), sliding_window_view(y, 3)]
    y[2] *= x[0]
    return score(held[0]) + score(held[1])


@case(vector)
def conversions_that_may_or_may_not_copy(x):
    y = x * x
    np.asarray(y)[0] *= x[1]
    y.astype(np.float64, copy=False)[1] *= x[2]
    np.array(y)[2] = 0.0
    np.ascontiguousarray(y[::2])[2] = 0.0
    return score(y)


@case(vector)
def sum_hands_one_adjoint_to_two_mutated_operands(x):
    a, b = x * x, np.sin(x)
    a[0] = x[1]
    b[1] = x[2]
    return score(a + b)


@case(vector)
def local_array_escapes_late_and_is_written_through_the_heap(x):
    y = np.exp(x)
    before = score(y)
    box = {"data": y[2:]}
    box["data"][0] = before * x[0]
    return score(y)


@case(lambda rng: (ANCHOR,))
def argument_is_also_a_global_constant(x):
    return score(x * ANCHOR)


def same_array_twice(rng):
    x = rng.uniform(0.5, 1.5, 3)
    return x, x


@case(same_array_twice, wrt=(0, 1))
def same_array_passed_twice_gives_two_partials(x, y):
    return score(x * y * y)


@case(
    same_array_twice,
    exact=lambda x, out: (np.array([0.0, 10 * x[1], 2 * x[2]]),),
    may_refuse=True,
    smooth=False,
)
def output_argument_aliases_the_differentiated_one(x, out):
    """Copying `x` on entry hides the write and changes the value itself."""
    out[0] = 2.0 * x[1]
    return np.sum(x * x)
