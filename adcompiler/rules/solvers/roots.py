"""Roots and fixed points. Each is `implicit` with the equation that the solver was given."""

from typing import Any

import numpy as np
from scipy import optimize

from adcompiler.api.coordinates import flat, inexact, pinned, shaped
from adcompiler.api.implicit import in_real_terms, root_of
from adcompiler.api.linearisation import Linearisation, NoRootError, followed
from adcompiler.rules.solvers.optima import minimum
from adcompiler.rules.solvers.runs import Run, solves
from adcompiler.runtime.reach import reaches_active
from adcompiler.twin.dispatch import call

COMPILED = ("hybr", "lm", "brentq", "brenth", "ridder", "bisect")


def equation(f: Any, args: Any, with_slopes: bool = False) -> Any:
    """The function of the unknown alone. It may return its own derivatives after its value."""
    return (lambda x: f(x, *args)[0]) if with_slopes else (lambda x: f(x, *args))


def is_flag(derivative: Any) -> bool:
    """Whether an argument such as `jac` says that the function returns that too."""
    return isinstance(derivative, bool | np.bool_ | int) and bool(derivative)


def root(run: Run, residual: Any, x: Any) -> Any:
    if run.converged and not reaches_active(residual):
        return x
    return root_of(residual, x, run.reach)


@solves(optimize, "brentq", "brenth", "ridder", "bisect", "toms748")
def bracketed(run: Run) -> Any:
    x, report = run.solve(full_output=True)
    run.ended(report.converged, run.name not in COMPILED)
    x = root(run, equation(run.function, run.extras), x)
    return (x, run.answer(report, {"root": x})) if run["full_output"] else x


@solves(optimize, "newton")
def newton(run: Run) -> Any:
    result = run.solve(full_output=True)
    is_array = np.size(run["x0"]) > 1
    run.ended(bool(np.all(result[1])) if is_array else result[1].converged, in_python=True)
    x = root(run, equation(run.function, run["args"]), result[0])
    if not run["full_output"]:
        return x
    return result._replace(root=x) if is_array else (x, run.answer(result[1], {"root": x}))


@solves(optimize, "root_scalar")
def root_scalar(run: Run) -> Any:
    result = run.solve()
    run.ended(result.converged, result.method not in COMPILED)
    with_slopes = is_flag(run["fprime"]) or is_flag(run["fprime2"])
    x = root(run, equation(run.function, run.extras, with_slopes), result.root)
    return run.answer(result, {"root": x})


@solves(optimize, "fixed_point")
def fixed_point(run: Run) -> Any:
    f, args = run.function, run["args"]
    x, residual = run.solve(), lambda x: f(x, *args) - x
    try:
        return root(run, residual, x)
    except NoRootError as error:
        if not error.is_multiple:
            raise
    # An iteration that conserves something, as a Markov chain does, picks one of many by its steps.
    like = inexact(x)
    near = Linearisation(in_real_terms(residual, like), flat(like))
    if not (family := near.family()):
        raise NoRootError
    z = followed(near.residual, family[0], call(flat, run.as_it_ran()))
    return pinned(x, call(shaped, z, like))


@solves(optimize, "fsolve")
def fsolve(run: Run) -> Any:
    result = run.solve()  # with `full_output`, it would not warn
    x = result[0] if run["full_output"] else result
    residual = equation(run.function, run.extras)
    run.ended(result[2] == 1 if run["full_output"] else True, in_python=False)
    x = root(run, residual, x)
    if not run["full_output"]:
        return x
    report = run.answer(result[1], {"fvec": pinned(result[1]["fvec"], call(residual, x))})
    return x, report, *result[2:]


@solves(optimize, "root")
def any_root(run: Run) -> Any:
    result, method = run.solve(), run["method"].lower()
    run.ended(bool(result.success), method not in COMPILED)
    residual = equation(run.function, run.extras, is_flag(run["jac"]))
    if np.size(result.fun) != np.size(result.x):
        x = minimum(run, lambda x: flat(residual(x)) ** 2, result.x, None)[0]
    else:
        x = root(run, residual, result.x)
    return run.answer(result, {"x": x, "fun": pinned(result.fun, call(residual, x))})


@solves(
    optimize,
    "broyden1",
    "broyden2",
    "anderson",
    "linearmixing",
    "diagbroyden",
    "excitingmixing",
    "newton_krylov",
)
def quasi_newton(run: Run) -> Any:
    x = run.solve()
    run.ended(run["iter"] is None, in_python=True)
    return root(run, run.function, x)
