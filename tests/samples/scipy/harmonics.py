import numpy as np
from scipy import special

from adcompiler.rules.scipy.harmonics import polar_part
from samples import real, sample

sample(special.lpmv, np.array([0, 1, -2, 3]), 3, 0.9 * real(4))
if hasattr(special, "sph_harm_y"):
    sample(polar_part, 3, np.array([0, 1, -2, 3]), 3 * real(4))
    sample(special.sph_harm_y, 2, np.arange(-3, 3), 3 * real(6), real(6, seed=1))
