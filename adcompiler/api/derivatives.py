"""The public derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from adcompiler import devices, table
from adcompiler.backend.jit import require_numba
from adcompiler.frontend.gradient_call import innermost
from adcompiler.modes import calls, products
from adcompiler.modes.gradient import Argnums, Gradient
from adcompiler.runtime.levels import state
from adcompiler.runtime.sites import MISS
from adcompiler.transform import nested
from adcompiler.twin import dispatch, hooks
from adcompiler.twin.builtins import STAND_INS


def require_function(f: Any, jit: bool) -> None:
    if jit and not devices.cupy():  # whose kernels need no Numba
        require_numba()
    if not callable(f):
        raise TypeError(
            f"expected a function to differentiate, but got a value of type {type(f).__name__}. "
            "Pass the function itself, without calling it"
        )


def _gradient(f: Any, argnums: Any, has_aux: bool, jit: bool, with_value: bool) -> Gradient:
    require_function(f, jit)
    positions = tuple(argnums) if isinstance(argnums, tuple | list) else (argnums,)
    for at in positions:
        if not isinstance(at, int):
            raise TypeError(
                "argnums has to be an int or a tuple of ints. The arguments of the function go to "
                "the result, as in grad(f)(x)"
            )
    if not positions:
        raise ValueError("argnums names no argument")
    return Gradient(f, argnums if isinstance(argnums, int) else positions, has_aux, jit, with_value)


def grad(
    f: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False, jit: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient of `f`, whose result has to be a real scalar.

    The gradient is a tuple when `argnums` is one. With `has_aux`, `f` returns `(value, aux)` and
    the result is `(gradient, aux)`. With `jit`, Numba compiles the generated loops.

    >>> def area(radius):
    ...     return 3.0 * radius**2
    >>> grad(area)(2.0)
    12.0
    """
    return _gradient(f, argnums, has_aux, jit, False)


def value_and_grad(
    f: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False, jit: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but the function gives `(value, gradient)`, or `((value, aux), gradient)`.

    >>> def area(width, height):
    ...     return width * height
    >>> value_and_grad(area, argnums=(0, 1))(2.0, 3.0)
    (6.0, (3.0, 2.0))
    """
    return _gradient(f, argnums, has_aux, jit, True)


def vjp(
    f: Callable[..., Any], /, *args: Any, has_aux: bool = False, jit: bool = False
) -> tuple[Any, ...]:
    """`(y, pullback)`, or `(y, pullback, aux)`. `pullback(dy)` gives one cotangent per argument.

    >>> def power(x, n):
    ...     return x**n
    >>> y, pullback = vjp(power, 2.0, 3)
    >>> y, pullback(1.0)
    (8.0, (12.0, None))
    """
    require_function(f, jit)
    found: tuple[Any, ...] = products.direct_vjp(f, args, has_aux, jit)
    if found is not MISS:
        return found
    y, pullback, aux = calls.pull(f, args, {}, range(len(args)), has_aux, jit)
    return (y, pullback, aux) if has_aux else (y, pullback)


def jvp(
    f: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    *,
    has_aux: bool = False,
    jit: bool = False,
) -> tuple[Any, ...]:
    """`(y, dy)`, or `(y, dy, aux)`, by forward mode. A tangent of None means none.

    >>> def power(x, n):
    ...     return x**n
    >>> jvp(power, (2.0, 3), (1.0, None))
    (8.0, 12.0)
    """
    require_function(f, jit)
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("primals and tangents have to be tuples, with one entry per argument")
    if len(primals) != len(tangents):
        raise ValueError(f"there are {len(primals)} primals but {len(tangents)} tangents")
    found: tuple[Any, ...] = products.TANGENT.attempt(f, primals, {}, tangents, has_aux, jit)
    if found is not MISS:
        return found
    y, dy, aux = calls.push(f, primals, tangents, {}, has_aux, jit)
    return (y, dy, aux) if has_aux else (y, dy)


def inside_a_derivative(entry: Callable[..., Any]) -> Callable[..., Any]:
    """An inner derivative becomes part of a region if it can, and else gets a level of its own."""

    def handler(*args: Any, **kwargs: Any) -> Any:
        named = getattr(innermost(args[0]), "__code__", None) if args else None
        site = dispatch.site_for((entry, named), "derivative")
        result = site.attempt(state.level, entry, args, kwargs)
        return entry(*args, **kwargs) if result is MISS else result

    return handler


dispatch.RUNTIME.cell_contents = hooks
table.stand_ins(STAND_INS)
table.intrinsics({Gradient.__call__: nested.gradient, jvp: nested.tangent})
table.stand_ins({entry: inside_a_derivative(entry) for entry in (Gradient.__call__, jvp)})
table.native(vjp, calls.pull, calls.push, calls.Pullback.__call__)
