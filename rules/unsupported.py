"""What is refused an active value, and why. With other values these run as they are."""

import numpy as np

from adcompiler.table import METHODS, refuse


def refuse_methods(*names: str, reason: str) -> None:
    for name in names:
        if method := getattr(np.ndarray, name, None) or getattr(float, name, None):
            refuse(method, reason=reason)
            METHODS[name] = method


_AS_BYTES = "a value that passes through its bytes cannot be followed"
refuse(np.frombuffer, np.from_dlpack, np.ndarray, np.memmap, reason=_AS_BYTES)
refuse_methods(
    "tobytes", "tostring", "byteswap", "getfield", "setfield", "dump", "dumps", "hex", "__dlpack__",
    "__reduce__", "__setstate__", reason=_AS_BYTES,
)  # fmt: skip
refuse_methods("as_integer_ratio", reason="a value that passes through ints cannot be followed")
refuse_methods("resize", reason="it moves the array's memory; use np.resize")
refuse(
    np.lib.stride_tricks.as_strided,
    reason="it may reach outside the array; use sliding_window_view or broadcast_to",
)
refuse(
    np.nditer, np.nested_iters,
    reason="it buffers elements out of sight; use np.ndindex, np.ndenumerate or .flat",
)  # fmt: skip

refuse(np.matrix, np.asmatrix, np.bmat, reason="np.matrix is not handled; use arrays and @")
refuse(np.recarray, np.record, np.void, reason="a structured dtype cannot carry a derivative")
refuse(np.object_, reason="an array of objects cannot carry a derivative")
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
