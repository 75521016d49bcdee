"""Programs in the style of the public benchmarks of automatic differentiation.

Each takes its own derivatives. `tasks` gives it with `jit` set, and its arguments.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from workloads import Args, Array, sigmoid

import adcompiler as ad


def lstm(layers: Array, extra: Array, state0: Array, sequence: Array) -> float:
    """The log-likelihood of a sequence under stacked cells with diagonal weights."""
    state, total, n = state0.copy(), 0.0, sequence.shape[1]
    for t in range(len(sequence) - 1):
        x = sequence[t] * extra[0]
        for k in range(len(layers)):
            w, b, (hidden, cell) = layers[k, 0], layers[k, 1], state[k]
            forget = sigmoid(x * w[:n] + b[:n])
            keep = sigmoid(hidden * w[n : 2 * n] + b[n : 2 * n])
            show = sigmoid(x * w[2 * n : 3 * n] + b[2 * n : 3 * n])
            cell = cell * forget + keep * np.tanh(hidden * w[3 * n :] + b[3 * n :])
            x = show * np.tanh(cell)
            state[k, 0], state[k, 1] = x, cell
        y = x * extra[1] + extra[2]
        total += sequence[t + 1] @ (y - np.log(np.sum(np.exp(y)) + 2))
    return -total / sequence.size


def inertia(centres: Array, points: Array) -> float:
    squared = (
        np.sum(points**2, axis=1)[:, None] + np.sum(centres**2, axis=1) - 2 * points @ centres.T
    )
    return np.sum(np.min(squared, axis=1))


def kmeans(centres: Array, points: Array, jit: bool) -> Array:
    """Newton's direction. The Hessian is diagonal, so one product with it gives all of it."""
    slope = ad.grad(inertia)
    first, second = ad.jvp(slope, (centres, points), (np.ones_like(centres), None), jit=jit)
    return first / second


def rotated(axis: Array, x: Array) -> Array:
    angle = np.sqrt(np.sum(axis**2))
    w = axis / angle
    return x * np.cos(angle) + np.cross(w, x) * np.sin(angle) + w * (w @ x) * (1 - np.cos(angle))


def reprojection(camera: Array, point: Array, weight: float, seen: Array) -> Array:
    x = rotated(camera[:3], point - camera[3:6])
    flat = x[:2] / x[2]
    r = np.sum(flat**2)
    return weight * (
        flat * (1 + camera[9] * r + camera[10] * r * r) * camera[6] + camera[7:9] - seen
    )


def turn(angles: Array) -> Array:
    (c0, c1, c2), (s0, s1, s2) = np.cos(angles), np.sin(angles)
    about_x = np.array([[1.0, 0.0, 0.0], [0.0, c0, -s0], [0.0, s0, c0]])
    about_y = np.array([[c1, 0.0, s1], [0.0, 1.0, 0.0], [-s1, 0.0, c1]])
    return np.array([[c2, -s2, 0.0], [s2, c2, 0.0], [0.0, 0.0, 1.0]]) @ about_y @ about_x


def hand(pose: Array, rests: Array, parents: Array, skin: Array, shares: Array, at: Array) -> Array:
    """The positions of some points of a skin that a tree of bones moves."""
    frames = np.zeros((len(rests), 4, 4))
    for bone in range(len(rests)):
        joint = np.eye(4)
        if bone % 2:
            joint[:3, :3] = turn(pose[bone // 2])
        local = rests[bone] @ joint
        frames[bone] = frames[parents[bone]] @ local if bone else local
    moved = np.zeros((3, skin.shape[1]))
    for bone in range(len(rests)):
        moved += (frames[bone] @ skin)[:3] * shares[bone]
    return moved[:, at]


def potential(x: Array, w: float) -> float:
    return 1 / np.sqrt((x[0] - 10) ** 2 + (x[1] - 10 + w) ** 2) + 1 / np.sqrt(
        (x[0] - 10) ** 2 + x[1] ** 2
    )


def particle(w: float, steps: int) -> float:
    """How far a charge ends from the origin, where its force is a gradient."""
    x, v = np.array([0.0, 8.0]), np.array([0.75, 0.0])
    for _ in range(steps):
        x, v = x + 0.1 * v, v - 0.1 * ad.grad(potential)(x, w)
    return x[0] ** 2 + x[1] ** 2


def payoff(y: Array, x: Array) -> float:
    return np.sum(np.cosh(x) + x * y - np.cosh(y))


def best_reply(x: Array, steps: int) -> float:
    y = np.ones(2)
    for _ in range(steps):
        y = y + 0.1 * ad.grad(payoff)(y, x)
    return payoff(y, x)


def saddle(x: Array, steps: int, jit: bool) -> Array:
    """Descent on a function that is itself an ascent."""
    slope = ad.grad(best_reply, jit=jit)
    for _ in range(10):
        x = x - 0.1 * slope(x, steps)
    return x


def springs(x: Array, stiffness: Array) -> float:
    stretch = np.sqrt(np.sum((x[1:] - x[:-1]) ** 2, axis=1)) - 1.0
    return np.sum(stiffness * stretch**2 + 0.1 * stretch**4)


def chain(stiffness: Array, x: Array, steps: int) -> float:
    """A molecule in motion, where the forces are a gradient."""
    v = np.zeros_like(x)
    for _ in range(steps):
        v = v - 0.01 * ad.grad(springs)(x, stiffness)
        x = x + 0.01 * v
    return np.sum(v**2)


def log_sum_exp(x: Array) -> float:
    top = np.max(x)
    return top + np.log(np.sum(np.exp(x - top)))


def tasks(jit: bool) -> dict[str, tuple[Callable[..., Any], Args]]:
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> Array:
        return rng.normal(size=shape)

    bits = rng.integers(0, 2, (1024, 14)).astype(float)
    views = 0.3 * normal(5000, 11), normal(5000, 3) + [0, 0, 10], normal(5000), normal(5000, 2)
    rests, parents = np.eye(4) + 0.1 * normal(22, 4, 4), np.maximum(np.arange(22) - 4, 0)
    model = rests, parents, normal(4, 544), rng.uniform(size=(22, 544)), rng.integers(0, 544, 100)
    return {
        "lstm": (
            ad.grad(lstm, (0, 1), jit=jit),
            (normal(2, 2, 56), normal(3, 14), normal(2, 2, 14), bits),
        ),
        "kmeans": (partial(kmeans, jit=jit), (normal(50, 16), normal(5000, 16))),
        "bundle": (ad.vmap(_blocks, jit=jit), views),
        "hand": (ad.jacobian(hand, jit=jit), (normal(11, 3), *model)),
        "particle": (ad.grad(particle, jit=jit), (0.5, 300)),
        "saddle": (partial(saddle, jit=jit), (np.array([1.0, 0.5]), 200)),
        "chain": (ad.grad(chain, jit=jit), (1 + normal(63) ** 2, np.cumsum(normal(64, 3), 0), 200)),
        "log_sum_exp": (ad.grad(log_sum_exp, jit=jit), (normal(100_000),)),
    }


def _blocks(camera: Array, point: Array, weight: float, seen: Array) -> Any:
    return ad.jacobian(reprojection, (0, 1, 2))(camera, point, weight, seen)
