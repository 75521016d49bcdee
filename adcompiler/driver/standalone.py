"""The module for a function that is one region: its two passes, and the entry that runs them."""

import operator
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend import cuda
from adcompiler.backend import jit as numba_backend
from adcompiler.backend.emit import Style, emit
from adcompiler.backend.module import Module
from adcompiler.backend.spelling import can_be_careful, literal, tuple_of
from adcompiler.devices import device_support
from adcompiler.driver.entry import Interface
from adcompiler.frontend.gradient_call import GradientCall
from adcompiler.ir import analysis
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Function, Var, operations, reads, type_of, variables
from adcompiler.ir.types import Form
from adcompiler.optimise import pipeline
from adcompiler.optimise.packing import pack_tapes
from adcompiler.optimise.unboxing import has_only_doubles
from adcompiler.transform.adjoint import Adjoint, adjoint, tidy
from adcompiler.transform.ranks import settle_ranks

_CAREFUL = "# The same, but zero wins over an infinity or a NaN. It runs only if one turns up."
_USUAL_PATH = """

Only the usual path is compiled. This module raises where the function would handle an exception.
"""
_DEVICE_CHECKS = device_support.device_finite, device_support.device_warn_unless_finite


@dataclass
class Standalone:
    module: Module
    entry: str
    call: str  # the guard's arguments for the entry
    passes: Adjoint
    backward_text: str
    notes: list[str]  # what stays in NumPy in spite of `jit`, and why


def title_of(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    return name if name.isidentifier() else name.strip("<>") + "_" if name == "<lambda>" else "f"


def standalone(whole: GradientCall, single: bool, has_aux: bool, jit: bool) -> Standalone:
    return _Writer(whole, single, has_aux).write(jit or whole.inputs.wants_kernels)


class _Writer:
    def __init__(self, whole: GradientCall, single: bool, has_aux: bool) -> None:
        self.whole, self.single, self.has_aux = whole, single, has_aux
        self.name = title_of(whole.named).rstrip("_") or "f"
        types = ", ".join(f"{path.label}: {var.type}" for var, path in whole.inputs.paths.items())
        summary = f"Value and gradient of {whole.named.__qualname__}({types}), by adcompiler."
        summary += _USUAL_PATH * whole.inputs.speculates
        self.module = Module(f"gradient of {self.name}", summary)
        self.notes: list[str] = []
        self.fused: str | None = None  # the name of both passes as one function, for the device

    def write(self, jit: bool) -> Standalone:
        whole, module, body = self.whole, self.module, self.whole.inputs.block
        entry = module.claim(f"{self.name}_value_and_grad")
        interface = Interface(whole, module)
        if isinstance(whole.value, Var):
            whole.value.name = whole.value.name or "result"
        extras = list(variables(whole.aux))
        body.yields = [whole.value, *extras]
        if jit:
            settle_ranks(Builder(body), 0)
        tidy(body)
        _tell_apart(body.params)
        passes = adjoint(self.name, body, whole.leaves, [(body.yields[0], 1.0)])
        forward, backward = passes.forward, passes.backward
        pairs = zip(whole.leaves, backward.body.yields, strict=True)
        interface.left_on_device = {var for var, gradient in pairs if type_of(gradient).on_device}
        used = {*variables(forward.body.yields), *reads(forward.body.statements)}
        forward.body.params = [var for var in body.params if var in used]
        forward.name, backward.name = module.claim(forward.name), module.claim(backward.name)
        both = forward.body.statements + backward.body.statements
        if doubles := has_only_doubles(both):
            pack_tapes(both)
        nested = any(map(can_be_careful, operations(forward.body.statements)))
        faster = pipeline.for_values(doubles, nested, passes.outputs)
        style = Style(nested, tuple(range(passes.outputs)), passes.outputs, nested, faster)
        once = analysis.has_side_effects(forward.body.statements)
        # Both passes share kernels, unless the careful pass or a handler needs them apart.
        fuses = jit and any(op.on_device for op in operations(both))
        apart = fuses and (once or whole.inputs.is_strict)
        if fuses and not apart:
            self.fuse(passes, nested)
        emit_pass = cuda.emit if apart else emit
        first = emit_pass(forward, module, style)
        saved, private = first.names[passes.outputs :], tuple(range(len(whole.leaves)))
        backward.owned = {
            var
            for at, var in enumerate(backward.body.params, passes.outputs)
            if var.type.form is Form.OBJECT or at in first.unshared
        }
        careful = None
        if any(map(can_be_careful, operations(backward.body.statements))):
            name = module.claim(f"{self.name}_careful_backward")
            careful = Function(name, backward.body, backward.owned)
            if once:  # the forward pass cannot run again, so what it saved has to last
                backward.owned = set()
        faster = pipeline.for_cotangents(doubles, careful=False)
        second = emit_pass(backward, module, Style(False, private, None, False, faster), saved)
        entry_text, call = self.entry(interface, entry, passes, extras, careful, jit, once)
        module.functions += [first.text, second.text, entry_text]
        if careful:
            again = emit(careful, module, Style(True, private, None, True), saved)
            module.functions.append(f"{_CAREFUL}\n{again.text}")
        return Standalone(module, entry, call, passes, second.text, self.notes)

    def fuse(self, passes: Adjoint, nested: bool) -> None:
        self.fused = self.module.claim(f"{self.name}_fused")
        both = Function(self.fused, passes.fused().body)
        faster = pipeline.for_cotangents(False, careful=nested)
        style = Style(nested, tuple(range(len(both.body.yields))), rewrites=faster)
        text = cuda.emit(both, self.module, style).text
        self.module.functions.append(text)

    def entry(
        self,
        interface: Interface,
        name: str,
        passes: Adjoint,
        extras: list[Var],
        careful: Function | None,
        jit: bool,
        once: bool,
    ) -> tuple[str, str]:
        whole, reference = self.whole, self.module.reference
        paths = whole.inputs.paths
        arguments = [interface.spell(paths[var]) for var in passes.forward.body.params]
        value, saved = interface.local("value"), interface.local("saved")
        names = {var: interface.local(var.name or "aux") for var in dict.fromkeys(extras)}
        results = ", ".join([value, *(names[var] for var in extras)])
        gradients = {var: interface.local(f"d_{paths[var].label}") for var in whole.leaves}
        targets = ", ".join(gradients.values())
        run = f"{passes.forward.name}({', '.join(arguments)})"
        forward, scalar = f"{results}, {saved} = {run}", []
        if type_of(whole.value).rank is None:
            scalar = [
                f"if {reference(np.ndim)}({value}):",
                '    raise TypeError("the result is not a scalar")',
            ]
        quietly = f"{self.module.shared(support, 'QUIET')}.copy().run"
        first = f"{targets} = {quietly}({passes.backward.name}, *{saved})"
        if self.fused:
            first = f"{results}, {targets} = {quietly}({', '.join([self.fused, *arguments])})"
        lines = [first]
        if careful and _can_raise(passes.backward):
            failed = [f"{' = '.join(gradients.values())} = {literal(float('nan'), self.module)}"]
            failed += [forward] if self.fused else []
            lines = ["try:", f"    {first}", "except (ArithmeticError, ValueError):"]
            lines += [f"    {line}" for line in failed]
        lines = [*lines, *scalar] if self.fused else [forward, *scalar, *lines]
        on_device = any(op.on_device for op in operations(passes.forward.body.statements))
        on_device |= any(var.type.on_device for var in paths)
        finite, warn = _DEVICE_CHECKS if on_device else (support.finite, support.warn_unless_finite)
        finite = device_support.device_finite_in_one_launch if jit and on_device else finite
        lines.append(f"if not {reference(finite)}({targets}):")
        if careful:
            lines.append(f"    {targets} = {careful.name}(*{saved if once else f'{run}[-1]'})")
        lines.append(f"    {reference(warn)}({value}, {targets})")
        if jit and on_device:
            self.notes = [cuda.NOTE]
        elif jit:
            whole.inputs.rely_on_sizes()
            assigned = [value, *(names[var] for var in extras), *gradients.values()]
            both = Function(self.name, passes.fused().body)
            lines, self.notes = numba_backend.kernel(self.module, both, arguments, assigned, lines)
        trees = [interface.gradient(tree, gradients) for tree in whole.trees]
        result = f"({value}, {interface.aux(whole.aux, names)})" if self.has_aux else value
        lines.append(f"return {result}, {trees[0] if self.single else tuple_of(trees)}")
        checks = interface.checks(passes.forward.body.params)
        self.module.checks = "".join(f"\n    {line}" for line in checks)
        signature, call = interface.signature()
        return "\n    ".join([f"def {name}({signature}):{self.module.checks}", *lines]), call


def _tell_apart(params: list[Var]) -> None:
    """Inputs that share a name get numbers now, so that their gradients get the same ones."""
    seen: Counter[str | None] = Counter()
    for var in params:
        seen[var.name] += 1
        if var.name and seen[var.name] > 1:
            var.name += f"_{seen[var.name] - 1}"


def _can_raise(function: Function) -> bool:
    """Whether it does arithmetic on Python floats that raises where NumPy's gives an infinity."""
    return any(
        can_be_careful(op) and op.fn is not operator.mul and op.results[0].type.is_scalar
        for op in operations(function.body.statements)
    )
