import atexit
import gc
import os
import shutil
import sys
import tempfile

import pytest

os.environ["ADCOMPILER_DEBUG"] = "1"  # a fault in the compiler fails the test that meets it
os.environ["ADCOMPILER_CACHE"] = cache = tempfile.mkdtemp()  # the user's own is left alone
atexit.register(shutil.rmtree, cache, ignore_errors=True)
# The arrays are small, and the tests already run in parallel.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
gc.set_threshold(50_000)  # compiling makes many objects, and collecting often costs minutes


@pytest.fixture(autouse=True)
def without_a_stray_cupy(monkeypatch):
    """xarray and Dask import CuPy if it is installed, which would change what later tests see."""
    if not os.environ.get("ADCOMPILER_GPU"):
        monkeypatch.delitem(sys.modules, "cupy", raising=False)


@pytest.fixture
def kernel_cache(tmp_path, monkeypatch):
    """An empty cache of kernels."""
    monkeypatch.setenv("ADCOMPILER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def uncompiled(monkeypatch):
    """Kernels run as plain Python."""
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
