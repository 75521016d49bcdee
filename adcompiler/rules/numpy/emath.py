"""`np.emath` turns to complex numbers where it has to. That is Python, behind NumPy's dispatch."""

import inspect

import numpy as np

from adcompiler.table import Fn, restate


def _through_python(f: Fn) -> None:
    written = inspect.unwrap(f)
    restate(f)(lambda *args, **kwargs: written(*args, **kwargs))


for name in ("sqrt", "log", "log2", "log10", "logn", "power", "arccos", "arcsin", "arctanh"):
    _through_python(getattr(np.emath, name))
