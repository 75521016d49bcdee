"""The sparse Jacobian of a whole call. A pattern is kept while all that it rests on is unchanged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from adcompiler.driver.colouring import Colouring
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

KEPT = 4  # patterns for each function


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


def _note(log: list[Any], value: Any) -> None:
    is_array = isinstance(value, np.ndarray)
    if isinstance(value, list):
        log.append(
            [
                np.shape(item) if np.result_type(item).kind in "fc" else np.array(item).tolist()
                for item in value
            ]
        )
    elif not is_array or value.dtype.kind in "fc":
        log.append(value.shape if is_array else value)
    else:
        log.append((value.shape, value.dtype, value.tobytes()))


def _grounds(detection: Function) -> Function | None:
    """A function that logs all that the detection reads, or None if lengths and ints settle that."""
    body = clone(detection.body, {})
    *inputs, seed, sets = body.params
    numbers, log = downstream(body.statements, [seed, sets]), parameter(body, "log", OPAQUE)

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
    contents = [x for x in inputs if not x.type.is_int]
    is_fixed = _ignores(body.statements, contents) and not any(x.type.item for x in inputs)
    return None if is_fixed else Function(f"{detection.name}_grounds", body)


def _ignores(statements: list[Statement], contents: list[Var]) -> bool:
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
        grounds = _grounds(self.detection.function)
        self.grounds = grounds and Program(grounds)
        self.program = memoised(self._program)
        self.apart = Apart(whole, jit)
        self.kept: list[tuple[Any, Colouring]] = []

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
        for known, colouring in self.kept:
            if known == key:
                return colouring
        sets, (numbers,) = run(self.detection)
        pattern = sets.matrix(numbers)
        fitting = (colouring for _, colouring in self.kept if colouring.fits(pattern))
        colouring = next(fitting, None) or Colouring(pattern, self.mode)
        self.kept = [(key, colouring), *self.kept[: KEPT - 1]]
        return colouring
