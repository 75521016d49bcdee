import numpy as np
from scipy import special as s

from samples import real, sample

UNIT = real(3, low=0.1, high=0.9)
SHAPES = np.array([0.6, 2.0, 9.0])

sample((s.gammainc, s.gammaincc, s.chdtr, s.chdtrc), SHAPES[:, None], np.array([0.4, 7.0]))
sample((s.gammaincinv, s.gammainccinv, s.chdtri), SHAPES, UNIT)
sample((s.betainc, s.betaincc, s.betaincinv, s.betainccinv), SHAPES, 1.7, UNIT)
sample(s.stdtr, SHAPES, np.array([-1.5, 0.0, 2.0]))
sample(s.stdtrit, 3.5, UNIT)
sample((s.pdtr, s.pdtrc), np.array([0, 2, 7]), SHAPES)
sample((s.gdtr, s.gdtrc, s.fdtr, s.fdtrc), 1.5, 2.5, SHAPES)
