"""Whole programs from machine learning and imaging, written with no thought of differentiation."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, logsumexp

from cases.registry import case


def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)


def layer_norm(x, gain, eps=1e-5):
    return gain * (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def attention(x, qkv, out, heads):
    length, width = x.shape
    q, k, v = (m.reshape(length, heads, -1) for m in np.split(x @ qkv, 3, axis=-1))
    scores = np.einsum("ihd,jhd->hij", q, k) / np.sqrt(width // heads)
    scores = np.where(np.tri(length, dtype=bool), scores, -np.inf)
    return np.einsum("hij,jhd->ihd", softmax(scores), v).reshape(length, width) @ out


def transformer_arguments(rng):
    def weight(*shape):
        return 0.3 * rng.normal(size=shape)

    blocks = [
        {
            "gains": 1 + weight(2, 8),
            "attention": {"qkv": weight(8, 24), "out": weight(8, 8)},
            "mlp": (weight(8, 16), weight(16, 8)),
        }
        for _ in range(2)
    ]
    model = {"tokens": weight(11, 8), "positions": weight(12, 8), "blocks": blocks}
    return model, rng.integers(11, size=10)


@case(transformer_arguments)
def transformer_loss(model, tokens):
    """Next-token cross-entropy of a two-block causal transformer with tied embeddings."""
    inputs, labels = tokens[:-1], tokens[1:]
    x = model["tokens"][inputs] + model["positions"][: len(inputs)]
    for block in model["blocks"]:
        x += attention(layer_norm(x, block["gains"][0]), **block["attention"], heads=2)
        up, down = block["mlp"]
        x += gelu(layer_norm(x, block["gains"][1]) @ up) @ down
    probabilities = softmax(x @ model["tokens"].T)
    return -np.mean(np.log(probabilities[np.arange(len(labels)), labels]))


class Layer:
    def __call__(self, *inputs):
        return self.forward(*inputs)


class Dense(Layer):
    def __init__(self, rng, inputs, outputs):
        self.weight = rng.normal(size=(inputs, outputs)) / np.sqrt(inputs)
        self.bias = np.zeros(outputs)

    def forward(self, x):
        return x @ self.weight + self.bias


class GatedRecurrentUnit(Layer):
    def __init__(self, rng, inputs, hidden):
        self.hidden = hidden
        self.gates = Dense(rng, inputs + hidden, 2 * hidden)
        self.candidate = Dense(rng, inputs + hidden, hidden)

    def forward(self, x, h):
        update, reset = np.hsplit(expit(self.gates(np.hstack([x, h]))), 2)
        return (1 - update) * h + update * np.tanh(self.candidate(np.hstack([x, reset * h])))


def recurrent_arguments(rng):
    series = rng.normal(size=(12, 4, 2))
    return GatedRecurrentUnit(rng, 2, 5), Dense(rng, 5, 2), series, np.array([12, 7, 9, 4])


@case(recurrent_arguments, wrt=(0, 1))
def recurrent_forecast_loss(cell, readout, series, lengths):
    """One-step forecast error of a GRU on padded sequences, with seeded dropout."""
    dropout = np.random.RandomState(3)
    h = np.zeros((series.shape[1], cell.hidden))
    errors = []
    for t in range(len(series) - 1):
        h = cell(series[t], h)
        keep = dropout.binomial(1, 0.8, size=h.shape) / 0.8
        error = np.square(readout(h * keep) - series[t + 1]).sum(axis=1)
        errors.append(error[t + 1 < lengths])
    return np.concatenate(errors).mean()


def network(layers, x):
    activations = [x]
    for weight, bias in layers[:-1]:
        activations.append(np.tanh(activations[-1] @ weight + bias))
    weight, bias = layers[-1]
    return activations[-1] @ weight + bias, activations


def training_arguments(rng):
    layers = [(0.5 * rng.normal(size=(m, n)), np.zeros(n)) for m, n in [(2, 6), (6, 6), (6, 1)]]
    x = rng.normal(size=(24, 2))
    return np.array([-2.5, -4.0]), layers, x, np.sin(x[:, :1]) * x[:, 1:]


@case(training_arguments, wrt=(0, 1))
def validation_loss_after_training(log_hyper, initial, x, y):
    """Held-back error of a perceptron after hand-written backpropagation and in-place descent."""
    rate, decay = np.exp(log_hyper)
    layers = [[weight.copy(), bias.copy()] for weight, bias in initial]
    for _ in range(8):
        output, activations = network(layers, x[:16])
        delta = 2 * (output - y[:16]) / 16
        for (weight, bias), below in zip(reversed(layers), reversed(activations), strict=True):
            step = below.T @ delta + decay * weight
            bias -= rate * delta.sum(axis=0)
            delta = (delta @ weight.T) * (1 - below**2)
            weight -= rate * step
    return np.mean((network(layers, x[16:])[0] - y[16:]) ** 2)


def soft_minimum(*values, gamma):
    scaled = -np.array(values) / gamma
    top = scaled.max()
    return -gamma * (top + np.log(np.exp(scaled - top).sum()))


@case(lambda rng: (rng.normal(size=(9, 2)), rng.normal(size=(11, 2)), 0.5), wrt=(0, 1, 2))
def soft_dynamic_time_warping(a, b, gamma, band=5):
    """Soft-DTW distance of two series inside a Sakoe-Chiba band."""
    cost = cdist(a, b, "sqeuclidean")
    n, m = cost.shape
    table = np.full((n + 1, m + 1), np.inf)
    table[0, 0] = 0
    for i in range(1, n + 1):
        for j in range(max(1, i - band), min(m, i + band) + 1):
            best = soft_minimum(table[i - 1, j], table[i, j - 1], table[i - 1, j - 1], gamma=gamma)
            table[i, j] = cost[i - 1, j - 1] + best
    return table[-1, -1]


@case(lambda rng: (rng.normal(size=(7, 2)), rng.normal(size=7), rng.normal(size=(9, 2))), (0, 1))
def sinkhorn_cost(source, logits, target, epsilon=2.0):
    """Entropic optimal-transport cost, iterated until the marginals agree."""
    a = np.exp(logits - logsumexp(logits))
    b = np.ones(len(target)) / len(target)
    cost = np.sum(source**2, 1)[:, np.newaxis] + np.sum(target**2, 1) - 2 * source @ target.T
    kernel = np.exp(-cost / epsilon)
    u, v = np.ones_like(a), np.ones_like(b)
    error, iterations = np.inf, 0
    while error > 1e-12 and iterations < 500:
        u = a / (kernel @ v)
        v = b / (kernel.T @ u)
        error = np.abs(u * (kernel @ v) - a).max()
        iterations += 1
    plan = u[:, None] * kernel * v[None, :]
    assert np.allclose(plan.sum(axis=0), b), f"marginal error {error:.2e}"
    return np.sum(plan * cost)


def conjugate_gradient(apply, rhs, tolerance=1e-12):
    x = np.zeros_like(rhs)
    r = rhs.copy()
    p = r.copy()
    rr = np.vdot(r, r)
    while np.sqrt(rr) > tolerance:
        Ap = apply(p)
        step = rr / np.vdot(p, Ap)
        x += step * p
        r -= step * Ap
        rr, previous = np.vdot(r, r), rr
        p *= rr / previous
        p += r
    return x


def laplacian(image):
    padded = np.pad(image, 1, mode="edge")
    return padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2] - 4 * image


def denoising_arguments(rng):
    clean = np.outer(np.hanning(8), np.hanning(8))
    return -1.0, 0.2 * rng.normal(size=(8, 8)), clean + 0.2 * rng.normal(size=(8, 8)), clean


@case(denoising_arguments, wrt=(0, 1))
def bilevel_denoising_error(log_smoothing, log_trust, noisy, clean):
    """Error of a Tikhonov reconstruction found by matrix-free conjugate gradients."""
    smoothing, trust = np.exp(log_smoothing), np.exp(log_trust)
    restored = conjugate_gradient(lambda u: trust * u - smoothing * laplacian(u), trust * noisy)
    return 10 * np.log10(np.mean((restored - clean) ** 2))
