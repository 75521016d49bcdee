import numpy as np
from scipy import signal

from samples import complex_, real, sample

for mode in ("full", "same", "valid"):
    sample((signal.convolve, signal.correlate), real(2), complex_(5), mode)
    sample((signal.fftconvolve, signal.convolve2d), real(4, 5), complex_(2, 3), mode)
    sample(signal.correlate2d, real(4, 5), complex_(2, 3), mode)
sample(signal.convolve2d, real(2, 3), real(4, 4), "same")
sample(signal.correlate, real(3, 4), real(2, 2), "same", "direct")
sample((signal.fftconvolve, signal.oaconvolve), real(3, 5), real(1, 2), "same", axes=1)
sample((signal.convolve2d, signal.correlate2d), real(3, 4), real(2, 3), "same", "symm")
sample(signal.convolve2d, real(3, 4), real(2, 2), boundary="wrap")
sample(signal.convolve2d, real(3, 4), real(2, 2), "same", "fill", 0.3)

POLES = np.array([1.4, 0.3, -0.2])
sample(signal.lfilter, real(2), POLES, real(6))
sample(signal.lfilter, complex_(5), POLES, real(3, 2), axis=0)
sample(signal.lfilter, [0.2, 0.3], 1.5, real(4))
sample(signal.lfilter, real(2), POLES, real(2, 5), -1, real(2, 2))
sample(signal.lfilter, real(4), POLES, real(2), -1, real(3))


def sections(free):
    return np.concatenate([free[:, :3], np.ones((2, 1)), 0.3 * free[:, 3:]], axis=1)


sample(signal.sosfilt, real(2, 5), real(6), via=lambda c, x: signal.sosfilt(sections(c), x))
sample(
    signal.sosfilt,
    *(real(2, 5), real(4), real(2, 2)),
    via=lambda c, x, zi: signal.sosfilt(sections(c), x, zi=zi),
)
