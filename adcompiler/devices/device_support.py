"""The functions of `support` whose work differs on the device, under the same terms.

None waits for the device, unless it tests for finiteness or replaces a call that would wait too.
"""

import cmath
import operator
import weakref
from typing import Any

import numpy as np

from adcompiler.support import finite, spread, warn_unless_finite, where_zero_wins

# CuPy leaves `.base` unset in an array that is made from a pointer, so the owners are kept here.
OWNERS: dict[int, Any] = {}
FINITE_KERNELS: dict[Any, Any] = {}  # by the dtypes that they take


def device_owned(view: Any, owner: Any) -> Any:
    """The view, such that `.base` and `OWNERS` lead from it to the array whose memory it has."""
    OWNERS[id(view)] = owner
    weakref.finalize(view, OWNERS.pop, id(view))
    return view[...]


def device_windows(x: Any, *args: Any, **options: Any) -> Any:
    import cupy as cp

    return device_owned(cp.lib.stride_tricks.sliding_window_view(x, *args, **options), x)


def device_pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    """CuPy's reads the constants on the host, and departs from NumPy's where a margin is wide."""
    import cupy as cp

    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    is_wide = any(max(pair) >= n for pair, n in zip(widths, array.shape, strict=True))
    if is_wide and mode in ("wrap", "reflect", "symmetric") and not options:
        for axis, pair in enumerate(widths):
            array = array.take(cp.asarray(np.pad(np.arange(array.shape[axis]), pair, mode)), axis)
        return array
    if mode != "constant" or np.isscalar(values := options.get("constant_values", 0)):
        return cp.pad(array, pad_width, mode, **options)
    padded, values = cp.pad(array, pad_width), device_spread(values, (array.ndim, 2))
    for axis, (before, after) in enumerate(widths):
        lines = padded.swapaxes(0, axis)
        lines[:before], lines[len(lines) - after :] = values[axis]
    return padded


def device_cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    """CuPy's `linalg.cross` does not broadcast."""
    if x1.shape[axis] != 3 or x2.shape[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return np.cross(x1, x2, axis=axis)


def device_extremes(a: Any, places: Any, b: Any, largest: bool) -> Any:
    """CuPy's `maximum.at` rounds to single precision, so it gets ints of the same order instead."""

    def ordered(bits: Any) -> Any:
        return bits ^ ((bits >> 63) & (2**63 - 1))  # which is its own inverse

    sign = np.float64(1 if largest else -1)
    keys, others = (ordered(np.where(x == x, sign * x, np.nan).view(np.int64)) for x in (a, b))
    np.maximum.at(keys, places, others)
    return (sign * ordered(keys).view(np.float64)).astype(a.dtype)


def device_spread(x: Any, shape: Any) -> Any:
    import cupy as cp

    return spread(cp.asarray(x), shape)


def device_copied(x: Any) -> Any:
    if isinstance(x, tuple):
        return tuple(device_copied(part) for part in x)
    return x.copy() if hasattr(x, "copy") else x


def device_sum_of_outers(pairs: Any) -> Any:
    return np.stack([a for a, _ in pairs]).T @ np.stack([b for _, b in pairs]) if pairs else 0.0


def device_last_writers(shape: Any, index: Any) -> Any:
    """For each value of `a[index] = values`, the flat position of the last for the same element."""
    import cupy as cp

    writer = cp.empty(shape, int)
    writer[index] = 0
    places = writer[index]
    cp.maximum.at(writer, index, cp.arange(places.size).reshape(places.shape))
    return writer[index]


def device_last_writes(shape: Any, index: Any) -> Any:
    last = device_last_writers(shape, index)
    return last == np.arange(last.size, like=last).reshape(last.shape)


def device_last_values(values: Any, shape: Any, index: Any) -> Any:
    """What to assign so that the last write stays, as in NumPy. CuPy would keep any of them."""
    last = device_last_writers(shape, index)
    return device_spread(values, last.shape).ravel()[last]


def device_places(mask: Any, shape: Any, axis: int) -> Any:
    """A mask as index arrays. Finding them waits once, where each use of the mask would wait."""
    if mask.shape != shape[axis:][: mask.ndim]:
        raise IndexError(f"a mask of shape {mask.shape} does not fit axis {axis} of {shape}")
    return mask.nonzero()


def device_zeros_like_items(items: Any) -> Any:
    import cupy as cp

    return [cp.zeros(np.shape(item), np.result_type(item, 0.0)) for item in items]


def device_svdvals(x: Any) -> Any:
    """CuPy lacks this name, which the rules of several functions that it has rely on."""
    return np.linalg.svd(x, compute_uv=False)


def device_bin_edges(a: Any, bins: Any = 10, range: Any = None) -> Any:
    """CuPy lacks `histogram_bin_edges`, which the rules of its histograms rely on."""
    return np.histogram(a, bins, range)[1]


def device_times(a: Any, b: Any) -> Any:
    """`a * b`, where zero wins over an infinity or a NaN."""
    return np.where((a == 0) | (b == 0), 0, a * b)


def device_over(a: Any, b: Any) -> Any:
    """`a / b`, where zero wins over an infinity or a NaN."""
    return np.where((a == 0) | np.isinf(b), 0, np.divide(a, b))


def device_contract(a: Any, b: Any) -> Any:
    return device_multilinear(operator.matmul, a, b)


def device_multilinear(product: Any, *factors: Any) -> Any:
    return where_zero_wins(product(*factors), product, factors)


def device_finite(*values: Any) -> bool:
    """The verdicts are combined on the device, so that it is waited for only once."""
    pending, verdict = list(values), True
    while pending:
        x = pending.pop()
        if isinstance(x, list):
            pending += x
        elif x is not None:
            verdict = verdict & (np.isfinite(x).all() if hasattr(x, "shape") else cmath.isfinite(x))
    return bool(verdict)


def device_operand(x: Any, dtype: Any) -> Any:
    """A number, or an array with just the dtype that a kernel takes."""
    return x.astype(dtype, copy=False) if hasattr(x, "astype") else x


def device_finite_in_one_launch(*values: Any) -> bool:
    """The same verdict, from one kernel that looks at all the arrays."""
    import cupy as cp

    flat = [x for value in values for x in (value if isinstance(value, list) else [value])]
    arrays = [x for x in flat if isinstance(x, cp.ndarray) and x.size]
    spoilt = cp.zeros(1, bool)
    for start in range(0, len(arrays), 32):  # the parameters of a kernel have to fit in 4 KB
        part = arrays[start : start + 32]
        if (dtypes := tuple(x.dtype for x in part)) not in FINITE_KERNELS:
            declared = ", ".join(f"raw {dtype} x{at}" for at, dtype in enumerate(dtypes))
            test = "if (i < x{0}.size() && !isfinite(x{0}[i])) spoilt[0] = true;"
            tests = " ".join(map(test.format, range(len(part))))
            kernel = cp.ElementwiseKernel(declared, "raw bool spoilt", tests, name="all_finite")
            FINITE_KERNELS[dtypes] = kernel
        FINITE_KERNELS[dtypes](*part, spoilt, size=max(x.size for x in part))
    return not spoilt.item() and finite(*(x for x in flat if not isinstance(x, cp.ndarray)))


def device_warn_unless_finite(value: Any, *derivatives: Any) -> None:
    if not device_finite(*derivatives):
        warn_unless_finite(0.0 if device_finite(value) else cmath.nan, cmath.nan)
