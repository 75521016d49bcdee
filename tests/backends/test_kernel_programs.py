"""Random programs, whose kernels are held to finite differences.

Set ADCOMPILER_KERNELS to a range of seeds, such as 0:1000, for a longer search.
"""

import os

import kernel_programs
import numpy as np
import pytest
from exported import Exported, load
from reference import assert_close, inner, random_like, slope

from adcompiler.backend.jit import splitting

ASKED = os.environ.get("ADCOMPILER_KERNELS")
SEEDS = range(*map(int, ASKED.split(":"))) if ASKED else range(25)
KINDS = "aliasing", "array"
pytestmark = pytest.mark.usefixtures("kernel_cache")


def check(kind, seed, *length):
    text = getattr(kernel_programs, f"{kind}_program")(seed, *length)
    arguments = getattr(kernel_programs, f"{kind}_arguments")
    print(text)
    f, args = load(text, f"<{kind} program {seed} {length}>")["f"], arguments(seed)
    exported = Exported(f, *args, argnums=(0, 1, 2))
    value, gradients = exported.answers(*args, rtol=1e-8)
    assert all(map(np.array_equal, args, arguments(seed)))
    assert_close(value, f(*args), "value", 1e-9)
    direction = random_like(args[:3], 1)
    expected = slope(lambda *floats: f(*floats, args[3]), args[:3], direction, 1e-6)
    assert_close(inner(direction, gradients), expected, "slope", 1e-4)
    if seed % 5 == 0:  # the same kernel, for lengths that it was not written for
        other = arguments(seed, other_lengths=True)
        results = exported.kernel(*(other[at] for at in exported.taken))
        expected = exported.expected(*other)
        for got, want in zip(results, (expected[0], *expected[1]), strict=True) if results else ():
            np.testing.assert_allclose(got, want, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_fusion_respects_every_dependence(kind, seed, uncompiled, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(splitting, "LONG", 0)
        monkeypatch.setattr(splitting, "PART", 5)
    check(kind, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_numba_compiles_them_alike(kind, seed):
    check(kind, seed, 1 + seed % 2)
