"""Where arrays of the host meet those of the device, in code that runs as Python."""

import inspect
import types
from typing import Any

import numpy as np

from adcompiler import devices, origins, table
from adcompiler.devices.transfers import to_device, to_host
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import reaches, reaches_active


def natively(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call without active values. If it has an array of the device, the others go there too."""
    if not devices.any_device((*args, *kwargs.values())):
        return f(*args, **kwargs)
    names = (*(inspect.signature(f).parameters if inspect.isfunction(f) else ()), *[""] * len(args))
    given = [_sent(*pair) for pair in zip(names, args, strict=False)]
    options = {name: _sent(name, x) for name, x in kwargs.items()}
    result = f(*given, **options)
    # What was written to a copy, as the output or in place, has to reach the original.
    for old, new in zip((*args, *kwargs.values()), (*given, *options.values()), strict=True):
        is_written = new is result or (result is None and given and new is given[0])
        if is_written and type(old) is np.ndarray and new is not old:
            old[...] = to_host(new)
            return None if result is None else old
    return result


def _sent(name: str, value: Any) -> Any:
    if name in devices.READ_ON_HOST:
        return value
    if type(value) in (list, tuple) and name != "out":
        return type(value)(_sent(name, part) for part in value)
    return to_device(value) if type(value) is np.ndarray else value


def operate(op: Any, a: Any, b: Any) -> Any:
    """An operator without active values. Beside an array, NumPy takes a list for another."""
    if devices.is_device(a) or devices.is_device(b):
        a, b = (_as_array(x) for x in (a, b))
        return natively(op, a, b)
    return op(a, b)


def item(array: Any, index: Any) -> Any:
    is_lookup = type(array) is np.ndarray and devices.any_device([index])
    return (to_device(array) if is_lookup else array)[index]


def beside(target: Any, value: Any) -> Any:
    """A value where the array lives that it is written to, since that array cannot move."""
    if devices.is_device(target):
        value = _as_array(value)
        return _call(to_device, value) if type(value) is np.ndarray else value
    if devices.any_device([value]):
        return _call(devices.cupy().asnumpy, _as_array(value))
    return value


def index_for(target: Any, index: Any) -> Any:
    if isinstance(index, tuple):
        return tuple(index_for(target, part) for part in index)
    return to_host(index) if devices.is_device(index) and not devices.is_device(target) else index


def on_the_device(array: Any, is_blank: bool) -> Any:
    """A new array of floats, before anything else can refer to it."""
    if type(array) is not np.ndarray or array.dtype.kind not in "fc" or not array.ndim:
        return array
    if is_blank:
        return devices.cupy().zeros(array.shape, array.dtype)
    return _call(devices.cupy().asarray, array)


def is_out_of_sight(f: Any, args: Any, kwargs: Any) -> bool:
    """Whether a function of the author's would run natively, where CuPy rejects its host arrays."""
    function = f.__func__ if type(f) is types.MethodType else f
    if type(function) is not types.FunctionType or table.user_rule(function):
        return False
    filename = function.__code__.co_filename
    if origins.is_library(filename) or filename.startswith(origins.GENERATED):
        return False
    return not reaches_active(f, args, kwargs) and reaches((f, args, kwargs), devices.is_device)


def _as_array(value: Any) -> Any:
    return _call(np.array, value) if type(value) in (list, tuple) else value


def _call(f: Any, *args: Any) -> Any:
    return state.level.call(f, *args) if state.level else f(*args)
