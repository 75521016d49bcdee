import numpy as np
from scipy import special as s

from samples import positive, sample

sample((s.gamma, s.gammaln, s.digamma), np.array([-1.5, 0.6, 2.0]))
sample(s.rgamma, np.array([-2.0, -1.5, 0.0, 0.6, 3.0]))
sample(s.loggamma, positive(3))
sample(s.zeta, 2, positive(3) + 1)
sample(s.polygamma, np.array([0, 1, 2]), positive(3) + 1)
sample((s.poch, s.binom, s.beta, s.betaln), positive(2, 3) + 1, positive(3))
sample(s.betaln, 2000.0, positive(3))
