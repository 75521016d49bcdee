"""Sample calls for the entries of the rule table, one file for each file of `adcompiler/rules/`."""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Sample:
    target: Any
    args: tuple
    kwargs: dict
    via: Callable | None
    tolerance: float
    topic: str


SAMPLES = []


def sample(targets, *args, via=None, tolerance=1e-6, **kwargs):
    """Check `target(*args, **kwargs)` with respect to every float in `args`.

    `via(*args)` is called instead if given, for methods, writes and floats that must stay fixed.
    """
    topic = sys._getframe(1).f_globals["__name__"].partition(".")[2]
    for target in targets if isinstance(targets, tuple) else (targets,):
        SAMPLES.append(Sample(target, args, kwargs, via, tolerance, topic))


def load():
    for topic in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(topic.name)


def real(*shape, low=-1.0, high=1.0, seed=0):
    """An array of distinct values. Equal arguments give equal arrays."""
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape)


def positive(*shape, seed=0):
    return real(*shape, low=0.5, high=1.5, seed=seed)


def complex_(*shape, seed=0):
    return positive(*shape, seed=seed) + 1j * real(*shape, seed=seed + 100)


def has_scipy(release):
    import scipy

    return np.lib.NumpyVersion(scipy.__version__) >= f"{release}.0"
