import numpy as np

from adcompiler.rules.shared.shortcuts import lacking
from samples import real, sample

sample(lacking, real(3), via=lambda x: lacking(x, np.append(x, 0.0)[3:]))
