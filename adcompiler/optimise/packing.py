"""Tape entries of plain numbers as bytes, in a third of the memory that a tuple of floats takes."""

import itertools

from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Operand, Statement, operations, type_of

FEWEST = 4  # floats in an entry; with fewer, packing costs more time than its memory is worth


def pack_tapes(statements: list[Statement]) -> None:
    """Give such pushes and their pops a `layout` for `struct`. The pops give Python numbers."""
    filled = analysis.pushes(statements)
    for op in operations(statements):
        if op.fn is p.pop and (push := filled.get(op.subject)):
            codes = [_code(value) for value in push.args[1:]]
            if all(codes) and codes.count("d") >= FEWEST:
                runs = (f"{len(list(run))}{code}" for code, run in itertools.groupby(codes))
                push.kwargs = op.kwargs = {"layout": "=" + "".join(runs)}


def _code(value: Operand) -> str:
    kind = type_of(value)
    return kind.dtype.char if kind.is_scalar and not kind.unset and kind.dtype.char in "d?" else ""
