import numpy as np

from adcompiler.rules.numpy.ufuncs import FOLDS, with_extremes
from samples import complex_, positive, real, sample

REPEATS = np.array([2, 0, 2, 2])


def at(ufunc, index, *args):
    def update(a, *b):
        a = 1.0 * a
        ufunc.at(a, index, *b)
        return a

    sample(ufunc.at, *args, via=update)


for ufunc in FOLDS:
    sample((ufunc.accumulate, ufunc.reduce), positive(3, 2))
    sample(ufunc.outer, positive(3), positive(2))
    at(ufunc, REPEATS, positive(3), positive(4))
for ufunc in (np.negative, np.absolute, np.square, np.sqrt, np.exp, np.log):
    at(ufunc, [2, 0] if ufunc is np.log else [2, 0, 2], positive(3) / 2)
sample(with_extremes, real(3), REPEATS, real(4), True)
at(np.minimum, (REPEATS, slice(1, None)), real(3, 3), real(2))
at(np.add, (REPEATS, slice(1, None)), real(3, 3), 0.7)
at(np.multiply, (REPEATS, REPEATS), real(3, 3), 0.7)

sample((np.float_power.outer, np.copysign.outer, np.heaviside.outer), positive(2, 2), [0.3, -0.4])
sample(np.ldexp.outer, real(2), [1, -2])
sample((np.maximum.accumulate, np.logaddexp.accumulate), real(2, 5), axis=-1)
sample(np.divide.accumulate, complex_(3))
for ufunc in (np.add, np.minimum, np.logaddexp, np.hypot):
    sample(ufunc.reduce, real(2, 3), None)
    sample(ufunc.reduce, real(2, 3, 2), axis=(0, -1), keepdims=True)
sample((np.subtract.reduce, np.logaddexp.reduce), real(2, 3), 1, initial=0.5)
sample((np.add.reduceat, np.maximum.reduceat, np.minimum.reduceat), real(7), [0, 3, 1, 5])
sample((np.add.reduceat, np.maximum.reduceat), real(2, 5), np.array([1, 3]), axis=1)
sample(np.add.reduceat, real(5), [0, 2], dtype=complex)
