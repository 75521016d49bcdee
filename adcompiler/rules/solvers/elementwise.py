"""`scipy.optimize.elementwise`, which SciPy has from 1.15 on."""

import importlib
import importlib.util
from typing import Any

import numpy as np

from adcompiler.api.coordinates import pinned
from adcompiler.rules.solvers.optima import minimum
from adcompiler.rules.solvers.roots import equation, root
from adcompiler.rules.solvers.runs import Run, solves
from adcompiler.twin.dispatch import call

MODULE = "scipy.optimize.elementwise"


def find(run: Run) -> Any:
    result, args = run.solve(), run["args"]
    run.ended(bool(np.all(result.success)), in_python=True)
    f = equation(run.function, args if np.iterable(args) else (args,))
    x = root(run, f, result.x) if run.name == "find_root" else minimum(run, f, result.x, None)[0]
    return run.answer(result, {"x": x, "f_x": pinned(result.f_x, call(f, x))})


if importlib.util.find_spec(MODULE):
    solves(importlib.import_module(MODULE), "find_root", "find_minimum")(find)
