import numpy as np

from adcompiler.rules.numpy.decompositions import complex_eig, gaps
from samples import complex_, real, sample

la = np.linalg
SPREAD = np.diag([3.0, 5.0, 7.0])

for a in (real(3, 3) + SPREAD, complex_(2, 3, 3) + SPREAD):
    sample((la.cholesky, la.eigh, la.eigvalsh, la.eig, la.eigvals), a)
    sample(la.cholesky, a, upper=True)
    sample((la.eigh, la.eigvalsh), a, "U")
sample(gaps, np.array([0.3, 1.0, 2.5]), via=lambda w: 1 / gaps(w))
ROTATING = 0.3 * real(3, 3) + np.array([[0, 2, 0], [-1, 0, 0], [0, 0, 1]])
sample((la.eig, la.eigvals, complex_eig), ROTATING)

for a in (real(3, 3), real(4, 2), complex_(2, 4, 3), complex_(3, 4), complex_(2, 6)):
    sample(la.qr, a)
    sample(la.svd, a, full_matrices=False)
sample(la.qr, real(4, 2), "r")
sample(la.qr, real(3, 2), "complete")
sample(la.svd, real(2, 3))
sample(la.svd, complex_(3, 3))
sample(la.svd, real(5, 2), via=lambda a: la.svd(a).U[:, :2])
sample(la.svd, real(3, 3) + SPREAD - 4 * np.eye(3), hermitian=True)
sample(la.svd, real(4, 3), compute_uv=False)
sample(la.svdvals, complex_(2, 2, 3))
