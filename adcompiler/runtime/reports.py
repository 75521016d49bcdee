"""Telling the user where in their code a refusal or an error arose."""

import itertools
import linecache
import os
import re
import sys
import traceback
import types

from adcompiler import origins
from adcompiler.errors import RULE_ADVICE, DifferentiationError, Location, note_pass
from adcompiler.origins import is_twin
from adcompiler.runtime.levels import state

_TABLES = frozenset({"pandas", "xarray", "polars"})


def current_location() -> Location | None:
    """The chain of the user's calls that is running now."""
    location = None
    for frame, line in reversed(list(traceback.walk_stack(sys._getframe()))):
        code = frame.f_code
        generated = code.co_filename.startswith(origins.GENERATED)
        if is_twin(code) and not origins.is_own(code.co_filename) and not generated:
            first, last, start, end = next(
                itertools.islice(code.co_positions(), frame.f_lasti // 2, None)
            )
            columns = (
                None if start is None or end is None else (start, end if first == last else 10_000)
            )
            location = Location(code.co_filename, first or line, code.co_name, columns, location)
    return location


def running_file() -> str:
    """The file of the innermost twin, or else one of ours."""
    codes = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((code.co_filename for code in codes if is_twin(code)), __file__)


def refusal(reason: str, advice: str = RULE_ADVICE) -> DifferentiationError:
    """An error for the running line. It is raised again at the end, whatever catches it now."""
    if (entry := library_entry()) and entry not in reason:
        reason = f"this call of {entry} cannot be differentiated: {reason}"
        advice = advice.replace("Give it", f"Give {entry}") if advice == RULE_ADVICE else advice
    error = DifferentiationError(reason, current_location(), advice)
    for level in state.level.chain if state.level else ():
        level.refusal = level.refusal or error
    return error


def library_entry() -> str:
    """The public name of the library function that the user called, if that is what is running."""
    entry = ""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if is_twin(frame.f_code) and not (
            origins.is_own(file) or file.startswith(origins.GENERATED)
        ):
            if not origins.is_library(file):
                break
            entry = _public_name(frame.f_globals.get("__name__", ""), frame.f_code) or entry
    return entry


def _public_name(module: str, code: types.CodeType) -> str:
    path = re.sub(r"\.__(init|new|call)__$", "", code.co_qualname)
    if "<" in path or any(part[0] == "_" != part[-1] for part in path.split(".")):
        return ""
    homes = itertools.accumulate(module.split("."), lambda outer, inner: f"{outer}.{inner}")
    top, own = path.partition(".")[0], getattr(sys.modules.get(module), "__dict__", {})
    exporting = (
        x for x in homes if getattr(sys.modules.get(x), "__dict__", {}).get(top) is own.get(top)
    )
    return f"{next(exporting, module)}.{path}"


def advise_on_tables(error: DifferentiationError, operands: tuple[object, ...]) -> None:
    """Where labelled data met an active value, the way out is a conversion and not a rule."""
    files = (place.filename for place in error.location.chain()) if error.location else ()
    folders = {part for file in filter(origins.is_library, files) for part in file.split(os.sep)}
    homes = {type(operand).__module__.partition(".")[0] for operand in operands}
    if met := sorted(_TABLES & (folders | homes)):
        error.advice = (
            f"This use of {met[0]} is not covered. Take the arrays out with .to_numpy(), and "
            "compute with those."
        )
        error.args = error.reason, error.location, error.advice


def drop_own_frames(error: BaseException) -> None:
    """Leave the user's calls in the traceback, without the several of ours between each two."""
    kept = error.__traceback__
    while kept and (step := kept.tb_next) and not os.environ.get("ADCOMPILER_DEBUG"):
        explains = not step.tb_next and not isinstance(error, DifferentiationError)
        if origins.is_own(step.tb_frame.f_code.co_filename) and not explains:
            kept.tb_next = step.tb_next
        else:
            kept = step


def annotate(error: BaseException) -> None:
    """Add the user's line and the pass to an exception that comes out of generated code."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if location := _origin(frame, line):
            name = frame.f_code.co_name.rstrip("_")
            kind = next((k for k in ("backward", "tangent") if name.endswith(k)), "forward")
            note_pass(error, kind, location)


def _origin(frame: types.FrameType, line: int) -> Location | None:
    locations: dict[str, Location] = frame.f_globals.get("__locations__", {})
    above = linecache.getlines(frame.f_code.co_filename)[frame.f_code.co_firstlineno : line]
    quoted = (locations.get(text.strip()) for text in reversed(above)) if locations else ()
    return next(filter(None, quoted), None)
