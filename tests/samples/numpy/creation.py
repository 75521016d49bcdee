import numpy as np

from samples import complex_, positive, real, sample

sample(np.full, (2, 3), 0.3)
sample(np.full, np.array([2, 1, 3]), 0.3)
sample(np.full, (2, 3), real(3), order="F")
sample(np.full_like, real(3), 0.3)
sample(np.full_like, real(2, 3), real(3))
sample(np.full_like, np.arange(2), 0.3, float, shape=(2, 2))

sample(np.arange, 0.3, 1.75, 0.4)
sample(np.arange, 0.3, 4)
sample(np.arange, 2.5, via=lambda x: x * np.arange(x))
sample(np.arange, 0.4, via=lambda step: np.arange(0, 1, step=step))
for spacing in (np.linspace, np.logspace, np.geomspace):
    sample(spacing, 0.3, 0.8, 5)
    sample(spacing, 0.3, positive(2) / 2, 4, endpoint=False, axis=1)
sample((np.linspace, np.geomspace), 1, complex_(2), num=3)
sample(np.linspace, 0.3, 0.8, 4, retstep=True)
sample(np.logspace, 0.3, 0.8, 4, True, positive(2))

sample(np.meshgrid, real(2), real(3))
sample(np.meshgrid, real(2), [0.3], real(2, 2), indexing="ij")
sample(np.meshgrid, real(2), real(3), sparse=True, copy=False)
sample(np.fromiter, real(3), via=lambda a: np.fromiter((x * x for x in a), float))
sample(np.ndarray, real(3), via=lambda a: np.concatenate([a, np.ndarray(0, float)]))
sample(np.fromiter, [0.3, 0.4, 0.5], float, count=2)
sample(np.fromfunction, 0.3, via=lambda x: np.fromfunction(lambda i, j: x * i + j, (2, 3)))
sample(np.vander, real(3))
sample(np.vander, np.array([0.0, 0.5]), 4, increasing=True)
sample(np.kaiser, 5, 1.3)
