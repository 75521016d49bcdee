"""The functions of `statistics` that work in exact fractions. The others compile as they stand."""

import math
import statistics
from typing import Any

import numpy as np

from adcompiler.table import restate


def are_floats(values: Any, least: int) -> bool:
    if len(values) < least:
        raise statistics.StatisticsError("too few data points")
    return isinstance(sum(values), (float, np.floating))


@restate(statistics.mean)
def mean(data: Any) -> Any:
    values = list(data)
    return math.fsum(values) / len(values) if are_floats(values, 1) else NotImplemented


def dispersion(data: Any, centre: Any, lost: int, root: bool) -> Any:
    values = list(data)
    if not are_floats(values, 1 + lost):
        return NotImplemented
    centre = math.fsum(values) / len(values) if centre is None else centre
    square = math.fsum([(x - centre) ** 2 for x in values]) / (len(values) - lost)
    return math.sqrt(square) if root else square


@restate(statistics.variance)
def variance(data: Any, xbar: Any = None) -> Any:
    return dispersion(data, xbar, 1, False)


@restate(statistics.stdev)
def stdev(data: Any, xbar: Any = None) -> Any:
    return dispersion(data, xbar, 1, True)


@restate(statistics.pvariance)
def pvariance(data: Any, mu: Any = None) -> Any:
    return dispersion(data, mu, 0, False)


@restate(statistics.pstdev)
def pstdev(data: Any, mu: Any = None) -> Any:
    return dispersion(data, mu, 0, True)


@restate(statistics.harmonic_mean)
def harmonic_mean(data: Any, weights: Any = None) -> Any:
    values = list(data)
    weights = [1] * len(values) if weights is None else list(weights)
    if not are_floats(values + weights, 1) or len(values) != len(weights):
        return NotImplemented
    if min(values) <= 0 or min(weights) < 0:
        return NotImplemented
    return math.fsum(weights) / math.fsum([weights[at] / values[at] for at in range(len(values))])
