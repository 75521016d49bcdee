"""The programs of `suite.py` for JAX, with their derivatives."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.nn import sigmoid
from peers import Tensor


def _lstm(layers: Tensor, extra: Tensor, state: Tensor, sequence: Tensor) -> Tensor:
    def step(state: Any, x: Tensor) -> Any:
        new = []
        for (w, b), (hidden, cell) in zip(layers, state, strict=True):
            gates = jnp.concatenate([x, hidden, x, hidden]) * w + b
            forget, keep, show, change = jnp.split(gates, 4)
            cell = cell * sigmoid(forget) + sigmoid(keep) * jnp.tanh(change)
            x = sigmoid(show) * jnp.tanh(cell)
            new.append((x, cell))
        return new, x

    y = lax.scan(step, [tuple(s) for s in state], sequence[:-1] * extra[0])[1] * extra[1] + extra[2]
    y -= jnp.log(jnp.sum(jnp.exp(y), axis=1, keepdims=True) + 2)
    return -jnp.sum(sequence[1:] * y) / sequence.size


def kmeans(centres: Tensor, points: Tensor) -> Tensor:
    def inertia(c: Tensor) -> Tensor:
        squared = jnp.sum(points**2, axis=1)[:, None] + jnp.sum(c**2, axis=1) - 2 * points @ c.T
        return jnp.sum(jnp.min(squared, axis=1))

    first, second = jax.jvp(jax.grad(inertia), (centres,), (jnp.ones_like(centres),))
    return first / second


def _reprojection(camera: Tensor, point: Tensor, weight: Tensor, seen: Tensor) -> Tensor:
    angle, x = jnp.sqrt(jnp.sum(camera[:3] ** 2)), point - camera[3:6]
    w, cos = camera[:3] / angle, jnp.cos(angle)
    x = x * cos + jnp.cross(w, x) * jnp.sin(angle) + w * jnp.sum(w * x) * (1 - cos)
    flat = x[:2] / x[2]
    r = jnp.sum(flat**2)
    bent = flat * (1 + camera[9] * r + camera[10] * r * r)
    return weight * (bent * camera[6] + camera[7:9] - seen)


def _turn(angles: Tensor) -> Tensor:
    (c0, c1, c2), (s0, s1, s2) = jnp.cos(angles), jnp.sin(angles)
    about_x = jnp.array([[1, 0, 0], [0, c0, -s0], [0, s0, c0]])
    about_y = jnp.array([[c1, 0, s1], [0, 1, 0], [-s1, 0, c1]])
    return jnp.array([[c2, -s2, 0], [s2, c2, 0], [0, 0, 1]]) @ about_y @ about_x


def _hand(pose: Tensor, rests: Tensor, parents: Tensor, skin: Tensor, *more: Tensor) -> Tensor:
    shares, at = more
    joints = jnp.tile(jnp.eye(4), (len(rests), 1, 1)).at[1::2, :3, :3].set(jax.vmap(_turn)(pose))
    local = rests @ joints

    def attach(bone: Tensor, frames: Tensor) -> Tensor:
        return frames.at[bone].set(frames[parents[bone]] @ local[bone])

    frames = lax.fori_loop(1, len(rests), attach, local)
    return jnp.sum((frames[:, :3] @ skin) * shares[:, None], axis=0)[:, at]


def _particle(w: Tensor, steps: int) -> Tensor:
    def potential(x: Tensor) -> Tensor:
        across = (x[0] - 10) ** 2
        return 1 / jnp.sqrt(across + (x[1] - 10 + w) ** 2) + 1 / jnp.sqrt(across + x[1] ** 2)

    def step(_: Tensor, state: Any) -> Any:
        x, v = state
        return x + 0.1 * v, v - 0.1 * jax.grad(potential)(x)

    start = jnp.array([0.0, 8.0]), jnp.array([0.75, 0.0])
    return jnp.sum(lax.fori_loop(0, steps, step, start)[0] ** 2)


def saddle(x: Tensor, steps: int) -> Tensor:
    def payoff(y: Tensor, x: Tensor) -> Tensor:
        return jnp.sum(jnp.cosh(x) + x * y - jnp.cosh(y))

    def best_reply(x: Tensor) -> Tensor:
        y = lax.fori_loop(0, steps, lambda _, y: y + 0.1 * jax.grad(payoff)(y, x), jnp.ones(2))
        return payoff(y, x)

    return lax.fori_loop(0, 10, lambda _, x: x - 0.1 * jax.grad(best_reply)(x), x)


def _chain(stiffness: Tensor, x: Tensor, steps: int) -> Tensor:
    def springs(x: Tensor) -> Tensor:
        stretch = jnp.sqrt(jnp.sum(jnp.diff(x, axis=0) ** 2, axis=1)) - 1.0
        return jnp.sum(stiffness * stretch**2 + 0.1 * stretch**4)

    def step(_: Tensor, state: Any) -> Any:
        v = state[1] - 0.01 * jax.grad(springs)(state[0])
        return state[0] + 0.01 * v, v

    return jnp.sum(lax.fori_loop(0, steps, step, (x, 0 * x))[1] ** 2)


lstm = jax.grad(_lstm, (0, 1))
bundle = jax.vmap(jax.jacrev(_reprojection, (0, 1, 2)))
hand = jax.jacfwd(_hand)
particle = jax.grad(_particle)
chain = jax.grad(_chain)
log_sum_exp = jax.grad(jax.nn.logsumexp)
