"""The small functions that kernels are written with, as plain Python runs them.

`native/` has what Numba makes of each. Exported modules carry a copy of both.
"""

from typing import Any

import numpy as np

VECTOR_BYTES = 32
SHORT_ROW = 4096


def require(test: bool) -> None:
    """Where this fails, NumPy takes the call."""
    if not test:
        raise ValueError


def require_index(index: int, length: int) -> None:
    require(-length <= index < length)


def usually(length: int, usual: int) -> int:
    """A short length. It is compiled as a constant, until a call has another."""
    return length


def require_narrow(has_wide_angle: bool) -> None:
    """After one angle that is too wide for `maths.sin`, the kernel is compiled with NumPy's."""
    if has_wide_angle:
        raise FloatingPointError


def fresh(shape: tuple[int, ...], dtype: Any) -> Any:
    """An empty array. It may be made ahead of the check that its lengths are not negative."""
    return np.empty([max(n, 0) for n in shape], dtype)


def scratch(shape: tuple[int, ...], dtype: Any) -> Any:
    """One that is spent before its line runs again, and so can be on the stack if it is small."""
    return fresh(shape, dtype)


def kept(pool: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """One for a tape. It is cut from a pool, and lasts until that is released."""
    return fresh(shape, dtype)


def new_pool() -> Any:
    return None


def release(pool: Any) -> None:
    return None


def new_tape(pool: Any, fields: str) -> Any:
    """A stack in the pool. A field is a dtype's letter and a rank, and a star if it is a list."""
    return []


def push(tape: Any, entry: Any) -> None:
    tape.append(entry)


def pop(tape: Any) -> Any:
    return tape.pop()


def height(tape: Any) -> int:
    return len(tape)


def reshaped(array: Any, shape: tuple[int, ...]) -> Any:
    return array.reshape(shape)


def multiply(a: Any, b: Any, out: Any) -> None:
    """In blocks that the registers hold. `b` lies by rows."""
    np.dot(a, b, out)


def short_sum(length: int) -> Any:
    """A zero for a short row, which single precision sums well, until a call has a long one."""
    if length > SHORT_ROW:
        raise BufferError
    return np.float32(0.0)


def where(test: Any, then: Any, orelse: Any) -> Any:
    """A choice without a branch."""
    return then if test else orelse


def plus(total: Any, term: Any) -> Any:
    """An addition that may be reordered, so that sums can use vector instructions."""
    return total + term


def highest(top: Any, x: Any) -> Any:
    return np.maximum(top, x)


def lowest(bottom: Any, x: Any) -> Any:
    return np.minimum(bottom, x)


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction if the processor has one."""
    return a * b + c


def bin_of(x: float, edges: Any) -> int:
    """As `support.bins_of`. The first guess is right if the edges are evenly spaced."""
    low, high = 0, len(edges) - 1
    if not edges[low] <= x <= edges[high]:
        return high
    share = (x - edges[low]) / (edges[high] - edges[low])
    at = min(int(share * high), high - 1) if 0.0 <= share <= 1.0 else 0
    if edges[at] <= x < edges[at + 1]:
        return at
    while high - low > 1:
        at = (low + high) // 2
        low, high = (at, high) if edges[at] <= x else (low, at)
    return low


def polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    """The first coefficient is the constant term."""
    return type(x)(np.polynomial.polynomial.polyval(x, coefficients))


def bits(x: Any) -> int:
    """Those of a float, as a signed int."""
    number = np.array(x)
    return int(number.view(f"i{number.itemsize}"))


def from_bits(n: int, like: Any) -> Any:
    """The float of this type whose bits are the lowest of `n`."""
    kind = np.array(like).dtype
    return np.array(n % 256**kind.itemsize, f"u{kind.itemsize}").view(kind)[()]
