import numpy as np

from samples import real, sample

A = real(2, 3)

for reps in (2, (2, 1, 3), np.array([2, 1, 2])):
    sample(np.tile, A, reps)
sample((np.tile, np.repeat), 0.3, 2)
sample(np.repeat, A, 2)
sample(np.repeat, A, 2, axis=0)
sample(np.repeat, A, [2, 0, 1], axis=-1)
sample(np.delete, real(12), 10)
sample(np.delete, A, slice(None, None, 2), axis=1)
sample(np.insert, real(12), 10, 0.3)
sample(np.insert, A, 1, [0.3, 0.4], axis=1)
sample(np.insert, A, [0, 2], real(2, 1), axis=0)
sample(np.resize, A, (3, 5))
