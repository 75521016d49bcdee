import numpy as np

from adcompiler.rules.shared.matrices import half_triangle, resized, solved_by_halves
from samples import real, sample

sample(resized, real(3, 4), 2, -1)
sample(resized, real(3, 4), 5, 0)
sample(half_triangle, real(2, 3, 3), False)
sample(solved_by_halves, real(3, 3) + 4 * np.eye(3), real(2, 3, 2), True)
sample(solved_by_halves, real(2, 3, 3) + 4 * np.eye(3), real(3, 2), False)
