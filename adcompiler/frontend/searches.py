"""The functions of `bisect`, for the front end to inline. Outside regions the real ones run."""

import bisect
from collections.abc import Callable
from typing import Any

from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import External, Value


def _place(right: bool, a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> int:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    high: int = len(a) if hi is None else hi
    while lo < high:
        middle = (lo + high) // 2
        item = a[middle] if key is None else key(a[middle])
        if not x < item if right else item < x:
            lo = middle + 1
        else:
            high = middle
    return lo


def _search(right: bool) -> Callable[..., Value]:
    def lower(ctx: Lowering, /, *args: Value, **kwargs: Value) -> Value:
        return ctx.call(External(_place, None), right, *args, **kwargs)

    return lower


SEARCHES: dict[Any, Callable[..., Value]] = {
    bisect.bisect_left: _search(False),
    bisect.bisect_right: _search(True),
}
