import numpy as np
import scipy.optimize

from adcompiler import table
from samples import positive, sample

table.load()
if elementwise := getattr(scipy.optimize, "elementwise", None):
    sample(
        elementwise.find_root,
        positive(2),
        via=lambda a: elementwise.find_root(lambda x, a: x**3 - a, (0.0, 2.0), args=(a,)).x,
    )
    sample(
        elementwise.find_minimum,
        positive(2),
        via=lambda a: (
            elementwise.find_minimum(
                lambda x, a: np.exp(x) - a * x, (-5.0, 0.0, 5.0), args=(a,)
            ).f_x
        ),
    )
