import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from samples import real, sample

CUBE = real(2, 3, 4)

sample(np.reshape, CUBE, (4, -1))
sample(np.reshape, CUBE, np.array([2, 6, 2]), order="F")
sample(np.reshape, CUBE, via=lambda a: np.reshape(a.T, (4, 6), order="A"))
sample(np.reshape, CUBE, via=lambda a: a.reshape(6, 4, order="F"))
for order in "CFAK":
    sample(np.ravel, CUBE, order, via=lambda a, order: np.ravel(a.T, order))
    sample(np.ndarray.flatten, CUBE, order)
sample(np.ravel, CUBE, via=lambda a: a[::-1].transpose(1, 2, 0).ravel("K"))
sample(np.ravel, CUBE, via=lambda a: a[0, 0, ::2].ravel())
sample(np.ravel, 0.3)
sample(np.expand_dims, real(3), (0, 2))
sample(np.squeeze, real(1, 3, 1))
sample(np.squeeze, real(1, 1))
sample(np.squeeze, real(1, 3, 1), axis=-1)
for value in (0.3, real(3), real(2, 3)):
    sample((np.atleast_1d, np.atleast_2d, np.atleast_3d), value)
sample(np.atleast_2d, [0.3, 0.4], CUBE)

sample((np.transpose, np.matrix_transpose, np.flip, np.flipud, np.fliplr, np.rot90), CUBE)
sample(np.transpose, CUBE, (-1, 0, 1))
sample(np.transpose, CUBE, np.array([1, 2, 0]))
sample(np.transpose, CUBE, via=lambda a: a.transpose([1, 2, 0]).mT)
sample((np.swapaxes, np.moveaxis, np.rollaxis), CUBE, 0, -1)
sample(np.moveaxis, CUBE, (0, 1), (2, 0))
sample(np.moveaxis, CUBE, np.array([0, 1]), range(-2, 0))
sample(np.rollaxis, CUBE, 2)
sample(np.flip, CUBE, (0, 2))
sample(np.rot90, CUBE, 3, (2, 1))
sample(np.roll, CUBE, 5)
sample(np.roll, CUBE, (1, -1), axis=(1, 2))
if np.lib.NumpyVersion(np.__version__) >= "2.4.0":  # NumPy 2.0 itself fails on an unsigned shift
    sample(np.roll, CUBE, np.uint8(1), axis=1)
sample(np.broadcast_to, real(3, 1), (2, 3, 4))
sample(np.broadcast_to, real(3, 1), np.array([2, 3, 4]))
sample(np.broadcast_arrays, real(3, 1), real(3, 2), 0.3)

for offset in (0, 2, -1):
    sample((np.diag, np.diagonal, np.tril, np.triu), real(3, 4), offset)
sample((np.diag, np.tril, np.triu), real(3), -1)
sample(np.linalg.diagonal, CUBE, offset=1)
sample(np.linalg.matrix_transpose, real(2, 3))
sample(np.diagflat, real(2, 2), 1)
sample(np.diagonal, real(3, 4), 1, 1, 0)
sample(np.diagonal, CUBE, 1, 2, 0)
sample(np.diagonal, CUBE, axis1=-2, axis2=-1)
sample(sliding_window_view, real(12), 10)
sample(sliding_window_view, CUBE, (2, 2), axis=(1, 2))
