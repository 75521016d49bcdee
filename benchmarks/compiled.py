"""Time scientific kernels, and programs in the style of the AD benchmarks, beside JAX.

    python benchmarks/compiled.py [NAME ...]

A name is that of a set or of one program. Each derivative is first compared with JAX's. "first" is
the first call with `jit=True`, from an empty cache.
"""

import importlib
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

from run import duration, interleave, pin_malloc

import numpy as np
from kernels import suite
from peers import Call, jax_ports, leaves, with_jax_port
from workloads import Args

import adcompiler as ad

KERNELS = "first_twenty", "next_ten"
COLUMNS = ("no jit/plain", "jit/plain", "no jit/jit", "JAX/jit")


def kernels(name: str) -> Iterator[tuple[str, dict[str, Call]]]:
    plain, ports = (importlib.import_module(f"kernels.{name}{end}") for end in ("", "_jax"))
    for title, workload in plain.workloads().items():
        args, ours = workload.args(), partial(ad.value_and_grad, workload.fn, workload.argnums)
        calls = {"JAX": with_jax_port(getattr(ports, title), workload, args)}
        calls |= {"no jit": partial(ours(), *args), "jit": partial(ours(jit=True), *args)}
        yield title, calls | {"plain": partial(workload.fn, *args)}


def programs() -> Iterator[tuple[str, dict[str, Call]]]:
    import jax
    from kernels import suite_jax

    def ported(title: str, args: Args) -> Call:
        static = [at for at, x in enumerate(args) if isinstance(x, int)]
        compiled = jax.jit(getattr(suite_jax, title), static_argnums=static)
        arrays = [x if isinstance(x, int) else jax.numpy.asarray(x) for x in args]
        return lambda: jax.block_until_ready(compiled(*arrays))

    plain = suite.tasks(jit=False)
    for title, (fast, args) in suite.tasks(jit=True).items():
        calls = {"no jit": partial(plain[title][0], *args), "jit": partial(fast, *args)}
        yield title, {"JAX": ported(title, args), **calls}


def require_equal(got: Any, want: Any) -> None:
    for ours, theirs in zip(leaves(got), map(np.asarray, leaves(want)), strict=True):
        tolerance = 1e-3 if theirs.dtype == np.float32 else 1e-7
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def measure(calls: dict[str, Call]) -> dict[str, float]:
    want = calls["JAX"]() if "JAX" in calls else calls["no jit"]()
    require_equal(calls["no jit"](), want)
    start = perf_counter()
    got = calls["jit"]()
    first = perf_counter() - start
    require_equal(got, want)
    seconds = interleave(calls, budget=0.3)
    pairs = {column: column.split("/") for column in COLUMNS}
    found = {c: seconds[a] / seconds[b] for c, (a, b) in pairs.items() if {a, b} <= {*seconds}}
    return found | {"time": seconds["jit"], "first": first}


def report(name: str, cases: Iterator[tuple[str, dict[str, Call]]], wanted: set[str]) -> None:
    def line(title: str, *cells: str) -> None:
        print(f"{title:20}" + "".join(f"{cell:>14}" for cell in cells), flush=True)

    def cells(row: dict[str, float]) -> list[str]:
        return [f"{row[column]:.3f}" if column in row else "-" for column in COLUMNS]

    rows: list[dict[str, float]] = []
    for title, calls in cases:
        if not wanted or wanted & {name, title}:
            if not rows:
                line(name, *COLUMNS, "first", "with jit")
            rows.append(row := measure(calls))
            line(title, *cells(row), duration(row["first"]), duration(row["time"]))
    if rows:
        columns = {c: [row[c] for row in rows if c in row] for c in COLUMNS}
        means = {column: geometric_mean(found) for column, found in columns.items() if found}
        line("mean, median first", *cells(means), duration(median(row["first"] for row in rows)))


def main() -> None:
    pin_malloc()
    jax_ports()  # which sets JAX up
    importlib.import_module("numba")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ADCOMPILER_CACHE"] = cache
        for name in KERNELS:
            report(name, kernels(name), set(sys.argv[1:]))
        report("suite", programs(), set(sys.argv[1:]))


if __name__ == "__main__":
    main()
