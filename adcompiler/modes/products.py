"""The direct entries of `jvp` and `vjp`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from adcompiler import support, table
from adcompiler.driver.tangents import floats_in, pullback_programs, tangent_program
from adcompiler.driver.whole import Program, Whole, numbers_in
from adcompiler.errors import Unsupported
from adcompiler.frontend.gradient_call import ArgumentNode
from adcompiler.frontend.values import Path
from adcompiler.ir.nodes import Operand, Var, operations, type_of
from adcompiler.ir.types import Form, type_of_value
from adcompiler.modes.entries import Entry
from adcompiler.runtime import outlines
from adcompiler.runtime.levels import state
from adcompiler.runtime.outlines import Mismatch, Outline
from adcompiler.runtime.reports import annotate
from adcompiler.runtime.shadows import call_directly
from adcompiler.runtime.sites import MISS
from adcompiler.transform.partials import name_after
from adcompiler.trees import structure
from adcompiler.twin.dispatch import call


def differentiated(whole: Whole, has_aux: bool) -> Any:
    """The part of the result that has a derivative."""
    if has_aux and not (isinstance(whole.result, tuple | list) and len(whole.result) == 2):
        raise Unsupported("with has_aux, the function has to return a pair")
    return whole.result[0] if has_aux else whole.result


def _seeds(whole: Whole, tree: Any, live: Any, path: Path) -> Iterator[tuple[Var, Var]]:
    """Each leaf with its tangent, as an input. One that needs converting is left to a level."""
    inputs = whole.inputs
    inputs.require_type(live, path)
    if live is None:
        return
    if isinstance(tree, ArgumentNode):
        parts = structure.children(live)
        held = inputs.reach(f"{inputs.constant(structure.children)}({path.local})", None, "parts")
        inputs.require(f"tuple({held.local}) == {inputs.constant(tuple(parts))}")
        if type(live) not in (type(tree.live), structure.Tangent) or [*parts] != [*tree.children]:
            raise Unsupported("a tangent has another structure than its argument")
        for key, part in parts.items():
            yield from _seeds(whole, tree.children[key], part, inputs.item(held, key))
        return
    if tree is None or not (kind := type_of_value(live)):
        raise Unsupported("a tangent is not a number or an array, or belongs to no float")
    seed, own = inputs.leaf(live, kind, path), tree.type
    if (kind.is_array, kind.dtype, kind.rank) != (own.is_array, own.dtype, own.rank):
        raise Unsupported("a tangent has another type than its argument")
    if kind.is_array:
        inputs.require(f"{path.local}.shape == {inputs.paths[tree].local}.shape")
        seed.type = own
    seed.name = seed.hint = None
    name_after(seed, tree)
    yield tree, seed


def _compile_tangent(
    whole: Whole, args: Any, kwargs: Any, tangents: Any, has_aux: bool, jit: bool
) -> Callable[..., Any]:
    inputs = whole.inputs
    inputs.require(f"len(more) == {len(tangents)}")
    paths = [inputs.reach(f"more[{at}]", None, "tangent") for at in range(len(tangents))]
    for path, tangent in zip(paths, tangents, strict=True):
        inputs.require_type(tangent, path)
    chosen = [at for at, tangent in enumerate(tangents) if tangent is not None]
    whole.lower(args, kwargs, chosen)
    whole.require_plain()
    seeds: dict[Var, Var] = {}
    for at, tree in zip(chosen, whole.call.trees, strict=True):
        seeds.update(_seeds(whole, tree, tangents[at], paths[at]))
    y, values = differentiated(whole, has_aux), len(whole.body.yields)
    places = iter(range(values, 2 * values))

    def tangent_of(leaf: Operand) -> str:
        if not (kind := type_of(leaf)).is_inexact:
            return "None"
        own = f"o[{next(at for at, x in enumerate(whole.body.yields) if x is leaf)}]"
        found = f"o[{next(places)}]"
        return found if kind.form is Form.ARRAY else f"{inputs.constant(_as)}({own}, {found})"

    both, dy = whole.spelled_result(), whole.spelled(y, tangent_of)
    build = whole.builder(f"((r := {both})[0], {dy}, r[1])" if has_aux else f"({both}, {dy})")
    program = tangent_program(whole, seeds, len(numbers_in(y)), whole.takes_kernels(jit))
    given = slice(len(whole.body.params) - len(seeds), None)
    return lambda *inputs: build(program.run(inputs, values, inputs[given]))


def _as(leaf: Any, derivative: Any) -> Any:
    """The derivative as a value of the leaf's kind, which it mostly is already."""
    if type(derivative) is type(leaf) and (
        type(leaf) is not np.ndarray or leaf.dtype == derivative.dtype
    ):
        return derivative
    if type(leaf) in (float, np.float64) and type(derivative) in (float, np.float64):
        return type(leaf)(derivative)
    return outlines.like(leaf, derivative, call_directly)


class Pullback:
    """Gives one cotangent per argument. It may be called many times."""

    def __init__(self, backward: Program, saved: Sequence[Any], args: Any, y: Any) -> None:
        self.backward, self.saved = backward, saved
        self.arguments, self.y = [Outline.of(arg) for arg in args], Outline.of(y)
        self.inputs = [leaf for outline in self.arguments for leaf in outline.leaves()]

    def __call__(self, dy: Any) -> tuple[Any, ...]:
        try:
            pairs = list(zip(self.y.leaves(), self.y.match(dy), strict=True))
        except Mismatch as error:
            raise ValueError(f"the cotangent does not fit the result: {error}") from None
        try:
            gradients = self.nested(pairs) if state.level else self.plain(pairs)
        except Exception as error:
            annotate(error)
            raise
        return tuple([outline.derivative(gradients) for outline in self.arguments])

    def plain(self, pairs: list[tuple[Any, Any]]) -> Iterator[Any]:
        seeds = [_as(*pair) for pair in pairs]
        given = [y for y, _ in pairs] + seeds
        return map(_as, self.inputs, self.backward.run([*seeds, *self.saved], 0, given))

    def nested(self, pairs: list[tuple[Any, Any]]) -> Iterator[Any]:
        seeds = [outlines.like(*pair, call) for pair in pairs]
        with np.errstate(all="ignore"):
            found = call(self.backward.careful, *seeds, *self.saved)
        return (outlines.like(*pair, call) for pair in zip(self.inputs, found, strict=True))


def _compile_pullback(
    whole: Whole, args: Any, kwargs: Any, more: None, has_aux: bool, jit: bool
) -> Callable[..., Any]:
    whole.lower(args, kwargs, range(len(args)))
    whole.require_plain()
    count, values = len(numbers_in(differentiated(whole, has_aux))), len(whole.body.yields)
    if not floats_in(whole.body.yields[:count]) or not whole.call.leaves:
        raise Unsupported("there is nothing to differentiate")
    build = whole.builder(whole.spelled_result())
    forward, backward = pullback_programs(whole, count, whole.takes_kernels(jit))
    is_nested = any(op.derived for op in operations(whole.body.statements))

    def entry(*inputs: Any) -> Any:
        # The partials of an inner derivative must not warn, and zero has to win in them.
        results = support.quietly(forward.careful, inputs) if is_nested else forward.fast(*inputs)
        return build(results), backward, results[values:]

    return entry


TANGENT, PULLBACK = Entry(_compile_tangent), Entry(_compile_pullback)


def direct_vjp(f: Any, args: Any, has_aux: bool, jit: bool) -> Any:
    """What `vjp` gives, or MISS."""
    if (found := PULLBACK.attempt(f, args, {}, None, has_aux, jit)) is MISS:
        return MISS
    result, backward, saved = found
    y, *aux = result if has_aux else (result,)
    return y, Pullback(backward, saved, args, y), *aux


table.native(Pullback.__call__)
