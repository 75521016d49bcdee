"""What the names of Numba's own library, and `np.random`, mean inside compiled code."""

import functools
from typing import Any

import numba
import numba.typed
import numpy as np

from adcompiler import table
from adcompiler.python.protocols import MISSING
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.support import wrapped
from adcompiler.twin.dispatch import call


def substitute(value: Any) -> Any:
    """Plain Python that does the same, or MISSING if the value itself does."""
    if isinstance(value, numba.types.Number | numba.types.Boolean):
        return np.dtype(value.name).type
    if is_draw(value):
        return _from_numbas_generator(value.__name__)
    return next(
        (other for known, other in _PLAIN if known is value or _same(known, value)), MISSING
    )


def is_draw(value: Any) -> bool:
    name = getattr(value, "__name__", "")
    return isinstance(name, str) and callable(value) and vars(np.random).get(name) is value


def _same(known: Any, value: Any) -> bool:
    """A class method is made anew each time that it is named."""
    return type(known) is type(value) and known == value


def _empty_list(item_type: Any, allocated: Any = None) -> list[Any]:
    return []


def _empty_dict(key_type: Any = None, value_type: Any = None, n_keys: Any = 0) -> dict[Any, Any]:
    return {}


def _itself(items: Any) -> Any:
    return items


def cast(x: Any, kind: Any) -> Any:
    """A number as a signature declares it. Python's own types keep arithmetic quick."""
    if kind is np.float64:
        return float(x)
    return wrapped(int(x)) if kind is np.int64 else kind(x)


@functools.cache
def _from_numbas_generator(name: str) -> Any:
    """Numba keeps a random state of its own, which only compiled code can draw from."""
    original = getattr(np.random, name)
    compiled = numba.njit(lambda *args: original(*args))

    def draw(*args: Any, size: Any = None) -> Any:
        args += () if size is None else (size,)
        if not reaches_active(*args):
            return compiled(*args)
        if name not in _SCALED:
            raise refusal(f"no derivative is known for np.random.{name} in a Numba function")
        standard, scaled = _SCALED[name]
        count = len(standard)
        noise = compiled(*standard, *args[count:])
        return call(scaled, noise, *args[:count], *standard[len(args) :])

    table.native(draw)
    return draw


# The parameters of each family's standard member, and how to get any other from it.
_SCALED: dict[str, tuple[tuple[float, ...], Any]] = {
    "normal": ((0.0, 1.0), lambda noise, mean, spread: mean + spread * noise),
    "uniform": ((0.0, 1.0), lambda noise, low, high: low + (high - low) * noise),
    "exponential": ((1.0,), lambda noise, scale: scale * noise),
}
_PLAIN = (
    (numba.prange, range),
    (numba.literal_unroll, _itself),
    (numba.literally, _itself),
    (numba.typed.List, list),
    (numba.typed.List.empty_list, _empty_list),
    (numba.typed.Dict, dict),
    (numba.typed.Dict.empty, _empty_dict),
)
