"""Branches, loops, scoping and the less common statement forms."""

import math

import numpy as np

from cases.registry import case


def scalar(rng):
    return (rng.uniform(0.5, 1.5),)


def pair(rng):
    return rng.uniform(0.5, 1.5), rng.uniform(0.5, 1.5)


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


@case(vector)
def early_return_from_nested_loops(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            total = total + x[i] * x[j]
            if total > 2.5:
                return total * x[j]
    return total


@case(vector)
def break_and_continue_in_one_loop(x):
    total = 1.0
    for value in x:
        total = total + value
        if value < 0.6:
            continue
        total = total * value
        if value > 1.25:
            break
        total = np.sin(total)
    return total


@case(vector)
def for_else_taken_and_skipped(x):
    total = x[0]
    for limit in (0.6, 0.1):
        for value in x:
            if value < limit:
                break
            total = total * value
        else:
            total = np.exp(total)
        total = total * value
    return total


@case(scalar)
def while_with_data_dependent_trip_count(x):
    term, total, k = 1.0, 0.0, 0
    while abs(term) > 1e-17:
        total += term
        k += 1
        term *= -x / k
    return total


@case(lambda rng: (rng.uniform(0.5, 1.5), 0))
def zero_trip_loops_keep_the_earlier_value(x, count):
    y = x * x
    for y in [x] * count:
        y = y * 5.0
    while count > 0:
        y = np.cos(y)
        count -= 1
    return y * x


@case(vector)
def variable_defined_in_one_branch_outlives_its_iteration(x):
    total = 0.0
    for value in x:
        if value > 1.0:
            last_large = value * value
        total = total + last_large * value
    return total


@case(vector)
def type_changes_across_iterations(x):
    """The state is None, an int, a float, a vector and a matrix in turn."""
    state = None
    for operand in (0, 2, x[0], x, x[:, None]):
        state = 1 if state is None else state * operand + 1
    return np.sum(np.sin(state))


@case(scalar)
def activity_arrives_after_three_iterations(x):
    """One pass of activity analysis over the loop body finds only `c` active."""
    a = b = c = 1.0
    for _ in range(4):
        a = b * a
        b = c + b
        c = x * c
    return a


@case(pair, wrt=(0, 1))
def tree_recursion(x, y, depth=4):
    if depth == 0:
        return x * y
    return np.sin(tree_recursion(y, x, depth - 1)) + x * tree_recursion(x * y, y, depth - 1)


@case(vector)
def match_on_shape_class_and_guard(x):
    total = 0.0
    for item in (("square", x[0]), {"scale": x[1]}, [x[2], x[3], x[4]], float(x[5]), "skip"):
        match item:
            case ("square", value):
                total += value**2
            case {"scale": factor} if factor > 0:
                total *= factor
            case [first, *rest]:
                total += first * rest[-1]
            case float(value):
                total /= value
    return total


@case(scalar)
def walrus_rebinds_in_the_middle_of_an_expression(x):
    y = x * (x := np.sin(x)) + x
    while (y := y * x) > 1.0:
        pass
    return y


@case(vector)
def chained_comparison_evaluates_the_middle_once(x):
    pending = [x[0], x[1], x[2], x[3]]
    if 0.0 < pending.pop() < 0.9 < x[5]:
        return pending[-1] * pending[0]
    return x[4]


@case(pair, wrt=(0, 1))
def and_or_return_their_operands(x, y):
    nothing = None
    first = nothing or x * y
    second = x and y * y
    third = x or math.log(-1.0)
    return first * second + np.sin(third)


@case(vector)
def conditional_expression_skips_the_invalid_arm(x):
    total = 0.0
    for value in x - 1.0:
        total += math.log(value) if value > 0 else math.sqrt(-value)
    return total


@case(vector)
def starred_unpacking_of_an_array(x):
    first, *middle, last = x
    (a, b), *_ = [middle[:2], *middle]
    return first * a**2 + b * last * middle[-1]


@case(pair, wrt=(0, 1))
def swap_in_a_loop(a, b):
    for _ in range(3):
        a, b = b, a
        a, b = a * b, a
    return a + np.sin(b)


@case(vector)
def assignment_targets_bind_left_to_right(x):
    y = x * x
    i = 0
    i, y[i] = 3, x[1] * x[2]
    j = y[j] = 4
    return y[0] * y[i] + y[j] * y[5]


@case(vector)
def comprehension_variable_does_not_leak(x):
    value = x[0] * x[1]
    squares = [value * value for value in x if value > 0.6]
    x = [x * value for x in x]
    return value * squares[-1] + x[2]


@case(scalar)
def names_that_look_generated(x):
    d_x = x * x
    t0 = d_x + x
    tape = [t0 * d_x]
    dx, _t1, d_t0, x_1 = tape[0] * x, t0 * 2.0, d_x * 3.0, x + 1.0
    ad, rt, store, pullback = dx + _t1, d_t0 * x_1, x / t0, x**3
    return ad * rt + store * pullback


@case(vector)
def locals_shadow_numpy_and_builtins(x):
    """The adjoint needs the real `np`, `range`, `len` and `reversed`."""
    np, len, reversed = x.size, x[0] * x[1], x[2]
    sum = 0.0
    for range in (1, 3, np - 1):
        sum = sum * reversed + x[range] ** len
    return sum


@case(lambda rng: (rng.uniform(0.5, 1.5, 6), 4))
def loop_bound_and_index_rebound_in_the_body(x, count):
    total = 1.0
    for i in range(count):
        count = 1
        total = total * x[i]
        i = 5 - i
        total = total + x[i] * count
    return total * x[i]
