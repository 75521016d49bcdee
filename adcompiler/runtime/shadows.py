"""Which values are active, by identity: scalars by `id`, and arrays by the buffer behind them.

The derivative of a view is the same view of its buffer's shadow, so aliasing needs no bookkeeping.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, MutableMapping
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import devices
from adcompiler.devices import address, is_device
from adcompiler.errors import DifferentiationError
from adcompiler.ir import primitives as p

Perform = Callable[..., Any]  # calls a function, in sight of the derivatives being taken outside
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


class Shadows:
    """The derivatives of active values. Its arithmetic is itself differentiable."""

    def __init__(self, values: MutableMapping[Slot, Any], perform: Perform) -> None:
        self.values, self.perform = values, perform

    def has(self, ref: Ref) -> bool:
        return (ref.slot if type(ref) is View else ref) in self.values

    def is_deferred(self, ref: Ref) -> bool:
        """Whether it is a number whose cotangent is on the device, so that `get` would wait."""
        return type(ref) is Slot and is_device(self.values.get(ref))

    def unfetched(self, ref: Ref) -> Any:
        return self.values[ref] if self.is_deferred(ref) else self.get(ref)

    def get(self, ref: Ref) -> Any:
        """The shadow itself, for an array; zero if there is none yet."""
        if type(ref) is not View:
            if self.is_deferred(ref):
                fetched = self.perform(devices.cupy().asnumpy, self.values[ref])
                self.values[ref] = self.perform(operator.getitem, fetched, ())
            return self.values.get(ref, 0.0) if ref else 0.0
        slot = ref.slot
        if slot not in self.values:
            self.values[slot] = slot.namespace.zeros(slot.shape or (), slot.dtype)
        if ref.layout is None:
            return self.values[slot]
        shape, dtype, offset, strides = ref.layout
        if slot.namespace is not np:
            return devices.strided(self.values[slot], shape, dtype, offset, strides)
        return ndarray(shape, dtype, self.values[slot], offset, strides)

    def of(self, ref: Ref, value: Any) -> Any:
        """The derivative of a value that may be inactive, or a list."""
        if type(value) is list:
            return [self.of(part, item) for part, item in zip(ref, value, strict=True)]
        return np.zeros_like(value) if ref is None and devices.is_array(value) else self.get(ref)

    def discard(self, ref: Ref) -> None:
        self.values.pop(ref.slot if type(ref) is View else ref, None)

    def add(self, ref: Ref, value: Any, mine: bool = False) -> None:
        """With `mine`, nothing else refers to the value, so it may become the shadow."""
        values = self.values
        if type(ref) is Slot:
            if ref in values or is_device(value):  # there it may be a view of another shadow
                value = self.perform(operator.add, values.get(ref, 0.0), value)
            values[ref] = value
        elif type(ref) is list:
            for part, item in zip(ref, value, strict=True):
                self.add(part, item)
        elif ref is None:
            return
        elif (
            mine
            and ref.layout is None
            and ref.slot not in values
            and _can_stand_for(value, ref.slot)
        ):
            values[ref.slot] = value
        elif ref.repeats:
            self._scatter(ref, value)
        else:
            self.perform(operator.iadd, self.get(ref), value)

    def _scatter(self, ref: View, value: Any) -> None:
        assert ref.layout
        shape, dtype, offset, strides = ref.layout
        self.get(ref)
        flat = self.values[ref.slot].reshape(-1).view(dtype)
        axes: Any = np.indices(shape, sparse=True)
        positions = offset + sum(i * s for i, s in zip(axes, strides, strict=True))
        total = self.perform(p.add_item, flat, positions // dtype.itemsize, value)
        self.perform(operator.setitem, flat, ..., total)

    def replace(self, ref: Ref, value: Any) -> None:
        if value is not (shadow := self.get(ref)):
            self.perform(operator.setitem, shadow, ..., value)


def _can_stand_for(value: Any, slot: Slot) -> bool:
    if type(value) is not slot.namespace.ndarray or value.base is not None:
        return False
    return value.flags.c_contiguous and (value.shape, value.dtype) == (slot.shape, slot.dtype)
