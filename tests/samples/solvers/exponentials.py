from scipy.sparse import linalg

from samples import real, sample

sample(linalg.expm_multiply, real(3, 3), real(3), via=lambda a, b: linalg.expm_multiply(a, b))
