"""Whether a text is the source of a code object, told by compiling it again and comparing."""

import __future__

import ast
import bisect
import dis
import functools
import inspect
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

# These vary with the statements that were compiled alongside.
_CONTEXTUAL = ("PUSH_NULL", "EXTENDED_ARG", "NOP")


def counterpart(code: types.CodeType, text: str) -> types.CodeType | None:
    """The same code as the text defines it. Edits elsewhere may have moved it to another line."""
    inner = (name for c in _nested(code) for name in (*c.co_names, *c.co_varnames))
    by_pytest = any(name.startswith("@py") for name in inner)
    # A notebook keeps this import in force for all later cells.
    flags = code.co_flags & __future__.annotations.compiler_flag
    namesakes = sorted(
        _compiled(text, flags, by_pytest).get(code.co_name, []),
        key=lambda c: (c.co_qualname != code.co_qualname, c.co_firstlineno != code.co_firstlineno),
    )
    wanted = _fingerprint(code)
    return next((other for other in namesakes if _fingerprint(other) == wanted), None)


@functools.lru_cache(maxsize=32)
def _compiled(text: str, flags: int, by_pytest: bool) -> dict[str, list[types.CodeType]]:
    source: Any = text.lstrip("\ufeff")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if by_pytest and (rewriting := sys.modules.get("_pytest.assertion.rewrite")):
            hooks = (h for h in sys.meta_path if isinstance(h, rewriting.AssertionRewritingHook))
            config = getattr(next(hooks, None), "config", None)
            rewriting.rewrite_asserts(source := ast.parse(source), text.encode(), None, config)
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        module = compile(source, "", "exec", flags, dont_inherit=True)
    found: dict[str, list[types.CodeType]] = {}
    for code in _nested(module):
        found.setdefault(code.co_name, []).append(code)
    return found


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _fingerprint(code: types.CodeType) -> list[Any]:
    """The parameters, the instructions, and which handler covers each."""
    marks: list[Any] = [code.co_name, inspect.getargs(code)]
    marks += [code.co_posonlyargcount, code.co_kwonlyargcount]
    bytecode: Any = dis.Bytecode(code)
    instructions = [i for i in bytecode if i.opname not in _CONTEXTUAL]
    place = functools.partial(bisect.bisect_left, [i.offset for i in instructions])
    for instruction in instructions:
        value = instruction.argval
        if isinstance(value, types.CodeType):
            value = _fingerprint(value)
        elif instruction.opcode in dis.hasjrel:
            value = place(value)
        elif not isinstance(value, frozenset):
            value = repr(value)
        marks.append((instruction.opname.replace("LOAD_METHOD", "LOAD_ATTR"), value))
    handlers = {
        at: place(entry.target)
        for entry in bytecode.exception_entries
        for at in range(place(entry.start), place(entry.end))
    }
    return [*marks, handlers]
