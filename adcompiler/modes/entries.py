"""Direct entries: a call that is one pure region goes from a guard straight to generated code.

Whatever goes wrong there, the caller can still run the call in a level, which says what and where.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.caches import Recent
from adcompiler.driver.lock import COMPILING
from adcompiler.driver.whole import AsAux, Whole
from adcompiler.errors import DifferentiationError, Unsupported, contained
from adcompiler.frontend.gradient_call import innermost
from adcompiler.runtime.levels import state
from adcompiler.runtime.reports import annotate
from adcompiler.runtime.sites import MISS, MOST_VARIANTS


class Entry:
    def __init__(self, compile: Callable[..., Callable[..., Any]]) -> None:
        """`compile(whole, args, kwargs, more, *options)` gives a function of the region's inputs.

        It may add to the guard, which knows `more` by that name. Its function may return MISS.
        """
        self.compile = compile
        self.guards: Recent[Any, list[Callable[..., Any]]] = Recent()

    def attempt(self, f: Any, args: Any, kwargs: Any, more: Any, *options: Any) -> Any:
        """The result, or MISS with nothing done."""
        if state.level or state.observer or "raise" in np.geterr().values():
            return MISS
        guards = self.guards.get(key := (_code_of(f), options), ())
        function = AsAux(f)
        for guard in guards:
            if (found := guard(function, args, kwargs, more)) is not MISS:
                break
        else:
            found = self._new_guard(key, function, args, kwargs, more)(function, args, kwargs, more)
        if type(found) is not tuple:
            return MISS
        try:
            return found[0](*found[1])
        except Exception as error:
            return self.after(error)

    @staticmethod
    def after(error: Exception) -> Any:
        """The call is run again as Python, which raises at the user's line."""
        if not isinstance(error, MemoryError | Warning):
            return MISS
        annotate(error)
        raise error

    def _new_guard(self, key: Any, f: AsAux, args: Any, kwargs: Any, more: Any) -> Any:
        with COMPILING:
            whole, guards = Whole(f), self.guards.setdefault(key, [])
            try:
                with contained():
                    entry = self.compile(whole, args, kwargs, more, *key[1])
                paths = whole.inputs.paths
                result = f"entry, ({''.join(f'{paths[var].local}, ' for var in whole.body.params)})"
            except (Unsupported, DifferentiationError):
                entry, result = None, "None"
            guard = whole.inputs.guard("f, args, kwargs, more", result, MISS, entry=entry)
            # A failure's guard may check less than a success's, so it comes last.
            guards.insert(0 if entry else len(guards), guard)
            del guards[4 * MOST_VARIANTS :]
            return guard


def _code_of(f: Any) -> Any:
    """What calls have in common that may share a guard."""
    if type(f) is types.FunctionType:
        return f.__code__
    if isinstance(f := innermost(f), functools.partial | types.MethodType):
        return _code_of(f.func if isinstance(f, functools.partial) else f.__func__)
    return f.__code__ if type(f) is types.FunctionType else f if table.entry(f) else type(f)
