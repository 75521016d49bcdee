import numpy as np

from samples import complex_, real, sample

A, B = real(2, 3), real(2, 3, seed=1)

sample((np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack), (A, B))
sample((np.concatenate, np.stack), [A, complex_(2, 3)], axis=-1)
sample((np.concatenate, np.stack), real(2, 3, 4), 1)
sample((np.concatenate, np.stack), list(real(20, 2)))
sample(np.concatenate, ([0.3], real(3), [0, 0.4]))
sample(np.concatenate, (A, 0.3, real(2)), axis=None)
sample((np.stack, np.vstack, np.column_stack), [real(5), [1, 0.3, 2, 3, 4]])
sample(np.hstack, [0.3, real(3), 1], dtype=complex)
sample((np.hstack, np.vstack, np.dstack, np.column_stack), [0.3, real(1), *real(10)])
sample((np.hstack, np.vstack, np.dstack, np.column_stack), A)
sample(np.append, real(3), 0.3)
sample(np.append, A, [0.3, 0.4])
sample(np.append, A, B, axis=0)
sample(np.block, [[A, real(2, 1)], [real(3), 0.3]])
sample(np.block, [0.3, real(2)])

INDEXER = type(np.r_).__getitem__
sample(INDEXER, 0.3, real(3), via=lambda x, a: np.r_[x, a, 0, [x, 1]])
sample(INDEXER, 0.3, via=lambda x: np.r_[x:1:4j, x:3])
sample(INDEXER, real(2), A, via=lambda v, a: np.c_[v, a])
sample(INDEXER, real(2), via=lambda v: np.r_["0,2", v, v * v] + np.r_["1,2,0", v, v])
