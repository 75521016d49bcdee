"""Whether a value is still needed at a given point of a function."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Block, Loop, Nest, Op, Var, blocks_of, operands_of, variables


def jumps_away(block: Block) -> bool:
    last = block.statements[-1] if block.statements else None
    return isinstance(last, Op) and (last.fn in p.JUMPS or last.fn is p.throw)


class Liveness:
    def __init__(self, body: Block, reads: Callable[[Nest], Iterable[Var]] = variables) -> None:
        self.reads = reads
        self.last_use: dict[Block, dict[Var, int]] = {}
        self.home: dict[Var, Block] = {}
        self.point: list[tuple[Block, int]] = []  # the statement being visited in each open block
        self._scan(body)

    def _scan(self, block: Block) -> dict[Var, int]:
        uses = self.last_use[block] = {}
        self.home |= dict.fromkeys(block.params, block)
        for at, statement in enumerate(block.statements):
            self.home |= dict.fromkeys(statement.results, block)
            uses |= dict.fromkeys(self.reads(operands_of(statement)), at)
            if isinstance(statement, Loop) and statement.index:
                self.home[statement.index] = statement.body
            for inner in blocks_of(statement):
                uses |= {var: at for var in self._scan(inner) if self.home.get(var) is not inner}
        uses |= dict.fromkeys(self.reads(block.yields), len(block.statements))
        return uses

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        self.point.append((block, -1))
        yield
        self.point.pop()

    def move_to(self, at: int) -> None:
        self.point[-1] = self.point[-1][0], at

    def is_needed(self, var: Var) -> bool:
        """Whether it is read after the current statement, in a later iteration included."""
        is_skipped = False  # the rest of the block, by a jump
        for block, at in reversed(self.point):
            last = self.last_use[block].get(var, -1)
            if last > at and not is_skipped:
                return True
            if self.home.get(var) is block:
                return False
            if block.repeats and last >= 0:
                return True
            is_skipped = (is_skipped or jumps_away(block)) and not block.repeats
        return False

    def is_needed_by(self, loop: Loop, var: Var) -> bool:
        """Whether it is read in or after the loop, which is the current statement."""
        return var in self.last_use[loop.body] or self.is_needed(var)
