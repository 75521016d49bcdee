"""Compiling a kernel at its first call, or fetching its machine code from the user's cache.

An exported module carries copies of these functions, so they rely on nothing of adcompiler's.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
import types
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

MOST_FAILURES = 8
MOST_ENTRIES = 500


def compiled(function: Any) -> Callable[..., Any]:
    """A kernel that gives its results, or None if NumPy has to take the call."""
    import numba

    # Numba links by name, so kernels of different processes must not share one.
    function.__qualname__ += f"_{fingerprint(function)}"
    function.__module__ = "builtins"
    dispatcher = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True)
    dispatcher._cache = types.SimpleNamespace(
        cache_path=None,
        load_overload=lambda signature, context: load(entry_of(dispatcher, signature), context),
        save_overload=lambda signature, result: save(entry_of(dispatcher, signature), result),
    )

    def kernel(*args: Any) -> Any:
        if len(failures) >= MOST_FAILURES:
            return None
        try:
            if dispatcher.overloads:
                is_finite, results = dispatcher(*args)
            else:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", numba.NumbaWarning)
                    is_finite, results = dispatcher(*args)
        except Exception as error:
            # Numba leaks what a kernel holds when it raises, so that must not go on for ever.
            failures.extend([repr(error)] * (1 if dispatcher.overloads else MOST_FAILURES))
            return None
        return results if is_finite else None

    failures: list[str] = []
    vars(kernel).update(dispatcher=dispatcher, failures=failures)
    return kernel


def fingerprint(function: Any) -> str:
    """A digest of a function's code, and of the code of the functions that it names."""
    codes, pending = {}, [function]
    while pending:
        code, names = pending[-1].__code__, pending.pop().__globals__
        if code not in codes:
            codes[code] = outline(code)
            named = (getattr(names.get(n), "py_func", names.get(n)) for n in code.co_names)
            pending += [f for f in named if isinstance(f, types.FunctionType)]
    return hashlib.sha256(repr(list(codes.values())).encode()).hexdigest()[:32]


def outline(code: types.CodeType) -> Any:
    constants = [outline(c) if isinstance(c, types.CodeType) else c for c in code.co_consts]
    return code.co_code, code.co_names, code.co_argcount, constants


def cache_folder() -> Path:
    if chosen := os.environ.get("ADCOMPILER_CACHE"):
        return Path(chosen)
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(os.path.expanduser(home), "adcompiler")


def entry_of(dispatcher: Any, signature: Any) -> Path:
    """The file for this code, these types, these versions and this processor."""
    versions = sys.version, np.__version__, sys.modules["numba"].__version__
    machine = dispatcher.targetctx.codegen().magic_tuple()
    key = repr((dispatcher.py_func.__qualname__, signature, versions, machine))
    return cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"


def load(entry: Path, context: Any) -> Any:
    """The compiled code, or None if the entry is missing, damaged or someone else's."""
    from numba.core.compiler import CompileResult

    with contextlib.suppress(Exception), entry.open("rb") as file:
        is_own = not hasattr(os, "getuid") or os.fstat(file.fileno()).st_uid == os.getuid()
        digest, payload = file.read(32), file.read()
        if is_own and digest == seal(entry, payload):
            context.refresh()
            return CompileResult._rebuild(context, *pickle.loads(payload))
    return None


def save(entry: Path, result: Any) -> None:
    """Write an entry whole or not at all, and drop the oldest of too many."""
    from numba.core.serialize import dumps

    with contextlib.suppress(Exception):
        if result.library.has_dynamic_globals:
            return  # it holds addresses that are good only in this process
        payload = dumps(result._reduce())
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(".kernel", dir=entry.parent)
        with os.fdopen(handle, "wb") as file:
            file.write(seal(entry, payload) + payload)
        os.replace(draft, entry)
        for old in sorted(entry.parent.glob("*.kernel"), key=os.path.getmtime)[:-MOST_ENTRIES]:
            old.unlink()


def seal(entry: Path, payload: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + payload).digest()
