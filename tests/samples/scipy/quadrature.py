import numpy as np
from scipy import integrate

from samples import sample

sample(integrate.quad, 1.3, 0.2, via=lambda a, b: integrate.quad(np.hypot, a, b, 2.0)[0])
sample(integrate.quad, 0.4, via=lambda b: integrate.quad(np.exp, -np.inf, b=b)[0])
