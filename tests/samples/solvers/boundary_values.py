import numpy as np
from scipy import integrate

from samples import sample


def fin(loss, length):
    def rate(x, y):
        return np.vstack((y[1], loss * y[0] ** 2))

    def ends(a, b):
        return np.array([a[0] - 1, b[1]])

    mesh = np.linspace(0, length, 30)
    return integrate.solve_bvp(rate, ends, mesh, np.ones((2, 30)), tol=1e-5).sol(0.5)


sample(integrate.solve_bvp, 0.7, 1.2, via=fin, tolerance=1e-5)
