import numpy as np

from adcompiler.rules.numpy.ordering import reordered
from samples import complex_, real, sample


def sorted_in_place(a):
    b = 2 * a
    b.sort(axis=0)
    b[0].partition(1)
    return b


sample((np.sort, np.sort_complex), real(2, 3))
sample(np.sort, real(3, 4), 0)
sample(np.sort, complex_(3, 2), axis=None, kind="stable")
sample(np.sort, real(3, 4), via=sorted_in_place)
sample(np.partition, real(40), 20)
sample(np.partition, real(5, 3), (1, 3), axis=0)
sample(reordered, real(4), real(4, seed=1), real(4, seed=2), 0)
