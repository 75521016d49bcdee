import numpy as np
from scipy import integrate

from samples import positive, sample


def wave(x, k):
    return np.cos(k * x)


def dome(x, y, k):
    return np.exp(-k * x * y)


sample(integrate.quad, 1.3, 0.2, 2.0, via=lambda a, b, c: integrate.quad(np.hypot, a, b, c)[0])
sample(integrate.quad, 0.4, via=lambda b: integrate.quad(np.exp, -np.inf, b=b)[0])
sample(
    integrate.quad_vec, positive(2), via=lambda k: integrate.quad_vec(wave, 0, k[0], args=(k,))[0]
)
sample(integrate.nquad, 0.7, via=lambda k: integrate.nquad(dome, [(0, 1), (0, k)], (k,))[0])
if hasattr(integrate, "tanhsinh"):
    sample(
        integrate.tanhsinh,
        positive(2),
        via=lambda k: integrate.tanhsinh(wave, 0, k, args=(k,)).integral,
    )
    sample(
        integrate.cubature,
        0.7,
        via=lambda k: integrate.cubature(wave, [0], [k], args=(k,)).estimate,
    )
    sample(integrate.nsum, 0.7, via=lambda k: integrate.nsum(dome, 1, np.inf, args=(1, k)).sum)
