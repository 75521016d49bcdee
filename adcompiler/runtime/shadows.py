"""The derivatives of active values.

That of a view is the same view of its buffer's shadow, so aliasing needs no bookkeeping.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, MutableMapping
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import devices
from adcompiler.devices import is_device
from adcompiler.ir import primitives as p
from adcompiler.runtime.registry import Ref, Slot, View

Perform = Callable[..., Any]  # calls a function, in sight of the derivatives being taken outside
_REAL = {float, np.float64}


def call_directly(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return fn(*args, **kwargs)


class Shadows:
    """The derivatives of active values. Its arithmetic is itself differentiable."""

    def __init__(self, values: MutableMapping[Slot, Any], perform: Perform) -> None:
        self.values, self.perform = values, perform

    def undo(self, entry: Any, careful: bool) -> None:
        """Run the pullback of a region. Other kinds of shadow step in here."""
        entry.pull(self, careful)

    def backward(self, variant: Any, careful: bool) -> Callable[..., Any]:
        """The form of a region's backward pass that suits these shadows."""
        found: Callable[..., Any] = variant.careful_backward if careful else variant.backward
        return found

    def zeros(self, make: Any, shape: Any, dtype: Any) -> Any:
        return make(shape, dtype)

    def has(self, ref: Ref) -> bool:
        return (ref.slot if type(ref) is View else ref) in self.values

    def is_deferred(self, ref: Ref) -> bool:
        """Whether it is a number whose cotangent is on the device, so that `get` would wait."""
        return type(ref) is Slot and is_device(self.values.get(ref))

    def unfetched(self, ref: Ref) -> Any:
        return (
            self.values[ref] if isinstance(ref, Slot) and self.is_deferred(ref) else self.get(ref)
        )

    def get(self, ref: Ref) -> Any:
        """The shadow itself, for an array; zero if there is none yet."""
        if not isinstance(ref, View):
            if not isinstance(ref, Slot):
                return 0.0
            if self.is_deferred(ref):
                fetched = self.perform(devices.cupy().asnumpy, self.values[ref])
                self.values[ref] = self.perform(operator.getitem, fetched, ())
            return self.values.get(ref, 0.0)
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
        if isinstance(ref, list):
            return [self.of(part, item) for part, item in zip(ref, value, strict=True)]
        if type(value) is list:
            return [self.of(None, item) for item in value]
        return np.zeros_like(value) if ref is None and devices.is_array(value) else self.get(ref)

    def discard(self, ref: Ref) -> None:
        if isinstance(slot := ref.slot if isinstance(ref, View) else ref, Slot):
            self.values.pop(slot, None)

    def add(self, ref: Ref, value: Any, mine: bool = False) -> None:
        """With `mine`, nothing else refers to the value, so it may become the shadow."""
        values = self.values
        if type(ref) is Slot:
            if ref in values or is_device(value):  # there it may be a view of another shadow
                value = self.perform(operator.add, values.get(ref, 0.0), value)
            values[ref] = value
        elif type(ref) is list and self.perform is call_directly and _are_numbers(ref, value):
            for part, item in zip(ref, value, strict=True):
                if type(part) is Slot:
                    values[part] = values[part] + item if part in values else item
        elif type(ref) is list:
            for part, item in zip(ref, value, strict=True):
                self.add(part, item)
        elif not isinstance(ref, View):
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


def _are_numbers(refs: list[Ref], values: Any) -> bool:
    """An array without axes gets a number as its cotangent too, but has a buffer."""
    return set(map(type, values)) <= _REAL and View not in map(type, refs)


def _can_stand_for(value: Any, slot: Slot) -> bool:
    if type(value) is not slot.namespace.ndarray or value.base is not None:
        return False
    return value.flags.c_contiguous and (value.shape, value.dtype) == (slot.shape, slot.dtype)
