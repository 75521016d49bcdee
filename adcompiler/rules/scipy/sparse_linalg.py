"""Direct solves with sparse matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler.api.controls import stop_gradient
from adcompiler.ir.inference import SAMPLE_OBJECTS
from adcompiler.rules.scipy.sparse_products import (
    Layout,
    along_data,
    like_solution,
    sparse_product,
    unpacked,
)
from adcompiler.rules.shared.scipy_private import private, restate_in
from adcompiler.runtime.reports import refusal
from adcompiler.table import general, restate

SAMPLE_OBJECTS[linalg.SuperLU] = lambda: linalg.splu(sparse.csc_array(np.eye(2)))


def sparse_solve(data: Any, b: Any, layout: Layout, transposed: bool, factors: Any) -> Any:
    """Solve with the matrix or its transpose, by its LU factors unless they are None."""
    if factors is not None:
        return factors.solve(b, "T" if transposed else "N")
    kind, shape, indices = layout
    matrix = getattr(sparse, f"{kind}_array")((data, *indices), shape=shape, copy=True).tocsc()
    matrix.eliminate_zeros()
    return np.reshape(linalg.spsolve(matrix.T if transposed else matrix, b), b.shape)


def b_vjp(g: Any, y: Any, data: Any, b: Any, layout: Layout, transposed: bool, factors: Any) -> Any:
    return sparse_solve(data, g, layout, not transposed, factors)


def b_jvp(t: Any, y: Any, data: Any, b: Any, layout: Layout, transposed: bool, factors: Any) -> Any:
    return sparse_solve(data, t, layout, transposed, factors)


def data_vjp(
    g: Any, y: Any, data: Any, b: Any, layout: Layout, transposed: bool, factors: Any
) -> Any:
    adjoint = b_vjp(g, y, data, b, layout, transposed, factors)
    return along_data(-adjoint, data, y, layout, transposed)


def data_jvp(
    t: Any, y: Any, data: Any, b: Any, layout: Layout, transposed: bool, factors: Any
) -> Any:
    residual = sparse_product(t, y, layout, transposed)
    return sparse_solve(data, -residual, layout, transposed, factors)


general(
    sparse_solve,
    {"data": (data_vjp, data_jvp), "b": (b_vjp, b_jvp)},
    typed_as=lambda data, b, *rest: like_solution(1.0 * data, b),
)


@restate(linalg.spsolve)
def spsolve(A: Any, b: Any, permc_spec: Any = None, use_umfpack: bool = True) -> Any:
    """The options choose only how the solution is found."""
    matrix = A if sparse.issparse(A) else sparse.csc_array(A)
    data, layout = unpacked(matrix)
    dense = b.toarray() if sparse.issparse(b) else np.asarray(b)
    x = sparse_solve(data, dense, layout, False, None)
    if x.ndim == 1 or x.shape[1] == 1:
        return x.reshape(-1)
    if sparse.issparse(b):
        return type(matrix if matrix.format == "csr" else matrix.tocsc())(x)
    return x


@restate(linalg.spsolve_triangular)
def spsolve_triangular(A: Any, b: Any, lower: bool = True, *, unit_diagonal: bool = False) -> Any:
    gap = int(unit_diagonal)
    matrix = sparse.tril(A, -gap) if lower else sparse.triu(A, gap)
    data, layout = unpacked(matrix + sparse.identity(A.shape[0], A.dtype) if gap else matrix)
    return sparse_solve(data, np.asarray(b), layout, False, None)


@dataclass
class Factorisation:
    """Stands for the SuperLU object of an active matrix, whose factors carry no derivative."""

    data: Any
    layout: Layout
    factors: Any

    def __getattr__(self, name: str) -> Any:
        if name in ("L", "U"):
            raise refusal(f"no derivative is known for the factor {name} of a sparse matrix")
        if name in ("shape", "nnz", "perm_c", "perm_r"):
            return getattr(self.factors, name)
        raise AttributeError(name)

    def solve(self, rhs: Any, trans: str = "N") -> Any:
        if trans == "H":
            return np.conjugate(self.solve(np.conjugate(rhs), "T"))
        return sparse_solve(self.data, np.asarray(rhs), self.layout, trans == "T", self.factors)


@restate(linalg.splu)
def splu(A: Any, *args: Any, **kwargs: Any) -> Any:
    matrix = sparse.csc_array(A, copy=True)
    data, layout = unpacked(matrix)
    values = sparse.csc_array((stop_gradient(data), *layout[2]), shape=matrix.shape, copy=True)
    return Factorisation(data, layout, linalg.splu(values, *args, **kwargs))


@restate(linalg.SuperLU.solve)
def solve_with_constant(self: Any, rhs: Any, trans: str = "N") -> Any:
    no_data = self.solve(np.zeros((self.shape[0], 0), np.int8))  # it has the dtype of the factors
    return Factorisation(no_data, ("csc", self.shape, ()), self).solve(rhs, trans)


# In `expm`, the other triangle has a derivative even where it is zero.
restate_in(private("scipy.sparse.linalg._matfuncs"), "_is_upper_triangular")(lambda A: False)
