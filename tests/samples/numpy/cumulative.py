import numpy as np

from adcompiler.rules.numpy.cumulative import recurrence
from samples import complex_, real, sample

BOTH = (np.cumsum, np.cumprod)

sample(BOTH, real(7))
sample(BOTH, real(2, 3))
sample(BOTH, real(2, 5, 2), 1)
sample(BOTH, complex_(3, 4), axis=-2)
sample(np.cumprod, np.array([[0.5, 0.0, 0.7, 0.0, 0.9], [0.0, 0.0, 0.0, 0.4, 0.3]]), axis=1)
sample(np.cumprod, real(2, 3), via=lambda a: a.cumsum(1) * a.cumprod(0))
sample(recurrence, real(2, 6), real(2, 6, seed=1), 1)
if hasattr(np, "cumulative_sum"):
    sample((np.cumulative_sum, np.cumulative_prod), real(4))
    sample((np.cumulative_sum, np.cumulative_prod), real(3, 2), axis=-1, include_initial=True)
