import numpy as np

from samples import complex_, real, sample

MASK = real(3, 4, seed=1) > -0.5
EXTREMES = (np.max, np.min)
ALL = (np.sum, np.mean, np.prod, np.ptp, *EXTREMES)
ZEROS = np.array([[0.0, 0.5, 0.7], [0.0, 0.0, 0.9], [0.0, 0.0, 0.0]])

sample((*ALL, np.amax, np.amin, np.nanmax, np.nanmin), real(3, 4))
sample(ALL, real(3, 4), -1)
sample(ALL, real(2, 3, 2), axis=(0, -1))
sample(ALL, real(2, 3, 2), axis=1, keepdims=True)
sample((np.sum, np.mean, np.prod, np.max), 0.7)
sample((np.sum, np.mean, np.prod), complex_(3, 4), 0)
sample((np.sum, np.mean, np.prod), real(3, 4), 1, complex)
sample((np.sum, np.mean, np.prod), real(3, 4), axis=1, where=MASK)
sample((np.sum, np.prod, np.max), [0.3, 0.9, -0.2])
sample(np.prod, ZEROS, axis=1)
sample(np.sum, real(3, 4), via=lambda a: a.sum(0) + a.mean(0) * a.prod(0) + a.max() * a.min(0))
for fn in (np.sum, np.prod, *EXTREMES):
    sample(fn, real(3, 4), 0.3, via=lambda a, x, fn=fn: fn(a, axis=0, initial=x, where=MASK))
sample(np.sum, real(3, 4), 0, None, None, True, initial=2.0)
sample(np.max, real(3, 4), 0, initial=0.2)
