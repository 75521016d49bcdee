"""Calls of functions made by `njit`, `jit`, `vectorize` and `guvectorize`."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

from adcompiler import table
from adcompiler.api.controls import stop_gradient
from adcompiler.errors import Unsupported
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import External, Value, is_numeric
from adcompiler.ir.nodes import type_of
from adcompiler.ir.types import Type, type_of_value
from adcompiler.python import definitions, scopes
from adcompiler.rules.numba import loops
from adcompiler.rules.numba.sources import Source, compiled_part, source_of
from adcompiler.rules.numba.substitutes import cast
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.trees import structure
from adcompiler.twin.dispatch import call

Kinds = list[Type | None]


def _plan(f: Any, kinds: Kinds) -> tuple[Any, ...]:
    """A plain function and its leading arguments, for a call with arguments of these types."""
    if not isinstance(f, Dispatcher):
        loop, *details = loops.plan(f, kinds)  # which may compile it
        return loop, source_of(compiled_part(f)).function, *details
    if f.targetoptions.get("forceobj"):
        return (f.py_func,)
    function = source_of(f).function
    if getattr(f, "_can_compile", True):
        return (function,)
    declared = max(f.nopython_signatures, key=functools.partial(_fit, kinds))
    return _as_declared, function, tuple(map(_number, declared.args)), _number(declared.return_type)


def _number(declared: Any) -> Any:
    is_number = isinstance(declared, numba.types.Number | numba.types.Boolean)
    return np.dtype(declared.name).type if is_number else None


def _fit(kinds: Kinds, signature: Any) -> tuple[bool, int, int]:
    """Numba takes the signature with the fewest unsafe conversions, and then the fewest of all."""
    fits, safe, exact = True, 0, 0
    for kind, declared in zip(kinds, signature.args, strict=False):
        if kind and kind.is_numeric:
            dtype = _number(getattr(declared, "dtype", declared))
            is_same = dtype is not None and kind.dtype == dtype
            fits &= kind.rank == getattr(declared, "ndim", 0) and (is_same or not kind.rank)
            safe += dtype is not None and np.can_cast(kind.dtype, dtype)
            exact += is_same
    return fits, safe, exact


def _as_declared(f: Any, kinds: Any, returns: Any, /, *args: Any) -> Any:
    result = f(*[cast(x, kinds[at]) if kinds[at] else x for at, x in enumerate(args)])
    return cast(result, returns) if returns else result


def _by_position(f: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """Signatures know no names."""
    if kwargs and isinstance(f, Dispatcher) and not getattr(f, "_can_compile", True):
        names = list(inspect.signature(f.py_func).parameters)[len(args) :]
        if set(names) == set(kwargs):
            return (*args, *map(kwargs.get, names)), {}
    return args, kwargs


def _lower(ctx: Lowering, receiver: External, /, *args: Value, **kwargs: Value) -> Value:
    f, inputs = receiver.live, ctx.inputs
    if receiver.path:
        inputs.require(f"{receiver.path.local} is {inputs.constant(f)}")
    args, kwargs = _by_position(f, args, kwargs)
    plan = _plan(f, [type_of(ctx.operand(x)) if is_numeric(x) else None for x in args])
    family = source_of(compiled_part(f)).family()
    for source in family:
        source.guard(inputs)
        source.require_constant_globals()
    if any(source.needs_check for source in family):
        raise Unsupported(f"{f.__name__} has yet to be compared with its machine code")
    if inputs.shared and _stands_apart(ctx, f, family):
        raise Unsupported(f"{f.__name__} gets kernels of its own")
    inputs.wants_kernels = True
    leading = [inputs.load(x, inputs.reach(inputs.constant(x), None, "f")) for x in plan]
    return ctx.call(*leading, *args, **kwargs)


def _stands_apart(ctx: Lowering, f: Any, family: list[Source]) -> bool:
    """Whether plain code calls it, and could keep its loops from being compiled."""
    if ctx.frame.hidden or definitions.REWRITTEN in ctx.frame.namespace or ctx.in_loop():
        return False
    bodies = (scopes.body_of(definitions.definition(source.function)) for source in family)
    return not isinstance(f, Dispatcher) or any(scopes.contains(b, *scopes.LOOPS) for b in bodies)


def _run(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not reaches_active(*args, *kwargs.values(), compiled_part(f).py_func):
        return f(*args, **kwargs)
    args, kwargs = _by_position(f, args, kwargs)
    try:
        plain = functools.partial(call, *_plan(f, list(map(type_of_value, args))))
        family = source_of(compiled_part(f)).family()
        for source in family:
            source.require_constant_globals()
        if any(source.needs_check for source in family):
            return _checked(f, plain, args, kwargs)
    except Unsupported as error:
        raise refusal(error.reason, advice="") from None
    return plain(*args, **kwargs)


def _checked(f: Any, plain: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Run the machine code too, on copies. Code that prints or draws has to be taken on trust."""
    family = source_of(compiled_part(f)).family()
    is_repeatable = not any(part.has_effects for source in family for part in source.parts)
    expected = None
    if is_repeatable and not reaches_active(compiled_part(f).py_func):
        copies, options = copy.deepcopy(stop_gradient((args, kwargs)))
        expected = f(*copies, **options), copies, options
        family = source_of(compiled_part(f)).family()  # it may just have been compiled
    for source in family:
        source.needs_check = False
    is_confirmed = False
    try:
        result = plain(*args, **kwargs)
        is_confirmed = expected is None or _agree(expected, (result, args, kwargs))
    finally:
        for source in family:
            source.needs_check = not is_confirmed
    if not is_confirmed:
        raise refusal(
            f"the machine code of {f.__name__} gives another result than its Python source",
            "Numba freezes globals as it compiles. If one has changed since, pass it as an "
            "argument, or define the function again and clear its cache.",
        )
    return result


def _agree(compiled: Any, plain: Any) -> bool:
    if isinstance(plain, dict) and hasattr(compiled, "keys"):
        return set(plain) == set(compiled) and all(_agree(compiled[k], plain[k]) for k in plain)
    if isinstance(plain, list | tuple):
        return len(plain) == len(compiled) and all(map(_agree, compiled, plain))
    if not (type_of_value(plain) or type_of_value(compiled)):
        return True
    if plain is None or compiled is None or np.shape(plain) != np.shape(compiled):
        return False
    if not structure.is_leaf(compiled):
        return bool(np.array_equal(compiled, plain))
    tolerance = np.sqrt(np.finfo(np.result_type(compiled)).eps)
    scale = np.max(np.abs(compiled), where=np.isfinite(compiled), initial=tolerance)
    return bool(np.allclose(plain, compiled, 0, tolerance * scale, equal_nan=True))


CALLS = Dispatcher.__call__, DUFunc.__call__, GUFunc.__call__
table.intrinsics(dict.fromkeys(CALLS, _lower))
table.stand_ins(dict.fromkeys(CALLS, _run))


def _decorating(make: Callable[..., Any]) -> Callable[..., Any]:
    """A decorator only keeps the function, so what that captures may be active."""

    def decorate(*args: Any, **kwargs: Any) -> Any:
        made = make(*args, **kwargs)
        if inspect.isfunction(made) and made.__module__.startswith("numba."):
            return functools.partial(_decorate_with, made)
        return made

    return decorate


def _decorate_with(decorator: Any, f: Any) -> Any:
    return decorator(f)


DECORATORS = numba.njit, numba.jit, numba.vectorize, numba.guvectorize
table.outside_regions(*DECORATORS)
table.stand_ins({make: _decorating(make) for make in DECORATORS})
table.native(_decorate_with)
