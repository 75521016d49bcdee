"""Reading what the compiler makes of a function."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adcompiler import devices
from adcompiler.api import convergence
from adcompiler.api.derivatives import grad
from adcompiler.api.highlighting import Report, Source
from adcompiler.api.placeholders import FLOAT_VECTOR, stand_ins
from adcompiler.driver.standalone import Standalone, title_of
from adcompiler.driver.tangents import tangent_program
from adcompiler.driver.whole import AsAux, Whole, numbers_in
from adcompiler.errors import DifferentiationError, Location, Unsupported
from adcompiler.frontend import gradient_call
from adcompiler.frontend.variety import Leeway
from adcompiler.ir import analysis
from adcompiler.ir.nodes import Block, operations
from adcompiler.ir.printing import show
from adcompiler.modes import calls
from adcompiler.modes.gradient import Argnums, Gradient, compile_whole, each
from adcompiler.modes.products import differentiated
from adcompiler.runtime import outlines
from adcompiler.runtime.levels import Observer, state
from adcompiler.transform import partials
from adcompiler.transform.adjoint import tidy
from adcompiler.transform.batching.jacobians import seed_for
from adcompiler.trees import structure

STAGES = ("gradient", "backward", "tangent", "ir")
BACKENDS = ("numpy", "cupy")
NEEDS_EXAMPLES = "Give example arguments, and its regions are found by running it once."
USUAL_PATH = "Only its usual path is compiled. Should that raise, the call runs again as Python."
NEEDS_DEVICE = "Give CuPy arrays as examples, and its regions are found by running it once."


class _Summed:
    """The sum of a gradient's entries, which can be differentiated again."""

    differentiates = True

    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _total(self.function(*args, **kwargs))


def _total(tree: Any) -> Any:
    if isinstance(tree, dict):
        return _total(list(tree.values()))
    if isinstance(tree, list | tuple):
        return sum(_total(part) for part in tree if part is not None)
    if isinstance(tree, structure.Tangent) or hasattr(tree, "__dataclass_fields__"):
        return _total(structure.children(tree))
    return np.sum(tree)


class _Subject:
    """A function and the call of it that is being asked about."""

    def __init__(
        self,
        f: Any,
        examples: tuple[Any, ...],
        argnums: Argnums,
        has_aux: bool,
        jit: bool,
        order: int,
        backend: str = "numpy",
    ) -> None:
        if order < 1 or (order > 1 and has_aux):
            raise ValueError("order has to be at least 1, and exactly 1 with has_aux")
        gradient = grad(f, argnums, has_aux=has_aux, jit=jit)
        assert isinstance(gradient, Gradient)
        self.can_run, self.has_aux, self.jit = bool(examples), has_aux, jit
        self.for_device = backend == "cupy" and not devices.any_device(structure.leaves(examples))
        self.may_speculate = self.is_patient = True
        if self.for_device:
            self.can_run = False  # it would run on the host
        if examples:
            self._prepare(gradient, order, examples, {})
            return
        self._prepare(gradient, order, *stand_ins(f, each(gradient.argnums)))
        try:
            self.standalone()
        except (Unsupported, DifferentiationError):  # many functions need to know the rank
            self._prepare(gradient, order, *stand_ins(f, each(gradient.argnums), FLOAT_VECTOR))

    def _prepare(self, gradient: Gradient, order: int, args: Any, kwargs: Any) -> None:
        self.f, self.args, self.kwargs, self.argnums = gradient.prepared(args, kwargs)
        for _ in range(order - 1):
            self.f = _Summed(grad(self.f, self.argnums))
        self.name = title_of(gradient_call.innermost(self.f))

    def new_whole(self) -> gradient_call.GradientCall:
        leeway = Leeway(may_speculate=self.may_speculate, is_patient=self.is_patient)
        new = gradient_call.new_whole(self.f, leeway)
        new.inputs.for_device = self.for_device
        return new

    def lowered(self) -> gradient_call.GradientCall:
        if not isinstance(gradient_call.innermost(self.f), types.FunctionType):
            raise Unsupported(f"{self.name} is not written in Python")
        lowered = self.new_whole()
        gradient_call.lower_whole(lowered, self.args, self.kwargs, each(self.argnums), self.has_aux)
        lowered.inputs.block.yields = [lowered.value]
        tidy(lowered.inputs.block)
        if lowered.inputs.speculates and analysis.has_side_effects(lowered.inputs.block.statements):
            self.may_speculate = False  # it could not be run again
            return self.lowered()
        return lowered

    def standalone(self) -> Standalone:
        self.lowered()
        call = self.args, self.kwargs, self.argnums
        return compile_whole(self.new_whole(), *call, self.has_aux, self.jit)

    def tangent(self) -> str:
        whole = Whole(AsAux(self.f))
        whole.inputs.for_device = self.for_device
        whole.lower(self.args, self.kwargs, each(self.argnums))
        seeds = {leaf: seed_for(leaf, whole.body) for leaf in whole.call.leaves}
        count = len(numbers_in(differentiated(whole, self.has_aux)))
        program = tangent_program(whole, seeds, count, self.jit)
        program.emit()
        return program.module.text

    def observed(self, forward: bool = False) -> Observer:
        """Run it once, on copies of the examples, and see which regions it meets."""
        args = outlines.example_copy(list(self.args))
        state.observer = observer = Observer()
        try:
            if forward:
                tangents = [x if at in each(self.argnums) else None for at, x in enumerate(args)]
                calls.push(self.f, args, tangents, self.kwargs, self.has_aux)
            else:
                calls.pull(self.f, args, self.kwargs, each(self.argnums), self.has_aux)
        except DifferentiationError as error:
            observer.refusals.append(error)
        finally:
            state.observer = None
        return observer


def source(
    f: Callable[..., Any],
    /,
    *examples: Any,
    argnums: Argnums = 0,
    has_aux: bool = False,
    jit: bool = False,
    stage: str = "gradient",
    order: int = 1,
    backend: str = "numpy",
) -> str:
    """The code that is generated for `f`, for arguments of the same types as the examples.

    The stages are "gradient" (a whole module), "backward", "tangent" (forward mode) and "ir". At a
    higher order, what is differentiated is the sum of the entries of the gradient one order down.
    A function that is not one region is run once, and each of its regions is shown.

    >>> def square(x: float):
    ...     return x * x
    >>> "def square_value_and_grad(x):" in source(square)
    True
    """
    if stage not in STAGES:
        raise ValueError(f"stage has to be one of {', '.join(STAGES)}, not {stage!r}")
    if backend not in BACKENDS:
        raise ValueError(f"backend has to be one of {', '.join(BACKENDS)}, not {backend!r}")
    return Source(_text(_Subject(f, examples, argnums, has_aux, jit, order, backend), stage))


def _text(subject: _Subject, stage: str) -> str:
    try:
        if stage == "ir":
            return show(subject.name, subject.lowered().inputs.block)
        if stage == "tangent":
            return subject.tangent()
        made = subject.standalone()
        return made.module.text if stage == "gradient" else made.backward_text + "\n"
    except Unsupported as error:
        if not subject.can_run:
            reason = f"{subject.name} is not one region: {error.reason}"
            advice = NEEDS_DEVICE if subject.for_device else NEEDS_EXAMPLES
            raise DifferentiationError(reason, error.location, advice) from None
    except DifferentiationError:
        if not subject.can_run:
            raise
    observer = subject.observed(forward=stage == "tangent")
    if observer.refusals:
        raise observer.refusals[0]
    parts = [f"# {subject.name} runs as Python around these regions."]
    for variant, place in observer.regions.items():
        text = (
            show("region", variant.region.body)
            if stage == "ir"
            else variant.text(stage == "backward")
        )
        parts.append(f"# Region: {_lines(variant.region.body, place)}\n{text.strip()}")
    return "\n\n\n".join(parts) + "\n"


def explain(
    f: Callable[..., Any],
    /,
    *examples: Any,
    argnums: Argnums = 0,
    has_aux: bool = False,
    jit: bool = False,
) -> str:
    """Which lines compile as one region, where a region ends and why, and what would be refused.

    A function that is not one region is run once, on copies of the examples.

    >>> def square(x: float):
    ...     return x * x
    >>> explain(square).startswith("square compiles as one region")
    True
    """
    return Report(explained(f, examples, argnums, has_aux, jit)[0])


def explained(
    f: Any, examples: tuple[Any, ...], argnums: Argnums, has_aux: bool, jit: bool
) -> tuple[str, bool]:
    """The explanation, and whether anything is refused."""
    subject = _Subject(f, examples, argnums, has_aux, jit, 1)
    subject.is_patient = False  # as a call is
    refusals: list[DifferentiationError] = []
    try:
        lowered = subject.lowered()
        body = lowered.inputs.block
        refusals = list(partials.refusals(body.statements, lowered.leaves, lowered.value))
        where = _lines(body, gradient_call.location_of(subject.f))
        lines = [f"{subject.name} compiles as one region: {where}."]
        lines += [USUAL_PATH] if lowered.inputs.speculates else []
        lines += [] if refusals else getattr(subject.standalone(), "notes", [])
        lines += convergence.hint(convergence.active_places(body, lowered.leaves))
    except DifferentiationError as error:
        lines, refusals = [f"{subject.name} cannot be differentiated."], [error]
    except Unsupported as error:
        lines = [f"{subject.name} is not one region: {error.reason}"]
        lines += [error.location.render()] if error.location else []
        lines += ["Numba compiles the hot loops of its regions."] if jit else []
        if not subject.can_run:
            return "\n".join([*lines, NEEDS_EXAMPLES]) + "\n", False
        observer = subject.observed()
        regions = dict.fromkeys(
            _lines(v.region.body, place) for v, place in observer.regions.items()
        )
        heading = " around these regions:" if regions else "."
        lines += ["", f"It runs as Python{heading}", *(f"  {text}" for text in regions)]
        ends = [
            e
            for e in observer.ends
            if e.location
            and (e.reason, e.location.line)
            != (error.reason, error.location and error.location.line)
        ]
        reasons = dict.fromkeys(
            f"  {end.location.label}: {end.reason}" for end in ends if end.location
        )
        lines += ["", "Regions also end at:", *reasons] if reasons else []
        lines += convergence.hint(_active_places(observer))
        refusals = observer.refusals
    texts = dict.fromkeys(f"\nRefused: {error}" for error in refusals)
    return "\n".join([*lines, *(texts or ["Nothing is refused."])]) + "\n", bool(refusals)


def _active_places(observer: Observer) -> Iterator[Location]:
    for variant, place in observer.regions.items():
        body = variant.region.body
        yield from convergence.active_places(body, [body.params[at] for at in variant.inputs])
        yield from place.chain() if place else ()


def _lines(body: Block, fallback: Location | None) -> str:
    """Such as "model.py:3-9 in loss, model.py:14 in step"."""
    spans: dict[tuple[str, str], list[Location]] = {}
    for op in operations(body.statements):
        for place in op.location.chain() if op.location else ():
            spans.setdefault((place.filename, place.function), []).append(place)
    if not spans:
        return f"one operation at {fallback.label}" if fallback else "one operation"
    labels = []
    for places in spans.values():
        first, last = (pick(places, key=lambda place: place.line) for pick in (min, max))
        labels.append(
            first.label
            if first is last or first.line == last.line
            else first.label.replace(" in ", f"-{last.line} in ", 1)
        )
    return ", ".join(labels)
