"""Functions whose results carry no derivative: tests, steps, counts, indices and types."""

import math
import operator

import numpy as np

from adcompiler.table import METHODS, constant, refuse, type_query

constant(
    operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge, operator.floordiv,
    operator.and_, operator.or_, operator.xor, operator.invert, operator.lshift, operator.rshift,
    shape="broadcast",
)  # fmt: skip
constant(operator.not_, int, round, math.floor, math.ceil, math.trunc, math.isfinite, math.isnan)
constant(np.floor, np.ceil, np.trunc, np.rint, np.round, np.sign, np.floor_divide)
constant(np.isfinite, np.isnan, np.isinf, np.any, np.all, np.size)
constant(np.argmax, np.argmin, np.argsort, np.tril_indices, np.triu_indices)
refuse(np.arange, reason="its length steps with its arguments", pure=True)

type_query(np.iscomplexobj, np.isrealobj, np.isscalar, np.result_type, np.issubdtype, np.can_cast)

METHODS.update(any=np.any, all=np.all, argmax=np.argmax, argmin=np.argmin, round=np.round)
