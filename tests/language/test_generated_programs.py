"""Generated programs, against finite differences and against one-operation regions.

ADCOMPILER_PROGRAMS sets how many are tried. All are checked in reverse mode, in forward mode, as
one-operation regions and as if their arrays were large, and one in 8 to second order. From 5,000
programs on, each check but the first is made on a quarter as many.
"""

import contextlib
import itertools
import linecache
import os

import numpy as np
import programs
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from reference import (
    as_if_large,
    assert_close,
    inner,
    moved,
    one_operation_regions,
    random_like,
    slope,
)

import adcompiler as ad
from adcompiler.errors import CompilerFault

COUNT = int(os.environ.get("ADCOMPILER_PROGRAMS", "100"))
THINNING = 1 if COUNT < 5000 else 4
ACTIVE = (0, 1, 2)
_files = itertools.count()


class Unfit(Exception):
    """Finite differences cannot judge the program: it is next to a branch, or too steep."""


def load(source, namespace):
    filename = f"<generated {next(_files)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), namespace)
    return namespace


PRELUDE = load(programs.PRELUDE, {"__name__": __name__})


class Trial:
    """A program at one point, with what the plain function says of it there."""

    def __init__(self, source, seed, n):
        self.f, self.n = load(source, dict(PRELUDE))["f"], n
        self.point, self.u, self.v = (
            random_like((np.zeros(4), np.zeros((4, 4)), 0.0), [seed, at]) for at in range(3)
        )
        self.workspace = np.ones(4)
        self.value = self.f(*moved(self.point, self.u, 0.0), self.workspace, n)
        self.slope, _ = (self.trusted_slope(self.plain, d) for d in (self.u, self.v))

    def plain(self, *point):
        return self.f(*point, np.ones(4), self.n)

    def trusted_slope(self, f, direction):
        fine, coarse = (slope(f, self.point, direction, step) for step in (2e-5, 1e-4))
        if not abs(fine - coarse) < 1e-7 * (1 + abs(fine)):
            raise Unfit
        return fine

    def run(self, derivative):
        """Call with fresh arguments, and check the value and what became of the arguments."""
        point, workspace = moved(self.point, self.u, 0.0), np.ones(4)
        value, result = derivative(*point, workspace, self.n)
        assert_close(value, self.value, "value", 1e-9)
        assert all(map(np.array_equal, point, self.point)), "an argument was changed"
        assert np.allclose(workspace, self.workspace), "a write to the workspace was lost"
        return result

    def reverse(self):
        gradient = self.run(ad.value_and_grad(self.f, ACTIVE))
        assert list(map(np.shape, gradient)) == list(map(np.shape, self.point)), "gradient shapes"
        assert_close(inner(self.u, gradient), self.slope, "reverse")
        return gradient

    def forward(self):
        tangent = self.run(lambda *args: ad.jvp(self.f, args, (*self.u, None, None)))
        assert_close(tangent, self.slope, "forward")

    def one_operation(self):
        large = self.reverse()
        with one_operation_regions():
            small = self.reverse()
        for a, b in zip(large, small, strict=True):
            assert np.allclose(a, b, rtol=1e-8, atol=1e-9), "the sizes of regions matter"

    def large(self):
        with as_if_large():
            self.reverse()

    def second(self):
        first, (ux, uw, ua), n = ad.grad(self.f, ACTIVE), self.u, self.n

        def along_u(x, w, a):
            dx, dw, da = first(x, w, a, np.ones(4), n)
            return np.sum(dx * ux) + np.sum(dw * uw) + da * ua

        want = self.trusted_slope(along_u, self.v)
        second = ad.grad(along_u, ACTIVE)(*self.point)
        assert_close(inner(self.v, second), want, "reverse over reverse", 1e-5)
        assert_close(ad.jvp(along_u, self.point, self.v)[1], want, "forward over reverse", 1e-5)


def checks(seed):
    every = {Trial.forward: THINNING, Trial.one_operation: THINNING, Trial.second: 8 * THINNING}
    every[Trial.large] = THINNING
    due = (check for at, check in enumerate(every) if (seed + at) % every[check] == 0)
    return [Trial.reverse, *due]


def first_failure(source, seed, chosen):
    """The check that fails and its exception, or None."""
    trial = Trial(source, seed, n=seed // 32 % 4)
    for check in chosen:
        try:
            check(trial)
        except Unfit:
            raise
        except (Exception, CompilerFault) as error:
            return check, error
    return None


def shrunk(source, seed, check, error):
    """The smallest program within reach that fails in the same way."""

    def fails(candidate):
        with contextlib.suppress(Exception):  # most deletions leave no valid program
            _, again = first_failure(candidate, seed, [check])
            return repr(again.__cause__ or again)[:22] == repr(error.__cause__ or error)[:22]

    while smaller := next(filter(fails, programs.simpler(source)), None):
        source = smaller
    return source


@settings(
    max_examples=COUNT,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],  # a smaller seed is no smaller a program, so `shrunk` does that
    suppress_health_check=list(HealthCheck),
)
@given(st.randoms(use_true_random=True))
def test_generated_program(random):
    seed = random.getrandbits(32)
    source = programs.program(seed)
    try:
        failure = first_failure(source, seed, checks(seed))
    except Unfit:
        assume(False)
    if failure:
        check, error = failure
        error.add_note(f"Seed {seed}, {check.__name__}:\n{shrunk(source, seed, check, error)}")
        raise error
