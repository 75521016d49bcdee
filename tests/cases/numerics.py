"""Shapes, dtypes and the points where a textbook partial gives NaN."""

import math

import numpy as np

from cases.registry import case


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


def values(*entries):
    return lambda rng: (np.array(entries),)


@case(lambda rng: (rng.normal(size=(3, 1)), rng.normal(size=(2, 1, 4)), 0.7), wrt=(0, 1, 2))
def broadcasting_both_ways(a, b, c):
    return np.sum(np.sin(a * b + c) / (2.0 + b * b))


def weighted(a, b):
    return np.sum(np.sin(a * b))


@case(vector)
def same_rank_broadcasts_on_one_call_only(x):
    """Code specialised on rank alone must still look at lengths of one."""
    return weighted(x, x[::-1]) * weighted(x[:1], x) + weighted(x, x[2:3])


@case(lambda rng: (np.array(0.8), rng.normal(size=3)), wrt=(0, 1))
def zero_dimensional_arrays(scale, x):
    cell = np.zeros(())
    cell[...] = scale * x[0]
    return np.sum(x * cell) * scale[()] + cell.item() ** 2


@case(lambda rng: (rng.normal(size=3), np.zeros((0, 3))), wrt=(0, 1))
def empty_arrays(x, nothing):
    joined = np.concatenate([nothing @ x, x[3:], x * x])
    return np.sum(nothing * x) + np.prod(x[:0]) * np.sum(joined * x)


@case(
    lambda rng: (rng.uniform(0.5, 1.5, 4).astype(np.float32),),
    exact=lambda x: (2 * x * np.arange(4.0) + np.cos(x),),
    smooth=False,
    rtol=1e-4,
)
def float32_argument_gets_a_float32_gradient(x):
    return np.sum(x * x * np.arange(4.0)) + np.sum(np.sin(x))


@case(vector)
def complex_intermediates(x):
    z = np.exp(1j * x[:3]) * (x[3:] + 2j)
    return np.sum(np.abs(z + 1.0) * np.angle(z)) + (z[0] * np.conj(z[1]) / z[2]).imag


@case(lambda rng: (rng.normal(size=3) + 1j * rng.normal(size=3),))
def complex_argument(z):
    return np.vdot(z, z * z).real + np.sum(np.log(z).imag)


@case(vector)
def write_through_the_real_and_imaginary_views(x):
    z = np.zeros(3, dtype=complex)
    z.real = x[:3]
    z.imag[:] = x[3:] ** 2
    return np.sum((z * z * z).real)


@case(values(0.0, 1.3))
def zeroth_and_first_powers_at_zero(x):
    return np.sum(x[:, None] ** np.arange(4)) + float(x[0]) ** 0 + float(x[0]) ** 1


@case(lambda rng: (1.7,))
def zero_to_an_active_power(p):
    return np.sum(np.array([0.0, 2.0]) ** p) + 0.0**p


@case(values(0.0, -1.5, 2.0))
def square_at_zero_and_of_a_negative(x):
    """The unused partial with respect to the exponent holds the log of the base."""
    return np.sum(x**2 + np.power(x, 3.0)) + math.pow(x[1], 2)


@case(values(0.0, 0.0, 0.0), smooth=False)
def squared_norm_at_zero(x):
    """First order only: the norm has a kink here."""
    return np.linalg.norm(x) ** 2 + np.sum(x * np.arange(1.0, 4.0))


@case(values(-1.0, 0.5, 2.0))
def where_with_nan_in_the_unselected_branch(x):
    with np.errstate(all="ignore"):
        return np.sum(np.where(x > 0, x * np.log(x), x * x))


@case(values(800.0, 0.5, -1.0))
def where_with_inf_in_the_unselected_branch(x):
    with np.errstate(all="ignore"):
        return np.sum(np.where(x > 30.0, x, np.log1p(np.exp(x))))


@case(lambda rng: (rng.normal(size=(3, 2)),))
def masked_square_root_of_a_zero_diagonal(points):
    offsets = points[:, None] - points[None, :]
    distances = np.sqrt(np.sum(offsets**2, axis=-1))
    return np.sum(1.0 / distances[~np.eye(3, dtype=bool)])


@case(values([2.0, 0.0, 3.0], [0.0, 0.0, 1.5], [0.5, 1.5, 2.5]))
def prod_with_no_one_and_two_zeros(a):
    return np.sum(np.prod(a, axis=1) * np.array([1.0, 2.0, 3.0]))


@case(vector)
def max_ties_between_copies_of_one_value(x):
    """However a tie is split, the shares must add up to one."""
    y = x * x
    tied = np.array([y[5], y[0], y[5], y[5]])
    return np.max(tied) + np.sum(np.maximum(y, y) * x) + max(y[1], y[1]) + np.median(tied)


@case(vector)
def steps_contribute_nothing_but_remainders_do(x):
    steps = np.floor(3.0 * x) + np.sign(x) + (x > 1.0) + x // 0.3 + int(4.0 * x[0])
    return np.sum(steps * x * x) + (5.0 * x[0]) % x[1]


@case(lambda rng: (rng.uniform(0.5, 1.5),))
def unused_singular_value_stays_out_of_the_gradient(x):
    """The derivative of the square root at zero raises on Python floats."""
    residual = math.sqrt(x - x)
    return x**3 if residual < 1.0 else residual


@case(lambda rng: (rng.uniform(0.5, 1.5, 40_000),), rtol=1e-5)
def large_temporaries_share_a_buffer(x):
    """NumPy reuses the memory of an unnamed temporary of 256 KiB or more."""
    held = [np.exp(x) * 2.0 + x]
    held.append(held[0] * x - 1.0)
    return np.mean(held[0] * held[1])
