"""What is refused an active value, and why. With other values these run as they are."""

from typing import Any

import numpy as np

from adcompiler.table import ATTRIBUTES, METHODS, refuse, restate


def refuse_members(*names: str, reason: str) -> None:
    """Methods and attributes of arrays or floats. Some exist only in some versions of NumPy."""
    for name in names:
        if member := getattr(np.ndarray, name, None) or getattr(float, name, None):
            refuse(member, reason=reason)
            (METHODS if callable(member) else ATTRIBUTES)[name] = member


_AS_BYTES = "a value that passes through its bytes cannot be followed"
refuse(np.frombuffer, np.from_dlpack, np.ndarray, np.memmap, reason=_AS_BYTES)


@restate(np.ndarray)
def without_a_buffer(shape: Any, dtype: Any = float, *more: Any, **options: Any) -> Any:
    return NotImplemented if more or options else np.empty(shape, dtype)


refuse_members(
    "tobytes", "tostring", "byteswap", "getfield", "setfield", "dump", "dumps",
    "hex", "data", "ctypes", "__array_interface__", "__array_struct__", "__buffer__", "__dlpack__",
    "__dlpack_device__",    "__reduce__", "__reduce_ex__", "__getnewargs__", "__setstate__",
    reason=_AS_BYTES,
)  # fmt: skip
refuse_members(
    "__array_function__", "__array_ufunc__", "__array_finalize__",
    reason="it is for subclasses; call the function itself",
)  # fmt: skip
refuse_members("as_integer_ratio", reason="a value that passes through ints cannot be followed")
refuse_members("resize", reason="it moves the array's memory; use np.resize")
refuse(
    np.lib.stride_tricks.as_strided,
    reason="it may reach outside the array; use sliding_window_view or broadcast_to",
)
refuse(
    np.nditer, np.nested_iters,
    reason="it buffers elements out of sight; use np.ndindex, np.ndenumerate or .flat",
)  # fmt: skip

refuse(np.recarray, np.record, np.void, reason="a structured dtype cannot carry a derivative")
refuse(np.object_, reason="it gives a copy; use np.array with dtype=object")
refuse(np.frompyfunc, reason="it gives arrays of objects; use np.vectorize")
refuse(
    np.datetime64, np.timedelta64, np.datetime_as_string, np.datetime_data, np.busday_count,
    np.busday_offset, np.busdaycalendar, np.is_busday,
    reason="a date cannot carry a derivative",
)  # fmt: skip
refuse(
    np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.fromregex, np.fromstring,
    reason="what is read from a file or from text has no derivative",
)  # fmt: skip
refuse(
    np.generic, np.number, np.integer, np.signedinteger, np.unsignedinteger, np.inexact,
    np.floating, np.complexfloating, np.flexible, np.character, np.ufunc, np.flatiter,
    reason="the class cannot be called",
)  # fmt: skip
