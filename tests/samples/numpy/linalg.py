import numpy as np

from adcompiler.rules.numpy import linalg
from samples import complex_, real, sample

A, Z = real(3, 3) + 2 * np.eye(3), 0.5 * complex_(2, 3, 3) + np.eye(3)
SINGULAR = np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 2]])

for a, b in [(A, real(3)), (A, real(3, 2)), (A, complex_(2, 3, 4)), (Z, real(3)), (Z, real(3, 3))]:
    sample(np.linalg.solve, a, b)
for a in (A, Z):
    sample((np.linalg.inv, np.linalg.det, np.linalg.slogdet), a)
sample(np.linalg.slogdet, -A, via=lambda a: np.linalg.slogdet(a).logabsdet)
sample((linalg.inverse_or_nan, linalg.cofactors), Z)
sample(linalg.cofactor_change, Z, complex_(2, 3, 3, seed=1))
for a in (0.3 * SINGULAR, 0.3j * SINGULAR, np.ones((3, 3)), np.zeros((2, 2)), np.zeros((1, 1))):
    sample(np.linalg.det, a)

for a in (real(4, 2), complex_(2, 2, 4)):
    sample(np.linalg.pinv, a)
sample(linalg.pseudoinverse, complex_(4, 3), via=lambda a: linalg.pseudoinverse(a, 0.5))
sample(np.linalg.pinv, Z[0] + np.eye(3), hermitian=True)
sample(np.linalg.pinv, complex_(4, 3), rtol=0.5)
sample(np.linalg.pinv, real(4, 2), real(2, 3), via=lambda a, b: np.linalg.pinv(a @ b, 1e-9))

sample(np.linalg.lstsq, real(5, 3), real(5))
sample(np.linalg.lstsq, complex_(5, 3), complex_(5, 2), rcond=-1)
sample(np.linalg.lstsq, complex_(2, 4), real(2, 3))
sample(np.linalg.lstsq, complex_(4, 3), real(4), rcond=0.5)

sample(np.linalg.tensorsolve, 0.3 * real(4, 2, 2) + np.eye(4).reshape(4, 2, 2), real(4))
sample(np.linalg.tensorsolve, 0.3 * real(2, 2, 4) + np.eye(4).reshape(2, 2, 4), real(4), (0, 1))
sample(np.linalg.tensorinv, 0.3 * real(4, 2, 2) + np.eye(4).reshape(4, 2, 2), 1)
