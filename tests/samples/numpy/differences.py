import numpy as np

from samples import complex_, positive, real, sample

GRID = np.cumsum(positive(4))

sample((np.diff, np.ediff1d, np.gradient, np.trapezoid), real(5))
sample((np.diff, np.ediff1d, np.gradient, np.trapezoid), complex_(3, 4))
sample(np.diff, [0.3, 0.9, -0.2])
sample(np.diff, real(4, 3), 2, 0)
sample(np.diff, real(4, 3), 1, -1, 0.3, real(4, 2))
sample(np.ediff1d, real(4), 0.3, real(2))
sample(np.trapezoid, real(4, 3), GRID, axis=0)
sample(np.trapezoid, real(4, 3), positive(4, 3))
sample(np.trapezoid, real(4, 3), None, 0.3)
sample(np.gradient, real(4, 3), 0.7, edge_order=2)
sample(np.gradient, real(4, 3), GRID, 0.7)
sample(np.gradient, real(2, 4, 3), GRID, axis=-2, edge_order=2)
sample(np.unwrap, 9 * real(2, 5))
sample(np.unwrap, 9 * real(5, 2), 2.5, via=lambda p, period: np.unwrap(p, axis=0, period=period))
