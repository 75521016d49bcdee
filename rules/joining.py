"""Joining arrays, splitting them, and repeating, inserting and deleting their elements."""

from typing import Any

import numpy as np

from adcompiler.devices import is_device
from adcompiler.rules.conversion import unpacked
from adcompiler.rules.layout import (
    along,
    claimed,
    holds_floats,
    in_shape_of,
    positions,
    sent_back,
    tiny,
    tiny_shape,
)
from adcompiler.table import METHODS, linear, restate, type_query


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


@restate(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    ary, parts, start = np.asanyarray(ary), [], 0
    if not isinstance(indices_or_sections, list | tuple) and np.ndim(indices_or_sections) == 0:
        sections = int(indices_or_sections)
        if sections <= 0:
            raise ValueError("number sections must be larger than 0.")
        size, extra = divmod(ary.shape[axis], sections)
        stops = [at * size + min(at, extra) for at in range(1, sections)]
    else:
        stops = indices_or_sections
    for stop in stops:
        parts.append(ary[along(ary, axis, slice(start, stop))])
        start = stop
    parts.append(ary[along(ary, axis, slice(start, None))])
    return parts


@restate(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if np.ndim(indices_or_sections) or indices_or_sections <= 0:
        return array_split(ary, indices_or_sections, axis)
    sections = int(indices_or_sections)
    size, extra = divmod(np.shape(ary)[axis], sections)
    if extra:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, [at * size for at in range(1, sections)], axis)


@restate(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@restate(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(ary, indices_or_sections, 0)


@restate(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 2)


def undo_tile(g: Any, A: Any, reps: Any) -> Any:
    if isinstance(reps, np.ndarray):
        return sent_back(np.ravel(g), A, np.ravel(np.tile(positions(A), reps)))
    counts = (reps,) if np.isscalar(reps) else tuple(reps)
    counts = (1,) * (g.ndim - len(counts)) + counts
    lengths = (1,) * (g.ndim - np.ndim(A)) + tuple(np.shape(A))
    paired = tuple(n for pair in zip(counts, lengths, strict=True) for n in pair)
    copies = np.sum(np.reshape(g, paired), axis=tuple(range(0, 2 * g.ndim, 2)))
    return copies if g.ndim == np.ndim(A) else in_shape_of(copies, A)


linear(
    np.tile, {"A": undo_tile}, jointly=True, typed_as=lambda A, reps: np.tile(A, tiny_shape(reps))
)


def undo_repeat(g: Any, a: Any, repeats: Any, axis: Any = None) -> Any:
    if np.ndim(repeats) or np.ndim(a) == 0:
        return sent_back(g, a, np.repeat(positions(a), repeats, axis))
    after = a.ndim if axis is None else axis % a.ndim + 1
    return np.sum(np.reshape(g, (*a.shape[:after], repeats, *a.shape[after:])), axis=after)


def undo_delete(g: Any, arr: Any, obj: Any, axis: Any = None) -> Any:
    return sent_back(g, arr, np.delete(positions(arr), obj, axis))


@restate(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    """Finding what is left waits for a device, so there it is done once for both passes."""
    if not (is_device(arr) and holds_floats(arr)):
        return NotImplemented
    return np.take(
        arr, np.delete(np.arange(arr.size if axis is None else arr.shape[axis]), obj), axis
    )


def typed_along(a: Any, axis: Any) -> Any:
    return tiny(a, 1 if axis is None else max(np.ndim(a), 1))


linear(
    np.repeat,
    {"a": undo_repeat},
    jointly=True,
    typed_as=lambda a, repeats, axis=None: typed_along(a, axis),
)
linear(
    np.delete,
    {"arr": undo_delete},
    jointly=True,
    typed_as=lambda arr, obj, axis=None: typed_along(arr, axis),
)
linear(
    np.resize,
    {"a": lambda g, a, new_shape: sent_back(g, a, np.resize(positions(a), new_shape))},
    jointly=True,
    typed_as=lambda a, new_shape: tiny(a, len(tiny_shape(new_shape))),
)


linear(
    np.insert,
    {
        "arr": lambda g, arr, obj, values, axis=None: claimed(
            g, arr, np.insert(positions(arr), obj, np.full(np.shape(values), -1), axis)
        ),
        "values": lambda g, arr, obj, values, axis=None: claimed(
            g, values, np.insert(np.full(np.shape(arr), -1), obj, positions(values), axis)
        ),
    },
    jointly=True,
    typed_as=lambda arr, obj, values, axis=None: typed_along(arr, axis),
)

METHODS.update(repeat=np.repeat)
