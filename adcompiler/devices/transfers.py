"""Moving data between the host and the device. The IR uses these as operations."""

import sys
from typing import Any


def to_device(x: Any) -> Any:
    """A number or an array of the host as an array on the device."""
    return sys.modules["cupy"].asarray(x)


def to_host(x: Any) -> Any:
    return sys.modules["cupy"].asnumpy(x)
