"""`quad` and its kin. `dblquad` and `tplquad` only call `nquad`, and so need no rule."""

import functools
from typing import Any

import numpy as np
from scipy import integrate

from adcompiler import table
from adcompiler.api.coordinates import pinned
from adcompiler.api.side_outputs import aside, failed
from adcompiler.rules.solvers.quadratures import integral
from adcompiler.rules.solvers.runs import Run, solves, unsolved
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

OPTIONS = ("epsabs", "epsrel", "limit", "points", "weight", "wvar", "maxp1", "limlst")


def _with(f: Any, args: Any) -> Any:
    if not callable(f):
        raise refusal("no derivative is known for an integrand that is compiled code")
    return lambda x: f(x, *args)


@solves(integrate, "quad")
def quad(run: Run) -> Any:
    result, f = run.solve(), run.function
    options = {name: run[name] for name in OPTIONS}
    value = integral(run.name, _with(f, run.extras), f, run["a"], run["b"], result[0], **options)
    return run.answer(result, {0: value})


@solves(integrate, "quad_vec")
def quad_vec(run: Run) -> Any:
    result, f = run.solve(), run.function
    options = {name: run[name] for name in ("epsabs", "epsrel", "points")}
    value = integral(run.name, _with(f, run.extras), f, run["a"], run["b"], result[0], **options)
    return run.answer(result, {0: value})


@solves(integrate, "nquad")
def nquad(run: Run) -> Any:
    result, ranges, options = run.solve(), call(list, run["ranges"]), run["opts"]
    options = [options or {}] * len(ranges) if isinstance(options, dict | None) else list(options)
    args = () if run["args"] is None else call(tuple, run["args"])
    return run.answer(
        result, {0: _nested(run.name, run.function, ranges, options, args, result[0])}
    )


def _nested(name: str, f: Any, ranges: Any, options: Any, args: Any, value: Any = None) -> Any:
    """Each range or set of options may be a function of the variables after its own."""
    span, chosen = (call(x, *args) if callable(x) else x for x in (ranges[-1], options[-1]))
    (low, high), chosen = call(tuple, span), dict(chosen)
    if "points" in chosen:
        chosen["points"] = [x for x in chosen["points"] if low <= x <= high]
    inner = _with(f, args)
    if len(ranges) > 1:
        inner = functools.partial(_inner, name, f, ranges[:-1], options[:-1], args)
    if value is None:
        with aside():
            value = integrate.quad(inner, low, high, full_output=True, **chosen)[0]
    return integral(name, inner, f, low, high, value, **chosen)


def _inner(name: str, f: Any, ranges: Any, options: Any, args: Any, x: Any) -> Any:
    return _nested(name, f, ranges, options, (x, *args))


@solves(integrate, "tanhsinh")
def tanhsinh(run: Run) -> Any:
    result, is_log = run.solve(), run["log"]
    run.ended(bool(np.all(result.success)), in_python=True)
    excess = np.exp(np.real(result.error - result.integral)) if is_log else result.error
    allowed = 1e-9 if is_log else 1e-9 * abs(result.integral) + 1e-15
    run.require_convergence(np.all(result.success | (abs(excess) <= allowed)))
    values, shape = np.asarray(result.integral), np.shape(result.integral)
    args = tuple(run["args"]) if isinstance(run["args"], tuple) else call(_unpacked, run["args"])
    low, high, *args = (call(np.broadcast_to, x, shape) for x in (run["a"], run["b"], *args))
    rtol = 1e-12 if run["rtol"] is None else np.exp(run["rtol"]) if is_log else run["rtol"]
    parts = []
    for at in np.ndindex(shape):
        f = functools.partial(
            _element, run.function, args, at, shape if run["preserve_shape"] else None
        )
        f = functools.partial(_relative, f, values[at]) if is_log else f
        value = values[at] * 0 + 1 if is_log else values[at]
        parts.append(
            integral(
                run.name, f, run.function, low[(*at, None)], high[(*at, None)], value, 0.0, rtol
            )
        )
    moving = call(np.array, parts)
    return run.answer(
        result, {"integral": pinned(result.integral, call(np.log, moving) if is_log else moving)}
    )


def _unpacked(args: Any) -> Any:
    return tuple(args) if np.iterable(args) else (args,)


def _element(f: Any, args: Any, at: tuple[int, ...], shape: Any, x: Any) -> Any:
    if shape is None:
        return f(np.array([x]), *[arg[(*at, None)] for arg in args])
    return np.asarray(f(np.full(shape, x), *args))[at]


def _relative(f: Any, logarithm: Any, x: Any) -> Any:
    return np.exp(f(x) - logarithm)


@solves(integrate, "cubature")
def cubature(run: Run) -> Any:
    result, f, args = run.solve(), run.function, run["args"]
    run.ended(result.status == "converged", in_python=True)
    run.require_convergence(run.converged)
    ranges, values = call(_ranges, run["a"], run["b"]), np.asarray(result.estimate)
    points = np.reshape([] if run["points"] is None else run["points"], (-1, len(ranges)))
    tolerances = {"epsabs": float(run["atol"]), "epsrel": max(float(run["rtol"]), 1e-13)}
    options = [tolerances | ({"points": list(x)} if len(x) else {}) for x in points.T]
    parts = [
        _nested(
            run.name, functools.partial(_component, f, args, at), ranges, options, (), values[at]
        )
        for at in np.ndindex(values.shape)
    ]
    return run.answer(result, {"estimate": pinned(result.estimate, call(np.array, parts))})


def _ranges(a: Any, b: Any) -> Any:
    return [(low, high) for low, high in zip(a, b, strict=True)]


def _component(f: Any, args: Any, at: tuple[int, ...], *x: Any) -> Any:
    return f(np.array([x]), *args)[(0, *at)]


@solves(integrate, "nsum")
def nsum(run: Run) -> Any:
    """It adds up terms, and gives the rest to `tanhsinh`. Terms that all vanish end it too soon."""
    result = run.as_it_ran()
    is_endless = np.isinf(run["a"]) | np.isinf(run["b"])
    if np.any(is_endless & (result.sum == (-np.inf if run["log"] else 0))):
        return failed(
            result,
            "nsum cut a series short because its terms vanish",
            "Sum a finite number of terms.",
        )
    return result


table.native(_nested)
unsolved(integrate, "quadrature", "romberg")
