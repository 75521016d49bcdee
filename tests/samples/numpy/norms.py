import numpy as np

from samples import complex_, real, sample

norm = np.linalg.norm

for order in (None, 1, 2, 3, -1, 0.5, np.inf, -np.inf):
    sample(norm, complex_(3, 4), ord=order, axis=-1)
for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
    sample(norm, real(3, 2, 4), ord=order, axis=(2, 0), keepdims=True)
sample(norm, real(2, 3, 2))
sample(norm, [0.3, 0.4], keepdims=True)
sample(norm, real(4), 0)
sample(norm, real(4), 2.0)
sample(norm, complex_(3, 2), 2)
sample(np.linalg.matrix_norm, real(2, 3, 2))
sample(np.linalg.vector_norm, real(2, 3))
sample(np.linalg.vector_norm, real(2, 3, 2), axis=(0, 2), ord=1, keepdims=True)
for order in (None, -2, 1, "fro"):
    sample(np.linalg.cond, real(2, 3, 3) + 3 * np.eye(3), order)
