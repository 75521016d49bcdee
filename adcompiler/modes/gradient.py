"""The function that `grad` and `value_and_grad` return: one region if it can be, else a level."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from adcompiler import table
from adcompiler.caches import Recent
from adcompiler.driver.lock import COMPILING
from adcompiler.driver.standalone import Standalone, standalone
from adcompiler.errors import DifferentiationError, Unsupported, contained
from adcompiler.frontend import gradient_call
from adcompiler.frontend.variety import Leeway, Variety
from adcompiler.ir import analysis
from adcompiler.ir.types import type_of_value
from adcompiler.modes import calls, jit_warnings
from adcompiler.python import protocols
from adcompiler.runtime import outlines
from adcompiler.runtime.entries import strictly
from adcompiler.runtime.levels import state
from adcompiler.runtime.reports import annotate
from adcompiler.runtime.sites import MISS, MOST_VARIANTS
from adcompiler.trees import labelled, promotion, structure
from adcompiler.trees.subclasses import undressed

Argnums = int | tuple[int, ...]
NOT_ONE_REGION = object()
WRONG_GUESS = object()


class Guards(list[Callable[..., Any]]):
    """The variants of one gradient. They serve every closure that has the function's code."""

    def __init__(self) -> None:
        self.variety = Variety()


_compiled: Recent[Any, Guards] = Recent()  # by the code and the options


class Gradient:
    differentiates = True

    def __init__(
        self, function: Any, argnums: Argnums, has_aux: bool, jit: bool, with_value: bool
    ) -> None:
        self.function, self.argnums, self.has_aux = function, argnums, has_aux
        self.jit, self.with_value = jit, with_value
        self.guards: Any = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = MISS
        if state.level is None:
            for guard in self.guards:
                try:
                    result = guard(self.function, args, kwargs)
                except Exception as error:
                    result = self._after(error, guard)
                if result is not MISS:
                    break
        if type(result) is not tuple:
            result = self._slowly(args, kwargs, result)
        if self.with_value:
            return result
        return (result[1], result[0][1]) if self.has_aux else result[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Gradient, (self.function, self.argnums, self.has_aux, self.jit, self.with_value)

    def __copy__(self, memo: Any = None) -> Gradient:
        return self  # like the function that it is made from

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        return f"{'value_and_grad' if self.with_value else 'grad'}({self.function!r})"

    @staticmethod
    def _after(error: Exception, guard: Any) -> Any:
        """A region without effects is run again as Python, which raises at the user's line."""
        if guard.speculates:
            return WRONG_GUESS
        if guard.is_pure and not isinstance(error, Warning | MemoryError):
            return NOT_ONE_REGION
        annotate(error)
        raise error

    def prepared(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, Any, Any, Argnums]:
        """The same call with a plain function, where there is one, and with ints promoted."""
        f, arguments = self.function, list(args)
        positions = [_position(at, len(args), f) for at in each(self.argnums)]
        if len(set(positions)) < len(positions):
            raise ValueError(f"argnums names an argument twice: {self.argnums}")
        for at in positions:
            arguments[at] = promotion.promoted(args[at])
        while unwrapped := _unwrapped(f):
            f, leading, keywords = unwrapped
            arguments[:0], kwargs = leading, keywords | kwargs
            positions = [at + len(leading) for at in positions]
        f, arguments = labelled.without_labels(f, arguments, positions)
        return (
            f,
            tuple(arguments),
            kwargs,
            tuple(positions) if isinstance(self.argnums, tuple) else positions[0],
        )

    def require_leaves(self, f: Any, args: tuple[Any, ...], argnums: Argnums) -> None:
        for position, at in zip(each(self.argnums), each(argnums), strict=True):
            if not structure.has_leaves(args[at]):
                what = outlines.describe(args[at])
                reason = f"argument {position} is {what}, with nothing to differentiate"
                advice = "Name an argument that holds floats in argnums."
                raise DifferentiationError(reason, gradient_call.location_of(f), advice)

    def _slowly(self, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> Any:
        """`result` is what the guards gave."""
        f, arguments, kwargs, argnums = self.prepared(args, kwargs)
        self.require_leaves(f, arguments, argnums)
        named = gradient_call.innermost(f)
        guards = Guards()
        if state.level is None and isinstance(named, types.FunctionType):
            guards = _compiled.setdefault((named.__code__, argnums, self.has_aux, self.jit), guards)
            if f is self.function and argnums == self.argnums:
                self.guards = guards
            if result is MISS:
                result = self._one_region(guards, f, arguments, kwargs, argnums)
            if type(result) is tuple:
                return result
        y, pullback, aux = calls.pull(f, arguments, kwargs, each(argnums), self.has_aux, self.jit)
        if result is WRONG_GUESS:  # and a handler was needed, since the call has not raised
            guards.variety.may_speculate = False
            guards[:] = [guard for guard in guards if not guard.speculates]  # type: ignore[attr-defined]
        number = undressed(labelled.bare(y))
        gradient_call.require_scalar(type_of_value(number), outlines.describe(y), f)
        gradients = pullback(1.0 if structure.is_leaf(number) else None)
        if labels := labelled.labels_at(f):
            pairs = zip(each(argnums), gradients, strict=True)
            gradients = tuple(labels[at].put_on(x, True) if at in labels else x for at, x in pairs)
        is_single = not isinstance(argnums, tuple)
        return (y, aux) if self.has_aux else y, gradients[0] if is_single else gradients

    def _one_region(self, guards: Guards, f: Any, args: Any, kwargs: Any, argnums: Argnums) -> Any:
        def attempt(guard: Any) -> Any:
            try:
                return guard(f, args, kwargs)
            except Exception as error:
                return self._after(error, guard)

        tried: list[Any] = []
        while True:
            with COMPILING:  # another thread may be compiling just what this call needs
                untried = [guard for guard in guards if guard not in tried]
                if not untried:
                    new = self._compile(guards, f, args, kwargs, argnums)
                    break
            for guard in untried:
                if (result := attempt(guard)) is not MISS:
                    return result
            tried += untried
        return attempt(new)

    def _compile(self, guards: Guards, f: Any, args: Any, kwargs: Any, argnums: Argnums) -> Any:
        def guard_for(leeway: Leeway) -> Any:
            lowered = gradient_call.new_whole(f, leeway)
            inputs = lowered.inputs
            try:
                with contained():
                    made = compile_whole(lowered, args, kwargs, argnums, self.has_aux, self.jit)
                    entry, result = made.module.load()[made.entry], f"entry({made.call})"
                is_pure = not analysis.has_side_effects(made.passes.forward.body.statements)
                if inputs.speculates and not is_pure:
                    return guard_for(replace(leeway, may_speculate=False))
                if self.jit:
                    jit_warnings.of_whole_call(made)
            except (Unsupported, DifferentiationError):
                entry, result, is_pure = NOT_ONE_REGION, "entry", True
            succeeds = entry is not NOT_ONE_REGION
            entry = strictly(entry) if succeeds and inputs.is_strict else entry
            guard: Any = inputs.guard("f, args, kwargs", result, MISS, entry=entry)
            vars(guard).update(is_pure=is_pure, succeeds=succeeds, speculates=inputs.speculates)
            return guard

        new = guards.variety.best(guard_for, lambda guard: guard.succeeds)
        # A failure's guard may check less than a success's, so it comes last.
        guards.insert(0 if new.succeeds else len(guards), new)
        del guards[4 * MOST_VARIANTS :]
        return new


def compile_whole(
    lowered: gradient_call.GradientCall,
    args: Any,
    kwargs: Any,
    argnums: Argnums,
    has_aux: bool,
    jit: bool,
) -> Standalone:
    gradient_call.lower_whole(lowered, args, kwargs, each(argnums), has_aux)
    return standalone(lowered, not isinstance(argnums, tuple), has_aux, jit)


def each(argnums: Argnums) -> tuple[int, ...]:
    return argnums if isinstance(argnums, tuple) else (argnums,)


def _position(at: int, count: int, f: Any) -> int:
    if not -count <= at < count:
        name = getattr(gradient_call.innermost(f), "__name__", "the function")
        raise TypeError(
            f"argnums names argument {at}, but {name} was given {count} by position; "
            "keyword arguments are not differentiated"
        )
    return at % count


def _unwrapped(f: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]] | None:
    """What a method, a partial or a callable object calls, and the arguments that it adds."""
    if table.user_rule(f):
        return None
    if isinstance(f, types.MethodType):
        return f.__func__, (f.__self__,), {}
    if isinstance(f, functools.partial):
        return None if protocols.has_placeholders(f.args) else (f.func, f.args, f.keywords)
    if hasattr(type(f), "stands_for"):
        return f.stands_for, (), {}
    method = getattr(type(f), "__call__", None)  # noqa: B004
    if isinstance(method, types.FunctionType) and not hasattr(f, "differentiates"):
        return method, (f,), {}
    return None
