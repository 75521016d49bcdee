"""Compiling an IR function with Numba, as one kernel with the NumPy code to fall back on."""

import ast
import importlib.util
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.backend.jit import launch
from adcompiler.backend.jit.code import Declined, indented, packed
from adcompiler.backend.jit.effects import Kernel
from adcompiler.backend.jit.fusion import fuse
from adcompiler.backend.jit.memory import place_arrays
from adcompiler.backend.jit.polish import polish
from adcompiler.backend.jit.scalars import has_formula
from adcompiler.backend.jit.splitting import split
from adcompiler.backend.jit.writer import Resized, Writer, is_by_columns
from adcompiler.backend.module import Module
from adcompiler.errors import Location
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import (
    Function,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    clone,
    operations,
    type_of,
    variables,
    walk,
)
from adcompiler.ir.types import FLOAT, Form
from adcompiler.optimise import pipeline

MOST_OPERATIONS = 3000
PRODUCTS_PER_ELEMENT = 200  # multiplications in BLAS, beside which other work does not show
WORTH_A_CALL = 4096  # elements, beside which the cost of a call to NumPy is small
# A call from a kernel back to NumPy costs about as much as compiling this many operations saves.
OPERATIONS_PER_CALL = 8


def require_numba() -> Any:
    try:
        return importlib.import_module("numba")
    except ImportError as error:
        raise ImportError("jit=True needs Numba. Install it with: pip install numba") from error


def obstacle(function: Function) -> str | None:
    """A note on why a function gets no kernel, if it gets none."""
    found = _trial(function)
    return found if isinstance(found, str) else None


def _trial(function: Function) -> bool | str:
    """Whether the kernel has to allow for arrays that change shape; or a note that declines it."""
    if not importlib.util.find_spec("numba"):  # which is not asked for where CuPy is in use
        return _note("the whole function", "Numba is not installed", None)
    if analysis.has_side_effects(function.body.statements):
        effects = (op for op in operations(function.body.statements) if op.fn is not p.throw)
        place = next(op.location for op in effects if op.effect)
        return _note("the whole function", "it has side effects", place)
    for resizes in (False, True):
        trial = Writer(_copy(function), Module(""), resizes)  # it leaves no trace in the module
        if sum(1 for _ in operations(trial.body.statements)) > MOST_OPERATIONS:
            return _note("the whole function", "it is too long to compile quickly", None)
        try:
            trial.function("trial")
            _require_gain(trial)
            break
        except Resized:
            continue
        except Declined as reason:
            return _note("the whole function", f"{reason}", trial.location)
    return resizes


def kernel(
    module: Module, function: Function, arguments: list[str], targets: list[str], plain: list[str]
) -> tuple[list[str], list[str]]:
    """Lines that compute a function's results as `targets`, given `plain` ones that do so in NumPy.

    Also gives notes on what stays in NumPy, and why.
    """
    if isinstance(resizes := _trial(function), str):
        return plain, [resizes]
    writer = Writer(_copy(function), module, resizes)
    name = module.claim(f"{function.name}_kernel")
    writer.function(name)
    module.functions += [helper for _, helper in writer.code.helpers.values()]
    module.functions += _optimised(writer)
    given = [_handed(module, *pair) for pair in zip(arguments, writer.body.params, strict=True)]
    results = module.claim("results")
    lines = [f"{packed(targets)[1:-1]} = {results}"]
    for target, value in zip(targets, writer.body.yields, strict=True):
        if restored := _restored(module, target, value):
            lines.append(f"{target} = {restored}")
    notes = [_note(table.name_of(op.fn), why, op.location) for op, why in writer.in_numpy.items()]
    return [
        f"if {results} := {module.reference(launch.compiled)}({name})({', '.join(given)}):",
        *indented(lines),
        "else:",
        *indented(plain),
    ], list(dict.fromkeys(notes))


def _optimised(writer: Writer) -> list[str]:
    tree = Kernel(writer.code)
    fuse(tree, tree.body)
    polish(tree)
    place_arrays(tree, _lasting_tapes(writer))
    return [*split(tree), ast.unparse(ast.fix_missing_locations(tree.function))]


def _lasting_tapes(writer: Writer) -> set[str]:
    """Those that are full before anything is taken from them."""
    statements = writer.body.statements
    tapes = {s.results[0] for s in statements if isinstance(s, Op) and s.fn is p.new_tape}
    for statement in statements:
        popped = {op.subject for op in operations([statement]) if op.fn is p.pop}
        tapes -= popped.intersection(analysis.pushes([statement]))
    return {writer.known[tape].name for tape in tapes}


def bare(entry: Any) -> Any:
    """The compiled kernel that a function has called, with no test of arguments or results."""
    named = (entry.__globals__.get(name) for name in entry.__code__.co_names)
    found = next((f.compiled for f in named if hasattr(f, "compiled")), None)
    takes_transposes = "T" in entry.__code__.co_names
    return found.dispatcher if found and not (found.failures or takes_transposes) else None


def _copy(function: Function) -> Function:
    """It owns no parameter, since NumPy takes over the call if the kernel fails."""
    body = clone(function.body, {})
    for op in operations(body.statements):
        if op.fn is p.throw:
            op.args = op.args[:1]  # NumPy's run will make the message
    pipeline.for_a_kernel(body)
    return Function("", body)


def _handed(module: Module, text: str, param: Var) -> str:
    """An argument as the kernel needs it. An exported module may be given an int for a float."""
    if param.type.is_array:
        return f"{module.reference(np.ascontiguousarray)}({text}{'.T' * is_by_columns(param)})"
    return f"{module.reference(float)}({text})" if param.type == FLOAT else text


def _restored(module: Module, name: str, value: Operand) -> str | None:
    """The conversion for a result that Numba hands out as a Python number."""
    kind = type_of(value)
    if kind.rank or kind.form is Form.PYTHON:
        return None
    if kind.form is Form.ARRAY:
        return f"{module.reference(np.array)}({name}, {module.reference(kind.dtype.type)})"
    return f"{module.reference(kind.dtype.type)}({name})"


def _require_gain(writer: Writer) -> None:
    """Decline a kernel that would be no faster than NumPy."""
    statements = writer.body.statements
    loops: list[Statement] = [s for s in walk(statements) if isinstance(s, Loop)]
    for part in [[loop] for loop in loops] or [statements]:
        ops = list(operations(part))
        # A write that is left to NumPy copies its array, however small a part of it changes.
        calls = [op for op in ops if op in writer.in_numpy]
        if loops and (write := next((op for op in calls if op.fn in p.UPDATES), None)):
            writer.location = write.location
            raise Declined(f"a write in a loop cannot be compiled, as {writer.in_numpy[write]}")
        calls = [op for op in calls if not _is_worth_a_call(writer, op)]
        if len(calls) * OPERATIONS_PER_CALL > sum(_gain(writer, op) for op in ops):
            writer.location, name = calls[0].location, table.name_of(calls[0].fn)
            raise Declined(
                f"much of its work is in calls such as {name}: {writer.in_numpy[calls[0]]}"
            )
    others = (x for op in operations(statements) if has_formula(op.fn) for x in op.results)
    elements = sum(map(writer.size_of, others))
    if not loops and writer.code.left_to_blas > PRODUCTS_PER_ELEMENT * elements:
        raise Declined("it has no loop, and its matrix products are already compiled")


def _gain(writer: Writer, op: Op) -> float:
    """What compiling it saves, where that for an operation on a small array is 1."""
    return 1 + sum(writer.size_of(x) * x.type.dtype.itemsize for x in op.results) / 8000


def _is_worth_a_call(writer: Writer, op: Op) -> bool:
    return any(writer.size_of(x) >= WORTH_A_CALL for x in (*variables(op.args), *op.results))


def _note(part: str, reason: str, location: Location | None) -> str:
    return f"{part} stays in NumPy: {reason}" + (f" ({location.label})" if location else "")
