"""Sorting and partitioning."""

from typing import Any

import numpy as np

from adcompiler.rules.shared.axes import flat, shaped_like
from adcompiler.rules.shared.singular import at_equal_values
from adcompiler.table import METHODS, general, portable, restate


def reordered(values: Any, like: Any, into: Any, axis: Any) -> Any:
    """`values`, moved along an axis in the way that turns the array `like` into `into`."""
    order = np.take_along_axis(values, np.argsort(like, axis, kind="stable"), axis)
    result = np.empty_like(order)
    np.put_along_axis(result, np.argsort(into, axis, kind="stable"), order, axis)
    return result


def undo_reordering(g: Any, y: Any, a: Any, axis: Any) -> Any:
    if axis is None:
        return shaped_like(reordered(g, y, flat(a), 0), a)
    return reordered(g, y, a, axis)


def redo_reordering(t: Any, y: Any, a: Any, axis: Any) -> Any:
    return reordered(flat(t), flat(a), y, 0) if axis is None else reordered(t, a, y, axis)


def sort_vjp(
    g: Any, y: Any, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None
) -> Any:
    return undo_reordering(g, y, a, axis)


general(
    reordered,
    {
        "values": (
            lambda g, y, values, like, into, axis: reordered(g, into, like, axis),
            lambda t, y, values, like, into, axis: reordered(t, like, into, axis),
        )
    },
    shape="same",
    steps=frozenset({"like", "into"}),
)
general(
    np.sort,
    {
        "a": (
            sort_vjp,
            lambda t, y, a, axis=-1, kind=None, stable=None: redo_reordering(t, y, a, axis),
        )
    },
    kinks=lambda y, a, axis=-1, kind=None, stable=None: at_equal_values(a, axis),
)
general(
    np.partition,
    {
        "a": (
            lambda g, y, a, kth, axis=-1, kind=None: undo_reordering(g, y, a, axis),
            lambda t, y, a, kth, axis=-1, kind=None: redo_reordering(t, y, a, axis),
        )
    },
    typed_as=lambda a, kth, axis=-1, kind=None: np.sort(a, axis),
    kinks=lambda y, a, kth, axis=-1, kind=None: at_equal_values(a, axis),
)


@restate(np.sort_complex)
def sort_complex(a: Any) -> Any:
    ordered = np.sort(a)
    return ordered if np.iscomplexobj(ordered) else ordered.astype(complex)


def sort_in_place(
    a: Any, axis: int = -1, kind: Any = None, order: None = None, *, stable: Any = None
) -> None:
    a[...] = np.sort(a, axis)


def partition_in_place(
    a: Any, kth: Any, axis: int = -1, kind: str = "introselect", order: None = None
) -> None:
    a[...] = np.partition(a, kth, axis)


portable(reordered)
METHODS.update(sort=sort_in_place, partition=partition_in_place)
