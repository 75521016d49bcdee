"""Printing, warning and logging, which run once and in order and only look at their arguments."""

import logging
import warnings
from typing import Any

from adcompiler.table import effect


def nothing(*args: Any, **kwargs: Any) -> None:
    """Stands in for a function that gives None, so that no sample is printed."""


effect(
    print,
    warnings.warn,
    *(getattr(logging.Logger, level) for level in ("debug", "info", "warning", "error")),
    typed_as=nothing,
)
