"""Fit a rod's conductivity to temperature readings, through an ordinary NumPy simulation."""

import itertools
import shutil

import numpy as np

import adcompiler


def heat_flux(temperature, conductivity):
    return conductivity * (temperature[:-1] - temperature[1:])


def simulate(conductivity, start, steps):
    temperature = start.copy()
    history = np.empty((steps, len(start)))
    for step in range(steps):
        flux = heat_flux(temperature, conductivity)
        temperature[1:-1] += 0.2 * (flux[:-1] - flux[1:])
        history[step] = temperature
    return history


@adcompiler.differentiable
def misfit(conductivity, start, readings):
    error = simulate(conductivity, start, len(readings)) - readings
    return np.sum(error**2)


def fit(start, readings, truth):
    """Gradient descent with momentum. It gives the result, and lines that report on it."""
    conductivity, velocity = np.ones_like(truth), 0.0
    report = ["step     misfit   worst error"]
    for step in range(401):
        value, gradient = misfit.value_and_grad(conductivity, start, readings)
        if step % 50 == 0:
            report.append(f"{step:4}   {value:8.2e}   {np.abs(conductivity - truth).max():11.4f}")
        velocity = 0.9 * velocity - 0.05 * gradient
        conductivity = conductivity + velocity
    pairs = zip(truth, conductivity, strict=True)
    return conductivity, [*report, "", "  true   fitted", *(f"{a:6.3f} {b:8.3f}" for a, b in pairs)]


def main():
    truth = 1.0 + 0.5 * np.sin(np.linspace(0.0, 2 * np.pi, 12))
    start = np.cos(np.linspace(0.0, 5 * np.pi, 13))
    readings = simulate(truth, start, 20)
    conductivity, report = fit(start, readings, truth)
    backward = misfit.backward_source(conductivity, start, readings).splitlines()
    if shutil.get_terminal_size((120, 24)).columns < 33 + max(map(len, backward)):
        print(*report, "", *backward, sep="\n")
    else:
        for left, right in itertools.zip_longest(report, backward, fillvalue=""):
            print(f"{left:30} | {right}".rstrip())
    return np.abs(conductivity - truth).max()


if __name__ == "__main__":
    main()
