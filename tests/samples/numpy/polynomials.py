import numpy as np

from adcompiler.rules.numpy.polynomials import complex_roots
from samples import complex_, real, sample

sample(np.polyval, real(4), real(2, 3))
sample(np.polyval, [0.0, 0.3, 0.5], 0.7j)
sample((np.polyadd, np.polysub, np.polymul), real(4), complex_(2))
sample(np.polydiv, real(5), np.array([1.5, 0.3, -0.4]))
sample((np.polyder, np.polyint), real(4))
sample(np.polyder, real(4), 2)
sample(np.polyint, real(3), 2, real(2))
sample(np.polyfit, real(6), real(6, seed=1), 2)
sample(np.polyfit, real(7), real(7, 2), 1, None, False, 2 + real(7, seed=1), True)
sample((np.roots, complex_roots), np.array([1.0, 0.3, 2.0, -0.5]))
sample(np.roots, np.array([2.0, -1.0, -3.0, 0.0]))
sample(np.poly, real(3))
sample(np.poly, real(3, 3))
sample(np.poly1d.__init__, real(3), 0.7, via=lambda c, x: np.poly1d(c)(x))
