"""The methods of ufuncs: `reduce`, `accumulate`, `outer`, `at` and `reduceat`."""

from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.table import restate


@restate(np.add.at)
def add_at(a: Any, indices: Any, b: Any, /) -> None:
    a[...] = p.add_item(a, indices, np.asarray(b))
