import numpy as np

from adcompiler.support import fitted
from samples import complex_, real, sample

for subscripts, *shapes in [
    ("ij,jk->ik", (2, 3), (3, 4)),
    ("kj, ji", (2, 3), (3, 4)),
    ("ij->", (2, 3)),
    ("ji", (2, 3)),
    ("ii->i", (3, 3)),
    ("ii", (3, 3)),
    ("ijik,k->j", (2, 3, 2, 4), (4,)),
    ("ii,ij->j", (1, 1), (3, 4)),
    ("...ij,...j->...i", (2, 1, 3, 4), (5, 4)),
    ("i...,i", (3, 2, 4), (3,)),
    ("ij,ij->i", (2, 1), (2, 3)),
    ("ij,k->k", (2, 3), (4,)),
    ("ia,ab,bc,cd,d", (2, 3), (3, 2), (2, 4), (4, 2), (2,)),
]:
    sample(np.einsum, subscripts, *(real(*shape, seed=at) for at, shape in enumerate(shapes)))
sample(np.einsum, ",i,i", 0.7, [0.1, 0.2], complex_(2))
sample(np.einsum, "ij,jk,k->i", complex_(2, 3), real(3, 4), complex_(4), optimize=True)
sample(
    np.einsum, "i,ij,j->ij", real(2), real(2, 3), real(3), optimize=["einsum_path", (1, 2), (0, 1)]
)
sample(np.einsum, "i,j", real(2), real(3), dtype=complex)
sample(np.einsum, real(2, 3), [0, 27], real(3, 4), [27, 2])
sample(np.einsum, real(2, 3, 4), [..., 1], real(4), [1], [1, ...])

sample(fitted, real(3, 1), (1, 4))
