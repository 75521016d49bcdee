"""The cost of a gradient for 1,000 parameters of an ODE, beside a plain call. Data is simulated."""

from functools import partial

from run import interleave  # first, because it limits the threads of BLAS

import numpy as np
from fits import TOLERANCES, growth_field, misfit, squared
from memory import peak
from scipy import integrate

import adcompiler as ad

SIZE = 1000
WEIGHTS = np.random.default_rng(0).normal(0.0, 0.2, SIZE)


def network(w: np.ndarray) -> float:
    inner, outer = w[:500].reshape(50, 10), w[500:].reshape(10, 50)
    times = np.linspace(0.0, 5.0, 10)
    run = integrate.solve_ivp(
        lambda t, y: outer @ np.tanh(inner @ y), (0.0, 5.0), np.ones(10), t_eval=times, **TOLERANCES
    )
    return np.sum(run.y**2)


def food_web(w: np.ndarray) -> float:
    """The plain call is cheap here, since the stepper of `odeint` is compiled."""
    meetings, growth = 0.3 * w[:961].reshape(31, 31), 1.0 + w[961:992]
    path = integrate.odeint(
        lambda y, t: y * (growth + meetings @ y - y), np.full(31, 0.1), np.arange(11.0)
    )
    return np.sum(path**2)


RATES = 1.0 + 0.5 * np.sin(np.linspace(0.0, 2 * np.pi, SIZE))
MODELS = {
    "growth_field": (squared(misfit(growth_field, RATES)), np.ones(SIZE)),
    "network": (network, WEIGHTS),
    "food_web": (food_web, WEIGHTS),
}

if __name__ == "__main__":
    print(f"{'':14}{'plain, ms':>12}{'gradient':>12}{'peak, MB':>12}")
    for name, (f, x) in MODELS.items():
        (gradient := partial(ad.value_and_grad(f), x))()
        plain, ours = interleave({"plain": partial(f, x), "ours": gradient}).values()
        print(f"{name:14}{1e3 * plain:12.2f}{ours / plain:11.1f}x{peak(gradient) / 1e6:12.1f}")
