import numpy as np
from scipy import special as s

from samples import complex_, positive, real, sample

UNIT = real(4, low=0.1, high=0.9)

sample((s.expm1, s.log1p, s.exp2, s.exp10, s.cbrt, s.cosm1, s.exprel, s.entr), positive(4))
sample((s.sindg, s.cosdg, s.tandg, s.cotdg), 40 * positive(4))
sample((s.erf, s.erfc, s.erfi, s.ndtr, s.erfinv, s.expit, s.log_expit, s.wofz), 0.8 * real(4))
sample((s.erfcx, s.dawsn), np.array([-0.7, 0.0, 2.0, 45.0]))
sample(s.log_ndtr, np.array([-50.0, -2.0, 0.0, 3.0, 50.0]), tolerance=1e-5)
sample((s.erf, s.erfcx, s.dawsn, s.wofz, s.log_ndtr), complex_(3))
sample((s.erfcinv, s.ndtri, s.logit), UNIT)
sample(s.ndtri_exp, -positive(4))
sample(s.expit, 0.3)

sample((s.xlogy, s.xlog1py, s.rel_entr, s.kl_div, s.owens_t), positive(2, 3), positive(3))
sample((s.huber, s.pseudo_huber), 0.7, 2 * real(6))
sample((s.boxcox, s.boxcox1p), positive(3), np.array([-0.4, 0.0, 1.3]))
sample((s.inv_boxcox, s.inv_boxcox1p), positive(3), np.array([-0.4, 0.0, 1.3]))

sample((s.softmax, s.log_softmax, s.logsumexp), real(2, 3))
sample((s.softmax, s.log_softmax, s.logsumexp), real(2, 3, 2), axis=(0, 2))
sample((s.softmax, s.logsumexp), [0.3, 0.8])
sample(s.logsumexp, 0.3)
sample(s.logsumexp, complex_(3))
sample(s.logsumexp, real(2, 3), axis=1, keepdims=True)
sample(s.logsumexp, real(3), 1, positive(2, 3))
sample(s.logsumexp, real(2, 3), 0, real(2, 3, seed=1), return_sign=True)
sample(s.roots_jacobi, 0.3, via=lambda x: x * s.roots_jacobi(2, 0.0, 0.0)[0])
sample(s.roots_gegenbauer, 0.3, via=lambda x: x * s.roots_gegenbauer(2, 0.0)[0])
