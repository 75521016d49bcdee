"""Solve Bratu's equation on a grid of 100,000 points by Newton's method, with a sparse Jacobian.

The equation is `laplacian(u) + heat * exp(u) = 0` on the unit square, with `u = 0` on its edge.
"""

import time

import numpy as np
from scipy.sparse.linalg import spsolve

import adcompiler as ad


def residual(u, heat):
    padded = np.pad(u, 1)
    around = padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2]
    return (around - 4 * u) * (len(u) + 1) ** 2 + heat * np.exp(u)


def main(points=317, heat=6.0):
    u, jacobian = np.zeros((points, points)), ad.jacobian(residual, sparse=True)
    for step in range(10):
        r = residual(u, heat)
        if np.abs(r).max() < 1e-8:
            break
        start = time.perf_counter()
        matrix = jacobian(u, heat)  # the first call also finds the pattern, and colours it
        spent = time.perf_counter() - start
        print(f"step {step}: residual {np.abs(r).max():.0e}, Jacobian in {spent * 1e3:.0f} ms")
        u -= spsolve(matrix, r.ravel(), permc_spec="MMD_AT_PLUS_A").reshape(u.shape)
    print(f"{u.size:,} unknowns and {matrix.nnz:,} entries; the peak is {u.max():.4f}")
    return u


if __name__ == "__main__":
    main()
