"""Where the arrays of a kernel live, so that hot loops allocate nothing.

An array that is spent within a pass is made once, outside the loop. One that goes straight onto a
tape is cut from a pool. Only the others are left to the heap and to Numba's counts of references.
"""

import ast

from adcompiler.backend.jit import words
from adcompiler.backend.jit.effects import (
    Kernel,
    assigned,
    blocks,
    lengths_in,
    names,
    rename,
    statements,
    stored,
)
from adcompiler.backend.jit.native.storage import STACK_BYTES

MOST_ON_STACK = 128  # arrays


def place_arrays(kernel: Kernel, lasting_tapes: set[str]) -> None:
    """The `lasting_tapes` are filled once, and so gain nothing from being freed as they empty."""
    _Placer(kernel, lasting_tapes).run()


class _Placer:
    def __init__(self, kernel: Kernel, tapes: set[str]) -> None:
        self.kernel, self.code, self.tapes = kernel, kernel.code, tapes
        self.lasting: set[str] = set()  # arrays that may outlive their pass

    def run(self) -> None:
        self.visit(body := self.kernel.body)
        brief = [s for s in statements(body) if self.kernel.is_allocation(s) and self.is_brief(s)]
        for allocation in [s for s in brief if self.is_small(s)][:MOST_ON_STACK]:
            self.kernel.respell(allocation, words.scratch)

    def is_brief(self, allocation: ast.stmt) -> bool:
        is_held = not self.kernel.holders(allocation).isdisjoint({"return", *self.code.containers})
        return not is_held and assigned(allocation) not in self.lasting

    def is_small(self, allocation: ast.stmt) -> bool:
        return 8 * (self.code.size(map(ast.unparse, lengths_in(allocation))) or 0) <= STACK_BYTES

    def visit(self, block: list[ast.stmt]) -> None:
        for statement in list(block):
            for inner in blocks(statement):
                self.visit(inner)
            if isinstance(statement, ast.For | ast.While):
                at = block.index(statement)
                block[at:at] = self.hoisted(statement, block[:at])
        taped = self.taped(block)
        for allocation in filter(self.kernel.is_allocation, block if taped else ()):
            holders = self.kernel.holders(allocation)
            is_ours = "return" not in holders and holders & self.code.containers <= self.tapes
            if is_ours and not holders.isdisjoint(taped):
                self.kernel.respell(allocation, words.kept, self.code.pool or "")
                self.code.arrays[assigned(allocation) or ""].is_new = False  # it is placed

    def taped(self, block: list[ast.stmt]) -> set[str]:
        """What goes onto a tape whenever the block runs."""
        pushes = [s for s in block if isinstance(s, ast.Expr)]
        return {name for name, ends in self.kernel.flows(pushes).items() if self.tapes & {*ends}}

    def hoisted(self, loop: ast.For | ast.While, before: list[ast.stmt]) -> list[ast.stmt]:
        """Take out the allocations that one array can serve in every pass."""
        changing = stored([loop])
        carried = changing & stored(before)
        found = []
        for block in _same_pass(loop.body):
            for allocation in [s for s in block if self.kernel.is_allocation(s)]:
                if not self.kernel.holders(allocation).isdisjoint(carried):
                    self.lasting.add(assigned(allocation) or "")
                is_fixed = all(n.id not in changing for n in names(*lengths_in(allocation)))
                if is_fixed and self.is_brief(allocation):
                    block.remove(allocation)
                    found.append(allocation)
        return self.shared(found, loop.body)

    def shared(self, allocations: list[ast.stmt], body: list[ast.stmt]) -> list[ast.stmt]:
        """Large arrays that are never needed at once become one, which stays in the cache."""
        large = [allocation for allocation in allocations if not self.is_small(allocation)]
        mentions = [{name.id for name in names(statement)} for statement in body if large]
        spans = {}
        for allocation in large:
            holders = self.kernel.holders(allocation)
            uses = [at for at, found in enumerate(mentions) if not found.isdisjoint(holders)]
            spans[allocation] = min(uses, default=0), max(uses, default=0)
        busy_until: dict[ast.stmt, int] = {}
        for allocation in sorted(large, key=spans.__getitem__):
            start, end = spans[allocation]
            idle = (other for other, until in busy_until.items() if until < start)
            host = next((other for other in idle if _recipe(other) == _recipe(allocation)), None)
            busy_until[host or allocation] = end
            if host:
                old, new = assigned(allocation) or "", assigned(host) or ""
                rename(body, {old: new})
                self.kernel.handed_to[new] += self.kernel.handed_to[old]
                allocations.remove(allocation)
        return allocations


def _recipe(allocation: ast.stmt) -> str:
    return ast.unparse(allocation).partition("=")[2]


def _same_pass(block: list[ast.stmt]) -> list[list[ast.stmt]]:
    arms = (arm for s in block if isinstance(s, ast.If) for arm in blocks(s))
    return [block, *(inner for arm in arms for inner in _same_pass(arm))]
