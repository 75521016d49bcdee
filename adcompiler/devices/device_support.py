"""The functions of `support` whose work differs on the device, under the same terms.

None waits for the device, unless it tests for finiteness or replaces a call that would wait too.
"""

import cmath
import operator
from typing import Any

import numpy as np

from adcompiler.support import spread, warn_unless_finite, where_zero_wins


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


def device_warn_unless_finite(value: Any, *derivatives: Any) -> None:
    if not device_finite(*derivatives):
        warn_unless_finite(0.0 if device_finite(value) else cmath.nan, cmath.nan)
