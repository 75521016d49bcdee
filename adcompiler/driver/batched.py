"""The passes of a region that runs among other code, for many directions at once."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

from adcompiler.backend.emit import Style
from adcompiler.driver.jacobians import memoised
from adcompiler.driver.variants import Forward, Reverse
from adcompiler.driver.whole import Program
from adcompiler.errors import Unsupported
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Function, Var, clone
from adcompiler.transform.adjoint import tidy
from adcompiler.transform.batching.batch import Batch
from adcompiler.transform.batching.jacobians import linearised
from adcompiler.transform.batching.sweep import Marked
from adcompiler.transform.batching.values import has_unset_arrays

_backward: weakref.WeakKeyDictionary[Reverse, Callable[[], Program]] = weakref.WeakKeyDictionary()
_transposes: weakref.WeakKeyDictionary[Reverse, Callable[[], Program]] = weakref.WeakKeyDictionary()


def batched_over(function: Function, seeds: slice, plain: int, region: Any) -> Function:
    """It takes batches for those parameters, and gives batches after its first `plain` results."""
    mapping: dict[Var, Var] = {}
    body = clone(function.body, mapping)
    s, owned = Batch(b := Builder(body), 0), {mapping[var] for var in function.owned}
    olds = body.params[seeds]
    if not olds:
        raise Unsupported("nothing says how many directions there are")
    s.count, s.has_unset = None, has_unset_arrays(region.body.statements)
    news = [Var(s.new_type(old.type), body, old.name) for old in olds]
    body.params[seeds] = news
    b.reindex(body)
    s.count = b.apply(len, s.at(news[0], 0) if news[0].type.item else news[0])
    marked = {}
    for old, new in zip(olds, news, strict=True):
        new.hint = old.hint
        # A number's shadow may be of any precision, and others may refer to it.
        is_number = old.type.is_scalar
        marked[old] = Marked(b.apply(p.cast, new, old.type.dtype) if is_number else new, old.type)
        s.typed(marked[old].var, s.new_type(old.type))
        owned |= {new} if old in owned and not is_number else set()
    found = s.together(marked, body.yields[plain:])
    body.yields = [*s.given(body.yields[:plain]), *found]
    tidy(body)
    return Function(function.name, body, owned.intersection(body.params))


def batched_backward(variant: Reverse, careful: bool) -> Callable[..., Any]:
    if variant not in _backward:
        seeds, function = slice(len(variant.totals) + len(variant.outputs)), variant.passes.backward
        jit, region = variant.jit, variant.region
        _backward[variant] = memoised(
            lambda: Program(batched_over(function, seeds, 0, region), jit)
        )
    program = _backward[variant]()
    found: Callable[..., Any] = program.careful if careful else program.fast
    return found


def _transposed(variant: Reverse) -> Program:
    function, totals = variant.passes.backward, len(variant.totals)
    b = Builder(body := clone(function.body, {}))
    seeds, count = body.params[totals : totals + len(variant.outputs)], len(body.params)
    linear = linearised(b, 0, seeds, body.yields, is_forward=False)
    body.params += linear.seeds
    body.yields = linear.derivatives
    tidy(body)
    written = variant.region.written
    owned = {seed for at, seed in zip(variant.inputs, linear.seeds, strict=True) if at in written}
    tangent = Function(f"{variant.region.name}_tangent", body, owned)
    return Program(batched_over(tangent, slice(count, None), 0, variant.region), variant.jit)


def batched_transpose(variant: Reverse) -> Callable[..., Any]:
    """Forward mode from what a run saved, as the transpose of its backward pass.

    It takes that pass's arguments, with zeros as cotangents, and batches of the inputs' tangents.
    """
    if variant not in _transposes:
        _transposes[variant] = memoised(functools.partial(_transposed, weakref.proxy(variant)))
    return _transposes[variant]().fast


class BatchedForward(Forward):
    """Where the region cannot be batched, it is the plain variant and says so."""

    def build(self) -> tuple[Function, Style]:
        jit, self.jit = self.jit, False
        function, style = super().build()
        count = len(self.region.body.yields)
        try:
            function = batched_over(
                function, slice(len(self.region.body.params), None), count, self.region
            )
            self.is_batched, self.jit = True, jit
            self.settle_jit(function)
        except Unsupported:
            self.is_batched = False
        return function, style
