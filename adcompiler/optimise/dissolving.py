"""Python's floats in place of tiny arrays, for a function whose shapes are fixed.

A call to NumPy costs as much as fifteen operations on floats, however short its arrays are. That is
most of the time of a function that a solver calls again and again, such as a right-hand side.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.errors import Unsupported
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.inference import Inferred
from adcompiler.ir.nodes import (
    Block,
    If,
    Loop,
    Op,
    Operand,
    Var,
    copy_var,
    map_leaves,
    operations,
    type_of,
)
from adcompiler.ir.types import FLOAT, Form, join
from adcompiler.optimise.unboxing import has_only_doubles
from adcompiler.transform.adjoint import tidy

LARGEST = 256  # elements
CALL = 15  # the cost of a call to NumPy, in operations on floats
HEAD_START = 150  # by which the new code may be dearer along the way, since some of it will be dead
MOST_COST = 3000
_MEASURES = frozenset({len, np.shape, np.size, np.zeros_like, np.ones_like, np.empty_like})
_ZEROED = {np.empty: np.zeros, np.empty_like: np.zeros_like}
_COMPARISONS = frozenset(getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne"))
# Where NumPy gives an infinity or a NaN these raise, and the caller falls back on the original.
_ON_FLOATS: dict[Any, Any] = {
    **{getattr(np, f): getattr(math, f) for f in ("exp", "log", "sqrt", "sin", "cos", "tanh")},
    **{getattr(operator, f"i{f}"): getattr(operator, f) for f in ("add", "sub", "mul", "truediv")},
    **dict.fromkeys((operator.pow, operator.ipow, np.power), math.pow),
}


@dataclass(eq=False)
class _Cells:
    """An array whose elements are operands. `whole` is the array itself, if it exists."""

    items: Any
    whole: Var | None = None


def dissolved(body: Block, examples: Sequence[Any], unboxes: bool) -> Block | None:
    """A cheaper body for arguments with the shapes and the ints of these, if there is one."""
    if not has_only_doubles(body.statements):
        return None
    work = _Dissolver()
    new = work.b.block
    try:
        for param, example in zip(body.params, examples, strict=True):
            new.params.append(var := copy_var(param, new, {}))
            work.values[param] = work.given(var, example, unboxes)
        new.yields = [work.packed(value) for value in work.results(body)]
    except Unsupported:
        return None
    tidy(new)
    is_cheaper = sum(map(_cost, operations(new.statements))) < work.former_cost
    return new if is_cheaper and has_only_doubles(new.statements) else None


def _cost(op: Op) -> int:
    makes_array = any(result.type.is_array for result in op.results)
    return CALL if makes_array or isinstance(op.fn, np.ufunc) else 1


def _leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, nest)
    return found


def _is_known(nest: Any) -> bool:
    return not any(isinstance(leaf, Var | _Cells) for leaf in _leaves(nest))


def _items(value: Any) -> Any:
    return value.items if isinstance(value, _Cells) else np.array(value, object)


def _cells(operands: Any, shape: tuple[int, ...]) -> _Cells:
    return _Cells(np.array(list(operands), object).reshape(shape))


class _Dissolver:
    def __init__(self) -> None:
        self.b = Builder()
        self.values: dict[Any, Any] = {}
        self.cost = self.former_cost = 0

    def given(self, param: Var, example: Any, unboxes: bool) -> Any:
        if type(example) is int:
            return example
        if param.type.form is not Form.ARRAY or example.dtype != float:
            return param
        if not (example.ndim and example.size <= LARGEST):
            return param
        source = param
        if unboxes:
            source = self.b.typed(np.ndarray.tolist, replace(param.type, as_lists=True), param)
        indices = (at if len(at) > 1 else at[0] for at in np.ndindex(example.shape))
        elements = (self.b.typed(operator.getitem, FLOAT, source, at) for at in indices)
        return replace(_cells(elements, example.shape), whole=param)

    def read(self, nest: Any) -> Any:
        return map_leaves(lambda x: self.values[x] if isinstance(x, Var) else x, nest)

    def packed(self, value: Any) -> Any:
        """As an operand of the new code."""
        if not isinstance(value, _Cells):
            return value
        if value.whole:
            return value.whole
        if not (value.items.size and all(type_of(x).is_inexact for x in value.items.flat)):
            raise Unsupported("an array of masks is needed whole")
        return self.apply(np.array, value.items.tolist(), float)

    def apply(self, fn: Any, *args: Any, **kwargs: Any) -> Any:
        result = self.b.apply(fn, *args, **kwargs)
        self.cost += _cost(result.op) if isinstance(result, Var) and result.op else 0
        if self.cost > min(self.former_cost + HEAD_START, MOST_COST):
            raise Unsupported("its arrays are not small enough")
        return result

    def results(self, block: Block) -> list[Any]:
        for statement in block.statements:
            if isinstance(statement, Op):
                self.former_cost += _cost(statement)
                self.b.location, value = statement.location, self.operation(statement)
                found = list(value) if statement.packing else [value] * len(statement.results)
            else:
                found = (
                    self.branch(statement) if isinstance(statement, If) else self.loop(statement)
                )
            self.values.update(zip(statement.results, found, strict=True))
        return list(self.read(block.yields))

    def loop(self, loop: Loop) -> list[Any]:
        if loop.going or loop.reverse or not _is_known(bounds := self.read(loop.bounds)):
            raise Unsupported("a loop cannot be unrolled")
        if len(passes := range(*bounds)) > LARGEST:
            raise Unsupported("a loop is too long to unroll")
        carried = list(self.read(loop.inits))
        for self.values[loop.index] in passes:
            self.values.update(zip(loop.body.params, carried, strict=True))
            carried = self.results(loop.body)
        return carried

    def branch(self, branch: If) -> list[Any]:
        if _is_known(test := self.read(branch.test)):
            return self.results(branch.arms[0 if test else 1])
        arms, found = (self.b.child(), self.b.child()), []
        for old, arm in zip(branch.arms, arms, strict=True):
            with self.b.inside(arm):
                found.append([_items(value) for value in self.results(old)])
            arm.yields = [x for items in found[-1] for x in items.flat]
        if [items.shape for items in found[0]] != [items.shape for items in found[1]]:
            raise Unsupported("the arms of a branch give different shapes")
        rest = iter(self.merged(self.packed(test), arms))
        return [
            _cells(itertools.islice(rest, x.size), x.shape) if x.ndim else next(rest)
            for x in found[0]
        ]

    def merged(self, test: Operand, arms: tuple[Block, Block]) -> list[Var]:
        results = []
        for pair in zip(arms[0].yields, arms[1].yields, strict=True):
            if not (kind := join(*map(type_of, pair))) or not kind.is_scalar:
                raise Unsupported("a branch gives more than numbers")
            results.append(Var(kind, self.b.block))
        self.b.add(If(test, arms, results, self.b.location))
        return results

    def operation(self, op: Op) -> Any:
        args, kwargs, rule = self.read(op.args), self.read(op.kwargs), table.lookup(op.fn)
        if op.fn is p.throw:
            return self.b.emit(op.fn, map_leaves(self.packed, args), {}, Inferred([]), True).value
        if rule is None or op.effect or not all(_is_plain(result) for result in op.results):
            raise Unsupported("it does more than compute")
        if op.fn in _MEASURES and isinstance(args[0], _Cells):
            args = np.zeros(args[0].items.shape), *args[1:]
        found = None
        if _is_known((args, kwargs)):
            found = self.constant(op, args, kwargs)
        elif len(op.results) == 1 and not any(map(_is_whole, _leaves((args, kwargs)))):
            if rule.kind is table.Kind.LINEAR and op.results[0].type.is_inexact:
                found = self.linear(rule, args, kwargs)
            elif (rule.kind is table.Kind.ELEMENTWISE or op.fn in _COMPARISONS) and not kwargs:
                found = self.elementwise(op, args)
        if found is not None:
            return found
        args, kwargs = map_leaves(self.packed, self.read((op.args, op.kwargs)))
        return self.apply(op.fn, *args, **kwargs)

    def constant(self, op: Op, args: Any, kwargs: Any) -> Any:
        value = _tried(_ZEROED.get(op.fn, op.fn), args, kwargs)
        if not isinstance(value, np.ndarray):
            return None if op.packing else value
        is_fit = value.ndim and value.size <= LARGEST and value.dtype == float
        return _Cells(value.astype(object)) if is_fit else None

    def elementwise(self, op: Op, args: Any) -> Any:
        if any(isinstance(arg, list | tuple) for arg in args):
            return None
        each = _tried(np.broadcast, [_items(arg) for arg in args], {})
        found = [self.element(op.fn, parts) for parts in each]
        return _cells(found, each.shape) if each.shape else found[0]

    def element(self, fn: Any, args: Any) -> Any:
        if fn is np.where:
            arms = self.b.child(), self.b.child()
            arms[0].yields, arms[1].yields = [args[1]], [args[2]]
            return self.merged(args[0], arms)[0]
        is_real = type_of(args[0]).is_inexact
        result = self.apply(_ON_FLOATS.get(fn, fn) if is_real else fn, *args)
        return self.apply(operator.getitem, result, ()) if type_of(result).is_array else result

    def linear(self, rule: table.Rule, args: Any, kwargs: Any) -> Any:
        """Its coefficients are its results for unit vectors."""
        assert rule.signature
        call = rule.signature.bind(*args, **kwargs)
        given = call.arguments.copy()
        names = [name for name in rule.vjps if name in given]
        if not _is_known([x for name, x in given.items() if name not in names]):
            return None
        groups = [names] if rule.jointly else [[name] for name in names]
        operands = [
            [x for name in group for leaf in _leaves(given[name]) for x in _items(leaf).flat]
            for group in groups
        ]
        if not 0 < math.prod(map(len, operands)) <= 2 * LARGEST:
            return None
        terms: dict[int, list[Operand]] = {}
        for places in itertools.product(*(range(len(group)) for group in operands)):
            for group, among, at in zip(groups, operands, places, strict=True):
                unit = functools.partial(_filled, iter(np.eye(1, len(among), at)[0].tolist()))
                call.arguments.update({name: map_leaves(unit, given[name]) for name in group})
            weights = np.asarray(_tried(rule.target, call.args, call.kwargs))
            factors = [among[at] for among, at in zip(operands, places, strict=True)]
            for at in np.flatnonzero(weights).tolist() if 0.0 not in factors else ():
                weight = float(weights.flat[at])
                scaled = factors if weight == 1 else [weight, *factors]
                terms.setdefault(at, []).append(self.chain(operator.mul, scaled))
        sums = [self.chain(operator.add, terms.get(at, [0.0])) for at in range(weights.size)]
        sums = [x if type_of(x).is_inexact else self.apply(float, x) for x in sums]
        return _cells(sums, weights.shape) if weights.ndim else sums[0]

    def chain(self, fn: Any, operands: list[Operand]) -> Operand:
        return functools.reduce(functools.partial(self.apply, fn), operands)


def _is_plain(var: Var) -> bool:
    return (var.type.is_numeric or var.type.form is Form.SHAPE) and not var.type.unset


def _is_whole(value: Any) -> bool:
    return isinstance(value, Var) and not value.type.is_scalar


def _filled(numbers: Iterator[float], like: Any) -> Any:
    if not isinstance(like, _Cells):
        return np.float64(next(numbers))
    return np.fromiter(numbers, float, like.items.size).reshape(like.items.shape)


def _tried(fn: Any, args: Any, kwargs: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return fn(*args, **kwargs)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        raise Unsupported("an operation would raise") from None
