"""Whole programs from physics, written with no thought of differentiation."""

import logging
import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve
from scipy.special import erfc

from cases.registry import case

log = logging.getLogger(__name__)


@case(lambda rng: (0.2 * rng.normal(size=24), rng.uniform(0.2, 0.6, size=(6, 3))))
def heat_conductivity_misfit(log_k, measured):
    """Misfit of three thermocouples on a rod with unknown conductivity."""
    n = len(log_k)
    dx, dt = 1.0 / (n - 1), 3e-4
    k = np.exp(log_k)
    k_face = 2 * k[1:] * k[:-1] / (k[1:] + k[:-1])
    assert dt * k.max() / dx**2 < 0.5, "unstable time step"
    temperature = np.sin(np.pi * np.linspace(0, 1, n)) ** 2
    sensors = [4, 12, 19]
    predicted = np.zeros_like(measured)
    for step in range(60):
        flux = -k_face * np.diff(temperature) / dx
        temperature[1:-1] -= dt * (flux[1:] - flux[:-1]) / dx
        temperature[0] = 1.0
        temperature[-1] = temperature[-2]
        if step % 10 == 9:
            predicted[step // 10] = temperature[sensors]
    return 0.5 * np.sum((predicted - measured) ** 2) + 1e-2 * np.sum(np.diff(log_k) ** 2)


def darcy_matrix(permeability):
    ny, nx = permeability.shape
    rows, cols, values = [], [], []
    for j in range(ny):
        for i in range(nx):
            cell = j * nx + i
            diagonal = 0.0
            for dj, di in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                if 0 <= j + dj < ny and 0 <= i + di < nx:
                    face = 2 / (1 / permeability[j, i] + 1 / permeability[j + dj, i + di])
                    rows.append(cell)
                    cols.append(cell + dj * nx + di)
                    values.append(-face)
                    diagonal += face
                elif di != 0:
                    diagonal += 2 * permeability[j, i]
            rows.append(cell)
            cols.append(cell)
            values.append(diagonal)
    return sp.coo_matrix((values, (rows, cols)), shape=(nx * ny, nx * ny)).tocsr()


@case(lambda rng: (0.5 * rng.normal(size=(6, 7)), rng.uniform(size=4)))
def groundwater_head_misfit(log_permeability, observed):
    """Steady Darcy flow on a grid, assembled as a sparse matrix and compared at four wells."""
    permeability = np.exp(log_permeability)
    source = np.zeros(permeability.shape)
    source[:, 0] = 2 * permeability[:, 0]
    source[3, 4] -= 0.5
    head = spsolve(darcy_matrix(permeability), source.ravel()).reshape(source.shape)
    residual = head[[1, 1, 4, 4], [1, 5, 2, 5]] - observed
    return residual @ residual


def cluster(rng):
    corners = np.array([[i, j, k] for i in (0, 1) for j in (0, 1) for k in (0, 1)])
    return 1.15 * corners + 0.03 * rng.normal(size=(8, 3))


def lennard_jones(positions, epsilon, sigma, box=4.0, cutoff=1.85):
    forces = np.zeros_like(positions)
    energy = 0.0
    for i in range(len(positions) - 1):
        for j in range(i + 1, len(positions)):
            d = positions[i] - positions[j]
            d -= box * np.round(d / box)
            r2 = np.dot(d, d)
            if r2 > cutoff**2:
                continue
            s6 = (sigma**2 / r2) ** 3
            energy += 4 * epsilon * (s6**2 - s6)
            pair = 24 * epsilon * (2 * s6**2 - s6) / r2 * d
            forces[i] += pair
            forces[j] -= pair
    return energy, forces


@case(lambda rng: (cluster(rng), {"epsilon": 0.9, "sigma": 1.0, "steps": 6}), wrt=(0, 1))
def molecular_dynamics_energy(start, settings):
    """Potential energy of a Lennard-Jones cluster after a few velocity-Verlet steps."""
    positions = start.copy()
    velocities = np.zeros_like(positions)
    dt = 0.01
    energy, forces = lennard_jones(positions, settings["epsilon"], settings["sigma"])
    for step in range(settings["steps"]):
        velocities += 0.5 * dt * forces
        positions += dt * velocities
        energy, forces = lennard_jones(positions, settings["epsilon"], settings["sigma"])
        velocities += 0.5 * dt * forces
        log.debug("step %d: potential %.6f", step, energy)
    return energy


@case(lambda rng: (cluster(rng), np.array([1.0, -1, -1, 1, -1, 1, 1, -1]), 2.3), wrt=(0, 1, 2))
def ewald_energy(positions, charges, box):
    """Electrostatic energy of a periodic ionic crystal by Ewald summation."""
    alpha = 5.0 / box
    delta = positions[:, None, :] - positions[None, :, :]
    shifts = box * np.array(list(np.ndindex(3, 3, 3))) - box
    real = 0.0
    for shift in shifts:
        r = np.linalg.norm(delta + shift, axis=-1)
        r[r < 1e-9] = np.inf
        real += 0.5 * np.sum(np.outer(charges, charges) * erfc(alpha * r) / r)
    modes = np.mgrid[-3:4, -3:4, -3:4].reshape(3, -1).T
    k = 2 * np.pi / box * modes[np.any(modes != 0, axis=1)]
    k2 = (k**2).sum(axis=1)
    structure = np.exp(1j * k @ positions.T) @ charges
    weights = np.exp(-k2 / (4 * alpha**2)) / k2
    reciprocal = 2 * np.pi / box**3 * np.sum(weights * np.abs(structure) ** 2)
    return real + reciprocal - alpha / math.sqrt(math.pi) * np.sum(charges**2)


def point_spread(pupil, oversample=2):
    n = pupil.shape[0]
    field = np.fft.fftshift(np.fft.fft2(pupil, s=(oversample * n, oversample * n)))
    image = np.abs(field) ** 2
    image /= image.sum()
    return image


@case(lambda rng: (0.4 * rng.normal(size=5), rng.dirichlet(np.ones(1024), 2).reshape(2, 32, 32)))
def phase_retrieval_error(coefficients, images):
    """Amplitude error of a Zernike wavefront against focused and defocused images."""
    x, y = np.meshgrid(np.linspace(-1, 1, 16), np.linspace(-1, 1, 16))
    rho, theta = np.hypot(x, y), np.arctan2(y, x)
    zernike = [
        2 * rho**2 - 1,
        rho**2 * np.cos(2 * theta),
        rho**2 * np.sin(2 * theta),
        (3 * rho**3 - 2 * rho) * np.cos(theta),
        6 * rho**4 - 6 * rho**2 + 1,
    ]
    phase = sum(c * mode for c, mode in zip(coefficients, zernike, strict=True))
    error = 0.0
    for defocus, image in zip((0.0, 1.5), images, strict=True):
        pupil = np.exp(1j * (phase + defocus * zernike[0]))
        pupil[(rho > 1) | (rho < 0.2)] = 0
        error += np.sum((np.sqrt(point_spread(pupil) + 1e-5) - np.sqrt(image)) ** 2)
    return error


@dataclass
class Surface:
    radius: float
    thickness: float
    index: float

    @property
    def curvature(self):
        return 1.0 / self.radius


class Ray:
    def __init__(self, height, angle):
        self.position = np.array([0.0, height, -1.0])
        self.direction = np.array([0.0, math.sin(angle), math.cos(angle)])

    def refract(self, surface, vertex, index_before):
        c = surface.curvature
        p = self.position - np.array([0.0, 0.0, vertex])
        f = c * (p @ p) - 2 * p[2]
        g = self.direction[2] - c * (p @ self.direction)
        cos_in = math.sqrt(g * g - c * f)
        distance = f / (g + cos_in)
        self.position += distance * self.direction
        normal = -c * (p + distance * self.direction)
        normal[2] += 1.0
        ratio = index_before / surface.index
        cos_out_squared = 1 - ratio**2 * (1 - cos_in**2)
        if cos_out_squared < 0:
            raise ValueError("total internal reflection")
        bend = math.sqrt(cos_out_squared) - ratio * cos_in
        self.direction = ratio * self.direction + bend * normal


def doublet(rng):
    return ([Surface(6.1, 0.6, 1.517), Surface(-4.4, 0.25, 1.649), Surface(-12.9, 9.4, 1.0)],)


@case(doublet)
def lens_spot_size(surfaces):
    """Root-mean-square spot radius of a cemented doublet, by tracing a fan of rays."""
    heights = []
    for height in np.linspace(-1.0, 1.0, 7):
        ray = Ray(height, math.radians(2.0))
        vertex, index = 0.0, 1.0
        for surface in surfaces:
            ray.refract(surface, vertex, index)
            vertex += surface.thickness
            index = surface.index
        travel = (vertex - ray.position[2]) / ray.direction[2]
        heights.append(ray.position[1] + travel * ray.direction[1])
    return np.std(heights)
