"""Finding the function that a command line names."""

import difflib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import numpy as np

from adcompiler import origins


class WrongCall(Exception):
    """A mistake on the command line, or a target that cannot be loaded."""


def load(target: str) -> tuple[types.ModuleType, Any]:
    """The module and the function for FILE.py:FUNC or package.module:Class.method."""
    place, _, name = target.rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise WrongCall(f"expected FILE.py:FUNC or package.module:FUNC, but got {target}")
    module = _import(place)
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            names = [n for n in dir(found) if callable(getattr(found, n, None)) and n[0] != "_"]
            close = difflib.get_close_matches(part, names)
            hint = (
                f"did you mean {' or '.join(close)}?"
                if close
                else f"it has {', '.join(names[:12]) or 'no functions'}"
            )
            raise WrongCall(f"{place} has no {name}; {hint}")
        found = getattr(found, part)
    if not callable(found):
        raise WrongCall(f"{name} is a {type(found).__name__}, not a function")
    return module, found


def _import(place: str) -> types.ModuleType:
    path = Path(place)
    is_file = path.suffix == ".py" or os.sep in place or "/" in place or path.is_file()
    if path.suffix == ".ipynb":
        raise WrongCall(f"{place} is a notebook; call adcompiler.source or check_grads inside it")
    if is_file and not path.is_file():
        raise WrongCall(f"there is no file {place}")
    try:
        if is_file:
            return _from_file(path.resolve())
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(place)
    except SyntaxError as error:
        where = f"{error.filename}:{error.lineno}" if error.filename else place
        raise WrongCall(f"{where}: syntax error: {error.msg}") from None
    except (Exception, SystemExit) as error:
        raise WrongCall(f"importing {place} failed: {summary(error)}") from None


def _from_file(path: Path) -> types.ModuleType:
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    if len(parts) > 1:
        return importlib.import_module(".".join(parts).removesuffix(".__init__"))
    loader = importlib.machinery.SourceFileLoader(path.stem, str(path))
    spec = importlib.util.spec_from_loader(path.stem, loader)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    loader.exec_module(module)
    return module


def arguments(text: str, module: types.ModuleType) -> tuple[Any, ...]:
    if not text.strip():
        return ()
    try:
        found: tuple[Any, ...] = eval(f"({text.strip().rstrip(',')},)", {"np": np, **vars(module)})
    except Exception as error:
        raise WrongCall(f"--args cannot be evaluated: {type(error).__name__}: {error}") from None
    return found


def summary(error: BaseException) -> str:
    """The exception in one line, with the last place in the user's code that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f for f in frames if not origins.is_library(f.filename) and not f.filename.startswith("<")
    ]
    place = (
        f" ({os.path.basename(own[-1].filename)}:{own[-1].lineno}: {own[-1].line})" if own else ""
    )
    return f"{type(error).__name__}: {error}{place}"
