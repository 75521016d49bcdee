"""Discrete Fourier transforms. The adjoint of each is its inverse with the opposite scaling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.rules.shared.axes import as_line
from adcompiler.rules.shared.matrices import conjugated, real_dtype, resized
from adcompiler.table import constant, general, linear, restate

Fn = Callable[..., Any]


def opposite(norm: str | None) -> Any:
    return "ortho" if norm == "ortho" else "backward" if norm == "forward" else "forward"


def multiplicity(n: int, dtype: Any) -> Any:
    """How many frequencies of a real signal of length `n` each item of its `rfft` stands for."""
    counts = np.full(n // 2 + 1, 2, dtype)
    counts[0], counts[-1] = 1, 1 if n % 2 == 0 or n == 1 else 2
    return counts


constant(multiplicity, typed_as=lambda n, dtype: np.ones(2, dtype))


def weights(g: Any, n: int, axis: int) -> Any:
    return as_line(multiplicity(n, real_dtype(g)), axis, g.ndim)


def undone_by(inverse: Fn) -> Fn:
    def transpose(g: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
        result = inverse(g, axis=axis, norm=opposite(norm))
        return result if n is None else resized(result, a.shape[axis], axis)

    return transpose


def undo_rfft(g: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    length = a.shape[axis] if n is None else n
    result = np.fft.irfft(g / weights(g, length, axis), length, axis, opposite(norm))
    return result if n is None else resized(result, a.shape[axis], axis)


def undo_irfft(g: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    result = np.fft.rfft(g, axis=axis, norm=opposite(norm)) * weights(g, g.shape[axis], axis)
    return result if n is None else resized(result, a.shape[axis], axis)


def transformed_axes(a: Any, s: Any, axes: Any) -> Any:
    if axes is not None:
        return tuple(axis % a.ndim for axis in p.static(tuple(axes)))
    return tuple(range(0 if s is None else a.ndim - len(s), a.ndim))


def restored(g: Any, a: Any, s: Any, axes: Any) -> Any:
    """`g` in the shape that `a` had before it was cut or padded to the lengths `s`."""
    if s is not None:
        for axis in axes:
            g = resized(g, a.shape[axis], axis)
    return g


def undo_many(g: Any, a: Any, s: Any, axes: Any, norm: Any, forward: bool, real: bool) -> Any:
    axes, scaling = transformed_axes(a, s, axes), opposite(norm)
    last = axes[-1]
    if any(axes.count(axis) > 1 for axis in axes) and (real or s is not None):
        raise NotImplementedError("a transform whose axes= repeat, when it changes their lengths")
    if not real:
        inverse = np.fft.ifftn if forward else np.fft.fftn
        return restored(inverse(g, axes=axes, norm=scaling), a, s, axes)
    if not forward:
        spectrum = np.fft.rfftn(g, axes=axes, norm=scaling)
        return restored(spectrum * weights(g, g.shape[last], last), a, s, axes)
    n = a.shape[last] if s is None or s[-1] is None or s[-1] == -1 else s[-1]
    lengths = (*(g.shape[axis] for axis in axes[:-1]), n)
    return restored(np.fft.irfftn(g / weights(g, n, last), lengths, axes, scaling), a, s, axes)


def add_family(one: Fn, two: Fn, many: Fn, transpose: Fn, forward: bool, real: bool) -> None:
    def undo_two(g: Any, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
        return undo_many(g, a, s, axes, norm, forward, real)

    def undo_all(g: Any, a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
        return undo_many(g, a, s, axes, norm, forward, real)

    def typed_as(a: Any, *args: Any, **kwargs: Any) -> Any:
        return one(np.ones((2,) * np.ndim(a), a.dtype))

    for target, undo in ((one, transpose), (two, undo_two), (many, undo_all)):
        linear(target, {"a": undo}, jointly=True, holomorphic=False, typed_as=typed_as)


add_family(np.fft.fft, np.fft.fft2, np.fft.fftn, undone_by(np.fft.ifft), True, False)
add_family(np.fft.ifft, np.fft.ifft2, np.fft.ifftn, undone_by(np.fft.fft), False, False)
add_family(np.fft.rfft, np.fft.rfft2, np.fft.rfftn, undo_rfft, True, True)
add_family(np.fft.irfft, np.fft.irfft2, np.fft.irfftn, undo_irfft, False, True)


@restate(np.fft.hfft)
def hfft(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    return np.fft.irfft(conjugated(np.asarray(a)), n, axis, opposite(norm))


@restate(np.fft.ihfft)
def ihfft(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    return np.conjugate(np.fft.rfft(a, n, axis, opposite(norm)))


linear(
    np.fft.fftshift,
    {"x": lambda g, x, axes=None: np.fft.ifftshift(g, axes)},
    jointly=True,
    shape="same",
)
linear(
    np.fft.ifftshift,
    {"x": lambda g, x, axes=None: np.fft.fftshift(g, axes)},
    jointly=True,
    shape="same",
)

general(
    (np.fft.fftfreq, np.fft.rfftfreq),
    {
        "d": (
            lambda g, y, n, d=1.0, device=None: -np.sum(g * y) / d,
            lambda t, y, n, d=1.0, device=None: -t / d * y,
        )
    },
)
