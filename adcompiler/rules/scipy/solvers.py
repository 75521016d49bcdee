"""SciPy's linear solvers, and the factorisations made for them."""

from typing import Any

import numpy as np
import scipy.linalg

from adcompiler.rules.numpy.linalg import applied, pair_products
from adcompiler.rules.shared.matrices import (
    adjoint,
    conjugated,
    flipped,
    half_triangle,
    inexact,
    mirrored,
    one_like,
    resized,
    triangle,
    unbatched,
    without_overwriting,
)
from adcompiler.table import constant, device_form, general, portable, restate


def checked(a: Any, check_finite: bool) -> Any:
    a = inexact(a)
    if check_finite and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


def like_solution(a: Any, b: Any, *args: Any, **options: Any) -> Any:
    return np.linalg.solve(one_like(a), one_like(b))


def oriented(a: Any, trans: Any) -> Any:
    return a if trans in (0, "N") else flipped(a) if trans in (1, "T") else adjoint(a)


def part_read(a: Any, lower: bool, unit_diagonal: bool) -> Any:
    if not unit_diagonal:
        return triangle(a, lower)
    return np.tril(a, -1) if lower else np.triu(a, 1)


def substituted(a: Any, x: Any, b: Any, trans: Any, lower: bool, unit_diagonal: bool) -> Any:
    """The solution for `x`, which holds vectors if `b` is one, even in a batch."""
    if b.ndim == 1 and x.ndim > 1:
        return substituted(a, x[..., None], x, trans, lower, unit_diagonal)[..., 0]
    return scipy.linalg.solve_triangular(a, x, trans, lower, unit_diagonal, check_finite=False)


def triangular_pair(name: str) -> Any:
    def vjp(
        g: Any, y: Any, a: Any, b: Any, trans: Any = 0, lower: bool = False,
        unit_diagonal: bool = False, *, check_finite: bool = True,
    ) -> Any:  # fmt: skip
        if trans in (1, "T"):
            gb = conjugated(substituted(a, conjugated(g), b, "N", lower, unit_diagonal))
        else:
            gb = substituted(a, g, b, "C" if trans in (0, "N") else "N", lower, unit_diagonal)
        if name == "b":
            return unbatched(gb, b)
        whole = oriented(pair_products(-gb, conjugated(y), b), trans)
        return unbatched(part_read(whole, lower, unit_diagonal), a)

    def jvp(
        t: Any, y: Any, a: Any, b: Any, trans: Any = 0, lower: bool = False,
        unit_diagonal: bool = False, *, check_finite: bool = True,
    ) -> Any:  # fmt: skip
        if name == "a":
            t = -applied(oriented(part_read(t, lower, unit_diagonal), trans), y, b)
        return substituted(a, t, b, trans, lower, unit_diagonal)

    return vjp, jvp


general(
    scipy.linalg.solve_triangular,
    {name: triangular_pair(name) for name in "ab"},
    holomorphic=False,
    static=["trans"],
    typed_as=like_solution,
)


@device_form(scipy.linalg.solve_triangular)
def triangular_on_device(a: Any, b: Any, *args: Any, **options: Any) -> Any:
    """Beside a batch of matrices, CuPy takes a `b` of lower rank for a batch of vectors."""
    if a.ndim > 2 and b.ndim < a.ndim:
        return scipy.linalg.solve_triangular(a, b[..., None], *args, **options)[..., 0]
    return scipy.linalg.solve_triangular(a, b, *args, **options)


@restate(scipy.linalg.cholesky)
def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    a = checked(a, check_finite)
    return np.linalg.cholesky(a) if lower else np.linalg.cholesky(a, upper=True)


# Whether this SciPy leaves the triangle that it does not read as it was, rather than clearing it.
LEAVES_REST = bool(scipy.linalg.cho_factor(np.array([[2.0, 1.0], [1.0, 2.0]]))[0][1, 0])


@restate(scipy.linalg.cho_factor)
def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    factor = cholesky(a, lower, check_finite=check_finite)
    return factor + part_read(inexact(a), not lower, True) if LEAVES_REST else factor, lower


@restate(scipy.linalg.cho_solve)
def cho_solve(
    c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    c, lower = c_and_lower
    c, b = np.asarray(c), np.asarray(b)
    halfway = scipy.linalg.solve_triangular(
        c, b, "N" if lower else "C", lower, check_finite=check_finite
    )
    return substituted(c, halfway, b, "C" if lower else "N", lower, False)


def as_assumed(a: Any, assume_a: Any, lower: bool) -> Any:
    """The matrix that a routine sees when it assumes this structure."""
    if assume_a in (None, "gen", "general", "banded"):
        return a
    if assume_a in ("her", "hermitian", "pos", "positive definite"):
        return mirrored(a, lower)
    if assume_a in ("sym", "symmetric"):
        return half_triangle(a, lower) + flipped(half_triangle(a, lower))
    if assume_a in ("lower triangular", "upper triangular"):
        return triangle(a, assume_a == "lower triangular")
    if assume_a not in ("diagonal", "tridiagonal"):
        raise ValueError(f"{assume_a} is not a recognized matrix structure")
    width = 0 if assume_a == "diagonal" else 1
    return np.tril(np.triu(a, -width), width)


@restate(scipy.linalg.solve)
def solve(
    a: Any, b: Any, lower: bool = False, overwrite_a: bool = False, overwrite_b: bool = False,
    check_finite: bool = True, assume_a: Any = None, transposed: bool = False,
) -> Any:  # fmt: skip
    a, b = checked(a, check_finite), checked(b, check_finite)
    a, b = np.atleast_2d(a) if a.ndim < 2 else a, np.atleast_1d(b) if b.ndim < 1 else b
    if assume_a in ("pos", "positive definite") and not transposed:
        return cho_solve((cholesky(a, lower, check_finite=False), lower), b, check_finite=False)
    a = as_assumed(a, assume_a, lower)
    return np.linalg.solve(flipped(a) if transposed else a, b)


@restate(scipy.linalg.inv)
def inv(
    a: Any, overwrite_a: bool = False, check_finite: bool = True, *, assume_a: Any = None,
    lower: bool = False,
) -> Any:  # fmt: skip
    return np.linalg.inv(as_assumed(checked(a, check_finite), assume_a, lower))


def row_order(swaps: Any, rows: int) -> Any:
    """The order in which LAPACK's row swaps leave the rows."""
    if swaps.ndim != 1:
        raise NotImplementedError("an LU factorisation is differentiated one matrix at a time")
    order = np.arange(rows, like=swaps)
    if isinstance(swaps, np.ndarray):
        for one, other in enumerate(swaps):
            order[one], order[other] = order[other], order[one]
        return order
    # On a device, each swap becomes a permutation, and those are composed in pairs.
    here, there = order[: len(swaps), None], swaps[:, None]
    steps = np.where(order == here, there, np.where(order == there, here, order))
    while len(steps) > 1:
        steps = np.vstack([steps, order])
        steps = np.take_along_axis(steps[:-1:2], steps[1::2], 1)
    return steps[0] if len(steps) else order


constant(row_order, typed_as=lambda swaps, rows: np.arange(2))
portable(row_order)


def square_factors(lu: Any) -> Any:
    """L and U, each filled up to a square with part of the identity."""
    m, n = lu.shape[-2], lu.shape[-1]
    filler = np.diag(np.arange(n) >= m)
    return resized(np.tril(lu, -1), m, -1) + np.eye(m), resized(np.triu(lu), n, -2) + filler


def between(left: Any, x: Any, right: Any, trans: str) -> Any:
    """`x` divided by L on the left and U on the right, or by their transposes."""
    x = substituted(left, x, x, trans, True, False)
    return flipped(substituted(right, flipped(x), x, "T" if trans == "N" else "N", False, False))


def lu_vjp(g: Any, y: Any, a: Any, *, check_finite: bool = True) -> Any:
    left, right = square_factors(y[0])
    inner = np.tril(flipped(left) @ np.tril(g[0], -1), -1) + np.triu(np.triu(g[0]) @ flipped(right))
    return between(left, inner, right, "T")[np.argsort(row_order(y[1], len(a)))]


def lu_jvp(t: Any, y: Any, a: Any, *, check_finite: bool = True) -> Any:
    left, right = square_factors(y[0])
    inner = between(left, t[row_order(y[1], len(a))], right, "N")
    return left @ np.tril(inner, -1) + np.triu(inner) @ right, None


def like_factors(a: Any, **options: Any) -> Any:
    if np.ndim(a) != 2:
        raise TypeError("it is differentiated one matrix at a time")
    return scipy.linalg.lu_factor(a, **options)


general(scipy.linalg.lu_factor, {"a": (lu_vjp, lu_jvp)}, typed_as=like_factors)


@restate(scipy.linalg.lu_solve)
def lu_solve(
    lu_and_piv: Any, b: Any, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    (lu, swaps), b = lu_and_piv, checked(b, check_finite)
    order = row_order(np.asarray(swaps), len(lu))
    if b.ndim > 2:
        raise NotImplementedError("lu_solve is differentiated for one matrix b at a time")
    if trans == 0:
        return substituted(lu, substituted(lu, b[order], b, 0, True, True), b, 0, False, False)
    x = substituted(lu, substituted(lu, b, b, trans, False, False), b, trans, True, True)
    return x[np.argsort(order)]


@restate(scipy.linalg.lu)
def lu(
    a: Any, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True,
    p_indices: bool = False,
) -> Any:  # fmt: skip
    both, swaps = scipy.linalg.lu_factor(a, check_finite=check_finite)
    m, k, real = len(both), len(swaps), np.real(both).dtype
    left, right = np.tril(both[:, :k], -1) + np.eye(m, k, dtype=real), np.triu(both[:k])
    rows = np.argsort(row_order(swaps, m))
    if permute_l:
        return left[rows], right
    return rows.astype(np.int32) if p_indices else np.eye(m, dtype=real)[rows], left, right


def band_rows(lower: int, upper: int, n: int) -> Any:
    """The matrix row for each place of band storage, and whether it is within the matrix."""
    rows = np.arange(-upper, lower + 1)[:, None] + np.arange(n)
    return rows % n, (rows >= 0) & (rows < n)


def transposed_bands(ab: Any, lower: int, upper: int) -> Any:
    columns, inside = band_rows(upper, lower, ab.shape[1])
    return np.where(inside, ab[np.arange(len(ab))[::-1, None], columns], 0.0)


def band_product(ab: Any, x: Any, lower: int, upper: int) -> Any:
    """The transpose of a band matrix times `x`."""
    rows, inside = band_rows(lower, upper, ab.shape[1])
    ab = np.where(inside, ab, 0.0)
    return np.sum((ab if x.ndim == 1 else ab[..., None]) * x[rows], axis=0)


def outer_bands(left: Any, right: Any, lower: int, upper: int) -> Any:
    """The bands of `left @ right.T`, and nothing more of it."""
    rows, inside = band_rows(lower, upper, len(right))
    products = left[rows] * right
    return np.where(inside, products if right.ndim == 1 else np.sum(products, axis=-1), 0.0)


def banded_vjp_b(
    g: Any, y: Any, l_and_u: Any, ab: Any, b: Any, *, check_finite: bool = True
) -> Any:
    lower, upper = l_and_u
    bands = transposed_bands(ab, lower, upper)
    return scipy.linalg.solve_banded((upper, lower), bands, g, check_finite=False)


def banded_vjp_ab(
    g: Any, y: Any, l_and_u: Any, ab: Any, b: Any, *, check_finite: bool = True
) -> Any:
    return outer_bands(-banded_vjp_b(g, y, l_and_u, ab, b), y, *l_and_u)


def banded_jvp_b(
    t: Any, y: Any, l_and_u: Any, ab: Any, b: Any, *, check_finite: bool = True
) -> Any:
    return scipy.linalg.solve_banded(l_and_u, ab, t, check_finite=False)


def banded_jvp_ab(
    t: Any, y: Any, l_and_u: Any, ab: Any, b: Any, *, check_finite: bool = True
) -> Any:
    lower, upper = l_and_u
    change = band_product(transposed_bands(t, lower, upper), y, upper, lower)
    return banded_jvp_b(-change, y, l_and_u, ab, b)


def like_banded_solution(ab: Any, b: Any, **options: Any) -> Any:
    if ab.ndim > 2 or b.ndim > 2:
        raise TypeError("banded systems are differentiated one at a time")
    return like_solution(ab, b)


general(
    scipy.linalg.solve_banded,
    {"ab": (banded_vjp_ab, banded_jvp_ab), "b": (banded_vjp_b, banded_jvp_b)},
    typed_as=lambda l_and_u, ab, b, **options: like_banded_solution(ab, b),
)


def half_bands(ab: Any, lower: bool) -> Any:
    """The bands with half of the diagonal, and how many lie below and above it."""
    width = len(ab) - 1
    below, above = (width, 0) if lower else (0, width)
    return ab * np.where(np.arange(len(ab)) == above, 0.5, 1.0)[:, None], below, above


def hermitian_solved(
    g: Any, y: Any, ab: Any, b: Any, *, lower: bool = False, check_finite: bool = True
) -> Any:
    return scipy.linalg.solveh_banded(ab, g, lower=lower, check_finite=False)


def hermitian_vjp(
    g: Any, y: Any, ab: Any, b: Any, *, lower: bool = False, check_finite: bool = True
) -> Any:
    gb, (_, below, above) = hermitian_solved(g, y, ab, b, lower=lower), half_bands(ab, lower)
    both = outer_bands(gb, conjugated(y), below, above)
    return -half_bands(both + outer_bands(y, conjugated(gb), below, above), lower)[0]


def hermitian_jvp(
    t: Any, y: Any, ab: Any, b: Any, *, lower: bool = False, check_finite: bool = True
) -> Any:
    t, below, above = half_bands(t, lower)
    change = band_product(transposed_bands(t, below, above), y, above, below)
    change = change + band_product(conjugated(t), y, below, above)
    return hermitian_solved(-change, y, ab, b, lower=lower)


general(
    scipy.linalg.solveh_banded,
    {"ab": (hermitian_vjp, hermitian_jvp), "b": (hermitian_solved, hermitian_solved)},
    holomorphic=False,
    typed_as=like_banded_solution,
)

for solver in ("solve_triangular", "lu_factor", "solve_banded", "solveh_banded"):
    without_overwriting(getattr(scipy.linalg, solver))
