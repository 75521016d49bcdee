"""The compiled methods of `ndarray`, on an instance of a subclass or on an array of objects."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import table
from adcompiler.python import protocols
from adcompiler.runtime.levels import Level
from adcompiler.runtime.reach import is_active
from adcompiler.runtime.reports import refusal
from adcompiler.trees.subclasses import is_subclassed, plain_view, undressed
from adcompiler.twin import array_protocols, object_arrays, subclasses
from adcompiler.twin.array_likes import converted, defines, is_boxed

_WRITING = frozenset({"fill", "put", "sort", "partition", "resize", "setfield", "setflags"})
_GIVING_NO_ARRAY = frozenset(
    {"item", "tolist", "tofile", "__array__", "__float__", "__complex__", "__int__", "__bool__"}
    | {"__len__", "__contains__", "__repr__", "__str__", "__format__", "__array_namespace__"}
)


def applies(name: str, args: Any, kwargs: Any) -> bool:
    """Whether the receiver, which is the first argument, or the result is no plain array."""
    if is_subclassed(args[0]) or is_boxed(args[0]):
        return True
    if not isinstance(args[0], ndarray):
        return False
    given = (*args[1:], *kwargs.values())
    if name == "view":
        return any(isinstance(x, type) and ndarray in x.__mro__[1:] for x in given)
    return name == "astype" and np.dtype(kwargs.get("dtype", given[0])) == object


def call_method(level: Level, name: str, array: Any, args: Any, kwargs: Any) -> Any:
    if special := _SPECIAL.get(name):
        return special(level, array, *args, **kwargs)
    if name in _OPERATORS:
        ufunc, arrange = _OPERATORS[name]
        return array_protocols.call_ufunc(level, ufunc, "__call__", arrange(array, *args), {})
    native = getattr(ndarray, name)
    if is_boxed(array):
        return array_protocols.call_on_objects(level, native, (array, *args), kwargs)
    rule = table.lookup(native)
    if name in _GIVING_NO_ARRAY or (rule and rule.reason):
        return level.call(getattr(plain_view(array), name), *args, **kwargs)
    is_hooked = defines(array, "__array_ufunc__") or defines(array, "__array_wrap__")
    if name == "trace" and not subclasses.is_quiet(type(array)):
        return level.call(_trace, array, *args, **kwargs)
    if is_hooked and name in _THROUGH_UFUNCS:
        return level.call(_THROUGH_UFUNCS[name], array, *args, **kwargs)
    given = (array, *(converted(level, x, keep=True) for x in args))
    writes = name in _WRITING or "out" in kwargs or name in ("clip", "round", "take", "cumsum")
    return subclasses.on_plain_views(level, table.METHODS[name], native, given, kwargs, writes)


def _item(level: Level, array: Any, index: Any) -> Any:
    if is_boxed(array):
        return ndarray.__getitem__(array, index)
    found = level.call(operator.getitem, plain_view(array), converted(level, index))
    return subclasses.viewed(level, found, type(array), array) if type(found) is ndarray else found


def _items(level: Level, array: Any) -> Any:
    return (level.call(operator.getitem, array, at) for at in range(len(array)))


def _set_item(level: Level, array: Any, index: Any, value: Any) -> None:
    plain, index = plain_view(array), converted(level, index)
    if not is_boxed(array):
        parts = index if isinstance(index, tuple) else (index,)
        is_basic = not any(isinstance(part, list | ndarray) for part in parts)
        if is_basic and defines(array, "__getitem__") and isinstance(plain[index], ndarray):
            plain, index = undressed(level.call(array.__getitem__, index)), ...  # as NumPy does
        level.call(operator.setitem, plain, index, converted(level, value, array.dtype))
    elif isinstance(np.broadcast_to(False, array.shape)[index], ndarray):
        plain[index] = object_arrays.boxed(level, converted(level, value))
    else:
        plain[index] = value


def _view(level: Level, array: Any, dtype: Any = ..., type: Any = None) -> Any:
    if isinstance(dtype, builtin_type) and issubclass(dtype, ndarray):
        dtype, type = ..., dtype
    if dtype is not ... and array.dtype != dtype:
        return level.call(plain_view(array).view, dtype)
    return subclasses.viewed(level, plain_view(array), type or builtin_type(array), array)


builtin_type = type  # `view` has a parameter of that name


def _as_type(level: Level, array: Any, dtype: Any, *args: Any, **options: Any) -> Any:
    is_kept, plain = options.pop("subok", True), plain_view(array)
    if np.dtype(dtype) == object:
        result = np.array(object_arrays.boxed(level, plain), object)
    else:
        result = level.call(converted(level, plain, dtype).astype, dtype, *args, **options)
    if not (is_kept and is_subclassed(array)):
        return result
    return array if result is plain else subclasses.viewed(level, result, type(array), array)


def _wrap(level: Level, array: Any, result: Any, context: Any = None, scalar: bool = False) -> Any:
    if type(result) is type(array):
        return result
    return subclasses.viewed(level, undressed(result), type(array), array)


def _ufunc(level: Level, array: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    if any(defines(x, "__array_ufunc__") for x in (*inputs, *options.get("out", ()))):
        return NotImplemented
    return level.call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **options)


def _function(level: Level, array: Any, f: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if not all(issubclass(cls, ndarray) for cls in types):
        return NotImplemented
    return array_protocols.call_without_overrides(level, f, args, kwargs)


def from_buffer(
    level: Level,
    cls: type,
    shape: Any,
    dtype: Any = float,
    buffer: Any = None,
    *rest: Any,
    **options: Any,
) -> Any:
    """`ndarray.__new__`, which a subclass's constructor calls with the memory to view."""
    plain = ndarray(shape, dtype, buffer, *rest, **options)
    if is_active(buffer):
        steps = (*plain.strides, plain.ctypes.data - buffer.ctypes.data)
        if plain.dtype != buffer.dtype or any(step % plain.itemsize for step in steps):
            raise refusal("a value that passes through its bytes cannot be followed")
    return subclasses.viewed(level, plain, cls, None)


_SPECIAL: dict[str, Any] = {
    "__getitem__": _item, "__setitem__": _set_item, "view": _view, "astype": _as_type,
    "__array_wrap__": _wrap, "__array_ufunc__": _ufunc, "__array_function__": _function,
    "__array_finalize__": lambda level, array, parent: None,
    "__iter__": _items,
    "__deepcopy__": lambda level, array, memo: call_method(level, "__copy__", array, (), {}),
}  # fmt: skip
# Each operator's method, with its ufunc and the order of that one's arguments.
_OPERATORS: dict[str, tuple[np.ufunc, Any]] = {}
for _op, _ufunc_of_op in protocols.UFUNCS.items():
    _forward, _reflected = protocols.method_names(_op)
    _OPERATORS[_forward] = _ufunc_of_op, lambda *operands: operands
    if _op in protocols.IN_PLACE:
        _OPERATORS[_reflected] = _ufunc_of_op, lambda a, b: (b, a)
        _OPERATORS[f"__i{_forward[2:]}"] = _ufunc_of_op, lambda a, b: (a, b, a)


def _reducing(ufunc: np.ufunc, has_dtype: bool = True) -> Any:
    reduce = ufunc.reduce

    def with_dtype(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, **options: Any
    ) -> Any:
        return reduce(a, axis=axis, dtype=dtype, out=out, **options)

    def without_dtype(a: Any, axis: Any = None, out: Any = None, **options: Any) -> Any:
        return reduce(a, axis=axis, out=out, **options)

    return with_dtype if has_dtype else without_dtype


def _accumulating(ufunc: np.ufunc) -> Any:
    def accumulate(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        a, axis = (ndarray.ravel(a), 0) if axis is None else (a, axis)
        return ufunc.accumulate(a, axis=axis, dtype=dtype, out=out)

    return accumulate


def _mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False
) -> Any:
    total = np.add.reduce(a, axis=axis, dtype=dtype, out=out, keepdims=keepdims)
    return np.true_divide(total, a.size // max(np.size(total), 1), out=out)


def _variance(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> Any:
    spread = np.absolute(np.subtract(a, _mean(a, axis, dtype, keepdims=True)))
    total = np.add.reduce(np.square(spread), axis=axis, dtype=dtype, out=out, keepdims=keepdims)
    return np.true_divide(total, a.size // max(np.size(total), 1) - ddof, out=out)


def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.add.reduce(ndarray.diagonal(a, offset, axis1, axis2), axis=-1, dtype=dtype)


def _clip(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    a = np.positive(a, out=out) if min is None else np.maximum(a, min, out=out)
    return a if max is None else np.minimum(a, max, out=out)


# The methods that NumPy builds on ufuncs, which a class may have taken over.
_THROUGH_UFUNCS: dict[str, Any] = {
    "sum": _reducing(np.add), "prod": _reducing(np.multiply), "max": _reducing(np.maximum, False),
    "min": _reducing(np.minimum, False), "cumsum": _accumulating(np.add),
    "cumprod": _accumulating(np.multiply), "mean": _mean, "var": _variance, "clip": _clip,
    "std": lambda *args, **options: np.sqrt(_variance(*args, **options)),
}  # fmt: skip
