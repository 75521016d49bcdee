"""Checks of batches against loops, and of sparse Jacobians against dense ones."""

import contextlib
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose
from reference import one_operation_regions

import adcompiler as ad
from adcompiler.errors import Unsupported
from adcompiler.modes import calls, entries, jacobians


@contextlib.contextmanager
def no_second_chance():
    """An exception in batched code fails the test, where it would only have been slow."""

    def after(error):
        if not isinstance(error, Unsupported):
            raise error
        return entries.MISS

    with mock.patch.object(entries.Entry, "after", staticmethod(after)):
        yield


def by_columns(f, x):
    """The Jacobian from one pass for each column, which other tests hold to finite differences."""
    return np.stack([ad.jvp(f, (x,), (unit,))[1] for unit in np.eye(len(x), dtype=x.dtype)], -1)


def assert_near(got, want, tolerance):
    assert np.shape(got) == np.shape(want)
    assert_allclose(got, want, rtol=0, atol=tolerance * (1 + np.abs(want).max(initial=0)))


def check_jacobians(f, x, tolerance=1e-9):
    """For a function from one real vector to another."""
    want = by_columns(f, x)
    with no_second_chance():
        for mode in ("forward", "reverse"):
            assert_near(ad.jacobian(f, mode=mode)(x), want, tolerance)
        found = ad.jacobian(f, sparse=True)(x)
    assert_near(found.toarray(), want, tolerance)
    found.data[:] = 1
    assert not np.any((np.abs(want) > tolerance) & (found.toarray() == 0)), "the pattern has a gap"
    return want


def check_tape(f, x, tolerance=1e-9):
    """Forward mode from the tape of a function that runs as Python, around regions of any size."""
    want = by_columns(f, x)
    for regions in (contextlib.nullcontext, one_operation_regions):
        with regions():
            pullback = calls.pull(f, [x], {}, [0], False)[1]
            (found,) = jacobians.Pushforward(pullback)(np.eye(len(x)))
        assert_near(found.T, want, tolerance)


def check_vmap(f, points, tolerance=1e-9):
    with no_second_chance():
        assert_near(ad.vmap(f)(points), np.stack([f(x.copy()) for x in points]), tolerance)
