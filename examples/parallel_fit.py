"""Fit a damped oscillator to many experiments, on threads, processes and a Dask cluster.

Only the executor changes. Dask needs `pip install ".[dask]"` in the checkout, or it is skipped.
"""

import importlib.util
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

import adcompiler as ad


@dataclass
class Oscillator:
    stiffness: float
    damping: float

    def positions(self, position, steps):
        speed, path = 0.0, np.zeros(steps)
        for i in range(steps):
            speed -= 0.05 * (self.stiffness * position + self.damping * speed)
            position += 0.05 * speed
            path[i] = position
        return path

    def error(self, start, observed):
        return np.mean((self.positions(start, len(observed)) - observed) ** 2)


def loss(model, starts, paths, executor):
    errors = ad.parallel_map(model.error, starts, paths, executor=executor, chunksize=4)
    return sum(errors) / len(errors)


def fit(starts, paths, executor):
    model = Oscillator(stiffness=1.5, damping=0.6)
    for _ in range(60):
        gradient = ad.grad(loss)(model, starts, paths, executor)
        model = ad.tree_map(lambda value, slope: value - 0.8 * slope, model, gradient)
    return model


def executors():
    yield "threads", ThreadPoolExecutor(2)
    yield "processes", ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
    if importlib.util.find_spec("distributed"):
        from distributed import Client

        yield "dask", Client(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")


def main():
    rng, truth = np.random.default_rng(0), Oscillator(stiffness=2.0, damping=0.3)
    starts = rng.uniform(0.5, 1.5, 8)
    paths = [truth.positions(start, 100) + rng.normal(0, 0.01, 100) for start in starts]
    for name, executor in executors():
        with executor:
            model = fit(starts, paths, executor)
        print(f"{name:10} stiffness {model.stiffness:.3f}, damping {model.damping:.3f}")
        assert abs(model.stiffness - truth.stiffness) + abs(model.damping - truth.damping) < 0.02


if __name__ == "__main__":
    main()
