"""A Series or a DataFrame as a differentiated argument or a result."""

from typing import Any

import numpy as np
import pandas as pd

from adcompiler import table
from adcompiler.rules.pandas.columns import TABLES, block, each_column, numbers


def _floats(column: pd.Series, promote: bool) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fc":
        return column.to_numpy()
    is_number = promote and column.dtype.kind in "fiu"
    return column.to_numpy(float, na_value=np.nan) if is_number else None


class Labels:
    def __init__(self, data: Any) -> None:
        self.data, self.is_whole = data, data.ndim == 1 or block(data) is not None

    def take_off(self, given: Any, promote: bool = False) -> Any:
        data = self.data
        if not isinstance(given, TABLES):
            return given if self.is_whole else list(np.asarray(given).T)
        if given.ndim != data.ndim or not all(map(pd.Index.equals, given.axes, data.axes)):
            raise ValueError("a derivative has other labels than the value that it belongs to")
        if data.ndim == 1:
            return _floats(given, promote)
        if self.is_whole:
            return numbers(given)
        return [_floats(column, promote) for column in each_column(given)]

    def put_on(self, values: Any, is_derivative: bool = False) -> Any:
        data = self.data
        if data.ndim == 1:
            return pd.Series(values, data.index, name=data.name, copy=False)
        if self.is_whole:
            return pd.DataFrame(values, data.index, data.columns, copy=False)
        pairs = enumerate(zip(values, each_column(data), strict=True))
        columns = {
            at: old.array if x is None and not is_derivative else x for at, (x, old) in pairs
        }
        frame = pd.DataFrame(columns, data.index, copy=False)
        frame.columns = data.columns
        return frame


table.LABELLED.update(dict.fromkeys(TABLES, Labels))
