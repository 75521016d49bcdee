"""Sets of inputs, known by number, so that an array of numbers can say what each element needs.

Code that only moves elements about runs on such arrays as it is. The methods here stand for all
that mixes elements. The numbers are held as floats, as the derivatives that they replace were.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

LARGE = 32  # A set with more members enters others by its own number, which keeps sums linear.


class Sets:
    """Number 0 is the empty set, and the next `inputs` hold one input each."""

    def __init__(self, inputs: int) -> None:
        self.inputs, self.count = inputs, inputs + 1
        self.edges = np.r_[0, np.arange(inputs + 1)]  # where the members of each set start
        self.members = np.arange(1, inputs + 1)

    def _added(self, sizes: Any, members: Any) -> int:
        """The number of the first of these new sets."""
        first, start = self.count, self.edges[self.count]
        self.count += len(sizes)
        if self.count >= len(self.edges):
            self.edges = np.resize(self.edges, 2 * self.count)
        if start + len(members) > len(self.members):
            self.members = np.resize(self.members, 2 * (start + len(members)))
        self.edges[first + 1 : self.count + 1] = start + np.cumsum(sizes)
        self.members[start : start + len(members)] = members
        return first

    def merged(self, owners: Any, numbers: Any, count: int) -> Any:
        """For each of `count` owners, the union of the sets that it owns."""
        owners, numbers = (x.ravel() for x in np.broadcast_arrays(owners, numbers))
        owners, numbers = owners[numbers != 0].astype(int), numbers[numbers != 0].astype(int)
        result = np.zeros(count)
        result[owners] = numbers
        is_mixed = np.zeros(count, bool)
        is_mixed[owners[result[owners] != numbers]] = True
        if not is_mixed.any():
            return result
        owners, numbers = owners[is_mixed[owners]], numbers[is_mixed[owners]]
        starts = self.edges[numbers]
        sizes = self.edges[numbers + 1] - starts
        is_large = sizes > LARGE
        sizes[is_large] = 1
        offsets = np.cumsum(sizes) - sizes
        members = self.members[np.repeat(starts - offsets, sizes) + np.arange(sizes.sum())]
        members[offsets[is_large]] = numbers[is_large]
        pairs = np.sort(np.repeat(owners, sizes) * self.count + members)
        owners, members = np.divmod(pairs[np.r_[True, pairs[1:] != pairs[:-1]]], self.count)
        sizes = np.bincount(owners, minlength=count)[is_mixed]
        result[is_mixed] = self._added(sizes, members) + np.arange(len(sizes))
        return result

    def _few(self, numbers: Sequence[float]) -> float:
        """The union of a few sets, without the cost of starting on arrays."""
        distinct = {int(number) for number in numbers if number}
        if len(distinct) < 2:
            return np.float64(sum(distinct))
        members: set[int] = set()
        for number in distinct:
            own = self.members[self.edges[number] : self.edges[number + 1]]
            members.update([number] if len(own) > LARGE else own.tolist())
        return np.float64(self._added([len(members)], list(members)))

    def union(self, parts: Sequence[Any], shapes: Sequence[Any] = ()) -> Any:
        """Element by element, broadcast against each other and against those shapes."""
        if not any(shapes) and all(isinstance(part, float) for part in parts):
            return self._few(parts)
        shape = np.broadcast_shapes(*map(np.shape, parts), *shapes)
        stacked = np.array([np.broadcast_to(part, shape) for part in parts])
        return self.along(stacked, 0) if len(parts) > 1 else stacked[0]

    def along(self, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        """What `sum` is to numbers."""
        x = np.asarray(x)
        axes = tuple(np.arange(x.ndim)[slice(None) if axis is None else np.ravel(axis).astype(int)])
        kept = tuple(1 if at in axes else n for at, n in enumerate(x.shape))
        owners = np.arange(np.prod(kept, dtype=int)).reshape(kept)
        result = self.merged(owners, x, owners.size).reshape(kept)
        return (result if keepdims else result.squeeze(axes))[()]

    def unbroadcast(self, x: Any, shape: Any) -> Any:
        owners = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        return self.merged(owners, x, owners.size).reshape(shape)[()]

    def everywhere(self, parts: Sequence[Any], shape: Any) -> Any:
        """For an operation of which nothing is known: every result needs all of every operand."""
        arrays = (x for part in parts for x in (part if isinstance(part, list) else [part]))
        return np.full(shape, self.along(np.concatenate([[0.0], *map(np.ravel, arrays)])))[()]

    def scattered(self, a: Any, index: Any, values: Any) -> Any:
        """What to assign at an index that may repeat, so as to add the values there."""
        places = np.arange(a.size).reshape(a.shape)[index]
        distinct, owners = np.unique(places, return_inverse=True)
        added = self.merged(owners.reshape(np.shape(places)), values, len(distinct))
        return self.union([a[index], added[owners].reshape(np.shape(places))])

    def running(self, x: Any, axis: int | None) -> Any:
        """What `cumsum` is to numbers."""
        result = np.array(np.ravel(x) if axis is None else x)
        steps = np.moveaxis(result, axis or 0, 0)
        for at in range(1, len(steps)):
            steps[at] = self.union([steps[at - 1], steps[at]])
        return result

    def product(self, a: Any, b: Any) -> Any:
        """What `@` is to numbers."""
        rows = self.along(a[None] if a.ndim == 1 else a, -1, True)
        columns = self.along(b[:, None] if b.ndim == 1 else b, -2, True)
        index = ..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)
        return self.union([rows, columns])[index][()]

    def contracted(self, terms: Sequence[str], output: str, operands: Sequence[Any]) -> Any:
        """What `einsum` is to numbers, given a letter for each axis."""
        parts = []
        for term, x in zip(terms, operands, strict=True):
            letters = "".join(sorted(set(term), key=(output + term).index))
            summed = tuple(at for at, letter in enumerate(letters) if letter not in output)
            reduced = np.asarray(self.along(np.einsum(f"{term}->{letters}", x), summed))
            parts.append(reduced[tuple(slice(None) if c in term else None for c in output)])
        return self.union(parts)

    def convolved(self, a: Any, v: Any, mode: str = "full") -> Any:
        owners, (short, long) = np.add.outer(range(len(a)), range(len(v))), sorted(map(len, (a, v)))
        full = self.merged(owners, np.array(np.broadcast_arrays(a[:, None], v)), short + long - 1)
        start = {"full": 0, "same": (short - 1) // 2, "valid": short - 1}[mode]
        return full[start : start + long if mode == "same" else len(full) - start]

    def counted(self, x: Any, weights: Any, minlength: int = 0) -> Any:
        return self.merged(x, weights, max(minlength, np.max(x, initial=-1) + 1))

    def stored_product(self, data: Any, x: Any, layout: Any, transposed: bool) -> Any:
        """For a sparse matrix, by the entries that it stores, whatever their values."""
        from scipy import sparse

        kind, shape, indices = layout
        matrix = getattr(sparse, f"{kind}_array")((data + 1, *indices), shape=shape).tocoo()
        rows, columns = matrix.coords[:: -1 if transposed else 1]
        owners = np.arange(shape[transposed] * x[:1].size).reshape(-1, *x.shape[1:])
        entries = np.reshape(matrix.data - 1, (-1, *[1] * (x.ndim - 1)))
        parts = np.array(np.broadcast_arrays(entries, x[columns]))
        return self.merged(owners[rows], parts, owners.size).reshape(owners.shape)

    def matrix(self, numbers: Any) -> Any:
        """A sparse array of booleans, with a row for each of these sets and a column per input."""
        from scipy import sparse

        members, shape = self.members[: self.edges[self.count]], (self.count, self.count)
        ones = np.ones(len(members), bool)
        table = sparse.csr_array((ones, members, self.edges[: self.count + 1]), shape=shape)
        inner = table[self.inputs + 1 :]
        found: list[Any] = []
        reached = table[np.ravel(numbers).astype(int)]
        while not found or reached.nnz:
            found.append(reached[:, 1 : self.inputs + 1].tocoo())
            reached = reached[:, self.inputs + 1 :] @ inner
        places = tuple(np.concatenate([part.coords[axis] for part in found]) for axis in (0, 1))
        return sparse.coo_array((np.ones(len(places[0]), bool), places), found[0].shape).tocsr()
