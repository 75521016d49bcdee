"""Generated programs: their Jacobians, dense and sparse, and `vmap`, each against its loop.

ADCOMPILER_PROGRAMS sets how many are tried.
"""

import itertools
import linecache
import os
import random
from unittest import mock

import numpy as np
import programs
import pytest
from batches import assert_near, check_jacobians, check_tape, check_vmap, no_second_chance

import adcompiler as ad
from adcompiler.transform.batching import batch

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
    check_tape(f, points[0])
    each = np.stack([ad.jacobian(f)(point) for point in points])
    if seed % 2:
        with no_second_chance():
            found = ad.grad(lambda points: np.sum(ad.vmap(f)(points)))(points)
        assert_near(found, each.sum(axis=1), 1e-9)
    else:
        with no_second_chance():
            assert_near(ad.vmap(ad.jacobian(f))(points), each, 1e-9)


def branching(rng, depth):
    """Lines that work on a vector `v` and a number `s`, by paths that depend on them."""
    for _ in range(rng.randint(1, 2) + (depth == 3)):
        a, b = rng.sample(["s", "v[0]", "v[1]", "v[2]", "v.sum()", "float(v[1])"], 2)
        steps = [
            f"s = np.sin({a}) * {b}",
            f"v = np.tanh(v * {a})",
            f"v[{rng.randrange(3)}] += np.cos({a})",
            f"s = np.log({a}) if {a} > 0 else 0.5",
            f"s = max({a}, 0.3 - {b})",
            "v = v[::-1] + np.linalg.norm(v)",
        ]
        if not depth or rng.random() < 0.3:
            yield rng.choice(steps)
            continue
        test = rng.choice([f"{a} > 0.1", f"not {a} < {b} - 0.2", f"{a} > 0.2 or {b} < -0.5"])
        heads = rng.choice([["for _ in range(2):"], [f"if {test}:"], [f"if {test}:", "else:"]])
        for head in heads:
            yield head
            yield from (f"    {line}" for line in branching(rng, depth - 1))
        if depth == 3 and heads[-1].startswith("if") and rng.random() < 0.5:
            yield "    return v - s"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", SEEDS[: COUNT // 2])
def test_generated_branches_in_one_batch(seed):
    lines = ["v, s = x[:3].copy(), x[3]", "if x[0] > x[1]:", "    s = s * s"]
    lines += [*branching(random.Random(seed), 3), "return v * s"]
    f = load("\n    ".join(["def f(x):", *lines]) + "\n", {"np": np})["f"]
    points = np.random.default_rng(seed).normal(size=(6, 4))
    each = np.stack([ad.jacobian(f)(point) for point in points])
    in_a_loop = mock.patch.object(batch.Batch, "one_by_one", side_effect=AssertionError("a loop"))
    with no_second_chance(), in_a_loop:
        for part in (slice(None), slice(1)):
            check_vmap(f, points[part])
            assert_near(ad.vmap(ad.jacobian(f))(points[part]), each[part], 1e-9)
            found = ad.grad(lambda points: np.sum(ad.vmap(f)(points)))(points[part])
            assert_near(found, each[part].sum(axis=1), 1e-9)
