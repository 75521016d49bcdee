import numpy as np
from scipy import linalg

from adcompiler.rules.scipy.matrix_functions import complex_logm, complex_power, complex_sqrtm
from samples import complex_, real, sample

A, Z = real(3, 3) + 3 * np.eye(3), complex_(2, 2) + 2 * np.eye(2)

sample(linalg.expm, real(3, 3))
sample(linalg.expm, np.zeros((2, 2)))
sample(linalg.expm, 0.5 * complex_(2, 2, 2))
sample((linalg.sqrtm, linalg.logm), A)
sample((complex_sqrtm, complex_logm), Z)

sample(linalg.solve_sylvester, A + 0j, Z, complex_(3, 2))
sample(linalg.solve_continuous_lyapunov, Z, complex_(2, 2, seed=1))
sample(linalg.solve_discrete_lyapunov, 0.3 * real(3, 3), A)

for solver in (linalg.solve_continuous_are, linalg.solve_discrete_are):
    sample(
        solver,
        *(real(2, 2), np.array([[0.5], [1.0]]), Z.real, np.array([[0.8]])),
        via=lambda a, b, q, r, solver=solver: solver(a, b, q + q.T, r),
    )
for power in (0.3, 2.0):
    sample((complex_power, linalg.fractional_matrix_power), np.diag([1.0, 1.0, 2.0]), power)
sample(linalg.fractional_matrix_power, real(3, 3) + 2 * np.eye(3), -1.4)
