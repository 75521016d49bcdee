"""One function, fitted with NumPy, or with CuPy where there is a GPU.

python examples/numpy_or_cupy.py
"""

from typing import Any

import numpy as np

import adcompiler


def loss(w: Any, x: Any, y: Any) -> Any:
    z = x @ w
    return np.mean(np.logaddexp(0.0, z) - y * z)


def array_module() -> Any:
    try:
        import cupy

        cupy.zeros(1)
    except (ImportError, RuntimeError):
        return np
    return cupy


def main() -> None:
    xp = array_module()
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 3))
    labels = rng.random(2000) < 1 / (1 + np.exp(-features @ [2.0, -1.0, 0.5]))
    x, y, w = xp.asarray(features), xp.asarray(labels, float), xp.zeros(3)

    gradient = adcompiler.grad(loss)
    for _ in range(300):
        w -= gradient(w, x, y)
    print(f"Fitted with {xp.__name__}: {w.round(2)}, for data made with [2, -1, 0.5]")
    print("\nThe backward pass for CuPy, which can be printed without it:\n")
    print(adcompiler.source(loss, w, x, y, stage="backward", backend="cupy"))


if __name__ == "__main__":
    main()
