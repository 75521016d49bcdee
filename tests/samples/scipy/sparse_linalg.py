import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler.rules.scipy.sparse_linalg import sparse_solve
from adcompiler.rules.scipy.sparse_products import unpacked
from samples import complex_, real, sample


def banded(v, kind="csc"):
    return sparse.diags_array([v + 3, v[1:], 0.5 * v[2:]], offsets=[0, 1, -2], format=kind)


V = real(4) * [1, 0, 1, 1]
FACTORS = linalg.splu(banded(complex_(4)))

data, layout = unpacked(banded(real(4)))
sample(sparse_solve, data, real(4), layout, False, None)
sample(sparse_solve, data + 0.2j, complex_(4, 2), layout, True, None)

sample(linalg.spsolve, V, real(4), via=lambda v, b: linalg.spsolve(banded(v, "csr"), b))
sample(linalg.spsolve, V, real(4, 1), via=lambda v, b: linalg.spsolve(banded(v), b))
sample(linalg.spsolve, V, via=lambda v: linalg.inv(banded(v)).toarray())
sample(
    linalg.spsolve_triangular,
    V,
    real(4, 2),
    via=lambda v, b: linalg.spsolve_triangular(sparse.tril(banded(v), format="csr"), b),
)
sample(linalg.splu, V, real(4), via=lambda v, b: linalg.factorized(banded(v))(b))
sample(linalg.splu, complex_(4), via=lambda v: linalg.splu(banded(v)).solve(np.sin(v), "H"))
for trans in "NTH":
    sample(linalg.SuperLU.solve, complex_(4), via=lambda b, trans=trans: FACTORS.solve(b, trans))
sample(linalg._matfuncs._is_upper_triangular, np.triu(real(3, 3)), via=linalg.expm)
