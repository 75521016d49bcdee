import numpy as np
from scipy import linalg

from samples import complex_, has_scipy, real, sample

A, Z = real(3, 3) + 3 * np.eye(3), complex_(3, 3) + 4 * np.eye(3)
PIVOTING = A[[2, 0, 1]]

sample(linalg.solve_triangular, A, real(3), lower=True, overwrite_b=False)
sample(linalg.solve_triangular, Z, complex_(3, 2), "T", True)
sample(linalg.solve_triangular, 0.3 * Z, real(3), trans=2, unit_diagonal=True)

sample((linalg.cholesky, linalg.cho_factor), Z)
sample((linalg.cholesky, linalg.cho_factor), A, lower=True)
sample(linalg.cho_solve, (A, True), real(3))
sample(linalg.cho_solve, (Z, False), complex_(3, 2))

sample(linalg.solve, A, real(3), transposed=True)
for structure in ("pos", "sym", "her") + ("lower triangular", "tridiagonal") * has_scipy("1.15"):
    sample(linalg.solve, A, real(3, 2), assume_a=structure)
sample(linalg.solve, Z, real(3), lower=True, assume_a="sym")
sample(linalg.inv, Z)

for a in (PIVOTING, complex_(4, 2), real(2, 3)):
    sample((linalg.lu_factor, linalg.lu), a)
sample(linalg.lu, PIVOTING, permute_l=True)
for trans in (0, 1, 2):
    sample(linalg.lu_solve, linalg.lu_factor(Z[[2, 0, 1]]), real(3), trans)

BANDS = 0.5 * complex_(4, 5) + np.array([[0], [3], [0], [0]])
sample(linalg.solve_banded, (2, 1), BANDS, real(5, 2))
sample(linalg.solve_banded, (1, 1), BANDS.real[:3], real(5))
sample(linalg.solveh_banded, BANDS[1:], complex_(5, 2), lower=True)
sample(linalg.solveh_banded, BANDS.real[:2], real(5))
