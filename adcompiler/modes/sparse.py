"""Sparse Jacobians: through a direct entry, or else from the tape of a level."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.driver.colouring import Colouring
from adcompiler.driver.jacobians import memoised
from adcompiler.driver.sparse import Sparse, patterns_over
from adcompiler.driver.whole import Program, Whole
from adcompiler.errors import Unsupported
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Function, Var, clone, type_of
from adcompiler.modes import calls
from adcompiler.modes.entries import Entry
from adcompiler.modes.jacobians import pulled
from adcompiler.runtime.batches import OneAtATime, Sealed
from adcompiler.runtime.registry import Ref, View
from adcompiler.runtime.shadows import Shadows
from adcompiler.transform.batching.sets import Sets

_programs: weakref.WeakKeyDictionary[Any, Callable[[], Program]] = weakref.WeakKeyDictionary()


def _compile(
    whole: Whole, args: Any, kwargs: Any, more: None, at: int, mode: str, jit: bool
) -> Callable[..., Any]:
    whole.lower(args, kwargs, [at])
    whole.require_plain()
    if not isinstance(whole.result, Var) or not type_of(whole.result).is_inexact:
        raise Unsupported("the result is not one array")
    return Sparse(whole, mode, jit)


SPARSE = Entry(_compile)


def _detection(function: Function, seeds: int) -> Program:
    body = clone(function.body, {})
    patterns_over(body, body.params[:seeds], body.yields)
    return Program(Function(function.name, body))


class _Reach(Shadows):
    """In place of each cotangent, the number of the set of rows that it reaches."""

    def __init__(self, rows: int) -> None:
        super().__init__({}, self.on_sets)
        self.sets = Sets(rows)

    def on_sets(self, fn: Any, *args: Any) -> Any:
        if fn is p.add_item:
            return p.set_item(*args[:2], self.sets.scattered(*args))
        if fn is operator.iadd:
            return operator.setitem(args[0], ..., self.sets.union(args))
        return self.sets.union(args) if fn is operator.add else fn(*args)

    def get(self, ref: Ref) -> Any:
        if type(ref) is View and (ref.slot.dtype != float or ref.slot.namespace is not np):
            raise OneAtATime  # it could not hold the numbers
        return super().get(ref)

    def zeros(self, make: Any, shape: Any, dtype: Any) -> Any:
        return np.zeros(shape)

    def backward(self, variant: Any, careful: bool) -> Callable[..., Any]:
        if variant not in _programs:
            seeds = len(variant.totals) + len(variant.outputs)
            _programs[variant] = memoised(
                functools.partial(_detection, variant.passes.backward, seeds)
            )
        detect = _programs[variant]().careful
        return lambda *args: detect(*args, self.sets)


def _pattern(pullback: calls.Pullback, x: Any, y: Any) -> Any:
    """Of a user's rule or a task nothing is known, so then every entry counts."""
    from scipy import sparse

    shadows, (output,), (source,) = _Reach(np.size(y)), pullback.outputs, pullback.inputs
    try:
        shadows.add(output, np.arange(1.0, np.size(y) + 1).reshape(np.shape(y))[()])
        calls.run_backward(pullback.tape, Sealed(shadows), careful=True)
        numbers = shadows.get(source) if source else np.zeros(x.shape)
    except (OneAtATime, Unsupported):
        return sparse.csr_array(np.ones((np.size(y), x.size), bool))
    return shadows.sets.matrix(numbers).T.tocsr()


def from_tape(pullback: calls.Pullback, x: Any, y: Any, mode: str, last: list[Colouring]) -> Any:
    """The pattern is found anew, but its colouring is the `last` one if that fits."""
    pattern = _pattern(pullback, x, y)
    mode = mode if pullback.repeatable else "reverse"
    colouring = next((c for c in last if c.fits(pattern) and c.mode == mode), None)
    last[:] = [colouring := colouring or Colouring(pattern, mode)]
    transposed = functools.cache(
        lambda: calls.pull(pullback, (np.zeros_like(y),), {}, [0], False)[1]
    )

    def products(is_forward: bool, directions: Any) -> Any:
        return pulled(transposed() if is_forward else pullback, directions)[0]

    return colouring.matrix(products, x.dtype)
