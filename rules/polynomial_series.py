"""`numpy.polynomial` compiles through its own source, apart from these."""

from typing import Any

import numpy as np
from numpy.polynomial import polynomial, polyutils

from adcompiler.rules.polynomials import own_source, trimmed
from adcompiler.table import restate

for function in (polynomial.polyval2d, polynomial.polygrid2d):
    restate(function)(own_source(function))


@restate(polyutils.trimseq)
def trimseq(seq: Any) -> Any:
    return seq if len(seq) == 0 or seq[-1] != 0 else trimmed(np.asarray(seq))
