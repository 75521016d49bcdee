"""Python calls `__del__` itself, out of our sight. While a derivative is taken, that is routed."""

import functools
import types
from typing import Any

from adcompiler import origins
from adcompiler.python.protocols import find
from adcompiler.runtime.levels import Level


def follow(level: Level, cls: type) -> None:
    """Have the class's finaliser run as a twin until the derivative is done."""
    owner, finaliser = find(cls, "__del__")
    if type(finaliser) is not types.FunctionType or origins.is_stock(
        finaliser.__code__.co_filename
    ):
        return
    call = level.call

    @functools.wraps(finaliser)
    def routed(instance: Any) -> None:
        call(finaliser, instance)

    type.__setattr__(owner, "__del__", routed)
    level.chain[-1].cleanups.append(lambda: type.__setattr__(owner, "__del__", finaliser))
