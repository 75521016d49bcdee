"""The passes that exist for speed or memory change no number, and take effect where they should."""

import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import as_if_large, check, slope

import adcompiler as ad

X = np.array([0.3, -1.2, 0.8, 0.5])
W = np.array([1.0, 2.0, -3.0, 0.7])


def filled(x):
    out = np.zeros(4)
    for i in range(4):
        out[i] = np.sin(x[i] * x[i - 1])
    return out @ (W * x)


def filled_from_below_zero(x):
    out = np.zeros(4)
    for i in range(-2, 4):
        out[i] = x[i] * (i + 3)
    return out @ (W * x)


def filled_with_an_offset_that_wraps(x):
    out = np.zeros(3)
    for i in range(4):
        out[i - 1] = x[i] * x[0]
    return out @ W[:3]


def filled_twice(x):
    out = np.zeros(4)
    for j in range(2):
        for i in range(4):
            out[i] = x[i] * x[j]
    return out @ W


def filled_over_active_values(x):
    out = x * x
    for i in range(1, 3):
        out[i] = np.sin(x[i])
    return out @ W


def filled_and_read(x):
    out = np.ones(4)
    for i in range(1, 4):
        out[i] = x[i] * out[i - 1]
    return out @ W


def filled_in_a_branch(x):
    out = np.zeros((4, 4))
    for i in range(4):
        for j in range(4):
            if x[i] > x[j]:
                out[i, j] = x[i] / x[j]
    return W @ out @ x


def accumulated(x):
    total, other = x[0], 0.0
    for i in range(4):
        total -= x[i] ** 3
        other = x[i] * x[1] - other
    return total * other


def accumulated_and_reset(x):
    total = 0.0
    for i in range(4):
        total = total + x[i] * x[0] if i != 1 else x[2]
    return np.sin(total)


def accumulated_twice_over(x):
    total = x
    for _ in range(3):
        total = total + total
    return total @ x


def accumulated_by_broadcasting(x):
    total = x[:1]
    for i in range(3):
        total = total + x * x[i]
    return total @ W


@pytest.mark.parametrize(
    "f", [f for name, f in list(globals().items()) if name.startswith(("filled", "accumulated"))]
)
def test_loops_that_fill_or_accumulate(f):
    check(f, X)


def test_a_fill_is_not_undone_element_by_element():
    def writes_zeros(f):
        return "] = 0.0" in ad.source(f, X, stage="backward")

    assert not writes_zeros(filled)
    assert writes_zeros(filled_twice)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum((x - W) ** 2 + (np.sin(x) - 1) ** 2),
        lambda x: np.sum((1 - x) ** 2 - 3 * (W - x**2) ** 2),
        lambda x: np.sum(3 * (W - x**2) ** 2 + (1 - x) ** 2),
        lambda x: np.sum((x - 1) ** 2 + 5 * (x**2 + W) ** 2),
        lambda x: np.sum(np.sin(x) ** 2 / W + np.cos(x * W) ** 2),
    ],
)
def test_terms_with_a_common_factor(f):
    check(f, X)


def test_a_common_factor_is_applied_once():
    text = ad.source(lambda x: np.sum((x - W) ** 2 + (x - X) ** 2), X, stage="backward")
    assert text.count("2.0 *") == 1


def test_reused_buffers_are_never_the_callers():
    def f(x, data):
        y = np.exp(x * data)
        view = y[::-1]
        return np.sum(y * np.sin(view) * data), y

    x, data = X.copy(), W.copy()
    with as_if_large():
        found, y = ad.grad(f, has_aux=True)(x, data)
    assert_allclose([x, data, y], [X, W, np.exp(X * W)])
    assert_allclose(found, W * y * (W * np.sin(y[::-1]) + (W * y)[::-1] * np.cos(y)))


def peak(f, *args):
    f(*args)
    tracemalloc.start()
    try:
        f(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_backward_pass_works_in_what_was_saved():
    x = np.linspace(0, 1, 50_000)
    assert peak(ad.grad(lambda x: np.exp(np.exp(np.exp(x))).sum()), x) < 3.5 * x.nbytes


def chain(x, steps):
    a, b, c, d = x
    for _ in range(steps):
        a, b, c, d = np.sin(a * b), np.sqrt(abs(b * c)), c / (2 + d * d), d**3 * a
    return a + b + c + d


def test_packed_tapes_give_the_same_numbers_and_no_exceptions():
    assert ".pack(" in ad.source(chain, X, 3)
    check(chain, X, 2)
    # The root is infinitely steep here, but zero wins.
    assert_allclose(ad.grad(chain)(np.array([0.0, 1.0, 0.0, 0.0]), 1), [1, 0, 0.5, 0])


def test_a_root_of_a_negative_element_is_nan_not_complex():
    def f(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i] ** 1.5 * x[i - 1]
        return total

    with np.errstate(invalid="ignore"), as_if_large():
        found = ad.grad(f)(X)
    assert found.dtype == float
    assert np.isnan(found[1])


def test_the_callers_error_state_is_left_alone():
    with np.errstate(all="raise"):
        assert ad.grad(lambda x: np.sum(np.sqrt(x) * [0.0, 1.0]))(np.array([0.0, 4.0]))[1] == 0.25
        assert np.geterr()["divide"] == "raise"


GRID = np.sin(np.arange(20.0)).reshape(5, 4)


@pytest.mark.parametrize("grid", [GRID, np.asfortranarray(GRID), GRID[::-2], GRID[:0]])
@pytest.mark.parametrize(
    "f",
    [
        lambda a, x: np.sum(np.exp(a * x) * np.tanh(a + x[None]) / (2 + a * a)),
        lambda a, x: np.sum(np.where(a > 0.1, np.sin(a) * x, a**3) * a[:, :1]),
        lambda a, x: np.sum(np.cos(a - np.sum(a * x)) * (a[::-1] + 1)),
        lambda a, x: np.sum(abs(np.exp(1j * a * x) + a * 0.5)),
    ],
)
def test_arithmetic_in_blocks(f, grid):
    with as_if_large():
        check(f, grid, X, order=1)


def test_blocks_keep_the_dtype():
    def f(x):
        return np.sum(np.exp(-x * x) * (3 * x + 1) * (x - 2))

    x = np.linspace(-1, 1, 300_001, dtype=np.float32)
    assert "block_length" in ad.source(f, x)
    found = ad.grad(f)(x)
    assert found.dtype == np.float32
    assert_allclose(found, np.exp(-x * x) * (6 * x - 5 - 2 * x * (3 * x + 1) * (x - 2)), atol=1e-5)


def diffused(u, k):
    for _ in range(2):
        u = u.copy("K")
        u[1:-1, 1:-1] += k * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) ** 2
    return np.sum(np.sin(u))


def summed_in_place(u, k):
    u = u * k
    u[1:, 1:] += u[:-1, 1:] + u[1:, :-1] + u[:-1, :-1]
    return np.sum(np.sin(u))


@pytest.mark.parametrize("f", [diffused, summed_in_place])
def test_stencils_add_to_all_their_windows_at_once(f):
    assert "add_to_windows" in ad.source(f, GRID, 0.3, stage="backward")
    for shape in (9, 8), (3, 3), (1, 5), (2, 2), (8, 9, 2):
        u = np.sin(np.arange(np.prod(shape))).reshape(shape)
        check(f, u, 0.3, order=1)
        check(f, np.asfortranarray(u), 0.3, order=1)


ROWS = np.arange(300) * 7 % 9 - 4


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "f",
    [
        lambda a: np.sum(np.sin(a[ROWS]) * W),
        lambda a: np.sum(np.sin(a[:, ROWS % 4]) * a[:, :1]),
        lambda a: np.sum(np.sin(a[ROWS[:, None], ROWS[:3] % 4]) * W[:3]),
        lambda a: np.sum(np.sin(a[ROWS, 1]) * a[ROWS, ROWS[:1] % 4]),
        lambda a: np.sum(np.sin(a[0][ROWS.reshape(-1, 4) % 4]) * W),
        lambda a: np.sum(a.reshape(5, 2, 2)[ROWS, :, ROWS % 2] ** 2 * W[:2]),
    ],
)
def test_large_gathers(f, order):
    check(f, GRID.copy(order))


Bond = namedtuple("Bond", "first second length")
BONDS = [Bond(n % 4, (n + 1 + n % 3) % 4, 0.01 * n) for n in range(200)]


def strain(x, bonds):
    total = 0.0
    for i, j, length in bonds:
        total += (abs(x[i] - x[j]) - length) ** 2
    for n in range(len(bonds) - 1):
        total += x[bonds[n + 1][0]] * bonds[n][-1]
    return total


def test_a_long_list_of_tuples_is_one_loop():
    assert "for n in range" in ad.source(strain, X, BONDS)
    gradient, u = ad.grad(strain), W / 4
    mixed = [*BONDS, Bond(0, 1, 2)]
    for bonds in (
        BONDS,
        [tuple(bond) for bond in BONDS],
        BONDS[:3],
        [],
        mixed,
        [*BONDS, [0, 1, 2.0]],
    ):
        want = slope(lambda x, bonds=bonds: strain(x, bonds), (X,), (u,))
        assert_allclose(gradient(X, bonds) @ u, want, rtol=1e-7)


def test_a_long_list_of_tuples_may_hold_active_values():
    def f(x):
        bonds = []
        for bond in BONDS[:130]:
            bonds.append(bond._replace(length=bond.length * x[2]))
        return strain(x, bonds)

    check(f, X, order=1)
    check(strain, X, BONDS[:130], order=1)


class Term:
    def __init__(self, weight):
        self.weight = weight

    def of(self, x):
        return self.weight * x


def test_one_of_many_objects_may_differ_later():
    terms = [Term(1.0) for _ in range(200)]
    gradient = ad.grad(lambda x: sum(term.of(x) for term in terms))
    assert gradient(1.0) == 200
    terms[5].weight = 3
    assert gradient(1.0) == 202
    terms[5] = Term(1.0)
    terms[6].of = lambda x: 5 * x
    assert gradient(1.0) == 204
    terms[6] = Term(1.0)
    ad.defvjp(terms[7].of)(lambda x: (x, lambda dy: (11 * dy,)))
    assert gradient(1.0) == 210


def test_a_change_to_one_of_many_objects_is_not_lost():
    def f(term, terms):
        term.weight = term.weight**2
        return sum(other.of(1.0) for other in terms)

    terms = [Term(3.0) for _ in range(200)]
    with pytest.raises(ad.DifferentiationError):
        ad.grad(f)(terms[0], terms)


@pytest.mark.parametrize(
    ("index", "distinct"),
    [
        (lambda rows, columns: (columns, rows), True),
        (lambda rows, columns: (rows, rows), False),
        (lambda rows, columns: (rows, 1), False),
        (lambda rows, columns: (rows // 2, columns), False),
    ],
)
def test_only_places_that_may_repeat_are_searched_for_the_last_write(index, distinct):
    def f(x):
        out = np.ones((3, 3))
        out[index(*np.tril_indices(3, -1))] = x[:3]
        return np.sum(np.sin(out) * W[:3])

    check(f, X, order=1)
    assert ("last_writes" not in ad.source(f, X)) is distinct


def test_a_cotangent_of_either_kind_meets_a_single_precision_array():
    def f(x, w):
        try:
            return x @ w / 2
        except ValueError:
            return 0.0

    x = np.array([1.0, 3.0], np.float32)
    by_x, by_w = ad.grad(f, (0, 1))(x, np.array([4.0, 6.0]))
    assert (by_x.tolist(), by_w.tolist()) == ([2.0, 3.0], [0.5, 1.5])


def test_a_batch_of_products_is_never_laid_out_before_it_is_summed():
    def f(stack, matrix):
        return np.sum(np.sin(stack @ matrix)) + np.sum(np.sin(matrix @ np.swapaxes(stack, -1, -2)))

    rng = np.random.default_rng(0)
    args, gradient = (rng.normal(size=(20, 10, 1, 100)), np.eye(100)), ad.grad(f, (0, 1))
    gradient(*args)
    tracemalloc.start()
    gradient(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * args[0].nbytes
    check(f, args[0][:2, :2, :, :3], rng.normal(size=(3, 3)))


def test_outer_products_into_one_matrix_are_one_product():
    def f(a, x):
        return np.sum(np.sin((1.5 * a) @ np.sin(x @ a) + a @ x)) + np.sum(a * a)

    args = np.outer(X, W), X
    with as_if_large():
        text = ad.source(f, *args, stage="backward")
        check(f, *args)
    assert "sum_of_outers" in text
    assert "np.outer" not in text


@pytest.mark.parametrize(
    "shapes", [((5, 3, 2), (3, 2, 4)), ((5, 1, 2), (3, 2, 4)), ((1, 3, 2), (3, 1, 1))]
)
def test_a_sum_of_broadcast_products_is_a_matrix_product(shapes):
    def f(patches, filters):
        return np.sum(np.sin(np.sum(patches[..., None] * filters[None], axis=(1, 2))))

    args = [np.random.default_rng(0).normal(size=shape) for shape in shapes]
    with as_if_large():
        assert "sum_of_product" in ad.source(f, *args, argnums=(0, 1))
        check(f, *args)


@pytest.mark.parametrize("order", "CF")
def test_a_contraction_lies_in_memory_as_the_sum_would(order):
    def f(x, a, b):
        y = np.sum(a[None, :, :] * b[:, None, :], axis=2)
        y.ravel()[::21] = 0.0
        return np.sum(y * x)

    rng = np.random.default_rng(0)
    x, a, b = (np.array(rng.normal(size=n), order=order) for n in ((25, 20), (20, 30), (25, 30)))
    assert ad.value_and_grad(f)(x, a, b)[0] == pytest.approx(f(x, a, b))
