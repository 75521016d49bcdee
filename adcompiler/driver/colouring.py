"""Which columns, and which rows, of a sparse matrix can share a direction."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.driver.jacobians import batch_length

RETRIES = 3
KEPT = 4  # patterns for each function
# Takes whether to go forwards, and directions as rows. Gives the matrix times each, as rows.
Products = Callable[[bool, Any], Any]


def colours_of(pattern: Any) -> Any:
    """A colour for each column, which no other has in any of its rows; -1 if it is empty."""
    by_column = pattern.tocsc()
    colours, fewest = _greedy(by_column), np.bincount(by_column.indices).max()
    for _ in range(RETRIES):  # taking the colours in turn again can only make them fewer
        if (count := colours.max() + 1) == fewest:
            break
        order = np.argsort(-colours, kind="stable")
        colours[order] = _greedy(by_column[:, order])
        if colours.max() + 1 == count:
            break
    return colours


def _greedy(by_column: Any) -> Any:
    rows, seen = by_column.indices.tolist(), [0] * by_column.shape[0]  # a bit for each colour
    colours = []
    for start, stop in itertools.pairwise(by_column.indptr.tolist()):
        own, taken = rows[start:stop], 0
        for row in own:
            taken |= seen[row]
        free = ~taken & (taken + 1)
        for row in own:
            seen[row] |= free
        colours.append(free.bit_length() - 1 if own else -1)
    return np.array(colours, int)


def _longest(lengths: Any) -> tuple[int, Any]:
    """Which lines are better taken from the other side, and about how many passes that leaves."""
    order = np.argsort(-lengths, kind="stable")
    passes = 2 * np.arange(len(order) + 1) + np.append(lengths[order], 0)
    chosen = np.zeros(len(order), bool)
    chosen[order[: np.argmin(passes)]] = True
    return int(passes.min()), chosen


class Side:
    """The entries that one mode finds. Its directions go along the columns of this matrix."""

    def __init__(self, rows: Any, columns: Any, shape: Any, entries: Any) -> None:
        from scipy import sparse

        ones = np.ones(len(rows), bool)
        self.colours = colours_of(sparse.coo_array((ones, (rows, columns)), shape))
        count, length = int(self.colours.max()) + 1, batch_length(max(shape), 16 * len(rows))
        own, self.batches = self.colours[columns], []
        order = np.argsort(own // length, kind="stable")
        edges = np.searchsorted(own[order] // length, range(1, -(-count // length)))
        for first, part in zip(range(0, count, length), np.split(order, edges), strict=True):
            places = (own[part] - first) * shape[0] + rows[part]
            self.batches.append((first, min(length, count - first), entries[part], places))
        # Directions are kept if they are few.
        self.directions = functools.lru_cache(1)(self._directions)

    def _directions(self, first: int, count: int) -> Any:
        return 1.0 * (self.colours == np.arange(first, first + count)[:, None])


class Colouring:
    """A few long rows are found backwards and the rest forwards, or the other way round."""

    def __init__(self, pattern: Any, mode: str) -> None:
        self.pattern, self.mode = pattern, mode
        rows, columns = pattern.tocoo().coords
        by_rows, long_rows = _longest(np.diff(pattern.indptr))
        by_columns, long_columns = _longest(np.bincount(columns, minlength=pattern.shape[1]))
        if mode == "auto":
            forwards = ~long_rows[rows] if by_rows <= by_columns else long_columns[columns]
        else:
            forwards = np.full(pattern.nnz, mode == "forward")
        self.sides = {}
        for is_forward, step in ((True, 1), (False, -1)):
            if len(entries := np.flatnonzero(forwards == is_forward)):
                across, along = (rows[entries], columns[entries])[::step]
                self.sides[is_forward] = Side(across, along, pattern.shape[::step], entries)

    def fits(self, pattern: Any) -> bool:
        own = self.pattern
        pairs = (
            (own.shape, pattern.shape),
            (own.indptr, pattern.indptr),
            (own.indices, pattern.indices),
        )
        return all(np.array_equal(*pair) for pair in pairs)

    def matrix(self, products: Products, dtype: Any) -> Any:
        from scipy import sparse

        pattern = self.pattern
        data = np.empty(pattern.nnz, dtype)
        for is_forward, side in self.sides.items():
            for first, count, entries, places in side.batches:
                found = products(is_forward, side.directions(first, count)).take(
                    places, mode="clip"
                )
                if len(entries) == len(data):
                    data = found.astype(dtype, copy=False)
                else:
                    data[entries] = found
        parts = data, pattern.indices.copy(), pattern.indptr.copy()
        return sparse.csr_array(parts, shape=pattern.shape)


class Colourings:
    """The latest ones, each kept while all that its pattern rests on is unchanged."""

    def __init__(self) -> None:
        self.kept: list[tuple[Any, Colouring]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Colourings, ()

    def colouring(self, grounds: Any, mode: str, detect: Callable[[], Any]) -> Colouring:
        """Grounds of None mean that the pattern has to be detected."""
        usable = [(known, colouring) for known, colouring in self.kept if colouring.mode == mode]
        for known, colouring in usable:
            if grounds is not None and known == grounds:
                return colouring
        pattern = detect()
        found = next((c for _, c in usable if c.fits(pattern)), None) or Colouring(pattern, mode)
        self.kept = [(grounds, found), *self.kept[: KEPT - 1]]
        return found
