"""Indexing, writes, lists, and the other operations that the compiler itself introduces."""

import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.devices import device_support
from adcompiler.devices.transfers import each_to_device, to_device, to_host
from adcompiler.ir import primitives as p
from adcompiler.support import last_writes, spread, unbroadcast, zeros_like_items
from adcompiler.table import constant, elementwise, linear


def zeros_for(x: Any) -> Any:
    if isinstance(x, list):
        return zeros_like_items(x)
    return np.zeros_like(x) if isinstance(x, np.ndarray) else 0.0


def takes_everything(part: Any) -> bool:
    """Whether this part of an index at most adds an axis."""
    if isinstance(part, slice):
        return part.start is None and part.stop is None and part.step is None
    return part is None or part is ...


def scatter(g: Any, a: Any, index: Any) -> Any:
    if isinstance(a, list):
        return p.add_item(zeros_like_items(a), index, g)
    parts = index if isinstance(index, tuple) else (index,)
    if all(takes_everything(part) for part in parts) and isinstance(g, np.ndarray):
        return g[tuple(0 if part is None else part for part in parts)]
    return p.add_item(np.zeros_like(a), index, g)


def gather(g: Any, a: Any, index: Any, value: Any) -> Any:
    return g[index] if isinstance(a, list) else unbroadcast(g[index], np.shape(value))


def gather_last(g: Any, a: Any, index: Any, value: Any) -> Any:
    stays = True if isinstance(a, list) else last_writes(np.shape(a), index)
    if stays is True:
        return gather(g, a, index, value)
    return unbroadcast(np.where(stays, g[index], 0.0), np.shape(value))


def clear(g: Any, a: Any, index: Any, value: Any) -> Any:
    return p.set_item(g, index, zeros_for(a[index]) if isinstance(a, list) else 0.0)


linear(operator.getitem, {"a": scatter}, jointly=True)
linear(p.set_item, {"a": clear, "value": gather_last}, jointly=True)
linear(p.add_item, {"a": lambda g, a, index, value: g, "value": gather}, jointly=True)

linear(p.make_list, {"items": lambda g, items: g}, jointly=True, sequence=True)
linear(
    p.append_item,
    {"items": lambda g, items, value: p.drop_last(g), "value": lambda g, items, value: g[-1]},
    jointly=True,
    sequence=True,
)
linear(
    p.drop_last,
    {"items": lambda g, items: p.append_item(g, zeros_for(items[-1]))},
    jointly=True,
    sequence=True,
)
linear(
    support.add_items, {"a": lambda g, a, b: g, "b": lambda g, a, b: g}, jointly=True, sequence=True
)

linear(unbroadcast, {"g": lambda h, g, shape: spread(h, np.shape(g))}, jointly=True)
linear(spread, {"x": lambda g, x, shape: unbroadcast(g, np.shape(x))}, jointly=True)
linear(p.cast, {"x": lambda g, x, dtype: g}, jointly=True)
linear((to_device, to_host), {"x": lambda g, x: g}, jointly=True)
linear(each_to_device, {"items": lambda g, items: g}, jointly=True, sequence=True)
linear(support.copied, {"x": lambda g, x: g}, jointly=True, sequence=True)
linear(p.same, {"x": lambda g, x: g}, jointly=True, sequence=True)
elementwise(p.renew, lambda g: g)

constant(len, np.shape, last_writes, zeros_like_items, p.detached, p.trip_count, p.least)
constant(device_support.device_places, typed_as=lambda mask, shape, axis: np.nonzero(mask))
