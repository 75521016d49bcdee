"""Jacobians, Hessians and Hessian-vector products."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adcompiler import devices, table
from adcompiler.api.derivatives import grad, jvp
from adcompiler.errors import DifferentiationError
from adcompiler.frontend.gradient_call import location_of
from adcompiler.modes import calls
from adcompiler.modes.gradient import Argnums, Gradient, each
from adcompiler.runtime.levels import state
from adcompiler.runtime.outlines import Outline
from adcompiler.trees import promotion, structure
from adcompiler.twin import dispatch
from adcompiler.twin.dispatch import call

MODES = ("auto", "forward", "reverse")
Blocks = list[list[Any]]  # one for each pair of leaves
Rest = tuple[Any, ...]  # a function, its arguments before and after one, and its keywords


class Jacobian:
    def __init__(self, gradient: Any, mode: str) -> None:
        self.gradient = gradient  # it only holds the function and the options
        self.mode = mode

    def __repr__(self) -> str:
        return f"jacobian({self.gradient.function!r})"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        gradient: Gradient = self.gradient
        f, args, kwargs, argnums = gradient.prepared(args, kwargs)
        gradient.require_leaves(f, args, argnums)
        chosen = each(argnums)
        if gradient.jit and isinstance(argnums, int) and state.level is None:
            before, after = args[:argnums], args[argnums + 1 :]
            matrix = _by_kernels(self.mode, args[argnums], (f, before, after, kwargs))
            if matrix is not None:
                return matrix
        x = Outline.of(tuple(args[at] for at in chosen))

        def push(tangent: Any) -> Any:
            given = dict(zip(chosen, tangent, strict=True))
            return calls.push(f, args, [given.get(at) for at in range(len(args))], kwargs, False)[1]

        if self.mode == "forward":
            y, blocks = _sweep(x, push, forward=True)
        else:
            result, pullback, _ = calls.pull(f, args, kwargs, chosen, False)
            y = Outline.of(result)
            if self.mode == "reverse" or _size(y) <= _size(x) or not pullback.repeatable:
                blocks = _sweep(y, pullback, forward=False)[1]
            elif pullback.is_pure:
                blocks = _sweep(x, push, forward=True)[1]
            else:  # running it again would repeat its effects, so the pullback is transposed
                transposed = calls.pull(pullback, (_one_hot(y, None, 0, 0),), {}, [0], False)[1]
                blocks = _sweep(x, lambda tangent: transposed(tangent)[0], forward=True)[1]
        if _is_complex(x) and _is_complex(y):
            reason = "a function from complex to complex values has no single Jacobian"
            raise DifferentiationError(
                reason, location_of(f), "Split the result into .real and .imag."
            )
        rows = (x.derivative(iter(row)) for row in blocks)
        return y.derivative(row if isinstance(argnums, tuple) else row[0] for row in rows)


def _by_kernels(mode: str, x: Any, rest: Rest) -> Any:
    """Each row or column as a gradient, which Numba can take whole. None if that will not do."""
    if type(x) is not np.ndarray or x.dtype.kind != "f" or not x.size:
        return None
    if not _is_repeatable(x, rest):
        return None
    y = _RESULT(0.0, x, rest)[1]
    if not (isinstance(y, np.ndarray | np.floating) and y.dtype.kind == "f" and y.size):
        return None
    if mode == "reverse" or (mode == "auto" and y.size <= x.size):
        rows = np.stack([_ROW(x, weights, rest) for weights in _basis(y)])
        return rows.reshape(y.shape + x.shape)[()]
    columns = np.stack([_COLUMN(np.ones_like(y), x, v, rest) for v in _basis(x)], axis=-1)
    # The kernel cannot tell whether the value is finite too, and so whether to warn.
    return columns.reshape(y.shape + x.shape)[()] if np.isfinite(columns).all() else None


def _is_repeatable(x: Any, rest: Rest) -> bool:
    """Whether the call is one region that changes nothing outside, and reaches `x` only once."""
    site = dispatch.site_for((_on_a_copy, location_of(rest[0])), "jacobian")
    if type(found := site.match(_on_a_copy, (x, rest), {})) is not tuple:
        return False
    region, inputs, *_ = found
    paths = sum(np.may_share_memory(x, leaf) for leaf in structure.leaves(inputs))
    return paths <= 1 and not (region.has_effects or region.written or region.on_device)


def _basis(like: Any) -> Iterator[Any]:
    outline = Outline.of(np.asarray(like))
    return (_one_hot(outline, 0, element, 1) for element in range(like.size))


def _applied(rest: Rest, x: Any) -> Any:
    f, before, after, options = rest
    return f(*before, x, *after, **options)


def _on_a_copy(x: Any, rest: Rest) -> Any:
    return _applied(rest, x.copy("K"))


def _as_aux(unused: float, x: Any, rest: Rest) -> Any:
    return unused, _on_a_copy(x, rest)


def _weighted(x: Any, weights: Any, rest: Rest) -> Any:
    return np.sum(weights * _applied(rest, x))


def _weighted_tangent(weights: Any, x: Any, tangent: Any, rest: Rest) -> Any:
    return np.sum(weights * jvp(functools.partial(_applied, rest), (x.copy("K"),), (tangent,))[1])


_RESULT = Gradient(_as_aux, 0, has_aux=True, jit=True, with_value=False)
_ROW, _COLUMN = (Gradient(g, 0, False, True, False) for g in (_weighted, _weighted_tangent))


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
    images: list[list[Any]] = []
    target = None
    for which, leaf in enumerate(source.leaves()):
        images.append([])
        for element in range(np.size(leaf)):
            target = Outline.of(linear(_one_hot(source, which, element, 1)))
            parts = list(target.leaves())
            if np.iscomplexobj(leaf):
                imaginary = Outline.of(linear(_one_hot(source, which, element, 1j))).leaves()
                parts = [call(_combined, *pair) for pair in zip(parts, imaginary, strict=True)]
            images[-1].append(parts)
    target = target or Outline.of(linear(_one_hot(source, None, 0, 0)))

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
    f: Callable[..., Any], argnums: Argnums = 0, *, mode: str = "auto", jit: bool = False
) -> Callable[..., Any]:
    """A function that gives the Jacobian of `f`, of shape `y.shape + x.shape`.

    For trees it is the result's tree of the argument's trees. Reverse mode runs `f` once, and
    forward mode once per input element. "auto" takes the direction with fewer passes.

    >>> def polar(v):
    ...     return v[0] * np.array([np.cos(v[1]), np.sin(v[1])])
    >>> jacobian(polar)(np.array([2.0, 0.0]))
    array([[1., 0.],
           [0., 2.]])
    """
    if mode not in MODES:
        raise ValueError(f"mode has to be one of {', '.join(MODES)}, not {mode!r}")
    return Jacobian(grad(f, argnums, jit=jit), mode)


def hessian(
    f: Callable[..., Any], argnums: Argnums = 0, *, jit: bool = False
) -> Callable[..., Any]:
    """A function that gives the second derivatives of `f`, of shape `x.shape + x.shape`.

    >>> def saddle(v):
    ...     return v[0] * v[1]
    >>> hessian(saddle)(np.ones(2))
    array([[0., 1.],
           [1., 0.]])
    """
    return jacobian(grad(f, argnums), argnums, mode="reverse", jit=jit)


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


table.native(Jacobian.__call__)
