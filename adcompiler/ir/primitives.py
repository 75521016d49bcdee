"""Operations of the IR that NumPy has no pure function for.

Rules may call them. The back end prints each as a statement or an operator, never as a call.
"""

import operator
from typing import Any

import numpy as np

from adcompiler import support


def set_item(a: Any, index: Any, value: Any) -> Any:
    """`a` after `a[index] = value`."""
    result = a.copy()
    result[index] = value
    return result


def add_item(a: Any, index: Any, value: Any) -> Any:
    """`a` with `value` added at `index`, once for each time that the index names an element."""
    result = a.copy()
    if isinstance(a, list):
        result[index] = result[index] + value
    else:
        np.add.at(result, index, value)
    return result


def add_shifted(a: Any, value: Any, *corners: tuple[int, ...]) -> Any:
    """`a` with `value` added to the window of its shape at each corner."""
    result = a.copy()
    support.add_to_windows(result, value, *corners)
    return result


def make_list(items: list[Any]) -> list[Any]:
    """A list as one value, so that it can grow in a loop or be indexed by a variable."""
    return list(items)


def append_item(items: list[Any], value: Any) -> list[Any]:
    return [*items, value]


def drop_last(items: list[Any]) -> list[Any]:
    return items[:-1]


def cast(x: Any, dtype: Any) -> Any:
    """A new array or scalar of this dtype."""
    return x.astype(dtype) if isinstance(x, np.ndarray) else np.dtype(dtype).type(x)


def same(x: Any) -> Any:
    """`x` as a variable of its own, for an inner derivative to be taken with respect to."""
    return x


def static(n: Any) -> Any:
    """An int as a constant. A region is specialised on it, or else ends here."""
    return n


def detached(x: Any) -> Any:
    """`x`, through which no derivative passes. Levels know a scalar by identity, so it is new."""
    return -(-x) if isinstance(x, float | complex | np.inexact) else x  # noqa: B002


def quotient(a: Any, b: Any) -> Any:
    """`a / b` of floats, with NumPy's answer for a zero `b`."""
    return a / b if b else np.divide(a, b)


def renew(x: Any) -> Any:
    """An equal scalar that is a different object."""
    return x * 1


def larger(a: Any, b: Any) -> Any:
    """The built-in `max` of two real numbers."""
    return max(a, b)


def smaller(a: Any, b: Any) -> Any:
    return min(a, b)


def trip_count(start: int, stop: int, step: int) -> int:
    return len(range(start, stop, step))


def least(*counts: int) -> int:
    return min(map(operator.index, counts))


def new_tape() -> list[Any]:
    return []


def push(tape: list[Any], *values: Any) -> None:
    tape.append(values)


def pop(tape: list[Any]) -> Any:
    return tape.pop()


def throw(exception: type[BaseException], *args: Any) -> None:
    raise exception(*args)


def choice(test: Any, then: Any, orelse: Any) -> Any:
    return then if test else orelse


def leave_loop(*values: Any) -> None:
    """`break`, with these values for the loop's variables."""


def next_pass(*values: Any) -> None:
    """`continue`, likewise."""


def give_back(*results: Any) -> None:
    """`return`, before the end of the function."""


# The IR has no jumps until it is about to be printed.
JUMPS = {leave_loop: "break", next_pass: "continue", give_back: "return"}
# These return a changed version of their first operand, in its memory if nothing else needs it.
UPDATES = frozenset({set_item, add_item, add_shifted, append_item, drop_last})
# In the IR these are pure as well: the plain operation, with the type of the first operand.
AUGMENTED = {
    operator.iadd: operator.add,
    operator.isub: operator.sub,
    operator.imul: operator.mul,
    operator.itruediv: operator.truediv,
}
AUGMENTED_FORM = {plain: augmented for augmented, plain in AUGMENTED.items()}
EXTREMES = {larger: np.maximum, smaller: np.minimum}  # the same, unless the second is a NaN
BOOKKEEPING = frozenset({new_tape, push, pop, make_list})
