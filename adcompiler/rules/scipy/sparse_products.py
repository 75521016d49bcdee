"""Products of a sparse matrix and an array, as functions of the entries that the matrix stores."""

from typing import Any

import numpy as np
from scipy import sparse

from adcompiler.rules.scipy.sparse import BASE, COO
from adcompiler.rules.shared.scipy_private import as_written, present
from adcompiler.table import linear, restate

# A layout is all of a matrix but its data: the format, the shape, and the arrays of indices.
Layout = tuple[str, Any, tuple[Any, ...]]


def unpacked(matrix: Any) -> tuple[Any, Layout]:
    if matrix.format == "dia":
        return matrix.data, ("dia", matrix.shape, (matrix.offsets,))
    if matrix.format == "coo":
        return matrix.data, ("coo", matrix.shape, (matrix.coords,))
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    return matrix.data, (matrix.format, matrix.shape, (matrix.indices, matrix.indptr))


def sparse_product(data: Any, x: Any, layout: Layout, transposed: bool) -> Any:
    """The matrix, or its transpose, times a vector or a dense matrix."""
    kind, shape, indices = layout
    rows, columns = shape[::-1] if transposed else shape
    if kind in ("csr", "csc") and x.shape == (columns,):  # making a matrix can cost the most
        kernels, result = sparse._sparsetools, np.zeros(rows, np.result_type(data, x))
        multiply = kernels.csr_matvec if (kind == "csr") != transposed else kernels.csc_matvec
        multiply(rows, columns, indices[1], indices[0], data, x, result)
        return result
    matrix = getattr(sparse, f"{kind}_array")((data, *indices), shape=shape)
    return np.reshape((matrix.T if transposed else matrix) @ x, (rows, *x.shape[1:]))


def stored_outer(u: Any, v: Any, layout: Layout, extent: Any) -> Any:
    """The entries of `u @ v.T` that the layout stores, as data of this extent."""
    kind, shape, indices = layout
    if kind == "coo":
        rows, columns = indices[0]
    elif kind == "dia":
        columns = np.arange(extent[1])[None]
        rows = columns - indices[0][:, None]
    else:
        major = np.repeat(np.arange(len(indices[1]) - 1), np.diff(indices[1]))
        rows, columns = (major, indices[0]) if kind == "csr" else (indices[0], major)
    terms = np.take(u, rows, 0, mode="clip") * np.take(v, columns, 0, mode="clip")
    entries = terms.sum(-1) if u.ndim == 2 else terms
    return np.where((rows >= 0) & (rows < shape[0]) & (columns < shape[1]), entries, 0)


def along_data(g: Any, data: Any, x: Any, layout: Layout, transposed: bool) -> Any:
    u, v = (x, g) if transposed else (g, x)
    return stored_outer(u, v, layout, np.shape(data))


def like_solution(data: Any, x: Any, *rest: Any) -> Any:
    return np.zeros(x.shape, np.result_type(data, x))


linear(
    sparse_product,
    {
        "data": along_data,
        "x": lambda g, data, x, layout, transposed: sparse_product(data, g, layout, not transposed),
    },
    typed_as=like_solution,
)
linear(
    stored_outer,
    {
        "u": lambda g, u, v, layout, extent: sparse_product(g, v, layout, False),
        "v": lambda g, u, v, layout, extent: sparse_product(g, u, layout, True),
    },
    typed_as=lambda u, v, layout, extent: np.zeros((2,) * len(extent), np.result_type(u, v)),
)


def multiplying(method: Any) -> None:
    otherwise = as_written(method)

    @restate(method)
    def multiply(self: Any, other: Any) -> Any:
        if isinstance(other, list | tuple):
            other = np.array(other)
        if type(other) is not np.ndarray or other.ndim not in (1, 2) or self.ndim > 2:
            return otherwise(self, other)
        data, layout = unpacked(self if self.ndim == 2 else self.reshape(1, -1))
        product = sparse_product(data, other, layout, False)
        return product if self.ndim == 2 else product[0]


for owner in (BASE, COO):
    for method in present(owner, "_matmul_dispatch"):
        multiplying(method)
