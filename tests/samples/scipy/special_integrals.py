import numpy as np
from scipy import special as s

from samples import complex_, positive, real, sample

UNIT = np.array([0.05, 0.3, 0.7])
DEGREES = np.array([0, 1, 4])

sample(s.hyp0f1, 2, real(3))
sample((s.hyp1f1, s.hyperu), 1, 3, positive(3) + 1)
sample(s.hyp2f1, 1, 2, 4, UNIT)
sample((s.exp1, s.expi, s.spence, s.wrightomega, s.lambertw), positive(3))
sample((s.exp1, s.lambertw), complex_(3))
sample(s.lambertw, -0.2, k=-1)
sample(s.expn, DEGREES, positive(3))
sample((s.sici, s.shichi, s.fresnel), positive(3))
sample((s.ellipk, s.ellipe), np.array([-0.5, 0.0, 0.7]))
sample(s.ellipkm1, np.array([0.2, 1.0, 1.4]))
for f in (s.ellipkinc, s.ellipeinc):
    sample(f, real(3), via=lambda phi, f=f: f(phi, 0.4))

sample((s.eval_legendre, s.eval_chebyt, s.eval_chebyu, s.eval_laguerre), DEGREES, UNIT)
sample((s.eval_hermite, s.eval_hermitenorm), DEGREES, UNIT / 4)
sample((s.eval_gegenbauer, s.eval_genlaguerre), DEGREES, 1, UNIT)
sample(s.eval_jacobi, DEGREES, 1, 2, UNIT)
