"""The derivative of a stencil adds one array to several windows of a grid. One call does them all.

Every element gets its terms in the same order as before, so no number changes.
"""

from collections import Counter

from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Block, Op, Var, operations, reads, type_of, variables
from adcompiler.ir.shapes import index_parts, indexed_dims
from adcompiler.ir.types import Form

FEWEST = 3  # windows, from which on it pays to pad the array that is added


def merge_windows(body: Block) -> None:
    uses = Counter([*reads(body.statements), *variables(body.yields)])
    runs: dict[Var, list[Op]] = {}  # by the version of the grid that each ends with
    for op in filter(_corner, operations(body.statements)):
        grid, term = op.subject, op.args[2]
        goes_on = grid in runs and uses[grid] == 1 and grid.block is op.results[0].block
        run = runs.pop(grid) if goes_on and runs[grid][0].args[2] is term else []
        runs[op.results[0]] = [*run, op]
    for result, run in runs.items():
        if len(run) >= FEWEST:
            grid, term, (*merged, last) = run[0].subject, run[0].args[2], run
            last.fn, last.args = p.add_shifted, (grid, term, *map(_corner, run))
            result.block.statements = [s for s in result.block.statements if s not in merged]


def _corner(op: Op) -> tuple[int, ...] | None:
    """Where the window starts, if the operation adds an array to one of just its shape."""
    if op.fn is not p.add_item or not op.derived or op.on_device:
        return None
    grid, parts, term = type_of(op.args[0]), index_parts(op.args[1]), type_of(op.args[2])
    if grid.form is not Form.ARRAY or not isinstance(grid.dims, tuple) or len(parts) < 2:
        return None  # a window of whole rows is quick as it is
    slices = [part for part in parts if isinstance(part, slice) and part.step is None]
    if len(slices) < len(parts):
        return None
    starts = [0 if part.start is None else part.start for part in slices]
    fits = term.form is Form.ARRAY and term.dims == indexed_dims(grid.dims, parts)
    if not fits or not all(type(start) is int and start >= 0 for start in starts):
        return None
    return (*starts, *[0] * (len(grid.dims) - len(starts)))
