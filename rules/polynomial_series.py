"""`numpy.polynomial` compiles through its own source, but for one step that would lose derivatives."""

from typing import Any

import numpy as np
from numpy.polynomial import polyutils

from adcompiler.rules.polynomials import trimmed
from adcompiler.table import restate


@restate(polyutils.trimseq)
def trimseq(seq: Any) -> Any:
    return seq if len(seq) == 0 or seq[-1] != 0 else trimmed(np.asarray(seq))
