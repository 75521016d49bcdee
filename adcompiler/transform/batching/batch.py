"""The batching pass: code for one item becomes code for many, which share all that they can."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from adcompiler import table
from adcompiler.errors import Unsupported
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.inference import Inferred
from adcompiler.ir.nodes import If, Op, Operand, Var, map_leaves, replaced, type_of, variables
from adcompiler.ir.types import BOOL, Type
from adcompiler.transform.batching.branches import both_arms
from adcompiler.transform.batching.diagonals import on_diagonals
from adcompiler.transform.batching.rules import RULES, batched, is_elementwise
from adcompiler.transform.batching.sweep import Given, Marked, copied_into, marked_in
from adcompiler.transform.batching.values import Batches, Diagonal, is_python_int


class Batch(Batches):
    def together(self, seeds: Mapping[Var, Marked], outputs: Sequence[Operand]) -> list[Any]:
        """Batches of the outputs, from one run of the statements."""
        found = self.run(seeds, outputs)
        with self.b.deriving():
            return [self.lift(x) for x in found]

    def one_by_one(self, seeds: Mapping[Var, Marked], outputs: Sequence[Operand]) -> list[Any]:
        """The same from a loop, in which each item may take its own path and have effects."""

        def item(index: Var) -> list[Operand]:
            mapping = {var: self.item(seed, index) for var, seed in seeds.items()}
            for statement in copied_into(self.b.block, self.old, mapping):
                self.b.keep(statement)
            return replaced(list(outputs), mapping)

        if any(type_of(x).item or type_of(x).unset for x in outputs):
            raise Unsupported("the items of a batch are lists of unknown length, or may be None")
        return self.each(item)

    def somehow(self, seeds: Mapping[Var, Marked], outputs: Sequence[Operand]) -> list[Any]:
        """Together, unless that would show."""
        start = len(self.b.block.statements)
        if not analysis.has_side_effects(self.old):
            analysis.prune(self.old, outputs)
            try:
                return self.together(seeds, outputs)
            except Unsupported:
                del self.b.block.statements[start:]
                self.b.reindex(self.b.block)
        return self.one_by_one(seeds, outputs)

    def branch(self, old: If) -> None:
        if isinstance(test := self.given(old.test), Marked):
            both_arms(self, old, test)
        else:
            super().branch(old)

    def transformed(self, op: Op, args: Given, kwargs: Given) -> list[Marked]:
        kinds = [self.new_type(result.type) for result in op.results]
        if not _fits_a_batch(op):
            raise Unsupported("a batch cannot hold this kind of value")
        try:
            found = on_diagonals(self, op, args, kwargs)
            found = batched(self, op, args, kwargs) if found is NotImplemented else found
        except Unsupported:
            found = NotImplemented
        if isinstance(found, Diagonal):
            return [found]
        if found is NotImplemented:
            found = self.in_a_loop(op, args, kwargs)
        made = []
        parts = found if isinstance(found, tuple | list) else [found]
        for value, kind, old in zip(parts, kinds, op.results, strict=True):
            assert kind.item or type_of(value).rank == kind.rank, op.fn
            if not kind.item and type_of(value).dtype != kind.dtype:
                value = self.b.apply(p.cast, value, kind.dtype)
            made.append(Marked(self.typed(value, kind), old.type))
        return made

    def in_a_loop(self, op: Op, args: Given, kwargs: Given) -> list[Any]:
        varying = [x.type for x in marked_in(args) + marked_in(kwargs)]
        if any(result.type.item for result in op.results) or not has_one_shape(op, varying):
            raise Unsupported("the items of a batch may differ in shape")

        def item(index: Var) -> list[Operand]:
            own: Any = (map_leaves(lambda x: self.item(x, index), part) for part in (args, kwargs))
            operands, options = own
            inferred = Inferred([result.type for result in op.results], (), op.packing)
            made = self.b.emit(op.fn, operands, options, inferred)
            made.shares = tuple(variables((operands, options))) if op.shares else ()
            return [*made.results]

        return self.each(item)


def _fits_a_batch(op: Op) -> bool:
    kinds = [result.type for result in op.results]
    if op.on_device or any(is_python_int(kind) or kind.unset for kind in kinds):
        return False
    # Any other bool of Python's answers a question about an object, such as whether it is set.
    return BOOL not in kinds or is_elementwise(op.fn) or op.fn in RULES


def has_one_shape(op: Op, varying: list[Type]) -> bool:
    """Whether the shapes of the results are the same whatever operands of these types hold."""
    entry = table.lookup(op.fn)
    if all(result.type.rank == 0 for result in op.results) or op.fn in p.UPDATES:
        return True
    if is_elementwise(op.fn) or (entry and entry.shape):
        return True
    is_linear = bool(entry and (entry.kind is table.Kind.LINEAR or (op.derived and entry.vjps)))
    return is_linear and all(kind.is_inexact for kind in varying)
