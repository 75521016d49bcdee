"""The sparse Jacobian of a whole call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from adcompiler.driver.colouring import Colouring, Colourings
from adcompiler.driver.jacobians import Apart, linear_copy, memoised, parameter
from adcompiler.driver.whole import Program, Whole
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import (
    Block,
    Function,
    If,
    Op,
    Statement,
    Var,
    blocks_of,
    clone,
    operands_of,
    operations,
    variables,
    walk,
)
from adcompiler.ir.types import FLOAT, OPAQUE, Form, Type
from adcompiler.transform.adjoint import tidy
from adcompiler.transform.batching.batch import has_one_shape
from adcompiler.transform.batching.jacobians import products
from adcompiler.transform.batching.patterns import Patterns
from adcompiler.transform.batching.sets import Sets
from adcompiler.transform.batching.sweep import SHAPE_ONLY, Marked, downstream


def patterns_over(body: Block, seeds: Sequence[Var], outputs: Sequence[Any]) -> None:
    """Make a block take the numbers of sets for those seeds, then the sets, and yield numbers."""
    s = Patterns(Builder(body), 0, parameter(body, "sets", OPAQUE))
    marked = {
        seed: Marked(Var(s.new_type(seed.type), body, seed.name), seed.type) for seed in seeds
    }
    body.params = [marked[var].var if var in marked else var for var in body.params]
    s.b.reindex(body)
    found = s.run(marked, outputs)
    with s.b.deriving():
        body.yields = [s.lift(x) for x in found]
    tidy(body)


def outline_of(value: Any) -> Any:
    """All of a value but its floats, in a form that can be compared."""
    if isinstance(value, list | tuple):
        return [outline_of(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, None if value.dtype.kind in "fc" else value.tobytes()
    return type(value) if isinstance(value, float | complex | np.inexact) else value


def _note(log: list[Any], value: Any) -> None:
    log.append(value if isinstance(value, float) else outline_of(value))


def grounds_of(detection: Function, seeds: slice) -> Block:
    """Code that logs all that the detection reads. It takes the log as one more parameter."""
    body = clone(detection.body, {})
    numbers = downstream(body.statements, [*body.params[seeds], body.params[-1]])
    log = parameter(body, "log", OPAQUE)

    def notes(values: Any) -> Iterator[Statement]:
        for var in dict.fromkeys(variables(values)):
            if var not in numbers and var.type.form is not Form.OBJECT:
                yield Op(_note, (log, var), {}, [], None, effect=True)

    def visit(block: Block) -> None:
        statements, block.statements = block.statements, []
        for s in statements:
            if any(numbers.intersection(inner.results) for inner in walk([s])):
                block.statements += notes(
                    s.bounds if not isinstance(s, Op | If) else operands_of(s)
                )
                for inner in blocks_of(s):
                    visit(inner)
                    inner.statements += notes(getattr(s, "going", None))
            block.statements.append(s)

    visit(body)
    body.yields = []
    tidy(body)
    return body


def ignores(statements: list[Statement], contents: list[Var]) -> bool:
    """Whether no note, no path and no shape depends on what these hold."""
    varying = downstream(statements, contents)
    for s in walk(statements):
        if not isinstance(s, Op):
            if varying.intersection(
                variables(s.test if isinstance(s, If) else (s.bounds, s.going))
            ):
                return False
    for op in operations(statements):
        given = [var for var in variables(operands_of(op)) if var in varying]
        if given and op.fn not in SHAPE_ONLY and op.fn not in (p.push, p.pop):
            if op.fn is _note or not has_one_shape(op, [var.type for var in given]):
                return False
    return True


class Sparse:
    def __init__(self, whole: Whole, mode: str, jit: bool) -> None:
        self.whole, self.mode, self.jit = whole, mode, jit
        params = whole.body.params
        self.leaf = params.index(whole.call.leaves[0])
        self.arrays = [at for at, var in enumerate(params) if var.type.is_array]
        self.ints = [at for at, var in enumerate(params) if var.type.is_int]
        b, linear = linear_copy(whole, is_forward=True)
        b.block.params += linear.seeds
        patterns_over(b.block, linear.seeds, linear.derivatives)
        self.detection = Program(Function(f"{whole.name}_pattern", b.block))
        grounds = grounds_of(self.detection.function, slice(-2, -1))
        contents = [x for x in grounds.params[:-3] if not x.type.is_int]
        is_fixed = ignores(grounds.statements, contents) and not any(x.type.item for x in contents)
        self.grounds = None if is_fixed else Program(Function(f"{whole.name}_grounds", grounds))
        self.program = memoised(self._program)
        self.apart = Apart(whole, jit)
        self.kept = Colourings()

    def _program(self, is_forward: bool) -> Program:
        b, linear = linear_copy(self.whole, is_forward)
        rows = parameter(b.block, "directions", Type(Form.ARRAY, FLOAT.dtype, (None, None)))
        b.block.yields = products(b, linear, b.block.yields, rows)
        tidy(b.block)
        return Program(Function(f"{self.whole.name}_colours", b.block), self.jit, is_batched=True)

    def __call__(self, *inputs: Any) -> Any:
        def products(is_forward: bool, directions: Any) -> Any:
            if is_forward and len(directions) <= self.apart.most:
                return self.apart(inputs, directions)[1]
            return self.program(is_forward).run([*inputs, directions], 1)[1]

        return self.colouring(inputs).matrix(products, inputs[self.leaf].dtype)

    def colouring(self, inputs: Sequence[Any]) -> Colouring:
        x = inputs[self.leaf]
        key = [inputs[at].shape for at in self.arrays] + [inputs[at] for at in self.ints]

        def run(program: Program, *more: Any) -> tuple[Sets, Any]:
            sets, numbers = Sets(x.size), np.arange(1.0, x.size + 1).reshape(x.shape)
            with np.errstate(all="ignore"):
                return sets, program.careful(*inputs, numbers, sets, *more)

        if self.grounds:
            run(self.grounds, key)

        def detect() -> Any:
            sets, (numbers,) = run(self.detection)
            return sets.matrix(numbers)

        return self.kept.colouring(key, self.mode, detect)
