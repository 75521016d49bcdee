"""Cholesky, QR, singular value and eigenvalue decompositions.

Each derivative is that of the routine as LAPACK computes it: it reads the same triangle, and keeps
the same phase for complex vectors. Vectors that the matrix does not determine get derivatives that
are not finite, which do no harm unless the result depends on them. Zero could win over those
wrongly, so ties are warned of too.
"""

from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.rules.shared.matrices import (
    adjoint,
    diagonal,
    folded,
    half_triangle,
    identity_like,
    mirrored,
    per_column,
    real_part,
    resized,
    solved_by_halves,
)
from adcompiler.rules.shared.singular import (
    at_any_tie,
    check_splitting,
    check_ties,
    distinct,
    here,
    in_use,
    tied_pairs,
)
from adcompiler.table import constant, general, portable, refuse, restate

SVDResult = type(np.linalg.svd(np.eye(1)))


def lower_factor_vjp(g: Any, factor: Any) -> Any:
    """The cotangent of the whole Hermitian matrix, before it is folded onto one triangle."""
    upper = adjoint(factor)
    left = solved_by_halves(upper, half_triangle(upper @ g, True), False)
    return adjoint(solved_by_halves(upper, adjoint(left), False))


def lower_factor_jvp(t: Any, factor: Any) -> Any:
    both = solved_by_halves(factor, adjoint(solved_by_halves(factor, t, True)), True)
    return np.tril(factor @ half_triangle(both, True))


def cholesky_vjp(g: Any, y: Any, a: Any, /, *, upper: bool = False) -> Any:
    if upper:
        return folded(lower_factor_vjp(adjoint(np.triu(g)), adjoint(y)), False)
    return folded(lower_factor_vjp(np.tril(g), y), True)


def cholesky_jvp(t: Any, y: Any, a: Any, /, *, upper: bool = False) -> Any:
    if upper:
        return adjoint(lower_factor_jvp(mirrored(t, False), adjoint(y)))
    return lower_factor_jvp(mirrored(t, True), y)


general(np.linalg.cholesky, {"a": (cholesky_vjp, cholesky_jvp)}, holomorphic=False, shape="same")


def leeway(extra: Any) -> Any:
    """1 if the other columns of a basis determine these, as they do a single real one, else NaN."""
    return 1.0 if extra.shape[-1] == 1 and not np.iscomplexobj(extra) else np.nan


def thin_cotangent(g: Any, basis: Any, k: int) -> Any:
    """The cotangent of the first `k` columns of a basis, which the others follow."""
    if basis.shape[-1] == k:
        return g
    extra = basis[..., k:]
    return g[..., :k] - extra @ (adjoint(g[..., k:] * leeway(extra)) @ basis[..., :k])


def full_tangent(t: Any, basis: Any) -> Any:
    """The tangent of a whole basis, from that of its first columns."""
    k = t.shape[-1]
    if basis.shape[-1] == k:
        return t
    extra = basis[..., k:]
    turned = basis[..., :k] @ (adjoint(t) @ extra)
    return np.concatenate([t, -turned + np.sum(np.abs(t)) * (leeway(extra) - 1.0)], axis=-1)


def qr_vjp(g: Any, y: Any, a: Any, mode: str = "reduced") -> Any:
    k = min(a.shape[-2], a.shape[-1])
    q, r, gr = y[0][..., :k], y[1][..., :k, :k], np.triu(g[1][..., :k, :])
    # Past a square, R is just Q^H times the remaining columns.
    gq = thin_cotangent(g[0], y[0], k) + a[..., k:] @ adjoint(gr[..., k:])
    inner = mirrored(r @ adjoint(gr[..., :k]) - adjoint(gq) @ q, True)
    square = adjoint(solved_by_halves(r, adjoint(gq + q @ inner), False))
    return np.concatenate([square, q @ gr[..., k:]], axis=-1)


def qr_jvp(t: Any, y: Any, a: Any, mode: str = "reduced") -> Any:
    k = min(a.shape[-2], a.shape[-1])
    q, r = y[0][..., :k], y[1][..., :k, :k]
    scaled = adjoint(solved_by_halves(adjoint(r), adjoint(t[..., :k]), True))
    growth = folded(adjoint(q) @ scaled, False)
    dq = scaled - q @ growth
    rest = adjoint(dq) @ a[..., k:] + adjoint(q) @ t[..., k:]
    dr = np.concatenate([growth @ r, rest], axis=-1)
    return full_tangent(dq, y[0]), resized(dr, y[1].shape[-2], -2)


general(np.linalg.qr, {"a": (qr_vjp, qr_jvp)}, holomorphic=False)


@restate(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode == "r":
        return np.linalg.qr(a)[1]
    return NotImplemented if mode in ("reduced", "complete") else reflectors(a, mode)


def reflectors(a: Any, mode: Any) -> Any:
    return np.linalg.qr(a, mode)


refuse(reflectors, reason='of the modes of qr, only "reduced", "complete" and "r" are handled')


def gaps(w: Any) -> Any:
    """`w[j] - w[i]` to divide by: infinite on the diagonal, and exactly zero for a tie."""
    differences = np.where(distinct(w), w[..., None, :] - w[..., None], 0.0)
    at = np.arange(w.shape[-1], like=w)
    return np.where(at == at[:, None], np.inf, differences)


def gaps_vjp(g: Any, y: Any, w: Any) -> Any:
    g = np.where(distinct(w), g, 0.0)
    return np.sum(g, axis=-2) - np.sum(g, axis=-1)


def gaps_jvp(t: Any, y: Any, w: Any) -> Any:
    return np.where(distinct(w), per_column(t) - t[..., None], 0.0)


general(gaps, {"w": (gaps_vjp, gaps_jvp)})


def anchors(v: Any, row: Any) -> Any:
    """Marks the element of each column that LAPACK makes real: in this row, or else the largest.

    One that is all but zero fixes no phase. The phase jumps there, and is treated as a step.
    """
    size, rows = np.abs(v), np.arange(v.shape[-2], like=v)[:, None]
    if not size.size:
        return size > 0
    at = size.argmax(-2)[..., None, :] if row is None else row % len(rows)
    return (rows == at) & (size > np.sqrt(np.finfo(v.dtype).eps))


constant(anchors)


def column_sums(a: Any) -> Any:
    return np.sum(a, axis=-2, keepdims=True)


def levers(v: Any, row: Any) -> Any:
    """One over the real element of each column, and zero elsewhere."""
    return 1 / np.where(anchors(v, row), np.real(v), np.inf)


def spin(dv: Any, v: Any, row: Any) -> Any:
    """The rate at which each column must turn to keep its real element real."""
    return -1j * column_sums(np.imag(dv) * levers(v, row))


def without_spin(g: Any, v: Any, row: Any, torque: Any) -> Any:
    """The adjoint of turning by `spin`, where `torque` is the cotangent of the angle."""
    return g - 1j * torque * levers(v, row)


def torque_on(g: Any, v: Any) -> Any:
    return column_sums(np.imag(np.conjugate(v) * g))


def columns_in_use(g: Any) -> Any:
    return np.sum(in_use(g), axis=-2)


def is_lower(uplo: str) -> bool:
    return uplo in ("L", "l")


def eigh_vjp(g: Any, y: Any, a: Any, UPLO: Any = "L") -> Any:
    (w, v), gv = y, g[1]
    gw = check_ties(g[0], w, columns_in_use(gv), here())
    if np.iscomplexobj(a):
        gv = without_spin(gv, v, 0 if is_lower(UPLO) else -1, torque_on(gv, v))
    inner = adjoint(v) @ gv / gaps(w) + identity_like(a) * per_column(gw)
    return folded(v @ inner @ adjoint(v), is_lower(UPLO))


def eigh_jvp(t: Any, y: Any, a: Any, UPLO: Any = "L") -> Any:
    w, v = y
    change = check_splitting(adjoint(v) @ mirrored(t, is_lower(UPLO)) @ v, w, here())
    dv = v @ (change / gaps(w))
    if np.iscomplexobj(a):
        dv = dv + v * spin(dv, v, 0 if is_lower(UPLO) else -1)
    return real_part(diagonal(change)), dv


def eigvalsh_vjp(g: Any, y: Any, a: Any, UPLO: Any = "L") -> Any:
    v, g = np.linalg.eigh(a, UPLO)[1], check_ties(g, y, 0, here())
    return half_triangle(2 * (v * per_column(g)) @ adjoint(v), is_lower(UPLO))


def eigvalsh_jvp(t: Any, y: Any, a: Any, UPLO: Any = "L") -> Any:
    return eigh_jvp(t, (y, np.linalg.eigh(a, UPLO)[1]), a, UPLO)[0]


def at_tied_values(y: Any, a: Any, *args: Any, **options: Any) -> Any:
    return at_any_tie(y[0] if isinstance(y, tuple) else y, a)


def at_tie_or_zero(y: Any, a: Any, *args: Any, **options: Any) -> Any:
    """A singular value is a length, so it has a kink at zero too."""
    s = y[1] if isinstance(y, tuple) else y
    return at_any_tie(np.concatenate([s, np.zeros_like(s[..., :1])], axis=-1), a)


SPECTRAL: Any = {"holomorphic": False, "kinks": at_tied_values, "may_warn": True}
SINGULAR = SPECTRAL | {"kinks": at_tie_or_zero}
general(np.linalg.eigh, {"a": (eigh_vjp, eigh_jvp)}, **SPECTRAL)
general(np.linalg.eigvalsh, {"a": (eigvalsh_vjp, eigvalsh_jvp)}, **SPECTRAL)


def complex_eig(a: Any) -> Any:
    """As `eig`, but complex whatever the values are, so that its type is known in advance."""
    result: Any = np.linalg.eig(a)
    parts = (part.astype(np.result_type(part, 1j)) for part in result)
    return getattr(result, "_make", tuple)(parts)  # CuPy's has no names


def defective(w: Any, v: Any) -> Any:
    """One for each tied value that shares its vector with another. Even its slope is infinite."""
    tied = tied_pairs(w)
    if isinstance(w, np.ndarray) and not tied.any():  # the test would wait for a device
        return np.zeros(w.shape)
    return 1.0 * (tied & (abs(v.conj().swapaxes(-1, -2) @ v) > 0.999)).any(axis=-1)


constant(defective)


def eig_vjp(g: Any, y: Any, a: Any) -> Any:
    w, v = y
    gw = check_ties(g[0], w, columns_in_use(g[1]) + defective(w, v) * (g[0] != 0), here())
    gv = without_spin(g[1], v, None, torque_on(g[1], v))
    gv = gv - v * column_sums(np.real(np.conjugate(v) * gv))  # the columns keep their length
    inner = adjoint(v) @ gv / np.conjugate(gaps(w)) + identity_like(a) * per_column(gw)
    return np.linalg.solve(adjoint(v), inner @ adjoint(v))


def eig_jvp(t: Any, y: Any, a: Any) -> Any:
    w, v = y
    change = check_splitting(np.linalg.solve(v, t @ v), w, here())
    dv = v @ (change / gaps(w))
    dv = dv - v * column_sums(np.real(np.conjugate(v) * dv))
    return diagonal(change), dv + v * spin(dv, v, None)


general(complex_eig, {"a": (eig_vjp, eig_jvp)}, **SPECTRAL)
# Whether this NumPy gives real results where it can. Then the dtype is found as the code runs.
NARROWS = np.isrealobj(np.linalg.eigvals(np.eye(1)))


def comes_out_real(w: Any, a: Any) -> Any:
    return NARROWS and not is_device(w) and is_all_real(w, a)


def is_all_real(w: Any, a: Any) -> Any:
    return not np.iscomplexobj(a) and not np.any(np.imag(w))


@restate(np.linalg.eig)
def eig(a: Any) -> Any:
    result = complex_eig(a)
    if comes_out_real(result[0], a):
        return result._replace(eigenvalues=np.real(result[0]), eigenvectors=np.real(result[1]))
    return result


@restate(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    w = complex_eig(a)[0]
    return np.real(w) if comes_out_real(w, a) else w


def values_vjp(g: Any, y: Any, x: Any, /) -> Any:
    u, _, vh = np.linalg.svd(x, full_matrices=False)
    return (u * per_column(check_ties(g, y, 0, here()))) @ vh


def values_jvp(t: Any, y: Any, x: Any, /) -> Any:
    u, _, vh = np.linalg.svd(x, full_matrices=False)
    change = adjoint(u) @ t @ adjoint(vh)
    return real_part(diagonal(check_splitting(0.5 * (change + adjoint(change)), y, here())))


general(np.linalg.svdvals, {"x": (values_vjp, values_jvp)}, **SINGULAR)


def sums(s: Any, a: Any) -> Any:
    """`s[j] + s[i]` to divide by. Only complex vectors can turn against their own partners."""
    both = per_column(s) + s[..., None]
    return both if np.iscomplexobj(a) else np.where(np.eye(s.shape[-1], dtype=bool), np.inf, both)


def svd_vjp(g: Any, y: Any, a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    s, gu, gv, u, v = y[1], g[0], adjoint(g[2]), y[0], adjoint(y[2])
    m, n, k = a.shape[-2], a.shape[-1], s.shape[-1]
    used = columns_in_use(gu)[..., :k] + np.sum(in_use(g[2]), axis=-1)[..., :k]
    gs = check_ties(g[1], s, used, here())
    if full_matrices:
        gu, gv, u, v = thin_cotangent(gu, u, k), thin_cotangent(gv, v, k), u[..., :k], v[..., :k]
    if np.iscomplexobj(a):
        torque = torque_on(gu, u) + torque_on(gv, v)
        if m >= n:
            gv = without_spin(gv, v, 0, torque)
        else:
            gu = without_spin(gu, u, 0, torque)
    left, right = adjoint(u) @ gu, adjoint(v) @ gv
    # Dividing before adding keeps a tie from cancelling to a wrong zero.
    together, apart = left / gaps(s) + right / gaps(s), (left - right) / sums(s, a)
    inner = 0.5 * (together + adjoint(together) + apart - adjoint(apart))
    result = u @ (inner + identity_like(s) * per_column(gs)) @ adjoint(v)
    if m > n:
        return result + (gu - u @ left) / per_column(s) @ adjoint(v)
    return result + u @ adjoint((gv - v @ right) / per_column(s)) if m < n else result


def svd_jvp(t: Any, y: Any, a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    s, m, n, k = y[1], a.shape[-2], a.shape[-1], y[1].shape[-1]
    u, v = y[0][..., :k], adjoint(y[2])[..., :k]
    change = adjoint(u) @ t @ v
    stretch = check_splitting(0.5 * (change + adjoint(change)), s, here())
    together = stretch / gaps(s)
    apart = 0.5 * (change - adjoint(change)) / sums(s, a)
    du, dv = u @ (together + apart), v @ (together - apart)
    if m > n:
        du = du + (t @ v - u @ change) / per_column(s)
    elif m < n:
        dv = dv + (adjoint(t) @ u - v @ adjoint(change)) / per_column(s)
    if np.iscomplexobj(a):
        rate = spin(dv, v, 0) if m >= n else spin(du, u, 0)
        du, dv = du + u * rate, dv + v * rate
    if full_matrices:
        du, dv = full_tangent(du, y[0]), full_tangent(dv, adjoint(y[2]))
    return du, real_part(diagonal(stretch)), adjoint(dv)


general(np.linalg.svd, {"a": (svd_vjp, svd_jvp)}, **SINGULAR)


@restate(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: Any = None) -> Any:
    if not compute_uv:
        return np.linalg.svdvals(mirrored(np.asarray(a), True) if hermitian else a)
    if hermitian is None:
        return NotImplemented
    if not hermitian:
        return np.linalg.svd(a, full_matrices)
    w, v = np.linalg.eigh(a)
    order = np.argsort(np.abs(w))[..., ::-1]
    w, u = np.take_along_axis(w, order, -1), np.take_along_axis(v, order[..., None, :], -1)
    return SVDResult(u, np.abs(w), adjoint(u * per_column(np.sign(w))))


portable(gaps, anchors, defective, complex_eig)
