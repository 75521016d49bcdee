"""Find a pollutant's source, and how fast it spreads, from a noisy snapshot of its plume.

The parameters stay in a dataclass, and `ravel` turns them into the vector that SciPy wants.
Needs SciPy. With matplotlib, it saves a plot as inverse_pde.png.
"""

import importlib.util
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

import adcompiler as ad

X, Y = np.meshgrid(np.linspace(0, 1, 24), np.linspace(0, 1, 24))


@dataclass
class Leak:
    position: np.ndarray
    diffusion: float
    wind: float


def plume(leak, steps=60):
    source = np.exp(-80 * ((X - leak.position[0]) ** 2 + (Y - leak.position[1]) ** 2))
    u = np.zeros_like(source)
    for _ in range(steps):
        inner = u[1:-1, 1:-1]
        spread = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * inner
        drift = u[1:-1, :-2] - inner
        inner += leak.diffusion * spread + leak.wind * drift + 0.05 * source[1:-1, 1:-1]
    return u


def misfit(leak, snapshot):
    return np.sum((plume(leak) - snapshot) ** 2)


def fit(guess, snapshot):
    start, unravel = ad.ravel(guess)
    value_and_grad = ad.value_and_grad(misfit)

    def objective(flat):
        value, gradient = value_and_grad(unravel(flat), snapshot)  # the gradient is a Leak too
        return value, ad.ravel(gradient)[0]

    bounds = [(0, 1), (0, 1), (0, 0.15), (0, 0.3)]  # within these the time steps are stable
    return unravel(minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x)


def plot(pictures):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3), layout="constrained")
    for axes, (title, u) in zip(figure.subplots(1, 3), pictures.items(), strict=True):
        axes.imshow(u, origin="lower", extent=(0, 1, 0, 1), vmin=0, vmax=1)
        axes.set_title(title)
    figure.savefig("inverse_pde.png")
    print("saved inverse_pde.png")


def main():
    truth = Leak(np.array([0.3, 0.6]), diffusion=0.08, wind=0.2)
    guess = Leak(np.array([0.5, 0.5]), diffusion=0.12, wind=0.05)
    snapshot = plume(truth) + np.random.default_rng(0).normal(0, 0.01, X.shape)
    leak = fit(guess, snapshot)
    for name, one in {"true": truth, "fitted": leak}.items():
        x, y = one.position
        print(f"{name:6} at {x:.3f}, {y:.3f}; diffusion {one.diffusion:.3f}; wind {one.wind:.3f}")
    if importlib.util.find_spec("matplotlib"):
        plot({"snapshot": snapshot, "first guess": plume(guess), "fit": plume(leak)})
    return leak


if __name__ == "__main__":
    main()
