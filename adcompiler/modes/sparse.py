"""Sparse Jacobians: through a direct entry, or else from the tape of a level."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.driver.colouring import Colourings
from adcompiler.driver.lock import COMPILING
from adcompiler.driver.sparse import Sparse, grounds_of, ignores, outline_of, patterns_over
from adcompiler.driver.whole import Program, Whole
from adcompiler.errors import Unsupported, contained
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Function, Var, clone, operations, type_of
from adcompiler.modes import calls
from adcompiler.modes.entries import Entry
from adcompiler.modes.jacobians import Pushforward, pulled
from adcompiler.runtime.batches import OneAtATime, Sealed
from adcompiler.runtime.registry import Ref, Slot, View
from adcompiler.runtime.shadows import Shadows
from adcompiler.transform.batching.sets import Sets

_programs: weakref.WeakKeyDictionary[Any, tuple[Program, bool]] = weakref.WeakKeyDictionary()


def _compile(
    whole: Whole, args: Any, kwargs: Any, more: None, at: int, mode: str, jit: bool
) -> Callable[..., Any]:
    whole.lower(args, kwargs, [at])
    whole.require_plain()
    if not isinstance(whole.result, Var) or not type_of(whole.result).is_inexact:
        raise Unsupported("the result is not one array")
    return Sparse(whole, mode, whole.takes_kernels(jit))


SPARSE = Entry(_compile)


def _detection(variant: Any) -> tuple[Program, bool]:
    """The pattern pass of a backward function, and whether no saved float can change its result."""
    if variant not in _programs:
        seeds, function = slice(len(variant.totals) + len(variant.outputs)), variant.passes.backward
        with COMPILING, contained():
            body = clone(function.body, {})
            patterns_over(body, body.params[seeds], body.yields)
            grounds = grounds_of(function := Function(function.name, body), seeds)
        popped = (x for op in operations(grounds.statements) if op.fn is p.pop for x in op.results)
        floats = [x for x in (*grounds.params[seeds.stop :], *popped) if x.type.is_inexact]
        _programs[variant] = Program(function), ignores(grounds.statements, floats)
    return _programs[variant]


class _Grounds(Shadows):
    """It only logs what the pattern of a tape rests on: the regions, and how they are linked."""

    def __init__(self) -> None:
        self.log: list[Any] = []
        self.slots: dict[Slot, int] = {}

    def __getattr__(self, name: str) -> Any:
        raise OneAtATime

    def place(self, ref: Ref) -> Any:
        if type(ref) is View:
            return self.place(ref.slot), ref.slot.shape, ref.slot.dtype, ref.layout
        if type(ref) is list:
            return [self.place(part) for part in ref]
        return self.slots.setdefault(ref, len(self.slots)) if type(ref) is Slot else None

    def undo(self, entry: Any, careful: bool) -> None:
        if not _detection(entry.variant)[1]:
            raise OneAtATime
        links = self.place([*entry.inputs, *entry.outputs])
        self.log.append((entry.variant, links, entry.blanks, outline_of(entry.saved)))


def _grounds(pullback: calls.Pullback, x: Any, y: Any) -> Any:
    shadows = _Grounds()
    try:
        calls.run_backward(pullback.tape, shadows, careful=True)
    except (OneAtATime, Unsupported):
        return None
    return shadows.log, shadows.place([*pullback.inputs, *pullback.outputs]), x.shape, np.shape(y)


class _Reach(Shadows):
    """In place of each cotangent, the number of the set of rows that it reaches."""

    def __init__(self, rows: int) -> None:
        super().__init__({}, self.on_sets)
        self.sets = Sets(rows)

    def on_sets(self, fn: Any, *args: Any) -> Any:
        if fn is p.add_item:
            return p.set_item(args[0], args[1], self.sets.scattered(*args))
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
        detect = _detection(variant)[0].careful
        return lambda *args: detect(*args, self.sets)


def _pattern(pullback: calls.Pullback, x: Any, y: Any) -> Any:
    """Of a user's rule or a task nothing is known, so then every entry counts."""
    from scipy import sparse

    shadows, (output,), (source,) = _Reach(np.size(y)), pullback.outputs, pullback.inputs
    try:
        shadows.add(output, np.arange(1.0, np.size(y) + 1).reshape(np.shape(y))[()])
        with contained():
            calls.run_backward(pullback.tape, Sealed(shadows), careful=True)
        numbers = shadows.get(source) if source else np.zeros(x.shape)
    except (OneAtATime, Unsupported):
        return sparse.csr_array(np.ones((np.size(y), x.size), bool))
    return shadows.sets.matrix(numbers).T.tocsr()


def from_tape(pullback: calls.Pullback, x: Any, y: Any, mode: str, kept: Colourings) -> Any:
    mode = mode if pullback.repeatable else "reverse"
    colouring = kept.colouring(_grounds(pullback, x, y), mode, lambda: _pattern(pullback, x, y))
    pushed = Pushforward(pullback)

    def products(is_forward: bool, directions: Any) -> Any:
        return (pushed(directions) if is_forward else pulled(pullback, directions))[0]

    return colouring.matrix(products, x.dtype)
