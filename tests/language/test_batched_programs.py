"""Generated programs: their Jacobians, dense and sparse, and `vmap`, each against its loop.

ADCOMPILER_PROGRAMS sets how many are tried.
"""

import itertools
import linecache
import os

import numpy as np
import programs
import pytest
from batches import assert_near, check_jacobians, check_vmap

import adcompiler as ad

COUNT, QUICK = int(os.environ.get("ADCOMPILER_PROGRAMS", "24")), 2
_files = itertools.count()


def load(source, namespace):
    filename = f"<batched {next(_files)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), namespace)
    return namespace


PRELUDE = load(programs.PRELUDE, {"__name__": __name__})
SEEDS = [pytest.param(n, marks=() if n < QUICK else pytest.mark.slow) for n in range(COUNT)]


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_program_in_batches(seed):
    program, n = load(programs.program(seed), dict(PRELUDE))["f"], seed % 4

    def f(point):
        """What the program leaves in its arguments makes the result a vector."""
        x, w, workspace = point[:4].copy(), point[4:20].reshape(4, 4).copy(), np.ones(4)
        value = program(x, w, point[20], workspace, n)
        return np.concatenate([np.array([value]), x, w.ravel(), workspace])

    points = np.random.default_rng(seed).normal(size=(3, 21))
    for point in points:  # a pattern that was kept must not serve another path
        check_jacobians(f, point)
    check_vmap(f, points)
    if seed % 4 == 0:
        each = np.stack([ad.jacobian(f)(point) for point in points])
        assert_near(ad.vmap(ad.jacobian(f))(points), each, 1e-9)
