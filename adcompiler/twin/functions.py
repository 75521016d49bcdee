"""Calls of Python functions. Each runs natively, as a region or as its twin."""

from __future__ import annotations

import builtins
import contextlib
import dis
import functools
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

from adcompiler import origins
from adcompiler.caches import Recent
from adcompiler.driver.lock import COMPILING
from adcompiler.errors import Unsupported
from adcompiler.frontend import dead_ends
from adcompiler.frontend.inner_region import lower_call
from adcompiler.frontend.runs import Run
from adcompiler.runtime.levels import Level, state
from adcompiler.runtime.reach import is_idle, reaches_active
from adcompiler.runtime.reports import library_entry, refusal
from adcompiler.runtime.sites import MISS, Place, Site
from adcompiler.twin import allow_list, rewrite

QUICK_LOOK = 64  # objects to look through, in the hope of running a brief function natively
LONG_LOOK = 2000  # the same for a loop, and for a library, whose twin is seldom needed
RUNTIME = types.CellType()  # twins find the module `hooks` here
CALL = "f, args, kwargs"
_LOCALS = types.CellType(builtins.locals)
_MANAGER: type[Any] = type(contextlib.contextmanager(iter)(()))
_sites: Recent[Any, Place] = Recent()
_callees: Recent[tuple[int, int], Callee] = Recent()


def site_for(key: Any, name: str, kind: type[Place] = Site, primitive: bool = False) -> Any:
    if not (site := _sites.get((key, kind, primitive))):
        lower = functools.partial(lower_call, primitive=primitive)
        site = _sites[key, kind, primitive] = kind(name, CALL, lower)
    return site


class Callee:
    """What is known of a function's code. Closures that have the same code share it."""

    def __init__(self, f: types.FunctionType) -> None:
        code = f.__code__
        self.held = code, f.__globals__  # so that their ids stay theirs
        self.is_generator = bool(code.co_flags & inspect.CO_GENERATOR)
        self.is_stock = origins.is_stock(code.co_filename)
        is_worth_it = origins.is_library(code.co_filename) or _has_loop(code)
        self.budget = LONG_LOOK if is_worth_it else QUICK_LOOK
        self.site = Site(code.co_name, CALL, lower_call)
        self.site.is_unpromising = lambda: dead_ends.lie_in(code.co_filename, _span(code))
        self.bind: Callable[[types.FunctionType], Any] | None = None

    def make_twin(self, f: types.FunctionType) -> Callable[[types.FunctionType], Any]:
        """A way to give the twin the globals, cells and defaults of a function."""
        with COMPILING:
            made = rewrite.make_twin(f)
        sites = [_site_of(f.__name__, run) for run in made.runs]
        code, own = made.code, (RUNTIME, types.CellType(sites), _LOCALS)
        names = (origins.RUNTIME, rewrite.SITES, rewrite.LOCALS, *f.__code__.co_freevars)
        order = [names.index(name) for name in code.co_freevars]
        pick = operator.itemgetter(*order) if len(order) > 1 else lambda cells: cells[:1]

        def bind(f: types.FunctionType) -> Any:
            closure = pick(own + f.__closure__ if f.__closure__ else own)
            twin = types.FunctionType(code, f.__globals__, None, f.__defaults__, closure)
            if f.__kwdefaults__:
                twin.__kwdefaults__ = f.__kwdefaults__
            return twin

        self.bind = bind
        return bind


def _site_of(function: str, run: Run) -> Site:
    first = run.statements[0].node
    site = Site(f"{function}_line_{first.lineno}", "variables", run.lower, miss=None)
    site.is_brief = not rewrite.has_loop(first)
    site.is_unpromising = run.is_unpromising if site.is_brief else None
    return site


def _span(code: types.CodeType) -> range:
    return range(code.co_firstlineno, max(line or 0 for *_, line in code.co_lines()) + 1)


def _has_loop(code: types.CodeType) -> bool:
    return any("JUMP_BACKWARD" in dis.opname[op] for op in set(code.co_code[::2]))


def _callee(f: types.FunctionType) -> Callee:
    key = id(f.__code__), id(f.__globals__)
    if not (found := _callees.get(key)):
        found = _callees[key] = Callee(f)
    return found


def call_python(level: Level, f: types.FunctionType, args: Any, kwargs: Any) -> Any:
    callee = _callees.get((id(f.__code__), id(f.__globals__))) or _callee(f)
    if not callee.is_generator:
        site = callee.site
        # Compiling is worth it only for a call that may meet an active value.
        if callee.is_stock or not site.has_succeeded:
            if is_idle(level, f, args, kwargs, callee.budget, ahead=not callee.is_stock):
                return _in_sight(level, f(*args, **kwargs))
        if (result := site.enter(f, args, kwargs)) is not MISS:
            return result
    return run_twin(f, args, kwargs, callee)


def _in_sight(level: Level, result: Any) -> Any:
    """Give a new `@contextmanager` a twin to run, since its exit may meet active values."""
    is_new = type(result) is _MANAGER and hasattr(result, "func")  # entering deletes this
    if is_new and inspect.isgenerator(result.gen):
        code = result.gen.gi_code
        is_own_code = code is getattr(result.func, "__code__", None)
        if is_own_code and not origins.is_stock(code.co_filename):
            result.gen = level.call(result.func, *result.args, **result.kwds)
    return result


def run_twin(f: Any, args: Any, kwargs: Any, callee: Callee | None = None) -> Any:
    if state.level:
        state.level.is_pure = False
    callee = callee or _callee(f)
    try:
        bind = callee.bind or callee.make_twin(f)
    except Unsupported as error:
        if _needs_no_source(f, args, kwargs):
            return f(*args, **kwargs)
        if library_entry():  # the user cannot move that function
            raise refusal(error.reason.partition(";")[0]) from None
        raise refusal(error.reason, advice="") from None  # each reason ends with its way out
    place = state.place
    result = bind(f)(*args, **kwargs)
    state.place = place
    return result


def _needs_no_source(f: types.FunctionType, args: Any, kwargs: Any) -> bool:
    makes_tuple = f.__name__ == "__new__" and hasattr(args[0], "_fields")
    return makes_tuple or allow_list.only_repacks(f.__code__) or not reaches_active(f, args, kwargs)
