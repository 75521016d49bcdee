"""Sample calls for the device alone: where CuPy differs, or takes none of the shared ones."""

import numpy as np
from samples import Sample, complex_, positive, real
from scipy import fft, linalg, ndimage, signal, special
from scipy.spatial import distance

from adcompiler import devices
from device import cp, library

SAMPLES = []
cp_signal, cp_linalg = library("cupyx.scipy.signal"), library("cupyx.scipy.linalg")
IMAGE, V, W = real(4, 5), real(4), real(4, seed=1)


def sample(targets, *args, via=None, **kwargs):
    for target in targets if isinstance(targets, tuple) else (targets,):
        SAMPLES.append(Sample(target, args, kwargs, via, 1e-6, "device"))


def constant(like, values):
    return cp.get_array_module(like).array(values)


def joint(histogram):
    """CuPy takes the weights before the density."""
    return lambda *a: histogram(
        *a[:-1], 2, None, *(a[-1], 1)[:: 1 if devices.is_device(a[0]) else -1]
    )


def symmetric_roots(a):
    return np.sort(np.roots(np.concatenate([np.ones_like(a), a, -np.ones_like(a)])))


def put_along_axis(a, values):
    a = a.copy()
    np.put_along_axis(a, constant(a, [[2, 0], [1, 3], [0, 1], [4, 1]]), values, 1)
    return a


def sections(free, x):
    sos = np.concatenate([free[:, :3], np.ones_like(free[:, :1]), 0.3 * free[:, 3:]], axis=1)
    return (cp_signal if devices.is_device(x) else signal).sosfilt(sos, x)


def flattening(name):
    host, device = getattr(linalg, name), getattr(cp_linalg, name)
    return lambda c: device(c) if devices.is_device(c) else host(c.ravel())


def batch_of_vectors(a, b):
    if devices.is_device(a):
        return cp_linalg.solve_triangular(a, b, lower=True)
    return np.linalg.solve(np.tril(a), b[..., None])[..., 0]


def from_function(x, c):
    return x * cp.get_array_module(x).fromfunction(lambda i, j: c * i + j, (2, 4))


sample((fft.fft, fft.ifft, fft.irfft, fft.hfft, np.nancumsum, np.nancumprod, np.trim_zeros), V)
sample(np.heaviside, V, W)
sample((np.float_power.outer, np.copysign.outer, np.heaviside.outer), positive(2, 2), W)
sample(np.ldexp.outer, V, np.array([1, -2]))
sample(np.compress, np.array([True, False, True]), real(3))
sample(np.choose, np.array([2, 0, 1, 0]), real(3, 4))
sample(np.piecewise, V, 0.3, via=lambda a, c: np.piecewise(a, [a < 0], [c, 2.0]))
sample(np.put_along_axis, IMAGE, real(2), via=put_along_axis)
sample(np.fromfunction, V, 0.3, via=from_function)
sample(np.roots, real(1), via=symmetric_roots)
sample(np.histogram2d, real(9), real(9, seed=1), positive(9), via=joint(np.histogram2d))
sample(np.histogramdd, real(9, 2), positive(9), via=joint(np.histogramdd))

sample(np.polynomial.polynomial.polyval, V, real(3, 2))
sample(np.polynomial.polynomial.polyvander, IMAGE, 2)
for name in ("toeplitz", "circulant"):
    sample(getattr(linalg, name), real(2, 2), via=flattening(name))
sample(linalg.solve_triangular, real(3, 3, 3) + 3 * np.eye(3), real(3, 3), via=batch_of_vectors)
sample(special.multigammaln, 2 + V, 3)
sample(linalg.companion, positive(4))
sample(linalg.khatri_rao, real(2, 3), real(4, 3))
sample(distance.euclidean, V, W)
sample(signal.hilbert, IMAGE, axis=0)
sample(signal.hilbert, V, 5)
sample(signal.detrend, IMAGE, 0)
sample(signal.detrend, IMAGE, type="constant")
sample(signal.sosfilt, real(2, 5), real(6), via=sections)

sample((ndimage.convolve, ndimage.correlate), IMAGE, real(2, 3), None, "constant", 0.4, (0, 1))
sample((ndimage.convolve, ndimage.correlate), V, complex_(4), origin=-1)
for mode in ("reflect", "nearest", "mirror", "wrap"):
    sample((ndimage.convolve1d, ndimage.correlate1d), IMAGE, real(10), 0, mode=mode, origin=1)
sample(ndimage.uniform_filter1d, IMAGE, 2, 0, mode="mirror")
sample(ndimage.uniform_filter, IMAGE, (2, 3), mode=("wrap", "nearest"), origin=(0, 1))
sample(ndimage.gaussian_filter1d, IMAGE, 0.8, order=3, truncate=3)
sample(ndimage.gaussian_filter, IMAGE, 0.8, (0, 1))
sample((ndimage.gaussian_laplace, ndimage.gaussian_gradient_magnitude), IMAGE, 0.55)
sample((ndimage.laplace, ndimage.prewitt, ndimage.sobel), IMAGE, mode="mirror")
sample(ndimage.sobel, IMAGE, 0)
