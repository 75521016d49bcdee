"""Splitting an array into a list of views."""

from typing import Any

import numpy as np

from adcompiler.rules.shared.indices import along
from adcompiler.table import restate


@restate(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    ary, parts, start = np.asanyarray(ary), [], 0
    if not isinstance(indices_or_sections, list | tuple) and np.ndim(indices_or_sections) == 0:
        sections = int(indices_or_sections)
        if sections <= 0:
            raise ValueError("number sections must be larger than 0.")
        size, extra = divmod(ary.shape[axis], sections)
        stops = [at * size + min(at, extra) for at in range(1, sections)]
    else:
        stops = indices_or_sections
    for stop in stops:
        parts.append(ary[along(ary, axis, slice(start, stop))])
        start = stop
    parts.append(ary[along(ary, axis, slice(start, None))])
    return parts


@restate(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if np.ndim(indices_or_sections) or indices_or_sections <= 0:
        return array_split(ary, indices_or_sections, axis)
    sections = int(indices_or_sections)
    size, extra = divmod(np.shape(ary)[axis], sections)
    if extra:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, [at * size for at in range(1, sections)], axis)


@restate(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@restate(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(ary, indices_or_sections, 0)


@restate(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 2)
