"""Calls of NumPy and SciPy with operands that are not plain: subclasses, wrappers and objects.

NumPy's compiled code would hand such a call to the operands' own methods. Here those are called in
sight of the levels, until only plain arrays are left for the rule.
"""

from __future__ import annotations

import inspect
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import table
from adcompiler.runtime.levels import Level
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.sites import MISS
from adcompiler.trees.subclasses import is_subclassed, undressed
from adcompiler.twin import object_arrays, subclasses
from adcompiler.twin.array_likes import converted, defines, is_boxed, is_unusual
from adcompiler.twin.functions import run_twin

_DISPATCHER = type(np.sum)
_UFUNC_PARAMETERS = {
    "reduce": (1, "axis", "dtype", "out", "keepdims", "initial", "where"),
    "accumulate": (1, "axis", "dtype", "out"),
    "reduceat": (2, "axis", "dtype", "out"),
}
# These ask no operand how to compute, or reach compiled code that has no rule of its own.
_CONVERTING = (
    "numpy.linalg", "numpy.fft", "numpy.einsum", "numpy.interp", "numpy.convolve",
    "numpy.correlate", "numpy.sinc", "numpy.roots", "numpy.polyfit", "numpy.linspace",
)  # fmt: skip
# These use an object as it is: by a ufunc's `reduce`, by its member of their name, or by indexing.
_REDUCING = frozenset({"sum", "prod", "max", "min"})
_DELEGATING = _REDUCING | {
    "mean", "std", "var", "cumsum", "cumprod", "clip", "round", "real", "imag", "take", "repeat",
    "reshape", "squeeze", "swapaxes", "transpose", "compress", "choose", "put",
}  # fmt: skip
_INDEXING = frozenset({"flip", "moveaxis", "rollaxis"})
# The functions that make arrays, each with the position of its dtype.
_MAKERS: dict[Any, int] = {
    np.array: 1, np.asarray: 1, np.asanyarray: 1, np.ascontiguousarray: 1, np.asfortranarray: 1,
    np.asarray_chkfinite: 1, np.require: 1, np.full: 2,
}  # fmt: skip


def applies(f: Any, args: Any, kwargs: Any) -> bool:
    """Whether `route` has to look at this call."""
    if any(map(is_unusual, args)) or any(map(is_unusual, kwargs.values())):
        return True
    if isinstance(f, np.ufunc):
        return "subok" in kwargs
    return f in _MAKERS and _makes_objects(f, args, kwargs)


def route(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    """The result of a function of the table, or MISS if its rule can take these operands."""
    if isinstance(f, np.ufunc):
        return call_ufunc(level, f, "__call__", args, kwargs)
    if isinstance(owner := getattr(f, "__self__", None), np.ufunc):
        return call_ufunc(level, owner, f.__name__, args, kwargs)
    if isinstance(f, _DISPATCHER):
        return _call_function(level, f, args, kwargs)
    if f in _MAKERS:
        return _make(level, f, args, kwargs)
    name = table.name_of(f)
    if name.startswith(("math.", "cmath.")) or (isinstance(f, type) and issubclass(f, np.inexact)):
        is_real = name.startswith(("math.", "numpy.float"))
        return _on_plain(level, f, args, kwargs, float if is_real else complex)
    if f is abs and isinstance(args[0], ndarray):
        return call_ufunc(level, np.absolute, "__call__", args, kwargs)
    if f in (float, complex) and is_subclassed(args[0]):
        return level.call(f, undressed(args[0]))
    # A solver hands its operands on to the function that it is given.
    if name.startswith(("numpy.", "scipy.")) and not any(map(inspect.isroutine, args)):
        if name.startswith("scipy.") and any(map(_is_masked, args)):
            raise refusal(f"a masked array is given to {name}", "Use .filled() or .compressed().")
        return _on_plain(level, f, args, kwargs, float if name.startswith("scipy.") else None)
    return MISS


def _is_masked(value: Any) -> bool:
    return is_subclassed(value) and bool(np.any(getattr(value, "_mask", False)))


def _on_plain(level: Level, f: Any, args: Any, kwargs: Any, dtype: Any = None) -> Any:
    plain = [converted(level, x, dtype) for x in args]
    options = {name: converted(level, x, dtype) for name, x in kwargs.items()}
    if applies(None, plain, options):
        return MISS
    return level.call(f, *plain, **options)


def _operands(values: Any) -> Iterator[Any]:
    for value in values:
        if type(value) in (list, tuple):
            yield from _operands(value)
        else:
            yield value


def _overriding(operands: Any, hook: str) -> list[Any]:
    """One operand of each class that defines the hook, with subclasses ahead of their bases."""
    found: list[Any] = []
    for x in operands:
        if defines(x, hook) and not any(type(x) is type(other) for other in found):
            bases = (at for at, other in enumerate(found) if isinstance(x, type(other)))
            found.insert(next(bases, len(found)), x)
    return found


def call_ufunc(level: Level, ufunc: np.ufunc, method: str, args: Any, kwargs: Any) -> Any:
    count, *names = _UFUNC_PARAMETERS.get(
        method, (ufunc.nin if method == "__call__" else len(args),)
    )
    inputs, rest = args[:count], args[count:]
    kwargs = kwargs | (
        dict(zip(names, rest, strict=False)) if names else {"out": rest} if rest else {}
    )
    out = kwargs.pop("out", None)
    outs = tuple(x for x in (out if isinstance(out, tuple) else (out,)) if x is not None)
    if owners := _overriding((*inputs, *outs), "__array_ufunc__"):
        options = kwargs | {"out": outs} if outs else kwargs
        for owner in owners:
            result = level.call(owner.__array_ufunc__, ufunc, method, *inputs, **options)
            if result is not NotImplemented:
                return result
        raise TypeError(f"no operand's __array_ufunc__ implements {ufunc.__name__}")
    plain = [converted(level, x) for x in inputs]
    is_wrapped = kwargs.pop("subok", True) and method != "at"
    options = {name: converted(level, x) for name, x in kwargs.items()}
    f = ufunc if method == "__call__" else getattr(ufunc, method)
    if any(map(is_unusual, (*plain, *map(undressed, outs)))):
        result = _on_objects(level, f, plain, options, outs)
    else:
        options |= {"out": tuple(map(undressed, outs))} if outs else {}
        result = level.call(f, *plain, **options)
    results = result if isinstance(result, tuple) and ufunc.nout > 1 else (result,)
    finished = []
    for at, part in enumerate(results):
        context = (ufunc, (*inputs, *outs), at) if method == "__call__" else None
        if at < len(outs):
            is_hooked = defines(outs[at], "__array_wrap__")
            part = (
                subclasses.wrapped_by(level, outs[at], outs[at], context) if is_hooked else outs[at]
            )
        elif is_wrapped:
            part = subclasses.wrapped(level, part, inputs[: 1 if names else None], context)
        finished.append(part)
    return tuple(finished) if results is result else finished[0]


def _on_objects(level: Level, f: Any, args: Any, kwargs: Any, outs: Any) -> Any:
    result = NotImplemented
    if f.__name__ == "at":
        raise _objects_refused(f)
    if isinstance(f, np.ufunc) and f.nout == 1 and not kwargs:
        result = object_arrays.elementwise(level, f, args)
    if result is NotImplemented:
        result = object_arrays.as_numbers(level, f, args, kwargs)
    if result is NotImplemented or not all(map(is_boxed, outs)):
        raise _objects_refused(f)
    for out in outs:
        out[...] = result
    return result


def _objects_refused(f: Any) -> Exception:
    reason = f"no derivative is known for this call of {table.name_of(f)} on an array of objects"
    return refusal(reason, "Convert the array with .astype(float), or loop over its items.")


def call_on_objects(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    """For a function or a method that is given an array of objects."""
    if f.__name__ in object_arrays.MOVERS:
        options = {name: object_arrays.boxed(level, x) for name, x in kwargs.items()}
        result = f(*object_arrays.boxed(level, tuple(args)), **options)
        written = args[0] if f.__name__ in ("copyto", "put", "fill") else None
        # A dtype of numbers would have made new floats.
        if f.__name__ in ("tolist", "item") or all(
            is_boxed(x) for x in (result, written) if isinstance(x, ndarray)
        ):
            return result
    elif compute := object_arrays.COMPUTING.get(f.__name__):
        if _accepts(compute, level, *args, **kwargs):
            if (result := compute(level, *args, **kwargs)) is not NotImplemented:
                return result
    if f.__name__ not in object_arrays.MOVERS | object_arrays.WRITERS and "out" not in kwargs:
        if (result := object_arrays.as_numbers(level, f, args, kwargs)) is not NotImplemented:
            return result
    raise _objects_refused(f)


def _accepts(f: Any, /, *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(f).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _call_function(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    operands = list(_operands((*args, *kwargs.values())))
    classes = tuple({type(x): None for x in operands if hasattr(type(x), "__array_function__")})
    if not (owners := _overriding(operands, "__array_function__")):
        return call_without_overrides(level, f, args, kwargs)
    for owner in owners:
        result = level.call(owner.__array_function__, f, classes, tuple(args), kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(f"no implementation found for {table.name_of(f)!r} on types {classes}")


def call_without_overrides(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    """What a function of NumPy's does once no `__array_function__` has taken the call."""
    written, rule = f.__wrapped__, table.lookup(f)
    operands = [x for x in _operands((*args, *kwargs.values())) if is_unusual(x)]
    if (
        not operands
        or not rule
        or (rule.kind is table.Kind.EFFECT and not any(map(is_boxed, operands)))
    ):
        return _on_plain(level, f, args, kwargs) if rule else run_twin(written, args, kwargs)
    is_python = isinstance(written, types.FunctionType)
    if is_python and not table.name_of(f).startswith(_CONVERTING):
        if any(_steers(x, written) for x in operands):
            return run_twin(written, args, kwargs)
    given = [converted(level, x, keep=True) for x in args]
    options = {name: converted(level, x, keep=True) for name, x in kwargs.items()}
    operands = [x for x in _operands((*given, *options.values())) if is_unusual(x)]
    if any(is_boxed(x) or not isinstance(x, ndarray) for x in operands):
        return call_on_objects(level, f, given, options)
    if not operands or any(map(inspect.isroutine, args)):  # which must not be called twice
        return _on_plain(level, f, given, options)
    return subclasses.on_plain_views(level, f, f, given, options, writes=True)


def _steers(operand: Any, written: types.FunctionType) -> bool:
    """Whether NumPy's Python may use the operand's own methods, which need not be an array's."""
    if isinstance(operand, ndarray):
        return is_subclassed(operand) and not subclasses.is_quiet(type(operand))
    name = {"amax": "max", "amin": "min", "around": "round"}.get(written.__name__, written.__name__)
    if name in _REDUCING and defines(operand, "__array_ufunc__"):
        return True
    return (name in _DELEGATING and hasattr(operand, name)) or (
        name in _INDEXING and hasattr(operand, "ndim")
    )


def _dtype_of(f: Any, args: Any, kwargs: Any) -> Any:
    return args[_MAKERS[f]] if len(args) > _MAKERS[f] else kwargs.get("dtype")


def _makes_objects(f: Any, args: Any, kwargs: Any) -> bool:
    if (dtype := _dtype_of(f, args, kwargs)) is not None:
        return bool(np.dtype(dtype) == object)
    source = args[_MAKERS[f] - 1 : _MAKERS[f]]
    return not all(
        isinstance(x, _NUMERIC) or hasattr(x, "dtype") or hasattr(x, "__len__")
        for x in _operands(source)
    )


_NUMERIC = (int, float, complex, memoryview)


def _make(level: Level, f: Any, args: Any, kwargs: Any) -> Any:
    at, dtype = _MAKERS[f] - 1, _dtype_of(f, args, kwargs)
    if len(args) <= at:
        return MISS
    is_kept = kwargs.get("subok", f is np.asanyarray or f is np.require)
    source = converted(level, args[at], dtype, keep=is_kept and type(args[at]) not in (list, tuple))
    args = (*args[:at], source, *args[at + 1 :])
    options = {name: x for name, x in kwargs.items() if name != "subok"}
    if _makes_objects(f, args, kwargs) or any(map(is_boxed, _operands([source]))):
        return _make_objects(level, f, args, kwargs, at)
    if is_subclassed(source):
        plain = undressed(source)
        result = level.call(f, plain, *args[1:], **options)
        return source if result is plain else subclasses.viewed(level, result, type(source), source)
    return MISS if is_unusual(source) else level.call(f, *args, **options)


def _make_objects(level: Level, f: Any, args: Any, kwargs: Any, at: int) -> Any:
    """Arrays that are too unlike to be joined become items as they are, and keep their identity."""
    result = f(*args, **kwargs)
    if not is_boxed(result):
        raise _objects_refused(f)
    if f is np.full or result.ndim > _depth(args[at]):
        return f(*args[:at], object_arrays.boxed(level, args[at]), *args[at + 1 :], **kwargs)
    return result


def _depth(value: Any) -> float:
    """How many lists lie around the nearest array of numbers."""
    if type(value) in (list, tuple):
        return 1 + min(map(_depth, value), default=np.inf)
    if isinstance(value, ndarray) and not is_boxed(value):
        return 0 if value.ndim else -np.inf
    return np.inf
