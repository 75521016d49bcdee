"""The pattern pass: derivative code becomes code that finds which seeds reach each element.

Factors count only with their shapes, so no pattern rests on a value that happens to be zero.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import support, table
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import Inferred
from adcompiler.ir.nodes import Op, Var, map_leaves, variables
from adcompiler.ir.shapes import names_each_once
from adcompiler.ir.types import FLOAT, Form, Type, list_of
from adcompiler.transform.batching.products import PRODUCTS, STORED_PRODUCT
from adcompiler.transform.batching.rules import is_elementwise
from adcompiler.transform.batching.sets import Sets
from adcompiler.transform.batching.sweep import Given, Marked, Sweep, kind_of, marked_in
from adcompiler.transform.batching.values import ALL

_SAME = frozenset({p.cast, p.same, p.detached, p.renew, np.real, np.imag, np.conjugate})
# Each element of the result is a copy of one element of an operand, or zero.
_MOVERS = frozenset({
    operator.getitem, p.set_item, p.make_list, p.append_item, p.drop_last, support.spread,
    support.copied, np.array, np.asarray, np.ndarray.copy, np.full, np.broadcast_to, np.reshape,
    np.ravel, np.ndarray.flatten, np.transpose, np.swapaxes, np.moveaxis, np.expand_dims,
    np.squeeze, np.flip, np.flipud, np.fliplr, np.rot90, np.roll, np.concatenate, np.stack,
    np.hstack, np.vstack, np.dstack, np.column_stack, np.tile, np.repeat, np.resize, np.delete,
    np.insert, np.take, np.take_along_axis, np.diag, np.diagonal, np.tril, np.triu, np.pad,
    np.lib.stride_tricks.sliding_window_view, np.fft.fftshift, np.fft.ifftshift,
})  # fmt: skip
_COPYING_PADS = ("constant", "edge", "wrap", "reflect", "symmetric")


class Patterns(Sweep):
    def __init__(self, b: Builder, start: int, sets: Var) -> None:
        super().__init__(b, start)
        self.sets = sets

    def new_type(self, kind: Type) -> Type:
        if kind.item:
            return list_of(self.new_type(kind.item))
        form = Form.SCALAR if kind.is_scalar else Form.ARRAY if kind.rank else Form.ANY
        return Type(form, FLOAT.dtype, kind.dims)

    def example(self, x: Given) -> Any:
        return x.var if isinstance(x, Marked) else x

    def lift(self, x: Given) -> Any:
        if isinstance(x, Marked):
            return x.var
        if isinstance(x, tuple | list):
            return type(x)(map(self.lift, x))
        if kind_of(x).item:
            return self.made(_empty_like_items, kind_of(x), x)
        if kind_of(x).is_scalar:
            return 0.0
        return self.made(_empty, kind_of(x), self.b.shape(x))

    def made(self, fn: Callable[..., Any], kind: Type, *args: Any, **kwargs: Any) -> Any:
        """A new value from a function that takes the sets first."""
        return self.b.emit(fn, (self.sets, *args), kwargs, Inferred([self.new_type(kind)])).value

    def transformed(self, op: Op, args: Given, kwargs: Given) -> list[Marked]:
        found = self.known(op, args, kwargs) if len(op.results) == 1 else None
        parts = [found] if found is not None else self.unknown(op, args, kwargs)
        return [self.marking(x, old.type) for x, old in zip(parts, op.results, strict=True)]

    def marking(self, value: Any, kind: Type) -> Marked:
        is_boxed = kind.form is Form.ARRAY and kind.rank == 0  # so it may be written to
        return Marked(self.moved(np.array, kind, value) if is_boxed else value, kind)

    def known(self, op: Op, args: Given, kwargs: Given) -> Any:
        b, fn, kind, rule = self.b, op.fn, op.results[0].type, table.lookup(op.fn)
        if fn in _SAME:
            return args[0].var
        if is_elementwise(fn):
            parts = [x.var for x in marked_in(args)]
            others = [x for x in args if isinstance(x, Var) and x.type.is_array]
            if len(parts) == 1 and marked_in(args)[0].type.dims == kind.dims:
                return parts[0]
            return self.made(Sets.union, kind, parts, [b.shape(x) for x in others])
        if not rule or not rule.signature or rule.kind is not table.Kind.LINEAR:
            return None
        call = rule.signature.bind(*args, **kwargs)
        given = call.arguments
        given |= {name: self.lift(x) for name, x in given.items() if name in rule.vjps}
        given |= {"dtype": None} if "dtype" in given else {}
        operands, options = call.args[: len(args)], {name: given[name] for name in kwargs}
        if fn in _MOVERS and (fn is not np.pad or given.get("mode", "constant") in _COPYING_PADS):
            return self.moved(fn, kind, *operands, **options)
        if fn is p.add_item:
            return self.added(kind, *operands)
        if fn is support.add_items:
            return self.made(_unions, kind, *operands)
        if fn in (np.sum, np.mean) and "initial" not in given:
            return self.made(
                Sets.along, kind, given["a"], given.get("axis"), given.get("keepdims", False)
            )
        if fn is np.cumsum:
            return self.made(Sets.running, kind, given["a"], given.get("axis"))
        if fn is np.einsum and "->" in args[0] and "." not in args[0]:
            terms, _, output = args[0].replace(" ", "").partition("->")
            return self.made(Sets.contracted, kind, terms.split(","), output, operands[1:])
        if fn is np.outer and all(kind_of(x).rank == 1 for x in args):
            column = b.apply(operator.getitem, operands[0], (ALL, None))
            return self.made(Sets.union, kind, [column, operands[1]])
        if fn is np.linalg.cross:
            return self.made(_crossed, kind, *operands)
        if fn is np.convolve and not all(kind_of(x).rank == 1 for x in args[:2]):
            return None
        mixer = Sets.stored_product if rule.name == STORED_PRODUCT else _MIXERS.get(fn)
        return mixer and self.made(mixer, kind, *operands, **options)

    def moved(self, fn: Any, kind: Type, *args: Any, **kwargs: Any) -> Any:
        shares = tuple(x for x in variables(args[:1]) if x.type.is_mutable and fn not in p.UPDATES)
        is_view = shares and not (kind.item or fn in (support.copied, np.ndarray.copy, np.array))
        inferred = Inferred([self.new_type(kind)], shares if is_view else ())
        return self.b.emit(fn, args, kwargs, inferred).value

    def added(self, kind: Type, a: Var, index: Any, value: Any) -> Any:
        old = self.b.apply(operator.getitem, a, index)
        if kind.item or names_each_once(index):
            new = self.made(Sets.union, kind_of(old), [old, value])
        else:
            new = self.made(Sets.scattered, kind_of(old), a, index, value)
        return self.moved(p.set_item, kind, a, index, new)

    def unknown(self, op: Op, args: Given, kwargs: Given) -> list[Any]:
        """It runs on zeros, for the shapes of its results."""
        b, parts = self.b, [x.var for x in marked_in(args) + marked_in(kwargs)]

        def zero(x: Given) -> Any:
            if not isinstance(x, Marked):
                return x
            return b.zeros(x.var) if x.type.item else b.apply(p.cast, b.zeros(x.var), x.type.dtype)

        inferred = Inferred([result.type for result in op.results], (), op.packing)
        options = {name: map_leaves(zero, x) for name, x in kwargs.items()}
        results = b.emit(op.fn, tuple(map_leaves(zero, args)), options, inferred).results
        return [self.made(Sets.everywhere, x.type, parts, b.shape(x)) for x in results]


def _empty(sets: Sets, shape: Any) -> Any:
    return np.zeros(shape)


def _empty_like_items(sets: Sets, items: list[Any]) -> list[Any]:
    return [np.zeros(np.shape(item))[()] for item in items]


def _unions(sets: Sets, a: list[Any], b: list[Any]) -> list[Any]:
    return [sets.union(pair) for pair in zip(a, b, strict=True)]


def _crossed(sets: Sets, a: Any, b: Any) -> Any:
    return sets.union([np.roll(x, shift, -1) for x in (a, b) for shift in (1, 2)])


_MIXERS: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys(PRODUCTS, Sets.product),
    support.unbroadcast: Sets.unbroadcast,
    np.convolve: Sets.convolved,
    np.bincount: Sets.counted,
}
