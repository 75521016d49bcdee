"""A few eigenvalues or singular values, by the eigenvalue equation."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse import linalg

from adcompiler.api.coordinates import pinned
from adcompiler.api.implicit import root_of
from adcompiler.api.linearisation import Function, NoRootError, change_of, generic, linear, order
from adcompiler.api.side_outputs import aside, withheld
from adcompiler.rules.solvers.operators import (
    adjoint_times,
    constant,
    is_explicit,
    long_gmres,
    solution,
    spared,
    times,
)
from adcompiler.rules.solvers.runs import IMPLICIT_ADVICE, Run, solves
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

SMALL = 100  # up to this size, the neighbours of the wanted values come from a dense solve
MOST_FACTORED = 50_000
TIED = "found a value that is tied with another, and so has no derivative"
UNTIE = "Break the symmetry that ties them."


class Pencil:
    """The Hermitian problem `a v = value * m v`, where `m` may be None."""

    def __init__(self, name: str, a: Any, m: Any, dtype: Any) -> None:
        self.name, self.a, self.m, self.size = name, a, m, a.shape[0]
        self.fixed = (
            constant(a, dtype),
            constant(sparse.identity(self.size) if m is None else m, dtype),
        )

    def whole(self) -> tuple[Any, Any]:
        return scipy.linalg.eigh(*(side @ np.eye(self.size) for side in self.fixed))  # type: ignore[no-any-return]

    def followed(
        self, values: Any, vectors: Any, neighbours: Any, with_vectors: bool = True
    ) -> tuple[Any, Any]:
        """Both with their derivatives. `neighbours` has these values, and those next to them."""
        found, near = [], 1e-9 * np.max(abs(values)) + 1e-13 * np.max(abs(neighbours))
        for value, vector in zip(values, vectors.T, strict=True):
            gaps = np.sort(abs(neighbours - value))
            if len(gaps) > 1 and gaps[1] <= near + 2 * gaps[0]:
                found.append(withheld((value, vector), f"{self.name} {TIED}", UNTIE))
            else:
                found.append(self._pair(value, vector.copy(), with_vectors))
        moving = [call(np.array, list(part)) for part in zip(*found, strict=True)]
        return pinned(values, moving[0]), pinned(vectors, moving[1].T)

    def _pair(self, value: Any, start: Any, with_vector: bool) -> tuple[Any, Any]:
        solve, vector = _Deflated(self.name, *self.fixed, value, start), start
        for left in reversed(range(order())):
            value, residual, stretch = call(_rayleigh, self.a, self.m, vector)
            if left or with_vector:
                vector = call(_corrected, vector, linear(solve, solve, residual), stretch, start)
        return value, vector


def _rayleigh(a: Any, m: Any, vector: Any) -> Any:
    """The value, and how far the vector has moved from being an eigenvector of the same length."""
    image, weighted = times(a, vector), vector if m is None else times(m, vector)
    square = np.real(np.vdot(vector, weighted))
    value = np.real(np.vdot(vector, image)) / square
    return value, change_of(image - value * weighted), change_of(np.log(square))


def _corrected(vector: Any, turn: Any, stretch: Any, start: Any) -> Any:
    return vector - turn - 0.5 * stretch * start


class _Deflated:
    """The inverse of `a - value * m` on the complement of its eigenvector, by a bordered matrix."""

    def __init__(self, name: str, a: Any, m: Any, value: Any, vector: Any) -> None:
        self.name, self.a, self.m, self.value, self.vector = name, a, m, value, vector

    @functools.cached_property
    def solve(self) -> Function:
        a, m, value, size = self.a, self.m, self.value, len(self.vector) + 1
        border = m @ self.vector
        border *= np.linalg.norm(a @ generic(size - 1)) / np.linalg.norm(border) / size**0.5 or 1.0
        if size <= MOST_FACTORED and all(is_explicit(getattr(side, "A", None)) for side in (a, m)):
            shifted = sparse.csc_array(a.A) - value * sparse.csc_array(m.A)
            rows = [[shifted, border[:, None]], [border.conj()[None], None]]
            return linalg.splu(sparse.bmat(rows, "csc")).solve  # type: ignore[no-any-return]

        def bordered(z: Any) -> Any:
            x, last = np.ravel(z)[:-1], np.ravel(z)[-1]
            return np.append(a @ x - value * (m @ x) + last * border, np.vdot(border, x))

        operator = linalg.LinearOperator((size, size), bordered, dtype=border.dtype)
        solvers = (long_gmres,) if np.iscomplexobj(border) else (linalg.minres, long_gmres)
        return functools.partial(solution, operator, rtol=1e-10, solvers=solvers)

    def __call__(self, b: Any) -> Any:
        if not b.any():
            return np.zeros_like(b)
        if (x := self.solve(np.append(b, np.zeros(1, b.dtype)))) is None:
            raise refusal(
                f"the derivative of a vector of {self.name} cannot be found",
                "Pass a matrix in place of the operator.",
            )
        return x[:-1]


def _nearest(values: Any, more: Any, vectors: Any) -> Any:
    return vectors[:, [np.argmin(abs(more - value)) for value in values]]


def _again(run: Run, **changes: Any) -> Any:
    """The same call for a few more values, since the last may be tied with the next."""
    given = {
        name: x
        for name, x in run.given.items()
        if name not in ("rng", "random_state", "ncv", "maxiter")
    }
    with aside():
        return run.solver(**given | changes)


@solves(linalg, "eigsh")
def eigsh(run: Run) -> Any:
    a, m = run["A"], run["M"]
    spares = {"A": spared(a), "M": spared(m)}
    result = run.solve(**spares)
    with_vectors = isinstance(result, tuple)  # with all the values it turns to `eigh`
    values, size = result[0] if with_vectors else result, a.shape[0]
    pencil = Pencil(run.name, a, m, np.result_type(a.dtype, values))
    if size <= SMALL or len(values) + 3 >= size:
        with aside():
            more, vectors = pencil.whole()
    else:
        more, vectors = _again(
            run, k=len(values) + 2, v0=generic(size), return_eigenvectors=True, **spares
        )
    vectors = result[1] if with_vectors else _nearest(values, more, vectors)
    found = pencil.followed(values, vectors, more, with_vectors)
    return found if with_vectors else found[0]


@solves(linalg, "lobpcg")
def lobpcg(run: Run) -> Any:
    if run["Y"] is not None or not all(
        hasattr(x, "shape") for x in (run["A"], run["B"]) if x is not None
    ):
        raise refusal(
            "no derivative is known for lobpcg with constraints, or with plain functions",
            IMPLICIT_ADVICE,
        )
    result = run.solve(X=np.array(run["X"]))
    (values, vectors), size = result[:2], len(result[1])
    pencil = Pencil(run.name, run["A"], run["B"], vectors.dtype)
    with aside():
        a, m = pencil.fixed
        left = np.linalg.norm(a @ vectors - (m @ vectors) * values, axis=0)
        run.ended(
            np.all(left <= 2 * (run["tol"] or np.finfo(values.dtype).eps ** 0.5 * size)),
            in_python=True,
        )
        run.require_convergence(run.converged)
        if size <= SMALL or len(values) + 3 >= size:
            more = pencil.whole()[0]
        else:
            which = "LA" if run["largest"] else "SA"
            more = linalg.eigsh(
                a,
                len(values) + 2,
                None if run["B"] is None else m,
                which=which,
                v0=generic(size),
                return_eigenvectors=False,
            )
    return run.answer(result, dict(enumerate(pencil.followed(values, vectors, more))))


class _Dilation:
    """`[[0, a], [a.H, 0]]`, whose eigenpairs are the singular triples of `a`."""

    def __init__(self, a: Any) -> None:
        self.a, self.rows, self.shape = a, a.shape[0], (sum(a.shape),) * 2

    def matvec(self, z: Any) -> Any:
        z = z.reshape(-1)
        return np.concatenate(
            (times(self.a, z[self.rows :]), adjoint_times(self.a, z[: self.rows]))
        )


@solves(linalg, "svds")
def svds(run: Run) -> Any:
    result, a = run.solve(), run["A"]
    a = a if hasattr(a, "shape") else call(np.asarray, a)
    with_vectors = isinstance(result, tuple)
    u, values, vh = result if with_vectors else (None, result, None)
    fixed, size = constant(a, np.result_type(a.dtype, values)), min(a.shape)
    with aside():
        if size <= SMALL or len(values) + 3 >= size:
            dense = (
                fixed @ np.eye(size) if size == a.shape[1] else (fixed.H @ np.eye(size)).conj().T
            )
            _, more, right = np.linalg.svd(dense, full_matrices=False)
        else:
            _, more, right = _again(
                run,
                k=len(values) + 2,
                v0=generic(size),
                return_singular_vectors=True,
                solver="arpack",
                options=None,
            )
        scale = np.where(values > 0, values, 1.0)
        v = (
            vh.conj().T
            if vh is not None
            else _nearest(values, more, right.conj().T)
            if u is None
            else fixed.H @ u / scale
        )
        vectors = np.vstack((fixed @ v / scale if u is None else u, v))
    pencil = Pencil(run.name, _Dilation(a), None, vectors.dtype)
    values, vectors = pencil.followed(values, vectors, np.concatenate((more, -more)), with_vectors)
    if not with_vectors:
        return values
    left, right = vectors[: a.shape[0]], call(np.conj, vectors[a.shape[0] :].T)
    return u if u is None else pinned(u, left), values, vh if vh is None else pinned(vh, right)


@solves(linalg, "eigs")
def eigs(run: Run) -> Any:
    a, m = run["A"], run["M"]
    spares = {"A": spared(a), "M": spared(m)}
    result = run.solve(**spares)
    with_vectors = isinstance(result, tuple)
    values, vectors = result if with_vectors else (result, None)
    if vectors is None:
        more, vectors = _again(run, v0=generic(a.shape[0]), return_eigenvectors=True, **spares)
        vectors = _nearest(values, more, vectors)
    found = [_general_pair(run, a, m, *pair) for pair in zip(values, vectors.T, strict=True)]
    moving = [call(np.array, list(part)) for part in zip(*found, strict=True)]
    values = pinned(values, moving[0])
    return (values, pinned(vectors, moving[1].T)) if with_vectors else values


def _general_pair(run: Run, a: Any, m: Any, value: Any, vector: Any) -> tuple[Any, Any]:
    """Only a real vector has a derivative, since the phase of any other is arbitrary."""
    is_real = not (np.iscomplexobj(a) or np.iscomplexobj(m) or value.imag or vector.imag.any())
    start = np.append(vector, value).real if is_real else np.append(vector, value)
    normal = np.conj(start[:-1]) / np.vdot(vector, vector).real

    def residual(z: Any) -> Any:
        v = z[:-1]
        return np.append(times(a, v) - z[-1] * (v if m is None else times(m, v)), normal @ v - 1)

    try:
        z = root_of(residual, start, 1e-3)
    except NoRootError:
        return withheld((value, vector), f"{run.name} {TIED}", UNTIE)  # type: ignore[no-any-return]
    value, moving = call(_unpacked, z, np.linalg.norm(vector))
    return value, moving if is_real and m is None else run.side_outputs(vector)


def _unpacked(z: Any, length: float) -> tuple[Any, Any]:
    return z[-1], z[:-1] * (length / np.linalg.norm(z[:-1]))
