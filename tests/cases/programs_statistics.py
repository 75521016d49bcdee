"""Whole programs from statistics, written with no thought of differentiation."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special, stats

from cases.registry import case


class KalmanFilter:
    def __init__(self, dt, process_noise, sensor_noise):
        self.F = np.eye(4)
        self.F[0, 2] = self.F[1, 3] = dt
        self.H = np.eye(2, 4)
        block = np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        self.Q = process_noise * np.kron(block, np.eye(2))
        self.R = np.diag(sensor_noise)
        self.x = np.zeros(4)
        self.P = 10.0 * np.eye(4)
        self.log_likelihood = 0.0

    def predict(self):
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z):
        innovation = z - self.H @ self.x
        S = self.H @ self.P @ self.H.T + self.R
        gain = self.P @ self.H.T @ np.linalg.inv(S)
        self.x += gain @ innovation
        self.P -= gain @ S @ gain.T
        _, logdet = np.linalg.slogdet(2 * np.pi * S)
        self.log_likelihood -= 0.5 * (logdet + innovation @ np.linalg.solve(S, innovation))


def track_with_gaps(rng):
    track = np.cumsum(0.5 + 0.4 * rng.normal(size=(25, 2)), axis=0)
    track[[6, 7, 15]] = np.nan
    return np.array([-0.5, -1.0, -1.5]), track


@case(track_with_gaps)
def kalman_negative_log_likelihood(theta, track):
    """Likelihood of a constant-velocity track with missing measurements."""
    kalman = KalmanFilter(0.5, np.exp(theta[0]), np.exp(theta[1:]))
    for z in track:
        kalman.predict()
        if not np.isnan(z).any():
            kalman.update(z)
    return -kalman.log_likelihood


def hmm_arguments(rng):
    model = {
        "start": rng.normal(size=3),
        "transition": rng.normal(size=(3, 3)) + 2 * np.eye(3),
        "rates": np.array([1.0, 4.0, 9.0]),
    }
    return model, rng.poisson(4.0, size=30)


@case(hmm_arguments)
def hmm_forward(model, counts):
    """Log-likelihood of a Poisson hidden Markov model by the scaled forward recursion."""
    transition = special.softmax(model["transition"], axis=1)
    emission = stats.poisson.pmf(counts[:, None], model["rates"])
    steps, states = emission.shape
    alpha = np.empty((steps, states))
    scale = np.empty(steps)
    alpha[0] = special.softmax(model["start"]) * emission[0]
    scale[0] = alpha[0].sum()
    alpha[0] /= scale[0]
    for t in range(1, steps):
        for j in range(states):
            alpha[t, j] = np.dot(alpha[t - 1], transition[:, j]) * emission[t, j]
        scale[t] = alpha[t].sum()
        alpha[t] /= scale[t]
    return np.log(scale).sum()


def matern52(a, b, lengths):
    r = np.sqrt(np.sum(((a[:, None] - b[None]) / lengths) ** 2, axis=-1))
    return (1 + np.sqrt(5) * r + 5 * r**2 / 3) * np.exp(-np.sqrt(5) * r)


@case(lambda rng: (np.array([0.1, -0.3, 0.2, -1.0]), rng.normal(size=(20, 2)), rng.normal(size=20)))
def gaussian_process_evidence(theta, inputs, targets):
    """Negative log evidence of a Matern process; the distance is zero on the diagonal."""
    *lengths, signal, noise = np.exp(theta)
    K = signal**2 * matern52(inputs, inputs, np.array(lengths))
    K[np.diag_indices_from(K)] += noise**2
    try:
        factor = linalg.cho_factor(K, lower=True)
    except linalg.LinAlgError:
        return np.inf
    centred = targets - targets.mean()
    weights = linalg.cho_solve(factor, centred)
    complexity = np.sum(np.log(np.diag(factor[0])))
    return 0.5 * centred @ weights + complexity + 0.5 * len(targets) * np.log(2 * np.pi)


class Mixture(NamedTuple):
    logits: np.ndarray
    means: np.ndarray
    factors: np.ndarray


def mixture_arguments(rng):
    mixture = Mixture(rng.normal(size=3), rng.normal(size=(3, 2)), 0.3 * rng.normal(size=(3, 2, 2)))
    return mixture, rng.normal(size=(40, 2))


@case(mixture_arguments)
def gaussian_mixture_likelihood(mixture, points):
    """Mean log density of a full-covariance Gaussian mixture."""
    log_weights = mixture.logits - special.logsumexp(mixture.logits)
    columns = []
    for log_weight, mean, raw in zip(log_weights, mixture.means, mixture.factors, strict=True):
        lower = np.tril(raw, -1) + np.diag(np.exp(np.diag(raw)))
        covariance = lower @ lower.T
        columns.append(log_weight + stats.multivariate_normal.logpdf(points, mean, covariance))
    return np.mean(special.logsumexp(np.stack(columns, axis=1), axis=1))


def survival_arguments(rng):
    times = np.ceil(rng.exponential(6.0, size=30))
    return 0.3 * rng.normal(size=3), rng.normal(size=(30, 3)), times, rng.uniform(size=30) < 0.7


@case(survival_arguments)
def cox_partial_likelihood(beta, covariates, times, died, ridge=0.1):
    """Penalised Cox partial likelihood with Efron's correction for tied times."""
    standardised = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0, ddof=1)
    score = standardised.dot(beta)
    risk = np.exp(score - score.max())
    total = 0.0
    for time in np.unique(times[died]):
        tied = (times == time) & died
        deaths = int(tied.sum())
        at_risk = risk[times >= time].sum()
        total += np.log(risk[tied]).sum()
        for k in range(deaths):
            total -= np.log(at_risk - k / deaths * risk[tied].sum())
    return -total + 0.5 * ridge * np.sum(beta**2)


def natural_spline(knots, values):
    n = len(knots)
    h = np.diff(knots)
    bands = np.zeros((3, n))
    bands[1, [0, -1]] = 1.0
    bands[0, 2:] = h[1:]
    bands[1, 1:-1] = 2 * (h[:-1] + h[1:])
    bands[2, :-2] = h[:-1]
    slopes = np.diff(values) / h
    second = linalg.solve_banded((1, 1), bands, np.r_[0.0, 6 * np.diff(slopes), 0.0])

    def evaluate(x):
        i = np.clip(np.searchsorted(knots, x) - 1, 0, n - 2)
        a = (knots[i + 1] - x) / h[i]
        b = 1 - a
        cubic = ((a**3 - a) * second[i] + (b**3 - b) * second[i + 1]) * h[i] ** 2 / 6
        return a * values[i] + b * values[i + 1] + cubic

    return evaluate, second


def spline_arguments(rng):
    x = np.sort(rng.uniform(0.2, 5.8, size=40))
    knots = np.arange(7.0) + 0.1 * rng.normal(size=7)
    return knots, rng.normal(size=7), x, np.sin(x) + 0.1 * rng.normal(size=40)


@case(spline_arguments, wrt=(0, 1))
def free_knot_spline_fit(knots, values, x, y):
    """Huber loss of a natural cubic spline whose knots move too."""
    spline, second = natural_spline(knots, values)
    residual = np.abs(spline(x) - y)
    loss = 0.5 * residual**2
    outliers = residual > 0.8
    loss[outliers] = 0.8 * (residual[outliers] - 0.4)
    return loss.sum() + 0.01 * np.trapezoid(second**2, knots)
