"""How much faster a gradient of CPU-bound tasks is on two processes than in a serial loop.

Each figure is a ratio of best times within one run, and the two sides take turns.
"""

import os

# Before NumPy loads, so that the serial side uses one core.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import adcompiler as ad

WORKERS, ROUNDS, STEPS = 2, 7, 100_000
ANGLES = [0.1 * k for k in range(1, 17)]


def final_energy(damping, angle):
    """Of a pendulum that starts at rest."""
    speed = 0.0
    for _ in range(STEPS):
        speed -= 1e-4 * (math.sin(angle) + damping * speed)
        angle += 1e-4 * speed
    return 0.5 * speed * speed + 1.0 - math.cos(angle)


def in_a_loop(damping):
    energies = []
    for angle in ANGLES:
        energies.append(final_energy(damping, angle))
    return np.array(energies)


def on_workers(damping, executor):
    energies = ad.parallel_map(lambda a: final_energy(damping, a), ANGLES, executor=executor)
    return np.array(energies)


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def speed_up(serial, parallel):
    for _ in range(2):  # every worker compiles
        np.testing.assert_allclose(parallel(), serial())
    rounds = [(seconds(serial), seconds(parallel)) for _ in range(ROUNDS)]
    one, many = map(min, zip(*rounds, strict=True))
    return f"{one / many:.2f}x  ({one * 1e3:.0f} ms against {many * 1e3:.0f} ms)"


def gradient_speed_up(combine, executor):
    serial = ad.grad(lambda damping: combine(in_a_loop(damping)))
    parallel = ad.grad(lambda damping: combine(on_workers(damping, executor)))
    return speed_up(lambda: serial(0.2), lambda: parallel(0.2))


def main():
    print(f"{len(ANGLES)} tasks on {WORKERS} processes, against a serial loop")
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as executor:
        values = speed_up(lambda: in_a_loop(0.2), lambda: on_workers(0.2, executor))
        print(f"  values only, the machine's limit  {values}")
        print(f"  gradient of their sum             {gradient_speed_up(np.sum, executor)}")
        print(f"  gradient of their norm            {gradient_speed_up(np.linalg.norm, executor)}")


if __name__ == "__main__":
    main()
