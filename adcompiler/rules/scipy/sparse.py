"""The methods of sparse matrices that would drop an entry that is zero.

A matrix is a Python object whose `data` may be active, so most of its methods need no rule. But an
entry whose value is zero can have a derivative, so here the entries that an active matrix stores
never depend on their values. Only `eliminate_zeros` drops any, and those have to be constant.
"""

import bisect
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from scipy import sparse

from adcompiler.rules.shared.scipy_private import present, private, restate_around, restate_in
from adcompiler.rules.shared.shortcuts import lacking
from adcompiler.runtime.reach import is_active
from adcompiler.table import FRAGILE_ATTRIBUTES, native, outside_regions, refuse, restate, stand_ins
from adcompiler.twin.dispatch import call, run_twin

BASE = private("scipy.sparse._base:_spbase")
COMPRESSED = private("scipy.sparse._compressed:_cs_matrix")
BSR, COO, CSR, DIA, DOK, LIL = (
    private(f"scipy.sparse._{name}:_{name}_base")
    for name in ("bsr", "coo", "csr", "dia", "dok", "lil")
)
_csparsetools = private("scipy.sparse._csparsetools")


def as_matrix(a: Any) -> Any:
    """A view, and views are tracked by their memory."""
    return a.view(np.matrix)


native(as_matrix)


@restate_in(BASE, "todense")
def to_dense(self: Any, order: Any = None, out: Any = None) -> Any:
    dense = self.toarray(order, out)
    return dense if isinstance(self, sparse.sparray) else as_matrix(dense)


@restate(*present(BASE, "sum"), *present(COMPRESSED, "sum"), *present(DIA, "sum"))
def total(self: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    axes = normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
    if out is not None or (len(axes), self.ndim) not in ((1, 2), (self.ndim, self.ndim)):
        return NotImplemented
    entries = self.tocoo() if dtype is None else self.tocoo().astype(dtype)
    if len(axes) == self.ndim:
        return np.sum(entries.data)
    summed = (entries.T, entries)[axes[0]]
    sums = summed @ np.ones(summed.shape[1], entries.dtype)
    if isinstance(self, sparse.sparray):
        return sums
    return as_matrix(sums[:, None] if summed is entries else sums[None])


def from_dense(
    initialise_coo: Any, self: Any, arg1: Any, shape: Any = None, *args: Any, **kwargs: Any
) -> None:
    if isinstance(arg1, tuple) or sparse.issparse(arg1):
        initialise_coo(self, arg1, shape, *args, **kwargs)
        return
    dense = np.asarray(arg1)
    initialise_coo(self, np.ones(dense.shape, dense.dtype), shape, *args, **kwargs)
    self.data = np.array(dense.reshape(-1), self.data.dtype)


restate_around(COO, "__init__", from_dense)


def converting_diagonals(name: str) -> None:
    @restate_in(DIA, name)
    def convert(self: Any, copy: bool = False) -> Any:
        numbers = np.arange(1, self.data.size + 1).reshape(self.data.shape)
        result = getattr(type(self)((numbers, self.offsets), shape=self.shape), name)()
        result.data = self.data.reshape(-1)[result.data - 1]
        return result


for name in ("tocoo", "tocsr", "tocsc"):
    converting_diagonals(name)


@restate_in(DIA, "_matmul_sparse")
def diagonals_times_sparse(self: Any, other: Any) -> Any:
    product = self.tocsr() @ other
    return product.todia() if other.format == "dia" else product


@restate_in(BSR, "_matmul_sparse")
def blocks_times_sparse(self: Any, other: Any) -> Any:
    width = other.blocksize[1] if other.format == "bsr" else 1
    return (self.tocsr() @ other.tocsr()).tobsr((self.blocksize[0], width))


@restate_in(BSR, "_binopt")
def blocks_with_sparse(self: Any, other: Any, op: str) -> Any:
    return self.tocsr()._binopt(other.tocsr(), op).tobsr(self.blocksize)


@restate_in(BSR, "diagonal")
def diagonal_of_blocks(self: Any, k: int = 0) -> Any:
    return self.tocsr().diagonal(k)


@restate_in(private("scipy.sparse._data:_minmax_mixin"), "_min_or_max_axis")
def extremes(self: Any, axis: int, ufunc: Any, explicit: bool = False) -> Any:
    matrix = self.tocsc() if axis == 0 else self.tocsr()
    matrix.sum_duplicates()
    lines, values = matrix._minor_reduce(ufunc)
    if not explicit:
        has_gap = np.diff(matrix.indptr)[lines] < self.shape[axis]
        values = np.where(has_gap, ufunc(values, 0), values)
    like = type(self.tocoo())(self.shape).max(axis)  # its rank depends on the release
    places = tuple(lines if n > 1 or like.ndim == 1 else 0 * lines for n in like.shape)
    return type(like)((values, places), shape=like.shape)


def joining(join: Any, depth: int) -> None:
    """For a function of nested lists of blocks. Joining numbered blocks shows where entries go."""

    @restate(join)
    def joined(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
        values: list[Any] = []

        def numbered(block: Any, depth: int) -> Any:
            if depth or block is None:
                return block if block is None else [numbered(part, depth - 1) for part in block]
            entries = block if sparse.issparse(block) else sparse.coo_matrix(block)
            entries = entries.tocsr(copy=True)
            entries.sum_duplicates()
            start = sum(map(len, values))
            values.append(entries.data)
            entries.data = np.arange(start, start + len(entries.data))
            kind = getattr(block, "format", None)
            return entries.asformat(kind if kind in ("csr", "csc") else "coo")

        result = join(numbered(blocks, depth))
        result.data = np.asarray(np.concatenate(values)[result.data], dtype)
        return result.asformat(format)


joining(sparse.hstack, 1)
joining(sparse.vstack, 1)
joining(sparse.bmat, 2)
joining(sparse.block_array, 2)

# Lists of lists hold each entry as an object of its own, which these only move about.
native(*present(_csparsetools, "lil_get1", "lil_get_lengths", "lil_get_row_ranges"))


@restate_in(LIL, "_set_intXint")
def set_in_list(self: Any, row: int, col: int, x: Any) -> None:
    row, col = range(self.shape[0])[row], range(self.shape[1])[col]
    columns, values = self.rows[row], self.data[row]
    at = bisect.bisect_left(columns, col)
    end = at + (columns[at : at + 1] == [col])
    columns[at:end], values[at:end] = ([col], [x]) if x or is_active(x) else ([], [])


@restate_in(DOK, "_set_intXint")
def set_in_dict(self: Any, row: int, col: int, x: Any) -> None:
    if x or is_active(x):
        self._dict[row, col] = x
    else:
        self._dict.pop((row, col), None)


def get_from_list(self: Any, row: int, col: int) -> Any:
    columns = self.rows[row]
    at = bisect.bisect_left(columns, col)
    return self.data[row][at] if columns[at : at + 1] == [col] else 0.0


def get_from_dict(self: Any, row: int, col: int) -> Any:
    return self._dict.get((row, col), 0.0)


def _double(x: Any) -> Any:
    return x if type(x) is np.float64 else call(np.float64, x)


def entry_by_entry(cls: Any, fetch: Any, store: Any) -> None:
    """Assembling a matrix reads and writes single entries, which needs none of SciPy's Python."""
    get, put = cls.__getitem__, cls.__setitem__

    def is_one_entry(self: Any, key: Any) -> bool:
        if not (isinstance(self, cls) and type(key) is tuple and len(key) == len(self.shape) == 2):
            return False
        (i, j), (m, n) = key, self.shape
        are_ints = isinstance(i, int | np.integer) and isinstance(j, int | np.integer)
        return bool(are_ints and 0 <= i < m and 0 <= j < n and self.dtype == float)

    def read(self: Any, key: Any) -> Any:
        if is_one_entry(self, key):
            return _double(fetch(self, *key))
        return run_twin(get, (self, key), {})

    def write(self: Any, key: Any, x: Any) -> None:
        if isinstance(x, float) and is_one_entry(self, key):
            store(self, int(key[0]), int(key[1]), _double(x))
        else:
            run_twin(put, (self, key, x), {})

    outside_regions(get, put)
    stand_ins({get: read, put: write})


for assembled, *access in ((LIL, get_from_list, set_in_list), (DOK, get_from_dict, set_in_dict)):
    if hasattr(assembled, "__setitem__"):
        entry_by_entry(assembled, *access)


@restate(*present(LIL, "_set_arrayXarray"), *present(DOK, "_set_arrayXarray"))
def set_each(self: Any, row: Any, col: Any, x: Any) -> None:
    for i, j, value in zip(row.ravel().tolist(), col.ravel().tolist(), x.ravel(), strict=True):
        self._set_intXint(i, j, value)


@restate(*present(LIL, "_get_arrayXarray"), *present(DOK, "_get_arrayXarray"))
def get_each(self: Any, row: Any, col: Any) -> Any:
    return self.tocsr()[np.atleast_2d(row), np.atleast_2d(col)].asformat(self.format)


@restate_in(LIL, "_mul_scalar")
def scale_lists(self: Any, other: Any) -> Any:
    return (self.tocsr() * other).tolil()


@restate_in(_csparsetools, "lil_flatten_to_array")
def flatten_lists(lists: Any, out: Any, /) -> None:
    out[:] = np.array([value for values in lists for value in values])


@restate_in(CSR, "tolil")
def to_lists(self: Any, copy: bool = False) -> Any:
    self.sum_duplicates()
    result = self._lil_container(self.shape, dtype=self.dtype)
    for row in range(self.shape[0]):
        stored = slice(self.indptr[row], self.indptr[row + 1])
        result.rows[row].extend(self.indices[stored].tolist())
        result.data[row].extend(self.data[stored])
    return result


refuse(
    *present(COO, "__setitem__"),
    *present(DOK, "_get_array", "_get_columnXarray", "_set_int", "_set_array"),
    reason="it drops entries that are zero, and their derivatives; convert with tocsr() first",
)


def without_zeros(written: Any, self: Any) -> None:
    values = self.data
    is_zero = ~np.any(values, axis=(1, 2)) if self.format == "bsr" else values == 0
    dropped = values[is_zero]
    written(self)
    if is_active(dropped):
        self.data = lacking(self.data, dropped)


for layout in (COMPRESSED, COO, BSR):
    restate_around(layout, "eliminate_zeros", without_zeros)


def kept_zeros(matrix: Any) -> str | None:
    """SciPy drops some zeros that the rules here keep, since they still have derivatives."""
    if matrix.tocoo().data.all():
        return None
    return "An active sparse matrix stores its zeros. Use toarray(), or first eliminate_zeros()."


PATTERN = frozenset({"data", "indices", "indptr", "row", "col", "coords", "nnz", "size", "getnnz"})
FRAGILE_ATTRIBUTES.update(dict.fromkeys((sparse.spmatrix, sparse.sparray), (PATTERN, kept_zeros)))
