"""Saving active values, which is fine as a log. Reading them back would lose their derivative."""

import functools
import math
import os
import stat
import sys
import threading
import weakref
from typing import Any

import numpy as np

from adcompiler.parallel.threads import Branch
from adcompiler.runtime.levels import Level, state
from adcompiler.runtime.reach import reaches, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.table import effect, name_of, stand_ins
from adcompiler.twin.callbacks import watched

SAVERS = (np.save, np.savez, np.savez_compressed, np.savetxt, np.ndarray.tofile)
LOADERS = (np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.fromregex)
READ_BACK = (
    "active values are saved where they are read back, which loses their derivative",
    "Keep the values in a variable, or save adcompiler.stop_gradient of them.",
)
# What holds a level's active values: files by inode, whatever their names, and text by its id.
_saved: weakref.WeakKeyDictionary[Level, dict[Any, Any]] = weakref.WeakKeyDictionary()
_saving = threading.local()


def _record(level: Level) -> dict[Any, Any]:
    """A task on a thread shares that of its caller."""
    return _record(level.parent) if isinstance(level, Branch) else _saved.setdefault(level, {})


def _records() -> list[dict[Any, Any]]:
    return [_record(level) for level in state.level.chain] if state.level else []


def _inode(file: Any, folder: int = -1, most_names: float = math.inf) -> tuple[int, int] | None:
    try:
        file = file.fileno() if hasattr(file, "fileno") else file
        found = os.stat(file, dir_fd=None if folder < 0 else folder)
    except (OSError, ValueError, TypeError):
        return None
    is_file = stat.S_ISREG(found.st_mode) and found.st_nlink <= most_names
    return (found.st_dev, found.st_ino) if is_file else None


def _require_unsaved(key: Any) -> None:
    if any(key in record for record in _records()):
        raise refusal(*READ_BACK)


def _forget(key: Any) -> None:
    for record in _records():
        record.pop(key, None)


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    if event not in ("open", "os.remove", "os.rename") or not state.level:
        return
    if event == "os.remove":  # the inode may be used again
        _forget(_inode(args[0], args[1], most_names=1))
    elif event == "os.rename":
        _forget(_inode(args[1], args[3], most_names=1))
    elif hasattr(_saving, "files"):
        _saving.files += args[:1] if args[2] & (os.O_WRONLY | os.O_RDWR) else ()
    elif args[2] & os.O_TRUNC:
        _forget(_inode(args[0]))
    elif not args[2] & os.O_WRONLY:
        _require_unsaved(_inode(args[0]))


@functools.cache
def _watch_files() -> None:
    """Code that reads a file meets no active value and so runs natively, seen only by a hook."""
    sys.addaudithook(_on_event)


def _save(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
    chain = state.level.chain if state.level else ()
    levels = [level for level in chain if reaches([args, kwargs], level.is_active)]
    if not levels:
        return saver(*args, **kwargs)
    streams = [x for x in (*args, *kwargs.values()) if hasattr(x, "write")]
    if any(map(_is_scratch, streams)):
        raise refusal(*READ_BACK)
    _watch_files()
    _saving.files = files = list(streams)
    try:
        return watched(saver, *args, **kwargs)
    finally:
        del _saving.files
        for level in levels:
            _record(level).update({_inode(file) or id(file): file for file in files})


def _is_scratch(stream: Any) -> bool:
    """Whether bytes can be read back from it without opening anything, and so unseen."""
    is_text = hasattr(stream, "encoding")
    return not is_text and hasattr(stream, "readable") and stream.readable()


def _load(loader: Any, /, *args: Any, **kwargs: Any) -> Any:
    if reaches_active(args, kwargs):
        raise refusal(f"what {name_of(loader)} reads from a file or from text has no derivative")
    for argument in (*args, *kwargs.values()):
        if hasattr(argument, "read"):
            _require_unsaved(_inode(argument) or id(argument))
    return loader(*args, **kwargs)


effect(*SAVERS, pure=False)
stand_ins({saver: functools.partial(_save, saver) for saver in SAVERS})
stand_ins({loader: functools.partial(_load, loader) for loader in LOADERS})
