"""Jacobians from batches of directions: through a direct entry, or else through a level."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.driver.jacobians import Dense, batch_length, in_batches, shared_out
from adcompiler.driver.whole import Whole
from adcompiler.errors import Unsupported
from adcompiler.modes import calls
from adcompiler.modes.entries import Entry
from adcompiler.runtime.batches import Batched, BatchedLevel, OneAtATime, Regions, undo_all
from adcompiler.runtime.outlines import Outline
from adcompiler.twin.dispatch import call

Blocks = list[list[Any]]  # by leaf of the result, then by leaf of the argument


def blocks_of(xs: list[Any], ys: list[Any], is_forward: bool, batches: Sequence[Any]) -> Blocks:
    """Cut up batches of derivatives, of which there is one for each target."""
    sources, found = xs if is_forward else ys, []
    for batch in batches:
        first, inner, row = 0, batch.shape[1:], []
        for source in sources:
            shape, size = getattr(source, "shape", ()), getattr(source, "size", 1)
            block = batch[first : (first := first + size)].reshape(shape + inner)
            if is_forward and shape and inner:
                block = block.transpose(*range(len(shape), block.ndim), *range(len(shape)))
            row.append(block if block.ndim else block[()])
        found.append(row)
    return found if is_forward else [[row[at] for row in found] for at in range(len(ys))]


def _compile(
    whole: Whole, args: Any, kwargs: Any, more: None, chosen: Any, mode: str, jit: bool
) -> Callable[..., Any]:
    whole.lower(args, kwargs, chosen)
    whole.require_plain()
    dense = Dense(whole, mode, whole.takes_kernels(jit))
    build = whole.builder(whole.spelled_result())

    def entry(*inputs: Any) -> tuple[Outline, Blocks]:
        outputs, is_forward, batches = dense(inputs)
        y, xs = Outline.of(build(outputs)), [inputs[at] for at in dense.leaves]
        return y, blocks_of(xs, list(y.leaves()), is_forward, batches)

    return entry


DIRECT = Entry(_compile)


def size_of(leaves: Any) -> int:
    return sum(map(np.size, leaves))


def _read(shadows: Batched, refs: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
    return [
        np.array(
            (np.asarray if np.iscomplexobj(leaf) else np.real)(shadows.get(ref)),
            np.result_type(leaf),
        )
        if ref and shadows.has(ref)
        else shadows.zeros(None, np.shape(leaf), np.result_type(leaf))
        for ref, leaf in zip(refs, leaves, strict=True)
    ]


def pulled(pullback: calls.Pullback, rows: Any) -> list[Any]:
    """For each leaf of the arguments, its cotangents for these flat directions."""
    ys = list(pullback.y.leaves())
    xs = [leaf for outline in pullback.arguments for leaf in outline.leaves()]

    def run(careful: bool) -> list[Any]:
        shadows = Batched({}, len(rows))
        for ref, seed in zip(pullback.outputs, shared_out(rows, ys), strict=True):
            shadows.add(ref, seed, mine=True)
        calls.run_backward([functools.partial(undo_all, pullback.tape)], shadows, careful)
        return _read(shadows, pullback.inputs, xs)

    try:
        if pullback.repeatable and support.finite(*(found := run(careful=False))):
            return found
    except (ArithmeticError, ValueError):
        pass
    support.ORIGIN.set(None)
    found = run(careful=True)
    if pullback.withheld and not support.finite(*found):
        raise pullback.withheld
    support.warn_unless_finite(ys, *found)
    return found


class Pushforward:
    """Forward mode from the tape of a pullback, so that the function does not run again."""

    def __init__(self, pullback: calls.Pullback) -> None:
        self.pullback = pullback
        self.transposed: calls.Pullback | None = None

    def __call__(self, rows: Any) -> list[Any]:
        """For each leaf of the result, its tangents for these flat directions."""
        if not self.transposed:
            with contextlib.suppress(OneAtATime, Unsupported, ArithmeticError, ValueError):
                if support.finite(*(found := self.replayed(rows))):
                    return found
            zeros = self.pullback.y.derivative(map(_zero, self.pullback.y.leaves()))
            self.transposed = calls.pull(self.pullback, (zeros,), {}, [0], False)[1]
        return pulled(self.transposed, rows)

    def replayed(self, rows: Any) -> list[Any]:
        """The quick way, for a tape of regions alone."""
        pullback, shadows = self.pullback, Batched({}, len(rows))
        xs = [leaf for outline in pullback.arguments for leaf in outline.leaves()]
        for ref, seed in zip(pullback.inputs, shared_out(rows, xs), strict=True):
            shadows.add(ref, seed, mine=True)
        with np.errstate(all="ignore"):
            Regions(pullback.tape).replay(shadows, pullback.outputs)
        return _read(shadows, pullback.outputs, list(pullback.y.leaves()))


def _zero(leaf: Any) -> Any:
    return np.zeros_like(leaf) if isinstance(leaf, np.ndarray) else type(leaf)(0)


def from_pullback(pullback: calls.Pullback, is_forward: bool) -> Sequence[Any]:
    """Batches for all columns, or for all rows."""
    rows = size_of(pullback.y.leaves())
    columns = sum(size_of(outline.leaves()) for outline in pullback.arguments)
    length = batch_length(max(rows, columns), rows * columns)
    total = columns if is_forward else rows
    linear = Pushforward(pullback) if is_forward else functools.partial(pulled, pullback)
    return in_batches(total, length, lambda at, count: linear(np.eye(count, total, at)))


def all_columns(
    f: Any, args: Any, kwargs: Any, chosen: Sequence[int], count: int, jit: bool
) -> tuple[Outline, list[Any]]:
    """The result, and the tangents of its leaves. They are one batch, so that `f` runs once."""
    level = BatchedLevel(call, count, jit)
    made = calls.Call(level, f, args, kwargs, chosen)
    xs = [leaf for outline in made.outlines for leaf in outline.leaves()]
    for leaf, seed in zip(xs, shared_out(np.eye(count), xs), strict=True):
        level.batched.add(level.activate(leaf), seed, mine=True)
    support.ORIGIN.set(None)
    result, _ = made.run(False)
    calls.require_visible(level, made, result)
    ys = list((y := Outline.of(result, level.is_active)).leaves())
    found = _read(level.batched, [level.find(leaf) for leaf in ys], ys)
    if (withheld := getattr(level, "withheld", None)) and not support.finite(*found):
        raise withheld
    support.warn_unless_finite(ys, *found)
    return y, found
