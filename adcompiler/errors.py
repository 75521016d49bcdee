"""Places in the user's code, and the errors that point at them."""

from __future__ import annotations

import linecache
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from adcompiler.origins import cell_name

RULE_ADVICE = (
    "Give it a rule with @adcompiler.defvjp, or pass the value through "
    "adcompiler.stop_gradient if it is meant to be constant."
)


@dataclass(frozen=True)
class Location:
    """A stretch of one source line, and the call that led there."""

    filename: str
    line: int
    function: str
    columns: tuple[int, int] | None = None  # UTF-8 offsets, as the parser counts them
    caller: Location | None = None
    statement: range = range(0)  # the lines of the statement around it, or of that one's header

    @property
    def text(self) -> str:
        return linecache.getline(self.filename, self.line).strip()

    @property
    def quotation(self) -> str:
        """The statement, on one line."""
        lines = (linecache.getline(self.filename, line).strip() for line in self.statement[:8])
        text = " ".join(lines).replace("( ", "(").replace(" )", ")") or self.text
        return text if len(text) <= 88 else f"{text[:85]}..."

    @property
    def label(self) -> str:
        file = cell_name(self.filename) or os.path.basename(self.filename)
        return f"{file}:{self.line} in {self.function}"

    def chain(self) -> Iterator[Location]:
        """The calls from the outermost one down to here."""
        if self.caller:
            yield from self.caller.chain()
        yield self

    def called_from(self, outer: Location | None) -> Location:
        return replace(self, caller=self.caller.called_from(outer) if self.caller else outer)

    def render(self) -> str:
        places = list(self.chain())[-12:]
        width = max(len(place.label) for place in places) + 4
        lines = [f"  {place.label:{width}}{place.text}".rstrip() for place in places]
        if self.columns and self.text:
            raw = linecache.getline(self.filename, self.line).rstrip().encode()
            start, end = (len(raw[:at].decode(errors="ignore").lstrip()) for at in self.columns)
            lines.append(" " * (2 + width + start) + "^" * max(end - start, 1))
        return "\n".join(lines)


def note_pass(error: BaseException, kind: str, location: Location) -> None:
    note = f"Raised in the {kind} pass of:\n{location.render()}"
    if note not in getattr(error, "__notes__", ()):
        error.add_note(note)


class DifferentiationError(Exception):
    """A derivative cannot be given. The message names the line and a way out."""

    __module__ = "adcompiler"

    def __init__(self, reason: str, location: Location | None = None, advice: str = "") -> None:
        super().__init__(reason, location, advice)
        self.reason, self.location, self.advice = reason, location, advice

    def __str__(self) -> str:
        place = "\n" + self.location.render() if self.location else ""
        return "\n".join(part for part in (self.reason, place, self.advice) if part)


class Unsupported(Exception):
    """This code cannot be part of a region. It then runs as Python, in smaller pieces."""

    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason)
        self.reason, self.location = reason, location


@contextmanager
def contained() -> Iterator[None]:
    """Around compiling: a fault of the compiler's own means only that this is not a region.

    It must not reach the user's `except` and change their program's path. The tests set
    ADCOMPILER_DEBUG, which lets it through.
    """
    try:
        yield
    except (Unsupported, DifferentiationError, Warning):
        raise
    except Exception as error:
        if os.environ.get("ADCOMPILER_DEBUG"):
            raise CompilerFault from error
        raise Unsupported(f"the compiler failed on this code ({error!r})") from error


class CompilerFault(BaseException):
    """A fault in the compiler, which no ordinary handler catches."""
