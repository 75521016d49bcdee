import numpy as np
from scipy.sparse import linalg

from samples import positive, real, sample

CHAIN = 3 * np.eye(6) - np.eye(6, k=1) - np.eye(6, k=-1)


def modes(d, m):
    values, vectors = linalg.eigsh(CHAIN + np.diag(d), 2, np.diag(m), v0=np.arange(6.0))
    return values, vectors**2


def best_of_rank_two(a):
    u, values, vh = linalg.svds(a, 2, v0=np.arange(4.0))
    return (u * values) @ vh


def dominant(d):
    values, vectors = linalg.eigs(np.diag(d) + np.tri(6) + 0.5, 1, v0=np.ones(6))
    return values, vectors**2


def highest(d):
    matrix = np.diag(np.concatenate((d, [9.0]))) + 0.1
    return linalg.lobpcg(matrix, np.ones((7, 1)), tol=1e-10, maxiter=50)[0]


sample(linalg.eigsh, real(6), positive(6), via=modes)
sample(linalg.eigs, real(6), via=dominant)
sample(linalg.svds, real(5, 4), via=best_of_rank_two)
sample(linalg.lobpcg, real(6), via=highest)
