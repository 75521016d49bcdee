"""What only IPython knows about code that was typed into it."""

import ast
import re
import sys
from collections.abc import Iterator
from typing import Any

_MAGICS = ("run_line_magic", "run_cell_magic")
_OPTIONS = re.compile(r"(-[a-z]+ ?\d* +)*")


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
