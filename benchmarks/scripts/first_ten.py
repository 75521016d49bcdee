"""Ten small research scripts."""

import logging
import math
from collections import defaultdict, deque, namedtuple
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp
from cases.registry import case
from scipy import linalg, special, stats
from scipy.interpolate import CubicSpline, interp1d
from scipy.sparse.linalg import splu

logger = logging.getLogger(__name__)
R_GAS = 8.314462


# ---- chemistry: a cooled batch reactor
@dataclass
class Reaction:
    reactants: dict
    products: dict
    k_ref: float
    Ea: float
    dH: float = 0.0

    def rate(self, conc, T):
        r = self.k_ref * math.exp(-self.Ea / R_GAS * (1 / T - 1 / 330.0))
        for name, order in self.reactants.items():
            r *= conc[name] ** order
        return r


class BatchReactor:
    def __init__(self, reactions, conc, T, jacket=None):
        if T <= 0:
            raise ValueError(f"temperature must be in kelvin, got {T}")
        self.reactions = reactions
        self.conc = dict(conc)
        self.T = T
        self.jacket = T if jacket is None else jacket
        self.history = []

    def step(self, dt):
        change = defaultdict(float)
        heat = 0.0
        for rxn in self.reactions:
            r = rxn.rate(self.conc, self.T)
            for name, nu in rxn.reactants.items():
                change[name] -= nu * r
            for name, nu in rxn.products.items():
                change[name] += nu * r
            heat -= rxn.dH * r
        for name, d in change.items():
            self.conc[name] = max(self.conc.get(name, 0.0) + dt * d, 0.0)
        self.T += dt * (heat / 4180.0 - 0.8 * (self.T - self.jacket))
        self.history.append({"T": self.T, **self.conc})


@case(lambda rng: ({"k1": 0.9, "k2": 0.25, "k3": 0.1, "Ea": 5.5, "jacket": 3.25},))
def batch_reactor_selectivity(params):
    network = [
        Reaction({"A": 1, "B": 1}, {"P": 1}, params["k1"], 1e4 * params["Ea"], -4e4),
        Reaction({"P": 1, "B": 1}, {"W": 1}, params["k2"], 7e4, -2e4),
        Reaction({"A": 2}, {"D": 1}, params["k3"], 6e4),
    ]
    reactor = BatchReactor(network, {"A": 1.0, "B": 1.2, "P": 0.0}, 320.0, 100 * params["jacket"])
    for _ in range(400):
        reactor.step(0.01)
    last = reactor.history[-1]
    mean_T = np.mean([row["T"] for row in reactor.history])
    logger.info("final yield %.3f, mean T %.1f K", last["P"], mean_T)
    return last["P"] / (last["P"] + last["W"] + last["D"]) - 0.002 * (mean_T - 320)


# ---- ecology: an integral projection model
class ProjectionModel:
    def __init__(self, coef, n_mesh=64, limits=(0.0, 6.0)):
        self.coef = coef
        edges = np.linspace(*limits, n_mesh + 1)
        self.z = 0.5 * (edges[1:] + edges[:-1])
        self.h = edges[1] - edges[0]
        self._kernel = None

    def survival(self, z):
        a, b = self.coef["survival"]
        return special.expit(a + b * z)

    def growth(self, z_next, z):
        a, b, sd = self.coef["growth"]
        return stats.norm.pdf(z_next, loc=a + b * z, scale=sd)

    @property
    def kernel(self):
        if self._kernel is None:
            z1, z0 = np.meshgrid(self.z, self.z, indexing="ij")
            G = self.h * self.growth(z1, z0)
            G /= G.sum(axis=0, keepdims=True)  # no eviction
            seeds = np.exp(np.polyval(self.coef["fecundity"], self.z))
            seeds[self.z < 1.5] = 0.0
            recruits = self.h * stats.lognorm.pdf(self.z, s=0.4, scale=0.8)
            self._kernel = G * self.survival(self.z) + 0.1 * np.outer(recruits, seeds)
        return self._kernel

    def asymptotics(self):
        values, vectors = np.linalg.eig(self.kernel)
        i = np.argmax(values.real)
        w = np.abs(vectors[:, i].real)
        return values[i].real, w / w.sum()


@case(
    lambda rng: ({"survival": (-0.6, 0.7), "growth": (0.8, 0.75, 0.45), "fecundity": [0.6, -0.4]},)
)
def plant_population_growth(coef):
    model = ProjectionModel(coef)
    lam, stable = model.asymptotics()
    n = np.zeros_like(model.z)
    n[5:10] = 20.0
    totals = [n.sum()]
    for year in range(15):
        n = model.kernel.dot(n)
        if year % 5 == 4:
            n[model.z > 4] *= 0.5  # harvest
        totals.append(n.sum())
    transient = np.diff(np.log(totals)).mean()
    return np.log(lam) + transient + 0.1 * np.average(model.z, weights=stable)


# ---- optics: a pulse in a fibre
@dataclass(frozen=True)
class Fibre:
    length: float
    beta2: float
    gamma: float
    loss_db: float = 0.2

    @property
    def alpha(self):
        return self.loss_db * np.log(10) / 10


class Pulse:
    def __init__(self, power, width, chirp=0.0, n=256, window=40.0):
        if n & (n - 1):
            raise ValueError("use a power of two")
        self.t, self.dt = np.linspace(-window / 2, window / 2, n, endpoint=False, retstep=True)
        self.omega = 2 * np.pi * np.fft.fftfreq(n, self.dt)
        x = self.t / width
        self.field = np.sqrt(power) / np.cosh(x) * np.exp(-0.5j * chirp * x**2)

    def propagate(self, fibre, steps=30):
        dz = fibre.length / steps
        half = np.exp((0.5j * fibre.beta2 * self.omega**2 - fibre.alpha / 2) * dz / 2)
        for _ in range(steps):
            A = np.fft.ifft(half * np.fft.fft(self.field))
            A *= np.exp(1j * fibre.gamma * dz * abs(A) ** 2)
            self.field = np.fft.ifft(half * np.fft.fft(A))
        return self

    def rms_width(self):
        power = (self.field * self.field.conj()).real
        energy = np.trapezoid(power, self.t)
        centre = np.trapezoid(self.t * power, self.t) / energy
        return math.sqrt(np.trapezoid((self.t - centre) ** 2 * power, self.t) / energy)


@case(lambda rng: (1.2, 0.3, Fibre(1.5, -1.0, 1.1)), wrt=(0, 1, 2))
def fibre_link_broadening(power, chirp, fibre):
    pulse = Pulse(power, 1.0, chirp)
    widths = [pulse.rms_width()]
    compensator = replace(fibre, length=0.2 * fibre.length, beta2=2.5, loss_db=0.5)
    for span in (fibre, compensator, fibre):
        widths.append(pulse.propagate(span).rms_width())
        pulse.field *= 10 ** (span.loss_db * span.length / 20)
    return widths[-1] / widths[0] + np.var(widths)


# ---- finance: bootstrap a curve and price a swap book
Swap = namedtuple("Swap", "maturity fixed notional payer")


class Curve:
    def __init__(self):
        self.times = [0.0]
        self.log_df = [0.0]

    def df(self, t):
        return np.exp(np.interp(t, self.times, self.log_df))

    def annuity(self, maturity):
        return 0.5 * self.df(np.arange(0.5, maturity + 0.01, 0.5)).sum()

    def par(self, maturity):
        return (1 - self.df(maturity)) / self.annuity(maturity)

    def add(self, maturity, rate):
        if maturity <= self.times[-1]:
            raise ValueError("quotes must be sorted by maturity")
        self.times.append(maturity)
        self.log_df.append(-rate * maturity)
        for _ in range(60):
            implied = math.log(1 - rate * self.annuity(maturity))
            change = implied - self.log_df[-1]
            self.log_df[-1] = implied
            if abs(change) < 1e-14:
                return
        raise RuntimeError(f"bootstrap failed at {maturity}y")


def bachelier(forward, strike, vol, expiry):
    s = vol * expiry**0.5
    d = (forward - strike) / s
    return (forward - strike) * stats.norm.cdf(d) + s * stats.norm.pdf(d)


@case(lambda rng: (np.array([3.1, 3.3, 3.45, 3.6, 3.7, 3.85]), 0.9), wrt=(0, 1))
def swap_book_value(quotes, vol):
    curve = Curve()
    for maturity, quote in zip([1, 2, 3, 5, 7, 10], quotes, strict=False):
        curve.add(maturity, quote / 100)
    book = [Swap(4, 0.03, 50, True), Swap(6.5, 0.041, 80, False), Swap(9, 0.035, 120, True)]
    book += [Swap(1 + 0.5 * (k % 18), 0.03 + 1e-4 * k, 5 + k % 7, k % 3 == 0) for k in range(80)]
    pv = {}
    for i, swap in enumerate(book):
        sign = 1 if swap.payer else -1
        spread = curve.par(swap.maturity) - swap.fixed
        pv[f"swap{i}"] = sign * swap.notional * spread * curve.annuity(swap.maturity)
    level = curve.annuity(8) - curve.annuity(3)
    forward = (curve.df(3) - curve.df(8)) / level
    pv["swaption"] = 100 * level * bachelier(forward, 0.04, vol / 100, 3)
    return float(sum(pv.values()))


# ---- geophysics: magnetotelluric sounding
MU0 = 4e-7 * np.pi


class LayeredEarth:
    def __init__(self, resistivity, thickness):
        self.rho = np.asarray(resistivity, dtype=float)
        self.h = np.asarray(thickness, dtype=float)
        if len(self.rho) != len(self.h) + 1:
            raise ValueError("need one more resistivity than thicknesses")
        if np.any(self.rho <= 0) or not np.all(np.isfinite(self.h)):
            raise ValueError("unphysical model")

    def impedance(self, frequency):
        w = 2 * np.pi * frequency
        Z = np.sqrt(1j * w * MU0 * self.rho[-1])
        for j in reversed(range(len(self.h))):
            k = np.sqrt(1j * w * MU0 / self.rho[j])
            own = k * self.rho[j]
            r = (own - Z) / (own + Z) * np.exp(-2 * k * self.h[j])
            Z = own * (1 - r) / (1 + r)
        return Z

    def sounding(self, frequencies):
        out = np.empty((len(frequencies), 2))
        for i, f in enumerate(frequencies):
            Z = self.impedance(f)
            out[i, 0] = abs(Z) ** 2 / (2 * np.pi * f * MU0)
            out[i, 1] = np.angle(Z, deg=True)
        return out


MT_FREQ = np.logspace(-2, 3, 160)
MT_DATA = LayeredEarth([120, 15, 400, 60, 900], [250, 600, 1500, 3000]).sounding(MT_FREQ)
MT_DATA[[4, 17], 1] = np.nan  # bad phases


@case(lambda rng: (np.array([2.0, 1.4, 2.4, 2.0, 2.7]), np.array([0.3, 0.5, 1.7, 2.5])), wrt=(0, 1))
def magnetotelluric_misfit(log_rho, thickness_km, smoothing=None):
    if smoothing is None:
        smoothing = 0.5
    predicted = LayeredEarth(10**log_rho, 1e3 * thickness_km).sounding(MT_FREQ)
    rho_a, phase = predicted.T
    residuals = np.column_stack(
        [np.log10(rho_a / MT_DATA[:, 0]) / 0.05, (phase - MT_DATA[:, 1]) / 2]
    )
    good = ~np.isnan(residuals)
    chi2 = np.mean(residuals[good] ** 2)
    logger.debug(f"chi2 = {chi2:.3f} from {good.sum()} data")
    return chi2 + smoothing * np.linalg.norm(np.diff(log_rho)) ** 2


# ---- control: PID with dead time
class PID:
    def __init__(self, kp, ki, kd=0.0, dt=0.05, limit=None):
        self.kp, self.ki, self.kd, self.dt, self.limit = kp, ki, kd, dt, limit
        self.reset()

    def reset(self):
        self.integral = 0
        self.slope = 0
        self.previous = None

    def __call__(self, setpoint, y):
        error = setpoint - y
        if self.previous is not None:
            self.slope += 0.3 * ((y - self.previous) / self.dt - self.slope)
        self.previous = y
        self.integral += error * self.dt
        u = self.kp * error + self.ki * self.integral - self.kd * self.slope
        return u if self.limit is None else self.limit * np.tanh(u / self.limit)


def discretise(A, B, dt):
    n, m = B.shape
    M = linalg.expm(np.block([[A, B], [np.zeros((m, n + m))]]) * dt)
    return M[:n, :n], M[:n, n:]


@case(lambda rng: ([1.1, 0.6, 0.4], {"wn": 1.3, "zeta": 0.7, "lag": 0.4}), wrt=(0, 1))
def pid_tuning_cost(gains, plant, dt=0.05, horizon=15.0):
    wn, zeta, lag = (plant[k] for k in ("wn", "zeta", "lag"))
    A = np.array([[0, 1, 0], [-(wn**2), -2 * zeta * wn, wn**2], [0, 0, -1 / lag]])
    B = np.array([[0], [0], [1 / lag]])
    Ad, Bd = discretise(A, B, dt)
    if max(abs(np.linalg.eigvals(Ad))) >= 1:
        raise ValueError("open loop is unstable")
    pid = PID(*gains, dt=dt, limit=3.0)
    pipe = deque([0.0] * 4)
    x = np.zeros((3, 1))
    time = np.arange(0, horizon, dt)
    ys, us = [], []
    for t in time:
        pipe.append(pid(1.0, x[0, 0]))
        u = pipe.popleft() + (0.3 if t > 8 else 0)
        x = Ad @ x + Bd * u
        ys.append(x[0].item())
        us.append(u)
    error = 1 - np.array(ys)
    return dt * np.sum(time * error**2) + 0.05 * np.sum(np.diff(us) ** 2)


# ---- neuroscience: a Hodgkin-Huxley membrane
class Channel:
    gates = ()

    def __init__(self, g, E):
        self.g, self.E = g, E
        self.state = {}

    def advance(self, V, dt=None):
        for gate, _ in self.gates:
            a, b = getattr(self, f"rates_{gate}")(V)
            steady = a / (a + b)
            if dt is None:
                self.state[gate] = steady
            else:
                self.state[gate] = steady + (self.state[gate] - steady) * np.exp(-dt * (a + b))

    def conductance(self):
        return self.g * math.prod(self.state[gate] ** power for gate, power in self.gates)


class Sodium(Channel):
    gates = (("m", 3), ("h", 1))

    @staticmethod
    def rates_m(V):
        return 1 / special.exprel(-(V + 40) / 10), 4 * np.exp(-(V + 65) / 18)

    @staticmethod
    def rates_h(V):
        return 0.07 * np.exp(-(V + 65) / 20), 1 / (1 + np.exp(-(V + 35) / 10))


class Potassium(Channel):
    gates = (("n", 4),)

    def rates_n(self, V):
        return 0.1 / special.exprel(-(V + 55) / 10), 0.125 * np.exp(-(V + 65) / 80)


@case(lambda rng: (np.array([1.2, 3.6, 0.3]), 9.0), wrt=(0, 1))
def action_potential_features(g, current, dt=0.04, duration=12.0):
    channels = [Sodium(100 * g[0], 50.0), Potassium(10 * g[1], -77.0), Channel(g[2], -54.4)]
    V = np.full(int(duration / dt), -65.0)
    for channel in channels:
        channel.advance(V[0])
    for i in range(1, V.size):
        for channel in channels:
            channel.advance(V[i - 1], dt)
        gs = [channel.conductance() for channel in channels]
        drive = current + sum(gi * channel.E for gi, channel in zip(gs, channels, strict=False))
        V[i] = (V[i - 1] + dt * drive) / (1 + dt * sum(gs))
    return np.std(V) / 10 + V[-50:].mean() / 10


# ---- astronomy: radial velocities of a two-planet system
@dataclass
class Planet:
    period: float
    K: float
    ecc: float
    omega: float
    t_peri: float = 0.0

    def __post_init__(self):
        if not 0 <= self.ecc < 1:
            raise ValueError("eccentricity out of range")

    def velocity(self, t):
        M = np.mod(2 * np.pi * (t - self.t_peri) / self.period, 2 * np.pi)
        E = M + self.ecc * np.sin(M)
        for _ in range(30):
            delta = (E - self.ecc * np.sin(E) - M) / (1 - self.ecc * np.cos(E))
            E -= delta
            if np.abs(delta).max() < 1e-13:
                break
        else:
            logger.warning("Kepler's equation did not converge")
        nu = 2 * np.arctan2(
            np.sqrt(1 + self.ecc) * np.sin(E / 2), np.sqrt(1 - self.ecc) * np.cos(E / 2)
        )
        return self.K * (np.cos(nu + self.omega) + self.ecc * np.cos(self.omega))


def rv_inputs(rng):
    t = np.sort(rng.uniform(0, 60, 150))
    rv = Planet(7.1, 5.0, 0.2, 1.0, 1.0).velocity(t) + Planet(23.0, 3.0, 0.35, -0.6, 4.0).velocity(
        t
    )
    data = {
        "t": t,
        "rv": rv + rng.normal(size=t.size),
        "err": rng.uniform(0.7, 1.2, t.size),
        "inst": rng.choice(["HARPS", "HIRES"], t.size),
    }
    return np.array([7.12, 4.6, 0.25, 0.9, 1.1, 22.7, 3.2, 0.3, -0.5, 4.2, 0.5, 0.8, 1.2]), data


@case(rv_inputs)
def radial_velocity_posterior(theta, data):
    planets = [Planet(*row) for row in theta[:10].reshape(2, 5)]
    jitter = dict(zip(("HARPS", "HIRES"), theta[10:12], strict=False))
    residual = data["rv"] - sum(p.velocity(data["t"]) for p in planets)
    variance = data["err"] ** 2
    for name in np.unique(data["inst"]):
        mask = data["inst"] == name
        variance[mask] += jitter[name] ** 2
        residual[mask] -= np.average(residual[mask], weights=1 / variance[mask])
    lag = np.subtract.outer(data["t"], data["t"])
    cov = theta[-1] ** 2 * np.exp(-0.5 * (lag / 8) ** 2 - 2 * np.sin(np.pi * lag / 11) ** 2)
    cov[np.diag_indices_from(cov)] += variance
    try:
        factor = linalg.cho_factor(cov, lower=True)
    except linalg.LinAlgError:
        return -np.inf
    like = -0.5 * residual @ linalg.cho_solve(factor, residual) - np.log(np.diag(factor[0])).sum()
    return like + sum(stats.beta.logpdf(p.ecc, 0.867, 3.03) for p in planets)


# ---- structures: a shear building in an earthquake
@dataclass
class Building:
    masses: list = field(default_factory=list)
    stiffnesses: list = field(default_factory=list)
    damping: float = 0.05

    def add_storey(self, mass, stiffness):
        assert mass > 0 and stiffness > 0
        self.masses.append(mass)
        self.stiffnesses.append(stiffness)

    def modes(self):
        k = np.array(self.stiffnesses)
        K = np.diag(k + np.append(k[1:], 0)) - np.diag(k[1:], 1) - np.diag(k[1:], -1)
        M = np.diag(self.masses)
        w2, phi = linalg.eigh(K, M)
        return np.sqrt(w2), phi / np.linalg.norm(phi, axis=0), M


def cqc_correlation(omega, zeta):
    n = len(omega)
    rho = np.eye(n)
    for i in range(n):
        for j in range(i):
            r = omega[j] / omega[i]
            top = 8 * zeta**2 * (1 + r) * r**1.5
            rho[i, j] = rho[j, i] = top / ((1 - r**2) ** 2 + 4 * zeta**2 * r * (1 + r) ** 2)
    return rho


SPECTRUM = CubicSpline([0, 0.1, 0.25, 0.5, 1, 2, 4], [3.0, 5.8, 7.4, 6.6, 3.9, 1.9, 0.8])


@case(lambda rng: (np.linspace(1.3, 0.7, 36), rng.uniform(0.9, 1.1, 36), 0.5), wrt=(0, 1, 2))
def seismic_drift(column_sizes, floor_loads, damping):
    building = Building(damping=damping / 10)
    for size, load in zip(column_sizes, floor_loads, strict=False):
        building.add_storey(2e5 * load + 1e4 * size**2, 2e9 * size**4)
    omega, phi, M = building.modes()
    eta = math.sqrt(10 / (5 + 100 * building.damping))
    drifts = []
    for w, shape in zip(omega, phi.T, strict=False):
        participation = shape @ M @ np.ones(len(shape)) / (shape @ M @ shape)
        u = participation * shape * eta * SPECTRUM(2 * np.pi / w) / w**2
        drifts.append(np.diff(u, prepend=0.0) / 3.2)
    drifts = np.vstack(drifts)
    rho = cqc_correlation(omega, building.damping)
    combined = np.sqrt(np.einsum("is,ij,js->s", drifts, rho, drifts))
    return 100 * np.linalg.norm(combined, 8) + 0.02 * np.sum(column_sizes**2)


# ---- pharmaceutics: diffusion from a skin patch
PATCH_DEFAULTS = {"cells": (12, 10, 18), "widths": (0.3, 0.1, 0.9), "dt": 0.1, "hours": 12.0}


class Skin:
    def __init__(self, diffusivities, clearance, **options):
        unknown = set(options) - set(PATCH_DEFAULTS)
        if unknown:
            raise TypeError(f"unknown options {sorted(unknown)}")
        self.cfg = cfg = {**PATCH_DEFAULTS, **options}
        self.dx = np.concatenate(
            [np.full(n, w / n) for n, w in zip(cfg["cells"], cfg["widths"], strict=False)]
        )
        D = np.repeat(diffusivities, cfg["cells"])
        g = 2 / (self.dx[:-1] / D[:-1] + self.dx[1:] / D[1:])
        main = np.zeros(self.dx.size)
        main[:-1] -= g
        main[1:] -= g
        main[-1] -= clearance
        operator = sp.diags(1 / self.dx) @ sp.diags([g, main, g], [-1, 0, 1])
        self.lu = splu((sp.identity(self.dx.size) - cfg["dt"] * operator).tocsc())
        self.clearance = clearance
        self.c = np.zeros_like(self.dx)

    def dose(self, amount):
        self.c[: self.cfg["cells"][0]] += amount / self.cfg["widths"][0]

    def run(self):
        for k in range(round(self.cfg["hours"] / self.cfg["dt"])):
            self.c = self.lu.solve(self.c)
            yield (k + 1) * self.cfg["dt"], self.clearance * self.c[-1]


@case(lambda rng: (np.array([-2.0, -3.5, -1.0]), 1.5, 0.4), wrt=(0, 1, 2))
def patch_plasma_fit(log_D, clearance, elimination):
    skin = Skin(np.exp(log_D), clearance, hours=16.0)
    skin.dose(10.0)
    times, plasma = [0.0], [0.0]
    for t, flux in skin.run():
        dt = t - times[-1]
        plasma.append(plasma[-1] * math.exp(-elimination * dt) + flux * dt)
        times.append(t)
    samples = {1.25: 0.4, 2.55: 1.1, 4.05: 1.6, 8.15: 1.3, 15.45: 0.5}
    model = interp1d(times, plasma, kind="cubic")(list(samples))
    return np.sum(np.log(model / np.array(list(samples.values()))) ** 2)
