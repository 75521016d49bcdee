import numpy as np

from samples import positive, real, sample

EDGES = np.array([-0.8, -0.1, 0.3, 0.9])

sample(np.bincount, np.array([2, 0, 2, 2]), real(4), minlength=5)
sample(np.bincount, real(3), via=lambda w: np.bincount([40, 0, 40], weights=w))
sample(np.histogram_bin_edges, real(9))
for bins, limits in ((3, None), (3, (-0.7, 0.8)), (EDGES, None)):
    sample(np.histogram, real(9), bins, limits, True, positive(9))
sample(np.histogram, real(2, 4), 3, None, False, real(2, 4, seed=1))
sample(np.histogram, real(9), "sqrt", density=True)
sample(np.histogram2d, real(9), real(9, seed=1), (2, 3), None, True, positive(9))
sample(np.histogram2d, real(9), real(9, seed=1), EDGES, None, False, positive(9))
sample(np.histogramdd, real(9, 2), 2, [(-0.7, 0.8), (-1.1, 0.9)], True, positive(9))
