import operator

import numpy as np

from adcompiler import support
from samples import complex_, real, sample

MATMUL = (operator.matmul, np.matmul, support.contract, np.linalg.matmul)
for left, right in [((3,), (3,)), ((2, 3), (3,)), ((3,), (3, 4)), ((2, 3), (3, 4))]:
    sample((operator.matmul, np.dot), real(*left), real(*right, seed=1))
for left, right in [((2, 4, 3), (3,)), ((3,), (2, 3, 4)), ((2, 1, 2, 3), (4, 3, 2))]:
    sample((operator.matmul, np.dot), real(*left), real(*right))
sample((*MATMUL, np.dot), complex_(2, 2, 3), complex_(3, 4))
sample((np.dot, np.inner, np.kron), 0.7, real(3))
sample(np.dot, real(2, 3), real(3), via=lambda a, b: a.dot(b))

sample((np.outer, np.linalg.outer), real(3), complex_(2))
sample(np.outer, real(2, 2), [0.3, 0.4, 0.5])
sample(np.vdot, real(2, 3), real(6))
sample(np.vdot, complex_(3), complex_(3, seed=1))
for shape in ((3,), (4, 3), (2, 4, 3)):
    sample(np.inner, real(2, 3), complex_(*shape))

sample((np.tensordot, np.linalg.tensordot), real(2, 3, 4), complex_(3, 4, 5))
sample(np.tensordot, real(2, 3), real(4), 0)
sample(np.tensordot, real(2, 3), real(2, 3, seed=1))
sample(np.tensordot, real(2, 3, 4), real(4, 5, 2), axes=([-1, 0], [0, 2]))
sample(np.tensordot, real(2, 3), real(4, 2), (0, 1))

sample((np.vecdot, np.linalg.vecdot), complex_(2, 3), complex_(3))
sample(np.vecdot, real(3, 2), real(3), axis=0)
if hasattr(np, "matvec"):
    sample(np.matvec, complex_(2, 3), complex_(4, 3))
    sample(np.vecmat, complex_(4, 2), complex_(2, 3))

sample(np.kron, real(2, 3), complex_(3, 2))
sample(np.kron, real(3), real(2, 1, 2))

sample((np.cross, np.linalg.cross), real(4, 3), complex_(3))
sample((np.cross, np.linalg.cross), real(3, 2), real(3, 1), axis=0)
sample(np.linalg.cross, real(2, 3), real(2, 3, seed=1))
sample(np.cross, real(3, 4), real(4, 3), axisa=0, axisc=0)

sample((np.trace, np.linalg.trace), real(3, 4), offset=1)
sample(np.trace, real(3, 4), -1, 1, 0)
sample(np.trace, real(3, 2, 4), 1, -1, 0)
sample(np.trace, complex_(3, 3), via=lambda a: a.trace())

sample(np.linalg.multi_dot, [real(2), real(2, 3), real(3, 4), real(4)])
sample(np.linalg.multi_dot, [real(2, 3), real(3, 4), real(4, 5)])
for power in (0, 1, 2, 6, -3):
    sample(np.linalg.matrix_power, 0.2 * real(2, 3, 3) + np.eye(3), power)
