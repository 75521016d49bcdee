"""Twenty kernels: stencils, factorisations, convolutions, transforms and particles."""

import numpy as np
from numpy.random import Generator
from workloads import Args, Array, Workload


def diffusion_3d(u0: Array, rate: float, steps: int) -> float:
    u, v = u0.copy(), u0.copy()
    for _ in range(steps):
        centre = u[1:-1, 1:-1, 1:-1]
        v[1:-1, 1:-1, 1:-1] = centre + rate * (
            (u[2:, 1:-1, 1:-1] - 2.0 * centre + u[:-2, 1:-1, 1:-1])
            + (u[1:-1, 2:, 1:-1] - 2.0 * centre + u[1:-1, :-2, 1:-1])
            + (u[1:-1, 1:-1, 2:] - 2.0 * centre + u[1:-1, 1:-1, :-2])
        )
        u[1:-1, 1:-1, 1:-1] = 0.5 * (v[1:-1, 1:-1, 1:-1] + v[1:-1, 1:-1, 2:])
    return np.sum(u**2)


def maxwell(e0: Array, permittivity: Array, pulse: Array) -> float:
    """Yee's scheme for a transverse magnetic wave."""
    ez, hx, hy = e0.copy(), np.zeros_like(e0), np.zeros_like(e0)
    for t in range(len(pulse)):
        hx[:, :-1] -= 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy[:-1, :] += 0.5 * (ez[1:, :] - ez[:-1, :])
        curl = hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1]
        ez[1:, 1:] += 0.5 * curl / permittivity[1:, 1:]
        ez[0, :] = pulse[t]
    return np.sum(ez**2)


def limited_diffusion(field: Array, coefficient: Array) -> float:
    """Fourth-order diffusion of a weather model, with fluxes that never run uphill."""
    lap = 4.0 * field[1:-1, 1:-1] - (
        field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
    )
    east = lap[1:, 1:-1] - lap[:-1, 1:-1]
    east = np.where(east * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0, east)
    north = lap[1:-1, 1:] - lap[1:-1, :-1]
    north = np.where(north * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) > 0, 0, north)
    out = field[2:-2, 2:-2] - coefficient * (east[1:] - east[:-1] + north[:, 1:] - north[:, :-1])
    return np.sum(out**2)


def lid_driven(u0: Array, v0: Array, nu: float, steps: int, sweeps: int) -> float:
    """Incompressible flow in a box, with Jacobi sweeps for the pressure."""
    u, v, p, b = u0.copy(), v0.copy(), np.zeros_like(u0), np.zeros_like(u0)
    h, dt = 2.0 / (len(u) - 1), 1e-3
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        ux, uy = (u[1:-1, 2:] - u[1:-1, :-2]) / (2 * h), (u[2:, 1:-1] - u[:-2, 1:-1]) / (2 * h)
        vx, vy = (v[1:-1, 2:] - v[1:-1, :-2]) / (2 * h), (v[2:, 1:-1] - v[:-2, 1:-1]) / (2 * h)
        b[1:-1, 1:-1] = (ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2
        for _ in range(sweeps):
            pn = p.copy()
            around = pn[1:-1, 2:] + pn[1:-1, :-2] + pn[2:, 1:-1] + pn[:-2, 1:-1]
            p[1:-1, 1:-1] = around / 4 - h**2 / 4 * b[1:-1, 1:-1]
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[:, 0] = p[:, 1]
            p[-1, :] = 0
        uc, vc = un[1:-1, 1:-1], vn[1:-1, 1:-1]
        u[1:-1, 1:-1] = uc - dt / h * (
            uc * (uc - un[1:-1, :-2])
            + vc * (uc - un[:-2, 1:-1])
            + (p[1:-1, 2:] - p[1:-1, :-2]) / 2
            - nu / h * (un[1:-1, 2:] + un[1:-1, :-2] + un[2:, 1:-1] + un[:-2, 1:-1] - 4 * uc)
        )
        v[1:-1, 1:-1] = vc - dt / h * (
            uc * (vc - vn[1:-1, :-2])
            + vc * (vc - vn[:-2, 1:-1])
            + (p[2:, 1:-1] - p[:-2, 1:-1]) / 2
            - nu / h * (vn[1:-1, 2:] + vn[1:-1, :-2] + vn[2:, 1:-1] + vn[:-2, 1:-1] - 4 * vc)
        )
        u[-1, :] = 1
        v[-1, :] = 0
    return np.sum(u**2 + v**2)


def thomas(lower: Array, diagonal: Array, upper: Array, rhs: Array) -> float:
    """A tridiagonal solve in every column of the atmosphere."""
    levels = rhs.shape[2]
    c, d = np.empty_like(rhs), np.empty_like(rhs)
    c[:, :, 0] = upper[:, :, 0] / diagonal[:, :, 0]
    d[:, :, 0] = rhs[:, :, 0] / diagonal[:, :, 0]
    for k in range(1, levels):
        pivot = 1.0 / (diagonal[:, :, k] - c[:, :, k - 1] * lower[:, :, k])
        c[:, :, k] = upper[:, :, k] * pivot
        d[:, :, k] = (rhs[:, :, k] - d[:, :, k - 1] * lower[:, :, k]) * pivot
    for k in range(levels - 2, -1, -1):
        d[:, :, k] -= c[:, :, k] * d[:, :, k + 1]
    return np.sum(d**2)


def crout(matrix: Array) -> float:
    """Cholesky's factor, row by row."""
    a = matrix.copy()
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - np.dot(a[i, :j], a[j, :j])) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))
    return np.sum(np.tril(a) ** 3)


def elimination(matrix: Array) -> float:
    """An LU factorisation by updates of rank one."""
    a = matrix.copy()
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.sum(a**2)


def gram_schmidt(matrix: Array, weights: Array) -> float:
    a, q = matrix.copy(), np.zeros_like(matrix)
    for k in range(a.shape[1]):
        q[:, k] = a[:, k] / np.linalg.norm(a[:, k])
        for j in range(k + 1, a.shape[1]):
            a[:, j] -= q[:, k] * (q[:, k] @ a[:, j])
    return np.sum(q * weights)


def levinson(r: Array) -> float:
    """The coefficients of an autoregression, from its autocorrelations."""
    y = np.empty_like(r)
    y[0] = alpha = -r[0]
    beta = 1.0
    for k in range(1, len(r)):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return np.sum(y**2)


def rank_two_update(a: Array, u: Array, v: Array, y: Array) -> float:
    b = a + np.outer(u, v) + np.outer(v, y)
    x = 1.2 * (y @ b) + u
    return np.sum((1.5 * b @ x) ** 2)


def projections(tensor: Array, basis: Array) -> float:
    """A stack of rows, each multiplied by the same matrix."""
    r, q, n = tensor.shape
    return np.sum(np.reshape(np.reshape(tensor, (r, q, 1, n)) @ basis, (r, q, n)) ** 2)


def gaussian_process(scales: Array, x: Array, y: Array) -> float:
    z = x * scales
    gram = np.exp(-0.5 * np.sum((z[:, None] - z[None]) ** 2, axis=2)) + 0.1 * np.eye(len(x))
    factor = np.linalg.cholesky(gram)
    white = np.linalg.solve(factor, y)
    return 0.5 * white @ white + np.sum(np.log(np.diag(factor)))


def convolution_layer(images: Array, filters: Array, bias: Array) -> float:
    k, (n, height, width, _) = len(filters), images.shape
    out = np.empty((n, height - k + 1, width - k + 1, len(bias)), np.float32)
    for i in range(height - k + 1):
        for j in range(width - k + 1):
            patch = images[:, i : i + k, j : j + k, :, np.newaxis]
            out[:, i, j, :] = np.sum(patch * filters[np.newaxis], axis=(1, 2, 3))
    return np.sum(np.maximum(out + bias, 0) ** 2)


def blur(image: Array, weights: Array) -> float:
    """A convolution as a sum of shifted images."""
    k = len(weights)
    rows, columns = image.shape[0] - k + 1, image.shape[1] - k + 1
    out = 0
    for i in range(k):
        for j in range(k):
            out = out + weights[i, j] * image[i : i + rows, j : j + columns]
    return np.sum(np.sqrt(1.0 + out**2))


def attention_weights(scores: Array, values: Array) -> float:
    e = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
    return np.sum((e / np.sum(e, axis=-1, keepdims=True) * values) ** 2)


def butterflies(signal: Array, weights: Array) -> float:
    """A Fourier transform of radix two, by doubling the number of rows."""
    x = signal.reshape(1, -1) + 0j
    while x.shape[0] < len(signal):
        half = x.shape[1] // 2
        twiddle = np.exp(-1j * np.pi * np.arange(x.shape[0]) / x.shape[0])[:, None]
        even, odd = x[:, :half], twiddle * x[:, half:]
        x = np.concatenate([even + odd, even - odd])
    return np.sum(weights * np.abs(x[:, 0]) ** 2)


def split_step(potential: Array, psi0: Array, phase: Array, steps: int) -> float:
    """The nonlinear Schrödinger equation."""
    psi = psi0 + 0j
    for _ in range(steps):
        psi = psi * np.exp(-0.01j * (potential + np.abs(psi) ** 2))
        psi = np.fft.ifft(phase * np.fft.fft(psi))
    return np.sum(np.abs(psi) ** 4)


def accelerations(position: Array, mass: Array) -> Array:
    x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    cubed = (dx**2 + dy**2 + dz**2 + 0.01) ** -1.5
    return np.hstack(((dx * cubed) @ mass, (dy * cubed) @ mass, (dz * cubed) @ mass))


def gravity(position0: Array, velocity0: Array, mass: Array, steps: int) -> float:
    position, velocity = position0.copy(), velocity0.copy()
    for _ in range(steps):
        velocity += 1e-3 * accelerations(position, mass)
        position += 1e-3 * velocity
    return 0.5 * np.sum(mass * velocity**2)


def lennard_jones(position: Array) -> float:
    energy = 0.0
    for i in range(len(position)):
        for j in range(i):
            gap = position[i] - position[j]
            inverse = 1.0 / (gap @ gap) ** 3
            energy += 4.0 * (inverse * inverse - inverse)
    return energy


def radial_profile(intensity: Array, radius: Array, bins: int) -> float:
    counts = np.histogram(radius, bins)[0]
    return np.sum((np.histogram(radius, bins, weights=intensity)[0] / counts) ** 2)


def _definite(rng: Generator, n: int) -> Array:
    a = rng.normal(size=(n, n))
    return a @ a.T / n + np.eye(n)


def _lattice(rng: Generator, n: int) -> Array:
    return 1.1 * np.indices((n, n, n)).reshape(3, -1).T.copy() + 0.05 * rng.normal(size=(n**3, 3))


def _examples(rng: Generator) -> dict[object, tuple[int, Args]]:
    def normal(*shape: int) -> Array:
        return rng.normal(size=shape)

    def single(*shape: int) -> Array:
        return normal(*shape).astype(np.float32)

    column = (48, 48, 60)
    return {
        diffusion_3d: (1, (normal(30, 30, 30), 0.1, 20)),
        maxwell: (3, (normal(150, 160), rng.uniform(1, 2, (150, 160)), normal(30))),
        limited_diffusion: (2, (normal(68, 68, 60), normal(64, 64, 60))),
        lid_driven: (3, (0.1 * normal(61, 61), 0.1 * normal(61, 61), 0.1, 20, 5)),
        thomas: (4, (normal(*column), 8 + normal(*column), normal(*column), normal(*column))),
        crout: (1, (_definite(rng, 100),)),
        elimination: (1, (_definite(rng, 150),)),
        gram_schmidt: (1, (normal(70, 60), normal(70, 60))),
        levinson: (1, (0.002 * normal(800),)),
        rank_two_update: (4, (normal(800, 800), normal(800), normal(800), normal(800))),
        projections: (2, (normal(40, 40, 96), normal(96, 96))),
        gaussian_process: (1, (rng.uniform(0.5, 1, 4), normal(400, 4), normal(400))),
        convolution_layer: (3, (single(8, 24, 24, 3), single(3, 3, 3, 16), single(16))),
        blur: (2, (normal(300, 300), normal(5, 5))),
        attention_weights: (1, (single(8, 8, 96, 96), single(96))),
        butterflies: (1, (normal(2**14), normal(2**14))),
        split_step: (2, (normal(512), normal(512), np.exp(1j * normal(512)), 100)),
        gravity: (3, (normal(60, 3), normal(60, 3), rng.uniform(1, 2, (60, 1)), 50)),
        lennard_jones: (1, (_lattice(rng, 4),)),
        radial_profile: (1, (normal(200_000), rng.uniform(size=200_000), 500)),
    }


def workloads() -> dict[str, Workload]:
    return Workload.from_examples(_examples(np.random.default_rng(0)))
