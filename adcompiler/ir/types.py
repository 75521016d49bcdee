"""Types: what kind of thing a value is, its dtype, its rank and what is known of its lengths."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import reduce
from typing import Any

import numpy as np

from adcompiler import devices
from adcompiler.ir.lengths import Length

# A length is an int when known, else a symbol; equal symbols stand for equal lengths. A frozenset
# is the broadcast of its members, and None asks for a new symbol.
Dim = Hashable
# A tuple has one length per axis. A frozenset stands for a whole shape of unknown rank.
Dims = tuple[Dim, ...] | frozenset[Dim]

OBJECT = np.dtype(object)
PYTHON_DTYPES: dict[type, np.dtype[Any]] = {
    kind: np.dtype(kind) for kind in (bool, int, float, complex)
}


class Form(Enum):
    PYTHON = "a Python number"
    NUMPY = "a NumPy scalar"
    SCALAR = "either kind of scalar"
    ARRAY = "an array"
    ANY = "a scalar or an array"
    SHAPE = "the shape of an array"
    LIST = "a list whose length is known only at run time"
    OBJECT = "something that only passes through"


SCALARS = (Form.PYTHON, Form.NUMPY, Form.SCALAR)


@dataclass(frozen=True)
class Type:
    form: Form
    dtype: np.dtype[Any] = OBJECT
    dims: Dims = ()
    item: Type | None = None  # of a list
    cls: type | None = None  # of an object
    unset: bool = False  # on some paths the variable was never assigned, and holds None
    narrowest: np.dtype[Any] | None = None  # on some paths it is only of this lesser kind
    as_lists: bool = False  # an array that is held as nested lists of Python floats
    device: bool = False  # an array of CuPy's; with Form.ANY, that or a number of the host
    length: Length | None = field(
        default=None, compare=False
    )  # of an int that the guard can compute

    @property
    def rank(self) -> int | None:
        return len(self.dims) if isinstance(self.dims, tuple) else None

    @property
    def is_scalar(self) -> bool:
        return self.form in SCALARS

    @property
    def is_array(self) -> bool:
        """Whether it is, or may be, an array."""
        return self.form in (Form.ARRAY, Form.ANY)

    @property
    def is_numeric(self) -> bool:
        return self.is_scalar or self.is_array

    @property
    def is_mutable(self) -> bool:
        return self.is_array or self.form is Form.LIST

    @property
    def on_device(self) -> bool:
        return (self.item or self).device

    @property
    def is_int(self) -> bool:
        return self.is_scalar and self.dtype.kind in "iu"

    @property
    def is_complex(self) -> bool:
        return (self.item or self).dtype.kind == "c"

    @property
    def is_inexact(self) -> bool:
        """Whether it can carry a derivative."""
        return (self.item or self).dtype.kind in "fc"

    @property
    def least_dtype(self) -> np.dtype[Any]:
        return self.dtype if self.narrowest is None else self.narrowest

    def or_only(self, dtype: np.dtype[Any]) -> Type:
        """The type of a value that may also be of that dtype, as `total = 0` is before a loop."""
        kinds = "buifc"
        lesser = self.is_inexact and kinds.find(dtype.kind) < kinds.find(self.least_dtype.kind)
        return replace(self, narrowest=dtype) if lesser else self

    def erased(self) -> Type:
        """The same type with nothing known of its lengths."""
        return replace(self, dims=unknown(self.rank), length=None)

    def with_symbols(self) -> Type:
        if isinstance(self.dims, frozenset):
            return self if self.dims else replace(self, dims=frozenset([object()]))
        if None not in self.dims:
            return self
        return replace(self, dims=tuple(object() if dim is None else dim for dim in self.dims))

    def __str__(self) -> str:
        if self.form is Form.LIST:
            return f"list[{self.item}]"
        if self.form is Form.PYTHON:
            return type(self.dtype.type(0).item()).__name__
        if self.is_scalar:
            return self.dtype.name
        if self.device:
            return f"{replace(self, device=False)} on the device"
        if self.is_array:
            return (
                f"{self.dtype.name}[{'...' if self.rank is None else ', '.join(':' * self.rank)}]"
            )
        return "shape" if self.form is Form.SHAPE else (self.cls or object).__name__


_PYTHON_TYPES = {kind: Type(Form.PYTHON, dtype) for kind, dtype in PYTHON_DTYPES.items()}
BOOL, INT, FLOAT = (_PYTHON_TYPES[kind] for kind in (bool, int, float))
OPAQUE = Type(Form.OBJECT)
TEXT = Type(Form.OBJECT, cls=str)
FLOAT_ARRAY = Type(Form.ARRAY, FLOAT.dtype, frozenset())


def unknown(rank: int | None) -> Dims:
    return frozenset() if rank is None else (None,) * rank


def type_of_value(value: Any) -> Type | None:
    """The type of a live number or plain array; None for anything else."""
    if type(value) in _PYTHON_TYPES:
        return _PYTHON_TYPES[type(value)]
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return Type(Form.ARRAY, value.dtype, unknown(value.ndim))
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        return Type(Form.NUMPY, value.dtype)
    if devices.is_plain_array(value) and value.dtype.kind in "biufc":
        return Type(Form.ARRAY, value.dtype, unknown(value.ndim), device=True)
    return None


def list_of(item: Type) -> Type:
    return Type(Form.LIST, item=item.erased())


def join(a: Type, b: Type) -> Type | None:
    """A type that covers both, or None."""
    unset = a.unset or b.unset
    if a.item and b.item:
        item = join(a.item, b.item)
        return item and replace(list_of(item), unset=unset)
    if not (a.is_numeric and b.is_numeric):
        alike = (a.form, a.cls, a.rank) == (b.form, b.cls, b.rank)
        return replace(a, dims=_common_dims(a, b), unset=unset) if alike else None
    dtype = _common_dtype(a, b)
    if dtype is None:
        return None
    if a.is_scalar and b.is_scalar:
        form = a.form if a.form is b.form else Form.SCALAR
    else:
        form = a.form if a.form is b.form else Form.ANY
    joined = Type(form, dtype, _common_dims(a, b), unset=unset, device=a.device or b.device)
    return joined.or_only(a.least_dtype).or_only(b.least_dtype)


def join_all(types: Iterable[Type | None]) -> Type | None:
    return reduce(lambda a, b: a and b and join(a, b), types)


def _common_dtype(a: Type, b: Type) -> np.dtype[Any] | None:
    if a.dtype == b.dtype:
        return a.dtype
    if (a.dtype.kind == "b") != (b.dtype.kind == "b") and not (a.is_inexact or b.is_inexact):
        return None  # a bool and an int index differently
    weak_or_dtype = [t.dtype.type(0).item() if t.form is Form.PYTHON else t.dtype for t in (a, b)]
    dtype = np.result_type(*weak_or_dtype)
    # A write to an array rounds to its dtype, so that has to be exact.
    return None if any(t.is_array and t.dtype != dtype for t in (a, b)) else dtype


def _common_dims(a: Type, b: Type) -> Dims:
    if a.dims == b.dims:
        return a.dims
    if a.rank is None or a.rank != b.rank:
        return frozenset()
    return tuple(p if p == q else None for p, q in zip(a.dims, b.dims, strict=True))


def broadcast(*shapes: Dims) -> Dims:
    """The lengths that result from broadcasting these."""
    shapes = tuple(shape for shape in shapes if shape != ())
    ranked = [shape for shape in shapes if isinstance(shape, tuple)]
    if len(ranked) < len(shapes):
        return frozenset().union(*(s if isinstance(s, frozenset) else [s] for s in shapes))
    rank = max(map(len, ranked), default=0)
    padded = [(1,) * (rank - len(shape)) + shape for shape in ranked]
    return tuple(reduce(_broadcast_axis, axis) for axis in zip(*padded, strict=True))


def _broadcast_axis(a: Dim, b: Dim) -> Dim:
    if a == b or b == 1:
        return a
    if a == 1 or isinstance(b, int):
        return b
    if isinstance(a, int):
        return a
    return frozenset().union(*(dim if isinstance(dim, frozenset) else [dim] for dim in (a, b)))
