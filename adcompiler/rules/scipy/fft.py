"""SciPy's Fourier transforms, as NumPy's, and its cosine and sine transforms."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

from adcompiler.ir import primitives as p
from adcompiler.rules.numpy.fourier import opposite, transformed_axes
from adcompiler.rules.shared.axes import as_line
from adcompiler.rules.shared.matrices import (
    as_tuple,
    conjugated,
    real_dtype,
    resized,
    without_overwriting,
)
from adcompiler.table import constant, linear, restate

Fn = Callable[..., Any]
# The transpose of a transform of type 2 is of type 3, and the other way round.
DUAL = (0, 1, 3, 2, 4)


def add_one_axis(target: Fn, numpys: Fn) -> None:
    @restate(target)
    def transform(
        x: Any, n: Any = None, axis: int = -1, norm: Any = None, overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:  # fmt: skip
        return numpys(x, n, axis, norm)


def add_many_axes(target: Fn, usual_axes: Any, numpys: Fn) -> None:
    @restate(target)
    def transform(
        x: Any, s: Any = None, axes: Any = usual_axes, norm: Any = None, overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:  # fmt: skip
        x, s, axes = lengths_and_axes(x, s, axes)
        return numpys(x, s, axes, norm)


def lengths_and_axes(x: Any, s: Any, axes: Any) -> Any:
    x, s = np.asarray(x), None if s is None else as_tuple(s)
    return x, s, transformed_axes(x, s, None if axes is None else as_tuple(axes))


def hfftn(x: Any, s: Any, axes: Any, norm: Any) -> Any:
    return np.fft.irfftn(conjugated(x), s, axes, opposite(norm))


def ihfftn(x: Any, s: Any, axes: Any, norm: Any) -> Any:
    return np.conjugate(np.fft.rfftn(x, s, axes, opposite(norm)))


for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    many = {"hfft": hfftn, "ihfft": ihfftn}.get(name) or getattr(np.fft, f"{name}n")
    add_one_axis(getattr(scipy.fft, name), getattr(np.fft, name))
    add_many_axes(getattr(scipy.fft, f"{name}2"), (-2, -1), many)
    add_many_axes(getattr(scipy.fft, f"{name}n"), None, many)


def add_alias(target: Fn, numpys: Fn) -> None:
    restate(target)(lambda *args, **options: numpys(*args, **options))


for name in ("fftshift", "ifftshift", "fftfreq", "rfftfreq"):
    if getattr(scipy.fft, name) is not getattr(np.fft, name):
        add_alias(getattr(scipy.fft, name), getattr(np.fft, name))
constant(scipy.fft.next_fast_len)


def end_weights(g: Any, cosine: bool, type: int, axis: int) -> Any:
    """The sums count the inner items twice, but in some types an end only once."""
    steps = np.arange(g.shape[axis])
    first, last = steps == 0, steps == g.shape[axis] - 1
    if type == 3 or (type == 1 and cosine):
        once = first | last if type == 1 else first if cosine else last
        return as_line(np.where(once, 0.5, 1.0).astype(real_dtype(g)), axis, g.ndim)
    return 1.0


def add_trigonometric(transform: Fn, inverse: Fn, many: Fn, inverse_many: Fn, cosine: bool) -> None:
    def transpose(
        g: Any, x: Any, type: int = 2, n: Any = None, axis: int = -1, norm: Any = None, *,
        workers: Any = None, orthogonalize: Any = None,
    ) -> Any:  # fmt: skip
        dual = DUAL[type]
        orthogonal = norm == "ortho" if orthogonalize is None else orthogonalize
        scaled = g if orthogonal else g / end_weights(g, cosine, dual, axis)
        options = {} if orthogonalize is None else {"orthogonalize": orthogonalize}
        result = transform(scaled, dual, axis=axis, norm=norm, **options)
        if not orthogonal:
            result = result * end_weights(g, cosine, type, axis)
        return result if n is None else resized(result, x.shape[axis], axis)

    def typed_as(x: Any, *args: Any, orthogonalize: Any = None, **options: Any) -> Any:
        if np.iscomplexobj(x) and orthogonalize is not None:
            raise TypeError("SciPy may ignore orthogonalize= for complex values")
        return transform(x)

    linear(transform, {"x": transpose}, jointly=True, static=["type"], typed_as=typed_as)
    without_overwriting(transform)

    @restate(inverse)
    def invert(
        x: Any, type: int = 2, n: Any = None, axis: int = -1, norm: Any = None, **options: Any
    ) -> Any:
        return transform(x, DUAL[p.static(type)], n, axis, opposite(norm), **options)

    for target, one in ((many, transform), (inverse_many, inverse)):
        restate(target)(axis_by_axis(one))


def axis_by_axis(one: Fn) -> Fn:
    def transform(
        x: Any, type: int = 2, s: Any = None, axes: Any = None, norm: Any = None, **options: Any
    ) -> Any:
        x, s, axes = lengths_and_axes(x, s, axes)
        for at in range(len(axes)):
            n = None if s is None else x.shape[axes[at]] if s[at] == -1 else s[at]
            x = one(x, type, n, axes[at], norm, **options)
        return x

    return transform


add_trigonometric(scipy.fft.dct, scipy.fft.idct, scipy.fft.dctn, scipy.fft.idctn, True)
add_trigonometric(scipy.fft.dst, scipy.fft.idst, scipy.fft.dstn, scipy.fft.idstn, False)
