"""The linear filters of `cupyx.scipy.ndimage`. SciPy's own Python works only on the host."""

from typing import Any

import numpy as np
from scipy import ndimage

from adcompiler.rules.scipy.ndimage import correlation
from adcompiler.rules.shared.matrices import conjugated
from adcompiler.table import device_form

PADDING = {
    "reflect": "symmetric", "grid-mirror": "symmetric", "mirror": "reflect", "nearest": "edge",
    "wrap": "wrap", "grid-wrap": "wrap", "constant": "constant", "grid-constant": "constant",
}  # fmt: skip


def is_covered(input: Any, output: Any) -> bool:
    return output is None and input.dtype.kind in "fc"


def per_axis(setting: Any, x: Any) -> Any:
    if not isinstance(setting, (list, tuple)):
        return (setting,) * x.ndim
    if len(setting) != x.ndim:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return setting


@device_form(ndimage.correlate)
def correlate(
    input: Any, weights: Any, output: None = None, mode: str = "reflect", cval: Any = 0.0,
    origin: Any = 0,
) -> Any:  # fmt: skip
    if not is_covered(input, output) or weights.ndim != input.ndim:
        return NotImplemented
    result = correlation(input, conjugated(weights), PADDING[mode], cval, per_axis(origin, input))
    return result.astype(np.result_type(input, 1j) if np.iscomplexobj(weights) else input.dtype)


@device_form(ndimage.convolve)
def convolve(
    input: Any, weights: Any, output: None = None, mode: str = "reflect", cval: Any = 0.0,
    origin: Any = 0,
) -> Any:  # fmt: skip
    origins = per_axis(origin, weights)
    mirrored = [weights.shape[at] % 2 - 1 - origins[at] for at in range(weights.ndim)]
    return correlate(input, conjugated(np.flip(weights)), output, mode, cval, mirrored)


def along_one_axis(whole: Any) -> Any:
    def along(
        input: Any, weights: Any, axis: int = -1, output: None = None, mode: str = "reflect",
        cval: Any = 0.0, origin: int = 0,
    ) -> Any:  # fmt: skip
        axis = range(input.ndim)[axis]
        shape = tuple(-1 if at == axis else 1 for at in range(input.ndim))
        origins = [origin if at == axis else 0 for at in range(input.ndim)]
        return whole(input, np.reshape(weights, shape), output, mode, cval, origins)

    return along


correlate1d = device_form(ndimage.correlate1d)(along_one_axis(correlate))
convolve1d = device_form(ndimage.convolve1d)(along_one_axis(convolve))


@device_form(ndimage.uniform_filter1d)
def uniform_filter1d(input: Any, size: int, *rest: Any, **options: Any) -> Any:
    return correlate1d(input, np.full(size, 1 / size), *rest, **options)


@device_form(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input: Any, sigma: Any, axis: int = -1, order: int = 0, output: None = None,
    mode: str = "reflect", cval: Any = 0.0, truncate: float = 4.0,
) -> Any:  # fmt: skip
    radius = int(truncate * sigma + 0.5)
    x = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 * (x / sigma) ** 2)
    lower, weights = 0.0, bell / np.sum(bell)
    for k in range(order):  # the recurrence of Hermite's polynomials
        lower, weights = weights, -(x * weights + k * lower) / sigma**2
    return convolve1d(input, weights, axis, output, mode, cval)


@device_form(ndimage.uniform_filter)
def uniform_filter(
    input: Any, size: Any = 3, output: None = None, mode: Any = "reflect", cval: Any = 0.0,
    origin: Any = 0,
) -> Any:  # fmt: skip
    if not is_covered(input, output):
        return NotImplemented
    sizes, modes, origins = per_axis(size, input), per_axis(mode, input), per_axis(origin, input)
    result = input.copy()
    for axis in range(input.ndim):
        if sizes[axis] > 1:
            result = uniform_filter1d(
                result, sizes[axis], axis, None, modes[axis], cval, origins[axis]
            )
    return result


@device_form(ndimage.gaussian_filter)
def gaussian_filter(
    input: Any, sigma: Any, order: Any = 0, output: None = None, mode: Any = "reflect",
    cval: Any = 0.0, truncate: float = 4.0,
) -> Any:  # fmt: skip
    if not is_covered(input, output):
        return NotImplemented
    sigmas, orders, modes = per_axis(sigma, input), per_axis(order, input), per_axis(mode, input)
    result = input.copy()
    for axis in range(input.ndim):
        if truncate * sigmas[axis] >= 0.5:
            edge = modes[axis], cval, truncate
            result = gaussian_filter1d(result, sigmas[axis], axis, orders[axis], None, *edge)
    return result


def by_axis(input: Any, sigma: Any, order: int, mode: Any, cval: Any, truncate: float) -> Any:
    """The Gaussian derivative of this order along each axis."""
    axes, modes = range(input.ndim), per_axis(mode, input)
    return [
        gaussian_filter(
            input, sigma, [order * (at == axis) for at in axes], None, modes[axis], cval, truncate
        )
        for axis in axes
    ]


@device_form(ndimage.gaussian_laplace)
def gaussian_laplace(
    input: Any, sigma: Any, output: None = None, mode: Any = "reflect", cval: Any = 0.0, *,
    truncate: float = 4.0,
) -> Any:  # fmt: skip
    if not is_covered(input, output):
        return NotImplemented
    return sum(by_axis(input, sigma, 2, mode, cval, truncate))


@device_form(ndimage.gaussian_gradient_magnitude)
def gaussian_gradient_magnitude(
    input: Any, sigma: Any, output: None = None, mode: Any = "reflect", cval: Any = 0.0, *,
    truncate: float = 4.0,
) -> Any:  # fmt: skip
    if not is_covered(input, output):
        return NotImplemented
    return np.sqrt(sum([part * part for part in by_axis(input, sigma, 1, mode, cval, truncate)]))


@device_form(ndimage.laplace)
def laplace(input: Any, output: None = None, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    if not is_covered(input, output):
        return NotImplemented
    weights, modes = np.array([1.0, -2.0, 1.0]), per_axis(mode, input)
    return sum([correlate1d(input, weights, at, None, modes[at], cval) for at in range(input.ndim)])


def edge_detector(middle: float) -> Any:
    """A difference along one axis, smoothed along the others."""

    def edges(
        input: Any, axis: int = -1, output: None = None, mode: Any = "reflect", cval: Any = 0.0
    ) -> Any:
        if not is_covered(input, output):
            return NotImplemented
        axis, modes, result = range(input.ndim)[axis], per_axis(mode, input), input
        for at in range(input.ndim):
            weights = np.array([-1.0, 0.0, 1.0] if at == axis else [1.0, middle, 1.0])
            result = correlate1d(result, weights, at, None, modes[at], cval)
        return result

    return edges


device_form(ndimage.prewitt)(edge_detector(1.0))
device_form(ndimage.sobel)(edge_detector(2.0))
