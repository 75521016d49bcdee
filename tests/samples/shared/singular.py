import numpy as np

from adcompiler.rules.shared.singular import check_splitting, check_ties
from adcompiler.transform.kinks import kink
from samples import real, sample

sample(kink, real(3), np.zeros(3, bool), "", False)
sample(check_ties, real(3), real(3, seed=1), 1, "")
sample(check_splitting, real(3, 3), real(3), "")
