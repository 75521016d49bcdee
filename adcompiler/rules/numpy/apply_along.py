"""Functions that visit each element or each line of an array."""

import math
from typing import Any

import numpy as np

from adcompiler.table import refuse, restate


@restate(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    lines = np.moveaxis(np.asanyarray(arr), axis, -1)
    if 0 in lines.shape[:-1]:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    result = on_lines(lines, lambda line: np.array(func1d(line, *args, **kwargs)))
    first, added = axis % lines.ndim, result.ndim - lines.ndim + 1
    if added == 0 or first == lines.ndim - 1:
        return result
    return np.moveaxis(result, tuple(range(-added, 0)), tuple(range(first, first + added)))


def on_lines(lines: Any, function: Any, dtype: Any = None) -> Any:
    """The results in one array, which has the dtype of the first."""
    if lines.ndim == 1:
        return np.asarray(function(lines), dtype)
    results = [on_lines(lines[0], function, dtype)]
    for at in range(1, len(lines)):
        results.append(on_lines(lines[at], function, results[0].dtype))
    return np.array(results)


@restate(np.apply_over_axes)
def apply_over_axes(func: Any, a: Any, axes: Any) -> Any:
    a = np.asarray(a)
    for given in axes if np.iterable(axes) else (axes,):
        axis = given + a.ndim if given < 0 else given
        result = func(a, axis)
        if result.ndim not in (a.ndim, a.ndim - 1):
            raise ValueError("function is not returning an array of the correct shape")
        a = result if result.ndim == a.ndim else np.expand_dims(result, axis)
    return a


refuse(np.vectorize.__call__, reason="signature= is not handled")


@restate(np.vectorize.__call__)
def vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if self.signature is not None:
        return NotImplemented
    if not callable(self.pyfunc):  # `np.vectorize(otypes=...)` as a decorator
        return np.vectorize(args[0], self.otypes, excluded=self.excluded, cache=self.cache)
    given: dict[Any, Any] = dict(enumerate(args))
    given |= kwargs
    mapped = [key for key in given if key not in self.excluded]
    if not mapped:
        return self.pyfunc(*args, **kwargs)
    arrays = np.broadcast_arrays(*[given[key] for key in mapped])
    columns = [np.ravel(array) for array in arrays]

    def at_items(items: Any) -> Any:
        values = given | dict(zip(mapped, items, strict=True))
        return self.pyfunc(
            *[values[at] for at in range(len(args))], **{key: values[key] for key in kwargs}
        )

    dtypes, rows = self.otypes, []
    if dtypes is None:  # NumPy takes them from a first call, which it repeats unless it caches
        if arrays[0].size == 0:
            raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
        first = at_items([column[0] for column in columns])
        dtypes = [np.asarray(x).dtype for x in (first if isinstance(first, tuple) else (first,))]
        rows = [first] if self.cache else []
    for at in range(len(rows), arrays[0].size):
        rows.append(at_items([column[at : at + 1].tolist()[0] for column in columns]))
    if len(dtypes) == 1:
        results = [np.array(rows, dtypes[0])]
    else:
        results = [np.array([row[at] for row in rows], dtype) for at, dtype in enumerate(dtypes)]
    shaped = tuple(result.reshape(arrays[0].shape) for result in results)
    return shaped if len(shaped) > 1 else shaped[0]


@restate(np.ndenumerate)
def enumerated(arr: Any) -> Any:
    arr = np.asarray(arr)
    return ((index, arr[index]) for index in np.ndindex(arr.shape))


@restate(np.nditer)
def each_object(op: Any, flags: Any = (), *args: Any, **options: Any) -> Any:
    """The items of an array of objects, each as an array without axes."""
    is_container = isinstance(op, np.ndarray) and op.dtype == object and op.flags.c_contiguous
    if args or options or list(flags) != ["refs_ok"] or not is_container:
        return NotImplemented
    return iter([op[(*index, ...)] for index in np.ndindex(op.shape)])


class Broadcast:
    """`np.broadcast` in Python, so that the elements that it gives can be followed."""

    def __init__(self, *arrays: Any) -> None:
        self.arrays, self.index, self.numiter = arrays, 0, len(arrays)
        self.shape = np.broadcast_shapes(*[np.shape(a) for a in arrays])
        self.nd = self.ndim = len(self.shape)
        self.size = math.prod(self.shape)

    def __iter__(self) -> "Broadcast":
        return self

    def __next__(self) -> Any:
        if self.index >= self.size:
            raise StopIteration
        index = np.unravel_index(self.index, self.shape)
        self.index += 1
        return tuple(np.broadcast_to(a, self.shape)[index] for a in self.arrays)

    def reset(self) -> None:
        self.index = 0


@restate(np.broadcast)
def broadcast(*arrays: Any) -> Broadcast:
    return Broadcast(*arrays)
