"""SciPy's decompositions, norms and structured matrices, mostly in terms of NumPy's."""

from typing import Any

import numpy as np
import scipy.linalg

from adcompiler.rules.numpy.decompositions import SPECTRAL, complex_eig, eigh_jvp, eigh_vjp
from adcompiler.rules.numpy.linalg import default_cutoff
from adcompiler.rules.scipy.solvers import checked
from adcompiler.rules.shared.matrices import adjoint, beside, conjugated, epsilon, mirrored, resized
from adcompiler.rules.shared.scipy_private import private, restate_in
from adcompiler.table import constant, device_form, general, refuse, restate

# SciPy's own code solves through this copy of NumPy's function, which calls private kernels.
COMPATIBLE = private(
    "scipy._external.array_api_compat.numpy.linalg", "scipy._lib.array_api_compat.numpy.linalg"
)
if getattr(COMPATIBLE, "solve", None) is not np.linalg.solve:  # as it is in SciPy 1.13
    restate_in(COMPATIBLE, "solve")(lambda x1, x2, /: np.linalg.solve(x1, x2))


@restate(scipy.linalg.det)
def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    a = checked(a, check_finite)
    wide = np.result_type(a.dtype, float)
    return np.linalg.det(a if a.dtype == wide else a.astype(wide))


@restate(scipy.linalg.norm)
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    return np.linalg.norm(checked(a, check_finite), ord, axis, keepdims)


@restate(scipy.linalg.svd)
def svd(
    a: Any, full_matrices: Any = True, compute_uv: Any = True, overwrite_a: bool = False,
    check_finite: bool = True, lapack_driver: str = "gesdd",
) -> Any:  # fmt: skip
    if lapack_driver != "gesdd" and compute_uv:
        return vectors_by(a, full_matrices, lapack_driver)
    result = np.linalg.svd(checked(a, check_finite), full_matrices, compute_uv)
    return tuple(result) if compute_uv else result


def vectors_by(a: Any, full_matrices: bool, lapack_driver: str) -> Any:
    return scipy.linalg.svd(a, full_matrices, lapack_driver=lapack_driver)


refuse(vectors_by, reason='singular vectors are handled only for lapack_driver="gesdd"')


@restate(scipy.linalg.svdvals)
def svdvals(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return np.linalg.svdvals(checked(a, check_finite))


@restate(scipy.linalg.qr)
def qr(
    a: Any, overwrite_a: bool = False, lwork: Any = None, mode: str = "full", *,
    check_finite: bool = True,
) -> Any:  # fmt: skip
    a = checked(a, check_finite)
    if mode == "r":
        return (resized(np.linalg.qr(a)[1], a.shape[-2], -2),)
    names: Any = {"full": "complete", "economic": "reduced"}
    return tuple(np.linalg.qr(a, names.get(mode, mode)))


@restate(scipy.linalg.lstsq)
def lstsq(
    a: Any, b: Any, cond: Any = None, overwrite_a: bool = False, overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:  # fmt: skip
    a, b = checked(a, check_finite), checked(b, check_finite)
    x, squares, rank, s = np.linalg.lstsq(a, b, epsilon(a) if cond is None else cond)
    return x, squares[0] if b.ndim == 1 and len(squares) == 1 else squares, int(rank), s


@restate(scipy.linalg.pinv)
def pinv(a: Any, *, atol: Any = None, rtol: Any = None, check_finite: bool = True) -> Any:
    a = checked(a, check_finite)
    cutoff = default_cutoff(a) if rtol is None else rtol
    if atol is not None:
        cutoff = cutoff + atol / np.linalg.svdvals(a)[..., 0]
    return np.linalg.pinv(a, cutoff)


@restate(scipy.linalg.pinvh)
def pinvh(a: Any, *, lower: bool = True, **options: Any) -> Any:
    return scipy.linalg.pinv(mirrored(np.asarray(a), lower), **options)


def whole_eigh(a: Any, lower: bool) -> Any:
    return scipy.linalg.eigh(a, lower=lower, check_finite=False)


general(
    whole_eigh,
    {
        "a": (
            lambda g, y, a, lower: eigh_vjp(g, y, a, side(lower)),
            lambda t, y, a, lower: eigh_jvp(t, y, a, side(lower)),
        )
    },
    **SPECTRAL,
)


def side(lower: bool) -> Any:
    return "L" if lower else "U"


def signs_from(v: Any, *, tridiagonal: bool, problem: Any, **options: Any) -> Any:
    """The signs that turn these eigenvectors into SciPy's, which depend on its choice of driver."""
    solver = scipy.linalg.eigh_tridiagonal if tridiagonal else scipy.linalg.eigh
    agreement = np.sum(v.conj() * solver(*problem, **options)[1], axis=-2, keepdims=True).real
    return np.where(agreement < 0, -1, 1).astype(agreement.dtype)


constant(signs_from, typed_as=lambda v, **options: np.real(v).copy())


def chosen(w: Any, by_index: Any, by_value: Any) -> Any:
    if by_value is not None:
        return (w > by_value[0]) & (w <= by_value[1])
    return slice(None) if by_index is None else slice(by_index[0], by_index[1] + 1)


@restate(scipy.linalg.eigh)
def eigh(
    a: Any, b: Any = None, *, lower: bool = True, eigvals_only: bool = False,
    overwrite_a: bool = False, overwrite_b: bool = False, check_finite: bool = True,
    subset_by_index: Any = None, subset_by_value: Any = None, driver: Any = None,
) -> Any:  # fmt: skip
    options = b, subset_by_index, subset_by_value, driver
    if all(option is None for option in options) and not eigvals_only:
        return whole_eigh(checked(a, check_finite), lower)
    standard = a = checked(a, check_finite)
    if b is not None:
        factor = np.linalg.cholesky(mirrored(beside(checked(b, check_finite), a), lower))
        standard = np.linalg.solve(factor, adjoint(np.linalg.solve(factor, mirrored(a, lower))))
    if eigvals_only:
        w = np.linalg.eigvalsh(standard, side(lower))
        return w[..., chosen(w, subset_by_index, subset_by_value)]
    w, v = np.linalg.eigh(standard, side(lower))
    subset = chosen(w, subset_by_index, subset_by_value)
    v = v[..., subset] if b is None else np.linalg.solve(adjoint(factor), v[..., subset])
    signs = signs_from(
        v, tridiagonal=False, problem=(a, b), lower=lower, subset_by_index=subset_by_index,
        subset_by_value=subset_by_value, driver=driver,
    )  # fmt: skip
    return w[..., subset], v * signs


@restate(scipy.linalg.eigvalsh)
def eigvalsh(a: Any, b: Any = None, **options: Any) -> Any:
    return scipy.linalg.eigh(a, b, eigvals_only=True, **options)


@restate(scipy.linalg.eigh_tridiagonal)
def eigh_tridiagonal(
    d: Any, e: Any, eigvals_only: bool = False, select: str = "a", select_range: Any = None,
    check_finite: bool = True,
) -> Any:  # fmt: skip
    dense = np.diag(checked(d, check_finite)) + np.diag(checked(e, check_finite), -1)
    w, v = (np.linalg.eigvalsh(dense), None) if eigvals_only else np.linalg.eigh(dense)
    kind = select[0].lower()
    subset = chosen(w, select_range if kind == "i" else None, select_range if kind == "v" else None)
    if v is None:
        return w[subset]
    v = v[:, subset]
    return w[subset], v * signs_from(
        v, tridiagonal=True, problem=(d, e), select=select, select_range=select_range
    )


@restate(scipy.linalg.eigvalsh_tridiagonal)
def eigvalsh_tridiagonal(d: Any, e: Any, *more: Any, **options: Any) -> Any:
    return scipy.linalg.eigh_tridiagonal(d, e, True, *more, **options)


@restate(scipy.linalg.eig)
def eig(a: Any, *, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    w, v = complex_eig(checked(a, check_finite))
    return w, v if np.iscomplexobj(a) or np.any(np.imag(w)) else np.real(v)


@restate(scipy.linalg.eigvals)
def eigvals(a: Any, *, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return complex_eig(checked(a, check_finite))[0]


@restate(scipy.linalg.block_diag)
def block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(block) for block in arrs]
    batch = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    rows, columns = (sum(block.shape[axis] for block in blocks) for axis in (-2, -1))
    result = np.zeros((*batch, rows, columns), np.result_type(*blocks))
    top, left = 0, 0
    for block in blocks:
        result[..., top : top + block.shape[-2], left : left + block.shape[-1]] = block
        top, left = top + block.shape[-2], left + block.shape[-1]
    return result


@restate(scipy.linalg.toeplitz)
def toeplitz(c: Any, r: Any = None) -> Any:
    c = np.atleast_1d(c)
    r = conjugated(c) if r is None else np.atleast_1d(r)
    m, n = c.shape[-1], r.shape[-1]
    values = np.concatenate([c[..., ::-1], r[..., 1:]], axis=-1)
    return values[..., np.arange(m - 1, -1, -1)[:, None] + np.arange(n)]


@restate(scipy.linalg.circulant)
def circulant(c: Any) -> Any:
    c = np.atleast_1d(c)
    steps = np.arange(c.shape[-1])
    return c[..., steps[:, None] - steps]


@restate(scipy.linalg.hankel)
def hankel(c: Any, r: Any = None) -> Any:
    c = np.ravel(c)
    r = np.zeros_like(c) if r is None else np.ravel(r)
    return np.concatenate([c, r[1:]])[np.arange(len(c))[:, None] + np.arange(len(r))]


@restate(scipy.linalg.solve_toeplitz)
def solve_toeplitz(c_or_cr: Any, b: Any, check_finite: bool = True) -> Any:
    dense = toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr)
    return np.linalg.solve(checked(dense, check_finite), checked(b, check_finite))


# CuPy's take no batches: they flatten their arguments.
@device_form(scipy.linalg.toeplitz)
def one_toeplitz(c: Any, r: Any = None) -> Any:
    return toeplitz(np.ravel(c), None if r is None else np.ravel(r))


@device_form(scipy.linalg.circulant)
def one_circulant(c: Any) -> Any:
    return circulant(np.ravel(c))


@device_form(scipy.linalg.companion)
def companion(a: Any) -> Any:
    first = -a[None, 1:] / a[0]
    return np.concatenate([first, np.eye(len(a) - 2, len(a) - 1, dtype=first.dtype)])


@device_form(scipy.linalg.khatri_rao)
def khatri_rao(a: Any, b: Any) -> Any:
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise ValueError("a and b must be matrices with the same number of columns")
    return np.reshape(a[:, None] * b[None], (-1, a.shape[1]))
