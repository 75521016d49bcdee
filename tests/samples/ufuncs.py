import numpy as np

from samples import real, sample

REPEATS = np.array([2, 0, 2, 2])


def updating(ufunc, index):
    def update(a, *b):
        a = 1.0 * a
        ufunc.at(a, index, *b)
        return a

    return update


sample(np.add.at, real(3), real(4), via=updating(np.add, REPEATS))
