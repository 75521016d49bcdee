"""Ten more small research scripts."""

import cmath
import copy
import itertools
import logging
import math
import time
import warnings
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, cached_property
from types import SimpleNamespace

import numpy as np
from cases.registry import case
from scipy import constants, linalg, ndimage, signal, special, stats
from scipy.interpolate import PchipInterpolator

log = logging.getLogger(__name__)


# ---- quantum chemistry: Hartree-Fock for a chain of hydrogen atoms
@dataclass
class Gaussian:
    alpha: float
    centre: np.ndarray

    @property
    def norm(self):
        return (2 * self.alpha / math.pi) ** 0.75

    def __mul__(self, other):
        p = self.alpha + other.alpha
        mu = self.alpha * other.alpha / p
        r2 = np.sum((self.centre - other.centre) ** 2)
        P = (self.alpha * self.centre + other.alpha * other.centre) / p
        return SimpleNamespace(
            p=p, mu=mu, r2=r2, P=P, K=self.norm * other.norm * math.exp(-mu * r2)
        )


def boys(t):
    if t < 1e-8:
        return 1 - t / 3
    return 0.5 * math.sqrt(math.pi / t) * math.erf(math.sqrt(t))


@case(
    lambda rng: (np.outer([0, 1.4, 3.6, 5.1], [0, 0, 1]) + 0.1 * rng.normal(size=(4, 3)), 0.4),
    wrt=(0, 1),
)
def hartree_fock_energy(atoms, exponent):
    basis = [Gaussian(exponent, xyz) for xyz in atoms]
    n = len(basis)
    pairs = {(i, j): basis[i] * basis[j] for i in range(n) for j in range(n)}
    S, H, eri = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n,) * 4)
    for ij, a in pairs.items():
        S[ij] = a.K * (math.pi / a.p) ** 1.5
        H[ij] = a.mu * (3 - 2 * a.mu * a.r2) * S[ij]
        for C in atoms:
            H[ij] -= 2 * math.pi / a.p * a.K * boys(a.p * np.dot(a.P - C, a.P - C))
        for kl, b in pairs.items():
            d = a.P - b.P
            scale = 2 * math.pi**2.5 / (a.p * b.p * math.sqrt(a.p + b.p))
            eri[ij + kl] = scale * a.K * b.K * boys(a.p * b.p / (a.p + b.p) * d.dot(d))
    X = linalg.inv(linalg.cholesky(S))
    D = np.zeros_like(S)
    for cycle in range(100):
        F = H + np.einsum("kl,ijkl->ij", D, eri) - 0.5 * np.einsum("kl,ikjl->ij", D, eri)
        occupied = (X @ np.linalg.eigh(X.T @ F @ X)[1])[:, : n // 2]
        D, old = 2 * occupied @ occupied.T, D
        if np.allclose(D, old, rtol=0, atol=1e-12):
            log.debug("SCF converged in %d cycles", cycle)
            break
    repulsion = sum(1 / np.linalg.norm(a - b) for a, b in itertools.combinations(atoms, 2))
    return 0.5 * np.trace(D @ (H + F)) + repulsion


# ---- climate: a zonal energy balance model
@dataclass
class ClimateConfig:
    diffusion: float = 0.55
    olr_slope: float = 2.0
    ice_albedo: float = 0.6
    co2_ratio: float = 1.5


class EnergyBalance:
    def __init__(self, config=None, bands=30):
        self.config = config or ClimateConfig()
        self.edges = np.linspace(-1, 1, bands + 1)
        self.x = (self.edges[:-1] + self.edges[1:]) / 2
        self.T = 14 - 28 * special.eval_legendre(2, self.x)
        self.year = 0.0

    def albedo(self):
        ice = 0.5 * (1 - np.tanh((self.T + 10) / 6))
        return 0.29 + (self.config.ice_albedo - 0.29) * ice

    def step(self, dt, capacity=6.0):
        c = self.config
        sun = 341 * (
            1 - 0.48 * (1.5 * self.x**2 - 0.5) - 0.8 * self.x * np.cos(2 * np.pi * self.year)
        )
        source = sun.clip(min=0) * (1 - self.albedo()) - 208 + 5.35 * np.log(c.co2_ratio)
        w = c.diffusion * (1 - self.edges**2) / (self.x[1] - self.x[0]) ** 2
        bands = np.zeros((3, self.x.size))
        bands[0, 1:] = bands[2, :-1] = -w[1:-1]
        bands[1] = capacity / dt + c.olr_slope + w[:-1] + w[1:]
        self.T = linalg.solve_banded((1, 1), bands, capacity / dt * self.T + source)
        self.year += dt
        if np.isnan(self.T).any():
            raise FloatingPointError(f"blew up in year {self.year:.1f}")


@case(lambda rng: (ClimateConfig(),))
def polar_amplification(config):
    control = EnergyBalance(config)
    for _ in range(36):
        control.step(1 / 12)
    forced = copy.deepcopy(control)
    forced.config.co2_ratio *= 2
    anomalies = []
    for _ in range(48):
        for model in (control, forced):
            model.step(1 / 12)
        anomalies.append(forced.T - control.T)
    warming = np.mean(anomalies[-12:], axis=0)
    return warming[np.abs(control.x) > 0.85].mean() / warming.mean() + 0.1 * control.T.mean()


# ---- power systems: Newton-Raphson load flow
class Kind(Enum):
    SLACK = 0
    PV = 1
    PQ = 2


class Grid:
    def __init__(self):
        self.buses, self.lines = [], []

    def add_bus(self, kind, p=0.0, q=0.0, v=1.0):
        self.buses.append({"kind": kind, "s": complex(p, q), "v": v})

    @cached_property
    def Y(self):
        Y = np.zeros((len(self.buses),) * 2, dtype=complex)
        for i, j, r, x in self.lines:
            y = 1 / complex(r, x)
            Y[i, i] += y + 0.01j
            Y[j, j] += y + 0.01j
            Y[i, j] -= y
            Y[j, i] -= y
        return Y

    def solve(self, tol=1e-12):
        angles = [i for i, b in enumerate(self.buses) if b["kind"] is not Kind.SLACK]
        loads = [i for i, b in enumerate(self.buses) if b["kind"] is Kind.PQ]
        vm = np.array([b["v"] for b in self.buses])
        va = np.zeros(len(vm))
        for _ in range(20):
            V = vm * np.exp(1j * va)
            I_t = self.Y @ V
            gap = V * I_t.conj() - [b["s"] for b in self.buses]
            f = np.r_[gap[angles].real, gap[loads].imag]
            if np.linalg.norm(f, np.inf) < tol:
                return V, V * I_t.conj()
            da = 1j * np.diag(V) @ np.conj(np.diag(I_t) - self.Y * V)
            dm = np.diag(V) @ np.conj(self.Y * (V / vm)) + np.diag(I_t.conj() * V / vm)
            J = np.hstack([da[:, angles], dm[:, loads]])
            step = np.linalg.solve(np.vstack([J[angles].real, J[loads].imag]), -f)
            va[angles] += step[: len(angles)]
            vm[loads] += step[len(angles) :]
        raise RuntimeError("load flow diverged")


@case(lambda rng: (np.array([0.5, 1.02]), rng.uniform(0.8, 1.3, 7)), wrt=(0, 1))
def daily_network_losses(generator, lengths):
    routes = [(0, 1), (0, 2), (1, 2), (1, 3), (1, 4), (2, 3), (3, 4)]
    cost = 0.0
    for demand in (0.5, 0.6, 0.9, 1.0, 1.2, 0.8):
        grid = Grid()
        grid.add_bus(Kind.SLACK, v=1.04)
        grid.add_bus(Kind.PV, p=generator[0], v=generator[1])
        for p in (0.45, 0.4, 0.6):
            grid.add_bus(Kind.PQ, -p * demand, -0.3 * p * demand)
        grid.lines.extend(
            (i, j, 0.03 * km, 0.11 * km) for (i, j), km in zip(routes, lengths, strict=False)
        )
        V, S = grid.solve()
        cost += 100 * S.real.sum() + 50 * np.sum((abs(V) - 1) ** 2) + cmath.phase(V[-1]) ** 2
    return cost


# ---- evolution: likelihood of a tree
class Node:
    def __init__(self, name=None, length=0.0, children=None):
        self.name, self.length = name, length
        self.children = children or []
        self.partial = None

    def postorder(self):
        for child in self.children:
            yield from child.postorder()
        yield self


def hky_matrix(kappa, freqs):
    Q = np.zeros((4, 4))
    for (i, a), (j, b) in itertools.permutations(enumerate("ACGT"), 2):
        Q[i, j] = freqs[j] * (kappa if {a, b} in ({"A", "G"}, {"C", "T"}) else 1)
    np.fill_diagonal(Q, -Q.sum(axis=1))
    return Q / -np.dot(freqs, Q.diagonal())


def alignment(rng):
    root = rng.choice(list("ACGT"), 200)
    return {
        name: "".join(np.where(rng.random(200) < 0.2, rng.choice(list("ACGT"), 200), root))
        for name in ("human", "chimp", "gorilla", "orang", "gibbon")
    }


@case(
    lambda rng: (rng.uniform(0.1, 0.3, 7), 2.0, np.array([0.1, -0.2, 0.2, 0.0]), alignment(rng)),
    wrt=(0, 1, 2),
)
def tree_log_likelihood(lengths, kappa, logits, sequences):
    if len({len(s) for s in sequences.values()}) != 1:
        raise ValueError("sequences are not aligned")
    tips = [Node(name, length) for name, length in zip(sequences, lengths, strict=False)]
    apes = Node(length=lengths[6], children=[Node(length=lengths[5], children=tips[:2]), tips[2]])
    root = Node(children=[apes, *tips[3:]])
    freqs = special.softmax(logits)
    Q = hky_matrix(kappa, freqs)
    per_rate = []
    for rate in stats.gamma.ppf([0.125, 0.375, 0.625, 0.875], 0.8, scale=1.25):
        for node in root.postorder():
            if not node.children:
                node.partial = np.eye(4)[["ACGT".index(c) for c in sequences[node.name]]]
                continue
            node.partial = 1.0
            for child in node.children:
                node.partial = node.partial * (
                    child.partial @ linalg.expm(Q * rate * child.length).T
                )
        per_rate.append(np.log(root.partial @ freqs))
    return special.logsumexp(per_rate, axis=0, b=0.25).sum()


# ---- aerodynamics: lifting line
@dataclass
class Wing:
    span: float
    chords: np.ndarray
    twists: np.ndarray
    stations: tuple = (0.0, 0.35, 0.7, 1.0)

    def section(self, eta):
        eta = np.abs(eta)
        chord = PchipInterpolator(self.stations, self.chords)(eta)
        return chord, np.radians(np.interp(eta, self.stations, self.twists))

    @property
    def area(self):
        nodes, weights = np.polynomial.legendre.leggauss(16)
        return self.span / 2 * weights @ self.section(nodes)[0]


def lifting_line(wing, alpha_deg, terms=14):
    theta = np.linspace(0, np.pi / 2, terms + 1)[1:]
    orders = 2 * np.arange(terms) + 1
    chord, twist = wing.section(np.cos(theta))
    mu = 2 * np.pi * chord / (4 * wing.span)
    A = np.empty((terms, terms))
    for i, th in enumerate(theta):
        for j, n in enumerate(orders):
            A[i, j] = math.sin(n * th) * (1 + n * mu[i] / math.sin(th))
    coefficients = linalg.solve(A, mu * (np.deg2rad(alpha_deg + 2) + twist))
    aspect = wing.span**2 / wing.area
    CL = np.pi * aspect * coefficients[0]
    if CL > 1.5:
        warnings.warn("wing is probably stalled", stacklevel=2)
    return {"CL": CL, "CDi": np.pi * aspect * np.sum(orders * coefficients**2)}


@case(
    lambda rng: (11.0, np.array([1.6, 1.45, 1.1, 0.6]), np.array([1.0, 0.4, -0.6, -2.0])),
    wrt=(0, 1, 2),
)
def wing_cruise_drag(span, chords, twists):
    wing = Wing(span, chords, twists)
    polar = [lifting_line(wing, alpha) for alpha in range(-1, 9, 2)]
    fit = np.polyfit([row["CL"] for row in polar], [row["CDi"] for row in polar], 2)
    q = 0.5 * 1.06 * 52.0**2
    weight = 9000 + 6 * span**2 / chords[0]
    friction = 2.4 * 0.455 / math.log10(52.0 * np.mean(chords) / 1.7e-5) ** 2.58
    return q * wing.area * (friction + np.poly1d(fit)(weight / (q * wing.area))) / 100


# ---- spectroscopy: variable projection for overlapping lines
class Line:
    def __init__(self, centre, width, pressure_width=None):
        self.centre, self.width, self.gamma = centre, width, pressure_width

    def profile(self, x):
        if self.gamma is None:
            return stats.norm(self.centre, self.width).pdf(x)
        z = (x - self.centre + 1j * self.gamma) / (self.width * np.sqrt(2))
        return special.wofz(z).real / (self.width * np.sqrt(2 * np.pi))


class SpectrumFit:
    def __init__(self, x, y, baseline_order=2):
        keep = np.isfinite(y)
        self.x, self.y = x[keep], y[keep]
        self.order = baseline_order
        self.lines = []
        self.result = None

    def fit(self, resolution):
        started = time.perf_counter()
        kernel = np.exp(-0.5 * (np.arange(-10, 11) / resolution) ** 2)
        kernel /= kernel.sum()
        columns = [np.convolve(line.profile(self.x), kernel, mode="same") for line in self.lines]
        design = np.c_[np.transpose(columns), np.vander(self.x / 10, self.order + 1)]
        amplitudes, _, rank, _ = np.linalg.lstsq(design, self.y, rcond=None)
        if rank < design.shape[1]:
            raise ValueError("lines are degenerate")
        residual = self.y - design @ amplitudes
        s2 = residual.var(ddof=rank)
        errors = np.sqrt(np.diag(s2 * np.linalg.inv(design.T @ design)))
        self.result = SimpleNamespace(amplitudes=amplitudes, errors=errors, s2=s2)
        log.info("fit took %.1f ms", 1e3 * (time.perf_counter() - started))
        return self.result


def spectrum_inputs(rng):
    x = np.linspace(0, 10, 1500)
    y = (
        0.3
        + 0.02 * x
        + sum(a * Line(c, 0.25, 0.15).profile(x) for a, c in [(2, 3.0), (1, 3.9), (1.5, 7.0)])
    )
    guess = [
        {"centre": 3.05, "width": 0.3, "pressure_width": 0.12},
        {"centre": 3.8, "width": 0.22, "pressure_width": 0.2},
        {"centre": 7.1, "width": 0.35},
    ]
    return guess, 3.0, x, y + 0.02 * rng.normal(size=x.size)


@case(spectrum_inputs, wrt=(0, 1))
def line_fit_quality(lines, resolution, x, y):
    problem = SpectrumFit(x, y)
    problem.lines += [Line(**spec) for spec in lines]
    result = problem.fit(resolution)
    return np.log(result.s2) + np.sum(result.errors[:3] / result.amplitudes[:3])


# ---- actuarial science: profit test of an endowment policy
class LifeTable:
    def __init__(self, a, b, c, oldest=110):
        self.ages = np.arange(oldest + 1)
        hazard = 1e-3 * a + 1e-5 * b * np.exp(0.1 * c * (self.ages + 0.5))
        self.q = -np.expm1(-hazard)
        self.q[-1] = 1.0

    def survival(self, age, years):
        if age + years > self.ages[-1]:
            raise IndexError("beyond the table")
        return np.concatenate(([1.0], np.cumprod(1 - self.q[age : age + years])))


@dataclass
class Policy:
    age: int
    term: int
    assured: float
    premium: float = None
    reserves: list = field(default_factory=list)

    def price(self, table, rate, loading):
        alive = table.survival(self.age, self.term)
        v = (1 + rate) ** -np.arange(self.term + 1.0)
        benefits = self.assured * (-np.diff(alive) @ v[1:] + alive[-1] * v[-1])
        net = benefits / (alive[:-1] @ v[:-1])
        self.premium = net * (1 + loading)
        self.reserves = [self.assured]
        for year in range(self.term - 1, -1, -1):
            q = table.q[self.age + year]
            self.reserves.insert(
                0, (q * self.assured + (1 - q) * self.reserves[0]) / (1 + rate) - net
            )

    def profits(self, table, earned):
        in_force = 1.0
        for year, (opening, closing) in enumerate(
            zip(self.reserves, self.reserves[1:], strict=False)
        ):
            q = 0.85 * table.q[self.age + year]
            expenses = self.premium * (0.5 if year == 0 else 0.03)
            fund = (opening + self.premium - expenses) * (1 + earned)
            yield in_force * (fund - q * self.assured - (1 - q) * closing)
            in_force *= (1 - q) * 0.97


@case(
    lambda rng: ((0.5, 3.0, 0.95), {"valuation": 2.5, "earned": 4.0, "loading": 0.08}), wrt=(0, 1)
)
def embedded_value(mortality, basis):
    table = LifeTable(*mortality)
    total = np.zeros(30)
    for age, term in itertools.product(range(25, 61, 5), (10, 15, 20, 25, 30)):
        policy = Policy(age, term, assured=10.0)
        policy.price(table, basis["valuation"] / 100, basis.get("loading", 0.05))
        total[:term] += np.fromiter(policy.profits(table, basis["earned"] / 100), float)
    after_tax = np.where(total > 0, 0.75 * total, total)
    return sum(cash / 1.08**year for year, cash in enumerate(after_tax, start=1))


# ---- magnetic resonance: a pulse that tolerates off-resonance
@cache
def spin_operators(count):
    pauli = {"x": [[0, 1], [1, 0]], "y": [[0, -1j], [1j, 0]], "z": [[1, 0], [0, -1]]}
    operators = {}
    for site in range(count):
        for axis, matrix in pauli.items():
            full = np.kron(np.eye(2**site), 0.5 * np.array(matrix))
            operators[axis, site] = np.kron(full, np.eye(2 ** (count - site - 1)))
    return operators


class SpinPair:
    def __init__(self, shifts, coupling, t2=None):
        self.I_t = I_t = spin_operators(2)
        self.H0 = sum(w * I_t["z", k] for k, w in enumerate(shifts))
        self.H0 = self.H0 + coupling * sum(I_t[a, 0] @ I_t[a, 1] for a in "xyz")
        self.rho = self.total("z").astype(complex)
        self.t2 = t2

    def total(self, axis):
        return self.I_t[axis, 0] + self.I_t[axis, 1]

    def evolve(self, dt, rf=0j):
        H = self.H0 + rf.real * self.total("x") + rf.imag * self.total("y")
        energies, states = np.linalg.eigh(H)
        U = (states * np.exp(-1j * energies * dt)) @ states.conj().T
        self.rho = U @ self.rho @ U.conj().T
        if self.t2 is not None:
            self.rho[~np.eye(4, dtype=bool)] *= np.exp(-dt / self.t2)

    def measure(self, axis):
        return np.real(np.trace(self.rho @ self.total(axis))) / 2


@case(lambda rng: (rng.uniform(1, 2.5, 12), rng.normal(0, 0.4, 12), 0.6, 8.0), wrt=(0, 1, 2, 3))
def inversion_pulse_error(amplitudes, phases, coupling, t2):
    if amplitudes.shape != phases.shape:
        raise ValueError("one phase for each amplitude")
    shape = amplitudes * np.exp(1j * phases) * signal.windows.tukey(len(phases) + 2, 0.4)[1:-1]
    errors = {}
    for offset in (-0.9, -0.3, 0.2, 0.8):
        for scale in (0.9, 1.1):
            spins = SpinPair([offset - 0.5, offset + 0.7], coupling, t2=t2)
            for rf in shape:
                spins.evolve(0.15, scale * rf)
            errors[offset, scale] = 1 + spins.measure("z")
    log.debug("worst case: %s", max(errors, key=errors.get))
    return np.mean(list(errors.values())) + 0.01 * np.vdot(shape, shape).real


# ---- geomorphology: a hillslope with creep and faulting
class Landscape:
    def __init__(self, elevation, spacing=10.0):
        self.z = np.array(elevation, dtype=float)
        if self.z.ndim != 2:
            raise ValueError("elevation must be a grid")
        self.dx = spacing
        self.exported = 0.0

    def creep(self, diffusivity, critical_slope, dt):
        if diffusivity * dt / self.dx**2 > 0.2:
            raise ValueError("time step too long")
        z = np.pad(self.z, 1, mode="edge")
        z[0, :] = 0.0  # the river
        change = np.zeros_like(self.z)
        for axis, strip in enumerate((z[:, 1:-1], z[1:-1, :])):
            slope = np.diff(strip, axis=axis) / self.dx
            flux = -diffusivity * slope * (1 + (slope / critical_slope) ** 2)
            change -= np.diff(flux, axis=axis) / self.dx
        self.z += dt * change
        self.exported -= dt * change.sum() * self.dx**2

    def uplift(self, rate, position, dt):
        rows, columns = np.indices(self.z.shape)
        self.z += dt * rate * 0.5 * special.erfc((position + 0.15 * columns - rows) / 2)

    def metrics(self):
        smooth = ndimage.gaussian_filter(self.z, 1.0, mode="nearest")
        gy, gx = np.gradient(smooth, self.dx)
        return {
            "slope": np.degrees(np.arctan(np.hypot(gx, gy))).mean(),
            "curvature": ndimage.laplace(smooth).std(),
            "skew": stats.skew(smooth, axis=None),
        }


def terrain(rng):
    z = np.linspace(1, 30, 24)[:, None] + ndimage.gaussian_filter(rng.normal(0, 4, (24, 20)), 1.5)
    return {"D": 5.0, "Sc": 1.1, "U": 0.2, "fault": 9.0}, z


@case(terrain, wrt=(0, 1))
def scarp_shape_misfit(params, initial, steps=60):
    land = Landscape(initial)
    for _ in range(steps):
        land.uplift(params["U"], params["fault"], dt=1.0)
        land.creep(params["D"], params["Sc"], dt=1.0)
    observed = {"slope": (11.0, 1.0), "curvature": (0.2, 0.05), "skew": (-0.3, 0.2)}
    found = land.metrics()
    misfit = sum(((found[key] - mean) / sd) ** 2 for key, (mean, sd) in observed.items())
    return misfit + land.exported / 1e4


# ---- photovoltaics: a day of a tilted module
def sun_vector(latitude, day, hour):
    declination = math.radians(23.45) * math.sin(2 * math.pi * (284 + day) / 365)
    h, lat = math.radians(15 * (hour - 12)), math.radians(latitude)
    cd, sd = math.cos(declination), math.sin(declination)
    return np.array(
        [
            -cd * math.sin(h),
            sd * math.cos(lat) - cd * math.sin(lat) * math.cos(h),
            sd * math.sin(lat) + cd * math.cos(lat) * math.cos(h),
        ]
    )


class Module:
    cells = 60

    def __init__(self, tilt, azimuth, ideality=1.1, series=0.3):
        t, a = np.radians([tilt, azimuth])
        self.normal = np.array([np.sin(t) * np.sin(a), np.sin(t) * np.cos(a), np.cos(t)])
        self.ideality, self.series = ideality, series
        self.temperature = None

    def irradiance(self, sun):
        beam = 1353 * 0.7 ** ((1 / sun[2]) ** 0.678)
        return beam * (max(0.0, float(self.normal @ sun)) + 0.05 * (1 + self.normal[2]))

    def warm(self, G, air):
        target = air + G / 32
        self.temperature = (
            target if self.temperature is None else 0.3 * self.temperature + 0.7 * target
        )

    def current(self, V, G):
        T = constants.convert_temperature(self.temperature, "Celsius", "Kelvin")
        kT = constants.k * T / constants.e
        a = self.ideality * self.cells * kT
        dark = 2e-9 * (T / 298) ** 3 * np.exp(1.12 * (1 / 0.02568 - 1 / kT))
        light = 9e-3 * G + dark
        w = special.lambertw(dark * self.series / a * np.exp((V + light * self.series) / a))
        return light - a / self.series * w.real


@case(lambda rng: (32.0, 170.0, 2.8, {"ideality": 1.12, "series": 0.32}), wrt=(0, 1, 2, 3))
def module_energy_yield(tilt, azimuth, decavolts, diode, latitude=46.0):
    records = []
    for day in range(15, 365, 30):
        module = Module(tilt, azimuth, **diode)
        for hour in np.arange(4.25, 20, 0.5):
            sun = sun_vector(latitude, day, hour)
            if sun[2] < 0.08:
                continue
            G = module.irradiance(sun)
            module.warm(G, 10 - 9 * math.cos(2 * math.pi * day / 365) + 5 * sun[2])
            records.append((day, G, 10 * decavolts * module.current(10 * decavolts, G)))
    table = np.array(records)
    return 0.5 * table[:, 2].sum() / 1000
