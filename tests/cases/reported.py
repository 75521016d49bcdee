"""Faults that users have reported against other differentiation systems, restated in NumPy."""

from dataclasses import dataclass

import numpy as np

from cases.registry import case


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


@case(vector)
def hand_written_running_maximum_shifts_a_softmax(x):
    peak = x[0]
    for k in range(1, x.size):
        if x[k] > peak:
            peak = x[k]
    mass = 0.0
    for k in range(x.size):
        mass += np.exp(x[k] - peak)
    return peak + np.log(mass)


@case(lambda rng: (rng.uniform(0.5, 1.5, 4), 4))
def conditional_increment_of_an_element_in_a_loop(load, size):
    table = np.zeros((size, size))
    for row in range(size):
        table[row, 1] = 0.5
        if row % 2:
            table[row, row] += load[row]
    return np.sum(table**3)


@case(lambda rng: (rng.uniform(0.5, 1.5, 6), 3))
def value_made_before_a_loop_and_used_only_after_it(x, layers):
    area = x[0] * x[1]
    stress = 0.0
    for layer in range(layers):
        stress += x[2 + layer] ** 2
    return area * np.sqrt(stress)


@case(vector)
def element_updated_by_plain_assignment_counts_once(x):
    force = np.zeros(2)
    for value in x:
        force[0] = force[0] + value * value
    return force[0] ** 2


@dataclass
class Model:
    table: dict
    offset: float


@case(lambda rng: (Model({"rate": rng.uniform(0.5, 1.5)}, rng.uniform(0.5, 1.5)),))
def dict_in_a_field_read_through_a_closure(model):
    def rate():
        return model.table["rate"]

    return rate() ** 3 * np.sin(model.offset)


@case(lambda rng: (rng.normal(size=(3, 2)), 0.8), wrt=(0, 1))
def scalar_written_to_a_repeated_row_counts_once(grid, level):
    filled = grid * grid
    filled[np.array([1, 1, 1])] = level
    return np.sum(np.sin(filled) * grid)


@case(lambda rng: (rng.normal(size=(3, 3)), rng.normal(size=(3, 2))), wrt=(0, 1))
def einsum_with_a_repeated_index_in_one_operand(square, block):
    return np.sum(np.einsum("kk,kj->j", square, block) ** 2)


@case(lambda rng: (np.array([0.0, 0.4]),))
def curvature_of_sinc_at_zero(x):
    return np.sum(np.sinc(x))


@case(lambda rng: (rng.normal(size=3),))
def vector_written_into_a_matrix_with_one_row(x):
    single = np.zeros((1, 3))
    single[:] = x
    return np.sum(single**3)


@case(lambda rng: (np.array([[1.5, 0.0, 2.0, 0.7], [0.0, 1.2, 0.0, 3.0]]),))
def cumulative_product_through_zeros(a):
    return np.sum(np.cumprod(a, axis=1) * np.arange(1.0, 5.0))


class Holder:
    def __init__(self, data):
        self.data = data


SHARED = Holder(np.zeros(6))


@case(vector)
def new_object_wraps_a_buffer_that_a_constant_owns(x):
    borrowed = Holder(SHARED.data)
    borrowed.data[:] = x * x
    return np.sum(SHARED.data * x)


@case(lambda rng: (rng.normal(size=(3, 4)),))
def sum_along_the_axis_that_a_minimum_kept(a):
    return np.sum(np.sin(np.min(a[..., None] * a[0], axis=2, keepdims=True).sum(2)))
