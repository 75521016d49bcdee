"""What the rules for SciPy's private functions share."""

import pkgutil
import types
from collections.abc import Callable
from typing import Any

from adcompiler.table import LOSSES, F, restate


def private(*places: str) -> Any:
    """The first of these modules or classes that exists, or else an empty class."""
    for place in places:
        try:
            return pkgutil.resolve_name(place)
        except (ImportError, AttributeError):
            continue
    LOSSES.append(f"those for {places[0]}, which is missing")
    return type("Missing", (), {})


def as_written(f: Any) -> Any:
    """A copy of a Python function, with no entry, for its restatement to fall back on."""
    copy = types.FunctionType(f.__code__, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
    copy.__kwdefaults__ = f.__kwdefaults__
    return copy


def present(owner: Any, *names: str) -> list[Any]:
    """Those that this release of SciPy has. One that is renamed has no rule, and is refused."""
    return [vars(owner)[name] for name in names if name in vars(owner)]


def restate_in(owner: Any, *names: str) -> Callable[[F], F]:
    return restate(*present(owner, *names))


def restate_around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` takes the function as SciPy wrote it, and then the call's arguments."""
    if name in vars(owner):
        written = as_written(vars(owner)[name])
        restate_in(owner, name)(lambda *args, **kwargs: wrapper(written, *args, **kwargs))
    elif not hasattr(owner, name):  # what replaces it would be differentiated without this care
        LOSSES.append(f"that for {owner.__name__}.{name}, which is missing")
