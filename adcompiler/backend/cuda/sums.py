"""The sums that a `ReductionKernel` can take, together with the making of their terms."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend import fusible
from adcompiler.backend.cuda import elements
from adcompiler.ir.lengths import size_of
from adcompiler.ir.nodes import Op, Operand, Var, type_of, variables
from adcompiler.ir.types import Form

# One block of threads takes all the terms of a sum, where CuPy's own sums use the whole device.
MOST_TERMS = 2**15
_PRODUCTS = (np.vdot, np.dot, operator.matmul, np.matmul)


@dataclass
class Sum:
    factors: tuple[Var, ...]  # of each term
    options: dict[str, Operand]
    is_mean: bool = False


def as_sum(op: Op) -> Sum | None:
    """None also if the sum is long on the call that is being compiled."""
    found = _recognised(op)
    if not found or list(variables(found.options)):
        return None
    kinds = [x.type for x in found.factors]
    dims, axis = kinds[0].dims, found.options.get("axis")
    if not isinstance(dims, tuple) or not dims or not all(map(elements.is_operand, found.factors)):
        return None
    if any(t.form is not Form.ARRAY or t.rank != len(dims) for t in kinds):
        return None
    if not op.derived and any(t.dims != dims for t in kinds):
        return None
    axes: Any = range(len(dims)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    terms = size_of(tuple(dims[at] for at in axes))
    return found if terms is not None and terms <= MOST_TERMS else None


def _recognised(op: Op) -> Sum | None:
    arrays = tuple(x for x in op.args if isinstance(x, Var))
    if not arrays or arrays[0] is not op.args[0] or op.results[0].type.dtype.kind == "b":
        return None
    if (how := fusible.REDUCTIONS.get(op.fn)) in ("sum", "mean") and len(op.args) <= 2:
        options = dict(zip(["axis"], op.args[1:], strict=False)) | op.kwargs
        is_plain = options.keys() <= {"axis", "keepdims"}
        return Sum(arrays[:1], options, how == "mean") if is_plain else None
    if op.fn is support.unbroadcast and op.args[1] == ():
        return Sum(arrays[:1], {})
    if op.fn in _PRODUCTS and len(arrays) == 2 and not op.kwargs:
        if op.fn is np.vdot or type_of(arrays[0]).rank == 1:
            return Sum(arrays, {}) if arrays[0].type.dims == arrays[1].type.dims else None
    return None
