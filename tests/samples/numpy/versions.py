import warnings

import numpy as np

from samples import real, sample


def sample_deprecated(function, *args):
    def quietly(*args):
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return function(*args)

    sample(function, *args, via=quietly)


if hasattr(np, "unstack"):
    sample(np.unstack, real(2, 3), axis=1)
if hasattr(np, "row_stack"):
    sample_deprecated(np.row_stack, [real(2, 3), real(3)])
if hasattr(np, "trapz"):
    sample_deprecated(np.trapz, real(3), real(3, seed=1))
