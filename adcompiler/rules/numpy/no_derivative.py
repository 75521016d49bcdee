"""Functions whose results carry no derivative: tests, steps, counts, indices, types and text."""

import math
import operator
from typing import Any

import numpy as np

from adcompiler.rules.shared.indices import tiny, tiny_shape
from adcompiler.table import METHODS, constant, effect, refuse, type_query

constant(
    operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge, operator.floordiv,
    operator.and_, operator.or_, operator.xor, operator.invert, operator.lshift, operator.rshift,
    shape="broadcast",
)  # fmt: skip
constant(operator.not_, int, round, math.floor, math.ceil, math.trunc, math.isfinite, math.isnan)
constant(np.floor, np.ceil, np.trunc, np.rint, np.round, np.sign, np.floor_divide)
constant(np.around, np.fix, shape="same")
constant(np.signbit, np.spacing, np.gcd, np.lcm)

constant(
    np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal, np.logical_and,
    np.logical_or, np.logical_xor, np.logical_not, np.bitwise_and, np.bitwise_or, np.bitwise_xor,
    np.invert, np.left_shift, np.right_shift, np.bitwise_count, np.packbits, np.unpackbits,
)  # fmt: skip
constant(np.isfinite, np.isnan, np.isinf, np.isnat, np.isclose, np.allclose)
constant(np.isposinf, np.isneginf, np.isreal, np.iscomplex, np.isin, shape="same")
constant(np.any, np.all, np.size, np.count_nonzero, np.array_equal, np.array_equiv)

constant(np.argmax, np.argmin, np.argsort, np.nonzero, np.flatnonzero, np.argwhere)
constant(np.nanargmax, np.nanargmin, np.lexsort)
constant(np.argpartition, typed_as=lambda a, kth, axis=-1, *args, **options: np.argsort(a, axis))
constant(np.searchsorted, np.digitize, np.tril_indices, np.triu_indices)
constant(np.tril_indices_from, np.triu_indices_from, np.diag_indices_from)
constant(np.diag_indices, static={"ndim"})


def indices_in(dimensions: Any, *args: Any, **options: Any) -> Any:
    return np.indices(tiny_shape(dimensions), *args, **options)


constant(np.indices, typed_as=indices_in, static={"sparse"})
constant(np.broadcast_shapes, typed_as=lambda *shapes: max(map(tiny_shape, shapes), default=()))
constant(
    np.unravel_index,
    typed_as=lambda indices, shape, order="C": np.unravel_index(tiny(indices), tiny_shape(shape)),
)
constant(
    np.ravel_multi_index,
    typed_as=lambda multi_index, dims, mode="raise", order="C": np.ravel_multi_index(
        [tiny(index) for index in multi_index], (1,) * len(multi_index)
    ),
)
refuse(
    np.bartlett, np.blackman, np.hamming, np.hanning,
    reason="its length steps with its argument", pure=True,
)  # fmt: skip

type_query(
    np.iscomplexobj, np.isrealobj, np.isscalar, np.iterable, np.result_type, np.promote_types,
    np.common_type, np.ndim, np.issubdtype, np.isdtype, np.can_cast, np.finfo, np.iinfo,
    np.dtype,
)  # fmt: skip

# A region does not keep the plain code's memory or settings, or hold text, so these run outside.
constant(np.shares_memory, np.may_share_memory, np.isfortran, pure=False)
constant(
    np.min_scalar_type, np.mintypecode, np.typename, np.mask_indices, np.array2string,
    np.array_repr, np.array_str, np.format_float_positional, np.format_float_scientific,
    np.base_repr, np.binary_repr, np.str_, np.bytes_, np.ndindex, np.einsum_path, pure=False,
)  # fmt: skip
effect(np.ndarray.setflags, pure=False)
effect(
    np.errstate, np.seterr, np.geterr, np.seterrcall, np.geterrcall, np.printoptions,
    np.set_printoptions, np.get_printoptions, np.setbufsize, np.getbufsize, np.get_include, np.info,
    np.show_config, np.show_runtime, np.test, pure=False,
)  # fmt: skip

METHODS.update(
    any=np.any,
    all=np.all,
    argmax=np.argmax,
    argmin=np.argmin,
    argsort=np.argsort,
    argpartition=np.argpartition,
    round=np.round,
    nonzero=np.nonzero,
    searchsorted=np.searchsorted,
    setflags=np.ndarray.setflags,
    tofile=np.ndarray.tofile,
)
