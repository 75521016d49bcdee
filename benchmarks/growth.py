"""How cost grows with the size of a workload, the steps outside regions, and the lines of code."""

import importlib
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

from run import interleave, pin_malloc  # first, because it limits the threads of BLAS

import numpy as np
from memory import peak
from workloads import WORKLOADS

import adcompiler


def multiple_and_peak(name: str, scale: int) -> tuple[float, int]:
    workload = WORKLOADS[name]
    args = workload.args(np.random.default_rng(0), scale)
    call = partial(adcompiler.value_and_grad(workload.fn, workload.argnums), *args)
    call()
    seconds = interleave({"primal": partial(workload.fn, *args), "gradient": call})
    return seconds["gradient"] / seconds["primal"], peak(call)


def outside_regions(x: Any, count: int) -> Any:
    total, history = 0.0, deque(maxlen=count)
    for i in range(count):
        history.append(total := 0.5 * total + x[i])
        x[len(history) % len(x)] = np.sin(total)
    return history[-1]


def long_function(folder: Path, lines: int) -> Callable[..., Any]:
    """Arithmetic, element writes, branches and loops, over and over."""
    text = ["import numpy as np", "def long(x):", "    u = x.copy()", "    s = 0.0"]
    for n in range(lines // 6):
        text += [
            f"    a{n} = np.sin(u * {1 + n / lines}) + s",
            f"    u[{n % 5}] = 0.5 * a{n}[1]",
            f"    if a{n}[0] > 0.5:",
            f"        s = 0.1 * np.sum(a{n} * u)",
            "    for i in range(3):",
            "        s = 0.5 * s + 0.1 * u[i]",
        ]
    (folder / f"long_{lines}.py").write_text("\n".join([*text, "    return s + np.sum(u)\n"]))
    importlib.invalidate_caches()
    return importlib.import_module(f"long_{lines}").long


def seconds(call: Callable[[], Any]) -> float:
    start = process_time()
    call()
    return process_time() - start


def main() -> None:
    pin_malloc()
    print("lines of code: first call, and per line")
    with tempfile.TemporaryDirectory() as folder:
        sys.path.insert(0, folder)
        for lines in (30, 300, 1000, 3000):
            gradient = adcompiler.grad(long_function(Path(folder), lines))
            took = seconds(partial(gradient, np.linspace(0.1, 0.9, 5)))
            print(f"  {lines:5} {took:8.2f} s {1e3 * took / lines:6.2f} ms")
    print("ten times the steps outside regions: time and memory")
    gradient = adcompiler.grad(outside_regions)
    few, many = (partial(gradient, np.ones(n), n) for n in (2_000, 20_000))
    few()
    print(f"  {seconds(many) / seconds(few):5.1f}x {peak(many) / peak(few):5.1f}x")
    print("ten times the work: multiple of the plain function before and after, and memory")
    for name in WORKLOADS if "--quick" not in sys.argv else ():
        (small, low), (large, high) = (multiple_and_peak(name, scale) for scale in (1, 10))
        print(f"  {name:12} {small:5.2f} {large:5.2f} {high / low:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
