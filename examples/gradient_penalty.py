"""Limit the steepest slope of a small network, by a loss that holds the `max` of a gradient.

Training differentiates that loss, and so differentiates the inner gradient again.
"""

import numpy as np

import adcompiler as ad

X = np.linspace(-1, 1, 41)
TARGET = np.tanh(8 * X)
LIMIT = 2.0


def network(x, weights):
    return np.tanh(np.outer(x, weights["inner"]) + weights["bias"]) @ weights["outer"]


def steepest_slope(weights):
    # Each output depends on one input, so the gradient of their sum holds all the slopes.
    slopes = ad.grad(lambda x: np.sum(network(x, weights)))(X)
    return np.max(np.abs(slopes))


def loss(weights, strength):
    excess = max(steepest_slope(weights) - LIMIT, 0.0)
    return np.mean((network(X, weights) - TARGET) ** 2) + strength * excess**2


def train(strength):
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(size=8) for name in ("inner", "bias", "outer")}
    gradient = ad.grad(loss)
    for _ in range(2000):
        weights = ad.tree_map(lambda w, g: w - 0.05 * g, weights, gradient(weights, strength))
    return weights


def main():
    free, penalised = (steepest_slope(train(strength)) for strength in (0.0, 0.5))
    print(f"steepest slope: {free:.2f} without the penalty, {penalised:.2f} with a limit of 2")
    return free, penalised


if __name__ == "__main__":
    main()
