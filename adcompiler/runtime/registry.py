"""Which values are active, by identity: scalars by `id`, and arrays by the buffer behind them."""

from __future__ import annotations

import functools
import weakref
from collections.abc import MutableMapping
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from adcompiler import devices
from adcompiler.devices import address, is_device
from adcompiler.errors import DifferentiationError
from adcompiler.trees.subclasses import plain_view

Layout = tuple[tuple[int, ...], np.dtype[Any], int, tuple[int, ...]]  # offset and strides are last
MOST_VIEWS = 64
# The active device arrays, by the id of their allocation.
_DEVICE_ROOTS: MutableMapping[int, Any] = weakref.WeakValueDictionary()


def root_of(array: ndarray) -> Any:
    """The array that owns the memory, or the foreign object that does."""
    owner: Any = array
    while True:
        base = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
        if base is None and (base := devices.OWNERS.get(id(owner))) is None:
            return owner
        if base is owner:  # as with an array of Cython's
            return owner
        owner = base


def overlaps_itself(array: ndarray) -> bool:
    """Whether two elements may be the same memory, as in a broadcast or a sliding window."""
    return _overlaps(array.shape, array.strides, array.itemsize)


@functools.lru_cache(maxsize=256)
def _overlaps(shape: tuple[int, ...], strides: tuple[int, ...], reach: int) -> bool:
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and stride < reach:
            return True
        reach += stride * (length - 1)
    return False


class Slot:
    """The identity of an active scalar or buffer. It keeps neither alive."""

    shape: tuple[int, ...] | None = None
    dtype: Any = None
    namespace: Any = np
    address: int | None = None  # of the buffer, once a view has needed it


class View:
    """Where an array lies in its buffer. Without a layout, it is the whole of it, in C's order."""

    __slots__ = ("layout", "repeats", "slot")

    def __init__(self, slot: Slot, layout: Layout | None = None, repeats: bool = False) -> None:
        self.slot, self.layout, self.repeats = slot, layout, repeats


def _view(slot: Slot, array: ndarray, root: ndarray) -> View:
    is_dense = array.flags.c_contiguous
    if array is root and is_dense and array.shape == slot.shape:
        return View(slot)
    slot.address = slot.address or address(root)
    layout = array.shape, array.dtype, address(array) - slot.address, array.strides
    return View(slot, layout, not is_dense and overlaps_itself(array))


# A Slot for a scalar, a View for an array, a list of those for a list, and None if inactive.
Ref: TypeAlias = "Slot | View | list[Ref] | None"


def slot_of(ref: Ref) -> Slot:
    """Of an active scalar or array."""
    slot = ref.slot if isinstance(ref, View) else ref
    assert isinstance(slot, Slot)
    return slot


class Registry:
    def __init__(self) -> None:
        self.scalars: dict[int, Slot] = {}
        self.held: list[object] = []  # the scalars, so that their ids stay their own
        self.views: dict[int, tuple[weakref.ref[Any], View, Any]] = {}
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
                advice="Use slices in place of as_strided, or call sliding_window_view "
                "inside the function.",
            )
        return root

    def find(self, value: Any) -> Ref:
        if type(value) is ndarray and value.base is None:  # the commonest case, without a call
            if (entry := self.buffers.get(id(value))) is None:
                return None
            if value.shape == entry[1].shape and value.size:
                return entry[2]
        if type(value) is ndarray or (type(value) is not float and is_device(value)):
            if type(value) is ndarray:
                root = value if value.base is None else root_of(value)
            else:
                root = self._device_root(value)
            entry = self.buffers.get(id(root))
            if entry is None or not value.size or value.dtype.kind not in "fc":
                return None
            unchanged = value is root and value.shape == entry[1].shape
            return entry[2] if unchanged else self._recent_view(entry[1], value, root)
        if isinstance(value, ndarray):
            return self.find(plain_view(value))
        if type(value) is list:
            has_numbers = value and isinstance(value[0], float)  # and its items are all alike
            find = self.scalars.get if has_numbers else self.find
            refs = list(map(find, map(id, value) if has_numbers else value))
            return refs if any(refs) else None
        return self.scalars.get(id(value))

    def _recent_view(self, slot: Slot, array: Any, root: Any) -> View:
        """Finding the address of a view is slow, and a loop often uses the same few."""
        if (found := self.views.get(id(array))) and id(found[0]()) == id(array):
            if found[1].slot is slot and found[2] == (array.shape, array.dtype, array.strides):
                return found[1]
        view = _view(slot, array, root)
        if type(array) is ndarray:
            if len(self.views) > MOST_VIEWS:
                self.views.clear()
            form = array.shape, array.dtype, array.strides
            self.views[id(array)] = weakref.ref(array), view, form
        return view

    def activate(self, value: Any) -> Ref:
        if type(value) is float or not devices.is_array(value):
            if value is None:
                return None
            self.held.append(value)
            slot = self.scalars[id(value)] = Slot()
            return slot
        if id(root := root_of(value)) not in self.buffers:
            slot = self.activate_new(root).slot
            if is_device(root):
                slot.namespace = devices.namespace(root)
                _DEVICE_ROOTS[id(root.data.mem)] = self._device_root(root)
        return self.find(value)

    def activate_numbers(self, numbers: list[Any]) -> list[Slot]:
        slots = [Slot() for _ in numbers]
        self.held += numbers
        self.scalars.update(zip(map(id, numbers), slots, strict=True))
        return slots

    def activate_new(self, root: Any) -> View:
        """Make active an array that owns its memory, and is not active yet."""
        buffers, key, slot = self.buffers, id(root), Slot()
        slot.shape, slot.dtype = root.shape, root.dtype
        view = _view(slot, root, root)
        buffers[key] = weakref.ref(root, lambda _: buffers.pop(key, None)), slot, view
        return view
