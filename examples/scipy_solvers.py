"""Give SciPy's solvers what they ask for: a Jacobian, and Hessian-vector products."""

import numpy as np
from scipy.optimize import least_squares, minimize

import adcompiler as ad


def ringing(parameters, t):
    amplitude, decay, frequency = parameters
    return amplitude * np.exp(-decay * t) * np.cos(frequency * t)


def residuals(parameters, t, observed):
    return ringing(parameters, t) - observed


def rosenbrock(x, steepness):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def main():
    t = np.linspace(0, 5, 100)
    observed = ringing([2.0, 0.5, 3.0], t) + np.random.default_rng(0).normal(0, 0.01, len(t))
    fit = least_squares(residuals, [1.0, 1.0, 2.5], ad.jacobian(residuals), args=(t, observed))
    print(f"least_squares: {fit.x.round(3)}, for data made with [2, 0.5, 3]")

    minimum = minimize(
        ad.value_and_grad(rosenbrock),
        np.zeros(20),
        args=(100.0,),
        jac=True,
        hessp=ad.hvp(rosenbrock),
        method="Newton-CG",
        options={"xtol": 1e-10},
    )
    error = np.abs(minimum.x - 1).max()
    print(f"Newton-CG: within {error:.0e} of the minimum after {minimum.nit} iterations")
    return fit.x, minimum.x


if __name__ == "__main__":
    main()
