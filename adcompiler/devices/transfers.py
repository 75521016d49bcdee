"""Moving data between the host and the device. The IR uses these as operations."""

import contextlib
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np


class _Call(threading.local):
    # While a derivative of device arrays runs as Python: what it has sent, by its place in memory.
    sent: dict[Any, tuple[bytes, Any, Any]] | None = None


_call = _Call()


@contextlib.contextmanager
def device_call(has_device_arrays: bool) -> Iterator[None]:
    outer = _call.sent
    if has_device_arrays and outer is None:
        _call.sent = {}
    try:
        yield
    finally:
        _call.sent = outer


def in_device_call() -> bool:
    return _call.sent is not None


def to_device(x: Any) -> Any:
    """A number or an array of the host as an array on the device. One call sends an array once."""
    upload, sent = sys.modules["cupy"].asarray, _call.sent
    if sent is None or type(x) is not np.ndarray or not x.ndim:
        return upload(x)
    # Any code may have written to it since, so its contents are compared.
    place, contents = (x.__array_interface__["data"][0], x.shape, x.dtype), x.tobytes()
    if place not in sent or sent[place][0] != contents:
        owner = x.base if isinstance(x.base, np.ndarray) else x
        sent[place] = contents, upload(x), weakref.ref(owner, lambda _: sent.pop(place, None))
    return sent[place][1].copy()  # which is the receiver's to overwrite


def each_to_device(items: list[Any]) -> list[Any]:
    return [sys.modules["cupy"].asarray(item) for item in items]


def to_host(x: Any) -> Any:
    return sys.modules["cupy"].asnumpy(x)
