"""Functions that only some supported versions of Python have."""

import itertools
import operator
from typing import Any

from adcompiler.table import restate

if batched := getattr(itertools, "batched", None):

    @restate(batched)
    def in_batches(iterable: Any, n: int, *, strict: bool = False) -> Any:
        if n < 1:
            raise ValueError("n must be at least one")
        return batches(iter(iterable), n, strict)

    def batches(items: Any, n: int, strict: bool) -> Any:
        while batch := tuple(itertools.islice(items, n)):
            if strict and len(batch) < n:
                raise ValueError("batched(): incomplete batch")
            yield batch


if hasattr(operator, "is_none"):
    restate(vars(operator)["is_none"])(lambda a, /: a is None)
    restate(vars(operator)["is_not_none"])(lambda a, /: a is not None)

if hasattr(float, "from_number"):
    restate(getattr(float, "from_number"))(lambda number, /: float(number))  # noqa: B009
    restate(getattr(complex, "from_number"))(lambda number, /: complex(number))  # noqa: B009
