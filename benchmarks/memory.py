"""Peak memory of one value-and-gradient call beside autograd's, and what `checkpoint` saves."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

from run import interleave, with_adcompiler  # first, because it limits the threads of BLAS

import numpy as np
from peers import with_autograd
from workloads import WORKLOADS

import adcompiler


def peak(call: Callable[[], Any]) -> int:
    """Bytes, as tracemalloc counts them. That includes NumPy's buffers."""
    call()
    tracemalloc.start()
    call()
    found = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return found


def burgers(u0: Any, viscosity: float, steps: Any) -> Any:
    u = u0.copy()
    for _ in steps:
        u[1:-1] += viscosity * (u[2:] - 2 * u[1:-1] + u[:-2]) - 0.1 * u[1:-1] * (u[2:] - u[:-2])
    return np.sum(u**2)


def stored(u0: Any, viscosity: float) -> Any:
    return burgers(u0, viscosity, range(4000))


def recomputed(u0: Any, viscosity: float) -> Any:
    return burgers(u0, viscosity, adcompiler.checkpoint(range(4000)))


def main() -> None:
    print(f"{'peak in kB':12} {'adcompiler':>11} {'autograd':>11} {'ratio':>6}")
    for name, workload in WORKLOADS.items():
        args = workload.args(np.random.default_rng(0))
        ours = peak(with_adcompiler(workload, args, jit=False))
        theirs = peak(with_autograd(workload, args))
        print(f"{name:12} {ours / 1e3:11.1f} {theirs / 1e3:11.1f} {ours / theirs:6.2f}", flush=True)
    u0 = np.sin(np.linspace(0, np.pi, 2000))
    calls = {f.__name__: partial(adcompiler.grad(f, (0, 1)), u0, 0.2) for f in (stored, recomputed)}
    memory = peak(calls["recomputed"]) / peak(calls["stored"])
    seconds = interleave(calls)
    time = seconds["recomputed"] / seconds["stored"]
    print(f"checkpoint, 4,000 steps: {memory:.3f} of the memory in {time:.2f} times the time")


if __name__ == "__main__":
    main()
