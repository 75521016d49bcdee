"""The functions of a region that runs among other code, for each pattern of active inputs."""

from __future__ import annotations

import functools
import inspect
import operator
import threading
from collections.abc import Callable
from typing import Any

from adcompiler.backend.emit import Style, emit
from adcompiler.backend.module import Module
from adcompiler.errors import RULE_ADVICE, DifferentiationError, Unsupported, contained
from adcompiler.frontend.inner_region import Region
from adcompiler.ir import analysis, placement
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    Block,
    Function,
    Loop,
    Operand,
    Var,
    clone,
    operations,
    reads,
    type_of,
    variables,
    walk,
)
from adcompiler.transform.adjoint import adjoint, tidy
from adcompiler.transform.forward import forward
from adcompiler.transform.partials import derivative_type, name_after

COMPILING = threading.RLock()
Pattern = tuple[bool, ...]
# The result of any other operation might be its operand, the very same object.
_MAKE_NEW_SCALARS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg)


class CompiledRegion:
    def __init__(self, region: Region, name: str, keep_all: bool) -> None:
        self.name, self.keep_all = name, keep_all
        body = self.body = region.body
        tidy(body, keep_all)
        bases = [var for found in region.views.values() for var in found]
        used = {*reads(body.statements), *variables(body.yields), *region.written, *bases}
        # A write must not reach an array that was read, even if the reading was simplified away.
        body.params = [v for v in body.params if v in used or (region.written and v.type.is_array)]
        place = {var: at for at, var in enumerate(body.params)}
        self.written = {place[var]: at for var, at in region.written.items()}
        self.views = {at: [place[var] for var in found] for at, found in region.views.items()}
        self.has_effects = analysis.has_side_effects(body.statements)
        self.on_device = any(op.on_device for op in operations(body.statements))
        self.is_nested = any(op.derived for op in operations(body.statements))
        self.has_lines = any(op.location for op in operations(body.statements))
        self.has_loops = any(isinstance(statement, Loop) for statement in walk(body.statements))
        self.variants: dict[Any, Any] = {}

    def variant(self, kind: type, pattern: Pattern) -> Any:
        found = self.variants.get((kind, pattern))
        if found is None:
            try:
                with COMPILING, contained():
                    found = kind(self, pattern)
            except Unsupported as error:
                found = error.reason, error.location, RULE_ADVICE
            except DifferentiationError as error:
                found = error.args
            self.variants[kind, pattern] = found
        if type(found) is tuple:
            raise DifferentiationError(*found)
        return found


class Primal:
    """The region alone. `run` takes the inputs and gives the outputs."""

    def __init__(self, region: CompiledRegion, pattern: Pattern) -> None:
        self.region = region
        self.module = Module(f"region of {region.name}", is_read_again=True)
        self.body = body = clone(region.body, {})
        self.inputs = [at for at, active in enumerate(pattern) if active]
        self.wrt = [body.params[at] for at in self.inputs]
        active = analysis.active(body.statements, self.wrt, body.yields)
        self.outputs = [
            at for at, y in enumerate(body.yields) if isinstance(y, Var) and y in active
        ]
        self.owned = {body.params[at] for at in region.written}
        self.build(region)

    def build(self, region: CompiledRegion) -> None:
        self.run = self.load(Function(region.name, self.body, self.owned), Style(True, grouped=0))

    def text(self, backward_only: bool) -> str:
        return self.module.functions[0]

    def load(
        self, function: Function, style: Style, names: list[str] | None = None
    ) -> Callable[..., Any]:
        name = self.module.claim(function.name)
        emitted = emit(Function(name, function.body, function.owned), self.module, style, names)
        self.names = emitted.names
        self.module.functions.append(emitted.text)
        loaded: Callable[..., Any] = self.module.load()[name]
        return loaded

    def renew_scalars(self, body: Block) -> None:
        """The store tells active scalars apart by identity, so each has to be a new object."""
        b, seen = Builder(body), set()
        for at in self.outputs:
            y = body.yields[at]
            if y.type.is_scalar and not y.type.unset:
                if y in seen or not y.op or y.op.fn not in _MAKE_NEW_SCALARS:
                    body.yields[at] = b.apply(p.renew, y)
                seen.add(y)


def _seed(primal: Var, block: Block) -> Var:
    seed = Var(derivative_type(primal.type), block)
    name_after(seed, primal)
    return seed


class Reverse(Primal):
    """`run` also gives what was saved. `backward` takes the seeds, the totals and that."""

    def build(self, region: CompiledRegion) -> None:
        body = self.body
        indexed = {op.args[0] for op in operations(body.statements) if op.fn is operator.getitem}
        # These add into the store's own array, so that reading one element costs O(1) both ways.
        self.totals = [
            at
            for at, var in zip(self.inputs, self.wrt, strict=True)
            if var in indexed and var.type.is_array and at not in region.written
        ]
        targets = [
            *(body.params[at] for at in self.totals),
            *(body.yields[at] for at in self.outputs),
        ]
        ends = *self.wrt, *(body.yields[at] for at in self.outputs)
        real = all(end.type.is_scalar and not end.type.is_complex for end in ends)
        self.on_host_numbers = real and not region.on_device
        seeds = [(target, _seed(target, body)) for target in targets]
        for _, seed in seeds if region.on_device else ():
            seed.type = placement.deferred(seed.type)
        exposed = list(variables([*body.params, *body.yields]))
        self.passes = passes = adjoint(region.name, body, self.wrt, seeds, exposed)
        passes.forward.owned, passes.backward.owned = self.owned, {seed for _, seed in seeds}
        self.renew_scalars(passes.forward.body)
        self.run = self.load(passes.forward, Style(True, grouped=0))
        self.wishes = [""] * len(seeds) + self.names[passes.outputs :]

    def _backward(self, careful: bool) -> Callable[..., Any]:
        style = Style(careful, tuple(range(len(self.inputs))), grouped=0)
        with COMPILING:
            return self.load(self.passes.backward, style, self.wishes)

    def text(self, backward_only: bool) -> str:
        backward = inspect.getsource(self.backward)
        return backward if backward_only else f"{super().text(False)}\n\n\n{backward}"

    backward = functools.cached_property(lambda self: self._backward(False))
    careful_backward = functools.cached_property(lambda self: self._backward(True))


class Forward(Primal):
    """`run` also takes the tangents of the active inputs, and gives those of the active outputs."""

    def build(self, region: CompiledRegion) -> None:
        body, count = self.body, len(self.body.yields)
        seeds: dict[Var, Operand] = {var: _seed(var, body) for var in self.wrt}
        tangents = forward(Builder(body), 0, seeds, [body.yields[at] for at in self.outputs])
        body.params += seeds.values()
        body.yields += tangents
        self.renew_scalars(body)
        tidy(body, region.keep_all)
        owned = self.owned | {seeds[var] for var in self.owned if var in seeds}
        self.function = Function(f"{region.name}_tangent", body, owned)
        self.private = tuple(range(count, len(body.yields)))
        self.inexact = [at for at, y in enumerate(body.yields) if type_of(y).is_inexact]
        self.run = self.load(self.function, Style(False, self.private, grouped=0))

    @functools.cached_property
    def careful_run(self) -> Callable[..., Any]:
        with COMPILING:
            return self.load(self.function, Style(True, self.private, grouped=0))
