"""Rows or columns of a Jacobian: one derivative of the code, batched over its directions."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.errors import Unsupported
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Operand, Var, type_of
from adcompiler.ir.types import FLOAT
from adcompiler.transform.batching.batch import Batch
from adcompiler.transform.batching.sweep import Marked, rank_of
from adcompiler.transform.batching.values import ALL, Diagonal
from adcompiler.transform.forward import forward
from adcompiler.transform.partials import derivative_type, name_after
from adcompiler.transform.reverse import reverse


def seed_for(primal: Operand, block: Block) -> Var:
    seed = Var(derivative_type(type_of(primal)), block)
    if isinstance(primal, Var):
        name_after(seed, primal)
    return seed


@dataclass
class Linear:
    """The statements from `start` on take the seeds of the sources to the targets' derivatives."""

    start: int
    sources: Sequence[Operand]
    seeds: list[Var]
    derivatives: list[Operand]


def linearised(
    b: Builder, start: int, inputs: list[Var], outputs: list[Operand], is_forward: bool
) -> Linear:
    kinds = [type_of(x) for x in (*inputs, *outputs)]
    if not outputs or any(t.is_complex or not t.is_numeric or t.device for t in kinds):
        raise Unsupported("the Jacobian is not one of real arrays on the host")
    sources = inputs if is_forward else outputs
    seeds = [seed_for(source, b.block) for source in sources]
    if is_forward:
        tangents = forward(b, start, dict(zip(inputs, seeds, strict=True)), outputs)
        return Linear(start, sources, seeds, tangents)
    cotangents, middle = reverse(b, start, inputs, list(zip(outputs, seeds, strict=True)))
    return Linear(middle, sources, seeds, cotangents)


def edges_of(b: Builder, parts: Sequence[Operand]) -> list[Any]:
    """Where each part begins if all are laid end to end, and where the last one ends."""
    edges: list[Any] = [0]
    for part in parts:
        rank = rank_of(part)
        size = b.apply(len if rank == 1 else np.size, part) if rank else 1
        edges.append(b.apply(operator.add, edges[-1], size))
    return edges


def directions(
    b: Builder,
    linear: Linear,
    kept: list[Operand],
    first: Var | None = None,
    count: Var | None = None,
) -> list[Any]:
    """The values to be `kept`, and batches of the derivatives along rows of the identity.

    Those are `count` rows from `first` on, or all of them.
    """
    s = Batch(b, linear.start)
    with b.deriving():
        edges = edges_of(b, linear.sources)
        s.first, s.count = first or 0, count or edges[-1]
        (seed, *others), depth = linear.seeds, b.block.depth
        if not others and seed.type.rank == 1:
            one = b.apply(p.cast, 1.0, seed.type.dtype) if seed.type.dtype != FLOAT.dtype else 1.0
            ones = b.apply(support.spread, one, b.shape(linear.sources[0]))
            seeds: dict[Var, Marked] = {seed: Diagonal(ones, seed.type, -1, depth)}
        else:
            ones = b.apply(support.spread, 1.0, (edges[-1],))
            rows = s.lift(Diagonal(ones, type_of(ones), -1, depth))
            seeds = _shared_out(s, linear, rows, edges)
    found = s.together(seeds, linear.derivatives)
    return [*s.given(kept), *found]


def products(b: Builder, linear: Linear, kept: list[Operand], rows: Var) -> list[Any]:
    """The same along the rows of a matrix."""
    s = Batch(b, linear.start)
    with b.deriving():
        s.count = b.apply(len, rows)
        seeds = _shared_out(s, linear, rows, edges_of(b, linear.sources))
    found = s.together(seeds, linear.derivatives)
    return [*s.given(kept), *found]


def _shared_out(s: Batch, linear: Linear, rows: Var, edges: list[Any]) -> dict[Var, Marked]:
    seeds = {}
    for at, (seed, source) in enumerate(zip(linear.seeds, linear.sources, strict=True)):
        part: Any = rows if len(edges) == 2 else s.at(rows, (ALL, slice(*edges[at : at + 2])))
        if seed.type.rank != 1:
            part = s.b.apply(np.reshape, part, (s.count, *s.lengths(source)))
        if part.type.dtype != seed.type.dtype:
            part = s.b.apply(p.cast, part, seed.type.dtype)
        part.hint = part.hint or seed.hint
        seeds[seed] = Marked(s.typed(part, s.new_type(seed.type)), seed.type)
    return seeds
