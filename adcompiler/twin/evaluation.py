"""`eval` of a string. Its text is at hand, so it becomes a function of the names that it reads."""

import ast
import builtins
import functools
import re
import sys
import traceback
from collections import ChainMap
from typing import Any

from adcompiler import origins
from adcompiler.runtime.levels import state
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call

_WRITE_IT_OUT = "Write it as a function."
_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:e[-+]?\d+)?")
_SCOPES = (ast.Lambda, ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)


def execute(*args: Any, **kwargs: Any) -> Any:
    raise refusal("exec hides its code from the compiler", _WRITE_IT_OUT)


def evaluate(source: Any, /, globals: Any = None, locals: Any = None) -> Any:
    if not isinstance(source, str | bytes):
        raise refusal("eval is given compiled code", "Give it the text instead.")
    if globals is None:
        globals, own = _variables_of_the_caller()
        locals = own if locals is None else locals
    text, names, inner_names = _parsed(source)
    _require_no_printed_number(text)
    stock = globals.get("__builtins__", builtins) or {}
    outer = ChainMap(globals, stock if isinstance(stock, dict) else vars(stock))
    values = {}
    for name in names:
        try:
            values[name] = call(locals.__getitem__, name) if locals is not None else outer[name]
        except KeyError:
            values |= {name: outer[name]} if name in outer else {}
        if name in inner_names and name in outer and values[name] is not outer[name]:
            raise refusal(f"{name} is both a local and a global of eval", _WRITE_IT_OUT)
    return call(
        _function(text, tuple(values), tuple(name for name in names if name not in values)),
        *values.values(),
    )


def _require_no_printed_number(text: str) -> None:
    """Formatting is a step, but code that prints its parameters into code means no such thing."""
    printed = (
        " ".join(line for level in state.level.chain for line in level.texts) if state.level else ""
    )
    if {*map(float, _NUMBER.findall(printed))} & {*map(float, _NUMBER.findall(text))}:
        raise refusal(
            "eval is given a text into which an active number was formatted",
            "Refer to the number by a name, and pass it in the dict of variables.",
        )


def _variables_of_the_caller() -> tuple[dict[str, Any], Any]:
    """A twin keeps all its variables up to date only if it says `eval` itself."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    caller = next((frame for frame in frames if origins.is_twin(frame.f_code)), None)
    if not caller or "eval" not in caller.f_code.co_names:
        raise refusal("eval is called by another name", "Give it its variables in a dict.")
    return caller.f_globals, dict(caller.f_locals)


@functools.lru_cache(maxsize=1024)
def _parsed(source: str | bytes) -> tuple[str, list[str], set[str]]:
    """The expression, the names in it, and those that an inner scope may take from the globals."""
    tree = ast.parse(source.strip(), "<string>", "eval")
    nodes = list(ast.walk(tree))
    if any(isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom) for node in nodes):
        raise refusal("the text that eval is given assigns or yields", _WRITE_IT_OUT)
    inner = (part for node in nodes if isinstance(node, _SCOPES) for part in ast.walk(node))
    names = sorted({node.id for node in nodes if isinstance(node, ast.Name)})
    return ast.unparse(tree), names, {node.id for node in inner if isinstance(node, ast.Name)}


@functools.lru_cache(maxsize=1024)
def _function(expression: str, parameters: tuple[str, ...], missing: tuple[str, ...]) -> Any:
    """A missing name is a local without a value, so that no built-in is found in its place."""
    namespace: dict[str, Any] = {"__name__": "eval"}
    unbound = "".join(f"    if False: {name} = None\n" for name in missing)
    text = f"def evaluated({', '.join(parameters)}):\n{unbound}    return {expression}\n"
    exec(compile(text, origins.register("eval", text, namespace), "exec"), namespace)
    return namespace["evaluated"]
