import numpy as np

from adcompiler.rules.numpy.signals import centred
from samples import complex_, real, sample

sample(centred, real(5, 2), (2, 5))

for mode in ("full", "same", "valid"):
    sample((np.convolve, np.correlate), real(6), complex_(4), mode)
    sample((np.convolve, np.correlate), complex_(2), real(5), mode=mode)
sample(np.convolve, 0.7, [0.2, 0.5])

KNOTS = np.array([-0.7, -0.3, 0.1, 0.6])
sample(np.interp, real(3, 4), KNOTS, real(4))
sample(np.interp, 0.2, [0.0, 0.5, 1.0], complex_(3))
sample(np.interp, real(3), np.array([0.1]), real(1))
sample(np.interp, real(3, 4), KNOTS, real(4), 0.3, -0.2)
sample(np.interp, 0.9, KNOTS, real(4), right=0.5)
sample(np.interp, 3 * real(7), KNOTS, real(4), None, None, 1.9)
