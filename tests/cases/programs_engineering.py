"""Whole programs from engineering and finance, written with no thought of differentiation."""

import logging
import math
import warnings
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from scipy.special import gammaln
from scipy.stats import norm

from cases.registry import case

log = logging.getLogger(__name__)

BARS = [(0, 1), (1, 2), (3, 4), (4, 5), (1, 4), (2, 5), (0, 4), (1, 3), (1, 5), (2, 4)]


def truss_arguments(rng):
    nodes = np.array([[0, 0], [1, 0], [2, 0], [0, 1], [1, 1], [2, 1]], dtype=float)
    return rng.uniform(0.8, 1.6, size=len(BARS)), nodes + 0.05 * rng.normal(size=(6, 2))


@case(truss_arguments, wrt=(0, 1))
def truss_compliance(areas, nodes, modulus=200.0):
    """Compliance plus weight of the ten-bar truss, by direct stiffness assembly."""
    size = nodes.size
    stiffness = np.zeros((size, size))
    weight = 0
    for area, (a, b) in zip(areas, BARS, strict=True):
        dx, dy = nodes[b] - nodes[a]
        length = math.hypot(dx, dy)
        direction = np.array([-dx, -dy, dx, dy]) / length
        dofs = [2 * a, 2 * a + 1, 2 * b, 2 * b + 1]
        stiffness[np.ix_(dofs, dofs)] += modulus * area / length * np.outer(direction, direction)
        weight += area * length
    load = np.zeros(size)
    load[[3, 5]] = -10.0
    free = np.setdiff1d(np.arange(size), [0, 1, 6, 7])
    displacement = np.zeros(size)
    displacement[free] = np.linalg.solve(stiffness[free][:, free], load[free])
    return load @ displacement + 0.1 * weight


@dataclass(frozen=True)
class Link:
    a: float
    alpha: float
    d: float

    def transform(self, theta):
        ct, st = np.cos(theta), np.sin(theta)
        ca, sa = np.cos(self.alpha), np.sin(self.alpha)
        return np.array(
            [
                [ct, -st * ca, st * sa, self.a * ct],
                [st, ct * ca, -ct * sa, self.a * st],
                [0, sa, ca, self.d],
                [0, 0, 0, 1],
            ]
        )


def arm_arguments(rng):
    links = [Link(0.0, 1.57, 0.4), Link(0.5, 0.0, 0.0), Link(0.3, -1.57, 0.1), Link(0.1, 1.57, 0.2)]
    return rng.uniform(-1, 1, size=4), links, np.array([0.4, 0.2, 0.7])


@case(arm_arguments, wrt=(0, 1))
def robot_pose_error(angles, links, target):
    """Position and orientation error of an arm given by Denavit-Hartenberg parameters."""
    pose = reduce(np.matmul, (link.transform(q) for link, q in zip(links, angles, strict=True)))
    rotation, position = pose[:3, :3], pose[:3, 3]
    tilt = np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1.0, 1.0))
    beyond_limits = np.maximum(np.abs(angles) - 0.6, 0.0)
    return np.linalg.norm(position - target) + 0.1 * tilt**2 + np.sum(beyond_limits**2)


def stamp(matrix, a, b, conductance):
    matrix[a, a] += conductance
    matrix[b, b] += conductance
    matrix[a, b] -= conductance
    matrix[b, a] -= conductance


@case(lambda rng: ({"R1": 1.0, "R2": 2.2, "R3": 4.7, "ideality": 1.6, "supply_mA": 3.0},))
def diode_operating_point(parts):
    """Output voltage of a diode clamp, by nodal analysis and damped Newton iteration."""
    resistors = [("R1", 1, 0), ("R2", 1, 2), ("R3", 3, 0)]
    thermal = 0.02585 * parts["ideality"]
    v = np.zeros(4)
    for iteration in range(200):
        G, current = np.zeros((4, 4)), np.zeros(4)
        current[1] = parts["supply_mA"]
        for name, a, b in resistors:
            stamp(G, a, b, 1 / parts[name])
        for anode, cathode in [(2, 3), (2, 0)]:
            drop = v[anode] - v[cathode]
            slope = 1e-6 / thermal * math.exp(drop / thermal)
            offset = 1e-6 * math.expm1(drop / thermal) - slope * drop
            stamp(G, anode, cathode, slope)
            current[anode] -= offset
            current[cathode] += offset
        step = np.linalg.solve(G[1:, 1:], current[1:]) - v[1:]
        largest = np.max(np.abs(step))
        v[1:] += step if largest < 0.2 else 0.2 * step / largest
        if largest < 1e-13:
            log.debug("converged in %d iterations, v = %s", iteration, v)
            break
    else:
        warnings.warn("Newton iteration did not converge", stacklevel=2)
    return v[2] + v[3]


@dataclass
class Catchment:
    capacity: float = 12.0
    shape: float = 1.8
    melt_rate: float = 2.5
    recession: list = field(default_factory=lambda: [0.45, 0.12])
    name: str = "upper basin"


def weather(rng):
    rain = rng.exponential(5.0, size=60) * (rng.uniform(size=60) < 0.5)
    temperature = np.linspace(-4, 12, 60) + 3 * rng.normal(size=60)
    flow = rng.gamma(3.0, 0.6, size=60)
    flow[[20, 41]] = np.nan
    return Catchment(), rain, temperature, flow


@case(weather)
def rainfall_runoff_efficiency(basin, rain, temperature, gauged):
    """Nash-Sutcliffe efficiency of a snow, soil and two-reservoir bucket model."""
    snow, soil, fast, slow = 0.0, 0.5 * basin.capacity, 0.0, 5.0
    flow = np.zeros(len(rain))
    for day, (water, degrees) in enumerate(zip(rain, temperature, strict=True)):
        if degrees < 0:
            snow += water
            water = 0.0
        else:
            melt = min(snow, basin.melt_rate * degrees)
            snow -= melt
            water += melt
        recharge = water * (soil / basin.capacity) ** basin.shape
        soil += water - recharge
        if soil > basin.capacity:
            recharge += soil - basin.capacity
            soil = basin.capacity
        soil -= max(0.0, 0.2 * degrees) * soil / basin.capacity
        fast += 0.6 * recharge
        slow += 0.4 * recharge
        flow[day] = basin.recession[0] * fast + basin.recession[1] * slow
        fast *= 1 - basin.recession[0]
        slow *= 1 - basin.recession[1]
    routed = np.convolve(flow, [0.25, 0.5, 0.25])[: len(flow)]
    return 1 - np.nanmean((routed - gauged)[5:] ** 2) / np.nanvar(gauged[5:])


def runge_kutta(rhs, state, times, args=()):
    path = [np.asarray(state, dtype=float)]
    for t, h in zip(times, np.diff(times), strict=False):
        y = path[-1]
        k1 = rhs(t, y, *args)
        k2 = rhs(t + h / 2, y + h / 2 * k1, *args)
        k3 = rhs(t + h / 2, y + h / 2 * k2, *args)
        k4 = rhs(t + h, y + h * k3, *args)
        path.append(y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.array(path)


@case(lambda rng: (np.log([0.9, 0.3, 0.2, 0.5, 8.0]), rng.poisson(np.linspace(3, 15, 25))))
def epidemic_fit(log_parameters, cases, population=1e4):
    """Negative-binomial likelihood of daily cases under an SEIR model with a lockdown."""
    beta, sigma, gamma, lockdown, dispersion = np.exp(log_parameters)

    def seir(t, y, population):
        susceptible, exposed, infectious, _ = y
        contact = beta * lockdown if t > 12.2 else beta
        infections = contact * susceptible * infectious / population
        onsets = sigma * exposed
        return np.array([-infections, infections - onsets, onsets - gamma * infectious, onsets])

    days = np.arange(len(cases) + 1.0)
    path = runge_kutta(seir, [population - 10, 5, 5, 0], days, args=(population,))
    mean = np.diff(path[:, 3])
    p = dispersion / (dispersion + mean)
    log_pmf = gammaln(cases + dispersion) - gammaln(dispersion) - gammaln(cases + 1)
    return -np.sum(log_pmf + dispersion * np.log(p) + cases * np.log1p(-p))


def black_scholes_call(spot, strike, rate, volatility, expiry):
    spread = volatility * math.sqrt(expiry)
    d1 = (math.log(spot / strike) + rate * expiry) / spread + spread / 2
    return spot * norm.cdf(d1) - strike * math.exp(-rate * expiry) * norm.cdf(d1 - spread)


@case(lambda rng: (100.0, 0.25, 0.03, 1.5), wrt=(0, 1, 2, 3))
def asian_option_price(spot, volatility, rate, expiry, strike=102.0, paths=200, steps=12):
    """Monte Carlo price of an Asian call, with antithetic paths and a European control variate."""
    rng = np.random.default_rng(2024)
    dt = expiry / steps
    prices = np.empty((steps + 1, 2 * paths))
    prices[0] = spot
    for t in range(steps):
        z = rng.normal((rate - volatility**2 / 2) * dt, volatility * np.sqrt(dt), size=paths)
        mirrored = 2 * (rate - volatility**2 / 2) * dt - z
        prices[t + 1] = prices[t] * np.exp(np.concatenate([z, mirrored]))
    discount = np.exp(-rate * expiry)
    asian = discount * np.maximum(prices[1:].mean(axis=0) - strike, 0)
    european = discount * np.maximum(prices[-1] - strike, 0)
    covariance = np.cov(asian, european)
    exact = black_scholes_call(spot, strike, rate, volatility, expiry)
    return float(asian.mean() - covariance[0, 1] / covariance[1, 1] * (european.mean() - exact))
