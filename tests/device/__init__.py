"""CuPy for the tests: a strict stand-in, or the real one if ADCOMPILER_GPU is set."""

import contextlib
import importlib
import os
import sys

import numpy as np

import adcompiler as ad
from device import arrays, modules

ON_GPU = bool(os.environ.get("ADCOMPILER_GPU"))
library = importlib.import_module if ON_GPU else modules.MODULES.__getitem__
cp, special = library("cupy"), library("cupyx.scipy.special")


@contextlib.contextmanager
def installed():
    """The stand-in is importable only inside this block, so that no other test meets it."""
    added = {} if ON_GPU else modules.MODULES
    # Another library may have imported the real package.
    names = [name for name in sys.modules if name.partition(".")[0] in added]
    hidden = {name: sys.modules.pop(name) for name in names}
    sys.modules.update(added)
    try:
        yield
    finally:
        for name in added:
            del sys.modules[name]
        sys.modules.update(hidden)


@contextlib.contextmanager
def counted():
    """A Counter, filled when the block ends. On a real GPU it stays empty."""
    before, during = arrays.COUNTS.copy(), type(arrays.COUNTS)()
    yield during
    during.update(arrays.COUNTS - before)


def to_device(tree):
    """Arrays of floats go to the device. Numbers and index arrays stay."""
    return ad.tree_map(lambda x: cp.array(x) if isinstance(x, np.ndarray) else x, tree)


def to_host(tree):
    return ad.tree_map(lambda x: x.get() if isinstance(x, cp.ndarray) else x, tree)
