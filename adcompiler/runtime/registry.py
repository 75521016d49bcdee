"""Which values are active, by identity: scalars by `id`, and arrays by the buffer behind them."""

from __future__ import annotations

import weakref
from collections.abc import MutableMapping
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import devices
from adcompiler.devices import address, is_device
from adcompiler.errors import DifferentiationError

# The active device arrays, by the id of their allocation.
_DEVICE_ROOTS: MutableMapping[int, Any] = weakref.WeakValueDictionary()


def root_of(array: ndarray) -> Any:
    """The array that owns the memory, or the foreign object that does."""
    owner: Any = array
    while True:
        base = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
        if base is None and (base := devices.OWNERS.get(id(owner))) is None:
            return owner
        owner = base


def overlaps_itself(array: ndarray) -> bool:
    """Whether two elements may be the same memory, as in a broadcast or a sliding window."""
    reach = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < reach:
            return True
        reach += stride * (length - 1)
    return False


class Slot:
    """The identity of an active scalar or buffer. It keeps neither alive."""

    __slots__ = ("__weakref__", "dtype", "namespace", "shape")

    def __init__(self, shape: Any = None, dtype: Any = None, namespace: Any = np) -> None:
        self.shape, self.dtype, self.namespace = shape, dtype, namespace


class View:
    """Where an array lies in its buffer."""

    __slots__ = ("layout", "repeats", "slot")

    def __init__(self, slot: Slot, array: ndarray, root: ndarray) -> None:
        self.slot, self.layout, self.repeats = slot, None, False
        if array is not root or not array.flags.c_contiguous or array.shape != slot.shape:
            self.layout = array.shape, array.dtype, address(array) - address(root), array.strides
            self.repeats = not array.flags.c_contiguous and overlaps_itself(array)


# A Slot for a scalar, a View for an array, a list of those for a list, and None if inactive.
Ref = Any


class Registry:
    def __init__(self) -> None:
        self.scalars: dict[int, tuple[Any, Slot]] = {}  # holds each, so that its id stays its own
        self.buffers: dict[int, tuple[Any, Slot, View]] = {}

    def is_active(self, value: Any) -> bool:
        if isinstance(value, ndarray):
            return id(value if value.base is None else root_of(value)) in self.buffers
        if id(value) in self.scalars:
            return True
        return is_device(value) and id(self._device_root(value)) in self.buffers

    def _device_root(self, array: Any) -> Any:
        """CuPy's `as_strided` gives a view without a base, which only its allocation betrays."""
        root = root_of(array)
        owner = _DEVICE_ROOTS.get(id(array.data.mem), root)
        if owner is not root and id(owner) in self.buffers:
            raise DifferentiationError(
                "active values are reached through a CuPy view that has no base",
                advice="Use slices or sliding_window_view in place of as_strided.",
            )
        return root

    def find(self, value: Any) -> Ref:
        if type(value) is ndarray or (type(value) is not float and is_device(value)):
            if type(value) is ndarray:
                root = value if value.base is None else root_of(value)
            else:
                root = self._device_root(value)
            entry = self.buffers.get(id(root))
            if entry is None or not value.size or value.dtype.kind not in "fc":
                return None
            unchanged = value is root and value.shape == entry[1].shape
            return entry[2] if unchanged else View(entry[1], value, root)
        if type(value) is list:
            refs = [self.find(item) for item in value]
            return refs if any(refs) else None
        found = self.scalars.get(id(value))
        return found and found[1]

    def activate(self, value: Any) -> Ref:
        if type(value) is float or not devices.is_array(value):
            if value is None:
                return None
            self.scalars[id(value)] = value, (slot := Slot())
            return slot
        root, buffers = root_of(value), self.buffers
        if (key := id(root)) not in buffers:
            slot = Slot(root.shape, root.dtype, devices.namespace(root))
            if slot.namespace is not np:
                _DEVICE_ROOTS[id(root.data.mem)] = self._device_root(root)
            buffers[key] = (
                weakref.ref(root, lambda _: buffers.pop(key, None)),
                slot,
                View(slot, root, root),
            )
        return self.find(value)
