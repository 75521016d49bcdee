"""Active values as the keys of dicts and caches, which would hand out a result for an equal key.

That result has the derivative of the key that it was made for. So a dict that outlives the call is
refused, and in any other the two keys must turn out to have the same derivative.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from adcompiler.frontend.values import holds_float
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import is_active, reaches, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.runtime.ties import TIE, tie
from adcompiler.trees import structure
from adcompiler.twin.callbacks import hashed, is_simple_key


def check_key(mapping: Any, index: Any, reads: bool = True) -> None:
    level = state.level
    if not level or not isinstance(mapping, dict) or is_simple_key(index):
        return
    hashed(index)
    if id(mapping) not in level.local_keys and reaches_active(index):
        if reaches([outer.roots for outer in level.chain], lambda value: value is mapping):
            raise refusal(
                "an active value is the key of a dict that outlives the call",
                "A later call would find results without their derivatives. Make the dict "
                "inside the function, or pass the key through adcompiler.stop_gradient.",
            )
        level.local_keys[id(mapping)] = mapping
    if reads and id(mapping) in level.local_keys and holds_float(index):
        if structure.has_leaves(dict.get(mapping, probe := _Probe(index))):
            _taken_as_one(probe.stored, index)


class _Probe:
    """Finds the very key that a dict holds for an equal one."""

    __array_ufunc__ = None  # so that a NumPy scalar leaves the comparison to this class

    def __init__(self, key: Any) -> None:
        self.key = self.stored = key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        self.stored = other
        return other is self.key or bool(other == self.key)


def _taken_as_one(first: Any, second: Any) -> None:
    if isinstance(first, tuple) and isinstance(second, tuple):
        for pair in zip(first, second, strict=True):
            _taken_as_one(*pair)
    elif first is not second and (is_active(first) or is_active(second)) and state.level:
        tie(first, second, *TIE)


@dataclass
class Cache:
    """A cache that is made during the call, and so holds only results with known derivatives."""

    function: Any = None
    made_for: dict[Any, Any] = field(default_factory=dict)  # the arguments that have floats


def new_cache(maxsize: int | None, typed: bool, f: Any, routed: Callable[..., Any]) -> Any:
    cache = Cache()

    def compute(*args: Any, **kwargs: Any) -> Any:
        if (kwargs or not is_simple_key(args)) and holds_float(key := (args, *kwargs.items())):
            cache.made_for[key] = key
        return routed(*args, **kwargs)

    cache.function = functools.update_wrapper(functools.lru_cache(maxsize, typed)(compute), f)
    if state.level:
        state.level.local_keys[id(cache.function)] = cache
    return cache.function


def call_cache(cache: Cache, f: Any, args: Any, kwargs: Any) -> Any:
    result = f(*args, **kwargs)
    if cache.made_for:
        key = args, *kwargs.items()
        if structure.has_leaves(result):
            _taken_as_one(cache.made_for.get(key, key), key)
    return result
