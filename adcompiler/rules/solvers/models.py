"""The function that a solver is given, with all its active values as one explicit vector.

A solver's derivative calls that function again, on other levels and perhaps much later. So it takes
a snapshot: the inputs of the function's region if it is one, and else a copy of what it captures.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import types
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler.api.controls import stop_gradient
from adcompiler.api.coordinates import flat, shaped, width
from adcompiler.driver.lock import COMPILING
from adcompiler.driver.variants import Primal
from adcompiler.driver.whole import Program
from adcompiler.errors import Unsupported, contained
from adcompiler.ir import nodes
from adcompiler.ir import primitives as p
from adcompiler.optimise.dissolving import dissolved
from adcompiler.rules.solvers.closures import Copy, Snapshot
from adcompiler.runtime.reach import is_active, reaches_active
from adcompiler.twin import dispatch
from adcompiler.twin.dispatch import call

Function = Callable[..., Any]
_programs: weakref.WeakKeyDictionary[Any, dict[Any, Program]] = weakref.WeakKeyDictionary()
MOST_PROGRAMS = 8  # for one region


@dataclass(frozen=True)
class Model(Snapshot):
    """`function(theta, *args)` gives a real vector. Models with one `key` compile alike."""

    function: Function
    key: Hashable
    is_region: bool = True

    def derived(self, function: Function) -> Model:
        return Model(function, (function.__code__, self.key), self.is_region)

    def region(self, *examples: Any) -> tuple[Any, tuple[Any, ...]] | None:
        """The region and its inputs, if the call is one that changes nothing."""
        site = dispatch.site_for(self.key, "model")
        found = site.match(self.function, examples, {}) if self.is_region else None
        if type(found) is not tuple:
            return None
        region, inputs, _, kept = found
        is_pure = not (region.written or region.has_effects or region.on_device)
        return (region, inputs) if is_pure and not kept and len(region.body.yields) == 1 else None

    def compiled(self, *examples: Any, jit: bool = False) -> Function:
        """The function, for arguments of these kinds and shapes, with no guard to pass."""
        if not (found := self.region(*examples)):
            return self.function
        region, values = found[0], list(found[1])
        places = [(at, k) for at, x in enumerate(values) for k, y in enumerate(examples) if x is y]
        careful, program = _program(region, False, None), _fastest(region, jit, values)
        if jit:
            values = [np.ascontiguousarray(x) if np.ndim(x) else x for x in values]
        fast = program.fastest(*values)

        def direct(*args: Any) -> Any:
            nonlocal fast
            for at, k in places:
                values[at] = args[k]
            try:
                if math.isfinite((result := fast(*values)[0]).dot(result)):
                    return result
            except Exception:  # the careful pass raises it again, unless zero wins over it
                fast = program.fast
            return careful.careful(*values)[0]

        return direct


def _fastest(region: Any, jit: bool, values: list[Any]) -> Program:
    """A solver keeps to the shapes of its first call, so the code can be specialised on them."""
    key = jit, *(x if type(x) is int else getattr(x, "shape", None) for x in values)
    programs = _programs.setdefault(region, {})
    if key not in programs:
        if len(programs) >= MOST_PROGRAMS:
            return _program(region, jit, None)
        body = None
        with COMPILING, contextlib.suppress(Unsupported), contained():
            body = dissolved(region.body, values, unboxes=not jit)
        programs[key] = _program(region, jit, body)
    return programs[key]


def _program(region: Any, jit: bool, body: nodes.Block | None) -> Program:
    if body:
        return Program(nodes.Function(region.name, body), jit)
    programs = _programs.setdefault(region, {})
    if jit not in programs:
        programs[jit] = _program(region, jit, nodes.clone(region.body, {}))
    return programs[jit]


def lifted(function: Function, users: Any, *examples: Any) -> tuple[Model, list[Any]]:
    """The model, and the active values that make up `theta`.

    `function` wraps the callable `users`. The examples have to be objects that it cannot reach.
    """
    leaves: list[Any] = []
    key = function.__code__, _identity(users)
    found = Model(function, key).region(*examples)
    if not found or any(type(x) is list and reaches_active(x) for x in found[1]):
        return Model(Copy(function, leaves), Copy, is_region=False), leaves
    region, inputs = found
    run = region.variant(Primal, ()).readable_run
    sources = [_source(x, examples, leaves) for x in inputs]

    layout = *(source.__code__ for source in sources), *map(np.shape, leaves)

    def model(theta: Any, *args: Any) -> Any:
        return run(*[source(theta, args) for source in sources])[0]

    return Model(model, (region, layout)), leaves


def _identity(f: Any) -> Any:
    if isinstance(f, functools.partial | types.MethodType):
        return _identity(f.func if isinstance(f, functools.partial) else f.__func__)
    return getattr(f, "__code__", type(f))


def _source(value: Any, examples: tuple[Any, ...], leaves: list[Any]) -> Function:
    """Where a model finds this input of its region."""
    for at, example in enumerate(examples):
        if value is example:
            return lambda theta, args: args[p.static(at)]
    constant = stop_gradient(value)
    if not (is_active(value) and np.result_type(value).kind in "fc"):
        constant = value.copy() if isinstance(value, np.ndarray) else constant
        return lambda theta, args: constant
    before = list(itertools.takewhile(lambda leaf: leaf is not value, leaves))
    start, leaves[len(before) : len(before) + 1] = sum(map(width, before)), [value]
    if not isinstance(value, np.ndarray) or np.iscomplexobj(value):
        return lambda theta, args: shaped(theta, constant, start)
    end, shape = start + value.size, value.shape
    return lambda theta, args: _part(theta, start, end, shape)


def _part(theta: Any, start: int, end: int, shape: tuple[int, ...]) -> Any:
    """With lengths that are constants, the derivative needs no sums to undo a broadcast."""
    part = theta[p.static(start) : p.static(end)]
    return part if len(shape) == 1 else part.reshape([p.static(length) for length in shape])


def joined(leaves: list[Any]) -> Any:
    """These values as one real vector."""
    if not leaves:
        return np.zeros(0)
    if all(isinstance(leaf, float) for leaf in leaves):
        return call(np.array, leaves)
    parts = [call(flat, leaf) for leaf in leaves]
    return call(np.concatenate, parts) if len(parts) > 1 else parts[0]


def frozen(function: Function) -> Function:
    """The function as it is now, with constants for its active values."""
    leaves: list[Any] = []
    copy = Copy(function, leaves)
    return functools.partial(copy, np.concatenate([np.zeros(0), *map(flat, leaves)]))
