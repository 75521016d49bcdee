import numpy as np

from samples import sample

X = np.array([-1.7, -0.4, 0.6, 2.3])

for name in ("sqrt", "log", "log2", "log10", "arccos", "arcsin", "arctanh"):
    sample(getattr(np.emath, name), X)
sample(np.emath.logn, 3.0, X)
sample(np.emath.power, X, 0.7)
