import numpy as np

from samples import real, sample

sample((np.unique, np.unique_values), real(2, 3))
sample(np.unique, real(3), via=lambda a: np.unique(a[[0, 2, 1, 0]], return_counts=True))
sample(np.unique, real(3, 4), True, True, axis=1)
for fn in (np.unique_all, np.unique_counts, np.unique_inverse):
    sample(fn, real(2, 2), via=lambda a, fn=fn: fn(a).values)

for routine in (np.setdiff1d, np.union1d, np.setxor1d, np.intersect1d):
    sample(routine, real(4), via=lambda v, routine=routine: routine(v[:3], v[1:]))
