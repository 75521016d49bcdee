"""The first twenty kernels for JAX. A slice that grows becomes a mask, and a loop a `scan`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from peers import Tensor

INSIDE = np.s_[1:-1, 1:-1]


def diffusion_3d(u: Tensor, rate: float, steps: int) -> Tensor:
    inside = np.s_[1:-1, 1:-1, 1:-1]

    def step(_: Tensor, state: Any) -> Any:
        u, v = state
        around = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        around += u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
        v = v.at[inside].set(u[inside] + rate * (around - 6.0 * u[inside]))
        return u.at[inside].set(0.5 * (v[inside] + v[1:-1, 1:-1, 2:])), v

    return jnp.sum(lax.fori_loop(0, steps, step, (u, u))[0] ** 2)


def maxwell(e0: Tensor, permittivity: Tensor, pulse: Tensor) -> Tensor:
    def step(state: Any, drive: Tensor) -> Any:
        ez, hx, hy = state
        hx = hx.at[:, :-1].add(-0.5 * (ez[:, 1:] - ez[:, :-1]))
        hy = hy.at[:-1].add(0.5 * (ez[1:] - ez[:-1]))
        curl = hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1]
        ez = ez.at[1:, 1:].add(0.5 * curl / permittivity[1:, 1:])
        return (ez.at[0].set(drive), hx, hy), None

    return jnp.sum(lax.scan(step, (e0, 0 * e0, 0 * e0), pulse)[0][0] ** 2)


def limited_diffusion(field: Tensor, coefficient: Tensor) -> Tensor:
    around = field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
    lap = 4.0 * field[INSIDE] - around
    east = jnp.diff(lap[:, 1:-1], axis=0)
    east = jnp.where(east * jnp.diff(field[1:-1, 2:-2], axis=0) > 0, 0, east)
    north = jnp.diff(lap[1:-1], axis=1)
    north = jnp.where(north * jnp.diff(field[2:-2, 1:-1], axis=1) > 0, 0, north)
    flux = jnp.diff(east, axis=0) + jnp.diff(north, axis=1)
    return jnp.sum((field[2:-2, 2:-2] - coefficient * flux) ** 2)


def lid_driven(u: Tensor, v: Tensor, nu: Tensor, steps: int, sweeps: int) -> Tensor:
    h, dt = 2.0 / (len(u) - 1), 1e-3

    def around(f: Tensor) -> Tensor:
        return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]

    def slopes(f: Tensor) -> Any:
        return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h), (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)

    def step(_: Tensor, state: Any) -> Any:
        u, v, p = state
        (ux, uy), (vx, vy) = slopes(u), slopes(v)
        b = (ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2

        def sweep(_: Tensor, p: Tensor) -> Tensor:
            p = p.at[INSIDE].set(around(p) / 4 - h**2 / 4 * b)
            p = p.at[:, -1].set(p[:, -2])
            p = p.at[0].set(p[1])
            return p.at[:, 0].set(p[:, 1]).at[-1].set(0)

        def moved(f: Tensor, push: Tensor, lid: float) -> Tensor:
            c = f[INSIDE]
            carried = u[INSIDE] * (c - f[1:-1, :-2]) + v[INSIDE] * (c - f[:-2, 1:-1])
            change = carried + h * push - nu / h * (around(f) - 4 * c)
            return f.at[INSIDE].set(c - dt / h * change).at[-1].set(lid)

        p = lax.fori_loop(0, sweeps, sweep, p)
        px, py = slopes(p)
        return moved(u, px, 1.0), moved(v, py, 0.0), p

    u, v, _ = lax.fori_loop(0, steps, step, (u, v, 0 * u))
    return jnp.sum(u**2 + v**2)


def thomas(*bands: Tensor) -> Tensor:
    def down(state: Any, level: Any) -> Any:
        (c, d), (lower, diagonal, upper, rhs) = state, level
        pivot = 1.0 / (diagonal - c * lower)
        return (state := (upper * pivot, (rhs - d * lower) * pivot)), state

    def up(above: Tensor, level: Any) -> Any:
        return (x := level[1] - level[0] * above), x

    zero = jnp.zeros(bands[0].shape[:2])
    _, levels = lax.scan(down, (zero, zero), [jnp.moveaxis(band, 2, 0) for band in bands])
    return jnp.sum(lax.scan(up, zero, levels, reverse=True)[1] ** 2)


def crout(a: Tensor) -> Tensor:
    at = jnp.arange(len(a))

    def column(j: Tensor, factor: Tensor) -> Tensor:
        rest = a[:, j] - factor @ factor[j]
        return factor.at[:, j].set(jnp.where(at >= j, rest / jnp.sqrt(rest[j]), 0))

    return jnp.sum(lax.fori_loop(0, len(a), column, 0 * a) ** 3)


def elimination(a: Tensor) -> Tensor:
    at = jnp.arange(len(a))

    def step(k: Tensor, a: Tensor) -> Tensor:
        below = jnp.where(at > k, a[:, k] / a[k, k], 0)
        a = a - jnp.outer(below, jnp.where(at > k, a[k], 0))
        return a.at[:, k].set(jnp.where(at > k, below, a[:, k]))

    return jnp.sum(lax.fori_loop(0, len(a) - 1, step, a) ** 2)


def gram_schmidt(a: Tensor, weights: Tensor) -> Tensor:
    at = jnp.arange(a.shape[1])

    def step(a: Tensor, k: Tensor) -> Any:
        q = a[:, k] / jnp.linalg.norm(a[:, k])
        return a - jnp.outer(q, jnp.where(at > k, q @ a, 0)), q

    return jnp.sum(lax.scan(step, a, at)[1].T * weights)


def levinson(r: Tensor) -> Tensor:
    at = jnp.arange(len(r))

    def step(k: Tensor, state: Any) -> Any:
        y, alpha, beta = state
        beta *= 1.0 - alpha * alpha
        mirrored = jnp.where(at < k, jnp.roll(y[::-1], k), 0)
        alpha = -(r[k] + r @ mirrored) / beta
        return (y + alpha * mirrored).at[k].set(alpha), alpha, beta

    start = jnp.zeros_like(r).at[0].set(-r[0]), -r[0], 1.0
    return jnp.sum(lax.fori_loop(1, len(r), step, start)[0] ** 2)


def rank_two_update(a: Tensor, u: Tensor, v: Tensor, y: Tensor) -> Tensor:
    b = a + jnp.outer(u, v) + jnp.outer(v, y)
    return jnp.sum((1.5 * b @ (1.2 * (y @ b) + u)) ** 2)


def projections(tensor: Tensor, basis: Tensor) -> Tensor:
    return jnp.sum((tensor @ basis) ** 2)


def gaussian_process(scales: Tensor, x: Tensor, y: Tensor) -> Tensor:
    z = x * scales
    gram = jnp.exp(-0.5 * jnp.sum((z[:, None] - z[None]) ** 2, axis=2)) + 0.1 * jnp.eye(len(x))
    factor = jnp.linalg.cholesky(gram)
    white = jnp.linalg.solve(factor, y)
    return 0.5 * white @ white + jnp.sum(jnp.log(jnp.diag(factor)))


def convolution_layer(images: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
    layout = "NHWC", "HWIO", "NHWC"
    out = lax.conv_general_dilated(images, filters, (1, 1), "VALID", dimension_numbers=layout)
    return jnp.sum(jax.nn.relu(out + bias) ** 2)


def blur(image: Tensor, weights: Tensor) -> Tensor:
    k = len(weights)
    rows, columns = image.shape[0] - k + 1, image.shape[1] - k + 1
    out = sum(weights[i, j] * image[i : i + rows, j : j + columns] for i, j in np.ndindex(k, k))
    return jnp.sum(jnp.sqrt(1.0 + out**2))


def attention_weights(scores: Tensor, values: Tensor) -> Tensor:
    return jnp.sum((jax.nn.softmax(scores) * values) ** 2)


def butterflies(signal: Tensor, weights: Tensor) -> Tensor:
    x = signal.reshape(1, -1) + 0j
    while x.shape[0] < len(signal):
        even, odd = jnp.split(x, 2, axis=1)
        odd = jnp.exp(-1j * jnp.pi * jnp.arange(len(x)) / len(x))[:, None] * odd
        x = jnp.concatenate([even + odd, even - odd])
    return jnp.sum(weights * jnp.abs(x[:, 0]) ** 2)


def split_step(potential: Tensor, psi: Tensor, phase: Tensor, steps: int) -> Tensor:
    def step(_: Tensor, psi: Tensor) -> Tensor:
        psi = psi * jnp.exp(-0.01j * (potential + jnp.abs(psi) ** 2))
        return jnp.fft.ifft(phase * jnp.fft.fft(psi))

    return jnp.sum(jnp.abs(lax.fori_loop(0, steps, step, psi + 0j)) ** 4)


def gravity(position: Tensor, velocity: Tensor, mass: Tensor, steps: int) -> Tensor:
    def step(_: Tensor, state: Any) -> Any:
        position, velocity = state
        gaps = [position[:, axis] - position[:, axis, None] for axis in range(3)]
        cubed = (sum(gap**2 for gap in gaps) + 0.01) ** -1.5
        velocity += 1e-3 * jnp.hstack([(gap * cubed) @ mass for gap in gaps])
        return position + 1e-3 * velocity, velocity

    return 0.5 * jnp.sum(mass * lax.fori_loop(0, steps, step, (position, velocity))[1] ** 2)


def lennard_jones(position: Tensor) -> Tensor:
    below = np.tri(len(position), k=-1, dtype=bool)
    squared = sum((x - x[:, None]) ** 2 for x in position.T)
    inverse = 1.0 / jnp.where(below, squared, 1.0) ** 3
    return jnp.sum(4.0 * (inverse * inverse - inverse))


def radial_profile(intensity: Tensor, radius: Tensor, bins: int) -> Tensor:
    counts = jnp.histogram(radius, bins)[0]
    return jnp.sum((jnp.histogram(radius, bins, weights=intensity)[0] / counts) ** 2)
