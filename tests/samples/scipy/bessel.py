import numpy as np
from scipy import special as s

from samples import complex_, positive, real, sample

X = positive(3) + 1
ORDERS = np.array([0, 1, 3])

sample((s.j0, s.j1, s.i0, s.i1), np.array([-1.3, 0.0, 2.0]))
sample((s.i0e, s.i1e), np.array([-1.3, 0.4, 800.0]))
sample((s.y0, s.y1, s.k0, s.k1, s.k0e, s.k1e), X)
sample((s.jv, s.yv, s.yn, s.iv, s.kv, s.kn, s.ive, s.kve, s.hankel1, s.hankel2), ORDERS, X)
sample((s.jv, s.ive, s.kve), 1, complex_(3))
sample(s.kv, X, via=lambda x: s.kv(1.5, x))
for f in (s.spherical_jn, s.spherical_yn, s.spherical_in, s.spherical_kn):
    sample(f, ORDERS, X + 1)
sample(s.spherical_jn, 2, X, derivative=True)
sample(s.airy, real(3))
