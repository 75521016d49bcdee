"""Whole models, across the families and their options, against finite differences."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from reference import check
from scipy import integrate, interpolate, optimize, sparse
from scipy.sparse import linalg

import adcompiler as ad

TIGHT = {"rtol": 1e-11, "atol": 1e-12}
HOURS = np.linspace(0.5, 4.0, 6)
SETTINGS = {}
MODELS = []


def model(*args, order=2, tolerance=1e-6, step=1e-3):
    def register(f):
        options = {"order": order, "tolerance": tolerance, "step": step}
        MODELS.append(pytest.param(f, args, options, id=f.__name__))
        return f

    return register


@dataclass
class Oscillator:
    stiffness: float
    damping: float

    def __call__(self, t, y):
        return [y[1], -self.stiffness * math.sin(y[0]) - self.damping * y[1]]

    def slopes(self, t, y):
        return [[0, 1], [-self.stiffness * math.cos(y[0]), -self.damping]]


@model(2.0, 0.3)
def callable_object_with_its_own_jacobian(stiffness, damping):
    system = Oscillator(stiffness, damping)
    run = integrate.solve_ivp(system, (0, 2), [1.0, 0.0], "LSODA", jac=system.slopes, **TIGHT)
    return run.y[0, -1] * run.y[1, -1]


@model(9.8, 0.8, 0.1)
def bouncing_ball(gravity, bounce, drag):
    def ground(t, y):
        return y[0]

    ground.terminal, ground.direction = True, -1
    t, y = 0.0, [1.0, 0.0]
    for _ in range(2):
        fall = integrate.solve_ivp(
            lambda t, y: [y[1], -gravity - drag * y[1]], (t, 9), y, events=ground, **TIGHT
        )
        t, y = fall.t[-1], [0.0, -bounce * fall.y[1, -1]]
    return t + y[1]


@model(1.2, 0.3)
def peak_and_crossings(absorption, level):
    def rate(t, y, k, level):
        return [-k * y[0], k * y[0] - 0.4 * y[1]]

    events = [lambda t, y, k, level: rate(t, y, k, level)[1], lambda t, y, k, level: y[1] - level]
    run = integrate.solve_ivp(
        rate, (0, 8), [1, 0], "DOP853", events=events, args=(absorption, level), **TIGHT
    )
    return run.y_events[0][0, 1] + np.diff(run.t_events[1])[0]


@model(0.7, 1.1)
def dense_output_under_a_root_finder(k, time):
    run = integrate.solve_ivp(
        lambda t, y: -k * y**2, (0, 5), [2.0], "DOP853", dense_output=True, **TIGHT
    )
    half = optimize.brentq(lambda t: run.sol(t)[0] - 1.0, 0, 5, xtol=1e-14)
    return half + run.sol([time, 2 * time]).sum()


@model(0.7, 1.5, order=1)
def table_of_forcing_and_a_scratch_array(gain, k):
    forcing, out = interpolate.CubicSpline(HOURS, gain * np.sin(HOURS)), np.zeros(2)

    def rate(y, t):
        out[0], out[1] = forcing(t) - k * y[0], y[0]
        return out

    return integrate.odeint(rate, [0.0, 1.0], HOURS, rtol=1e-12, atol=1e-13).sum()


def reads_settings(t, y):
    try:
        return -SETTINGS["decay"] * y
    except KeyError:
        return 0 * y


@model(0.7)
def parameters_in_a_global_and_no_region(k):
    SETTINGS["decay"] = k
    first = integrate.solve_ivp(reads_settings, (0, 0.5), [1.0], "DOP853", **TIGHT).y[0, -1]
    SETTINGS["decay"] = 2.0
    return integrate.solve_ivp(reads_settings, (0, 0.5), [first], "DOP853", **TIGHT).y[0, -1]


@model(0.8, 0.3)
def driven_qubit(drive, detuning):
    h = np.array([[detuning, drive], [drive, -detuning]])
    run = integrate.solve_ivp(
        lambda t, y: -1j * h @ y, (0, 2), [1 + 0j, 0], "DOP853", HOURS[:2], **TIGHT
    )
    return np.sum(np.abs(run.y[1]) ** 2) + run.y[0, 0].imag


@model(0.4, 2.0)
def backwards_from_an_active_start(k, start):
    times = np.linspace(start, 0.5, 3)
    run = integrate.solve_ivp(
        lambda t, y: k * t * np.cos(y),
        times[[0, -1]],
        [k],
        "DOP853",
        times,
        vectorized=True,
        **TIGHT,
    )
    return np.sum(run.y * run.t)


@model(np.linspace(0.5, 1.5, 24))
def patients_with_many_parameters(weights):
    total = 0.0
    for dose in (1.0, 3.0):

        def rate(t, y, w=weights):
            return dose * np.cos(t) - np.mean(np.tanh(w * y[0])) * y  # noqa: B023

        run = integrate.solve_ivp(rate, (0, 1), [dose], "DOP853", [0.5, 1.0], **TIGHT)
        total = total + np.sum(run.y**2)
    return total


@model(np.linspace(0.5, 1.5, 20), order=1, tolerance=1e-5)
def stiff_rod_by_the_adjoint(conductivity):
    def rate(u, t):
        return 300 * np.diff(conductivity * np.diff(u, prepend=0.0), append=0.0) + 1 - u**3

    return np.sum(integrate.odeint(rate, np.zeros(20), [0, 0.5, 2], rtol=1e-11, atol=1e-12) ** 2)


@model(0.6, 0.5, order=1, tolerance=1e-5)
def overflow_at_a_kink(level, k):
    def rate(t, y):
        return [1.0 - (k * (y[0] - level) if y[0] > level else 0.0) - 0.2 * max(y[0], 0.3)]

    return integrate.solve_ivp(rate, (0, 3), [0.0], rtol=1e-12, atol=1e-13).y[0, -1]


@model(0.4, 1.3, tolerance=1e-5)
def ode_class_with_parameters(k, w):
    solver = integrate.ode(lambda t, y, k, w: [y[1], -w * y[0] - k * y[1]])
    solver.set_integrator("vode", method="adams", rtol=1e-12, atol=1e-13)
    solver.set_initial_value([1.0, k], 0.0).set_f_params(k, w)
    total = 0.0
    while solver.successful() and solver.t < 1:
        total = total + solver.integrate(solver.t + 0.5)[0]
    return total


@model(0.5, 1.3, tolerance=1e-5)
def eigenvalue_of_a_string(density, length):
    def rate(x, y, p):
        return np.vstack((y[1], -p[0] * (1 + density * x) * y[0]))

    mesh = np.linspace(0, length, 40)
    guess = np.vstack((np.sin(2.4 * mesh), np.cos(2.4 * mesh)))
    run = integrate.solve_bvp(
        rate, lambda a, b, p: np.array([a[0], b[0], a[1] - 1]), mesh, guess, [4.0], tol=1e-6
    )
    return run.p[0] + run.y[1, -1] + run.sol(0.4 * length, 1)[0]


@model(0.4, tolerance=1e-5)
def shooting(k):
    def miss(speed):
        run = integrate.solve_ivp(
            lambda t, y: [y[1], k * y[0] ** 2], (0, 1), [1, speed[0]], "DOP853", **TIGHT
        )
        return run.y[0, -1]

    return optimize.fsolve(miss, [-1.0], xtol=1e-11)[0]


@model(np.linspace(0.1, 0.6, 5))
def newton_on_arrays(e):
    return np.sum(
        optimize.newton(lambda x, e: x - e * np.sin(x) - 1, np.ones(5), args=(e,), tol=1e-13) ** 2
    )


@model(np.array([1.5, 0.4]))
def complex_root_with_unpacked_array(p):
    return abs(1 + optimize.newton(lambda z, a, b: z * z + b * z + a, 1j, args=p, tol=1e-13))


@model(1.3)
def root_that_returns_its_jacobian(a):
    def both(x):
        return [x[0] ** 2 + x[1] - a, x[0] - x[1] ** 3], [[2 * x[0], 1], [1, -3 * x[1] ** 2]]

    return np.prod(optimize.root(both, [1, 1], jac=True, method="lm", tol=1e-14).x)


@model(2.0)
def newton_stopped_early(a):
    return optimize.newton(lambda x: x * x - a, 5.0, lambda x: 2 * x, maxiter=2, disp=False)


@model(np.linspace(1, 2, 5))
def conjugate_gradients_stopped_early(d):
    return linalg.cg(np.diag(d) + 0.3, np.arange(5.0), maxiter=2)[0][1]


@model(np.linspace(1, 2, 5), order=1)
def gmres_stopped_early(d):
    return linalg.gmres(np.diag(d) + np.eye(5, k=1), np.ones(5), restart=2, maxiter=1)[0][1]


@model(0.5, 0.2, order=1)
def stable_age_distribution(survival, births):
    leslie = survival * np.eye(8, k=-1)
    leslie[0] = births * np.arange(8) + 0.3
    values, vectors = linalg.eigs(leslie, 3, v0=np.ones(8))
    ages = vectors[:, np.argmax(values.real)].real
    return np.sum(abs(values)) + ages[0] / ages.sum()


@model(0.5, 0.3, order=1, tolerance=1e-5)
def equation_inside_a_right_hand_side(k, m):
    def rate(t, y):
        return (
            -k * integrate.solve_ivp(lambda s, z: -m * z * z, (0, 1), y, "DOP853", **TIGHT).y[:, -1]
        )

    return integrate.solve_ivp(rate, (0, 0.3), [2.0], "DOP853", rtol=1e-8).y[0, -1]


@model(np.array([0.1, 0.25, 0.02]), 0.15, tolerance=1e-4)
def portfolio(returns, target):
    risk = np.diag([0.2, 0.5, 0.9]) + 0.05
    constraints = [
        {"type": "eq", "fun": lambda w: np.sum(w) - 1},
        {"type": "ineq", "fun": lambda w, r: r @ w - target, "args": (returns,)},
        {"type": "ineq", "fun": lambda w: 5 - w[0]},
    ]
    best = optimize.minimize(
        lambda w: w @ risk @ w,
        np.ones(3) / 3,
        jac=lambda w: 2 * risk @ w,
        bounds=[(0, None)] * 3,
        constraints=constraints,
        tol=1e-15,
    )
    return best.x @ [1.0, 2.0, 4.0] + best.fun


@model(1.2, 0.5, tolerance=1e-4)
def interior_point_on_a_disc(radius, cap):
    disc = optimize.NonlinearConstraint(
        lambda x: x @ x,
        -np.inf,
        radius**2,
        jac=lambda x: 2 * x[None],
        hess=lambda x, v: 2 * v[0] * np.eye(3),
    )
    best = optimize.minimize(
        lambda x: np.sum((x - [2, 1, 1.5]) ** 2),
        np.zeros(3),
        method="trust-constr",
        jac=lambda x: 2 * (x - [2, 1, 1.5]),
        hess=lambda x: 2 * np.eye(3),
        constraints=disc,
        bounds=optimize.Bounds(-5, [cap, 5, 5]),
        options={"gtol": 1e-12, "xtol": 1e-13, "barrier_tol": 1e-12},
    )
    return best.x[1] + best.x[0] ** 2


@model(0.7, tolerance=1e-4)
def minimiser_given_our_own_gradient(a):
    def cost(x, a):
        return np.sum(np.cosh(x - a)) + a * x[0] * x[1]

    return optimize.minimize(ad.value_and_grad(cost), np.zeros(2), (a,), jac=True, tol=1e-12).x[0]


@model(np.array([2.1, 1.2, 0.9, 1.4, 0.3, 0.1]), 0.2, tolerance=1e-4)
def robust_fit_at_a_bound(y, scale):
    fit = optimize.least_squares(
        lambda p, data: p[0] * np.exp(-p[1] * HOURS) + p[2] - data,
        [2, 1, 0.5],
        "cs",
        ([0, 0, 0.25], 9),
        loss="soft_l1",
        f_scale=scale,
        kwargs={"data": y},
        xtol=1e-15,
        ftol=1e-15,
        gtol=1e-15,
    )
    return fit.x @ [1.0, 2.0, 3.0] + fit.cost + fit.fun[0]


@model(HOURS, np.full(6, 0.1), tolerance=1e-4)
def standard_error_by_design(times, sigma):
    def curve(t, top, half):
        return top * t / (half + t)

    data = curve(times, 2.0, 1.0) + 0.02 * np.cos(9 * HOURS)
    _, spread = optimize.curve_fit(
        curve,
        times,
        data,
        [2, 1],
        sigma,
        True,
        method="trf",
        jac="cs",
        xtol=1e-15,
        ftol=1e-15,
        gtol=1e-15,
    )
    return np.sqrt(np.diag(spread))[1]


@model(np.array([3.0, 4.0, 5.0]), 2.0)
def transport_with_a_redundant_equation(costs, supply):
    rows = [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]]
    plan = optimize.linprog([1, *costs], A_eq=rows, b_eq=[supply, 5 - supply, 1.5, 3.5])
    return plan.fun + plan.x[1] ** 2


@model(1.3)
def pendulum_period_with_a_singular_end(angle):
    return integrate.quad(
        lambda x: (math.cos(x) - math.cos(angle)) ** -0.5, 0, angle, epsabs=1e-11, epsrel=1e-11
    )[0]


@model(0.6, 1.4)
def gamma_function_and_a_fourier_weight(s, k):
    gamma = integrate.quad(
        lambda x: x ** (s - 1) * np.exp(-k * x), 0, np.inf, epsabs=1e-11, epsrel=1e-11
    )[0]
    return (
        gamma
        + integrate.quad(lambda x: np.exp(-k * x), 0, np.inf, weight="cos", wvar=3.0, epsabs=1e-11)[
            0
        ]
    )


@model(0.9, 0.4, tolerance=1e-5)
def mass_of_a_triangle(side, k):
    return integrate.dblquad(lambda y, x: np.exp(-k * x * y), 0, side, 0, lambda x: side - x)[0]


@model(0.4, order=1)
def option_payoff_with_a_kink(strike):
    return integrate.quad(lambda x: max(x - strike, 0) * math.exp(-x * x), -3, 3, points=[strike])[
        0
    ]


@model(0.7)
def complex_integrand(k):
    return abs(
        integrate.quad(
            functools.partial(lambda k, x: np.exp(1j * k * x * x), k), 0, k, complex_func=True
        )[0]
    )


@model(np.linspace(1, 2, 30), 0.4)
def matrix_free_advection(speed, dt):
    u = np.sin(np.arange(30.0))
    for step in (dt, 2 * dt):
        a = linalg.LinearOperator(
            (30, 30), lambda v, step=step: v + step * speed * (v - np.roll(v, 1)), dtype=float
        )
        jacobi = linalg.LinearOperator((30, 30), lambda v: v / (1 + step * speed), dtype=float)  # noqa: B023
        u = linalg.gmres(a, u, u, rtol=1e-13, M=jacobi)[0]
    return np.sum(u**3)


@model(np.linspace(1, 2, 7), np.cos(np.arange(8.0)))
def floating_network(conductance, load):
    edges = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(7, 8))
    laplacian = edges.T @ sparse.diags_array(conductance) @ edges
    return linalg.cg(laplacian, load - load.mean(), rtol=1e-13)[0][0]


@model(np.linspace(1, 2, 6))
def complex_helmholtz(k):
    a = sparse.diags_array([np.ones(5), k * (1 + 0.5j) + 2, np.ones(5)], offsets=[-1, 0, 1]).tocsr()
    return np.sum(linalg.bicgstab(a, np.arange(6.0), rtol=1e-13)[0].imag ** 2)


@model(1.5, tolerance=1e-5)
def ground_state_of_an_operator(depth):
    x = np.linspace(-3, 3, 120)

    def energy(v):
        return 20 * (2 * v - np.roll(v, 1) - np.roll(v, -1)) + depth * (x * x + x) * v

    values, vectors = linalg.eigsh(
        linalg.LinearOperator((120, 120), energy, dtype=float), 2, which="SA", v0=np.ones(120)
    )
    return values[1] + (x * x) @ vectors[:, 0] ** 2


@model(np.linspace(1, 2, 4), 0.6)
def markov_chain_at_several_times(rates, end):
    q = sparse.diags_array([np.append(-rates, 0.0), rates], offsets=[0, -1]).tocsc()
    return np.sum(linalg.expm_multiply(q, np.eye(5)[:, :2], start=0, stop=end, num=3)[:, 2] ** 2)


@pytest.mark.slow
@pytest.mark.parametrize(("f", "args", "options"), MODELS)
def test_model(f, args, options):
    check(f, *args, **options)
