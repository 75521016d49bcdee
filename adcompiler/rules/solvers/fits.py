"""Least squares: minima of a sum over residuals."""

from typing import Any

import numpy as np
from scipy import optimize

from adcompiler import table
from adcompiler.api.coordinates import flat, pinned
from adcompiler.api.jacobians import jacobian
from adcompiler.rules.shared.scipy_private import present
from adcompiler.rules.solvers.minima import product_with, sides
from adcompiler.rules.solvers.optima import UNBOUNDED, minimum
from adcompiler.rules.solvers.roots import equation
from adcompiler.rules.solvers.runs import Run, solves
from adcompiler.twin.dispatch import call

LOSSES: dict[str, Any] = {
    "linear": lambda z: z,
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 1.0)) - 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
}
LEASTSQ_SUCCESS = (1, 2, 3, 4)


def cost_of(residuals: Any, loss: Any = "linear", f_scale: Any = 1.0) -> Any:
    rho = (lambda z: loss(z)[0]) if callable(loss) else LOSSES[loss]

    def cost(x: Any) -> Any:
        scaled = flat(residuals(x)) / f_scale
        return 0.5 * f_scale**2 * np.sum(rho(scaled * scaled))

    return cost


def box(bounds: Any) -> Any:
    return sides(bounds) if isinstance(bounds, optimize.Bounds) else call(tuple, bounds)


def reported(run: Run, result: Any, residuals: Any, cost: Any) -> Any:
    x, value = minimum(run, cost, result.x, result.cost, box(run["bounds"]))
    return run.answer(
        result, {"x": x, "cost": value, "fun": pinned(result.fun, call(residuals, x))}
    )


@solves(optimize, "least_squares")
def least_squares(run: Run) -> Any:
    result, f, args, options = run.solve(), run.function, run["args"], run["kwargs"] or {}
    run.ended(bool(result.success), run["method"] != "lm")

    def residuals(x: Any) -> Any:
        return f(x, *args, **options)

    return reported(run, result, residuals, cost_of(residuals, run["loss"], run["f_scale"]))


@solves(optimize, "leastsq")
def leastsq(run: Run) -> Any:
    result, residuals = run.solve(), equation(run.function, run.extras)
    run.ended(result[-1] in LEASTSQ_SUCCESS, in_python=False)
    x = minimum(run, cost_of(residuals), result[0], None)[0]
    if not run["full_output"]:
        return x, result[1]
    report = run.answer(result[2], {"fvec": pinned(result[2]["fvec"], call(residuals, x))})
    return x, covariance(run, result[1], residuals, x, is_absolute=True), report, *result[3:]


@solves(optimize, "curve_fit")
def curve_fit(run: Run) -> Any:
    result, options = run.solve(), run["kwargs"]
    residuals = misfit(run)
    cost = cost_of(residuals, options.get("loss", "linear"), options.get("f_scale", 1.0))
    x = minimum(run, cost, result[0], None, box(run["bounds"]))[0]
    known = {0: x}
    if options.get("loss", "linear") == "linear":
        known[1] = covariance(run, result[1], residuals, x, run["absolute_sigma"])
    if run["full_output"]:
        known[2] = run.answer(result[2], {"fvec": pinned(result[2]["fvec"], call(residuals, x))})
    return run.answer(result, known)


def misfit(run: Run) -> Any:
    """The weighted residuals of `curve_fit`."""
    f, x, y, sigma = run.function, run["xdata"], call(np.asarray, run["ydata"], float), run["sigma"]
    if isinstance(x, list | tuple | np.ndarray):
        x = call(np.asarray, x, float)
    sigma = call(np.asarray, 1.0 if sigma is None else sigma, float)
    if run["nan_policy"] == "omit":
        kept = ~(np.isnan(y) | np.isnan(x).reshape(-1, len(y)).any(axis=0))
        x, y, sigma = call(_kept, kept, x, y, sigma)
    if sigma.ndim == 2 and sigma.size > 1:
        whitening = call(np.linalg.inv, call(np.linalg.cholesky, sigma))
        return lambda parameters: whitening @ (f(x, *parameters) - y)
    return lambda parameters: (f(x, *parameters) - y) / sigma


def _kept(kept: Any, x: Any, y: Any, sigma: Any) -> Any:
    if sigma.size > 1:
        sigma = sigma[kept][:, kept] if sigma.ndim == 2 else sigma[kept]
    return x[..., kept], y[kept], sigma


def covariance(run: Run, estimate: Any, residuals: Any, x: Any, is_absolute: bool) -> Any:
    """SciPy's estimate, with the derivatives of the formula that it approximates."""
    if estimate is None or not np.isfinite(estimate).all() or not np.diag(estimate).all():
        return run.side_outputs(estimate)
    slopes = call(jacobian(lambda x: flat(residuals(x)), mode="forward"), x)
    lengths = np.linalg.norm(slopes, axis=0)
    if not lengths.all() or np.linalg.matrix_rank(slopes / lengths, 1e-7) < x.size:
        return run.side_outputs(estimate)
    inverse = call(_inverse_of_gram, slopes)
    return pinned(estimate, inverse if is_absolute else call(_scaled, inverse, call(residuals, x)))


def _inverse_of_gram(slopes: Any) -> Any:
    return np.linalg.inv(slopes.T @ slopes)


def _scaled(inverse: Any, left: Any) -> Any:
    return inverse * np.sum(left * left) / (left.size - len(inverse))


def linear_residuals(run: Run) -> Any:
    product, b = product_with(run["A"]), call(flat, run["b"])
    return lambda x: product(x) - b


@solves(optimize, "nnls")
def nnls(run: Run) -> Any:
    (x, distance), residuals = run.solve(), linear_residuals(run)
    x, cost = minimum(run, cost_of(residuals), x, 0.5 * distance**2, (0.0, UNBOUNDED[1]))
    # A norm has slope 0 at 0.
    return x, pinned(distance, call(np.sqrt, call(np.add, cost, cost))) if distance else distance


@solves(optimize, "lsq_linear")
def lsq_linear(run: Run) -> Any:
    result, residuals = run.solve(), linear_residuals(run)
    run.ended(bool(result.success), in_python=True)
    return reported(run, result, residuals, cost_of(residuals))


@solves(optimize, "isotonic_regression")
def isotonic_regression(run: Run) -> Any:
    result = run.solve()
    weights = np.ones(len(result.x)) if run["weights"] is None else call(flat, run["weights"])
    blocks = np.repeat(np.arange(len(result.weights)), np.diff(result.blocks))
    means, totals = call(_pooled, call(flat, run["y"]), weights, blocks)
    return run.answer(
        result, {"x": pinned(result.x, means), "weights": pinned(result.weights, totals)}
    )


def _pooled(y: Any, weights: Any, blocks: Any) -> Any:
    totals = np.bincount(blocks, weights)
    return (np.bincount(blocks, weights * y) / totals)[blocks], totals


table.constant(*present(optimize, "linear_sum_assignment"))
