"""Lowering the statements of a twin as a region: from one of them on, as many as will go."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import gast

from adcompiler.errors import Unsupported
from adcompiler.frontend import dead_ends
from adcompiler.frontend.inner_region import Exits, Region, lowering_for
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.statements import run
from adcompiler.frontend.values import UNSET, Cell, Flag, Frame, Value


@dataclass(frozen=True)
class Scope:
    """The function that the statements are part of."""

    function: str
    filename: str
    namespace: dict[str, Any]
    variables: set[str]  # local and free
    visible: set[str]  # those that a closure can see
    hidden: bool


@dataclass(eq=False)
class TwinStatement:
    node: gast.stmt
    assigned: set[str]
    certain: set[str]  # what it assigns on every path
    later: set[str]  # what may be read afterwards

    @functools.cached_property
    def outputs(self) -> list[str]:
        return sorted(self.assigned & self.later)


@dataclass(eq=False)
class Run:
    """Statements that follow one another, and the variables that they may read.

    The guard takes a tuple of those variables, with UNSET for any that has no value. The result has
    the outputs of the first statement, and then the result for the rest of them, or None where the
    region ends. An output that is not `certain` may be UNSET.
    """

    scope: Scope
    statements: list[TwinStatement]
    inputs: list[str]

    def is_unpromising(self, at: int = 0) -> bool:
        node = self.statements[at].node
        span = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        return dead_ends.lie_in(self.scope.filename, span, hasattr(node, "body"))

    def lower(self, region: Region, variables: tuple[Any, ...]) -> None:
        count = len(self.statements)
        count = next(filter(self.is_unpromising, range(1, count)), count)
        while True:
            done: list[TwinStatement] = []
            try:
                self._lower(region, variables, self.statements[:count], done)
                return
            except Unsupported:
                # What cannot leave a region was most often made near its end.
                count = len(done) if len(done) < count else count - 1 - count // 4
                if not count:
                    raise
            region.start_again()

    def _lower(
        self,
        region: Region,
        variables: tuple[Any, ...],
        statements: list[TwinStatement],
        done: list[TwinStatement],
    ) -> None:
        scope, inputs, lowering = self.scope, region.inputs, lowering_for(region)

        def load(at: int, name: str) -> Value:
            live: object = variables[at]
            if live is UNSET:
                inputs.require(f"variables[{at}] is {inputs.constant(UNSET)}")
                return UNSET
            return inputs.load(live, inputs.reach(f"variables[{at}]", None, name))

        cells = {name: Cell(name=name) for name in scope.variables}
        for at, name in enumerate(self.inputs):
            cells[name].load = functools.partial(load, at, name.removeprefix("_ad_"))
        frame = Frame(scope.function, scope.filename, scope.namespace, cells, None, None)
        frame.hidden, frame.unbroken = scope.hidden, [Flag(True)]
        lowering.frame = frame

        def lower() -> None:
            for statement in statements:
                run(lowering, [statement.node])
                if lowering.heap[frame.running] is not True:
                    raise Unsupported("it may leave the function or the loop around it")
                if any(s.assigned & scope.visible & inputs.cells_read for s in (*done, statement)):
                    raise Unsupported("it assigns to a variable that a closure reads")
                done.append(statement)
            region.result = _result(Exits(region, lowering), lowering, statements)

        lowering.attempt(lower)


def _result(exits: Exits, lowering: Lowering, statements: list[TwinStatement]) -> str:
    """Only the last statement that assigns to a variable hands on its value."""
    unset, cells = lowering.inputs.constant(UNSET), lowering.frame.cells
    last = {name: statement for statement in statements for name in statement.outputs}

    def text(statement: TwinStatement, name: str) -> str:
        is_wanted = last[name] is statement and name in statements[-1].later
        if not is_wanted or (value := lowering.heap[cells[name]]) is UNSET:
            return unset
        return exits.spell(value)

    parts = ["(" + "".join(f"{text(s, name)}, " for name in s.outputs) for s in statements]
    return exits.finish("".join(parts) + "None" + ",)" * len(parts))
