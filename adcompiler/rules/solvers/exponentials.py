"""`expm_multiply`, as the solution of `y' = A y`. Its series is cut short by the value alone."""

import importlib
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler.rules.scipy.sparse_products import sparse_product, unpacked
from adcompiler.rules.solvers.runs import Run, solves, unsolved
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

TOLERANCE = 1e-12


@solves(linalg, "expm_multiply")
def expm_multiply(run: Run) -> Any:
    result, b = run.solve(), run["B"]
    if sparse.issparse(b):
        raise refusal("no derivative is known for expm_multiply of a sparse B", "Pass B.toarray().")
    times = np.ones(1)
    if any(run[name] is not None for name in ("start", "stop", "num", "endpoint")):
        options = {name: run[name] for name in ("num", "endpoint") if run[name] is not None}
        times = call(np.linspace, run["start"], run["stop"], **options)
    start = call(np.ravel, call(np.asarray, b, result.dtype))
    # It imports scipy.integrate, which most users of sparse matrices have no need of.
    trajectories = importlib.import_module("adcompiler.rules.solvers.trajectories")
    path = trajectories.Trajectory(run.name, _rate(run["A"], b.shape), _rate, 0.0, start)
    states = result.reshape(len(times), -1)
    size = min(np.max(abs(x), initial=0.0) for x in (start, *states))
    path.solved(states, TOLERANCE, 0.1 * TOLERANCE * (size or 1.0), is_stiff=False)
    # The equation is integrated from zero, in each direction that has times.
    sides = [np.flatnonzero(side) for side in (times < 0, times >= 0) if side.any()]
    parts = [path.real_states(call(np.take, times, at), states[at]) for at in sides]
    moving = call(np.take, call(np.concatenate, parts), np.argsort(np.concatenate(sides)), 0)
    return path.like_scipys(result, moving)


def _rate(a: Any, shape: tuple[int, ...]) -> Any:
    if not sparse.issparse(a):
        return lambda t, y: a @ y.reshape(shape)
    data, layout = call(unpacked, a)
    return lambda t, y: sparse_product(data, y.reshape(shape), layout, False)


unsolved(linalg, "funm_multiply_krylov")
