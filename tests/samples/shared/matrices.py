from adcompiler.rules.shared.matrices import half_triangle, resized
from samples import real, sample

sample(resized, real(3, 4), 2, -1)
sample(resized, real(3, 4), 5, 0)
sample(half_triangle, real(2, 3, 3), False)
