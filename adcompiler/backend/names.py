"""Giving each value of a function a Python name that holds nothing else still needed."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from adcompiler.backend.buffers import Plan
from adcompiler.backend.module import Module
from adcompiler.ir.nodes import Block, Loop, Op, Operand, Var, reads, walk

_LOOK_BACK = 16  # names
Busy = Callable[[Var], bool]


class Names:
    def __init__(self, module: Module, is_needed: Busy) -> None:
        self.module, self.is_needed = module, is_needed
        self.of: dict[Var, str] = {}
        self.holders: dict[str, Var] = {}
        self.wishes: dict[Var, str] = {}  # the names that values are about to be assigned to
        self.highest: Counter[str] = Counter()  # the last number that each name was given

    def wish(self, var: Var) -> str:
        return var.name or self.wishes.get(var) or var.hint or "value"

    def give(self, var: Var, avoid: Iterable[str] = (), busy: Busy | None = None) -> str:
        """The first name like its own that is free."""
        busy, avoid = busy or self.is_needed, set(avoid)
        for name in self._candidates(var):
            holder = self.holders.get(name)
            if not (name in avoid or self.module.is_taken(name) or (holder and busy(holder))):
                break
        return self.take(var, name)

    def give_all(self, values: list[Var], busy: Busy | None = None) -> list[str]:
        names: list[str] = []
        for var in values:
            names.append(self.give(var, names, busy))
        return names

    def take(self, var: Var, name: str) -> str:
        self.of[var], self.holders[name] = name, var
        self.module.locals.add(name)
        return name

    def _candidates(self, var: Var) -> Iterator[str]:
        wish = self.wish(var)
        yield wish
        if (holder := self.holders.get(wish)) and var.type.as_lists and not holder.type.as_lists:
            yield f"{wish}_list"
        elif holder and var.op and var.type.is_inexact and (var.name or holder.name):
            yield f"{wish}_new"
        # Trying every name that is taken would make the time quadratic in a long function.
        recent = max(self.highest[wish] - _LOOK_BACK, _LOOK_BACK)
        for n in itertools.chain(range(2, _LOOK_BACK), itertools.count(recent)):
            self.highest[wish] = max(self.highest[wish], n)
            yield f"{wish}_{n}"


def share_names(body: Block, plan: Plan) -> None:
    """A value that goes on under a name, in a write or a loop, has that name from the start."""
    uses = Counter(reads(body.statements))
    for statement in reversed(list(walk(body.statements))):
        pairs: Iterable[tuple[Operand, Var]] = ()
        if isinstance(statement, Loop):
            pairs = zip(statement.inits, statement.body.params, strict=True)
        elif isinstance(statement, Op) and statement in plan.in_place:
            pairs = [(statement.args[0], statement.results[0])]
        for earlier, later in pairs:
            if isinstance(earlier, Var) and not earlier.name and (later.name or later.hint):
                keeps_meaning = isinstance(statement, Op) and statement not in plan.reusing
                if uses[earlier] == 1 or keeps_meaning:
                    earlier.hint = later.name or later.hint
