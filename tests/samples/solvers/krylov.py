import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import linalg

from samples import positive, real, sample

CHAIN = 3 * np.eye(4) - np.eye(4, k=1) - np.eye(4, k=-1)


def solved_by(solver, lean):
    return lambda d, b: solver(CHAIN + np.diag(d) + lean * np.eye(4, k=2), b, rtol=1e-13)[0]


def preconditioned(d):
    matrix = sparse.csc_array(CHAIN + np.diag(d))
    inverse = linalg.LinearOperator((4, 4), linalg.spilu(matrix).solve)
    return linalg.gmres(matrix, np.ones(4), rtol=1e-13, M=inverse)[0]


for name in ("cg", "minres"):
    sample(getattr(linalg, name), positive(4), real(4), via=solved_by(getattr(linalg, name), 0.0))
for name in ("bicg", "bicgstab", "cgs", "gmres", "lgmres", "gcrotmk", "qmr", "tfqmr"):
    sample(getattr(linalg, name), positive(4), real(4), via=solved_by(getattr(linalg, name), 0.5))
sample(
    linalg.lsqr, real(5, 3), real(5), 0.3, via=lambda a, b, c: linalg.lsqr(a, b, c, 1e-14, 1e-14)[0]
)
sample(
    linalg.lsmr,
    real(3, 5),
    real(3),
    via=lambda a, b: linalg.lsmr(a, b, 0, 1e-14, 1e-14, maxiter=9)[0],
)
sample(linalg.spilu, positive(4), via=preconditioned)
sample(lapack.dlartg, -0.7, 1.3, via=lambda f, g: lapack.dlartg(f, g))
