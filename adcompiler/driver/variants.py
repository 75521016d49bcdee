"""The functions of a region that runs among other code, for each pattern of active inputs."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from adcompiler import support, table
from adcompiler.backend import cuda
from adcompiler.backend import jit as numba_backend
from adcompiler.backend.emit import Style, emit
from adcompiler.backend.module import Module
from adcompiler.backend.spelling import tuple_of
from adcompiler.driver.layouts import as_numpy_lays_out
from adcompiler.driver.lock import COMPILING
from adcompiler.errors import RULE_ADVICE, DifferentiationError, Unsupported, contained
from adcompiler.frontend.inner_region import Region
from adcompiler.ir import analysis, placement
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    Block,
    Function,
    Loop,
    Operand,
    Var,
    blocks_of,
    clone,
    operations,
    reads,
    type_of,
    variables,
    walk,
)
from adcompiler.ir.types import Form
from adcompiler.optimise import pipeline
from adcompiler.optimise.unboxing import has_only_doubles
from adcompiler.transform import kinks
from adcompiler.transform.adjoint import Adjoint, adjoint, tidy
from adcompiler.transform.forward import forward
from adcompiler.transform.partials import derivative_type, name_after
from adcompiler.transform.ranks import settle_ranks

HOT = 200  # passes through loops, from which on a kernel is worth compiling
Pattern = tuple[bool, ...]
# The result of any other operation might be its operand, the very same object.
_MAKE_NEW_SCALARS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg)


class CompiledRegion:
    def __init__(self, region: Region, name: str) -> None:
        self.name = name
        body = self.body = region.body
        settle_ranks(Builder(body), 0)  # while the guard can still check that a loop has a pass
        tidy(body)
        for at, found in region.views.items() if is_hot(body) else ():
            if found and analysis.is_made_in(body, body.yields[at]):
                found.clear()  # a kernel cannot give a view
        bases = [var for found in region.views.values() for var in found]
        used = {*reads(body.statements), *variables(body.yields), *region.written, *bases}
        # A write must not reach an array that was read, even if the reading was simplified away.
        body.params = [v for v in body.params if v in used or (region.written and v.type.is_array)]
        place = {var: at for at, var in enumerate(body.params)}
        self.written = {place[var]: at for var, at in region.written.items()}
        self.views = {at: [place[var] for var in found] for at, found in region.views.items()}
        self.has_effects = analysis.has_side_effects(body.statements)
        self.is_pure = not (self.written or self.has_effects or region.changes_objects)
        self.on_device = any(op.on_device for op in operations(body.statements))
        self.is_nested = any(op.derived for op in operations(body.statements))
        self.has_lines = any(op.location for op in operations(body.statements))
        self.has_loops = any(isinstance(statement, Loop) for statement in walk(body.statements))
        self.speculates, self.is_strict = region.inputs.speculates, region.inputs.is_strict
        # On the device, any two operations are worth a kernel.
        self.is_hot = self.on_device or is_hot(body)
        self.has_kinks = kinks.has_kinks(body.statements)
        rules = filter(None, (table.lookup(op.fn) for op in operations(body.statements)))
        self.needs_a_line = not self.has_lines and any(rule.may_warn for rule in rules)
        self.gives_text = any(var.type.cls is str for var in variables(body.yields))
        self.wants_kernels = region.inputs.wants_kernels
        self.variants: dict[Any, Any] = {}

    def variant(self, kind: type, pattern: Pattern, jit: bool = False, watch: Any = None) -> Any:
        """`watch` is the place for `kinks.watched`, if an outer derivative will follow."""
        found = self.variants.get((kind, pattern, jit, watch))
        if found is None:
            try:
                with COMPILING, contained(), kinks.watched(watch):
                    found = kind(self, pattern, jit)
            except Unsupported as error:
                found = error.reason, error.location, RULE_ADVICE
            except DifferentiationError as error:
                found = error.args
            self.variants[kind, pattern, jit, watch] = found
        if type(found) is tuple:
            raise DifferentiationError(*found)
        return found


def is_hot(body: Block) -> bool:
    """Whether its loops go round often on the call being compiled, or may."""
    counts = [analysis.passes(statement) for statement in body.statements if blocks_of(statement)]
    return None in counts or sum(filter(None, counts)) >= HOT


class Primal:
    """The region alone. `run` takes the inputs and gives the outputs.

    Each function comes in two forms. The one that is `careful` or `readable` has had no passes for
    speed, so that an outer derivative can compile its text.
    """

    def __init__(self, region: CompiledRegion, pattern: Pattern, jit: bool) -> None:
        self.region, self.jit = region, jit and not region.on_device
        self.fuses = jit and region.on_device
        self.names: list[str] = []  # of the results of `run`
        self.notes: list[str] = []  # what stays in NumPy in spite of `jit`, and why
        self.module = Module(f"region of {region.name}", is_read_again=True)
        self.body = body = clone(region.body, {})
        self.doubles = has_only_doubles(body.statements)
        self.inputs = [at for at, active in enumerate(pattern) if active]
        self.wrt = [body.params[at] for at in self.inputs]
        active = analysis.active(body.statements, self.wrt, body.yields)
        self.outputs = [
            at for at, y in enumerate(body.yields) if isinstance(y, Var) and y in active
        ]
        self.owned = {body.params[at] for at in region.written}
        self.renewed = self._may_be_old()
        self.function, self.style = self.build()
        # Lists in place of an input would lose the writes that came before an exception.
        doubles = self.doubles and not region.written
        faster = pipeline.for_values(doubles, region.is_nested, len(region.body.yields))
        self.run = self.load(self.function, replace(self.style, rewrites=faster), kernel=self.jit)
        self.run_texts = list(self.module.functions)

    def build(self) -> tuple[Function, Style]:
        self.settle_jit(function := Function(self.region.name, self.body, self.owned))
        return function, Style(True, grouped=0)

    def settle_jit(self, function: Function) -> None:
        """Give up `jit`, with a note, unless Numba can take the function."""
        if not self.jit:
            return
        kinds = [type_of(y) for y in self.body.yields]
        if any(self.region.views.values()) or not all(t.is_numeric and not t.unset for t in kinds):
            self.notes = ["the loop stays in NumPy: it leaves more than new numbers and arrays"]
        elif note := numba_backend.obstacle(function):
            self.notes = [note.replace("the whole function", "the loop")]
        self.jit = not self.notes

    @functools.cached_property
    def readable_run(self) -> Callable[..., Any]:
        return self.load(self.function, replace(self.style, careful=True))

    def text(self, backward_only: bool) -> str:
        return "\n\n\n".join(self.run_texts)

    def load(
        self, function: Function, style: Style, names: list[str] | None = None, kernel: bool = False
    ) -> Callable[..., Any]:
        with COMPILING:
            name = self.module.claim(function.name)
            # An outer derivative may come to read a careful backward pass, whatever made it.
            fuses = self.fuses and (function is self.function or not style.careful)
            own = Function(name, function.body, function.owned)
            emitted = (cuda.emit if fuses else emit)(own, self.module, style, names)
            self.names = self.names or emitted.names
            self.module.functions.append(emitted.text)
            loaded: Callable[..., Any] = self.module.load()[name]
            if not kernel:
                return loaded
            compiled = self._behind_kernel(function, name)
            is_seen = function is self.function
            return as_numpy_lays_out(compiled, loaded, function.body) if is_seen else compiled

    def _behind_kernel(self, function: Function, fallback: str) -> Callable[..., Any]:
        module, body = self.module, function.body
        arguments = [module.claim(var.name or var.hint or "x") for var in body.params]
        targets = [module.claim("y") for _ in body.yields]
        plain = [f"return {fallback}({', '.join(arguments)})"]
        lines, notes = numba_backend.kernel(module, function, arguments, targets, plain)
        self.notes += notes
        name = module.claim(f"compiled_{function.name}")
        head = f"def {name}({', '.join(arguments)}):"
        module.functions.append("\n    ".join([head, *lines, f"return {tuple_of(targets)}"]))
        loaded: Callable[..., Any] = module.load()[name]
        return loaded

    def _may_be_old(self) -> list[int]:
        """Levels tell active scalars apart by identity, so these outputs have to be made anew."""
        yields = self.body.yields

        def is_new(y: Operand) -> bool:
            return isinstance(y, Var) and y.op is not None and y.op.fn in _MAKE_NEW_SCALARS

        return [
            at
            for at in self.outputs
            if (kind := type_of(yields[at])).form is not Form.ARRAY
            and not (kind.is_scalar and is_new(yields[at]) and yields[at] not in yields[:at])
        ]


def _seed(primal: Operand, block: Block) -> Var:
    assert isinstance(primal, Var)
    seed = Var(derivative_type(primal.type), block)
    name_after(seed, primal)
    return seed


class Reverse(Primal):
    """`run` also gives what was saved. `backward` takes the totals, the seeds and that."""

    def build(self) -> tuple[Function, Style]:
        region, body = self.region, self.body
        ends = *self.wrt, *(body.yields[at] for at in self.outputs)
        real = all(type_of(end).is_scalar and not type_of(end).is_complex for end in ends)
        self.on_host_numbers = real and not region.on_device
        self.totals: list[int] = []
        if self.jit:
            again = self._adjoint(clone(body, {}), exposes=False).fused(with_outputs=False)
            self.settle_jit(again)
        if self.jit:
            self.passes = _recomputing(f"{region.name}_forward", body, again)
        else:
            ops = operations(body.statements)
            indexed = {op.args[0] for op in ops if op.fn is operator.getitem}
            # These add into the shadow itself, so that reading one element costs O(1) both ways.
            self.totals = [
                at
                for at, var in zip(self.inputs, self.wrt, strict=True)
                if var in indexed and var.type.is_array and at not in region.written
            ]
            self.passes = self._adjoint(body, exposes=True)
        self.doubles &= has_only_doubles(self.passes.backward.body.statements)
        self.passes.forward.owned = self.owned
        return self.passes.forward, Style(True, grouped=0)

    def _adjoint(self, body: Block, exposes: bool) -> Adjoint:
        targets = [
            *(body.params[at] for at in self.totals),
            *(body.yields[at] for at in self.outputs),
        ]
        seeds = [(target, _seed(target, body)) for target in targets]
        for _, seed in seeds if self.region.on_device else ():
            seed.type = placement.deferred(seed.type)
        exposed = list(variables([*body.params, *body.yields])) if exposes else None
        wrt = [body.params[at] for at in self.inputs]
        passes = adjoint(self.region.name, body, wrt, [*seeds], exposed)
        passes.backward.owned = {seed for _, seed in seeds}
        return passes

    @functools.cached_property
    def _wishes(self) -> list[str]:
        """A saved value has the same name in both passes."""
        return [""] * (len(self.totals) + len(self.outputs)) + self.names[self.passes.outputs :]

    def _backward(self, careful: bool) -> Callable[..., Any]:
        faster = () if careful else pipeline.for_cotangents(self.doubles, careful=False)
        style = Style(careful, tuple(range(len(self.inputs))), 0, rewrites=faster)
        return self.load(self.passes.backward, style, self._wishes, self.jit and not careful)

    backward = functools.cached_property(lambda self: self._backward(False))
    careful_backward = functools.cached_property(lambda self: self._backward(True))

    def text(self, backward_only: bool) -> str:
        backward = inspect.getsource(self.backward)
        if self.jit or self.fuses:
            return "\n\n\n".join(self.module.functions)
        return backward if backward_only else f"{super().text(False)}\n\n\n{backward}"


def _recomputing(name: str, body: Block, again: Function) -> Adjoint:
    """Passes that hand on only the inputs, since a tape cannot leave a kernel."""
    b, outputs = Builder(body), len(body.yields)
    body.yields += [b.apply(support.copied, x) if x.type.is_array else x for x in body.params]
    return Adjoint(Function(name, body), again, outputs)


class Forward(Primal):
    """`run` also takes the tangents of the active inputs, and gives those of the active outputs."""

    def build(self) -> tuple[Function, Style]:
        body, count = self.body, len(self.body.yields)
        seeds = {var: _seed(var, body) for var in self.wrt}
        tangents = forward(Builder(body), 0, {**seeds}, [body.yields[at] for at in self.outputs])
        body.params += seeds.values()
        body.yields += tangents
        tidy(body)
        owned = self.owned | {seeds[var] for var in self.owned if var in seeds}
        self.doubles = has_only_doubles(body.statements)
        self.inexact = [at for at, y in enumerate(body.yields) if type_of(y).is_inexact]
        self.settle_jit(function := Function(f"{self.region.name}_tangent", body, owned))
        return function, Style(False, tuple(range(count, len(body.yields))), grouped=0)
