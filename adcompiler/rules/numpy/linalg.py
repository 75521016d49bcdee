"""Linear systems, inverses, determinants and least squares."""

import math
from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.ir import primitives as p
from adcompiler.rules.numpy.decompositions import values_jvp, values_vjp
from adcompiler.rules.shared.matrices import (
    adjoint,
    as_tuple,
    conjugated,
    epsilon,
    flipped,
    mirrored,
    one_like,
    per_column,
    per_matrix,
    real_part,
    resized,
    unbatched,
)
from adcompiler.table import constant, general, portable, restate


def solved(a: Any, x: Any, b: Any) -> Any:
    """The solution for `x`, which holds vectors if `b` is one, even in a batch."""
    if b.ndim == 1 and x.ndim > 1:
        return np.linalg.solve(a, x[..., None])[..., 0]
    return np.linalg.solve(a, x)


def pair_products(left: Any, right: Any, b: Any) -> Any:
    """The outer products of matching columns, summed. Both hold vectors if `b` is one."""
    if b.ndim > 1:
        return left @ flipped(right)
    return left[..., None] * per_column(right)


def applied(a: Any, x: Any, b: Any) -> Any:
    return (a @ x[..., None])[..., 0] if b.ndim == 1 and x.ndim > 1 else a @ x


general(
    np.linalg.solve,
    {
        "a": (
            lambda g, y, a, b: unbatched(pair_products(-solved(flipped(a), g, b), y, b), a),
            lambda t, y, a, b: -solved(a, applied(t, y, b), b),
        ),
        "b": (
            lambda g, y, a, b: unbatched(solved(flipped(a), g, b), b),
            lambda t, y, a, b: np.linalg.solve(a, t),
        ),
    },
    typed_as=lambda a, b: np.linalg.solve(one_like(a), one_like(b)),
)


def inverse_or_nan(a: Any) -> Any:
    """The inverse of each matrix, with NaN in place of an error for a singular one."""
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        if a.ndim == 2:
            return np.full_like(a, np.nan)
        return np.array([inverse_or_nan(matrix) for matrix in a])


general(
    (np.linalg.inv, inverse_or_nan),
    {"a": (lambda g, y, a: -(flipped(y) @ g @ flipped(y)), lambda t, y, a: -(y @ t @ y))},
    shape="same",
)


def products_of_others(s: Any) -> Any:
    """For each element along the last axis, the product of the rest. It never divides."""
    before, after = np.ones_like(s), np.ones_like(s)
    before[..., 1:] = np.cumprod(s[..., :-1], axis=-1)
    after[..., :-1] = np.cumprod(s[..., :0:-1], axis=-1)[..., ::-1]
    return before * after


def cofactors(a: Any) -> Any:
    """The gradient of the determinant, at singular matrices too."""
    if isinstance(a, np.ndarray):  # testing the quicker way would wait for a device
        with np.errstate(all="ignore"):
            det = np.linalg.det(a)[..., None, None]
            result = det * inverse_or_nan(a).swapaxes(-1, -2)
        if (det.all() and np.isfinite(result).all()) or not np.isfinite(a).all():
            return result
    u, s, vh = np.linalg.svd(a)
    sign = np.linalg.det(u @ vh)[..., None, None]
    return sign * ((u * products_of_others(s)[..., None, :]) @ vh).conj()


def cofactor_change(a: Any, t: Any) -> Any:
    """The Hessian of the determinant times `t`, found in the basis where `a` is diagonal."""
    u, s, vh = np.linalg.svd(a)
    at = np.arange(s.shape[-1], like=s)
    left, right, same = u.conj(), vh.conj(), at == at[:, None]
    e = left.swapaxes(-1, -2) @ t @ right.swapaxes(-1, -2)
    without_two = products_of_others(np.where(same, 1, s[..., None, :])) * ~same
    change = same * (without_two @ e.diagonal(0, -2, -1)[..., None])
    change = change - without_two * e.swapaxes(-1, -2)
    return np.linalg.det(u @ vh)[..., None, None] * (left @ change @ right)


def total(a: Any) -> Any:
    return np.sum(a) if a.ndim == 2 else np.sum(a, axis=(-2, -1))


def third_derivative(g: Any, y: Any, a: Any, t: Any) -> Any:
    """Of the determinant, along `g` and `t`. It is not finite at a singular matrix."""
    b = flipped(inverse_or_nan(a))
    bg, bt = b @ flipped(g), b @ flipped(t)
    trace_g, trace_t = per_matrix(total(b * g)), per_matrix(total(b * t))
    mixed = (bg @ bt + bt @ bg - trace_t * bg - trace_g * bt) @ b
    return per_matrix(total(g * y)) * b + per_matrix(np.linalg.det(a)) * mixed


general(
    np.linalg.det,
    {"a": (lambda g, y, a: per_matrix(g) * cofactors(a), lambda t, y, a: total(t * cofactors(a)))},
)
# Derivatives of a scalar are symmetric, so each of these serves as both vjp and jvp.
general(cofactors, {"a": (lambda g, y, a: cofactor_change(a, g),) * 2}, shape="same")
general(
    cofactor_change,
    {"a": (third_derivative,) * 2, "t": (lambda g, y, a, t: cofactor_change(a, g),) * 2},
    shape="same",
)


def slogdet_vjp(g: Any, y: Any, a: Any) -> Any:
    weight = g[1] + 1j * np.imag(g[0] * np.conjugate(y[0])) if np.iscomplexobj(a) else g[1]
    return per_matrix(weight) * adjoint(inverse_or_nan(a))


def slogdet_jvp(t: Any, y: Any, a: Any) -> Any:
    change = total(t * flipped(inverse_or_nan(a)))
    if np.iscomplexobj(a):
        return 1j * y[0] * np.imag(change), np.real(change)
    return 0.0 if a.ndim == 2 else np.zeros_like(change), change


general(np.linalg.slogdet, {"a": (slogdet_vjp, slogdet_jvp)}, holomorphic=False)


def after_truncation(t: Any, a: Any, rcond: Any) -> Any:
    """A change of `a` as the change of what is left of it without its small singular values.

    The map is its own adjoint. It is the identity where those values are zero, as they are taken
    to be under the default cutoff.
    """
    if rcond is None:
        return t
    values = np.linalg.svdvals(a)
    kept = values > np.asarray(rcond)[..., None] * values[..., :1]
    if not is_device(a) and np.all(kept):
        return t
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    e = adjoint(u) @ t @ adjoint(vh)
    rows, columns, across = s[..., None], per_column(s), kept[..., None] != per_column(kept)
    gaps = np.where(across, np.abs(rows * rows - columns * columns), np.inf)
    extra = (np.minimum(rows, columns) ** 2 * e + rows * columns * adjoint(e)) / gaps
    return t + u @ extra @ vh


def pinv_vjp(g: Any, y: Any, a: Any, rcond: Any = None) -> Any:
    yh, gh = adjoint(y), adjoint(g)
    tall, wide = gh @ y @ yh, yh @ y @ gh
    return after_truncation(tall - a @ (y @ tall) + wide - wide @ y @ a - yh @ (g @ yh), a, rcond)


def pinv_jvp(t: Any, y: Any, a: Any, rcond: Any = None) -> Any:
    t = after_truncation(t, a, rcond)
    yh, th = adjoint(y), adjoint(t)
    tall, wide = y @ yh @ th, th @ yh @ y
    return tall - tall @ a @ y + wide - y @ a @ wide - y @ t @ y


def pseudoinverse(a: Any, rcond: Any) -> Any:
    """As `pinv` of one matrix. CuPy's own waits for the device."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return ((u / np.where(s > rcond * s[:1], s, np.inf)) @ vh).conj().T


general(
    (np.linalg.pinv, pseudoinverse),
    {"a": (pinv_vjp, pinv_jvp)},
    holomorphic=False,
    steps=frozenset(["rcond"]),
)


@restate(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: Any = None, *, rtol: Any = ...) -> Any:
    if hermitian is None and rtol is ...:
        return NotImplemented
    a = mirrored(np.asarray(a), True) if hermitian else np.asarray(a)
    if rtol is ...:
        return np.linalg.pinv(a, rcond)
    if rcond is not None:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    return np.linalg.pinv(a, default_cutoff(a) if rtol is None else rtol)


def default_cutoff(a: Any) -> Any:
    return max(a.shape[-2], a.shape[-1]) * epsilon(a)


def as_columns(x: Any) -> Any:
    return x[:, None] if x.ndim == 1 else x


def fit_parts(y: Any, a: Any, b: Any, rcond: Any) -> Any:
    """The pseudoinverse that a fit used, its solution and its residual."""
    cutoff = default_cutoff(a) if rcond is None else rcond if rcond >= 0 else epsilon(a) / 2
    x = as_columns(y[0])
    return pseudoinverse(a, cutoff), x, as_columns(b) - a @ x


def fit_vjp_b(g: Any, y: Any, a: Any, b: Any, rcond: Any = None) -> Any:
    inverse, _, r = fit_parts(y, a, b, rcond)
    # The squared residuals are left out of the result unless the system is overdetermined.
    result = adjoint(inverse) @ as_columns(g[0]) + 2 * r * resized(g[1], r.shape[1], 0)
    return result[:, 0] if b.ndim == 1 else result


def fit_vjp_a(g: Any, y: Any, a: Any, b: Any, rcond: Any = None) -> Any:
    inverse, x, r = fit_parts(y, a, b, rcond)
    gx, gb = as_columns(g[0]), as_columns(fit_vjp_b(g, y, a, b, rcond))
    result = r @ adjoint(inverse @ (adjoint(inverse) @ gx)) - gb @ adjoint(x)
    result = result + (adjoint(inverse) @ x) @ adjoint(gx - inverse @ (a @ gx))
    return after_truncation(result, a, rcond) + values_vjp(g[3], y[3], a)


def fit_tangents(dx: Any, dr: Any, ds: Any, r: Any, y: Any) -> Any:
    squares = resized(2 * np.sum(real_part(conjugated(r) * dr), axis=0), len(y[1]), 0)
    return dx[:, 0] if y[0].ndim == 1 else dx, squares, None, ds


def fit_jvp_b(t: Any, y: Any, a: Any, b: Any, rcond: Any = None) -> Any:
    inverse, _, r = fit_parts(y, a, b, rcond)
    return fit_tangents(inverse @ as_columns(t), as_columns(t), np.zeros_like(y[3]), r, y)


def fit_jvp_a(t: Any, y: Any, a: Any, b: Any, rcond: Any = None) -> Any:
    inverse, x, r = fit_parts(y, a, b, rcond)
    da = after_truncation(t, a, rcond)
    free = adjoint(da) @ (adjoint(inverse) @ x)
    dx = inverse @ (adjoint(inverse) @ (adjoint(da) @ r) - da @ x - a @ free) + free
    return fit_tangents(dx, -(da @ x), values_jvp(t, y[3], a), r, y)


general(
    np.linalg.lstsq,
    {"a": (fit_vjp_a, fit_jvp_a), "b": (fit_vjp_b, fit_jvp_b)},
    holomorphic=False,
    steps=frozenset(["rcond"]),
)
constant(np.linalg.matrix_rank)


@restate(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if axes is not None:
        last = p.static(as_tuple(axes))
        a = np.transpose(a, tuple(at for at in range(a.ndim) if at not in last) + last)
    x = np.linalg.solve(np.reshape(a, (b.size, -1)), np.reshape(b, -1))
    return np.reshape(x, a.shape[b.ndim :])


@restate(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> Any:
    a = np.asarray(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    inverse = np.linalg.inv(np.reshape(a, (math.prod(a.shape[ind:]), -1)))
    return np.reshape(inverse, a.shape[ind:] + a.shape[:ind])


portable(inverse_or_nan, cofactors, cofactor_change, pseudoinverse)
