"""The minimisers: what each was asked to minimise, under which bounds and constraints."""

from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.api.coordinates import flat, pinned
from adcompiler.api.linearisation import NoRootError
from adcompiler.rules.solvers.optima import UNBOUNDED, Constraint, minimum
from adcompiler.rules.solvers.roots import equation, is_flag
from adcompiler.rules.solvers.runs import IMPLICIT_ADVICE, Run, solves, unsolved
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

COMPILED = ("l-bfgs-b", "tnc", "slsqp", "cobyla", "cobyqa")
WITH_CONSTRAINTS = ("slsqp", "cobyla", "cobyqa", "trust-constr")
WITH_BOUNDS = (*WITH_CONSTRAINTS, "nelder-mead", "powell", "l-bfgs-b", "tnc")
# Where the full output of each has the value, and its flag of failure.
PLACES = {
    "fmin": (1, 4),
    "fmin_powell": (1, 5),
    "fmin_bfgs": (1, 6),
    "fmin_cg": (1, 4),
    "fmin_ncg": (1, 5),
    "fminbound": (1, 2),
}
PRECISION_LOSS = 2


def sides(bounds: Any) -> tuple[Any, Any]:
    """The lower and the upper bounds, from any of the forms that SciPy takes."""
    if isinstance(bounds, optimize.Bounds):
        return bounds.lb, bounds.ub
    if bounds is None or not len(bounds):
        return UNBOUNDED
    return call(_unzipped, bounds)  # type: ignore[no-any-return]


def _unzipped(pairs: Any) -> Any:
    if isinstance(pairs, np.ndarray) and pairs.dtype != object:
        return pairs[:, 0], pairs[:, 1]
    lower = [flat(-np.inf if low is None else low) for low, _ in pairs]
    upper = [flat(np.inf if high is None else high) for _, high in pairs]
    return np.concatenate(lower), np.concatenate(upper)


def product_with(matrix: Any) -> Any:
    matrix = call(np.asarray, matrix) if isinstance(matrix, list | tuple) else matrix
    return lambda x: matrix @ x


def constraints_of(given: Any) -> list[Constraint]:
    if isinstance(given, dict):
        high = 0.0 if given["type"].lower() == "eq" else np.inf
        return [Constraint(equation(given["fun"], given.get("args", ())), 0.0, high)]
    if isinstance(given, optimize.NonlinearConstraint):
        return [Constraint(given.fun, given.lb, given.ub)]
    if isinstance(given, optimize.LinearConstraint):
        return [Constraint(product_with(given.A), given.lb, given.ub)]
    if isinstance(given, optimize.Bounds):
        return [Constraint(flat, given.lb, given.ub)]
    return [one for part in given or () for one in constraints_of(part)]


def reported(run: Run, result: Any, objective: Any, *limits: Any) -> Any:
    x, value = minimum(run, objective, result.x, result.fun, *limits)
    return run.answer(result, {"x": x, "fun": value})


def stalled(run: Run, flag: int, searches_lines: bool, in_python: bool) -> None:
    """A line search that rounding has defeated is, as a rule, at the minimum."""
    run.ended(not flag or (searches_lines and flag == PRECISION_LOSS), in_python)


@solves(optimize, "minimize")
def minimize(run: Run) -> Any:
    result, method = run.solve(), run["method"]
    if method is None:
        method = "slsqp" if run["constraints"] else "bfgs" if run["bounds"] is None else "l-bfgs-b"
    name = method.lower() if isinstance(method, str) else ""
    if not name:  # a method of the user's may stop anywhere, and say what it likes
        run.ended(False, in_python=True)
    else:
        flag = 0 if result.success else result.get("status") or 1
        stalled(run, flag, name in ("bfgs", "cg", "newton-cg"), name not in COMPILED)
    bounds = sides(run["bounds"] if name in (*WITH_BOUNDS, "") else None)
    constraints = constraints_of(run["constraints"] if name in (*WITH_CONSTRAINTS, "") else ())
    objective = equation(run.function, run.extras, is_flag(run["jac"]))
    return reported(run, result, objective, bounds, constraints)


@solves(optimize, "minimize_scalar")
def minimize_scalar(run: Run) -> Any:
    result = run.solve()
    run.ended(not callable(run["method"]) and bool(result.success), in_python=True)
    bounds = UNBOUNDED if run["bounds"] is None else sides([run["bounds"]])
    return reported(run, result, equation(run.function, run.extras), bounds)


@solves(optimize, *PLACES)
def fmin(run: Run) -> Any:
    result, (value_at, flag_at) = run.solve(full_output=True), PLACES[run.name]
    stalled(run, result[flag_at], run.name in ("fmin_bfgs", "fmin_cg", "fmin_ncg"), in_python=True)
    bounds = (run["x1"], run["x2"]) if run.name == "fminbound" else UNBOUNDED
    objective = equation(run.function, run.extras)
    x, value = minimum(run, objective, result[0], result[value_at], bounds)
    if run["full_output"]:
        return run.answer(result, {0: x, value_at: value})
    return (x, run.side_outputs(result[-1])) if run.get("retall") else x


@solves(optimize, "brent", "golden")
def line_minimum(run: Run) -> Any:
    result = run.solve(full_output=True)
    # `golden` counts only its calls, of which at least four come before its first step.
    run.ended(result[2] < run["maxiter"], in_python=True)
    x, value = minimum(run, equation(run.function, run.extras), *result[:2])
    return (x, value, *result[2:]) if run["full_output"] else x


@solves(optimize, "fmin_l_bfgs_b", "fmin_tnc")
def fmin_in_a_box(run: Run) -> Any:
    result, is_tnc = run.solve(), run.name == "fmin_tnc"
    run.ended(result[2] in (0, 1, 2) if is_tnc else not result[2]["warnflag"], in_python=False)
    with_slopes = run["fprime"] is None and not run["approx_grad"]
    objective = equation(run.function, run.extras, with_slopes)
    x, value = minimum(
        run, objective, result[0], None if is_tnc else result[1], sides(run["bounds"])
    )
    return run.answer(result, {0: x} if is_tnc else {0: x, 1: value})


@solves(optimize, "fmin_slsqp")
def fmin_slsqp(run: Run) -> Any:
    result = run.solve(full_output=True)
    run.ended(not result[3], in_python=False)
    constraints = [
        Constraint(equation(f, run.extras), 0.0, high)
        for kind, high in (("eqcons", 0.0), ("ieqcons", np.inf))
        for f in (*run[kind], run[f"f_{kind}"])
        if f
    ]
    objective = equation(run.function, run.extras)
    x, value = minimum(run, objective, result[0], result[1], sides(run["bounds"]), constraints)
    return (x, value, *result[2:]) if run["full_output"] else x


@solves(optimize, "fmin_cobyla")
def fmin_cobyla(run: Run) -> Any:
    x, given = run.solve(), run["cons"]
    args = run.extras if run["consargs"] is None else run["consargs"]
    functions = [given] if callable(given) else given
    constraints = [Constraint(equation(f, args), 0.0, np.inf) for f in functions]
    return minimum(run, equation(run.function, run.extras), x, None, UNBOUNDED, constraints)[0]


@solves(optimize, "differential_evolution", "dual_annealing", "shgo", "direct")
def global_minimum(run: Run) -> Any:
    _require_real_unknowns(run)
    result = run.solve()
    run.ended(bool(result.success), in_python=False)  # a second run would draw other numbers
    objective = equation(run.function, () if run["args"] is None else run["args"])
    bounds, constraints = sides(run["bounds"]), constraints_of(run.get("constraints"))
    if run.get("vectorized"):
        return reported(run, result, lambda x: objective(x[:, None]), bounds, constraints)
    return reported(run, result, objective, bounds, constraints)


@solves(optimize, "basinhopping")
def basinhopping(run: Run) -> Any:
    result, local = run.solve(), run["minimizer_kwargs"] or {}
    run.ended(bool(result.lowest_optimization_result.success), in_python=False)
    args = local.get("args", ())
    args = args if isinstance(args, tuple) else (args,)
    objective = equation(run.function, args, is_flag(local.get("jac")))
    limits = sides(local.get("bounds")), constraints_of(local.get("constraints"))
    return reported(run, result, objective, *limits)


@solves(optimize, "brute")
def brute(run: Run) -> Any:
    result = run.solve(full_output=True)
    run.ended(run["finish"] is not None, in_python=True)
    if not run.converged:  # the best point of a grid solves no equation
        raise NoRootError
    objective = equation(run.function, run["args"])
    x, value = minimum(run, objective, *result[:2])
    return run.answer(result, {0: x, 1: value}) if run["full_output"] else x


@solves(optimize, "linprog")
def linprog(run: Run) -> Any:
    _require_real_unknowns(run)
    result, given = run.solve(), run["bounds"]
    run.ended(bool(result.success), in_python=False)
    if not result.success:
        raise NoRootError
    if given is None or not np.size(np.array(given, float)):
        given = 0, None
    bounds = sides([given] if np.ndim(np.array(given, float)) == 1 else given)
    rows = {
        name: Constraint(
            product_with(run[f"A_{kind}"]),
            run[f"b_{kind}"] if kind == "eq" else -np.inf,
            run[f"b_{kind}"],
        )
        for name, kind in (("slack", "ub"), ("con", "eq"))
        if np.size(result[name])
    }
    objective = product_with(call(flat, run["c"]))
    x, value = minimum(run, objective, result.x, result.fun, bounds, list(rows.values()))
    left = {name: pinned(result[name], call(_left_over, row, x)) for name, row in rows.items()}
    return run.answer(result, {"x": x, "fun": value, **left})


def _left_over(row: Constraint, x: Any) -> Any:
    return flat(row.high) - flat(row.function(x))


def _require_real_unknowns(run: Run) -> None:
    if np.any(run.get("integrality")):
        raise refusal(f"no derivative is known for {run.name} with whole numbers", IMPLICIT_ADVICE)


unsolved(optimize, "milp", "quadratic_assignment")
