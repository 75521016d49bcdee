"""A layout for batches of small items, along whose short axes NumPy is slow."""

import math
from typing import Any

import numpy as np

from adcompiler.ir.nodes import (
    Block,
    operations,
)

NARROW = 32  # elements of an item


def batch_zeros(shape: Any, dtype: Any = float) -> Any:
    """Zeros whose first axis is innermost if the others are short, as NumPy is slow on those."""
    return np.zeros(shape, dtype, "F" if math.prod(shape[1:]) <= NARROW < shape[0] else "C")


def items_innermost(body: Block) -> None:
    for op in operations(body.statements):
        if op.fn is np.zeros and op.derived and not op.kwargs:
            if (op.results[0].type.rank or 0) > 1:
                op.fn = batch_zeros
