"""Each matrix has an entry that is zero, whose derivative would be lost if it were dropped."""

import numpy as np
from scipy import sparse
from scipy.sparse import (
    _base,
    _bsr,
    _compressed,
    _coo,
    _csparsetools,
    _csr,
    _data,
    _dia,
    _dok,
    _lil,
)
from scipy.sparse import _sparsetools as kernels

from adcompiler.rules.scipy.sparse_products import sparse_product, stored_outer, unpacked
from adcompiler.rules.shared.scipy_private import present
from samples import complex_, has_scipy, real, sample

ROWS, COLUMNS = np.array([0, 3, 1, 0, 3, 2, 3]), np.array([5, 1, 2, 0, 1, 3, 0])
VALUES = real(7) * [1, 1, 0, 1, 1, 1, 1]
BANDS = real(3, 6) * [1, 1, 0, 1, 1, 1]
OTHER = sparse.csr_array(np.where(real(4, 6) > 0, real(4, 6), 0))


def coo(values):
    return sparse.coo_array((values, (ROWS, COLUMNS)), shape=(4, 6))


def csr(values):
    return coo(values).tocsr()


def dia(bands):
    return sparse.dia_array((bands, [0, -1, 2]), shape=(4, 6))


def bsr(values):
    return csr(values).tobsr((2, 2))


def through(owner, name, f, values=VALUES):
    """A sample that reaches a private function, if this release of SciPy has it."""

    def dense(values):
        result = f(values)
        return result.toarray() if sparse.issparse(result) else result

    sample(tuple(present(owner, name)), values, via=dense)


def changed(matrix, method, *args):
    getattr(matrix, method)(*args)
    return matrix


def assigned(kind, index, values):
    matrix = kind((4, 6))
    matrix[index] = values[3]
    matrix[index] = values[2]
    matrix[3, -1] += values[0]
    matrix[2, 2] = 0.0
    return matrix


for matrix in (OTHER, OTHER.tocsc(), OTHER.tocoo(), dia(BANDS)):
    data, layout = unpacked(matrix)
    sample(sparse_product, data, real(6), layout, False)
    sample(sparse_product, data, complex_(4, 2), layout, True)
    sample(stored_outer, real(4), real(6), layout, data.shape)

through(_base._spbase, "_matmul_dispatch", lambda v: csr(v) @ v[:6] + v[:6] @ csr(v).T)
through(_base._spbase, "_matmul_dispatch", lambda v: sparse.csc_matrix(OTHER) * np.outer(v[1:], v))
through(_coo._coo_base, "_matmul_dispatch", lambda v: coo(v) @ list(v[1:]))
through(_base._spbase, "sum", lambda v: coo(v).sum(axis=0) * coo(v).sum())
through(_compressed._cs_matrix, "sum", lambda v: csr(v).sum(axis=(1,) if has_scipy("1.16") else 1))
through(_compressed._cs_matrix, "sum", lambda v: sparse.csr_matrix(v).sum(0).std(), real(3, 4))
through(_base._spbase, "todense", lambda v: sparse.csr_matrix(v).todense().sum(axis=1).A, BANDS)
through(_compressed._cs_matrix, "sum", lambda v: np.asarray(sparse.csr_matrix(coo(v)).sum(1)))
through(_dia._dia_base, "sum", lambda v: dia(v).sum(axis=-1), BANDS)
through(_coo._coo_base, "__init__", sparse.csr_matrix, BANDS)
through(_dia._dia_base, "tocoo", lambda v: dia(v).tocoo(), BANDS)
through(_dia._dia_base, "tocsc", lambda v: dia(v).tocsc(), BANDS)
through(_dia._dia_base, "tocsr", lambda v: sparse.diags([v, v[1:]], [0, 1], format="csr"))
through(_dia._dia_base, "_matmul_sparse", lambda v: dia(v) @ dia(v).T, BANDS)
through(_bsr._bsr_base, "_matmul_sparse", lambda v: bsr(v) @ OTHER.T)
through(_bsr._bsr_base, "_binopt", lambda v: bsr(v) - OTHER)
through(_bsr._bsr_base, "diagonal", lambda v: bsr(v).diagonal(1))
through(_base._spbase, "todense", lambda v: np.asarray(sparse.csr_matrix(coo(v)).todense()))
through(sparse, "hstack", lambda v: sparse.hstack([csr(v), OTHER]))
through(sparse, "vstack", lambda v: sparse.vstack([OTHER, coo(v), v[None, 1:]], format="csc"))
through(
    sparse, "bmat", lambda v: sparse.bmat([[dia(v), None], [OTHER, csr(v[0, 0] * VALUES)]]), BANDS
)
through(sparse, "block_array", lambda v: sparse.block_array([[None, csr(v)], [OTHER, None]]))

for owner, kind in ((_lil._lil_base, sparse.lil_matrix), (_dok._dok_base, sparse.dok_array)):
    through(owner, "_set_intXint", lambda v, kind=kind: assigned(kind, (1, 2), v))
    through(owner, "_set_arrayXarray", lambda v, kind=kind: assigned(kind, np.s_[1:3, 2:], v))
    through(owner, "_get_arrayXarray", lambda v, kind=kind: kind(csr(v))[[1, 3], [2, 1]])
through(_lil._lil_base, "_mul_scalar", lambda v: OTHER.tolil() * v[2])
through(_csparsetools, "lil_flatten_to_array", lambda v: csr(v).tolil()[1:].tocsr())
through(_csr._csr_base, "tolil", lambda v: csr(v).tolil())

through(kernels, "coo_tocsr", lambda v: coo(v).tocsc())
through(kernels, "csr_tocsc", lambda v: csr(v).tocsc())
through(kernels, "csr_sort_indices", lambda v: csr(v)[:, [5, 2, 0]].sorted_indices())
through(kernels, "csr_row_index", lambda v: csr(v)[[3, 1, 3]])
through(kernels, "csr_row_slice", lambda v: csr(v)[::-2])
through(kernels, "csr_column_index2", lambda v: csr(v)[:, [2, 1, 1]])
through(kernels, "bsr_tocsr", lambda v: sparse.kron(csr(v), v[:4].reshape(2, 2)))
through(kernels, "bsr_transpose", lambda v: bsr(v).T)
through(kernels, "bsr_sort_indices", lambda v: changed(bsr(v[::-1]).T.T, "sort_indices"))
through(kernels, "get_csr_submatrix", lambda v: csr(v)[1:, 1:4] * csr(v)[3, 1])
through(
    kernels,
    "csr_eliminate_zeros",
    lambda v: changed(csr(v * [1, 1, 1, 0, 1, 1, 1]), "eliminate_zeros"),
    real(7),
)
for layout, convert in (
    (_compressed._cs_matrix, lambda v: csr(v).tocsc()),
    (_coo._coo_base, lambda v: csr(v).tocoo()),
    (_bsr._bsr_base, lambda v: csr(v).tobsr()),
):
    through(
        layout,
        "eliminate_zeros",
        lambda v, convert=convert: changed(convert(v * [1, 0, 1, 1, 1, 1, 1]), "eliminate_zeros"),
        real(7),
    )
through(kernels, "csr_sum_duplicates", lambda v: csr(v).data, real(7))
through(kernels, "csr_diagonal", lambda v: csr(v).diagonal(1) + csr(v).diagonal(-2)[1])
through(kernels, "csr_sample_values", lambda v: csr(v)[[1, -1, 2, 1], [2, 1, 0, 2]])
through(kernels, "csr_todense", lambda v: csr(v) + v[:6])
through(kernels, "coo_todense", lambda v: coo(v).toarray() + coo(v).toarray(order="F"))
through(kernels, "coo_todense_nd", sparse.coo_array)
through(kernels, "csr_tobsr", lambda v: csr(v).tobsr((2, 3)))
through(kernels, "csr_plus_csr", lambda v: csr(v) + OTHER)
through(kernels, "csr_minus_csr", lambda v: csr(v) - csr(v[::-1]))
through(kernels, "csr_elmul_csr", lambda v: csr(v) * csr(v[::-1]))
through(kernels, "csr_maximum_csr", lambda v: csr(v).maximum(OTHER), real(7))
through(kernels, "csr_minimum_csr", lambda v: csr(v).minimum(OTHER), real(7))
through(kernels, "csr_matmat", lambda v: csr(v) @ csr(v + 1).T)
through(kernels, "csc_matmat", lambda v: csr(v).T @ csr(v + 1))
through(_data._minmax_mixin, "_min_or_max_axis", lambda v: sparse.csr_array(v).max(1), -(BANDS**2))
through(
    _data._minmax_mixin, "_min_or_max_axis", lambda v: sparse.csr_matrix(coo(v)).min(0), real(7)
)
