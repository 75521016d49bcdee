"""Saving active values, which is fine as a log. Reading them back would lose their derivative."""

import functools
import os
import sys
import threading
import weakref
from typing import Any

import numpy as np

from adcompiler.runtime.levels import Level, state
from adcompiler.runtime.reach import reaches, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.table import effect, name_of, stand_ins
from adcompiler.twin.callbacks import watched

SAVERS = (np.save, np.savez, np.savez_compressed, np.savetxt, np.ndarray.tofile)
LOADERS = (np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.fromregex)
# What holds a level's active values: files by their real path, and open ones by their id.
_saved: weakref.WeakKeyDictionary[Level, dict[Any, Any]] = weakref.WeakKeyDictionary()
_saving = threading.local()


def _records() -> list[dict[Any, Any]]:
    return [_saved[level] for level in state.level.chain if level in _saved] if state.level else []


def _key(file: Any) -> Any:
    is_path = isinstance(file, str | bytes | os.PathLike)
    return os.path.realpath(os.fsdecode(file)) if is_path else id(file)


def _require_unsaved(file: Any) -> None:
    if any(_key(file) in record for record in _records()):
        raise refusal(
            "active values are saved to a file and read back, which loses their derivative",
            "Keep the values in a variable, or save adcompiler.stop_gradient of them.",
        )


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    if event == "open" and _saved and not isinstance(args[0], int):
        if (written := getattr(_saving, "files", None)) is not None:
            written += args[:1] if args[2] & (os.O_WRONLY | os.O_RDWR) else ()
        elif args[2] & os.O_TRUNC:
            for record in _records():
                record.pop(_key(args[0]), None)
        elif not args[2] & os.O_WRONLY:
            _require_unsaved(args[0])
    elif event == "os.rename":
        for record in _records():
            record.pop(new := _key(args[1]), None)
            if _key(args[0]) in record:
                record[new] = record.pop(_key(args[0]))


@functools.cache
def _watch_files() -> None:
    """Code that reads a file meets no active value and so runs natively, seen only by a hook."""
    sys.addaudithook(_on_event)


def _save(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
    chain = state.level.chain if state.level else ()
    levels = [level for level in chain if reaches([args, kwargs], level.is_active)]
    if not levels:
        return saver(*args, **kwargs)
    records = [_saved.setdefault(level, {}) for level in levels]
    _watch_files()
    streams = [x for x in (*args, *kwargs.values()) if hasattr(x, "write")]
    files = [*streams, *(stream.name for stream in streams if hasattr(stream, "name"))]
    _saving.files = files
    try:
        return watched(saver, *args, **kwargs)
    finally:
        _saving.files = None
        for record in records:
            record |= {_key(file): file for file in files}


def _load(loader: Any, /, *args: Any, **kwargs: Any) -> Any:
    if reaches_active(args, kwargs):
        raise refusal(f"what {name_of(loader)} reads from a file or from text has no derivative")
    for argument in (*args, *kwargs.values()):
        if hasattr(argument, "read"):
            _require_unsaved(argument)
    return loader(*args, **kwargs)


effect(*SAVERS, pure=False)
stand_ins({saver: functools.partial(_save, saver) for saver in SAVERS})
stand_ins({loader: functools.partial(_load, loader) for loader in LOADERS})
