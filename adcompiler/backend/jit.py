"""Compiling the loops of a generated module with Numba."""

import importlib
from typing import Any

from adcompiler.backend.module import Module
from adcompiler.transform.passes import Adjoint


def require_numba() -> Any:
    try:
        return importlib.import_module("numba")
    except ImportError as error:
        raise ImportError(
            'jit=True needs Numba. Install it with: pip install "adcompiler[jit]"'
        ) from error


def kernel(
    module: Module, passes: Adjoint, arguments: str, targets: str, plain: list[str]
) -> list[str]:
    """The entry's lines that compute `targets`, given the `plain` ones that do so in NumPy."""
    return plain
