"""Time value-and-gradient on the GPU for adcompiler with CuPy, PyTorch and JAX, in float64.

    python benchmarks/gpu.py [WORKLOAD ...]

Each gradient is first checked against adcompiler's on the host. A time is the best of several
rounds, each of which ends by waiting for the device. The exit status is 1 if there is no GPU.
"""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # three libraries share the device

import argparse
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from peers import Call, leaves, tree_map, with_jax, with_torch
from workloads import WORKLOADS, Args, Workload

import adcompiler

# The workloads that run on the device as they are, each with a scale that suits a GPU.
SCALES = {"tiny": 1, "logistic": 100, "mlp": 32, "elementwise": 10, "heat": 1, "gmm": 1, "rnn": 1}
ROUNDS, REPEATS = 10, 5


def require_gpu() -> Any:
    try:
        import cupy

        cupy.zeros(1)
    except (ImportError, RuntimeError) as error:
        sys.exit(f"No GPU can be used, so nothing was measured: {error}")
    return cupy


def with_adcompiler(workload: Workload, args: Args, jit: bool = False) -> Call:
    import cupy

    arrays = [tree_map(lambda x: cupy.array(x) if np.ndim(x) else x, arg) for arg in args]
    return partial(adcompiler.value_and_grad(workload.fn, workload.argnums, jit=jit), *arrays)


def with_torch_on_gpu(workload: Workload, args: Args, compiled: bool = False) -> Call:
    import torch

    if not torch.cuda.is_available():
        raise ImportError("this build cannot use the GPU")
    torch.set_default_device("cuda")
    return with_torch(workload, args, compiled)


def with_jax_on_gpu(workload: Workload, args: Args) -> Call:
    import jax

    if jax.default_backend() != "gpu":
        raise ImportError("this build cannot use the GPU")
    return with_jax(workload, args)


CONTENDERS: dict[str, Callable[[Workload, Args], Call]] = {
    "adcompiler": with_adcompiler,
    "with jit": partial(with_adcompiler, jit=True),
    "torch": with_torch_on_gpu,
    "torch.compile": partial(with_torch_on_gpu, compiled=True),
    "jax": with_jax_on_gpu,
}


def best_time(call: Call, wait: Callable[[], None]) -> float:
    times = []
    for _ in range(ROUNDS):
        wait()
        start = perf_counter()
        for _ in range(REPEATS):
            call()
        wait()
        times.append((perf_counter() - start) / REPEATS)
    return min(times)


def report(name: str, scale: float, wait: Callable[[], None]) -> None:
    workload = WORKLOADS[name]
    args = workload.args(np.random.default_rng(0), scale)
    wanted = leaves(adcompiler.value_and_grad(workload.fn, workload.argnums)(*args))
    for tool, prepare in CONTENDERS.items():
        try:
            call = prepare(workload, args)
        except ImportError as error:
            print(f"{name:12} {tool:13} skipped ({error})")
            continue
        for got, want in zip(leaves(call()), wanted, strict=True):
            tolerance = 1e-8 * np.max(np.abs(want))
            np.testing.assert_allclose(got.tolist(), want, 0, tolerance, err_msg=f"{name}: {tool}")
        print(f"{name:12} {tool:13} {1e3 * best_time(call, wait):9.3f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(SCALES))
    names = parser.parse_args().workloads or list(SCALES)
    if unknown := set(names) - SCALES.keys():
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    runtime = require_gpu().cuda.runtime
    print(runtime.getDeviceProperties(runtime.getDevice())["name"].decode())
    for name in names:
        report(name, SCALES[name], runtime.deviceSynchronize)


if __name__ == "__main__":
    main()
