"""Ten more kernels from the same fields."""

import numpy as np
from numpy.random import Generator
from workloads import Args, Array, Workload

VELOCITIES = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
WEIGHTS = np.outer([1, 4, 1], [1, 4, 1]).ravel() / 36


def seismic(speed: Array, wavelet: Array) -> float:
    """The energy that reaches the surface of a medium, by leapfrog steps of the wave equation."""
    previous, u, energy = np.zeros_like(speed), np.zeros_like(speed), 0.0
    for t in range(len(wavelet)):
        lap = np.zeros_like(u)
        lap[1:-1, 1:-1] = (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        previous, u = u, 2 * u - previous + speed**2 * lap
        u[10, 50] += wavelet[t]
        energy += np.sum(u[2] ** 2)
    return energy


def shallow_water(depth: Array, flow: Array, steps: int) -> float:
    """Rusanov's scheme on a ring."""
    h, q = depth, flow
    for _ in range(steps):
        speed = np.abs(q / h) + np.sqrt(9.81 * h)
        speed = np.maximum(speed, np.roll(speed, -1))
        push = q * q / h + 0.5 * 9.81 * h * h
        mass = 0.5 * (q + np.roll(q, -1) - speed * (np.roll(h, -1) - h))
        momentum = 0.5 * (push + np.roll(push, -1) - speed * (np.roll(q, -1) - q))
        h = h - 0.05 * (mass - np.roll(mass, 1))
        q = q - 0.05 * (momentum - np.roll(momentum, 1))
    return np.sum(h * h + q * q)


def boltzmann(f0: Array, omega: float, steps: int) -> float:
    f = f0.copy()
    for _ in range(steps):
        density = f.sum(axis=0)
        u = np.einsum("qd,qxy->dxy", VELOCITIES, f) / density
        for q in range(9):
            along = 3 * (VELOCITIES[q, 0] * u[0] + VELOCITIES[q, 1] * u[1])
            rest = WEIGHTS[q] * density * (1 + along + 0.5 * along**2 - 1.5 * (u**2).sum(axis=0))
            moved = np.roll(f[q] + omega * (rest - f[q]), VELOCITIES[q, 0], axis=0)
            f[q] = np.roll(moved, VELOCITIES[q, 1], axis=1)
    return np.sum(f**2)


def two_grids(source: Array, cycles: int) -> float:
    """Multigrid for Poisson's equation."""

    def residual(u: Array, b: Array) -> Array:
        r = np.zeros_like(u)
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        r[1:-1, 1:-1] = b[1:-1, 1:-1] + around - 4 * u[1:-1, 1:-1]
        return r

    u = np.zeros_like(source)
    for _ in range(cycles):
        u += 0.2 * residual(u, source)
        coarse = 2 * residual(u, source)[::2, ::2]
        change = np.zeros_like(coarse)
        for _ in range(4):
            change += 0.2 * residual(change, coarse)
        u[::2, ::2] += change
        u[1::2, ::2] += 0.5 * (change[1:] + change[:-1])
    return np.sum(u**2)


def householder(matrix: Array) -> float:
    r = matrix.copy()
    for k in range(r.shape[1] - 1):
        v = r[k:, k].copy()
        v[0] += np.copysign(np.linalg.norm(v), v[0])
        v /= np.linalg.norm(v)
        r[k:, k:] -= 2 * np.outer(v, v @ r[k:, k:])
    return np.sum(r**3)


def conjugate_gradients(a: Array, b: Array, steps: int) -> float:
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    size = r @ r
    for _ in range(steps):
        ap = a @ p
        step = size / (p @ ap)
        x += step * p
        r -= step * ap
        size, before = r @ r, size
        p = r + size / before * p
    return x @ x


def dilated_network(signal: Array, filters: Array) -> float:
    """Gated causal convolutions, whose reach doubles with each layer."""
    x = signal
    for layer in range(len(filters)):
        reach = 2**layer
        both = x[reach:] @ filters[layer, 0] + x[:-reach] @ filters[layer, 1]
        x = x[reach:] + np.tanh(both[:, :16]) / (1 + np.exp(-both[:, 16:]))
    return np.mean(x**2)


def phase_separation(c0: Array, damping: Array, squared: Array, steps: int) -> float:
    """The Cahn-Hilliard equation, by a spectral method."""
    c = c0
    for _ in range(steps):
        c = np.fft.irfft2(damping * (np.fft.rfft2(c) - 0.1 * squared * np.fft.rfft2(c**3 - c)))
    return np.sum(c**4)


def structure_factor(position: Array, charge: Array, waves: Array) -> float:
    """The reciprocal part of an Ewald sum."""
    energy = 0.0
    for k in waves:
        amplitude = np.sum(charge * np.exp(1j * (position @ k)))
        energy += np.exp(-(k @ k) / 4) / (k @ k) * abs(amplitude) ** 2
    return energy


def smoothed_particles(position: Array, mass: Array, first: Array, second: Array) -> float:
    """The internal energy of a gas, from a list of neighbours."""
    r = np.linalg.norm(position[first] - position[second], axis=1)
    kernel = np.maximum(1 - r / 4, 0) ** 4 * (1 + r)
    density = mass.copy()
    np.add.at(density, first, mass[second] * kernel)
    np.add.at(density, second, mass[first] * kernel)
    return np.sum(mass * density**0.4)


def _examples(rng: Generator) -> dict[object, tuple[int, Args]]:
    def normal(*shape: int) -> Array:
        return rng.normal(size=shape)

    root = normal(300, 300)
    squared = np.add.outer(np.fft.fftfreq(96) ** 2, np.fft.rfftfreq(96) ** 2) * 40
    first = rng.integers(0, 5000, 100_000)
    second = (first + rng.integers(1, 50, len(first))) % 5000
    return {
        seismic: (2, (rng.uniform(0.3, 0.6, (100, 100)), normal(120))),
        shallow_water: (2, (rng.uniform(1, 2, 1000), 0.1 * normal(1000), 150)),
        boltzmann: (2, (WEIGHTS[:, None, None] * rng.uniform(0.9, 1.1, (9, 48, 48)), 1.2, 15)),
        two_grids: (1, (normal(129, 129), 15)),
        householder: (1, (normal(120, 100),)),
        conjugate_gradients: (2, (root @ root.T / 300 + 0.1 * np.eye(300), normal(300), 25)),
        dilated_network: (2, (normal(4000, 16), 0.2 * normal(5, 2, 16, 32))),
        phase_separation: (1, (0.3 * normal(96, 96), 1 / (1 + 0.1 * squared**2), squared, 20)),
        structure_factor: (2, (normal(300, 3), normal(300), normal(400, 3))),
        smoothed_particles: (2, (normal(5000, 3), rng.uniform(1, 2, 5000), first, second)),
    }


def workloads() -> dict[str, Workload]:
    return Workload.from_examples(_examples(np.random.default_rng(0)))
