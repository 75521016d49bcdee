"""Joining arrays."""

from typing import Any

import numpy as np

from adcompiler.rules.numpy.conversion import unpacked
from adcompiler.rules.shared.indices import along, in_shape_of, tiny
from adcompiler.table import linear, restate, type_query


def cut(g: Any, items: Any, axis: int) -> Any:
    """The cotangents of what was joined along an axis. An item of lower rank takes one place."""
    parts, start = [], 0
    for item in items:
        missing = g.ndim - np.ndim(item)
        if missing:
            stop, part = start + 1, g[along(g, axis, start)]
        else:
            stop = start + (len(item) if axis == 0 else np.shape(item)[axis])
            part = g[along(g, axis, slice(start, stop))]
        parts.append(unpacked(part[(0,) * (missing - 1)] if missing > 1 else part, item))
        start = stop
    return np.array(parts) if isinstance(items, np.ndarray) else parts


def cut_flat(g: Any, items: Any) -> Any:
    parts, start = [], 0
    for item in items:
        stop = start + np.size(item)
        parts.append(unpacked(in_shape_of(g[start:stop], item), item))
        start = stop
    return np.array(parts) if isinstance(items, np.ndarray) else parts


def _join(function: Any, name: str, transpose: Any) -> None:
    def on_tiny_items(*args: Any, **options: Any) -> Any:
        items, *rest = args or (options.pop(name),)
        return function([x if np.isscalar(x) else tiny(x) for x in items], *rest, **options)

    linear(function, {name: transpose}, jointly=True, sequence=True, typed_as=on_tiny_items)


def undo_concatenate(
    g: Any, arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: Any = None
) -> Any:
    return cut_flat(g, arrays) if axis is None else cut(g, arrays, axis)


_join(np.concatenate, "arrays", undo_concatenate)
_join(np.stack, "arrays", undo_concatenate)
_join(np.hstack, "tup", lambda g, tup, *, dtype=None, casting=None: cut(g, tup, min(g.ndim - 1, 1)))
_join(np.vstack, "tup", lambda g, tup, *, dtype=None, casting=None: cut(g, tup, 0))
_join(np.column_stack, "tup", lambda g, tup: cut(g, tup, 1))
_join(np.dstack, "tup", lambda g, tup: cut(g, tup, 2))


def mixes_many_ranks(items: Any) -> bool:
    return len(items) > 16 and len({np.ndim(item) for item in items}) > 1


def _with_one_rank(join: Any, raised: Any) -> None:
    """A region can take a long list only if its items are alike."""
    restate(join)(
        lambda tup, **options: (
            join([raised(item) for item in tup], **options)
            if mixes_many_ranks(tup)
            else NotImplemented
        )
    )


type_query(mixes_many_ranks)
_with_one_rank(np.hstack, np.atleast_1d)
_with_one_rank(np.vstack, np.atleast_2d)
_with_one_rank(np.dstack, np.atleast_3d)
_with_one_rank(np.column_stack, lambda a: a if np.ndim(a) > 1 else np.reshape(a, (-1, 1)))


@restate(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    if axis is not None:
        return np.concatenate([arr, values], axis=axis)
    return np.hstack([x if np.ndim(x) < 2 else np.ravel(x) for x in (arr, values)])


def with_leading_axes(a: Any, rank: int) -> Any:
    a = np.asanyarray(a)
    return a[(None,) * (rank - a.ndim)] if a.ndim < rank else a


@restate(np.block)
def block(arrays: Any) -> Any:
    if not isinstance(arrays, list | tuple):
        return np.array(arrays)
    return assembled(arrays, nesting(arrays), max(nesting(arrays), highest_rank(arrays)))


def nesting(blocks: Any) -> int:
    return 1 + nesting(blocks[0]) if isinstance(blocks, list) and blocks else 0


def highest_rank(blocks: Any) -> int:
    if isinstance(blocks, tuple):
        raise TypeError("only lists can be used to arrange blocks")
    rank = 0 if isinstance(blocks, list) else np.ndim(blocks)
    for item in blocks if isinstance(blocks, list) else ():
        rank = max(rank, highest_rank(item))
    return rank


def assembled(blocks: Any, depth: int, rank: int) -> Any:
    if isinstance(blocks, list) != (depth > 0):
        raise ValueError("List depths are mismatched, or a list is empty")
    if depth == 0:
        return with_leading_axes(blocks, rank)
    return np.concatenate([assembled(item, depth - 1, rank) for item in blocks], axis=-depth)


@restate(type(np.r_).__getitem__)
def joined_by_index(self: Any, key: Any) -> Any:
    """`np.r_[...]` and `np.c_[...]`."""
    items = list(key) if isinstance(key, tuple) else [key]
    axis, rank, place = self.axis, self.ndmin, self.trans1d
    if isinstance(items[0], str):
        if not items[0][-1].isdigit():  # it asks for a matrix, or names variables
            return NotImplemented
        given = [int(number) for number in items[0].split(",")]
        axis, rank, place = given + [axis, rank, place][len(given) :]
        items = items[1:]
    items = [spanned(item) if isinstance(item, slice) else item for item in items]
    dtype = np.result_type(*[item if np.isscalar(item) else np.asarray(item) for item in items])
    parts = [np.asarray([item] if np.isscalar(item) else item, dtype) for item in items]
    return np.concatenate([placed(part, rank, place) for part in parts], axis=axis)


def spanned(span: slice) -> Any:
    start, step = 0 if span.start is None else span.start, 1 if span.step is None else span.step
    if np.iscomplexobj(step):
        return np.linspace(start, span.stop, int(abs(step)))
    return np.arange(start, span.stop, step)


def placed(a: Any, rank: int, place: int) -> Any:
    """`a` raised to a rank, with its own axes starting at `place`, or ending there if negative."""
    spare = rank - a.ndim
    if spare <= 0:
        return a
    before = place + spare + 1 if place < 0 else place
    return a[(*(None,) * before, ..., *(None,) * (spare - before))]
