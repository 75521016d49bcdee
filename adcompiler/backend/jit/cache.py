"""The machine code of kernels, kept on disk for each user. Exported modules carry a copy."""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

MOST_ENTRIES = 500


def cache_folder() -> Path:
    if chosen := os.environ.get("ADCOMPILER_CACHE"):
        return Path(chosen)
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(os.path.expanduser(home), "adcompiler")


def attach(dispatcher: Any) -> None:
    """Keep its code on disk. That rests on Numba's internals, and this raises if one has gone."""
    from numba.core.compiler import CompileResult

    _ = dispatcher._cache, CompileResult._rebuild, CompileResult._reduce
    entry_of(dispatcher, ())
    dispatcher._cache = types.SimpleNamespace(
        cache_path=None,
        load_overload=lambda signature, context: load(entry_of(dispatcher, signature), context),
        save_overload=lambda signature, result: save(entry_of(dispatcher, signature), result),
    )


def pickled(value: Any) -> bytes:
    """By Numba's own pickler, which also takes closures, for as long as it has one."""
    dumps: Callable[[Any], bytes]
    dumps = getattr(sys.modules.get("numba.core.serialize"), "dumps", pickle.dumps)
    return dumps(value)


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
    with contextlib.suppress(Exception):
        if result.library.has_dynamic_globals:
            return  # it holds addresses that are good only in this process
        payload = pickled(result._reduce())
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(".kernel", dir=entry.parent)
        with os.fdopen(handle, "wb") as file:
            file.write(seal(entry, payload) + payload)
        os.replace(draft, entry)
        for old in sorted(entry.parent.glob("*.kernel"), key=os.path.getmtime)[:-MOST_ENTRIES]:
            old.unlink()


def seal(entry: Path, payload: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + payload).digest()
