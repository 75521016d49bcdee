"""Entries: a region's guard, its run and its place on the tape, as one generated function.

A level can run any region, but it asks the same questions each time: which inputs are active, which
outputs are scalars, and so on. An entry has the answers built in. It serves one pattern of active
inputs under a first derivative in reverse mode, and hands every other call to the next entry.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler import origins, support
from adcompiler.driver.variants import CompiledRegion, Primal, Reverse
from adcompiler.errors import Location, note_pass
from adcompiler.frontend.guards import Checks
from adcompiler.ir.nodes import type_of
from adcompiler.ir.types import Form, Type
from adcompiler.runtime.blame import claim_origin
from adcompiler.runtime.levels import settled, state
from adcompiler.runtime.pullbacks import RegionPullback
from adcompiler.runtime.registry import Slot, root_of
from adcompiler.runtime.shadows import Shadows, call_directly
from adcompiler.runtime.unstacking import unstacked

_NAMES = {
    "Method": types.MethodType, "Shadows": Shadows, "Slot": Slot, "ndarray": np.ndarray,
    "ORIGIN": support.ORIGIN, "call_directly": call_directly, "claim_origin": claim_origin,
    "may_share_memory": np.may_share_memory, "note_pass": note_pass, "root_of": root_of,
    "settled": settled, "state": state, "Location": Location, "RegionPullback": RegionPullback,
    "unstacked": unstacked,
}  # fmt: skip


@dataclass(eq=False)
class Specialisation:
    """A region, with the checks under which it stands for the code at a site."""

    region: CompiledRegion
    checks: Checks
    inputs: list[str]  # the names that the checks give them
    kept: list[str]  # and those of the objects that only pass through
    result: str  # in terms of `o`, the outputs, and `k`, the objects that are kept
    runs: dict[tuple[Primal, bool], int] = field(default_factory=dict)  # inside `try` or not
    entries: list[Entry] = field(default_factory=list)
    wrong_guesses: int = 0


def strictly(run: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with an exception for each floating-point error that NumPy would warn of."""
    return np.errstate(divide="raise", over="raise", invalid="raise")(run)


def can_enter(variant: Primal, catching: bool) -> bool:
    """Whether the run needs none of the level's rarer precautions."""
    region = variant.region
    if region.on_device or region.is_nested or region.has_effects or variant.jit:
        return False
    if (
        region.needs_a_line
        or region.gives_text
        or (region.written and (catching or region.has_loops))
    ):
        return False
    if any(var.type.item for var in region.body.params if var.type.is_inexact):
        return False
    kinds = [type_of(region.body.yields[at]) for at in variant.outputs]
    is_definite = all(_is_definite(kind) for kind in kinds)
    return is_definite and all(region.body.params[at].type.is_inexact for at in region.written)


def _is_definite(kind: Type) -> bool:
    return (kind.is_scalar or kind.form is Form.ARRAY) and kind.narrowest is None


class Entry:
    """The line `failed` follows an exception. `reorder` is called now and then, as it is used."""

    def __init__(
        self, found: Specialisation, variant: Primal, parameters: str, failed: str, **names: Any
    ) -> None:
        writer = _Writer(found, variant)
        lines = [
            f"def enter({parameters}):",
            "    global uses",
            "    while True:",
            *_indented(found.checks.lines("break", writer.tests()), 2),
            "        if not (uses := uses + 1) & 255: reorder()",
            *_indented(writer.run(failed), 2),
            f"    return following({parameters})",
            *(writer.pull() if isinstance(variant, Reverse) else ()),
        ]
        run = strictly(variant.run) if found.region.is_strict else variant.run
        names |= {"region": found.region, "variant": variant, "run": run, "uses": 0}
        self.names = {**found.checks.constants, **_NAMES, **names, "__name__": __name__}
        text = "\n".join(lines) + "\n"
        exec(compile(text, origins.register("entry", text, self.names), "exec"), self.names)

    @property
    def uses(self) -> int:
        return int(self.names["uses"])

    def ahead_of(self, following: Callable[..., Any]) -> Callable[..., Any]:
        """The entry's function, which hands the calls that it cannot serve to another."""
        self.names["following"] = following
        enter: Callable[..., Any] = self.names["enter"]
        return enter


def _indented(lines: Iterable[str], depth: int = 1) -> list[str]:
    return ["    " * depth + line for line in lines]


def _listed(names: Iterable[str]) -> str:
    return "".join(f"{name}, " for name in names)


class _Writer:
    """Input `n` has the reference `r{n}`. Output `n` is `y{n}`, and has the reference `m{n}`."""

    def __init__(self, found: Specialisation, variant: Primal) -> None:
        self.found, self.variant, self.region = found, variant, found.region
        self.given = [var.type for var in self.region.body.params]
        self.made = [type_of(y) for y in self.region.body.yields]
        self.arrays = [at for at, kind in enumerate(self.given) if kind.is_array]
        self.refs = _listed(
            f"r{at}" if at in variant.inputs else "None" for at in range(len(self.given))
        )
        self.marks = _listed(f"m{at}" for at in variant.outputs)

    def tests(self) -> list[str]:
        """What follows the guard's checks, in their form: a line that starts with "?" must hold."""
        lines = ["level = state.level", "?level.has_entries"]
        lines.append("?(state.catching > 0) is catching")
        for at, (name, kind) in enumerate(zip(self.found.inputs, self.given, strict=True)):
            if at in self.variant.inputs:
                finder = (
                    f"level.find({name})" if kind.is_array else f"level.scalars.get(id({name}))"
                )
                lines.append(f"?(r{at} := {finder})")
            elif kind.is_inexact and kind.is_array:
                lines.append(f"?not level.find({name})")
            elif kind.is_inexact:
                lines.append(f"?id({name}) not in level.scalars")
        names = self.found.inputs
        for target in self.region.written:
            lines.append(f"?type(root_of({names[target]})) is ndarray")
            lines.append(f"?root_of({names[target]}).dtype == {names[target]}.dtype")
            others = (names[at] for at in self.arrays if at != target)
            lines += [f"?not may_share_memory({names[target]}, {other})" for other in others]
        return lines

    def run(self, failed: str) -> list[str]:
        found, variant, region = self.found, self.variant, self.region
        given = _listed(found.inputs)
        lines = [] if region.is_pure else ["level.is_pure = False"]
        lines += ["try:", f"    o = run({given})", "except Exception:", f"    {failed}"]
        lines += [f"k = ({_listed(found.kept)})"] if found.kept else []
        if unusual := self._unusual():
            finish = (
                f"level.finish(region, variant, ({given}), [{self.refs}], o)"
                if isinstance(variant, Reverse)
                else f"settled(region, ({given}), o, call_directly)"
            )
            lines += [f"if {unusual}:", f"    o = {finish}", f"    return {found.result}"]
        if not isinstance(variant, Reverse) or not variant.outputs:
            return [*lines, f"return {found.result}"]
        if variant.renewed:
            lines += ["o = list(o)", *(f"o[{at}] *= 1" for at in variant.renewed)]
        held = []
        for at in variant.outputs:
            if self.made[at].is_scalar:
                lines.append(f"m{at} = level.scalars[id(o[{at}])] = Slot()")
                held.append(f"o[{at}]")
            else:
                verb = "activate" if at in region.written.values() else "activate_new"
                lines.append(f"m{at} = level.{verb}(o[{at}])")
        saved = range(variant.passes.outputs, len(variant.passes.forward.body.yields))
        fields = _listed(f"r{at}" for at in variant.inputs) + self.marks
        fields += _listed(f"o[{at}]" for at in saved) + "state.place, " * (not region.has_lines)
        fields += _listed(held)  # so that their ids stay their own
        return [*lines, f"level.tape.append(Method(pull, ({fields})))", f"return {found.result}"]

    def _unusual(self) -> str:
        """A test for outputs that are not simply new values, or the inputs that were written to."""
        region, names = self.region, self.found.inputs
        tests = [f"o[{out}] is not {names[at]}" for at, out in region.written.items()]
        tests += [f"not {names[at]}.size" for at in region.written]
        tests += [f"o[{at}] is None" for at in self.variant.outputs if self.made[at].unset]
        others = [names[at] for at in self.arrays]
        for at in region.views:
            tests += [f"type(o[{at}]) is not ndarray", f"o[{at}].base is not None"]
            tests += [f"o[{at}] is {other}" for other in others]
            tests += [f"not o[{at}].size"] if at in self.variant.outputs else []
            others.append(f"o[{at}]")
        return " or ".join(tests)

    def pull(self) -> list[str]:
        variant, region = self.variant, self.region
        assert isinstance(variant, Reverse)
        count = len(variant.passes.forward.body.yields) - variant.passes.outputs
        saved = _listed(f"s{at}" for at in range(count))
        place = "None" if region.has_lines else "place"
        fields = _listed(f"r{at}" for at in variant.inputs) + self.marks + saved
        held = sum(self.made[at].is_scalar for at in variant.outputs)
        blanks = [None] * len(variant.outputs)
        general = f"region, variant, [{self.refs}], [{self.marks}], {blanks}, ({saved}), {place}"
        unusual = ["type(shadows) is not Shadows", "shadows.perform is not call_directly"]
        unusual += [f"r{at}.repeats" for at in variant.totals]
        unusual += self._shared_shadows()
        slots = [f"m{at}" + ".slot" * self.made[at].is_array for at in variant.outputs]
        return [
            "def pull(entry, shadows, careful):",
            f"    {fields}{'place, ' * (not region.has_lines)}{'_, ' * held}= entry",
            f"    if {' or '.join(unusual)}:",
            f"        return RegionPullback({general})(shadows, careful)",
            "    values = shadows.values",
            f"    if {' or '.join(f'{slot} in values' for slot in slots) or False}:",
            *_indented(self._undo(variant, saved), 2),
        ]

    def _direct(self, variant: Reverse) -> list[int]:
        """The inputs in whose shadows the backward pass works directly."""
        return [*variant.totals, *(at for at in self.region.written if at in variant.inputs)]

    def _shared_shadows(self) -> list[str]:
        assert isinstance(self.variant, Reverse)
        direct = self._direct(self.variant)
        return [f"r{a}.slot is r{b}.slot" for a in direct for b in direct if a < b]

    def _undo(self, variant: Reverse, saved: str) -> list[str]:
        region = self.region
        lines = [line for at in variant.totals for line in _shadow(f"t{at}", f"r{at}")]
        targets = {out: at for at, out in region.written.items()}
        seeds = [f"t{at}" for at in variant.totals]
        for at in variant.outputs:
            if at in targets:
                lines += _shadow(f"t{targets[at]}", f"m{at}")
                seeds.append(f"t{targets[at]}")
            elif self.made[at].is_scalar:
                seeds.append(f"values.pop(m{at}, 0.0)")
            else:
                lines += _shadow(f"g{at}", f"m{at}")
                seeds.append(f"g{at}")
        call = f"{_listed(f'd{at}' for at in variant.inputs)}= backward({_listed(seeds)}{saved})"
        lines.append("backward = variant.careful_backward if careful else variant.backward")
        lines += [call] if region.has_lines else _blaming(call)
        fresh = (at for at in variant.outputs if at not in targets and self.made[at].is_array)
        lines += [f"del values[m{at}.slot]" for at in fresh]
        return lines + self._deposit(variant.inputs, self._direct(variant))

    def _deposit(self, inputs: Sequence[int], direct: Sequence[int]) -> list[str]:
        lines = []
        for at in (at for at in inputs if self.given[at].is_array):
            # What is a view of a shadow that is about to change is copied first.
            for other in direct:
                is_own = f"d{at} is not t{at} and " * (at in direct)
                test = f"{is_own}may_share_memory(d{at}, t{other})"
                lines.append(f"if {test}: d{at} = d{at}.copy()")
        lines += [f"if d{at} is not t{at}: t{at}[...] = d{at}" for at in direct]
        for at in (at for at in inputs if at not in direct):
            lines.append(
                f"shadows.add(r{at}, d{at}, True)"
                if self.given[at].is_array
                else f"values[r{at}] = values[r{at}] + d{at} if r{at} in values else d{at}"
            )
        return lines


def _shadow(name: str, ref: str) -> list[str]:
    return [
        f"if {ref}.layout or ({name} := values.get({ref}.slot)) is None:",
        f"    {name} = shadows.get({ref})",
    ]


def _blaming(call: str) -> list[str]:
    """The call of a backward pass that quotes no line, and so has to be told the user's."""
    return [
        "before = careful and ORIGIN.get()",
        "try:",
        f"    {call}",
        "except Exception as error:",
        "    if place: note_pass(error, 'backward', Location(*place))",
        "    raise",
        "if careful: claim_origin(place, before)",
    ]
