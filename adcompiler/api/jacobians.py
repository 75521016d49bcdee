"""Jacobians, Hessians and Hessian-vector products."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.api.derivatives import grad, inside_a_derivative, jvp
from adcompiler.driver.colouring import Colourings
from adcompiler.errors import DifferentiationError
from adcompiler.frontend.gradient_call import location_of
from adcompiler.modes import calls
from adcompiler.modes.gradient import Argnums, Gradient, each
from adcompiler.modes.jacobians import DIRECT, Blocks, all_columns, blocks_of, from_pullback
from adcompiler.modes.sparse import SPARSE, from_tape
from adcompiler.runtime.batches import OneAtATime
from adcompiler.runtime.levels import entered, state
from adcompiler.runtime.outlines import Outline, always, describe
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.sites import MISS
from adcompiler.transform import nested_batches
from adcompiler.trees import promotion
from adcompiler.twin.dispatch import call

MODES = ("auto", "forward", "reverse")
TALL = 2  # rows for each column, from which on it pays to transpose a tape


class Jacobian:
    differentiates = True

    def __init__(self, gradient: Any, mode: str, sparse: bool) -> None:
        self.gradient = gradient  # it only holds the function and the options
        self.function, self.argnums = gradient.function, gradient.argnums
        self.mode, self.sparse = mode, sparse
        self.colourings = Colourings()

    def __repr__(self) -> str:
        return f"jacobian({self.function!r})"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        gradient: Gradient = self.gradient
        f, args, kwargs, argnums = gradient.prepared(args, kwargs)
        if self.sparse:
            return self.sparsely(f, args, kwargs, argnums)
        chosen = each(argnums)
        found = DIRECT.attempt(f, args, kwargs, None, chosen, self.mode, gradient.jit)
        x = Outline.of(
            args[argnums] if isinstance(argnums, int) else tuple(args[at] for at in chosen)
        )
        if found is MISS:
            gradient.require_leaves(f, args, argnums)
            found = _in_a_level(f, args, kwargs, chosen, self.mode, gradient.jit)
        y, blocks = found
        return y.derivative(x.derivative(iter(row)) for row in blocks)

    def sparsely(self, f: Any, args: Any, kwargs: Any, at: Any) -> Any:
        x, jit = args[at], self.gradient.jit
        _require_real_array(x, "argument")
        if state.level:
            if reaches_active(f, args, kwargs):
                raise refusal("a sparse Jacobian is not differentiated", "Leave out sparse=True.")
            with entered(None):
                return self.sparsely(f, args, kwargs, at)
        if (found := SPARSE.attempt(f, args, kwargs, None, at, self.mode, jit)) is not MISS:
            return found
        y, pullback, _ = calls.pull(f, args, kwargs, [at], False, jit)
        _require_real_array(np.asarray(y) if isinstance(y, float | np.generic) else y, "result")
        return from_tape(pullback, x, y, self.mode, self.colourings)


def _require_real_array(value: Any, role: str) -> None:
    if type(value) is not np.ndarray or value.dtype.kind != "f":
        raise TypeError(
            f"with sparse=True the {role} has to be one real array of NumPy's, but it is "
            f"{describe(value)}. adcompiler.ravel makes one array of a tree"
        )


def _in_a_level(
    f: Any, args: Any, kwargs: Any, chosen: tuple[int, ...], mode: str, jit: bool
) -> tuple[Outline, Blocks]:
    x = Outline.of(tuple(args[at] for at in chosen))
    xs = list(x.leaves())

    def push(tangent: Any) -> Any:
        given = dict(zip(chosen, tangent, strict=True))
        tangents = [given.get(at) for at in range(len(args))]
        return calls.push(f, args, tangents, kwargs, False, jit)[1]

    if mode == "forward":
        if _fits_batches(xs):
            with contextlib.suppress(OneAtATime):
                y, batches = all_columns(f, args, kwargs, chosen, _size(x), jit)
                return y, blocks_of(xs, list(y.leaves()), True, batches)
        y, blocks = _sweep(x, push, forward=True)
    else:
        pullback = calls.pull(f, args, kwargs, chosen, False, jit)[1]
        ys = list((y := pullback.y).leaves())
        is_forward = mode == "auto" and pullback.repeatable and _size(y) > TALL * _size(x)
        if _fits_batches(xs + ys):
            return y, blocks_of(xs, ys, is_forward, from_pullback(pullback, is_forward))
        if is_forward:  # running `f` again would repeat its effects, so the pullback is transposed
            pullback = calls.pull(pullback, (_one_hot(y, None, 0, 0),), {}, [0], False)[1]
        linear = (lambda tangent: pullback(tangent)[0]) if is_forward else pullback
        blocks = _sweep(x if is_forward else y, linear, is_forward)[1]
    if _is_complex(x) and _is_complex(y):
        reason = "a function from complex to complex values has no single Jacobian"
        raise DifferentiationError(reason, location_of(f), "Split the result into .real and .imag.")
    return y, blocks


def _fits_batches(leaves: list[Any]) -> bool:
    """Batches in a level are for real numbers on the host, with no outer derivative."""
    is_plain = not (state.level or devices.cupy() or any(map(np.iscomplexobj, leaves)))
    return is_plain and all(map(np.size, leaves))


def _size(outline: Outline) -> int:
    return sum(np.size(leaf) for leaf in outline.leaves())


def _is_complex(outline: Outline) -> bool:
    return any(map(np.iscomplexobj, outline.leaves()))


def _one_hot(outline: Outline, which: int | None, element: int, unit: complex) -> Any:
    def leaves() -> Iterator[Any]:
        for at, leaf in enumerate(outline.leaves()):
            values = devices.namespace(leaf).zeros(np.shape(leaf), np.result_type(leaf))
            if at == which:
                values.reshape(-1)[element] = unit
            yield values if devices.is_array(leaf) else type(leaf)(values[()])

    return outline.derivative(leaves())


def _sweep(source: Outline, linear: Callable[[Any], Any], forward: bool) -> tuple[Outline, Blocks]:
    """Apply a linear map to each basis vector. Blocks are by result leaf, then argument leaf."""

    def image(direction: Any) -> Outline:
        return Outline.of(linear(direction), always)

    images: list[list[Any]] = []
    target = None
    for which, leaf in enumerate(source.leaves()):
        images.append([])
        for element in range(np.size(leaf)):
            target = image(_one_hot(source, which, element, 1))
            parts = list(target.leaves())
            if np.iscomplexobj(leaf):
                imaginary = image(_one_hot(source, which, element, 1j)).leaves()
                parts = [call(_combined, *pair) for pair in zip(parts, imaginary, strict=True)]
            images[-1].append(parts)
    target = target or image(_one_hot(source, None, 0, 0))

    def block(leaf: Any, columns: list[Any], at: int, other: Any) -> Any:
        shape = np.shape(other) + np.shape(leaf) if forward else np.shape(leaf) + np.shape(other)
        if not columns:
            return devices.namespace(other).zeros(shape, np.result_type(other))
        joined = call(np.stack, [parts[at] for parts in columns], axis=-1 if forward else 0)
        if devices.is_device(leaf) and not devices.is_array(other):  # the parts were numbers
            joined = call(devices.cupy().asarray, joined)
        joined = call(np.reshape, joined, shape)
        return joined if shape else call(operator.getitem, joined, ())

    blocks = [
        [block(leaf, columns, at, other) for at, other in enumerate(target.leaves())]
        for leaf, columns in zip(source.leaves(), images, strict=True)
    ]
    return target, [list(row) for row in zip(*blocks, strict=True)] if forward else blocks


def _combined(real: Any, imaginary: Any) -> Any:
    return real + 1j * imaginary


def jacobian(
    f: Callable[..., Any],
    argnums: Argnums = 0,
    *,
    mode: str = "auto",
    jit: bool = False,
    sparse: bool = False,
) -> Callable[..., Any]:
    """A function that gives the Jacobian of `f`, of shape `y.shape + x.shape`.

    For trees it is the result's tree of the argument's trees. Many rows or columns share each
    pass, and "auto" takes the cheaper direction. With `sparse`, the argument is one real array and
    the result is a `scipy.sparse.csr_array` of shape `(y.size, x.size)`.

    >>> def polar(v):
    ...     return v[0] * np.array([np.cos(v[1]), np.sin(v[1])])
    >>> jacobian(polar)(np.array([2.0, 0.0]))
    array([[1., 0.],
           [0., 2.]])
    """
    if mode not in MODES:
        raise ValueError(f"mode has to be one of {', '.join(MODES)}, not {mode!r}")
    if sparse and not isinstance(argnums, int):
        raise TypeError("with sparse=True argnums has to name one argument, as an int")
    if sparse and not importlib.util.find_spec("scipy"):
        raise ImportError("sparse=True needs SciPy. Install it with: pip install scipy")
    return Jacobian(grad(f, argnums, jit=jit), mode, sparse)


def hessian(
    f: Callable[..., Any], argnums: Argnums = 0, *, jit: bool = False, sparse: bool = False
) -> Callable[..., Any]:
    """A function that gives the second derivatives of `f`, of shape `x.shape + x.shape`.

    >>> def saddle(v):
    ...     return v[0] * v[1]
    >>> hessian(saddle)(np.ones(2))
    array([[0., 1.],
           [1., 0.]])
    """
    return jacobian(grad(f, argnums), argnums, jit=jit, sparse=sparse)


def hvp(f: Callable[..., Any], *, jit: bool = False) -> Callable[..., Any]:
    """A function `(x, v, *rest)` for the Hessian of `f` at `x` times `v`, like SciPy's hessp.

    >>> def cubes(x):
    ...     return np.sum(x**3)
    >>> hvp(cubes)(np.array([1.0, 2.0]), np.array([1.0, 1.0]))
    array([ 6., 12.])
    """
    if jit:  # a gradient of a gradient is one module, which Numba can take whole
        return functools.partial(_by_reverse, grad(_along, jit=True), grad(f))
    return functools.partial(_by_forward, grad(f))


def _by_forward(gradient: Any, x: Any, v: Any, /, *rest: Any, **options: Any) -> Any:
    function = functools.partial(gradient, **options) if options else gradient
    x = promotion.promoted(x)
    return jvp(function, (x, *rest), (v, *[None] * len(rest)))[1]


def _by_reverse(outer: Any, gradient: Any, x: Any, v: Any, /, *rest: Any, **options: Any) -> Any:
    if not isinstance(x, np.ndarray) or np.shape(v) != x.shape:
        return _by_forward(gradient, x, v, *rest, **options)
    return outer(x, np.asarray(v), gradient, *rest, **options)


def _along(x: Any, v: Any, gradient: Any, /, *rest: Any, **options: Any) -> Any:
    return np.real(np.vdot(v, gradient(x, *rest, **options)))


table.intrinsics({Jacobian.__call__: nested_batches.jacobian})
table.stand_ins({Jacobian.__call__: inside_a_derivative(Jacobian.__call__)})
