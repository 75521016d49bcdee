"""The public ways to give a function a rule, or to steer a derivative."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from adcompiler import devices, table
from adcompiler.ir import primitives as p
from adcompiler.modes.user_rules import UserRule
from adcompiler.runtime import outlines
from adcompiler.runtime.levels import entered, state
from adcompiler.runtime.reach import is_active, reachable, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.shadows import call_directly
from adcompiler.runtime.snapshots import require_unchanged, snapshot
from adcompiler.transform import nested
from adcompiler.trees import structure

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
HOOK_IN_FORWARD_MODE = "a hook acts on a cotangent, which forward mode does not have"


def _registrar(target: Any, mode: str) -> Callable[[F], F]:
    if not callable(target):
        raise TypeError(
            f"expected a function, ufunc, method or class, but got a {type(target).__name__}"
        )
    target = getattr(target, "stands_for", target)

    def register(rule: F) -> F:
        if not callable(rule):
            raise TypeError(f"a rule has to be a function, but got a {type(rule).__name__}")
        table.set_user_rule(
            target, replace(table.user_rule(target) or UserRule(target), **{mode: rule})
        )
        return rule

    return register


def defvjp(target: Any) -> Callable[[F], F]:
    """Give `target` the decorated reverse rule, `rule(*args, **kwargs) -> (y, pullback)`.

    `pullback(dy)` returns a tuple with one cotangent per positional argument, None for zero.

    >>> from adcompiler import grad
    >>> def quantise(x):
    ...     return float(round(x))
    >>> @defvjp(quantise)
    ... def straight_through(x):
    ...     return quantise(x), lambda dy: (dy,)
    >>> grad(quantise)(1.3)
    1.0
    """
    return _registrar(target, "vjp")


def defjvp(target: Any) -> Callable[[F], F]:
    """Give `target` the decorated forward rule, `rule(primals, tangents, **kwargs) -> (y, dy)`.

    >>> from adcompiler import grad
    >>> def quantise(x):
    ...     return float(round(x))
    >>> @defjvp(quantise)
    ... def halfway_through(primals, tangents):
    ...     return quantise(*primals), 0.5 * tangents[0]
    >>> grad(quantise)(1.3)
    0.5
    """
    return _registrar(target, "jvp")


def stop_gradient(x: T) -> T:
    """The value of `x`, as a constant.

    >>> from adcompiler import grad
    >>> def f(x):
    ...     return x * stop_gradient(x)
    >>> grad(f)(3.0)
    3.0
    """
    # No level has seen these objects.
    copy: T = outlines.by_value(x, call_directly, opens=is_active if state.level else None)
    return copy


def nondifferentiable(f: F) -> F:
    """A function that runs `f` natively, and whose result is a constant.

    >>> from adcompiler import grad
    >>> @nondifferentiable
    ... def scale(x):
    ...     return 2.0 * x
    >>> def f(x):
    ...     return x * scale(x)
    >>> grad(f)(3.0)
    6.0
    """

    @functools.wraps(f)
    def constant(*args: Any, **kwargs: Any) -> Any:
        return _call_natively(f, args, kwargs)

    return constant  # type: ignore[return-value]


def _call_natively(f: Any, args: Any, kwargs: Any) -> Any:
    if state.level is None:
        return f(*args, **kwargs)
    watched = [x for x in reachable((f, args, kwargs)) if devices.is_array(x) and is_active(x)]
    before = snapshot(watched)
    with entered(None):
        result = f(*args, **kwargs)
    reason = "a nondifferentiable function writes to an active array"
    require_unchanged(state.level, before, watched, reason, "Pass it a copy.")
    return stop_gradient(result) if reaches_active(result) else result


def hook(fn: Callable[[Any], Any], x: T) -> T:
    """The value of `x`; its cotangent `g` becomes `fn(g)`. If that is None, `g` stays.

    >>> from adcompiler import grad
    >>> def f(x):
    ...     return 5 * hook(lambda g: min(g, 1.0), x)
    >>> grad(f)(3.0)
    1.0
    """
    return x


def _hooked(fn: Callable[[Any], Any], x: Any) -> Any:
    def reverse(fn: Any, x: Any) -> Any:
        return x, lambda g: (None, g if (changed := fn(g)) is None else changed)

    def forward(primals: Any, tangents: Any) -> Any:
        raise refusal(HOOK_IN_FORWARD_MODE, "Use reverse mode, or remove the hook.")

    reverse.__name__ = getattr(fn, "__name__", "hook")
    assert state.level
    return UserRule(hook, reverse, forward).apply(state.level, (fn, x), {})


table.intrinsics(dict.fromkeys((stop_gradient, p.detached), nested.stopped))
table.stand_ins({p.detached: stop_gradient, stop_gradient: stop_gradient, hook: _hooked})
table.outside_regions(hook, structure.children, structure.has_leaves)
table.native(_call_natively, UserRule.cotangents, UserRule.tangents, outlines.describe)
