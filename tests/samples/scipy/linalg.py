import numpy as np
from scipy import linalg

from adcompiler.rules.scipy.linalg import COMPATIBLE, whole_eigh
from samples import complex_, real, sample

A, Z = real(3, 3) + np.diag([3.0, 5.0, 7.0]), complex_(3, 3) + np.diag([3.0, 5.0, 7.0])
B = 0.2 * real(3, 3, seed=1) + np.eye(3)

sample((linalg.det, linalg.norm), real(3, 3))
sample((linalg.svd, linalg.svdvals, linalg.qr, linalg.pinv), real(3, 2))
sample(linalg.qr, complex_(4, 2), mode="economic")
sample(linalg.qr, real(4, 2), mode="r")
sample(linalg.pinv, real(4, 3), atol=0.7)
sample(linalg.pinvh, A, lower=False)
sample(linalg.lstsq, real(5, 2), real(5))
sample(linalg.lstsq, real(2, 3), real(2, 2))


def unsigned(solver):
    """The default driver's choice of signs jumps about, which finite differences cannot follow."""

    def squared(*args):
        w, v = solver(*args)
        return w, v * v

    return squared


sample(linalg.eigh, A, via=unsigned(linalg.eigh))
sample((linalg.eigvalsh, linalg.eig, linalg.eigvals), A)
sample(whole_eigh, Z, False, via=unsigned(whole_eigh))
sample((linalg.eigh, linalg.eigvalsh), A, B)
sample(linalg.eigh, Z, B, lower=False)
sample(linalg.eigh, A, subset_by_index=(1, 2))
sample(linalg.eigh, Z, subset_by_value=(4, 100))
sample((linalg.eigh_tridiagonal, linalg.eigvalsh_tridiagonal), np.arange(4.0), real(3))
sample(linalg.eigh_tridiagonal, np.arange(4.0), real(3), select="i", select_range=(0, 1))

sample(linalg.block_diag, real(2, 3), 0.7, complex_(2))
sample((linalg.toeplitz, linalg.circulant, linalg.hankel), complex_(3))
sample((linalg.toeplitz, linalg.hankel), real(3), real(4))
sample(linalg.solve_toeplitz, (np.array([3.0, 0.2, 0.5]), real(3)), real(3, 2))
sample(COMPATIBLE.solve, real(3, 3), real(3))
