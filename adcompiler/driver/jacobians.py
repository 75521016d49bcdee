"""The Jacobian of a whole call: which mode to take, and how many directions at a time."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from adcompiler.caches import Recent
from adcompiler.driver.lock import COMPILING
from adcompiler.driver.tangents import floats_in
from adcompiler.driver.whole import Program, Whole
from adcompiler.errors import DifferentiationError, Unsupported, contained
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    Block,
    Function,
    Loop,
    Op,
    Var,
    blocks_of,
    clone,
    operations,
    variables,
    walk,
)
from adcompiler.ir.types import INT, OPAQUE
from adcompiler.transform.adjoint import tidy
from adcompiler.transform.batching.jacobians import Linear, directions, linearised

FEW = 16  # directions, which are not worth dividing or measuring
CALL = 8  # operations on Python's floats that take as long as one on a short array
BATCH = 2**18  # elements in the largest array of a batch, unless the result is far larger


def batch_length(width: int, entries: int) -> int:
    """How many directions to take at once, if each needs arrays of this size."""
    return max(1, max(BATCH, entries // 16) // max(width, 1))


def in_batches(total: int, length: int, run: Callable[[int, int], Sequence[Any]]) -> Sequence[Any]:
    """What `run(first, count)` gives for all directions, joined along the first axis."""
    if total <= length:
        return run(0, total)
    joined: list[Any] = []
    for first in range(0, total, length):
        parts = run(first, min(length, total - first))
        joined = joined or [np.empty((total, *x.shape[1:]), x.dtype) for x in parts]
        for whole, part in zip(joined, parts, strict=True):
            whole[first : first + length] = part
    return joined


def memoised(make: Callable[..., Program]) -> Callable[..., Program]:
    """For what is compiled only when a call needs it. A failure is not tried again."""

    @functools.cache
    def attempt(*options: Any) -> Program | Unsupported:
        try:
            with COMPILING, contained():
                return make(*options)
        except (Unsupported, DifferentiationError) as error:
            return Unsupported(error.reason)

    def program(*options: Any) -> Program:
        if isinstance(found := attempt(*options), Unsupported):
            raise Unsupported(found.reason)
        return found

    return program


def linear_copy(whole: Whole, is_forward: bool) -> tuple[Builder, Linear]:
    """A copy of the call with its derivative. It still yields the outputs."""
    mapping: dict[Var, Var] = {}
    b = Builder(clone(whole.body, mapping))
    inputs = [mapping[leaf] for leaf in whole.call.leaves]
    return b, linearised(b, 0, inputs, floats_in(b.block.yields), is_forward)


def shared_out(rows: Any, leaves: Sequence[Any]) -> Iterator[Any]:
    """The part of each flat direction that belongs to each leaf, in new memory."""
    edges = itertools.pairwise(itertools.accumulate(map(np.size, leaves), initial=0))
    for leaf, (start, stop) in zip(leaves, edges, strict=True):
        part = np.array(rows[:, start:stop], np.result_type(leaf))
        yield part.reshape(len(rows), *np.shape(leaf))


class Apart:
    """Forward mode with a run for each direction. For a few, loops over numbers are quicker so."""

    def __init__(self, whole: Whole, jit: bool) -> None:
        body = self.body = whole.body
        loops = [s for s in body.statements if isinstance(s, Loop)]
        results = (var for op in operations(loops) if op.fn not in p.UPDATES for var in op.results)
        is_scalar = loops and not any(var.type.is_array for var in results)
        self.most = CALL if is_scalar and not jit else 0
        self.leaves = [body.params.index(leaf) for leaf in whole.call.leaves]
        self.program = memoised(functools.partial(self._program, whole))

    @staticmethod
    def _program(whole: Whole) -> Program:
        b, linear = linear_copy(whole, is_forward=True)
        b.block.params += linear.seeds
        b.block.yields += linear.derivatives
        tidy(b.block)
        return Program(Function(f"{whole.name}_tangent", b.block))

    def __call__(self, inputs: Sequence[Any], rows: Any) -> list[Any]:
        """The outputs, then batches of their tangents."""
        values, seeds = len(self.body.yields), shared_out(rows, [inputs[at] for at in self.leaves])
        runs = [self.program().run([*inputs, *own], values) for own in zip(*seeds, strict=True)]
        return [*runs[0][:values], *map(np.array, zip(*(r[values:] for r in runs), strict=True))]


def parameter(body: Block, name: str, kind: Any) -> Var:
    body.params.append(var := Var(kind, body, name))
    return var


class Dense:
    """Gives the outputs, whether it went forwards, and a batch of derivatives for each target."""

    def __init__(self, whole: Whole, mode: str, jit: bool) -> None:
        self.whole, self.mode, self.jit = whole, mode, jit
        body = whole.body
        self.values = len(body.yields)
        self.arrays = [at for at, var in enumerate(body.params) if var.type.is_array]
        self.apart = Apart(whole, jit)
        self.leaves = self.apart.leaves
        self.primal = Program(Function(whole.name, body))
        self.program = memoised(self._program)
        self.survey = memoised(self._survey)
        self.plans: Recent[Any, tuple[bool, int | None]] = Recent()

    def __call__(self, inputs: Sequence[Any]) -> tuple[Sequence[Any], bool, Sequence[Any]]:
        shapes = tuple([inputs[at].shape for at in self.arrays])
        is_forward, length = self.plans.get(shapes) or self.plans.setdefault(
            shapes, self.plan(inputs)
        )
        values, columns = self.values, self.apart.most and self.columns(inputs)
        if is_forward and 0 < columns <= self.apart.most:
            results = self.apart(inputs, np.eye(columns))
            return results[:values], True, results[values:]
        program = self.program(is_forward, length is not None)
        if length is None:
            results = program.run(inputs, values)
            return results[:values], is_forward, results[values:]
        outputs, columns, rows = self.sizes(inputs)

        def run(first: int, count: int) -> Any:
            return program.run([*inputs, first, count], values)[values:]

        return outputs, is_forward, in_batches(columns if is_forward else rows, length, run)

    def sizes(self, inputs: Sequence[Any]) -> tuple[Sequence[Any], int, int]:
        """The outputs, and the numbers of columns and of rows."""
        with np.errstate(all="ignore"):
            outputs = self.primal.fast(*inputs)
        rows = sum(np.size(y) for y in outputs if np.result_type(y).kind == "f")
        return outputs, self.columns(inputs), rows

    def columns(self, inputs: Sequence[Any]) -> int:
        return sum(np.size(inputs[at]) for at in self.leaves)

    def plan(self, inputs: Sequence[Any]) -> tuple[bool, int | None]:
        """The mode, and the length of a batch unless one will do."""
        _, columns, rows = self.sizes(inputs)
        first = self.mode == "forward" or (self.mode == "auto" and columns <= rows)
        # Backwards, the rows of a tall matrix may all come from one pass.
        is_open = self.mode == "auto" and rows > 2 * columns and rows > FEW**2
        totals = {first: columns if first else rows} | ({False: rows} if is_open else {})
        if max(totals.values()) <= FEW:
            return first, None
        tallies = {is_forward: self.measured(is_forward, inputs) for is_forward in totals}
        best = min(totals, key=lambda mode: totals[mode] * tallies[mode].work)
        length = batch_length(tallies[best].widest + tallies[best].saved, rows * columns)
        return best, length if length < totals[best] else None

    def measured(self, is_forward: bool, inputs: Sequence[Any]) -> Tally:
        tally = Tally()
        try:
            with np.errstate(all="ignore"):
                self.survey(is_forward).fast(*inputs, 0, 1, tally)
        except (ArithmeticError, ValueError, Unsupported):
            tally.work = math.inf
        return tally

    def _program(self, is_forward: bool, in_parts: bool) -> Program:
        b, linear = linear_copy(self.whole, is_forward)
        body = b.block
        span = [parameter(body, name, INT) for name in ("first", "count") if in_parts]
        body.yields = directions(b, linear, body.yields, *span)
        tidy(body)
        name = f"{self.whole.name}_{'columns' if is_forward else 'rows'}"
        return Program(Function(name, body), self.jit, is_batched=True)

    def _survey(self, is_forward: bool) -> Program:
        function = self.program(is_forward, True).function
        return surveyed(function, function.body.params[-1])


class Tally:
    """In elements for each direction: all that is computed, the largest array, and the tapes."""

    def __init__(self) -> None:
        self.work: float = 0
        self.widest = self.saved = 0


def _computed(tally: Tally, batch: Any) -> None:
    tally.work += batch.size
    tally.widest = max(tally.widest, batch.size)


def _saved(tally: Tally, batch: Any) -> None:
    tally.saved += batch.size


def surveyed(function: Function, count: Any) -> Program:
    """The function with a `Tally` as its last parameter, for the batches of length `count`."""
    body = clone(function.body, {})
    tally = parameter(body, "tally", OPAQUE)

    def notes(op: Op) -> Iterator[Op]:
        seen = op.args[1:] if op.fn is p.push or op.fn in p.UPDATES else op.results
        for var in variables(seen):
            if var.type.is_array and var.type.rank and var.type.dims[0] == count:  # type: ignore[index]
                yield Op(
                    _saved if op.fn is p.push else _computed,
                    (tally, var),
                    {},
                    [],
                    None,
                    effect=True,
                )

    for block in (body, *(inner for s in list(walk(body.statements)) for inner in blocks_of(s))):
        block.statements = [
            new for s in block.statements for new in (s, *(notes(s) if isinstance(s, Op) else ()))
        ]
    return Program(Function(function.name, body))
