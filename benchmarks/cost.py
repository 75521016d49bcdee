"""Value and gradient of real programs, as a multiple of the plain call.

    python benchmarks/cost.py [SET ...] [--jit]

Forward differences cost one plain call more than there are parameters, so a gradient that costs
more than that is of little use. Each gradient is checked first. Times are processor times.
"""

import os

os.environ.update({f"{lib}_NUM_THREADS": "1" for lib in ("OMP", "OPENBLAS", "MKL", "NUMBA")})

import argparse
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from time import process_time
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from cases import checks
from cases.registry import CASES, Case

import adcompiler as ad

SUBJECTS = ("engineering", "learning", "physics", "statistics")
SETS = {
    "constructs": ["cases.constructs"],
    "programs": [f"cases.programs_{subject}" for subject in SUBJECTS],
    "scripts": ["scripts.first_ten", "scripts.second_ten"],
}
ROUNDS = 9


def seconds(call: Callable[..., Any], case: Case) -> float:
    args = checks.arguments(case)
    start = process_time()
    call(*args)
    return process_time() - start


def measure(case: Case, jit: bool) -> tuple[float, bool]:
    """The multiple, and whether it beats forward differences."""
    gradient = ad.value_and_grad(case.fn, argnums=case.wrt, jit=jit)
    first = seconds(gradient, case)
    checks.check_gradient(case, gradient)
    rounds = [(seconds(case.fn, case), seconds(gradient, case)) for _ in range(ROUNDS)]
    plain, differentiated = map(min, zip(*rounds, strict=True))
    ratio, count = differentiated / plain, len(ad.ravel(checks.chosen(case))[0])
    print(f"{case.fn.__name__:48} {ratio:6.1f}x {count:5} parameters, first call {first:5.2f} s")
    return ratio, ratio < count + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--jit", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(SETS):
        parser.error(f"there is no set called {unknown.pop()}")
    for name in options.sets or SETS:
        for module in SETS[name]:
            importlib.import_module(module)
        chosen = [case for case in CASES if case.fn.__module__ in SETS[name]]
        ratios, ahead = zip(*(measure(case, options.jit) for case in chosen), strict=True)
        print(
            f"{name}: {geometric_mean(ratios):.2f}x the plain call, worst {max(ratios):.0f}x; "
            f"{sum(ahead)} of {len(ahead)} are faster than differences\n"
        )


if __name__ == "__main__":
    main()
