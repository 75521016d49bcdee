import math

import numpy as np

from adcompiler.rules.numpy.special import (
    bessel_i,
    digamma_derivative,
    exprel_derivative,
    sinc_derivative,
)
from samples import complex_, real, sample

for x in (0.6, -1.3, 3.2):
    sample((math.erf, math.erfc, math.gamma, math.lgamma), x)
sample(digamma_derivative, -0.4, 1, tolerance=1e-4)
sample(np.i0, np.array([0.0, -0.7, 2.5]))
sample(bessel_i, real(3), 1)
sample(exprel_derivative, np.array([0.0, -1.4, 1.6, -7.0]), 1)

sample(np.sinc, np.array([0.0, 1e-3, -0.3, 0.6, 2.5]))
sample(np.sinc, complex_(3))
sample(sinc_derivative, real(4), 1)
