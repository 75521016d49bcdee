import cmath
import math

import numpy as np

from samples import complex_, positive, real, sample

ANYWHERE = "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh atanh"
INSIDE = real(2, 3, low=0.2, high=0.8)

for name in ANYWHERE.split():
    sample(getattr(np, name), INSIDE)
    sample(getattr(np, name), complex_(3))
    sample(getattr(math, name), 0.6)
    sample(getattr(cmath, name), 0.6 - 0.3j)
for name in ("exp2", "expm1", "log2", "log1p", "cbrt", "radians", "degrees"):
    sample(getattr(np, name), INSIDE)
    sample(getattr(math, name), 0.6)
sample((np.deg2rad, np.rad2deg, np.cbrt), real(3))
sample(np.arccosh, 1 + positive(3))
sample((np.arccosh, np.arcsin, np.arccos, np.arcsinh), -2 * complex_(3))
sample((math.acosh, cmath.acosh, cmath.asin, cmath.acos), 1.6)
sample((cmath.sqrt, cmath.log, cmath.acosh), -1.6)
sample((math.log, cmath.log), 0.6, 1.7)

sample((np.logaddexp, np.logaddexp2, np.hypot, np.arctan2), real(3, 1), real(4))
sample((math.hypot, math.atan2, cmath.rect), 0.3, -0.4)
sample(math.hypot, 0.3, -0.4, 0.9)
sample(math.hypot, -0.3)
sample(math.dist, (0.3, -0.4, 0.9), real(3))
sample(np.angle, complex_(3))
sample(np.angle, 9 * complex_(3), deg=True)
sample((cmath.phase, cmath.polar), -0.6 + 0.3j)
