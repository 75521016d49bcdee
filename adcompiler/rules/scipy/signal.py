"""Convolution, correlation and linear filters."""

from typing import Any

import numpy as np
import scipy.signal

from adcompiler.rules.numpy.signals import centred
from adcompiler.rules.shared.matrices import as_tuple, conjugated, resized
from adcompiler.support import fitted
from adcompiler.table import device_form, general, linear, restate


def as_full(g: Any, a: Any, b: Any, axes: Any = None) -> Any:
    """The cotangent of the full convolution, from which every mode cuts the middle."""
    summed = range(a.ndim) if axes is None else [axis % a.ndim for axis in as_tuple(axes)]
    m, n = a.shape, b.shape
    shape = tuple(m[at] + n[at] - 1 if at in summed else max(m[at], n[at]) for at in range(a.ndim))
    return centred(g, shape)


def undo_convolve(g: Any, mine: Any, other: Any, method: str) -> Any:
    return scipy.signal.convolve(as_full(g, mine, other), np.flip(other), "valid", method)


def undo_by_fft(g: Any, mine: Any, other: Any, axes: Any) -> Any:
    full = as_full(g, mine, other, axes)
    result = scipy.signal.fftconvolve(full, np.flip(other, axes), "valid", axes)
    return result if axes is None else fitted(result, np.shape(mine))


def undo_convolve2d(g: Any, mine: Any, other: Any) -> Any:
    return scipy.signal.convolve2d(as_full(g, mine, other), other[::-1, ::-1], "valid")


linear(
    scipy.signal.convolve,
    {
        "in1": lambda g, in1, in2, mode="full", method="auto": undo_convolve(g, in1, in2, method),
        "in2": lambda g, in1, in2, mode="full", method="auto": undo_convolve(g, in2, in1, method),
    },
)
linear(
    (scipy.signal.fftconvolve, scipy.signal.oaconvolve),
    {
        "in1": lambda g, in1, in2, mode="full", axes=None: undo_by_fft(g, in1, in2, axes),
        "in2": lambda g, in1, in2, mode="full", axes=None: undo_by_fft(g, in2, in1, axes),
    },
)
linear(
    scipy.signal.convolve2d,
    {
        "in1": lambda g, in1, in2, mode="full": undo_convolve2d(g, in1, in2),
        "in2": lambda g, in1, in2, mode="full": undo_convolve2d(g, in2, in1),
    },
)


@restate(scipy.signal.correlate)
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return scipy.signal.convolve(in1, conjugated(np.flip(in2)), mode, method)


def over_boundary(
    image: Any, kernel: Any, mode: str, boundary: str, fillvalue: Any, shift: int
) -> Any:
    """A 2-D convolution as the valid part of one with a padded image."""
    if mode == "valid":
        return scipy.signal.convolve2d(image, kernel, mode)
    if mode not in ("full", "same"):
        raise ValueError("Acceptable mode flags are 'valid', 'same', or 'full'.")
    widths = tuple(
        (n - 1, n - 1) if mode == "full" else ((n - shift) // 2, (n - 1 + shift) // 2)
        for n in np.shape(kernel)
    )
    if boundary in ("fill", "pad"):
        padded = np.pad(image, widths, constant_values=fillvalue)
    else:
        names: Any = {"symm": "symmetric", "circular": "wrap", "wrap": "wrap"}
        padded = np.pad(image, widths, names[boundary[:4] if boundary[0] == "s" else boundary])
    return scipy.signal.convolve2d(padded, kernel, "valid")


@restate(scipy.signal.convolve2d)
def convolve2d(
    in1: Any, in2: Any, mode: str = "full", boundary: Any = None, fillvalue: Any = None
) -> Any:
    if boundary is None and fillvalue is None:
        return NotImplemented
    fill = 0 if fillvalue is None else fillvalue
    return over_boundary(in1, in2, mode, boundary or "fill", fill, 0)


@restate(scipy.signal.correlate2d)
def correlate2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    return over_boundary(in1, conjugated(np.flip(in2)), mode, boundary, fillvalue, 1)


def backwards(b: Any, a: Any, g: Any, axis: int) -> Any:
    return np.flip(scipy.signal.lfilter(b, a, np.flip(g, axis), axis), axis)


def by_delay(g: Any, a: Any, signal: Any, count: int, axis: int) -> Any:
    """The cotangent of the coefficients that multiply a signal delayed by 0, 1, ... steps."""
    source = np.moveaxis(backwards(np.ones(1), a, g, axis), axis, -1)
    signal, n = np.moveaxis(signal, axis, -1), signal.shape[axis]
    return np.array([np.sum(source[..., k:] * signal[..., : max(n - k, 0)]) for k in range(count)])


general(
    scipy.signal.lfilter,
    {
        "b": (
            lambda g, y, b, a, x, axis=-1: by_delay(g, a, x, len(b), axis),
            lambda t, y, b, a, x, axis=-1: scipy.signal.lfilter(t, a, x, axis),
        ),
        "a": (
            lambda g, y, b, a, x, axis=-1: -by_delay(g, a, y, len(a), axis),
            lambda t, y, b, a, x, axis=-1: -scipy.signal.lfilter(t, a, y, axis),
        ),
        "x": (
            lambda g, y, b, a, x, axis=-1: backwards(b, a, g, axis),
            lambda t, y, b, a, x, axis=-1: scipy.signal.lfilter(b, a, t, axis),
        ),
    },
)


@restate(scipy.signal.lfilter)
def lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = ...) -> Any:
    if zi is ... and np.ndim(b) == 1 and np.ndim(a) == 1:
        return NotImplemented
    b, a, x = np.atleast_1d(b), np.atleast_1d(a), np.asarray(x)
    y = scipy.signal.lfilter(b, a, x, axis)
    if zi is ... or zi is None:
        return y
    # The state acts as an input to the first steps, and ends as what is owed to later ones.
    zi, n = np.asarray(zi), x.shape[axis]
    if zi.ndim != x.ndim or zi.shape[axis] != max(len(a), len(b)) - 1:
        raise ValueError("Unexpected shape for zi")
    y = y + scipy.signal.lfilter(a[:1], a, resized(zi, n, axis), axis)
    longer = n + zi.shape[axis]
    fed = scipy.signal.lfilter(b, a[:1], resized(x, longer, axis), axis)
    owed = fed - scipy.signal.lfilter(a, a[:1], resized(y, longer, axis), axis)
    owed = owed + resized(zi, longer, axis)
    return y, owed[(*(slice(None),) * (axis % x.ndim), slice(n, None))]


@restate(scipy.signal.sosfilt)
def sosfilt(sos: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    sos = np.atleast_2d(sos)
    if sos.shape[1] != 6 or np.any(sos[:, 3] != 1):
        raise ValueError("sos must have shape (n_sections, 6), with ones in sos[:, 3]")
    x, states = np.asarray(x, np.result_type(sos, np.asarray(x), 1.0)), []
    for at in range(len(sos)):
        if zi is None:
            x = scipy.signal.lfilter(sos[at, :3], sos[at, 3:], x, axis)
        else:
            x, state = scipy.signal.lfilter(sos[at, :3], sos[at, 3:], x, axis, zi[at])
            states.append(state)
    return x if zi is None else (x, np.stack(states))


# CuPy's state `zi` holds past inputs and outputs, which is not what SciPy's holds.
@device_form(scipy.signal.lfilter)
def stateless_lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: None = None) -> Any:
    return scipy.signal.lfilter(b, a, x, axis) if zi is None else NotImplemented


@device_form(scipy.signal.sosfilt)
def stateless_sosfilt(sos: Any, x: Any, axis: int = -1, zi: None = None) -> Any:
    if zi is not None:
        return NotImplemented
    for at in range(len(sos)):
        x = scipy.signal.lfilter(sos[at, :3], sos[at, 3:], x, axis)
    return x


@device_form(scipy.signal.hilbert)
def hilbert(x: Any, N: Any = None, axis: int = -1) -> Any:
    if np.iscomplexobj(x):
        raise ValueError("x must be real.")
    spectrum = np.moveaxis(np.fft.fft(x, N, axis), axis, -1)
    k = np.arange(spectrum.shape[-1])
    gains = (1 + np.sign(k * (len(k) - 2 * k))).astype(spectrum.dtype)
    return np.moveaxis(np.fft.ifft(spectrum * gains), -1, axis)


@device_form(scipy.signal.detrend)
def detrend(data: Any, axis: int = -1, type: str = "linear") -> Any:
    if type not in ("linear", "l", "constant", "c"):
        raise ValueError("Trend type must be 'linear' or 'constant'.")
    rest = np.moveaxis(data - np.mean(data, axis, keepdims=True), axis, -1)
    if type[0] == "l":
        t = (np.arange(rest.shape[-1]) - (rest.shape[-1] - 1) / 2).astype(rest.dtype)
        rest = rest - (rest @ t)[..., None] * t / np.where(t @ t == 0, 1, t @ t)
    return np.moveaxis(rest, -1, axis)
