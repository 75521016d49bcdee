from adcompiler.rules.matrices import resized
from samples import real, sample

sample(resized, real(3, 4), 2, -1)
sample(resized, real(3, 4), 5, 0)
