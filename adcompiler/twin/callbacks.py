"""Compiled code that compares, hashes or prints objects calls their methods, out of our sight.

That is harmless unless such a method keeps what it computes, as a `cached_property` does.
"""

import dis
import functools
import re
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import origins
from adcompiler.origins import is_twin
from adcompiler.python.protocols import NUMBERS
from adcompiler.runtime.by_value import compared
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import named_by, reachable, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.trees import structure

_SIMPLE = frozenset({str, int, bool, bytes, type(None), np.int64, np.int32})
_STORES = ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "STORE_GLOBAL", "STORE_DEREF")
_DIGIT = re.compile(r"\d")
LONGEST_LOOK = 200  # objects, after which a text is taken to show an active number
_FILLING = frozenset({"append", "appendleft", "extend", "insert", "add", "update", "setdefault"})


def watched(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `f`. If Python code below it keeps a number made from active ones, refuse."""
    previous = sys.gettrace()
    sys.settrace(_on_entry)
    try:
        result = f(*args, **kwargs)
    finally:
        sys.settrace(previous)
    if type(result) is str and state.level and _DIGIT.search(result):
        if reaches_active(*args, *kwargs.values(), budget=LONGEST_LOOK):
            state.level.texts.append(result)
    return result


def is_simple_key(key: Any) -> bool:
    """Whether it holds no float, and nothing that could run Python code when it is hashed."""
    return type(key) in _SIMPLE or (type(key) is tuple and _SIMPLE.issuperset(map(type, key)))


def hashed(key: Any) -> Any:
    """The key, once its `__hash__` is seen to keep nothing."""
    if type(key) not in NUMBERS and not is_simple_key(key) and type(key).__hash__ is not None:
        compared(key)
        watched(hash, key)
    return key


def _on_entry(frame: types.FrameType, event: str, arg: Any) -> Any:
    code = frame.f_code
    if not _may_keep(code):
        return None
    given = list(frame.f_locals.values())
    if not reaches_active(given, named_by(code, frame.f_globals)):
        return None
    before = _numbers(given, named_by(code, frame.f_globals))

    def on_exit(frame: types.FrameType, event: str, arg: Any) -> Any:
        if event == "return" and _numbers(given, named_by(code, frame.f_globals)).keys() - before:
            refusal(
                "an object computes and keeps a value while compiled code compares or prints it",
                "Compute that value before this line, for instance by reading the attribute.",
            )
        return on_exit

    frame.f_trace_lines = False
    return on_exit


@functools.lru_cache(maxsize=4096)
def _may_keep(code: types.CodeType) -> bool:
    if is_twin(code) or code.co_filename.startswith(origins.GENERATED):
        return False
    if origins.is_library(code.co_filename):
        return code is functools.cached_property.__get__.__code__
    stores = any(step.opname in _STORES for step in dis.get_instructions(code))
    return stores or not _FILLING.isdisjoint(code.co_names)


def _numbers(*roots: Any) -> dict[Any, Any]:
    """All the floats and float arrays within reach, by identity and contents."""
    found = (value for value in reachable(roots) if structure.is_leaf(value))
    return {(id(x), x.tobytes() if isinstance(x, np.ndarray) else None): x for x in found}
