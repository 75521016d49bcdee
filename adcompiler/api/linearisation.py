"""An equation near a point that a solver found: whether that is a simple root, and how it moves."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.api.controls import stop_gradient
from adcompiler.api.derivatives import jvp, vjp
from adcompiler.api.jacobians import jacobian
from adcompiler.api.side_outputs import aside, by_rule
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

MOST_DENSE = 200  # unknowns, beyond which the Jacobian is sparse
MOST_FACTORED = 2000  # beyond which it is not formed at all, if products with it soon suffice
PRODUCTS = 80
WORST_CONDITION = 1e14
FLAT = 1e-6  # relative to the greatest slope, near a root that is known not to be simple
Function = Callable[..., Any]


class NoRootError(Exception):
    """The point is no root, or else a root where the Jacobian is singular."""

    def __init__(self, is_multiple: bool = False) -> None:
        self.is_multiple = is_multiple


def order() -> int:
    """How many derivatives are being taken of the running code."""
    return len(state.level.chain) if state.level else 0


def followed(residual: Function, solve: Function, z: Any) -> Any:
    """The root `z`, with its derivatives. `solve` applies the inverse of the Jacobian there.

    A chord step leaves the numbers as they are, and makes one more order of derivatives right.
    """
    for _ in range(order()):
        z = call(operator.sub, z, call(solve, call(change_of, call(residual, z))))
    return z


def change_of(value: Any) -> Any:
    """Zero, with the derivatives of the value."""
    return value - stop_gradient(value)


def linear(apply: Function, adjoint: Function, vector: Any) -> Any:
    """A constant linear map that runs natively, of a vector that may be active."""
    if not reaches_active(vector):
        with aside():
            return apply(vector)
    again = functools.partial(linear, apply, adjoint)
    return by_rule(
        again,
        lambda x: (again(x), lambda g: (linear(adjoint, apply, g),)),
        lambda primals, tangents: (again(*primals), again(*tangents)),
        vector,
    )


def generic(size: int) -> Any:
    """A vector with no symmetry, which is the same on every call."""
    return np.random.default_rng(0).uniform(0.5, 1.5, size) * np.sign(
        np.sin(np.arange(size) ** 2 + 1)
    )


class Linearisation:
    """`residual` takes and gives a real vector. `step` is Newton's correction to `z`."""

    def __init__(self, residual: Function, z: Any) -> None:
        self.residual, self.z = residual, z
        with aside(), np.errstate(all="ignore"):
            self.left = residual(z.copy())
            if self.left.shape != z.shape:
                counts = f"{self.left.size} real equations for {z.size} real unknowns"
                raise ValueError(f"the residual gives {counts}")
            self.is_sparse = z.size > MOST_DENSE and importlib.util.find_spec("scipy") is not None
            is_huge = self.is_sparse and z.size > MOST_FACTORED
            self.solve = _inverse_by_products(residual, z) if is_huge else None
            if self.solve is None:
                self.matrix = jacobian(residual, sparse=self.is_sparse)(z)
                self.solve = (_sparse_inverse if self.is_sparse else _dense_inverse)(self.matrix)
            self.step = self.solve(self.left) if self.solve else self._shortest_step()

    def _shortest_step(self) -> Any:
        """For a singular Jacobian. It is NaN if no step would solve the equation."""
        step, sizes = np.zeros_like(self.z), abs(self.matrix) @ (abs(self.z) + 1)
        if not self.is_sparse and np.isfinite(self.matrix).all() and np.isfinite(self.left).all():
            step = np.linalg.lstsq(self.matrix, self.left, rcond=1e-12)[0]
        return (
            step if np.all(abs(self.left - self.matrix @ step) <= 1e-6 * sizes) else step * np.nan
        )

    def require_simple(self, reach: float) -> None:
        """A root has to lie within this relative distance, and Newton's method to converge fast."""
        size, distance = _norm(self.z), _norm(self.step)
        if not distance <= reach * (size + 1e-2):
            raise NoRootError
        if self.solve is None:
            raise NoRootError(is_multiple=True)
        if not distance:
            return
        with aside(), np.errstate(all="ignore"):
            # The second is near the direction in which the equation says least.
            for probe in (self.step, self.solve(generic(self.z.size))):
                left, slope = jvp(self.residual, (self.z - self.step,), (probe / _norm(probe),))
                is_noise = distance <= 1e-6 * size + 1e-10
                if not (is_noise or _norm(self.solve(left)) <= 0.5 * distance):
                    raise NoRootError
                if not _norm(self.solve(slope) - probe / _norm(probe)) <= 0.2:
                    raise NoRootError(is_multiple=True)

    def root(self, reach: float) -> Any:
        """The point, with the derivatives of the root."""
        self.require_simple(reach)
        assert self.solve
        return followed(self.residual, self.solve, self.z)

    def family(self) -> tuple[Function, Any] | None:
        """At a root that is not isolated: an inverse across the others, and rows along them."""
        if self.is_sparse or not np.isfinite(self.matrix).all():
            return None
        left, values, right = np.linalg.svd(self.matrix)
        flat = values <= FLAT * values[0]
        if flat.all() or not flat.any():
            return None
        with np.errstate(all="ignore"):
            solve = _dense_inverse(self.matrix + values[0] * right[flat].T @ left[:, flat].T)
        return solve and (solve, right[flat])


def _norm(vector: Any) -> float:
    return float(np.max(abs(vector), initial=0.0))


def _dense_inverse(matrix: Any) -> Function | None:
    rows = np.max(abs(matrix), axis=1, keepdims=True, initial=0.0)
    columns = np.max(abs(matrix / rows), axis=0, initial=0.0)
    balanced = matrix / rows / columns
    if not np.isfinite(balanced).all() or (
        matrix.size and np.linalg.cond(balanced) > WORST_CONDITION
    ):
        return None
    return functools.partial(operator.matmul, np.linalg.inv(balanced) / columns[:, None] / rows.T)


def _sparse_inverse(matrix: Any) -> Function | None:
    try:
        factors = importlib.import_module("scipy.sparse.linalg").splu(matrix.tocsc())
    except RuntimeError:  # it is exactly singular
        return None
    sizes = abs(matrix) @ np.ones(matrix.shape[0])
    growth = _norm(factors.solve(sizes * generic(len(sizes))))
    solve: Function = factors.solve
    return solve if growth < WORST_CONDITION / 10 else None


def _inverse_by_products(residual: Function, z: Any) -> Function | None:
    """A Jacobian that is dense, such as that of a convolution, may fit in no memory."""
    linalg = importlib.import_module("scipy.sparse.linalg")
    pullback = vjp(residual, z)[1]  # it keeps what it needs, whatever changes later
    transpose = vjp(lambda g: pullback(g)[0], z)[1]

    def attempt(product: Function, b: Any, restarts: int) -> Any:
        matrix = linalg.LinearOperator((z.size, z.size), lambda x: product(x)[0], dtype=float)
        x, failed = linalg.gmres(matrix, b, rtol=1e-11, restart=PRODUCTS, maxiter=restarts)
        return None if failed else x

    def solve(product: Function, b: Any) -> Any:
        if (x := attempt(product, b, 50) if np.isfinite(b).all() else b * np.nan) is None:
            raise refusal(
                "the linear system for the derivative of a root cannot be solved",
                "Rescale the equations.",
            )
        return x

    if attempt(pullback, generic(z.size), 1) is None:
        return None
    return functools.partial(
        linear, functools.partial(solve, transpose), functools.partial(solve, pullback)
    )


table.native(linear)
