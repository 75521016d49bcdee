"""Methods of arrays and numbers that are not also functions of NumPy."""

import math
import operator
from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.devices.transfers import to_host
from adcompiler.python import protocols
from adcompiler.table import ATTRIBUTES, METHODS, Fn, refuse, restate


def python_number(x: Any) -> Any:
    kind = np.result_type(x).kind
    if kind == "c":
        x = to_host(x) if is_device(x) else x  # both parts at once
        return float(x.real) + 1j * float(x.imag)
    return float(x) if kind == "f" else bool(x) if kind == "b" else int(x)


def item(a: Any, *index: Any) -> Any:
    if len(index) == 1 and not isinstance(index[0], tuple):
        return python_number((a if a.ndim == 1 else np.ravel(a))[index[0]])
    if index:
        return python_number(a[index[0] if len(index) == 1 else index])
    return python_number(np.reshape(a, ()) if a.ndim else a)


def to_list(a: Any) -> Any:
    a = to_host(a) if is_device(a) else a  # all at once, not element by element
    return [to_list(part) for part in a] if a.ndim else python_number(a)


def duplicate(a: Any, memo: Any = None, /) -> Any:
    return np.array(a) if isinstance(a, np.ndarray) else a


def on_device(a: Any, device: Any, /) -> Any:
    if device != "cpu":
        raise ValueError('the only device is "cpu"')
    return a


refuse(np.ndarray.view, reason="the same bytes are read as another dtype")


def _is_array_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, np.ndarray)


@restate(np.ndarray.view)
def view(a: Any, dtype: Any = ..., type: Any = np.ndarray) -> Any:
    if not isinstance(a, np.ndarray) and _is_array_class(dtype):  # it becomes a scalar again
        return a
    if type is not np.ndarray or not (dtype is ... or dtype is np.ndarray or a.dtype == dtype):
        return NotImplemented
    return a[...] if isinstance(a, np.ndarray) else a


@restate(type(np.s_).__getitem__)
def index_expression(self: Any, item: Any) -> Any:
    return (item,) if self.maketuple and not isinstance(item, tuple) else item


def _reflected(op: Any) -> Any:
    return lambda a, b, /: op(b, a)


_BINARY: tuple[Fn, ...] = (*protocols.BINARY, divmod)
for _op in _BINARY:
    _forward, _backward = protocols.method_names(_op)
    METHODS[_forward] = _op
    if _op not in protocols.COMPARISONS:
        METHODS[_backward] = _reflected(_op)

_SAME_NAME: tuple[Fn, ...] = (
    *protocols.IN_PLACE.values(), operator.neg, operator.pos, operator.invert, operator.getitem,
    operator.setitem, operator.delitem, operator.index, abs, bool, complex, float, format, hash,
    int, iter, len, repr, round, str, math.ceil, math.floor, math.trunc,
)  # fmt: skip
METHODS.update({f"__{function.__name__}__": function for function in _SAME_NAME})
METHODS.update(
    item=item,
    tolist=to_list,
    view=np.ndarray.view,
    to_device=on_device,
    is_integer=lambda x: bool(np.isfinite(x)) and bool(x == np.floor(x)),
    __copy__=duplicate,
    __deepcopy__=duplicate,
    __contains__=lambda a, value, /: bool(np.any(a == value)),
    __array__=lambda a, dtype=None, /, *, copy=None: np.asarray(a, dtype, copy=copy),
    __array_wrap__=lambda a, result, context=None, return_scalar=False, /: (
        result[()] if return_scalar else result
    ),
    __array_namespace__=lambda a, *, api_version=None: np,
)
ATTRIBUTES.update(
    itemsize=lambda a: a.dtype.itemsize,
    nbytes=lambda a: a.size * a.dtype.itemsize,
    device=lambda a: "cpu",
)
