"""Noticing a right-hand side that is no function of the time and the state.

One that keeps a switch or a history, or draws random numbers, defines no equation to differentiate.
"""

from typing import Any

import numpy as np

from adcompiler.api.coordinates import flat_like
from adcompiler.api.linearisation import Function
from adcompiler.api.side_outputs import aside

MEMORY_ADVICE = (
    "Make it a function of the time and the state. For a switch, end the integration by a terminal "
    "event, and start anew."
)
MOST_CALLS = 128
NOISE = 1e-5  # a solver inside it may start from its last result


class Calls:
    """An even sample of SciPy's calls, for states like `like`."""

    def __init__(self, like: Any) -> None:
        self.like, self.count, self.stride = like, 0, 1
        self.sample: list[tuple[float, Any, Any]] = []

    def recorded(self, f: Function, tfirst: bool) -> Function:
        def recording(first: Any, second: Any, *args: Any) -> Any:
            t, y = (first, second) if tfirst else (second, first)
            self.count += 1
            if self.count % self.stride or np.size(y) != self.like.size:
                return f(first, second, *args)
            y, value = flat_like(y, self.like), f(first, second, *args)
            if np.size(value) == self.like.size:
                self.sample.append((float(t), y, flat_like(value, self.like)))
            if len(self.sample) == MOST_CALLS:
                self.sample, self.stride = self.sample[1::2], 2 * self.stride
            return value

        return recording

    def agree_with(self, rate: Function) -> bool:
        """Whether it gives the same results when it is asked in the opposite order."""
        with aside(), np.errstate(all="ignore"):
            try:
                again = np.array([rate(t, y) for t, y, _ in reversed(self.sample)])[::-1]
            except (LookupError, StopIteration, ValueError):  # it misses its history
                return False
            first = np.array([value for _, _, value in self.sample])
            sizes = np.max(abs(first), axis=0, where=np.isfinite(first), initial=0.0)
            return not np.any(abs(again - first) > NOISE * sizes + 1e-12 * np.max(sizes))
