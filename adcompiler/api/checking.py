"""Checking derivatives against finite differences."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.api.controls import HOOK_IN_FORWARD_MODE
from adcompiler.api.derivatives import grad, jvp
from adcompiler.errors import DifferentiationError
from adcompiler.modes.gradient import Argnums, Gradient, each
from adcompiler.runtime import outlines
from adcompiler.runtime.outlines import Outline
from adcompiler.runtime.shadows import call_directly
from adcompiler.trees import structure

# As multiples of a leaf's size. One that agrees is enough: the others may meet a kink or noise.
STEPS = (1e-4, 1e-6, 1e-2, 1e-3, 1e-5, 1e-7)
ORDINALS = {1: "first", 2: "second", 3: "third"}


def check_grads(f: Callable[..., Any], /, *args: Any, argnums: Argnums = 0, order: int = 2) -> None:
    """Raise AssertionError, naming the argument, if a derivative disagrees with finite differences.

    Both modes are checked, leaf by leaf along random directions. The result may be any tree.

    >>> def wave(x):
    ...     return np.sin(x) * x
    >>> check_grads(wave, np.arange(3.0))
    """
    if order < 1:
        raise ValueError("order has to be at least 1")
    gradient = grad(f, argnums)
    assert isinstance(gradient, Gradient)
    function, arguments, options, positions = gradient.prepared(args, {})
    gradient.require_leaves(function, arguments, positions)
    function = functools.partial(function, **options) if options else function
    names = dict(zip(each(positions), each(gradient.argnums), strict=True))
    rng = np.random.default_rng(0)
    for level in range(1, order + 1):
        result = function(*outlines.by_value(arguments, call_directly))
        if not structure.has_leaves(result):
            raise ValueError(
                f"the function returned {outlines.describe(result)}, with no floats to check"
            )
        weights = [_direction(leaf, rng, 1.0) for leaf in Outline.of(result).leaves()]
        scalar = functools.partial(_weighted, function, weights)
        precision = max(
            np.finfo(np.result_type(x)).eps
            for x in structure.leaves((weights, [arguments[at] for at in names]))
        )
        for at, name in names.items():
            title = f"the {ORDINALS.get(level, f'order {level}')} derivative for argument {name}"
            _check_argument(scalar, arguments, at, title, float(precision), rng)
        function = grad(scalar, tuple(names))


def _direction(leaf: Any, rng: np.random.Generator, size: Any) -> Any:
    values = rng.normal(size=np.shape(leaf))
    if np.iscomplexobj(leaf):
        values = values + 1j * rng.normal(size=np.shape(leaf))
    return outlines.like(leaf, size * values, call_directly)


def _weighted(f: Any, weights: list[Any], /, *args: Any) -> Any:
    found: list[Any] = []
    structure.tree_map(found.append, f(*args))
    return sum(np.sum(np.real(w * leaf)) for w, leaf in zip(weights, found, strict=True)) + 0.0


def _check_argument(
    f: Any, args: tuple[Any, ...], at: int, title: str, precision: float, rng: Any
) -> None:
    # A step that is lost to rounding would agree with any derivative of zero.
    usable = [step for step in STEPS if step**2 > precision] or [max(STEPS)]
    outline, tolerance = Outline.of(args[at]), precision**0.4
    leaves = list(outline.leaves())
    gradient = list(outline.match(grad(f, at)(*outlines.by_value(args, call_directly))))
    value = float(abs(f(*outlines.by_value(args, call_directly))))
    groups = np.array_split(np.arange(len(leaves)), min(len(leaves), 16))
    for group in groups:
        steps = [
            _direction(
                leaf, rng, (float(np.mean(abs(leaf))) or 1) if k in group and np.size(leaf) else 0
            )
            for k, leaf in enumerate(leaves)
        ]
        terms = [np.real(np.conj(g) * step) for g, step in zip(gradient, steps, strict=True)]
        found = {"reverse": float(sum(np.sum(term) for term in terms))}
        tangent = outline.derivative(iter(steps))
        try:
            tangents = [tangent if k == at else None for k in range(len(args))]
            found["forward"] = float(jvp(f, outlines.by_value(args, call_directly), tangents)[1])
        except DifferentiationError as error:
            if error.reason != HOOK_IN_FORWARD_MODE:
                raise
        estimates = functools.cache(functools.partial(_difference, f, args, at, tangent))
        scale = float(np.sqrt(sum(np.sum(term**2) for term in terms)))
        for mode, slope in found.items():
            allowed = 20 * tolerance * max(scale, abs(slope)) + min(1e4 * precision, 1e-4) * value
            if not scale:  # at a stationary point, the estimates only shrink with the step
                allowed += 1e-3 * abs(estimates(max(STEPS)))
            if not any(abs(estimates(step) - slope) <= allowed for step in usable):
                place = f", leaf {group[0]}" if len(leaves) > 1 else ""
                raise AssertionError(
                    f"{title}{place} is wrong in {mode} mode: along a random direction it is "
                    f"{slope:.8g}, but finite differences give {estimates(usable[0]):.8g}"
                )


def _difference(f: Any, args: tuple[Any, ...], at: int, tangent: Any, step: float) -> float:
    def shifted(k: int) -> float:
        copies = list(outlines.by_value(args, call_directly))
        copies[at] = structure.tree_map(
            lambda x, d: outlines.like(x, x + k * step * d, call_directly), copies[at], tangent
        )
        return float(f(*copies))

    try:
        with np.errstate(all="ignore"):
            return (8 * (shifted(1) - shifted(-1)) - (shifted(2) - shifted(-2))) / (12 * step)
    except (ArithmeticError, ValueError):  # the step left the function's domain
        return float("nan")
