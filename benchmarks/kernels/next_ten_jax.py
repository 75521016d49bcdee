"""The next ten kernels for JAX."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from peers import Tensor

from kernels.next_ten import VELOCITIES, WEIGHTS


def _laplacian(u: Tensor) -> Tensor:
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def seismic(speed: Tensor, wavelet: Tensor) -> Tensor:
    def step(state: Any, kick: Tensor) -> Any:
        previous, u = state
        new = (2 * u - previous + speed**2 * jnp.pad(_laplacian(u), 1)).at[10, 50].add(kick)
        return (u, new), new[2]

    return jnp.sum(lax.scan(step, (0 * speed, 0 * speed), wavelet)[1] ** 2)


def shallow_water(depth: Tensor, flow: Tensor, steps: int) -> Tensor:
    def step(_: Tensor, state: Any) -> Any:
        h, q = state
        speed = jnp.abs(q / h) + jnp.sqrt(9.81 * h)
        speed = jnp.maximum(speed, jnp.roll(speed, -1))

        def moved(x: Tensor, flux: Tensor) -> Tensor:
            across = 0.5 * (flux + jnp.roll(flux, -1) - speed * (jnp.roll(x, -1) - x))
            return x - 0.05 * (across - jnp.roll(across, 1))

        return moved(h, q), moved(q, q * q / h + 0.5 * 9.81 * h * h)

    h, q = lax.fori_loop(0, steps, step, (depth, flow))
    return jnp.sum(h * h + q * q)


def boltzmann(f: Tensor, omega: Tensor, steps: int) -> Tensor:
    def step(_: Tensor, f: Tensor) -> Tensor:
        density = f.sum(axis=0)
        u = jnp.einsum("qd,qxy->dxy", 1.0 * VELOCITIES, f) / density
        along = 3 * jnp.einsum("qd,dxy->qxy", 1.0 * VELOCITIES, u)
        shape = 1 + along + 0.5 * along**2 - 1.5 * (u**2).sum(axis=0)
        f = f + omega * (WEIGHTS[:, None, None] * density * shape - f)
        return jnp.stack([jnp.roll(f[q], tuple(VELOCITIES[q]), (0, 1)) for q in range(9)])

    return jnp.sum(lax.fori_loop(0, steps, step, f) ** 2)


def two_grids(source: Tensor, cycles: int) -> Tensor:
    def residual(u: Tensor, b: Tensor) -> Tensor:
        return jnp.pad(b[1:-1, 1:-1] + _laplacian(u), 1)

    def cycle(_: Tensor, u: Tensor) -> Tensor:
        u += 0.2 * residual(u, source)
        coarse = 2 * residual(u, source)[::2, ::2]
        change = lax.fori_loop(0, 4, lambda _, x: x + 0.2 * residual(x, coarse), 0 * coarse)
        return u.at[::2, ::2].add(change).at[1::2, ::2].add(0.5 * (change[1:] + change[:-1]))

    return jnp.sum(lax.fori_loop(0, cycles, cycle, 0 * source) ** 2)


def householder(r: Tensor) -> Tensor:
    rows, columns = jnp.arange(r.shape[0]), jnp.arange(r.shape[1])

    def step(k: Tensor, r: Tensor) -> Tensor:
        v = jnp.where(rows >= k, r[:, k], 0)
        v = v.at[k].add(jnp.copysign(jnp.linalg.norm(v), v[k]))
        v /= jnp.linalg.norm(v)
        return r - 2 * jnp.outer(v, jnp.where(columns >= k, v @ r, 0))

    return jnp.sum(lax.fori_loop(0, len(columns) - 1, step, r) ** 3)


def conjugate_gradients(a: Tensor, b: Tensor, steps: int) -> Tensor:
    def step(_: Tensor, state: Any) -> Any:
        x, r, p, before = state
        length = before / (p @ (ap := a @ p))
        r -= length * ap
        return x + length * p, r, r + (size := r @ r) / before * p, size

    x = lax.fori_loop(0, steps, step, (0 * b, b, b, b @ b))[0]
    return x @ x


def dilated_network(x: Tensor, filters: Tensor) -> Tensor:
    for layer, (now, before) in enumerate(filters):
        both = x[2**layer :] @ now + x[: -(2**layer)] @ before
        x = x[2**layer :] + jnp.tanh(both[:, :16]) * jax.nn.sigmoid(both[:, 16:])
    return jnp.mean(x**2)


def phase_separation(c: Tensor, damping: Tensor, squared: Tensor, steps: int) -> Tensor:
    def step(_: Tensor, c: Tensor) -> Tensor:
        return jnp.fft.irfft2(
            damping * (jnp.fft.rfft2(c) - 0.1 * squared * jnp.fft.rfft2(c**3 - c))
        )

    return jnp.sum(lax.fori_loop(0, steps, step, c) ** 4)


def structure_factor(position: Tensor, charge: Tensor, waves: Tensor) -> Tensor:
    phases, squared = waves @ position.T, jnp.sum(waves**2, axis=1)
    strength = (jnp.cos(phases) @ charge) ** 2 + (jnp.sin(phases) @ charge) ** 2
    return jnp.sum(jnp.exp(-squared / 4) / squared * strength)


def smoothed_particles(position: Tensor, mass: Tensor, first: Tensor, second: Tensor) -> Tensor:
    r = jnp.linalg.norm(position[first] - position[second], axis=1)
    kernel = jnp.maximum(1 - r / 4, 0) ** 4 * (1 + r)
    density = mass.at[first].add(mass[second] * kernel).at[second].add(mass[first] * kernel)
    return jnp.sum(mass * density**0.4)
