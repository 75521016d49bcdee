"""Getting an array of the host to the device: by making it there, or else by sending it once."""

import operator
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from adcompiler import devices, support
from adcompiler.devices.transfers import each_to_device, to_device
from adcompiler.errors import Location
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Block, Op, Operand, Var, map_leaves, type_of, variables
from adcompiler.ir.shapes import is_basic
from adcompiler.ir.types import Form

DEEPEST = 6  # operations that are followed back
_LIKE: dict[Any, Any] = {np.zeros_like: np.zeros, np.ones_like: np.ones, np.empty_like: np.empty}
_INDEXING = (operator.getitem, p.set_item, p.add_item)
_OPERATORS = frozenset({*p.AUGMENTED, *p.AUGMENTED.values(), operator.neg, operator.pow, np.where})
_PORTABLE = frozenset(
    {np.transpose, np.reshape, np.expand_dims, np.ndarray.copy, support.copied, p.cast, p.same}
    | devices.MAKERS
)


class Target(Protocol):
    """The builder."""

    open: list[Block]
    derived: bool

    def apply(self, fn: Callable[..., Any], *args: Operand, **kwargs: Operand) -> Operand: ...

    def placing(self, device: bool) -> AbstractContextManager[None]: ...

    def hoisting(self, x: Var, location: Location | None) -> AbstractContextManager[Block]: ...


def is_host_array(x: Operand) -> bool:
    """Whether it is an array of the host, or a list of them."""
    kind = type_of(x).item or type_of(x)
    return kind.is_array and not kind.device


def uploaded(b: Target, x: Operand) -> Operand:
    """`x` on the device, to be an operand there. This is done outside all the loops that it can."""
    if type_of(x).item:
        return b.apply(each_to_device, x)
    if b.derived or not isinstance(x, Var) or not is_host_array(x) or x.type.unset:
        return b.apply(to_device, x)
    for block in b.open:
        if isinstance(found := block.known.get((to_device, x)), Var):
            return found
    with b.hoisting(x, x.op.location if x.op else None) as block:
        is_remade = x.op and _can_be_remade(b, x.op, DEEPEST)
        result = _remade(b, x.op) if x.op and is_remade else x
        result = b.apply(to_device, result)
        if isinstance(result, Var):
            block.known[to_device, x] = result
    return result


def with_arrays_uploaded(b: Target, operand: Operand) -> Operand:
    return map_leaves(lambda x: uploaded(b, x) if is_host_array(x) else x, operand)


def _can_be_remade(b: Target, op: Op, depth: int) -> bool:
    """Whether the device can compute it from numbers, and from what a loop would send only once."""
    result = op.results[0].type
    if not depth or op.packing or result.form is not Form.ARRAY or result.narrowest is not None:
        return False
    if op.fn in _LIKE:
        return not op.kwargs.keys() - {"dtype"} and len(op.args) <= 2
    is_ufunc = isinstance(op.fn, np.ufunc) and not op.fn.signature
    is_elementwise = is_ufunc or op.fn in _OPERATORS
    if not (is_elementwise or op.fn in _PORTABLE or op.fn in _INDEXING and is_basic(op.args[1])):
        return False
    if devices.is_from_library(op.fn) and devices.lack(op.fn, op.kwargs):
        return False

    def is_at_hand(x: Var) -> bool:
        is_invariant = any(block.repeats for block in b.open[x.block.depth + 1 :])
        return is_invariant or bool(x.op and _can_be_remade(b, x.op, depth - 1))

    arrays = [x for x in variables((op.args, op.kwargs)) if x.type.is_mutable]
    return all(x.type.form is Form.ARRAY and not x.type.unset and is_at_hand(x) for x in arrays)


def _remade(b: Target, op: Op) -> Operand:
    with b.placing(True):
        if op.fn in _LIKE:
            return b.apply(_LIKE[op.fn], b.apply(np.shape, op.args[0]), op.results[0].type.dtype)
        options = {name: with_arrays_uploaded(b, x) for name, x in op.kwargs.items()}
        return b.apply(op.fn, *(with_arrays_uploaded(b, x) for x in op.args), **options)
