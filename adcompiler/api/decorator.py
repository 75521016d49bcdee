"""`@differentiable`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from adcompiler.api import derivatives, inspection
from adcompiler.modes.gradient import Argnums

P = ParamSpec("P")
R = TypeVar("R")


class _Derivatives:
    """What a decorated function gains. `stands_for` is the plain function or method."""

    stands_for: Any = None
    options: dict[str, Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.stands_for(*args, **kwargs)

    @property
    def grad(self) -> Callable[..., Any]:
        return derivatives.grad(self.stands_for, **self.options)

    @property
    def value_and_grad(self) -> Callable[..., Any]:
        return derivatives.value_and_grad(self.stands_for, **self.options)

    def source(self, *examples: Any) -> str:
        """The module that computes the value and the gradient."""
        return inspection.source(self.stands_for, *examples, **self.options)

    def backward_source(self, *examples: Any) -> str:
        """The backward pass alone."""
        return inspection.source(self.stands_for, *examples, **self.options, stage="backward")


class Differentiable(_Derivatives, Generic[P, R]):
    __qualname__: str

    if TYPE_CHECKING:

        def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __init__(self, f: Any, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, f)
        self.stands_for, self.options = f, options

    # Kept once made, so that a call costs no more than one of `grad(f)`.
    grad = functools.cached_property(_Derivatives.grad.fget)  # type: ignore[attr-defined]
    value_and_grad = functools.cached_property(_Derivatives.value_and_grad.fget)  # type: ignore[attr-defined]

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        f = self.stands_for
        bound = f.__get__(instance, owner) if hasattr(type(f), "__get__") else f
        return self if bound is f else _Method(bound, self.options)

    def __reduce__(self) -> Any:
        module: Any = sys.modules.get(self.__module__)
        found = functools.reduce(
            lambda x, name: getattr(x, name, None), self.__qualname__.split("."), module
        )
        return (
            self.__qualname__
            if found is self
            else (Differentiable, (self.stands_for, self.options))
        )

    def __repr__(self) -> str:
        return f"differentiable({self.stands_for!r})"


class _Method(_Derivatives):
    def __init__(self, method: Any, options: dict[str, Any]) -> None:
        self.stands_for = self.__wrapped__ = method
        self.options = options

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stands_for, name)

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self.stands_for.__doc__  # type: ignore[no-any-return]


@overload
def differentiable(f: Callable[P, R], /) -> Differentiable[P, R]: ...
@overload
def differentiable(
    *, argnums: Argnums = 0, has_aux: bool = False, jit: bool = False
) -> Callable[[Callable[P, R]], Differentiable[P, R]]: ...
def differentiable(
    f: Callable[..., Any] | None = None,
    /,
    *,
    argnums: Argnums = 0,
    has_aux: bool = False,
    jit: bool = False,
) -> Any:
    """Leave `f` callable, and add `.grad`, `.value_and_grad`, `.source` and `.backward_source`.

    On a method they bind as the method does, so position 0 is the first argument after `self`.

    >>> @differentiable
    ... def energy(x, stiffness=2.0):
    ...     return 0.5 * stiffness * x**2
    >>> energy(3.0), energy.grad(3.0)
    (9.0, 6.0)
    """
    options = {"argnums": argnums, "has_aux": has_aux, "jit": jit}
    if f is None:
        return functools.partial(differentiable, **options)
    # So that wrong options are reported here. A classmethod is not itself callable.
    derivatives.grad(getattr(f, "__func__", f), argnums, jit=jit)
    return Differentiable(f, options)
