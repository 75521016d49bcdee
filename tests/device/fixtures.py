"""What the files of device tests share."""

import contextlib

import numpy as np
import pytest
from reference import one_operation_regions

from adcompiler.trees.structure import leaves
from device import ON_GPU, cp, installed, to_host

stand_in_only = pytest.mark.skipif(ON_GPU, reason="only the stand-in counts")
PATHS = {"regions": contextlib.nullcontext, "operations": one_operation_regions}


@pytest.fixture(autouse=True)
def cupy():
    with installed():
        yield


@pytest.fixture(params=PATHS)
def path(request):
    with PATHS[request.param]():
        yield request.param


def assert_same(found, wanted):
    """Arrays are on the device, and equal the host's."""
    for got, want in zip(leaves(found), leaves(wanted), strict=True):
        if isinstance(want, np.ndarray):
            assert isinstance(got, cp.ndarray)
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
        tolerance = 1e-4 if np.result_type(want) == np.float32 else 1e-9
        np.testing.assert_allclose(to_host(got), want, rtol=tolerance, atol=tolerance * 1e-2)
