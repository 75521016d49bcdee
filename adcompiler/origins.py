"""Whose code a file holds: the user's, a notebook's, a library's, ours, or what we generate."""

import ast
import itertools
import linecache
import os
import re
import site
import sys
import sysconfig
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

_OWN = os.path.dirname(__file__) + os.sep
_SITES = (
    *(sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib")),
    # On Windows the list includes the whole environment, which may hold the user's project too.
    *(folder + os.sep for folder in site.getsitepackages() if folder.endswith("-packages")),
    site.getusersitepackages() + os.sep,
)
_STANDARD = ("<frozen ", sysconfig.get_path("stdlib") + os.sep)
GENERATED = "<adcompiler "
RUNTIME = "_ad_runtime"  # the free variable through which a twin reaches its hooks
_MAGICS = ("run_line_magic", "run_cell_magic")
_OPTIONS = re.compile(r"(-[a-z]+ ?\d* +)*")
_serial = itertools.count(1)


def is_own(filename: str) -> bool:
    return filename.startswith(_OWN)


def is_twin(code: types.CodeType) -> bool:
    return RUNTIME in code.co_freevars


def is_hidden(function: types.FunctionType) -> bool:
    """Whether adcompiler wrote it, so that its lines mean nothing to the user."""
    return is_own(function.__code__.co_filename) or function.__globals__.get("__name__") == __name__


def _is_numerical(filename: str) -> bool:
    """Whether the file is NumPy's or SciPy's, wherever they are installed."""
    for name in ("numpy", "scipy"):
        for folder in getattr(sys.modules.get(name), "__path__", ()):
            if filename.startswith(folder + os.sep):
                return True
    return False


def is_library(filename: str) -> bool:
    """Whether the file belongs to Python or an installed package, which nobody edits live."""
    return filename.startswith(_STANDARD + _SITES) or is_own(filename) or _is_numerical(filename)


def is_stock(filename: str) -> bool:
    """Whether it is Python's, NumPy's, SciPy's or ours. Others may keep parameters in globals."""
    if filename.startswith(_SITES):
        return _is_numerical(filename) or is_own(filename)
    return is_library(filename)


def is_users_module(module: types.ModuleType, exempt: Callable[[str], bool] = is_library) -> bool:
    if filename := vars(module).get("__file__"):
        return not exempt(filename)
    name = vars(module).get("__name__", "")
    return name == "__main__" or sys.modules.get(name) is not module


def is_library_class(cls: type, exempt: Callable[[str], bool] = is_library) -> bool:
    module = sys.modules.get(cls.__module__)
    builtin = cls.__module__ in sys.builtin_module_names
    return builtin or exempt(getattr(module, "__file__", None) or "")


class _Lease:
    """Lies among the globals of generated code, and so lasts as long as its functions."""


def register(title: str, text: str, namespace: dict[str, Any] | None = None) -> str:
    """A file name under which tracebacks, debuggers and the front end find generated text.

    If the text is to run in a namespace, it is forgotten together with that.
    """
    filename = f"{GENERATED}{next(_serial)}: {title}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    if namespace is not None:
        lease = namespace.setdefault("__lease__", _Lease())
        weakref.finalize(lease, linecache.cache.pop, filename, None).atexit = False
    return filename


def lines_of(code: types.CodeType) -> list[str]:
    """The text that code was compiled from, if Python has kept it.

    What is typed at the prompt or given to `-c` is kept by code object, where only a private
    function finds it. It is then filed by name too, for the messages that quote it.
    """
    typed = getattr(linecache, "_getlines_from_code", None)
    lines: list[str] = linecache.getlines(name := code.co_filename)
    if not lines and typed and (lines := typed(code)):
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    return lines


def _shell() -> Any:
    current = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return current and current()


def cell_name(filename: str) -> str | None:
    """Such as "In[3]", for the file name that a cell was compiled under."""
    describe = getattr(getattr(_shell(), "compile", None), "format_code_name", None)
    found = describe and describe(filename)
    return found[1] if found else None


def magic_texts() -> Iterator[str]:
    """The code that was given to magics such as `%%time`, which file it nowhere; newest first."""
    shell = _shell()
    for cell in reversed(shell.history_manager.input_hist_parsed if shell else ()):
        try:
            nodes = ast.walk(ast.parse(cell)) if any(name in cell for name in _MAGICS) else ()
        except SyntaxError:
            continue
        for node in nodes:
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _MAGICS:
                for part in node.args[1:]:
                    if isinstance(part, ast.Constant) and isinstance(part.value, str):
                        yield shell.transform_cell(_OPTIONS.sub("", part.value, count=1))
