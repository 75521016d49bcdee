"""Code that travels with its text, which the compiler on the other side has to read."""

from __future__ import annotations

import functools
import hashlib
import linecache
import marshal
import types
from typing import Any

from adcompiler import origins
from adcompiler.python.fingerprints import counterpart

# The compiler knows a function by the identity of its code, so equal code has to arrive as one.
_arrived: dict[tuple[types.CodeType, str], types.CodeType] = {}


def reduce_code(code: types.CodeType) -> tuple[Any, ...]:
    text = _joined(tuple(origins.lines_of(code)))
    if code.co_filename == "<string>" and not counterpart(code, text):
        text = ""  # it came from exec, and the text is that of `python -c`
    return _restore, (marshal.dumps(code), text)


@functools.lru_cache(maxsize=64)
def _joined(lines: tuple[str, ...]) -> str:
    """One object for one text, so that a pickle holds it once."""
    return "".join(lines)


def _restore(data: bytes, text: str) -> types.CodeType:
    code = marshal.loads(data)
    filename = _filed(code.co_filename, text) if text else code.co_filename
    return _arrived.setdefault((code, filename), _renamed(code, filename))


def _filed(filename: str, text: str) -> str:
    """A name under which this process finds the text: the same one, unless that is taken."""
    known = "".join(linecache.getlines(filename))
    if known == text:
        return filename
    if known or filename.startswith(origins.GENERATED):
        filename += f" ({hashlib.sha256(text.encode()).hexdigest()[:12]})"
    if filename not in linecache.cache:
        lines = [line + "\n" for line in text.removesuffix("\n").split("\n")]
        linecache.cache[filename] = (len(text), None, lines, filename)
    return filename


def _renamed(code: types.CodeType, filename: str) -> types.CodeType:
    constants = tuple(
        _renamed(c, filename) if isinstance(c, types.CodeType) else c for c in code.co_consts
    )
    return code.replace(co_filename=filename, co_consts=constants)
