import numpy as np
from scipy.sparse import linalg
from scipy.sparse.linalg import _expm_multiply, _matfuncs

from samples import real, sample

sample(_matfuncs._is_upper_triangular, np.triu(real(3, 3)), via=linalg.expm)
sample(_expm_multiply._expm_multiply_simple_core, real(3, 3), real(3), via=linalg.expm_multiply)
