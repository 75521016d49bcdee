"""The compiled kernels behind sparse matrices, which write their results to their arguments.

Each is run on stand-ins for the data, which gives the indices. The data follows by indexing.
"""

import operator
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.ir import primitives as p
from adcompiler.rules.shared.scipy_private import present, private, restate_in

kernels = private("scipy.sparse._sparsetools")

# Their results are booleans.
table.native(*present(kernels, *(f"csr_{name}_csr" for name in ("ne", "lt", "gt", "le", "ge"))))


def numbered(data: Any) -> Any:
    return np.arange(data.size).reshape(data.shape)


def moving(name: str, source: int, target: int) -> None:
    """For a kernel that copies data from one of its arguments to another, or within one."""

    @restate_in(kernels, name)
    def move(*args: Any) -> None:
        stand_ins = list(args)
        stand_ins[target] = np.zeros(args[target].shape, int)
        stand_ins[source] = numbered(args[source])
        getattr(kernels, name)(*stand_ins)
        args[target][...] = args[source].reshape(-1)[stand_ins[target]]


moving("coo_tocsr", 5, -1)
moving("csr_tocsc", 4, -1)
moving("csr_sort_indices", -1, -1)
moving("csr_row_index", 4, -1)
moving("csr_row_slice", 5, -1)
moving("csr_column_index2", 4, -1)
moving("bsr_tocsr", 6, -1)
moving("bsr_transpose", 6, -1)
moving("bsr_sort_indices", -1, -1)


@restate_in(kernels, "get_csr_submatrix")
def submatrix(m: int, n: int, indptr: Any, indices: Any, data: Any, /, *bounds: int) -> Any:
    *found, chosen = kernels.get_csr_submatrix(m, n, indptr, indices, numbered(data), *bounds)
    return *found, data[chosen]


@restate_in(kernels, "csr_eliminate_zeros")
def eliminate_zeros(m: int, n: int, indptr: Any, indices: Any, data: Any, /) -> None:
    kept = data != 0
    kernels.csr_eliminate_zeros(m, n, indptr, indices, kept.copy())
    data[: indptr[-1]] = data[kept]


def rows_of(indptr: Any) -> Any:
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def keys(n: int, indptr: Any, indices: Any) -> Any:
    """Where each entry would be in the flattened dense matrix, of `n` columns."""
    return rows_of(indptr) * n + indices[: indptr[-1]]


def slots(places: Any, wanted: Any) -> Any:
    """The position of each wanted key among distinct places, or one past them if it has none."""
    order = np.append(np.argsort(places), len(places))
    found = order[np.searchsorted(places[order[:-1]], wanted)]
    return np.where(np.append(places, -1)[found] == wanted, found, len(places))


def collected(places: Any, entries: Any, values: Any) -> Any:
    """For each place, the sum of the values whose entries have its key."""
    sums = np.zeros(len(places) + 1, values.dtype)
    return p.add_item(sums, slots(places, entries), values[: len(entries)])[:-1]


def present_in(data: Any) -> Any:
    return np.ones(data.shape, bool)


@restate_in(kernels, "csr_sum_duplicates")
def sum_duplicates(m: int, n: int, indptr: Any, indices: Any, data: Any, /) -> None:
    before = keys(n, indptr, indices)
    kernels.csr_sum_duplicates(m, n, indptr, indices, present_in(data))
    data[: indptr[-1]] = collected(keys(n, indptr, indices), before, data)


@restate_in(kernels, "csr_diagonal")
def diagonal(k: int, m: int, n: int, indptr: Any, indices: Any, data: Any, out: Any, /) -> None:
    places = np.arange(len(out)) * (n + 1) + (k if k > 0 else -k * n)
    out[:] = collected(places, keys(n, indptr, indices), data)


@restate_in(kernels, "csr_sample_values")
def sample_values(m: int, n: int, indptr: Any, indices: Any, data: Any, /, *asked: Any) -> None:
    _, rows, columns, out = asked
    places, chosen = np.unique(rows.astype(int) % m * n + columns % n, return_inverse=True)
    out[:] = collected(places, keys(n, indptr, indices), data)[chosen]


@restate_in(kernels, "csr_todense")
def csr_to_dense(m: int, n: int, indptr: Any, indices: Any, data: Any, out: Any, /) -> None:
    dense = out.reshape(m, n)
    dense[...] = p.add_item(dense, (rows_of(indptr), indices), data)


@restate_in(kernels, "coo_todense")
def coo_to_dense(m: int, n: int, count: int, rows: Any, columns: Any, /, *rest: Any) -> None:
    data, flat, fortran = rest
    at = np.ravel_multi_index((rows, columns), (m, n), order="F" if fortran else "C")
    flat[:] = p.add_item(flat, at, data)


@restate_in(kernels, "coo_todense_nd")
def coo_to_any_rank(strides: Any, count: int, rank: int, coords: Any, /, *rest: Any) -> None:
    data, flat, _ = rest
    flat[:] = p.add_item(flat, strides @ coords.reshape(rank, count), data)


@restate_in(kernels, "csr_tobsr")
def to_blocks(m: int, n: int, height: int, width: int, /, *arrays: Any) -> None:
    indptr, indices, data, *blocks, out = arrays
    marks = np.zeros(out.shape, bool)
    kernels.csr_tobsr(m, n, height, width, indptr, indices, present_in(data), *blocks, marks)
    rows = rows_of(indptr)
    block = slots(keys(n, *blocks), rows // height * n + indices // width)
    out[:] = p.add_item(out, (block * height + rows % height) * width + indices % width, data)


def entrywise(name: str, operation: Any, like: str) -> None:
    @restate_in(kernels, f"csr_{name}_csr")
    def combine(m: int, n: int, /, *arrays: Any) -> None:
        (*left, a), (*right, b), (*result, out) = arrays[:3], arrays[3:6], arrays[6:]
        pattern = getattr(kernels, f"csr_{like}_csr")
        pattern(m, n, *left, present_in(a), *right, present_in(b), *result, present_in(out))
        places = keys(n, *result)
        a, b = collected(places, keys(n, *left), a), collected(places, keys(n, *right), b)
        out[: len(places)] = operation(a, b)


entrywise("plus", operator.add, "plus")
entrywise("minus", operator.sub, "plus")
entrywise("elmul", operator.mul, "elmul")
entrywise("maximum", np.maximum, "plus")
entrywise("minimum", np.minimum, "plus")


def meetings(columns: Any, indptr: Any) -> tuple[Any, Any]:
    """Each pair of an entry on the left, and one on the right in the row of its column."""
    counts = np.diff(indptr)[columns]
    left = np.repeat(np.arange(len(columns)), counts)
    return left, np.arange(len(left)) + (indptr[columns] + counts - np.cumsum(counts))[left]


@restate_in(kernels, "csr_matmat")
def matrix_product(m: int, n: int, /, *arrays: Any) -> None:
    (*left, a), (*right, b), (*result, out) = arrays[:3], arrays[3:6], arrays[6:]
    kernels.csr_matmat(m, n, *left, present_in(a), *right, present_in(b), *result, present_in(out))
    i, j = meetings(left[1], right[0])
    out[:] = collected(keys(n, *result), rows_of(left[0])[i] * n + right[1][j], a[i] * b[j])


@restate_in(kernels, "csc_matmat")
def product_by_columns(m: int, n: int, /, *arrays: Any) -> None:
    matrix_product(n, m, *arrays[3:6], *arrays[:3], *arrays[6:])
