"""Functions that write to an array, restated as assignments; and `x.flat`."""

from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.rules.shared.indices import in_range, positions
from adcompiler.table import ATTRIBUTES, METHODS, restate


def cycled(values: Any, shape: Any) -> Any:
    return values if np.ndim(values) == 0 else np.resize(values, shape)


def coordinates(places: Any, shape: Any) -> Any:
    """As `np.unravel_index`, whose test of the bounds would wait for a device."""
    if len(shape) == 1:
        return (places,)
    return (*coordinates(places // shape[-1], shape[:-1]), places % shape[-1])


def write_flat(a: Any, places: Any, values: Any) -> None:
    """Write values, repeated as needed, at a vector of flat positions."""
    if np.ndim(values) and np.size(values) == 0:
        return
    a = np.atleast_1d(a)
    a[coordinates(places, a.shape)] = cycled(values, len(places))


def fill(a: Any, value: Any, /) -> None:
    if np.ndim(value):
        raise ValueError("setting an array element with a sequence.")
    if isinstance(a, np.ndarray):
        a[...] = value


@restate(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and min(a.shape) != max(a.shape):
        raise ValueError("All dimensions of input must be of equal length")
    if wrap and a.ndim == 2:
        write_flat(a, np.arange(0, a.size, a.shape[1] + 1), val)
    else:
        steps = np.arange(p.least(*a.shape))
        a[(steps,) * a.ndim] = cycled(val, len(steps))


@restate(np.copyto)
def copy_to(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    is_weak = isinstance(src, int | float | complex)
    dtype = np.result_type(dst, src) if is_weak else np.asarray(src).dtype
    if not np.can_cast(dtype, dst.dtype, casting):
        raise TypeError(
            f"cannot cast from {dtype} to {dst.dtype} according to the rule {casting!r}"
        )
    dst[...] = src if where is True else np.where(where, src, dst)


@restate(np.put)
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    write_flat(a, in_range(np.ravel(np.asarray(ind, np.intp)), a.size, mode), v)


@restate(np.putmask)
def put_mask(a: Any, /, mask: Any, values: Any) -> None:
    a[...] = np.where(np.reshape(mask, a.shape), cycled(values, a.shape), a)


@restate(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    places = np.flatnonzero(np.reshape(mask, arr.shape))
    if np.size(vals) == 0 and len(places):
        raise ValueError("Cannot insert from an empty array!")
    write_flat(arr, places, vals)


@restate(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    arr[coordinates(np.take_along_axis(positions(arr), indices, axis), arr.shape)] = values


@restate(np.flatiter.__setitem__)
def set_flat_item(flat: Any, index: Any, value: Any, /) -> None:
    write_flat(flat.base, np.atleast_1d(np.arange(flat.base.size)[index]).reshape(-1), value)


@restate(np.flatiter.__getitem__)
def flat_item(flat: Any, index: Any, /) -> Any:
    return np.ravel(flat.base)[index].copy()


class Flat:
    """`x.flat` in Python, so that its reads and writes can be followed."""

    __getitem__, __setitem__ = flat_item, set_flat_item

    def __init__(self, base: Any) -> None:
        self.base, self.index = np.asarray(base), 0

    @property
    def coords(self) -> Any:
        return np.unravel_index(self.index, self.base.shape)

    def __len__(self) -> Any:
        return self.base.size

    def __iter__(self) -> Any:
        while self.index < self.base.size:
            yield self.__next__()

    def __next__(self) -> Any:
        if self.index >= self.base.size:
            raise StopIteration
        item = self.base[self.coords]
        self.index += 1
        return item

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(np.ravel(self.base), dtype, copy=copy)

    def copy(self) -> Any:
        return self.base.flatten()

    def __eq__(self, other: Any) -> Any:
        return self.copy() == other

    def __ne__(self, other: Any) -> Any:
        return self.copy() != other

    def __lt__(self, other: Any) -> Any:
        return self.copy() < other

    def __le__(self, other: Any) -> Any:
        return self.copy() <= other

    def __gt__(self, other: Any) -> Any:
        return self.copy() > other

    def __ge__(self, other: Any) -> Any:
        return self.copy() >= other


METHODS.update(
    fill=fill, put=lambda a, indices, values, mode="raise": put(a, indices, values, mode)
)
ATTRIBUTES.update(flat=Flat)
