"""The loops that `vectorize` and `guvectorize` put round a function."""

import re
from typing import Any

import numpy as np

from adcompiler.errors import Unsupported
from adcompiler.ir.types import Type
from adcompiler.rules.numba.substitutes import cast


def plan(f: Any, kinds: list[Type | None]) -> tuple[Any, ...]:
    """The loop, and what it takes between the function and the arguments."""
    if not f.signature:
        dtypes = [_dtype(kind) for kind in kinds[: f.nin]]
        f(*(np.zeros(0, dtype) for dtype in dtypes))  # Numba compiles for these types, if it may
        *given, made = _resolved(f, dtypes)
        return each_element, tuple(given), made
    inputs, outputs = (
        tuple(tuple(re.findall(r"\w+", axes)) for axes in re.findall(r"\((.*?)\)", side))
        for side in f.signature.split("->")
    )
    dtypes = [_dtype(kind) for kind in kinds]
    if f.is_dynamic:  # it is given its outputs, and is compiled for whatever types come
        return each_core, inputs, outputs, tuple(d.type for d in dtypes), _by_reference(f, inputs)
    resolved = _resolved(f, dtypes[: len(inputs)])
    return each_core, inputs, outputs, resolved, _by_reference(f, inputs)


def _dtype(kind: Type | None) -> np.dtype[Any]:
    if not kind or not kind.is_numeric:
        raise Unsupported("a ufunc of Numba's is given something other than numbers and arrays")
    return kind.dtype


def _resolved(f: Any, dtypes: list[np.dtype[Any]]) -> tuple[type, ...]:
    try:
        return tuple(d.type for d in f.ufunc.resolve_dtypes((*dtypes, *[None] * f.nout)))
    except TypeError as error:
        raise Unsupported(str(error)) from None


def _by_reference(f: Any, inputs: Any) -> tuple[bool, ...]:
    """For each input without core axes, whether the function takes it as an array of one item."""
    if f.is_dynamic:
        return (False,) * len(inputs)
    declared = next(iter(f.gufunc_builder.nb_func.overloads)).args
    return tuple(not axes and hasattr(declared[at], "ndim") for at, axes in enumerate(inputs))


def each_element(f: Any, kinds: Any, made: Any, /, *args: Any, out: Any = None) -> Any:
    if len(args) > len(kinds):
        args, out = args[:-1], args[-1]
    arrays = [x for x in args if np.ndim(x)]
    if not arrays:
        result = made(f(*[cast(x, kinds[at]) for at, x in enumerate(args)]))
    else:
        shape = np.shape(np.broadcast_arrays(*arrays)[0]) if len(arrays) > 1 else arrays[0].shape
        flat = [_flat(x, shape) if len(arrays) > 1 or np.ndim(x) > 1 else x for x in args]
        result = np.zeros(shape, made).reshape(-1) if len(shape) > 1 else np.zeros(shape, made)
        for i in range(len(result)):
            result[i] = f(*[cast(x[i] if np.ndim(x) else x, kinds[k]) for k, x in enumerate(flat)])
        result = result.reshape(shape) if len(shape) > 1 else result
    if out is None:
        return result
    out[...] = result
    return out


def _flat(x: Any, shape: Any) -> Any:
    return np.broadcast_to(x, shape).reshape(-1) if np.ndim(x) else x


def each_core(
    f: Any, inputs: Any, outputs: Any, kinds: Any, boxed: Any, /, *args: Any, out: Any = None
) -> Any:
    arrays = [np.asarray(args[at], kinds[at]) for at in range(len(inputs))]
    given = args[len(inputs) :] if out is None else out if isinstance(out, tuple) else (out,)
    lengths: dict[str, int] = {}
    batches = []
    for x, axes in zip((*arrays, *given), (*inputs, *outputs), strict=False):
        batches.append(np.zeros(x.shape[: x.ndim - len(axes)], bool))
        for at, axis in enumerate(axes, x.ndim - len(axes)):
            if axis in lengths and lengths[axis] != x.shape[at]:
                raise ValueError("the operands of a gufunc disagree on a core dimension")
            lengths[axis] = x.shape[at]
    batch = np.shape(np.broadcast_arrays(*batches)[0])
    cores = [tuple([lengths[axis] for axis in axes]) for axes in (*inputs, *outputs)]
    results = [
        given[at].copy() if given else np.zeros(batch + core, kinds[len(inputs) + at])
        for at, core in enumerate(cores[len(inputs) :])
    ]
    count = np.zeros(batch, bool).size
    rows = [
        np.broadcast_to(x, batch + cores[at]).reshape((count, *(cores[at] or (1,) * boxed[at])))
        for at, x in enumerate(arrays)
    ]
    made = [
        y.reshape((count, *(cores[len(inputs) + at] or (1,)))).copy()
        for at, y in enumerate(results)
    ]
    for i in range(count):
        f(*[x[i] for x in rows], *[y[i] for y in made])
    results = [y.reshape(batch + cores[len(inputs) + at]) for at, y in enumerate(made)]
    for at, target in enumerate(given):
        target[...] = results[at]
    results = list(given) or [y if y.ndim else y[()] for y in results]
    return results[0] if len(results) == 1 else tuple(results)
