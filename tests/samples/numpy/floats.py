import math

import numpy as np

from samples import complex_, positive, real, sample

ODD = np.array([0.0, np.nan, np.inf, -np.inf])

sample((np.copysign, np.nextafter, np.fmax, np.fmin), real(3, 1), real(4))
sample((math.copysign, math.nextafter, math.fmod, math.remainder), 2.9, -0.8)
sample(np.fmod, 5 * real(3, 1), positive(4))
sample(np.fmax, real(4), real(4, seed=1), via=lambda a, b: np.fmax(a + ODD[[0, 1, 0, 0]], b))
sample(np.heaviside, real(3), via=lambda b: np.heaviside(np.array([-1.0, 0.0, 1.0]), b))
sample(np.ldexp, real(3), np.array([[1], [-2]]))
sample(math.ldexp, 0.3, 2)
if hasattr(math, "fma"):
    sample(math.fma, 0.3, 0.4, 0.5)
sample((np.frexp, np.modf), 5 * real(4))
sample((math.frexp, math.modf), -2.7)

sample((np.sign, np.nan_to_num, np.real_if_close), complex_(3))
sample(np.sign, 0.3 - 0.4j)
sample(np.nan_to_num, real(4), real(3), via=lambda x, c: np.nan_to_num(x + ODD, True, *c))
sample(np.nan_to_num, 0.3)
sample(np.real_if_close, real(3), via=lambda x: np.real_if_close(x + 0j))
