"""Batches: values with a first axis along the items, and what the rules of the pass do to them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.frontend.lowering import inline
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Loop, Operand, Statement, Var, definitions, type_of
from adcompiler.ir.shapes import dims_of_shape
from adcompiler.ir.simplify import made_by
from adcompiler.ir.types import FLOAT, INT, Form, Type, list_of
from adcompiler.transform.batching.sweep import Given, Marked, Sweep, kind_of, rank_of

ALL = slice(None)


@dataclass(eq=False)
class Diagonal(Marked):
    """A batch whose item `i` is `var`, with zeros in all but place `first + i` of one axis.

    The rows of an identity matrix start out so, and cost no more than one row while they stay so.
    """

    axis: int  # from the end, where broadcasting leaves it
    depth: int  # of the block that it was made in
    dense: Var | None = None


def has_unset_arrays(statements: list[Statement]) -> bool:
    return any(var.type.unset and var.type.is_array for var in definitions(statements))


def is_python_int(kind: Type) -> bool:
    """An array of those would overflow where they do not."""
    return kind.form is Form.PYTHON and kind.is_int


class Batches(Sweep):
    def __init__(self, b: Builder, start: int) -> None:
        super().__init__(b, start)
        self.count: Any = 0  # at least one
        self.first: Any = 0  # the row of the identity that is the first item
        self.has_unset = has_unset_arrays([*b.open[0].statements, *self.old])

    def new_type(self, kind: Type) -> Type:
        rank_of(Marked(None, kind))
        if kind.item:
            return list_of(self.new_type(kind.item))
        dims = (*dims_of_shape((self.count,)), *kind.dims)
        return Type(Form.ARRAY, kind.dtype, dims, narrowest=kind.narrowest)

    def item(self, x: Given, index: Operand) -> Any:
        if not isinstance(x, Marked):
            return x
        if x.type.item:
            return inline(self.b, _item_of_each, x.var, index)
        return self.typed(self.at(self.lift(x), index), x.type)

    def example(self, x: Given) -> Any:
        return x.var if isinstance(x, Diagonal) else self.item(x, 0)

    def typed(self, value: Any, kind: Type) -> Any:
        """The value, which is known to have the lengths of this type."""
        if isinstance(value, Var) and value.type.is_array and value.type.rank == kind.rank:
            value.type = replace(value.type, dims=kind.dims)
        return value

    def lengths(self, x: Given) -> tuple[Any, ...]:
        """Those of one item, or those that a shape holds."""
        if isinstance(x, tuple | list):
            return tuple(x)
        shape = x if kind_of(x).form is Form.SHAPE else self.b.shape(self.example(x))
        if isinstance(shape, tuple):
            return shape
        rank = len(kind_of(x).dims) if shape is x and shape.type.rank is not None else rank_of(x)
        return tuple(self.at(shape, axis) for axis in range(rank))

    def at(self, x: Operand, index: Any) -> Any:
        return self.b.apply(operator.getitem, x, index)

    def zeros(self, lengths: tuple[Any, ...], dtype: np.dtype[Any]) -> Any:
        with self.b.deriving():
            return self.b.apply(np.zeros, (self.count, *lengths), *[dtype] * (dtype != FLOAT.dtype))

    def lift(self, x: Given) -> Any:
        if isinstance(x, Marked):
            return self._densified(x) if isinstance(x, Diagonal) else x.var
        if made_by(x, p.make_list) == ([],):
            return self.b.typed(p.make_list, self.new_type(type_of(x)), [])
        if type_of(x).item:
            return inline(self.b, _spread_each, x, self.count)
        if (made := made_by(x, np.zeros)) and self.has_unset and isinstance(made[0], Var):
            kind = Type(Form.SHAPE, dims=self.new_type(type_of(x)).dims)
            if made[0].type.form is Form.SHAPE:  # which may be that of None, whatever its type says
                shape = self.b.typed(operator.add, kind, (self.count,), made[0])
                return self.b.apply(np.zeros, shape, type_of(x).dtype)
        if made:
            return self.zeros(self.lengths(x), type_of(x).dtype)
        return self.b.apply(support.spread, x, (self.count, *self.lengths(x)))

    def aligned(self, x: Given, rank: int) -> Any:
        """An operand that broadcasts against a batch of items of this rank."""
        if not isinstance(x, Marked):
            return x
        missing = rank - rank_of(x)
        return self.at(self.lift(x), (ALL, *[None] * missing)) if missing else self.lift(x)

    def rows(self, x: Operand, axis: int) -> Any:
        """The places along an axis that the items of a diagonal batch stand for, as first axis."""
        b, rank = self.b, rank_of(x)
        if axis % rank:
            others = (at for at in range(rank) if at != axis % rank)
            x = b.apply(np.transpose, x, *([(axis % rank, *others)] if rank > 2 else []))
        if not isinstance(self.first, Var):  # there is only one batch
            return x
        found = self.at(x, slice(self.first, b.apply(operator.add, self.first, self.count)))
        return self.typed(found, self.new_type(replace(found.type, dims=found.type.dims[1:])))

    def with_diagonal(self, batch: Operand, x: Diagonal) -> Any:
        """The sum of two batches of one shape."""
        items = self.b.apply(np.arange, self.count)
        places = self.b.apply(operator.add, items, self.first) if self.first else items
        index = (items, *[ALL] * (rank_of(x) + x.axis), places)
        return self.b.apply(p.add_item, batch, index, self.rows(x.var, x.axis))

    def _densified(self, x: Diagonal) -> Var:
        if not x.dense:  # outside any loop that has begun since
            opened, self.b.open = self.b.open, self.b.open[: x.depth + 1]
            try:
                zeros = self.zeros(self.lengths(x), x.type.dtype)
                x.dense = self.typed(self.with_diagonal(zeros, x), self.new_type(x.type))
            finally:
                self.b.open = opened
        assert x.dense
        return x.dense

    def each(self, make: Callable[[Var], list[Operand]]) -> list[Any]:
        """Batches of what a loop makes for each index."""
        b = self.b
        body = b.child(repeats=True)
        index = Var(INT, body)
        with b.inside(body):
            items = make(index)
            for item in items:
                rank_of(item)
            kinds = [list_of(type_of(item)) for item in items]
            body.params = [Var(kind, body) for kind in kinds]
            pairs = zip(body.params, items, strict=True)
            body.yields = [b.apply(p.append_item, *pair) for pair in pairs]
        inits: list[Operand] = [b.typed(p.make_list, kind, []) for kind in kinds]
        results = [Var(kind, b.block) for kind in kinds]
        b.add(Loop(index, (0, self.count, 1), inits, body, results, b.location))
        return [b.apply(np.array, result) for result in results]


def _item_of_each(batches: list[Any], index: int) -> list[Any]:
    return [batch[index] for batch in batches]


def _spread_each(items: list[Any], count: int) -> list[Any]:
    return [support.spread(item, (count, *np.shape(item))) for item in items]
