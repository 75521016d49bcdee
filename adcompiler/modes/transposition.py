"""Getting one mode's rule from the other's. Each is a linear map, whose own vjp is the other."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from adcompiler.modes import calls
from adcompiler.runtime import outlines
from adcompiler.runtime.levels import entered
from adcompiler.runtime.outlines import Outline
from adcompiler.runtime.shadows import call_directly
from adcompiler.trees import structure

# Solvers inside a rule are linear only to their tolerance, so the checks are loose.
SLACK = 0.01
# It takes a derivative, and gives a list of leaves or None, and whatever else it found.
LinearMap = Callable[[Any], tuple[list[Any], Any]]


def transposed(
    linear: LinearMap, domain: Outline, failure: Callable[[], Exception]
) -> tuple[Callable[[list[Any]], Any], Any]:
    """The transpose of a map from derivatives of `domain`, and the map's other result."""
    probes = [_probe(domain, which) for which in range(3)]
    images, back, other = calls.pull(linear, probes[:1], {}, [0], True)
    with entered(None), np.errstate(all="ignore"):
        more = [calls.pull(linear, [probe], {}, [0], True)[0] for probe in probes[1:]]
        is_linear = all(map(_cancel, zip(images, *more, strict=True)))
    if not is_linear:
        raise failure()

    def transpose(seeds: list[Any]) -> Any:
        seeds = [None if image is None else seed for image, seed in zip(images, seeds, strict=True)]
        (found,) = back(seeds)
        with entered(None), np.errstate(all="ignore"):
            flat = Outline.of(found).leaves(), Outline.of(probes[0]).leaves()
            is_lost = _differ(zip(seeds, images, strict=True), zip(*flat, strict=True))
        if is_lost:
            raise failure()
        return found

    return transpose, other


def _probe(domain: Outline, which: int) -> Any:
    """One of three derivatives that add up to zero. At zero itself, a solver would stop at once."""
    leaves, start = [], 1
    for leaf in domain.leaves():
        places = np.arange(start, start := start + np.size(leaf)).reshape(np.shape(leaf))
        values = 3 * np.exp(1j * (places * (1 + places / np.pi) + which * 2 * np.pi / 3))
        leaves.append(outlines.like(leaf, values, call_directly))
    return domain.derivative(iter(leaves))


def _cancel(images: Iterable[Any]) -> bool:
    """Whether these add up to zero, element by element."""
    terms = [image for image in images if structure.is_leaf(image) and np.size(image)]
    if not terms:
        return True
    size = sum(map(abs, terms))
    allowed = SLACK * (size + 0.1 * np.max(size)) + _noise(size)
    return not np.any(abs(sum(terms)) > allowed)


def _differ(left: Iterable[tuple[Any, Any]], right: Iterable[tuple[Any, Any]]) -> bool:
    """Whether two inner products, given as pairs of leaves, differ by more than rounding."""
    gap = allowed = 0.0
    for sign, pairs in ((1, left), (-1, right)):
        for cotangent, tangent in pairs:
            if cotangent is not None and structure.is_leaf(tangent):
                terms = cotangent.conjugate() * tangent
                gap += sign * float(np.sum(terms).real)
                allowed += float(np.sum(SLACK * abs(terms) + _noise(tangent) * abs(cotangent)))
    return abs(gap) > allowed


def _noise(leaf: Any) -> float:
    return 100 * float(np.finfo(np.result_type(leaf)).eps)
