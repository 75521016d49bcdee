import numpy as np

from samples import complex_, positive, real, sample

SPREADS = (np.var, np.std)
MASK = real(3, 4, seed=1) > -0.8

sample((*SPREADS, np.average, np.cov, np.corrcoef), real(5))
sample((*SPREADS, np.average, np.cov, np.corrcoef), complex_(3, 4))
sample(SPREADS, real(3, 4), 1, ddof=1)
sample(SPREADS, real(2, 3, 2), axis=(0, 2), keepdims=True, correction=1)
sample(SPREADS, real(3, 4), axis=1, where=MASK)
sample(np.var, real(3, 4), real(3, 1), via=lambda a, m: a.var(1, mean=m) * a.std(1, mean=m))

sample(np.average, real(3, 4), None, positive(3, 4))
sample(np.average, real(3, 4), 0, positive(3), True)
sample(np.average, real(3, 4), 1, None, True, keepdims=True)
sample(np.average, real(2, 3, 4), (2, 0), positive(4, 2))
sample(np.average, [0.3, 0.9], None, [0.2, 0.5])

sample((np.cov, np.corrcoef), real(5), real(5, seed=1))
sample((np.cov, np.corrcoef), real(5, 3), rowvar=False)
sample((np.cov, np.corrcoef), real(1, 4))
sample(np.cov, real(3, 4), real(4), bias=True)
sample(np.cov, real(3, 4), None, True, False, 2, np.array([1, 2, 3, 1]), positive(4))
